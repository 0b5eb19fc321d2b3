//! The devices themselves. The GPU back ends know bytes, source and launches, never operations;
//! the CPU back end interprets a kernel.

pub mod cpu;
pub mod cuda;
pub mod opencl;

use std::any::Any;

use smallvec::SmallVec;

use crate::error::Result;
use crate::ir::{Limits, Scalar};
use crate::schedule::TensorGrid;

#[cfg(target_endian = "big")]
compile_error!("ndexpr passes numbers to kernels as little-endian bytes");

/// A back end's own name for a block of its memory: an address or a `cl_mem`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(usize);

impl Handle {
    #[cfg(feature = "dynamic")]
    pub fn at(address: usize) -> Self {
        Self(address)
    }

    /// For a parameter that a launch never uses.
    pub const NULL: Self = Self(0);
}

/// A copy that has been enqueued: its event, where a back end needs one.
#[derive(Default)]
#[must_use]
pub struct Copying(usize);

/// What a device says of itself.
#[derive(Clone)]
pub struct Info {
    pub model: String,
    pub memory_bytes: usize,
    pub limits: Limits,
    /// The compute capability, if the chip is NVIDIA's.
    pub compute_capability: Option<(u32, u32)>,
}

/// Memory and its transfers. A device does all its work in the order asked, so a block may be
/// given to new work while earlier work that uses it is still queued.
pub trait Backend: Any + Send + Sync {
    fn info(&self) -> &Info;

    /// A block that is aligned for the widest access. `bytes` is not zero.
    fn allocate(&self, bytes: usize) -> Result<Handle>;

    /// Ignores errors: it also runs while the process exits.
    ///
    /// # Safety
    /// `block` came from `allocate(bytes)`, or else from a GPU's driver, and is not used again.
    unsafe fn release(&self, block: Handle, bytes: usize);

    /// Allocates pinned host memory, which the device reaches at the full speed of its bus and which
    /// is never freed. `None` if that fails, or if the device shares the host's memory.
    fn pin(&self, bytes: usize) -> Option<Handle>;

    /// Enqueues a copy of `bytes` into the block, from `offset` on.
    ///
    /// # Safety
    /// `block` is live, covers that range and has no other user. `from` is valid for reading `bytes`
    /// until the copy has ended.
    unsafe fn start_upload(
        &self,
        block: Handle,
        offset: usize,
        from: *const u8,
        bytes: usize,
    ) -> Result<Copying>;

    /// Enqueues a copy of `bytes` out of the block, from `offset` on.
    ///
    /// # Safety
    /// `block` is live and covers that range. `to` is valid for writing `bytes` until the copy has
    /// ended.
    unsafe fn start_download(
        &self,
        block: Handle,
        offset: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<Copying>;

    /// Enqueues a copy of the first `bytes` of one block into another.
    ///
    /// # Safety
    /// Both blocks are live and cover `bytes`, which is not zero. `to` has no other user.
    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize) -> Result<()>;

    /// Waits for a copy to or from the host, and returns an error if it failed.
    fn finish(&self, _copy: Copying) -> Result<()> {
        self.synchronize()
    }

    /// Waits for all that has been enqueued.
    fn synchronize(&self) -> Result<()>;

    /// The same, unless `goes_on` returns `false` first. Returns whether the work is done.
    fn wait_while(&self, _goes_on: &mut dyn FnMut() -> bool) -> Result<bool> {
        self.synchronize().map(|()| true)
    }

    /// # Safety
    /// As for `start_upload`, whose copy this waits for.
    unsafe fn upload(&self, block: Handle, data: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the block, and `data` is borrowed until the copy has ended.
        self.finish(unsafe { self.start_upload(block, 0, data.as_ptr(), data.len()) }?)
    }

    /// # Safety
    /// As for `start_download`, whose copy this waits for.
    unsafe fn download(
        &self,
        block: Handle,
        offset: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.finish(unsafe { self.start_download(block, offset, to, bytes) }?)
    }
}

/// Another library's queue on one of our devices. Neither method blocks the host.
#[cfg(any(feature = "cudarc", feature = "cust", feature = "dynamic", feature = "opencl3"))]
pub trait ForeignQueue {
    /// Makes the foreign queue's future work wait for all that we have enqueued so far.
    fn follow_ours(&self) -> Result<()>;

    /// Makes our future work wait for all that the foreign queue has enqueued so far.
    fn precede_ours(&self) -> Result<()>;
}

/// A back end that runs generated source.
pub trait Gpu: Backend {
    /// Everything besides the source that shapes a binary: chip, compiler and options.
    fn identity(&self) -> &str;

    /// Compiles the kernel called `name`. Also returns a binary from which `load` can make it again.
    fn compile(&'static self, source: &str, name: &str) -> Result<(Box<dyn Program>, Vec<u8>)>;

    fn load(&'static self, binary: &[u8], name: &str) -> Result<Box<dyn Program>>;

    /// Whether several threads may compile at once.
    fn compiles_in_parallel(&self) -> bool;

    /// An empty graph, if the driver has graphs.
    fn new_graph(&'static self) -> Option<Box<dyn LaunchGraph>> {
        None
    }
}

pub trait Program: Send + Sync {
    /// The most threads in a group of this kernel, which may be below the device's own limit.
    fn max_group_size(&self) -> usize;

    /// How many groups of this kernel the whole device runs at once, if the driver can tell. The group
    /// size is the one that the kernel was compiled for.
    fn resident_groups(&self, _group_size: usize) -> Option<usize> {
        None
    }

    /// Enqueues the launch, or else makes it the next one of `graph`. If memory runs out, or if the
    /// driver refuses a tensor map or a cluster (`Unsupported`), nothing has been enqueued.
    ///
    /// # Safety
    /// The arguments match the kernel's parameters, and keep its accesses within live blocks. A
    /// `graph` is from this program's back end, and is dropped before the program.
    unsafe fn launch(
        &self,
        launch: &GpuLaunch<'_>,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()>;
}

pub struct GpuLaunch<'a> {
    /// The least number of threads.
    pub threads: usize,
    pub group_size: usize,
    pub arguments: &'a [Argument],
    /// Whether the kernel may start while the one before it runs. It must then await earlier launches
    /// before it touches memory, and have no `restrict` pointer, whose loads a compiler may move
    /// ahead of that wait.
    pub starts_early: bool,
    /// For a matrix product on CUDA's tensor cores, whose tensor maps point into the bindings.
    pub tensor: Option<(&'a TensorGrid, &'a Bindings)>,
}

/// A sequence of launches that the driver enqueues in one call. The same sequence can be given to it
/// again with other arguments, which is quicker than making a new graph.
pub trait LaunchGraph: Any + Send {
    /// Ends the sequence. After any error in giving or ending one, the graph is fit only to be dropped.
    fn end(&mut self) -> Result<()>;

    /// Enqueues all the launches, or none.
    ///
    /// # Safety
    /// The sequence has ended, and each launch's promise still holds.
    unsafe fn launch(&mut self) -> Result<()>;
}

impl<'a> GpuLaunch<'a> {
    pub fn new(threads: usize, group_size: usize, arguments: &'a [Argument]) -> Self {
        Self { threads, group_size, arguments, starts_early: false, tensor: None }
    }
}

/// A kernel argument, as the low `bytes` of `bits`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Argument {
    bits: u64,
    bytes: usize,
}

impl From<Handle> for Argument {
    fn from(block: Handle) -> Self {
        Self { bits: block.0 as u64, bytes: size_of::<Handle>() }
    }
}

impl From<Scalar> for Argument {
    fn from(number: Scalar) -> Self {
        Self { bits: number.bits, bytes: number.dtype.size() }
    }
}

/// What fills a kernel's slots for one launch.
#[derive(Clone, Default)]
pub struct Bindings {
    pub outputs: SmallVec<[Handle; 4]>,
    pub inputs: SmallVec<[Handle; 8]>,
    pub numbers: SmallVec<[Scalar; 4]>,
    /// For a kernel that checks indices, two `u64`: the tag of a bad index or else 0, and the index.
    pub fault: Option<Handle>,
    /// For a split reduction or a split-K matmul, a buffer for the partial results of the splits.
    /// A matmul on the tensor cores also keeps its packed operands here.
    pub partials: Option<Handle>,
}

/// Returns whether `is_done` became true before `goes_on` became false.
fn poll(
    mut is_done: impl FnMut() -> Result<bool>,
    goes_on: &mut dyn FnMut() -> bool,
) -> Result<bool> {
    while !is_done()? {
        if !goes_on() {
            return Ok(false);
        }
    }
    Ok(true)
}
