//! A kernel loaded into a CUDA context.

use std::ffi::{CString, c_void};

use cudarc::driver::{result as api, sys};
use smallvec::SmallVec;

use super::{Cuda, in_context};
use crate::backend::{Argument, Program};
use crate::error::{Result, error};

pub struct Module {
    device: &'static Cuda,
    module: sys::CUmodule,
    function: sys::CUfunction,
}

// SAFETY: modules and functions are immutable once loaded, and the driver API is thread-safe.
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
            Ok(Self { device, module, function })
        })
    }
}

impl Program for Module {
    unsafe fn launch(
        &self,
        threads: usize,
        group_size: usize,
        arguments: &[Argument],
    ) -> Result<()> {
        let blocks = i32::try_from(threads.div_ceil(group_size))
            .map_err(|_| error!(Unsupported, "{threads} threads exceed a CUDA grid"))?;
        let mut pointers = SmallVec::<[*mut c_void; 16]>::new();
        for argument in arguments {
            pointers.push((&raw const argument.bits).cast_mut().cast());
        }
        let (grid, block) = ((blocks as u32, 1, 1), (group_size as u32, 1, 1));
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        in_context(self.device.context, || unsafe {
            api::launch_kernel(self.function, grid, block, 0, self.device.stream, &mut pointers)
        })
    }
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
