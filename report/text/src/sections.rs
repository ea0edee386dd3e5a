//! The report's figures and tables.

use crate::Detail;
use crate::page::{Page, figure};
use analysis::units::{count, counted, distinct_names, duration, hosts, named_ranks, percent, shortened};
use analysis::{Analysis, CallTimes, Diagnostic, Spread};
use std::cmp::Reverse;

const NAME_WIDTH: usize = 50;

/// Such as `8 ranks on node[1-4], 4.10 s (MPI_Init to MPI_Finalize)`.
pub(crate) fn extent(analysis: &Analysis) -> String {
    let names: Vec<String> =
        analysis.hosts.iter().map(|host| host.host.clone()).filter(|host| !host.is_empty()).collect();
    let on = if names.is_empty() { String::new() } else { format!(" on {}", hosts(&names)) };
    let (ranks, window) = (counted(analysis.ranks.len() as i64, "rank"), &analysis.window);
    let threads = window.threads.as_ref().map(|threads| format!("; {threads}")).unwrap_or_default();
    format!("{ranks}{on}, {} ({}{threads})", duration(window.elapsed_ns), window.basis)
}

pub(crate) fn heading(page: &mut Page, analysis: &Analysis) {
    let command = analysis.run.program.as_ref().or(analysis.run.command.as_ref()).map(|command| {
        let (program, arguments) = command.split_at(command.find(' ').unwrap_or(command.len()));
        format!("{}: ", shortened(&[program.rsplit('/').next().unwrap_or(program), arguments].concat(), 32))
    });
    page.line(&(command.unwrap_or_default() + &extent(analysis)));
    page.line(&analysis.verdict);
}

pub(crate) fn efficiency(page: &mut Page, analysis: &Analysis) {
    page.gap();
    let all = &analysis.efficiency;
    if all.parallel.is_some() {
        let [balance, communication] = [all.load_balance, all.communication].map(figure);
        let [between, within] = [all.load_balance_between_nodes, all.load_balance_within_nodes].map(figure);
        page.line(&format!("Parallel efficiency  {}", figure(all.parallel)));
        page.line(&format!(
            "  load balance       {balance} = between nodes {between} x within nodes {within}"
        ));
        let parts = all.serialisation.zip(all.transfer);
        let parts =
            parts.map(|(serial, transfer)| format!(" = serialisation {serial:.2} x transfer {transfer:.2}"));
        page.line(&format!("  communication      {communication}{}", parts.unwrap_or_default()));
    }
    let waits = analysis
        .waits
        .iter()
        .take(3)
        .map(|waits| format!("{} {}", waits.kind, duration(waits.time.total_ns)));
    if !analysis.waits.is_empty() {
        page.paragraph("Waits, all ranks     ", &waits.collect::<Vec<_>>().join(", "));
    }
    if let Some(path) = analysis.critical_path.as_ref().filter(|_| analysis.ranks.len() > 1) {
        let mut parts = vec![duration(path.length_ns)];
        parts.extend((path.gpu_ns > 0).then(|| format!("{} on GPUs", duration(path.gpu_ns))));
        parts.extend(path.imbalance_ns.map(|ns| format!("imbalance {}", duration(ns))));
        page.paragraph("Critical path        ", &parts.join(", "));
    }
    if let Some(iterations) = &analysis.iterations {
        let size = iterations.steps.len().div_ceil(24).max(1);
        let bars = iterations.steps.chunks(size).map(|steps| {
            let loss = steps.iter().map(|step| 1.0 - step.load_balance).sum::<f64>() / steps.len() as f64;
            ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((loss * 10.0) as usize).min(7)]
        });
        let (bars, marker) = (String::from_iter(bars), shortened(&iterations.marker, 32));
        page.paragraph("Imbalance over time  ", &format!("{bars} {} x {marker}", count(iterations.count)));
    }
}

/// The first rows of a sorted list, and its last for contrast.
fn ends<T>(sorted: Vec<T>, rows: usize) -> impl Iterator<Item = T> {
    let last = sorted.len().saturating_sub(1);
    sorted.into_iter().enumerate().filter(move |(at, _)| at + 1 < rows || *at == last).map(|(_, row)| row)
}

pub(crate) fn ranks(page: &mut Page, analysis: &Analysis, detail: Detail) {
    if analysis.efficiency.parallel.is_none() {
        return;
    }
    let mut ranks = Vec::from_iter(&analysis.ranks);
    ranks.sort_by_key(|times| (times.mpi_ns.is_none(), Reverse(times.useful_ns)));
    let has_gpu_waits = ranks.iter().any(|times| times.gpu_wait_ns > 0);
    let (is_split, has_blame) = (analysis.waits_are_known(), ranks.iter().any(|times| times.caused_ns > 0));
    let title =
        if ranks.len() > detail.rows(4) { "Busiest ranks, and idlest" } else { "Ranks, busiest first" };
    let rows = ends(ranks, detail.rows(4)).map(|times| {
        let in_mpi = |ns| times.mpi_ns.map_or("-".into(), |_| duration(ns));
        vec![
            format!("  {}{}", times.rank, if times.complete { "" } else { " (incomplete)" }),
            shortened(&times.host, 24),
            duration(times.compute_ns),
            if has_gpu_waits { duration(times.gpu_wait_ns) } else { String::new() },
            if is_split { String::new() } else { in_mpi(times.mpi_ns.unwrap_or(0)) },
            if is_split { in_mpi(times.wait_ns) } else { String::new() },
            if is_split { in_mpi(times.transfer_ns) } else { String::new() },
            if is_split || has_blame { in_mpi(times.caused_ns) } else { String::new() },
        ]
    });
    page.gap();
    page.table(
        &[title, "host", "compute", "GPU wait", "in MPI", "MPI wait", "transfer", "wait caused"],
        2,
        rows,
    );
    if analysis.hosts.len() > 1 {
        let mut hosts = Vec::from_iter(&analysis.hosts);
        hosts.sort_by_key(|times| Reverse(times.useful_ns));
        let hosts =
            ends(hosts, detail.rows(3)).map(|times| format!("{} {}", times.host, duration(times.useful_ns)));
        page.paragraph("Hosts, useful time a rank: ", &hosts.collect::<Vec<_>>().join(", "));
    }
}

fn spread_row(name: &str, calls: i64, time: &Spread) -> Vec<String> {
    let times = [time.min_ns, time.mean_ns, time.max_ns].map(duration);
    let cells = [format!("  {}", shortened(name, NAME_WIDTH)), count(calls)].into_iter().chain(times);
    cells.chain([time.max_rank.to_string()]).collect()
}

pub(crate) fn calls(page: &mut Page, analysis: &Analysis, detail: Detail) {
    let row = |call: &CallTimes| spread_row(&call.site.describe(), call.calls, &call.time);
    let mut rows: Vec<_> = analysis.calls.iter().take(detail.rows(3)).map(row).collect();
    if !analysis.call_sites.is_empty() {
        rows.push(["and by call site", "", "", "", "", ""].map(String::from).into());
        rows.extend(analysis.call_sites.iter().take(detail.rows(3)).map(row));
    }
    page.gap();
    page.table(&["MPI time a rank", "calls", "min", "mean", "max", "on rank"], 1, rows);
}

pub(crate) fn gpu(page: &mut Page, analysis: &Analysis, detail: Detail) {
    let Some(gpu) = &analysis.gpu else { return };
    let device = &gpu.efficiency;
    let [parallel, balance, communication, orchestration] =
        [device.parallel, device.load_balance, device.communication, device.orchestration].map(figure);
    page.gap();
    page.line(&format!(
        "GPU efficiency {parallel} = load balance {balance} x communication {communication} x orchestration {orchestration}"
    ));
    let offload = device.offload.map(|share| format!("host offload efficiency {share:.2}"));
    let hidden = gpu
        .hidden_communication
        .map(|share| format!("{} of GPU communication is hidden behind compute", percent(share)));
    if offload.is_some() || hidden.is_some() {
        page.paragraph("  ", &offload.into_iter().chain(hidden).collect::<Vec<_>>().join("; "));
    }
    let mut ranks = Vec::from_iter(&gpu.ranks);
    ranks.sort_by_key(|times| Reverse(times.compute_ns));
    let rows = ends(ranks, detail.rows(3)).map(|times| {
        let spent =
            [times.busy_ns, times.compute_ns, times.exposed_comm_ns, times.exposed_copy_ns, times.idle_ns];
        [format!("  {}", times.rank)].into_iter().chain(spent.map(duration)).collect()
    });
    page.table(&["GPU of rank", "busy", "compute", "exposed comm", "exposed copy", "idle"], 1, rows);
    let names =
        distinct_names(gpu.kernels.iter().map(|kernel| &kernel.name).take(detail.rows(3)), NAME_WIDTH);
    let rows =
        names.iter().zip(&gpu.kernels).map(|(name, kernel)| spread_row(name, kernel.calls, &kernel.time));
    page.table(&["Kernel time a rank", "launches", "min", "mean", "max", "on rank"], 1, rows);
}

pub(crate) fn note(diagnostic: &Diagnostic) -> String {
    let ranks = if diagnostic.ranks.is_empty() {
        String::new()
    } else {
        format!(", {}", named_ranks(&diagnostic.ranks))
    };
    format!("{} ({}{ranks}): {}", diagnostic.severity, diagnostic.code, diagnostic.message)
}

/// The one line that a run without GPU work gets.
pub(crate) fn no_gpu(analysis: &Analysis) -> Option<String> {
    let reason = analysis.diagnostics.iter().find(|diagnostic| diagnostic.code == "no_gpu");
    let line = reason.map_or("No GPU activity was recorded.", |reason| &reason.message);
    analysis.gpu.is_none().then(|| line.into())
}

/// Every loss and doubt gets a line, however many there are.
pub(crate) fn notes(page: &mut Page, analysis: &Analysis, detail: Detail) {
    page.gap();
    let no_gpu = no_gpu(analysis);
    let notes =
        analysis.diagnostics.iter().filter(|diagnostic| no_gpu.is_none() || diagnostic.code != "no_gpu");
    let mut notes = Vec::from_iter(notes);
    if detail == Detail::Screen {
        let alike = notes.chunk_by(|a, b| a.code == b.code);
        notes = alike.flat_map(|notes| notes.iter().take(3).copied()).collect();
    }
    notes.into_iter().for_each(|diagnostic| page.line(&note(diagnostic)));
    no_gpu.iter().for_each(|line| page.line(line));
}
