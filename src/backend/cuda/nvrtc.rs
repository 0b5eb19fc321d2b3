//! NVIDIA's run-time compiler, which needs no GPU.

use std::ffi::{CStr, CString};

use cudarc::nvrtc::result::{self as api, NvrtcError};
use cudarc::nvrtc::sys;

use crate::error::{Result, error};

pub const ADVICE: &str = "install the NVRTC of a CUDA release that supports both the GPU and its \
    driver (from the CUDA toolkit, or `pip install nvidia-cuda-nvrtc`), and put its `lib` folder \
    on the library path";

pub struct Nvrtc {
    options: Vec<String>,
    version: (i32, i32),
}

impl Nvrtc {
    /// A compiler for chips of this compute capability.
    pub fn new((major, minor): (i32, i32)) -> Result<Self> {
        // SAFETY: this loads NVIDIA's library, whose initialisers we must trust to use it at all.
        if !unsafe { sys::is_culib_present() } {
            return Err(error!(Unavailable, "the NVRTC library was not found"));
        }
        let mut version = (0, 0);
        // SAFETY: both pointers are to live integers.
        unsafe { sys::nvrtcVersion(&mut version.0, &mut version.1) }.result().map_err(failure)?;
        if version.0 < 12 {
            return Err(error!(
                Unavailable,
                "NVRTC {}.{} is older than 12.0", version.0, version.1
            ));
        }
        // Hopper's own instructions are for its own target only.
        let own = if (major, minor) == (9, 0) { "a" } else { "" };
        let mut options =
            vec![format!("--gpu-architecture=sm_{major}{minor}{own}"), "--fmad=false".into()];
        if version >= (12, 4) {
            // Leaves out textures and the device runtime, which saves a tenth of a small kernel's time.
            options.push("--minimal".into());
        }
        Ok(Self { options, version })
    }

    pub fn identity(&self) -> String {
        format!("NVRTC {}.{} {}", self.version.0, self.version.1, self.options.join(" "))
    }

    /// Machine code, so that the driver has nothing left to compile.
    pub fn cubin(&self, source: &str) -> Result<Vec<u8>> {
        let source = CString::new(source).expect("generated source holds no NUL");
        let program = api::create_program(&source, Some(c"ndexpr.cu")).map_err(failure)?;
        // SAFETY: the program is live until it is destroyed here, and `source` outlives it.
        unsafe {
            let cubin = self.build(program);
            let _ = api::destroy_program(program);
            cubin
        }
    }

    /// # Safety
    /// `program` is live.
    unsafe fn build(&self, program: sys::nvrtcProgram) -> Result<Vec<u8>> {
        // SAFETY: the log ends in a NUL, and the cubin's buffer has the size that NVRTC asks for.
        unsafe {
            if let Err(NvrtcError(code)) = api::compile_program(program, &self.options) {
                let log = api::get_program_log(program).map_err(failure)?;
                let log = CStr::from_ptr(log.as_ptr()).to_string_lossy();
                return Err(error!(Compile, "NVRTC failed with {code:?}:\n{}", log.trim_end()));
            }
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result().map_err(failure)?;
            let mut cubin = vec![0_u8; size];
            sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().map_err(failure)?;
            Ok(cubin)
        }
    }
}

fn failure(NvrtcError(code): NvrtcError) -> crate::Error {
    error!(Compile, "NVRTC failed with {code:?}")
}
