use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist aggregator -o run --listen 7070 &
  srun rocprof-dist --aggregator login1:7070 --token-file run/recording/token -- ./app";

/// Receive one launch's records on a host outside the job
///
/// Ends when every rank has finished, or on SIGINT or SIGTERM. Started again on a run that has not
/// been merged, it carries on with the same token and port.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The run folder to write
    #[arg(short, long, value_name = "RUN")]
    pub output: PathBuf,

    /// Where to listen [default: any free port on every interface]
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = listen)]
    pub listen: Option<SocketAddr>,

    /// Leave the merge to the first command that opens the run
    #[arg(long)]
    pub defer: bool,
}

fn listen(text: &str) -> Result<SocketAddr, &'static str> {
    let any = |port| SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), port);
    text.parse()
        .map(any)
        .or_else(|_| text.parse())
        .map_err(|_| "write it like 7070, 10.0.0.1:7070 or [::]:7070")
}
