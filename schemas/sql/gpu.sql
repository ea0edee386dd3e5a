-- GPU activity, recorded or imported. `src/rows/gpu.rs` explains the tables.
CREATE TABLE raw.gpus (host VARCHAR, pci_address VARCHAR, partition BIGINT, architecture VARCHAR, name VARCHAR);
CREATE TABLE raw.gpu_properties (gpu BIGINT, name VARCHAR, value DOUBLE);
CREATE TABLE raw.api_calls (
    process BIGINT, tid BIGINT, api BIGINT, name BIGINT, start_ns BIGINT, duration_ns BIGINT, correlation BIGINT
);
CREATE TABLE raw.gpu_ops (
    process BIGINT, gpu BIGINT, queue BIGINT, kind BIGINT, name BIGINT, start_ns BIGINT, duration_ns BIGINT,
    bytes BIGINT, dispatch BIGINT, correlation BIGINT, shape BIGINT, pass BIGINT
);
CREATE TABLE raw.launch_shapes (
    grid_x BIGINT, grid_y BIGINT, grid_z BIGINT, workgroup_x BIGINT, workgroup_y BIGINT, workgroup_z BIGINT,
    vgprs BIGINT, accum_vgprs BIGINT, sgprs BIGINT, lds_bytes BIGINT, scratch_bytes BIGINT
);
CREATE TABLE raw.gpu_collectives (
    process BIGINT, name BIGINT, correlation BIGINT, comm BIGINT, ordinal BIGINT, bytes BIGINT, peer BIGINT,
    call_correlation BIGINT
);
CREATE TABLE raw.comm_members (comm BIGINT, member BIGINT, rank BIGINT);
CREATE TABLE raw.counters (
    process BIGINT, gpu BIGINT, dispatch BIGINT, pass BIGINT, kernel BIGINT, name BIGINT, value DOUBLE,
    duration_ns BIGINT
);
CREATE TABLE raw.gpu_allocations (
    process BIGINT, gpu BIGINT, address BIGINT, bytes BIGINT, start_ns BIGINT, end_ns BIGINT, correlation BIGINT
);
CREATE TABLE raw.code_objects (process BIGINT, code_object BIGINT, uri VARCHAR, load_base BIGINT, load_bytes BIGINT, file VARCHAR);
CREATE TABLE raw.pc_samples (
    process BIGINT, gpu BIGINT, dispatch BIGINT, code_object BIGINT, code_offset BIGINT, samples BIGINT, lanes BIGINT
);
CREATE TABLE raw.thread_traces (process BIGINT, dispatch BIGINT, shader_engine BIGINT, file VARCHAR, bytes BIGINT);

-- The physical GPUs, or partitions of them.
CREATE VIEW gpus AS SELECT
    rowid AS id, -- The number by which operations refer to it.
    host, -- The host that holds it.
    pci_address, -- Its PCI address, such as `0000:c1:00.0`.
    partition, -- Which partition of that device it is.
    architecture, -- Its architecture, such as `gfx942`.
    name -- Its product name.
FROM raw.gpus;

-- Calls into GPU runtimes.
CREATE VIEW api_calls AS SELECT
    c.rowid AS id, -- The call's number.
    p.rank, -- The calling rank.
    c.process, -- The calling process.
    c.tid, -- The calling thread.
    a.text AS api, -- `hip`, `hsa`, `rccl` or `opencl`; imported traces can hold others.
    n.text AS name, -- The function.
    c.start_ns, -- When it was entered.
    c.start_ns + c.duration_ns AS end_ns, -- When it returned.
    c.correlation -- Shared, within the process, with the operations that it launched.
FROM raw.api_calls c
JOIN raw.processes p ON p.rowid = c.process
JOIN raw.names a ON a.rowid = c.api
JOIN raw.names n ON n.rowid = c.name;

-- What the GPUs did.
CREATE VIEW gpu_ops AS SELECT
    o.rowid AS id, -- The operation's number.
    p.rank, -- The rank that launched it.
    o.process, -- The process that launched it.
    o.gpu, -- The GPU: `gpus.id`.
    o.queue, -- The queue or stream, within the process.
    k.text AS kind, -- `kernel`, `copy` or `fill`.
    n.text AS name, -- The kernel, demangled, or the direction of a copy.
    o.start_ns, -- When it started on the GPU.
    o.start_ns + o.duration_ns AS end_ns, -- When it ended.
    o.bytes, -- The bytes copied or filled.
    o.dispatch, -- A kernel's number within the process, as in `counters`.
    o.correlation, -- Shared, within the process, with the call that launched it.
    o.pass, -- For an imported application that was run once for each group of counters, which run.
    s.grid_x, -- The work-items along x.
    s.grid_y, -- The work-items along y.
    s.grid_z, -- The work-items along z.
    s.workgroup_x, -- The work-items of a workgroup along x.
    s.workgroup_y, -- The work-items of a workgroup along y.
    s.workgroup_z, -- The work-items of a workgroup along z.
    s.vgprs, -- Vector registers.
    s.accum_vgprs, -- Accumulation registers.
    s.sgprs, -- Scalar registers.
    s.lds_bytes, -- Local data share for each workgroup.
    s.scratch_bytes -- Scratch memory for each work-item.
FROM raw.gpu_ops o
JOIN raw.processes p ON p.rowid = o.process
JOIN raw.names k ON k.rowid = o.kind
JOIN raw.names n ON n.rowid = o.name
LEFT JOIN raw.launch_shapes s ON s.rowid = o.shape;

-- One row for each counter that was measured on a dispatch.
CREATE VIEW counters AS SELECT
    c.rowid AS id, -- The measurement's number.
    p.rank, -- The rank.
    c.process, -- The process.
    c.gpu, -- The GPU: `gpus.id`.
    c.dispatch, -- The dispatch, as in `gpu_ops`.
    c.pass, -- The group of counters that were measured together.
    k.text AS kernel, -- The kernel.
    n.text AS name, -- The counter.
    c.value, -- Its value, summed over its instances.
    c.duration_ns -- How long the dispatch took while it was measured.
FROM raw.counters c
JOIN raw.processes p ON p.rowid = c.process
JOIN raw.names k ON k.rowid = c.kernel
JOIN raw.names n ON n.rowid = c.name;

-- Each member's part in an RCCL or NCCL operation.
CREATE VIEW gpu_collectives AS SELECT
    c.rowid AS id, -- The part's number.
    p.rank, -- The rank.
    c.process, -- The process.
    n.text AS name, -- The operation, such as `ncclAllReduce`.
    c.comm, -- The communicator: `comms.id`.
    c.ordinal, -- Its place among the communicator's collectives, or among its messages from one rank to another; the same in all who take part. NULL if unknown.
    c.bytes, -- The call's count times the size of its type.
    c.peer, -- The root, or the other end of a send or receive.
    c.correlation, -- That of the kernel that carried it out, in `gpu_ops`. The calls of a group share one.
    c.call_correlation, -- That of the call, in `api_calls`.
    k.start_ns, -- When that kernel started.
    k.end_ns -- When it ended.
FROM raw.gpu_collectives c
JOIN raw.processes p ON p.rowid = c.process
JOIN raw.names n ON n.rowid = c.name
LEFT JOIN (
    SELECT process, correlation, min(start_ns) AS start_ns, max(start_ns + duration_ns) AS end_ns
    FROM raw.gpu_ops GROUP BY ALL
) k ON k.process = c.process AND k.correlation = c.correlation;

-- Memory that a GPU runtime allocated, from its allocation to its release.
CREATE VIEW gpu_allocations AS SELECT
    a.rowid AS id, -- The allocation's number.
    p.rank, -- The rank.
    a.process, -- The process.
    a.gpu, -- The GPU: `gpus.id`. NULL for host memory.
    a.address, -- Its address in the process.
    a.bytes, -- Its size.
    a.start_ns, -- When it was allocated.
    a.end_ns, -- When it was released, if that was seen.
    a.correlation -- Shared, within the process, with the call that allocated it.
FROM raw.gpu_allocations a
JOIN raw.processes p ON p.rowid = a.process;

-- Experimental: the GPU code that was loaded while PC sampling or thread trace was on.
CREATE VIEW code_objects AS SELECT
    p.rank, -- The rank.
    c.process, -- The process.
    c.code_object, -- Its number within the process.
    c.uri, -- Where the runtime loaded it from.
    c.load_base, -- Its address on the GPU.
    c.load_bytes, -- Its size there.
    c.file -- The copy that a thread trace keeps, relative to the run folder.
FROM raw.code_objects c
JOIN raw.processes p ON p.rowid = c.process;

-- Experimental: how often wavefronts were found at each instruction of a kernel.
CREATE VIEW pc_samples AS SELECT
    p.rank, -- The rank.
    s.process, -- The process.
    s.gpu, -- The GPU: `gpus.id`.
    n.text AS kernel, -- The kernel.
    s.code_object, -- The code, as in `code_objects`.
    s.code_offset, -- The instruction's offset in that code.
    sum(s.samples)::BIGINT AS samples, -- The samples taken there.
    sum(s.lanes) / sum(s.samples) AS active_lanes -- The mean number of lanes that were executing.
FROM raw.pc_samples s
JOIN raw.processes p ON p.rowid = s.process
LEFT JOIN raw.gpu_ops o ON o.process = s.process AND o.dispatch = s.dispatch
LEFT JOIN raw.names n ON n.rowid = o.name
GROUP BY ALL;

-- Experimental: raw thread traces (SQTT), for AMD's decoder.
CREATE VIEW thread_traces AS SELECT
    p.rank, -- The rank.
    t.process, -- The process.
    t.dispatch, -- The dispatch, as in `gpu_ops`.
    n.text AS kernel, -- Its kernel.
    t.shader_engine, -- The shader engine that was traced.
    t.file, -- The trace, relative to the run folder.
    t.bytes -- Its size.
FROM raw.thread_traces t
JOIN raw.processes p ON p.rowid = t.process
LEFT JOIN raw.gpu_ops o ON o.process = t.process AND o.dispatch = t.dispatch
LEFT JOIN raw.names n ON n.rowid = o.name;
