//! One aggregator under thousands of agents, which a load generator plays in the real protocol.

use std::net::SocketAddr;
use std::time::Duration;

use aggregator::journal::Journal;
use job::RunDir;
use proto::batch::{Blobs, Builder};
use proto::client;
use proto::{Agent, Batch, Exit, Message, State, Upload, host};
use ring::Sink;
use ring::core::{BLOB_TOTALS, Total, Totals};
use ring::mpi::{self, Operation, Role};
use support::{Launch, Scratch, Table, Target, Usage, wait_until};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_stream::wrappers::ReceiverStream;

const EVENTS_A_BATCH: u64 = 1000;
const PERIOD: Duration = Duration::from_millis(500);
const BATCHES: u32 = 20;
const AGENTS_A_HOST: u32 = 8;

pub fn run(table: &mut Table) {
    host::raise_file_limit();
    let [small, _, large] = [256, 1024, 4096].map(|agents| measure(table, agents));
    let growth = "aggregator, from 256 to 4096 agents:";
    table.row(&format!("{growth} CPU"), large.0 / small.0, "times", Target::None);
    table.row(&format!("{growth} memory per agent"), (large.1 - small.1) * 1e3 / 3840.0, "kB", Target::None);
}

/// A halo exchange and a reduction, with irregular times, and the totals of 20 functions.
fn template() -> (Batch, State) {
    let (mut builder, mut time_ns, mut noise) = (Builder::default(), host::now_ns(), 1u64);
    for call in 0..EVENTS_A_BATCH as u32 {
        noise = ring::core::hash([noise]);
        let operation = Operation {
            role: [Role::Receive, Role::Send, Role::Collective][call as usize % 3],
            site: 0x7f00_0040_0000 + u64::from(call % 3) * 64,
            peer: (call / 3 % 6) as i32,
            ordinal: call / 18,
            bytes_sent: 8 * (1000 + noise % 64),
            ..Operation::EMPTY
        };
        let start_ns = time_ns + (noise >> 8) % 800_000;
        time_ns = start_ns + (noise >> 32) % 100_000;
        builder.records(0, 1, &[operation.to_record(mpi::CALL, call % 3, start_ns, time_ns)]);
    }
    let total = |number: u64| {
        let calls = ring::core::hash([number]) >> 40;
        let name = format!("MPI_Function{number}");
        Total {
            name,
            calls,
            duration_ns: calls * 4099,
            bytes_sent: calls * 8009,
            bytes_received: calls * 7993,
        }
    };
    let mut blobs = Blobs::default();
    blobs.blob(
        0,
        BLOB_TOTALS,
        0,
        &Totals { functions: (0..20).map(total).collect(), ..Totals::default() }.encode(),
    );
    (builder.seal(0), State { blobs: blobs.take(), ..State::default() })
}

/// Returns the cores and megabytes used.
fn measure(table: &mut Table, agents: u32) -> (f64, f64) {
    let scratch = Scratch::new();
    let server =
        scratch.rocprof_dist(&["aggregator", "-o", "run", "--listen", "127.0.0.1:0", "--defer"]).start();
    let run = RunDir::new(scratch.path("run"));
    wait_until("the aggregator", || run.rendezvous(0).is_some());
    let (address, token) = (run.rendezvous(0).unwrap().addresses[0], run.token().unwrap());
    let (batch, state) = template();
    let batch_bytes = batch.encoded_len() + state.encoded_len();

    let (before, after, seconds, mut waits) = client::runtime().unwrap().block_on(async {
        let mut players = Vec::new();
        for rank in 0..agents {
            players.push(Player::connect(address, &token, rank, agents).await);
        }
        let (before, start) = (Usage::of(server.pid()), Instant::now());
        let mut playing = JoinSet::new();
        for (rank, player) in (0..).zip(players) {
            playing.spawn(player.play(start + PERIOD * rank / agents, batch.clone(), state.clone()));
        }
        let (players, waits): (Vec<_>, Vec<_>) = playing.join_all().await.into_iter().unzip();
        let (after, seconds) = (Usage::of(server.pid()), start.elapsed().as_secs_f64());
        JoinSet::from_iter(players.into_iter().map(Player::leave)).join_all().await;
        (before, after, seconds, waits.concat())
    });
    assert!(server.wait().status.success());
    let journal = Journal::open(&run.recording()).unwrap();
    let stored: u64 =
        journal.agents.iter().filter(|agent| agent.is_complete()).map(|agent| agent.events).sum();

    let batches = f64::from(agents * BATCHES);
    let (cores, megabytes) = ((after.cpu_s - before.cpu_s) / seconds, after.peak_mb);
    waits.sort();
    let mut row = |measure, value, unit, target| {
        table.row(&format!("aggregator, {agents} agents: {measure}"), value, unit, target);
    };
    // Within 5 % of what is offered, and soon enough for the half second from a call to the journal.
    row("batches", batches / seconds, "1/s", Target::AtLeast(f64::from(agents * 19 / 10)));
    row("data", batches * batch_bytes as f64 / 1e6 / seconds, "MB/s", Target::None);
    row("CPU", cores, "cores", Target::AtMost(1.0));
    row("peak memory", megabytes, "MB", Target::AtMost(1000.0));
    row(
        "wait for the journal, 99th percentile",
        waits[waits.len() * 99 / 100].as_secs_f64() * 1e3,
        "ms",
        Target::AtMost(200.0),
    );
    row("events lost", batches * EVENTS_A_BATCH as f64 - stored as f64, "events", Target::AtMost(0.0));
    (cores, megabytes)
}

/// One agent, with a connection of its own.
struct Player {
    uploads: mpsc::Sender<Upload>,
    acks: tonic::Streaming<proto::Ack>,
    /// What a clock probe needs.
    path: (SocketAddr, String, String),
}

impl Player {
    async fn connect(address: SocketAddr, token: &str, rank: u32, size: u32) -> Self {
        let host = format!("node{}", rank / AGENTS_A_HOST);
        let facts =
            Agent { rank: Some(rank), size: Some(size), clock_domain: host.clone(), host, ..Agent::here() };
        let (uploads, body) = mpsc::channel(1);
        let mut client = client::connect(&[address], token).await.unwrap().client;
        let acks = client.record(ReceiverStream::new(body)).await.unwrap().into_inner();
        let mut player = Self { uploads, acks, path: (address, token.into(), facts.clock_domain.clone()) };
        player.send(Upload { agent: Some(facts), ..Upload::default() }).await;
        player
    }

    /// Returns when the upload was acknowledged.
    async fn send(&mut self, upload: Upload) -> Instant {
        self.uploads.send(upload).await.unwrap();
        let ack = self.acks.message().await.unwrap().unwrap();
        let acknowledged = Instant::now();
        if ack.probe_clock {
            let (address, token, domain) = self.path.clone();
            // As in an agent, the batches do not wait for it.
            let probe = move || proto::clock_probe::be_measured(address, &token, &domain).is_ok();
            tokio::task::spawn_blocking(probe);
        }
        acknowledged
    }

    /// Returns how long after it was due each batch was acknowledged.
    async fn play(mut self, first: Instant, batch: Batch, state: State) -> (Self, Vec<Duration>) {
        let mut waits = Vec::new();
        for number in 0..BATCHES {
            let due = first + PERIOD * number;
            sleep_until(due).await;
            let (sequence, time_ns) = (u64::from(number), host::now_ns());
            let batch =
                Batch { sequence, events_before: sequence * EVENTS_A_BATCH, time_ns, ..batch.clone() };
            let upload =
                Upload { agent: None, batch: Some(batch), state: Some(State { time_ns, ..state.clone() }) };
            waits.push(self.send(upload).await - due);
        }
        (self, waits)
    }

    async fn leave(mut self) {
        let batch = Batch {
            sequence: BATCHES.into(),
            events_before: u64::from(BATCHES) * EVENTS_A_BATCH,
            exit: Some(Exit::now(Some(0), None)),
            ..Batch::default()
        };
        self.uploads.send(Upload { batch: Some(batch), ..Upload::default() }).await.unwrap();
        let _ = self.acks.message().await;
    }
}
