//! `top`.

use std::io::{IsTerminal, stdin, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result};
use report_top::{Monitor, Outcome, Screen, browse};
use rocprof_dist::cli::top::Args;

use crate::{open, output};

pub fn run(args: &Args) -> Result<ExitCode> {
    let can_draw = std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let is_interactive = !args.once && stdin().is_terminal() && stdout().is_terminal() && can_draw;
    let start = |run| Monitor::start(run, args.interval, args.stuck_after);
    let monitor = open::folder(&args.run)?.map(start).transpose()?.flatten();
    if is_interactive {
        let show = |screen, updates| browse(screen, updates).context("cannot use the terminal; try --once");
        let live = monitor.map(Monitor::follow).transpose()?;
        let (first, updates) = live.unzip();
        if first.map(|first| show(first, updates.as_ref())).transpose()? != Some(Outcome::Quit) {
            show(finished(args)?, None)?;
        }
    } else {
        let live = monitor.map(Monitor::snapshot).transpose()?.flatten();
        let screen = live.map_or_else(|| finished(args), Ok)?;
        output::write(None, |out| Ok(write!(out, "{screen}")?))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn finished(args: &Args) -> Result<Screen> {
    Ok(report_top::finished(&analysis::report(&open::store(&args.run)?, &analysis::Scope::default())?))
}
