//! The tables of `sql/metrics.sql`.

table! {
    /// One metric on one model of GPU.
    MetricKind in "metric_kinds" {
        metric: String,
        unit: String,
        peak: Option<f64>,
        architecture: Option<String>,
    }
}

table! {
    /// One metric of one kernel on one rank.
    KernelMetric in "kernel_metrics" {
        rank: i64,
        kernel: i64,
        /// The id of a [`MetricKind`].
        kind: i64,
        value: Option<f64>,
        dispatches: i64,
        combined: bool,
        /// The id of a name, as is `note`.
        reason: Option<i64>,
        note: Option<i64>,
    }
}
