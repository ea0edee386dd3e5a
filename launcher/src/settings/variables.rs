//! Settings in the environment.

use clap::{Arg, Command};

use super::{DEFAULT_COMMAND, Setting, commands, nearest, options};

const PREFIX: &str = "ROCPROF_DIST_";

/// Every option, under its variable's name without the prefix.
fn known(root: &Command) -> impl Iterator<Item = (String, &Command, &Arg)> {
    commands(root).flat_map(|command| {
        options(command).map(move |(long, option)| {
            let name = match command.get_name() {
                DEFAULT_COMMAND => long.to_owned(),
                other => format!("{other}_{long}"),
            };
            (name.to_ascii_uppercase().replace('-', "_"), command, option)
        })
    })
}

/// An empty variable counts as unset.
pub(super) fn read(root: &Command) -> Vec<Setting<'_>> {
    let setting = |(name, command, option)| {
        let origin = format!("{PREFIX}{name}");
        let value = std::env::var_os(&origin).filter(|value| !value.is_empty())?;
        // A script saved on Windows leaves a carriage return.
        let value = value.to_str().map_or(value.clone(), |text| text.trim().into());
        Some(Setting { command, option, values: vec![value], origin })
    };
    known(root).filter_map(setting).collect()
}

/// A sentence for each variable that is nearly one of ours. Others with our prefix can be a site's.
pub fn misspelt(root: &Command) -> Vec<String> {
    let ours =
        std::env::vars_os().filter_map(|(name, _)| Some(name.to_str()?.strip_prefix(PREFIX)?.to_owned()));
    let doubt = |name: String| {
        let names = known(root).map(|(name, ..)| name).chain(["CONFIG".into()]);
        let meant = nearest(&name.to_ascii_uppercase(), names).filter(|meant| *meant != name)?;
        Some(format!("{PREFIX}{name} is no setting and is ignored; did you mean {PREFIX}{meant}?"))
    };
    ours.filter_map(doubt).collect()
}
