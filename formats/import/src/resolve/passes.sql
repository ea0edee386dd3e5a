-- The kernel trace counts as pass -1. A kernel's first pass on a GPU gives the numbers.
WITH chosen(process, is_workload) AS (VALUES {processes}),
dispatches AS (
    SELECT process, pass, gpu, kernel, dispatch, is_workload FROM raw.counters JOIN chosen USING (process)
    UNION
    SELECT process, -1, gpu, name, dispatch, is_workload FROM raw.gpu_ops JOIN chosen USING (process)
    WHERE pass IS NULL AND dispatch IS NOT NULL
),
numbered AS (
    SELECT *,
        row_number() OVER (PARTITION BY process, gpu, kernel, pass ORDER BY dispatch) AS nth,
        count(*) OVER (PARTITION BY process, gpu, kernel, pass) AS size,
        min(pass) OVER (PARTITION BY process, gpu, kernel) AS first_pass,
        min(pass) OVER (PARTITION BY process, gpu, kernel, dispatch) AS seen_in,
        min(pass) OVER (PARTITION BY process, dispatch) AS number_seen_in
    FROM dispatches
),
compared AS (
    SELECT *,
        bool_or(number_seen_in < seen_in) OVER (PARTITION BY process, pass) AS contradicts,
        count(*) FILTER (seen_in = first_pass) OVER (PARTITION BY process, gpu, kernel, pass) AS shared,
        count(*) FILTER (pass = first_pass) OVER (PARTITION BY process, gpu, kernel) AS first_size,
        min(dispatch) FILTER (pass = first_pass) OVER (PARTITION BY process, gpu, kernel, nth) AS counterpart,
        max(dispatch) OVER (PARTITION BY process) AS highest
    FROM numbered
)
SELECT process, pass, gpu, kernel, dispatch, size <> first_size AS is_guess,
    -- One that the first pass lacks gets a number that no other has.
    coalesce(counterpart, try_cast(highest::HUGEINT + dense_rank() OVER (
        PARTITION BY process ORDER BY counterpart IS NOT NULL, gpu, kernel, nth) AS BIGINT), dispatch) AS joined
FROM compared
WHERE (is_workload OR contradicts) AND shared < least(size, first_size)
