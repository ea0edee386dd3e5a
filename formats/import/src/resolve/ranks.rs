//! Gives each source its rank, and joins the sources that are one process.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use regex_lite::Regex;

use crate::collect::{ClockKind, Source};

const MAX_RANK: i64 = (1 << 24) - 1;
const SAME_EVENTS: &str = "hold the same events; import only one of them";
const FLAGS: &str = "say where the rank is in each path with --rank-pattern REGEX, number them with \
                     --ranks-in-order, or put them all in one rank with --rank 0";

/// Where ranks come from.
#[derive(Default)]
pub enum RankRule {
    /// From the file, its stored rank variable or its name.
    #[default]
    Detect,
    All(u32),
    /// The first group of a pattern, in each file's path.
    Pattern(Regex),
    InOrder,
}

impl RankRule {
    pub fn pattern(text: &str) -> Result<Self> {
        let pattern = Regex::new(text).context("--rank-pattern is not a regular expression")?;
        if pattern.captures_len() < 2 {
            bail!("--rank-pattern needs the rank in brackets, as in 'task([0-9]+)'");
        }
        Ok(Self::Pattern(pattern))
    }
}

/// Sources that are known to be of one rank.
struct Task<'a> {
    first: &'a Source,
    sources: Vec<&'a Source>,
    counters: BTreeSet<i64>,
}

impl Task<'_> {
    fn meets(&self, other: &Self, test: impl Fn(&Source, &Source) -> bool) -> bool {
        self.sources.iter().any(|ours| other.sources.iter().any(|theirs| test(ours, theirs)))
    }
}

fn hosts_differ(a: &Source, b: &Source) -> bool {
    a.host.is_some() && b.host.is_some() && a.host != b.host
}

/// Passes follow one another. Files with the very same times are of one process.
fn run_together(a: &Source, b: &Source) -> bool {
    let is_timed = |source: &Source| source.clock != ClockKind::Replayed;
    let is_one = a.task == b.task || a.pid.is_some() && a.pid == b.pid || a.lifetime() == b.lifetime();
    is_timed(a) && is_timed(b) && !is_one && !hosts_differ(a, b) && a.lifetime().overlaps(b.lifetime())
}

/// One run of rocprofv3 writes a folder for each host, side by side.
fn are_neighbours(a: &Source, b: &Source) -> bool {
    let [ours, theirs] = [a, b].map(|source| {
        let (folder, host) = source.path.parent().zip(source.host.as_ref())?;
        folder.parent().filter(|_| folder.ends_with(host))
    });
    hosts_differ(a, b) && ours.is_some() && ours == theirs
}

/// The rank of each source.
pub fn assign(sources: &[Source], rule: &RankRule) -> Result<Vec<i64>> {
    let mut tasks = BTreeMap::new();
    for source in sources {
        let new = Task { first: source, sources: Vec::new(), counters: BTreeSet::new() };
        let task = tasks.entry(source.task).or_insert(new);
        task.sources.push(source);
        task.counters.extend(&source.counters);
    }
    let (ids, tasks): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
    let ranks = match rule {
        RankRule::Detect => detect(&tasks)?,
        RankRule::All(rank) => vec![i64::from(*rank); tasks.len()],
        RankRule::Pattern(pattern) => {
            let rank = |task: &Task| {
                let path = &task.first.path;
                last_match(pattern, path)
                    .with_context(|| format!("--rank-pattern finds no rank in {}", path.display()))
            };
            tasks.iter().map(rank).collect::<Result<_>>()?
        }
        RankRule::InOrder => in_order(&tasks),
    };
    let by_task: HashMap<_, _> = ids.into_iter().zip(ranks).collect();
    let checked = |source: &Source| match by_task[&source.task] {
        // Messages name their peers by the ranks in the file.
        rank if source.uses_mpi && source.rank.is_some_and(|stated| stated != rank) => {
            bail!(
                "{} holds MPI calls, so its ranks cannot be changed; leave out the rank option",
                source.describe()
            )
        }
        rank @ 0..=MAX_RANK => Ok(rank),
        rank => {
            bail!("{} has the rank {rank}, which is not from 0 to {MAX_RANK}; {FLAGS}", source.describe())
        }
    };
    sources.iter().map(checked).collect()
}

/// Each counter pass has all the ranks, but the ranks of one run can measure different counters too.
fn in_order(tasks: &[Task]) -> Vec<i64> {
    let (mut next, mut by_rank) = (HashMap::new(), HashMap::<i64, Vec<&Task>>::new());
    let ranks = tasks.iter().map(|task| {
        let is_of_this_run =
            |other: &&Task| task.meets(other, |a, b| run_together(a, b) || are_neighbours(a, b));
        let mut rank = next.get(&task.counters).copied().unwrap_or(0);
        while by_rank.get(&rank).is_some_and(|others| others.iter().any(is_of_this_run)) {
            rank += 1;
        }
        next.insert(&task.counters, rank + 1);
        by_rank.entry(rank).or_default().push(task);
        rank
    });
    ranks.collect()
}

fn last_match(pattern: &Regex, path: &Path) -> Option<i64> {
    pattern.captures_iter(&path.to_string_lossy()).last()?.get(1)?.as_str().parse().ok()
}

fn detect(tasks: &[Task]) -> Result<Vec<i64>> {
    let word = Regex::new("(?i)(?:^|[^a-z])(?:rank|worker)[-_.= ]?([0-9]+)")?;
    let (shared, paths) = split_paths(tasks);
    let distinct = |ranks: &[i64]| {
        BTreeSet::from_iter(ranks.iter().zip(tasks).map(|(rank, task)| (rank, &task.counters))).len()
    };
    let stated: Option<Vec<_>> = tasks.iter().map(|task| task.first.rank).collect();
    let named: Option<Vec<_>> = paths.iter().map(|path| last_match(&word, path)).collect();
    // A launcher inside one task can leave all its children with that task's variable.
    if let (Some(stated), Some(named)) = (stated, named)
        && distinct(&stated) == 1
        && distinct(&named) > 1
    {
        return Ok(named);
    }
    let known = Vec::from_iter(
        tasks.iter().zip(&paths).map(|(task, path)| task.first.rank.or_else(|| last_match(&word, path))),
    );
    if let Some(ranks) = known.iter().copied().collect() {
        return Ok(ranks);
    }
    let known_ranks = BTreeSet::from_iter(known.iter().flatten());
    if known_ranks.is_empty()
        && let Some(ranks) = numbered(&paths, distinct)
    {
        return Ok(ranks);
    }
    // Runs on one host, one after another, that each measured other counters are passes over one rank.
    let is_no_pass = |(at, task): (usize, &Task)| {
        tasks[..at].iter().any(|other| task.meets(other, |a, b| hosts_differ(a, b) || run_together(a, b)))
    };
    if known_ranks.len() <= 1
        && distinct(&vec![0; tasks.len()]) == tasks.len()
        && !tasks.iter().enumerate().any(is_no_pass)
    {
        let of_folder = || last_match(&word, shared.file_name()?.as_ref());
        return Ok(vec![known_ranks.first().map(|rank| **rank).or_else(of_folder).unwrap_or(0); tasks.len()]);
    }
    let unknown = Vec::from_iter(tasks.iter().zip(&known).filter(|(_, rank)| rank.is_none()));
    let examples = Vec::from_iter(unknown.iter().take(2).map(|(task, _)| task.first.describe()));
    let more = if unknown.len() > 2 { format!(" and {} more", unknown.len() - 2) } else { String::new() };
    bail!("nothing tells the rank of {}{more}; {FLAGS}", examples.join(", "))
}

/// The folder that holds all the tasks, and the path of each below it.
fn split_paths<'a>(tasks: &[Task<'a>]) -> (PathBuf, Vec<&'a Path>) {
    let holds_all = |folder: &&Path| tasks.iter().all(|task| task.first.path.starts_with(folder));
    let shared = tasks.first().and_then(|task| task.first.path.ancestors().skip(1).find(holds_all));
    let shared = shared.unwrap_or(Path::new(""));
    let below = |task: &Task<'a>| task.first.path.strip_prefix(shared).unwrap_or(&task.first.path);
    (shared.to_owned(), tasks.iter().map(below).collect())
}

/// A bare number in the paths is the rank if it runs from 0 with no gap, which process ids cannot,
/// and if no other number does.
fn numbered(paths: &[&Path], distinct: impl Fn(&[i64]) -> usize) -> Option<Vec<i64>> {
    let number = Regex::new("(?i)((?:pmc|pass|perf|step|run|iter|epoch)[-_]?)?([0-9]+)").ok()?;
    let numbers = Vec::from_iter(paths.iter().map(|path| {
        let path = path.to_string_lossy();
        let bare = number.captures_iter(&path).filter(|found| found.get(1).is_none());
        Vec::from_iter(bare.map(|found| found[2].parse::<i64>().ok()))
    }));
    let places = 0..numbers.iter().map(Vec::len).min()?;
    let candidates =
        places.filter_map(|place| numbers.iter().map(|all| all[place]).collect::<Option<Vec<_>>>());
    let mut candidates = BTreeSet::from_iter(candidates.filter(|ranks| {
        let all = BTreeSet::from_iter(ranks.iter().copied());
        // Numbered runs with different counters could as well be passes.
        let repeats = distinct(&vec![0; ranks.len()]) < ranks.len();
        repeats && all.iter().copied().eq(0..all.len() as i64) && distinct(ranks) == ranks.len()
    }));
    candidates.pop_first().filter(|_| candidates.is_empty())
}

/// The sources of one process: pieces of its trace, and its counter passes.
pub struct Process {
    pub rank: i64,
    pub sources: Vec<usize>,
}

/// Sorted by rank. `trust` says that the user gave the ranks.
pub fn processes(sources: &[Source], ranks: &[i64], trust: bool) -> Result<Vec<Process>> {
    let mut order = Vec::from_iter(0..sources.len());
    order.sort_by_key(|&index| (ranks[index], !sources[index].counters.is_empty()));
    let mut all = Vec::new();
    for of_rank in order.chunk_by(|&a, &b| ranks[a] == ranks[b]) {
        let rank = ranks[of_rank[0]];
        let mut processes: Vec<Vec<usize>> = Vec::new();
        for &index in of_rank {
            let source = &sources[index];
            let is_same = |other: &Source| {
                source.pid.is_some()
                    && (other.pid, &other.host, other.format) == (source.pid, &source.host, source.format)
            };
            // A kernel trace names no process, so a table of counters alone may be of the same one.
            let is_beside = |other: &Source| {
                run_together(source, other)
                    && (source.pid.and(other.pid).is_some()
                        || source.has_kernel_trace == other.has_kernel_trace)
            };
            let is_pass = |other: &Source| {
                !source.counters.is_empty() && other.counters != source.counters && !is_beside(other)
            };
            for other in processes
                .iter()
                .flatten()
                .map(|&other| &sources[other])
                .filter(|other| other.task != source.task && other.path != source.path)
            {
                let overlaps = other.lifetime().overlaps(source.lifetime());
                let problem = match (is_same(other), overlaps) {
                    _ if is_pass(other) => continue,
                    (false, true) if !trust && other.lifetime() == source.lifetime() => SAME_EVENTS,
                    (false, true) if other.uses_mpi && source.uses_mpi => {
                        "are of different runs; import one run at a time"
                    }
                    (true, true) => SAME_EVENTS,
                    (false, false) if !trust => {
                        "are of different runs; import one run at a time, or say that they belong together with --rank or --rank-pattern"
                    }
                    _ => continue,
                };
                bail!("{} and {} are both rank {rank}, and {problem}", other.describe(), source.describe());
            }
            let belongs = |process: &&mut Vec<usize>| {
                let mut others = process.iter().map(|&other| &sources[other]);
                if source.counters.is_empty() { others.any(is_same) } else { others.all(is_pass) }
            };
            match processes.iter_mut().find(belongs) {
                Some(process) => process.push(index),
                None => processes.push(vec![index]),
            }
        }
        all.extend(processes.into_iter().map(|sources| Process { rank, sources }));
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each path with the counter that it measured, or 0 for none.
    fn ranks(files: &[(&str, i64)], rule: &RankRule) -> Result<Vec<i64>> {
        let sources = files.iter().enumerate().map(|(task, &(path, counter))| {
            let counters = BTreeSet::from_iter((counter > 0).then_some(counter));
            Source { path: path.into(), task, counters, ..Source::default() }
        });
        assign(&Vec::from_iter(sources), rule)
    }

    #[test]
    fn names_tell_ranks_where_they_can() {
        let detect = |files: &[(&str, i64)]| ranks(files, &RankRule::Detect).ok();
        assert_eq!(detect(&[("rank9/a_rank-3.db", 0), ("rank9/Rank_1/a.db", 0)]), Some(vec![3, 1]));
        assert_eq!(detect(&[("j7/n5/1_results.db", 0), ("j7/n5/0_results.db", 0)]), Some(vec![1, 0]));
        assert_eq!(detect(&[("out/rank4/17_results.db", 0)]), Some(vec![4]));
        assert_eq!(detect(&[("pmc_0/7_c.csv", 1), ("pmc_1/8_c.csv", 2), ("k.csv", 0)]), Some(vec![0; 3]));
        assert_eq!(detect(&[("c0.csv", 1), ("c1.csv", 2)]), Some(vec![0, 0]));
        for ambiguous in
            [["rank8/101.db", "rank8/102.db"], ["run0/a.db", "run1/a.db"], ["a0_1.db", "a1_0.db"]]
        {
            assert_eq!(detect(&ambiguous.map(|path| (path, 0))), None, "{ambiguous:?}");
        }
    }

    #[test]
    fn order_counts_within_each_pass() {
        let files = [("pmc_1/7.csv", 1), ("pmc_1/8.csv", 1), ("pmc_2/17.csv", 2), ("pmc_2/18.csv", 2)];
        assert!(ranks(&files, &RankRule::Detect).is_err());
        assert_eq!(ranks(&files, &RankRule::InOrder).unwrap(), [0, 1, 0, 1]);
    }
}
