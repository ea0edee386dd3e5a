//! Traces in Chrome's event format: PyTorch's and rocprof's.

mod comms;
pub mod kineto;
pub mod rocprof;

use anyhow::Result;

use crate::text::json::Json;
use crate::text::number::last_digits;

/// The fields that every event has. One is used for all of a file's events, to keep its buffers.
#[derive(Default)]
struct Event {
    phase: u8,
    category: Vec<u8>,
    name: Vec<u8>,
    pid: Option<i64>,
    tid: Option<i64>,
    start_ns: Option<i64>,
    duration_ns: Option<i64>,
}

impl Event {
    /// Reads the next event. `argument` is called with the key of each of its arguments.
    fn read(
        &mut self,
        json: &mut Json,
        mut argument: impl FnMut(&mut Json, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.category.clear();
        self.name.clear();
        (self.phase, self.pid, self.tid, self.start_ns, self.duration_ns) = Default::default();
        json.object(|json, key| {
            match key {
                b"ph" => self.phase = json.text()?.first().copied().unwrap_or(0),
                b"cat" => json.text_into(&mut self.category)?,
                b"name" => json.text_into(&mut self.name)?,
                b"pid" => self.pid = last_digits(json.text()?),
                b"tid" => self.tid = last_digits(json.text()?),
                b"ts" => self.start_ns = json.time_ns(3)?,
                b"dur" => self.duration_ns = json.time_ns(3)?,
                b"args" if json.peek()? == b'{' => json.object(&mut argument)?,
                _ => json.skip()?,
            }
            Ok(())
        })
    }

    /// The start and the end of a complete event.
    fn interval(&self, json: &Json) -> Result<(i64, i64)> {
        let interval = || Some((self.start_ns?, self.start_ns?.checked_add(self.duration_ns?)?));
        interval().ok_or_else(|| {
            json.error("the event that ends here has no usable `ts` and `dur`; the trace is damaged")
        })
    }
}
