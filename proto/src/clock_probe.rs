//! Measuring a clock across the network.
//!
//! The probes use the aggregator's port but not gRPC: a reading is only as good as its two journeys
//! are alike, and two threads that block on plain sockets are as alike as can be. The side to be
//! measured connects, greets and echoes its time. The aggregator keeps the fastest exchange, so the
//! result is in the journal at once.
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
    let mut best = ClockSample { domain, against, local_ns: 0, sent_ns: 0, received_ns: u64::MAX };
    let mut word = [0; 8];
    for _ in 0..PROBES {
        let sent_ns = now_ns();
        stream.write_all(&word)?;
        stream.read_exact(&mut word)?;
        let received_ns = now_ns();
        if received_ns - sent_ns < best.received_ns - best.sent_ns {
            (best.local_ns, best.sent_ns, best.received_ns) =
                (u64::from_le_bytes(word), sent_ns, received_ns);
        }
        if started.elapsed() > ROUND {
            break;
        }
    }
    Ok(best)
}
