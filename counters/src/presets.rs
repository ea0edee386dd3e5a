//! The counters that `analyze`'s formulas need.

use std::str::FromStr;

/// Joins every group of a preset: most rates are per cycle.
pub(crate) const CLOCK: &str = "GRBM_GUI_ACTIVE";

// Each text is a set that one formula combines, and so is best measured on one dispatch. A set
// names the counters of every architecture; a GPU measures those that it has.
const FLOPS: &[&str] = &[
    "SQ_INSTS_VALU_ADD_F64 SQ_INSTS_VALU_MUL_F64 SQ_INSTS_VALU_TRANS_F64 SQ_INSTS_VALU_FMA_F64",
    "SQ_INSTS_VALU_ADD_F32 SQ_INSTS_VALU_MUL_F32 SQ_INSTS_VALU_TRANS_F32 SQ_INSTS_VALU_FMA_F32",
    "SQ_INSTS_VALU_ADD_F16 SQ_INSTS_VALU_MUL_F16 SQ_INSTS_VALU_TRANS_F16 SQ_INSTS_VALU_FMA_F16",
    "SQ_INSTS_VALU_MFMA_MOPS_F64 SQ_INSTS_VALU_MFMA_MOPS_F32",
    "SQ_INSTS_VALU_MFMA_MOPS_F16 SQ_INSTS_VALU_MFMA_MOPS_BF16",
    "SQ_INSTS_VALU_MFMA_MOPS_I8 SQ_INSTS_VALU_MFMA_MOPS_F8 SQ_INSTS_VALU_MFMA_MOPS_F6F4",
];
const BYTES: &[&str] = &[
    "TCC_EA_RDREQ_sum TCC_EA_RDREQ_32B_sum TCC_EA0_RDREQ_sum TCC_EA0_RDREQ_32B_sum TCC_BUBBLE_sum",
    "TCC_EA_WRREQ_sum TCC_EA_WRREQ_64B_sum TCC_EA0_WRREQ_sum TCC_EA0_WRREQ_64B_sum",
    "TCC_EA0_RDREQ_64B_sum TCC_EA0_RDREQ_128B_sum",
    "TCP_TCC_READ_REQ_sum TCP_TCC_WRITE_REQ_sum TCP_TCC_ATOMIC_WITH_RET_REQ_sum \
     TCP_TCC_ATOMIC_WITHOUT_RET_REQ_sum",
    "TCP_TOTAL_CACHE_ACCESSES_sum",
    "SQ_LDS_IDX_ACTIVE SQ_LDS_BANK_CONFLICT",
];
const CACHES: &[&str] = &["TCC_HIT_sum TCC_MISS_sum TCC_REQ_sum GL2C_HIT_sum GL2C_MISS_sum"];
const WAVES: &[&str] = &[
    "SQ_WAVES SQ_WAVE_CYCLES SQ_BUSY_CU_CYCLES SQ_INSTS",
    "SQ_ACTIVE_INST_VALU SQ_THREAD_CYCLES_VALU SQ_ACTIVE_INST_SCA SQ_VALU_MFMA_BUSY_CYCLES",
];
const DETAILS: &[&str] = &[
    "SQ_ACTIVE_INST_FLAT SQ_ACTIVE_INST_VMEM SQ_ACTIVE_INST_MISC",
    "SQ_INSTS_VALU_INT32 SQ_INSTS_VALU_INT64",
    "SQC_DCACHE_REQ SQC_DCACHE_HITS SQC_DCACHE_MISSES",
    "SQC_ICACHE_REQ SQC_ICACHE_HITS SQC_ICACHE_MISSES",
    "TCC_EA_RDREQ_LEVEL_sum TCC_EA0_RDREQ_LEVEL_sum",
    "TCC_EA_WRREQ_LEVEL_sum TCC_EA0_WRREQ_LEVEL_sum",
];

/// A named choice of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    Roofline,
    Memory,
    Occupancy,
    SpeedOfLight,
}

impl Preset {
    pub const ALL: [Preset; 4] = [Preset::Roofline, Preset::Memory, Preset::Occupancy, Preset::SpeedOfLight];

    fn definition(self) -> (&'static str, &'static str, &'static [&'static [&'static str]]) {
        match self {
            Preset::Roofline => ("roofline", "operations, and bytes at each level", &[FLOPS, BYTES]),
            Preset::Memory => ("memory", "bandwidth and hit rate of HBM, L2, L1 and LDS", &[BYTES, CACHES]),
            Preset::Occupancy => ("occupancy", "wavefronts, active CUs, IPC and use of the ALUs", &[WAVES]),
            Preset::SpeedOfLight => {
                ("speed-of-light", "all of those, and more", &[FLOPS, BYTES, CACHES, WAVES, DETAILS])
            }
        }
    }

    pub fn name(self) -> &'static str {
        self.definition().0
    }

    pub fn purpose(self) -> &'static str {
        self.definition().1
    }

    pub(crate) fn sets(self) -> impl Iterator<Item = &'static str> {
        self.definition().2.iter().flat_map(|sets| sets.iter().copied())
    }
}

impl FromStr for Preset {
    type Err = String;

    fn from_str(name: &str) -> Result<Preset, String> {
        let found = Preset::ALL.into_iter().find(|preset| preset.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("the presets are {}", Preset::ALL.map(Preset::name).join(", ")))
    }
}
