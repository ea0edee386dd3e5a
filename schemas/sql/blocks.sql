-- A coarse index of the event tables, from which a timeline draws without reading every row.
-- `src/rows/blocks.rs` explains it.
CREATE TABLE raw.blocks (
    source BIGINT, chunk BIGINT, process BIGINT, lane BIGINT, start_ns BIGINT, end_ns BIGINT, busy_ns BIGINT
);
