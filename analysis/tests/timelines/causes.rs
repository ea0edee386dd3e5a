use crate::drawing::{Drawing, Drawn, MS, draw, drawing};
use rocprof_dist_analysis::{Cause, Finding, Pattern};
use schemas::{Writer, rows};

/// Ranks, cost and saving, in milliseconds.
fn findings(run: &Drawn) -> Vec<(Vec<i32>, i64, i64)> {
    let findings = run.report().findings.into_iter().filter(|finding| finding.cause != Cause::Transfer);
    findings.map(|finding| (finding.ranks, finding.cost_ns / MS, finding.saving_ns / MS)).collect()
}

#[test]
fn a_slow_rank_is_charged_all_the_waiting() {
    #[rustfmt::skip]
    let run = draw(&[
        "...#######...#######...#######",
        ".........#.........#.........#",
        "...#######...#######...#######",
    ]);
    assert_eq!(findings(&run), [(vec![1], 36, 18)]);
    assert_eq!(run.path(), ["1 host 0 29", "0 host 29 30"]);
    let analysis = run.report();
    assert_eq!(analysis.critical_path.unwrap().imbalance_ns, Some((27 - 15) * MS));
    let steps = analysis.iterations.unwrap().steps;
    let steps: Vec<_> =
        steps.iter().map(|step| (step.start_ns / MS, step.slowest_rank, step.load_balance)).collect();
    assert_eq!(steps, [0, 10, 20].map(|start| (start, 1, 5.0 / 9.0)));
}

#[test]
fn a_rank_that_was_only_kept_waiting_is_not_blamed() {
    // Rank 2 waits for rank 1, and rank 3 for rank 2, but only because rank 0 was slow.
    #[rustfmt::skip]
    let run = draw(&[
        "|..........A........",
        "|..aaaaaaaaa..B.....",
        "|.....bbbbbbbbb..C..",
        "|........ccccccccc..",
    ]);
    assert_eq!(run.caused(), [24.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_wait_is_shared_between_a_delay_and_the_wait_that_came_before_it() {
    // Rank 1 is 8 late for rank 2: it waited 6 for rank 0, and worked 2 more than rank 2.
    #[rustfmt::skip]
    let run = draw(&[
        "|.......A.....",
        "|.aaaaaaa....B",
        "|....bbbbbbbbb",
    ]);
    assert_eq!(run.caused(), [6.0 + 6.0, 2.0, 0.0]);
}

#[test]
fn the_slow_stretch_is_blamed_and_not_the_last_one() {
    #[rustfmt::skip]
    let run = draw(&[
        "|............A.........#",
        "|....B.........#########",
        "|....b........a.......##",
    ]);
    let first = &run.report().findings[0];
    assert_eq!((&first.ranks[..], &*first.place), (&[0][..], "between MPI_Barrier and MPI_Send"));
}

#[test]
fn imbalance_that_moves_is_told_from_a_steady_one() {
    #[rustfmt::skip]
    let run = draw(&[
        "#.........#...#######...#######.........#...#######...#######",
        "#...#######.........#...#######...#######.........#...#######",
        "#...#######...#######.........#...#######...#######.........#",
    ]);
    let analysis = run.report();
    assert_eq!(
        (analysis.efficiency.load_balance, analysis.efficiency.serialisation),
        (Some(1.0), Some(30.0 / 54.0))
    );
    assert_eq!(findings(&run), [(vec![0, 1, 2], 72, 36)]);
    assert_eq!(analysis.findings[0].pattern, Pattern::Moving);
}

#[test]
fn one_long_pause_does_not_hide_a_steady_delay() {
    let pattern = |late: [usize; 12]| {
        let slow = late.map(|late| ".".repeat(2 + late) + "#").concat();
        let waiting = late.map(|late| "..#".to_owned() + &"#".repeat(late)).concat();
        draw(&[&format!("#{slow}"), &format!("#{waiting}")]).report().findings[0].pattern
    };
    assert_eq!(pattern([8, 8, 8, 8, 8, 8, 70, 8, 8, 8, 8, 8]), Pattern::Steady);
    assert_eq!(pattern([0, 1, 0, 0, 1, 0, 70, 1, 0, 1, 1, 60]), Pattern::Occasional);
}

#[test]
fn a_slow_node_is_told_from_a_slow_rank() {
    // Rank 3 is never the last, so no wait is for it, yet it is as slow as rank 2.
    #[rustfmt::skip]
    let lines = || drawing(&[
        "...##########...##########",
        "...##########...##########",
        "............#............#",
        "...........##...........##",
    ]);
    let first = |hosts| Drawing { hosts, ..lines() }.with(|_| {}).report().findings.remove(0);
    let node = first(vec!["a", "a", "b", "b"]);
    assert_eq!((node.ranks, node.hosts, node.whole_hosts), (vec![2, 3], vec!["b".into()], true));
    assert!(!first(vec!["a", "b", "a", "b"]).whole_hosts);
}

#[test]
fn only_a_sub_communicator_pays_for_its_slow_rank() {
    #[rustfmt::skip]
    let run = draw(&[
        "...%%%%%%%...%%%%%%%",
        ".........%.........%",
        "A..................A",
        "a..................a",
    ]);
    assert_eq!(run.caused(), [0.0, 12.0, 0.0, 0.0]);
}

#[test]
fn two_causes_come_in_order_of_cost() {
    #[rustfmt::skip]
    let run = draw(&[
        "#......|..#########......|..#########",
        "#..|||||..........#..|||||..........#",
    ]);
    assert_eq!(findings(&run), [(vec![1], 16, 16), (vec![0], 8, 8)]);
}

#[test]
fn a_second_slow_rank_limits_the_saving() {
    #[rustfmt::skip]
    let run = draw(&[
        "#..###########..###########",
        "#............#............#",
        "#.......######.......######",
    ]);
    assert_eq!(findings(&run), [(vec![1], 30, 10)]);
    assert!(
        run.report().findings[0]
            .evidence
            .facts
            .iter()
            .any(|fact| fact.starts_with("Rank 2 is slow there too"))
    );
}

#[test]
fn long_transfers_are_a_finding_and_short_ones_are_not() {
    #[rustfmt::skip]
    let analysis = draw(&[
        "..AAAAAAAA..bbbbbbbb",
        "..aaaaaaaa..BBBBBBBB",
    ]).report();
    let [Finding { cause, cost_ns, saving_ns, .. }] = analysis.findings[..] else { panic!("{analysis:?}") };
    assert_eq!((cause, cost_ns, saving_ns), (Cause::Transfer, 32 * MS, 16 * MS));
    assert_eq!(draw(&["...................#"; 3]).report().findings, []);
}

/// Both ranks run `common` for 4 ms at the end of the stretch. The arguments describe the rest of rank 1.
fn why(sampled: &[(&str, i64)], readings: &[(&str, f64)]) -> Finding {
    #[rustfmt::skip]
    let lines = drawing(&[
        "....#################",
        "....................#",
    ]);
    let add_samples = |writer: &mut Writer, process, function: &str, times: std::ops::Range<i64>| {
        let site = rows::CallSite { function: Some(function.into()), ..Default::default() };
        let call_site = writer.add(&site).unwrap();
        let frame = writer.add(&rows::Frame { caller: None, call_site }).unwrap();
        for time_ns in times.map(|time| time * MS) {
            writer.add(&rows::Sample { process, tid: 0, time_ns, weight_ns: MS, frame }).unwrap();
        }
    };
    let run = lines.with(|writer| {
        add_samples(writer, 0, "common", 0..4);
        add_samples(writer, 0, "spinning_in_mpi", 4..21);
        add_samples(writer, 1, "common", 16..20);
        sampled.iter().for_each(|&(function, count)| add_samples(writer, 1, function, 0..count));
        for &(name, value) in readings {
            let series = writer
                .add(&rows::Series { process: Some(1), name: name.into(), ..Default::default() })
                .unwrap();
            writer.add(&rows::Reading { series, time_ns: 0, value: 0.0 }).unwrap();
            writer.add(&rows::Reading { series, time_ns: 20 * MS, value }).unwrap();
        }
    });
    run.report().findings.remove(0)
}

#[test]
fn samples_and_telemetry_say_why() {
    let working = why(&[("assemble", 16)], &[("cpu_time", 20e6)]);
    assert_eq!((working.cause, working.function.as_deref()), (Cause::Compute, Some("assemble")));
    assert_eq!(why(&[], &[("cpu_time", 4e6), ("run_queue_delay", 16e6)]).cause, Cause::CpuContention);
    assert_eq!(why(&[], &[("cpu_time", 4e6), ("io_wait", 16e6)]).cause, Cause::Io);
    assert_eq!(why(&[], &[("cpu_time", 20e6), ("io_write_bytes", 16e6)]).cause, Cause::Io);
    assert_eq!(why(&[], &[("cpu_time", 4e6)]).cause, Cause::Blocked);
    // With a core to itself it would still take over twice as long as rank 0.
    assert_eq!(
        why(&[("assemble", 5)], &[("cpu_time", 9e6), ("run_queue_delay", 11e6)]).cause,
        Cause::Compute
    );
}

#[test]
fn totals_alone_name_the_busiest_rank() {
    let run = drawing(&["...................."; 3]).with(|writer| {
        let name = writer.name("MPI_Allreduce").unwrap();
        for (process, duration_ns) in (0..).zip([10 * MS, 0, 10 * MS]) {
            writer
                .add(&rows::MpiTotal { process, name, calls: 5, duration_ns, ..Default::default() })
                .unwrap();
        }
    });
    let analysis = run.report();
    assert_eq!((analysis.efficiency.communication, analysis.efficiency.transfer), (Some(1.0), None));
    assert_eq!(findings(&run), [(vec![1], 20, 6)]);
}

#[test]
fn ranks_with_no_mpi_call_get_no_efficiency() {
    assert_eq!(draw(&["........", "....."]).report().efficiency, Default::default());
}

#[test]
fn iterations_are_the_main_loop_and_not_the_reading_of_input() {
    let line = ">.>.>.>.>.>.......#.......#.......#.......#.......#.>";
    let iterations = draw(&[line, line]).report().iterations.unwrap();
    assert_eq!((iterations.marker.as_str(), iterations.count), ("MPI_Allreduce", 5));
}
