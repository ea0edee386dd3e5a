//! Tables of dispatches and their counters: wide, with a column for each counter, or long, with a row.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::rows::{Counter, GpuOp};

use super::traces::ShapeColumns;
use super::{Output, Owner};
use crate::collect::{Collector, Note};
use crate::text::table::{Header, Table, key};

/// The columns of a wide table that are not counters.
const DESCRIPTIVE: &str = "accumvgpr agentid archvgpr beginns completens correlationid dispatchid dispatchns durationns \
    endns endtimestamp fbar gpuid grd gridsize guid index kernelid kernelname lds ldsperworkgroup node obj pid processid \
    queueid queueindex scr scratchperworkitem sgpr sig starttimestamp streamid threadid tid unnamed vgpr wavesize wgr \
    workgroupsize xccindex";

/// `SQ_ACCUM_PREV_HIRES` adds up whichever of these was measured with it.
const LEVELS: [&str; 5] =
    ["SQ_IFETCH_LEVEL", "SQ_INST_LEVEL_LDS", "SQ_INST_LEVEL_SMEM", "SQ_INST_LEVEL_VMEM", "SQ_LEVEL_WAVES"];
const ACCUMULATOR: &str = "SQ_ACCUM_PREV_HIRES";

/// What a table that supplements others leaves out.
#[derive(Default)]
pub struct Supplement {
    /// The counters that they have.
    pub counters: BTreeSet<i64>,
    pub omits_dispatches: bool,
    pub omits_durations: bool,
}

/// A hardware counter's name in the tools' own letter case. Derived ones such as `L2CacheHit` are kept.
fn counter_name(text: &str) -> String {
    let name = text.replace(' ', "_");
    if name.split_once('_').is_none_or(|(block, _)| block.len() > 5) {
        return name;
    }
    let upper = name.to_ascii_uppercase();
    let lowered = ["_SUM", "_AVR", "_MIN", "_MAX"]
        .iter()
        .find_map(|ending| Some(format!("{}{}", upper.strip_suffix(ending)?, ending.to_ascii_lowercase())));
    lowered.unwrap_or(upper)
}

/// The counters of a wide table, with their columns.
fn counter_columns(header: &Header) -> Vec<(usize, String)> {
    let names = Vec::from_iter(header.names.iter().map(|name| counter_name(name)));
    let all: HashSet<&str> = names.iter().map(String::as_str).collect();
    let only_level =
        <[_; 1]>::try_from(Vec::from_iter(LEVELS.iter().filter(|level| all.contains(**level)))).ok();
    let (mut columns, mut taken, mut last_level) = (Vec::new(), HashSet::new(), None);
    for (at, name) in names.iter().enumerate() {
        // Joining the passes gives a column that several have a number: `obj_3`, `SQ_WAVES_12`.
        let repeated = name
            .rsplit_once(['_', '.'])
            .filter(|(base, number)| number.parse::<u32>().is_ok() && all.contains(base));
        let base = repeated.map_or(&**name, |(base, _)| base);
        let key = key(base);
        if key.is_empty()
            || DESCRIPTIVE
                .split(' ')
                .any(|known| known == key.trim_end_matches(|digit: char| digit.is_ascii_digit()))
        {
            continue;
        }
        last_level = LEVELS.iter().find(|level| **level == base).or(last_level);
        let name = match only_level.map(|[level]| level).or(last_level) {
            Some(level) if base == ACCUMULATOR => format!("{level}_ACCUM"),
            _ if repeated.is_some() => continue,
            _ => name.clone(),
        };
        if taken.insert(name.clone()) {
            columns.push((at, name));
        }
    }
    columns
}

/// The dispatch that the last rows were about.
#[derive(Default)]
struct Current {
    source: usize,
    start_ns: Option<i64>,
    row: Counter,
    values: Vec<(i64, f64)>,
}

struct Reader<'a> {
    supplement: &'a Supplement,
    current: Option<Current>,
    /// Which pass measured a counter, in a table that holds several.
    passes: Option<(FxHashMap<i64, i64>, i64)>,
    /// A bit for each dispatch that was added, by source.
    added: FxHashMap<(usize, i64), u64>,
}

impl Reader<'_> {
    fn flush(&mut self, collector: &mut Collector) -> Result<()> {
        let Some(Current { source, mut row, mut values, .. }) = self.current.take() else { return Ok(()) };
        // Older versions give each instance of a counter a row.
        values.sort_by_key(|&(name, _)| name);
        for instances in values.chunk_by(|a, b| a.0 == b.0) {
            (row.name, row.value) = (instances[0].0, instances.iter().map(|(_, value)| value).sum());
            if let Some((passes, count)) = &mut self.passes {
                let first =
                    *passes.entry(values[0].0).or_insert_with(|| std::mem::replace(count, *count + 1));
                row.pass = *passes.entry(row.name).or_insert(first);
            }
            collector.add(source, row.clone())?;
        }
        Ok(())
    }

    fn is_new(&mut self, source: usize, dispatch: i64) -> bool {
        let (word, bit) = (self.added.entry((source, dispatch >> 6)).or_default(), 1 << (dispatch & 63));
        std::mem::replace(word, *word | bit) & bit == 0
    }
}

pub fn read(
    table: &mut Table,
    output: &mut Output,
    collector: &mut Collector,
    supplement: &Supplement,
) -> Result<()> {
    let header = &table.header;
    let is_long = header.has("countername") || header.has("countervalue");
    let (mut counter, mut value, mut columns) = (None, None, Vec::new());
    if is_long {
        (counter, value) = (
            table.require("Counter_Name", &["countername"])?,
            table.require("Counter_Value", &["countervalue"])?,
        );
    } else {
        for (at, name) in counter_columns(header) {
            columns.push((Some(at), collector.name(name)?));
        }
    }
    let has_counters = is_long || !columns.is_empty();
    columns.retain(|(_, name)| !supplement.counters.contains(name));
    let name = table.require("Kernel_Name", &["kernelname"])?;
    let dispatch = table.require("Dispatch_ID", &["dispatchid", "index"])?;
    let mut times = [header.find(&["starttimestamp", "beginns"]), header.find(&["endtimestamp", "endns"])];
    if times != [None, None] {
        times = [
            table.require("Start_Timestamp", &["starttimestamp", "beginns"])?,
            table.require("End_Timestamp", &["endtimestamp", "endns"])?,
        ];
    }
    let (owner, shape) = (Owner::find(header), ShapeColumns::find(header));
    let (agent, queue, correlation) =
        (header.find(&["agentid", "gpuid"]), header.find(&["queueid"]), header.find(&["correlationid"]));
    // A table with no process column joins several runs.
    let passes = (is_long && owner.pid.is_none()).then(Default::default);
    let mut reader = Reader { supplement, current: None, passes, added: FxHashMap::default() };
    let mut long_names: FxHashMap<Vec<u8>, i64> = FxHashMap::default();
    let mut values = Vec::new();
    let mut numeric = Vec::from_iter(header.names.iter().map(|name| name.contains('_')));

    while table.advance()? {
        values.clear();
        let mut remarks = Vec::new();
        for &(column, name) in &columns {
            // A column that someone added: it begins with text, and is not named as hardware counters are.
            if !numeric[column.unwrap_or(0)] && table.is_text(column) {
                remarks.push(column);
            } else {
                values.extend(table.float(column)?.map(|value| (name, value)));
            }
            numeric[column.unwrap_or(0)] |= !table.bytes(column).is_empty();
        }
        for column in remarks {
            columns.retain(|(other, _)| *other != column);
            collector.note(
                Note::SkippedRecords,
                &format!("the column {}", table.header.names[column.unwrap_or(0)]),
                1,
            );
        }
        if is_long {
            let name = match long_names.get(table.bytes(counter)) {
                Some(&name) => name,
                None => *long_names
                    .entry(table.bytes(counter).to_owned())
                    .or_insert(collector.name(counter_name(&table.text(counter)))?),
            };
            values.extend(
                table
                    .float(value)?
                    .filter(|_| !supplement.counters.contains(&name))
                    .map(|value| (name, value)),
            );
        }
        if values.is_empty() && supplement.omits_dispatches {
            continue;
        }
        let source = output.source(table, owner, collector)?;
        let (number, interval) = (table.present(dispatch, table.integer(dispatch)?)?, table.interval(times)?);
        let (kernel, gpu) = (collector.kernel_name(table.name(name)?)?, output.agent(table.bytes(agent)));
        let start_ns = interval.map(|(start_ns, _)| start_ns);
        let continues = |last: &&mut Current| {
            (last.source, last.start_ns, last.row.dispatch, last.row.kernel, last.row.gpu)
                == (source, start_ns, number, kernel.name, gpu)
        };
        if let Some(current) = reader.current.as_mut().filter(|_| is_long).filter(continues) {
            current.values.append(&mut values);
            continue;
        }
        reader.flush(collector)?;
        let duration_ns = interval.map(|(start_ns, end_ns)| collector.duration_ns(start_ns, end_ns));
        if let Some((start_ns, duration_ns)) = start_ns.zip(duration_ns)
            && !reader.supplement.omits_dispatches
            && (!is_long || reader.is_new(source, number))
        {
            let op = GpuOp {
                gpu,
                queue: table.integer(queue)?,
                start_ns,
                duration_ns,
                dispatch: Some(number),
                correlation: table.integer(correlation)?.filter(|&number| number > 0),
                shape: shape.read(table, collector)?,
                pass: has_counters.then_some(0),
                ..GpuOp::default()
            };
            collector.kernel(source, kernel, op)?;
        }
        let duration_ns = duration_ns.filter(|_| !supplement.omits_durations);
        let row = Counter { gpu, dispatch: number, kernel: kernel.name, duration_ns, ..Counter::default() };
        reader.current = Some(Current { source, start_ns, row, values: std::mem::take(&mut values) });
    }
    reader.flush(collector)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counters(line: &str) -> String {
        let names = Vec::from_iter(line.split(',').map(str::to_owned));
        let header = Header { keys: names.iter().map(|name| key(name)).collect(), names };
        Vec::from_iter(counter_columns(&header).into_iter().map(|(_, name)| name)).join(",")
    }

    #[test]
    fn leftovers_of_the_join_are_no_counters() {
        let line = "Kernel_Name,obj,sq_waves,obj_1,SQ_WAVES_1,SQ_WAVES_LT_64,Kernel_ID_2,TCC_HIT[3],TCC_HIT_SUM,L2CacheHit";
        assert_eq!(counters(line), "SQ_WAVES,SQ_WAVES_LT_64,TCC_HIT[3],TCC_HIT_sum,L2CacheHit");
    }

    #[test]
    fn an_accumulator_takes_the_name_of_its_level() {
        assert_eq!(counters("SQ_ACCUM_PREV_HIRES,SQ_LEVEL_WAVES"), "SQ_LEVEL_WAVES_ACCUM,SQ_LEVEL_WAVES");
        assert_eq!(
            counters("SQ_IFETCH_LEVEL,SQ_ACCUM_PREV_HIRES,SQ_LEVEL_WAVES,SQ_ACCUM_PREV_HIRES_7"),
            "SQ_IFETCH_LEVEL,SQ_IFETCH_LEVEL_ACCUM,SQ_LEVEL_WAVES,SQ_LEVEL_WAVES_ACCUM"
        );
    }
}
