use serde_json::json;
use support::Scratch;

use super::planted::{self, EARLY_NS};
use super::{export, read, spans};

const SLICES: &str = "
    SELECT CAST(substr(p.name, 6) AS INT) AS rank, s.name, ts, nullif(dur, -1) AS duration FROM slice s
    LEFT JOIN thread_track tt ON tt.id = s.track_id LEFT JOIN thread t USING (utid)
    LEFT JOIN process_track pt ON pt.id = s.track_id JOIN process p ON p.upid = coalesce(t.upid, pt.upid)
    WHERE s.category != 'arrow' ORDER BY 1, 2, 3, 4";
const ARROWS: &str = "
    SELECT a.name AS source, iif(b.category = 'arrow', c.name, b.name) AS target, count(*) AS n FROM flow
    JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in LEFT JOIN slice c ON c.id = b.parent_id
    GROUP BY 1, 2 ORDER BY 1, 2";
const COMPLAINTS: &str = "SELECT name FROM stats WHERE value > 0 AND severity != 'info'";

#[test]
fn slices_arrows_and_counters_arrive() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    assert_eq!(export(&run, "perfetto", "out", &[]), "");
    let counters =
        "SELECT p.name AS process, t.name, value FROM counter JOIN process_counter_track t ON t.id = track_id
        JOIN process p USING (upid) WHERE p.name = 'rank 70' ORDER BY 2, ts";
    let arguments =
        "SELECT extract_arg(arg_set_id, 'debug.peer') AS peer, extract_arg(arg_set_id, 'debug.call_site')
        AS site, category FROM slice WHERE name = 'MPI_Send' ORDER BY ts";
    let found = read(&scratch, "perfetto", &["out"], &[SLICES, ARROWS, COMPLAINTS, counters, arguments]);
    assert_eq!(found[0], spans(&run, "true", EARLY_NS));
    // The wait began before the send did.
    let arrows =
        json!([["MPI_Send", "MPI_Wait", 1], ["hipGraphLaunch", "=1+1", 2], ["hipGraphLaunch", "gemm", 2]]);
    assert_eq!([&found[1], &found[2]], [&arrows, &json!([])]);
    let curves = [("TCC_HIT_sum", 30.0), ("TCC_MISS_sum", 10.0), ("power", 90.0), ("power", 250.5)];
    assert_eq!(found[3], json!(curves.map(|(name, value)| ("rank 70", format!("GPU 2 {name}"), value))));
    assert_eq!(found[4], json!([[1, "main at a.c:9", "mpi"], [0, "main at a.c:9", "mpi"]]));
}

#[test]
fn a_part_holds_what_overlaps_it() {
    let scratch = Scratch::new();
    let run = planted::run(&scratch);
    export(&run, "perfetto", "out", &["--ranks", "0,70", "--from", "1250ns", "--to", "3us"]);
    let found = read(&scratch, "perfetto", &["out"], &[SLICES, "SELECT count(*) AS n FROM counter"]);
    assert_eq!(found[0], spans(&run, "rank != 1 AND end_ns >= 1250 AND start_ns <= 3000", 0));
    assert_eq!((found[0].as_array().unwrap().len(), &found[1]), (12, &json!([[4]])));
}
