//! Which rank a process is, from the variables that its launcher sets.

use crate::machine::stable_hash;

/// An environment to look variables up in.
pub type Vars<'a> = &'a dyn Fn(&str) -> Option<String>;

/// This process's own environment, where an empty variable counts as unset.
pub fn process_vars(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Launcher {
    /// The process was started on its own.
    #[default]
    None,
    Torchrun,
    OpenMpi,
    Hydra,
    Pals,
    Flux,
    Slurm,
    /// Some other launcher that sets the PMIx, PMI or PyTorch variables.
    Other,
}

/// A task's place in its launch. What the launcher does not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub launcher: Launcher,
    pub rank: u32,
    pub size: Option<u32>,
    pub local_rank: Option<u32>,
    /// The index of this host among those of the launch.
    pub node: Option<u32>,
    pub nodes: Option<u32>,
}

/// Innermost launcher first: under `mpirun` in an allocation, `SLURM_*` describes mpirun's daemon.
/// Each row has a variable that marks the launcher, then rank, size, local rank, node and nodes.
#[rustfmt::skip]
const VARIABLES: &[(Launcher, [&str; 6])] = &[
    (Launcher::Torchrun, ["TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK", "GROUP_RANK", "GROUP_WORLD_SIZE"]),
    (Launcher::OpenMpi, ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "", ""]),
    (Launcher::Hydra, ["MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "", ""]),
    (Launcher::Hydra, ["MPI_LOCALRANKID", "PMI_ID", "PMI_SIZE", "MPI_LOCALRANKID", "", ""]),
    (Launcher::Pals, ["PALS_RANKID", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_NODEID", ""]),
    (Launcher::Flux, ["FLUX_TASK_RANK", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", "", "FLUX_JOB_NNODES"]),
    (Launcher::Slurm, ["SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_STEP_NUM_NODES"]),
    (Launcher::Other, ["PMIX_RANK", "PMIX_RANK", "", "", "", ""]),
    (Launcher::Other, ["PMI_RANK", "PMI_RANK", "PMI_SIZE", "", "", ""]),
    (Launcher::Other, ["WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK", "", ""]),
];

/// Slurm's batch, extern and interactive steps have ids from here up, and are no parallel launch.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

pub(crate) fn number(vars: Vars, name: &str) -> Option<u32> {
    vars(name)?.trim().parse().ok()
}

pub(crate) fn slurm_step(vars: Vars) -> Option<u32> {
    number(vars, "SLURM_STEP_ID").filter(|&step| step < FIRST_SPECIAL_STEP)
}

impl Identity {
    /// The only rank of a launch of one.
    pub fn alone() -> Self {
        Self { size: Some(1), local_rank: Some(0), node: Some(0), nodes: Some(1), ..Self::default() }
    }

    pub fn from_vars(vars: Vars) -> Self {
        let read = |name: &str| if name.is_empty() { None } else { number(vars, name) };
        let identity = |&(launcher, [mark, rank, size, local_rank, node, nodes]): &(Launcher, [&str; 6])| {
            vars(mark).filter(|_| launcher != Launcher::Slurm || slurm_step(vars).is_some())?;
            let (size, local_rank, node, nodes) = (read(size), read(local_rank), read(node), read(nodes));
            Some(Self { launcher, rank: read(rank)?, size, local_rank, node, nodes })
        };
        VARIABLES.iter().find_map(identity).unwrap_or_else(Self::alone)
    }

    /// The aggregator, of `shards`, that every rank on this task's host streams to.
    pub fn shard(&self, host: &str, shards: u32) -> u32 {
        // The hash's low bits follow the name's last letter too closely.
        self.node.unwrap_or((stable_hash(host) % 1_000_003) as u32) % shards.max(1)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn vars(text: &str) -> impl Fn(&str) -> Option<String> {
        move |name| {
            text.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
        }
    }

    #[test]
    fn the_innermost_launcher_names_the_rank() {
        let slurm = "SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0";
        for (inner, launcher, rank, size) in [
            ("PMI_RANK=1 PMI_SIZE=2", Launcher::Slurm, 1, Some(2)),
            ("OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4", Launcher::OpenMpi, 3, Some(4)),
            ("MPI_LOCALRANKID=1 PMI_RANK=3 PMI_SIZE=4", Launcher::Hydra, 3, Some(4)),
            ("PALS_RANKID=5", Launcher::Pals, 5, None),
            ("FLUX_TASK_RANK=6 FLUX_JOB_SIZE=8", Launcher::Flux, 6, Some(8)),
            ("TORCHELASTIC_RUN_ID=none RANK=7 WORLD_SIZE=16", Launcher::Torchrun, 7, Some(16)),
        ] {
            let identity = Identity::from_vars(&vars(&format!("{slurm} {inner}")));
            assert_eq!((identity.launcher, identity.rank, identity.size), (launcher, rank, size));
        }
    }

    #[test]
    fn a_batch_script_or_a_shell_is_alone() {
        for text in
            ["", "RANK=captain", "SLURM_PROCID=0 SLURM_NTASKS=8", "SLURM_PROCID=0 SLURM_STEP_ID=4294967290"]
        {
            assert_eq!(Identity::from_vars(&vars(text)), Identity::alone(), "{text}");
        }
    }
}
