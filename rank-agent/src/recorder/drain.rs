//! The thread that empties the rings and polls the sampler.

use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use proto::batch::Blobs;
use proto::{Exit, host::now_ns};
use ring::{Attached, Host, Record, Sink};
use sampler::Sampler;

use super::{Config, Gate};

/// The sampler's pace. Rings that fill faster wake us themselves.
const TICK: Duration = Duration::from_millis(100);
/// So that the sampler is with a new process from its first moments.
const FIRST_TICK: Duration = Duration::from_millis(4);
/// Rounded up to a tick, it keeps a record's way to the journal under half a second.
const FLUSH: Duration = Duration::from_millis(250);

/// Runs until the application's exit arrives.
pub fn run(config: Config, mut host: Host, mut gate: Gate, exited: &Receiver<Exit>) {
    let Config { window, facts, pid, .. } = config;
    let age = || Duration::from_nanos(now_ns().saturating_sub(facts.start_ns));
    let (waiter, mut sampler) = (host.waiter(), Sampler::new(config.sampling, &config.key));
    let mut watched = Vec::<Attached>::new();
    let (mut next_tick, mut next_flush, mut has_process) = (Duration::ZERO, FLUSH, false);
    let exit = loop {
        let is_recording = window.contains(&age());
        host.set_recording(is_recording);
        let is_urgent = host.is_urgent();
        host.drain(&mut gate);
        if is_urgent {
            flush(&mut host, &mut gate, None);
            gate.await_delivery(TICK);
            host.confirm_delivery();
        }
        if !host.attached().eq(watched.iter().copied()) {
            let attached = Vec::from_iter(host.attached());
            for new in attached.iter().filter(|process| !watched.contains(process)) {
                sampler.attach(new.process, new.pid);
            }
            (watched, has_process) = (attached, true);
        }
        let now = age();
        if now >= next_tick {
            next_tick = now + (now / 2).clamp(FIRST_TICK, TICK);
            if !has_process && now >= TICK && is_static(pid) {
                let (command, start_ns) = (Some(facts.command.join(" ")), Some(facts.start_ns));
                let process = ring::core::Process { pid: Some(pid), command, start_ns, ..Default::default() };
                sampler.attach(host.introduce(&process, &mut gate), pid);
                has_process = true;
            }
            sampler.poll(&mut Sampled { gate: &mut gate, is_recording });
        }
        if now >= next_flush {
            next_flush = now + FLUSH;
            flush(&mut host, &mut gate, None);
        }
        // After the drain, which would swallow a wake-up that came before it.
        match exited.try_recv() {
            Ok(exit) => break exit,
            Err(TryRecvError::Disconnected) => return,
            Err(TryRecvError::Empty) => {}
        }
        let edges = [window.start, window.end].into_iter().filter(|&edge| edge > now);
        waiter.wait(edges.fold(next_tick, Duration::min) - now);
    };
    sampler.finish(&mut Sampled { gate: &mut gate, is_recording: window.contains(&age()) });
    host.finish(&mut gate);
    flush(&mut host, &mut gate, Some(exit));
}

fn flush(host: &mut Host, gate: &mut Gate, exit: Option<Exit>) {
    let mut state = Blobs::default();
    host.snapshot(&mut state);
    gate.flush(state.take(), exit);
}

/// Whether the process runs with no dynamic loader, and so will never load the probe.
fn is_static(pid: u32) -> bool {
    let vector = std::fs::read(format!("/proc/{pid}/auxv")).unwrap_or_default();
    let words = Vec::from_iter(vector.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)));
    words.as_chunks().0.contains(&[libc::AT_BASE, 0])
}

/// The sampler cannot be paused as the probe can, so outside the window only its definitions pass.
struct Sampled<'a> {
    gate: &'a mut Gate,
    is_recording: bool,
}

impl Sink for Sampled<'_> {
    fn records(&mut self, process: u32, tid: u32, records: &[Record]) {
        if self.is_recording {
            self.gate.records(process, tid, records);
        }
    }

    fn blob(&mut self, process: u32, kind: u16, key: u64, bytes: &[u8]) {
        self.gate.blob(process, kind, key, bytes);
    }
}
