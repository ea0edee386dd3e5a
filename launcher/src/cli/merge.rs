use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist merge run              on this machine
  srun -n 8 rocprof-dist merge run    each task takes some of the aggregators' shards";

/// Turn what was recorded into profile.duckdb
///
/// Any command that opens an unmerged run does this first. An interrupted merge loses nothing: run it again.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The run folder
    pub run: PathBuf,

    /// Close a recording: merge alone, whoever still holds it, and print a short summary to stderr.
    #[arg(long, hide = true)]
    pub summary: bool,
}
