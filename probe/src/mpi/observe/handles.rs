//! Calls that make, name and free communicators, windows and files.

use ring::core::hash;
use ring::mpi::{Operation, Role, STARTED};

use super::Observer;
use crate::mpi::comms::Origin;
use crate::mpi::table::{Action, Arg};
use crate::mpi::tracker::{Tracker, series_of};

impl Observer<'_> {
    /// The communicator of a call that has no such argument, or 0.
    #[inline(always)]
    pub(super) fn other_comm(&mut self, tracker: &mut Tracker) -> u32 {
        let Observer { library, arguments, .. } = *self;
        let key = if let Some(window) = arguments.word(Arg::win) {
            tracker.windows.get_mut(&library.handle(window)).map(|latest| self.take_part(latest))
        } else if let Some(file) = arguments.word(Arg::file) {
            // A file is a pointer in every MPI.
            tracker.files.get_mut(&file).map(|latest| self.take_part(latest))
        } else if arguments.function.action == Action::Free {
            self.before_free(tracker)
        } else {
            None
        };
        key.unwrap_or(0)
    }

    /// Numbers the call if it is a blocking collective on its window or file. Returns the communicator.
    fn take_part(&mut self, latest: &mut Operation) -> u32 {
        let is_collective = matches!(self.arguments.function.action, Action::Together | Action::Free);
        if is_collective && latest.role == Role::Collective && !self.arguments.has(Arg::request) {
            latest.ordinal = latest.ordinal.wrapping_add(1);
            self.scratch.parts.push((STARTED, *latest));
        }
        latest.comm
    }

    fn before_free(&mut self, tracker: &mut Tracker) -> Option<u32> {
        if let Some(file) = self.arguments.pointer(Arg::oldfile) {
            return Some(self.take_part(&mut tracker.files.remove(&(file.long(0) as usize))?));
        }
        if let Some(window) = self.handle_in(Arg::oldwin) {
            return Some(self.take_part(&mut tracker.windows.remove(&window)?));
        }
        let handle = self.handle_in(Arg::oldcomm)?;
        self.scratch.handles = vec![handle];
        Some(tracker.comms.key(handle))
    }

    pub(super) fn change_handles(&mut self, tracker: &mut Tracker, action: Action) -> Option<()> {
        let (arguments, key) = (self.arguments, self.operation.comm);
        let text = || arguments.pointer(Arg::text).map(|text| text.text());
        let origin = match action {
            Action::Duplicate | Action::Derive => {
                Origin::Parent { key, is_copy: action == Action::Duplicate }
            }
            Action::Assemble => {
                let number = arguments.int(Arg::label).unwrap_or(0) as u64;
                let text = text().unwrap_or_default();
                Origin::Label(hash(text.bytes().map(u64::from).chain([number])))
            }
            Action::Connect => Origin::Unknown,
            Action::Open => {
                let series = series_of(self.operation);
                tracker.windows.extend(self.handle_in(Arg::newwin).map(|window| (window, series)));
                tracker
                    .files
                    .extend(arguments.pointer(Arg::newfile).map(|file| (file.long(0) as usize, series)));
                return None;
            }
            Action::Rename => return text().map(|name| tracker.comms.rename(key, name)),
            Action::Free if arguments.has(Arg::oldcomm) => {
                return self.scratch.handles.first().map(|&handle| tracker.free_comm(handle, key));
            }
            _ => return None,
        };
        tracker.comms.create(self.library, self.handle_in(Arg::new)?, origin).map(drop)
    }

    fn handle_in(&self, argument: Arg) -> Option<usize> {
        Some(self.library.handle_at(self.arguments.pointer(argument)?, 0))
    }
}
