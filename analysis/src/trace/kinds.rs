//! What calls have in common, so that each call needs only one number to say what it is.

use rustc_hash::FxHashMap;
use std::hash::Hash;

/// How a function synchronises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Init,
    Finalize,
    Barrier,
    AllToAll,
    OneToAll,
    AllToOne,
    /// Waits for a message, and leaves it to the next call to complete.
    Probe,
    /// Looks for a message or a completion, and returns at once.
    Poll,
    File,
    Other,
}

impl Class {
    /// From a name of MPI, RCCL or PyTorch: `MPI_Iallreduce`, `ncclAllReduce`, `all_reduce`.
    pub fn of(name: &str) -> Self {
        let name = name.to_ascii_lowercase().replace('_', "");
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match name.as_str() {
            "mpiinit" | "mpiinitthread" => Self::Init,
            "mpifinalize" => Self::Finalize,
            _ if has(&["mpifile"]) => Self::File,
            // Making a persistent collective need not wait for anyone.
            _ if has(&["neighbor"]) || name.ends_with("init") || name.ends_with("initc") => Self::Other,
            _ if has(&["barrier"]) => Self::Barrier,
            _ if has(&["allreduce", "allgather", "alltoall", "reducescatter"]) => Self::AllToAll,
            // A kernel of RCCL or NCCL whose operation was not recorded.
            _ if has(&["cclkernel", "ccldevkernel"]) && !has(&["broadcast", "reduce"]) => Self::AllToAll,
            _ if has(&["bcast", "broadcast", "scatter"]) => Self::OneToAll,
            _ if has(&["reduce", "gather"]) => Self::AllToOne,
            _ if has(&["mpiiprobe", "mpiimprobe", "mpitest", "requestgetstatus"]) => Self::Poll,
            _ if has(&["probe"]) => Self::Probe,
            _ => Self::Other,
        }
    }

    /// Lies outside the window that efficiency covers.
    pub fn is_boundary(self) -> bool {
        matches!(self, Self::Init | Self::Finalize)
    }
}

/// A function at a call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub name: u32,
    pub site: Option<u32>,
}

/// The code between two calls of one thread, known by their places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stretch {
    pub after: Option<u32>,
    pub before: u32,
}

/// All that tells one kind of call from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub place: Place,
    /// The place of the thread's previous call.
    pub after: Option<u32>,
    pub comm: Option<u32>,
    pub is_root: bool,
    pub is_unfinished: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Kind {
    pub place: u32,
    /// The stretch that ends at the call.
    pub stretch: u32,
    pub class: Class,
    pub comm: Option<u32>,
    pub is_root: bool,
    pub is_unfinished: bool,
}

/// Numbers distinct values from 0.
pub(crate) struct Numbered<T> {
    pub values: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

#[derive(Default)]
pub(crate) struct Kinds {
    pub kinds: Vec<Kind>,
    pub places: Numbered<Place>,
    pub stretches: Numbered<Stretch>,
    /// By place.
    pub classes: Vec<Class>,
    numbers: FxHashMap<Signature, u32>,
}

impl Kinds {
    #[inline]
    pub fn number(&mut self, signature: Signature, names: &[String]) -> u32 {
        *self.numbers.entry(signature).or_insert_with(|| {
            let Signature { place, after, comm, is_root, is_unfinished } = signature;
            let class = names.get(place.name as usize).map_or(Class::Other, |name| Class::of(name));
            let place = self.places.number(place);
            self.classes.resize(self.places.values.len(), class);
            let stretch = self.stretches.number(Stretch { after, before: place });
            self.kinds.push(Kind { place, stretch, class, comm, is_root, is_unfinished });
            self.kinds.len() as u32 - 1
        })
    }

    /// How many [`Activity`] indices there can be.
    pub fn activities(&self) -> usize {
        3 * self.stretches.values.len()
    }
}

/// What a thread is doing at an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Activity {
    /// Running a stretch.
    Outside(u32),
    /// In the call at a place, and not waiting.
    Inside(u32),
    Waiting(u32),
}

impl Activity {
    /// Each place ends a stretch, so there are no more places than stretches.
    #[inline]
    pub fn index(self) -> usize {
        match self {
            Self::Outside(stretch) => 3 * stretch as usize,
            Self::Inside(place) => 3 * place as usize + 1,
            Self::Waiting(place) => 3 * place as usize + 2,
        }
    }
}

/// A value for each activity, which is quick to clear when few were touched.
pub(crate) struct Tally<T> {
    values: Vec<Option<T>>,
    touched: Vec<Activity>,
}

impl<T: Copy + Default> Tally<T> {
    pub fn new(kinds: &Kinds) -> Self {
        Self { values: vec![None; kinds.activities()], touched: Vec::new() }
    }

    #[inline]
    pub fn entry(&mut self, activity: Activity) -> &mut T {
        self.values[activity.index()].get_or_insert_with(|| {
            self.touched.push(activity);
            T::default()
        })
    }

    #[inline]
    pub fn get(&self, activity: Activity) -> T {
        self.values[activity.index()].unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Activity, T)> + '_ {
        self.touched.iter().map(|&activity| (activity, self.get(activity)))
    }

    pub fn clear(&mut self) {
        self.touched.drain(..).for_each(|activity| self.values[activity.index()] = None);
    }
}
