//! The probe as a tool of ROCprofiler-SDK. docs/rocm.md says what has run against what.

mod buffers;
mod code;
mod counting;
mod exit;
mod loading;
mod markers;
mod pc_sampling;
mod rccl;
mod thread_trace;

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ring::gpu::{BLOB_DEVICE, Event, NO_DEVICE};
use sdk::abi::{self, CallbackRecord, ConfigureResult, Version};
use sdk::{Error, Gpu, Library, Sdk, Settings};

use crate::runtime;

/// What is fixed once the SDK has initialised us.
struct Tool {
    sdk: Sdk,
    version: Version,
    settings: &'static Settings,
    /// A device's number is its index here.
    gpus: Vec<Gpu>,
    forks: u32,
}

static TOOL: OnceLock<Tool> = OnceLock::new();
static VERSION: OnceLock<Version> = OnceLock::new();

/// `None` in a forked child, to which the SDK goes on reporting, its parent's records included.
#[inline]
fn tool() -> Option<&'static Tool> {
    TOOL.get().filter(|tool| tool.forks == runtime::forks())
}

/// The SDK's locks may then be held for good, by threads that stayed in the parent.
#[inline]
pub fn is_in_forked_child() -> bool {
    TOOL.get().is_some() && tool().is_none()
}

/// `None` where ROCm is not to be recorded.
fn settings() -> Option<&'static Settings> {
    static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
    let read = || std::env::var(Settings::VARIABLE).unwrap_or_default().parse().ok();
    SETTINGS.get_or_init(read).as_ref().filter(|settings| settings.is_enabled && runtime::is_active())
}

#[inline]
fn emit(event: Event) {
    runtime::emit(&event.encode());
}

fn say_no_gpu() {
    runtime::diagnose("info", "no_gpu", 0, "ROCm found no GPU, so there is no GPU trace");
}

/// Every service is optional: one that fails costs only its own records.
fn report(what: &str, outcome: Result<(), Error>) {
    if let Err(error) = outcome {
        runtime::diagnose("warning", "rocm_refused", 0, &format!("{what} cannot be recorded: {error}"));
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_configure(
    number: u32,
    text: *const c_char,
    priority: u32,
    client: *mut [*const c_char; 2],
) -> *const ConfigureResult {
    configure(number, text, priority, client)
}

/// Unlike the exported name, this one cannot come to mean another tool's.
extern "C" fn configure(
    number: u32,
    _: *const c_char,
    _: u32,
    client: *mut [*const c_char; 2],
) -> *const ConfigureResult {
    static RESULT: ConfigureResult = ConfigureResult {
        size: size_of::<ConfigureResult>(),
        initialize,
        finalize: exit::finalize,
        tool_data: 0,
    };
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    // A second copy of the SDK has ids of its own, which would collide with the first's.
    if settings().is_none() || IS_TAKEN.swap(true, Relaxed) {
        return std::ptr::null();
    }
    let Some(version) = Version::known(number) else {
        let message = format!(
            "ROCprofiler-SDK {}.{} is not known to this rocprof-dist, so there is no GPU trace; use ROCm 6.2 or \
             later with SDK 0.4 to 1.x, or a newer rocprof-dist",
            number / 10000,
            number / 100 % 100
        );
        runtime::diagnose("warning", "rocm_version_unknown", 0, &message);
        return std::ptr::null();
    };
    // SAFETY: the client id is two words or more. Its name is the first in 0.x and the second in 1.x.
    if let Some(words) = unsafe { client.as_mut() } {
        words[usize::from(version.major > 0)] = c"rocprof-dist".as_ptr();
    }
    VERSION.get_or_init(|| version);
    &RESULT
}

/// `sdk_function` lies in the copy of the SDK that calls us, which `dlsym` may not find, or not first.
extern "C" fn initialize(sdk_function: *const c_void, _: usize) -> c_int {
    let library = Library::at(sdk_function.addr()).or_else(|| Library::load_sdk(None, None));
    let (Some(library), Some(&version), Some(settings)) = (library, VERSION.get(), settings()) else {
        return -1;
    };
    let sdk = Sdk::new(library);
    let gpus = sdk.gpus().unwrap_or_else(|error| {
        report("the list of GPUs", Err(error));
        Vec::new()
    });
    for (number, gpu) in (0..).zip(&gpus) {
        runtime::blob(BLOB_DEVICE, number, &gpu.device.encode());
    }
    let tool = TOOL.get_or_init(|| Tool { sdk, version, settings, gpus, forks: runtime::forks() });
    report("GPU activity", if version.major == 0 { tool.start::<2>() } else { tool.start::<3>() });
    0
}

impl Tool {
    /// `N` is the number of words in the SDK's correlation ids.
    ///
    /// Stream callbacks are never asked for: with them the SDK aborts on `hipStreamPerThread`.
    fn start<const N: usize>(&'static self) -> Result<(), Error> {
        let context = self.sdk.new_context()?;
        let buffer = buffers::create::<N>(self, context)?;
        let traces = self.settings.traces;
        let kinds = [
            ("HIP calls", traces.hip.then_some(abi::BUFFER_HIP)),
            ("HSA calls", traces.hsa.then_some(abi::BUFFER_HSA_CORE)),
            ("HSA calls", traces.hsa.then_some(abi::BUFFER_HSA_AMD)),
            ("kernels", traces.kernels.then_some(abi::BUFFER_DISPATCH)),
            ("copies", traces.copies.then_some(abi::BUFFER_COPY)),
            ("allocations", self.version.allocation_kind().filter(|_| traces.allocations)),
        ];
        for (what, kind) in kinds.into_iter().filter_map(|(what, kind)| Some((what, kind?))) {
            // SAFETY: no operations means all of them.
            report(what, unsafe {
                self.sdk.api.configure_buffer_tracing_service(context, kind, std::ptr::null(), 0, buffer)
            });
        }
        report("kernel names", self.listen(context, abi::CALLBACK_CODE_OBJECT, code::on_load::<N>));
        report("ROCTx", self.listen(context, abi::CALLBACK_MARKER, markers::on_call::<N>));
        report("ROCTx", self.listen(context, abi::CALLBACK_MARKER_CONTROL, markers::on_call::<N>));
        if traces.rccl && self.version.has_rccl() {
            report("RCCL", rccl::configure::<N>(self, context));
        }
        let mut buffers = vec![buffer];
        let mut is_serialised = false;
        if self.gpus.is_empty() {
            say_no_gpu();
        } else if self.version.major > 0 {
            report("PC samples", pc_sampling::configure(self).map(|buffer| buffers.extend(buffer)));
            report("thread traces", thread_trace::configure(self));
            report("counters", counting::configure(self).map(|is_on| is_serialised = is_on));
        } else if self.settings.wants_hardware() {
            let message =
                "counters, PC sampling and thread trace need ROCm 7 or later; only the trace was recorded";
            runtime::diagnose("warning", "rocm_too_old", 0, message);
        }
        exit::prepare(self, buffers, is_serialised);
        self.sdk.start(context)
    }

    fn listen<const N: usize>(
        &self,
        context: u64,
        kind: u32,
        callback: unsafe extern "C" fn(CallbackRecord<N>, *mut u64, usize),
    ) -> Result<(), Error> {
        // SAFETY: the callback takes this SDK's record; no operations means all of them.
        unsafe {
            self.sdk.api.configure_callback_tracing_service(
                context,
                kind,
                std::ptr::null(),
                0,
                callback as _,
                0,
            )
        }
    }

    #[inline]
    fn device(&self, agent: u64) -> u16 {
        self.gpus.iter().position(|gpu| gpu.agent == agent).map_or(NO_DEVICE, |index| index as u16)
    }

    /// The GPUs that this process may use, with their device numbers.
    fn visible_gpus(&self) -> impl Iterator<Item = (usize, &Gpu)> {
        self.gpus.iter().enumerate().filter(|(_, gpu)| gpu.is_visible)
    }
}
