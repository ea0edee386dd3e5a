//! Streams a run's counters into tallies, holding one kernel's at a time.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::Store;

use crate::fleet::Fleet;
use crate::formula::DURATION;
use crate::spread::median;
use crate::tally::Tally;

/// What was counted of one kernel on one model of GPU.
#[derive(Default)]
pub struct Counted {
    pub ranks: BTreeMap<i64, Tally>,
    /// The sum and the number of each counter's values, by the id of its name.
    pub counters: FxHashMap<i64, (f64, u64)>,
}

/// Kernel, rank, GPU, process and dispatch.
type Key = (i64, i64, Option<i64>, i64, i64);

/// The rows of one dispatch, in order of pass.
#[derive(Default)]
struct Dispatch {
    key: Key,
    work_items: Option<f64>,
    durations_ns: Vec<f64>,
    values: Vec<(i64, f64)>,
}

struct Scanner<'a> {
    fleet: &'a Fleet,
    /// For each model, the input that a counter feeds.
    inputs: Vec<FxHashMap<i64, usize>>,
    dispatch: Dispatch,
    kernel: BTreeMap<usize, Counted>,
}

impl Scanner<'_> {
    fn end_dispatch(&mut self) {
        let Dispatch { key: (_, rank, gpu, ..), work_items, durations_ns, values } = &mut self.dispatch;
        if values.is_empty() {
            return;
        }
        let index = self.fleet.device_of(*gpu);
        let (device, counted) = (&self.fleet.devices[index], self.kernel.entry(index).or_default());
        let mut inputs = vec![f64::NAN; device.input_count()];
        // As rocprof-compute does where each pass has a duration of its own.
        if !durations_ns.is_empty() {
            durations_ns.sort_by(f64::total_cmp);
            inputs[DURATION] = median(durations_ns);
        }
        // Of a counter that several passes have, the first pass counts.
        values.sort_by_key(|&(name, _)| name);
        values.dedup_by_key(|&mut (name, _)| name);
        for (name, value) in values.drain(..) {
            if let Some(&input) = self.inputs[index].get(&name) {
                inputs[input] = value;
            }
            let (sum, count) = counted.counters.entry(name).or_default();
            (*sum, *count) = (*sum + value, *count + 1);
        }
        durations_ns.clear();
        counted.ranks.entry(*rank).or_insert_with(|| Tally::new(device)).add_dispatch(
            device,
            &inputs,
            *work_items,
        );
    }
}

/// Gives `visit` each kernel's id with what was counted on each model of GPU.
pub fn each_kernel(
    store: &Store,
    selection: &str,
    fleet: &Fleet,
    names: &FxHashMap<i64, String>,
    mut visit: impl FnMut(i64, usize, Counted) -> Result<()>,
) -> Result<()> {
    let inputs = fleet
        .devices
        .iter()
        .map(|device| names.iter().filter_map(|(&id, name)| Some((id, device.input(name)?))).collect());
    let mut scanner =
        Scanner { fleet, inputs: inputs.collect(), dispatch: Dispatch::default(), kernel: BTreeMap::new() };
    let mut end_kernel = |scanner: &mut Scanner| {
        let kernel = scanner.dispatch.key.0;
        std::mem::take(&mut scanner.kernel)
            .into_iter()
            .try_for_each(|(device, counted)| visit(kernel, device, counted))
    };
    let sql = format!(
        "{selection} SELECT kernel, rank, gpu, process, dispatch, name, value, duration_ns, work_items
        FROM measured WHERE isfinite(value) ORDER BY kernel, rank, gpu, process, dispatch, pass"
    );
    store.each(
        &sql,
        &[],
        |(key, name, value, duration_ns, work_items): (Key, i64, f64, Option<f64>, _)| {
            if key != scanner.dispatch.key {
                scanner.end_dispatch();
                if key.0 != scanner.dispatch.key.0 {
                    end_kernel(&mut scanner)?;
                }
            }
            let dispatch = &mut scanner.dispatch;
            (dispatch.key, dispatch.work_items) = (key, work_items);
            dispatch.durations_ns.extend(duration_ns);
            dispatch.values.push((name, value));
            Ok(())
        },
    )?;
    scanner.end_dispatch();
    end_kernel(&mut scanner)
}
