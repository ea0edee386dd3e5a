//! Makes a store from a drawing: one line for each rank, and one character for each millisecond.
//!
//! | Character | Meaning |
//! |---|---|
//! | `.` | outside MPI |
//! | `A`, `a` | a send and a receive with tag A; the nth send of a letter goes to its nth receive |
//! | `#`, `\|` | an allreduce and a barrier |
//! | `>`, `<` | a broadcast from rank 0 and a reduction to it |
//! | `%` | an allreduce among the ranks that have one |
//! | `?`, `!` | a probe, and polls that find nothing |
//!
//! A repeated character is one longer call.

use rocprof_dist_analysis::{Analysis, Scope, derive, report};
use schemas::{Store, Writer, rows};
use std::collections::BTreeMap;

pub const MS: i64 = 1_000_000;

#[derive(Default)]
pub struct Drawing {
    pub lines: Vec<String>,
    /// By rank; ranks beyond it are on the host `node`.
    pub hosts: Vec<&'static str>,
    /// The order in which the ranks' events arrive; their own if empty.
    pub order: Vec<usize>,
    /// Calls that were dropped, by rank and start.
    pub dropped: Vec<(usize, i64)>,
    /// The last calls of these ranks never return.
    pub stuck: Vec<usize>,
}

pub struct Drawn {
    pub store: Store,
    _folder: tempfile::TempDir,
}

pub fn drawing(lines: &[&str]) -> Drawing {
    Drawing { lines: lines.iter().map(|line| line.to_string()).collect(), ..Drawing::default() }
}

pub fn draw(lines: &[&str]) -> Drawn {
    drawing(lines).with(|_| {})
}

/// Symbol, start and length.
fn calls(line: &str) -> Vec<(u8, i64, i64)> {
    let mut end = 0;
    let runs = line.as_bytes().chunk_by(|a, b| a == b).map(|run| {
        end += run.len() as i64;
        (run[0], end - run.len() as i64, run.len() as i64)
    });
    runs.filter(|run| run.0 != b'.').collect()
}

impl Drawing {
    /// `more` adds other rows. Processes are numbered in order of arrival.
    pub fn with(&self, more: impl FnOnce(&mut Writer)) -> Drawn {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("profile.duckdb");
        let mut writer = Writer::create(&path).unwrap();
        let ranks = 0..self.lines.len();
        for symbol in ["", "%"] {
            let members: job::Ranks = ranks
                .clone()
                .filter(|&rank| self.lines[rank].contains(symbol))
                .map(|rank| rank as u32)
                .collect();
            let (size, members) = (members.iter().count() as i64, Some(members.to_string()));
            writer.add(&rows::Comm { size, members, ..Default::default() }).unwrap();
        }
        let order = if self.order.is_empty() { ranks.collect() } else { self.order.clone() };
        order.into_iter().for_each(|rank| self.add_rank(&mut writer, rank));
        more(&mut writer);
        derive(&mut writer).unwrap();
        writer.finish().unwrap();
        Drawn { store: Store::open(&path).unwrap(), _folder: folder }
    }

    fn add_rank(&self, writer: &mut Writer, rank: usize) {
        let (line, is_stuck) = (&self.lines[rank], self.stuck.contains(&rank));
        let (host, end_ns) =
            (Some(self.hosts.get(rank).unwrap_or(&"node").to_string()), Some(line.len() as i64 * MS));
        let process = rows::Process { world: Some(0), rank: rank as i64, host, end_ns, ..Default::default() };
        let process = writer.add(&process).unwrap();
        writer
            .add(&rows::MpiWindow { process, start_ns: Some(0), end_ns: end_ns.filter(|_| !is_stuck) })
            .unwrap();
        let mut counts = BTreeMap::new();
        for (symbol, start, length) in calls(line) {
            let comm = i64::from(symbol == b'%');
            let count = counts
                .entry(if symbol.is_ascii_alphabetic() || b"?!".contains(&symbol) {
                    symbol
                } else {
                    comm as u8
                })
                .or_insert(0);
            let ordinal = Some(std::mem::replace(count, *count + 1));
            if self.dropped.contains(&(rank, start)) {
                continue;
            }
            let name = match symbol {
                b'#' | b'%' => "MPI_Allreduce",
                b'|' => "MPI_Barrier",
                b'>' => "MPI_Bcast",
                b'<' => "MPI_Reduce",
                b'?' => "MPI_Probe",
                b'!' => "MPI_Iprobe",
                b'A'..=b'Z' => "MPI_Send",
                _ => "MPI_Recv",
            };
            let is_message = symbol.is_ascii_alphabetic();
            let peer =
                self.lines.iter().position(|line| is_message && line.as_bytes().contains(&(symbol ^ 32)));
            let (peer, has_returned) =
                (peer.map(|peer| peer as i64), !is_stuck || start + length < line.len() as i64);
            let call = rows::MpiCall {
                process,
                name: writer.name(name).unwrap(),
                start_ns: start * MS,
                duration_ns: has_returned.then_some(length * MS),
                calls: 1,
                peer,
                root: b"<>".contains(&symbol).then_some(0),
                comm: Some(comm),
                ..Default::default()
            };
            let (posted_by, completed_after) = (writer.add(&call).unwrap(), Some(0));
            if !has_returned || b"?!".contains(&symbol) {
                continue;
            }
            if let Some(peer) = peer {
                let (is_send, tag) = (symbol.is_ascii_uppercase(), (symbol | 32).into());
                let end = rows::MessageEnd {
                    process,
                    is_send,
                    posted_by,
                    completed_after,
                    comm,
                    peer,
                    tag,
                    bytes: 8,
                    ordinal,
                };
                writer.add(&end).unwrap();
            } else {
                writer
                    .add(&rows::CollectivePart { process, posted_by, completed_after, comm, ordinal })
                    .unwrap();
            }
        }
    }
}

impl Drawn {
    pub fn report(&self) -> Analysis {
        report(&self.store, &Scope::default()).unwrap()
    }

    /// Rank, kind, milliseconds and late rank, in order of time.
    pub fn waits(&self) -> Vec<String> {
        self.texts("SELECT concat_ws(' ', rank, kind, wait_ns // 1000000, late_rank) FROM waits ORDER BY start_ns, rank")
    }

    /// Rank, kind, start and end.
    pub fn path(&self) -> Vec<String> {
        self.texts("SELECT concat_ws(' ', rank, kind, start_ns // 1000000, end_ns // 1000000) FROM critical_path ORDER BY start_ns")
    }

    pub fn texts(&self, sql: &str) -> Vec<String> {
        self.store.all(sql, &[]).unwrap()
    }

    /// The milliseconds of waiting that each rank caused.
    pub fn caused(&self) -> Vec<f64> {
        self.report().ranks.iter().map(|rank| rank.caused_ns as f64 / MS as f64).collect()
    }
}
