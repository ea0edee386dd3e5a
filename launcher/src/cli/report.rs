use std::path::PathBuf;
use std::time::Duration;

use super::values;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist report run
  rocprof-dist report run --from 10s --to 20s --region solve
  rocprof-dist report run --format json -o report.json
  rocprof-dist report run --format html -o report.html";

/// Say where a run's time went, and which rank, node and code is at fault
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run folder, or its profile.duckdb
    pub run: PathBuf,

    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    pub format: Format,

    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// List every rank, call and finding, instead of what fits a screen
    #[arg(long)]
    pub all: bool,

    #[command(flatten)]
    pub scope: Scope,
}

/// The part of a run to analyse.
#[derive(clap::Args, Debug)]
pub struct Scope {
    /// Only from this time after the launch, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub from: Option<Duration>,

    /// Only up to this time after the launch
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub to: Option<Duration>,

    /// Only the time inside regions of this name
    #[arg(long, value_name = "NAME")]
    pub region: Option<String>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Html,
}
