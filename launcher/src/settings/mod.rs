//! Options that come from `ROCPROF_DIST_*` variables and TOML files.
//!
//! Each becomes a word on the command line, so it means exactly what its flag means.

mod file;
mod variables;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

pub use variables::misspelt as misspelt_variables;

/// The command whose settings need no table or prefix.
const DEFAULT_COMMAND: &str = "record";
/// These have to work while the settings are broken.
const WITHOUT_SETTINGS: [&str; 4] = ["doctor", "completions", "man", "help"];
/// A process that we start with this option gets all the others from us.
const INTERNAL_OPTION: &str = "join";

/// One option of one command, and where it was set.
struct Setting<'a> {
    command: &'a Command,
    option: &'a Arg,
    values: Vec<OsString>,
    origin: String,
}

fn commands(root: &Command) -> impl Iterator<Item = &Command> {
    root.get_subcommands().filter(|command| !WITHOUT_SETTINGS.contains(&command.get_name()))
}

/// A command's options, under their long names.
fn options(command: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let public = command.get_arguments().filter(|arg| arg.get_id() != INTERNAL_OPTION);
    public.filter_map(|arg| Some((arg.get_long().filter(|&long| long != "help")?, arg)))
}

/// The known name that `name` is a slip of the finger away from.
fn nearest<T: AsRef<str>>(name: &str, known: impl Iterator<Item = T>) -> Option<T> {
    let distances = known.map(|known| (strsim::damerau_levenshtein(name, known.as_ref()), known));
    let near = distances.filter(|(distance, _)| *distance <= (name.len() / 3).clamp(1, 3));
    near.min_by_key(|(distance, _)| *distance).map(|(_, known)| known)
}

/// Every setting, the strongest first.
fn gather(root: &Command) -> Result<Vec<Setting<'_>>> {
    let mut settings = variables::read(root);
    for path in file::paths() {
        settings.extend(file::read(&path, root)?);
    }
    Ok(settings)
}

fn built(root: &Command) -> Command {
    let mut root = root.clone();
    root.build();
    root
}

/// Adds to a command line the settings that its own flags leave open.
pub fn apply(root: &Command, words: &[OsString]) -> Result<Vec<OsString>> {
    // A request for help, or a mistake, is for the real parse to answer.
    let Ok(given) = root.clone().ignore_errors(true).try_get_matches_from(words) else {
        return Ok(words.into());
    };
    let root = built(root);
    let chosen = given
        .subcommand()
        .and_then(|(name, given)| Some((commands(&root).find(|command| command.get_name() == name)?, given)));
    let Some((command, given)) = chosen else { return Ok(words.into()) };
    let is_given = |arg: &&Arg| given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let mut decided: Vec<&Arg> = command.get_arguments().filter(is_given).collect();
    if decided.iter().any(|arg| arg.get_id() == INTERNAL_OPTION) {
        return Ok(words.into());
    }

    let excludes = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
    let (mut in_force, mut added) = (decided.clone(), Vec::new());
    for setting in gather(&root)?.iter().filter(|setting| setting.command.get_name() == command.get_name()) {
        let option = setting.option;
        let is_excluded = in_force.iter().any(|other| excludes(option, other) || excludes(other, option));
        if !decided.contains(&option) && !is_excluded {
            let words = setting.words()?;
            decided.push(option);
            in_force.extend((!words.is_empty()).then_some(option));
            added.extend(words);
        }
    }
    added.extend(format_of_output(command, given, &decided));
    let (start, rest) = words.split_at(2);
    Ok([start, &added, rest].concat())
}

/// Where nothing chooses a format, `-o report.html` does.
fn format_of_output(command: &Command, given: &ArgMatches, decided: &[&Arg]) -> Option<OsString> {
    let (_, format) = options(command).find(|(long, _)| *long == "format")?;
    let (_, output) = options(command).find(|(long, _)| *long == "output")?;
    let file = given.get_raw(output.get_id().as_str())?.next_back()?;
    let ending = Path::new(file).extension()?.to_str()?.to_ascii_lowercase();
    let is_open = !decided.contains(&format) && !format.is_required_set();
    let is_offered = format.get_possible_values().iter().any(|value| value.get_name() == ending);
    (is_open && is_offered).then(|| format!("--format={ending}").into())
}

/// Checks every setting of every command, and returns the files that were read.
pub fn check(root: &Command) -> Result<Vec<PathBuf>> {
    gather(&built(root))?.iter().try_for_each(|setting| setting.words().map(drop))?;
    Ok(file::paths())
}

impl Setting<'_> {
    fn words(&self) -> Result<Vec<OsString>> {
        let Self { command, option, values, origin } = self;
        let long = option.get_long().unwrap_or_default();
        let joined = [values.join(",".as_ref() as &std::ffi::OsStr)];
        if !option.get_action().takes_values() {
            let Ok(is_on) = BoolishValueParser::new().parse_ref(command, None, &joined[0]) else {
                bail!("{origin}: {long} is true or false, not '{}'", joined[0].display());
            };
            return Ok(Vec::from_iter(is_on.then(|| format!("--{long}").into())));
        }
        let is_list = matches!(option.get_action(), ArgAction::Append) || values.is_empty();
        let word = |value: &OsString| OsString::from_iter([format!("--{long}=").as_ref(), value.as_os_str()]);
        let words: Vec<OsString> = if is_list { &values[..] } else { &joined }.iter().map(word).collect();

        // Parsed alone, so that a mistake is laid at the right door.
        let alone = Arg::new("value")
            .long(long.to_owned())
            .action(ArgAction::Append)
            .value_names(option.get_value_names().unwrap_or_default().first().cloned())
            .value_parser(option.get_value_parser().clone())
            .value_delimiter(option.get_value_delimiter())
            .ignore_case(option.is_ignore_case_set());
        let parsed = Command::new("setting").no_binary_name(true).arg(alone).try_get_matches_from(&words);
        parsed.map_err(|error| anyhow!("{origin}: {}", crate::cli::one_line(&error)))?;
        Ok(words)
    }
}
