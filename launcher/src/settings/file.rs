//! Settings in TOML files.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Command;
use encoding_rs_io::DecodeReaderBytesBuilder;
use toml::de::{DeTable, DeValue};

use super::{DEFAULT_COMMAND, Setting, commands, nearest, options};

const MAX_BYTES: u64 = 1 << 20;

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The files to read, the strongest first.
pub(super) fn paths() -> Vec<PathBuf> {
    if let Some(only) = path_in("ROCPROF_DIST_CONFIG") {
        return vec![only];
    }
    let here = Some(PathBuf::from("rocprof-dist.toml")).filter(|path| !is_a_strangers(path));
    let user = path_in("XDG_CONFIG_HOME").or_else(|| Some(path_in("HOME")?.join(".config")));
    let folders = user.into_iter().chain(["/etc".into()]);
    let paths = here.into_iter().chain(folders.map(|folder| folder.join("rocprof-dist/config.toml")));
    paths.filter(|path| path.is_file()).collect()
}

/// Anyone can leave a file in a folder such as `/tmp`, and a setting can send the records elsewhere.
fn is_a_strangers(path: &Path) -> bool {
    // SAFETY: it takes no arguments and cannot fail.
    let user = unsafe { libc::geteuid() };
    fs::symlink_metadata(path).is_ok_and(|file| file.uid() != user)
        && fs::metadata(".").is_ok_and(|folder| folder.mode() & 0o002 != 0)
}

fn load(path: &Path) -> Result<String> {
    let mut text = String::new();
    let mut decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?);
    decoded.by_ref().take(MAX_BYTES + 1).read_to_string(&mut text).context("is it saved as UTF-8?")?;
    ensure!(text.len() as u64 <= MAX_BYTES, "it is larger than 1 MB");
    Ok(text)
}

pub(super) fn read<'a>(path: &Path, root: &'a Command) -> Result<Vec<Setting<'a>>> {
    let text = load(path).with_context(|| format!("cannot read the settings in {}", path.display()))?;
    let mut reader = Reader { path, text: &text, root, settings: Vec::new() };
    let table = DeTable::parse(&text).map_err(|error| {
        let place = reader.place(error.span().unwrap_or_default());
        anyhow!("{place}: {}; a line looks like: buffer = \"64M\"", error.message())
    })?;
    reader.table(table.get_ref(), None)?;
    Ok(reader.settings)
}

struct Reader<'a, 't> {
    path: &'t Path,
    text: &'t str,
    root: &'a Command,
    settings: Vec<Setting<'a>>,
}

impl<'a> Reader<'a, '_> {
    fn place(&self, span: Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}", self.path.display())
    }

    /// `section` is `None` at the top of the file.
    fn table(&mut self, table: &DeTable, section: Option<&'a Command>) -> Result<()> {
        for (key, value) in table {
            let origin = self.place(key.span());
            let (key, value) = (key.get_ref(), value.get_ref());
            let name = key.trim().trim_start_matches('-').to_ascii_lowercase().replace('_', "-");
            if let (DeValue::Table(inner), None) = (value, section) {
                let Some(command) = commands(self.root).find(|command| command.get_name() == name) else {
                    let meant = nearest(&name, commands(self.root).map(Command::get_name));
                    let remedy =
                        meant.map_or("name a command".into(), |meant| format!("did you mean [{meant}]?"));
                    bail!("{origin}: unknown table [{key}]; {remedy}");
                };
                self.table(inner, Some(command))?;
                continue;
            }
            let command =
                section.or(self.root.find_subcommand(DEFAULT_COMMAND)).context("no default command")?;
            let Some((_, option)) = options(command).find(|(long, _)| *long == name) else {
                bail!("{origin}: unknown key '{key}'; {}", self.remedy(&name, command));
            };
            let same = |other: &&Setting| std::ptr::eq(other.option, option);
            if let Some(earlier) = self.settings.iter().find(same) {
                bail!("{origin}: {name} is also set in {}; keep one", earlier.origin);
            }
            let values = match value {
                DeValue::Array(items) => items.iter().map(|item| word(item.get_ref())).collect(),
                single => word(single).map(|word| vec![word]),
            };
            let values =
                values.with_context(|| format!("{origin}: {key} takes a text, a number or a list"))?;
            self.settings.push(Setting { command, option, values, origin });
        }
        Ok(())
    }

    fn remedy(&self, name: &str, command: &Command) -> String {
        let has_it = |other: &&Command| options(other).any(|(long, _)| long == name);
        if let Some(owner) = commands(self.root).find(has_it) {
            format!("it belongs under [{}]", owner.get_name())
        } else if let Some(meant) = nearest(name, options(command).map(|(long, _)| long)) {
            format!("did you mean '{meant}'?")
        } else {
            format!("the keys are the options in `rocprof-dist {} --help`", command.get_name())
        }
    }
}

/// A value as it would be typed after its flag.
fn word(value: &DeValue) -> Option<OsString> {
    Some(match value {
        DeValue::String(text) => match text.strip_prefix("~/").zip(path_in("HOME")) {
            Some((rest, home)) => home.join(rest).into(),
            None => text.as_ref().into(),
        },
        DeValue::Integer(number) => {
            i128::from_str_radix(number.as_str(), number.radix()).ok()?.to_string().into()
        }
        DeValue::Float(number) => number.as_str().parse::<f64>().ok()?.to_string().into(),
        DeValue::Boolean(truth) => truth.to_string().into(),
        DeValue::Datetime(_) | DeValue::Array(_) | DeValue::Table(_) => return None,
    })
}
