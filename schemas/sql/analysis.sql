-- What the analysis derives from the other tables. `src/rows/analysis.rs` explains the tables.
CREATE TABLE raw.messages (
    send_call BIGINT, send_completed_after BIGINT, receive_call BIGINT, receive_posted_before BIGINT,
    comm BIGINT, tag BIGINT, bytes BIGINT
);
CREATE TABLE raw.collectives (
    comm BIGINT, ordinal BIGINT, name BIGINT, on_gpu BOOLEAN, ranks BIGINT, root BIGINT, late_process BIGINT,
    start_ns BIGINT, skew_ns BIGINT, duration_ns BIGINT
);
CREATE TABLE raw.waits (call BIGINT, kind BIGINT, wait_ns BIGINT, late_call BIGINT);
CREATE TABLE raw.gpu_waits (
    process BIGINT, kind BIGINT, start_ns BIGINT, wait_ns BIGINT, api_call BIGINT, gpu_op BIGINT,
    late_process BIGINT, late_gpu_op BIGINT
);
CREATE TABLE raw.gpu_time (
    rank BIGINT, compute_ns BIGINT, comm_ns BIGINT, exposed_comm_ns BIGINT, exposed_copy_ns BIGINT, idle_ns BIGINT
);
CREATE TABLE raw.critical_path (process BIGINT, start_ns BIGINT, duration_ns BIGINT, gpu_op BIGINT);
CREATE TABLE raw.clock_corrections (host VARCHAR, shift_ns BIGINT);
CREATE TABLE raw.analyses (revision BIGINT, json VARCHAR);

-- One row for each point-to-point message whose send and receive were both found.
CREATE VIEW messages AS SELECT
    m.rowid AS id, -- The message's number.
    sp.rank, -- The sender, as `src_rank`.
    s.process, -- The sending process.
    sp.rank AS src_rank, -- The sender.
    rp.rank AS dst_rank, -- The receiver.
    r.process AS dst_process, -- The receiving process.
    m.tag, -- The tag.
    m.comm, -- The communicator: `comms.id`.
    m.bytes, -- The bytes sent.
    s.start_ns AS send_ns, -- When the send was entered.
    r.start_ns + r.duration_ns + r.between_ns AS recv_ns, -- When the receive completed.
    m.send_call, -- The call that began the send: `mpi_calls.id`.
    m.send_call + m.send_completed_after AS send_end_call, -- The call that completed the send, if one was seen.
    m.receive_call - m.receive_posted_before AS recv_post_call, -- The call that posted the receive.
    m.receive_call AS recv_call -- The call that completed the receive.
FROM raw.messages m
JOIN raw.mpi_calls s ON s.rowid = m.send_call
JOIN raw.mpi_calls r ON r.rowid = m.receive_call
JOIN raw.processes sp ON sp.rowid = s.process
JOIN raw.processes rp ON rp.rowid = r.process;

-- One row for each collective of MPI, RCCL or NCCL that was found on all its members.
CREATE VIEW collectives AS SELECT
    c.rowid AS id, -- The collective's number.
    p.rank, -- The last to arrive, as `late_rank`.
    c.late_process AS process, -- That rank's process.
    n.text AS name, -- The function, such as `MPI_Allreduce`.
    c.on_gpu, -- Whether it ran as GPU kernels.
    c.comm, -- The communicator: `comms.id`.
    c.ordinal, -- Its place, from 0, among the communicator's collectives. Those on a persistent request, window or file count up from 2^32 × (1 + the place of the call that made it).
    c.ranks, -- How many ranks took part.
    c.root, -- The root, if it has one.
    p.rank AS late_rank, -- The last to arrive; NULL if the members' clocks cannot tell.
    c.start_ns, -- When the first arrived; NULL if the members' clocks are not linked.
    c.start_ns + c.skew_ns AS last_start_ns, -- When the last arrived.
    c.start_ns + c.duration_ns AS end_ns -- When the last left.
FROM raw.collectives c
JOIN raw.names n ON n.rowid = c.name
LEFT JOIN raw.processes p ON p.rowid = c.late_process;

-- Which MPI calls made up each collective.
CREATE VIEW collective_calls AS SELECT
    c.rowid AS collective, -- The collective: `collectives.id`.
    p.rank, -- The member.
    m.process, -- Its process.
    m.posted_by AS call, -- The call that began its part: `mpi_calls.id`.
    m.posted_by + m.completed_after AS end_call -- The call that completed it.
FROM raw.collective_parts m
JOIN raw.collectives c ON c.comm = m.comm AND c.ordinal = m.ordinal AND NOT c.on_gpu
JOIN raw.processes p ON p.rowid = m.process;

CREATE VIEW raw.all_waits AS
SELECT w.rowid AS id, c.process, w.kind, c.start_ns + c.between_ns AS start_ns, w.wait_ns,
    l.process AS late_process, w.call, w.late_call, NULL AS api_call, NULL AS gpu_op, NULL AS late_gpu_op
FROM raw.waits w
JOIN raw.mpi_calls c ON c.rowid = w.call
JOIN raw.mpi_calls l ON l.rowid = w.late_call
UNION ALL
SELECT rowid + (SELECT count(*) FROM raw.waits), process, kind, start_ns, wait_ns,
    late_process, NULL, NULL, api_call, gpu_op, late_gpu_op
FROM raw.gpu_waits;

-- One row for each call or collective kernel that had to wait.
CREATE VIEW waits AS SELECT
    w.id, -- The wait's number.
    p.rank, -- The rank that waited.
    w.process, -- The process that waited.
    k.text AS kind, -- `late_sender`, `late_receiver`, `wait_at_barrier`, `wait_at_nxn`, `late_broadcast`, `early_reduce`, `wait_at_collective`, `wait_at_finalize` or `gpu_wait`.
    w.start_ns, -- When the waiting began.
    w.start_ns + w.wait_ns AS end_ns, -- When it ended.
    w.wait_ns, -- How long it lasted.
    l.rank AS late_rank, -- The rank that it waited for; its own for `gpu_wait`.
    w.call, -- The MPI call that waited: `mpi_calls.id`.
    w.late_call, -- The MPI call that it waited for.
    w.api_call, -- The GPU runtime call that waited: `api_calls.id`.
    w.gpu_op, -- The collective kernel that waited: `gpu_ops.id`.
    w.late_gpu_op -- The GPU operation that either waited for.
FROM raw.all_waits w
JOIN raw.names k ON k.rowid = w.kind
JOIN raw.processes p ON p.rowid = w.process
JOIN raw.processes l ON l.rowid = w.late_process;

-- How each rank's GPU spent the time from its first operation to its last. Overlaps count once.
CREATE VIEW gpu_time AS SELECT
    rank, -- The rank.
    compute_ns, -- A kernel other than RCCL's or NCCL's was running.
    comm_ns, -- An RCCL or NCCL kernel was running.
    exposed_comm_ns, -- The part of `comm_ns` with no compute kernel beside it.
    exposed_copy_ns, -- Only copies were running.
    idle_ns -- Nothing was running.
FROM raw.gpu_time;

-- The chain of work that set the run time, in pieces that do not overlap. Order them by `start_ns`.
CREATE VIEW critical_path AS SELECT
    c.rowid AS id, -- The piece's number.
    p.rank, -- The rank that the run was waiting for.
    c.process, -- Its process.
    CASE WHEN c.gpu_op IS NULL THEN 'host' ELSE 'gpu' END AS kind, -- `host` or `gpu`.
    c.start_ns, -- When the piece began.
    c.start_ns + c.duration_ns AS end_ns, -- When it ended.
    c.gpu_op -- The operation, for a piece on a GPU: `gpu_ops.id`.
FROM raw.critical_path c
JOIN raw.processes p ON p.rowid = c.process;

-- Hosts whose messages seemed to arrive before they were sent. Waits allow for this; stored times do not.
CREATE VIEW clock_corrections AS SELECT
    host, -- The host.
    shift_ns -- What to add to its times so that sends come before their receives.
FROM raw.clock_corrections;
