//! Sets of ranks, written `0-3,7`.

use std::fmt;
use std::str::FromStr;

/// A set of ranks, held as sorted inclusive ranges that neither touch nor overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranks(Vec<(u32, u32)>);

impl Ranks {
    fn from_ranges(mut ranges: Vec<(u32, u32)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1.saturating_add(1);
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        Self(ranges)
    }

    pub fn contains(&self, rank: u32) -> bool {
        let at = self.0.partition_point(|&(_, last)| last < rank);
        self.0.get(at).is_some_and(|&(first, _)| first <= rank)
    }

    /// The first and last rank of each range, in rising order.
    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().flat_map(|&(first, last)| first..=last)
    }

    /// How many members a job of `size` ranks has.
    pub fn count_below(&self, size: u32) -> u32 {
        self.0.iter().map(|&(first, last)| last.saturating_add(1).min(size).saturating_sub(first)).sum()
    }
}

impl FromIterator<u32> for Ranks {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        Self::from_ranges(ranks.into_iter().map(|rank| (rank, rank)).collect())
    }
}

impl FromStr for Ranks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
                (Ok(first), Ok(last)) if first <= last => Ok((first, last)),
                _ => Err(format!("{item:?} is not a rank or a rising range; write them like 0-3,7")),
            }
        };
        text.split(',').map(range).collect::<Result<_, _>>().map(Self::from_ranges)
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (index, &(first, last)) in self.0.iter().enumerate() {
            write!(out, "{}{first}", if index == 0 { "" } else { "," })?;
            if last > first {
                write!(out, "-{last}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_sorted_and_joined() {
        let ranks: Ranks = "7, 2-3,0 - 2,8,4294967295".parse().unwrap();
        assert_eq!(ranks.to_string(), "0-3,7-8,4294967295");
        assert_eq!((0..10).filter(|&rank| ranks.contains(rank)).collect::<Vec<_>>(), [0, 1, 2, 3, 7, 8]);
        assert_eq!(ranks.count_below(8), 5);
        assert_eq!([5, 1, 2, 2].into_iter().collect::<Ranks>().to_string(), "1-2,5");
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["", "3-1", "1,", "-1", "a", "1-2-3", "4294967296"] {
            assert!(text.parse::<Ranks>().is_err(), "{text}");
        }
    }
}
