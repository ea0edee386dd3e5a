//! Watches a rank from outside: CPU samples, process statistics and GPU telemetry.
//!
//! Nothing here runs in the application or signals it, and nothing fails: what cannot be read is
//! left out, with a diagnostic where the user can mend it.

pub mod cpu;
pub mod gpu;
mod options;
mod procfs;
mod stats;

use ring::Sink;
use ring::clock::boot_ns;
use ring::sample::Reading;

pub use options::Options;

use cpu::{Counters, Profile};
use gpu::Gpus;
use stats::Stats;

/// The sampler of one agent.
pub struct Sampler {
    options: Options,
    watched: Vec<Watched>,
    profile: Option<Profile>,
    gpus: Option<Gpus>,
}

struct Watched {
    target: Target,
    attached_ns: u64,
    next_reading_ns: u64,
    stats: Stats,
    /// Opened at the first poll, which has a sink for the refusals.
    counters: Option<Counters>,
}

/// A process, under the agent's number for it and the kernel's.
#[derive(Clone, Copy)]
struct Target {
    process: u32,
    pid: u32,
}

impl Sampler {
    /// Agents with the same `launch_key` share out the GPUs of their host.
    pub fn new(options: Options, launch_key: &str) -> Self {
        let profile = (options.sample_rate > 0).then(|| Profile::new(options.sample_rate));
        let gpus = if options.no_telemetry { None } else { Gpus::find(&options.sysfs, launch_key) };
        Self { options, watched: Vec::new(), profile, gpus }
    }

    /// Starts to watch a process. A pid that comes again has run another program.
    pub fn attach(&mut self, process: u32, pid: u32) {
        let target = Target { process, pid };
        self.watched.retain(|watched| watched.target.pid != pid);
        self.watched.push(Watched {
            target,
            attached_ns: boot_ns(),
            next_reading_ns: 0,
            stats: Stats::new(pid),
            counters: None,
        });
        if let Some(profile) = &mut self.profile {
            profile.attach(target);
        }
        if let Some(gpus) = &mut self.gpus {
            gpus.attach(target);
        }
    }

    /// Gathers what is due. Call it at least every 100 ms.
    pub fn poll(&mut self, sink: &mut dyn Sink) {
        self.gather(sink, false);
    }

    /// Gathers the last samples and readings.
    pub fn finish(&mut self, sink: &mut dyn Sink) {
        self.gather(sink, true);
    }

    fn gather(&mut self, sink: &mut dyn Sink, last: bool) {
        if let Some(profile) = &mut self.profile {
            profile.poll(sink, last);
        }
        if let Some(gpus) = &mut self.gpus {
            gpus.poll(sink);
        }
        let options = &self.options;
        self.watched.retain_mut(|watched| watched.read(options, sink, last));
    }
}

impl Watched {
    /// Returns whether the process is still worth reading.
    fn read(&mut self, options: &Options, sink: &mut dyn Sink, last: bool) -> bool {
        let time_ns = boot_ns();
        if time_ns < self.next_reading_ns && !last {
            return true;
        }
        let Target { process, pid } = self.target;
        let mut readings = Vec::new();
        let counters =
            self.counters.get_or_insert_with(|| Counters::open(&options.cpu_counters, self.target, sink));
        readings.extend(counters.read().map(|(metric, value)| Reading { time_ns, metric, value, gpu: None }));
        let alive = !last
            && if options.no_telemetry {
                procfs::thread_count(pid).is_some()
            } else {
                self.stats.read(time_ns, &mut readings)
            };
        if !alive {
            self.stats.finish(&mut readings);
        }
        emit(sink, process, pid, readings);

        // Each thread costs a file to read.
        let floor_ns = 45_000_000.max(self.stats.threads() as u64 * 4_000_000);
        self.next_reading_ns = time_ns + interval_ns(time_ns - self.attached_ns, floor_ns);
        alive
    }
}

/// Short runs are read often and long ones seldom, so that both have enough readings and no more.
fn interval_ns(elapsed_ns: u64, floor_ns: u64) -> u64 {
    (elapsed_ns / 200).min(2_000_000_000).max(floor_ns)
}

fn emit(sink: &mut dyn Sink, process: u32, tid: u32, mut readings: Vec<Reading>) {
    if !readings.is_empty() {
        readings.sort_by_key(|reading| reading.time_ns);
        sink.records(process, tid, &readings.into_iter().map(Reading::to_record).collect::<Vec<_>>());
    }
}
