//! What the user asked to have measured.

use std::fmt;
use std::str::FromStr;

use crate::{Filter, Preset, excerpt};

/// A counter by name, on one GPU of the host or on all: `SQ_WAVES`, `SQ_WAVES:device=1`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wanted {
    pub name: String,
    pub gpu: Option<u32>,
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(word: &str) -> Result<Wanted, String> {
        let wrong = || format!("{} is not a counter; write NAME or NAME:device=N", excerpt(word));
        let (name, gpu) = match word.split_once(":device=") {
            Some((name, gpu)) => (name, Some(gpu.parse().map_err(|_| wrong())?)),
            None => (word, None),
        };
        let is_name = name.len() <= 128
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_name.then(|| Wanted { name: name.into(), gpu }).ok_or_else(wrong)
    }
}

/// Counters and the dispatches to measure them on. rocprofv3 would run the program once for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub(crate) counters: Vec<Wanted>,
    pub(crate) presets: Vec<Preset>,
    pub filter: Filter,
}

impl Job {
    /// Adds counters and presets, which spaces, commas or semicolons separate.
    pub fn add(&mut self, list: &str) -> Result<(), String> {
        for word in list.split(|c: char| c.is_whitespace() || ",;".contains(c)).filter(|w| !w.is_empty()) {
            match word.parse() {
                Ok(preset) => self.presets.push(preset),
                Err(_) => self.counters.push(word.parse()?),
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.counters.is_empty() && self.presets.is_empty()
    }

    /// The words that [`add`](Self::add) was given.
    pub fn words(&self) -> Vec<String> {
        let counters = self.counters.iter().map(|wanted| match wanted.gpu {
            Some(gpu) => format!("{}:device={gpu}", wanted.name),
            None => wanted.name.clone(),
        });
        self.presets.iter().map(|preset| preset.name().to_owned()).chain(counters).collect()
    }
}

/// Everything to measure in one run. Its text form is how the probe learns of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub jobs: Vec<Job>,
    /// How many dispatches of a kernel each group gets in a row, if more than one.
    pub group_interval: Option<u64>,
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(interval) = self.group_interval {
            writeln!(f, "pmc_group_interval: {interval}")?;
        }
        self.jobs.iter().try_for_each(|job| job.fmt(f))
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "pmc: {}", self.words().join(" "))?;
        self.filter.parts().iter().try_for_each(|(key, value)| writeln!(f, "{key}: {value}"))
    }
}

impl FromStr for Request {
    type Err = String;

    fn from_str(text: &str) -> Result<Request, String> {
        let mut request = Request::default();
        for (key, value) in text.lines().filter_map(|line| line.split_once(": ")) {
            if key == "pmc" {
                request.jobs.push(Job::default());
            }
            match (key, request.jobs.last_mut()) {
                ("pmc_group_interval", _) => request.group_interval = value.parse().ok(),
                ("pmc", Some(job)) => job.add(value)?,
                (_, Some(job)) => drop(job.filter.set(key, value)?),
                _ => {}
            }
        }
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_survives_its_text() {
        let text = "pmc_group_interval: 3\npmc: memory SQ_WAVES A:device=2\n\
                    kernel_include_regex:  a: b \nkernel_iteration_range: 1,4-5\npmc: B\n";
        let request: Request = text.parse().unwrap();
        assert_eq!((request.jobs.len(), request.jobs[0].counters[1].gpu), (2, Some(2)));
        assert_eq!(request.to_string(), text);
    }

    #[test]
    fn a_word_that_cannot_be_a_counter_is_refused() {
        for word in ["./app", "A:dev=1", "A:device=x", "1A", "TCC_HIT[0]"] {
            assert!(Job::default().add(word).unwrap_err().contains(word));
        }
    }
}
