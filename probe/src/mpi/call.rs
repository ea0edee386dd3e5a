//! Times and records the outermost call of a thread.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use ring::core::{self, Window};
use ring::memory::Stream;
use ring::mpi::{CALL, LAST_CALL, NONE, Operation, POLL_COUNT, POLL_INSIDE, POLLS, RESOLVED, Role};

use super::frame::Arguments;
use super::library::{self, Library};
use super::observe::{Observer, Scratch};
use super::outermost::Outermost;
use super::table::{Action, Arg, Function};
use super::tracker::Guarded;
use super::world;
use crate::runtime::{self, Process, Thread, lock};
use crate::symbols;

/// Polls further apart than this have work between them: a millisecond, in cycles or less.
const LONGEST_POLL_GAP: u64 = 2_000_000;

#[derive(Default)]
pub struct Shared {
    /// Set by `MPI_Init`, if the library is one that we can read.
    known: OnceLock<(Library, Guarded)>,
    window: Mutex<Window>,
    /// The address ranges of the modules that have been defined.
    modules: Mutex<Vec<Range<u64>>>,
}

#[derive(Default)]
pub struct Local {
    /// Where the application called the Fortran binding that this thread is in, else 0.
    pub(super) fortran_caller: Cell<usize>,
    pub(super) outermost: Outermost,
    scratch: Cell<Option<Box<Scratch>>>,
    /// The starts and lengths of the modules that it last called from.
    modules: Cell<[(u64, u64); 4]>,
}

#[inline(always)]
pub fn record(thread: &Thread, arguments: Arguments, real: NonNull<c_void>) -> c_int {
    let Arguments { function, frame } = arguments;
    let (process, local, stream) = (thread.process, &thread.mpi, thread.stream());
    local.outermost.enter(frame);
    let site = match local.fortran_caller.get() {
        0 => frame.return_address(),
        caller => caller,
    } as u64;
    if !local.modules.get().iter().any(|&(start, length)| site.wrapping_sub(start) < length) {
        // A thread's first call comes here.
        local.outermost.find_stack();
        define_module(thread, site);
    }
    if stream.is_some_and(|stream| stream.totals[function.key as usize][0].load(Relaxed) == 0) {
        process.define(core::BLOB_STRING, function.key.into(), function.name.as_bytes());
    }

    let mut operation = Operation { site, ..Operation::EMPTY };
    let mut scratch = local.scratch.take().unwrap_or_default();
    let known = process.mpi.known.get();
    let tid = thread.tid;
    if let Some((library, tracker)) = known {
        let mut observer =
            Observer { library, arguments, tid, scratch: &mut scratch, operation: &mut operation };
        tracker.with(
            #[inline(always)]
            |tracker| observer.before(tracker),
        );
    }
    if !function.is_poll {
        end_polls(thread, stream);
    }

    let start = process.now();
    if function.action == Action::Finalize {
        change_window(process, |window| window.end_ns = Some(start));
    }
    stream.inspect(|stream| stream.call.show(&operation.to_record(CALL, function.key, start, start)));
    if function.action == Action::Abort {
        // Some launchers now kill the agents at once, and nobody would know who ended the job.
        thread.push(&operation.to_record(LAST_CALL, function.key, start, start));
        process.await_delivery();
    }
    let result = frame.forward(real, function.arity.into());
    if function.action == Action::Init && result == 0 {
        initialise(process, site as usize, real);
    }
    let end = process.now().max(start);

    let is_recording = process.is_recording();
    let found_nothing = function.is_poll && result == 0 && found_nothing(arguments);
    let mut bytes = [0; 2];
    if found_nothing {
        if let Some((_, tracker)) = known.filter(|_| arguments.has(Arg::message)) {
            tracker.with(|tracker| tracker.end_posting(tid));
        }
        if let Some(stream) = stream.filter(|_| is_recording) {
            add_poll(thread, stream, function, &operation, start..end);
        }
    } else {
        if let Some((library, tracker)) = known {
            tracker.with(
                #[inline(always)]
                |tracker| {
                    let mut observer = Observer {
                        library,
                        arguments,
                        tid,
                        scratch: &mut scratch,
                        operation: &mut operation,
                    };
                    if result == 0 {
                        observer.after(tracker)
                    } else {
                        observer.after_failure(tracker)
                    }
                    while let Some((request, ordinal)) = tracker.resolved.pop() {
                        scratch.parts.push((
                            RESOLVED,
                            Operation { role: Role::Receive, request, ordinal, ..Operation::EMPTY },
                        ));
                    }
                },
            );
        } else if function.action == Action::Init && result == 0 {
            change_window(process, |window| window.start_ns = Some(end));
        }
        if function.is_poll {
            end_polls(thread, stream);
        }
        bytes = [operation.bytes_sent, operation.bytes_received];
        for (kind, part) in &scratch.parts {
            bytes = [bytes[0].wrapping_add(part.bytes_sent), bytes[1].wrapping_add(part.bytes_received)];
            if is_recording {
                thread.push(&part.to_record(*kind, 0, start, start));
            }
        }
        scratch.parts.clear();
        // With no stream there are no totals either, and pushing counts that loss.
        if is_recording || stream.is_none() {
            thread.push(&operation.to_record(CALL, function.key, start, end));
        }
    }
    if let Some(stream) = stream {
        stream.call.hide();
        for (cell, more) in
            stream.totals[function.key as usize].iter().zip([1, end - start, bytes[0], bytes[1]])
        {
            cell.store(cell.load(Relaxed).wrapping_add(more), Relaxed);
        }
    }
    local.scratch.set(Some(scratch));
    local.outermost.leave();
    result
}

#[inline(always)]
fn found_nothing(arguments: Arguments) -> bool {
    arguments.pointer(Arg::flag).or(arguments.pointer(Arg::outcount)).is_some_and(|found| found.int(0) == 0)
}

/// Adds a failed poll to the series that lies beside the ring, where the agent can see a rank spin.
#[inline(always)]
fn add_poll(thread: &Thread, stream: &Stream, function: &Function, operation: &Operation, time: Range<u64>) {
    let mut poll = operation.to_record(POLLS, function.key, time.start, time.end);
    (poll.fields[POLL_COUNT], poll.fields[POLL_INSIDE]) = (1, time.end - time.start);
    match stream.polls.shown() {
        Some(mut series)
            if series.name == poll.name && time.start.wrapping_sub(series.end) < LONGEST_POLL_GAP =>
        {
            if (series.fields[1] ^ poll.fields[1]) | (series.fields[2] ^ poll.fields[2]) != 0 {
                let comm = Operation::from_record(&series).comm;
                let comm = if comm == operation.comm { comm } else { 0 };
                let mixed = Operation { comm, peer: NONE, tag: NONE, ..*operation }.to_record(POLLS, 0, 0, 0);
                [series.fields[1], series.fields[2]] = [mixed.fields[1], mixed.fields[2]];
            }
            series.end = time.end;
            series.fields[POLL_COUNT] += 1;
            series.fields[POLL_INSIDE] += poll.fields[POLL_INSIDE];
            stream.polls.update(&series);
        }
        _ => {
            end_polls(thread, Some(stream));
            stream.polls.show(&poll);
        }
    }
}

#[inline(always)]
fn end_polls(thread: &Thread, stream: Option<&Stream>) {
    if let Some(stream) = stream
        && let Some(series) = stream.polls.shown()
    {
        stream.polls.hide();
        thread.push(&series);
    }
}

/// Makes sure that the merge can turn this address into a place in a file.
#[cold]
fn define_module(thread: &Thread, site: u64) {
    let shared = &thread.process.mpi.modules;
    let defined = lock(shared).iter().find(|range| range.contains(&site)).cloned();
    // Not under our lock: a thread that holds the loader's may be on its way to MPI.
    let range = defined.unwrap_or_else(|| {
        let module = symbols::module_at(site).unwrap_or_default();
        // Code that was made at run time, as libffi's and Julia's is, has no module.
        let range =
            module.start.zip(module.end).map_or(site & !0xfff..(site | 0xfff) + 1, |(from, to)| from..to);
        if module.start.is_some() {
            thread.process.define(core::BLOB_MODULE, range.start, &module.encode());
        }
        lock(shared).push(range.clone());
        range
    });
    let [a, b, c, _] = thread.mpi.modules.get();
    thread.mpi.modules.set([(range.start, range.end - range.start), a, b, c]);
}

/// The agent turns the stamps into nanoseconds, as it does those of records.
#[cold]
fn change_window(process: &Process, change: impl FnOnce(&mut Window)) {
    let mut window = lock(&process.mpi.window);
    change(&mut window);
    process.define(core::BLOB_WINDOW, 0, &window.encode());
}

#[cold]
fn initialise(process: &Process, site: usize, real: NonNull<c_void>) {
    // `real` may be another tool's, but none of them wraps the profiling names.
    let inside = symbols::next_for(c"PMPI_Comm_size", site).unwrap_or(real).addr().get();
    let description = library::describe(inside);
    let Some(library) = Library::identify(inside) else {
        let message = format!(
            "The MPI library ({}) has the ABI of neither Open MPI, MPICH nor MPI 5, so its calls have times \
             but no peers, bytes or communicators.",
            description.as_deref().unwrap_or("which gives no version")
        );
        return runtime::diagnose("warning", "mpi_library_unknown", 0, &message);
    };
    let handle = library.constants.world;
    process.describe(|info| {
        (info.world_rank, info.world_size) = (library.rank(handle), library.size(handle));
        info.world = info.world_size.map(world::identity);
        info.mpi_library = description;
    });
    let tracker = Guarded::new(library.is_threaded());
    tracker.with(|tracker| tracker.comms.adopt(&library, handle));
    let _ = process.mpi.known.set((library, tracker));
}
