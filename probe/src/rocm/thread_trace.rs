//! Experimental: thread traces (SQTT) of chosen dispatches, with the code that decodes them.

use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::sync::{LazyLock, Mutex};

use ring::gpu::{BLOB_PIECE, Piece};
use rustc_hash::FxHashMap;
use sdk::Error;
use sdk::abi::{AsyncCorrelation, ThreadTraceParameter, array};

use super::{Tool, code, tool};
use crate::runtime::{self, lock};

/// What one process keeps, of traces and code together.
const MAX_BYTES: usize = 256 << 20;
const START_AND_STOP: u32 = 3;
/// Marks the word that we give the SDK to hand back with a trace.
const TAG: u64 = 0x5a77 << 48;

/// Code that no traced dispatch has needed yet.
enum Held {
    Bytes(Vec<u8>),
    Uri(String),
}

#[derive(Default)]
struct State {
    /// By kernel: its dispatches so far, or `None` if the filter leaves it out.
    dispatches: FxHashMap<u64, Option<u64>>,
    code: FxHashMap<u64, Held>,
    pieces: u64,
    kept_bytes: usize,
    files_lost: u64,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

pub fn configure(tool: &Tool) -> Result<(), Error> {
    let Some(settings) = &tool.settings.thread_trace else { return Ok(()) };
    // AMD calls this interface experimental, and later versions changed the callback's arguments.
    if tool.version.minor > 1 {
        let message = "thread trace is known to this rocprof-dist only for ROCprofiler-SDK 1.0 and 1.1";
        runtime::diagnose("warning", "thread_trace_unavailable", 0, message);
        return Ok(());
    }
    let parameters = Vec::from_iter(
        (0..)
            .zip(settings.parameters)
            .map(|(r#type, value)| ThreadTraceParameter { r#type, value: [value, 0] }),
    );
    let (api, context) = (&tool.sdk.api, tool.sdk.new_context()?);
    for (_, gpu) in tool.visible_gpus() {
        // SAFETY: the SDK copies the parameters, and the callbacks have its signatures.
        unsafe {
            api.configure_dispatch_thread_trace_service(
                context,
                gpu.agent,
                parameters.as_ptr(),
                parameters.len(),
                choose,
                record,
                0,
            )
        }?;
    }
    tool.sdk.start(context)
}

pub fn hold_code_object(id: u64, uri: &str, in_memory: Option<&[u8]>) {
    // The runtime maps the program's own code from its file, where it can be read again later.
    let held = match in_memory.filter(|_| !uri.starts_with("file://")) {
        Some(bytes) => Held::Bytes(bytes.into()),
        None => Held::Uri(uri.into()),
    };
    lock(&STATE).code.insert(id, held);
}

unsafe extern "C" fn choose(
    _: u64,
    _: u64,
    _: AsyncCorrelation,
    kernel: u64,
    dispatch: u64,
    _: usize,
    word: *mut u64,
) -> u32 {
    let Some((tool, settings)) = tool().and_then(|tool| Some((tool, tool.settings.thread_trace.as_ref()?)))
    else {
        return 0;
    };
    let mut state = lock(&STATE);
    let start = || settings.filter.takes_kernel(&code::demangled_name(tool, kernel)).then_some(0);
    let Some(count) = state.dispatches.entry(kernel).or_insert_with(start) else { return 0 };
    *count += 1;
    if !settings.filter.takes_iteration(*count) || !runtime::is_recording() {
        return 0;
    }
    if let Some((id, held)) = code::kernel(kernel).code_object.and_then(|id| state.code.remove_entry(&id)) {
        let bytes = match held {
            Held::Bytes(bytes) => Some(bytes),
            Held::Uri(uri) => read_uri(&uri),
        };
        state.keep(&Piece::code_object_file(id), bytes.as_deref());
    }
    // SAFETY: the SDK lends the word for us to fill.
    unsafe { *word = TAG | dispatch };
    START_AND_STOP
}

unsafe extern "C" fn record(_: u64, shader_engine: i64, data: *const u8, bytes: usize, word: u64) {
    if tool().is_some() && word >> 48 == TAG >> 48 {
        // SAFETY: the SDK lends the data.
        lock(&STATE).keep(&Piece::trace_file(word ^ TAG, shader_engine), Some(unsafe { array(data, bytes) }));
    }
}

impl State {
    fn keep(&mut self, file: &str, bytes: Option<&[u8]>) {
        let Some(bytes) = bytes.filter(|bytes| self.kept_bytes + bytes.len() <= MAX_BYTES) else {
            self.files_lost += 1;
            let message = "thread traces or code objects were unreadable, or past a process's 256 MiB; choose \
                           fewer dispatches with --kernel-include-regex";
            return runtime::diagnose("warning", "thread_trace_incomplete", self.files_lost, message);
        };
        self.kept_bytes += bytes.len();
        for bytes in bytes.chunks(Piece::MAX_BYTES) {
            self.pieces += 1;
            runtime::blob(BLOB_PIECE, self.pieces, &Piece { file, bytes }.encode());
        }
    }
}

/// The bytes of `file://PATH#offset=N&size=N`, whose path is percent-encoded.
fn read_uri(uri: &str) -> Option<Vec<u8>> {
    let rest = uri.strip_prefix("file://")?;
    let (encoded, range) = rest.split_once(['#', '?']).unwrap_or((rest, ""));
    let mut parts = encoded.split('%');
    let mut path = Vec::from(parts.next()?);
    for part in parts {
        path.push(u8::from_str_radix(part.get(..2)?, 16).ok()?);
        path.extend(part.bytes().skip(2));
    }
    let number = |key| {
        let text = range.split('&').find_map(|field| field.strip_prefix(key))?;
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
    };
    let file = File::open(std::ffi::OsString::from_vec(path)).ok()?;
    let size = number("size=")
        .or_else(|| Some(file.metadata().ok()?.len()))
        .filter(|&size| size <= MAX_BYTES as u64)?;
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, number("offset=").unwrap_or(0)).ok().map(|()| bytes)
}
