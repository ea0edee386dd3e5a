//! Which dispatches of different counter passes are the same one.

use serde_json::{Value, json};
use support::Scratch;

use super::{COUNTER_HEADER, KERNEL_HEADER, import};

/// A dispatch's number, its GPU, its kernel and its count.
type Dispatch = (i64, i64, &'static str, i64);

/// Each dispatch with its hits and misses, and the warning of a doubtful join.
fn joined(trace: &[Dispatch], hits: &[Dispatch], misses: &[Dispatch]) -> [Value; 2] {
    let scratch = Scratch::new();
    for (pass, counter, dispatches) in [(1, "TCC_HIT_sum", hits), (2, "TCC_MISS_sum", misses)] {
        let rows = dispatches.iter().map(|(id, gpu, kernel, count)| {
            format!("{id},Agent {gpu},{pass}001,{kernel},{counter},{count},{pass}0{id}000,{pass}0{id}500\n")
        });
        let path = format!("in/pass_{pass}/node/{pass}001_counter_collection.csv");
        scratch.write(&path, format!("{COUNTER_HEADER}\n{}", String::from_iter(rows)));
    }
    if !trace.is_empty() {
        let rows = trace.iter().map(|(id, gpu, kernel, _)| {
            format!("KERNEL_DISPATCH,Agent {gpu},1,77,{id},{kernel},{id},{id}000,{id}500\n")
        });
        scratch.write("in/trace.csv", format!("{KERNEL_HEADER}\n{}", String::from_iter(rows)));
    }
    let run = import(&scratch, &["in"]);
    [
        "SELECT dispatch, sum(value) FILTER (pass = 0)::BIGINT, sum(value) FILTER (pass = 1)::BIGINT
        FROM counters GROUP BY gpu, kernel, dispatch ORDER BY ALL",
        "SELECT code FROM diagnostics WHERE code = 'passes_differ'",
    ]
    .map(|sql| run.rows(sql))
}

#[test]
fn passes_may_count_different_dispatches() {
    let all = [1, 2, 3].map(|id| (id, 2, "k", 10 * id));
    for (hits, misses, expected) in [
        (&all[..], &all[2..], json!([[1, 10, null], [2, 20, null], [3, 30, 30]])),
        (&all[2..], &all[..], json!([[1, null, 10], [2, null, 20], [3, 30, 30]])),
        (&all[..2], &all[1..], json!([[1, 10, null], [2, 20, 20], [3, null, 30]])),
    ] {
        assert_eq!(joined(&[], hits, misses), [expected, json!([])]);
    }
}

#[test]
fn each_gpu_has_its_own_order() {
    let found = joined(&[], &[(1, 2, "k", 20), (2, 3, "k", 30)], &[(1, 3, "k", 30), (2, 2, "k", 20)]);
    assert_eq!(found, [json!([[1, 20, 20], [2, 30, 30]]), json!([])]);
}

#[test]
fn the_kernel_trace_gives_the_numbers() {
    let trace = [(1, 2, "a", 0), (2, 2, "k", 0), (3, 2, "b", 0)];
    assert_eq!(joined(&trace, &[(1, 2, "k", 7)], &[(3, 2, "k", 7)]), [json!([[2, 7, 7]]), json!([])]);
}

#[test]
fn passes_that_differ_in_order_and_number_are_doubted() {
    let (hits, misses) =
        ([(1, 2, "a", 5), (3, 2, "k", 1), (5, 2, "k", 2)], [1, 2, 3].map(|id| (id, 2, "k", id)));
    let expected = json!([[1, 5, null], [3, 1, 1], [5, 2, 2], [6, null, 3]]);
    assert_eq!(joined(&[], &hits, &misses), [expected, json!([["passes_differ"]])]);
}
