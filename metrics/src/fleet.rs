//! Sorts a run's GPUs into models: those of one model share formulas, peaks and ceilings.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use schemas::Store;
use schemas::rows::{Gpu, GpuProperty};

use crate::Options;
use crate::catalog::{self, Catalog};
use crate::device::Device;
use crate::model::GpuModel;

pub struct Fleet {
    /// The first stands for a GPU of which nothing is known.
    pub devices: Vec<Device>,
    device_of_gpu: Vec<usize>,
}

#[derive(Default)]
struct Draft {
    model: GpuModel,
    /// The measured ceilings of its GPUs, which differ a little.
    ceilings: BTreeMap<String, Vec<f64>>,
}

impl Fleet {
    pub fn read(store: &Store, options: &Options) -> Result<Self> {
        let catalog = Catalog::get()?;
        let overrides = checked_properties(catalog, options)?;
        let gpus = store.table::<Gpu>()?;
        let mut properties = vec![BTreeMap::new(); gpus.len()];
        store.scan(|_, GpuProperty { gpu, name, value }| {
            // rocprof-compute writes 0 for a clock that it cannot read.
            if let Some(known) = known_name(catalog, &name).filter(|_| value > 0.0 && value.is_finite())
                && let Some(properties) = properties.get_mut(gpu as usize)
            {
                properties.insert(known.to_owned(), value);
            }
            Ok(())
        })?;

        let mut drafts = vec![Draft::default()];
        let mut device_of_gpu = Vec::new();
        for (id, (gpu, all)) in (0..).zip(gpus.into_iter().zip(properties)) {
            let (properties, ceilings): (BTreeMap<_, _>, _) =
                all.into_iter().partition(|(name, _)| catalog.common.properties.contains(name));
            let model =
                GpuModel { ids: Vec::new(), architecture: gpu.architecture, name: gpu.name, properties };
            let is_same = |draft: &Draft| {
                let known = &draft.model;
                (&known.architecture, &known.name, &known.properties)
                    == (&model.architecture, &model.name, &model.properties)
            };
            let index = drafts.iter().position(is_same).unwrap_or_else(|| {
                drafts.push(Draft { model, ..Draft::default() });
                drafts.len() - 1
            });
            drafts[index].model.ids.push(id);
            for (name, value) in ceilings {
                drafts[index].ceilings.entry(name).or_default().push(value);
            }
            device_of_gpu.push(index);
        }

        let devices = drafts.into_iter().map(|Draft { mut model, ceilings }| {
            let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
            model.properties.extend(ceilings.into_iter().map(|(name, values)| (name, mean(values))));
            if overrides.contains_key("max_mclk") || overrides.contains_key("num_hbm_channels") {
                model.properties.remove("hbm_bw");
            }
            model.properties.extend(overrides.clone());
            model.architecture = options.architecture.clone().or(model.architecture);
            Device::new(catalog, model)
        });
        Ok(Self { devices: devices.collect(), device_of_gpu })
    }

    /// The index in `devices` of a GPU's model.
    pub fn device_of(&self, gpu: Option<i64>) -> usize {
        gpu.and_then(|gpu| self.device_of_gpu.get(gpu as usize)).copied().unwrap_or(0)
    }
}

fn known_name(catalog: &'static Catalog, name: &str) -> Option<&'static str> {
    catalog.property_names().find(|known| known.eq_ignore_ascii_case(name))
}

fn checked_properties(catalog: &'static Catalog, options: &Options) -> Result<BTreeMap<String, f64>> {
    if let Some(name) = options.architecture.as_ref().filter(|name| catalog.architecture(name).is_none()) {
        let known: Vec<_> = catalog::architectures().collect();
        bail!("there are no formulas for {name:?}; use one of {}", known.join(", "));
    }
    let check = |(name, value): &(String, f64)| match known_name(catalog, name) {
        Some(known) if *value > 0.0 && value.is_finite() => Ok((known.to_owned(), *value)),
        Some(known) => bail!("{known} cannot be {value}; give a number above 0"),
        None => {
            let known: Vec<_> = catalog.property_names().collect();
            bail!("a GPU has no property {name:?}; use one of {}", known.join(", "))
        }
    };
    options.properties.iter().map(check).collect()
}
