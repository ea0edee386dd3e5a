//! rocprofv3's kernel filters.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::excerpt;

/// A regular expression that is searched for in a kernel's demangled name.
#[derive(Clone, Debug)]
pub struct Pattern(regex_lite::Regex);

impl Pattern {
    const MAX_BYTES: usize = 4096;
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Pattern, String> {
        if text.len() > Self::MAX_BYTES || text.contains(char::is_control) {
            return Err(format!("a kernel pattern is one line of at most {} bytes", Self::MAX_BYTES));
        }
        let regex = regex_lite::Regex::new(text);
        regex.map(Pattern).map_err(|error| format!("{} is not a regular expression: {error}", excerpt(text)))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Pattern) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// Dispatches of a kernel, counted from 1: `[1, 3, [8-12]]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Iterations(Vec<RangeInclusive<u64>>);

impl Iterations {
    pub fn first() -> Iterations {
        Iterations(vec![1..=1])
    }

    /// Those of all the parts, or `None` if there are no parts.
    pub fn union(parts: &[Iterations]) -> Option<Iterations> {
        (!parts.is_empty()).then(|| Iterations(parts.iter().flat_map(|part| part.0.clone()).collect()))
    }
}

impl FromStr for Iterations {
    type Err = String;

    fn from_str(text: &str) -> Result<Iterations, String> {
        let tight = Vec::from_iter(text.split('-').map(str::trim)).join("-");
        let words = tight.split(|c: char| c.is_whitespace() || "[],".contains(c)).filter(|w| !w.is_empty());
        let ranges = words.map(|word| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let range = first.parse().ok()?..=last.parse().ok()?;
            (!range.is_empty() && *range.end() > 0).then_some(range)
        });
        let ranges = ranges.collect::<Option<Vec<_>>>().filter(|ranges| !ranges.is_empty());
        ranges.map(Iterations).ok_or_else(|| {
            format!("{} is not a range of dispatches; they count from 1, as in [1,3,8-12]", excerpt(text))
        })
    }
}

impl fmt::Display for Iterations {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.0.iter().map(|range| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        f.write_str(&Vec::from_iter(words).join(","))
    }
}

/// Chooses dispatches. A part that is `None` lets all through.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub include: Option<Pattern>,
    pub exclude: Option<Pattern>,
    pub iterations: Option<Iterations>,
}

impl Filter {
    /// RCCL's kernels never pass: they wait for other GPUs, so what they count says little.
    pub fn takes_kernel(&self, demangled: &str) -> bool {
        let is_rccl = ["ncclDevKernel", "ncclKernel", "rcclDevKernel", "rccl_main_kernel", "mscclKernel"]
            .iter()
            .any(|name| demangled.contains(name));
        !is_rccl
            && self.include.as_ref().is_none_or(|pattern| pattern.0.is_match(demangled))
            && !self.exclude.as_ref().is_some_and(|pattern| pattern.0.is_match(demangled))
    }

    pub fn takes_iteration(&self, iteration: u64) -> bool {
        self.iterations.as_ref().is_none_or(|ranges| ranges.0.iter().any(|range| range.contains(&iteration)))
    }

    /// This filter, with the parts that it lacks taken from `other`.
    pub fn or(&self, other: &Filter) -> Filter {
        Filter {
            include: self.include.clone().or_else(|| other.include.clone()),
            exclude: self.exclude.clone().or_else(|| other.exclude.clone()),
            iterations: self.iterations.clone().or_else(|| other.iterations.clone()),
        }
    }

    /// The parts that are set, under rocprofv3's names.
    pub fn parts(&self) -> Vec<(&'static str, String)> {
        let parts = [
            ("kernel_include_regex", self.include.as_ref().map(Pattern::to_string)),
            ("kernel_exclude_regex", self.exclude.as_ref().map(Pattern::to_string)),
            ("kernel_iteration_range", self.iterations.as_ref().map(Iterations::to_string)),
        ];
        parts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// Sets one of the [`parts`](Self::parts), and tells whether `key` names one. An empty text is none.
    pub fn set(&mut self, key: &str, text: &str) -> Result<bool, String> {
        let text = Some(text).filter(|text| !text.is_empty());
        match key {
            "kernel_include_regex" => self.include = text.map(str::parse).transpose()?,
            "kernel_exclude_regex" => self.exclude = text.map(str::parse).transpose()?,
            "kernel_iteration_range" => self.iterations = text.map(str::parse).transpose()?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_rocprofv3_writes_them() {
        let read = |text: &str| text.parse::<Iterations>().map(|ranges| ranges.to_string()).ok();
        assert_eq!(read("[1, 3, 5, [8-12]]").unwrap(), "1,3,5,8-12");
        assert_eq!(read("[11 - 14], [4-5]").unwrap(), "11-14,4-5");
        assert_eq!(read("1-18446744073709551615").unwrap(), "1-18446744073709551615");
        for wrong in ["[]", "0", "5-2", "1-", "a", "1-2-3", "1:4"] {
            assert_eq!(read(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn exclusion_wins_and_rccl_never_passes() {
        let filter = Filter { include: "ernel".parse().ok(), exclude: "^mul".parse().ok(), iterations: None };
        let names = ["add_kernel(int)", "mul_kernel(int)", "transpose", "ncclDevKernel_Generic(void*)"];
        assert_eq!(names.map(|name| filter.takes_kernel(name)), [true, false, false, false]);
    }
}
