//! The CSV files of rocprofv3, rocprof and rocprof-compute. Columns are found by name.

mod dispatches;
mod traces;
mod workload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Format, Sniffed};
use crate::collect::{Collector, Device, Fields, Note};
use crate::discover::Found;
use crate::text::input;
use crate::text::number::last_digits;
use crate::text::table::{Header, Table};

pub use workload::{Machine, read_workload};

/// In the order of reading: tables that name their process come before those that do not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Agents,
    Calls,
    Counters,
    Dispatches,
    Kernels,
    Copies,
    Allocations,
    System,
    Roofline,
}

fn recognise(header: &Header) -> Option<Sniffed> {
    let any = |keys: &[&str]| header.find(keys).is_some();
    let kind = match header.has("kernelname") || header.has("dispatchid") && any(&["agentid", "gpuid"]) {
        true if any(&["agentid"]) && any(&["countername", "countervalue"]) => Kind::Counters,
        true if any(&["agentid", "gridsizex"]) => Kind::Kernels,
        true if any(&["gridsize", "grd", "countername", "beginns", "starttimestamp"]) => Kind::Dispatches,
        _ if any(&["domain"]) && any(&["function"]) => Kind::Calls,
        _ if any(&["direction"]) && any(&["sourceagentid", "starttimestamp"]) => Kind::Copies,
        _ if any(&["operation"]) && any(&["allocationsize", "allocflags"]) => Kind::Allocations,
        _ if any(&["agenttype"]) && any(&["nodeid"]) => Kind::Agents,
        _ if any(&["gpuarch", "gpusoc"]) && any(&["cupergpu", "numcu"]) => Kind::System,
        _ if any(&["hbmbw"]) && any(&["l2bw"]) => Kind::Roofline,
        is_of_kernels if is_of_kernels || any(&["totaldurationns"]) => {
            return Some(Sniffed::NoEvents(
                "it is a summary, with no events; import the trace that lies beside it",
            ));
        }
        _ => return None,
    };
    Some(Sniffed::Known(Format::Csv(kind)))
}

pub fn sniff(path: &Path) -> Result<Sniffed> {
    Ok(Table::open(input::text(path)?, recognise)?.map_or(Sniffed::Unknown, |(sniffed, _)| sniffed))
}

fn open(path: &Path) -> Result<Table> {
    Ok(Table::open(input::text(path)?, recognise)?.context("the file changed while it was read")?.1)
}

/// The current row by name, with its numbers in plain notation.
fn fields(table: &Table) -> Result<Fields> {
    let mut fields = Fields::default();
    for (at, name) in table.header.names.iter().enumerate() {
        let text = table.text(Some(at));
        let is_numeric = !text.contains(|letter: char| letter.is_alphabetic() && !"eE".contains(letter))
            && !text.contains('-')
            && text.contains(|mark: char| !mark.is_ascii_digit());
        let number = if is_numeric { table.float_if_any(Some(at))? } else { None };
        fields.set(name, number.map_or_else(|| text.into_owned(), |number| number.to_string()));
    }
    Ok(fields)
}

/// The columns that tell whose a row is.
#[derive(Clone, Copy)]
struct Owner {
    guid: Option<usize>,
    pid: Option<usize>,
    tid: Option<usize>,
}

impl Owner {
    fn find(header: &Header) -> Self {
        Self {
            guid: header.find(&["guid"]),
            pid: header.find(&["processid", "pid"]),
            tid: header.find(&["threadid", "tid"]),
        }
    }
}

struct Member {
    guid: Vec<u8>,
    pid: Option<i64>,
    source: usize,
}

/// The tables that one run of a profiler wrote.
pub struct Output<'a> {
    path: PathBuf,
    format: &'static str,
    machine: &'a Machine,
    /// The folder's name and the number that begins the file's, which by default are the host and the pid.
    default_layout: Option<(String, i64)>,
    agents: BTreeMap<i64, Device>,
    /// The logical number of each node.
    nodes: BTreeMap<i64, i64>,
    members: Vec<Member>,
    /// The member of the last row of the current table.
    current: Option<usize>,
}

impl<'a> Output<'a> {
    pub fn new(first: &Found, machine: &'a Machine) -> Self {
        // A folder that the user named may hold the files of any hosts.
        let folder = first
            .path
            .parent()
            .and_then(Path::file_name)
            .filter(|_| first.depth.is_some_and(|depth| depth > 0));
        let folder = folder.map(|name| name.to_string_lossy().into_owned());
        let is_host = |name: &String| !["pmc_", "pass_", "rank"].iter().any(|word| name.starts_with(word));
        let pid = super::prefix(&first.path).strip_suffix('_').and_then(|pid| pid.parse().ok());
        Self {
            path: first.path.clone(),
            format: "",
            machine,
            default_layout: folder.filter(is_host).zip(pid),
            agents: BTreeMap::new(),
            nodes: BTreeMap::new(),
            members: Vec::new(),
            current: None,
        }
    }

    pub fn first_source(&self) -> Option<usize> {
        self.members.first().map(|member| member.source)
    }

    pub fn read(&mut self, path: &Path, kind: Kind, collector: &mut Collector) -> Result<()> {
        let mut table = open(path)?;
        (self.path, self.current) = (path.to_owned(), None);
        self.format = match kind {
            Kind::Dispatches if table.header.has("dispatchid") => "rocprof-compute",
            Kind::Dispatches => "rocprof",
            _ => "rocprofv3",
        };
        match kind {
            Kind::Agents => self.read_agents(&mut table)?,
            Kind::Calls | Kind::Allocations => traces::calls(&mut table, self, collector)?,
            Kind::Kernels => traces::kernels(&mut table, self, collector)?,
            Kind::Copies => traces::copies(&mut table, self, collector)?,
            Kind::Counters | Kind::Dispatches => {
                dispatches::read(&mut table, self, collector, &Default::default())?
            }
            Kind::System | Kind::Roofline => {}
        }
        collector.note(Note::RoundedTimes, &path.display().to_string(), table.rounded_times());
        Ok(())
    }

    fn read_agents(&mut self, table: &mut Table) -> Result<()> {
        while table.advance()? {
            let fields = fields(table)?;
            let Some(node) = fields.integer(&["nodeid"]) else {
                return Err(table.error("Node_Id is not a number"));
            };
            let number = fields.integer(&["logicalnodeid"]).unwrap_or(node);
            self.nodes.insert(node, number);
            if fields.text(&["agenttype"]).is_some_and(|kind| kind.eq_ignore_ascii_case("gpu")) {
                self.agents.insert(number, Device::new(&fields));
            }
        }
        Ok(())
    }

    /// An agent's logical number, from `Agent 4`, `GPU 0` (the first GPU) or a bare node.
    fn agent(&self, text: &[u8]) -> Option<i64> {
        let number = last_digits(text)?;
        match text.first()?.to_ascii_uppercase() {
            b'C' => None,
            b'G' => self.agents.keys().nth(number as usize).copied().or(Some(number)),
            b'A' => Some(number),
            _ => self.nodes.get(&number).copied().or(Some(number)),
        }
    }

    /// The source of the current row.
    fn source(&mut self, table: &Table, owner: Owner, collector: &mut Collector) -> Result<usize> {
        let (guid, pid) = (table.bytes(owner.guid), table.integer(owner.pid)?);
        let fits = |member: &Member| member.guid == guid && (pid.is_none() || member.pid == pid);
        if let Some(member) = self.current.map(|at| &self.members[at]).filter(|member| fits(member)) {
            return Ok(member.source);
        }
        let at = self.members.iter().position(fits).unwrap_or_else(|| {
            let source = collector.source(self.format, &self.path);
            collector.sources[source].pid = pid;
            // One name means one rank, but several processes in one table may be several ranks.
            if let Some(first) =
                self.members.first().filter(|first| self.current.is_none() && first.guid == guid)
            {
                collector.sources[source].task = collector.sources[first.source].task;
            }
            self.members.push(Member { guid: guid.to_owned(), pid, source });
            self.members.len() - 1
        });
        self.current = Some(at);
        Ok(self.members[at].source)
    }

    /// Gives the sources what is known of their host and GPUs.
    pub fn finish(self, collector: &mut Collector) {
        for member in &self.members {
            let source = &mut collector.sources[member.source];
            // A number below this is more likely a rank than a process id.
            const LOWEST_PID: i64 = 300;
            let is_pid =
                |(_, number): &&(String, i64)| source.pid.map_or(*number >= LOWEST_PID, |pid| pid == *number);
            if let Some((host, pid)) = self.default_layout.as_ref().filter(is_pid) {
                (source.host, source.pid) = (Some(host.clone()), Some(*pid));
            }
            for (&number, agent) in &self.agents {
                source.describe_device(number, agent);
            }
            if self.agents.is_empty() {
                self.machine.describe(source);
            }
        }
    }
}
