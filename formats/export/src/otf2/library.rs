//! A safe face on the writing half of the OTF2 library. The constants are those of its headers.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use anyhow::Result;
use otf2::Library;

pub const UNDEFINED: u32 = u32::MAX;
pub const TYPE_INT64: u8 = 8;
const TYPE_DOUBLE: u8 = 10;
pub const TYPE_STRING: u8 = 11;
const EVENT_CHUNK_BYTES: u64 = 256 << 10;

type Handle = *mut c_void;

otf2::functions! {
    struct Api {
        fn OTF2_Archive_Open(path: *const c_char, name: *const c_char, mode: u8, event_chunk: u64, definition_chunk: u64, substrate: u8, compression: u8) -> Handle;
        fn OTF2_Archive_Close(archive: Handle) -> c_int;
        fn OTF2_Archive_SetFlushCallbacks(archive: Handle, callbacks: *const FlushCallbacks, data: Handle) -> c_int;
        fn OTF2_Archive_SetSerialCollectiveCallbacks(archive: Handle) -> c_int;
        fn OTF2_Archive_SetCreator(archive: Handle, creator: *const c_char) -> c_int;
        fn OTF2_Archive_OpenEvtFiles(archive: Handle) -> c_int;
        fn OTF2_Archive_CloseEvtFiles(archive: Handle) -> c_int;
        fn OTF2_Archive_OpenDefFiles(archive: Handle) -> c_int;
        fn OTF2_Archive_CloseDefFiles(archive: Handle) -> c_int;
        fn OTF2_Archive_GetEvtWriter(archive: Handle, location: u64) -> Handle;
        fn OTF2_Archive_CloseEvtWriter(archive: Handle, writer: Handle) -> c_int;
        fn OTF2_Archive_GetDefWriter(archive: Handle, location: u64) -> Handle;
        fn OTF2_Archive_CloseDefWriter(archive: Handle, writer: Handle) -> c_int;
        fn OTF2_Archive_GetGlobalDefWriter(archive: Handle) -> Handle;
        fn OTF2_Archive_CloseGlobalDefWriter(archive: Handle, writer: Handle) -> c_int;
        fn OTF2_GlobalDefWriter_WriteClockProperties(writer: Handle, ticks: u64, offset: u64, length: u64, realtime: u64) -> c_int;
        fn OTF2_GlobalDefWriter_WriteString(writer: Handle, id: u32, text: *const c_char) -> c_int;
        fn OTF2_GlobalDefWriter_WriteSystemTreeNode(writer: Handle, id: u32, name: u32, class: u32, parent: u32) -> c_int;
        fn OTF2_GlobalDefWriter_WriteLocationGroup(writer: Handle, id: u32, name: u32, kind: u8, node: u32, creator: u32) -> c_int;
        fn OTF2_GlobalDefWriter_WriteLocation(writer: Handle, id: u64, name: u32, kind: u8, events: u64, group: u32) -> c_int;
        fn OTF2_GlobalDefWriter_WriteRegion(writer: Handle, id: u32, name: u32, canonical: u32, description: u32, role: u8, paradigm: u8, flags: u32, file: u32, first_line: u32, last_line: u32) -> c_int;
        fn OTF2_GlobalDefWriter_WriteGroup(writer: Handle, id: u32, name: u32, kind: u8, paradigm: u8, flags: u32, count: u32, members: *const u64) -> c_int;
        fn OTF2_GlobalDefWriter_WriteComm(writer: Handle, id: u32, name: u32, group: u32, parent: u32, flags: u32) -> c_int;
        fn OTF2_GlobalDefWriter_WriteInterComm(writer: Handle, id: u32, name: u32, first: u32, second: u32, common: u32, flags: u32) -> c_int;
        fn OTF2_GlobalDefWriter_WriteMetricMember(writer: Handle, id: u32, name: u32, description: u32, kind: u8, mode: u8, value: u8, base: u8, exponent: i64, unit: u32) -> c_int;
        fn OTF2_GlobalDefWriter_WriteMetricClass(writer: Handle, id: u32, count: u8, members: *const u32, occurrence: u8, recorder: u8) -> c_int;
        fn OTF2_GlobalDefWriter_WriteAttribute(writer: Handle, id: u32, name: u32, description: u32, kind: u8) -> c_int;
        fn OTF2_AttributeList_New() -> Handle;
        fn OTF2_AttributeList_Delete(list: Handle) -> c_int;
        // The value is a union of eight bytes that holds integers, so it is passed as one.
        fn OTF2_AttributeList_AddAttribute(list: Handle, attribute: u32, kind: u8, value: u64) -> c_int;
        fn OTF2_EvtWriter_Enter(writer: Handle, attributes: Handle, time: u64, region: u32) -> c_int;
        fn OTF2_EvtWriter_Leave(writer: Handle, attributes: Handle, time: u64, region: u32) -> c_int;
        fn OTF2_EvtWriter_MpiSend(writer: Handle, attributes: Handle, time: u64, peer: u32, comm: u32, tag: u32, bytes: u64) -> c_int;
        fn OTF2_EvtWriter_MpiRecv(writer: Handle, attributes: Handle, time: u64, peer: u32, comm: u32, tag: u32, bytes: u64) -> c_int;
        fn OTF2_EvtWriter_MpiIsend(writer: Handle, attributes: Handle, time: u64, peer: u32, comm: u32, tag: u32, bytes: u64, request: u64) -> c_int;
        fn OTF2_EvtWriter_MpiIrecv(writer: Handle, attributes: Handle, time: u64, peer: u32, comm: u32, tag: u32, bytes: u64, request: u64) -> c_int;
        fn OTF2_EvtWriter_MpiIsendComplete(writer: Handle, attributes: Handle, time: u64, request: u64) -> c_int;
        fn OTF2_EvtWriter_MpiIrecvRequest(writer: Handle, attributes: Handle, time: u64, request: u64) -> c_int;
        fn OTF2_EvtWriter_MpiCollectiveBegin(writer: Handle, attributes: Handle, time: u64) -> c_int;
        fn OTF2_EvtWriter_MpiCollectiveEnd(writer: Handle, attributes: Handle, time: u64, operation: u8, comm: u32, root: u32, sent: u64, received: u64) -> c_int;
        fn OTF2_EvtWriter_NonBlockingCollectiveRequest(writer: Handle, attributes: Handle, time: u64, request: u64) -> c_int;
        fn OTF2_EvtWriter_NonBlockingCollectiveComplete(writer: Handle, attributes: Handle, time: u64, operation: u8, comm: u32, root: u32, sent: u64, received: u64, request: u64) -> c_int;
        fn OTF2_EvtWriter_Metric(writer: Handle, attributes: Handle, time: u64, metric: u32, count: u8, types: *const u8, values: *const f64) -> c_int;
    }
}

#[repr(C)]
struct FlushCallbacks {
    before: extern "C" fn(Handle, u8, u64, Handle, bool) -> u8,
    after: Option<extern "C" fn()>,
}

extern "C" fn always_flush(_: Handle, _: u8, _: u64, _: Handle, _: bool) -> u8 {
    1
}

/// With no second callback, a flush leaves no event in the trace.
static FLUSH: FlushCallbacks = FlushCallbacks { before: always_flush, after: None };

/// `peer` is a rank of `comm`.
#[derive(Clone, Copy)]
pub struct Message {
    pub peer: u32,
    pub comm: u32,
    pub tag: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Collective {
    pub operation: u8,
    pub comm: u32,
    pub root: u32,
    pub sent: u64,
    pub received: u64,
}

/// A `u64` is a request, which a blocking call lacks.
#[derive(Clone, Copy)]
pub enum Event {
    Enter(u32),
    Leave(u32),
    Send(Message, Option<u64>),
    SendComplete(u64),
    ReceiveRequest(u64),
    Receive(Message, Option<u64>),
    CollectiveBegin(Option<u64>),
    CollectiveEnd(Collective, Option<u64>),
    Metric(u32, f64),
}

/// Names and units are the ids of strings.
pub enum Definition {
    Text(String),
    Node { name: u32, class: u32, parent: u32 },
    LocationGroup { name: u32, kind: u8, node: u32, creator: u32 },
    Location { name: u32, kind: u8, events: u64, group: u32 },
    Region { name: u32, role: u8, paradigm: u8 },
    MpiGroup { kind: u8, members: Vec<u64> },
    Comm { name: u32, group: u32, remote: Option<u32> },
    Attribute { name: u32, description: u32, kind: u8 },
    Metric { name: u32, unit: u32, is_sampled: bool },
}

/// The events of one location. It is used only with the archive that made it.
pub struct EventWriter {
    handle: Handle,
    pub location: u32,
    pub events: u64,
}

pub struct Archive {
    library: &'static Library,
    api: Api,
    handle: Handle,
    /// Those of the next ENTER, which empties the list.
    attributes: Handle,
}

impl Archive {
    /// A definition must fit `definition_bytes`.
    pub fn create(folder: &Path, definition_bytes: u64) -> Result<Self> {
        let library = Library::load()?;
        let (api, folder) = (Api::bind(library)?, CString::new(folder.as_os_str().as_bytes())?);
        let chunk = definition_bytes.clamp(EVENT_CHUNK_BYTES, 16 << 20);
        // SAFETY: the strings are copied, the callbacks are static, and the archive is checked.
        unsafe {
            let opened = (api.OTF2_Archive_Open)(
                folder.as_ptr(),
                c"traces".as_ptr(),
                0,
                EVENT_CHUNK_BYTES,
                chunk,
                1,
                1,
            );
            let handle = library.non_null(opened)?;
            library.check((api.OTF2_Archive_SetFlushCallbacks)(handle, &FLUSH, null_mut()))?;
            library.check((api.OTF2_Archive_SetSerialCollectiveCallbacks)(handle))?;
            library.check((api.OTF2_Archive_SetCreator)(handle, c"rocprof-dist".as_ptr()))?;
            library.check((api.OTF2_Archive_OpenEvtFiles)(handle))?;
            library.check((api.OTF2_Archive_OpenDefFiles)(handle))?;
            let attributes = library.non_null((api.OTF2_AttributeList_New)())?;
            Ok(Self { library, api, handle, attributes })
        }
    }

    pub fn open(&self, location: u32) -> Result<EventWriter> {
        // SAFETY: the archive is open.
        let handle = unsafe { (self.api.OTF2_Archive_GetEvtWriter)(self.handle, location.into()) };
        Ok(EventWriter { handle: self.library.non_null(handle)?, location, events: 0 })
    }

    /// Gives the next ENTER an attribute.
    pub fn attach(&self, attribute: u32, kind: u8, value: u64) -> Result<()> {
        // SAFETY: the list lives as long as the archive.
        self.library.check(unsafe {
            (self.api.OTF2_AttributeList_AddAttribute)(self.attributes, attribute, kind, value)
        })
    }

    pub fn write(&self, writer: &mut EventWriter, time: u64, event: Event) -> Result<()> {
        let (api, to, none) = (&self.api, writer.handle, null_mut());
        writer.events += 1;
        // SAFETY: the writer is open, attributes may be null, and a metric has the one value that it says.
        self.library.check(unsafe {
            match event {
                Event::Enter(region) => (api.OTF2_EvtWriter_Enter)(to, self.attributes, time, region),
                Event::Leave(region) => (api.OTF2_EvtWriter_Leave)(to, none, time, region),
                Event::Send(Message { peer, comm, tag, bytes }, request) => match request {
                    None => (api.OTF2_EvtWriter_MpiSend)(to, none, time, peer, comm, tag, bytes),
                    Some(id) => (api.OTF2_EvtWriter_MpiIsend)(to, none, time, peer, comm, tag, bytes, id),
                },
                Event::Receive(Message { peer, comm, tag, bytes }, request) => match request {
                    None => (api.OTF2_EvtWriter_MpiRecv)(to, none, time, peer, comm, tag, bytes),
                    Some(id) => (api.OTF2_EvtWriter_MpiIrecv)(to, none, time, peer, comm, tag, bytes, id),
                },
                Event::SendComplete(id) => (api.OTF2_EvtWriter_MpiIsendComplete)(to, none, time, id),
                Event::ReceiveRequest(id) => (api.OTF2_EvtWriter_MpiIrecvRequest)(to, none, time, id),
                Event::CollectiveBegin(None) => (api.OTF2_EvtWriter_MpiCollectiveBegin)(to, none, time),
                Event::CollectiveBegin(Some(id)) => {
                    (api.OTF2_EvtWriter_NonBlockingCollectiveRequest)(to, none, time, id)
                }
                Event::CollectiveEnd(Collective { operation, comm, root, sent, received }, request) => {
                    let complete = api.OTF2_EvtWriter_NonBlockingCollectiveComplete;
                    match request {
                        None => (api.OTF2_EvtWriter_MpiCollectiveEnd)(
                            to, none, time, operation, comm, root, sent, received,
                        ),
                        Some(id) => complete(to, none, time, operation, comm, root, sent, received, id),
                    }
                }
                Event::Metric(metric, value) => {
                    (api.OTF2_EvtWriter_Metric)(to, none, time, metric, 1, &TYPE_DOUBLE, &value)
                }
            }
        })
    }

    /// Also writes the location's own definitions: there are none, but readers expect the file.
    pub fn close(&self, writer: EventWriter) -> Result<()> {
        let Self { library, api, handle, .. } = self;
        // SAFETY: each writer is open, and not used again.
        unsafe {
            library.check((api.OTF2_Archive_CloseEvtWriter)(*handle, writer.handle))?;
            let local = library.non_null((api.OTF2_Archive_GetDefWriter)(*handle, writer.location.into()))?;
            library.check((api.OTF2_Archive_CloseDefWriter)(*handle, local))
        }
    }

    /// `clock` is the first time, the length, and the first time since the epoch if known. An archive
    /// that is not finished is left open, since closing it would write out all that it holds.
    pub fn finish<'a>(
        self,
        clock: [u64; 3],
        definitions: impl Iterator<Item = (u32, &'a Definition)>,
    ) -> Result<()> {
        let Self { library, api, handle, attributes } = &self;
        let [offset, length, realtime] = clock;
        // SAFETY: the archive is open until the last call, and the writer is checked.
        unsafe {
            library.check((api.OTF2_AttributeList_Delete)(*attributes))?;
            library.check((api.OTF2_Archive_CloseEvtFiles)(*handle))?;
            library.check((api.OTF2_Archive_CloseDefFiles)(*handle))?;
            let to = library.non_null((api.OTF2_Archive_GetGlobalDefWriter)(*handle))?;
            library.check((api.OTF2_GlobalDefWriter_WriteClockProperties)(
                to,
                1_000_000_000,
                offset,
                length,
                realtime,
            ))?;
            for (id, definition) in definitions {
                self.define(to, id, definition)?;
            }
            library.check((api.OTF2_Archive_CloseGlobalDefWriter)(*handle, to))?;
            library.check((api.OTF2_Archive_Close)(*handle))
        }
    }

    /// String 0 is the empty one.
    ///
    /// # Safety
    /// `to` is the open writer of global definitions.
    unsafe fn define(&self, to: Handle, id: u32, definition: &Definition) -> Result<()> {
        let api = &self.api;
        // SAFETY: the caller's promise; strings and arrays outlive the calls, which copy them.
        self.library.check(unsafe {
            match *definition {
                Definition::Text(ref text) => (api.OTF2_GlobalDefWriter_WriteString)(
                    to,
                    id,
                    CString::new(text.replace('\0', " "))?.as_ptr(),
                ),
                Definition::Node { name, class, parent } => {
                    (api.OTF2_GlobalDefWriter_WriteSystemTreeNode)(to, id, name, class, parent)
                }
                Definition::LocationGroup { name, kind, node, creator } => {
                    (api.OTF2_GlobalDefWriter_WriteLocationGroup)(to, id, name, kind, node, creator)
                }
                Definition::Location { name, kind, events, group } => {
                    (api.OTF2_GlobalDefWriter_WriteLocation)(to, id.into(), name, kind, events, group)
                }
                Definition::Region { name, role, paradigm } => (api.OTF2_GlobalDefWriter_WriteRegion)(
                    to, id, name, name, 0, role, paradigm, 0, UNDEFINED, 0, 0,
                ),
                Definition::MpiGroup { kind, ref members } => {
                    let (count, mpi) = (members.len() as u32, super::regions::PARADIGM_MPI);
                    (api.OTF2_GlobalDefWriter_WriteGroup)(to, id, 0, kind, mpi, 0, count, members.as_ptr())
                }
                Definition::Comm { name, group, remote } => match remote {
                    None => (api.OTF2_GlobalDefWriter_WriteComm)(to, id, name, group, UNDEFINED, 0),
                    Some(remote) => {
                        (api.OTF2_GlobalDefWriter_WriteInterComm)(to, id, name, group, remote, UNDEFINED, 0)
                    }
                },
                Definition::Attribute { name, description, kind } => {
                    (api.OTF2_GlobalDefWriter_WriteAttribute)(to, id, name, description, kind)
                }
                Definition::Metric { name, unit, is_sampled } => {
                    // Absolute values in decimal units: asynchronous and of a point, or synchronous and of what follows.
                    let (mode, occurrence, recorder) = if is_sampled { (0x11, 2, 1) } else { (0x31, 1, 3) };
                    let member = api.OTF2_GlobalDefWriter_WriteMetricMember;
                    self.library.check(member(to, id, name, 0, 0, mode, TYPE_DOUBLE, 1, 0, unit))?;
                    (api.OTF2_GlobalDefWriter_WriteMetricClass)(to, id, 1, &id, occurrence, recorder)
                }
            }
        })
    }
}
