//! GPUs that are present but hard to use, played by stand-in libraries that `rustc` builds here.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use ndexpr::prelude::*;
use tempfile::TempDir;

/// A folder of stand-ins, and the calling test as a child process that finds only those.
struct Machine {
    folder: TempDir,
    library_path: Vec<PathBuf>,
}

impl Machine {
    /// `None` in the child, once it has said what it finds.
    fn new() -> Option<Self> {
        if env::var_os("INIT").is_some() {
            println!("chosen: {} of {:?}", Device::auto().unwrap(), Device::all());
            println!("asked for: {:?}, {:?}", Device::cuda(0), Device::opencl(0));
            return None;
        }
        Some(Self { folder: tempfile::tempdir().unwrap(), library_path: Vec::new() })
    }

    /// Builds a library in a folder of its own, which goes last on the library path.
    fn install(&mut self, source: &str, file_name: &str, major: &str) -> PathBuf {
        let folder = self.folder.path().join(self.library_path.len().to_string());
        let (source, library) = (Path::new("tests/drivers").join(source), folder.join(file_name));
        fs::create_dir(&folder).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args(["--crate-type=cdylib", "--crate-name=stand_in", "--edition=2021", "-o"]);
        assert!(rustc.arg(&library).arg(source).env("MAJOR", major).status().unwrap().success());
        self.library_path.push(folder);
        library
    }

    /// What the child prints on standard output and on standard error.
    fn run(&self, variables: &[(&str, &str)]) -> [String; 2] {
        let (cache, mut child) =
            (tempfile::tempdir().unwrap(), Command::new(env::current_exe().unwrap()));
        child.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
        child.env_remove("NDEXPR_DEVICE").env_remove("OCL_ICD_FILENAMES").env("INIT", "0");
        child.env("LD_LIBRARY_PATH", env::join_paths(&self.library_path).unwrap());
        child.env("OCL_ICD_VENDORS", cache.path()).env("NDEXPR_CACHE_DIR", cache.path());
        let output = child.envs(variables.iter().copied()).output().unwrap();
        let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{printed:?}");
        printed
    }

    /// The user gets the CPU and is told why, once; and is told again on asking for the GPU.
    fn assert_skips(&self, variables: &[(&str, &str)], phrases: &[&str]) {
        let [printed, warned] = self.run(variables);
        assert!(printed.contains("chosen: cpu of [cpu ("), "{printed}");
        assert_eq!(warned.matches("ndexpr: skipping a GPU").count(), 1, "{warned}");
        assert!(
            phrases.iter().all(|phrase| printed.contains(phrase) && warned.contains(phrase)),
            "{printed}{warned}"
        );
    }
}

#[test]
fn a_driver_that_does_not_start_is_named() {
    let Some(mut machine) = Machine::new() else { return };
    machine.install("cuda.rs", "libcuda.so.1", "");
    machine.assert_skips(
        &[("INIT", "803")],
        &["did not start", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "reboot"],
    );
    // A code that is newer than any header that we know.
    machine.assert_skips(&[("INIT", "1917")], &["did not start (error 1917)"]);
}

#[test]
fn each_nvrtc_is_tried_in_the_order_of_the_path() {
    let Some(mut machine) = Machine::new() else { return };
    machine.install("cuda.rs", "libcuda.so.1", "");
    // Any real NVRTC refuses the mock's ancient chip.
    machine
        .assert_skips(&[], &["the Mock GPU can't run kernels: ", "pip install nvidia-cuda-nvrtc"]);
    machine.install("nvrtc.rs", "libnvrtc.so", "11");
    machine.install("nvrtc.rs", "libnvrtc.so.13", "13");
    machine.assert_skips(&[], &["NVRTC 11.0 is older than 12.0; NVRTC 13.0 failed"]);

    machine.install("nvrtc.rs", "libnvrtc.so.12", "12");
    let [printed, warned] = machine.run(&[]);
    assert!(
        printed.contains("NVRTC 13 compiles\nNVRTC 12 compiles\nchosen: cuda:0")
            && warned.is_empty(),
        "{printed}{warned}"
    );
    machine.assert_skips(&[("IDLE", "")], &["a kernel did not store its result"]);

    machine.library_path.reverse();
    let [printed, _] = machine.run(&[]);
    assert!(
        printed.contains("NVRTC 12 compiles\nchosen: cuda:0") && !printed.contains("NVRTC 13"),
        "{printed}"
    );
}

#[test]
fn an_opencl_gpu_that_compiles_nothing_is_skipped() {
    let Some(mut machine) = Machine::new() else { return };
    let loader = machine.install("opencl.rs", "libOpenCL.so", "");
    let variables = [("OPENCL_DYLIB_PATH", loader.to_str().unwrap()), ("CUDA_VISIBLE_DEVICES", "")];
    machine
        .assert_skips(&variables, &["the Mock CL can't run kernels: ", "CL_BUILD_PROGRAM_FAILURE"]);
}
