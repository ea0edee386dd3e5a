-- Each RCCL or NCCL operation as JSON, with its span: its kernel, or else its call. `kernel` and `call` are
-- correlations less the span's own, since rocpd shifts them. A process describes each communicator once.
WITH kernels AS (
    SELECT process, correlation, min(id) AS id FROM ops SEMI JOIN raw.gpu_collectives USING (process, correlation)
    WHERE kind IN (SELECT rowid FROM raw.names WHERE text = 'kernel') GROUP BY ALL
),
launches AS (
    SELECT process, correlation, min(id) AS id FROM apis a
    SEMI JOIN raw.gpu_collectives c ON c.process = a.process AND c.call_correlation = a.correlation GROUP BY ALL
),
parts AS (
    SELECT c.*, c.rowid AS part, if(k.id IS NULL, 1, 3) AS kind, coalesce(k.id, a.id) AS id,
        coalesce(k.correlation, a.correlation)::HUGEINT AS own
    FROM raw.gpu_collectives c
    LEFT JOIN kernels k ON k.process = c.process AND k.correlation = c.correlation
    LEFT JOIN launches a ON a.process = c.process AND a.correlation = c.call_correlation
    WHERE coalesce(k.id, a.id) IS NOT NULL
),
descriptions AS (
    SELECT part, m.name, size, members, places
    FROM (SELECT process, comm, min(part) AS part FROM parts GROUP BY ALL) f
    JOIN raw.comms m ON m.rowid = f.comm
    JOIN raw.processes p ON p.rowid = f.process
    LEFT JOIN (SELECT comm, rank, list(member) AS places FROM raw.comm_members GROUP BY ALL) l
        ON l.comm = f.comm AND l.rank = p.rank
)
SELECT kind, id, part, json_merge_patch('{}', json_object(
    'name', n.text, 'comm', comm, 'ordinal', ordinal, 'bytes', bytes, 'peer', peer,
    'kernel', try_cast(correlation - own AS BIGINT), 'call', try_cast(call_correlation - own AS BIGINT),
    'comm_name', d.name, 'comm_size', size, 'comm_members', members, 'comm_places', places
))::VARCHAR AS collective
FROM parts c JOIN raw.names n ON n.rowid = c.name LEFT JOIN descriptions d USING (part)
