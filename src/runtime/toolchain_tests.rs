//! Checks that need NVRTC or an OpenCL device, but no GPU. `.ci/run` installs both and runs them.

use std::path::PathBuf;
use std::{env, fs};

use rayon::prelude::*;

use crate::backend::Gpu;
use crate::backend::cuda::nvrtc::Nvrtc;
use crate::backend::opencl::OpenCl;
use crate::codegen::Target;
use crate::{Array, Device, ErrorKind};

/// Dialects differ only in their preludes, so the sources that the suite left in the cache on an
/// OpenCL device are also all of its CUDA kernels.
#[test]
#[ignore = "needs NVRTC, and the suite's cache in NDEXPR_CACHE_DIR"]
fn nvrtc_compiles_every_kernel_of_the_suite() {
    let folder = PathBuf::from(env::var_os("NDEXPR_CACHE_DIR").unwrap()).join("kernels");
    let files = fs::read_dir(folder)
        .unwrap()
        .flat_map(|shard| fs::read_dir(shard.unwrap().path()).unwrap());
    let paths = files.map(|file| file.unwrap().path());
    let sources: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|end| end == "cl")).collect();
    assert!(sources.len() > 100, "only {} kernels: run the suite first", sources.len());

    let compilers = [(7, 5), (9, 0)].map(|capability| Nvrtc::new(capability).unwrap());
    sources.par_iter().enumerate().for_each(|(place, path)| {
        let opencl = fs::read_to_string(path).unwrap();
        let cuda = Target::Cuda.prelude().to_owned()
            + opencl.strip_prefix(Target::OpenCl.prelude()).unwrap();
        if let Err(error) = compilers[usize::from(place % 8 != 0)].cubin(&cuda) {
            panic!("{}: {error}", path.display());
        }
    });
}

/// The one schedule that only NVIDIA's devices take.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_a_chained_scan() {
    let counts = Array::<i64>::arange(&Device::cpu(), 1 << 20);
    let source = (counts.cumsum(0).cast::<f32>().cumprod(0)).source(Target::Cuda).unwrap();
    assert_eq!(source.matches("#define CHAINED 1").count(), 2);
    Nvrtc::new((7, 5)).unwrap().cubin(&source).unwrap();
}

#[test]
#[ignore = "needs NVRTC and an OpenCL device"]
fn a_compile_error_carries_its_log() {
    let source = "int broken(void) { return no_such_name; }";
    let opencl = Box::leak(Box::new(OpenCl::open(0).unwrap()));
    let errors =
        [Nvrtc::new((9, 0)).unwrap().cubin(source).err(), opencl.compile(source, "broken").err()];
    for error in errors.map(Option::unwrap) {
        assert_eq!(error.kind(), ErrorKind::Compile);
        assert!(error.to_string().contains("no_such_name"), "{error}");
    }
}
