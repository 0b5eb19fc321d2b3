//! A GPU that is present but unusable, played by a stand-in driver that `rustc` builds here.
#![cfg(target_os = "linux")]

use std::env;
use std::process::Command;

use ndexpr::prelude::*;

/// A driver for one GPU, on which no kernel loads. `INIT` is the code that starting it returns.
const DRIVER: &str = r#"
    macro_rules! calls {
        ($($name:ident($($out:ident: $T:ty = $value:expr)?) $code:expr;)+) => {$(
            #[no_mangle]
            unsafe extern "C" fn $name($($out: *mut $T)?) -> u32 { $(*$out = $value;)? $code }
        )+};
    }
    calls! {
        cuInit() std::env::var("INIT").unwrap().parse().unwrap();
        cuDeviceGetCount(out: i32 = 1) 0;
        cuDeviceGet(out: i32 = 0) 0;
        cuDeviceGetName(out: [u8; 9] = *b"Mock GPU\0") 0;
        cuDeviceGetAttribute(out: i32 = 1) 0;
        cuDevicePrimaryCtxRetain(out: usize = 8) 0;
        cuDeviceTotalMem_v2(out: usize = 1 << 30) 0;
        cuCtxGetCurrent(out: usize = 8) 0;
        cuStreamCreate(out: usize = 8) 0;
    }
"#;

#[test]
fn the_user_is_told_why_and_gets_the_cpu() {
    if env::var_os("INIT").is_some() {
        assert_eq!(Device::auto().unwrap(), Device::cpu());
        assert_eq!(Device::all(), [Device::cpu()]);
        return println!("asked for: {}", Device::cuda(0).unwrap_err());
    }
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("cuda.rs");
    std::fs::write(&source, DRIVER).unwrap();
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--crate-type=cdylib", "--edition=2021", "--out-dir"])
        .arg(folder.path())
        .arg(source);
    assert!(rustc.status().unwrap().success());

    // NVRTC is either absent, or refuses the mock's ancient chip.
    let no_compiler =
        ["the Mock GPU can't run kernels: ", "NVRTC", "pip install nvidia-cuda-nvrtc"];
    let stale_driver = ["driver did not start", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "reboot"];
    for (init, phrases) in [("0", no_compiler), ("803", stale_driver)] {
        let mut child = Command::new(env::current_exe().unwrap());
        child
            .arg("--nocapture")
            .env("INIT", init)
            .env_remove("NDEXPR_DEVICE")
            .env_remove("OCL_ICD_FILENAMES");
        let output = child
            .env("LD_LIBRARY_PATH", folder.path())
            .env("OCL_ICD_VENDORS", folder.path())
            .output()
            .unwrap();
        let [asked, warned] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{asked}{warned}");
        assert_eq!(warned.matches("ndexpr: skipping a GPU").count(), 1, "{warned}");
        assert!(
            phrases.iter().all(|phrase| asked.contains(phrase) && warned.contains(phrase)),
            "{asked}{warned}"
        );
    }
}
