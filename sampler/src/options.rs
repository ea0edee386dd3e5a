//! The sampler's part of `rocprof-dist record`.

use std::path::PathBuf;

use crate::cpu::Counter;

/// Not a round number, so that samples do not fall in step with a timer in the application.
const DEFAULT_RATE_HZ: u32 = 99;

#[derive(clap::Args, Clone, Debug)]
#[group(id = "sampling")]
#[command(next_help_heading = "CPU samples and telemetry", about = None, long_about = None)]
pub struct Options {
    /// Samples per second of each thread's CPU time; 0 takes none
    #[arg(long, value_name = "HZ", default_value_t = DEFAULT_RATE_HZ)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=1000))]
    pub sample_rate: u32,

    /// Count these CPU events for each rank
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub cpu_counters: Vec<Counter>,

    /// Read neither process statistics nor GPU sensors
    #[arg(long)]
    pub no_telemetry: bool,

    /// Where sysfs is mounted, for containers that have the host's elsewhere
    #[arg(long, value_name = "FOLDER", default_value = "/sys", hide_short_help = true)]
    pub sysfs: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sample_rate: DEFAULT_RATE_HZ,
            cpu_counters: Vec::new(),
            no_telemetry: false,
            sysfs: "/sys".into(),
        }
    }
}
