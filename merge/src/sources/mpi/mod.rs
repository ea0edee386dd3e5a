//! MPI calls, their totals, and the ends of messages and collectives that the analysis matches.

mod calls;
mod comms;
mod requests;
mod totals;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ring::Record;
use ring::core::{BLOB_IN_PROGRESS, BLOB_TOTALS, BLOB_WINDOW, InProgress, Totals, Window};
use ring::record::FAMILY_MPI;
use schemas::Severity;
use schemas::rows::MpiWindow;

use super::Source;
use crate::{Output, Process};
use calls::Calls;

const NOT_INTERCEPTED: &str = "No MPI call was seen, so this rank has no efficiency. If it did reach MPI_Init, check \
                               that no script overwrites LD_PRELOAD, and that it calls a shared MPI library \
                               directly, not through dlsym.";

const SESSIONS_ONLY: &str = "The program uses MPI sessions without MPI_Init, so there is no MPI_COMM_WORLD to \
                             name its peers by. Its calls have times but no peers, bytes or communicators.";

#[derive(Default)]
pub struct Mpi {
    comms: comms::Registry,
    /// Every rank, and whether a launcher started it.
    ranks: BTreeMap<i64, bool>,
    ranks_with_calls: BTreeSet<i64>,
}

impl Source for Mpi {
    const FAMILY: u16 = FAMILY_MPI;
    type State = Calls;

    fn begin(&mut self, process: &Process, out: &mut Output) -> Result<Calls> {
        if let Some(window) = process.blob(BLOB_WINDOW, 0).map(Window::decode) {
            let [start_ns, end_ns] = [window.start_ns, window.end_ns].map(|ns| Some(process.time_ns(ns?)));
            out.writer.add(&MpiWindow { process: process.id, start_ns, end_ns })?;
        }
        Ok(Calls::new(self.comms.define(process, out.writer)?))
    }

    #[inline]
    fn record(
        &mut self,
        calls: &mut Calls,
        process: &Process,
        tid: i64,
        record: &Record,
        out: &mut Output,
    ) -> Result<()> {
        calls.add(process, tid, record, out)
    }

    fn end(&mut self, calls: Calls, process: &Process, out: &mut Output) -> Result<()> {
        let open = process.blob(BLOB_IN_PROGRESS, 0).map(InProgress::decode).unwrap_or_default();
        let has_totals = calls.finish(process, &open, out)?.write(process, out)?;
        let used_session = || {
            let totals = process.blob(BLOB_TOTALS, 0).map(Totals::decode).unwrap_or_default();
            totals.functions.iter().any(|total| total.name == "MPI_Session_init")
        };
        if process.world.is_none() && used_session() {
            out.writer.diagnose(
                Severity::Warning,
                "mpi_sessions_only",
                Some(process.rank),
                None,
                SESSIONS_ONLY,
            )?;
        }
        let launched_as = process.facts.environment_rank.map(i64::from);
        *self.ranks.entry(process.rank).or_default() |= launched_as.is_some();
        if has_totals || !open.0.is_empty() {
            self.ranks_with_calls.extend([process.rank].into_iter().chain(launched_as));
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result<()> {
        for (&rank, &is_launched) in
            self.ranks.iter().filter(|(rank, _)| !self.ranks_with_calls.contains(rank))
        {
            let severity = if is_launched { Severity::Warning } else { Severity::Info };
            out.writer.diagnose(severity, "mpi_not_intercepted", Some(rank), None, NOT_INTERCEPTED)?;
        }
        Ok(())
    }
}
