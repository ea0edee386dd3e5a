//! What SDK 1.x knows of a GPU's counters.

use std::ffi::c_void;

use counters::{Catalogue, Counter};

use crate::abi::{CounterInfo, Status, array};
use crate::{Error, Gpu, Sdk, text};

impl Sdk {
    pub fn catalogue(&self, gpu: &Gpu) -> Result<Catalogue, Error> {
        unsafe extern "C" fn collect(_: u64, ids: *const u64, count: usize, all: *mut c_void) -> Status {
            // SAFETY: the SDK lends `count` ids, and `all` is the vector below.
            unsafe { (*all.cast::<Vec<u64>>()).extend(array(ids, count)) };
            0
        }
        let mut ids = Vec::<u64>::new();
        // SAFETY: the callback runs before the call returns.
        unsafe { self.api.iterate_agent_supported_counters(gpu.agent, collect, (&raw mut ids).cast()) }?;
        Ok(ids.into_iter().filter_map(|id| self.counter(id)).collect())
    }

    /// `None` for a constant.
    fn counter(&self, id: u64) -> Option<Counter> {
        // SAFETY: zeros are a valid `CounterInfo`, which the SDK fills with static C strings.
        unsafe {
            let mut info: CounterInfo = std::mem::zeroed();
            self.api.query_counter_info(id, 1, &mut info).ok()?;
            let [name, block, expression, description] =
                [info.name, info.block, info.expression, info.description].map(|field| text(field));
            (info.flags & 1 == 0).then_some(Counter { name, id, block, expression, description })
        }
    }

    /// Has the SDK accept a group of counters for a GPU, and returns its id for them.
    pub fn counter_config(&self, gpu: &Gpu, catalogue: &Catalogue, names: &[String]) -> Result<u64, Error> {
        let ids = Vec::from_iter(names.iter().filter_map(|name| Some(catalogue.get(name)?.id)));
        let mut config = 0;
        // SAFETY: the ids are there, and the output starts as zero, so that nothing is extended.
        unsafe { self.api.create_counter_config(gpu.agent, ids.as_ptr(), ids.len(), &mut config) }
            .map(|()| config)
    }

    /// The counter that a value belongs to, as one of its hardware instances.
    pub fn counter_of(&self, instance: u64) -> Option<u64> {
        let mut counter = 0;
        // SAFETY: an id to fill.
        unsafe { self.api.query_record_counter_id(instance, &mut counter) }.ok().map(|()| counter)
    }
}
