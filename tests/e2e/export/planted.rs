//! A small run with everything that is awkward to export.
//!
//! ```text
//! rank 0   [ MPI_Init ] [ step [Send] [launch] ]     [ Allreduce ]  [ polls ]
//!                                       [ overlap ]
//!  GPU                                    [ =1+1 ]  [ copy ]
//!                                            [ gemm ]
//! rank 1   [Irecv] [ Wait            ]               [ Allreduce ]  and 300 ranges at random
//! rank 70                   [Send] never received    [ Allreduce ]  [ Recv, never left ...
//! ```

use schemas::Writer;
use schemas::rows::{self, *};
use support::{Run, Scratch};

/// Rank 0 starts this long before time 0.
pub const EARLY_NS: i64 = 500;
pub const RANDOM_RANGES: i64 = 300;

/// Starts the store of a run called `run`, with a process and a GPU for each rank.
pub fn start(scratch: &Scratch, ranks: &[i64]) -> Writer {
    std::fs::create_dir(scratch.path("run")).unwrap();
    let mut writer = Writer::create(&scratch.path("run/profile.duckdb")).unwrap();
    let id = "01234567-89ab-4def-8123-456789abcdef".into();
    writer.add(&rows::Run { id, source: "record".into(), ..Default::default() }).unwrap();
    for &rank in ranks {
        // Containers give every rank the same pid.
        let (host, pid) = (Some(format!("node{}", rank / 64)), Some(7));
        writer.add(&Rank { rank, host: host.clone(), complete: true, ..Default::default() }).unwrap();
        writer.add(&Process { world: Some(0), rank, host: host.clone(), pid, ..Default::default() }).unwrap();
        let gpu =
            writer.add(&Gpu { host, architecture: Some("gfx90a".into()), ..Default::default() }).unwrap();
        for (name, value) in [("cu_per_gpu", 100.0), ("max_sclk", 1000.0)] {
            writer.add(&GpuProperty { gpu, name: name.into(), value }).unwrap();
        }
    }
    writer
}

pub fn finish(scratch: &Scratch, mut writer: Writer) -> Run<'_> {
    metrics::derive(&mut writer).unwrap();
    writer.finish().unwrap();
    scratch.run("run")
}

pub fn run(scratch: &Scratch) -> Run<'_> {
    let mut writer = start(scratch, &[0, 1, 70]);
    add_mpi(&mut writer);
    add_regions(&mut writer);
    add_gpu(&mut writer);
    finish(scratch, writer)
}

fn add_mpi(writer: &mut Writer) {
    let members = Some("70,0-1".into());
    let comm = writer.add(&Comm { world: Some(0), size: 3, members, ..Default::default() }).unwrap();
    let site = CallSite {
        function: Some("main".into()),
        file: Some("a.c".into()),
        line: Some(9),
        ..Default::default()
    };
    let call_site = writer.add(&site).ok();
    let mut call = |process, name: &str, start_ns, duration_ns, more: MpiCall| {
        let (name, calls) = (writer.name(name).unwrap(), more.calls.max(1));
        writer
            .add(&MpiCall { process, tid: 7, name, start_ns, duration_ns, calls, call_site, ..more })
            .unwrap()
    };
    let plain = MpiCall::default;
    let sending =
        |peer| MpiCall { bytes_sent: 64, peer: Some(peer), tag: Some(3), comm: Some(comm), ..plain() };
    call(0, "MPI_Init", -EARLY_NS, Some(600), plain());
    let send_call = call(0, "MPI_Send", 1100, Some(100), sending(1));
    call(1, "MPI_Irecv", 100, Some(50), plain());
    let receive_call = call(1, "MPI_Wait", 200, Some(1100), plain());
    let unreceived = call(2, "MPI_Send", 1150, Some(100), sending(0));
    let parts = [0, 1, 2]
        .map(|process| (process, call(process, "MPI_Allreduce", 5000 + process, Some(900), plain())));
    call(0, "MPI_Test", 6000, Some(40), MpiCall { calls: 4, between_ns: 60, ..plain() });
    call(2, "MPI_Recv", 6500, None, plain());
    let message = Message {
        send_call,
        send_completed_after: Some(0),
        receive_call,
        receive_posted_before: 1,
        comm,
        tag: 3,
        bytes: 64,
    };
    writer.add(&message).unwrap();
    for (process, posted_by, peer) in [(0, send_call, 1), (2, unreceived, 0)] {
        let (completed_after, ordinal) = (Some(0), Some(0));
        let end = MessageEnd {
            process,
            is_send: true,
            posted_by,
            completed_after,
            comm,
            peer,
            tag: 3,
            bytes: 64,
            ordinal,
        };
        writer.add(&end).unwrap();
    }
    for (process, posted_by) in parts {
        writer
            .add(&CollectivePart { process, posted_by, completed_after: Some(0), comm, ordinal: Some(0) })
            .unwrap();
    }
}

fn add_regions(writer: &mut Writer) {
    let mut region = |process, tid, name: &str, start_ns, duration_ns| {
        let name = writer.name(name).unwrap();
        writer.add(&Region { process, tid, name, start_ns, duration_ns: Some(duration_ns) }).unwrap();
    };
    region(0, 7, "step", 1000, 1000);
    region(0, 7, "overlap, \"quoted\"", 1500, 1000);
    region(0, 7, "mark", 2000, 0);
    let mut state = 5u64;
    let mut random = |below: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state >> 33) % below) as i64
    };
    // Few distinct times, so that many ranges share a start or an end.
    (0..RANDOM_RANGES)
        .for_each(|number| region(1, 8, &format!("range {number}"), 50 * random(80), 50 * random(6)));
}

fn add_gpu(writer: &mut Writer) {
    let [hip, launch, kernel, copy, formula, gemm, direction] =
        ["hip", "hipGraphLaunch", "kernel", "copy", "=1+1", "gemm", "device to host"]
            .map(|text| writer.name(text).unwrap());
    let (size, one) = (Some(256), Some(1));
    let shape = LaunchShape {
        grid_x: size,
        grid_y: one,
        grid_z: one,
        workgroup_x: size,
        workgroup_y: one,
        workgroup_z: one,
        vgprs: Some(12),
        ..Default::default()
    };
    let shape = writer.add(&shape).ok();
    // Both processes use the same correlation.
    for process in [0, 2] {
        let (gpu, queue, correlation) = (Some(process), Some(4), Some(1));
        writer
            .add(&ApiCall {
                process,
                tid: 7,
                api: hip,
                name: launch,
                start_ns: 1300,
                duration_ns: Some(100),
                correlation,
            })
            .unwrap();
        let op = |kind, name, start_ns, duration_ns| GpuOp {
            process,
            gpu,
            queue,
            kind,
            name,
            start_ns,
            duration_ns,
            ..Default::default()
        };
        writer
            .add(&GpuOp { dispatch: Some(1), correlation, shape, ..op(kernel, formula, 1600, 1000) })
            .unwrap();
        writer.add(&GpuOp { dispatch: Some(2), correlation, shape, ..op(kernel, gemm, 1700, 500) }).unwrap();
        writer.add(&GpuOp { bytes: Some(4096), ..op(copy, direction, 3000, 200) }).unwrap();
        for (name, value) in [("TCC_HIT_sum", 30.0), ("TCC_MISS_sum", 10.0)] {
            let name = writer.name(name).unwrap();
            writer
                .add(&Counter {
                    process,
                    gpu,
                    dispatch: 1,
                    pass: 0,
                    kernel: formula,
                    name,
                    value,
                    duration_ns: None,
                })
                .unwrap();
        }
        let host = Some(format!("node{}", process / 2));
        let series = writer
            .add(&Series { host, gpu, name: "power".into(), unit: "W".into(), ..Default::default() })
            .unwrap();
        for (time_ns, value) in [(1000, 90.0), (4000, 250.5)] {
            writer.add(&Reading { series, time_ns, value }).unwrap();
        }
    }
}
