//! Has a C++ compiler compare the adapter's offsets and constants with AMD's own headers.
//!
//! The triton wheel ships the core ones. `ROCM_INCLUDE_PATH` names whole ones instead, such as
//! `/opt/rocm/include`, of any version that the adapter knows.

use std::mem::offset_of;
use std::path::PathBuf;

use sdk::abi::*;
use sdk::rccl::{ARGUMENTS_OFFSET, Call};
use support::{Launch, Scratch, repo};

/// C++ conditions for the fields that have the same name in our struct and in `rocprofiler_NAME_t`.
macro_rules! fields {
    ($ours:ty, $name:literal, $base:expr, $($field:ident)+) => {
        [$((stringify!($field).trim_start_matches("r#"), $base + offset_of!($ours, $field))),+]
            .map(|(field, offset)| format!("offsetof(rocprofiler_{}_t, {field}) == {offset}", $name))
    };
}

fn constants(pairs: &[(&str, u32)]) -> impl Iterator<Item = String> {
    pairs.iter().map(|(name, value)| format!("ROCPROFILER_{name} == {value}"))
}

fn core<const N: usize>() -> Vec<String> {
    let mut all = Vec::from_iter(constants(&[
        ("BUFFER_CATEGORY_TRACING", CATEGORY_TRACING),
        ("BUFFER_CATEGORY_PC_SAMPLING", CATEGORY_PC_SAMPLING),
        ("BUFFER_POLICY_LOSSLESS", POLICY_LOSSLESS),
        ("CALLBACK_PHASE_ENTER", PHASE_ENTER),
        ("CALLBACK_PHASE_EXIT", PHASE_EXIT),
        ("AGENT_TYPE_GPU", AGENT_GPU),
        ("BUFFER_TRACING_HSA_CORE_API", BUFFER_HSA_CORE),
        ("BUFFER_TRACING_HSA_AMD_EXT_API", BUFFER_HSA_AMD),
        ("BUFFER_TRACING_HIP_RUNTIME_API", BUFFER_HIP),
        ("BUFFER_TRACING_MEMORY_COPY", BUFFER_COPY),
        ("BUFFER_TRACING_KERNEL_DISPATCH", BUFFER_DISPATCH),
        ("CALLBACK_TRACING_MARKER_CORE_API", CALLBACK_MARKER),
        ("CALLBACK_TRACING_MARKER_CONTROL_API", CALLBACK_MARKER_CONTROL),
        ("CALLBACK_TRACING_CODE_OBJECT", CALLBACK_CODE_OBJECT),
        ("CODE_OBJECT_LOAD", CODE_OBJECT_LOAD),
        ("CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER", CODE_OBJECT_KERNEL),
        ("EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH", EXTERNAL_ID_OF_DISPATCH),
    ]));
    all.extend(fields!(ConfigureResult, "tool_configure_result", 0, size initialize finalize tool_data));
    all.extend(fields!(Header, "record_header", 0, category kind payload));
    all.extend(
        fields!(CallbackRecord<N>, "callback_tracing_record", 0, correlation_id kind operation phase payload),
    );
    all.extend(fields!(DispatchRecord, "buffer_tracing_kernel_dispatch_record", 0, correlation_id start_timestamp end_timestamp));
    all.extend(fields!(DispatchInfo, "kernel_dispatch_info", 0,
        agent_id queue_id kernel_id dispatch_id group_segment_size workgroup_size grid_size));
    all.extend(fields!(KernelData, "callback_tracing_code_object_kernel_symbol_register_data", 0,
        kernel_id code_object_id kernel_name private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count));
    all.extend(fields!(MarkerData, "callback_tracing_marker_api_data", 0, args retval));
    all.extend(fields!(Agent, "agent_v0", 0,
        id r#type mem_banks_count wave_front_size num_xcc cu_count num_shader_banks gfx_target_version location_id
        domain max_engine_clk_fcompute max_waves_per_cu mem_banks product_name node_id));
    all.extend(fields!(MemoryBank, "agent_mem_bank", 0, width mem_clk_max size_in_bytes));
    all.extend([
        format!("sizeof(rocprofiler_agent_v0_t) >= {}", size_of::<Agent>()),
        format!("sizeof(rocprofiler_agent_mem_bank_t) == {}", size_of::<MemoryBank>()),
        format!("sizeof(rocprofiler_callback_tracing_record_t) == {}", size_of::<CallbackRecord<N>>()),
        format!("offsetof(rocprofiler_client_id_t, name) == {}", 8 * (N - 2)),
        format!(
            "offsetof(rocprofiler_buffer_tracing_kernel_dispatch_record_t, dispatch_info) == {}",
            offset_of!(DispatchRecord, rest)
        ),
    ]);
    all
}

fn tracing<const N: usize>(version: Version) -> Vec<String> {
    let mut all = Vec::from(fields!(ApiRecord<N>, "buffer_tracing_hip_api_record", 0,
        kind operation correlation_id start_timestamp end_timestamp thread_id));
    all.extend(
        fields!(ApiRecord<N>, "buffer_tracing_hsa_api_record", 0, start_timestamp end_timestamp thread_id),
    );
    all.extend(
        fields!(CopyRecord, "buffer_tracing_memory_copy_record", 0, operation correlation_id start_timestamp),
    );
    all.extend(fields!(Copy, "buffer_tracing_memory_copy_record", offset_of!(CopyRecord, rest), dst_agent_id src_agent_id bytes));
    all.extend(fields!(CodeObjectData, "callback_tracing_code_object_load_data", 0,
        code_object_id uri load_base load_size storage_type memory_base memory_size));
    all.extend(constants(&[("CODE_OBJECT_STORAGE_TYPE_MEMORY", STORAGE_MEMORY)]));
    if let Some(kind) = version.allocation_kind() {
        all.extend(constants(&[
            ("BUFFER_TRACING_MEMORY_ALLOCATION", kind),
            ("MEMORY_ALLOCATION_FREE", ALLOCATION_FREE),
        ]));
        all.extend(fields!(AllocationRecord<N>, "buffer_tracing_memory_allocation_record", 0, start_timestamp end_timestamp));
        all.extend(fields!(Allocation, "buffer_tracing_memory_allocation_record", offset_of!(AllocationRecord<N>, rest),
            agent_id address allocation_size));
    }
    if version.has_rccl() {
        all.extend(constants(&[("CALLBACK_TRACING_RCCL_API", CALLBACK_RCCL)]).chain(rccl()));
    }
    all
}

fn rccl() -> Vec<String> {
    let calls = [
        "AllGather sendcount datatype comm",
        "AllReduce count datatype comm",
        "AllToAll count datatype comm",
        "AllToAllv sendcounts datatype comm",
        "ReduceScatter recvcount datatype comm",
        "Broadcast count datatype comm root",
        "Gather sendcount datatype comm root",
        "Scatter recvcount datatype comm root",
        "Reduce count datatype comm root",
        "Send count datatype comm peer",
        "Recv count datatype comm peer",
        "CommInitRank nranks commId myrank",
        "CommInitRankConfig nranks commId myrank",
        "CommInitAll ndev",
        "CommSplit color newcomm",
    ];
    let mut all = Vec::new();
    for (name, fields) in calls.iter().filter_map(|call| call.split_once(' ')) {
        let offsets = match Call::named(&format!("nccl{name}")) {
            Call::Transfer(call) => {
                [call.count, call.datatype, call.comm].into_iter().chain(call.peer).collect()
            }
            Call::InitRank { nranks, unique_id, rank } => vec![nranks, unique_id, rank],
            Call::InitAll { ndev } => vec![ndev],
            Call::Split { color, newcomm } => vec![color, newcomm],
            other => panic!("{name} is {other:?}"),
        };
        assert_eq!(offsets.len(), fields.split(' ').count(), "{name}");
        all.extend(fields.split(' ').zip(offsets).map(|(field, offset)| {
            let offset = ARGUMENTS_OFFSET + offset;
            format!(
                "offsetof(rocprofiler_callback_tracing_rccl_api_data_t, args.nccl{name}.{field}) == {offset}"
            )
        }));
    }
    all
}

fn hardware() -> Vec<String> {
    let mut all = Vec::from(fields!(CounterInfo, "counter_info_v0", 0, id name description block expression));
    all.extend(fields!(Agent, "agent_v0", 0, runtime_visibility));
    all.extend(fields!(CountedDispatch, "dispatch_counting_service_data", 0, start_timestamp end_timestamp dispatch_info));
    all.extend(fields!(CounterRecord, "counter_record", 0, id counter_value));
    all.extend(fields!(PcSamplingConfiguration, "pc_sampling_configuration", 0, method unit min_interval max_interval));
    all.extend(
        fields!(PcSample<1, 0>, "pc_sampling_record_host_trap_v0", 0, pc exec_mask timestamp dispatch_id),
    );
    all.extend(
        fields!(PcSample<2, 2>, "pc_sampling_record_stochastic_v0", 0, pc exec_mask timestamp dispatch_id),
    );
    all.extend(fields!(ThreadTraceParameter, "thread_trace_parameter", 0, r#type value));
    all.extend(constants(&[
        ("PC_SAMPLING_RECORD_HOST_TRAP_V0_SAMPLE", SAMPLE_HOST_TRAP),
        ("PC_SAMPLING_RECORD_STOCHASTIC_V0_SAMPLE", SAMPLE_STOCHASTIC),
    ]));
    let sizes = [
        ("counter_info_v0", size_of::<CounterInfo>()),
        ("dispatch_counting_service_data", size_of::<CountedDispatch>()),
        ("counter_record", size_of::<CounterRecord>()),
        ("pc_sampling_configuration", size_of::<PcSamplingConfiguration>()),
        ("thread_trace_parameter", size_of::<ThreadTraceParameter>()),
    ];
    all.extend(sizes.map(|(name, bytes)| format!("sizeof(rocprofiler_{name}_t) == {bytes}")));
    all
}

#[test]
#[ignore = "needs the triton wheel, of 300 MB"]
fn layouts_are_those_of_amds_headers() {
    let whole = std::env::var_os("ROCM_INCLUDE_PATH");
    let triton = || vec![repo("target/triton/triton/backends/amd/include")];
    let folders: Vec<PathBuf> =
        whole.as_ref().map_or_else(triton, |path| std::env::split_paths(path).collect());
    let scratch = Scratch::new();
    let compile = |headers: &str, body: &str, mode: &str| {
        let includes = headers.split(' ').map(|header| format!("#include <rocprofiler-sdk/{header}.h>\n"));
        let source = scratch
            .write("layouts.cpp", format!("#include <cstddef>\n{}{body}", String::from_iter(includes)));
        let mut command = scratch.command("c++");
        command.args([mode, "-w", "-D__HIP_PLATFORM_AMD__", "-DAMD_INTERNAL_BUILD"]).arg(source);
        command.args(
            folders
                .iter()
                .flat_map(|folder| [folder.clone(), folder.join("hsa")])
                .map(|f| format!("-I{}", f.display())),
        );
        command.succeed().stdout
    };
    let numbers = compile("version", "ROCPROFILER_VERSION_MAJOR ROCPROFILER_VERSION_MINOR", "-E");
    let [minor, major] =
        [0, 1].map(|back| numbers.split_whitespace().nth_back(back).unwrap().parse::<u32>().unwrap());
    let version = Version::known(major * 10000 + minor * 100).expect("a known version");

    let mut headers = "registration agent buffer_tracing callback_tracing external_correlation".to_owned();
    let mut conditions = if major == 0 { core::<2>() } else { core::<3>() };
    if whole.is_some() && major == 0 {
        conditions.extend(tracing::<2>(version));
    } else if whole.is_some() {
        headers += " counters dispatch_counting_service pc_sampling experimental/thread-trace/core";
        conditions.extend(tracing::<3>(version).into_iter().chain(hardware()));
    }
    let body = String::from_iter(conditions.iter().map(|condition| format!("static_assert({condition});\n")));
    compile(&headers, &body, "-fsyntax-only");
}
