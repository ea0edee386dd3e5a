//! The tables of `sql/gpu.sql`.

table! {
    /// A physical GPU or partition, stored once however many ranks use it.
    Gpu in "gpus" {
        host: Option<String>,
        pci_address: Option<String>,
        partition: Option<i64>,
        architecture: Option<String>,
        name: Option<String>,
    }
}

table! {
    /// A number that describes a GPU, such as its compute units, clock or a measured peak.
    GpuProperty in "gpu_properties" {
        gpu: i64,
        name: String,
        value: f64,
    }
}

table! {
    /// A call into a GPU runtime.
    ApiCall in "api_calls" {
        process: i64,
        tid: i64,
        api: i64,
        name: i64,
        start_ns: i64,
        duration_ns: Option<i64>,
        correlation: Option<i64>,
    }
}

table! {
    /// A kernel, copy or fill.
    GpuOp in "gpu_ops" {
        process: i64,
        gpu: Option<i64>,
        queue: Option<i64>,
        kind: i64,
        name: i64,
        start_ns: i64,
        duration_ns: i64,
        bytes: Option<i64>,
        dispatch: Option<i64>,
        correlation: Option<i64>,
        /// The id of a [`LaunchShape`].
        shape: Option<i64>,
        pass: Option<i64>,
    }
}

table! {
    /// The grid and resources of a kernel, shared by the dispatches that have the same.
    #[derive(Eq, Hash)]
    LaunchShape in "launch_shapes" {
        grid_x: Option<i64>,
        grid_y: Option<i64>,
        grid_z: Option<i64>,
        workgroup_x: Option<i64>,
        workgroup_y: Option<i64>,
        workgroup_z: Option<i64>,
        vgprs: Option<i64>,
        accum_vgprs: Option<i64>,
        sgprs: Option<i64>,
        lds_bytes: Option<i64>,
        scratch_bytes: Option<i64>,
    }
}

table! {
    /// One member's part in an RCCL or NCCL operation.
    GpuCollective in "gpu_collectives" {
        process: i64,
        name: i64,
        /// That of the kernels that carry it out.
        correlation: Option<i64>,
        comm: Option<i64>,
        /// Its place among the communicator's collectives, or its sends to or receives from this peer.
        ordinal: Option<i64>,
        bytes: Option<i64>,
        /// The root, or the other end of a send or receive.
        peer: Option<i64>,
        call_correlation: Option<i64>,
    }
}

table! {
    /// The world rank of one member of an RCCL communicator.
    CommMember in "comm_members" {
        comm: i64,
        member: i64,
        rank: i64,
    }
}

table! {
    /// One counter's value on one dispatch.
    Counter in "counters" {
        process: i64,
        gpu: Option<i64>,
        dispatch: i64,
        pass: i64,
        kernel: i64,
        name: i64,
        value: f64,
        duration_ns: Option<i64>,
    }
}

table! {
    /// Memory from its allocation to its release.
    GpuAllocation in "gpu_allocations" {
        process: i64,
        gpu: Option<i64>,
        address: i64,
        bytes: i64,
        start_ns: i64,
        end_ns: Option<i64>,
        correlation: Option<i64>,
    }
}

table! {
    /// GPU code that a process loaded.
    CodeObject in "code_objects" {
        process: i64,
        code_object: i64,
        uri: Option<String>,
        load_base: Option<i64>,
        load_bytes: Option<i64>,
        file: Option<String>,
    }
}

table! {
    /// Samples of one dispatch at one instruction.
    PcSamples in "pc_samples" {
        process: i64,
        gpu: Option<i64>,
        dispatch: i64,
        code_object: i64,
        code_offset: i64,
        samples: i64,
        /// Summed over the samples.
        lanes: i64,
    }
}

table! {
    /// The file with one shader engine's trace of a dispatch.
    ThreadTrace in "thread_traces" {
        process: i64,
        dispatch: i64,
        shader_engine: i64,
        file: String,
        bytes: i64,
    }
}
