use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist view run                 prints an address to open, and the ssh tunnel to it
  rocprof-dist view run --port 8080";

/// Serve the report with a timeline of all ranks and an SQL box
///
/// Listens on loopback only, and answers only to the token in the address that it prints.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run folder, or its profile.duckdb
    pub run: PathBuf,

    /// The port to listen on [default: any free one]
    #[arg(long)]
    pub port: Option<u16>,
}
