//! One GPU's sensors in amdgpu's sysfs. A file that is missing or unreadable loses only its reading.

use std::fs;
use std::path::{Path, PathBuf};

use ring::sample::Metric;

use super::metrics_table::{self, Throttle};
use crate::procfs;

pub struct Sensors {
    device: PathBuf,
    hwmon: PathBuf,
    /// The hot spot, which is what throttles, else the edge. MI300 has no `temp1`.
    temperature: Option<String>,
    memory_temperature: Option<String>,
    throttle: Option<Throttle>,
}

impl Sensors {
    /// `device` is a folder such as `/sys/class/drm/renderD128/device`.
    pub fn new(device: &Path) -> Self {
        let mut monitors = fs::read_dir(device.join("hwmon")).into_iter().flatten().flatten();
        let hwmon = monitors.next().map_or_else(|| device.join("hwmon"), |entry| entry.path());
        let labelled = |label: &str| {
            let has_label =
                |n: &u32| procfs::text(hwmon.join(format!("temp{n}_label"))).as_deref() == Some(label);
            (1..=3).find(has_label).map(|n| format!("temp{n}_input"))
        };
        let temperature = labelled("junction").or_else(|| labelled("edge"));
        let memory_temperature = labelled("mem");
        Self { device: device.into(), hwmon, temperature, memory_temperature, throttle: None }
    }

    pub fn read(&mut self) -> Vec<(Metric, f64)> {
        let table = fs::read(self.device.join("gpu_metrics")).ok();
        let table = table.and_then(|bytes| metrics_table::parse(&bytes)).unwrap_or_default();
        let throttled =
            throttled_percent(std::mem::replace(&mut self.throttle, table.throttle), table.throttle);
        let device = |name: &str| procfs::number::<i64>(self.device.join(name)).map(|value| value as f64);
        let hwmon = |name: &str, per_unit: f64| {
            procfs::number::<i64>(self.hwmon.join(name)).map(|value| value as f64 / per_unit)
        };
        let celsius = |name: &Option<String>| hwmon(name.as_ref()?, 1e3);
        let power_w = hwmon("power1_average", 1e6).or_else(|| hwmon("power1_input", 1e6));
        let values = [
            (Metric::GpuBusy, device("gpu_busy_percent").or(table.busy_percent)),
            (Metric::GpuMemoryBusy, device("mem_busy_percent")),
            (Metric::GpuVramUsed, device("mem_info_vram_used")),
            (Metric::GpuPower, power_w.or(table.power_w)),
            (Metric::GpuEnergy, table.energy_j),
            (Metric::GpuTemperature, celsius(&self.temperature).or(table.temperature_c)),
            (Metric::GpuMemoryTemperature, celsius(&self.memory_temperature)),
            (Metric::GpuClock, hwmon("freq1_input", 1e6).or(table.clock_mhz)),
            (Metric::GpuMemoryClock, hwmon("freq2_input", 1e6).or(table.memory_clock_mhz)),
            (Metric::GpuThrottled, throttled),
        ];
        values.into_iter().filter_map(|(metric, value)| Some((metric, value?))).collect()
    }
}

/// The share of the time between two tables for which the tightest limit was in force.
fn throttled_percent(before: Option<Throttle>, now: Option<Throttle>) -> Option<f64> {
    match (before, now?) {
        (_, Throttle::Now(throttled)) => Some(if throttled { 100.0 } else { 0.0 }),
        (
            Some(Throttle::Residency { cycles: start, limits: earlier }),
            Throttle::Residency { cycles, limits },
        ) => {
            let limited = limits.iter().zip(earlier).map(|(now, earlier)| now.wrapping_sub(earlier)).max()?;
            let cycles = cycles.wrapping_sub(start);
            (cycles > 0 && limited <= cycles).then(|| 100.0 * f64::from(limited) / f64::from(cycles))
        }
        _ => None,
    }
}
