-- What follows from the counters. `src/rows/metrics.rs` explains the tables.
CREATE TABLE raw.metric_kinds (metric VARCHAR, unit VARCHAR, peak DOUBLE, architecture VARCHAR);
CREATE TABLE raw.kernel_metrics (
    rank BIGINT, kernel BIGINT, kind BIGINT, value DOUBLE, dispatches BIGINT, combined BOOLEAN, reason BIGINT,
    note BIGINT
);

-- Speed-of-light metrics of each kernel that has counters, on each rank.
CREATE VIEW kernel_metrics AS SELECT
    m.rank, -- The rank.
    n.text AS kernel, -- The kernel.
    k.metric, -- The metric, such as `l2_hit_rate` or `hbm_read_bandwidth`.
    m.value, -- Its mean over the dispatches; NULL if it is unavailable.
    k.unit, -- Its unit, such as `%` or `GB/s`.
    k.peak, -- The most that the GPU can reach.
    r.text AS reason, -- Why it is unavailable.
    m.dispatches, -- How many of the kernel's dispatches have counters.
    m.combined, -- Whether it combines counters that were measured on different dispatches.
    t.text AS note, -- What limits its accuracy.
    k.architecture -- The architecture whose formulas gave it.
FROM raw.kernel_metrics m
JOIN raw.metric_kinds k ON k.rowid = m.kind
JOIN raw.names n ON n.rowid = m.kernel
LEFT JOIN raw.names r ON r.rowid = m.reason
LEFT JOIN raw.names t ON t.rowid = m.note;
