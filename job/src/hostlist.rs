//! Slurm's host lists, such as `node[03-07,12],login1`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use crate::Ranks;

/// The most hosts that a list may name.
pub const MAX_HOSTS: usize = 1 << 20;

/// Every host of a list, in the list's order.
pub fn expand(list: &str) -> Result<Vec<String>> {
    let mut hosts = Vec::new();
    let mut in_brackets = false;
    let items = list.split(|letter: char| {
        in_brackets = letter == '[' || in_brackets && letter != ']';
        !in_brackets && (letter == ',' || letter.is_whitespace())
    });
    for item in items.filter(|item| !item.is_empty()) {
        let room = MAX_HOSTS - hosts.len();
        hosts.extend(expand_item(item, room).with_context(|| format!("bad host list {item:?}"))?);
    }
    Ok(hosts)
}

fn expand_item(mut item: &str, room: usize) -> Result<Vec<String>> {
    let mut names = vec![String::new()];
    while let Some((prefix, rest)) = item.split_once('[') {
        let (ranges, rest) = rest.split_once(']').context("a bracket is not closed")?;
        let mut numbers = Vec::new();
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let width = first.len();
            let (Ok(first), Ok(last)) = (first.parse::<u32>(), last.parse::<u32>()) else {
                bail!("{range:?} is not a number or a range");
            };
            ensure!(first <= last && width <= 64, "{range:?} is not a rising range");
            let count = numbers.len() + (last - first) as usize + 1;
            ensure!(count * names.len() <= room, "it names over {MAX_HOSTS} hosts");
            numbers.extend((first..=last).map(|number| format!("{prefix}{number:0width$}")));
        }
        names = names.iter().flat_map(|name| numbers.iter().map(move |end| format!("{name}{end}"))).collect();
        item = rest;
    }
    ensure!(names.len() <= room, "it names over {MAX_HOSTS} hosts");
    Ok(names.into_iter().map(|name| name + item).collect())
}

/// A short, sorted list of the distinct `hosts`, with ranges over the last number in each name.
pub fn compress<S: AsRef<str>>(hosts: impl IntoIterator<Item = S>) -> String {
    let hosts: Vec<S> = hosts.into_iter().collect();
    let mut families: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    let mut items = BTreeSet::new();
    for host in hosts.iter().map(AsRef::as_ref) {
        match split_number(host) {
            Some((prefix, digits, suffix)) => families.entry((prefix, suffix)).or_default().insert(digits),
            None => items.insert(host.to_owned()),
        };
    }
    for ((prefix, suffix), numbers) in families {
        let ranges = compress_numbers(&numbers);
        let (open, close) = if numbers.len() == 1 { ("", "") } else { ("[", "]") };
        items.insert(format!("{prefix}{open}{ranges}{close}{suffix}"));
    }
    Vec::from_iter(items).join(",")
}

/// `09` and `10` share a width, as do `9` and `10`, but `9` and `09` are different hosts.
fn compress_numbers(numbers: &BTreeSet<&str>) -> String {
    let padded: BTreeSet<usize> = numbers
        .iter()
        .filter(|digits| digits.len() > 1 && digits.starts_with('0'))
        .map(|d| d.len())
        .collect();
    let mut by_width: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
    for digits in numbers {
        let width = if padded.contains(&digits.len()) { digits.len() } else { 0 };
        by_width.entry(width).or_default().extend(digits.parse::<u32>());
    }
    let mut ranges = Vec::new();
    for (width, numbers) in by_width {
        ranges.extend(Ranks::from_iter(numbers).ranges().iter().map(|&(first, last)| match first == last {
            true => format!("{first:0width$}"),
            false => format!("{first:0width$}-{last:0width$}"),
        }));
    }
    ranges.join(",")
}

fn split_number(host: &str) -> Option<(&str, &str, &str)> {
    let (stem, suffix) = host.split_at(host.rfind(|letter: char| letter.is_ascii_digit())? + 1);
    let (prefix, digits) = stem.split_at(stem.trim_end_matches(|letter: char| letter.is_ascii_digit()).len());
    (digits.len() <= 9).then_some((prefix, digits, suffix))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn lists_expand_in_order() {
        assert_eq!(expand("n[08-10,3],login").unwrap(), ["n08", "n09", "n10", "n3", "login"]);
        assert_eq!(expand("r[1-2]n[1-2]").unwrap(), ["r1n1", "r1n2", "r2n1", "r2n2"]);
    }

    #[test]
    fn hosts_compress_to_ranges() {
        assert_eq!(compress(["node7", "node3", "node4", "node5", "node6", "node3"]), "node[3-7]");
        assert_eq!(
            compress(["n099", "n100", "head", "g9-ib", "g10-ib", "x1"]),
            "g[9-10]-ib,head,n[099-100],x1"
        );
    }

    #[test]
    fn broken_and_huge_lists_are_refused() {
        for list in ["n[1-", "n[]", "n[3-1]", "n[a]", "n[0-4000000000]", "a[1-2000]b[1-2000]"] {
            assert!(expand(list).is_err(), "{list}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn compressing_keeps_the_set(hosts in prop::collection::btree_set("(n|r1n)[019]{0,3}(-ib)?", 0..40)) {
            let mut back = expand(&compress(&hosts)).unwrap();
            back.sort();
            prop_assert_eq!(back, Vec::from_iter(hosts));
        }
    }
}
