//! Turns GPU counters into speed-of-light metrics and rooflines.
