//! What OTF2 calls each kind of span.

use crate::timeline::Kind;

pub const PARADIGM_MPI: u8 = 4;
const PARADIGM_USER: u8 = 1;
const PARADIGM_CUDA: u8 = 5;
const PARADIGM_OPENCL: u8 = 19;
const PARADIGM_HIP: u8 = 23;

const FUNCTION: u8 = 1;
const WRAPPER: u8 = 2;
const CODE: u8 = 4;
const BARRIER: u8 = 15;
const ONE_TO_ALL: u8 = 23;
const ALL_TO_ONE: u8 = 24;
const ALL_TO_ALL: u8 = 25;
const OTHER_COLLECTIVE: u8 = 26;
const POINT_TO_POINT: u8 = 28;
const DATA_TRANSFER: u8 = 30;

/// In the order of `OTF2_CollectiveOp`, each with its role.
const COLLECTIVES: [(&str, u8); 17] = [
    ("barrier", BARRIER),
    ("bcast", ONE_TO_ALL),
    ("gather", ALL_TO_ONE),
    ("gatherv", ALL_TO_ONE),
    ("scatter", ONE_TO_ALL),
    ("scatterv", ONE_TO_ALL),
    ("allgather", ALL_TO_ALL),
    ("allgatherv", ALL_TO_ALL),
    ("alltoall", ALL_TO_ALL),
    ("alltoallv", ALL_TO_ALL),
    ("alltoallw", ALL_TO_ALL),
    ("allreduce", ALL_TO_ALL),
    ("reduce", ALL_TO_ONE),
    ("reduce_scatter", ALL_TO_ALL),
    ("scan", OTHER_COLLECTIVE),
    ("exscan", OTHER_COLLECTIVE),
    ("reduce_scatter_block", ALL_TO_ALL),
];
const CREATE_HANDLE: u8 = 17;
const DESTROY_HANDLE: u8 = 18;

/// Also of a nonblocking, neighbourhood or large-count form.
fn collective(function: &str) -> Option<(u8, u8)> {
    let name = function.to_lowercase();
    let name = name.trim_start_matches("mpi_").trim_start_matches('i').trim_start_matches("neighbor_");
    let name = name.trim_end_matches("_c");
    (0..).zip(COLLECTIVES).find_map(|(operation, (known, role))| (known == name).then_some((operation, role)))
}

/// Any other function that is collective makes or frees a communicator, window or file.
pub fn operation(function: &str) -> u8 {
    let frees = ["free", "close", "Finalize"].iter().any(|word| function.ends_with(word));
    collective(function)
        .map_or(if frees { DESTROY_HANDLE } else { CREATE_HANDLE }, |(operation, _)| operation)
}

pub fn role_and_paradigm(kind: Kind, category: &str, name: &str) -> (u8, u8) {
    match (kind, category) {
        (Kind::Region, _) => (CODE, PARADIGM_USER),
        (Kind::MpiCall, _)
            if name.to_lowercase().contains("send") || name.to_lowercase().contains("recv") =>
        {
            (POINT_TO_POINT, PARADIGM_MPI)
        }
        (Kind::MpiCall, _) => (collective(name).map_or(FUNCTION, |(_, role)| role), PARADIGM_MPI),
        (Kind::ApiCall, "opencl") => (WRAPPER, PARADIGM_OPENCL),
        (Kind::ApiCall, "cuda") => (WRAPPER, PARADIGM_CUDA),
        (Kind::ApiCall, _) => (WRAPPER, PARADIGM_HIP),
        (Kind::GpuOp, "kernel") => (FUNCTION, PARADIGM_HIP),
        (Kind::GpuOp, _) => (DATA_TRANSFER, PARADIGM_HIP),
    }
}
