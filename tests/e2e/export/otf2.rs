use serde_json::json;
use support::{Launch, Scratch};

use super::planted::{self, EARLY_NS};
use super::{export, read, spans};

const SPANS: &str = "SELECT * FROM spans ORDER BY 1, 2, 3, 4";
const MPI: &str = "SELECT rank, type, peer, bytes FROM events WHERE type != 'Metric' ORDER BY rank, time";

/// What `otf2-print` lists, about which it must have no complaint.
#[track_caller]
pub fn listing(scratch: &Scratch) -> String {
    let printed = scratch.command("otf2-print").args(["-A", "-Werror", "out/traces.otf2"]).succeed();
    assert!(printed.stderr.is_empty() && !printed.stdout.contains("INVALID"), "{printed}");
    printed.stdout
}

#[test]
fn spans_messages_and_metrics_arrive() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    export(&run, "otf2", "out", &[]);
    let metrics = "SELECT name, value FROM events WHERE type = 'Metric' AND rank = 70 ORDER BY name, time";
    let found = read(&scratch, "otf2", &["out/traces.otf2"], &[SPANS, MPI, metrics]);
    assert_eq!(found[0], spans(&run, "true", EARLY_NS));
    let (begin, end) = ("MpiCollectiveBegin", "MpiCollectiveEnd");
    let events = json!([
        [0, "MpiSend", 1, 64],
        [0, begin, null, null],
        [0, end, null, null],
        [1, "MpiIrecvRequest", null, null],
        [1, "MpiIrecv", 0, 64],
        [1, begin, null, null],
        [1, end, null, null],
        [70, "MpiSend", 0, 64],
        [70, begin, null, null],
        [70, end, null, null]
    ]);
    assert_eq!(found[1], events);
    assert_eq!(
        found[2],
        json!([["TCC_HIT_sum", 30.0], ["TCC_MISS_sum", 10.0], ["power", 90.0], ["power", 250.5]])
    );
    let listing = listing(&scratch);
    assert_eq!(
        listing.lines().filter(|line| line.starts_with("ENTER")).count(),
        found[0].as_array().unwrap().len()
    );
    assert_eq!(listing.matches("Operation: ALLREDUCE").count(), 3);
}

#[test]
fn a_part_has_no_half_messages_or_collectives() {
    for (options, condition, mpi_events) in [
        (["--ranks", "1,70"], "rank > 0", 4),
        // Rank 0 has left the collective, and the others have not.
        (["--from", "5901ns"], "coalesce(end_ns >= 5901, true)", 0),
    ] {
        let scratch = Scratch::new();
        let run = planted::run(&scratch);
        export(&run, "otf2", "out", &options);
        let found = read(&scratch, "otf2", &["out/traces.otf2"], &[SPANS, MPI]);
        assert_eq!(found[0], spans(&run, condition, 0));
        assert_eq!(found[1].as_array().unwrap().len(), mpi_events, "{}", found[1]);
        listing(&scratch);
    }
}
