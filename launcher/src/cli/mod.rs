//! The arguments of every command, one file each.

pub mod aggregator;
pub mod analyze;
pub mod completions;
pub mod counters;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod import;
pub mod man;
pub mod merge;
pub mod query;
pub mod record;
pub mod report;
pub mod rocm;
pub mod top;
pub mod values;
pub mod view;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// The status of our own failure while recording, as with `env` and `timeout`.
pub const RECORD_FAILURE: i32 = 125;
const USAGE_FAILURE: i32 = 2;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist -o run -- mpirun -n 4 ./app     record; `record` is the default command
  srun rocprof-dist -o run -- ./app            record, with one agent as each task
  rocprof-dist report run                      where the time went, and why";

/// Finds where an MPI job's time went, and which rank, node, function or kernel is at fault.
#[derive(Parser)]
#[command(
    name = "rocprof-dist",
    bin_name = "rocprof-dist",
    version,
    arg_required_else_help = true,
    override_usage = "rocprof-dist [record] [OPTIONS] -- PROGRAM...\n       rocprof-dist COMMAND [ARGUMENTS]",
    after_help = EXAMPLES
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
pub enum Command {
    Record(record::Args),
    Report(report::Args),
    View(view::Args),
    Diff(diff::Args),
    Analyze(analyze::Args),
    Query(query::Args),
    Top(top::Args),
    Export(export::Args),
    Import(import::Args),
    Merge(merge::Args),
    Aggregator(aggregator::Args),
    Counters(counters::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Parses this process's arguments. On a mistake it prints one line and exits.
pub fn parse() -> Cli {
    let words = with_default_command(std::env::args_os().collect());
    let command = Cli::command();
    let name = words.get(1).and_then(|word| word.to_str());
    let words = crate::settings::apply(&command, &words)
        .unwrap_or_else(|error| refuse_with(&format!("{error:#}"), name));
    parse_words(command, &words).unwrap_or_else(|error| refuse(&error, name))
}

/// Points out variables that are nearly settings, once for each host.
pub fn mention_misspelt_variables() {
    if speaks_for_host() {
        crate::settings::misspelt_variables(&Cli::command()).iter().for_each(|doubt| say(doubt));
    }
}

/// Parses options for recording `program` that were given as text, and returns a mistake as one line.
pub fn parse_record(options: &[String], program: &[OsString]) -> anyhow::Result<record::Args> {
    let words =
        ["rocprof-dist", "record"].into_iter().chain(options.iter().map(String::as_str)).chain(["--"]);
    let words = Vec::from_iter(words.map(OsString::from).chain(program.iter().cloned()));
    let command = Cli::command();
    let words = crate::settings::apply(&command, &words)?;
    match parse_words(command, &words) {
        Ok(Cli { command: Command::Record(args) }) if args.command == program => Ok(args),
        Err(error) if error.use_stderr() => anyhow::bail!("{}", one_line(&error)),
        _ => anyhow::bail!("'{}' are not options; write them like '-o run --defer'", options.join(" ")),
    }
}

/// Whether this process is the one of its host that says what all have found.
pub fn speaks_for_host() -> bool {
    let identity = job::Identity::from_vars(&job::process_vars);
    identity.local_rank.unwrap_or(identity.rank) == 0
}

fn parse_words(command: clap::Command, words: &[OsString]) -> Result<Cli, clap::Error> {
    let matches = command.try_get_matches_from(words)?;
    let mut cli = Cli::from_arg_matches(&matches)?;
    if let (Command::Record(args), Some((_, matches))) = (&mut cli.command, matches.subcommand()) {
        args.forwarded = record::forwarded(matches);
    }
    Ok(cli)
}

/// Puts `record` before an option, `--` or a path.
fn with_default_command(mut words: Vec<OsString>) -> Vec<OsString> {
    let records = |word: &OsString| {
        (word.as_bytes().starts_with(b"-") || word.as_bytes().contains(&b'/'))
            && !["-h", "--help", "-V", "--version"].iter().any(|root| word == root)
    };
    if words.get(1).is_some_and(records) {
        words.insert(1, "record".into());
    }
    words
}

fn refuse(error: &clap::Error, command: Option<&str>) -> ! {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let remedy = match (error.kind(), command) {
        (ErrorKind::InvalidSubcommand, _) | (_, None) => {
            "put -- before a program to record, or see --help".into()
        }
        (_, Some(command)) => format!("see `rocprof-dist {command} --help`"),
    };
    refuse_with(&format!("{}; {remedy}", one_line(error)), command)
}

fn refuse_with(message: &str, command: Option<&str>) -> ! {
    if command == Some("record") {
        refuse_to_record(message);
    }
    say(message);
    std::process::exit(USAGE_FAILURE)
}

pub(crate) fn one_line(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let cause = paragraphs.take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more"));
    let lines =
        cause.map(|text| text.lines().map(str::trim).filter(|line| !line.starts_with("tip: to pass")));
    let lines = lines.map(|lines| Vec::from_iter(lines).join(" ")).filter(|line| !line.is_empty());
    Vec::from_iter(lines).join("; ").replace("tip: ", "")
}

/// Exits over a mistake that every rank of the launch finds, with one message for each host.
pub fn refuse_to_record(message: &str) -> ! {
    if speaks_for_host() {
        say(message);
    } else {
        // The launcher kills all ranks when one fails, maybe before the first has spoken.
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
    std::process::exit(RECORD_FAILURE)
}

/// Writes one line to stderr, in one piece so that ranks do not interleave, and never fails.
pub fn say(message: &str) {
    let message = message.replace(char::is_control, " ");
    let _ =
        std::io::Write::write_all(&mut std::io::stderr(), format!("rocprof-dist: {message}\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(words: Vec<OsString>) -> Result<record::Args, String> {
        match parse_words(Cli::command(), &with_default_command(words))
            .map_err(|error| one_line(&error))?
            .command
        {
            Command::Record(args) => Ok(args),
            _ => Err("another command".into()),
        }
    }

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn the_definitions_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn record_is_the_default_command() {
        for line in ["r -- ./app -o x", "r record -- ./app -o x", "r ./app -o x", "r --defer ./app -o x"] {
            let args = record(words(line)).unwrap();
            assert_eq!((args.command, args.output), (words("./app -o x"), None), "{line}");
        }
    }

    #[test]
    fn forwarded_options_mean_the_same_in_another_folder() {
        let first = record(words("r --lossless --buffer 1M --ranks 0,2 --spool-dir here -- app")).unwrap();
        let second = record([words("r"), first.forwarded, words("-- app")].concat()).unwrap();
        assert!(second.lossless && !second.defer);
        assert_eq!((second.buffer, second.ranks), (1 << 20, first.ranks));
        assert_eq!(second.spool_dir, Some(std::env::current_dir().unwrap().join("here")));
    }

    #[test]
    fn a_mistake_takes_one_line() {
        let line = record(words("r --lossles -- app")).err().unwrap();
        assert_eq!(line, "unexpected argument '--lossles' found; a similar argument exists: '--lossless'");
    }
}
