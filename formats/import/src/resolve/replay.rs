//! Moves the spooled events into the store, with their final process, GPU, pass and times.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::rows::{
    ApiCall, CollectivePart, Counter, Gap, Gpu, GpuOp, GpuProperty, MessageEnd, MpiCall, MpiTotal, Reading,
    Region, Series,
};
use schemas::{Severity, Writer};

use super::{Layout, passes};
use crate::collect::{Event, Spool};

#[derive(Clone, Default)]
struct Placement {
    keeps_events: bool,
    /// Whether dispatches that are known only from their counters become operations.
    keeps_counted: bool,
    first_pass: i64,
    gpus: FxHashMap<i64, i64>,
}

/// Writes the GPUs, each once however many sources describe it.
fn place(writer: &mut Writer, layout: &Layout, hosts: &[Option<String>]) -> Result<Vec<Placement>> {
    let mut placements = vec![Placement::default(); layout.sources.len()];
    let mut known = HashMap::new();
    for (index, (process, host)) in layout.processes.iter().zip(hosts).enumerate() {
        let used =
            |source: usize| layout.sources[source].devices.values().filter(|device| device.is_used).count();
        // Passes may have been given different GPUs, but what they measured is one kernel.
        let is_on_one_gpu = process.sources.iter().all(|&source| used(source) <= 1);
        let (mut first_pass, mut only_gpu) = (0, None);
        for &id in &process.sources {
            let (source, placement) = (&layout.sources[id], &mut placements[id]);
            placement.keeps_events = layout.timelines[index].contains(&id);
            placement.keeps_counted = placement.keeps_events && !layout.has_kernel_trace(index);
            placement.first_pass = first_pass;
            first_pass += source.passes;
            for (&number, device) in &source.devices {
                if let Some(gpu) = only_gpu.filter(|_| is_on_one_gpu && !placement.keeps_events) {
                    placement.gpus.insert(number, gpu);
                    continue;
                }
                let is_named = host.is_some() && device.pci_address.is_some();
                if !device.is_used
                    && (device.pci_address.is_none() || !is_named && layout.processes.len() > 1)
                {
                    continue;
                }
                // Numbers mean nothing across ranks: each may see its own GPU as the first.
                let local = (!is_named).then_some((process.rank, number));
                let key = (host, &device.pci_address, device.partition, local);
                let gpu = match known.get(&key) {
                    Some(&gpu) => gpu,
                    None => {
                        let gpu = writer.add(&Gpu {
                            host: host.clone(),
                            pci_address: device.pci_address.clone(),
                            partition: device.partition,
                            architecture: device.architecture.clone(),
                            name: device.name.clone(),
                        })?;
                        for (name, value) in &device.properties {
                            writer.add(&GpuProperty { gpu, name: name.clone(), value: *value })?;
                        }
                        *known.entry(key).or_insert(gpu)
                    }
                };
                placement.gpus.insert(number, gpu);
                only_gpu = only_gpu.or(device.is_used.then_some(gpu));
            }
        }
    }
    Ok(placements)
}

pub fn replay(
    writer: &mut Writer,
    layout: &Layout,
    hosts: &[Option<String>],
    series: &[(usize, Series)],
    spool: Spool,
) -> Result<()> {
    let placements = place(writer, layout, hosts)?;
    for (source, row) in series.iter().cloned() {
        let process = layout.process_of[source];
        let (host, rank) = (hosts[process].clone(), Some(layout.processes[process].rank));
        let gpu = row.gpu.and_then(|number| placements[source].gpus.get(&number).copied());
        writer.add(&Series { host, rank, process: Some(process as i64), gpu, ..row })?;
    }
    let mut totals: BTreeMap<(i64, i64), MpiTotal> = BTreeMap::new();
    let mut repeated = 0;
    spool.replay(|source, event| {
        let (placement, process) = (&placements[source], layout.process_of[source] as i64);
        let time = |time_ns| layout.time(source, time_ns);
        let gpu = |number: Option<i64>| placement.gpus.get(&number?).copied();
        match event {
            Event::Counter(row) => writer.add(&Counter {
                process,
                gpu: gpu(row.gpu),
                pass: placement.first_pass + row.pass,
                ..row
            }),
            Event::GpuOp(GpuOp { pass: Some(_), .. }) if !placement.keeps_counted => return Ok(()),
            Event::GpuOp(_) | Event::ApiCall(_) | Event::Region(_) if !placement.keeps_events => {
                repeated += 1;
                return Ok(());
            }
            Event::GpuOp(row) => {
                let pass = row.pass.map(|pass| placement.first_pass + pass);
                writer.add(&GpuOp { process, gpu: gpu(row.gpu), start_ns: time(row.start_ns), pass, ..row })
            }
            Event::ApiCall(row) => writer.add(&ApiCall { process, start_ns: time(row.start_ns), ..row }),
            Event::Region(row) => writer.add(&Region { process, start_ns: time(row.start_ns), ..row }),
            Event::MpiCall(row) => {
                let total = totals.entry((process, row.name)).or_insert(MpiTotal {
                    process,
                    name: row.name,
                    ..MpiTotal::default()
                });
                total.calls = total.calls.saturating_add(row.calls);
                total.duration_ns = total.duration_ns.saturating_add(row.duration_ns.unwrap_or(0));
                total.bytes_sent = total.bytes_sent.saturating_add(row.bytes_sent);
                total.bytes_received = total.bytes_received.saturating_add(row.bytes_received);
                writer.add(&MpiCall { process, start_ns: time(row.start_ns), ..row })
            }
            Event::MessageEnd(row) => writer.add(&MessageEnd { process, ..row }),
            Event::CollectivePart(row) => writer.add(&CollectivePart { process, ..row }),
            Event::Reading(row) => writer.add(&Reading { time_ns: time(row.time_ns), ..row }),
            Event::Gap(row) => writer.add(&Gap {
                process,
                start_ns: time(row.start_ns),
                end_ns: row.end_ns.map(time),
                ..row
            }),
        }
        .map(drop)
    })?;
    for total in totals.values() {
        writer.add(total)?;
    }
    if repeated > 0 {
        let message = format!(
            "the timeline shows one run of the program; {repeated} events of its other counter passes were left out"
        );
        writer.diagnose(Severity::Info, "passes_merged", None, Some(repeated), &message)?;
    }
    passes::join(writer, layout)
}
