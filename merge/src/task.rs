//! Loads what one agent sent: its rank, its processes and their records.

use std::collections::{BTreeMap, BTreeSet};

use aggregator::journal::{Agent, Hole, Journal};
use anyhow::Result;
use ring::core::{GAP, Gap};
use ring::record::family;
use ring::{Record, Sink};
use schemas::{Severity, Writer, rows};

use crate::process::{Blobs, Timeline};
use crate::sources::AnySource;
use crate::{Output, Process};

const ALONE: &str = "The task ran as rank 0 of an MPI job of its own. If the tasks should work together, start them \
                     with the mpirun of the MPI that the program was built with, or give srun the right --mpi.";

pub fn load(
    journal: &Journal,
    agent: &Agent,
    sources: &mut [Box<dyn AnySource>],
    out: &mut Output,
    advance: &mut dyn FnMut(u64),
) -> Result<()> {
    let timeline = Timeline { clock: journal.clock(agent), launch_ns: journal.clocks.launch_ns };
    let mut definitions = Definitions::default();
    let corrupt_blobs = journal.read_blobs(agent, &mut definitions)?;
    let (mut numbers, mut processes) = (Vec::new(), Vec::new());
    for (number, blobs) in definitions.0 {
        let process = crate::core::add_process(agent, timeline, blobs, out)?;
        sources.iter_mut().try_for_each(|source| source.begin(&process, out))?;
        numbers.push(number);
        processes.push(process);
    }

    let mut reader = Reader {
        holes: &agent.holes,
        numbers,
        processes,
        sources,
        out,
        advance,
        unplaced: 0,
        result: Ok(()),
    };
    let corrupt_batches = journal.read_records(agent, &mut reader)?.max(corrupt_blobs);
    std::mem::replace(&mut reader.result, Ok(()))?;
    reader.pass_holes(u64::MAX)?;
    let Reader { processes, unplaced, .. } = reader;
    sources.iter_mut().try_for_each(|source| source.end(&processes, out))?;
    out.end_task();

    // A script that calls mpirun holds all of that host's ranks.
    let world = processes.iter().find_map(|process| process.world);
    let in_world = processes.iter().filter(|process| world.is_some() && process.world == world);
    let mut ranks: BTreeSet<i64> = in_world.map(|process| process.rank).collect();
    note_inner_launcher(&processes, ranks.len(), out.writer)?;
    let mut sizes = processes.iter().filter_map(|process| process.facts.world_size);
    if agent.facts.size > Some(1) && world.is_some() && sizes.all(|size| size == 1) {
        ranks.clear();
        out.writer.diagnose(
            Severity::Warning,
            "ranks_alone",
            agent.facts.rank.map(Into::into),
            None,
            ALONE,
        )?;
    }
    let rank = ranks.pop_first().unwrap_or(agent.facts.rank.unwrap_or(0).into());
    let row = |rank| rows::Rank {
        rank,
        host: Some(agent.facts.host.clone()),
        start_ns: Some(timeline.time_ns(agent.facts.start_ns)),
        end_ns: Some(timeline.time_ns(agent.exit.map_or(agent.last_seen_ns, |exit| exit.end_ns))),
        exit_code: agent.exit.and_then(|exit| exit.code).map(Into::into),
        exit_signal: agent.exit.and_then(|exit| exit.signal).map(Into::into),
        complete: is_complete(agent) && corrupt_batches == 0,
    };
    std::iter::once(rank).chain(ranks).try_for_each(|rank| out.writer.add(&row(rank)).map(drop))?;
    note_losses(agent, rank, corrupt_batches, unplaced, out.writer)
}

/// A launcher inside a task starts ranks that have no agent, unless they are its own children.
fn note_inner_launcher(processes: &[Process], ranks_seen: usize, writer: &mut Writer) -> Result<()> {
    let programs = processes.iter().filter_map(|process| process.facts.command.as_deref()?.split(' ').next());
    let mut names = programs.filter_map(|path| path.rsplit('/').next()?.split('.').next());
    let launcher = names.find(|name| ["srun", "mpirun", "mpiexec"].contains(name));
    let size = processes.iter().find_map(|process| process.facts.world_size);
    let Some(launcher) = launcher.filter(|_| size.is_none_or(|size| ranks_seen < size as usize)) else {
        return Ok(());
    };
    let message = format!(
        "The program ran {launcher} itself, and ranks that it started were not recorded. Put rocprof-dist on \
         that line, inside the script."
    );
    writer.diagnose(Severity::Warning, "launcher_in_script", None, None, &message)
}

pub fn is_complete(agent: &Agent) -> bool {
    agent.is_complete() && agent.exit.is_some_and(|exit| exit.signal.is_none())
}

fn note_losses(
    agent: &Agent,
    rank: i64,
    corrupt_batches: u64,
    unplaced: u64,
    writer: &mut Writer,
) -> Result<()> {
    let ending = match agent.exit.map(|exit| exit.signal) {
        None => {
            Some("The rank was killed with its agent, or cut off; its last moments may be missing.".into())
        }
        Some(signal) => {
            signal.map(|signal| format!("The rank was ended by {}.", job::signal_name(signal.into())))
        }
    };
    if let Some(message) = ending {
        writer.diagnose(Severity::Warning, "rank_incomplete", Some(rank), None, &message)?;
    }
    if agent.exit.is_some_and(|exit| exit.was_told_to_end && exit.signal.is_none()) {
        let message =
            "A signal told the rank to end, as on scancel or at the time limit, and it then exited.";
        writer.diagnose(Severity::Warning, "rank_told_to_end", Some(rank), None, message)?;
    }
    let losses = agent.losses;
    #[rustfmt::skip]
    let counts = [
        ("batches_lost", losses.missing_batches + corrupt_batches,
            "Batches never reached the journal, or were damaged in it."),
        ("events_lost", losses.events_in_missing_batches + unplaced,
            "Events were lost between the rank and the journal. Totals are exact."),
        ("size_cap_reached", losses.events_over_cap,
            "The run reached its size cap or filled its disk, and only totals were kept from then on; see --max-size."),
        ("spool_full", losses.events_spool_full,
            "No aggregator took these events, and the local spool was full; see --max-spool and --spool-dir."),
        ("definitions_lost", losses.oversized_blobs,
            "Names or code objects were too large to send."),
    ];
    for (code, count, message) in counts.into_iter().filter(|&(_, count, _)| count > 0) {
        writer.diagnose(Severity::Warning, code, Some(rank), Some(count as i64), message)?;
    }
    Ok(())
}

#[derive(Default)]
struct Definitions(BTreeMap<u32, Blobs>);

impl Sink for Definitions {
    fn records(&mut self, _: u32, _: u32, _: &[Record]) {}

    fn blob(&mut self, process: u32, kind: u16, key: u64, bytes: &[u8]) {
        self.0.entry(process).or_default().insert((kind, key), bytes.to_vec());
    }
}

struct Reader<'a, 'journal, 'writer> {
    /// Those that the sources have not been told of yet.
    holes: &'a [Hole],
    /// The agent's numbers for `processes`, rising.
    numbers: Vec<u32>,
    processes: Vec<Process<'journal>>,
    sources: &'a mut [Box<dyn AnySource>],
    out: &'a mut Output<'writer>,
    advance: &'a mut dyn FnMut(u64),
    /// Records of a process that no blob describes, or of a kind that no source knows.
    unplaced: u64,
    result: Result<()>,
}

impl Reader<'_, '_, '_> {
    fn dispatch(&mut self, slot: usize, tid: i64, records: &[Record]) -> Result<()> {
        for record in records {
            self.pass_holes(record.end)?;
            let (process, out) = (&self.processes[slot], &mut *self.out);
            if record.kind == GAP {
                crate::core::add_gap(process, tid, Gap::from_record(record), out.writer)?;
                self.sources.iter_mut().try_for_each(|source| source.gap(slot, process, Some(tid), out))?;
            } else if let Some(source) =
                self.sources.iter_mut().find(|source| source.family() == family(record.kind))
            {
                source.record(slot, process, tid, record, out)?;
            } else {
                self.unplaced += 1;
            }
        }
        Ok(())
    }

    /// Tells the sources of the holes that began before this time.
    #[inline]
    fn pass_holes(&mut self, boot_ns: u64) -> Result<()> {
        while self.holes.first().is_some_and(|hole| hole.start_ns < boot_ns) {
            self.holes = &self.holes[1..];
            for (slot, process) in self.processes.iter().enumerate() {
                self.sources.iter_mut().try_for_each(|source| source.gap(slot, process, None, self.out))?;
            }
        }
        Ok(())
    }
}

impl Sink for Reader<'_, '_, '_> {
    fn records(&mut self, process: u32, tid: u32, records: &[Record]) {
        match self.numbers.binary_search(&process) {
            Ok(slot) if self.result.is_ok() => self.result = self.dispatch(slot, tid.into(), records),
            _ => self.unplaced += records.len() as u64,
        }
        (self.advance)(records.len() as u64);
    }

    fn blob(&mut self, _: u32, _: u16, _: u64, _: &[u8]) {}
}
