//! Which dispatches to analyse, and what the user knows of the GPUs.

use anyhow::Result;
use regex_lite::Regex;
use schemas::Store;

/// Inclusive ranges of numbers. No range at all stands for every number.
pub type Ranges = Vec<(u32, u32)>;

/// The default is every dispatch of every kernel.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// A kernel passes if its name holds one of these, as text or as a regular expression.
    pub kernels: Vec<String>,
    pub dispatches: Ranges,
    pub ranks: Ranges,
    pub gpus: Ranges,
    /// A dispatch passes if it ran at some time between these two.
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
    /// How many of the costliest kernels to describe.
    pub top: Option<usize>,
    /// Replaces the architecture of every GPU.
    pub architecture: Option<String>,
    /// Replaces properties of every GPU.
    pub properties: Vec<(String, f64)>,
}

/// The SQL condition that `column` lies in `ranges`.
pub fn within(column: &str, ranges: &[(u32, u32)]) -> String {
    if ranges.is_empty() {
        return "true".into();
    }
    let (single, wide): (Vec<_>, Vec<_>) = ranges.iter().partition(|(first, last)| first == last);
    let mut terms = vec![among(column, single.iter().map(|&&(number, _)| number.into()))];
    terms.extend(wide.iter().map(|(first, last)| format!("{column} BETWEEN {first} AND {last}")));
    format!("({})", terms.join(" OR "))
}

fn among(column: &str, numbers: impl Iterator<Item = i64>) -> String {
    let list: Vec<_> = numbers.map(|number| number.to_string()).collect();
    if list.is_empty() { "false".into() } else { format!("{column} IN ({})", list.join(",")) }
}

impl Options {
    pub fn has_filter(&self) -> bool {
        !(self.kernels.is_empty()
            && self.dispatches.is_empty()
            && self.ranks.is_empty()
            && self.gpus.is_empty())
            || self.from_ns.or(self.to_ns).is_some()
    }

    /// A `WITH` clause that defines `dispatches` and `measured`: the kernels and counters that pass.
    ///
    /// An application that was run once for each group of counters launched every kernel in every
    /// pass. `dispatches` keeps the launches of one pass, so that none is counted twice.
    pub fn selection(&self, store: &Store) -> Result<String> {
        let kernels = self.kernel_ids(store)?;
        let passes = |kernel: &str| {
            let named = kernels.as_ref().map_or("true".into(), |ids| among(kernel, ids.iter().copied()));
            let numbered = [("p.rank", &self.ranks), ("e.gpu", &self.gpus), ("e.dispatch", &self.dispatches)];
            format!("{named} AND {}", numbered.map(|(column, ranges)| within(column, ranges)).join(" AND "))
        };
        let (from_ns, to_ns) = (self.from_ns.unwrap_or(-i64::MAX), self.to_ns.unwrap_or(i64::MAX));
        let join = if self.from_ns.or(self.to_ns).is_some() { "JOIN" } else { "LEFT JOIN" };
        Ok(format!(
            "WITH launched AS NOT MATERIALIZED (
                SELECT e.*, p.rank FROM raw.gpu_ops e JOIN raw.processes p ON p.rowid = e.process
                WHERE e.kind IN (SELECT rowid FROM raw.names WHERE text = 'kernel') AND {}
                    AND e.start_ns + e.duration_ns >= {from_ns} AND e.start_ns <= {to_ns}),
            dispatches AS NOT MATERIALIZED (
                SELECT l.* FROM launched l
                JOIN (SELECT rank, name, min(coalesce(pass, -1)) AS pass FROM launched GROUP BY ALL) f
                    ON f.rank = l.rank AND f.name = l.name AND f.pass = coalesce(l.pass, -1)),
            sizes AS (
                SELECT process, dispatch, name, avg(duration_ns) AS duration_ns,
                    max(CAST(grid_x AS DOUBLE) * coalesce(grid_y, 1) * coalesce(grid_z, 1)) AS work_items
                FROM launched l LEFT JOIN raw.launch_shapes s ON s.rowid = l.shape GROUP BY ALL),
            measured AS NOT MATERIALIZED (
                SELECT e.kernel, p.rank, e.gpu, e.process, e.dispatch, e.pass, e.name, e.value,
                    coalesce(e.duration_ns, s.duration_ns) AS duration_ns, s.work_items
                FROM raw.counters e JOIN raw.processes p ON p.rowid = e.process
                {join} sizes s ON s.process = e.process AND s.dispatch = e.dispatch AND s.name = e.kernel
                WHERE {})",
            passes("e.name"),
            passes("e.kernel"),
        ))
    }

    fn kernel_ids(&self, store: &Store) -> Result<Option<Vec<i64>>> {
        if self.kernels.is_empty() {
            return Ok(None);
        }
        // A pasted C++ signature is rarely a valid expression, and never the intended one.
        let expressions: Vec<_> =
            self.kernels.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect();
        let mut names = names(store)?;
        names.retain(|_, name| {
            self.kernels.iter().any(|text| name.contains(text))
                || expressions.iter().any(|expression| expression.is_match(name))
        });
        Ok(Some(names.into_keys().collect()))
    }
}

/// The names of kernels and counters, by id.
pub fn names(store: &Store) -> Result<rustc_hash::FxHashMap<i64, String>> {
    let sql = "SELECT rowid, text FROM raw.names WHERE rowid IN (
        SELECT name FROM raw.gpu_ops UNION SELECT kernel FROM raw.counters UNION SELECT name FROM raw.counters)";
    Ok(store.all(sql, &[])?.into_iter().collect())
}
