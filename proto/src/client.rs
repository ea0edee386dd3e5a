//! Finding a working path to an aggregator.
//!
//! A host has several addresses, and nobody knows which of them another host can reach. So all are
//! tried, a moment apart, and the first that accepts the token wins. Proxy variables play no part.

use std::error::Error;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};

use crate::aggregator_client::AggregatorClient;
use crate::{Empty, MAX_UPLOAD_BYTES, TOKEN_HEADER, host};

const STAGGER: Duration = Duration::from_millis(50);
const TIMEOUT: Duration = Duration::from_secs(2);

/// Adds the token to every request.
#[derive(Clone)]
pub struct Token(AsciiMetadataValue);

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(TOKEN_HEADER, self.0.clone());
        Ok(request)
    }
}

pub type Client = AggregatorClient<InterceptedService<Channel, Token>>;

#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    pub address: SocketAddr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// The host answers, and nothing listens on the port.
    Gone,
    Unreachable,
    WrongToken,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Gone => "is not running",
            Self::Unreachable => "does not answer",
            Self::WrongToken => "refuses the token",
        })
    }
}

/// The sockets that `addresses` name, in the order in which to try them.
pub fn resolve(addresses: &[impl ToSocketAddrs]) -> Vec<SocketAddr> {
    let all = addresses.iter().filter_map(|address| address.to_socket_addrs().ok()).flatten().collect();
    without_our_own(all, &host::addresses())
}

/// Every host has its own `172.17.0.1` or `127.0.1.1`. Unless the aggregator is on this host, such
/// an address leads to a stranger, who must not be sent the token.
fn without_our_own(mut all: Vec<SocketAddr>, own: &[IpAddr]) -> Vec<SocketAddr> {
    let is_foreign = |address: &SocketAddr| !address.ip().is_loopback() && !own.contains(&address.ip());
    if all.iter().any(is_foreign) {
        all.retain(is_foreign);
    }
    all.sort_by_key(|address| !address.ip().is_loopback());
    all
}

/// Connects through the first of `addresses` that leads to the run with this token.
pub async fn connect(addresses: &[SocketAddr], token: &str) -> Result<Connection, Failure> {
    let token = Token(token.parse().map_err(|_| Failure::WrongToken)?);
    let mut attempts = JoinSet::new();
    for (turn, &address) in (0..).zip(addresses) {
        let token = token.clone();
        attempts.spawn(async move {
            sleep(STAGGER * turn).await;
            timeout(TIMEOUT, attempt(address, token)).await.unwrap_or(Err(Failure::Unreachable))
        });
    }
    let mut worst = None;
    while let Some(outcome) = attempts.join_next().await {
        match outcome.unwrap_or(Err(Failure::Unreachable)) {
            Ok(connection) => return Ok(connection),
            Err(failure) => worst = worst.max(Some(failure)),
        }
    }
    Err(worst.unwrap_or(Failure::Unreachable))
}

/// A runtime for the calling thread. Dropping it closes every connection that was made in it.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()
}

async fn attempt(address: SocketAddr, token: Token) -> Result<Connection, Failure> {
    let endpoint = Endpoint::from_shared(format!("http://{address}")).map_err(|_| Failure::Unreachable)?;
    let channel = endpoint.connect().await.map_err(|error| {
        let refused = std::iter::successors(error.source(), |&cause| cause.source())
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
            .any(|cause| cause.kind() == std::io::ErrorKind::ConnectionRefused);
        if refused { Failure::Gone } else { Failure::Unreachable }
    })?;
    let mut client =
        AggregatorClient::with_interceptor(channel, token).max_decoding_message_size(MAX_UPLOAD_BYTES);
    match client.ping(Empty {}).await {
        Ok(_) => Ok(Connection { client, address }),
        Err(status) if status.code() == Code::Unauthenticated => Err(Failure::WrongToken),
        Err(_) => Err(Failure::Unreachable),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_that_lead_back_here_count_only_when_there_is_no_other() {
        let sockets = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect::<Vec<_>>();
        let own = ["172.17.0.1".parse().unwrap(), "10.0.0.2".parse().unwrap()];
        let elsewhere = sockets(&["172.17.0.1:9", "127.0.1.1:9", "10.0.0.1:9", "[fd00::1]:9"]);
        assert_eq!(without_our_own(elsewhere, &own), sockets(&["10.0.0.1:9", "[fd00::1]:9"]));
        let here = sockets(&["172.17.0.1:9", "10.0.0.2:9"]);
        assert_eq!(without_our_own(here.clone(), &own), here);
    }
}
