//! A planted PyTorch trace. In each step every rank computes and then joins an all-reduce, which ends
//! for all at once.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

#[derive(Clone, Copy)]
pub struct Kineto {
    pub rank: i64,
    pub ranks: i64,
    pub steps: i64,
    /// Operators in each step, each of which launches a kernel.
    pub operators: i64,
    pub offset_ns: i64,
    pub drift_ppm: i64,
    pub communicates: bool,
}

impl Kineto {
    pub const STEP_NS: i64 = 50_000_000;

    pub fn new(rank: i64, ranks: i64) -> Self {
        Self { rank, ranks, steps: 40, operators: 2, offset_ns: 0, drift_ppm: 0, communicates: true }
    }

    pub fn write(&self, path: &Path) {
        let mut file = BufWriter::new(File::create(path).unwrap());
        let Self { rank, ranks, .. } = self;
        let info =
            format!(r#""distributedInfo": {{"backend": "nccl", "rank": {rank}, "world_size": {ranks}}}"#);
        writeln!(file, "{{\"schemaVersion\": 1,\n{info},\n\"traceEvents\": [").unwrap();
        let mut event = |category: &str, name: &str, start_ns: i64, length_ns: i64, arguments: String| {
            let micros = |ns: i64| format!("{}.{:03}", ns / 1000, ns % 1000);
            let start =
                micros(9_000_000_000_000 + start_ns + self.offset_ns + start_ns * self.drift_ppm / 1_000_000);
            let (pid, tid) = if category == "kernel" { (0, 7) } else { (4000 + rank, 4000 + rank) };
            let head =
                format!(r#""ph": "X", "cat": "{category}", "name": "{name}", "pid": {pid}, "tid": {tid}"#);
            writeln!(
                file,
                r#"{{{head}, "ts": {start}, "dur": {}, "args": {{{arguments}}}}},"#,
                micros(length_ns)
            )
            .unwrap();
        };
        let each_ns = 20_000_000 / self.operators;
        for step in 0..self.steps {
            let begin_ns = step * Self::STEP_NS;
            event(
                "user_annotation",
                &format!("ProfilerStep#{step}"),
                begin_ns,
                Self::STEP_NS - 1000,
                String::new(),
            );
            for number in 0..self.operators + i64::from(self.communicates) {
                let (at_ns, id) =
                    (begin_ns + 1000 + number * each_ns, 1 + step * (self.operators + 1) + number);
                let ids = format!(r#""External id": {id}, "correlation": {id}"#);
                let shapes = format!(
                    r#""External id": {id}, "Input Dims": [[64, 1024], [1024, 4096]], "Input type": ["float", "float"]"#
                );
                event("cpu_op", "aten::mm", at_ns, 9000, shapes);
                event("cuda_runtime", "hipLaunchKernel", at_ns + 2000, 5000, ids.clone());
                let on_gpu =
                    format!(r#"{ids}, "device": 0, "stream": 7, "grid": [8, 1, 1], "block": [256, 1, 1]"#);
                if number < self.operators {
                    event("kernel", &format!("gemm_{}", number % 40), at_ns + 8000, each_ns - 1000, on_gpu);
                    continue;
                }
                // The ranks take turns to be nearly last, as real ones do.
                let end_ns = begin_ns + 45_000_000 + step * 7919 % 2_000_000;
                let start_ns = if step % ranks == *rank { end_ns - 30_000 } else { at_ns + 8000 };
                let group = format!(
                    r#""Process Group Name": "0", "Group size": {ranks}, "In msg nelems": 1000, "dtype": "Half""#
                );
                let arguments = format!(r#"{on_gpu}, "Collective name": "allreduce", {group}"#);
                event(
                    "kernel",
                    "ncclDevKernel_Generic_2(ncclDevKernelArgsStorage<4096ul>)",
                    start_ns,
                    end_ns - start_ns,
                    arguments,
                );
            }
        }
        let last =
            r#"{"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": 9900000000}"#;
        writeln!(file, "{last}\n], \"baseTimeNanoseconds\": 1750000000000000000}}").unwrap();
        file.flush().unwrap();
    }
}
