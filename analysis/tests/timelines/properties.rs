//! What must hold of any run.

use crate::drawing::{Drawing, MS};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const RANKS: usize = 4;

/// Plays a program: in each step two ranks work, and then one sends to the other or all meet.
fn play(steps: &[(usize, usize, usize, usize, usize)]) -> Vec<String> {
    let mut lines = vec![String::new(); RANKS];
    for &(from, distance, work, other_work, what) in steps {
        let to = (from + distance) % RANKS;
        lines[from] += &".".repeat(work);
        lines[to] += &".".repeat(other_work);
        let letter = (b'a' + (from * RANKS + to) as u8) as char;
        let calls: Vec<(usize, char)> = match ['#', '|', '>', '<'].get(what) {
            Some(&symbol) => (0..RANKS).map(|rank| (rank, symbol)).collect(),
            None => vec![(from, letter.to_ascii_uppercase()), (to, letter)],
        };
        let end = calls.iter().map(|&(rank, _)| lines[rank].len()).max().unwrap() + 1;
        for (rank, symbol) in calls {
            let is_eager = what == 4 && rank == from;
            let length = if is_eager { 1 } else { end - lines[rank].len() };
            lines[rank] += &(symbol.to_string().repeat(length) + ".");
        }
    }
    lines.into_iter().map(|line| line + "|").collect()
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn charges_add_up_and_arrival_order_does_not_matter(
        steps in prop::collection::vec((0..RANKS, 1..RANKS, 0..20usize, 0..5usize, 0..9usize), 1..60),
        order in Just(Vec::from_iter(0..RANKS)).prop_shuffle(),
    ) {
        let lines = play(&steps);
        let longest_ns = lines.iter().map(String::len).max().unwrap() as i64 * MS;
        let run = Drawing { lines: lines.clone(), ..Drawing::default() }.with(|_| {});
        let analysis = run.report();

        let suffered_ns: i64 = run.store.one("SELECT coalesce(sum(wait_ns), 0) FROM waits", &[]).unwrap();
        let charged_ns: i64 = analysis.ranks.iter().map(|rank| rank.caused_ns).sum();
        prop_assert!((charged_ns - suffered_ns).abs() <= RANKS as i64, "{charged_ns} of {suffered_ns}");
        let path_ns: i64 = run.store.one("SELECT sum(end_ns - start_ns) FROM critical_path", &[]).unwrap();
        prop_assert!(0 < path_ns && path_ns <= longest_ns);
        for (rank, line) in analysis.ranks.iter().zip(&lines) {
            prop_assert_eq!(rank.compute_ns, line.matches('.').count() as i64 * MS);
            prop_assert_eq!(rank.compute_ns + rank.wait_ns + rank.transfer_ns, line.len() as i64 * MS);
        }

        let shuffled = Drawing { lines, order, ..Drawing::default() }.with(|_| {});
        prop_assert_eq!(shuffled.report(), analysis);
        prop_assert_eq!((shuffled.waits(), shuffled.path()), (run.waits(), run.path()));
    }
}
