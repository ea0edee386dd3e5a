//! Jobs that stand still until they are ended.

use super::{planted_program, recording};
use serde_json::{Value, json};
use std::time::Duration;
use support::{Launch, Scratch, wait_until};

/// The report as JSON, and as one line of text.
fn hang(scenario: &str, ranks: usize) -> (Value, String) {
    let scratch = Scratch::new();
    let job = recording(&scratch, ranks).arg(planted_program()).arg(scenario).start();
    wait_until("the job to stand still", || job.stdout().contains("stuck"));
    // The hang must last, to be one.
    std::thread::sleep(Duration::from_millis(1500));
    job.signal(libc::SIGTERM);
    job.wait();
    let run = scratch.run("run");
    wait_until("the recording to end", || run.command("report", &[]).finish().status.success());
    let text = run.command("report", &[]).succeed().stdout;
    (run.report()["hang"].take(), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn groups(hang: &Value) -> Value {
    let groups = hang["groups"].as_array().unwrap_or_else(|| panic!("{hang}")).iter();
    groups.map(|group| json!([group["ranks"], group["call"]["name"], group["waiting_for"]])).collect()
}

#[test]
fn the_rank_that_never_came_is_named() {
    let (hang, text) = hang("hang", 4);
    assert_eq!(
        groups(&hang),
        json!([[[2], null, []], [[0], "MPI_Recv", [1]], [[1, 3], "MPI_Barrier", [0, 2]]])
    );
    assert_eq!((&hang["culprits"], &hang["deadlock"]), (&json!([2]), &json!(false)));
    assert!(
        text.contains("the others were waiting for rank 2") && text.contains("in MPI_Barrier in main"),
        "{text}"
    );
}

#[test]
fn a_deadlock_in_non_blocking_receives_is_found() {
    let (hang, text) = hang("deadlock", 3);
    assert_eq!(groups(&hang), json!([[[0, 1, 2], "MPI_Wait", [0, 1, 2]]]));
    assert!(hang["deadlock"] == true && text.contains("ranks 0-2 waited for each other"), "{text}");
}

#[test]
fn the_rank_that_never_began_a_non_blocking_collective_is_named() {
    let (hang, _) = hang("absent", 3);
    assert_eq!(groups(&hang), json!([[[1], null, []], [[0, 2], "MPI_Wait", [1]]]));
}

#[test]
fn a_rank_that_polls_for_ever_is_stuck() {
    let (hang, text) = hang("polling for ever", 2);
    assert_eq!(groups(&hang), json!([[[1], null, []], [[0], "MPI_Test", [1]]]));
    assert!(!text.contains("moving data"), "{text}");
}

#[test]
fn ranks_that_sleep_between_their_polls_can_be_deadlocked() {
    let (hang, _) = hang("dozing", 2);
    assert_eq!((groups(&hang), &hang["deadlock"]), (json!([[[0, 1], "MPI_Test", [0, 1]]]), &json!(true)));
}
