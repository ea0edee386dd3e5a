//! Keeps a stream to the aggregator, and sends again whatever has not been acknowledged.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use job::{Locator, Target};
use proto::client::{self, Connection, Failure};
use proto::{Agent, Upload, clock_probe, host};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_stream::wrappers::ReceiverStream;

use super::outbox::{Cursor, Outbox};
use super::rest::Rest;

/// Uploads that may be on their way at once.
const IN_FLIGHT: usize = 4;
/// After this long without an acknowledgement a new connection is quicker than TCP's own retries.
const STALL: Duration = Duration::from_secs(8);
const FIRST_RETRY: Duration = Duration::from_millis(4);
/// Every retry reads the shared file system, and thousands of agents may be retrying.
const LAST_RETRY: Duration = Duration::from_millis(500);

pub struct Link {
    pub facts: Agent,
    pub locator: Locator,
    pub outbox: Arc<Outbox>,
    pub rest: Arc<Rest>,
}

impl Link {
    /// Returns once everything has been delivered. Any step may block for long.
    pub fn run(self) {
        let (mut retry, mut is_closed) = (FIRST_RETRY, false);
        while !self.outbox.lock().is_delivered() {
            if let Some(target) = self.locator.target(self.facts.shard) {
                let failure = self.deliver(&target, &mut retry);
                self.outbox.fail(failure);
                // A dead aggregator often means a dying job, whose local disks nobody will read.
                if failure == Failure::Gone {
                    let _ = self.rest.save();
                }
            }
            let jitter = 0.75 + (host::random_id() % 500) as f64 / 1000.0;
            let contents = self.outbox.wait(retry.mul_f64(jitter), |now| now.is_closed != is_closed);
            retry = if contents.is_closed == is_closed { LAST_RETRY.min(retry * 4 / 3) } else { FIRST_RETRY };
            is_closed = contents.is_closed;
        }
    }

    /// Returns when the connection is lost, or no longer needed.
    fn deliver(&self, target: &Target, retry: &mut Duration) -> Failure {
        let addresses = client::resolve(&target.addresses);
        let Ok(runtime) = client::runtime() else { return Failure::Unreachable };
        runtime.block_on(async {
            match client::connect(&addresses, &target.token).await {
                Ok(connection) => {
                    self.rest.drop_lease();
                    let started = Instant::now();
                    self.stream(connection, &target.token).await;
                    if started.elapsed() > LAST_RETRY {
                        *retry = FIRST_RETRY;
                    }
                    Failure::Unreachable
                }
                Err(failure) => failure,
            }
        })
    }

    /// A busy aggregator may keep a round waiting, which must not hold up the batches. Only at the end
    /// does it come first, or a short-lived agent could leave unmeasured.
    fn be_measured(&self, address: SocketAddr, token: &str) {
        let (token, domain) = (token.to_owned(), self.facts.clock_domain.clone());
        let round = move || drop(clock_probe::be_measured(address, &token, &domain));
        let is_closed = self.outbox.lock().is_closed;
        if is_closed { round() } else { drop(host::spawn("clock", round)) }
    }

    async fn stream(&self, Connection { mut client, address }: Connection, token: &str) -> Option<()> {
        let (uploads, body) = mpsc::channel(IN_FLIGHT);
        uploads.try_send(Upload { agent: Some(self.facts.clone()), ..Upload::default() }).ok()?;
        let mut acks =
            timeout(STALL, client.record(ReceiverStream::new(body))).await.ok()?.ok()?.into_inner();
        let (mut cursor, mut in_flight, mut deadline) = (Cursor::default(), 1, Instant::now() + STALL);
        while !self.outbox.lock().is_delivered() {
            while in_flight < IN_FLIGHT
                && let Some(upload) = self.outbox.next(&mut cursor)
            {
                uploads.try_send(upload).ok()?;
                if in_flight == 0 {
                    deadline = Instant::now() + STALL;
                }
                in_flight += 1;
            }
            tokio::select! {
                biased;
                ack = acks.message() => {
                    let ack = ack.ok()??;
                    if ack.probe_clock {
                        self.be_measured(address, token);
                    }
                    self.outbox.acknowledge(&ack);
                    (in_flight, deadline) = (in_flight.saturating_sub(1), Instant::now() + STALL);
                }
                () = self.outbox.posted.notified() => {}
                () = sleep_until(deadline), if in_flight > 0 => return None,
            }
        }
        Some(())
    }
}
