//! Reads requests for GPU counters and splits them into groups that fit the hardware.
