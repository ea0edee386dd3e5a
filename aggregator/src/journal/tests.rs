use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proto::batch::Builder;
use ring::Record;

use super::*;

const AGENTS: u64 = 2;
const BATCHES: u64 = 6;
const EVENTS_A_BATCH: u64 = 10;
const EVENTS: u64 = BATCHES * EVENTS_A_BATCH;

/// The frames of a whole run. Each agent's events start at 0, 1, 2...; each batch has one blob.
fn frames() -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    for id in 1..=AGENTS {
        let facts = proto::Agent { id, rank: Some(id as u32), shard: id as u32, ..Default::default() };
        frame::put(frames.push_mut(Vec::new()), Kind::Agent, id, &facts);
        let mut builder = Builder::default();
        for sequence in 0..BATCHES {
            for start in sequence * EVENTS_A_BATCH..(sequence + 1) * EVENTS_A_BATCH {
                builder.records(0, 0, &[Record { start, end: start + id, ..Record::default() }]);
            }
            builder.blob(0, 0, sequence, b"text");
            let mut batch = builder.seal(sequence);
            batch.exit = (sequence == BATCHES - 1).then(Exit::default);
            frame::put(frames.push_mut(Vec::new()), Kind::Batch, id, &batch);
        }
    }
    frames
}

#[derive(Default)]
struct Read {
    starts: Vec<u64>,
    keys: Vec<u64>,
}

impl Sink for Read {
    fn records(&mut self, _: u32, _: u32, records: &[Record]) {
        self.starts.extend(records.iter().map(|record| record.start));
    }

    fn blob(&mut self, _: u32, _: u16, key: u64, _: &[u8]) {
        self.keys.push(key);
    }
}

fn write(files: &[Vec<u8>]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (number, bytes) in files.iter().enumerate() {
        std::fs::write(dir.path().join(format!("{number}.journal")), bytes).unwrap();
    }
    dir
}

fn read(journal: &Journal, agent: &Agent) -> Read {
    let mut read = Read::default();
    assert_eq!(journal.read_blobs(agent, &mut read).unwrap(), 0);
    assert_eq!(journal.read_records(agent, &mut read).unwrap(), 0);
    read
}

/// Every frame at least once, in any order.
fn jumbled() -> impl Strategy<Value = Vec<Vec<u8>>> {
    vec(proptest::sample::select(frames()), 0..10).prop_map(|again| [frames(), again].concat()).prop_shuffle()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(3), ..Default::default() })]

    #[test]
    fn order_repetition_and_torn_copies_change_nothing(
        frames in jumbled(), per_file in 1..20usize, torn in 0..60usize,
    ) {
        let files: Vec<_> = frames.chunks(per_file).map(|file| [&file[0][..torn.min(file[0].len())], &file.concat()].concat()).collect();
        let dir = write(&files);
        let journal = Journal::open(dir.path()).unwrap();
        prop_assert_eq!(journal.agents.len() as u64, AGENTS);
        for agent in &journal.agents {
            prop_assert!(agent.is_complete() && agent.losses == Losses::default());
            let read = read(&journal, agent);
            prop_assert_eq!(read.starts, Vec::from_iter(0..EVENTS));
            prop_assert_eq!(read.keys, Vec::from_iter(0..BATCHES));
        }
    }

    #[test]
    fn truncation_and_damage_are_counted_and_invent_nothing(
        frames in jumbled(), cut in 0..600usize, flips in vec((any::<usize>(), 1..=255u8), 0..4),
    ) {
        let mut bytes = frames.concat();
        bytes.truncate(bytes.len() - cut);
        for &(at, flip) in &flips {
            let at = at % bytes.len();
            bytes[at] ^= flip;
        }
        let dir = write(&[bytes]);
        let journal = Journal::open(dir.path()).unwrap();
        prop_assert!(flips.is_empty() || journal.damaged_bytes > 0);
        prop_assert!(journal.agents.len() as u64 == AGENTS || journal.orphan_events > 0);
        for agent in &journal.agents {
            let starts = read(&journal, agent).starts;
            prop_assert!(starts.is_sorted_by(|a, b| a < b) && starts.len() as u64 == agent.events);
            let known = agent.events + agent.losses.events_in_missing_batches;
            prop_assert_eq!(known, starts.last().map_or(0, |last| last + 1));
            for lost in (0..known).filter(|start| !starts.contains(start)) {
                let sealed_ns = lost / EVENTS_A_BATCH;
                prop_assert!(agent.holes.iter().any(|hole| (hole.start_ns..=hole.end_ns).contains(&sealed_ns)));
            }
            prop_assert_eq!(agent.holes.is_empty(), known == agent.events);
            prop_assert_eq!(agent.exit.is_some(), known == EVENTS);
            prop_assert_eq!(agent.is_complete(), agent.events == EVENTS);
        }
    }
}

#[test]
fn a_part_holds_the_agents_of_its_shards() {
    let dir = write(&frames());
    let ranks = |part| {
        Vec::from_iter(Journal::open_part(dir.path(), part, 2).unwrap().agents.iter().map(|a| a.facts.rank))
    };
    assert_eq!((ranks(0), ranks(1)), (vec![Some(2)], vec![Some(1)]));
}

#[test]
fn a_newer_format_is_refused() {
    let mut frame = frames().remove(0);
    frame[4] += 1;
    let checksum = crc32fast::hash(&frame[..24]);
    frame[24..28].copy_from_slice(&checksum.to_le_bytes());
    let error = Journal::open(write(&[frame]).path()).err().unwrap().to_string();
    assert!(error.contains("journal format 2") && error.contains("use a newer"), "{error}");
}
