use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist man record | man -l -
  rocprof-dist man -o ~/.local/share/man/man1";

/// Print a manual page, or write them all to a folder
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The command whose page to print [default: the overview]
    pub command: Option<String>,

    /// Write every page into this folder
    #[arg(short, long, value_name = "DIR", conflicts_with = "command")]
    pub output: Option<PathBuf>,
}
