//! Which `MPI_COMM_WORLD` this is, from what its launcher gave every member alike.

use std::fs;

use crate::runtime::boot_ns;

pub fn identity(size: u32) -> u64 {
    let variables = |names: &[&str]| {
        std::env::var(names[0]).ok()?;
        Some(Vec::from_iter(names.iter().filter_map(|name| std::env::var(name).ok())).join(" "))
    };
    // Innermost launcher first: `mpirun` inside a Slurm step inherits the step's variables.
    let text = (size == 1)
        .then(|| {
            format!("{:?} {} {}", fs::read("/proc/sys/kernel/random/boot_id"), std::process::id(), boot_ns())
        })
        .or_else(|| std::env::var_os("MPI_LOCALRANKID").and_then(|_| hydra()))
        .or_else(|| variables(&["PMIX_NAMESPACE"]))
        .or_else(|| variables(&["PALS_APID"]))
        .or_else(|| variables(&["FLUX_JOB_ID"]))
        .or_else(|| variables(&["PMI_JOBID", "PMI_SPAWNED"]))
        .or_else(|| variables(&["SLURM_STEP_ID", "SLURM_JOB_ID"]));
    ring::core::hash(text.unwrap_or_default().bytes().map(u64::from).chain([size.into()]))
}

/// Hydra sets no such variable, but its proxy's command line names the launch and the process group.
fn hydra() -> Option<String> {
    let parent = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok()).filter(|&pid| pid > 0)
    };
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent).take(32).find_map(|pid| {
        let command = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        command.split('\0').next().filter(|program| program.contains("pmi_proxy"))?;
        let option = |name| command.split('\0').skip_while(|word| *word != name).nth(1).unwrap_or_default();
        Some(format!("{} {}", option("--control-port"), option("--pgid")))
    })
}
