//! Two runs side by side.

use crate::page::{Page, figure};
use analysis::Efficiency;
use analysis::diff::{Change, Diff};
use analysis::units::{count, distinct_names, duration};

const TOP: usize = 5;

pub fn diff(diff: &Diff) -> String {
    let mut page = Page::default();
    let (before, after) = (&diff.before, &diff.after);
    let elapsed = Change { name: "elapsed".into(), before_ns: before.elapsed_ns, after_ns: after.elapsed_ns };
    let efficiency = |name: &str, of: fn(&Efficiency) -> Option<f64>| {
        let (before, after) = (of(&before.efficiency), of(&after.efficiency));
        let change = before.zip(after).map(|(before, after)| format!("{:+.2}", after - before));
        before.or(after).map(|_| vec![name.into(), figure(before), figure(after), change.unwrap_or_default()])
    };
    let mut rows = vec![
        vec!["ranks".into(), count(before.ranks as i64), count(after.ranks as i64), String::new()],
        row(&elapsed.name, &elapsed),
    ];
    rows.extend(efficiency("parallel efficiency", |all| all.parallel));
    rows.extend(efficiency("  load balance", |all| all.load_balance));
    rows.extend(efficiency("  serialisation", |all| all.serialisation));
    rows.extend(efficiency("  transfer", |all| all.transfer));
    for (title, changes) in
        [("time a rank", &diff.times), ("MPI calls", &diff.calls), ("kernels", &diff.kernels)]
    {
        let changes = changes.iter().filter(|change| change.before_ns != 0 || change.after_ns != 0);
        let names = distinct_names(changes.clone().take(TOP).map(|change| &change.name), 50);
        let changes: Vec<_> =
            names.iter().zip(changes).map(|(name, change)| row(&format!("  {name}"), change)).collect();
        rows.extend(changes.first().map(|_| [title, "", "", ""].map(String::from).into()));
        rows.extend(changes);
    }
    page.table(&["", "before", "after", "change"], 1, rows);
    page.gap();
    if before.ranks != after.ranks {
        let [scaling, global] = [diff.computation_scaling, diff.global_efficiency].map(figure);
        page.line(&format!(
            "If the problem is the same: computation scaling {scaling}, global efficiency {global}."
        ));
    }
    diff.new_findings.iter().take(TOP).for_each(|finding| page.paragraph("New:      ", &finding.summary));
    diff.resolved_findings
        .iter()
        .take(TOP)
        .for_each(|finding| page.paragraph("Resolved: ", &finding.summary));
    for (name, _) in [("first", before), ("second", after)].iter().filter(|(_, side)| !side.complete) {
        page.line(&format!("warning: the {name} run is incomplete, so its times are too short"));
    }
    page.finish()
}

fn row(name: &str, change: &Change) -> Vec<String> {
    let growth = match change.before_ns {
        0 => "new".into(),
        before_ns => format!("{:+.1} %", 100.0 * (change.after_ns as f64 / before_ns as f64 - 1.0)),
    };
    vec![name.into(), duration(change.before_ns), duration(change.after_ns), growth]
}
