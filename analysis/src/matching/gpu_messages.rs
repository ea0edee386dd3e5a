//! Pairs the kernels that carry out the sends and receives of RCCL and NCCL.

use crate::Matching;
use crate::trace::{GpuEnd, State, Trace};
use anyhow::Result;
use schemas::Store;

pub(super) fn link(store: &Store, trace: &mut Trace, counts: &mut Matching) -> Result<()> {
    if trace.gpu_ends.is_empty() {
        return Ok(());
    }
    // Where one rank is several members, ranks do not say who sent to whom.
    let sql =
        "SELECT comm FROM raw.comm_members GROUP BY comm HAVING count(*) > count(DISTINCT rank) ORDER BY 1";
    let ambiguous: Vec<i64> = store.all(sql, &[])?;
    let mut ends = std::mem::take(&mut trace.gpu_ends);
    ends.sort_unstable();
    for ends in ends.chunk_by(|a, b| a.message == b.message) {
        match *ends {
            [GpuEnd { is_send: false, node: receive, message }, GpuEnd { is_send: true, node: send, .. }]
                if ambiguous.binary_search(&message.0).is_err() =>
            {
                join(trace, send, receive)
            }
            _ => {
                let sends = ends.iter().filter(|end| end.is_send).count() as i64;
                counts.unmatched_sends += sends;
                counts.unmatched_receives += ends.len() as i64 - sends;
            }
        }
    }
    Ok(())
}

fn join(trace: &mut Trace, send: u32, receive: u32) {
    let [from, to] = [send, receive].map(|node| trace.lane_of(node));
    if from == to || trace.process_of(from).domain != trace.process_of(to).domain {
        return;
    }
    trace.depend(receive, send, State::LateSender);
    if (trace.start_ns(send) + 1..trace.end_ns(send)).contains(&trace.start_ns(receive)) {
        trace.depend(send, receive, State::LateReceiver);
    }
}
