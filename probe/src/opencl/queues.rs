//! Command queues: turning their profiling on, and keeping that from the program.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::abi::{self, GET_COMMAND_QUEUE_INFO, QUEUE_PROFILING_ENABLE, Word};
use super::call::Call;
use super::device::Device;
use super::pending::{self, Backlog};
use crate::runtime::lock;

/// More than any list of properties holds.
const MAX_PROPERTIES: usize = 64;

/// An entry outlives its queue, whose events can still be asked about, until the handle is reused.
pub static QUEUES: Mutex<BTreeMap<Word, Arc<Queue>>> = Mutex::new(BTreeMap::new());

pub struct Queue {
    pub number: u16,
    pub device: Arc<Device>,
    pub is_profiled: bool,
    pub is_in_order: bool,
    pub backlog: Mutex<Backlog>,
    /// If the profiling is our doing: the list of properties that the program gave.
    asked_for: Option<Vec<Word>>,
}

pub fn known(handle: Word) -> Option<Arc<Queue>> {
    lock(&QUEUES).get(&handle).cloned()
}

/// # Safety
/// `handle` is a live queue.
pub unsafe fn register(handle: Word, asked_for: Option<Vec<Word>>) -> Option<Arc<Queue>> {
    static COUNT: AtomicU16 = AtomicU16::new(0);
    // SAFETY: the queue is alive, and keeps its device alive.
    let (flags, device) = unsafe {
        let flags: Word = GET_COMMAND_QUEUE_INFO.get(handle, abi::QUEUE_PROPERTIES)?;
        (flags, Device::of(GET_COMMAND_QUEUE_INFO.get(handle, abi::QUEUE_DEVICE)?))
    };
    let queue = Arc::new(Queue {
        number: COUNT.fetch_add(1, Relaxed),
        device,
        is_profiled: flags & QUEUE_PROFILING_ENABLE != 0,
        is_in_order: flags & abi::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
        backlog: Mutex::default(),
        asked_for,
    });
    let earlier = lock(&QUEUES).insert(handle, queue.clone());
    earlier.inspect(|earlier| earlier.collect_all());
    Some(queue)
}

/// Tries `profiled` as the properties, and then the program's own.
fn create_with(call: &mut Call, profiled: Option<Word>, asked_for: Vec<Word>) -> Word {
    let original = call.arguments[2];
    let ours = profiled.map_or(0, |properties| {
        call.arguments[2] = properties;
        call.forward()
    });
    call.arguments[2] = original;
    let handle = if ours == 0 { call.forward() } else { ours };
    if handle != 0 {
        // SAFETY: the queue is new, and the program does not have it yet.
        unsafe { register(handle, (ours != 0).then_some(asked_for)) };
    }
    handle
}

fn with_profiling(flags: Word) -> Option<Word> {
    (flags & (QUEUE_PROFILING_ENABLE | abi::QUEUE_ON_DEVICE) == 0).then_some(flags | QUEUE_PROFILING_ENABLE)
}

pub fn create(call: Call) -> Word {
    call.timed(|call| create_with(call, with_profiling(call.arguments[2]), Vec::new()))
}

pub fn create_with_list(call: Call) -> Word {
    call.timed(|call| {
        let list = call.arguments[2] as *const Word;
        // SAFETY: the list is pairs of a name and a value, up to the name 0.
        let pair = |at: usize| unsafe {
            (!list.is_null() && *list.add(at) != 0).then(|| [*list.add(at), *list.add(at + 1)])
        };
        let given = Vec::from_iter((0..).step_by(2).map_while(pair).take(MAX_PROPERTIES));
        let ended = |pairs: &[[Word; 2]]| [pairs.as_flattened(), &[0]].concat();

        let mut pairs = given.clone();
        let at =
            pairs.iter().position(|[name, _]| *name == abi::QUEUE_PROPERTIES as Word).unwrap_or_else(|| {
                pairs.push([abi::QUEUE_PROPERTIES as Word, 0]);
                given.len()
            });
        let profiled = with_profiling(pairs[at][1]).filter(|_| given.len() < MAX_PROPERTIES).map(|flags| {
            pairs[at][1] = flags;
            ended(&pairs)
        });
        let asked_for = if list.is_null() { Vec::new() } else { ended(&given) };
        create_with(call, profiled.as_ref().map(|list| list.as_ptr() as Word), asked_for)
    })
}

/// `clGetCommandQueueInfo`, answering with the properties that the program asked for.
pub fn describe(call: Call) -> Word {
    let &mut [handle, name, room, value, size] = call.arguments else { return call.forward() };
    let queue = known(handle);
    let Some(asked_for) = queue.as_ref().and_then(|queue| queue.asked_for.as_ref()) else {
        return call.forward();
    };
    if name as u32 == abi::QUEUE_PROPERTIES_ARRAY {
        // A runtime from before OpenCL 3.0 does not know the question.
        call.arguments[2..].fill(0);
        let status = call.forward();
        let bytes = Vec::from_iter(asked_for.iter().flat_map(|word| word.to_ne_bytes()));
        if status as i32 != abi::SUCCESS {
            return status;
        }
        // SAFETY: the program gave these places for the answer.
        return unsafe { abi::answer(&bytes, room, value, size) } as Word;
    }
    let status = call.forward();
    if name as u32 == abi::QUEUE_PROPERTIES && status as i32 == abi::SUCCESS && value != 0 {
        let flags = value as *mut Word;
        // SAFETY: the runtime has just written the flags there.
        unsafe { flags.write_unaligned(flags.read_unaligned() & !QUEUE_PROFILING_ENABLE) };
    }
    status
}

/// `clGetEventProfilingInfo`, which has nothing for a program that asked for no profiling.
pub fn profile(call: Call, event: Word) -> Word {
    // SAFETY: the program is asking about this event itself.
    let queue = unsafe { abi::GET_EVENT_INFO.get(event, abi::EVENT_COMMAND_QUEUE) }.and_then(known);
    if queue.is_some_and(|queue| queue.asked_for.is_some()) {
        return abi::PROFILING_INFO_NOT_AVAILABLE as Word;
    }
    let status = call.forward();
    // Only a command that has completed has times.
    if status as i32 == abi::SUCCESS {
        pending::collect_seen(&mut [event]);
    }
    status
}
