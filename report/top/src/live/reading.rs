//! One rank's counters at one moment, from its agent's state.

use std::collections::{BTreeMap, HashMap};

use proto::LiveAgent;
use ring::core::{self, InProgress, OpenCall, Totals, Window};
use ring::{Record, Sink, mpi};

/// A series of polls is still going on if the last one is no older than this.
const POLLING_NS: u64 = 100_000_000;

/// By agent and process.
pub type Readings = HashMap<(u64, u32), Reading>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Phase {
    /// Before the return of `MPI_Init`, or in a program that has no MPI.
    #[default]
    WithoutMpi,
    Running,
    /// It has called `MPI_Finalize`.
    Finalising,
    Exited(proto::Exit),
}

/// The oldest call in progress.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    pub peer: Option<u32>,
    pub age_ns: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub key: (u64, u32),
    pub rank: i32,
    pub host: String,
    pub phase: Phase,
    /// Since its agent started, on its own clock.
    pub age_ns: u64,
    /// Inside MPI so far, calls in progress included.
    pub mpi_ns: u64,
    pub gpu_ns: Option<u64>,
    pub call: Option<Call>,
    pub silent_ns: u64,
    pub dropped: u64,
}

#[derive(Default)]
struct Process {
    world_rank: Option<u32>,
    window: Window,
    totals: Totals,
    open: InProgress,
}

#[derive(Default)]
struct Processes(BTreeMap<u32, Process>);

impl Sink for Processes {
    fn records(&mut self, _: u32, _: u32, _: &[Record]) {}

    fn blob(&mut self, process: u32, kind: u16, _: u64, bytes: &[u8]) {
        let process = self.0.entry(process).or_default();
        match kind {
            core::BLOB_PROCESS => process.world_rank = core::Process::decode(bytes).world_rank,
            core::BLOB_WINDOW => process.window = Window::decode(bytes),
            core::BLOB_TOTALS => process.totals = Totals::decode(bytes),
            core::BLOB_IN_PROGRESS => process.open = InProgress::decode(bytes),
            _ => {}
        }
    }
}

impl Reading {
    /// One for each of the agent's processes that uses MPI, or one for the agent if none does.
    pub fn of(live: LiveAgent) -> Vec<Self> {
        let (facts, state) = (live.agent.unwrap_or_default(), live.state.unwrap_or_default());
        let mut processes = Processes::default();
        let _ = proto::batch::decode_blobs(&state.blobs, &mut processes);
        processes.0.retain(|_, process| !process.totals.functions.is_empty() || !process.open.0.is_empty());
        if processes.0.is_empty() {
            processes.0.insert(u32::MAX, Process::default());
        }
        let left_out = state.dropped.unwrap_or_default();
        let mut left_out = left_out.events_over_cap.saturating_add(left_out.events_spool_full);
        let reading = |(number, process): (u32, Process)| {
            let Process { world_rank, window, totals, open: InProgress(open) } = process;
            let age_ns = |call: &OpenCall| totals.time_ns.saturating_sub(call.record.start);
            let calls = open.iter().filter(|call| call.record.kind != mpi::POLLS);
            let times = totals.functions.iter().map(|total| total.duration_ns).chain(calls.map(age_ns));
            let is_going_on = |call: &&OpenCall| {
                call.record.kind != mpi::POLLS || totals.time_ns.saturating_sub(call.record.end) < POLLING_NS
            };
            let oldest = open.iter().filter(is_going_on).max_by_key(|call| age_ns(call));
            Self {
                key: (facts.id, number),
                rank: world_rank.or(facts.rank).unwrap_or(0) as i32,
                host: facts.host.clone(),
                phase: match (live.exit, window.start_ns, window.end_ns) {
                    (Some(exit), ..) => Phase::Exited(exit),
                    (None, _, Some(_)) => Phase::Finalising,
                    (None, None, None) if totals.functions.is_empty() => Phase::WithoutMpi,
                    (None, _, None) => Phase::Running,
                },
                age_ns: state.time_ns.saturating_sub(facts.start_ns),
                mpi_ns: times.fold(0, u64::saturating_add),
                gpu_ns: state.gpu_busy_ns,
                call: oldest.map(|call| Call {
                    name: call.name.clone(),
                    peer: call.world_peer,
                    age_ns: age_ns(call),
                }),
                silent_ns: live.silent_ns,
                dropped: totals.dropped.saturating_add(std::mem::take(&mut left_out)),
            }
        };
        processes.0.into_iter().map(reading).collect()
    }
}
