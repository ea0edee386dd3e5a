use super::*;
use crate::core::{Gap, InProgress, Totals};
use crate::memory::Writer;
use crate::{Record, clock, mpi, region};

#[derive(Default)]
struct Kept {
    records: Vec<(u32, Record)>,
    blobs: Vec<(u16, Vec<u8>)>,
}

impl Sink for Kept {
    fn records(&mut self, _: u32, tid: u32, records: &[Record]) {
        self.records.extend(records.iter().map(|record| (tid, *record)));
    }

    fn blob(&mut self, _: u32, kind: u16, _: u64, bytes: &[u8]) {
        self.blobs.push((kind, bytes.to_vec()));
    }
}

impl Kept {
    fn last(&self, kind: u16) -> &[u8] {
        &self.blobs.iter().rfind(|blob| blob.0 == kind).unwrap().1
    }
}

fn small(lossless: bool) -> (Host, Memory) {
    let host = Host::create(Options { buffer_bytes: 256 << 10, lossless, paused: false }).unwrap();
    let memory = Memory::attach(host.environment().1).unwrap();
    (host, memory)
}

fn mark(number: u64) -> Record {
    Record { kind: region::MARK, start: number + 1, end: number + 1, ..Record::default() }
}

fn define(writer: &Writer, kind: u16, key: u64, bytes: &[u8]) {
    assert!(Writer::definition_lines(kind, key, bytes).iter().all(|line| writer.push_line(line)));
}

#[test]
fn a_full_ring_counts_what_it_drops_and_still_takes_definitions() {
    let (mut host, memory) = small(false);
    let [definitions, thread] = [0, 7].map(|tid| Writer::open(&memory, 0, tid).unwrap());
    let mut kept = Kept::default();
    (0..10_000).for_each(|number| thread.push(&mark(number)));
    define(&definitions, core::BLOB_STRING, 600, &[b'x'; 20_000]);
    host.drain(&mut kept);
    (10_000..20_000).for_each(|number| thread.push(&mark(number)));
    host.finish(&mut kept);

    let mut next = 0;
    for (_, record) in &kept.records {
        assert_eq!(record.start, next + 1);
        next += if record.kind == core::GAP { Gap::from_record(record).events } else { 1 };
    }
    assert_eq!(next, 20_000);
    assert_eq!(kept.records.iter().filter(|(_, record)| record.kind == core::GAP).count(), 2);
    assert_eq!(kept.last(core::BLOB_STRING), [b'x'; 20_000]);
}

#[test]
fn lossless_threads_lose_nothing_and_their_rings_are_reused() {
    let (mut host, memory) = small(true);
    let _definitions = Writer::open(&memory, 0, 0).unwrap();
    let (mut kept, memory) = (Kept::default(), &memory);
    std::thread::scope(|scope| {
        let lanes = [0, 100].map(|lane| {
            scope.spawn(move || {
                for tid in lane + 1..=lane + 30 {
                    let open = || Writer::open(memory, 0, tid);
                    let thread = Writer::wait_for(memory, Duration::MAX, open).unwrap();
                    (0..3000).for_each(|number| thread.push(&mark(number)));
                    thread.close();
                }
            })
        });
        while !lanes.iter().all(|lane| lane.is_finished()) {
            host.waiter().wait(Duration::from_millis(5));
            host.drain(&mut kept);
        }
    });
    host.drain(&mut kept);
    kept.records.sort_by_key(|(tid, _)| *tid);
    assert!(kept.records.iter().map(|(_, record)| *record).eq((0..60).flat_map(|_| (0..3000).map(mark))));
    assert_eq!(memory.header().pool.0.free_count.load(Relaxed), memory.chunks() - 1);
}

#[test]
fn a_lossless_thread_does_not_wait_for_chunks_that_idle_threads_hold() {
    let (mut host, memory) = small(true);
    let _definitions = Writer::open(&memory, 0, 0).unwrap();
    let mut kept = Kept::default();
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            let all = Vec::from_iter((1..).map_while(|tid| Writer::open(&memory, 0, tid)));
            (0..1000).for_each(|number| all[0].push(&mark(number)));
        });
        while !thread.is_finished() {
            host.waiter().wait(Duration::from_millis(5));
            host.drain(&mut kept);
        }
    });
    host.finish(&mut kept);
    assert_eq!(Totals::decode(kept.last(core::BLOB_TOTALS)).dropped, 1000);
}

/// A sparse file could raise SIGBUS in the application, and a named one would outlive SIGKILL.
#[test]
fn the_memory_is_all_allocated_and_has_no_name() {
    use std::os::unix::fs::MetadataExt;
    let file = small(false).0._file.metadata().unwrap();
    assert_eq!((file.len(), file.nlink()), (256 << 10, 0));
    assert!(file.blocks() * 512 >= file.len());
}

#[test]
fn the_state_holds_totals_and_the_call_in_progress_on_the_boot_clock() {
    let (mut host, memory) = small(false);
    let [definitions, thread] = [0, 7].map(|tid| Writer::open(&memory, 0, tid).unwrap());
    define(&definitions, core::BLOB_STRING, 3, b"MPI_Recv");
    std::thread::sleep(Duration::from_millis(2));
    let before_ns = boot_ns();
    let start = if memory.uses_cycles() { clock::cycles() } else { boot_ns() };
    let after_ns = boot_ns();
    thread.stream().call.show(&mpi::Operation::EMPTY.to_record(mpi::CALL, 3, start, start));
    thread.stream().totals[3][0].store(5, Relaxed);

    let mut kept = Kept::default();
    host.drain(&mut kept);
    host.snapshot(&mut kept);
    let [call] = &InProgress::decode(kept.last(core::BLOB_IN_PROGRESS)).0[..] else { panic!() };
    assert_eq!((call.tid, call.name.as_str()), (7, "MPI_Recv"));
    assert!((before_ns - 2000..after_ns + 2000).contains(&call.record.start));
    let totals = Totals::decode(kept.last(core::BLOB_TOTALS)).functions;
    assert_eq!((totals[0].name.as_str(), totals[0].calls), ("MPI_Recv", 5));
}

#[test]
fn memory_that_the_application_scribbled_on_does_not_stop_the_agent() {
    for seed in 0..20 {
        let (mut host, memory) = small(false);
        let [_definitions, thread] = [0, 7].map(|tid| Writer::open(&memory, 0, tid).unwrap());
        (0..1000).for_each(|number| thread.push(&mark(number)));
        host.drain(&mut Kept::default());
        for index in 1..=memory.chunks() {
            let noise = |at: u64| core::hash([seed, index.into(), at]) >> (seed * 3);
            memory.link(index).unwrap().store(noise(0) as u32 % 20, Relaxed);
            for (at, slot) in (0..).zip(memory.chunk(index).unwrap()) {
                slot.store([noise(at); 8]);
            }
        }
        let mut kept = Kept::default();
        host.finish(&mut kept);
        assert!(kept.records.len() <= 4096);
    }
}
