//! `rocprof-dist doctor`: tries what a recording needs, and says how to mend what fails.

mod gpus;
mod host;
mod meeting;
mod software;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::process::ExitCode;

use anyhow::Result;
use rocprof_dist::cli::doctor::{Args, Format};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Something is absent that many machines lack.
    Note,
    /// A recording would miss something.
    Warning,
    /// A recording would not work.
    Failure,
}

/// What one check found.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Verdict {
    status: Status,
    message: String,
    remedy: Option<String>,
}

impl Status {
    fn because(self, message: impl Into<String>) -> Verdict {
        Verdict { status: self, message: message.into(), remedy: None }
    }
}

impl Verdict {
    fn mend(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

/// One task's verdicts, under their checks' names.
#[derive(Clone, Serialize, Deserialize)]
struct Examined {
    rank: u32,
    host: String,
    verdicts: Vec<(String, Verdict)>,
}

/// A verdict, with all the hosts that gave it.
#[derive(Serialize)]
struct Line<'a> {
    check: &'a str,
    #[serde(flatten)]
    verdict: &'a Verdict,
    hosts: BTreeSet<&'a str>,
}

fn examine(args: &Args) -> Vec<(String, Verdict)> {
    let mut verdicts = vec![
        ("installation", software::installation()),
        ("settings", software::settings()),
        ("mpi", software::mpi()),
    ];
    verdicts.extend(args.program.as_deref().map(|program| ("program", software::program(program))));
    verdicts.extend([
        ("rocm", gpus::rocm()),
        ("gpus", gpus::devices(&args.sysfs)),
        ("perf events", host::perf_events()),
        ("cpu counters", host::cpu_counters()),
        ("shared memory", host::shared_memory()),
        ("folders", host::folders()),
    ]);
    verdicts.into_iter().map(|(check, verdict)| (check.into(), verdict)).collect()
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let identity = job::Identity::from_vars(&job::process_vars);
    let own = Examined { rank: identity.rank, host: job::hostname(), verdicts: examine(args) };
    let tasks = meeting::gather(own, &identity, args.timeout);
    let lines = collate(&tasks);
    if !lines.is_empty() {
        let text = match args.format {
            Format::Text => render(&lines),
            Format::Json => serde_json::to_string_pretty(&lines)? + "\n",
        };
        crate::manual::print(text.as_bytes())?;
    }
    Ok(ExitCode::from(u8::from(lines.iter().any(|line| line.verdict.status == Status::Failure))))
}

/// One line for each distinct verdict, in the order of the checks.
fn collate(tasks: &[Examined]) -> Vec<Line<'_>> {
    let mut hosts = BTreeMap::<_, BTreeSet<&str>>::new();
    for task in tasks {
        for (order, (check, verdict)) in task.verdicts.iter().enumerate() {
            hosts.entry((order, check, verdict)).or_default().insert(&task.host);
        }
    }
    hosts.into_iter().map(|((_, check, verdict), hosts)| Line { check, verdict, hosts }).collect()
}

fn render(lines: &[Line]) -> String {
    let all: BTreeSet<&str> = lines.iter().flat_map(|line| &line.hosts).copied().collect();
    let mut rows = vec![format!("Checked {}", job::hostlist::compress(&all))];
    for Line { check, verdict, hosts } in lines {
        let status = format!("{:?}", verdict.status).to_lowercase();
        let mut row = format!("{status:<8} {check:<14} {}", verdict.message);
        if *hosts != all {
            let _ = write!(row, " (on {})", job::hostlist::compress(hosts));
        }
        rows.push(row);
        rows.extend(verdict.remedy.iter().map(|remedy| format!("{:<23} To mend: {remedy}", "")));
    }
    rows.iter().map(|row| row.replace(char::is_control, " ") + "\n").collect()
}
