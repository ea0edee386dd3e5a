//! What is remembered of one process in one profiler output. Its events are in the spool.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;

use super::Device;
use super::exported::Exported;

/// How many operations of each sort a source keeps for aligning its clock.
const MAX_ANCHORS: usize = 512;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum ClockKind {
    /// Since the host booted, as ROCm's.
    #[default]
    Boot,
    /// Since 1970, as PyTorch's.
    Wall,
    /// Already made common to all hosts by the tool that wrote it.
    Common,
    /// Aligned by us, before an export.
    Aligned,
    /// Averaged over several runs, so comparable with nothing.
    Replayed,
}

/// The first and the last time of something.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span(pub Option<(i64, i64)>);

impl Span {
    pub fn cover(&mut self, start_ns: i64, end_ns: i64) {
        let (first, last) = self.0.unwrap_or((start_ns, end_ns));
        self.0 = Some((first.min(start_ns), last.max(end_ns)));
    }

    pub fn join(mut self, other: Self) -> Self {
        if let Some((start_ns, end_ns)) = other.0 {
            self.cover(start_ns, end_ns);
        }
        self
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0.zip(other.0).is_some_and(|(a, b)| a.0 <= b.1 && b.0 <= a.1)
    }
}

/// One side of an operation that no side can end before every side has started it. The sender of a
/// message has only a start, and its receiver only an end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Anchor {
    pub start_ns: Option<i64>,
    pub end_ns: Option<i64>,
}

/// A sample of operations: those with the lowest hashes, so that all sides choose the same ones.
#[derive(Default)]
pub struct Anchors(pub BTreeMap<u64, Anchor>);

impl Anchors {
    pub fn add(&mut self, operation: impl Hash, start_ns: Option<i64>, end_ns: Option<i64>) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(operation);
        self.0.insert(hash, Anchor { start_ns, end_ns });
        if self.0.len() > MAX_ANCHORS {
            self.0.pop_last();
        }
    }
}

/// A process group of RCCL or NCCL. What is not known of it is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Group {
    pub name: String,
    /// As ranges: `0-3,8`.
    pub members: Option<String>,
    pub size: Option<i64>,
}

/// A kernel of RCCL or NCCL.
#[derive(Default)]
pub struct CollectiveKernel {
    /// As `ncclAllReduce`, where that is known.
    pub operation: &'static str,
    /// An index into the collector's groups.
    pub group: Option<usize>,
    pub correlation: Option<i64>,
    pub start_ns: i64,
    pub end_ns: i64,
    pub bytes: Option<i64>,
    pub peer: Option<i64>,
    /// Its number in the group, if the file gives one.
    pub sequence: Option<i64>,
    /// It was launched before the trace began, so the other ranks may not have it.
    pub is_early: bool,
}

#[derive(Default)]
pub struct Source {
    pub format: &'static str,
    pub path: PathBuf,
    /// Sources that are known to be of one rank share this.
    pub task: usize,
    pub rank: Option<i64>,
    pub world_size: Option<i64>,
    pub host: Option<String>,
    pub pid: Option<i64>,
    pub command: Option<String>,
    pub job: Option<String>,
    pub exit_code: Option<i64>,
    pub clock: ClockKind,
    /// Added to each of its times. A file can give it after its events.
    pub base_ns: i64,
    /// What to add to its times for the time since 1970.
    pub epoch_ns: Option<i64>,
    pub span: Span,
    /// That of the dispatches that are known only from their counters.
    pub counted_span: Span,
    pub has_kernel_trace: bool,
    pub dispatches: i64,
    /// The names of its counters.
    pub counters: BTreeSet<i64>,
    pub passes: i64,
    /// By the numbers that its events use.
    pub devices: BTreeMap<i64, Device>,
    pub collective_kernels: Vec<CollectiveKernel>,
    pub exported: Vec<Exported>,
    pub collective_anchors: Anchors,
    pub message_anchors: Anchors,
    pub uses_mpi: bool,
    pub init_end_ns: Option<i64>,
    pub finalize_start_ns: Option<i64>,
}

impl Source {
    /// When it ran, by its own clock.
    pub fn lifetime(&self) -> Span {
        let based = |time_ns: i64| time_ns.saturating_add(self.base_ns);
        Span(self.span.join(self.counted_span).0.map(|(start_ns, end_ns)| (based(start_ns), based(end_ns))))
    }

    pub fn describe(&self) -> String {
        let pid = self.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
        format!("{}{pid}", self.path.display())
    }

    pub fn describe_device(&mut self, number: i64, description: &Device) {
        let device = self.devices.entry(number).or_default();
        *device = Device { is_used: device.is_used, ..description.clone() };
    }

    /// Takes the rank and the job from a stored environment. Nothing else of it is kept.
    pub fn read_variable(&mut self, name: &str, value: &str, precedence: &mut usize) {
        // The innermost launcher first: torchrun starts several ranks in one task of srun.
        const RANKS: [&str; 10] = [
            "ROCPROF_DIST_RANK",
            "RANK",
            "OMPI_COMM_WORLD_RANK",
            "PMIX_RANK",
            "PMI_RANK",
            "MV2_COMM_WORLD_RANK",
            "PALS_RANKID",
            "ALPS_APP_PE",
            "FLUX_TASK_RANK",
            "SLURM_PROCID",
        ];
        let Ok(number) = value.trim().parse::<u32>() else { return };
        if let Some(place) = RANKS.iter().position(|known| *known == name).filter(|place| place < precedence)
        {
            (self.rank, *precedence) = (Some(number.into()), place);
        } else if name == "SLURM_JOB_ID" {
            self.job = Some(number.to_string());
        }
    }
}
