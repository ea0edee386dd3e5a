//! Replays the run on a network that costs nothing, for POP's serialisation and transfer.
//!
//! Every stretch keeps its length and every call takes no time, but a call still cannot end before
//! its partner has begun, nor an all-to-all collective before all its members have.

use crate::spans::Cover;
use crate::trace::Trace;
use rustc_hash::FxHashMap;

const UNREACHED: u32 = u32::MAX;
/// Unreached, and some lane is parked on it.
const AWAITED: u32 = u32::MAX - 1;

#[derive(Clone, Copy)]
struct Cursor {
    node: u32,
    time_ns: i64,
    /// It has arrived at `node`, and has been parked there.
    has_arrived: bool,
}

struct Replay<'a> {
    trace: &'a Trace,
    cover: &'a Cover,
    /// When each node begins, in units of `1 << unit_bits` nanoseconds so as to take 4 bytes.
    starts: Vec<u32>,
    unit_bits: u32,
    cursors: Vec<Cursor>,
    runnable: Vec<usize>,
    /// Lanes, by the node that they wait for.
    parked: FxHashMap<u32, Vec<usize>>,
    /// The lanes that have come to a collective, by the node of its last member.
    gathered: FxHashMap<u32, Vec<usize>>,
}

/// When each lane's last call would begin, from the start of `cover`.
pub(crate) fn ideal_ends_ns(trace: &Trace, cover: &Cover) -> Vec<i64> {
    let mut replay = Replay {
        trace,
        cover,
        starts: vec![UNREACHED; trace.node_count()],
        unit_bits: ((cover.span.1 - cover.span.0).max(1).ilog2() + 1).saturating_sub(31),
        cursors: Vec::from_iter(trace.lanes.iter().map(|lane| Cursor {
            node: lane.nodes.start,
            time_ns: 0,
            has_arrived: false,
        })),
        runnable: (0..trace.lanes.len()).filter(|&lane| trace.lanes[lane].tid.is_some()).collect(),
        parked: FxHashMap::default(),
        gathered: FxHashMap::default(),
    };
    loop {
        while let Some(lane) = replay.runnable.pop() {
            replay.run(lane);
        }
        // Calls that seem to wait for each other, as equal or skewed times can make them: let all go on.
        let stuck = replay.parked.drain().chain(replay.gathered.drain());
        replay.runnable.extend(stuck.flat_map(|(_, lanes)| lanes));
        replay.runnable.sort_unstable();
        if replay.runnable.is_empty() {
            return replay.cursors.iter().map(|cursor| cursor.time_ns).collect();
        }
    }
}

impl Replay<'_> {
    fn run(&mut self, lane: usize) {
        let trace = self.trace;
        let process = trace.lanes[lane].process;
        let mut cursor = self.cursors[lane];
        while cursor.node < trace.lanes[lane].nodes.end {
            let node = cursor.node;
            if !cursor.has_arrived {
                cursor.time_ns += self.cover.within_ns(process, trace.before(lane, node));
                cursor.has_arrived = true;
                self.cursors[lane] = cursor;
                self.reach(node, cursor.time_ns);
                // A call that never returned was not moving data.
                if trace.kind(node).is_unfinished {
                    cursor.time_ns +=
                        self.cover.within_ns(process, (trace.start_ns(node), trace.end_ns(node)));
                }
                match self.leave_ns(lane, node) {
                    Some(time_ns) => cursor.time_ns = cursor.time_ns.max(time_ns),
                    None => return,
                }
            }
            (cursor.node, cursor.has_arrived) = (node + 1, false);
        }
        self.cursors[lane] = cursor;
    }

    fn reach(&mut self, node: u32, time_ns: i64) {
        let units = (time_ns >> self.unit_bits).min((AWAITED - 1).into()) as u32;
        if std::mem::replace(&mut self.starts[node as usize], units) == AWAITED {
            let lanes = self.parked.remove(&node).unwrap_or_default();
            self.release(&lanes, time_ns);
        }
    }

    fn release(&mut self, lanes: &[usize], time_ns: i64) {
        for &lane in lanes {
            self.cursors[lane].time_ns = self.cursors[lane].time_ns.max(time_ns);
        }
        self.runnable.extend(lanes);
    }

    /// The earliest that a lane may leave a node; `None` if it is parked until that is known.
    fn leave_ns(&mut self, lane: usize, node: u32) -> Option<i64> {
        let trace = self.trace;
        let Some(partner) = trace.partner(node) else { return Some(0) };
        if let Some(comm) = trace.synchronises(node).and_then(|comm| trace.comms.get(comm as usize)) {
            let lanes = self.gathered.entry(partner).or_default();
            lanes.push(lane);
            if lanes.len() as i64 >= comm.size {
                let lanes = self.gathered.remove(&partner).unwrap_or_default();
                let time_ns = lanes.iter().map(|&lane| self.cursors[lane].time_ns).max().unwrap_or(0);
                self.release(&lanes, time_ns);
            }
            return None;
        }
        match self.starts[partner as usize] {
            _ if trace.start_ns(partner) > trace.end_ns(node) => Some(0),
            UNREACHED | AWAITED => {
                self.starts[partner as usize] = AWAITED;
                self.parked.entry(partner).or_default().push(lane);
                None
            }
            units => Some(i64::from(units) << self.unit_bits),
        }
    }
}
