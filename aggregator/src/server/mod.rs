//! One shard's aggregator.
//!
//! One thread serves all connections and another writes the journal, so a slow file system delays
//! acknowledgements and nothing else.

mod clocks;
mod door;
mod roster;
mod service;
mod writer;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use job::{Rendezvous, RunDir};
use proto::aggregator_server::AggregatorServer;
use proto::host;
use tokio::sync::oneshot;
use tonic::service::interceptor::InterceptedService;

use self::roster::Roster;
use self::writer::Writer;

/// What an agent may send ahead of the journal. With thousands of agents it bounds our memory.
const WINDOW_BYTES: u32 = 128 << 10;
const CLOCK_THREADS: usize = 4;

pub struct Config {
    /// A claimed run.
    pub run: RunDir,
    pub shard: u32,
    /// By default, any free port on every interface.
    pub listen: Option<SocketAddr>,
}

/// Counts the agents of one shard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub seen: usize,
    /// Those whose last batch is in the journal.
    pub finished: usize,
    pub connected: usize,
    /// How many tasks of the launch record, if an agent knows it.
    pub size: Option<u32>,
}

struct Shared {
    token: String,
    clock_domain: String,
    roster: Arc<Mutex<Roster>>,
    clock_turns: Mutex<clocks::Turns>,
    writer: Writer,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    /// Takes the same time wherever the first difference lies.
    fn accepts(&self, token: &[u8]) -> bool {
        let difference = self.token.bytes().zip(token).fold(0, |sum, (ours, theirs)| sum | (ours ^ theirs));
        std::hint::black_box(difference) == 0 && token.len() == self.token.len()
    }
}

/// Serves until it is stopped or dropped.
pub struct Server {
    shared: Arc<Shared>,
    rendezvous: Rendezvous,
    follower: Option<clocks::Follower>,
    serving: Option<oneshot::Sender<()>>,
    /// Disconnects when the journal has been closed.
    closed: mpsc::Receiver<()>,
}

impl Server {
    /// Listens, and publishes its addresses in the run folder.
    pub fn start(Config { run, shard, listen }: Config) -> Result<Self> {
        let token = run.token()?;
        let (listener, addresses) = door::open(listen).with_context(|| match listen {
            Some(address) => format!("cannot listen on {address}"),
            None => "cannot listen on any port".into(),
        })?;
        let facts = proto::Shard {
            index: shard,
            host: host::name(),
            clock_domain: host::clock_domain(),
            start_ns: host::now_ns(),
            start_utc_ns: host::utc_ns(),
        };
        let roster = Arc::default();
        let (writer, closed) = Writer::start(run.recording(), &facts, Arc::clone(&roster))
            .with_context(|| format!("cannot write the journal in {}", run.recording().display()))?;
        let shared = Arc::new(Shared {
            token,
            clock_domain: facts.clock_domain,
            roster,
            clock_turns: Mutex::default(),
            writer,
        });

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .enable_time()
            .max_blocking_threads(CLOCK_THREADS)
            .build()?;
        let listener = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let (serving, stopped) = oneshot::channel();
        let served = serve(listener, shared.clone(), stopped);
        host::spawn("aggregator", move || {
            runtime.block_on(served);
            runtime.shutdown_background();
        })?;

        let follower =
            (shard > 0).then(|| clocks::Follower::start(run.clone(), shared.clone())).transpose()?;
        let rendezvous = Rendezvous { addresses, host: facts.host };
        let server = Self { shared, rendezvous, follower, serving: Some(serving), closed };
        run.publish(shard, &server.rendezvous)?;
        Ok(server)
    }

    pub fn rendezvous(&self) -> &Rendezvous {
        &self.rendezvous
    }

    pub fn progress(&self) -> Progress {
        lock(&self.shared.roster).progress()
    }

    /// Hangs up on every agent and closes the journal, waiting at most `limit` for that.
    pub fn stop(mut self, limit: Duration) {
        self.close(limit);
    }

    fn close(&mut self, limit: Duration) {
        let started = Instant::now();
        if self.serving.take().is_none() {
            return;
        }
        self.shared.writer.close();
        let _ = self.closed.recv_timeout(limit);
        if let Some(follower) = self.follower.take() {
            follower.stop(limit.saturating_sub(started.elapsed()));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.close(Duration::from_millis(500));
    }
}

async fn serve(listener: tokio::net::TcpListener, shared: Arc<Shared>, stopped: oneshot::Receiver<()>) {
    let service = AggregatorServer::new(service::Service(shared.clone()))
        .max_decoding_message_size(proto::MAX_UPLOAD_BYTES);
    let server = tonic::transport::Server::builder()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_concurrent_streams(8)
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        .http2_keepalive_timeout(Some(Duration::from_secs(30)));
    let guarded = InterceptedService::new(service, door::Guard(shared.clone()));
    tokio::select! {
        _ = server.serve_with_incoming(guarded, door::visitors(listener, shared)) => {}
        _ = stopped => {}
    }
}
