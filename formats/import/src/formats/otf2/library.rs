//! A safe reader over the OTF2 library: its callbacks only turn records into plain values.

use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use otf2::Library;

use super::records::{Definition, Event, Message, Operation};

type Handle = *mut c_void;
type Events = VecDeque<(u64, Event)>;

const EVENTS_PER_BATCH: u64 = 4096;
const TYPE_INT64: u8 = 8;
const TYPE_DOUBLE: u8 = 10;
const TYPE_STRING: u8 = 11;
const MEASUREMENT_ON: u8 = 1;

otf2::functions! {
    struct Api {
        fn OTF2_Reader_Open(anchor: *const c_char) -> Handle;
        fn OTF2_Reader_Close(reader: Handle) -> c_int;
        fn OTF2_Reader_SetSerialCollectiveCallbacks(reader: Handle) -> c_int;
        fn OTF2_Reader_GetGlobalDefReader(reader: Handle) -> Handle;
        fn OTF2_GlobalDefReaderCallbacks_New() -> Handle;
        fn OTF2_GlobalDefReaderCallbacks_Delete(callbacks: Handle);
        fn OTF2_Reader_RegisterGlobalDefCallbacks(reader: Handle, of: Handle, callbacks: Handle, data: Handle) -> c_int;
        fn OTF2_Reader_GetNumberOfGlobalDefinitions(reader: Handle, count: *mut u64) -> c_int;
        fn OTF2_Reader_ReadGlobalDefinitions(reader: Handle, of: Handle, most: u64, count: *mut u64) -> c_int;
        fn OTF2_Reader_SelectLocation(reader: Handle, location: u64) -> c_int;
        fn OTF2_Reader_OpenDefFiles(reader: Handle) -> c_int;
        fn OTF2_Reader_OpenEvtFiles(reader: Handle) -> c_int;
        fn OTF2_Reader_GetDefReader(reader: Handle, location: u64) -> Handle;
        fn OTF2_Reader_ReadAllLocalDefinitions(reader: Handle, of: Handle, count: *mut u64) -> c_int;
        fn OTF2_Reader_CloseDefReader(reader: Handle, of: Handle) -> c_int;
        fn OTF2_Reader_GetEvtReader(reader: Handle, location: u64) -> Handle;
        fn OTF2_Reader_CloseEvtReader(reader: Handle, of: Handle) -> c_int;
        fn OTF2_EvtReaderCallbacks_New() -> Handle;
        fn OTF2_EvtReaderCallbacks_Delete(callbacks: Handle);
        fn OTF2_Reader_RegisterEvtCallbacks(reader: Handle, of: Handle, callbacks: Handle, data: Handle) -> c_int;
        fn OTF2_Reader_ReadLocalEvents(reader: Handle, of: Handle, most: u64, count: *mut u64) -> c_int;
    }
}

/// # Safety
/// `start` points to `count` values, unless that is 0.
unsafe fn list<T: Copy>(start: *const T, count: impl Into<u32>) -> Vec<T> {
    // SAFETY: the caller's promise.
    (0..count.into() as usize).map(|at| unsafe { start.add(at).read_unaligned() }).collect()
}

/// Defines `$register`, which sets a callback for each record. The library calls one with the `$common`
/// arguments and then the record's own, and it appends `$value` to the `$list` that `$data` points to.
macro_rules! callbacks {
    ($register:ident, $prefix:literal, $common:tt, $data:ident: $list:ty, $($record:ident $own:tt => $value:expr;)*) => {
        fn $register(library: &Library, callbacks: Handle) -> Result<()> {
            $({
                callbacks!(@define callback, $common, $own, $data: $list, $value);
                // SAFETY: every setter has this signature, and the callback has the record's, from OTF2 3's headers.
                library.check(unsafe {
                    let set: unsafe extern "C" fn(Handle, *const c_void) -> c_int =
                        library.function(concat!($prefix, stringify!($record), "Callback"))?;
                    set(callbacks, callback as *const c_void)
                })?;
            })*
            Ok(())
        }
    };
    (@define $name:ident, ($($common:tt)*), ($($own:tt)*), $data:ident: $list:ty, $value:expr) => {
        unsafe extern "C" fn $name($($common)*, $($own)*) -> c_int {
            // SAFETY: the data is the list that was registered, which nothing else uses during the call, and
            // each pointer comes with its length or ends in a NUL.
            unsafe { (*$data.cast::<$list>()).extend([$value]) };
            0
        }
    };
}

callbacks! {
    set_definition_callbacks, "OTF2_GlobalDefReaderCallbacks_Set", (data: Handle), data: Vec<Definition>,
    ClockProperties(ticks_per_second: u64, first_tick: u64, _: u64, epoch_ns: u64) =>
        Definition::Clock { ticks_per_second, first_tick, epoch_ns };
    String(id: u32, text: *const c_char) => Definition::Text(id, CStr::from_ptr(text).to_string_lossy().into_owned());
    SystemTreeNode(id: u32, name: u32, _: u32, parent: u32) => Definition::Node { id, name, parent };
    SystemTreeNodeDomain(node: u32, domain: u8) => Definition::NodeDomain { node, domain };
    // The value is a union of eight bytes that holds integers, so it is passed as one.
    SystemTreeNodeProperty(node: u32, name: u32, kind: u8, value: u64) =>
        Definition::NodeProperty { node, name, text: (kind == TYPE_STRING).then_some(value as u32) };
    LocationGroup(id: u32, name: u32, kind: u8, node: u32, creator: u32) => Definition::LocationGroup { id, name, kind, node, creator };
    Location(id: u64, name: u32, kind: u8, events: u64, group: u32) => Definition::Location { id, name, kind, events, group };
    Region(id: u32, name: u32, _: u32, _: u32, role: u8, paradigm: u8, _: u32, file: u32, line: u32, _: u32) =>
        Definition::Region { id, name, role, paradigm, file, line };
    Group(id: u32, _: u32, kind: u8, paradigm: u8, flags: u32, count: u32, members: *const u64) =>
        Definition::Group { id, kind, paradigm, flags, members: list(members, count) };
    Comm(id: u32, name: u32, group: u32, _: u32, _: u32) => Definition::Comm { id, name, group, remote: None };
    InterComm(id: u32, name: u32, group: u32, remote: u32, _: u32, _: u32) => Definition::Comm { id, name, group, remote: Some(remote) };
    Attribute(id: u32, name: u32, description: u32, _: u8) => Definition::Attribute { id, name, description };
    MetricMember(id: u32, name: u32, _: u32, _: u8, _: u8, _: u8, base: u8, exponent: i64, unit: u32) =>
        Definition::MetricMember { id, name, unit, scale: (if base == 0 { 2f64 } else { 10. }).powf(exponent as f64) };
    MetricClass(id: u32, count: u8, members: *const u32, _: u8, _: u8) => Definition::MetricClass { id, members: list(members, count) };
    MetricInstance(id: u32, class: u32, _: u64, _: u8, _: u64) => Definition::MetricInstance { id, class };
}

otf2::functions! {
    struct AttributeApi {
        fn OTF2_AttributeList_GetNumberOfElements(list: Handle) -> u32;
        fn OTF2_AttributeList_PopAttribute(list: Handle, id: *mut u32, kind: *mut u8, value: *mut u64) -> c_int;
    }
}

/// # Safety
/// `list` is the attribute list that an event's callback was given.
unsafe fn take_attributes(list: Handle) -> Vec<(u32, u64)> {
    static API: LazyLock<Result<AttributeApi>> = LazyLock::new(|| AttributeApi::bind(Library::load()?));
    let Some(api) = API.as_ref().ok().filter(|_| !list.is_null()) else { return Vec::new() };
    // SAFETY: the caller's promise, and a value takes eight bytes.
    unsafe {
        let pop = |_| {
            let (mut id, mut value) = (0, 0);
            ((api.OTF2_AttributeList_PopAttribute)(list, &mut id, &mut 0, &mut value) == 0)
                .then_some((id, value))
        };
        (0..(api.OTF2_AttributeList_GetNumberOfElements)(list)).filter_map(pop).collect()
    }
}

fn value((kind, bits): (u8, u64)) -> f64 {
    match kind {
        TYPE_DOUBLE => f64::from_bits(bits),
        TYPE_INT64 => bits as i64 as f64,
        _ => bits as f64,
    }
}

callbacks! {
    set_event_callbacks, "OTF2_EvtReaderCallbacks_Set", (_: u64, time: u64, _: u64, data: Handle, _attributes: Handle), data: Events,
    Enter(region: u32) => (time, Event::Enter(region, take_attributes(_attributes)));
    Leave(region: u32) => (time, Event::Leave(region));
    MpiSend(peer: u32, comm: u32, tag: u32, bytes: u64) => (time, Event::Send(Message { peer, comm, tag, bytes }, None));
    MpiIsend(peer: u32, comm: u32, tag: u32, bytes: u64, request: u64) =>
        (time, Event::Send(Message { peer, comm, tag, bytes }, Some(request)));
    MpiIsendComplete(request: u64) => (time, Event::SendComplete(request));
    MpiIrecvRequest(request: u64) => (time, Event::Request(request));
    MpiRecv(peer: u32, comm: u32, tag: u32, bytes: u64) => (time, Event::Receive(Message { peer, comm, tag, bytes }, None));
    MpiIrecv(peer: u32, comm: u32, tag: u32, bytes: u64, request: u64) =>
        (time, Event::Receive(Message { peer, comm, tag, bytes }, Some(request)));
    MpiRequestCancelled(request: u64) => (time, Event::Cancelled(request));
    MpiRequestTest(_: u64) => (time, Event::Nothing);
    MpiCollectiveBegin() => (time, Event::Nothing);
    MpiCollectiveEnd(kind: u8, comm: u32, root: u32, sent: u64, received: u64) =>
        (time, Event::Collective(Operation { kind, comm, root, sent, received }, None));
    NonBlockingCollectiveRequest(request: u64) => (time, Event::Request(request));
    NonBlockingCollectiveComplete(kind: u8, comm: u32, root: u32, sent: u64, received: u64, request: u64) =>
        (time, Event::Collective(Operation { kind, comm, root, sent, received }, Some(request)));
    Metric(metric: u32, count: u8, kinds: *const u8, values: *const u64) =>
        (time, Event::Metric(metric, list(kinds, count).into_iter().zip(list(values, count)).map(value).collect()));
    MeasurementOnOff(mode: u8) => (time, Event::Measuring(mode == MEASUREMENT_ON));
    ProgramBegin(name: u32, count: u32, arguments: *const u32) => (time, Event::Begin([vec![name], list(arguments, count)].concat()));
    ProgramEnd(status: i64) => (time, Event::End(status));
}

pub struct Archive {
    library: &'static Library,
    api: Api,
    reader: Handle,
    event_callbacks: Handle,
}

impl Archive {
    pub fn open(anchor: &Path) -> Result<Self> {
        let library = Library::load()?;
        let (api, anchor) = (Api::bind(library)?, CString::new(anchor.as_os_str().as_encoded_bytes())?);
        // SAFETY: the path ends in a NUL, and each handle is checked before its use.
        unsafe {
            let reader = library.non_null((api.OTF2_Reader_Open)(anchor.as_ptr()))?;
            let event_callbacks = library.non_null((api.OTF2_EvtReaderCallbacks_New)())?;
            let archive = Self { library, api, reader, event_callbacks };
            library.check((archive.api.OTF2_Reader_SetSerialCollectiveCallbacks)(reader))?;
            set_event_callbacks(library, event_callbacks).map(|()| archive)
        }
    }

    /// `None` if there are not as many as the anchor file says.
    pub fn definitions(&self) -> Result<Option<Vec<Definition>>> {
        let (Self { library, api, reader, .. }, mut all, mut expected, mut count) = (self, Vec::new(), 0, 0);
        // SAFETY: the handles are live, and `all` is the list that the callbacks expect; it outlives the reading.
        unsafe {
            library.check((api.OTF2_Reader_GetNumberOfGlobalDefinitions)(*reader, &mut expected))?;
            let of = library.non_null((api.OTF2_Reader_GetGlobalDefReader)(*reader))?;
            let callbacks = library.non_null((api.OTF2_GlobalDefReaderCallbacks_New)())?;
            set_definition_callbacks(library, callbacks)?;
            let status =
                (api.OTF2_Reader_RegisterGlobalDefCallbacks)(*reader, of, callbacks, (&raw mut all).cast());
            (api.OTF2_GlobalDefReaderCallbacks_Delete)(callbacks);
            library.check(status)?;
            library.check((api.OTF2_Reader_ReadGlobalDefinitions)(
                *reader,
                of,
                expected.saturating_add(1),
                &mut count,
            ))?;
        }
        Ok((count == expected).then_some(all))
    }

    pub fn select(&self, locations: impl Iterator<Item = u64>) -> Result<()> {
        let Self { library, api, reader, .. } = self;
        // SAFETY: the reader is live.
        unsafe {
            { locations }.try_for_each(|location| {
                library.check((api.OTF2_Reader_SelectLocation)(*reader, location))
            })?;
            library.check((api.OTF2_Reader_OpenDefFiles)(*reader))?;
            library.check((api.OTF2_Reader_OpenEvtFiles)(*reader))
        }
    }

    /// A location's own definitions map its ids and correct its clock.
    pub fn events(&self, location: u64, has_definitions: bool) -> Result<EventReader<'_>> {
        let Self { library, api, reader, .. } = self;
        // SAFETY: the reader is live, and each handle is checked before its use.
        unsafe {
            let handle = library.non_null((api.OTF2_Reader_GetEvtReader)(*reader, location))?;
            let events =
                EventReader { archive: self, handle, batch: VecDeque::new(), count: 0, has_ended: false };
            if has_definitions {
                let of = library.non_null((api.OTF2_Reader_GetDefReader)(*reader, location))?;
                library.check((api.OTF2_Reader_ReadAllLocalDefinitions)(*reader, of, &mut 0))?;
                library.check((api.OTF2_Reader_CloseDefReader)(*reader, of))?;
            }
            Ok(events)
        }
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        // SAFETY: both handles are live, and no event reader outlives the archive.
        unsafe {
            (self.api.OTF2_EvtReaderCallbacks_Delete)(self.event_callbacks);
            (self.api.OTF2_Reader_Close)(self.reader);
        }
    }
}

/// One location's events, in order of time.
pub struct EventReader<'a> {
    archive: &'a Archive,
    handle: Handle,
    batch: Events,
    /// The records read so far, with those that have no callback.
    pub count: u64,
    has_ended: bool,
}

impl EventReader<'_> {
    pub fn next(&mut self) -> Result<Option<(u64, Event)>> {
        let Archive { library, api, reader, event_callbacks } = self.archive;
        while self.batch.is_empty() && !self.has_ended {
            let mut count = 0;
            // SAFETY: the handles are live. The batch is registered before each reading, as `self` can move.
            unsafe {
                let batch = (&raw mut self.batch).cast();
                library.check((api.OTF2_Reader_RegisterEvtCallbacks)(
                    *reader,
                    self.handle,
                    *event_callbacks,
                    batch,
                ))?;
                library.check((api.OTF2_Reader_ReadLocalEvents)(
                    *reader,
                    self.handle,
                    EVENTS_PER_BATCH,
                    &mut count,
                ))?;
            }
            (self.count, self.has_ended) = (self.count + count, count < EVENTS_PER_BATCH);
        }
        Ok(self.batch.pop_front())
    }
}

impl Drop for EventReader<'_> {
    fn drop(&mut self) {
        // SAFETY: both handles are live, and this one is not used again.
        unsafe { (self.archive.api.OTF2_Reader_CloseEvtReader)(self.archive.reader, self.handle) };
    }
}
