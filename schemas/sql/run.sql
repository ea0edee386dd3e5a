-- The launch, its ranks and their processes. Tables in `raw` are internal; a row's id is its rowid.
CREATE SCHEMA raw;

CREATE TABLE raw.format (version BIGINT);
CREATE TABLE raw.names (text VARCHAR);
CREATE TABLE raw.run (id VARCHAR, started_utc VARCHAR, command VARCHAR, job VARCHAR, source VARCHAR);
CREATE TABLE raw.ranks (
    rank BIGINT, host VARCHAR, start_ns BIGINT, end_ns BIGINT, exit_code BIGINT, exit_signal BIGINT,
    complete BOOLEAN
);
CREATE TABLE raw.worlds (key BIGINT);
CREATE TABLE raw.processes (
    world BIGINT, rank BIGINT, host VARCHAR, pid BIGINT, command VARCHAR, start_ns BIGINT, end_ns BIGINT
);
CREATE TABLE raw.clocks (host VARCHAR, offset_ns BIGINT, drift_ppm DOUBLE, error_ns BIGINT);
CREATE TABLE raw.diagnostics (severity VARCHAR, code VARCHAR, rank BIGINT, count BIGINT, message VARCHAR);
CREATE TABLE raw.gaps (process BIGINT, tid BIGINT, start_ns BIGINT, end_ns BIGINT, events BIGINT);
CREATE TABLE raw.regions (process BIGINT, tid BIGINT, name BIGINT, start_ns BIGINT, duration_ns BIGINT);

-- One row that describes the run.
CREATE VIEW run AS SELECT
    id, -- A UUID.
    CAST(started_utc AS TIMESTAMP) AS started_utc, -- The wall-clock time of the launch, which is time 0.
    command, -- The command that was profiled.
    job, -- The scheduler's job and step, if any.
    (SELECT version FROM raw.format) AS format_version, -- The version of this file's format.
    source -- `record`, or the format that was imported.
FROM raw.run;

-- One row for each rank. Its times and exit status are those of the task that held it.
CREATE VIEW ranks AS SELECT
    rank, -- The rank in MPI_COMM_WORLD.
    host, -- The host that it ran on.
    start_ns, -- When it started.
    end_ns, -- When it ended, or was last heard of.
    exit_code, -- Its exit status, if it exited.
    exit_signal, -- The signal that ended it, if one did and that was seen.
    complete -- Whether everything up to its end arrived.
FROM raw.ranks;

-- One row for each process that recorded something. A task can hold several.
CREATE VIEW processes AS SELECT
    rowid AS process, -- The number by which events refer to it.
    world, -- Its MPI_COMM_WORLD, numbered from 0; NULL if it used no MPI.
    rank, -- Its rank in that world, else the rank in its environment.
    host, -- The host that it ran on.
    pid, -- Its process id there.
    command, -- Its command line.
    start_ns, -- When it was first seen.
    end_ns -- When it was last seen.
FROM raw.processes;

-- How each host's clock relates to the reference clock.
CREATE VIEW clocks AS SELECT
    host, -- The host.
    offset_ns, -- Its clock minus the reference's, at mid-run.
    drift_ppm, -- How many microseconds a second its clock gains.
    error_ns -- The bound on the error of its aligned times; NULL if nothing links it to the reference.
FROM raw.clocks;

-- Every loss of data and every doubt about it.
CREATE VIEW diagnostics AS SELECT
    severity, -- `info`, `warning` or `error`.
    code, -- A stable name for the problem, such as `events_dropped`.
    rank, -- The rank affected; NULL for the whole run.
    count, -- How many events or things were affected.
    message -- What happened, and what to do about it.
FROM raw.diagnostics;

-- ROCTx ranges and marks, and the annotations of imported traces.
CREATE VIEW regions AS SELECT
    r.rowid AS id, -- The region's number.
    p.rank, -- The rank.
    r.process, -- The process.
    r.tid, -- The thread that opened it.
    n.text AS name, -- Its name.
    r.start_ns, -- When it was opened.
    r.start_ns + r.duration_ns AS end_ns -- When it was closed; start_ns for a mark; NULL if it never was.
FROM raw.regions r
JOIN raw.processes p ON p.rowid = r.process
JOIN raw.names n ON n.rowid = r.name;

-- Stretches in which a process's events were dropped, lost or not recorded.
CREATE VIEW gaps AS SELECT
    g.rowid AS id, -- The gap's number.
    p.rank, -- The rank.
    g.process, -- The process.
    g.tid, -- The thread; NULL for all of them.
    g.start_ns, -- When it began.
    g.end_ns, -- When it ended; NULL if it lasts to the end.
    g.events -- How many events are missing, if that is known.
FROM raw.gaps g
JOIN raw.processes p ON p.rowid = g.process;
