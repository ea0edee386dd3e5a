//! Watches a rank from outside: CPU samples, process statistics and GPU telemetry.
