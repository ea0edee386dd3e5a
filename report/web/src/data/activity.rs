//! How busy each rank was in each slice of the run.

use std::collections::HashMap;

use anyhow::Result;
use schemas::Store;
use schemas::rows::{Gap, Process};

use super::Bins;

/// By rank, the share of each bin from 0 to 1; `None` where nothing was recorded.
pub type Activity = HashMap<i64, Vec<Option<f32>>>;

/// The share spent outside MPI.
pub fn outside_mpi(store: &Store, bins: Bins) -> Result<Activity> {
    let sql = "SELECT process, start_ns, duration_ns, between_ns FROM raw.mpi_calls";
    let mut activity = covered(store, bins, sql)?;
    activity.values_mut().flatten().flatten().for_each(|share| *share = 1.0 - *share);
    Ok(activity)
}

/// The share in which a GPU ran kernels, other than those that communicate.
pub fn gpu_computing(store: &Store, bins: Bins) -> Result<Activity> {
    let names = store.names()?.into_iter().enumerate();
    let collectives =
        Vec::from_iter(names.filter(|(_, name)| analysis::kernel_communicates(name)).map(|(id, _)| id));
    let sql = format!(
        "SELECT process, start_ns, duration_ns, 0 FROM raw.gpu_ops
         WHERE coalesce(pass, 0) = (SELECT coalesce(min(pass), 0) FROM raw.gpu_ops)
           AND kind IN (SELECT rowid FROM raw.names WHERE text = 'kernel') AND name NOT IN {collectives:?}"
    );
    covered(store, bins, &sql)
}

fn covered(store: &Store, bins: Bins, sql: &str) -> Result<Activity> {
    let processes: Vec<Process> = store.table()?;
    let mut busy: Vec<Vec<f32>> = vec![Vec::new(); processes.len()];
    store.each(sql, &[], |(process, start_ns, duration_ns, between_ns): (i64, i64, Option<i64>, i64)| {
        if let (Some(shares), Some(facts)) = (busy.get_mut(process as usize), processes.get(process as usize))
        {
            shares.resize(bins.count, 0.0);
            let busy_ns = duration_ns.unwrap_or(facts.end_ns.unwrap_or(bins.end_ns).saturating_sub(start_ns));
            bins.spread(
                shares,
                start_ns,
                start_ns.saturating_add(busy_ns).saturating_add(between_ns),
                busy_ns,
            );
        }
        Ok(())
    })?;

    let mut unknown: Vec<Vec<(i64, i64)>> =
        processes.iter().map(|process| unborn_and_gone(process, bins)).collect();
    for gap in store.table::<Gap>()? {
        if let Some(spans) = unknown.get_mut(gap.process as usize) {
            spans.push((gap.start_ns, gap.end_ns.unwrap_or(bins.end_ns)));
        }
    }
    let mut activity = Activity::new();
    for ((process, busy), unknown) in
        processes.iter().zip(busy).zip(unknown).filter(|((_, busy), _)| !busy.is_empty())
    {
        let mut missing = vec![0.0; bins.count];
        for (start_ns, end_ns) in unknown {
            bins.spread(&mut missing, start_ns, end_ns, end_ns.saturating_sub(start_ns));
        }
        let row = activity.entry(process.rank).or_insert_with(|| vec![None; bins.count]);
        for ((cell, busy), _) in row.iter_mut().zip(busy).zip(missing).filter(|&(_, missing)| missing < 0.5) {
            *cell = Some((cell.unwrap_or(0.0) + busy).min(1.0));
        }
    }
    Ok(activity)
}

fn unborn_and_gone(process: &Process, bins: Bins) -> Vec<(i64, i64)> {
    let before = process.start_ns.map(|start_ns| (bins.start_ns, start_ns));
    before.into_iter().chain(process.end_ns.map(|end_ns| (end_ns, bins.end_ns))).collect()
}
