//! The results, as plain data. `analyze --format json` prints them as they are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Analysis {
    pub format: u32,
    /// Distinct names, dispatches and time of all the kernels that pass the filters.
    pub kernel_count: u64,
    pub dispatches: u64,
    pub total_ns: i64,
    /// In falling order of time, cut to [`crate::Options::top`].
    pub kernels: Vec<Kernel>,
    /// Over all the kernels that pass the filters, for each model of GPU.
    pub all_kernels: Vec<Profile>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Kernel {
    pub name: String,
    pub dispatches: u64,
    pub ranks: u64,
    /// The times are `None` where only counters are known.
    pub total_ns: Option<i64>,
    pub mean_ns: Option<f64>,
    pub median_ns: Option<f64>,
    pub min_ns: Option<i64>,
    pub max_ns: Option<i64>,
    pub percent: Option<f64>,
    /// Of each rank's total time in the kernel, in nanoseconds.
    pub time_spread: Option<Spread>,
    /// One for each model of GPU on which the kernel has counters.
    pub profiles: Vec<Profile>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct GpuModel {
    /// The GPUs of this model, as in the view `gpus`.
    pub ids: Vec<i64>,
    pub architecture: Option<String>,
    pub name: Option<String>,
    /// Specifications and measured ceilings, under rocprof-compute's names.
    pub properties: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Profile {
    pub gpu: GpuModel,
    /// Those that have counters.
    pub dispatches: u64,
    /// By name, without the counters of single channels. Empty in `all_kernels`.
    pub counters: Vec<Counter>,
    pub metrics: Vec<Metric>,
    pub roofline: Roofline,
    /// Rates so far above their peaks that the GPU's properties are in doubt.
    pub warnings: Vec<String>,
}

/// A counter as collected: its mean over the dispatches that have it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Counter {
    pub name: String,
    pub mean: f64,
    pub dispatches: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Metric {
    pub metric: &'static str,
    pub name: &'static str,
    pub unit: &'static str,
    pub value: Option<f64>,
    pub peak: Option<f64>,
    pub percent_of_peak: Option<f64>,
    /// Why there is no value.
    pub reason: Option<String>,
    /// What limits the value's accuracy.
    pub note: Option<&'static str>,
    /// No one dispatch has all the counters, so the value combines those of different dispatches.
    pub combined: bool,
    pub spread: Option<Spread>,
}

/// How a figure varies over two or more ranks.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Spread {
    pub ranks: usize,
    pub min: RankValue,
    pub median: f64,
    pub max: RankValue,
    pub outliers: Vec<RankValue>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct RankValue {
    pub rank: i64,
    pub value: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Roofline {
    /// Floating-point operations of all measured types: the height of the kernel's points.
    pub gflops: Option<f64>,
    /// The types that `gflops` and the intensities leave out.
    pub note: Option<String>,
    /// Why there is no `gflops`.
    pub reason: Option<String>,
    pub roofs: Vec<Roof>,
    pub limit: Option<Limit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RoofKind {
    /// A sloped roof; its rates are in GB/s.
    Memory,
    /// A flat roof; its rates are in G operations a second.
    Compute,
}

impl RoofKind {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Memory => "GB/s",
            Self::Compute => "GOP/s",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Roof {
    /// `HBM`, `L2`, `VALU F64`, `MFMA BF16`, ...
    pub name: &'static str,
    /// `HBM`, `L2`, `L1`, `LDS`, `VALU` or `MFMA`.
    pub resource: &'static str,
    pub kind: RoofKind,
    /// The ceiling's column in rocprof-compute's `roofline.csv`.
    #[serde(skip)]
    pub benchmark: &'static str,
    pub ceiling: Option<f64>,
    /// The ceiling comes from a benchmark of the GPU, not from its specification.
    pub measured: bool,
    pub achieved: Option<f64>,
    pub percent: Option<f64>,
    /// FLOP per byte, at a memory level that the kernel uses.
    pub intensity: Option<f64>,
    /// Why there is no `achieved`.
    pub reason: Option<String>,
    pub note: Option<&'static str>,
}

/// The resource that is nearest to its ceiling.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Limit {
    pub resource: &'static str,
    pub percent: f64,
    /// Even this resource is so little used that latency or a small launch is the likelier limit.
    pub far_below: bool,
    /// Resources that could not be judged in full, and so may be nearer still.
    pub unmeasured: Vec<&'static str>,
}
