//! Turns the events of one location, a thread or a GPU's stream, into rows.

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use schemas::rows::{ApiCall, Counter, Gap, GpuOp, MpiCall, Reading};

use super::attributes::Attributes;
use super::definitions::{Definitions, Location, Region};
use super::mpi::Matcher;
use super::records::Event;
use crate::collect::{Collector, Note};
use crate::text::number::last_digits;

struct Open<'a> {
    id: u32,
    region: &'a Region,
    start_ns: i64,
    attributes: Attributes<'a>,
}

pub struct Track<'a> {
    definitions: &'a Definitions,
    location: &'a Location,
    source: usize,
    /// Its thread or queue.
    number: i64,
    stack: Vec<Open<'a>>,
    open_mpi_calls: usize,
    /// The messages and collectives of the MPI call in progress.
    communication: Vec<Event>,
    /// On a stream, the metrics that stand before an operation are its counters.
    counters: Vec<(i64, f64)>,
    series: FxHashMap<u32, i64>,
    call_sites: FxHashMap<u32, i64>,
    off_since_ns: Option<i64>,
}

impl<'a> Track<'a> {
    /// `place` is its place among the process's locations.
    pub fn new(definitions: &'a Definitions, location: &'a Location, source: usize, place: i64) -> Self {
        let name = location.name.split(" (").next().unwrap_or_default();
        let number = last_digits(name.as_bytes())
            .filter(|_| name.starts_with("thread ") || name.contains("queue "))
            .unwrap_or(place);
        let (stack, communication, counters, series, call_sites) = Default::default();
        Self {
            definitions,
            location,
            source,
            number,
            stack,
            communication,
            counters,
            series,
            call_sites,
            open_mpi_calls: 0,
            off_since_ns: None,
        }
    }

    pub fn event(
        &mut self,
        ticks: u64,
        event: Event,
        matcher: &mut Matcher,
        collector: &mut Collector,
    ) -> Result<()> {
        let time_ns = self.definitions.time_ns(ticks);
        match event {
            Event::Enter(id, values) => {
                let region = self
                    .definitions
                    .regions
                    .get(&id)
                    .with_context(|| format!("region {id} is not defined"))?;
                self.open_mpi_calls += usize::from(region.is_mpi);
                let attributes = Attributes { definitions: self.definitions, values };
                self.stack.push(Open { id, region, start_ns: time_ns, attributes });
            }
            Event::Leave(id) => match self.stack.iter().rev().take(1024).position(|open| open.id == id) {
                Some(depth) => {
                    let open = self.stack.remove(self.stack.len() - 1 - depth);
                    let duration_ns = collector.duration_ns(open.start_ns, time_ns);
                    self.close(open, Some(duration_ns), matcher, collector)?;
                }
                None => collector.note(Note::UnbalancedRegions, "without a start", 1),
            },
            Event::Metric(id, values) => self.metric(id, &values, time_ns, collector)?,
            Event::Measuring(false) => self.off_since_ns = self.off_since_ns.or(Some(time_ns)),
            Event::Measuring(true) => self.end_gap(Some(time_ns), collector)?,
            Event::Begin(words) => {
                let source = &mut collector.sources[self.source];
                source.command =
                    Some(Vec::from_iter(words.iter().map(|&word| self.definitions.text(word))).join(" "));
                source.span.cover(time_ns, time_ns);
            }
            Event::End(status) => {
                let source = &mut collector.sources[self.source];
                source.exit_code = Some(status).filter(|status| (0..256).contains(status));
                source.span.cover(time_ns, time_ns);
            }
            Event::Nothing => {}
            _ if self.open_mpi_calls > 0 => self.communication.push(event),
            _ => collector.note(Note::SkippedRecords, "MPI events outside any MPI function", 1),
        }
        Ok(())
    }

    fn end_gap(&mut self, end_ns: Option<i64>, collector: &mut Collector) -> Result<()> {
        let gap = self.off_since_ns.take().map(|start_ns| Gap { start_ns, end_ns, ..Gap::default() });
        gap.map_or(Ok(()), |gap| collector.add(self.source, gap))
    }

    fn metric(&mut self, id: u32, values: &[f64], time_ns: i64, collector: &mut Collector) -> Result<()> {
        let members = self
            .definitions
            .metric_members
            .get(&id)
            .with_context(|| format!("metric {id} is not defined"))?;
        for (member, value) in members.iter().zip(values) {
            let metric = self
                .definitions
                .metrics
                .get(member)
                .with_context(|| format!("metric {id} is not defined"))?;
            let value = value * metric.scale;
            if self.location.is_stream {
                // Those that stand before the end repeat them.
                if self.stack.is_empty() {
                    self.counters.push((collector.name(&metric.name)?, value));
                }
                continue;
            }
            let new =
                || collector.series(self.source, self.location.gpu, metric.name.clone(), metric.unit.clone());
            let series = *self.series.entry(*member).or_insert_with(new);
            collector.add(self.source, Reading { series, time_ns, value })?;
        }
        Ok(())
    }

    fn close(
        &mut self,
        open: Open,
        duration_ns: Option<i64>,
        matcher: &mut Matcher,
        collector: &mut Collector,
    ) -> Result<()> {
        let (Open { region, start_ns, attributes, .. }, tid) = (open, self.number);
        attributes.add_collectives(self.source, collector)?;
        if self.location.is_stream {
            let Some(duration_ns) = duration_ns else { return Ok(()) };
            let (gpu, queue) = (self.location.gpu, Some(self.number));
            let op = GpuOp { gpu, queue, start_ns, duration_ns, ..attributes.operation(collector)? };
            return self.operation(region, op, collector);
        }
        if !region.is_mpi {
            let (api, name) =
                (region.api.map(|api| collector.name(api)).transpose()?, collector.name(&region.name)?);
            return collector.call(
                self.source,
                api,
                ApiCall {
                    tid,
                    name,
                    start_ns,
                    duration_ns,
                    correlation: attributes.number("correlation"),
                    ..ApiCall::default()
                },
            );
        }
        // Only the outermost MPI call counts.
        self.open_mpi_calls -= 1;
        if self.open_mpi_calls > 0 {
            return Ok(());
        }
        let mut call = MpiCall {
            tid,
            start_ns,
            duration_ns,
            calls: 1,
            call_site: self.call_site(collector)?,
            ..MpiCall::default()
        };
        matcher.call(&mut call, self.communication.drain(..), collector)?;
        attributes.describe_call(&mut call, collector)?;
        collector.mpi_call(self.source, &region.name, call)
    }

    /// The function of the program that made the call, at the line where it begins.
    fn call_site(&mut self, collector: &mut Collector) -> Result<Option<i64>> {
        let Some(Open { id, region, .. }) = self.stack.iter().rfind(|open| open.region.is_own) else {
            return Ok(None);
        };
        if !self.call_sites.contains_key(id) {
            self.call_sites.insert(
                *id,
                collector.call_site(Some(region.name.clone()), region.file.clone(), region.line)?,
            );
        }
        Ok(Some(self.call_sites[id]))
    }

    fn operation(&mut self, region: &Region, op: GpuOp, collector: &mut Collector) -> Result<()> {
        let GpuOp { gpu, duration_ns, .. } = op;
        if region.is_transfer {
            let is_fill =
                ["fill", "memset"].iter().any(|word| region.name.to_ascii_lowercase().contains(word));
            return collector.transfer(self.source, if is_fill { "fill" } else { "copy" }, &region.name, op);
        }
        if region.name == "COMPUTE IDLE" {
            return Ok(());
        }
        let (kernel, dispatch) = (
            collector.kernel_name(region.name.as_bytes())?,
            op.dispatch.unwrap_or(collector.sources[self.source].dispatches),
        );
        for (name, value) in self.counters.drain(..) {
            let duration_ns = Some(duration_ns);
            collector.add(
                self.source,
                Counter {
                    gpu,
                    dispatch,
                    kernel: kernel.name,
                    name,
                    value,
                    duration_ns,
                    ..Counter::default()
                },
            )?;
        }
        collector.kernel(self.source, kernel, GpuOp { dispatch: Some(dispatch), ..op })
    }

    pub fn finish(mut self, matcher: &mut Matcher, collector: &mut Collector) -> Result<()> {
        while let Some(open) = self.stack.pop() {
            collector.note(Note::UnbalancedRegions, &open.region.name, 1);
            self.close(open, None, matcher, collector)?;
        }
        self.end_gap(None, collector)
    }
}
