//! What the launcher tells the probe to record of ROCm, as the text of one environment variable.

use std::fmt;
use std::str::FromStr;

use counters::{Filter, Request};

/// The kinds of events to trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traces {
    pub hip: bool,
    pub hsa: bool,
    pub kernels: bool,
    pub copies: bool,
    pub allocations: bool,
    pub rccl: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PcSampling {
    /// By the hardware, every `interval` cycles; otherwise by the driver, every `interval` microseconds.
    pub is_stochastic: bool,
    pub interval: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ThreadTrace {
    /// The target CU, the mask of shader engines, the buffer's bytes and the mask of SIMDs: the SDK's order.
    pub parameters: [u64; 4],
    pub filter: Filter,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub is_enabled: bool,
    /// Decides which group of counters comes first.
    pub rank: u64,
    pub traces: Traces,
    pub pc_sampling: Option<PcSampling>,
    pub thread_trace: Option<ThreadTrace>,
    pub counters: Request,
}

impl Settings {
    pub const VARIABLE: &str = "ROCPROF_DIST_PROBE_ROCM";

    /// Whether it asks for more than the trace.
    pub fn wants_hardware(&self) -> bool {
        !self.counters.jobs.is_empty() || self.pc_sampling.is_some() || self.thread_trace.is_some()
    }
}

impl Default for Settings {
    fn default() -> Settings {
        let traces =
            Traces { hip: true, hsa: false, kernels: true, copies: true, allocations: true, rccl: true };
        let counters = Request::default();
        Settings { is_enabled: true, rank: 0, traces, pc_sampling: None, thread_trace: None, counters }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Traces { hip, hsa, kernels, copies, allocations, rccl } = self.traces;
        let switches = [self.is_enabled, hip, hsa, kernels, copies, allocations, rccl];
        writeln!(
            f,
            "rank: {}\ntraces: {}",
            self.rank,
            switches.map(|on| u8::from(on).to_string()).join(" ")
        )?;
        if let Some(PcSampling { is_stochastic, interval }) = self.pc_sampling {
            writeln!(f, "pc_sampling: {} {interval}", u8::from(is_stochastic))?;
        }
        if let Some(ThreadTrace { parameters, filter }) = &self.thread_trace {
            writeln!(f, "thread_trace: {}", parameters.map(|value| value.to_string()).join(" "))?;
            filter.parts().iter().try_for_each(|(key, value)| writeln!(f, "{key}: {value}"))?;
        }
        self.counters.fmt(f)
    }
}

impl FromStr for Settings {
    type Err = String;

    fn from_str(text: &str) -> Result<Settings, String> {
        let mut settings = Settings { counters: text.parse()?, ..Settings::default() };
        for (key, value) in text.lines().filter_map(|line| line.split_once(": ")) {
            match (key, &Vec::from_iter(value.split(' ').map_while(|word| word.parse::<u64>().ok()))[..]) {
                ("pmc", _) => break,
                ("rank", &[rank]) => settings.rank = rank,
                ("traces", &[a, b, c, d, e, f, g]) => {
                    let [all, hip, hsa, kernels, copies, allocations, rccl] =
                        [a, b, c, d, e, f, g].map(|on| on != 0);
                    (settings.is_enabled, settings.traces) =
                        (all, Traces { hip, hsa, kernels, copies, allocations, rccl });
                }
                ("pc_sampling", &[method, interval]) => {
                    settings.pc_sampling = Some(PcSampling { is_stochastic: method != 0, interval });
                }
                ("thread_trace", &[a, b, c, d]) => {
                    settings.thread_trace.get_or_insert_default().parameters = [a, b, c, d]
                }
                _ => drop(
                    settings.thread_trace.as_mut().map(|trace| trace.filter.set(key, value)).transpose()?,
                ),
            }
        }
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_survive_their_text() {
        let filter = Filter { include: "a b".parse().ok(), ..Filter::default() };
        let settings = Settings {
            is_enabled: true,
            rank: 7,
            traces: Traces { hsa: true, copies: false, ..Settings::default().traces },
            pc_sampling: Some(PcSampling { is_stochastic: true, interval: 512 }),
            thread_trace: Some(ThreadTrace { parameters: [1, 2, 3, 4], filter }),
            counters: "pmc: A\nkernel_exclude_regex: x".parse().unwrap(),
        };
        assert_eq!(settings.to_string().parse(), Ok(settings));
        assert_eq!("".parse(), Ok(Settings::default()));
    }
}
