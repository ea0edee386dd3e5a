//! Accepts the agents' streams and keeps the journal and the live totals.
