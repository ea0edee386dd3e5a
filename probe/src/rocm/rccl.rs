//! RCCL's calls with their arguments, which only callbacks have, and the kernels that they launch.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::NonNull;
use std::sync::{LazyLock, Mutex};

use ring::gpu::{Api, ApiCall, BLOB_COMMUNICATOR, Collective, Communicator, Event};
use rustc_hash::FxHashMap;
use sdk::Error;
use sdk::abi::{self, CallbackRecord, array};
use sdk::rccl::{ARGUMENTS_OFFSET, Call, Role, Transfer, UNIQUE_ID_BYTES, datatype_bytes};

use super::{Tool, emit, tool};
use crate::runtime::{self, boot_ns, lock};
use crate::symbols;

thread_local! {
    /// RCCL calls itself; only the outermost call counts.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// How many groups are open, and the correlation of the call that opened the first.
    static GROUP: Cell<(u32, u64)> = const { Cell::new((0, 0)) };
    /// The launch that a kernel dispatched now belongs to, or 0.
    static LAUNCH: Cell<u64> = const { Cell::new(0) };
}

#[derive(Default)]
struct Comm {
    definition: Communicator,
    /// 0 until it is defined, at its first use.
    key: u32,
    /// How many calls there have been, by role and peer.
    calls: FxHashMap<(Role, Option<i32>), u64>,
    splits: u64,
}

#[derive(Default)]
struct State {
    /// The key of each operation's name, and its meaning.
    calls: FxHashMap<u32, (u32, Call)>,
    comms: FxHashMap<usize, Comm>,
    defined: u32,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

pub fn configure<const N: usize>(tool: &Tool, context: u64) -> Result<(), Error> {
    tool.listen(context, abi::CALLBACK_RCCL, on_call::<N>)?;
    // Asked for, not pushed: the SDK gives an id pushed on the main thread to every other thread too.
    // SAFETY: one kind, and a callback with the SDK's signature.
    unsafe {
        tool.sdk.api.configure_external_correlation_id_request_service(
            context,
            &abi::EXTERNAL_ID_OF_DISPATCH,
            1,
            on_dispatch,
            0,
        )
    }
}

unsafe extern "C" fn on_dispatch(
    _: u64,
    _: u64,
    _: u32,
    _: u32,
    _: u64,
    external: *mut u64,
    _: usize,
) -> c_int {
    // SAFETY: the SDK lends the word for us to fill.
    unsafe { *external = LAUNCH.get() };
    0
}

unsafe extern "C" fn on_call<const N: usize>(record: CallbackRecord<N>, start_ns: *mut u64, _: usize) {
    let Some(tool) = tool() else { return };
    let is_entry = record.phase == abi::PHASE_ENTER;
    let depth = DEPTH.replace(if is_entry { DEPTH.get() + 1 } else { DEPTH.get().saturating_sub(1) });
    if depth != u32::from(!is_entry) {
        return;
    }
    let (name, call) = *lock(&STATE).calls.entry(record.operation).or_insert_with(|| {
        let name = tool.sdk.operation_name(false, record.kind, record.operation);
        (runtime::intern(name.as_bytes()), Call::named(&name))
    });
    let correlation = record.correlation_id[0];
    // SAFETY: the SDK lends the word from a call's entry to its exit.
    let Some(start_ns) = (unsafe { start_ns.as_mut() }) else { return };
    if is_entry {
        enter(call, correlation);
        *start_ns = boot_ns();
        return;
    }
    let made = ApiCall { api: Api::Rccl, name, start_ns: *start_ns, end_ns: boot_ns(), correlation, tid: 0 };
    emit(Event::ApiCall(made));
    // SAFETY: the payload holds the arguments of this call.
    unsafe { leave(call, &made, &Arguments(record.payload.cast()), LAUNCH.replace(0)) };
}

fn enter(call: Call, correlation: u64) {
    let (open, first) = GROUP.get();
    let launch = if open > 0 { first } else { correlation };
    match call {
        Call::GroupStart => GROUP.set((open + 1, launch)),
        Call::GroupEnd => GROUP.set((open.saturating_sub(1), first)),
        _ => {}
    }
    LAUNCH.set(if matches!(call, Call::Transfer(_) | Call::GroupEnd) { launch } else { 0 });
}

struct Arguments(*const u8);

impl Arguments {
    /// # Safety
    /// The call has a `T` at this offset.
    unsafe fn at<T>(&self, offset: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(ARGUMENTS_OFFSET + offset).cast::<T>().read_unaligned() }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// # Safety
/// The arguments are those of `call`, which has just returned.
unsafe fn leave(call: Call, made: &ApiCall, arguments: &Arguments, launch: u64) {
    let create = |handle: usize, id, rank, size| {
        lock(&STATE)
            .comms
            .insert(handle, Comm { definition: Communicator { id, rank, size }, ..Comm::default() });
    };
    // SAFETY: the caller's promise. RCCL has written through these pointers, unless they are null.
    unsafe {
        match call {
            Call::Transfer(layout) => transfer(layout, made, arguments, launch),
            Call::InitRank { nranks, unique_id, rank } => {
                let id = hash(arguments.at::<[u8; UNIQUE_ID_BYTES]>(unique_id));
                if let Some(&handle) = arguments.at::<*const usize>(0).as_ref() {
                    create(handle, Some(id), Some(arguments.at(rank)), Some(arguments.at(nranks)));
                }
            }
            Call::InitAll { ndev } => {
                let size = arguments.at::<i32>(ndev).max(0) as u32;
                let id = hash((std::process::id(), made.start_ns));
                for (rank, &handle) in (0..).zip(array(arguments.at::<*const usize>(0), size as usize)) {
                    create(handle, Some(id), Some(rank), Some(size));
                }
            }
            Call::Split { color, newcomm } => {
                let origin = lock(&STATE).comms.get_mut(&arguments.at(0)).and_then(|parent| {
                    parent.splits += 1;
                    Some((parent.definition.id?, parent.splits))
                });
                if let Some(&handle) = arguments.at::<*const usize>(newcomm).as_ref() {
                    create(
                        handle,
                        origin.map(|origin| hash((origin, arguments.at::<i32>(color)))),
                        None,
                        None,
                    );
                }
            }
            Call::Destroy => drop(lock(&STATE).comms.remove(&arguments.at(0))),
            Call::Other | Call::GroupStart | Call::GroupEnd => {}
        }
    }
}

/// # Safety
/// As for [`leave`].
unsafe fn transfer(layout: Transfer, made: &ApiCall, arguments: &Arguments, launch: u64) {
    // SAFETY: the caller's promise.
    let handle: usize = unsafe { arguments.at(layout.comm) };
    // Only RCCL knows the shape of a split. It is asked with no lock held, since the SDK reports that call too.
    let is_unshaped =
        |comm: &Comm| comm.key == 0 && comm.definition.id.is_some() && comm.definition.size.is_none();
    let must_ask = handle != 0 && lock(&STATE).comms.get(&handle).is_some_and(is_unshaped);
    let shape = must_ask.then(|| (ask(c"ncclCommUserRank", handle), ask(c"ncclCommCount", handle)));

    let mut state = lock(&STATE);
    let State { comms, defined, .. } = &mut *state;
    let comm = comms.entry(handle).or_default();
    if comm.key == 0 {
        (comm.definition.rank, comm.definition.size) =
            shape.unwrap_or((comm.definition.rank, comm.definition.size));
        *defined += 1;
        comm.key = *defined;
        runtime::blob(BLOB_COMMUNICATOR, comm.key.into(), &comm.definition.encode());
    }
    // SAFETY: the caller's promise. An array of counts has one for each member.
    let (count, datatype, peer) = unsafe {
        let counts = |size: u32| {
            array(arguments.at::<*const u64>(layout.count), size as usize)
                .iter()
                .fold(0, |sum: u64, &n| sum.saturating_add(n))
        };
        let count = if layout.has_counts {
            comm.definition.size.map(counts)
        } else {
            Some(arguments.at(layout.count))
        };
        (count, arguments.at(layout.datatype), layout.peer.map(|offset| arguments.at::<i32>(offset)))
    };
    let calls =
        comm.calls.entry((layout.role, peer.filter(|_| layout.role != Role::Collective))).or_default();
    let ordinal = Some(std::mem::replace(calls, *calls + 1));
    emit(Event::Collective(Collective {
        name: made.name,
        start_ns: made.start_ns,
        end_ns: made.end_ns,
        correlation: made.correlation,
        bytes: count.zip(datatype_bytes(datatype)).and_then(|(count, bytes)| count.checked_mul(bytes)),
        communicator: comm.key,
        peer: peer.and_then(|peer| peer.try_into().ok()),
        ordinal,
        launch,
    }));
}

/// Calls one of RCCL's queries on a communicator, unrecorded.
fn ask(function: &CStr, comm: usize) -> Option<u32> {
    type Query = unsafe extern "C" fn(usize, *mut u32) -> c_int;
    let (address, mut answer) = (symbols::next(function)?, 0);
    DEPTH.set(DEPTH.get() + 1);
    // SAFETY: both queries have this signature, and the application has just used the communicator.
    let status = unsafe { std::mem::transmute::<NonNull<c_void>, Query>(address)(comm, &mut answer) };
    DEPTH.set(DEPTH.get() - 1);
    (status == 0).then_some(answer)
}
