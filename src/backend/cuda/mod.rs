//! NVIDIA GPUs, through the driver API and NVRTC. Both are loaded at run time.

mod bindings;
mod driver;
mod graph;
mod module;
pub mod nvrtc;
#[cfg(any(feature = "cudarc", feature = "cust", feature = "dynamic"))]
#[cfg_attr(
    not(any(feature = "cudarc", feature = "cust")),
    allow(dead_code, reason = "only those adopt memory")
)]
mod sharing;
mod tensor_map;

use std::ffi::CStr;

use super::{Backend, Copying, Gpu, Handle, Info, LaunchGraph, Program};
use crate::error::{Result, error};
use crate::ir::{Limits, TensorCores};
use bindings::answer;
use driver::{Code, Context, Driver, Stream};
use graph::Graph;
use module::Module;
use nvrtc::Nvrtc;
#[cfg(any(feature = "cudarc", feature = "cust", feature = "dynamic"))]
pub use sharing::Streams;

/// A GPU that is open, but has yet to get a compiler.
#[derive(Clone)]
pub struct Chip {
    driver: &'static Driver,
    /// The primary context, which other CUDA libraries in the process share.
    context: Context,
    stream: Stream,
    pub info: Info,
}

// SAFETY: the driver API is thread-safe, and each call makes the context current on its thread.
unsafe impl Send for Chip {}
// SAFETY: as for `Send`.
unsafe impl Sync for Chip {}

pub struct Cuda {
    chip: Chip,
    compiler: Nvrtc,
    identity: String,
}

/// How many GPUs there are. A machine without the driver has none.
pub fn device_count() -> Result<usize> {
    let Some(driver) = Driver::get() else { return Ok(0) };
    // SAFETY: `cuInit` runs before any other call.
    match unsafe { driver.cuInit(0).and_then(|()| answer(|count| driver.cuDeviceGetCount(count))) }
    {
        Ok(count) => Ok(count as usize),
        Err(Code::NO_DEVICE | Code::STUB_LIBRARY) => Ok(0),
        Err(code) => Err(error!(
            Unavailable,
            "the NVIDIA driver did not start ({code}); reboot if it was just updated, or install it again"
        )),
    }
}

impl Chip {
    pub fn open(ordinal: usize) -> Result<Self> {
        let count = device_count()?;
        let Some(driver) = Driver::get().filter(|_| ordinal < count) else {
            return Err(error!(
                Unavailable,
                "there is no cuda:{ordinal}: found {count} CUDA devices, which need an NVIDIA GPU and its driver"
            ));
        };
        // SAFETY: `device` is a handle that the driver just gave. The context is never released.
        unsafe {
            let device = answer(|device| driver.cuDeviceGet(device, ordinal as i32))?;
            let info = info(driver, device)?;
            let context = answer(|context| driver.cuDevicePrimaryCtxRetain(context, device))?;
            let chip = Self { driver, context, stream: std::ptr::null_mut(), info };
            let flags = driver::STREAM_NON_BLOCKING;
            let stream =
                chip.call(|driver| answer(|stream| driver.cuStreamCreate(stream, flags)))?;
            Ok(Self { stream, ..chip })
        }
    }

    /// Pairs the GPU with each installed release of NVRTC. Some may not support the GPU or its
    /// driver.
    pub fn with_each_compiler(&self) -> impl Iterator<Item = Result<Cuda>> {
        let capability = self.info.compute_capability.expect("the chip is NVIDIA's");
        Nvrtc::installed(capability).map(|compiler| {
            compiler.map(|compiler| Cuda {
                chip: self.clone(),
                identity: compiler.identity(),
                compiler,
            })
        })
    }

    /// Whether a launch can start while the one before it runs. That hides the gap between them,
    /// and the driver takes less time to enqueue it.
    fn overlaps_launches(&self) -> bool {
        self.info.compute_capability >= Some((9, 0))
    }

    /// Runs `calls` with our context current, and then restores the thread's own context, if any.
    fn call<T>(&self, calls: impl FnOnce(&Driver) -> Result<T, Code>) -> Result<T> {
        let driver = self.driver;
        // SAFETY: our context is never released, and the other was current a moment ago.
        unsafe {
            let previous = answer(|context| driver.cuCtxGetCurrent(context))?;
            if previous == self.context {
                return Ok(calls(driver)?);
            }
            driver.cuCtxSetCurrent(self.context)?;
            let outcome = calls(driver);
            if !previous.is_null() {
                driver.cuCtxSetCurrent(previous)?;
            }
            Ok(outcome?)
        }
    }
}

/// # Safety
/// `device` is a handle that the driver gave.
unsafe fn info(driver: &Driver, device: i32) -> Result<Info> {
    let mut name = [0_u8; 256];
    // SAFETY: the caller vouches for the device, and the driver is told the length of `name`.
    let memory_bytes = unsafe {
        driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device)?;
        answer(|bytes| driver.cuDeviceTotalMem_v2(bytes, device))?
    };
    let model =
        CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    let attribute = |which| {
        // SAFETY: as above.
        unsafe { answer(|value| driver.cuDeviceGetAttribute(value, which, device)) }
            .map(|value| value as usize)
    };
    let capability = (
        attribute(driver::COMPUTE_CAPABILITY_MAJOR)? as u32,
        attribute(driver::COMPUTE_CAPABILITY_MINOR)? as u32,
    );
    let local_bytes = attribute(driver::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    let limits = Limits {
        // On an H100, a third of the cache is already too much.
        prefetch_bytes: attribute(driver::L2_CACHE_SIZE)? / 8,
        compute_units: attribute(driver::MULTIPROCESSOR_COUNT)?,
        tensor_cores: TensorCores::of(capability, local_bytes, memory_bytes),
        ..Limits::CUDA
    };
    Ok(Info { model, memory_bytes, limits, compute_capability: Some(capability) })
}

impl Backend for Cuda {
    fn info(&self) -> &Info {
        &self.chip.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        // SAFETY: the memory is uninitialised, and is written before it is read.
        let address = self
            .chip
            .call(|driver| unsafe { answer(|address| driver.cuMemAlloc_v2(address, bytes)) })?;
        Ok(Handle(address as usize))
    }

    unsafe fn release(&self, block: Handle, _bytes: usize) {
        // SAFETY: no new work uses the block, and queued work ends first.
        let _ = self.chip.call(|driver| unsafe {
            driver.cuStreamSynchronize(self.chip.stream)?;
            driver.cuMemFree_v2(block.0 as u64)
        });
    }

    fn pin(&self, bytes: usize) -> Option<Handle> {
        // SAFETY: the memory is uninitialised, and is written before it is read.
        let address = self
            .chip
            .call(|driver| unsafe { answer(|address| driver.cuMemHostAlloc(address, bytes, 0)) });
        address.ok().map(Handle::of_host)
    }

    unsafe fn start_upload(
        &self,
        block: Handle,
        offset: usize,
        from: *const u8,
        bytes: usize,
    ) -> Result<Copying> {
        let (to, stream) = ((block.0 + offset) as u64, self.chip.stream);
        // SAFETY: the caller vouches for both ranges.
        self.chip.call(|driver| unsafe { driver.cuMemcpyHtoDAsync_v2(to, from, bytes, stream) })?;
        Ok(Copying::default())
    }

    unsafe fn start_download(
        &self,
        block: Handle,
        offset: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<Copying> {
        let (from, stream) = ((block.0 + offset) as u64, self.chip.stream);
        // SAFETY: the caller vouches for both ranges.
        self.chip.call(|driver| unsafe { driver.cuMemcpyDtoHAsync_v2(to, from, bytes, stream) })?;
        Ok(Copying::default())
    }

    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize) -> Result<()> {
        let (from, to, stream) = (from.0 as u64, to.0 as u64, self.chip.stream);
        // SAFETY: the caller vouches for both blocks.
        self.chip.call(|driver| unsafe { driver.cuMemcpyDtoDAsync_v2(to, from, bytes, stream) })
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        self.chip.call(|driver| unsafe { driver.cuStreamSynchronize(self.chip.stream) })
    }

    /// It waits for an event, since other threads may keep the stream busy.
    fn wait_while(&self, goes_on: &mut dyn FnMut() -> bool) -> Result<bool> {
        // SAFETY: the event is ours until it is destroyed, and the stream never is.
        unsafe {
            let event = self.chip.call(|driver| {
                answer(|event| driver.cuEventCreate(event, driver::EVENT_DISABLE_TIMING))
            })?;
            let is_done = |driver: &Driver| match driver.cuEventQuery(event) {
                Err(driver::Code::NOT_READY) => Ok(false),
                outcome => outcome.map(|()| true),
            };
            let outcome = (self.chip.call(|driver| driver.cuEventRecord(event, self.chip.stream)))
                .and_then(|()| super::poll(|| self.chip.call(is_done), goes_on));
            self.chip.call(|driver| driver.cuEventDestroy_v2(event)).and(outcome)
        }
    }
}

impl Gpu for Cuda {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&'static self, source: &str, name: &str) -> Result<(Box<dyn Program>, Vec<u8>)> {
        let cubin = self.compiler.cubin(source)?;
        Ok((self.load(&cubin, name)?, cubin))
    }

    fn load(&'static self, binary: &[u8], name: &str) -> Result<Box<dyn Program>> {
        Ok(Box::new(Module::load(&self.chip, binary, name)?))
    }

    fn compiles_in_parallel(&self) -> bool {
        true
    }

    fn new_graph(&'static self) -> Option<Box<dyn LaunchGraph>> {
        Some(Box::new(Graph::new(&self.chip).ok()?))
    }
}
