//! The agent's side of the shared memory.

mod process;
mod reader;
#[cfg(test)]
mod tests;
mod timescale;

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use crate::Sink;
use crate::clock::{boot_ns, kernel_trusts_cycles};
use crate::core::{self, Diagnostic, Pause};
use crate::memory::{self, END, Memory};
use process::Process;
use reader::Reader;
use timescale::Timescale;

/// A process that records nothing is passed on only if it lives this long, or is the first.
const NOTEWORTHY_NS: u64 = 50_000_000;
const LIVENESS_INTERVAL_NS: u64 = 50_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The size of the memory, for all the task's processes together.
    pub buffer_bytes: u64,
    /// Whether a thread waits for room rather than drop an event.
    pub lossless: bool,
    /// Whether to keep only totals until [`Host::set_recording`] says otherwise.
    pub paused: bool,
}

/// A running process that has loaded the probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attached {
    /// Its number in the [`Sink`].
    pub process: u32,
    pub pid: u32,
}

/// Lets a thread sleep until the rings need draining, and another wake it.
#[derive(Clone)]
pub struct Waiter(Arc<Memory>);

impl Waiter {
    /// Returns after `limit`, or as soon as a thirty-second of the memory has filled since the last
    /// drain. At full speed a thread fills the rest in about 10 ms, too soon for any cheap timer.
    pub fn wait(&self, limit: Duration) {
        self.0.sleep_until_wanted(limit);
    }

    /// Ends the current wait, and every wait until the next drain.
    pub fn wake(&self) {
        self.0.wake_agent();
    }
}

/// The memory of one task, and the processes that write to it.
pub struct Host {
    memory: Arc<Memory>,
    _file: File,
    address: String,
    pid_namespace: u64,
    time: Timescale,
    running: Vec<Process>,
    /// Those that used MPI stay part of the state.
    ended: Vec<Process>,
    numbered: u32,
    checked_ns: u64,
    pause: Option<Pause>,
    /// Changes to the pause that the sink has not been told of.
    untold: Vec<Pause>,
}

impl Host {
    pub fn create(options: Options) -> io::Result<Host> {
        let (memory, file, address) = Memory::create(options.buffer_bytes)?;
        let uses_cycles = kernel_trusts_cycles();
        memory.header().uses_cycles.store(uses_cycles.into(), Relaxed);
        memory.header().lossless.store(options.lossless.into(), Relaxed);
        let mut host = Host {
            memory: Arc::new(memory),
            _file: file,
            address,
            pid_namespace: memory::pid_namespace(),
            time: Timescale::new(uses_cycles),
            running: Vec::new(),
            ended: Vec::new(),
            numbered: 0,
            checked_ns: 0,
            pause: None,
            untold: Vec::new(),
        };
        host.set_recording(!options.paused);
        Ok(host)
    }

    /// The variable that the application needs, beside the probe in `LD_PRELOAD`.
    pub fn environment(&self) -> (&'static str, &str) {
        (memory::VARIABLE, &self.address)
    }

    pub fn waiter(&self) -> Waiter {
        Waiter(self.memory.clone())
    }

    /// Whether a writer waits for what the next drain finds to be delivered.
    pub fn is_urgent(&self) -> bool {
        self.memory.header().pool.0.urgent.load(Acquire) != 0
    }

    /// Lets that writer go on.
    pub fn confirm_delivery(&self) {
        self.memory.header().pool.0.urgent.store(0, Relaxed);
    }

    /// The share of the memory that is in use, from 0 to 1.
    pub fn fullness(&self) -> f64 {
        let free = self.memory.header().pool.0.free_count.load(Relaxed);
        (1.0 - f64::from(free) / f64::from(self.memory.chunks())).max(0.0)
    }

    /// As of the last drain.
    pub fn attached(&self) -> impl Iterator<Item = Attached> {
        self.running
            .iter()
            .filter_map(|process| Some(Attached { process: process.number?, pid: process.pid? }))
    }

    /// Describes a process that has not loaded the probe, such as a static program, and numbers it.
    pub fn introduce(&mut self, process: &core::Process, sink: &mut dyn Sink) -> u32 {
        sink.blob(self.numbered, core::BLOB_PROCESS, 0, &process.encode());
        self.numbered += 1;
        self.numbered - 1
    }

    /// Switches events on or off; totals go on. Every process gets a [`Pause`] for the time off.
    pub fn set_recording(&mut self, on: bool) {
        self.memory.header().recording.store(on.into(), Relaxed);
        if on {
            self.untold.extend(self.pause.take().map(|pause| Pause { end_ns: Some(boot_ns()), ..pause }));
        } else if self.pause.is_none() {
            self.untold.push(self.pause.insert(Pause { start_ns: Some(boot_ns()), end_ns: None }).clone());
        }
    }

    /// Passes on everything that has been written, and the last state of processes that have ended.
    pub fn drain(&mut self, sink: &mut dyn Sink) {
        self.pass_on(sink, false);
    }

    /// The last drain. It passes on the state of every process, and tells survivors to stop.
    pub fn finish(&mut self, sink: &mut dyn Sink) {
        self.close();
        self.pass_on(sink, true);
        let count = self.memory.header().pool.0.unrecorded.swap(0, Relaxed);
        if count > 0 {
            let message = "There were more threads and processes than the buffer has room for, so some of \
                           their events are missing, from the totals too. Raise --buffer.";
            let diagnostic = Diagnostic {
                severity: Some("warning".into()),
                code: Some("threads_not_recorded".into()),
                count: Some(count),
                message: Some(message.into()),
            };
            sink.blob(0, core::BLOB_DIAGNOSTIC, diagnostic.key(), &diagnostic.encode());
        }
    }

    /// Gives the [state](crate::core) of each process, as blobs. Drain first.
    pub fn snapshot(&mut self, sink: &mut dyn Sink) {
        for process in self.ended.iter().chain(&self.running) {
            process.snapshot(&self.memory, &mut self.time, sink);
        }
    }

    fn close(&self) {
        self.memory.header().recording.store(0, Relaxed);
        self.memory.header().closed.store(1, Relaxed);
    }

    fn pass_on(&mut self, sink: &mut dyn Sink, last: bool) {
        let now_ns = boot_ns();
        let pool = &self.memory.header().pool.0;
        pool.drains.fetch_add(1, Relaxed);
        pool.taken.store(0, Relaxed);
        pool.wanted.store(0, Relaxed);
        self.time.keep_up(now_ns);

        // Deaths are looked for first, so that whatever the dead wrote is found below.
        let mut gone = Vec::new();
        if pool.new_streams.load(Relaxed) != END || now_ns - self.checked_ns > LIVENESS_INTERVAL_NS {
            self.checked_ns = now_ns;
            let dead = self.running.iter().filter(|process| process.pid.is_some_and(has_ended));
            gone.extend(dead.map(|process| process.key));
        }
        self.admit(now_ns, &mut gone);

        let untold = std::mem::take(&mut self.untold);
        for mut process in std::mem::take(&mut self.running) {
            let is_gone = gone.contains(&process.key);
            let is_active = process.gather(&self.memory);
            let mut pauses = &untold[..];
            let has_lasted = !is_gone && now_ns - process.seen_ns > NOTEWORTHY_NS;
            if process.number.is_none() && (is_active || has_lasted || self.numbered == 0) {
                process.number = Some(self.numbered);
                self.numbered += 1;
                pauses = if untold.is_empty() { self.pause.as_slice() } else { pauses };
            }
            for (number, pause) in pauses.iter().filter_map(|pause| Some((process.number?, pause))) {
                sink.blob(number, core::BLOB_PAUSE, pause.start_ns.unwrap_or(0), &pause.encode());
            }
            process.drain(&self.memory, &mut self.time, is_gone || last, sink);
            if is_gone || last {
                process.retire(&self.memory, is_gone, now_ns);
                process.snapshot(&self.memory, &mut self.time, sink);
                self.ended.extend(process.used_mpi().then_some(process));
            } else {
                self.running.push(process);
            }
        }
    }

    /// Takes in the new streams. A pid that comes again has called `exec`, so its old self is `gone`.
    fn admit(&mut self, now_ns: u64, gone: &mut Vec<u32>) {
        let memory = &*self.memory;
        let newest = memory.header().pool.0.new_streams.swap(END, Acquire);
        let chain = std::iter::successors(Some(newest), |&index| Some(memory.link(index)?.load(Relaxed)));
        for index in Vec::from_iter(chain.take(memory.chunks() as usize)).into_iter().rev() {
            let Some(stream) = memory.stream(index) else { continue };
            let (key, reader) = (stream.process.load(Relaxed), Reader::new(index, stream.tid.load(Relaxed)));
            if reader.tid == 0 {
                let is_visible = stream.pid_namespace.load(Relaxed) == self.pid_namespace;
                let pid = is_visible.then(|| stream.pid.load(Relaxed));
                gone.extend(
                    self.running.iter().filter(|old| is_visible && old.pid == pid).map(|old| old.key),
                );
                self.running.push(Process::new(key, pid, reader, now_ns));
            } else if let Some(process) = self.running.iter_mut().rfind(|process| process.key == key) {
                process.threads.push(reader);
            }
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.close();
    }
}

fn has_ended(pid: u32) -> bool {
    // SAFETY: signal 0 only asks whether the process exists.
    let result = unsafe { libc::kill(pid as i32, 0) };
    result != 0 && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
}
