//! Reads other profilers' files into a store.
