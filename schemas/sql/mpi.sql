-- MPI calls, and what matching needs to know of them. `src/rows/mpi.rs` explains the tables.
CREATE TABLE raw.call_sites (function VARCHAR, file VARCHAR, line BIGINT, module VARCHAR, address BIGINT);
CREATE TABLE raw.comms (
    world BIGINT, name VARCHAR, size BIGINT, members VARCHAR, remote_members VARCHAR, key BIGINT
);
CREATE TABLE raw.mpi_calls (
    process BIGINT, tid BIGINT, name BIGINT, start_ns BIGINT, duration_ns BIGINT, between_ns BIGINT,
    calls BIGINT, bytes_sent BIGINT, bytes_received BIGINT, peer BIGINT, tag BIGINT, root BIGINT,
    comm BIGINT, call_site BIGINT
);
CREATE TABLE raw.mpi_totals (
    process BIGINT, name BIGINT, calls BIGINT, duration_ns BIGINT, bytes_sent BIGINT, bytes_received BIGINT
);
CREATE TABLE raw.mpi_windows (process BIGINT, start_ns BIGINT, end_ns BIGINT);
CREATE TABLE raw.message_ends (
    process BIGINT, is_send BOOLEAN, posted_by BIGINT, completed_after BIGINT, comm BIGINT, peer BIGINT,
    tag BIGINT, bytes BIGINT, ordinal BIGINT
);
CREATE TABLE raw.collective_parts (
    process BIGINT, posted_by BIGINT, completed_after BIGINT, comm BIGINT, ordinal BIGINT
);

-- Places in the program's code: where MPI was called, and where CPU samples fell.
CREATE VIEW call_sites AS SELECT
    rowid AS id, -- The number by which calls and samples refer to it.
    function, -- The function, demangled.
    file, -- The source file, if the binary has debugging information.
    line, -- The line in that file.
    module, -- The executable or library.
    address -- The address within that file, as `addr2line` takes it.
FROM raw.call_sites;

-- Communicators.
CREATE VIEW comms AS SELECT
    rowid AS id, -- The number by which calls refer to it.
    world, -- The MPI_COMM_WORLD that it belongs to.
    name, -- Its name, if it has one.
    size, -- The number of its members, in both groups of an intercommunicator.
    members, -- The members' world ranks in its own order, as ranges such as `0-3,8`.
    remote_members -- The other group of an intercommunicator.
FROM raw.comms;

-- One row for each MPI call, or for each unbroken series of polls that found nothing.
CREATE VIEW mpi_calls AS SELECT
    c.rowid AS id, -- The call's number.
    p.rank, -- The calling rank.
    c.process, -- The calling process.
    c.tid, -- The calling thread.
    n.text AS name, -- The function, such as `MPI_Send`.
    c.start_ns, -- When it was entered.
    c.start_ns + c.duration_ns + c.between_ns AS end_ns, -- When it returned; NULL if it never did.
    c.duration_ns, -- The time inside MPI.
    c.calls, -- How many calls the row stands for: over 1 for merged polls.
    c.bytes_sent, -- The bytes that it sent or wrote.
    c.bytes_received, -- The bytes that it received or read.
    c.peer, -- The world rank at the other end.
    c.tag, -- The message's tag.
    c.root, -- The world rank of a collective's root.
    c.comm, -- The communicator: `comms.id`.
    c.call_site -- Where it was called: `call_sites.id`.
FROM raw.mpi_calls c
JOIN raw.processes p ON p.rowid = c.process
JOIN raw.names n ON n.rowid = c.name;

-- Totals for each rank and function. They are exact even where calls were dropped.
CREATE VIEW mpi_totals AS SELECT
    p.rank, -- The rank.
    n.text AS name, -- The function.
    CAST(sum(t.calls) AS BIGINT) AS calls, -- How often it was called.
    CAST(sum(t.duration_ns) AS BIGINT) AS duration_ns, -- The time inside it.
    CAST(sum(t.bytes_sent) AS BIGINT) AS bytes_sent, -- The bytes that it sent or wrote.
    CAST(sum(t.bytes_received) AS BIGINT) AS bytes_received, -- The bytes that it received or read.
    p.world -- The rank's MPI_COMM_WORLD.
FROM raw.mpi_totals t
JOIN raw.processes p ON p.rowid = t.process
JOIN raw.names n ON n.rowid = t.name
GROUP BY p.world, p.rank, n.text;

-- The time that efficiency covers in each recorded process, known even where its calls were not kept.
CREATE VIEW mpi_windows AS SELECT
    p.rank, -- The rank.
    w.process, -- The process.
    w.start_ns, -- When MPI_Init returned.
    w.end_ns -- When MPI_Finalize was called; NULL if it never was.
FROM raw.mpi_windows w
JOIN raw.processes p ON p.rowid = w.process;
