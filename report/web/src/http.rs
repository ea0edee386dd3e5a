//! HTTP/1 on a listener, with each answer worked out on a thread that may block.

use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

const WORKERS: usize = 6;
const MAX_BODY_BYTES: usize = 1 << 20;
/// Accepting fails while no file descriptor is free.
const RETRY: Duration = Duration::from_millis(50);

const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'self'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    ),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];
pub const TEXT: &str = "text/plain; charset=utf-8";

/// A status, a content type and a body.
pub type Reply = (u16, &'static str, String);

pub trait Site: Send + Sync + 'static {
    /// Asked before the request's body is read.
    fn refusal(&self, url: &str) -> Option<Reply>;
    fn answer(&self, url: &str, body: &str) -> Result<Reply>;
}

/// Runs until the process is ended.
pub fn serve(listener: TcpListener, site: impl Site) -> Result<Infallible> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(WORKERS).build()?;
    let site = Arc::new(site);
    listener.set_nonblocking(true)?;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(RETRY).await;
                continue;
            };
            let site = site.clone();
            let service = service_fn(move |request| respond(site.clone(), request));
            // It ends in an error when a browser drops the requests of a view that it has left.
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    })
}

async fn respond(
    site: Arc<impl Site>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (status, content_type, body) =
        reply(site, request).await.unwrap_or_else(|error| (400, TEXT, format!("{error:#}")));
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    Ok(response)
}

async fn reply(site: Arc<impl Site>, request: Request<Incoming>) -> Result<Reply> {
    let url = request.uri().path_and_query().map_or(String::new(), ToString::to_string);
    if let Some(refusal) = site.refusal(&url) {
        return Ok(refusal);
    }
    let body = Limited::new(request.into_body(), MAX_BODY_BYTES).collect().await;
    let body = String::from_utf8(
        body.map_err(|_| anyhow!("the request is over 1 MB, or cut short"))?.to_bytes().into(),
    )?;
    tokio::task::spawn_blocking(move || site.answer(&url, &body)).await?
}
