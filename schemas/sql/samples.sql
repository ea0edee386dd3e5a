-- What was observed from outside the application. `src/rows/samples.rs` explains the tables.
CREATE TABLE raw.frames (caller BIGINT, call_site BIGINT);
CREATE TABLE raw.samples (process BIGINT, tid BIGINT, time_ns BIGINT, weight_ns BIGINT, frame BIGINT);
CREATE TABLE raw.series (host VARCHAR, rank BIGINT, process BIGINT, gpu BIGINT, name VARCHAR, unit VARCHAR);
CREATE TABLE raw.readings (series BIGINT, time_ns BIGINT, value DOUBLE);
CREATE TABLE raw.process_gpus (process BIGINT, gpu BIGINT, device BIGINT, has_queues BOOLEAN);

-- The call tree of the CPU samples. Follow `caller` to list a stack.
CREATE VIEW frames AS SELECT
    f.rowid AS id, -- The frame's number.
    f.caller, -- The frame that called it; NULL for the outermost one known.
    f.call_site, -- The place in the code: `call_sites.id`.
    s.function -- The function there.
FROM raw.frames f
JOIN raw.call_sites s ON s.rowid = f.call_site;

-- One row for each CPU sample.
CREATE VIEW samples AS SELECT
    s.rowid AS id, -- The sample's number.
    p.rank, -- The rank.
    s.process, -- The process.
    s.tid, -- The thread.
    s.time_ns, -- When it was taken.
    s.weight_ns, -- The CPU time that it stands for.
    c.function, -- The function that was running.
    c.file, -- Its source file.
    c.line, -- The line in that file.
    c.module, -- The executable or library.
    s.frame -- The innermost frame of its stack: `frames.id`.
FROM raw.samples s
JOIN raw.processes p ON p.rowid = s.process
JOIN raw.frames f ON f.rowid = s.frame
JOIN raw.call_sites c ON c.rowid = f.call_site;

-- Readings of GPUs and of the ranks' processes.
CREATE VIEW telemetry AS SELECT
    r.rowid AS id, -- The reading's number.
    s.host, -- The host.
    s.rank, -- The rank, for a reading of a process.
    s.process, -- The process, for a reading of a process.
    s.gpu, -- The GPU, for a reading of a GPU: `gpus.id`.
    s.name, -- What was read.
    r.time_ns, -- When it was read.
    r.value, -- The value.
    s.unit -- Its unit.
FROM raw.readings r
JOIN raw.series s ON s.rowid = r.series;

-- The AMD GPUs that each process could use, by its `*_VISIBLE_DEVICES` variables, or did use.
CREATE VIEW rank_gpus AS SELECT
    p.rank, -- The rank.
    g.process, -- The process.
    g.gpu, -- The GPU: `gpus.id`.
    g.device, -- Its HIP device number in the process; NULL if the variables hid it at the start.
    g.has_queues -- Whether the driver showed queues of the process on it.
FROM raw.process_gpus g
JOIN raw.processes p ON p.rowid = g.process;
