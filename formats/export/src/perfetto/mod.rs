//! A Perfetto trace: a process for each rank, with its threads, GPU queues and counters.

mod packets;
mod wire;

use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;

use self::packets::{Packets, Strings};
use self::wire::*;
use crate::source::Source;
use crate::timeline::{Curve, Kind, Span, Timeline, Tracks, draw};

/// What ui.perfetto.dev opens within a browser's memory, roughly.
const COMFORTABLE_BYTES: u64 = 500 << 20;

/// Both ends of each arrow. Perfetto points an arrow at whichever slice began later, so one to a
/// receive that was already waiting goes to a mark at that receive's end.
fn arrows(source: &Source) -> Result<String> {
    let sent = source.stage_messages(&["send_call", "recv_call"])?;
    Ok(format!(
        "WITH launched AS (
            SELECT o.id AS op, min(a.id) AS api FROM ops o JOIN apis a USING (process, correlation) GROUP BY ALL)
        SELECT 2 AS kind, send_call AS id, 2 * m.id + 1 AS flow, false AS is_at_end FROM {sent} m
        UNION ALL SELECT 2, recv_call, 2 * m.id + 1, c.start_ns <= send_ns FROM {sent} m JOIN calls c ON c.id = recv_call
        UNION ALL SELECT 1, api, 2 * op + 2, false FROM launched
        UNION ALL SELECT 3, op, 2 * op + 2, false FROM launched"
    ))
}

struct Trace<'a> {
    timeline: &'a Timeline<'a>,
    packets: Packets,
    /// Each process's track. Real pids and tids repeat across hosts, so tracks' uuids stand for them.
    processes: FxHashMap<i64, u64>,
    /// The text of each call site.
    places: FxHashMap<i64, u64>,
}

pub fn write(source: &Source, path: &Path) -> Result<()> {
    let timeline = &Timeline::new(source, 0)?;
    let (processes, places) = Default::default();
    let mut trace = Trace { timeline, packets: Packets::create(path)?, processes, places };
    trace.describe_processes()?;
    draw(timeline, &arrows(source)?, &mut trace)?;
    trace.plot_telemetry()?;
    trace.plot_counters()?;
    trace.packets.finish()?;
    if path.metadata()?.len() > COMFORTABLE_BYTES {
        source.note(
            "a browser may fail to open a trace this large; narrow it with --ranks, --from and --to".into(),
        );
    }
    Ok(())
}

impl Trace<'_> {
    fn describe_processes(&mut self) -> Result<()> {
        let mut processes = Vec::from_iter(&self.timeline.source.processes);
        processes.sort_by_key(|(_, process)| process.rank);
        for (&id, process) in processes {
            let labels = [process.host.clone(), process.pid.map(|pid| format!("pid {pid}"))];
            let process = Some(ProcessDescriptor {
                pid: self.packets.next_track() as i32,
                process_name: format!("rank {}", process.rank),
                process_labels: labels.into_iter().flatten().collect(),
            });
            self.processes.insert(id, self.packets.track(TrackDescriptor { process, ..Default::default() })?);
        }
        Ok(())
    }

    fn open_curve(&mut self, curve: Curve) -> Result<u64> {
        let (name, parent_uuid) = (curve.label(), self.processes[&curve.process]);
        let counter = Some(CounterDescriptor { unit_name: curve.unit });
        self.packets.track(TrackDescriptor { name, parent_uuid, counter, ..Default::default() })
    }

    fn plot(&mut self, track_uuid: u64, time_ns: i64, value: f64) -> Result<()> {
        let event = TrackEvent {
            r#type: COUNTER,
            track_uuid,
            double_counter_value: Some(value),
            ..Default::default()
        };
        self.packets.event(self.timeline.unsigned(time_ns), event)
    }

    fn plot_telemetry(&mut self) -> Result<()> {
        let mut track = 0;
        self.timeline.each_reading(|curve, time_ns, value| {
            track = curve.map_or(Ok(track), |curve| self.open_curve(curve))?;
            self.plot(track, time_ns, value)
        })
    }

    fn plot_counters(&mut self) -> Result<()> {
        let (source, mut current, mut track) = (self.timeline.source, None, 0);
        let sql = "SELECT o.process, o.gpu, m.name, o.start_ns, m.value
            FROM measurements m JOIN ops o ON o.id = m.op ORDER BY ALL";
        source.each(sql, |(key @ (process, gpu, name), time_ns, value)| {
            if current.replace(key) != Some(key) {
                track = self.open_curve(Curve {
                    process,
                    gpu,
                    name: source.name(name).into(),
                    unit: String::new(),
                })?;
            }
            self.plot(track, time_ns, value)
        })
    }

    fn arguments(&mut self, span: &Span) -> Vec<DebugAnnotation> {
        let (source, packets) = (self.timeline.source, &mut self.packets);
        let numbers = span.details().chain(span.launch(source));
        let mut arguments = Vec::from_iter(numbers.map(|(name, value)| DebugAnnotation {
            name_iid: packets.intern(Strings::ArgumentNames, name),
            int_value: Some(value),
            string_value_iid: 0,
        }));
        if let Some((id, site)) = span.call_site.zip(source.call_site(span.call_site)) {
            let string_value_iid = *self.places.entry(id).or_insert_with(|| {
                let line = site.file.as_ref().zip(site.line).map(|(file, line)| format!("{file}:{line}"));
                let parts = [site.function.clone(), line.or(site.module.clone())];
                packets.intern(
                    Strings::ArgumentValues,
                    &Vec::from_iter(parts.into_iter().flatten()).join(" at "),
                )
            });
            let name_iid = packets.intern(Strings::ArgumentNames, "call_site");
            arguments.push(DebugAnnotation { name_iid, int_value: None, string_value_iid });
        }
        arguments
    }
}

fn flows(arrows: &[(i64, bool)], at_end: bool) -> Vec<u64> {
    arrows.iter().filter(|(_, is_at_end)| *is_at_end == at_end).map(|(flow, _)| *flow as u64).collect()
}

impl Tracks for Trace<'_> {
    type Link = (i64, bool);
    type Lane = u64;

    fn open(&mut self, first: &Span, number: usize) -> Result<u64> {
        let (name, parent_uuid) = (first.track_name(), self.processes[&first.process]);
        if first.kind == Kind::GpuOp || number > 0 {
            return self.packets.track(TrackDescriptor { name, parent_uuid, ..Default::default() });
        }
        let (pid, tid) = (parent_uuid as i32, self.packets.next_track() as i32);
        let thread = Some(ThreadDescriptor { pid, tid, thread_name: name });
        self.packets.track(TrackDescriptor { thread, ..Default::default() })
    }

    fn begin(&mut self, &mut track_uuid: &mut u64, span: &Span, arrows: &[Self::Link]) -> Result<()> {
        let source = self.timeline.source;
        let event = TrackEvent {
            r#type: SLICE_BEGIN,
            track_uuid,
            name_iid: self.packets.intern(Strings::Names, source.name(span.name)),
            category_iid: Some(self.packets.intern(Strings::Categories, span.category(source))),
            debug_annotations: self.arguments(span),
            flow_ids: flows(arrows, false),
            double_counter_value: None,
        };
        self.packets.event(self.timeline.unsigned(span.start_ns), event)
    }

    fn end(&mut self, &mut track_uuid: &mut u64, _: &Span, end_ns: i64, arrows: &[Self::Link]) -> Result<()> {
        let (time_ns, flow_ids) = (self.timeline.unsigned(end_ns), flows(arrows, true));
        if !flow_ids.is_empty() {
            let name_iid = self.packets.intern(Strings::Names, "received");
            let category_iid = Some(self.packets.intern(Strings::Categories, "arrow"));
            let mark = TrackEvent {
                r#type: INSTANT,
                track_uuid,
                name_iid,
                category_iid,
                flow_ids,
                ..Default::default()
            };
            self.packets.event(time_ns, mark)?;
        }
        self.packets.event(time_ns, TrackEvent { r#type: SLICE_END, track_uuid, ..Default::default() })
    }

    fn close(&mut self, _: u64) -> Result<()> {
        Ok(())
    }
}
