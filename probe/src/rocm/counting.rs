//! Measures one group of counters on each dispatch.

use std::sync::{Mutex, OnceLock};

use counters::{Catalogue, Plan, Rotation};
use ring::gpu::{Counter, Event};
use rustc_hash::FxHashMap;
use sdk::abi::{CountedDispatch, CounterRecord, array};
use sdk::{Error, Gpu};

use super::{Tool, code, emit, report, tool};
use crate::runtime::{self, lock};

/// A group that the SDK has accepted.
struct Group {
    job: usize,
    pass: u32,
    config: u64,
}

/// What is measured on one GPU.
#[derive(Default)]
struct Device {
    groups: Vec<Group>,
    /// The keys of the counters' names, by the SDK's ids.
    names: FxHashMap<u64, u32>,
    kernels: Mutex<FxHashMap<u64, Rotation>>,
}

/// A GPU is planned for at its first dispatch: a rank sees many and uses few.
static DEVICES: OnceLock<Vec<OnceLock<Device>>> = OnceLock::new();

/// Tells whether anything is to be counted.
pub fn configure(tool: &Tool) -> Result<bool, Error> {
    let Some((_, gpu)) = tool.visible_gpus().next().filter(|_| !tool.settings.counters.jobs.is_empty())
    else {
        return Ok(false);
    };
    // The service makes kernels run one at a time, counted or not, so it stays off if it has no use.
    let catalogue = tool.sdk.catalogue(gpu)?;
    let is_uniform = tool.visible_gpus().all(|(_, other)| other.architecture() == gpu.architecture());
    if is_uniform && plan(tool, gpu, &catalogue, None).groups.is_empty() {
        return Ok(false);
    }
    DEVICES.get_or_init(|| tool.gpus.iter().map(|_| OnceLock::new()).collect());
    let context = tool.sdk.new_context()?;
    // SAFETY: the callbacks have the SDK's signatures.
    unsafe { tool.sdk.api.configure_callback_dispatch_counting_service(context, choose, 0, record, 0) }?;
    tool.sdk.start(context)?;
    let message = "counters make each GPU run one kernel at a time, counted or not, so waits and overlap differ \
                   from those of a run without them";
    runtime::diagnose("warning", "counters_serialise_kernels", 0, message);
    Ok(true)
}

fn plan(tool: &Tool, gpu: &Gpu, catalogue: &Catalogue, number: Option<u32>) -> Plan {
    let plan = Plan::new(&tool.settings.counters, catalogue, number);
    if !plan.unknown.is_empty() {
        let message = catalogue.explain_unknown(&plan.unknown, gpu.architecture());
        runtime::diagnose("warning", "counter_unknown", 0, &message);
    } else if plan.groups.is_empty() && number.is_none() {
        let message = format!("{} has none of the counters of that preset", gpu.architecture());
        runtime::diagnose("warning", "counter_unknown", 0, &message);
    }
    plan
}

fn prepare(tool: &Tool, number: usize) -> Result<Device, Error> {
    let gpu = &tool.gpus[number];
    let catalogue = tool.sdk.catalogue(gpu)?;
    let planned = plan(tool, gpu, &catalogue, Some(number as u32)).groups;
    let mut pending = Vec::from_iter(planned.iter().rev().map(|group| (group.job, &group.counters[..])));
    let mut device = Device::default();
    while let Some((job, names)) = pending.pop() {
        match tool.sdk.counter_config(gpu, &catalogue, names) {
            Ok(config) => {
                device.groups.push(Group { job, pass: device.groups.len() as u32, config });
                let counters = names.iter().filter_map(|name| catalogue.get(name));
                device
                    .names
                    .extend(counters.map(|counter| (counter.id, runtime::intern(counter.name.as_bytes()))));
            }
            // A GPU that is newer than our table of limits.
            Err(_) if names.len() > 1 => {
                let (first, second) = names.split_at(names.len() / 2);
                pending.extend([(job, second), (job, first)]);
            }
            Err(error) => report(&format!("the counter {}", names.concat()), Err(error)),
        }
    }
    Ok(device)
}

fn device(tool: &Tool, agent: u64) -> Option<&'static Device> {
    let number = usize::from(tool.device(agent));
    Some(DEVICES.get()?.get(number)?.get_or_init(|| {
        prepare(tool, number).unwrap_or_else(|error| {
            report("counters", Err(error));
            Device::default()
        })
    }))
}

unsafe extern "C" fn choose(dispatch: CountedDispatch, config: *mut u64, pass: *mut u64, _: usize) {
    let info = &dispatch.dispatch_info;
    let Some((tool, device)) = tool().and_then(|tool| Some((tool, device(tool, info.agent_id)?))) else {
        return;
    };
    let request = &tool.settings.counters;
    let start = || {
        code::define_kernel(info.kernel_id);
        let jobs = device.groups.iter().map(|group| group.job);
        Rotation::new(request, jobs, &code::demangled_name(tool, info.kernel_id), tool.settings.rank)
    };
    let turn = lock(&device.kernels).entry(info.kernel_id).or_insert_with(start).next(request);
    if let Some(group) = turn.and_then(|turn| device.groups.get(turn)).filter(|_| runtime::is_recording()) {
        // SAFETY: the SDK lends both for us to fill.
        unsafe { (*config, *pass) = (group.config, group.pass.into()) };
    }
}

unsafe extern "C" fn record(
    dispatch: CountedDispatch,
    values: *const CounterRecord,
    count: usize,
    pass: u64,
    _: usize,
) {
    let info = &dispatch.dispatch_info;
    let Some((tool, device)) = tool().and_then(|tool| Some((tool, device(tool, info.agent_id)?))) else {
        return;
    };
    let mut sums: FxHashMap<u32, f64> = FxHashMap::default();
    // SAFETY: the SDK lends `count` values.
    for value in unsafe { array(values, count) } {
        if let Some(&name) = tool.sdk.counter_of(value.id).and_then(|counter| device.names.get(&counter)) {
            *sums.entry(name).or_default() += value.counter_value;
        }
    }
    for (name, value) in sums {
        emit(Event::Counter(Counter {
            device: tool.device(info.agent_id),
            name,
            start_ns: dispatch.start_timestamp,
            end_ns: dispatch.end_timestamp,
            kernel: info.kernel_id as u32,
            dispatch: info.dispatch_id,
            pass: pass as u32,
            value,
        }));
    }
}
