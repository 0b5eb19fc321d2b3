//! The part of CUDA's driver API that we use. Names and numbers are those of NVIDIA's `cuda.h`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fmt;
use std::sync::LazyLock;

use super::bindings::{answer, bindings};
use crate::error::{Error, error};

pub type Context = *mut c_void;
pub type Stream = *mut c_void;
pub type Module = *mut c_void;
pub type Function = *mut c_void;
pub type Graph = *mut c_void;
pub type GraphNode = *mut c_void;
pub type GraphExec = *mut c_void;
pub type DeviceAddress = u64;

/// A driver error code. It is not an enum, since each new driver adds codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code(c_int);

impl Code {
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const NO_DEVICE: Self = Self(100);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
}

pub const MULTIPROCESSOR_COUNT: c_int = 16;
pub const L2_CACHE_SIZE: c_int = 38;
pub const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub const COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
pub const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;

#[repr(C, align(128))]
pub struct CuTensorMap([u64; 16]);

#[repr(C)]
pub struct CuLaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: Stream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// A `CUDA_KERNEL_NODE_PARAMS_v2`. The last two fields are for a kernel that has no `function`.
#[repr(C)]
pub struct KernelNode {
    pub function: Function,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub arguments: *mut *mut c_void,
    pub extra: *mut *mut c_void,
    pub kernel: *mut c_void,
    pub context: Context,
}

/// A `CUgraphEdgeData`: the two ports, the type, and zeros.
#[repr(C)]
pub struct Edge([u8; 8]);

impl Edge {
    /// Lets a kernel start while the one before it still runs.
    pub const PROGRAMMATIC: Self = Self([1, 0, 1, 0, 0, 0, 0, 0]);
}

/// A `CUlaunchAttribute`. `value` is a union of 64 bytes, of which we use only the leading words.
#[repr(C, align(8))]
pub struct LaunchAttribute {
    pub id: c_int,
    padding: c_int,
    pub value: [c_uint; 16],
}

impl LaunchAttribute {
    pub fn cluster_of(groups: c_uint) -> Self {
        Self::new(4, &[groups, 1, 1])
    }

    /// Lets a launch start while the one before it still runs.
    pub fn programmatic_serialization() -> Self {
        Self::new(6, &[1])
    }

    fn new(id: c_int, words: &[c_uint]) -> Self {
        let mut value = [0; 16];
        value[..words.len()].copy_from_slice(words);
        Self { id, padding: 0, value }
    }
}

bindings! {
    Driver, Code, missing Code::NOT_FOUND.0;
    cuInit(flags: c_uint);
    cuGetErrorName(code: c_int, name: *mut *const c_char);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut c_int, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, capacity: c_int, device: c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
    cuDevicePrimaryCtxRetain(context: *mut Context, device: c_int);
    cuCtxGetCurrent(context: *mut Context);
    cuCtxSetCurrent(context: Context);
    cuStreamCreate(stream: *mut Stream, flags: c_uint);
    cuStreamSynchronize(stream: Stream);
    cuMemAlloc_v2(address: *mut DeviceAddress, bytes: usize);
    cuMemFree_v2(address: DeviceAddress);
    cuMemHostAlloc(address: *mut *mut u8, bytes: usize, flags: c_uint);
    cuMemcpyHtoDAsync_v2(to: DeviceAddress, from: *const u8, bytes: usize, stream: Stream);
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: DeviceAddress, bytes: usize, stream: Stream);
    cuMemcpyDtoDAsync_v2(to: DeviceAddress, from: DeviceAddress, bytes: usize, stream: Stream);
    cuModuleLoadData(module: *mut Module, image: *const u8);
    cuModuleGetFunction(function: *mut Function, module: Module, name: *const c_char);
    cuModuleUnload(module: Module);
    cuFuncSetAttribute(function: Function, attribute: c_int, value: c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(
        count: *mut c_int, function: Function, group_size: c_int, local_bytes: usize
    );
    cuOccupancyMaxActiveClusters(count: *mut c_int, function: Function, config: *const CuLaunchConfig);
    cuLaunchKernelEx(
        config: *const CuLaunchConfig, function: Function, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuGraphCreate(graph: *mut Graph, flags: c_uint);
    cuGraphDestroy(graph: Graph);
    cuGraphAddKernelNode_v2(
        node: *mut GraphNode, graph: Graph, after: *const GraphNode, count: usize, kernel: *const KernelNode
    );
    cuGraphAddDependencies(graph: Graph, from: *const GraphNode, to: *const GraphNode, count: usize);
    cuGraphAddDependencies_v2(
        graph: Graph, from: *const GraphNode, to: *const GraphNode, edges: *const Edge, count: usize
    );
    cuGraphKernelNodeSetAttribute(node: GraphNode, id: c_int, value: *const c_uint);
    cuGraphInstantiateWithFlags(executable: *mut GraphExec, graph: Graph, flags: u64);
    cuGraphExecKernelNodeSetParams_v2(executable: GraphExec, node: GraphNode, kernel: *const KernelNode);
    cuGraphExecDestroy(executable: GraphExec);
    cuGraphLaunch(executable: GraphExec, stream: Stream);
    cuTensorMapEncodeTiled(
        map: *mut CuTensorMap, data_type: c_int, rank: c_uint, start: DeviceAddress, lengths: *const u64,
        strides: *const u64, box_lengths: *const c_uint, steps: *const c_uint, interleave: c_int,
        swizzle: c_int, promotion: c_int, fill: c_int
    );
    cuEventCreate(event: *mut *mut c_void, flags: c_uint);
    cuEventRecord(event: *mut c_void, stream: Stream);
    cuEventQuery(event: *mut c_void);
    cuEventDestroy_v2(event: *mut c_void);
    #[cfg(any(feature = "cudarc", feature = "cust", feature = "dynamic"))]
    cuStreamWaitEvent(stream: Stream, event: *mut c_void, flags: c_uint);
    #[cfg(feature = "dynamic")]
    cuCtxSynchronize();
    #[cfg(feature = "cust")]
    cuStreamGetCtx(stream: Stream, context: *mut Context);
    #[cfg(feature = "cust")]
    cuCtxGetDevice(device: *mut c_int);
    #[cfg(feature = "cust")]
    cuPointerGetAttributes(count: c_uint, attributes: *const c_int, values: *mut *mut c_void, address: DeviceAddress);
}

impl Driver {
    /// The loaded driver, or `None` on a machine that lacks it.
    pub fn get() -> Option<&'static Self> {
        static DRIVER: LazyLock<Option<Driver>> = LazyLock::new(|| {
            let names: &[&str] =
                if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };
            names.iter().find_map(|name| Driver::load(name.as_ref()))
        });
        DRIVER.as_ref()
    }
}

/// Shows the driver's name for the code, or else its number.
impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: a name that the driver gives is a static C string.
        let name = Driver::get().and_then(|driver| unsafe {
            answer(|name| driver.cuGetErrorName(self.0, name)).ok().map(|name| CStr::from_ptr(name))
        });
        match name {
            Some(name) => f.write_str(&name.to_string_lossy()),
            None => write!(f, "error {}", self.0),
        }
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        match code {
            Code::OUT_OF_MEMORY => error!(OutOfMemory, "the GPU's memory is full"),
            _ => error!(DeviceFault, "the CUDA driver reported {code}"),
        }
    }
}

#[test]
fn the_structs_have_the_sizes_in_nvidias_header() {
    let sizes =
        [size_of::<LaunchAttribute>(), size_of::<CuLaunchConfig>(), size_of::<CuTensorMap>()];
    assert_eq!(sizes, [72, 56, 128]);
    assert_eq!([size_of::<KernelNode>(), size_of::<Edge>()], [72, 8]);
}
