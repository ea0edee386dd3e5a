//! An agent's delivery against a real aggregator, with records whose times count from 0.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use aggregator::Server;
use aggregator::journal::{Agent, Census, Journal, Losses};
use job::{LaunchKey, Locator, Manifest, RunDir, State, Target};
use proto::{Bytes, Exit};
use ring::{Record, Sink};
use rocprof_dist_rank_agent::recorder::{Config, Delivery, Gate};

const LIMIT: Duration = Duration::from_secs(60);

struct Scene {
    run: RunDir,
    folder: tempfile::TempDir,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let key = LaunchKey { name: "test".into(), nonce: String::new(), repeatable: false };
        let claim = job::claim(&folder.path().join("run"), &Manifest::new(&key, Vec::new()).unwrap());
        Self { run: claim.unwrap().run, folder }
    }

    fn serve(&self, listen: SocketAddr) -> Server {
        Server::start(aggregator::Config { run: self.run.clone(), shard: 0, listen: Some(listen) }).unwrap()
    }

    fn config(&self) -> Config {
        Config {
            facts: proto::Agent { start_ns: 0, ..proto::Agent::here() },
            locator: Locator::at(self.run.clone()),
            spool_dir: self.folder.path().into(),
            max_spool_bytes: 256 << 20,
            max_bytes: u64::MAX,
            window: Duration::ZERO..Duration::MAX,
            sampling: Default::default(),
            key: String::new(),
            pid: 0,
        }
    }

    /// For an agent that cannot see the run folder.
    fn remote(&self, server: &Server) -> Config {
        let addresses = vec![server.rendezvous().addresses[0].to_string()];
        Config {
            locator: Locator::fixed(Target { addresses, token: self.run.token().unwrap() }, None),
            ..self.config()
        }
    }

    fn stored(&self) -> (Agent, Stored) {
        let mut journal = Journal::open(&self.run.recording()).unwrap();
        assert_eq!((journal.agents.len(), journal.damaged_bytes), (1, 0));
        let (agent, mut stored) = (journal.agents.remove(0), Stored::default());
        assert_eq!(journal.read_blobs(&agent, &mut stored).unwrap(), 0);
        assert_eq!(journal.read_records(&agent, &mut stored).unwrap(), 0);
        (agent, stored)
    }
}

#[derive(Default)]
struct Stored {
    starts: Vec<u64>,
    keys: Vec<u64>,
}

impl Sink for Stored {
    fn records(&mut self, _: u32, _: u32, records: &[Record]) {
        self.starts.extend(records.iter().map(|record| record.start));
    }

    fn blob(&mut self, _: u32, _: u16, key: u64, _: &[u8]) {
        self.keys.push(key);
    }
}

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

/// Each thousand is a batch of about 45 KB, with one blob.
fn write(gate: &mut Gate, thousands: std::ops::Range<u64>) {
    for thousand in thousands {
        let record = |start: u64| {
            let noise = |field: u64| {
                (start * 5 + field).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes().wrapping_pow(3)
            };
            Record { start, end: start, fields: [0, 1, 2, 3, 4].map(noise), ..Record::default() }
        };
        gate.records(0, 0, &Vec::from_iter((thousand * 1000..(thousand + 1) * 1000).map(record)));
        gate.blob(0, 0, thousand, b"definition");
        gate.flush(Bytes::new(), None);
    }
}

fn finish(delivery: Delivery, mut gate: Gate, limit: Duration) -> Option<String> {
    gate.flush(Bytes::new(), Some(Exit::now(Some(0), None)));
    delivery.finish(limit)
}

#[track_caller]
fn assert_whole(scene: &Scene, thousands: u64) {
    let (agent, stored) = scene.stored();
    assert!(agent.is_complete() && agent.losses == Losses::default() && agent.holes.is_empty());
    assert!(stored.starts.into_iter().eq(0..thousands * 1000) && stored.keys.into_iter().eq(0..thousands));
    assert_eq!(Census::take(&scene.run.recording()).unwrap(), Census { started: 1, finished: 1 });
}

#[test]
fn what_was_spooled_is_sent_to_an_aggregator_that_comes_back() {
    let scene = Scene::new();
    let first = scene.serve(any_port());
    let address = first.rendezvous().addresses[0];
    let (delivery, mut gate) = Delivery::start(&scene.remote(&first)).unwrap();
    write(&mut gate, 0..20);
    first.stop(LIMIT);
    write(&mut gate, 20..120);
    let second = scene.serve(address);
    assert_eq!(finish(delivery, gate, LIMIT), None);
    second.stop(LIMIT);
    assert_whole(&scene, 120);
}

#[test]
fn what_a_dead_aggregator_did_not_take_is_left_in_the_run_folder() {
    let scene = Scene::new();
    let server = scene.serve(any_port());
    let (delivery, mut gate) = Delivery::start(&scene.config()).unwrap();
    write(&mut gate, 0..10);
    server.stop(LIMIT);
    write(&mut gate, 10..20);
    let started = Instant::now();
    while scene.run.state() == State::Ended {
        assert!(started.elapsed() < LIMIT, "a merge could begin while the agent still writes");
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(finish(delivery, gate, LIMIT), None);
    assert_eq!(scene.run.state(), State::Ended);
    assert_whole(&scene, 20);
}

#[test]
fn a_full_spool_costs_counted_events_and_no_definitions() {
    for (spool_dir, max_spool_bytes, kept_mb) in [("", 1 << 20, 3.0), ("missing", 1 << 30, 2.0)] {
        let scene = Scene::new();
        let config =
            Config { spool_dir: scene.folder.path().join(spool_dir), max_spool_bytes, ..scene.config() };
        let (delivery, mut gate) = Delivery::start(&config).unwrap();
        write(&mut gate, 0..100);
        let server = scene.serve(any_port());
        assert_eq!(finish(delivery, gate, LIMIT), None);
        server.stop(LIMIT);
        let (agent, stored) = scene.stored();
        assert!(stored.starts.into_iter().eq(0..agent.events) && stored.keys.into_iter().eq(0..100));
        assert_eq!(agent.events + agent.losses.events_spool_full, 100_000);
        assert!((agent.events as f64 * 50.0 / 1e6 - kept_mb).abs() < 0.5, "{}", agent.events);
        assert_eq!(
            Vec::from_iter(agent.holes.iter().map(|hole| (hole.start_ns, hole.end_ns))),
            [(agent.events, 99_999)]
        );
    }
}

#[test]
fn the_size_cap_counts_what_it_leaves_out() {
    let scene = Scene::new();
    let server = scene.serve(any_port());
    let (delivery, mut gate) = Delivery::start(&Config { max_bytes: 120_000, ..scene.config() }).unwrap();
    write(&mut gate, 0..10);
    assert_eq!(finish(delivery, gate, LIMIT), None);
    server.stop(LIMIT);
    let (agent, stored) = scene.stored();
    assert!(stored.starts.into_iter().eq(0..3000) && stored.keys.len() == 10);
    assert_eq!(agent.losses.events_over_cap, 7000);
    assert_eq!(Vec::from_iter(agent.holes.iter().map(|hole| (hole.start_ns, hole.end_ns))), [(3000, 9999)]);
}

#[test]
fn without_aggregator_or_run_folder_the_rest_stays_on_local_disk_and_is_named() {
    let scene = Scene::new();
    let server = scene.serve(any_port());
    let config = scene.remote(&server);
    server.stop(LIMIT);
    let (delivery, mut gate) = Delivery::start(&config).unwrap();
    write(&mut gate, 0..2);
    let warning = finish(delivery, gate, Duration::from_secs(3)).unwrap();
    assert!(warning.contains("the aggregator is not running; move "), "{warning}");
    let rest = std::path::Path::new(warning.split(' ').find(|word| word.ends_with(".journal")).unwrap());
    std::fs::rename(rest, scene.run.recording().join(rest.file_name().unwrap())).unwrap();
    assert_whole(&scene, 2);
}

/// Opening a pipe that nobody writes to blocks, as a file on an overloaded server does.
#[test]
fn a_hung_file_system_holds_neither_the_records_nor_the_agent() {
    let scene = Scene::new();
    let wanted = scene.folder.path().join("hung");
    std::fs::create_dir(&wanted).unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(RunDir::new(&wanted).manifest_file())
            .status()
            .unwrap()
            .success()
    );
    let key = LaunchKey { name: "test".into(), nonce: String::new(), repeatable: false };
    let (delivery, mut gate) =
        Delivery::start(&Config { locator: Locator::joining(wanted, key, 1), ..scene.config() }).unwrap();
    write(&mut gate, 0..2);
    let started = Instant::now();
    let warning = finish(delivery, gate, Duration::from_secs(1)).unwrap();
    assert!(warning.contains("too slow") && started.elapsed().as_secs() < 10, "{warning}");
}
