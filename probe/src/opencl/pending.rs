//! Commands that were enqueued, until their events tell when they ran.
//!
//! Completion callbacks would be simpler, but they can come after the program's wait has returned,
//! or never if it then exits, and they make some runtimes submit work sooner.

use std::collections::VecDeque;
use std::sync::{Arc, Once};

use ring::Record;

use super::abi::{self, GET_EVENT_PROFILING_INFO, Word};
use super::call::{Call, is_first_user};
use super::device::{Launch, Times};
use super::queues::{self, QUEUES, Queue};
use crate::runtime::{self, lock};

/// A command that failed never gets times. ROCm enqueues a marker when asked for a status, so we
/// ask only after this many vain attempts.
const ATTEMPTS_PER_STATUS: u32 = 1024;
/// Keeps a wait cheap however many commands are queued. Those further back are collected later.
const MOST_SEARCHED: usize = 1024;

pub struct Command {
    /// We hold a reference to it.
    pub event: Word,
    pub launch: Launch,
    /// All but its times.
    pub record: Record,
}

#[derive(Default)]
pub struct Backlog {
    commands: VecDeque<Command>,
    vain_attempts: u32,
}

impl Backlog {
    /// Puts the commands of these sorted events before any that may be stuck.
    fn bring_forward(&mut self, events: &[Word]) {
        let mut front = 0;
        for at in 0..self.commands.len().min(MOST_SEARCHED) {
            if events.binary_search(&self.commands[at].event).is_ok() {
                self.commands.swap(front, at);
                front += 1;
            }
        }
    }
}

impl Command {
    /// Records it if it has completed.
    fn try_record(&self, queue: &Queue) -> bool {
        // SAFETY: our reference keeps the event alive.
        let time = |name| unsafe { GET_EVENT_PROFILING_INFO.get::<u64>(self.event, name) };
        let Some(end_ns) = time(abi::PROFILING_COMMAND_END) else { return false };
        let start_ns =
            time(abi::PROFILING_COMMAND_START).filter(|&ns| ns != 0 && ns <= end_ns).unwrap_or(end_ns);
        let times = Times { queued_ns: time(abi::PROFILING_COMMAND_QUEUED), start_ns, end_ns };
        let (start, end) = queue.device.clock.place(times, self.launch, runtime::boot_ns());
        runtime::emit(&Record { start, end, ..self.record });
        true
    }

    fn has_failed(&self) -> bool {
        // SAFETY: our reference keeps the event alive.
        let status =
            unsafe { abi::GET_EVENT_INFO.get::<i32>(self.event, abi::EVENT_COMMAND_EXECUTION_STATUS) };
        status.is_none_or(|status| status < 0)
    }

    /// Gives the command back if it has yet to end.
    fn settle(self, queue: &Queue, asks_status: bool) -> Option<Self> {
        if !(self.try_record(queue) || asks_status && self.has_failed()) {
            return Some(self);
        }
        // SAFETY: the reference is ours, and goes with `self`.
        unsafe { abi::RELEASE_EVENT.call(&[self.event]) };
        None
    }
}

impl Queue {
    pub fn add(&self, command: Command, has_ended: bool) {
        static AT_EXIT: Once = Once::new();
        // Registered after the runtime's own handlers, so it runs before them.
        AT_EXIT.call_once(|| {
            GET_EVENT_PROFILING_INFO.real().into_iter().for_each(abi::pin);
            // SAFETY: the probe is never unloaded.
            unsafe { libc::atexit(collect_at_exit) };
        });
        let mut backlog = lock(&self.backlog);
        let has_older = !backlog.commands.is_empty();
        backlog.commands.push_back(command);
        drop(backlog);
        if has_older || has_ended {
            self.collect();
        }
    }

    /// Records the oldest commands, up to one that has yet to end.
    fn collect(&self) {
        // Out of order, go round the backlog faster than the program adds to it.
        let mut misses_left = if self.is_in_order { 1 } else { 2 };
        while misses_left > 0 {
            let mut backlog = lock(&self.backlog);
            let Some(command) = backlog.commands.pop_front() else { return };
            let asks_status = backlog.vain_attempts % ATTEMPTS_PER_STATUS == ATTEMPTS_PER_STATUS - 1;
            drop(backlog);
            let Some(command) = command.settle(self, asks_status) else { continue };
            let mut backlog = lock(&self.backlog);
            backlog.vain_attempts = backlog.vain_attempts.wrapping_add(1);
            if self.is_in_order {
                backlog.commands.push_front(command)
            } else {
                backlog.commands.push_back(command)
            }
            misses_left -= 1;
        }
    }

    /// Looks at every command.
    pub fn collect_all(&self) {
        let count = lock(&self.backlog).commands.len();
        for _ in 0..count {
            let Some(command) = lock(&self.backlog).commands.pop_front() else { return };
            if let Some(command) = command.settle(self, true) {
                lock(&self.backlog).commands.push_back(command);
            }
        }
    }
}

/// Collects from every queue. The program has seen the events in `ended` end.
pub fn collect_seen(ended: &mut [Word]) {
    ended.sort_unstable();
    let is_busy = |queue: &&Arc<Queue>| !lock(&queue.backlog).commands.is_empty();
    let busy = Vec::from_iter(lock(&QUEUES).values().filter(is_busy).cloned());
    for queue in busy {
        if !queue.is_in_order && !ended.is_empty() {
            lock(&queue.backlog).bring_forward(ended);
        }
        queue.collect();
    }
}

/// The hook of a call after which commands of any queue may have ended.
pub fn wait(call: Call) -> Word {
    call.timed(|call| {
        let result = call.forward();
        collect_seen(&mut []);
        result
    })
}

pub fn wait_for_events(call: Call, count: Word, list: Word) -> Word {
    call.timed(|call| {
        let status = call.forward();
        let count = if status as i32 == abi::SUCCESS && list != 0 { count as u32 as usize } else { 0 };
        // SAFETY: the runtime has accepted the list.
        collect_seen(&mut Vec::from_iter((0..count).map(|at| unsafe { *(list as *const Word).add(at) })));
        status
    })
}

/// `clGetEventInfo`, by which a program can learn that a command has ended.
pub fn poll(call: Call, event: Word, name: Word, value: Word) -> Word {
    let status = call.forward();
    let is_answered = name as u32 == abi::EVENT_COMMAND_EXECUTION_STATUS && status as i32 == abi::SUCCESS;
    // SAFETY: the runtime has just written the command's status there.
    if is_answered && value != 0 && unsafe { (value as *const i32).read_unaligned() } <= abi::COMPLETE {
        collect_seen(&mut [event]);
    }
    status
}

/// The hook of a call after which all commands of one queue may have ended.
pub fn finish(call: Call, handle: Word) -> Word {
    call.timed(|call| {
        let queue = queues::known(handle);
        let status = call.forward();
        queue.inspect(|queue| queue.collect_all());
        status
    })
}

/// For programs that learn of completion by callbacks, or not at all. A signal handler can exit
/// while its thread holds a lock, so none is waited for.
extern "C" fn collect_at_exit() {
    let Some(queues) = is_first_user().then(|| QUEUES.try_lock().ok().map(|queues| queues.clone())).flatten()
    else {
        return;
    };
    let mut missing = 0;
    for queue in queues.values() {
        let backlog = queue.backlog.try_lock().map(|mut backlog| std::mem::take(&mut backlog.commands));
        missing += backlog.unwrap_or_default().iter().filter(|command| !command.try_record(queue)).count();
    }
    if missing > 0 {
        let message = "OpenCL commands had not completed when the program exited, and are not recorded.";
        runtime::diagnose("info", "opencl_unfinished", missing as u64, message);
    }
}
