//! Serves a run on loopback, to whoever knows the token in its address.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::OnceLock;

use analysis::Analysis;
use anyhow::{Context as _, Result, anyhow, ensure};
use schemas::Store;
use serde::Serialize;

use crate::data::Bins;
use crate::http::{self, Reply, Site, TEXT};
use crate::page;
use crate::sections::Context;
use crate::timeline::{Timeline, Viewport};

const MAX_PIXELS: i64 = 8192;
const MAX_LANES: i64 = 256;

const SCRIPTS: [(&str, &str); 6] = [
    ("api.js", include_str!("../assets/api.js")),
    ("grid.js", page::GRID_SCRIPT),
    ("paint.js", include_str!("../assets/paint.js")),
    ("sql.js", include_str!("../assets/sql.js")),
    ("timeline.js", include_str!("../assets/timeline.js")),
    ("view.js", include_str!("../assets/view.js")),
];
const HTML: &str = "text/html; charset=utf-8";

pub struct Viewer {
    listener: TcpListener,
    address: SocketAddr,
    token: String,
    store: Store,
    analysis: Analysis,
    timeline: Timeline,
    details: OnceLock<Result<String, String>>,
}

impl Viewer {
    /// Port 0 is any free one.
    pub fn listen(store: Store, analysis: Analysis, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
        let address = listener.local_addr()?;
        let token = job::uuid()?.replace('-', "");
        let timeline = Timeline::load(&store)?;
        Ok(Self { listener, address, token, store, analysis, timeline, details: OnceLock::new() })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.address, self.token)
    }

    /// Runs until the process is ended.
    pub fn serve(self) -> Result<Infallible> {
        http::serve(self.listener.try_clone()?, self)
    }
}

/// The token, and what follows it.
fn split(url: &str) -> (&str, &str) {
    url.trim_start_matches('/').split_once('/').unwrap_or_default()
}

impl Site for Viewer {
    fn refusal(&self, url: &str) -> Option<Reply> {
        let advice = "Open the whole address that `rocprof-dist view` printed.\n";
        (!is_same(split(url).0, &self.token)).then(|| (403, TEXT, advice.into()))
    }

    fn answer(&self, url: &str, body: &str) -> Result<Reply> {
        let (_, url) = split(url);
        let (path, parameters) = url.split_once('?').unwrap_or((url, ""));
        let parameters = Parameters(parameters.split('&').filter_map(|pair| pair.split_once('=')).collect());
        let (store, timeline) = (&self.store, &self.timeline);
        let context = Context { store, analysis: &self.analysis, has_timeline: true };
        match path {
            "" => Ok((200, HTML, page::served(&context))),
            "sections" => {
                let render = || page::details(&context).map(Into::into).map_err(|error| format!("{error:#}"));
                Ok((200, HTML, self.details.get_or_init(render).clone().map_err(|error| anyhow!(error))?))
            }
            "lanes" => json(timeline),
            "tile" => json(&timeline.tile(store, &parameters.viewport()?)?),
            "overlay" => json(&timeline.overlay(store, &parameters.viewport()?)?),
            "event" => {
                json(&Timeline::details(store, parameters.get("source")? as usize, parameters.get("id")?)?)
            }
            "find" => {
                let cursor = (parameters.get("from")?, parameters.get("source")?, parameters.get("id")?);
                json(&timeline.find(store, body, cursor)?)
            }
            // A mistake in the SQL is an answer to show, not a failed request.
            "sql" => json(&crate::sql::ask(store, body).map_err(|error| format!("{error:#}"))),
            _ => Ok(match SCRIPTS.into_iter().find(|&(name, _)| name == path) {
                Some((_, script)) => (200, "text/javascript; charset=utf-8", script.into()),
                None => (404, TEXT, "There is no such page.\n".into()),
            }),
        }
    }
}

struct Parameters<'a>(HashMap<&'a str, &'a str>);

impl Parameters<'_> {
    fn get(&self, name: &str) -> Result<i64> {
        self.0
            .get(name)
            .and_then(|value| value.parse().ok())
            .with_context(|| format!("{name} must be an integer"))
    }

    fn viewport(&self) -> Result<Viewport> {
        let (start_ns, end_ns) = (self.get("from")?, self.get("to")?);
        ensure!(
            end_ns.checked_sub(start_ns).is_some_and(|span_ns| span_ns > 0),
            "`from` must come before `to`"
        );
        let count = self.get("pixels")?.clamp(1, MAX_PIXELS) as usize;
        let first = self.get("lane")?.clamp(0, i32::MAX.into()) as usize;
        let lanes = first..first + self.get("lanes")?.clamp(0, MAX_LANES) as usize;
        Ok(Viewport { pixels: Bins { start_ns, end_ns, count }, lanes })
    }
}

fn json(value: &impl Serialize) -> Result<Reply> {
    Ok((200, "application/json", serde_json::to_string(value)?))
}

/// Takes the same time wherever they differ.
fn is_same(given: &str, token: &str) -> bool {
    given.len() == token.len() && given.bytes().zip(token.bytes()).fold(0, |seen, (a, b)| seen | (a ^ b)) == 0
}
