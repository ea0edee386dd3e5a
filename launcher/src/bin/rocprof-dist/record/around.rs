//! `rocprof-dist -- mpirun ...`: owns the run, and has the launcher start an agent for every rank.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use job::{LaunchKey, Manifest, process_vars};
use rank_agent::supervisor::Supervisor;
use rocprof_dist::cli::record::Args;
use rocprof_dist::executables;
use rocprof_dist::launch_line::LaunchLine;

use super::closing::Closing;
use super::owner::Owner;
use super::program::Program;

pub fn run(args: &Args, line: &LaunchLine) -> Result<Infallible> {
    let is_ours = |program: &OsString| Path::new(program).ends_with(executables::LIGHT);
    ensure!(!line.programs().any(is_ours), "rocprof-dist is on this line twice; leave out one of them");
    Program::find(&args.command, false);
    let agent = [vec![executables::this()?.into(), "record".into()], args.forwarded.clone()].concat();
    if super::separate_aggregator(args)?.is_some() {
        Program::find(&line.with_agent(&[agent, vec!["--".into()]].concat()), false).exec();
    }

    let key = LaunchKey::fresh(&process_vars)?.named(args.run_id.as_deref());
    let mut manifest = Manifest::new(&key, super::texts(&args.command))?;
    super::note_selection(args, &mut manifest);
    let wanted = super::wanted_folder(args, &key);
    let is_new = !wanted.exists();
    job::ensure_writable(&wanted)?;

    let mut supervisor = Supervisor::start();
    let mut owner = Owner::claim(&wanted, &manifest, is_new)?;
    let join = ["--join".into(), std::path::absolute(owner.run().path())?.into(), "--".into()];
    let words = line.with_agent(&[agent, join.into()].concat());
    let launcher = Program::find(&words, false);
    let child = match supervisor.spawn(&mut launcher.command()) {
        Ok(child) => child,
        Err(error) => {
            owner.discard();
            launcher.failed_to_start(&error)
        }
    };
    owner.serve();

    let status = supervisor.wait(child);
    let mut closing = Closing::begin(supervisor, status, args.linger);
    // The launcher has waited for every agent.
    owner.close(args, &mut closing, true);
    closing.exit()
}
