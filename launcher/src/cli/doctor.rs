use std::path::PathBuf;
use std::time::Duration;

use super::values::duration;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist doctor
  rocprof-dist doctor ./app              also whether this program can be profiled
  srun -N 4 rocprof-dist doctor          the compute nodes, and the network between them";

/// Check that this machine, or every host of a launch, is ready to record
///
/// The status is 1 if something would stop a recording, and 0 otherwise.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A program to check too; it is read, not run
    pub program: Option<PathBuf>,

    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,

    /// How long the tasks of a launch wait for each other
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration)]
    pub timeout: Duration,

    /// Where sysfs is mounted, for containers that have the host's elsewhere
    #[arg(long, value_name = "FOLDER", default_value = "/sys", hide_short_help = true)]
    pub sysfs: PathBuf,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default)]
pub enum Format {
    #[default]
    Text,
    Json,
}
