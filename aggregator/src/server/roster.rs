//! What is known of each agent right now.

use std::collections::HashMap;
use std::time::Instant;

use proto::{Agent, Bytes, Exit, LiveAgent, State};

use super::Progress;

struct Member {
    facts: Agent,
    state: Option<State>,
    exit: Option<Exit>,
    heard: Instant,
    next_sequence: u64,
    events: u64,
    /// Over 1 while a connection that it has given up on is still open here.
    streams: usize,
}

fn recorded_tasks(facts: &proto::Agent) -> Option<u32> {
    facts.labels.get(crate::RECORDED_TASKS_LABEL).and_then(|count| count.parse().ok()).or(facts.size)
}

#[derive(Default)]
pub struct Roster {
    members: HashMap<u64, Member>,
    has_new_states: bool,
}

/// How far an agent's batches have been journaled.
pub struct Journaled {
    pub next_sequence: u64,
    pub events: u64,
    pub exit: Option<Exit>,
}

impl Roster {
    pub fn knows(&self, agent: u64) -> bool {
        self.members.contains_key(&agent)
    }

    pub fn connect(&mut self, facts: Agent) {
        let heard = Instant::now();
        let new = Member { facts, state: None, exit: None, heard, next_sequence: 0, events: 0, streams: 0 };
        self.members.entry(new.facts.id).or_insert(new).streams += 1;
    }

    pub fn disconnect(&mut self, agent: u64) {
        self.members.entry(agent).and_modify(|member| member.streams -= 1);
    }

    /// Notes an upload, and returns the number below which the agent's batches are in the journal.
    pub fn hear(&mut self, agent: u64, state: Option<&State>) -> u64 {
        let Some(member) = self.members.get_mut(&agent) else { return 0 };
        member.heard = Instant::now();
        if let Some(state) =
            state.filter(|new| member.state.as_ref().is_none_or(|old| old.time_ns < new.time_ns))
        {
            // A copy, or the blobs would keep the whole upload in memory.
            member.state = Some(State { blobs: Bytes::copy_from_slice(&state.blobs), ..*state });
            self.has_new_states = true;
        }
        member.next_sequence
    }

    pub fn advance(&mut self, agent: u64, to: &Journaled) {
        if let Some(member) =
            self.members.get_mut(&agent).filter(|member| member.next_sequence < to.next_sequence)
        {
            (member.next_sequence, member.events, member.exit) = (to.next_sequence, to.events, to.exit);
        }
    }

    /// The states of the running agents, if one has changed since the last call.
    pub fn take_new_states(&mut self) -> Option<Vec<(u64, State)>> {
        let running = self.members.iter().filter(|(_, member)| member.exit.is_none());
        let states = running.filter_map(|(&id, member)| Some((id, member.state.clone()?)));
        std::mem::take(&mut self.has_new_states).then(|| states.collect())
    }

    pub fn live(&self) -> Vec<LiveAgent> {
        let live = |member: &Member| LiveAgent {
            agent: Some(Agent { command: Vec::new(), ..member.facts.clone() }),
            state: member.state.clone(),
            exit: member.exit,
            silent_ns: member.heard.elapsed().as_nanos() as u64,
            events: member.events,
        };
        self.members.values().map(live).collect()
    }

    pub fn progress(&self) -> Progress {
        let members = || self.members.values();
        Progress {
            seen: self.members.len(),
            finished: members().filter(|member| member.exit.is_some()).count(),
            connected: members().filter(|member| member.streams > 0).count(),
            size: members().filter_map(|member| recorded_tasks(&member.facts)).max(),
        }
    }
}
