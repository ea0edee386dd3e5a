use crate::drawing::{Drawing, MS, draw, drawing};
use rocprof_dist_analysis::{Cause, Scope, report};
use schemas::rows;

#[test]
fn each_wait_state_has_its_exact_length() {
    #[rustfmt::skip]
    let run = draw(&[
        "....A.BBBB..####.|||||.....>.<<<<<.",
        ".aaaa....b.....#...|||.>>>>>..<....",
        "..............##.....|......>....<.",
    ]);
    let expected = [
        "1 late_sender 3 0",
        "0 late_receiver 3 1",
        "0 wait_at_nxn 3 1",
        "2 wait_at_nxn 1 1",
        "0 wait_at_barrier 4 2",
        "1 wait_at_barrier 2 2",
        "1 late_broadcast 4 0",
        "0 early_reduce 4 2",
    ];
    assert_eq!(run.waits(), expected);
    let sql = "SELECT concat_ws(' ', src_rank, dst_rank, send_ns // 1000000, recv_ns // 1000000) FROM messages ORDER BY send_ns";
    assert_eq!(run.texts(sql), ["0 1 4 5", "0 1 6 10"]);
    let sql = "SELECT concat_ws(' ', name, ranks, late_rank, root) FROM collectives ORDER BY ordinal";
    assert_eq!(
        run.texts(sql),
        ["MPI_Allreduce 3 1", "MPI_Barrier 3 2", "MPI_Bcast 3 2 0", "MPI_Reduce 3 2 0"]
    );
}

#[test]
fn a_probe_waits_for_the_message_that_the_next_call_receives() {
    #[rustfmt::skip]
    let run = draw(&[
        ".....A.",
        ".?????a",
    ]);
    assert_eq!(run.waits(), ["1 late_sender 4 0"]);
}

#[test]
fn every_poll_before_the_message_was_sent_waits_for_it() {
    #[rustfmt::skip]
    let run = draw(&[
        "........A...",
        ".!!.!!.!!!.a",
    ]);
    assert_eq!(run.waits(), ["1 late_sender 2 0", "1 late_sender 2 0", "1 late_sender 1 0"]);
    assert_eq!(run.report().findings[0].saving_ns, 5 * MS);
}

#[test]
fn the_senders_of_a_rooted_collective_wait_for_late_receivers() {
    // Rank 2 gets the broadcast by way of rank 1.
    #[rustfmt::skip]
    let run = draw(&[
        ".>>>>>>>......<.",
        ".......>.<<<<<<.",
        ".>>>>>>>.<......",
    ]);
    assert_eq!(run.waits(), ["0 late_receiver 6 1", "2 wait_at_collective 6 1", "1 late_receiver 5 0"]);
}

/// Gives rank 0 a second thread that sits in one receive.
fn listen(writer: &mut schemas::Writer, duration_ns: Option<i64>) {
    let name = writer.name("MPI_Recv").unwrap();
    writer
        .add(&rows::MpiCall {
            tid: 9,
            name,
            start_ns: 50 * MS,
            duration_ns,
            calls: 1,
            peer: Some(0),
            ..Default::default()
        })
        .unwrap();
}

#[test]
fn a_thread_that_only_listens_neither_stands_for_its_rank_nor_hangs() {
    let line = "...................#".repeat(20);
    let analysis = drawing(&[&line, &line]).with(|writer| listen(writer, Some(350 * MS))).report();
    assert_eq!((analysis.efficiency.parallel, analysis.findings), (Some(0.95), vec![]));
    let killed = Drawing { stuck: vec![0, 1], ..drawing(&[&line, &line]) };
    assert_eq!(killed.with(|writer| listen(writer, None)).report().hang, None);
}

#[test]
fn a_region_with_no_call_keeps_the_waiting_that_it_causes() {
    #[rustfmt::skip]
    let lines = drawing(&[
    //   <>         <>          the region on rank 0
        "..#########.........#",
        "..........#..########",
    //   <--------> <>          and on rank 1
    ]);
    let run = lines.with(|writer| {
        let name = writer.name("work").unwrap();
        for (process, start, length) in [(0, 0, 2), (1, 0, 10), (0, 11, 2), (1, 11, 2)] {
            let (start_ns, duration_ns) = (start * MS, Some(length * MS));
            writer.add(&rows::Region { process, tid: 0, name, start_ns, duration_ns }).unwrap();
        }
    });
    let findings =
        report(&run.store, &Scope { region: Some("work".into()), ..Scope::default() }).unwrap().findings;
    let findings = findings.into_iter().map(|finding| (finding.ranks, finding.cost_ns / MS));
    assert_eq!(findings.collect::<Vec<_>>(), [(vec![1], 8)]);
}

#[test]
fn a_lost_end_shifts_no_later_match() {
    #[rustfmt::skip]
    let lines = drawing(&[
        ".A..A....A.#..#",
        ".a..a.aaaa.#.##",
    ]);
    let run = Drawing { dropped: vec![(0, 4), (1, 11)], ..lines }.with(|_| {});
    assert_eq!(run.waits(), ["1 late_sender 3 0", "1 wait_at_nxn 1 0"]);
    let analysis = run.report();
    let matching = analysis.matching.unwrap();
    assert_eq!((matching.messages, matching.unmatched_sends, matching.unmatched_receives), (2, 0, 1));
    assert_eq!((matching.collectives, matching.incomplete_collectives), (1, 1));
    let codes: Vec<&str> = analysis.diagnostics.iter().map(|diagnostic| &*diagnostic.code).collect();
    assert_eq!(codes, ["collectives_incomplete", "messages_unmatched"]);
    assert_eq!(analysis.efficiency.transfer, None);
}

#[test]
fn efficiency_splits_into_its_factors() {
    // Useful: 8, 8, 4 and 4 of 16. With free messages the run would take 6 + 6 = 12.
    #[rustfmt::skip]
    let lines = drawing(&[
        "......##..######",
        "..######......##",
        "..######..######",
        "..######..######",
    ]);
    let efficiency = Drawing { hosts: vec!["a", "b", "b", "c"], ..lines }.with(|_| {}).report().efficiency;
    assert_eq!(efficiency.parallel, Some(6.0 / 16.0));
    assert_eq!(efficiency.load_balance, Some(6.0 / 8.0));
    assert_eq!(
        (efficiency.load_balance_between_nodes, efficiency.load_balance_within_nodes),
        (Some(0.75), Some(1.0))
    );
    assert_eq!(efficiency.communication, Some(8.0 / 16.0));
    assert_eq!((efficiency.serialisation, efficiency.transfer), (Some(8.0 / 12.0), Some(12.0 / 16.0)));
}

#[test]
fn a_message_from_the_future_tightens_the_clocks() {
    // Host b's clock is 2 behind: it has the message at 4, which was sent at 6.
    #[rustfmt::skip]
    let lines = drawing(&[
        "......A.bbbb",
        ".aaa....B...",
    ]);
    let run = Drawing { hosts: vec!["a", "b"], ..lines }.with(|_| {});
    let matching = run.report().matching.unwrap();
    assert_eq!(
        (matching.clock_violations, matching.worst_violation_ns, matching.remaining_violations),
        (1, 2 * MS, 0)
    );
    assert_eq!(run.texts("SELECT concat_ws(' ', host, shift_ns) FROM clock_corrections"), ["b 2000000"]);
    assert_eq!(run.waits(), ["1 late_sender 3 0", "0 late_sender 2 1"]);
}

#[test]
fn a_contradiction_between_clocks_is_counted() {
    #[rustfmt::skip]
    let lines = drawing(&[
        "....A.b.....",
        ".a........B.",
    ]);
    let analysis = Drawing { hosts: vec!["a", "b"], ..lines }.with(|_| {}).report();
    assert_eq!(analysis.matching.unwrap().remaining_violations, 2);
    assert_eq!(
        (&*analysis.diagnostics[0].code, &*analysis.diagnostics[0].severity),
        ("clock_violations", "warning")
    );
}

#[test]
fn unlinked_clocks_give_no_claim_across_hosts() {
    #[rustfmt::skip]
    let lines = drawing(&[
        "........A.#",
        ".aaaaaaaa##",
    ]);
    let run = Drawing { hosts: vec!["a", "b"], ..lines }.with(|writer| {
        writer.add(&rows::Clock { host: Some("b".into()), ..Default::default() }).unwrap();
    });
    let analysis = run.report();
    assert!(run.waits().is_empty() && run.path().is_empty() && analysis.findings.is_empty());
    assert!(!analysis.run.clocks_linked && analysis.verdict.contains("nothing links"));
    assert_eq!((analysis.matching.unwrap().messages, analysis.efficiency.load_balance), (1, Some(5.0 / 9.0)));
}

#[test]
fn a_report_can_be_narrowed() {
    #[rustfmt::skip]
    let lines = drawing(&[
    //   <- setup -><- solve ->
        "..........#..#########",
        "..#########..........#",
    ]);
    let run = lines.with(|writer| {
        let name = writer.name("solve").unwrap();
        for process in 0..2 {
            writer
                .add(&rows::Region { process, tid: 0, name, start_ns: 11 * MS, duration_ns: Some(11 * MS) })
                .unwrap();
        }
    });
    let narrowed = |scope| {
        let analysis = report(&run.store, &scope).unwrap();
        let findings = analysis.findings.iter().filter(|finding| finding.cause != Cause::Transfer);
        let findings = findings.map(|finding| (finding.ranks.clone(), finding.cost_ns / MS));
        (analysis.window.elapsed_ns / MS, findings.collect::<Vec<_>>())
    };
    assert_eq!(narrowed(Scope { to_ns: Some(11 * MS), ..Scope::default() }), (11, vec![(vec![0], 8)]));
    assert_eq!(narrowed(Scope { from_ns: Some(16 * MS), ..Scope::default() }), (6, vec![(vec![1], 5)]));
    assert_eq!(
        narrowed(Scope { region: Some("solve".into()), ..Scope::default() }),
        (11, vec![(vec![1], 8)])
    );
    let refusal = |scope| report(&run.store, &scope).unwrap_err().to_string();
    assert!(refusal(Scope { region: Some("slove".into()), ..Scope::default() }).contains("\"solve\""));
    assert!(refusal(Scope { from_ns: Some(99 * MS), ..Scope::default() }).contains("22.0 ms"));
}

#[test]
fn a_hung_job_names_the_rank_at_the_end_of_the_chain() {
    let long = |head: &str, rest: &str| head.to_owned() + &rest.repeat(300);
    let lines = vec![long("#a.", "a"), long("#A.", "|"), long("#", "."), long("#.", "|")];
    let hang =
        Drawing { lines, stuck: vec![0, 1, 2, 3], ..Drawing::default() }.with(|_| {}).report().hang.unwrap();
    let groups = hang.groups.iter().map(|group| {
        (group.ranks.clone(), group.call.as_ref().map(|call| &*call.name), group.waiting_for.clone())
    });
    let expected = [
        (vec![2], None, vec![]),
        (vec![0], Some("MPI_Recv"), vec![1]),
        (vec![1, 3], Some("MPI_Barrier"), vec![0, 2]),
    ];
    assert_eq!(groups.collect::<Vec<_>>(), expected);
    assert_eq!((hang.culprits, hang.deadlock), (vec![2], false));
}

#[test]
fn a_job_that_is_killed_while_it_gets_on_did_not_hang() {
    let killed = |lines: [String; 3]| {
        Drawing { lines: lines.into(), stuck: vec![0, 1, 2], ..Drawing::default() }.with(|_| {}).report().hang
    };
    // Rank 0 waits for a result, and the others exchange until the end.
    let busy = "A".to_owned() + &".........%".repeat(40);
    assert_eq!(killed(["a.".to_owned() + &"a".repeat(399), busy.clone(), busy.replace('A', ".")]), None);
    // Each step has a wait of 400 ms.
    let waiting = |last: usize| "#".repeat(400) + "." + &"#".repeat(last);
    let late = |last: usize| ".".repeat(399) + "#." + &".".repeat(last);
    assert_eq!(killed([waiting(300), waiting(300), late(300)]), None);
    assert_eq!(killed([waiting(900), waiting(900), late(900)]).unwrap().culprits, [2]);
}

#[test]
fn polls_before_a_collective_are_no_wait_but_a_probe_before_other_calls_is() {
    #[rustfmt::skip]
    let run = draw(&[
        ".!!.!!.##.?????.B.a",
        "........#.....A..b.",
    ]);
    assert_eq!(run.waits(), ["0 wait_at_nxn 1 1", "0 late_sender 4 1"]);
}

#[test]
fn a_part_with_no_events_has_no_efficiency() {
    let lines = drawing(&[
        &(".#########".to_owned() + &".".repeat(30)),
        &(".........#".to_owned() + &".".repeat(30)),
    ]);
    let run = lines.with(|writer| {
        let name = writer.name("MPI_Allreduce").unwrap();
        for (process, duration_ns) in [(0, 36 * MS), (1, 4 * MS)] {
            writer.add(&rows::Gap { process, start_ns: 10 * MS, ..Default::default() }).unwrap();
            writer
                .add(&rows::MpiTotal { process, name, calls: 4, duration_ns, ..Default::default() })
                .unwrap();
        }
    });
    let whole = run.report();
    assert_eq!(whole.efficiency.parallel, Some(0.5));
    assert!(
        whole.verdict.ends_with("8.00 ms of the 10.0 ms in which calls were recorded."),
        "{}",
        whole.verdict
    );
    let later = report(&run.store, &Scope { from_ns: Some(5 * MS), ..Scope::default() }).unwrap();
    assert_eq!(later.efficiency, Default::default());
}
