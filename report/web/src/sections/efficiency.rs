//! POP's efficiencies, as the trees of factors that they are.

use analysis::units;
use anyhow::Result;
use maud::{Markup, html};

use super::{Context, bar, prose};
use crate::chart::Ink;

/// POP's own line between acceptable and not.
const GOOD: f64 = 0.8;

pub fn render(context: &Context) -> Result<Option<Markup>> {
    let host = &context.analysis.efficiency;
    let gpu = context.analysis.gpu.as_ref().map(|gpu| gpu.efficiency.clone()).unwrap_or_default();
    let has_hosts = context.analysis.hosts.len() > 1;
    #[rustfmt::skip]
    let factors = [
        (0, "Parallel efficiency", host.parallel, "The share of all ranks' time that was spent outside MPI."),
        (1, "Load balance", host.load_balance, "The average rank's work against the busiest rank's."),
        (2, "Between hosts", host.load_balance_between_nodes.filter(|_| has_hosts), "Low when whole hosts have more to do."),
        (2, "Within hosts", host.load_balance_within_nodes.filter(|_| has_hosts), "Low when single ranks have more to do."),
        (1, "Communication", host.communication, "The share of the run in which even the busiest rank worked."),
        (2, "Serialisation", host.serialisation, "Low when ranks take turns, and would wait on any network."),
        (2, "Transfer", host.transfer, "Low when moving the data takes the time."),
        (0, "GPU parallel efficiency", gpu.parallel, "The share of all GPUs' time that was spent computing."),
        (1, "Load balance", gpu.load_balance, "The average GPU's work against the busiest GPU's."),
        (1, "Communication", gpu.communication, "Low when copies and collectives are not hidden behind kernels."),
        (1, "Orchestration", gpu.orchestration, "Low when the host leaves the GPU with nothing to do."),
        (0, "Offload efficiency", gpu.offload, "Low when the host spends its time waiting for its GPU."),
    ];
    if factors.iter().all(|(_, _, value, _)| value.is_none()) {
        return Ok(None);
    }
    Ok(Some(html! {
        p.note {
            "Each figure is the product of those indented below it, so follow the low ones down. "
            "Under " (units::percent(GOOD)) " is worth a look. "
            (prose(context.analysis.window.threads.as_deref().unwrap_or_default()))
        }
        table.tree {
            @for (depth, name, value, meaning) in factors {
                @if let Some(value) = value {
                    tr {
                        th class={ "depth-" (depth) } { (name) }
                        td.number { (units::percent(value)) }
                        td.gauge { (bar(if value < GOOD { Ink::Wait } else { Ink::Compute }, value)) }
                        td.note { (meaning) }
                    }
                }
            }
        }
    }))
}
