//! The MPI library that the process uses: its constants, its status layout and its local queries.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;

use ring::mpi::{Members, NONE};

use super::frame::Pointer;
use crate::symbols;

/// The largest `MPI_Status`, in words.
pub const STATUS_WORDS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    OpenMpi,
    /// Also Intel MPI, MVAPICH and Cray MPICH.
    Mpich,
    /// The ABI of MPI 5.0.
    Standard,
}

pub struct Constants {
    family: Family,
    pub world: usize,
    pub myself: usize,
    pub comm_null: usize,
    datatype_null: usize,
    byte: usize,
    pub no_op: usize,
    pub proc_null: i32,
    pub root: i32,
    pub in_place: usize,
    pub status_ignore: usize,
    pub status_bytes: usize,
    thread_multiple: i32,
    /// `MPI_CART`, `MPI_GRAPH` and `MPI_DIST_GRAPH`.
    topologies: [i32; 3],
}

const MPICH: Constants = Constants {
    family: Family::Mpich,
    world: 0x4400_0000,
    myself: 0x4400_0001,
    comm_null: 0x0400_0000,
    datatype_null: 0x0c00_0000,
    byte: 0x4c00_010d,
    no_op: 0x5800_000e,
    proc_null: -1,
    root: -3,
    in_place: usize::MAX,
    status_ignore: 1,
    status_bytes: 20,
    thread_multiple: 3,
    topologies: [2, 1, 3],
};

const STANDARD: Constants = Constants {
    family: Family::Standard,
    world: 0x101,
    myself: 0x102,
    comm_null: 0x100,
    datatype_null: 0x200,
    byte: 0x247,
    no_op: 0x3d,
    proc_null: -3,
    root: -4,
    in_place: 1,
    status_ignore: 0,
    status_bytes: 32,
    thread_multiple: 4096,
    topologies: [211, 212, 213],
};

/// Its handles are the addresses of objects, of which an executable may hold its own copies.
fn open_mpi(inside: usize) -> Option<Constants> {
    let object =
        |name| symbols::beside(inside, name).map(|own| symbols::global(name).unwrap_or(own).addr().get());
    Some(Constants {
        family: Family::OpenMpi,
        world: object(c"ompi_mpi_comm_world")?,
        myself: object(c"ompi_mpi_comm_self")?,
        comm_null: object(c"ompi_mpi_comm_null")?,
        datatype_null: object(c"ompi_mpi_datatype_null")?,
        byte: object(c"ompi_mpi_byte")?,
        no_op: object(c"ompi_mpi_op_no_op")?,
        proc_null: -2,
        root: -4,
        in_place: 1,
        status_ignore: 0,
        status_bytes: 24,
        thread_multiple: 3,
        topologies: [1, 2, 3],
    })
}

/// A function of MPI's that involves no other process.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Query(unsafe extern "C" fn(usize, usize, usize, usize, usize) -> c_int);

impl Query {
    fn find(inside: usize, name: &CStr) -> Option<Query> {
        // SAFETY: all of them take at most five integers and pointers.
        symbols::beside(inside, name)
            .map(|found| unsafe { std::mem::transmute::<NonNull<c_void>, Query>(found) })
    }

    #[inline(always)]
    fn call<const N: usize>(self, arguments: [usize; N]) -> Option<()> {
        let [a, b, c, d, e] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        // SAFETY: callers pass handles that MPI has just accepted, and results of the right size.
        (unsafe { self.0(a, b, c, d, e) } == 0).then_some(())
    }

    /// For a function whose last `R` arguments are results: integers or handles, of up to a word.
    #[inline(always)]
    fn ask<const R: usize>(self, inputs: &[usize]) -> Option<[usize; R]> {
        let (mut results, mut arguments) = ([0; R], [0; 5]);
        arguments[..inputs.len()].copy_from_slice(inputs);
        for (at, result) in results.iter_mut().enumerate() {
            arguments[inputs.len() + at] = std::ptr::from_mut(result) as usize;
        }
        self.call(arguments).map(|()| results)
    }
}

macro_rules! queries {
    ($($field:ident: $($name:literal)|+,)*) => {
        struct Queries { $($field: Query,)* }

        impl Queries {
            fn find(inside: usize) -> Option<Queries> {
                Some(Queries { $($field: [$($name),+].into_iter().find_map(|name| Query::find(inside, name))?,)* })
            }
        }
    };
}

queries! {
    query_thread: c"PMPI_Query_thread",
    type_size: c"PMPI_Type_size_c" | c"PMPI_Type_size_x",
    get_elements: c"PMPI_Get_elements_c" | c"PMPI_Get_elements_x",
    test_cancelled: c"PMPI_Test_cancelled",
    comm_rank: c"PMPI_Comm_rank",
    comm_size: c"PMPI_Comm_size",
    test_inter: c"PMPI_Comm_test_inter",
    comm_group: c"PMPI_Comm_group",
    remote_group: c"PMPI_Comm_remote_group",
    group_size: c"PMPI_Group_size",
    group_free: c"PMPI_Group_free",
    translate_ranks: c"PMPI_Group_translate_ranks",
    topo_test: c"PMPI_Topo_test",
    cart_dimensions: c"PMPI_Cartdim_get",
    cart_shift: c"PMPI_Cart_shift",
    graph_neighbours: c"PMPI_Graph_neighbors_count",
    dist_graph_neighbours: c"PMPI_Dist_graph_neighbors_count",
}

/// What a status says of a message.
#[derive(Clone, Copy)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
}

/// For each block of a neighbourhood collective, whether there is a neighbour for it.
#[derive(Default)]
pub struct Neighbours {
    pub sources: Vec<bool>,
    pub destinations: Vec<bool>,
}

pub struct Library {
    pub constants: Constants,
    queries: Queries,
}

/// The first line of the version text of the library that holds the address `inside`.
pub fn describe(inside: usize) -> Option<String> {
    // Twice the longest `MPI_MAX_LIBRARY_VERSION_STRING`.
    let mut text = vec![0u8; 16 << 10];
    Query::find(inside, c"PMPI_Get_library_version")?.ask::<1>(&[text.as_mut_ptr() as usize])?;
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
    Some(Vec::from_iter(text.lines().next()?.split_whitespace()).join(" "))
}

impl Library {
    /// `None` for a library whose handles we might misread.
    pub fn identify(inside: usize) -> Option<Library> {
        let version = Query::find(inside, c"PMPI_Abi_get_version").and_then(|query| query.ask(&[]));
        let standard = version.is_some_and(|[major, _]| major as i32 == 1).then_some(STANDARD);
        let mpich = || symbols::beside(inside, c"MPIR_Dup_fn").map(|_| MPICH);
        let constants = standard.or_else(|| open_mpi(inside)).or_else(mpich)?;
        Some(Library { constants, queries: Queries::find(inside)? })
    }

    /// Whether several threads may be inside MPI at once.
    pub fn is_threaded(&self) -> bool {
        self.queries
            .query_thread
            .ask(&[])
            .is_none_or(|[level]| level as i32 >= self.constants.thread_multiple)
    }

    /// A handle that came in a register, whose upper half means nothing if handles are `int`s.
    #[inline(always)]
    pub fn handle(&self, word: usize) -> usize {
        if self.constants.family == Family::Mpich { word as u32 as usize } else { word }
    }

    #[inline(always)]
    pub fn handle_bytes(&self) -> usize {
        if self.constants.family == Family::Mpich { 4 } else { 8 }
    }

    #[inline(always)]
    pub fn handle_at(&self, handles: Pointer, index: usize) -> usize {
        if self.handle_bytes() == 4 {
            handles.int(index) as u32 as usize
        } else {
            handles.long(index) as usize
        }
    }

    #[inline(always)]
    pub fn type_size(&self, datatype: usize) -> u64 {
        if datatype == 0 || datatype == self.constants.datatype_null {
            return 0;
        }
        self.queries.type_size.ask(&[datatype]).map_or(0, |[size]| (size as i64).max(0) as u64)
    }

    #[inline(always)]
    pub fn status(&self, status: Pointer) -> Status {
        let (at, bytes) = match self.constants.family {
            Family::OpenMpi => (0, status.long(2) as u64),
            Family::Mpich => {
                (2, u64::from(status.int(0) as u32) | u64::from(status.int(1) as u32 >> 1) << 32)
            }
            Family::Standard => {
                let count = self.queries.get_elements.ask(&[status.address(), self.constants.byte]);
                (0, count.map_or(0, |[count]| (count as i64).max(0) as u64))
            }
        };
        Status { source: status.int(at), tag: status.int(at + 1), bytes }
    }

    pub fn was_cancelled(&self, status: Pointer) -> bool {
        self.queries.test_cancelled.ask(&[status.address()]).is_some_and(|[flag]| flag != 0)
    }

    pub fn rank(&self, comm: usize) -> Option<u32> {
        self.queries.comm_rank.ask(&[comm]).map(|[rank]| rank as u32)
    }

    pub fn size(&self, comm: usize) -> Option<u32> {
        self.queries.comm_size.ask(&[comm]).map(|[size]| size as u32)
    }

    /// The local group, and the remote one of an intercommunicator.
    pub fn groups(&self, comm: usize) -> Option<(Members, Option<Members>)> {
        let [is_inter] = self.queries.test_inter.ask(&[comm])?;
        let remote = if is_inter != 0 { Some(self.members(self.queries.remote_group, comm)?) } else { None };
        Some((self.members(self.queries.comm_group, comm)?, remote))
    }

    fn members(&self, group_of: Query, comm: usize) -> Option<Members> {
        let Queries { comm_group, group_size, translate_ranks, group_free, .. } = self.queries;
        let ([group], [world]) = (group_of.ask(&[comm])?, comm_group.ask(&[self.constants.world])?);
        let [size] = group_size.ask(&[group])?;
        let (ranks, mut in_world) = (Vec::from_iter(0..size as i32), vec![NONE; size]);
        let result =
            translate_ranks.call([group, size, ranks.as_ptr() as _, world, in_world.as_mut_ptr() as _]);
        for mut handle in [group, world] {
            group_free.call([&raw mut handle as usize]);
        }
        result.map(|()| in_world.into_iter().map(|rank| rank.max(NONE)).collect())
    }

    pub fn neighbours(&self, comm: usize) -> Option<Neighbours> {
        let queries = &self.queries;
        let [topology] = queries.topo_test.ask(&[comm])?;
        let [sources, destinations] =
            match self.constants.topologies.iter().position(|&t| t == topology as i32)? {
                0 => {
                    let [dimensions] = queries.cart_dimensions.ask(&[comm])?;
                    let sides =
                        (0..dimensions).filter_map(|axis| queries.cart_shift.ask::<2>(&[comm, axis, 1]));
                    let present = Vec::from_iter(sides.flatten().map(|rank| rank as i32 >= 0));
                    return Some(Neighbours { sources: present.clone(), destinations: present });
                }
                1 => queries
                    .graph_neighbours
                    .ask(&[comm, self.rank(comm)? as usize])
                    .map(|[count]| [count; 2])?,
                _ => queries.dist_graph_neighbours.ask(&[comm]).map(|[from, to, _]| [from, to])?,
            };
        Some(Neighbours { sources: vec![true; sources], destinations: vec![true; destinations] })
    }
}
