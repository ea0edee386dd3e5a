//! Damages small files of every text format. Whatever the damage, the import ends in a run or a message.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use regex_lite::Regex;

use super::*;

const FILES: [&str; 6] = [
    r#"{"distributedInfo": {"rank": 1, "world_size": 2, "pg_config": [{"pg_name": "0", "ranks": [0, 1]}]}, "traceEvents": [
        {"ph": "X", "cat": "user_annotation", "name": "nccl:all_reduce", "pid": 9, "tid": 9, "ts": 10, "dur": 9},
        {"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "pid": 9, "tid": 9, "ts": 11, "dur": 2, "args": {"correlation": 4}},
        {"ph": "X", "cat": "kernel", "name": "ncclKernel_x", "ts": 14.5, "dur": 3, "args": {"correlation": 4, "grid": [2, 1, 1],
        "block": [8, 1, 1], "Process Group Name": "0", "In msg nelems": 6, "dtype": "Long", "Dst Rank": 1, "Seq": 3}}],
        "baseTimeNanoseconds": 17}"#,
    r#"{"traceEvents": [{}, {"ph": "M", "name": "process_name", "pid": 6, "args": {"name": "GPU0"}},
        {"ph": "X", "name": "f", "pid": "6", "ts": "1", "dur": "2", "args": {"BeginNs": "1000", "EndNs": "3000", "dev-id": "2"}}]}"#,
    r#"{"rocprofiler-sdk-tool": [{"agents": [{"id": {"handle": 4}, "type": 2, "node_id": 1, "location_id": 256}],
        "counters": [{"id": {"handle": 1}, "name": "C"}], "strings": {"buffer_records": [{"kind": "HIP", "operations": ["f"]}]},
        "kernel_symbols": [{"kernel_id": 3, "kernel_name": "_Z1fi.kd"}], "callback_records": {"counter_collection": [{"dispatch_data":
        {"start_timestamp": 5, "end_timestamp": 8, "dispatch_info": {"kernel_id": 3, "agent_id": {"handle": 4}}}, "records":
        [{"counter_id": {"handle": 1}, "value": 2.5}]}]},
        "buffer_records": {"hip_api": [{"kind": 0, "operation": 0, "start_timestamp": 1, "end_timestamp": 2}]}}]}"#,
    "Kind,Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Grid_Size_X,Grid_Size_Z\nK,GPU 0,ncclKernel,10,20,64,1\nK,2,g,30,45,8,1\n",
    "GPU_ID,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n2,1,f,10,20,A_B,1.5\n2,1,f,70,90,C,2\n",
    "Index;KernelName;gpu-id;pid;grd;SQ_LEVEL_WAVES;SQ_ACCUM_PREV_HIRES;BeginNs;EndNs\n0;f;1;55;64;0;1,5;10;20\n1;f;1;55;64;3;4;30;50\n",
];

const WORDS: [&str; 12] = [
    "",
    "0",
    "-1",
    "9223372036854775807",
    "-9223372036854775807",
    "3999999999999999999",
    "9e15",
    "1e400",
    "null",
    "\"",
    "[]",
    "{}",
];

#[test]
fn no_damage_causes_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let writer = RefCell::new(Writer::create(&folder.path().join("profile.duckdb")).unwrap());
    let paths = ["rank0", "rank1"].map(|name| folder.path().join(name));
    let attempt = |texts: [&str; 2]| {
        paths.iter().zip(texts).for_each(|(path, text)| std::fs::write(path, text).unwrap());
        let options = Options { ranks: RankRule::InOrder, same_clock: false };
        import(&paths, &options, &mut writer.borrow_mut(), folder.path(), &|_, _| ())
            .map(|summary| summary.events)
    };
    let other = |file: &str| file.replace("\"pid\": 9", "\"pid\": 8").replace(";55;", ";56;");
    assert_eq!(FILES.map(|file| attempt([file, &other(file)]).unwrap()), [6, 2, 6, 4, 6, 12]);

    let token = Regex::new("[0-9.]+|[A-Za-z_]+|.").unwrap();
    let edits = prop::collection::vec(
        (any::<prop::sample::Index>(), prop::sample::select(&WORDS[..]), prop::bool::weighted(0.8)),
        1..4,
    );
    let mut runner = TestRunner::new(Config { cases: 1500, ..seeded() });
    let outcome = runner.run(&(prop::sample::select(&FILES[..]), edits), |(file, edits)| {
        let mut damaged = file.to_owned();
        for (index, word, of_number) in edits {
            let tokens =
                token.find_iter(&damaged).filter(|found| !of_number || found.as_str().parse::<f64>().is_ok());
            let places = Vec::from_iter(tokens.map(|found| found.range()));
            damaged.replace_range(index.get(&places).clone(), word);
        }
        if let Err(error) = attempt([&damaged, &other(file)]) {
            prop_assert!(format!("{error:#}").contains("rank0"), "{:#}", error);
        }
        Ok(())
    });
    outcome.unwrap();
}
