//! `aggregator`: receives one launch on a host outside the job.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::time::Duration;

use aggregator::journal::Census;
use aggregator::{Config, Server};
use anyhow::{Context, Result, ensure};
use job::{LaunchKey, Lease, Manifest, RunDir, State, process_vars};
use rank_agent::supervisor::{self, Signals};
use rocprof_dist::cli::aggregator::Args;
use rocprof_dist::cli::say;
use rocprof_dist::executables;

const POLL: Duration = Duration::from_millis(200);
const TIME_TO_CLOSE: Duration = Duration::from_secs(10);

pub fn run(args: &Args) -> Result<()> {
    let signals = Signals::block();
    let (run, lease, listen) = match resume(args)? {
        Some(resumed) => resumed,
        None => claim(args)?,
    };
    let server = Server::start(Config { run: run.clone(), shard: 0, listen })?;
    let port = server.rendezvous().addresses.first().map_or(0, SocketAddr::port);
    let address = match args.listen {
        Some(address) if !address.ip().is_unspecified() => SocketAddr::new(address.ip(), port).to_string(),
        _ => format!("{}:{port}", server.rendezvous().host),
    };
    let token_file = std::path::absolute(run.token_file())?;
    let token_file = token_file.to_string_lossy();
    say(&format!("record with --aggregator {address} --token-file {}", shell_words::quote(&token_file)));

    while !all_are_in(&run, &server) && !signals.next(Some(POLL)).is_some_and(supervisor::is_ending) {}
    server.stop(TIME_TO_CLOSE);
    drop(lease);
    if args.defer || Census::take(&run.recording())?.started == 0 {
        return Ok(());
    }
    signals.release();
    let mut merge = Command::new(executables::heavy()?);
    merge.args(["merge", "--summary", "--"]).arg(run.path());
    Err(supervisor::exec(&mut merge)).context("cannot start the merge")
}

fn all_are_in(run: &RunDir, server: &Server) -> bool {
    let progress = server.progress();
    let Some(size) = progress.size.filter(|_| progress.connected == 0) else { return false };
    // The journal also knows those that finished before a restart.
    Census::take(&run.recording()).is_ok_and(|census| census.finished >= census.started.max(size as usize))
}

type Held = (RunDir, Lease, Option<SocketAddr>);

fn claim(args: &Args) -> Result<Held> {
    job::ensure_writable(&args.output)?;
    let claim = job::claim(&args.output, &Manifest::new(&LaunchKey::fresh(&process_vars)?, Vec::new())?)?;
    if let Some(note) = claim.note(&args.output) {
        say(&note);
    }
    Ok((claim.run, claim.lease, args.listen))
}

/// Takes up a run that an earlier aggregator left unfinished, on the port that its agents know.
fn resume(args: &Args) -> Result<Option<Held>> {
    let run = RunDir::new(&args.output);
    let is_ours = run.manifest().is_ok_and(|manifest| manifest.command.is_empty());
    let is_open = |census: Census| census.started == 0 || census.finished < census.started;
    if !is_ours || run.profile().exists() || !Census::take(&run.recording()).is_ok_and(is_open) {
        return Ok(None);
    }
    ensure!(
        run.state() == State::Ended
            || run.files("alive")?.iter().all(|lease| !lease.ends_with("owner.alive")),
        "another aggregator is recording into {}; choose another folder with -o",
        run.path().display()
    );
    let earlier = run.rendezvous(0).and_then(|rendezvous| rendezvous.addresses.first().copied());
    let listen = args.listen.or(earlier.map(|address| (Ipv4Addr::UNSPECIFIED, address.port()).into()));
    let lease = run.lease("owner")?;
    Ok(Some((run, lease, listen)))
}
