//! The port: tells clock probes from gRPC, checks tokens and shows strangers out.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use proto::{TOKEN_HEADER, clock_probe, host};
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Sleep, sleep, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::server::Connected;
use tonic::{Request, Status};

use super::{Shared, clocks};

/// A connection that has not shown the token by then is closed.
const GRACE: Duration = Duration::from_secs(10);
const FEW_FILES: i32 = 128;
const BACKLOG: i32 = 4096;

/// Returns the listener and the addresses that lead to it.
pub fn open(listen: Option<SocketAddr>) -> io::Result<(std::net::TcpListener, Vec<SocketAddr>)> {
    let wanted = listen.unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into());
    if !wanted.ip().is_unspecified() {
        let listener = bind(wanted)?;
        let address = listener.local_addr()?;
        return Ok((listener, vec![address]));
    }
    let listener = bind((Ipv6Addr::UNSPECIFIED, wanted.port()).into())
        .or_else(|_| bind((Ipv4Addr::UNSPECIFIED, wanted.port()).into()))?;
    let bound = listener.local_addr()?;
    let hosts = host::addresses().into_iter().chain([IpAddr::V4(Ipv4Addr::LOCALHOST)]);
    let served = hosts.filter(|host| host.is_ipv4() || bound.is_ipv6());
    Ok((listener, served.map(|host| SocketAddr::new(host, bound.port())).collect()))
}

fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        // Serve IPv4 too, whatever the site's default.
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// The connections that speak gRPC.
pub fn visitors(listener: TcpListener, shared: Arc<Shared>) -> UnboundedReceiverStream<io::Result<Visitor>> {
    let (admit, admitted) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    // Only now, so that a program which this process starts inherits the user's limit.
                    if stream.as_raw_fd() > FEW_FILES {
                        host::raise_file_limit();
                    }
                    tokio::spawn(greet(stream, shared.clone(), admit.clone()));
                }
                // Out of descriptors, until a stranger's time is up.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    });
    UnboundedReceiverStream::new(admitted)
}

async fn greet(stream: TcpStream, shared: Arc<Shared>, admit: mpsc::UnboundedSender<io::Result<Visitor>>) {
    let deadline = Box::pin(sleep(GRACE));
    let mut first = [0];
    if !matches!(timeout(GRACE, stream.peek(&mut first)).await, Ok(Ok(1))) {
        return;
    }
    if first[0] == clock_probe::MAGIC[0] {
        let _ = timeout(GRACE, clocks::measure(stream, shared)).await;
    } else if stream.set_nodelay(true).is_ok() {
        let _ = admit.send(Ok(Visitor { stream, pass: Pass::default(), deadline: Some(deadline) }));
    }
}

/// Set once a call on the connection has carried the token.
#[derive(Clone, Default)]
pub struct Pass(Arc<AtomicBool>);

/// Checks the token of every call, before its body is read.
#[derive(Clone)]
pub struct Guard(pub Arc<Shared>);

impl tonic::service::Interceptor for Guard {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        if !request.metadata().get(TOKEN_HEADER).is_some_and(|token| self.0.accepts(token.as_bytes())) {
            return Err(Status::unauthenticated("this is not the run's token"));
        }
        if let Some(Pass(shown)) = request.extensions().get() {
            shown.store(true, Ordering::Relaxed);
        }
        Ok(request)
    }
}

pub struct Visitor {
    stream: TcpStream,
    pass: Pass,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Visitor {
    fn stream(&mut self, context: &mut Context) -> io::Result<Pin<&mut TcpStream>> {
        self.deadline.take_if(|_| self.pass.0.load(Ordering::Relaxed));
        if self.deadline.as_mut().is_some_and(|deadline| deadline.as_mut().poll(context).is_ready()) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(Pin::new(&mut self.stream))
    }
}

impl Connected for Visitor {
    type ConnectInfo = Pass;

    fn connect_info(&self) -> Pass {
        self.pass.clone()
    }
}

impl AsyncRead for Visitor {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.get_mut().stream(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Visitor {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().stream(context)?.poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().stream(context)?.poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().stream(context)?.poll_shutdown(context)
    }
}
