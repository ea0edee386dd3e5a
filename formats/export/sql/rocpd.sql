-- The tables of rocpd schema 3. `{row}` stands for the columns `id` and `guid`, which all but the
-- first have. Once filled, each table gets the run's UUID as a suffix, and a view takes its name.
CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE rocpd_string ({row}, string TEXT NOT NULL);
CREATE TABLE rocpd_info_node (
    {row}, hash BIGINT, machine_id TEXT, system_name TEXT DEFAULT 'Linux', hostname TEXT, "release" TEXT,
    version TEXT, hardware_name TEXT, domain_name TEXT
);
CREATE TABLE rocpd_info_process (
    {row}, nid INTEGER, ppid INTEGER DEFAULT 0, pid INTEGER, init BIGINT, fini BIGINT, start BIGINT,
    "end" BIGINT, command TEXT, environment JSONB, extdata JSONB
);
CREATE TABLE rocpd_info_thread (
    {row}, nid INTEGER, ppid INTEGER DEFAULT 0, pid INTEGER, tid INTEGER, name TEXT, start BIGINT,
    "end" BIGINT, extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_info_agent (
    {row}, nid INTEGER, pid INTEGER, type TEXT, absolute_index INTEGER, logical_index INTEGER,
    type_index INTEGER, uuid INTEGER, name TEXT, model_name TEXT, vendor_name TEXT, product_name TEXT,
    user_name TEXT, extdata JSONB
);
CREATE TABLE rocpd_info_queue ({row}, nid INTEGER, pid INTEGER, name TEXT, extdata JSONB DEFAULT '{}');
CREATE TABLE rocpd_info_stream ({row}, nid INTEGER, pid INTEGER, name TEXT, extdata JSONB DEFAULT '{}');
CREATE TABLE rocpd_info_pmc (
    {row}, nid INTEGER, pid INTEGER, agent_id INTEGER, target_arch TEXT, event_code INT, instance_id INTEGER,
    name TEXT, symbol TEXT, description TEXT DEFAULT '', long_description TEXT DEFAULT '',
    component TEXT DEFAULT '', units TEXT, value_type TEXT DEFAULT 'ABS', block TEXT DEFAULT '',
    expression TEXT DEFAULT '', is_constant INTEGER DEFAULT 0, is_derived INTEGER DEFAULT 0,
    extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_info_code_object (
    {row}, nid INTEGER, pid INTEGER, agent_id INTEGER, uri TEXT, load_base BIGINT, load_size BIGINT,
    load_delta BIGINT, storage_type TEXT, extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_info_kernel_symbol (
    {row}, nid INTEGER, pid INTEGER, code_object_id INTEGER, kernel_name TEXT, display_name TEXT,
    kernel_object INTEGER, kernarg_segment_size INTEGER, kernarg_segment_alignment INTEGER,
    group_segment_size INTEGER, private_segment_size INTEGER, sgpr_count INTEGER, arch_vgpr_count INTEGER,
    accum_vgpr_count INTEGER, extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_track (
    {row}, nid INTEGER, pid INTEGER, tid INTEGER, name_id INTEGER, extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_event (
    {row}, category_id INTEGER, stack_id INTEGER, parent_stack_id INTEGER DEFAULT 0,
    correlation_id INTEGER DEFAULT 0, call_stack JSONB DEFAULT '{}', line_info JSONB DEFAULT '{}', extdata JSONB
);
CREATE TABLE rocpd_arg (
    {row}, event_id INTEGER, position INTEGER, type TEXT, name TEXT, value TEXT, extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_pmc_event ({row}, event_id INTEGER, pmc_id INTEGER, value REAL, extdata JSONB DEFAULT '{}');
CREATE TABLE rocpd_region (
    {row}, nid INTEGER, pid INTEGER, tid INTEGER, start BIGINT, "end" BIGINT, name_id INTEGER,
    event_id INTEGER, extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_sample (
    {row}, track_id INTEGER, timestamp BIGINT, event_id INTEGER, extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_kernel_dispatch (
    {row}, nid INTEGER, pid INTEGER, tid INTEGER, agent_id INTEGER, kernel_id INTEGER, dispatch_id INTEGER,
    queue_id INTEGER, stream_id INTEGER, start BIGINT, "end" BIGINT, private_segment_size INTEGER,
    group_segment_size INTEGER, workgroup_size_x INTEGER, workgroup_size_y INTEGER, workgroup_size_z INTEGER,
    grid_size_x INTEGER, grid_size_y INTEGER, grid_size_z INTEGER, region_name_id INTEGER, event_id INTEGER,
    extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_memory_copy (
    {row}, nid INTEGER, pid INTEGER, tid INTEGER, start BIGINT, "end" BIGINT, name_id INTEGER,
    dst_agent_id INTEGER, dst_address INTEGER, src_agent_id INTEGER, src_address INTEGER, size INTEGER,
    queue_id INTEGER, stream_id INTEGER, region_name_id INTEGER, event_id INTEGER, extdata JSONB DEFAULT '{}'
);
CREATE TABLE rocpd_memory_allocate (
    {row}, nid INTEGER, pid INTEGER, tid INTEGER, agent_id INTEGER, type TEXT, level TEXT, start BIGINT,
    "end" BIGINT, address INTEGER, size INTEGER, queue_id INTEGER, stream_id INTEGER, event_id INTEGER,
    extdata JSONB DEFAULT '{}'
);
