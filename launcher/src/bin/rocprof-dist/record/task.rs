//! One task of a launch: the agent of one rank.

use std::convert::Infallible;
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use job::{Identity, LaunchKey, Launcher, Locator, Manifest, RunDir, process_vars};
use rank_agent::recorder::{self, Recorder};
use rank_agent::supervisor::{Supervisor, affinity};
use rocprof_dist::cli::record::Args;
use rocprof_dist::cli::say;

use super::closing::Closing;
use super::environment;
use super::owner::Owner;
use super::preload::Preload;
use super::program::Program;
use super::shard::{self, Shard};

/// How this task comes by its run.
enum Role {
    Claims { wanted: PathBuf, is_new: bool, manifest: Box<Manifest> },
    Joins(Locator),
}

pub fn run(args: &Args) -> Result<Infallible> {
    let identity = Identity::from_vars(&process_vars);
    let program = Program::find(&args.command, identity.launcher != Launcher::None);
    let tasks = recorded_tasks(args, &identity)?;
    let (key, role) = role(args, &identity)?;
    if args.ranks.as_ref().is_some_and(|ranks| !ranks.contains(identity.rank)) {
        program.exec();
    }

    // From here on, whatever fails on our side, the program runs.
    let mut supervisor = Supervisor::start();
    let mut owner = None;
    let locator = match role {
        Role::Joins(locator) => Ok(locator),
        Role::Claims { wanted, is_new, manifest } => Owner::claim(&wanted, &manifest, is_new)
            .map(|claimed| Locator::at(owner.insert(claimed).run().clone())),
    };
    let facts = facts(args, &identity, tasks);
    let mut command = program.command();
    let prepared = locator.and_then(|locator| Ok((locator, prepare(args, &identity, &mut command)?)));
    let child = match supervisor.spawn(&mut command) {
        Ok(child) => child,
        Err(error) => {
            owner.into_iter().for_each(Owner::discard);
            if !matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE)) {
                program.failed_to_start(&error);
            }
            // There is no room for both of us.
            say(&format!("rank {} is not recorded: {error}", identity.rank));
            drop(prepared);
            supervisor.resign();
            program.exec()
        }
    };

    affinity::leave_the_rank();
    owner.iter_mut().for_each(Owner::serve);
    let mut shard = None;
    let recording = prepared.and_then(|(locator, (host, preload))| {
        shard = Shard::volunteer(args, &identity, facts.shard, &locator);
        // Processes that the program starts later load the probe too.
        std::mem::forget(preload);
        Ok(Recorder::start(config(args, facts, locator, key, child.pid()), host)?)
    });
    let recorder =
        recording.inspect_err(|error| say(&format!("rank {} is not recorded: {error:#}", identity.rank)));

    let status = supervisor.wait(child);
    let was_told_to_end = supervisor.was_told_to_end();
    let exit = proto::Exit { was_told_to_end, ..proto::Exit::now(status.code(), status.signal()) };
    let mut closing = Closing::begin(supervisor, status, args.linger);
    if let Some(warning) = recorder.ok().and_then(|recorder| recorder.finish(exit, closing.time_to_flush())) {
        say(&warning);
    }
    if let Some(shard) = shard {
        shard.close(&mut closing);
    }
    if let Some(owner) = owner {
        let all_are_in = tasks == Some(1) || closing.wait_until(|| owner.has_heard_all(tasks));
        owner.close(args, &mut closing, all_are_in);
    }
    closing.exit()
}

/// How many tasks of the launch record, if the launcher tells its size.
fn recorded_tasks(args: &Args, identity: &Identity) -> Result<Option<u32>> {
    let (Some(ranks), Some(size)) = (&args.ranks, identity.size) else { return Ok(identity.size) };
    let count = ranks.count_below(size);
    ensure!(count > 0, "--ranks {ranks} names none of this launch's {size} ranks; they count from 0");
    Ok(Some(count))
}

/// Also returns a text that the tasks of this launch share.
fn role(args: &Args, identity: &Identity) -> Result<(String, Role)> {
    if let Some(run) = &args.join {
        return Ok((run.display().to_string(), Role::Joins(Locator::at(RunDir::new(run)))));
    }
    if let Some(locator) = super::separate_aggregator(args)? {
        return Ok((args.aggregator.clone().unwrap_or_default(), Role::Joins(locator)));
    }
    let key = LaunchKey::find(identity, args.run_id.as_deref(), &process_vars, &job::ancestors())?;
    let wanted = super::wanted_folder(args, &key);
    let is_new = !wanted.exists();
    job::ensure_writable(&wanted)?;
    let name = format!("{}-{}", key.name, key.nonce);
    if identity.rank != args.ranks.as_ref().and_then(|ranks| ranks.iter().next()).unwrap_or(0) {
        return Ok((name, Role::Joins(Locator::joining(wanted, key, identity.rank))));
    }
    let mut manifest = Manifest::new(&key, super::texts(&args.command))?;
    manifest.job = job_and_step(identity);
    manifest.ranks = identity.size;
    super::note_selection(args, &mut manifest);
    Ok((name, Role::Claims { wanted, is_new, manifest: manifest.into() }))
}

/// Makes the rings and points the program at them. On an error the command is as it was.
fn prepare(args: &Args, identity: &Identity, command: &mut Command) -> Result<(ring::Host, Preload)> {
    let preload = Preload::create()?;
    let paused = !window(args).contains(&Duration::ZERO);
    let options = ring::Options { buffer_bytes: args.buffer, lossless: args.lossless, paused };
    let host = ring::Host::create(options).context("no room for a --buffer of this size")?;
    command.envs(environment::for_rank(args, identity, &preload)?).envs([host.environment()]);
    Ok((host, preload))
}

fn job_and_step(identity: &Identity) -> Option<String> {
    let step = process_vars("SLURM_STEP_ID").filter(|_| identity.launcher == Launcher::Slurm);
    Some(job::job_id(&process_vars)? + &step.map_or(String::new(), |step| format!(".{step}")))
}

fn facts(args: &Args, identity: &Identity, tasks: Option<u32>) -> proto::Agent {
    // Any other aggregator is found by the launch's key, and so hears of no second launch.
    let launch = args.aggregator.as_ref().and_then(|_| {
        LaunchKey::find(identity, args.run_id.as_deref(), &process_vars, &job::ancestors()).ok()
    });
    let labels = [
        ("job", job_and_step(identity)),
        (aggregator::LAUNCH_LABEL, launch.map(|key| key.name)),
        (aggregator::RECORDED_TASKS_LABEL, tasks.map(|tasks| tasks.to_string())),
    ];
    let here = proto::Agent::here();
    proto::Agent {
        rank: Some(identity.rank),
        size: identity.size,
        command: super::texts(&args.command),
        shard: identity.shard(&here.host, shard::count(args, identity)),
        labels: labels.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect(),
        ..here
    }
}

/// The events to keep, by their time since the start.
fn window(args: &Args) -> Range<Duration> {
    let start = args.delay.unwrap_or_default();
    let length = if args.totals_only { Some(Duration::ZERO) } else { args.duration };
    start..length.map_or(Duration::MAX, |length| start + length)
}

fn config(args: &Args, facts: proto::Agent, locator: Locator, key: String, pid: u32) -> recorder::Config {
    recorder::Config {
        pid,
        facts,
        locator,
        key,
        spool_dir: args.spool_dir.clone().unwrap_or_else(std::env::temp_dir),
        max_spool_bytes: args.max_spool,
        max_bytes: args.max_size,
        window: window(args),
        sampling: args.sampling.clone(),
    }
}
