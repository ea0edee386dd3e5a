//! Sums over the dispatches of one kernel, from which its metrics follow.
//!
//! A metric is the mean of its values on the dispatches that have all its counters, as in
//! rocprof-compute. Where counters rotate there may be no such dispatch. The metric is then that of
//! the typical dispatch, in which each counter has its mean count per work-item: groups that met
//! launches of different sizes stay comparable.

use crate::device::Device;
use crate::formula::{DURATION, Formula, Gap, Value};
use crate::model::Metric;

#[derive(Clone, Copy, Default)]
struct InputSum {
    total: f64,
    dispatches: f64,
    work_items: f64,
}

impl InputSum {
    fn add(&mut self, other: Self) {
        self.total += other.total;
        self.dispatches += other.dispatches;
        self.work_items += other.work_items;
    }
}

#[derive(Clone, Copy, Default)]
struct MetricSum {
    total: f64,
    dispatches: f64,
    note: Option<&'static str>,
    combined: bool,
}

impl MetricSum {
    fn add(&mut self, value: Value, dispatches: f64) {
        self.total += value.number * dispatches;
        self.dispatches += dispatches;
        self.note = self.note.or(value.note);
    }

    fn mean(&self) -> Option<Value> {
        (self.dispatches > 0.0).then(|| Value { number: self.total / self.dispatches, note: self.note })
    }

    fn value<'a>(&self, formula: &'a Formula, typical: &[f64]) -> Result<Value, Gap<'a>> {
        self.mean().map_or_else(|| formula.evaluate(typical), Ok)
    }

    fn is_combined(&self) -> bool {
        self.combined || self.dispatches == 0.0
    }
}

pub struct Tally {
    pub dispatches: u64,
    /// NaN once the size of a launch is unknown.
    work_items: f64,
    inputs: Vec<InputSum>,
    metrics: Vec<MetricSum>,
}

impl Tally {
    pub fn new(device: &Device) -> Self {
        Self {
            dispatches: 0,
            work_items: 0.0,
            inputs: vec![InputSum::default(); device.input_count()],
            metrics: vec![MetricSum::default(); device.metrics.len()],
        }
    }

    /// `inputs` are in the device's order, and NaN where not measured.
    pub fn add_dispatch(&mut self, device: &Device, inputs: &[f64], work_items: Option<f64>) {
        let work_items = work_items.filter(|&count| count > 0.0).unwrap_or(f64::NAN);
        self.dispatches += 1;
        self.work_items += work_items;
        for (index, (sum, &total)) in self.inputs.iter_mut().zip(inputs).enumerate() {
            if total.is_finite() && (index != DURATION || total > 0.0) {
                sum.add(InputSum { total, dispatches: 1.0, work_items });
            }
        }
        for (sum, metric) in self.metrics.iter_mut().zip(&device.metrics) {
            if let Ok(value) = metric.value.evaluate(inputs) {
                sum.add(value, 1.0);
            }
        }
    }

    /// Adds other dispatches of the same kernel.
    pub fn add_same(&mut self, other: &Self) {
        self.dispatches += other.dispatches;
        self.work_items += other.work_items;
        self.inputs.iter_mut().zip(&other.inputs).for_each(|(sum, other)| sum.add(*other));
        for (sum, other) in self.metrics.iter_mut().zip(&other.metrics) {
            if let Some(mean) = other.mean() {
                sum.add(mean, other.dispatches);
            }
        }
    }

    /// Adds another kernel, whose counters cannot stand in for those that this one lacks.
    pub fn add_other(&mut self, device: &Device, kernel: &Self) {
        let (typical, dispatches) = (kernel.typical(), kernel.dispatches as f64);
        self.dispatches += kernel.dispatches;
        self.work_items = f64::NAN;
        for (sum, input) in self.inputs.iter_mut().zip(&typical) {
            sum.add(InputSum { total: input * dispatches, dispatches, work_items: f64::NAN });
        }
        for ((sum, other), metric) in self.metrics.iter_mut().zip(&kernel.metrics).zip(&device.metrics) {
            if let Ok(value) = other.value(&metric.value, &typical) {
                sum.add(value, dispatches);
                sum.combined |= other.is_combined();
            }
        }
    }

    /// The inputs of the typical dispatch. One that was never measured comes out as 0/0, NaN.
    pub fn typical(&self) -> Vec<f64> {
        let size = self.work_items / self.dispatches as f64;
        let dispatches =
            |sum: &InputSum| if size.is_finite() { sum.work_items / size } else { sum.dispatches };
        self.inputs.iter().map(|sum| sum.total / dispatches(sum)).collect()
    }

    pub fn values(&self, device: &Device) -> Vec<Option<f64>> {
        let typical = self.typical();
        let sums = self.metrics.iter().zip(&device.metrics);
        sums.map(|(sum, metric)| sum.value(&metric.value, &typical).ok().map(|value| value.number)).collect()
    }

    pub fn metrics(&self, device: &Device) -> Vec<Metric> {
        let typical = self.typical();
        let results = self.metrics.iter().zip(&device.metrics).map(|(sum, metric)| {
            let result = sum.value(&metric.value, &typical);
            let value = result.ok().map(|value| value.number);
            Metric {
                metric: &metric.entry.id,
                name: &metric.entry.name,
                unit: &metric.entry.unit,
                value,
                peak: metric.peak,
                percent_of_peak: value.zip(metric.peak).map(|(value, peak)| 100.0 * value / peak),
                reason: result.err().map(|gap| device.explain(gap, &metric.value, &typical)),
                note: result.ok().and_then(|value| value.note),
                combined: value.is_some() && sum.is_combined(),
                spread: None,
            }
        });
        results.collect()
    }
}
