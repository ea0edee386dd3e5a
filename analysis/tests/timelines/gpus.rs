//! A GPU queue is drawn like a rank: `k` and `h` are kernels, `n` is an RCCL allreduce, `>` an RCCL
//! send to the next rank, `<` a receive from the previous one, and `c` a copy.

use crate::drawing::{Drawn, MS, drawing};
use rocprof_dist_analysis::{Cause, GpuTimes};
use schemas::{Writer, rows};

/// Adds a queue's operations, all launched at the start.
fn queue(writer: &mut Writer, process: i64, line: &str) {
    let (mut end, mut ordinals) = (0, [0; 3]);
    for run in line.as_bytes().chunk_by(|a, b| a == b) {
        let (start_ns, duration_ns) = (end * MS, run.len() as i64 * MS);
        end += run.len() as i64;
        let (kind, name) = match run[0] {
            b'k' => ("kernel", "smooth"),
            b'h' => ("kernel", "heavy"),
            b'n' | b'>' | b'<' => ("kernel", "ncclDevKernel_Generic_1"),
            b'c' => ("copy", "host to device"),
            _ => continue,
        };
        let [kind, name] = [kind, name].map(|text| writer.name(text).unwrap());
        let (gpu, correlation) = (Some(process), Some(writer.next_id::<rows::GpuOp>()));
        writer
            .add(&rows::GpuOp {
                process,
                gpu,
                kind,
                name,
                start_ns,
                duration_ns,
                correlation,
                ..Default::default()
            })
            .unwrap();
        api_call(writer, process, "hipLaunchKernel", (0, 0), correlation);
        if let Some(at) = b"n><".iter().position(|&letter| letter == run[0]) {
            let name = writer.name(["ncclAllReduce", "ncclSend", "ncclRecv"][at]).unwrap();
            let part = rows::GpuCollective {
                process,
                name,
                correlation,
                comm: Some(1),
                ordinal: Some(ordinals[at]),
                peer: [None, Some(process + 1), Some(process - 1)][at],
                ..Default::default()
            };
            writer.add(&part).unwrap();
            ordinals[at] += 1;
        }
    }
}

fn api_call(
    writer: &mut Writer,
    process: i64,
    name: &str,
    (start, end): (i64, i64),
    correlation: Option<i64>,
) {
    let [api, name] = ["hip", name].map(|text| writer.name(text).unwrap());
    let (start_ns, duration_ns) = (start * MS, Some((end - start) * MS));
    writer.add(&rows::ApiCall { process, tid: 0, api, name, start_ns, duration_ns, correlation }).unwrap();
}

#[test]
fn overlapping_operations_count_once() {
    let run = drawing(&["...................."]).with(|writer| {
        queue(writer, 0, ".kkkk...hh..........");
        queue(writer, 0, "...hhhnnnnnn........");
        queue(writer, 0, "cc.........ccc..c...");
    });
    let gpu = run.report().gpu.unwrap();
    let [busy_ns, compute_ns, comm_ns, exposed_comm_ns, exposed_copy_ns, idle_ns] =
        [15, 7, 6, 4, 4, 2].map(|ms| ms * MS);
    assert_eq!(
        gpu.ranks,
        [GpuTimes { rank: 0, busy_ns, compute_ns, comm_ns, exposed_comm_ns, exposed_copy_ns, idle_ns }]
    );
    assert_eq!(gpu.hidden_communication, Some(2.0 / 6.0));
    let device = gpu.efficiency;
    assert_eq!(
        [device.parallel, device.communication, device.orchestration],
        [7.0 / 20.0, 7.0 / 15.0, 15.0 / 20.0].map(Some)
    );
}

fn slow_kernel(more: impl FnOnce(&mut Writer)) -> Drawn {
    #[rustfmt::skip]
    let lines = drawing(&[
        ".......#############",
        "...................#",
    ]);
    lines.with(|writer| {
        queue(writer, 0, "hhkkkk");
        queue(writer, 1, "hhhhhhhhhhhhhhkkkk");
        api_call(writer, 0, "hipDeviceSynchronize", (1, 6), None);
        api_call(writer, 1, "hipDeviceSynchronize", (1, 18), None);
        more(writer);
    })
}

#[test]
fn a_slow_kernel_is_named_and_lies_on_the_critical_path() {
    let run = slow_kernel(|_| {});
    assert_eq!(run.waits(), ["0 gpu_wait 5 0", "1 gpu_wait 17 1", "0 wait_at_nxn 12 1"]);
    assert_eq!(run.path(), ["1 gpu 0 14", "1 gpu 14 18", "1 host 18 19", "0 host 19 20"]);
    let first = run.report().findings.remove(0);
    assert_eq!((first.cause, first.ranks, first.kernel.unwrap()), (Cause::Gpu, vec![1], "heavy".into()));
    assert_eq!((first.cost_ns, first.saving_ns), (12 * MS, 12 * MS));
}

#[test]
fn a_throttled_gpu_is_told_from_a_slow_kernel() {
    let run = slow_kernel(|writer| {
        for (gpu, value) in [(0, 2100.0), (1, 500.0)] {
            let series = writer
                .add(&rows::Series { gpu: Some(gpu), name: "gpu_clock".into(), ..Default::default() })
                .unwrap();
            writer.add(&rows::Reading { series, time_ns: 0, value }).unwrap();
        }
    });
    assert_eq!(run.report().findings[0].cause, Cause::GpuThrottled);
}

#[test]
fn a_wait_in_rccl_is_passed_on_to_the_slow_kernel() {
    // Rank 2 waits for rank 0, whose host waits for an allreduce that waits for rank 1's kernel.
    #[rustfmt::skip]
    let lines = drawing(&[
        "%............A......",
        "%...................",
        "...aaaaaaaaaaa......",
    ]);
    let run = lines.with(|writer| {
        queue(writer, 0, ".hhnnnnnnnnnn");
        queue(writer, 1, ".hhhhhhhhhhhn");
        api_call(writer, 0, "hipStreamSynchronize", (1, 13), None);
    });
    assert_eq!(run.waits(), ["0 gpu_wait 12 0", "0 wait_at_nxn 9 1", "2 late_sender 10 0"]);
    assert_eq!(run.caused(), [1.0, 9.0 + 9.0, 0.0]);
    let first = run.report().findings.remove(0);
    assert_eq!((first.cause, first.ranks, first.kernel.unwrap()), (Cause::Gpu, vec![1], "heavy".into()));
}

#[test]
fn a_pipeline_of_rccl_messages_waits_for_its_head() {
    let run = drawing(&["%..............", "%..............", "%.............."]).with(|writer| {
        queue(writer, 0, ".hhhhhhhhh>");
        queue(writer, 1, ".h<<<<<<<<<h>");
        queue(writer, 2, ".hh<<<<<<<<<<h");
    });
    assert_eq!(run.waits(), ["1 late_sender 8 0", "2 late_sender 9 1"]);
    let caused = run.caused();
    assert!(caused[0] > 14.0 && caused.iter().sum::<f64>() == 17.0, "{caused:?}");
    let first = run.report().findings.remove(0);
    assert_eq!((first.cause, first.ranks, first.kernel.unwrap()), (Cause::Gpu, vec![0], "heavy".into()));
}

#[test]
fn an_rccl_send_waits_for_its_receive_and_one_with_none_is_counted() {
    let run = drawing(&["%.........", "%........."]).with(|writer| {
        queue(writer, 0, ".>>>>>>h>");
        queue(writer, 1, ".hhhhh<");
    });
    assert_eq!(run.waits(), ["0 late_receiver 5 1"]);
    assert_eq!(run.report().matching.unwrap().unmatched_sends, 1);
}

#[test]
fn a_warm_up_that_is_drained_first_is_left_out() {
    let computing = |is_drained: bool| {
        let run = drawing(&[]).with(|writer| {
            writer.add(&rows::Process::default()).unwrap();
            let ([kind, name], correlation) =
                (["kernel", "warm"].map(|text| writer.name(text).unwrap()), Some(-1));
            writer
                .add(&rows::GpuOp { kind, name, duration_ns: 6 * MS, correlation, ..Default::default() })
                .unwrap();
            let (start_ns, duration_ns, correlation) = (7 * MS, 3 * MS, Some(1));
            writer
                .add(&rows::GpuOp { kind, name, start_ns, duration_ns, correlation, ..Default::default() })
                .unwrap();
            api_call(writer, 0, "hipLaunchKernel", (6, 7), correlation);
            api_call(writer, 0, if is_drained { "hipDeviceSynchronize" } else { "hipMalloc" }, (1, 6), None);
        });
        let analysis = run.report();
        (analysis.gpu.unwrap().ranks[0].compute_ns / MS, analysis.window.elapsed_ns / MS)
    };
    assert_eq!([computing(true), computing(false)], [(3, 4), (9, 10)]);
}

#[test]
fn counters_bring_a_warning() {
    let run = slow_kernel(|writer| _ = writer.add(&rows::Counter::default()).unwrap());
    assert_eq!(run.report().diagnostics[0].code, "counters_serialise_kernels");
}
