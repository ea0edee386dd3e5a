//! Notices rates that the GPU, as the run describes it, cannot reach.

use crate::device::Device;
use crate::model::{Metric, Roof};

/// Boosted clocks, and counters and times from different passes, explain less than this.
const FAR_ABOVE_PERCENT: f64 = 125.0;

/// A warning for each set of properties, with the rate that is farthest above a peak that follows from it.
pub fn doubts(device: &Device, metrics: &[Metric], roofs: &[Roof]) -> Vec<String> {
    let rates = device.metrics.iter().zip(metrics);
    let rates = rates.filter(|(bound, metric)| metric.unit.ends_with("/s") && !bound.entry.loose_peak);
    let rates = rates.map(|(bound, metric)| (&bound.basis, metric.name, metric.percent_of_peak));
    let roofs = device.roofs.iter().zip(roofs).map(|(bound, roof)| (&bound.basis, roof.name, roof.percent));
    let mut above = Vec::from_iter(roofs.chain(rates).filter_map(|(basis, name, percent)| {
        Some((basis, name, percent.filter(|&percent| percent > FAR_ABOVE_PERCENT && !basis.is_empty())?))
    }));
    above.sort_by(|a, b| a.0.cmp(b.0).then(b.2.total_cmp(&a.2)));
    above.dedup_by_key(|&mut (basis, ..)| basis);
    let warning = |(basis, name, percent): (&String, &str, f64)| {
        format!(
            "{name} is at {percent:.0} % of its specified peak, which follows from {basis}; \
             if that is wrong for this GPU, correct it with --gpu-spec NAME=VALUE"
        )
    };
    above.into_iter().map(warning).collect()
}
