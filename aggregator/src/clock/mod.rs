//! Puts every clock domain on the clock of shard 0.
//!
//! An aggregator measures its agents' clocks, and shard 0 measures the other aggregators', so each
//! domain is one or two steps from the reference.

mod model;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use model::{Basis, Model, Point};
use proto::{Agent, ClockSample, Shard};

pub struct Clocks {
    models: BTreeMap<String, Model>,
    /// When the first agent started, on the reference clock: the zero of the run's timeline.
    pub launch_ns: i64,
    /// The reference host's wall clock at that moment, in nanoseconds since 1970.
    pub launch_utc_ns: i64,
}

impl Clocks {
    pub fn fit(shards: &[Shard], agents: &[&Agent], samples: &[ClockSample]) -> Self {
        // Each domain with the wall-clock time at which it read zero. The first is the reference.
        let mut shards: Vec<_> = shards.iter().collect();
        shards.sort_by_key(|shard| (shard.index, shard.start_utc_ns));
        let origin = |utc_ns: i64, local_ns: u64| utc_ns.wrapping_sub(local_ns as i64);
        let origins: Vec<_> = (shards.iter().map(|s| (&s.clock_domain, origin(s.start_utc_ns, s.start_ns))))
            .chain(agents.iter().map(|a| (&a.clock_domain, origin(a.start_utc_ns, a.start_ns))))
            .collect();
        let reference_origin_ns = origins.first().map_or(0, |&(_, origin_ns)| origin_ns);

        let mut unplaced = BTreeMap::<&str, Vec<&ClockSample>>::new();
        for sample in samples.iter().filter(|sample| sample.received_ns >= sample.sent_ns) {
            unplaced.entry(&sample.domain).or_default().push(sample);
        }
        let mut models = BTreeMap::new();
        for (domain, origin_ns) in origins {
            if !models.contains_key(domain) {
                let basis = if models.is_empty() { Basis::Reference } else { Basis::WallClock };
                models.insert(
                    domain.clone(),
                    Model::constant(reference_origin_ns.wrapping_sub(origin_ns), basis),
                );
                unplaced.remove(domain.as_str());
                while place_next_step(&mut models, &mut unplaced) {}
            }
        }
        let starts = agents.iter().map(|agent| models[&agent.clock_domain].to_reference_ns(agent.start_ns));
        let launch_ns = starts.min().unwrap_or(0);
        Self { models, launch_ns, launch_utc_ns: launch_ns.wrapping_add(reference_origin_ns) }
    }

    /// There is one for the `clock_domain` of every agent.
    pub fn model(&self, domain: &str) -> Option<&Model> {
        self.models.get(domain)
    }
}

/// Fits the domains that were measured against one with a model, and says whether there were any.
fn place_next_step(
    models: &mut BTreeMap<String, Model>,
    unplaced: &mut BTreeMap<&str, Vec<&ClockSample>>,
) -> bool {
    let mut placed = Vec::new();
    unplaced.retain(|&domain, samples| {
        let mut is_guess = false;
        let points = samples.iter().filter_map(|sample| {
            let against = models.get(&sample.against)?;
            is_guess |= against.basis == Basis::WallClock;
            let half_trip_ns = (sample.received_ns - sample.sent_ns) / 2;
            let local_ns = sample.local_ns as i64;
            let offset_ns = local_ns.wrapping_sub(against.to_reference_ns(sample.sent_ns + half_trip_ns));
            let error_ns = (half_trip_ns as i64).saturating_add(against.error_ns.unwrap_or(0));
            Some(Point { local_ns, offset_ns, error_ns })
        });
        let Some(mut model) = Model::fit(points.collect()) else { return true };
        if is_guess {
            (model.basis, model.error_ns) = (Basis::WallClock, None);
        }
        placed.push((domain.to_owned(), model));
        false
    });
    let any = !placed.is_empty();
    models.extend(placed);
    any
}
