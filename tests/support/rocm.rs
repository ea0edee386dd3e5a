//! Installs the stand-in for ROCm of `tests/workloads/rocm` in a test's folder.

use crate::{Finished, Mpi, Scratch, compile, repo};
use std::fs;
use std::path::PathBuf;

/// A tree like `/opt/rocm`, whose SDK has only its versioned name, as in a runtime package.
pub struct StandIn {
    pub root: PathBuf,
    pub sdk: PathBuf,
    runtime: PathBuf,
}

fn library(source: &str, flags: &[&str]) -> PathBuf {
    let common =
        ["-shared", "-fPIC", "-pthread", "-Wall", "-Wl,-Bsymbolic", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"];
    compile("cc", &format!("tests/workloads/rocm/{source}.c"), &[&common, flags].concat())
}

impl StandIn {
    pub const ROCM_6_2: u32 = 400;
    pub const ROCM_6_3: u32 = 500;
    pub const ROCM_6_4: u32 = 600;
    pub const ROCM_7: u32 = 10000;

    /// `version` is the SDK's.
    pub fn install(scratch: &Scratch, version: u32) -> Self {
        let root = scratch.path("rocm");
        fs::create_dir_all(root.join("lib")).unwrap();
        fs::create_dir_all(root.join("bin")).unwrap();
        let soname = format!("librocprofiler-sdk.so.{}", u32::from(version >= Self::ROCM_7));
        let parts = ["buffers", "counters", "tracing"]
            .map(|part| repo(&format!("tests/workloads/rocm/sdk_{part}.c")));
        let (define, name) = (format!("-DVERSION={version}"), format!("-Wl,-soname,{soname}"));
        // The real one is C++, and so brings the demangler along.
        let flags = [&define, &name, "-Wl,--no-as-needed", "-l:libstdc++.so.6"];
        let sdk =
            library("sdk", &[&flags[..], &parts.each_ref().map(|part| part.to_str().unwrap())].concat());
        let register = library("register", &["-Wl,-soname,libregister.so"]);
        let runtime = library("runtime", &["-Wl,-soname,libruntime.so", register.to_str().unwrap()]);
        for (built, name) in
            [(&sdk, soname.as_str()), (&register, "libregister.so"), (&runtime, "libruntime.so")]
        {
            fs::hard_link(built, root.join("lib").join(name)).unwrap();
        }
        Self { sdk: root.join("lib").join(soname), root, runtime }
    }

    /// One of the stand-in's programs. Only `job` uses MPI.
    pub fn program(&self, name: &str) -> String {
        let source = format!("tests/workloads/rocm/{name}.c");
        let flags = [
            "-Wl,--as-needed,--allow-shlib-undefined,--enable-new-dtags,-rpath,$ORIGIN/../lib",
            self.runtime.to_str().unwrap(),
        ];
        let built = if name == "job" {
            Mpi::OpenMpi.compile(&source, &flags)
        } else {
            compile("cc", &source, &flags)
        };
        let path = self.root.join("bin").join(name);
        if !path.exists() {
            fs::hard_link(built, &path).unwrap();
        }
        path.to_str().unwrap().into()
    }

    pub fn careless_tool() -> PathBuf {
        library("careless_tool", &[])
    }

    /// One of the figures that the SDK prints when it finalises, summed over the processes.
    #[track_caller]
    pub fn statistic(finished: &Finished, name: &str) -> u64 {
        let words = Vec::from_iter(finished.stdout.split_whitespace());
        let figures =
            words.windows(2).filter(|pair| pair[0] == name).map(|pair| pair[1].parse::<u64>().unwrap());
        figures.reduce(|a, b| a + b).unwrap_or_else(|| panic!("the SDK did not finalise: {finished}"))
    }
}
