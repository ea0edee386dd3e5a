//! What the agent observes from outside: CPU samples, process statistics and GPU telemetry.

use crate::record::{FAMILY_SAMPLE, Record};

/// Record: a [`CpuSample`].
pub const CPU_SAMPLE: u16 = FAMILY_SAMPLE | 1;
/// Record: a [`Reading`].
pub const READING: u16 = FAMILY_SAMPLE | 2;

/// Blob: a [`Binary`], under the number that frames give.
pub const BINARY: u16 = FAMILY_SAMPLE | 0x80;
/// Blob: the callers of a sample, innermost first, as [`Frame`]s.
pub const CALLERS: u16 = FAMILY_SAMPLE | 0x81;
/// Blob: a [`HostGpu`], under its KFD node number.
pub const HOST_GPU: u16 = FAMILY_SAMPLE | 0x82;
/// Blob: why there are no samples, as text.
pub const SAMPLES_REFUSED: u16 = FAMILY_SAMPLE | 0x83;
/// Blob: which CPU counters were refused and why, as text.
pub const COUNTERS_REFUSED: u16 = FAMILY_SAMPLE | 0x84;
/// Blob: how many samples were lost so far, as 8 little-endian bytes.
pub const SAMPLES_LOST: u16 = FAMILY_SAMPLE | 0x85;

/// A place in the code, free of address randomisation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The key of a [`Binary`], or 0 for code that belongs to no file.
    pub binary: u32,
    /// In the file's own addresses. For a caller, it lies inside the call instruction.
    pub address: u64,
}

impl Frame {
    const BYTES: usize = 12;

    pub fn encode_all(frames: &[Frame]) -> Vec<u8> {
        let bytes = |frame: &Frame| frame.binary.to_le_bytes().into_iter().chain(frame.address.to_le_bytes());
        frames.iter().flat_map(bytes).collect()
    }

    pub fn decode_all(bytes: &[u8]) -> Vec<Frame> {
        let frame = |chunk: &[u8]| {
            Some(Frame {
                binary: u32::from_le_bytes(*chunk.first_chunk()?),
                address: u64::from_le_bytes(*chunk.last_chunk()?),
            })
        };
        bytes.as_chunks::<{ Self::BYTES }>().0.iter().filter_map(|chunk| frame(chunk)).collect()
    }
}

/// Where one thread was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuSample {
    pub time_ns: u64,
    /// The CPU time that the sample stands for.
    pub period_ns: u64,
    pub leaf: Frame,
    /// The key of a [`CALLERS`] blob, or 0 where none were found.
    pub callers: u64,
}

impl CpuSample {
    pub fn to_record(self) -> Record {
        Record {
            kind: CPU_SAMPLE,
            flags: 0,
            name: self.leaf.binary,
            start: self.time_ns,
            end: self.time_ns,
            fields: [self.leaf.address, self.callers, self.period_ns, 0, 0],
        }
    }

    pub fn from_record(record: &Record) -> Self {
        let [address, callers, period_ns, ..] = record.fields;
        Self { time_ns: record.start, period_ns, leaf: Frame { binary: record.name, address }, callers }
    }
}

/// An executable or library that samples fell in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Binary {
    /// As `/proc/PID/maps` gives it, so also `[vdso]`.
    pub path: String,
    pub build_id: Vec<u8>,
}

impl Binary {
    pub fn encode(&self) -> Vec<u8> {
        [self.path.as_bytes(), &[0], &self.build_id].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let end = bytes.iter().position(|&byte| byte == 0)?;
        Some(Self {
            path: String::from_utf8_lossy(&bytes[..end]).into(),
            build_id: bytes[end + 1..].to_vec(),
        })
    }
}

macro_rules! metrics {
    ($($variant:ident = $number:literal, $name:literal, $unit:literal;)*) => {
        /// A quantity in the `telemetry` view; `docs/sampling.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Metric {
            $($variant = $number,)*
        }

        impl Metric {
            pub fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn unit(self) -> &'static str {
                match self {
                    $(Self::$variant => $unit,)*
                }
            }
        }
    };
}

metrics! {
    CpuTime = 1, "cpu_time", "ns";
    RunQueueDelay = 2, "run_queue_delay", "ns";
    ProcessCpuTime = 3, "process_cpu_time", "ns";
    ProcessRunQueueDelay = 4, "process_run_queue_delay", "ns";
    IoWait = 5, "io_wait", "ns";
    IoRead = 6, "io_read_bytes", "B";
    IoWrite = 7, "io_write_bytes", "B";
    DiskRead = 8, "disk_read_bytes", "B";
    DiskWrite = 9, "disk_write_bytes", "B";
    MemoryRss = 10, "memory_rss", "B";
    CpusAllowed = 11, "cpus_allowed", "count";
    CpuFirstAllowed = 12, "cpu_first_allowed", "index";

    Cycles = 32, "cpu_cycles", "count";
    Instructions = 33, "cpu_instructions", "count";
    CacheReferences = 34, "cpu_cache_references", "count";
    CacheMisses = 35, "cpu_cache_misses", "count";
    Branches = 36, "cpu_branches", "count";
    BranchMisses = 37, "cpu_branch_misses", "count";
    StalledFrontend = 38, "cpu_stalled_cycles_frontend", "count";
    StalledBackend = 39, "cpu_stalled_cycles_backend", "count";
    PageFaults = 40, "cpu_page_faults", "count";

    GpuBusy = 64, "gpu_busy", "%";
    GpuMemoryBusy = 65, "gpu_memory_busy", "%";
    GpuVramUsed = 66, "gpu_vram_used", "B";
    GpuPower = 67, "gpu_power", "W";
    GpuEnergy = 68, "gpu_energy", "J";
    GpuTemperature = 69, "gpu_temperature", "C";
    GpuMemoryTemperature = 70, "gpu_memory_temperature", "C";
    GpuClock = 71, "gpu_clock", "MHz";
    GpuMemoryClock = 72, "gpu_memory_clock", "MHz";
    GpuThrottled = 73, "gpu_throttled", "%";
}

/// One value of one metric, of a process or of a GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub time_ns: u64,
    pub metric: Metric,
    pub value: f64,
    /// The key of a [`HostGpu`].
    pub gpu: Option<u32>,
}

impl Reading {
    pub fn to_record(self) -> Record {
        Record {
            kind: READING,
            flags: 0,
            name: self.metric as u32,
            start: self.time_ns,
            end: self.time_ns,
            fields: [self.value.to_bits(), self.gpu.map_or(0, |node| u64::from(node) + 1), 0, 0, 0],
        }
    }

    pub fn from_record(record: &Record) -> Option<Self> {
        Some(Self {
            time_ns: record.start,
            metric: Metric::from_number(record.name)?,
            value: f64::from_bits(record.fields[0]),
            gpu: record.fields[1].checked_sub(1).map(|node| node as u32),
        })
    }
}

/// A GPU, or a partition of one, on a process's host, and what it is to that process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostGpu {
    /// Such as `0000:c1:00.0`.
    pub pci: String,
    pub partition: u32,
    /// Such as `gfx942`.
    pub architecture: String,
    pub compute_units: u32,
    /// Its HIP device number in the process; `None` where a variable hides it.
    pub device: Option<u32>,
    /// The driver has shown queues of the process on it.
    pub has_queues: bool,
}

impl HostGpu {
    pub fn encode(&self) -> Vec<u8> {
        let Self { pci, partition, architecture, compute_units, device, has_queues } = self;
        let device = device.map_or("-".into(), |device| device.to_string());
        format!("{pci} {partition} {architecture} {compute_units} {device} {has_queues}").into_bytes()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut words = str::from_utf8(bytes).ok()?.split(' ');
        Some(Self {
            pci: words.next()?.into(),
            partition: words.next()?.parse().ok()?,
            architecture: words.next()?.into(),
            compute_units: words.next()?.parse().ok()?,
            device: words.next()?.parse().ok(),
            has_queues: words.next()?.parse().ok()?,
        })
    }
}
