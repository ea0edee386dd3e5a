use std::path::PathBuf;
use std::time::Duration;

use super::values::duration;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist top run
  rocprof-dist top run --once --interval 10s >> progress.log";

/// Watch a running job, or browse a finished run, in the terminal
///
/// Without a terminal it prints one snapshot.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run folder, or its profile.duckdb
    pub run: PathBuf,

    /// Print one snapshot, even on a terminal
    #[arg(long)]
    pub once: bool,

    /// The time between two readings of a running job
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = interval)]
    pub interval: Duration,

    /// Call a rank stuck once it has spent this long in one MPI call
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    pub stuck_after: Duration,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = duration(text)?;
    (interval.as_millis() >= 500)
        .then_some(interval)
        .ok_or("ranks report too seldom for less than 500ms".into())
}
