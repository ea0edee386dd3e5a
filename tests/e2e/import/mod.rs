//! `import`.

mod chrome;
mod clocks;
mod otf2;
mod passes;
mod published;
mod ranks;
mod references;
mod refusals;
mod rocprofv3;

use std::ffi::OsStr;
use std::fs;

use support::{Launch, Run, Scratch};

const KERNEL_HEADER: &str =
    "Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp";
const COUNTER_HEADER: &str =
    "Dispatch_Id,Agent_Id,Process_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp";

/// A kernel trace of one dispatch.
fn kernel_trace(name: &str, start_ns: i64) -> String {
    format!("{KERNEL_HEADER}\nKERNEL_DISPATCH,Agent 2,1,77,1,\"{name}\",1,{start_ns},{}\n", start_ns + 500)
}

/// Imports into a new run.
#[track_caller]
fn import<'a>(scratch: &'a Scratch, arguments: &[impl AsRef<OsStr>]) -> Run<'a> {
    let name = (0..).map(|number| format!("run{number}")).find(|name| !scratch.path(name).exists()).unwrap();
    scratch.rocprof_dist(&["import", "-o", &name]).args(arguments).succeed();
    scratch.run(&name)
}

/// Expects one line with all of `words`, and nothing left behind.
#[track_caller]
fn refused(scratch: &Scratch, arguments: &[&str], words: &[&str]) {
    let before = fs::read_dir(scratch.dir()).unwrap().count();
    let line = scratch.rocprof_dist(&["import", "-o", "refused"]).args(arguments).refused();
    assert!(words.iter().all(|word| line.contains(word)), "{words:?}: {line}");
    assert_eq!(fs::read_dir(scratch.dir()).unwrap().count(), before, "{line}");
}
