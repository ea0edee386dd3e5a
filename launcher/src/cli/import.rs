//! `rocprof-dist import`.

use std::path::PathBuf;

const DETAILS: &str = "\
Formats, known by their content and gzipped or not:
  rocpd databases, rocprofv3 CSV and JSON, rocprof (v1) CSV and JSON, rocprof-compute workloads,
  PyTorch (Kineto) traces, and OTF2 archives such as Score-P's

Examples:
  rocprof-dist import -o run traces/
  rocprof-dist import -o run --rank-pattern 'task([0-9]+)' out/*/*_results.db";

/// Make one run of other profilers' files
#[derive(clap::Args)]
#[command(after_help = DETAILS)]
#[command(group = clap::ArgGroup::new("ranks").args(["rank", "rank_pattern", "ranks_in_order"]))]
pub struct Args {
    /// The run to create
    #[arg(short, long, value_name = "RUN")]
    pub output: PathBuf,
    /// Put all the files in this one rank
    #[arg(long, value_name = "N")]
    pub rank: Option<u32>,
    /// Take each file's rank from its path: the first bracketed group of this regular expression
    #[arg(long, value_name = "REGEX")]
    pub rank_pattern: Option<String>,
    /// Number the processes from 0, in the order of their paths
    #[arg(long)]
    pub ranks_in_order: bool,
    /// All the files were timed by one clock, as on one host
    #[arg(long)]
    pub same_clock: bool,
    /// Files, or folders to search
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
}
