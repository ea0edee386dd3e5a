//! Experimental: samples of where the GPU's wavefronts are.

use std::ffi::c_void;

use ring::gpu::{Event, PcSample};
use sdk::abi::{self, Header, PcSamplingConfiguration, Status, array, sized};
use sdk::{Error, Gpu, PcSampling};

use super::{Tool, buffers, emit, tool};
use crate::runtime;

const METHOD_STOCHASTIC: u32 = 1;
const METHOD_HOST_TRAP: u32 = 2;
const UNIT_CYCLES: u32 = 2;
const UNIT_TIME: u32 = 3;

/// Returns the buffers to flush: one for each GPU, since a sample does not name its own.
pub fn configure(tool: &Tool) -> Result<Vec<u64>, Error> {
    let Some(PcSampling { is_stochastic, interval }) = tool.settings.pc_sampling else {
        return Ok(Vec::new());
    };
    let (method, unit) =
        if is_stochastic { (METHOD_STOCHASTIC, UNIT_CYCLES) } else { (METHOD_HOST_TRAP, UNIT_TIME) };
    let (context, mut buffers) = (tool.sdk.new_context()?, Vec::new());
    for (device, gpu) in tool.visible_gpus() {
        let offer = offers(tool, gpu)?.into_iter().find(|offer| (offer.method, offer.unit) == (method, unit));
        let Some(offer) = offer else {
            let message = format!("{} does not offer this --pc-sampling-method now", gpu.architecture());
            runtime::diagnose("warning", "pc_sampling_unavailable", 0, &message);
            continue;
        };
        // A GPU that another rank is sampling offers only that rank's interval.
        let granted = interval.max(offer.min_interval).min(offer.max_interval);
        if granted != interval {
            let message = format!("the GPU samples at an interval of {granted}, not {interval}");
            runtime::diagnose("info", "pc_sampling_interval", 0, &message);
        }
        let buffer = buffers::create_for(tool, context, on_samples, device)?;
        // SAFETY: the ids are the SDK's own.
        unsafe {
            tool.sdk.api.configure_pc_sampling_service(context, gpu.agent, method, unit, granted, buffer, 0)
        }?;
        buffers.push(buffer);
    }
    if !buffers.is_empty() {
        tool.sdk.start(context)?;
    }
    Ok(buffers)
}

fn offers(tool: &Tool, gpu: &Gpu) -> Result<Vec<PcSamplingConfiguration>, Error> {
    unsafe extern "C" fn collect(
        offers: *const PcSamplingConfiguration,
        count: usize,
        all: *mut c_void,
    ) -> Status {
        // SAFETY: the SDK lends `count` offers, and `all` is the vector below.
        unsafe { (*all.cast::<Vec<PcSamplingConfiguration>>()).extend(array(offers, count)) };
        0
    }
    let mut offers = Vec::<PcSamplingConfiguration>::new();
    // SAFETY: the callback runs before the call returns.
    unsafe {
        tool.sdk.api.query_pc_sampling_agent_configurations(gpu.agent, collect, (&raw mut offers).cast())
    }?;
    Ok(offers)
}

unsafe extern "C" fn on_samples(
    _: u64,
    _: u64,
    headers: *const *const Header,
    count: usize,
    device: usize,
    dropped: u64,
) {
    if tool().is_none() {
        return;
    }
    // SAFETY: the SDK lends the headers, whose kinds say what their payloads are.
    unsafe {
        for header in array(headers, count).iter().filter_map(|header| header.as_ref()) {
            match (header.category, header.kind) {
                (abi::CATEGORY_PC_SAMPLING, abi::SAMPLE_HOST_TRAP) => {
                    add::<1, 0>(device, sized(header.payload))
                }
                (abi::CATEGORY_PC_SAMPLING, abi::SAMPLE_STOCHASTIC) => {
                    add::<2, 2>(device, sized(header.payload))
                }
                _ => {}
            }
        }
    }
    buffers::report_drops("PC samples", dropped);
}

fn add<const HEAD: usize, const MIDDLE: usize>(device: usize, sample: Option<&abi::PcSample<HEAD, MIDDLE>>) {
    if let Some(sample) = sample {
        emit(Event::PcSample(PcSample {
            device: device as u16,
            time_ns: sample.timestamp,
            dispatch: sample.dispatch_id,
            code_object: sample.pc[0],
            code_offset: sample.pc[1],
            exec_mask: sample.exec_mask,
        }));
    }
}
