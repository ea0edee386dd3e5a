//! Fills the view `kernel_metrics`.

use anyhow::Result;
use schemas::Writer;
use schemas::rows::{Counter, KernelMetric, MetricKind};

use crate::fleet::Fleet;
use crate::options::{Options, names};
use crate::scan::each_kernel;

pub fn derive(writer: &mut Writer) -> Result<()> {
    if writer.next_id::<Counter>() == 0 {
        return Ok(());
    }
    let (store, options) = (writer.store()?, Options::default());
    let fleet = Fleet::read(store, &options)?;
    // The writer cannot take rows while its store is read, and a tally is smaller than its rows.
    let mut tallies = Vec::new();
    each_kernel(store, &options.selection(store)?, &fleet, &names(store)?, |kernel, device, counted| {
        tallies.push((kernel, device, counted.ranks));
        Ok(())
    })?;

    let mut first_kinds = Vec::new();
    for device in &fleet.devices {
        first_kinds.push(writer.next_id::<MetricKind>());
        for metric in &device.metrics {
            let (entry, architecture) = (metric.entry, device.model.architecture.clone());
            writer.add(&MetricKind {
                metric: entry.id.clone(),
                unit: entry.unit.clone(),
                peak: metric.peak,
                architecture,
            })?;
        }
    }
    for (kernel, device, ranks) in tallies {
        for (rank, tally) in ranks {
            for (kind, metric) in (first_kinds[device]..).zip(tally.metrics(&fleet.devices[device])) {
                let reason = metric.reason.map(|text| writer.name(&text)).transpose()?;
                let note = metric.note.map(|text| writer.name(text)).transpose()?;
                let (value, combined, dispatches) = (metric.value, metric.combined, tally.dispatches as i64);
                writer.add(&KernelMetric {
                    rank,
                    kernel,
                    kind,
                    value,
                    dispatches,
                    combined,
                    reason,
                    note,
                })?;
            }
        }
    }
    Ok(())
}
