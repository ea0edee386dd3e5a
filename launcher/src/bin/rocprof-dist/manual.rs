//! The manual pages and the shells' completions, both made from the arguments' definitions.

use std::fs;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use rocprof_dist::cli::{Cli, completions, man};

const SETTINGS: &str = r".SH ENVIRONMENT
An option that is not on the command line is taken from a variable, and else from a file.
.TP
.BI ROCPROF_DIST_ OPTION
An option of \fBrecord\fR, such as ROCPROF_DIST_BUFFER=64M.
.TP
.BI ROCPROF_DIST_ COMMAND_OPTION
An option of another command, such as ROCPROF_DIST_QUERY_FORMAT=csv.
.TP
.B ROCPROF_DIST_CONFIG
The only file of settings to read.
.SH FILES
.TP
.I ./rocprof\-dist.toml, ~/.config/rocprof\-dist/config.toml, /etc/rocprof\-dist/config.toml
Settings in TOML, the strongest first. The keys are the long options: those of \fBrecord\fR at the top,
and those of another command in a table of its name.
";

/// Writes to stdout. A reader that has seen enough is no failure.
pub fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the result"),
        _ => Ok(()),
    }
}

pub fn completions(args: &completions::Args) -> Result<()> {
    // `record` need not be typed, so its options come straight after the program's name too.
    let root = Cli::command();
    let record = root.find_subcommand("record").context("there is no default command")?;
    let options = record.get_arguments().filter(|arg| !arg.is_positional());
    let mut root =
        root.clone().args(options).groups(record.get_groups().filter(|group| group.get_id() != "Args"));
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "rocprof-dist", &mut script);
    // For bash, the library spells a name that has a hyphen in two ways, and no command's case matches.
    print(String::from_utf8_lossy(&script).replace("rocprof__subcmd__dist", "rocprof__dist").as_bytes())
}

pub fn man(args: &man::Args) -> Result<()> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    if let Some(folder) = &args.output {
        let cannot = || format!("cannot write in {}", folder.display());
        fs::create_dir_all(folder).with_context(cannot)?;
        for command in root.get_subcommands().filter(|command| !command.is_hide_set()).chain([&root]) {
            let name = Man::new(command.clone()).get_filename();
            fs::write(folder.join(name), page(command)?).with_context(cannot)?;
        }
        return Ok(());
    }
    let command = args.command.as_ref().map_or(Ok(&root), |name| {
        root.find_subcommand(name).with_context(|| format!("there is no command '{name}'; see --help"))
    })?;
    print(&page(command)?)
}

fn page(command: &Command) -> io::Result<Vec<u8>> {
    let man = Man::new(command.clone()).source(concat!("rocprof-dist ", env!("CARGO_PKG_VERSION")));
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
        page.extend(SETTINGS.bytes());
    }
    // The library would fill the examples into one paragraph.
    if let Some(examples) = command.get_after_help() {
        writeln!(page, ".SH EXAMPLES\n.nf")?;
        for line in examples.to_string().trim_start_matches("Examples:\n").lines() {
            writeln!(page, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq"))?;
        }
        writeln!(page, ".fi")?;
    }
    Ok(page)
}
