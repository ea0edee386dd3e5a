//! Quantities and lists as people read them, the same in findings and in every report.

use crate::CallSite;
use std::borrow::Cow;

/// `text` with the characters that could steer a terminal, or reorder a line, shown as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Three significant digits.
fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        v if v >= 99.95 => 0,
        v if v >= 9.995 => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

/// Such as `4.10 s` or `580 ms`.
pub fn duration(ns: i64) -> String {
    let value = ns as f64;
    match value.abs() {
        0.0 => "0".into(),
        v if v < 1e3 => format!("{ns} ns"),
        v if v < 999.5e3 => format!("{} µs", figure(value / 1e3)),
        v if v < 999.5e6 => format!("{} ms", figure(value / 1e6)),
        v if v < 999.5e9 => format!("{} s", figure(value / 1e9)),
        v if v < 7200e9 => format!("{} min", figure(value / 60e9)),
        _ => format!("{} h", figure(value / 3600e9)),
    }
}

/// Such as `8.39 MB`, in powers of 1,000.
pub fn bytes(count: i64) -> String {
    let mut value = count as f64;
    if value < 1e3 {
        return format!("{count} B");
    }
    for unit in ["kB", "MB", "GB", "TB"] {
        value /= 1e3;
        if value < 999.5 {
            return format!("{} {unit}", figure(value));
        }
    }
    format!("{} PB", figure(value / 1e3))
}

/// A share from 0 to 1, such as `67 %`.
pub fn percent(share: f64) -> String {
    let decimals = usize::from(share != 0.0 && share.abs() < 0.0095);
    format!("{:.decimals$} %", share * 100.0)
}

/// Such as `1,024`.
pub fn count(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "-" } else { "" });
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Such as `1 rank` or `1,024 ranks`.
pub fn counted(number: i64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Keeps a list of ranges to a width that fits in a sentence.
fn abridged(list: String, members: usize) -> String {
    const WIDTH: usize = 32;
    if list.chars().count() <= WIDTH || members == 1 {
        return list;
    }
    let head: String = list.chars().take(WIDTH).collect();
    let head = head.rsplit_once(',').map_or(head.as_str(), |(whole, _)| whole);
    let close = if head.matches('[').count() > head.matches(']').count() { "]" } else { "" };
    format!("{head},...{close} ({} in all)", count(members as i64))
}

/// Ranks as ranges, such as `0-3,7`.
pub fn ranks(ranks: &[i32]) -> String {
    abridged(job::Ranks::from_iter(ranks.iter().map(|&rank| rank as u32)).to_string(), ranks.len())
}

/// Such as `rank 5` or `ranks 0-3,7`.
pub fn named_ranks(list: &[i32]) -> String {
    format!("rank{} {}", if list.len() == 1 { "" } else { "s" }, ranks(list))
}

/// Hosts as a Slurm hostlist, such as `node[3-7]`.
pub fn hosts(hosts: &[String]) -> String {
    abridged(job::hostlist::compress(hosts), hosts.len())
}

/// `text` cut to `width` characters.
pub fn shortened(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.into();
    }
    text.chars().take(width.saturating_sub(3)).chain("...".chars()).collect()
}

/// A C++ name without its return type, template arguments and parameters.
pub fn short_name(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let name = name.strip_prefix("void ").unwrap_or(&name);
    if name.starts_with(['<', '(']) || name.contains("operator") {
        return shortened(name, 60);
    }
    let (mut outside, mut angles, mut brackets, mut has_parameters) = (String::new(), 0u32, 0u32, false);
    for c in name.chars() {
        match c {
            '(' => {
                // What stands before a function's name is its return type. Prose has a space before a bracket.
                if angles + brackets == 0 && !std::mem::replace(&mut has_parameters, true) {
                    let space = outside.rfind(' ').filter(|_| !outside.ends_with(' '));
                    outside.drain(..space.map_or(0, |at| at + 1));
                }
                brackets += 1;
            }
            ')' => brackets = brackets.saturating_sub(1),
            // Within brackets, these may be comparisons.
            _ if brackets > 0 => {}
            '<' => angles += 1,
            '>' => angles = angles.saturating_sub(1),
            _ if angles == 0 => outside.push(c),
            _ => {}
        }
    }
    shortened(outside.trim_end_matches(" const"), 60)
}

/// Short names for the rows of one table. Those that would read alike show where they differ.
pub fn distinct_names<'a>(names: impl Iterator<Item = &'a String>, width: usize) -> Vec<String> {
    let names = Vec::from_iter(names);
    let mut shown = Vec::from_iter(names.iter().map(|name| shortened(&short_name(name), width)));
    let mut sorted = Vec::from_iter(shown.iter().cloned().zip(names).zip(0..));
    sorted.sort_unstable();
    for alike in sorted.chunk_by(|a, b| a.0.0 == b.0.0).filter(|alike| alike.len() > 1) {
        for (at, ((short, name), row)) in alike.iter().enumerate() {
            let neighbours = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|at| alike.get(at));
            let shared = |other: &str| name.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
            let fork = neighbours.map(|other| shared(other.0.1)).max().unwrap_or(0);
            let head: String = short.chars().take(width * 3 / 5 - 3).collect();
            let tail: String = name.chars().skip(fork.saturating_sub(6)).collect();
            shown[*row] = shortened(&format!("{head}...{tail}"), width);
        }
    }
    shown
}

/// Such as `assemble (solver.c:88)`, with whichever parts are known.
pub fn location(function: Option<&str>, file: Option<&str>, line: Option<i32>) -> Option<String> {
    let file = file.map(|path| path.rsplit('/').next().unwrap_or(path));
    let source = file.map(|file| line.map_or(file.into(), |line| format!("{file}:{line}")));
    match (function.map(short_name), source) {
        (Some(function), Some(source)) => Some(format!("{function} ({source})")),
        (function, source) => function.or(source),
    }
}

impl CallSite {
    pub fn location(&self) -> Option<String> {
        location(self.function.as_deref(), self.file.as_deref(), self.line)
    }

    /// Such as `MPI_Allreduce in main (solver.c:92)`.
    pub fn describe(&self) -> String {
        let name = short_name(&self.name);
        self.location().map_or(name.clone(), |location| format!("{name} in {location}"))
    }
}

/// `text` with a capital first letter.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits() {
        let times = [0, 999, 1_000, 999_600, 580_000_000, 4_100_000_000, 9_000_000_000_000].map(duration);
        assert_eq!(times, ["0", "999 ns", "1.00 µs", "1.00 ms", "580 ms", "4.10 s", "2.50 h"]);
        assert_eq!([bytes(8), bytes(8_388_608)], ["8 B", "8.39 MB"]);
        assert_eq!([percent(0.666), percent(0.004)], ["67 %", "0.4 %"]);
        assert_eq!([count(-1_234_567), counted(1, "rank")], ["-1,234,567", "1 rank"]);
    }

    #[test]
    fn escapes_cannot_reach_the_terminal() {
        assert_eq!(printable("é\u{1b}[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
    }

    #[test]
    fn a_scattered_list_is_abridged() {
        assert_eq!(named_ranks(&[0, 1, 2, 3, 7]), "ranks 0-3,7");
        let even: Vec<i32> = (0..2000).step_by(2).collect();
        assert_eq!(ranks(&even), "0,2,4,6,8,10,12,14,16,18,20,22,... (1,000 in all)");
    }

    #[test]
    fn instances_of_one_template_are_told_apart() {
        let names =
            ["void mul<(kind)13, 1>(float*)", "add(int)", "void mul<(kind)12, 1>(float*)"].map(String::from);
        let shown = distinct_names(names.iter(), 24);
        assert_eq!(shown, ["mul...kind)13, 1>(flo...", "add", "mul...kind)12, 1>(flo..."]);
    }

    #[test]
    fn cpp_names_lose_their_arguments() {
        assert_eq!(short_name("void ns::Pair<a, b<c>>::compute(int, int) const"), "ns::Pair::compute");
        assert_eq!(short_name("std::enable_if<(8>0)&&ok<T>::yes, void>::type ns::norm<8>(T*)"), "ns::norm");
        assert_eq!([short_name("int main(int, char**)"), short_name("read input")], ["main", "read input"]);
        assert_eq!(location(Some("f(int)"), Some("/src/a.c"), Some(8)).unwrap(), "f (a.c:8)");
    }
}
