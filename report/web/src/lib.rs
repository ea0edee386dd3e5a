//! The HTML report, and the server that adds a timeline to it.
