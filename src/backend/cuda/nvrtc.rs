//! NVIDIA's run-time compiler, which needs no GPU.

use std::collections::HashSet;
use std::env;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr;

use super::bindings::{answer, bindings};
use crate::error::{Error, Result, error};

pub const ADVICE: &str = "install the NVRTC of a CUDA release that supports both the GPU and its \
    driver (from the CUDA toolkit, or `pip install nvidia-cuda-nvrtc`), and put its `lib` folder \
    on the library path";

const FILE_NAMES: &[&str] = match cfg!(windows) {
    true => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
    false => &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"],
};

type Program = *mut c_void;

pub struct Code(c_int);

const INTERNAL_ERROR: c_int = 11;

bindings! {
    Library, Code, missing INTERNAL_ERROR;
    nvrtcVersion(major: *mut c_int, minor: *mut c_int);
    nvrtcCreateProgram(
        program: *mut Program, source: *const c_char, name: *const c_char, header_count: c_int,
        headers: *const *const c_char, header_names: *const *const c_char
    );
    nvrtcCompileProgram(program: Program, option_count: c_int, options: *const *const c_char);
    nvrtcGetProgramLogSize(program: Program, bytes: *mut usize);
    nvrtcGetProgramLog(program: Program, log: *mut u8);
    nvrtcGetCUBINSize(program: Program, bytes: *mut usize);
    nvrtcGetCUBIN(program: Program, cubin: *mut u8);
    nvrtcDestroyProgram(program: *mut Program);
}

pub struct Nvrtc {
    library: Library,
    options: Vec<CString>,
    version: (c_int, c_int),
}

impl Nvrtc {
    /// A compiler for chips of this compute capability from each release that is installed, in the
    /// order of the library path. Each is loaded only when it is asked for.
    pub fn installed(capability: (u32, u32)) -> impl Iterator<Item = Result<Self>> {
        let mut seen = HashSet::new();
        let libraries = files().into_iter().filter_map(|file| Library::load(file.as_os_str()));
        // Several names may lead to one file, which is then loaded at one address.
        let distinct = libraries.filter(move |library| {
            let address = library.nvrtcVersion.map(|function| function as usize);
            seen.insert(address)
        });
        distinct.map(move |library| Self::new(library, capability))
    }

    fn new(library: Library, (major, minor): (u32, u32)) -> Result<Self> {
        let mut version = (0, 0);
        // SAFETY: both pointers are to live integers.
        unsafe { library.nvrtcVersion(&mut version.0, &mut version.1) }?;
        if version.0 < 12 {
            return Err(error!(
                Unavailable,
                "NVRTC {}.{} is older than 12.0", version.0, version.1
            ));
        }
        // Hopper-only instructions need the target `sm_90a`.
        let own = if (major, minor) == (9, 0) { "a" } else { "" };
        let target = CString::new(format!("--gpu-architecture=sm_{major}{minor}{own}"));
        let mut options = vec![target.expect("it holds no NUL"), c"--fmad=false".into()];
        if version >= (12, 4) {
            // Leaves out textures and the device runtime, which saves a tenth of a small kernel's time.
            options.push(c"--minimal".into());
        }
        Ok(Self { library, options, version })
    }

    pub fn name(&self) -> String {
        format!("NVRTC {}.{}", self.version.0, self.version.1)
    }

    pub fn identity(&self) -> String {
        format!("{} {:?}", self.name(), self.options)
    }

    /// Compiles to machine code rather than PTX, so that the driver has nothing left to compile.
    pub fn cubin(&self, source: &str) -> Result<Vec<u8>> {
        let source = CString::new(source).expect("generated source holds no NUL");
        let (library, name, none) = (&self.library, c"ndexpr.cu".as_ptr(), ptr::null());
        // SAFETY: the program is live until it is destroyed here, and `source` outlives it.
        unsafe {
            let mut program = answer(|program| {
                library.nvrtcCreateProgram(program, source.as_ptr(), name, 0, none, none)
            })?;
            let cubin = self.build(program);
            let _ = library.nvrtcDestroyProgram(&mut program);
            cubin
        }
    }

    /// # Safety
    /// `program` is live.
    unsafe fn build(&self, program: Program) -> Result<Vec<u8>> {
        let library = &self.library;
        let options = Vec::from_iter(self.options.iter().map(|option| option.as_ptr()));
        // SAFETY: each buffer has the size that NVRTC asks for.
        unsafe {
            if library
                .nvrtcCompileProgram(program, options.len() as c_int, options.as_ptr())
                .is_err()
            {
                let mut log =
                    vec![0; answer(|bytes| library.nvrtcGetProgramLogSize(program, bytes))?];
                library.nvrtcGetProgramLog(program, log.as_mut_ptr())?;
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                return Err(error!(Compile, "{} failed:\n{}", self.name(), log.trim_end()));
            }
            let mut cubin = vec![0; answer(|bytes| library.nvrtcGetCUBINSize(program, bytes))?];
            library.nvrtcGetCUBIN(program, cubin.as_mut_ptr())?;
            Ok(cubin)
        }
    }
}

/// The files to try, in order: on the library path, in the system's folders, then in the toolkit.
fn files() -> Vec<PathBuf> {
    let library_path = env::var_os(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" });
    let toolkits = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(env::var_os);
    let toolkits = toolkits.map(PathBuf::from).chain([PathBuf::from("/usr/local/cuda")]);
    let within = if cfg!(windows) { ["bin", "bin/x64"] } else { ["lib64", "lib"] };
    let folders = (library_path.iter().flat_map(env::split_paths))
        .chain([PathBuf::new()])
        .chain(toolkits.flat_map(|toolkit| within.map(|folder| toolkit.join(folder))));
    folders.flat_map(|folder| FILE_NAMES.iter().map(move |name| folder.join(name))).collect()
}

impl From<Code> for Error {
    fn from(Code(code): Code) -> Self {
        error!(Compile, "NVRTC failed with error {code}")
    }
}
