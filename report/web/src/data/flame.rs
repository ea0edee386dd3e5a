//! A rank's CPU samples as a tree of functions.

use std::collections::BTreeMap;

use analysis::Window;
use anyhow::Result;
use schemas::Store;
use schemas::rows::{CallSite, Frame};

/// Of a deeper stack, the innermost frames are kept.
const MAX_DEPTH: usize = 18;

/// The frames of our own wrappers.
const PROBE: &str = "[rocprof-dist]";

#[derive(Default)]
pub struct Node {
    pub cpu_ns: i64,
    pub callees: BTreeMap<String, Node>,
}

/// The call tree that all ranks share.
pub struct Stacks {
    frames: Vec<Frame>,
    functions: Vec<String>,
}

impl Stacks {
    pub fn load(store: &Store) -> Result<Self> {
        let name = |site: CallSite| {
            let module = site.module.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or("unknown");
            site.function.map_or(format!("[{}]", module.trim_matches(['[', ']'])), |function| {
                analysis::units::short_name(&function)
            })
        };
        Ok(Self { frames: store.table()?, functions: store.table()?.into_iter().map(name).collect() })
    }

    pub fn tree(&self, store: &Store, rank: i32, window: &Window) -> Result<Node> {
        let sql = "SELECT frame, sum(weight_ns)::BIGINT FROM raw.samples
                   WHERE process IN (SELECT rowid FROM raw.processes WHERE rank = ?) AND time_ns BETWEEN ? AND ?
                   GROUP BY frame";
        let parameters = [rank.into(), window.start_ns, window.end_ns].map(Into::into);
        let mut root = Node::default();
        store.each(sql, &parameters, |(leaf, cpu_ns): (i64, i64)| {
            root.cpu_ns += cpu_ns;
            let mut node = &mut root;
            for function in self.stack(leaf) {
                node = node.callees.entry(function.to_owned()).or_default();
                node.cpu_ns += cpu_ns;
            }
            Ok(())
        })?;
        Ok(root)
    }

    /// Outermost first, from `main` down to the MPI function if there are such.
    fn stack(&self, leaf: i64) -> Vec<&str> {
        let frames = std::iter::successors(self.frames.get(leaf as usize), |frame| {
            self.frames.get(frame.caller? as usize)
        });
        let functions =
            frames.take(self.frames.len()).filter_map(|frame| self.functions.get(frame.call_site as usize));
        let mut stack: Vec<&str> = functions.map(String::as_str).filter(|&name| name != PROBE).collect();
        stack.reverse();
        stack.dedup();
        if let Some(call) = stack.iter().position(|name| name.trim_start_matches('P').starts_with("MPI_")) {
            stack.truncate(call + 1);
        }
        let main = stack.iter().position(|&name| name == "main").unwrap_or(0);
        stack.split_off(main.max(stack.len().saturating_sub(MAX_DEPTH)))
    }
}
