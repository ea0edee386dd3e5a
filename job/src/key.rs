//! The key by which ranks that start independently know that they belong to one launch.

use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail};

use crate::identity::{number, slurm_step};
use crate::machine::{random, stable_hash};
use crate::{Identity, Launcher, Manifest, Vars};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchKey {
    /// Short, and safe in a file name.
    pub name: String,
    /// Tells apart launches whose names collide, as Open MPI's 32-bit job ids do.
    pub nonce: String,
    /// Whether another recording may have this name and nonce too: a port or a `--run-id` gets
    /// reused, and a task that is a script may record twice.
    pub repeatable: bool,
}

/// Daemons that start exactly one command for each rank.
const DAEMONS: &[&str] = &["slurmstepd", "orted", "orterun", "prted", "prterun", "palsd", "flux-shell"];

const TIME_TO_START_A_STEP: Duration = Duration::from_secs(120);

impl LaunchKey {
    /// `ancestors` are the command lines of the parent, its parent and so on.
    pub fn find(
        identity: &Identity,
        run_id: Option<&str>,
        vars: Vars,
        ancestors: &[Vec<String>],
    ) -> Result<Self> {
        let from_launcher = from_launcher(identity.launcher, vars, ancestors);
        let parent = ancestors.first().and_then(|command| command.first()).map_or("", |word| file_name(word));
        let unique = from_launcher.is_some() && DAEMONS.iter().any(|daemon| parent.starts_with(daemon));
        let (name, detail) = match (run_id, from_launcher) {
            (Some(id), found) => (id.to_owned(), format!("{id} {found:?}")),
            (None, Some((name, detail))) => (name, detail),
            (None, None) if identity.size == Some(1) => return Self::fresh(vars),
            (None, None) => {
                bail!("the launcher gives these ranks no common id; pass every rank the same --run-id NAME")
            }
        };
        let mut nonce = format!("{:016x}", stable_hash(&format!("{detail} {:?}", identity.size)));
        if let Some(port) =
            number(vars, "SLURM_SRUN_COMM_PORT").filter(|_| identity.launcher == Launcher::Slurm)
        {
            nonce += &format!("-{port}");
        }
        Ok(Self { name: safe_name(&name), nonce, repeatable: !unique })
    }

    /// A key for a launch that one process starts, and that therefore needs no agreement.
    pub fn fresh(vars: Vars) -> Result<Self> {
        let pid = std::process::id();
        let name = job_id(vars).map_or(pid.to_string(), |job| format!("{job}-{pid}"));
        Ok(Self { name: safe_name(&name), nonce: format!("{:032x}", random()?), repeatable: false })
    }

    /// Whether this launch made that run. srun's port tells apart equal job ids, as a rebuilt cluster
    /// has, but it also differs between the parts of `srun a : b`, whose run can only be a new one.
    pub(crate) fn made(&self, manifest: &Manifest) -> bool {
        let started = UNIX_EPOCH + Duration::from_nanos(manifest.started_unix_ns.max(0) as u64);
        let is_new = started.elapsed().unwrap_or_default() < TIME_TO_START_A_STEP;
        let is_alike = manifest.nonce.split('-').next() == self.nonce.split('-').next();
        manifest.key == self.name && (manifest.nonce == self.nonce || (is_alike && is_new))
    }

    /// The same launch under a name that the user chose.
    pub fn named(self, run_id: Option<&str>) -> Self {
        Self { name: run_id.map_or(self.name, safe_name), ..self }
    }
}

/// The scheduler's id of the job that this process belongs to.
pub fn job_id(vars: Vars) -> Option<String> {
    ["SLURM_JOB_ID", "FLUX_JOB_ID", "PBS_JOBID", "LSB_JOBID"].into_iter().find_map(vars)
}

/// A name, and whatever else all ranks share that is new with each launch.
fn from_launcher(launcher: Launcher, vars: Vars, ancestors: &[Vec<String>]) -> Option<(String, String)> {
    let all = |names: &[&str]| names.iter().filter_map(|name| vars(name)).collect::<Vec<_>>().join(" ");
    let single = |name: &str| vars(name).map(|value| (value.clone(), value));
    let pmix =
        || Some((vars("PMIX_NAMESPACE")?, all(&["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"])));
    let slurm = || {
        let restart = number(vars, "SLURM_RESTART_COUNT").filter(|&count| count > 0);
        let restart = restart.map_or(String::new(), |count| format!(".r{count}"));
        let name = format!("{}{restart}.{}", vars("SLURM_JOB_ID")?, slurm_step(vars)?);
        Some((name.clone(), name + &all(&["SLURM_LAUNCH_NODE_IPADDR"])))
    };
    let torch = || {
        let name = format!("torch-{}", vars("MASTER_PORT")?);
        Some((
            name,
            all(&["MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"]),
        ))
    };
    match launcher {
        Launcher::None => None,
        Launcher::OpenMpi => pmix(),
        // Not the step: hydra's local ranks may lack one, and the others share it with hydra's proxy.
        Launcher::Hydra => control_port(ancestors).map(|address| (format!("hydra-{address}"), address)),
        Launcher::Slurm => slurm(),
        Launcher::Flux => single("FLUX_JOB_ID"),
        Launcher::Pals => single("PALS_APID"),
        Launcher::Torchrun => torch(),
        Launcher::Other => pmix().or_else(|| single("PMI_JOBID")).or_else(torch),
    }
}

fn control_port(ancestors: &[Vec<String>]) -> Option<String> {
    ancestors.iter().find_map(|command| {
        command.first().filter(|program| file_name(program).contains("pmi_proxy"))?;
        command.iter().skip_while(|word| *word != "--control-port").nth(1).cloned()
    })
}

/// The command lines of this process's nearest ancestors, parent first.
pub fn ancestors() -> Vec<Vec<String>> {
    let parent_of = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok()).filter(|&pid| pid > 0)
    };
    let command = |pid: u32| {
        let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
    };
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of)
        .take(16)
        .map(command)
        .collect()
}

fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

fn safe_name(name: &str) -> String {
    let safe =
        |letter: char| if letter.is_ascii_alphanumeric() || "._-".contains(letter) { letter } else { '-' };
    name.chars().map(safe).take(96).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::tests::vars;

    fn key(text: &str, run_id: Option<&str>, parents: &[&str]) -> Result<LaunchKey> {
        let ancestors: Vec<Vec<String>> =
            parents.iter().map(|line| line.split(' ').map(Into::into).collect()).collect();
        LaunchKey::find(&Identity::from_vars(&vars(text)), run_id, &vars(text), &ancestors)
    }

    #[test]
    fn slurm_launches_are_named_by_job_restart_and_step() {
        let step = "SLURM_JOB_ID=12 SLURM_STEP_ID=3 SLURM_PROCID=1";
        let direct = key(step, None, &["slurmstepd: [12.3]"]).unwrap();
        assert_eq!((direct.name.as_str(), direct.repeatable), ("12.3", false));
        let scripted = key(&format!("{step} SLURM_RESTART_COUNT=2"), None, &["bash job.sh"]).unwrap();
        assert_eq!((scripted.name.as_str(), scripted.repeatable), ("12.r2.3", true));
    }

    #[test]
    fn another_srun_port_means_another_part_of_a_new_step_or_else_an_old_job() {
        let [first, second] = [1, 2].map(|port| {
            let text = format!("SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_SRUN_COMM_PORT={port}");
            key(&text, None, &[]).unwrap()
        });
        let mut manifest = Manifest::new(&first, Vec::new()).unwrap();
        assert!(first.made(&manifest) && second.made(&manifest));
        manifest.started_unix_ns -= 3_600_000_000_000;
        assert!(first.made(&manifest) && !second.made(&manifest));
    }

    #[test]
    fn hydra_is_known_by_its_control_port() {
        let parents = ["sh run.sh", "/usr/bin/hydra_pmi_proxy --control-port head:40123 --rmk user"];
        assert_eq!(key("MPI_LOCALRANKID=0 PMI_RANK=1", None, &parents).unwrap().name, "hydra-head-40123");
    }

    #[test]
    fn launches_with_one_name_differ_in_their_nonce() {
        let [first, second] = ["a", "b"].map(|secret| {
            let text = format!(
                "OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=77 OMPI_MCA_orte_precondition_transports={secret}"
            );
            key(&text, Some("../x"), &[]).unwrap()
        });
        assert_eq!([first.name, second.name], ["..-x", "..-x"]);
        assert_ne!(first.nonce, second.nonce);
    }

    #[test]
    fn an_unknown_launcher_needs_a_run_id() {
        assert!(key("PMI_RANK=1 PMI_SIZE=2", None, &[]).unwrap_err().to_string().contains("--run-id"));
        assert_eq!(key("PMI_RANK=1 PMI_SIZE=2", Some("mine"), &[]).unwrap().name, "mine");
    }
}
