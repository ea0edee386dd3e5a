//! Samples of this test's own process.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ring::sample::{self, Binary, CpuSample, Frame, Metric};
use rocprof_dist_sampler::{Options, Sampler, cpu};

use crate::Kept;

#[inline(never)]
fn read_the_clock_until(stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        black_box(Instant::now());
    }
}

#[test]
fn a_late_thread_is_sampled_and_unwound_through_the_vdso() {
    if let Err(reason) = cpu::check_samples() {
        return eprintln!("skipped: {reason}");
    }
    let options = Options { cpu_counters: vec![cpu::Counter::PageFaults], ..Options::default() };
    let (mut sampler, mut kept) = (Sampler::new(options, "test"), Kept::default());
    sampler.attach(0, std::process::id());
    sampler.poll(&mut kept);

    let (stop, tid) = (AtomicBool::new(false), AtomicU32::new(0));
    let of_thread = |kept: &Kept| -> Vec<CpuSample> {
        let samples = kept.of_kind(sample::CPU_SAMPLE).filter(|(thread, _)| *thread == tid.load(Relaxed));
        samples.map(|(_, record)| CpuSample::from_record(record)).collect()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // SAFETY: it takes no arguments and cannot fail.
            tid.store(unsafe { libc::gettid() } as u32, Relaxed);
            black_box(vec![1u8; 64 << 20]);
            read_the_clock_until(&stop);
        });
        let deadline = Instant::now() + Duration::from_secs(60);
        while of_thread(&kept).len() < 60 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
            sampler.poll(&mut kept);
        }
        stop.store(true, Relaxed);
    });
    sampler.finish(&mut kept);

    let samples = of_thread(&kept);
    let executable = std::env::current_exe().unwrap();
    let is_ours = |frame: &Frame| {
        let binary = kept.blobs.get(&(sample::BINARY, frame.binary.into()));
        binary.is_some_and(|bytes| executable == Binary::decode(bytes).unwrap().path)
    };
    let reaches_us = |sample: &&CpuSample| {
        let callers = kept.blobs.get(&(sample::CALLERS, sample.callers));
        callers
            .is_some_and(|bytes| Frame::decode_all(bytes).iter().filter(|frame| is_ours(frame)).count() >= 2)
    };
    assert!(samples.len() >= 60, "{} samples", samples.len());
    assert!(samples.iter().filter(reaches_us).count() >= samples.len() * 9 / 10);
    assert!(kept.readings(Metric::ProcessCpuTime).last().unwrap().value > 0.2e9);
    assert!(kept.readings(Metric::PageFaults).last().unwrap().value >= 32.0);
}
