//! A model of GPU, with the formulas of its architecture bound to its properties.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::catalog::{Architecture, Catalog, Formulas, MetricEntry, RoofEntry};
use crate::expression::Expression;
use crate::formula::{DURATION, Formula, Gap};
use crate::model::GpuModel;

pub struct BoundMetric {
    pub entry: &'static MetricEntry,
    pub value: Formula,
    pub peak: Option<f64>,
    /// The properties from which the peak follows, as `name=value`.
    pub basis: String,
}

pub struct BoundRoof {
    pub entry: &'static RoofEntry,
    pub amount: Formula,
    pub ceiling: Option<f64>,
    pub measured: bool,
    /// As a metric's; empty for a measured ceiling.
    pub basis: String,
}

pub struct Device {
    pub model: GpuModel,
    pub metrics: Vec<BoundMetric>,
    pub roofs: Vec<BoundRoof>,
    has_formulas: bool,
    inputs: Inputs,
}

/// The duration and the counters that the formulas read, numbered.
struct Inputs {
    names: Vec<String>,
    by_key: FxHashMap<String, usize>,
}

/// Tools spell one counter in several ways: with or without `_sum`, `TCC_EA_` or `TCC_EA0_`.
fn counter_key(name: &str) -> String {
    let name = name.trim().to_ascii_uppercase();
    name.strip_suffix("_SUM").unwrap_or(&name).replace("TCC_EA0_", "TCC_EA_")
}

struct Binder<'a> {
    catalog: &'static Catalog,
    architecture: Option<&'static Architecture>,
    properties: &'a BTreeMap<String, f64>,
    inputs: Inputs,
    /// The properties that were read for the latest peak.
    basis: Vec<String>,
}

impl Binder<'_> {
    fn formulas(&mut self, formulas: &Formulas) -> Formula {
        match &formulas.0[..] {
            [only] => self.expression(only),
            several => Formula::FirstOf(several.iter().map(|choice| self.expression(choice)).collect()),
        }
    }

    fn peak(&mut self, formulas: &Formulas) -> (Option<f64>, String) {
        self.basis.clear();
        (self.formulas(formulas).evaluate(&[]).ok().map(|value| value.number), self.basis.join(", "))
    }

    fn expression(&mut self, expression: &Expression) -> Formula {
        match expression {
            Expression::Number(number) => Formula::Number(*number),
            Expression::Name(name) => self.name(name),
            Expression::Apply(operator, sides) => {
                Formula::Apply(*operator, Box::new(sides.each_ref().map(|side| self.expression(side))))
            }
        }
    }

    fn name(&mut self, name: &str) -> Formula {
        let known = self.basis.len();
        let bound = self.meaning(name);
        if self.catalog.common.properties.iter().any(|property| property == name) {
            // Giving a property replaces those from which it follows.
            self.basis.truncate(known);
            let value = bound.evaluate(&[]).map(|value| (value.number * 10.0).round() / 10.0);
            self.basis.extend(value.map(|value| format!("{name}={value}")));
        }
        bound
    }

    fn meaning(&mut self, name: &str) -> Formula {
        if name == "duration_ns" {
            return Formula::Input(DURATION);
        }
        if name.starts_with(|c: char| c.is_ascii_uppercase()) {
            let Inputs { names, by_key } = &mut self.inputs;
            return Formula::Input(*by_key.entry(counter_key(name)).or_insert_with(|| {
                names.push(name.to_owned());
                names.len() - 1
            }));
        }
        if let Some(number) = self.properties.get(name) {
            return Formula::Number(*number);
        }
        let (common, own) = (&self.catalog.common, self.architecture);
        let bound = match own.and_then(|own| own.define.get(name)).or_else(|| common.define.get(name)) {
            Some(formulas) => self.formulas(formulas),
            None if common.properties.iter().any(|property| property == name) => {
                Formula::Unknown(name.into())
            }
            None => Formula::Undefined,
        };
        match own.and_then(|own| own.note.get(name)) {
            Some(note) => Formula::Noted(note, Box::new(bound)),
            None => bound,
        }
    }
}

impl Device {
    pub fn new(catalog: &'static Catalog, mut model: GpuModel) -> Self {
        let architecture = model.architecture.as_deref().and_then(|name| catalog.architecture(name));
        let product = model.name.as_deref().unwrap_or_default().to_ascii_uppercase();
        for (key, properties) in architecture.iter().flat_map(|architecture| &architecture.product) {
            for (name, value) in properties.iter().filter(|_| product.contains(key)) {
                model.properties.entry(name.clone()).or_insert(*value);
            }
        }
        let inputs = Inputs { names: vec!["duration_ns".into()], by_key: FxHashMap::default() };
        let mut binder =
            Binder { catalog, architecture, properties: &model.properties, inputs, basis: Vec::new() };
        let mut metrics = Vec::new();
        for entry in &catalog.common.metric {
            let (peak, basis) = entry.peak.as_ref().map(|peak| binder.peak(peak)).unwrap_or_default();
            metrics.push(BoundMetric { entry, value: binder.formulas(&entry.value), peak, basis });
        }
        let mut roofs = Vec::new();
        for entry in &catalog.common.roof {
            let amount = binder.formulas(&entry.amount);
            let measured = model.properties.get(&entry.measured).copied();
            let (ceiling, basis) =
                if measured.is_some() { (measured, String::new()) } else { binder.peak(&entry.peak) };
            if amount.evaluate(&[]) != Err(Gap::Undefined) {
                roofs.push(BoundRoof { entry, amount, ceiling, measured: measured.is_some(), basis });
            }
        }
        let inputs = binder.inputs;
        Self { model, metrics, roofs, has_formulas: architecture.is_some(), inputs }
    }

    pub fn input_count(&self) -> usize {
        self.inputs.names.len()
    }

    /// The counter's place among the inputs, if a formula reads it.
    pub fn input(&self, counter: &str) -> Option<usize> {
        self.inputs.by_key.get(&counter_key(counter)).copied()
    }

    /// Says why `formula` has no value on `inputs`.
    pub fn explain(&self, gap: Gap<'_>, formula: &Formula, inputs: &[f64]) -> String {
        match (gap, &self.model.architecture) {
            (Gap::ZeroDivisor, _) => "the events that it is measured against were counted 0 times".into(),
            (Gap::NoDuration, _) => "the kernel's duration is zero or unknown".into(),
            (Gap::Unknown(name), _) => {
                format!("the GPU's {name} is not recorded; give it with --gpu-spec {name}=VALUE")
            }
            (Gap::NoCounter, _) => {
                let mut missing = Vec::new();
                formula.missing_counters(inputs, &mut missing);
                let names: Vec<_> = missing.iter().map(|&index| &*self.inputs.names[index]).collect();
                format!("not collected: {}", names.join(", "))
            }
            (Gap::Undefined, Some(name)) if self.has_formulas => format!("{name} has no counter for it"),
            (Gap::Undefined, Some(name)) => format!("there is no formula for {name}"),
            (Gap::Undefined, None) => "the GPU's architecture is not recorded; give it with --arch".into(),
        }
    }
}
