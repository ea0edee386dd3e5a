//! How a figure varies over ranks, and which ranks stand out.

use crate::model::{RankValue, Spread};

/// Makes the median absolute deviation an estimate of the standard deviation.
const DEVIATION_PER_MAD: f64 = 1.4826;
const OUTLIER_DEVIATIONS: f64 = 3.5;
/// Identical ranks deviate by nothing, which would make an outlier of any noise.
const OUTLIER_FRACTION: f64 = 0.1;

pub fn median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

pub fn spread(mut values: Vec<RankValue>) -> Option<Spread> {
    values.sort_by(|a, b| a.value.total_cmp(&b.value).then(a.rank.cmp(&b.rank)));
    let &[min, .., max] = &values[..] else { return None };
    let middle = median(&values.iter().map(|each| each.value).collect::<Vec<_>>());
    let distance = |each: &RankValue| (each.value - middle).abs();
    let mut distances: Vec<f64> = values.iter().map(distance).collect();
    distances.sort_by(f64::total_cmp);
    let usual = OUTLIER_DEVIATIONS * DEVIATION_PER_MAD * median(&distances);
    let limit = usual.max(OUTLIER_FRACTION * middle.abs());
    let mut outliers: Vec<_> = values.iter().copied().filter(|each| distance(each) > limit).collect();
    outliers.sort_by_key(|each| each.rank);
    Some(Spread { ranks: values.len(), min, median: middle, max, outliers })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[f64]) -> Option<Spread> {
        spread((0..).zip(values).map(|(rank, &value)| RankValue { rank, value }).collect())
    }

    fn outliers(values: &[f64]) -> Vec<i64> {
        of(values).unwrap().outliers.iter().map(|each| each.rank).collect()
    }

    #[test]
    fn ranks_far_from_the_others_stand_out() {
        assert_eq!(outliers(&[100.0, 101.0, 60.0, 99.0, 100.0, 150.0]), [2, 5]);
        assert_eq!(outliers(&[0.0, 0.0, 3.0]), [2]);
    }

    #[test]
    fn noise_and_a_wide_spread_do_not() {
        assert!(outliers(&[100.0, 100.0, 100.0, 104.0]).is_empty());
        assert!(outliers(&[10.0, 20.0, 30.0, 40.0, 50.0]).is_empty());
        assert!(outliers(&[10.0, 90.0]).is_empty());
    }

    #[test]
    fn one_rank_has_no_spread() {
        assert_eq!(of(&[1.0]), None);
        let two = of(&[3.0, 1.0]).unwrap();
        assert_eq!((two.min.rank, two.median, two.max.rank), (1, 2.0, 0));
    }
}
