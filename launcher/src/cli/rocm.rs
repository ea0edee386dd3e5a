//! ROCm's part of `record`, under rocprofv3's names.

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use counters::{Filter, Iterations};
use sdk::{PcSampling, Settings, ThreadTrace, Traces};

use super::counters::Selection;
use super::values::bytes;

const TRACING: &str = "ROCm tracing";
const EXPERIMENTAL: &str = "ROCm, experimental";

/// Declares the switches that rocprofv3 lets one write as `--NAME` or `--NAME=no`.
macro_rules! switches {
    ($($(#[$attribute:meta])* $name:ident,)*) => {
        #[derive(clap::Args, Debug)]
        #[command(about = None, long_about = None)]
        struct Switches {$(
            $(#[$attribute])*
            #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
            #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = TRACING)]
            $name: Option<bool>,
        )*}
    };
}

switches! {
    /// Trace HSA calls too
    hsa_trace,
    /// Trace HIP calls [default: true]
    #[arg(alias = "hip-runtime-trace")]
    hip_trace,
    /// Trace kernels [default: true]
    kernel_trace,
    /// Trace copies [default: true]
    memory_copy_trace,
    /// Trace allocations [default: true]
    memory_allocation_trace,
    /// Trace RCCL calls [default: true]
    rccl_trace,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
enum Method {
    #[value(name = "host_trap", alias = "host-trap")]
    HostTrap,
    Stochastic,
}

#[derive(clap::Args, Debug)]
#[group(id = "rocm")]
#[command(about = None, long_about = None)]
pub struct Options {
    /// Leave ROCm alone: do not load its profiler
    #[arg(long, help_heading = TRACING)]
    no_rocm: bool,

    /// Trace everything, HSA calls included
    #[arg(short, long, help_heading = TRACING)]
    sys_trace: bool,

    /// What is traced by default, as are ROCTx ranges
    #[arg(short, long, alias = "marker-trace", help_heading = TRACING, hide_short_help = true)]
    runtime_trace: bool,

    #[command(flatten)]
    switches: Switches,

    #[command(flatten)]
    counters: Selection,

    /// Sample where the GPU's wavefronts are
    #[arg(long, alias = "pc-sampling-beta-enabled", help_heading = EXPERIMENTAL)]
    pc_sampling: bool,

    /// By the driver, or on MI300 and later by the hardware [default: host_trap]
    #[arg(long, value_name = "METHOD", help_heading = EXPERIMENTAL, hide_short_help = true)]
    pc_sampling_method: Option<Method>,

    /// The interval's unit, which follows from the method
    #[arg(long, value_name = "UNIT", value_parser = ["time", "cycles"], help_heading = EXPERIMENTAL, hide_short_help = true)]
    pc_sampling_unit: Option<String>,

    /// Microseconds for host_trap [default: 10000], or cycles for stochastic [default: 16777216]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(help_heading = EXPERIMENTAL, hide_short_help = true)]
    pc_sampling_interval: Option<u64>,

    /// Keep a thread trace (SQTT) of each kernel's first dispatch, or of those that the filters choose
    #[arg(long, aliases = ["advanced-thread-trace", "thread-trace"], help_heading = EXPERIMENTAL)]
    att: bool,

    /// The CU to trace
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u64).range(..16))]
    #[arg(help_heading = EXPERIMENTAL, hide_short_help = true)]
    att_target_cu: u64,

    /// The shader engines to trace
    #[arg(long, value_name = "MASK", default_value = "0x1", value_parser = mask)]
    #[arg(help_heading = EXPERIMENTAL, hide_short_help = true)]
    att_shader_engine_mask: u64,

    /// The SIMDs to trace
    #[arg(long, value_name = "MASK", default_value = "0xF", value_parser = mask)]
    #[arg(help_heading = EXPERIMENTAL, hide_short_help = true)]
    att_simd_select: u64,

    /// The GPU's buffer for a trace
    #[arg(long, value_name = "SIZE", default_value = "96M", value_parser = trace_buffer)]
    #[arg(help_heading = EXPERIMENTAL, hide_short_help = true)]
    att_buffer_size: u64,
}

fn mask(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
    number.map_err(|_| "write a number like 5 or 0xF".into())
}

fn trace_buffer(text: &str) -> Result<u64, String> {
    let size = mask(text).or_else(|_| bytes(text))?;
    (1 << 20..=2 << 30).contains(&size).then_some(size).ok_or("the buffer is between 1M and 2G".into())
}

impl Options {
    /// What the probe is to do, and what the user should hear about the input file.
    pub fn settings(&self) -> Result<(Settings, Option<String>)> {
        let mut input = self.counters.read()?;
        let (switches, filter) = (&self.switches, self.counters.filter());
        let asks_for_hsa =
            ["hsa_trace", "hsa_core_trace", "hsa_amd_trace", "sys_trace"].map(|key| input.traces.remove(key));
        let default =
            ["hip", "hip_runtime", "kernel", "memory_copy", "memory_allocation", "rccl", "marker", "runtime"];
        input.traces.retain(|key| !default.contains(&key.trim_end_matches("_trace")));
        let settings = Settings {
            is_enabled: !self.no_rocm,
            rank: 0,
            traces: Traces {
                hip: switches.hip_trace.unwrap_or(true),
                hsa: switches.hsa_trace.unwrap_or(self.sys_trace || asks_for_hsa.contains(&true)),
                kernels: switches.kernel_trace.unwrap_or(true),
                copies: switches.memory_copy_trace.unwrap_or(true),
                allocations: switches.memory_allocation_trace.unwrap_or(true),
                rccl: switches.rccl_trace.unwrap_or(true),
            },
            pc_sampling: self.pc_sampling()?,
            thread_trace: self.att.then(|| ThreadTrace {
                parameters: [
                    self.att_target_cu,
                    self.att_shader_engine_mask,
                    self.att_buffer_size,
                    self.att_simd_select,
                ],
                filter: filter.or(&Filter { iterations: Some(Iterations::first()), ..Filter::default() }),
            }),
            counters: std::mem::take(&mut input.request),
        };
        let is_counting = !settings.counters.jobs.is_empty();
        ensure!(
            [is_counting, settings.pc_sampling.is_some(), self.att].iter().filter(|&&is_on| is_on).count()
                <= 1,
            "counters, PC sampling and thread trace need the same hardware; record each in a run of its own"
        );
        ensure!(
            is_counting || self.att || filter == Filter::default(),
            "the kernel filters choose what --pmc, -i or --att measures, and none is given; the trace holds every kernel"
        );
        ensure!(
            !self.no_rocm || !settings.wants_hardware(),
            "--no-rocm leaves nothing to measure on the GPU; drop it"
        );
        Ok((settings, input.note()))
    }

    fn pc_sampling(&self) -> Result<Option<PcSampling>> {
        let in_cycles = self.pc_sampling_unit.as_ref().map(|unit| unit == "cycles");
        let by_hardware = self.pc_sampling_method.map(|method| method == Method::Stochastic);
        let is_stochastic = by_hardware.or(in_cycles).unwrap_or(false);
        ensure!(
            in_cycles != Some(!is_stochastic),
            "host_trap sampling counts in time, and stochastic in cycles"
        );
        let interval = self.pc_sampling_interval.unwrap_or(if is_stochastic { 1 << 24 } else { 10_000 });
        ensure!(
            !is_stochastic || interval.is_power_of_two(),
            "a stochastic --pc-sampling-interval is a power of two"
        );
        let is_on =
            self.pc_sampling || by_hardware.or(in_cycles).is_some() || self.pc_sampling_interval.is_some();
        Ok(is_on.then_some(PcSampling { is_stochastic, interval }))
    }
}
