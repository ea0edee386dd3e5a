//! The terminal view of a running or finished job.
