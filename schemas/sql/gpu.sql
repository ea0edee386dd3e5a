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
    process BIGINT, name BIGINT, correlation BIGINT, comm BIGINT, ordinal BIGINT, bytes BIGINT, peer BIGINT
);
CREATE TABLE raw.counters (
    process BIGINT, gpu BIGINT, dispatch BIGINT, pass BIGINT, kernel BIGINT, name BIGINT, value DOUBLE,
    duration_ns BIGINT
);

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
