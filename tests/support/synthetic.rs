//! A made-up stencil job of any size, for benchmarks and screenshots.
//!
//! In each step a rank packs, exchanges halos with four neighbours, computes, and joins an
//! allreduce: ten calls and four messages. Every time has noise, and one rank computes longer.

use schemas::{Writer, rows};
use std::path::Path;

const CALLS_PER_STEP: i64 = 10;
const RANKS_PER_HOST: i64 = 8;
const START_NS: i64 = 200_000_000;
const HALO_BYTES: i64 = 32_768;
const SAMPLE_NS: i64 = 10_101_010;

/// Functions, and the lines of `main` that call them.
const CALLS: [(&str, i64); 6] = [
    ("MPI_Init", 12),
    ("MPI_Irecv", 41),
    ("MPI_Isend", 44),
    ("MPI_Waitall", 46),
    ("MPI_Allreduce", 58),
    ("MPI_Finalize", 70),
];

#[derive(Clone, Copy)]
pub struct Stencil {
    pub ranks: i64,
    pub steps: i64,
}

/// A number below `limit` that depends only on the other arguments.
fn noise(rank: i64, step: i64, what: i64, limit: i64) -> i64 {
    let mut x = (rank << 40 ^ step << 8 ^ what) as u64;
    for _ in 0..2 {
        x = (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    (x >> 33) as i64 % limit
}

/// The ids that the rows refer to.
struct Ids {
    calls: Vec<(i64, i64)>,
    step: i64,
    compute: i64,
    spin: i64,
}

impl Stencil {
    /// How much longer the slow rank computes in each step.
    pub const DELAY_NS: i64 = 1_000_000;

    /// With at least this many calls in all.
    pub fn new(ranks: i64, calls: i64) -> Self {
        Self { ranks, steps: (calls - 1) / (ranks * CALLS_PER_STEP) + 1 }
    }

    pub fn calls(self) -> i64 {
        self.ranks * (self.steps * CALLS_PER_STEP + 2)
    }

    pub fn slow_rank(self) -> i64 {
        self.ranks * 5 / 8
    }

    /// Writes a finished store, with its derived tables.
    pub fn store(self, path: &Path) {
        let mut writer = Writer::create(path).unwrap();
        self.fill(&mut writer);
        analysis::derive(&mut writer).unwrap();
        writer.finish().unwrap();
    }

    /// Opposite directions differ in their lowest bit.
    fn neighbour(self, rank: i64, direction: i64) -> i64 {
        let distance = if direction < 2 { 1 } else { self.ranks.isqrt() };
        (rank + if direction % 2 == 0 { distance } else { -distance }).rem_euclid(self.ranks)
    }

    /// Times from the start of a step: when a rank makes its nth call, from 0 to 8.
    fn posts_ns(rank: i64, step: i64, nth: i64) -> i64 {
        200_000 + noise(rank, step, 0, 20_000) + 1_500 * nth + noise(rank, step, 1 + nth, 300)
    }

    fn has_halos_ns(self, rank: i64, step: i64) -> i64 {
        let sent = (0..4)
            .map(|direction| Self::posts_ns(self.neighbour(rank, direction), step, 4 + (direction ^ 1)));
        sent.fold(Self::posts_ns(rank, step, 8), i64::max) + 4_000 + noise(rank, step, 10, 3_000)
    }

    fn has_computed_ns(self, rank: i64, step: i64) -> i64 {
        let delay_ns = if rank == self.slow_rank() { Self::DELAY_NS } else { 0 };
        self.has_halos_ns(rank, step) + 2_000_000 + noise(rank, step, 11, 60_000) + delay_ns
    }

    /// Adds the events, as a merge would.
    pub fn fill(self, writer: &mut Writer) {
        let (command, source) = (Some("./stencil".into()), "synthetic".into());
        let id = "00000000-0000-4000-8000-000000000000".into();
        writer.add(&rows::Run { id, command, source, ..Default::default() }).unwrap();
        let (name, members) = (Some("MPI_COMM_WORLD".into()), Some(format!("0-{}", self.ranks - 1)));
        writer
            .add(&rows::Comm { world: Some(0), name, size: self.ranks, members, ..Default::default() })
            .unwrap();
        let site = |writer: &mut Writer, function: &str, line| {
            let (function, file) = (Some(function.into()), Some("stencil.c".into()));
            writer.add(&rows::CallSite { function, file, line: Some(line), ..Default::default() }).unwrap()
        };
        let calls = CALLS.map(|(name, line)| (writer.name(name).unwrap(), site(writer, "main", line))).into();
        let mut frame = |function, line, caller| {
            let call_site = site(writer, function, line);
            writer.add(&rows::Frame { caller, call_site }).unwrap()
        };
        let main = Some(frame("main", 50, None));
        let (compute, spin) = (frame("relax", 88, main), frame("MPI_Allreduce", 1, main));
        let ids = Ids { calls, step: writer.name("step").unwrap(), compute, spin };

        let mut starts_ns = vec![START_NS];
        for step in 0..self.steps {
            let last_ns = (0..self.ranks).map(|rank| self.has_computed_ns(rank, step)).max().unwrap();
            starts_ns.push(starts_ns[step as usize] + last_ns + 20_000);
        }
        (0..self.ranks).for_each(|rank| self.fill_rank(writer, &ids, rank, &starts_ns));
    }

    fn fill_rank(self, writer: &mut Writer, ids: &Ids, rank: i64, starts_ns: &[i64]) {
        let last_ns = starts_ns[self.steps as usize] + 50_000;
        let host = Some(format!("node{}", rank / RANKS_PER_HOST + 1));
        let (start_ns, end_ns, tid) = (Some(0), Some(last_ns + 1_000_000), 1000 + rank);
        let (exit_code, exit_signal) = (Some(0), None);
        writer
            .add(&rows::Rank {
                rank,
                host: host.clone(),
                start_ns,
                end_ns,
                exit_code,
                exit_signal,
                complete: true,
            })
            .unwrap();
        let process =
            rows::Process { world: Some(0), rank, host, pid: Some(tid), command: None, start_ns, end_ns };
        let process = writer.add(&process).unwrap();
        let mut totals = CALLS.map(|_| rows::MpiTotal { process, ..Default::default() });
        let mut call =
            |writer: &mut Writer, function: usize, (start_ns, end_ns): (i64, i64), more: rows::MpiCall| {
                let ((name, site), total) = (ids.calls[function], &mut totals[function]);
                (total.name, total.calls, total.duration_ns) =
                    (name, total.calls + 1, total.duration_ns + end_ns - start_ns);
                total.bytes_sent += more.bytes_sent;
                total.bytes_received += more.bytes_received;
                let (duration_ns, call_site) = (Some(end_ns - start_ns), Some(site));
                writer
                    .add(&rows::MpiCall {
                        process,
                        tid,
                        name,
                        start_ns,
                        duration_ns,
                        calls: 1,
                        call_site,
                        ..more
                    })
                    .unwrap()
            };
        call(writer, 0, (1_000_000, START_NS), Default::default());
        let mut time_ns = START_NS + noise(rank, 0, 12, SAMPLE_NS);
        for (step, &[begin_ns, next_ns]) in (0..).zip(starts_ns.array_windows()) {
            for nth in 0..8 {
                let (is_send, peer) = (nth >= 4, self.neighbour(rank, nth % 4));
                let tag = if is_send { nth % 4 } else { nth ^ 1 };
                let bytes_sent = if is_send { HALO_BYTES } else { 0 };
                let more = rows::MpiCall {
                    peer: Some(peer),
                    tag: Some(tag),
                    comm: Some(0),
                    bytes_sent,
                    ..Default::default()
                };
                let start_ns = begin_ns + Self::posts_ns(rank, step, nth);
                let span = (start_ns, start_ns + 300 + noise(rank, step, 20 + nth, 800));
                let posted_by = call(writer, 1 + usize::from(is_send), span, more);
                let (completed_after, bytes, ordinal) = (Some(8 - nth), HALO_BYTES, Some(step));
                let end = rows::MessageEnd {
                    process,
                    is_send,
                    posted_by,
                    completed_after,
                    comm: 0,
                    peer,
                    tag,
                    bytes,
                    ordinal,
                };
                writer.add(&end).unwrap();
            }
            let span = (begin_ns + Self::posts_ns(rank, step, 8), begin_ns + self.has_halos_ns(rank, step));
            call(writer, 3, span, rows::MpiCall { bytes_received: 4 * HALO_BYTES, ..Default::default() });
            let span = (begin_ns + self.has_computed_ns(rank, step), next_ns - noise(rank, step, 13, 5_000));
            let more =
                rows::MpiCall { comm: Some(0), bytes_sent: 8, bytes_received: 8, ..Default::default() };
            let posted_by = call(writer, 4, span, more);
            let part = rows::CollectivePart {
                process,
                posted_by,
                completed_after: Some(0),
                comm: 0,
                ordinal: Some(step),
            };
            writer.add(&part).unwrap();
            let duration_ns = Some(span.1 - begin_ns);
            writer
                .add(&rows::Region { process, tid, name: ids.step, start_ns: begin_ns, duration_ns })
                .unwrap();
            while time_ns < next_ns {
                let frame = if time_ns < span.0 { ids.compute } else { ids.spin };
                writer.add(&rows::Sample { process, tid, time_ns, weight_ns: SAMPLE_NS, frame }).unwrap();
                time_ns += SAMPLE_NS;
            }
        }
        call(writer, 5, (last_ns, last_ns + 900_000), Default::default());
        totals.iter().for_each(|total| _ = writer.add(total).unwrap());
    }
}
