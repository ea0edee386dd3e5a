//! Checks of ROCm and of the GPUs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sampler::gpu::{Sensors, topology, visible};

use super::{Status, Verdict};

const OLDEST_ROCM: (u32, u32) = (6, 2);

fn holds_sdk(folder: &Path) -> bool {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|file| file.file_name().to_string_lossy().starts_with("librocprofiler-sdk.so"))
}

/// A module may set only the loader's path.
fn rocm_root() -> PathBuf {
    let loaded = || {
        let folders = std::env::var_os("LD_LIBRARY_PATH")?;
        Some(std::env::split_paths(&folders).find(|folder| holds_sdk(folder))?.parent()?.into())
    };
    job::process_vars("ROCM_PATH").map(PathBuf::from).or_else(loaded).unwrap_or_else(|| "/opt/rocm".into())
}

pub fn rocm() -> Verdict {
    let root = rocm_root();
    let place = root.display();
    if !root.is_dir() {
        let found = Status::Note.because(format!("none in {place}; MPI, CPUs and OpenCL are still recorded"));
        return found.mend("for HIP programs, load the ROCm module or set ROCM_PATH");
    }
    let version = fs::read_to_string(root.join(".info/version")).unwrap_or_default();
    let version = version.trim().split('-').next().unwrap_or_default();
    let mut numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
    let name = format!("ROCm {version}").trim_end().to_owned();
    let has_sdk = ["lib", "lib64"].iter().any(|lib| holds_sdk(&root.join(lib)));
    match numbers.next().zip(numbers.next()) {
        Some(version) if version < OLDEST_ROCM => Status::Warning
            .because(format!("{name} in {place} is too old for HIP calls and kernels to be recorded"))
            .mend("load ROCm 6.2 or later"),
        _ if !has_sdk => Status::Warning
            .because(format!("{name} in {place} has no ROCprofiler-SDK, so HIP kernels are not recorded"))
            .mend("have its package `rocprofiler-sdk` installed"),
        Some((6, _)) => Status::Note
            .because(format!("{name} in {place} gives traces only"))
            .mend("for counters, load ROCm 7"),
        _ => Status::Ok.because(format!("{name} in {place}, with ROCprofiler-SDK")),
    }
}

pub fn devices(sysfs: &Path) -> Verdict {
    let nodes = topology::read(sysfs);
    if nodes.is_empty() {
        let found = Status::Note.because("no AMD GPU is in sight");
        return found.mend("to check a compute node, run `srun --gpus=1 rocprof-dist doctor`");
    }
    let usable = visible::devices(&nodes, |name| std::env::var(name).ok());
    let kinds = Vec::from_iter(BTreeSet::from_iter(nodes.iter().map(|node| node.architecture.as_str())));
    let found = format!("{} of {} visible ({})", usable.len(), nodes.len(), kinds.join(", "));
    let has_sensors =
        nodes.iter().filter_map(|node| node.device(sysfs)).any(|it| !Sensors::new(&it).read().is_empty());
    if usable.is_empty() {
        Status::Warning.because(found).mend("correct or unset ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES")
    } else if let Err(error) = File::options().read(true).write(true).open("/dev/kfd") {
        Status::Warning.because(format!("{found}, but /dev/kfd cannot be opened: {error}")).mend(
            "join the groups `render` and `video`; give a container `--device /dev/kfd --device /dev/dri`",
        )
    } else if !has_sensors {
        Status::Warning
            .because(format!("{found}, but their sensors cannot be read, so there is no telemetry"))
            .mend("make the host's /sys/class/drm readable, or name another mount with --sysfs")
    } else {
        Status::Ok.because(format!("{found}, with sensors"))
    }
}
