//! Puts together each kernel's times, metrics, roofline and spread over ranks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::Store;

use crate::device::Device;
use crate::doubts::doubts;
use crate::fleet::Fleet;
use crate::model::{Analysis, Counter, Kernel, Profile, RankValue};
use crate::options::{Options, names};
use crate::roofline::roofline;
use crate::scan::{Counted, each_kernel};
use crate::spread::spread;
use crate::tally::Tally;

/// The version of the JSON form of [`Analysis`].
const FORMAT: u32 = 1;

pub fn analyse(store: &Store, options: &Options) -> Result<Analysis> {
    let (fleet, names, selection) = (Fleet::read(store, options)?, names(store)?, options.selection(store)?);
    let mut kernels = kernel_times(store, &selection, &names)?;
    let total_ns = kernels.iter().filter_map(|(_, kernel)| kernel.total_ns).fold(0, i64::saturating_add);
    let dispatches = kernels.iter().map(|(_, kernel)| kernel.dispatches).sum();
    let kernel_count = kernels.len() as u64;
    kernels.truncate(options.top.unwrap_or(usize::MAX));
    let places: FxHashMap<i64, usize> = kernels.iter().map(|(id, _)| *id).zip(0..).collect();
    let mut kernels: Vec<Kernel> = kernels.into_iter().map(|(_, kernel)| kernel).collect();

    let mut rank_times = vec![Vec::new(); kernels.len()];
    let sql = format!("{selection} SELECT name, rank, sum(duration_ns) FROM dispatches GROUP BY ALL");
    store.each(&sql, &[], |(id, rank, value): (i64, i64, f64)| {
        if let Some(&place) = places.get(&id) {
            rank_times[place].push(RankValue { rank, value });
        }
        Ok(())
    })?;
    for (kernel, times) in kernels.iter_mut().zip(rank_times) {
        kernel.time_spread = spread(times);
        kernel.percent =
            kernel.total_ns.filter(|_| total_ns > 0).map(|own| 100.0 * own as f64 / total_ns as f64);
    }

    let mut overall = BTreeMap::new();
    each_kernel(store, &selection, &fleet, &names, |id, index, counted| {
        let device = &fleet.devices[index];
        let mut tally = Tally::new(device);
        counted.ranks.values().for_each(|rank| tally.add_same(rank));
        overall.entry(index).or_insert_with(|| Tally::new(device)).add_other(device, &tally);
        if let Some(&place) = places.get(&id) {
            kernels[place].profiles.push(kernel_profile(device, &tally, &counted, &names));
        }
        Ok(())
    })?;
    let all_kernels = overall.iter().map(|(&index, tally)| profile(&fleet.devices[index], tally)).collect();
    Ok(Analysis { format: FORMAT, kernel_count, dispatches, total_ns, kernels, all_kernels })
}

/// Every kernel with its id, in falling order of time.
fn kernel_times(
    store: &Store,
    selection: &str,
    names: &FxHashMap<i64, String>,
) -> Result<Vec<(i64, Kernel)>> {
    // A file of counters can come without a trace of its kernels.
    let sql = format!(
        "{selection}, timed AS (
            SELECT name, rank, CAST(duration_ns AS DOUBLE) AS duration_ns FROM dispatches
            UNION ALL
            SELECT kernel, rank, median(duration_ns) FROM measured
            WHERE kernel NOT IN (SELECT name FROM dispatches) GROUP BY kernel, rank, gpu, process, dispatch)
        SELECT name, count(*), count(DISTINCT rank), sum(duration_ns), avg(duration_ns), median(duration_ns),
            min(duration_ns), max(duration_ns)
        FROM timed GROUP BY name"
    );
    let mut kernels = Vec::new();
    store.each(
        &sql,
        &[],
        |(id, dispatches, ranks, total, mean_ns, median_ns, min, max): (i64, i64, i64, _, _, _, _, _)| {
            let [total_ns, min_ns, max_ns] = [total, min, max].map(|ns: Option<f64>| ns.map(|ns| ns as i64));
            let (name, dispatches, ranks) =
                (names.get(&id).cloned().unwrap_or_default(), dispatches as u64, ranks as u64);
            let kernel = Kernel {
                name,
                dispatches,
                ranks,
                total_ns,
                mean_ns,
                median_ns,
                min_ns,
                max_ns,
                ..Kernel::default()
            };
            kernels.push((id, kernel));
            Ok(())
        },
    )?;
    kernels.sort_by(|(_, a), (_, b)| (Reverse(a.total_ns), &a.name).cmp(&(Reverse(b.total_ns), &b.name)));
    Ok(kernels)
}

fn profile(device: &Device, tally: &Tally) -> Profile {
    let (metrics, roofline) = (tally.metrics(device), roofline(device, &tally.typical()));
    Profile {
        gpu: device.model.clone(),
        dispatches: tally.dispatches,
        counters: Vec::new(),
        warnings: doubts(device, &metrics, &roofline.roofs),
        metrics,
        roofline,
    }
}

fn kernel_profile(
    device: &Device,
    tally: &Tally,
    counted: &Counted,
    names: &FxHashMap<i64, String>,
) -> Profile {
    let mut profile = profile(device, tally);
    let ranks: Vec<_> = counted.ranks.iter().map(|(&rank, tally)| (rank, tally.values(device))).collect();
    for (index, metric) in profile.metrics.iter_mut().enumerate() {
        let values =
            ranks.iter().filter_map(|(rank, values)| Some(RankValue { rank: *rank, value: values[index]? }));
        metric.spread = spread(values.collect());
    }
    for (id, &(sum, dispatches)) in &counted.counters {
        if let Some(name) = names.get(id).filter(|name| !name.ends_with(']')) {
            profile.counters.push(Counter { name: name.clone(), mean: sum / dispatches as f64, dispatches });
        }
    }
    profile.counters.sort_by(|a, b| a.name.cmp(&b.name));
    profile
}
