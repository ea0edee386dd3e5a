use std::f64::consts::TAU;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SECOND: u64 = 1_000_000_000;
const HOUR: u64 = 3600 * SECOND;

/// A clock whose rate swings between `ppm` and `-ppm` every `period_ns`.
#[derive(Clone, Copy, Debug)]
struct Quartz {
    offset_ns: u64,
    ppm: f64,
    period_ns: f64,
}

impl Quartz {
    const TRUE: Self = Self { offset_ns: 0, ppm: 0.0, period_ns: 1.0 };

    fn read(self, true_ns: u64) -> u64 {
        let gained_ns =
            self.ppm * 1e-6 * self.period_ns / TAU * (TAU * true_ns as f64 / self.period_ns).sin();
        (true_ns + self.offset_ns).wrapping_add_signed(gained_ns as i64)
    }
}

fn quartz() -> impl Strategy<Value = Quartz> {
    (HOUR..1000 * HOUR, prop_oneof![Just(30.0), -30.0..30.0], 2.0..12.0)
        .prop_map(|(offset_ns, ppm, hours)| Quartz { offset_ns, ppm, period_ns: hours * HOUR as f64 })
}

/// The two journeys of each round, or `None` where it was lost. One in five is held up on one way.
fn rounds() -> impl Strategy<Value = Vec<Option<(u64, u64)>>> {
    let way = || prop_oneof![9 => 5_000..7_000u64, 1 => 30_000..20_000_000u64];
    vec(proptest::option::weighted(0.8, (way(), way())), 2700)
}

fn probe(clock: (&str, Quartz), against: (&str, Quartz), rounds: &[Option<(u64, u64)>]) -> Vec<ClockSample> {
    let sample = |(round, ways): (u64, &Option<(u64, u64)>)| {
        let ((there_ns, back_ns), true_ns) = ((*ways)?, SECOND + round * 4 * SECOND);
        Some(ClockSample {
            domain: clock.0.into(),
            against: against.0.into(),
            sent_ns: against.1.read(true_ns),
            local_ns: clock.1.read(true_ns + there_ns),
            received_ns: against.1.read(true_ns + there_ns + back_ns),
        })
    };
    (0..).zip(rounds).filter_map(sample).collect()
}

fn head() -> Shard {
    Shard {
        clock_domain: "head".into(),
        start_ns: 5 * SECOND,
        start_utc_ns: 1005 * SECOND as i64,
        ..Shard::default()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, rng_seed: RngSeed::Fixed(2), ..Default::default() })]

    #[test]
    fn three_hours_of_changing_drift_with_late_and_lost_probes_stay_within_5_us(
        shard in quartz(), node in quartz(), first in rounds(), second in rounds(),
    ) {
        let mut samples = probe(("node", node), ("shard", shard), &second);
        samples.extend(probe(("shard", shard), ("head", Quartz::TRUE), &first));
        let clocks = Clocks::fit(&[head()], &[], &samples);
        for (domain, clock) in [("shard", shard), ("node", node)] {
            let model = clocks.model(domain).unwrap();
            for true_ns in (20 * SECOND..3 * HOUR - 20 * SECOND).step_by(1_300_000_007) {
                let error_ns = model.to_reference_ns(clock.read(true_ns)) - true_ns as i64;
                prop_assert!(error_ns.abs() <= 5000, "{domain} is {error_ns} ns off at {true_ns}");
            }
        }
    }
}

#[test]
fn steady_drift_is_reported_and_carried_past_the_last_probe() {
    let clock = Quartz { offset_ns: HOUR, ppm: 30.0, period_ns: 1e18 };
    let samples = probe(("node", clock), ("head", Quartz::TRUE), &[Some((5000, 5000)); 6]);
    let clocks = Clocks::fit(&[head()], &[], &samples);
    let model = clocks.model("node").unwrap();
    assert!((model.drift_ppm - 30.0).abs() < 0.01, "{model:?}");
    assert!((model.offset_ns - (HOUR as i64 + 11 * 30_000)).abs() < 10, "{model:?}");
    assert_eq!(model.error_ns, Some(5000));
    for true_ns in [0, 60 * SECOND] {
        assert!((model.to_reference_ns(clock.read(true_ns)) - true_ns as i64).abs() < 100);
    }
}

#[test]
fn a_domain_without_probes_is_marked_as_placed_by_the_wall_clock() {
    let (start_ns, start_utc_ns) = (HOUR, 1004 * SECOND as i64);
    let agent = Agent { clock_domain: "node".into(), start_ns, start_utc_ns, ..Agent::default() };
    let clocks = Clocks::fit(&[head()], &[&agent], &[]);
    let model = clocks.model("node").unwrap();
    assert_eq!((model.basis, model.error_ns), (Basis::WallClock, None));
    assert_eq!((clocks.launch_ns, clocks.launch_utc_ns), (4 * SECOND as i64, start_utc_ns));
}
