//! An open device, its memory, its compiled kernels and its counters.

mod backlog;
mod compile;
mod discovery;
#[cfg(test)]
pub mod flaky;
mod memory;
mod probe;
mod profile;
mod stats;
mod type_map;

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::OnceLock;
use std::{env, fmt, ptr};

use crate::backend::{Backend, Gpu};
use crate::codegen::Target;
use crate::error::{Call, ErrorKind, Result, error};
use crate::ir::{DType, Limits};
use crate::schedule::Predictor;
pub use backlog::Queue;
pub use compile::{Compiled, Executable, Origin};
use discovery::Name;
pub use memory::{Buffer, Headroom, Memory, Owner};
use memory::{PinnedBuffer, Pool};
#[cfg(all(test, feature = "cli"))]
pub use profile::{Profile, SHIPPED};
pub use stats::Stats;
pub use type_map::TypeMap;
#[cfg(feature = "cli")]
pub use {compile::DiskCache, profile::ProfileFile};

/// A GPU or the CPU: where arrays live and kernels run.
///
/// A `Device` is a handle. Opening one device twice gives equal handles, and a device stays open
/// until the process ends.
///
/// ```
/// # use ndexpr::prelude::*;
/// let dev: Device = "cpu".parse()?;
/// assert_eq!(dev, Device::cpu());
/// assert_eq!(dev.to_string(), "cpu");
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Device(&'static Context);

struct Context {
    name: Name,
    /// Counts devices in order of opening.
    number: usize,
    engine: Engine,
    /// The limits that the driver reports, lowered to what the probe kernel showed to work.
    limits: Limits,
    pool: Pool,
    pinned: PinnedBuffer,
    predictor: OnceLock<Predictor>,
    state: TypeMap,
}

#[derive(Clone, Copy)]
pub(crate) enum Engine {
    Cpu(&'static dyn Backend),
    Gpu(&'static dyn Gpu, Target),
}

impl Engine {
    fn backend(self) -> &'static dyn Backend {
        match self {
            Self::Cpu(cpu) => cpu,
            Self::Gpu(gpu, _) => gpu,
        }
    }
}

impl Device {
    fn new(name: Name, number: usize, engine: Engine, limits: Limits) -> Self {
        let fuses = env::var_os("NDEXPR_NO_FUSION").is_none_or(|set| set.is_empty() || set == "0");
        Self(Box::leak(Box::new(Context {
            name,
            number,
            engine,
            limits: Limits { fuses: fuses && limits.fuses, ..limits },
            pool: Pool::new(engine.backend()),
            pinned: PinnedBuffer::default(),
            state: TypeMap::default(),
            predictor: OnceLock::new(),
        })))
    }

    /// What the hardware calls itself, such as `NVIDIA H200`.
    pub fn model(&self) -> &str {
        &self.backend().info().model
    }

    /// Waits for all the work that has been enqueued.
    ///
    /// # Errors
    /// If the driver reports a fault.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.count(|stats| stats.waits += 1);
        Call::to("synchronize")
            .run(|| self.catch_up_on_all().and_then(|()| self.backend().synchronize()))
    }

    /// Like [`synchronize`](Self::synchronize), but calls `goes_on` again and again until the work is done, and gives up
    /// if that returns `false`. The work itself goes on in either case. Returns whether it is done.
    ///
    /// # Errors
    /// If the driver reports a fault.
    #[track_caller]
    pub fn wait_while(&self, mut goes_on: impl FnMut() -> bool) -> Result<bool> {
        Call::to("wait_while")
            .run(|| self.catch_up_on_all().and_then(|()| self.backend().wait_while(&mut goes_on)))
    }

    /// Caps the bytes in use and pooled together. The limit starts at the device's whole memory,
    /// and lowering it never takes away a stored array.
    pub fn set_memory_limit(&self, bytes: usize) {
        self.0.pool.set_limit(bytes);
        self.finish_freeing();
    }

    /// The bytes that the device holds for all threads.
    pub fn memory(&self) -> Memory {
        self.0.pool.memory()
    }

    /// Makes [`Memory::peak`] start again from the bytes that are in use now.
    pub fn reset_peak(&self) {
        self.0.pool.reset_peak();
    }

    /// Counts devices in order of opening.
    pub(crate) fn number(&self) -> usize {
        self.0.number
    }

    /// The one `T` that a layer above keeps for this device, such as its cache of plans.
    #[inline]
    pub(crate) fn state<T: Any + Default + Send + Sync>(&self) -> &'static T {
        self.0.state.get_or_default()
    }

    pub(crate) fn engine(&self) -> Engine {
        self.0.engine
    }

    pub(crate) fn pool(&self) -> &'static Pool {
        &self.0.pool
    }

    pub(crate) fn pinned(&self) -> &'static PinnedBuffer {
        &self.0.pinned
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        self.0.engine.backend()
    }

    pub(crate) fn limits(&self) -> &'static Limits {
        &self.0.limits
    }

    pub(crate) fn expect_f64(&self) -> Result<()> {
        if self.limits().has_f64 {
            Ok(())
        } else {
            Err(error!(Unsupported, "{self:?} has no f64 arithmetic"))
        }
    }

    pub(crate) fn expect_atomics_on(&self, dtype: DType) -> Result<()> {
        if dtype.size() < 8 || self.limits().has_wide_atomics {
            Ok(())
        } else {
            Err(error!(Unsupported, "{self:?} has no atomics on {dtype}"))
        }
    }

    pub(crate) fn allocate(
        &self,
        dtype: DType,
        count: usize,
        headroom: Headroom,
    ) -> Result<Buffer> {
        self.sized(dtype, count, |bytes| {
            let outcome = self.allocate_at_once(bytes, headroom);
            match self.finish_freeing() {
                true => outcome.or_else(|_| self.allocate_at_once(bytes, headroom)),
                false => outcome,
            }
        })
    }

    /// Unlike [`allocate`](Self::allocate), this runs no launch that is held back.
    #[inline(always)]
    pub(crate) fn allocate_at_once(&self, bytes: usize, headroom: Headroom) -> Result<Buffer> {
        self.0.pool.allocate(bytes, headroom, || self.count(|stats| stats.allocations += 1))
    }

    /// Makes a `call` to the driver, which may need memory of its own for code or stacks. If the
    /// driver runs out, releases the pool's idle blocks and calls once more.
    #[inline(always)]
    pub(crate) fn with_idle_memory<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        let mut has_retried = false;
        loop {
            match call() {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && !has_retried => {
                    self.0.pool.release_idle();
                    has_retried = true;
                }
                outcome => return outcome,
            }
        }
    }

    #[cfg(feature = "dynamic")]
    pub(crate) fn borrowed(&self, block: crate::backend::Handle, owner: Owner) -> Buffer {
        self.0.pool.borrowed(block, owner)
    }

    /// Counts `count` elements as in use, for a block that will come from outside the pool.
    pub(crate) fn admit(&self, dtype: DType, count: usize, headroom: Headroom) -> Result<Buffer> {
        self.finish_freeing();
        self.sized(dtype, count, |bytes| self.0.pool.admit(bytes, headroom))
    }

    #[inline(always)]
    fn sized(
        &self,
        dtype: DType,
        count: usize,
        make: impl FnOnce(usize) -> Result<Buffer>,
    ) -> Result<Buffer> {
        let bytes = count as u128 * dtype.size() as u128;
        make(bytes.try_into().unwrap_or(usize::MAX)).map_err(|cause| {
            cause.about(format_args!("{count} × {dtype} ({bytes} bytes) on {self}"))
        })
    }

    /// The device's back end, which must be a `B`. `kind` names that type in the error.
    #[cfg(any(feature = "cudarc", feature = "cust", feature = "dynamic", feature = "opencl3"))]
    pub(crate) fn backend_of<B: Backend>(&self, kind: &str) -> Result<&'static B> {
        let backend: &dyn std::any::Any = self.backend();
        backend.downcast_ref().ok_or_else(|| error!(DeviceMismatch, "{self} is not {kind} device"))
    }
}

// A panic leaves the pool and the caches consistent.
impl UnwindSafe for Device {}
impl RefUnwindSafe for Device {}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.number.hash(state);
    }
}

/// The name that [`str::parse`] takes: `cpu`, `cuda:0` or `opencl:1`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.name.to_string())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.model())
    }
}
