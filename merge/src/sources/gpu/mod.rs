//! GPU calls, operations and counters, from ROCm and OpenCL alike.

mod allocations;
mod collectives;
mod definitions;
mod files;

use anyhow::Result;
use ring::Record;
use ring::gpu::{Direction, Dispatch, Event, Transfer};
use rustc_hash::FxHashMap;
use schemas::rows::{ApiCall, Counter, GpuOp, PcSamples};

use self::allocations::Allocations;
use self::collectives::{Collectives, Communicators};
use self::definitions::{Definitions, Described};
use super::Source;
use crate::{Output, Process};

#[derive(Default)]
pub struct Gpu {
    described: Described,
    communicators: Communicators,
}

pub struct State {
    definitions: Definitions,
    collectives: Collectives,
    allocations: Allocations,
    /// By dispatch, code object and offset.
    pc_samples: FxHashMap<[u64; 3], PcSamples>,
}

/// A runtime's id, where 0 is none.
fn id(value: u64) -> Option<i64> {
    (value != 0).then_some(value as i64)
}

/// Unscaled by the clock's drift, so that it equals what the program reads from its own events.
fn device_duration_ns(record: &Record) -> i64 {
    record.end.saturating_sub(record.start) as i64
}

impl Source for Gpu {
    const FAMILY: u16 = ring::record::FAMILY_GPU;
    type State = State;

    fn begin(&mut self, process: &Process, out: &mut Output) -> Result<State> {
        files::keep(process, out)?;
        Ok(State {
            definitions: Definitions::new(process, &mut self.described, out)?,
            collectives: self.communicators.join(process, out)?,
            allocations: Allocations::default(),
            pc_samples: FxHashMap::default(),
        })
    }

    fn record(
        &mut self,
        state: &mut State,
        process: &Process,
        tid: i64,
        record: &Record,
        out: &mut Output,
    ) -> Result<()> {
        let Some(event) = Event::decode(record) else { return Ok(()) };
        let known = &mut state.definitions;
        match event {
            Event::ApiCall(call) => {
                let (start_ns, duration_ns) = process.span_ns(record);
                let row = ApiCall {
                    process: process.id,
                    tid: id(call.tid.into()).unwrap_or(tid),
                    api: known.word(call.api.name(), out)?,
                    name: out.name(process, call.name)?,
                    start_ns,
                    duration_ns: Some(duration_ns),
                    correlation: id(call.correlation),
                };
                out.writer.add(&row)?;
            }
            Event::Dispatch(dispatch) => add_kernel(known, process, record, &dispatch, out)?,
            Event::Transfer(transfer) => add_transfer(known, process, record, &transfer, out)?,
            Event::Allocation(change) => state.allocations.add(change),
            Event::Collective(call) => state.collectives.add(call),
            Event::CollectiveKernel(kernel) => state.collectives.add_kernel(kernel),
            Event::Counter(counter) => {
                let row = Counter {
                    process: process.id,
                    gpu: known.gpu(counter.device),
                    dispatch: counter.dispatch as i64,
                    pass: counter.pass.into(),
                    kernel: known.kernel_name(process, counter.kernel, out)?,
                    name: out.name(process, counter.name)?,
                    value: counter.value,
                    duration_ns: Some(device_duration_ns(record)).filter(|&duration_ns| duration_ns > 0),
                };
                out.writer.add(&row)?;
            }
            Event::PcSample(sample) => {
                let place = [sample.dispatch, sample.code_object, sample.code_offset];
                let [dispatch, code_object, code_offset] = place.map(|number| number as i64);
                let (process, gpu) = (process.id, known.gpu(sample.device));
                let none =
                    PcSamples { process, gpu, dispatch, code_object, code_offset, samples: 0, lanes: 0 };
                let row = state.pc_samples.entry(place).or_insert(none);
                row.samples += 1;
                row.lanes += i64::from(sample.exec_mask.count_ones());
            }
        }
        Ok(())
    }

    fn end(&mut self, state: State, process: &Process, out: &mut Output) -> Result<()> {
        state.collectives.write(process, out)?;
        state.allocations.write(process, &state.definitions, out)?;
        state.pc_samples.values().try_for_each(|row| out.writer.add(row).map(drop))
    }

    fn settle(writer: &mut schemas::Writer) -> Result<()> {
        collectives::settle(writer)
    }
}

fn operation(process: &Process, record: &Record) -> GpuOp {
    let (start_ns, duration_ns) = (process.time_ns(record.start), device_duration_ns(record));
    GpuOp { process: process.id, start_ns, duration_ns, ..GpuOp::default() }
}

fn add_kernel(
    known: &mut Definitions,
    process: &Process,
    record: &Record,
    dispatch: &Dispatch,
    out: &mut Output,
) -> Result<()> {
    let row = GpuOp {
        gpu: known.gpu(dispatch.device),
        queue: Some(dispatch.queue.into()),
        kind: known.word("kernel", out)?,
        name: known.kernel_name(process, dispatch.kernel, out)?,
        dispatch: id(dispatch.dispatch),
        correlation: id(dispatch.correlation),
        shape: Some(known.shape(process, dispatch, out)?),
        ..operation(process, record)
    };
    out.writer.add(&row).map(drop)
}

fn add_transfer(
    known: &mut Definitions,
    process: &Process,
    record: &Record,
    transfer: &Transfer,
    out: &mut Output,
) -> Result<()> {
    let (kind, name) = match transfer.direction {
        Direction::Unknown => ("copy", "copy"),
        Direction::HostToHost => ("copy", "host to host"),
        Direction::HostToDevice => ("copy", "host to device"),
        Direction::DeviceToHost => ("copy", "device to host"),
        Direction::DeviceToDevice => ("copy", "device to device"),
        Direction::Fill => ("fill", "fill"),
    };
    let row = GpuOp {
        gpu: known.gpu(transfer.device),
        queue: transfer.queue.map(i64::from),
        kind: known.word(kind, out)?,
        name: known.word(name, out)?,
        bytes: Some(transfer.bytes as i64),
        correlation: id(transfer.correlation),
        ..operation(process, record)
    };
    out.writer.add(&row).map(drop)
}
