//! One module for each family of records, which turns them into rows.

mod gpu;
mod mpi;
mod region;
mod sample;

use anyhow::Result;
use ring::Record;
use schemas::Writer;

use crate::{Output, Process};

/// One value of this type sees all the processes of a merge, a task at a time, by rising rank.
pub trait Source: Default {
    /// The family of the records that it gets.
    const FAMILY: u16;
    /// What it remembers of one process.
    type State;

    /// Called for every process, with all its blobs at hand.
    fn begin(&mut self, process: &Process, out: &mut Output) -> Result<Self::State>;

    /// A thread's records come in the order in which they were written.
    fn record(
        &mut self,
        state: &mut Self::State,
        process: &Process,
        tid: i64,
        record: &Record,
        out: &mut Output,
    ) -> Result<()>;

    /// Records of this thread, or of any thread, are missing at this point.
    fn gap(&mut self, _: &mut Self::State, _: &Process, _tid: Option<i64>, _: &mut Output) -> Result<()> {
        Ok(())
    }

    fn end(&mut self, _: Self::State, _: &Process, _: &mut Output) -> Result<()> {
        Ok(())
    }

    /// After the last process.
    fn finish(&mut self, _: &mut Output) -> Result<()> {
        Ok(())
    }

    /// What needs all hosts. In a parallel merge it is called once, on the joined parts, and
    /// everything above on each part alone.
    fn settle(_: &mut Writer) -> Result<()> {
        Ok(())
    }
}

/// A [`Source`] with the states of one task's processes, which are numbered by `slot`.
pub trait AnySource {
    fn family(&self) -> u16;
    fn begin(&mut self, process: &Process, out: &mut Output) -> Result<()>;
    fn record(
        &mut self,
        slot: usize,
        process: &Process,
        tid: i64,
        record: &Record,
        out: &mut Output,
    ) -> Result<()>;
    fn gap(&mut self, slot: usize, process: &Process, tid: Option<i64>, out: &mut Output) -> Result<()>;
    fn end(&mut self, processes: &[Process], out: &mut Output) -> Result<()>;
    fn finish(&mut self, out: &mut Output) -> Result<()>;
    fn settle(&self, writer: &mut Writer) -> Result<()>;
}

impl<S: Source> AnySource for (S, Vec<S::State>) {
    fn family(&self) -> u16 {
        S::FAMILY
    }

    fn begin(&mut self, process: &Process, out: &mut Output) -> Result<()> {
        self.1.push(self.0.begin(process, out)?);
        Ok(())
    }

    fn record(
        &mut self,
        slot: usize,
        process: &Process,
        tid: i64,
        record: &Record,
        out: &mut Output,
    ) -> Result<()> {
        self.0.record(&mut self.1[slot], process, tid, record, out)
    }

    fn gap(&mut self, slot: usize, process: &Process, tid: Option<i64>, out: &mut Output) -> Result<()> {
        self.0.gap(&mut self.1[slot], process, tid, out)
    }

    fn end(&mut self, processes: &[Process], out: &mut Output) -> Result<()> {
        self.1.drain(..).zip(processes).try_for_each(|(state, process)| self.0.end(state, process, out))
    }

    fn finish(&mut self, out: &mut Output) -> Result<()> {
        self.0.finish(out)
    }

    fn settle(&self, writer: &mut Writer) -> Result<()> {
        S::settle(writer)
    }
}

pub fn boxed<S: Source + 'static>() -> Box<dyn AnySource> {
    Box::new((S::default(), Vec::new()))
}

#[rustfmt::skip]
pub fn all() -> Vec<Box<dyn AnySource>> {
    vec![
        boxed::<mpi::Mpi>(),
        boxed::<region::Regions>(),
        boxed::<sample::Samples>(),
        boxed::<gpu::Gpu>(),
    ]
}
