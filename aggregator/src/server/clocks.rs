//! Measures the clocks of this shard's agents, and has shard 0 measure ours.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use job::RunDir;
use proto::{client, clock_probe, host};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::writer::Entry;
use super::{Shared, lock};

/// The first rounds come quickly, so that a short run has several.
const FIRST_INTERVAL: Duration = Duration::from_millis(250);
const LAST_INTERVAL: Duration = Duration::from_secs(4);

fn longer(interval: Duration) -> Duration {
    (interval * 2).clamp(FIRST_INTERVAL, LAST_INTERVAL)
}

struct Turn {
    asked: Instant,
    interval: Duration,
    is_measured: bool,
}

/// When each clock domain is due. Whichever of its agents is heard from next then takes the turn.
#[derive(Default)]
pub struct Turns(HashMap<String, Turn>);

impl Turns {
    pub fn take(&mut self, domain: &str, is_leaving: bool) -> bool {
        let Some(turn) = self.0.get_mut(domain) else {
            self.0.insert(
                domain.into(),
                Turn { asked: Instant::now(), interval: FIRST_INTERVAL, is_measured: false },
            );
            return true;
        };
        let wait = match (is_leaving, turn.is_measured) {
            (true, false) => Duration::ZERO,
            (true, true) => FIRST_INTERVAL,
            (false, _) => turn.interval,
        };
        let is_due = turn.asked.elapsed() >= wait;
        if is_due {
            (turn.asked, turn.interval) = (Instant::now(), longer(wait));
        }
        is_due
    }
}

/// Serves one round of probes.
pub async fn measure(mut stream: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    let magic = stream.read_u32().await?.to_be_bytes();
    if magic != clock_probe::MAGIC || !shared.accepts(&read_text(&mut stream).await?) {
        return Ok(());
    }
    let domain = String::from_utf8(read_text(&mut stream).await?).map_err(io::Error::other)?;
    let (stream, ours) = (stream.into_std()?, shared.clock_domain.clone());
    // The peer waits for the hang-up, so the stream stays open until the result is journaled.
    let round = move || clock_probe::measure(&stream, domain, ours).map(|sample| (sample, stream));
    let (sample, _stream) = tokio::task::spawn_blocking(round).await??;
    if shared.writer.write(Entry::Clock(Box::new(sample.clone()))).await.is_some()
        && let Some(turn) = lock(&shared.clock_turns).0.get_mut(&sample.domain)
    {
        turn.is_measured = true;
    }
    Ok(())
}

async fn read_text(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut text = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut text).await?;
    Ok(text)
}

/// Keeps a later shard's clock tied to that of shard 0.
pub struct Follower {
    running: mpsc::Sender<()>,
    ended: mpsc::Receiver<()>,
}

impl Follower {
    pub fn start(run: RunDir, shared: Arc<Shared>) -> io::Result<Self> {
        let ((running, stopped), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        host::spawn("clock", move || {
            let _alive: mpsc::Sender<()> = alive;
            let (mut reference, mut interval, mut is_last) = (None, Duration::from_millis(10), false);
            loop {
                reference = reference.or_else(|| find_reference(&run, &shared.token)).filter(|&address| {
                    clock_probe::be_measured(address, &shared.token, &shared.clock_domain).is_ok()
                });
                if is_last {
                    break;
                }
                interval =
                    if reference.is_some() { longer(interval) } else { LAST_INTERVAL.min(interval * 2) };
                is_last = stopped.recv_timeout(interval) != Err(mpsc::RecvTimeoutError::Timeout);
            }
        })?;
        Ok(Self { running, ended })
    }

    /// Allows a last round, if it is quick.
    pub fn stop(self, limit: Duration) {
        drop(self.running);
        let _ = self.ended.recv_timeout(limit.min(FIRST_INTERVAL));
    }
}

fn find_reference(run: &RunDir, token: &str) -> Option<SocketAddr> {
    let addresses = client::resolve(&run.rendezvous(0)?.addresses);
    Some(client::runtime().ok()?.block_on(client::connect(&addresses, token)).ok()?.address)
}
