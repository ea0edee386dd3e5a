//! Matching, waits, causes and efficiency. Returns plain data.
