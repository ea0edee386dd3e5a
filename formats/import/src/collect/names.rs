//! One spelling for what the tools spell in many ways.

use crate::text::table::key;

/// A kernel's name, demangled, without the mark of its descriptor.
pub fn kernel(name: &str) -> String {
    let name = name.replace('\u{a0}', " ");
    let name = name.trim();
    let bare =
        [" [clone .kd]", " (.kd)", ".kd"].iter().find_map(|mark| name.strip_suffix(mark)).unwrap_or(name);
    let demangled = || cpp_demangle::Symbol::new(bare).ok()?.demangle().ok();
    bare.starts_with("_Z").then(demangled).flatten().unwrap_or_else(|| bare.to_owned())
}

/// The API of a ROCm domain such as `HIP_RUNTIME_API_EXT`. `None` for markers.
pub fn api(domain: &str) -> Option<String> {
    let domain = domain.to_ascii_lowercase();
    let api = domain.trim_start_matches("rocm_").split(['_', ' ']).next().unwrap_or_default();
    let api = if api == "scratch" { "memory" } else { api };
    (!["marker", "roctx"].contains(&api)).then(|| api.to_owned())
}

/// A copy's direction, as `MEMORY_COPY_HOST_TO_DEVICE`, `CopyHostToDevice` and `HOST_TO_DEVICE` give it.
pub fn direction(name: &str) -> &str {
    let key = key(name);
    let key = key.trim_start_matches("memory").trim_start_matches("copy");
    let known = ["host to device", "device to host", "device to device", "host to host"];
    known.into_iter().find(|known| known.replace(' ', "") == key).unwrap_or(name)
}

/// The end of a copy that is a GPU.
pub fn copier(name: &str, from: Option<i64>, to: Option<i64>) -> Option<i64> {
    match direction(name) {
        "host to host" => None,
        "host to device" => to,
        _ => from.or(to),
    }
}

pub const UNKNOWN_OPERATION: &str = "ncclKernel";

/// Longer names come before those that they contain.
const OPERATIONS: [(&str, &str); 12] = [
    ("allreduce", "ncclAllReduce"),
    ("reducescatter", "ncclReduceScatter"),
    ("allgather", "ncclAllGather"),
    ("alltoall", "ncclAllToAll"),
    // PyTorch carries out a barrier as an all-reduce.
    ("barrier", "ncclAllReduce"),
    ("broadcast", "ncclBroadcast"),
    ("sendrecv", "ncclSendRecv"),
    ("reduce", "ncclReduce"),
    ("gather", "ncclGather"),
    ("scatter", "ncclScatter"),
    ("send", "ncclSend"),
    ("recv", "ncclRecv"),
];

/// The operation that a kernel's name, or PyTorch's name for a collective, tells.
pub fn operation(name: &str) -> Option<&'static str> {
    let key = key(name.split('(').next().unwrap_or_default());
    OPERATIONS.iter().find(|(word, _)| key.contains(word)).map(|(_, operation)| *operation)
}

/// The operation of a kernel of RCCL or NCCL; `None` for any other kernel.
pub fn collective_kernel(name: &str) -> Option<&'static str> {
    let bare = name.trim_start_matches("void ");
    let is_collective =
        ["ncclKernel", "ncclDevKernel", "rcclKernel", "rcclGenericKernel", "rccl_main_kernel", "mscclKernel"]
            .iter()
            .any(|prefix| bare.starts_with(prefix));
    is_collective.then(|| operation(bare).unwrap_or(UNKNOWN_OPERATION))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_get_one_spelling() {
        for name in ["f(int) [clone .kd]", "f(int) (.kd)", "_Z1fi.kd", "f(int)"] {
            assert_eq!(kernel(name), "f(int)");
        }
    }

    #[test]
    fn only_communication_kernels_have_an_operation() {
        assert_eq!(
            collective_kernel("ncclDevKernel_ReduceScatter_Sum_f32_RING_LL(x)"),
            Some("ncclReduceScatter")
        );
        assert_eq!(collective_kernel("ncclDevKernel_Generic_1(ncclSendArgs)"), Some(UNKNOWN_OPERATION));
        assert_eq!(collective_kernel("void at::native::reduce_kernel<512>()"), None);
    }
}
