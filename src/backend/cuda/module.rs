//! A kernel loaded into a CUDA context.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::sys::{CUlaunchAttributeID, CUlaunchAttributeValue};
use cudarc::driver::{result as api, sys};
use smallvec::SmallVec;

use super::{Cuda, in_context, tensor_map};
use crate::backend::{Argument, Bindings, Program};
use crate::error::{Result, error};
use crate::schedule::TensorGrid;

pub struct Module {
    device: &'static Cuda,
    module: sys::CUmodule,
    function: sys::CUfunction,
    /// The local memory that a launch may ask for.
    allowed_bytes: AtomicUsize,
}

// SAFETY: the driver API is thread-safe.
unsafe impl Send for Module {}
// SAFETY: as for `Send`.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(device: &'static Cuda, cubin: &[u8], name: &str) -> Result<Self> {
        let name = CString::new(name).expect("kernel names hold no NUL");
        // SAFETY: the image is a whole cubin: NVRTC made it, and the disk cache checks its copy.
        in_context(device.context, || unsafe {
            let module = api::module::load_data(cubin.as_ptr().cast())?;
            let function = api::module::get_function(module, name).inspect_err(|_| {
                let _ = api::module::unload(module);
            })?;
            Ok(Self { device, module, function, allowed_bytes: AtomicUsize::new(0) })
        })
    }

    /// A context must be current. Every launch of one function asks for the same.
    fn allow_local_bytes(&self, bytes: usize) -> Result<(), api::DriverError> {
        if bytes > self.allowed_bytes.load(Ordering::Acquire) {
            let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            unsafe { api::function::set_function_attribute(self.function, most, bytes as i32) }?;
            self.allowed_bytes.store(bytes, Ordering::Release);
        }
        Ok(())
    }
}

impl Program for Module {
    unsafe fn launch(
        &self,
        threads: usize,
        group_size: usize,
        arguments: &[Argument],
    ) -> Result<()> {
        let (grid, block) = ((blocks(threads, group_size)?, 1, 1), (group_size as u32, 1, 1));
        let mut pointers = pointers(arguments);
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        in_context(self.device.context, || unsafe {
            api::launch_kernel(self.function, grid, block, 0, self.device.stream, &mut pointers)
        })
    }

    unsafe fn launch_on_tensor_cores(
        &self,
        [threads, group_size]: [usize; 2],
        arguments: &[Argument],
        grid: &TensorGrid,
        bindings: &Bindings,
    ) -> Result<()> {
        let cores = self.device.info.limits.tensor_cores.expect("a schedule fits its device");
        let mut attributes = SmallVec::<[_; 2]>::new();
        let mut ask =
            |id, value| attributes.push(sys::CUlaunchAttribute { id, pad: [0; 4], value });
        if cores.overlaps_launches {
            let value = CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 };
            ask(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, value);
        }
        if let Some(groups) = grid.cluster {
            let mut value = CUlaunchAttributeValue { pad: [0; 64] };
            (value.clusterDim.x, value.clusterDim.y, value.clusterDim.z) = (groups as u32, 1, 1);
            ask(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, value);
        }
        let config = sys::CUlaunchConfig {
            gridDimX: blocks(threads, group_size)?,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: group_size as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: grid.local_bytes as u32,
            hStream: self.device.stream,
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        in_context(self.device.context, || {
            self.allow_local_bytes(grid.local_bytes)?;
            let mut maps = SmallVec::<[sys::CUtensorMap; 2]>::new();
            for window in &grid.windows {
                let block = window.slot.map(|slot| bindings.inputs[slot]).or(bindings.partials);
                maps.push(tensor_map::encode(
                    window,
                    block.expect("a packed factor has its room"),
                )?);
            }
            let mut pointers = pointers(arguments);
            pointers.extend(maps.iter_mut().map(|map| ptr::from_mut(map).cast()));
            // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
            unsafe {
                sys::cuLaunchKernelEx(
                    &config,
                    self.function,
                    pointers.as_mut_ptr(),
                    ptr::null_mut(),
                )
                .result()
            }
        })
    }
}

fn blocks(threads: usize, group_size: usize) -> Result<u32> {
    let blocks = i32::try_from(threads.div_ceil(group_size));
    Ok(blocks.map_err(|_| error!(Unsupported, "{threads} threads exceed a CUDA grid"))? as u32)
}

fn pointers(arguments: &[Argument]) -> SmallVec<[*mut c_void; 16]> {
    let mut pointers = SmallVec::new();
    for argument in arguments {
        pointers.push((&raw const argument.bits).cast_mut().cast());
    }
    pointers
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: nothing can launch the function again, and queued launches end first.
        let _ = in_context(self.device.context, || unsafe {
            api::stream::synchronize(self.device.stream)?;
            api::module::unload(self.module)
        });
    }
}
