//! Measuring a clock across the network.
//!
//! The probes use the aggregator's port but not gRPC: a reading is only as good as its two journeys
//! are alike, and two threads that block on plain sockets are as alike as can be. The side to be
//! measured connects, greets and echoes its time. The aggregator keeps the fastest journey each way, so
//! the result is in the journal at once.
//!
//! ```text
//! greeting = MAGIC len[1] token len[1] domain
//! ```

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::ClockSample;
use crate::host::now_ns;

/// Its first byte tells it from the preface of HTTP/2.
pub const MAGIC: [u8; 4] = *b"\xd5RDC";
const PROBES: usize = 32;
/// On a slow or busy path a round stops after this long, with fewer probes.
const ROUND: Duration = Duration::from_millis(100);
/// Two working clocks drift apart by at most 100 ppm.
const NS_PER_DRIFTED_NS: u64 = 10_000;
const TIMEOUT: Duration = Duration::from_secs(1);

fn prepare(stream: &TcpStream) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))
}

/// Has the aggregator at `address` measure this process's clock. Blocks for the round.
pub fn be_measured(address: SocketAddr, token: &str, domain: &str) -> io::Result<()> {
    let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
    prepare(&stream)?;
    let mut greeting = MAGIC.to_vec();
    for text in [token, domain] {
        greeting.push(u8::try_from(text.len()).map_err(io::Error::other)?);
        greeting.extend_from_slice(text.as_bytes());
    }
    stream.write_all(&greeting)?;
    let mut word = [0; 8];
    stream.read_exact(&mut word)?;
    for _ in 0..PROBES {
        stream.write_all(&now_ns().to_le_bytes())?;
        // The aggregator hangs up once it has journaled the result.
        if stream.read_exact(&mut word).is_err() {
            break;
        }
    }
    Ok(())
}

/// Measures the peer that has greeted us as `domain`. Blocks for the round.
pub fn measure(mut stream: &TcpStream, domain: String, against: String) -> io::Result<ClockSample> {
    prepare(stream)?;
    let started = Instant::now();
    let (mut exchanges, mut word) = (Vec::with_capacity(PROBES), [0; 8]);
    while exchanges.is_empty() || exchanges.len() < PROBES && started.elapsed() <= ROUND {
        let sent_ns = now_ns();
        stream.write_all(&word)?;
        stream.read_exact(&mut word)?;
        let received_ns = now_ns();
        exchanges.push(Exchange { sent_ns, local_ns: u64::from_le_bytes(word), received_ns });
    }
    let Exchange { sent_ns, local_ns, received_ns } = tightest(&exchanges);
    Ok(ClockSample { domain, against, local_ns, sent_ns, received_ns })
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Exchange {
    sent_ns: u64,
    local_ns: u64,
    received_ns: u64,
}

/// The fastest exchange, narrowed by what the others say of the same instant. On a busy host one way is
/// slow at a time, so the fastest journeys out and back are seldom those of one exchange.
fn tightest(exchanges: &[Exchange]) -> Exchange {
    let fastest =
        exchanges.iter().min_by_key(|each| each.received_ns - each.sent_ns).copied().unwrap_or_default();
    let mut narrowed = fastest;
    for other in exchanges {
        let later_ns = other.local_ns.wrapping_sub(fastest.local_ns) as i64;
        let drift_ns = later_ns.unsigned_abs() / NS_PER_DRIFTED_NS;
        let moved = |time_ns: u64| time_ns.saturating_sub_signed(later_ns);
        narrowed.sent_ns = narrowed.sent_ns.max(moved(other.sent_ns).saturating_sub(drift_ns));
        narrowed.received_ns = narrowed.received_ns.min(moved(other.received_ns).saturating_add(drift_ns));
    }
    // Readings that contradict each other are from a clock that jumped.
    if narrowed.sent_ns < narrowed.received_ns { narrowed } else { fastest }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AHEAD_NS: u64 = 3_600_000_000_000;

    fn exchange(at_ns: u64, out_ns: u64, back_ns: u64) -> Exchange {
        Exchange { sent_ns: at_ns - out_ns, local_ns: at_ns + AHEAD_NS, received_ns: at_ns + back_ns }
    }

    #[test]
    fn the_fastest_journeys_of_different_exchanges_are_joined() {
        let exchanges = [exchange(1_000_000, 11_000, 28_000), exchange(2_000_000, 40_000, 11_000)];
        // A millisecond apart, the clocks may have drifted by 100 ns.
        assert_eq!(tightest(&exchanges), exchange(1_000_000, 11_000, 11_100));
    }

    #[test]
    fn a_clock_that_jumps_leaves_the_fastest_exchange() {
        let jumped = Exchange { local_ns: u64::MAX / 2, ..exchange(2_000_000, 40_000, 11_000) };
        assert_eq!(
            tightest(&[exchange(1_000_000, 11_000, 28_000), jumped]),
            exchange(1_000_000, 11_000, 28_000)
        );
    }
}
