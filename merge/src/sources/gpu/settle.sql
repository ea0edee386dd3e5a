-- A run of members whose world ranks rise by one becomes a range.
UPDATE raw.comms c SET members = whole.members FROM (
    SELECT comm, sum(size) AS size,
        string_agg(CASE WHEN low = high THEN low::VARCHAR ELSE low || '-' || high END, ',' ORDER BY place) AS members
    FROM (
        SELECT comm, min(member) AS place, min(rank) AS low, max(rank) AS high, count(*) AS size
        FROM (
            SELECT *, member - row_number() OVER (PARTITION BY comm, rank - member ORDER BY member) AS run
            FROM raw.comm_members
        )
        GROUP BY comm, rank - member, run
    )
    GROUP BY comm
) whole
WHERE c.rowid = whole.comm AND c.size = whole.size;

UPDATE raw.gpu_collectives c
SET peer = (SELECT min(rank) FROM raw.comm_members m WHERE m.comm = c.comm AND m.member = c.peer)
WHERE peer IS NOT NULL;
