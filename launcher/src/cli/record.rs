use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, ArgMatches};

use super::values::{bytes, duration};

const EXAMPLES: &str = "\
Examples:
  rocprof-dist -o run -- mpirun -n 4 ./app input.dat
  srun rocprof-dist -o run -- ./app input.dat
  srun rocprof-dist --ranks 0-7 --delay 10m --duration 1m --defer -- ./app";

const SIZE: &str = "Keeping a run small";
const DELIVERY: &str = "Buffers and delivery";

/// Run a program, or a whole mpirun or srun command line, and record it (the default)
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// The run folder; an existing run is never overwritten [default: rocprof-dist-KEY]
    #[arg(short, long, value_name = "RUN")]
    pub output: Option<PathBuf>,

    /// The launch's key, which is otherwise the launcher's id for it
    #[arg(long, value_name = "KEY", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub run_id: Option<String>,

    /// The longest that a job is held after its program has succeeded
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub linger: Duration,

    /// Leave the merge to the first command that opens the run
    #[arg(long)]
    pub defer: bool,

    /// Print no summary
    #[arg(short, long)]
    pub quiet: bool,

    /// Record only these ranks, such as 0-3,64; the others run untouched
    #[arg(long, value_name = "LIST", help_heading = SIZE)]
    pub ranks: Option<job::Ranks>,

    /// Keep only totals until this long after the start
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = SIZE)]
    pub delay: Option<Duration>,

    /// Keep events for this long, and then only totals
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = SIZE)]
    pub duration: Option<Duration>,

    /// Keep each function's exact totals and no events
    #[arg(long, conflicts_with_all = ["delay", "duration"], help_heading = SIZE)]
    pub totals_only: bool,

    /// Keep only totals once a rank has sent this much
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = bytes, help_heading = SIZE)]
    pub max_size: u64,

    /// Shared memory for each rank's rings
    #[arg(long, value_name = "SIZE", default_value = "16M", value_parser = buffer, help_heading = DELIVERY)]
    pub buffer: u64,

    /// Make a rank wait when its ring is full, rather than drop events
    #[arg(long, help_heading = DELIVERY)]
    pub lossless: bool,

    /// A local folder for records that wait for the aggregator [default: $TMPDIR, else /tmp]
    #[arg(long, value_name = "DIR", help_heading = DELIVERY)]
    pub spool_dir: Option<PathBuf>,

    /// The most that a rank keeps in the spool folder
    #[arg(long, value_name = "SIZE", default_value = "256M", value_parser = bytes, help_heading = DELIVERY)]
    pub max_spool: u64,

    /// Share the hosts among this many aggregators [default: one for every 2,048 ranks]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096), help_heading = DELIVERY)]
    pub aggregators: Option<u32>,

    /// Stream to a running `rocprof-dist aggregator`
    #[arg(long, value_name = "HOST:PORT", value_parser = address, requires = "token_file")]
    #[arg(conflicts_with = "aggregators", help_heading = DELIVERY)]
    pub aggregator: Option<String>,

    /// The token of that aggregator
    #[arg(long, value_name = "FILE", requires = "aggregator", help_heading = DELIVERY)]
    pub token_file: Option<PathBuf>,

    #[command(flatten)]
    pub sampling: sampler::Options,

    #[command(flatten)]
    pub rocm: super::rocm::Options,

    /// Be a rank of this run, which the process that started the launcher has claimed.
    #[arg(long, hide = true)]
    pub join: Option<PathBuf>,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, help_heading = None)]
    pub command: Vec<OsString>,

    /// The options above, as words for the agents' command lines.
    #[arg(skip)]
    pub forwarded: Vec<OsString>,
}

fn buffer(text: &str) -> Result<u64, String> {
    let size = bytes(text)?;
    (256 << 10..=16 << 30).contains(&size).then_some(size).ok_or("the buffer is between 256K and 16G".into())
}

fn address(text: &str) -> Result<String, &'static str> {
    let text = text.trim().trim_start_matches("http://").trim_end_matches('/');
    let (host, port) = text.rsplit_once(':').unwrap_or_default();
    let host_is_clear = !host.is_empty() && (host.starts_with('[') || !host.contains(':'));
    (host_is_clear && port.parse::<u16>().is_ok())
        .then(|| text.into())
        .ok_or("write it like login1:7070 or [fd00::1]:7070")
}

/// Every option that differs from its built-in default, wherever its value came from. Launchers do
/// not all pass the environment on, and ranks may start in another folder.
pub(super) fn forwarded(matches: &ArgMatches) -> Vec<OsString> {
    let pristine = <Args as clap::Args>::augment_args(clap::Command::new("record"));
    let mut words = Vec::new();
    for arg in pristine.get_arguments() {
        let (Some(long), Some(values)) = (arg.get_long(), matches.get_raw(arg.get_id().as_str())) else {
            continue;
        };
        let values = Vec::from_iter(values);
        match arg.get_action() {
            ArgAction::SetTrue => words.extend((values == ["true"]).then(|| format!("--{long}").into())),
            ArgAction::SetFalse => words.extend((values == ["false"]).then(|| format!("--{long}").into())),
            _ if values
                .iter()
                .copied()
                .eq(arg.get_default_values().iter().map(|value| value.as_os_str())) => {}
            _ => {
                let is_path = matches.try_get_many::<PathBuf>(arg.get_id().as_str()).is_ok();
                for value in values {
                    let absolute = std::path::absolute(value).ok().filter(|_| is_path);
                    let mut word = OsString::from(format!("--{long}="));
                    word.push(absolute.as_deref().map_or(value, |path| path.as_os_str()));
                    words.push(word);
                }
            }
        }
    }
    words
}
