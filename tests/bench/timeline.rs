//! How soon `view` answers on a run of 100 million calls.

use std::time::Instant;

use support::synthetic::Stencil;
use support::{Scratch, Table, Target, Viewer, median};

const RANKS: i64 = 1024;
/// What the page asks for in a window of the usual size.
const SCREEN: &str = "pixels=850&lanes=24";

pub fn run(table: &mut Table) {
    let scratch = Scratch::new();
    let run = scratch.run("profile.duckdb");
    Stencil::new(RANKS, 100_000_000).store(&run.path);

    let started = Instant::now();
    let viewer = Viewer::start(&run);
    viewer.get("");
    let whole = viewer.json("lanes");
    let [start_ns, end_ns] = ["startNs", "endNs"].map(|name| whole[name].as_i64().unwrap());
    viewer.get(&format!("tile?from={start_ns}&to={end_ns}&lane=0&{SCREEN}"));
    let what = "100 million calls, 1,024 ranks";
    table.row(&format!("{what}: first timeline"), started.elapsed().as_secs_f64(), "s", Target::AtMost(2.0));

    // From the whole run down to a few calls, each time at another place.
    let zooms = |path: &str| {
        Vec::from_iter((1..=22).map(|level| {
            let span_ns = (end_ns - start_ns) >> level;
            let from = start_ns + (end_ns - start_ns - span_ns) / 23 * (level * 7 % 23);
            let (to, lane) = (from + span_ns, level * 97 % (2 * RANKS - 24));
            let started = Instant::now();
            viewer.get(&format!("{path}?from={from}&to={to}&lane={lane}&{SCREEN}"));
            started.elapsed().as_secs_f64() * 1e3
        }))
    };
    let slowest = |times: &[f64]| times.iter().copied().fold(0.0, f64::max);
    let (tiles, overlays) = (zooms("tile"), zooms("overlay"));
    table.row(&format!("{what}: slowest zoom"), slowest(&tiles), "ms", Target::AtMost(300.0));
    table.row(&format!("{what}: median zoom"), median(tiles), "ms", Target::None);
    table.row(&format!("{what}: slowest waits and arrows"), slowest(&overlays), "ms", Target::None);
}
