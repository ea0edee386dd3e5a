use std::path::PathBuf;
use std::time::Duration;

use job::Ranks;

use super::values;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist export run --format perfetto -o run.pftrace --ranks 0-7 --from 10s --to 12s
  rocprof-dist export run --format otf2 -o run-otf2
  rocprof-dist export run --format parquet -o run-parquet";

/// Write a run for Perfetto, Optiq, Vampir, Spark or a spreadsheet
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run folder, or its profile.duckdb
    pub run: PathBuf,

    /// What to write
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Format,

    /// The file to write; for otf2, parquet and csv, a new or empty folder
    #[arg(short, long, value_name = "PATH")]
    pub output: PathBuf,

    #[command(flatten)]
    pub part: Part,
}

/// Some ranks of a run, for some of its time.
#[derive(clap::Args, Debug)]
pub struct Part {
    /// Only these ranks, such as 0-3,7
    #[arg(long, value_name = "LIST", alias = "rank")]
    pub ranks: Option<Ranks>,

    /// Only events that end at or after this time from the launch, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub from: Option<Duration>,

    /// Only events that start at or before this time
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub to: Option<Duration>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A timeline for ui.perfetto.dev
    Perfetto,
    /// A trace database for ROCm Optiq
    Rocpd,
    /// A database of kernel metrics and rooflines for ROCm Optiq
    RocprofCompute,
    /// A trace for Vampir
    Otf2,
    /// Every view, partitioned by rank, for Spark
    Parquet,
    /// Every view, for a spreadsheet
    Csv,
}
