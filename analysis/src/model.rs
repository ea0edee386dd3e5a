//! What the analysis returns: plain data, which every report renders and `--format json` prints.
//!
//! Field names are public surface: add to them, never rename or remove.

use serde::{Deserialize, Serialize};

/// The version of the JSON form of [`Analysis`].
pub const FORMAT: u32 = 1;

/// The part of a run to analyse. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
    /// Only the time that each rank spent inside regions of this name.
    pub region: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub format: u32,
    pub run: Run,
    /// One sentence on the whole: how efficient the run was, and what cost the most.
    pub verdict: String,
    pub scope: Scope,
    pub window: Window,
    /// Every figure is `None` where no MPI call was seen.
    pub efficiency: Efficiency,
    /// In falling order of cost; empty for a healthy job.
    pub findings: Vec<Finding>,
    /// One sentence, if a rank crashed, aborted or exited before `MPI_Finalize`.
    pub failure: Option<String>,
    /// Present when the run ended with ranks inside calls that never returned.
    pub hang: Option<Hang>,
    /// In order of rank.
    pub ranks: Vec<RankTimes>,
    /// In order of their lowest rank.
    pub hosts: Vec<HostTimes>,
    /// Every MPI function, in falling order of time.
    pub calls: Vec<CallTimes>,
    /// The costliest MPI call sites, in falling order of time.
    pub call_sites: Vec<CallTimes>,
    /// In falling order of time.
    pub waits: Vec<WaitTimes>,
    pub critical_path: Option<CriticalPath>,
    pub iterations: Option<Iterations>,
    pub gpu: Option<Gpu>,
    pub matching: Option<Matching>,
    pub clocks: Vec<Clock>,
    /// The gravest first.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub command: Option<String>,
    /// The command line of the lowest rank, without its launcher.
    pub program: Option<String>,
    pub job: Option<String>,
    pub started_utc: Option<String>,
    /// False where hosts' clocks are not linked: nothing is then said of who waited for whom.
    pub clocks_linked: bool,
    pub clock_error_ns: Option<i64>,
}

/// The span of the run that the figures cover.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub start_ns: i64,
    pub end_ns: i64,
    /// The T of the POP formulas. Less than `end_ns - start_ns` under `--region`.
    pub elapsed_ns: i64,
    /// For how much of that an average rank's events were kept, if many are missing.
    #[serde(default)]
    pub traced_ns: Option<i64>,
    /// Such as "MPI_Init to MPI_Finalize".
    pub basis: String,
    /// How ranks with several threads are counted, where there are any.
    pub threads: Option<String>,
}

impl Window {
    /// The time that a rank's share of the findings' costs, and their savings, are parts of.
    pub fn analysed_ns(&self) -> i64 {
        self.traced_ns.unwrap_or(self.elapsed_ns)
    }
}

/// POP's efficiencies, from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    pub parallel: Option<f64>,
    pub load_balance: Option<f64>,
    pub load_balance_between_nodes: Option<f64>,
    pub load_balance_within_nodes: Option<f64>,
    pub communication: Option<f64>,
    pub serialisation: Option<f64>,
    pub transfer: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Compute,
    Gpu,
    GpuThrottled,
    CpuContention,
    Io,
    Blocked,
    Transfer,
    #[default]
    Unknown,
}

impl Cause {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Cause::Compute => "compute",
            Cause::Gpu => "gpu",
            Cause::GpuThrottled => "gpu_throttled",
            Cause::CpuContention => "cpu_contention",
            Cause::Io => "io",
            Cause::Blocked => "blocked",
            Cause::Transfer => "transfer",
            Cause::Unknown => "unknown",
        }
    }
}

/// How a delay is spread over time and ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// The same ranks are late most of the time.
    #[default]
    Steady,
    /// The same ranks, now and then.
    Occasional,
    /// A different rank from one time to the next.
    Moving,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Cause,
    pub ranks: Vec<i32>,
    pub hosts: Vec<String>,
    /// Every rank of `hosts` is slow, and the ranks of other hosts are not.
    pub whole_hosts: bool,
    pub pattern: Pattern,
    /// The best name that we have for the code, such as `assemble (solver.c:88)`.
    #[serde(rename = "where")]
    pub place: String,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<i32>,
    /// Who called `function`, innermost first.
    pub callers: Vec<String>,
    pub kernel: Option<String>,
    pub region: Option<String>,
    /// The call before the slow stretch.
    pub after: Option<CallSite>,
    /// The call that the slow stretch made late.
    pub before: Option<CallSite>,
    /// The waiting caused, summed over ranks.
    pub cost_ns: i64,
    /// An estimate of the run time saved if the delay went away.
    pub saving_ns: i64,
    /// One sentence: who, why and where.
    pub summary: String,
    pub advice: String,
    pub evidence: Evidence,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallSite {
    /// The MPI function or collective kernel.
    pub name: String,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The measurements behind the cause, a short sentence each.
    pub facts: Vec<String>,
    /// The rank that was measured, and one to compare it with.
    pub slow_rank: Option<i32>,
    pub typical_rank: Option<i32>,
    /// The mean length of the stretch when it was slow, and when it was not.
    pub slow_ns: Option<i64>,
    pub typical_ns: Option<i64>,
    /// How often the stretch was slow on `slow_rank`, of how many times that it ran.
    pub slow_count: u64,
    pub count: u64,
    /// The costliest single instance.
    pub worst: Option<Instance>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub rank: i32,
    pub start_ns: i64,
    pub end_ns: i64,
}

/// Where one rank's time went. `compute_ns + gpu_wait_ns + wait_ns + transfer_ns` is its share of the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankTimes {
    pub rank: i32,
    pub host: String,
    pub complete: bool,
    /// Outside MPI: `compute_ns + gpu_wait_ns`.
    pub useful_ns: i64,
    /// Inside MPI: `wait_ns + transfer_ns`. `None` where no MPI call was seen.
    pub mpi_ns: Option<i64>,
    pub compute_ns: i64,
    /// The host waiting for its GPU.
    pub gpu_wait_ns: i64,
    /// Inside MPI, waiting for another rank.
    pub wait_ns: i64,
    /// The rest of the time inside MPI.
    pub transfer_ns: i64,
    /// The waiting that this rank caused on others.
    pub caused_ns: i64,
    pub critical_ns: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostTimes {
    pub host: String,
    pub ranks: Vec<i32>,
    /// Means over the host's ranks.
    pub useful_ns: i64,
    pub mpi_ns: i64,
}

/// A time over all ranks, counting those that spent none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    pub total_ns: i64,
    pub min_ns: i64,
    pub mean_ns: i64,
    pub max_ns: i64,
    pub min_rank: i32,
    pub max_rank: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallTimes {
    #[serde(flatten)]
    pub site: CallSite,
    pub calls: i64,
    pub bytes: i64,
    #[serde(flatten)]
    pub time: Spread,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WaitTimes {
    /// As in the view `waits`.
    pub kind: String,
    pub count: i64,
    #[serde(flatten)]
    pub time: Spread,
}

/// The chain of work that set the run time. Its segments are in the view `critical_path`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CriticalPath {
    pub length_ns: i64,
    /// The part that ran on GPUs.
    pub gpu_ns: i64,
    /// The sum, over stretches of code, of their time on the path less their mean time on a rank.
    /// `None` without MPI calls, which are what divides the code into stretches.
    pub imbalance_ns: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Iterations {
    /// What marks an iteration: a region's name or a repeating collective.
    pub marker: String,
    pub count: i64,
    /// In order of time. In a long run each holds several iterations.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The number of its first iteration, from 0.
    pub first: i64,
    pub count: i64,
    pub start_ns: i64,
    pub end_ns: i64,
    pub mean_useful_ns: i64,
    pub max_useful_ns: i64,
    pub slowest_rank: i32,
    pub load_balance: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub efficiency: DeviceEfficiency,
    /// In order of rank.
    pub ranks: Vec<GpuTimes>,
    /// The costliest kernels, in falling order of time.
    pub kernels: Vec<KernelTimes>,
    /// The share of RCCL time that ran beside a compute kernel.
    pub hidden_communication: Option<f64>,
}

/// POP's device efficiencies, from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceEfficiency {
    pub parallel: Option<f64>,
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
    pub orchestration: Option<f64>,
    pub offload: Option<f64>,
}

/// A row of the view `gpu_time`, within the scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuTimes {
    pub rank: i32,
    /// `compute_ns + exposed_comm_ns + exposed_copy_ns`.
    pub busy_ns: i64,
    pub compute_ns: i64,
    pub comm_ns: i64,
    pub exposed_comm_ns: i64,
    pub exposed_copy_ns: i64,
    pub idle_ns: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelTimes {
    pub name: String,
    pub calls: i64,
    #[serde(flatten)]
    pub time: Spread,
}

/// How much of the whole run's communication found its partner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matching {
    pub messages: i64,
    pub unmatched_sends: i64,
    pub unmatched_receives: i64,
    pub collectives: i64,
    /// Collectives of which some member's call is missing.
    pub incomplete_collectives: i64,
    /// Messages received before they were sent, by the clock model alone, and the worst of them.
    pub clock_violations: i64,
    pub worst_violation_ns: i64,
    /// Those that remain once the model is tightened.
    pub remaining_violations: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hang {
    /// One sentence: whom the others were waiting for.
    pub summary: String,
    /// The ranks that were waited for and were not themselves waiting; or, in a deadlock, its cycle.
    pub culprits: Vec<i32>,
    pub deadlock: bool,
    /// Every unfinished rank, grouped by what it was doing.
    pub groups: Vec<Stuck>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stuck {
    pub ranks: Vec<i32>,
    pub hosts: Vec<String>,
    /// The call that never returned; `None` for ranks outside MPI.
    pub call: Option<CallSite>,
    /// For ranks outside MPI: the last call that returned, and the function last sampled.
    pub last_call: Option<CallSite>,
    pub function: Option<String>,
    /// How long the first of them had been there.
    pub duration_ns: i64,
    pub waiting_for: Vec<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: String,
    pub code: String,
    /// The ranks that it concerns; empty when it concerns the run.
    pub ranks: Vec<i32>,
    pub count: Option<i64>,
    pub message: String,
}

/// A row of the view `clocks`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    pub host: Option<String>,
    pub offset_ns: Option<i64>,
    pub drift_ppm: Option<f64>,
    pub error_ns: Option<i64>,
}
