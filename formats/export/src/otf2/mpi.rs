//! Messages and collectives, on communicators that hold the exported ranks alone.
//!
//! A reader matches them by their order, so one missing end would shift every later match. Only
//! those are written of which every exported member's part is there, and sends that come after all
//! such messages. Collectives on requests, windows and files have no common order, and are left out.

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemas::rows::Comm;
use schemas::{CellReader, FromRow};

use super::definitions::Definitions;
use super::library::{Collective, Definition, Event, Message, UNDEFINED};
use super::regions;
use crate::source::Source;

const COMM_LOCATIONS: u8 = 4;
const COMM_GROUP: u8 = 5;

/// The rows of [`Link`]: where each end of a message and each part of a collective begins and ends, and counters.
pub fn links(source: &Source) -> Result<String> {
    let sent = source.stage_messages(&["send_call", "recv_post_call", "recv_call"])?;
    let joined = source.stage(
        "collectives",
        "SELECT p.rowid AS id, posted_by, last.id AS completed_by, p.comm, ordinal, c.root, c.bytes_sent,
            c.bytes_received, c.name, c.id IS NOT NULL AND last.end_ns IS NOT NULL AS is_there
        FROM raw.collective_parts p LEFT JOIN calls c ON c.id = posted_by
        LEFT JOIN calls last ON last.id = posted_by + completed_after
        WHERE p.process IN (FROM chosen) AND coalesce(ordinal, 0) < 1::BIGINT << 32",
    )?;
    let unreceived = source.stage(
        "unreceived",
        &format!(
            "SELECT e.rowid AS id, e.* FROM raw.message_ends e
            LEFT JOIN (SELECT process, comm, dst_rank AS peer, tag, max(send_call) AS latest FROM {sent} GROUP BY ALL)
                USING (process, comm, peer, tag)
            WHERE is_send AND posted_by > coalesce(latest, -1)"
        ),
    )?;
    Ok(format!(
        "WITH whole AS (
            SELECT comm, ordinal FROM {joined} GROUP BY comm, ordinal
            QUALIFY bool_and(is_there) AND count(*) = max(count(*)) OVER (PARTITION BY comm)),
        parts AS (
            SELECT 4 * id AS request, send_call AS first, send_end_call AS last, 0 AS role, comm, dst_rank AS peer,
                tag, bytes, 0 AS received, 0 AS name FROM {sent}
            UNION ALL SELECT 4 * id + 1, recv_post_call, recv_call, 1, comm, src_rank, tag, bytes, 0, 0 FROM {sent}
            UNION ALL SELECT 4 * id + 3, posted_by, posted_by + completed_after, 0, comm, peer, tag, bytes, 0, 0
            FROM {unreceived}
            UNION ALL SELECT 4 * id + 2, posted_by, completed_by, 2, comm, root, 0, bytes_sent, bytes_received, name
            FROM {joined} JOIN whole USING (comm, ordinal))
        SELECT 2 AS kind, if(is_last, last, first) AS id, role, is_last, if(first = last, NULL, request) AS request,
            comm, peer, tag, bytes, received, name, 0.0::DOUBLE AS value
        FROM parts, (VALUES (false), (true)) ends(is_last)
        WHERE first IS DISTINCT FROM last OR role = 2 OR is_last = (role = 1)
        UNION ALL SELECT 3, op, 3, false, NULL, 0, NULL, 0, 0, 0, name, value FROM measurements"
    ))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Send,
    Receive,
    Collective,
    Counter,
}

pub struct Link {
    pub role: Role,
    /// It belongs at the span's end.
    pub is_last: bool,
    pub request: Option<i64>,
    comm: i64,
    /// A world rank: the other end, or the root.
    peer: Option<i64>,
    tag: i64,
    bytes: i64,
    received: i64,
    /// Of the collective's function, or of the counter.
    pub name: i64,
    pub value: f64,
}

impl FromRow for Link {
    fn read(cells: &mut CellReader) -> Result<Self> {
        let (role, is_last, request, comm, peer): (i64, _, _, _, _) = FromRow::read(cells)?;
        let (tag, bytes, received, name, value) = FromRow::read(cells)?;
        let role = [Role::Send, Role::Receive, Role::Collective, Role::Counter][role as usize];
        Ok(Self { role, is_last, request, comm, peer, tag, bytes, received, name, value })
    }
}

struct Communicator {
    id: u32,
    /// Its own ranks, by world rank.
    ranks: FxHashMap<i64, u32>,
}

pub struct Communicators(FxHashMap<i64, Communicator>);

/// The members of a list such as `0-3,8`, in its order.
fn members(list: &str) -> impl Iterator<Item = i64> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(i64::from(first.parse::<u32>().ok()?)..=i64::from(last.parse::<u32>().ok()?))
    };
    list.split(',').filter_map(range).flatten()
}

impl Communicators {
    /// `main_threads` has the location that stands for each process.
    pub fn define(
        source: &Source,
        definitions: &mut Definitions,
        main_threads: &FxHashMap<i64, u32>,
    ) -> Result<Self> {
        let ranks = source
            .processes
            .iter()
            .filter_map(|(id, process)| Some(((process.world?, process.rank), main_threads[id])));
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_unstable();
        let mut all = FxHashMap::default();
        if ranks.is_empty() {
            return Ok(Self(all));
        }
        let locations = ranks.iter().map(|&(_, location)| location.into()).collect();
        definitions.add(Definition::MpiGroup { kind: COMM_LOCATIONS, members: locations });
        let places = FxHashMap::from_iter(ranks.iter().map(|&(key, _)| key).zip(0u64..));
        source.store.scan(|id, comm: Comm| {
            let Some(world) = comm.world else { return Ok(()) };
            let everyone = format!("0-{}", comm.size - 1);
            let lists = [Some(comm.members.unwrap_or(everyone)), comm.remote_members];
            let [own, remote] = lists.map(|list| {
                list.map(|list| {
                    Vec::from_iter(
                        members(&list).filter_map(|rank| Some((rank, *places.get(&(world, rank))?))),
                    )
                })
            });
            let groups = Vec::from_iter([own, remote].into_iter().flatten());
            if groups.iter().any(Vec::is_empty) {
                return Ok(());
            }
            let ids = Vec::from_iter(groups.iter().map(|group| {
                definitions.add(Definition::MpiGroup {
                    kind: COMM_GROUP,
                    members: group.iter().map(|each| each.1).collect(),
                })
            }));
            let name = definitions.string(comm.name.as_deref().unwrap_or_default());
            let ranks = groups.iter().flat_map(|group| group.iter().map(|each| each.0).zip(0..)).collect();
            let defined =
                definitions.add(Definition::Comm { name, group: ids[0], remote: ids.get(1).copied() });
            all.insert(id, Communicator { id: defined, ranks });
            Ok(())
        })?;
        Ok(Self(all))
    }

    pub fn event(&self, source: &Source, link: &Link) -> Option<Event> {
        let Communicator { id: comm, ranks } = self.0.get(&link.comm)?;
        let (comm, peer) = (*comm, link.peer.and_then(|peer| ranks.get(&peer).copied()));
        let message = peer.map(|peer| Message { peer, comm, tag: link.tag as u32, bytes: link.bytes as u64 });
        let request = link.request.map(|request| request as u64);
        Some(match (link.role, link.is_last) {
            (Role::Send, false) => Event::Send(message?, request),
            (Role::Send, true) => Event::SendComplete(message.and(request)?),
            (Role::Receive, false) => Event::ReceiveRequest(message.and(request)?),
            (Role::Receive, true) => Event::Receive(message?, request),
            (Role::Collective, false) => Event::CollectiveBegin(request),
            (Role::Collective, true) => {
                let (operation, root) =
                    (regions::operation(source.name(link.name)), peer.unwrap_or(UNDEFINED));
                let (sent, received) = (link.bytes as u64, link.received as u64);
                Event::CollectiveEnd(Collective { operation, comm, root, sent, received }, request)
            }
            (Role::Counter, _) => return None,
        })
    }
}
