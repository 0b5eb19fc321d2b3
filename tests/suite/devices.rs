//! Naming, finding and opening devices.

use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::support::{Children, alone, devices, on_every_device, passed};

#[test]
fn a_name_opens_the_same_device_again() {
    on_every_device(|dev| {
        assert_eq!(&dev.to_string().parse::<Device>()?, dev);
        assert_eq!(&format!(" {} ", dev.to_string().to_uppercase()).parse::<Device>()?, dev);
        assert!(Device::all().contains(dev));
        dev.synchronize()
    });
}

#[test]
fn bad_names_and_absent_devices_are_told_apart() {
    for name in ["", "gpu", "cuda:", "cuda:-1", "cpu:1", "opencl:0:0"] {
        let error = name.parse::<Device>().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert_eq!(
            error.to_string(),
            format!("{name:?} is not a device: write cpu, cuda:N or opencl:N")
        );
    }
    let absent = 99 + devices().len();
    for (error, name) in [(Device::cuda(absent), "cuda"), (Device::opencl(absent), "opencl")] {
        let error = error.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert!(error.to_string().contains(&format!("there is no {name}:{absent}")), "{error}");
    }
}

fn report_choice() {
    match Device::auto() {
        Ok(dev) => println!("[{dev} gives {}]", Array::<f32>::arange(&dev, 3) * 2.0),
        Err(error) => println!("[{error}]"),
    }
}

#[test]
fn the_environment_chooses_the_device() {
    let Some(children) = Children::running(report_choice) else { return };
    let run = |name: &str| passed(children.command().env("NDEXPR_DEVICE", name).spawn());
    on_every_device(|dev| {
        assert!(run(&dev.to_string()).contains(&format!("[{dev} gives [0, 2, 4]]")));
        Ok(())
    });
    assert!(run("tpu").contains("[Device::auto: NDEXPR_DEVICE: \"tpu\" is not a device"));
    assert!(run("cuda:99").contains("NDEXPR_DEVICE: there is no cuda:99"));
}

#[test]
fn without_any_gpu_the_cpu_is_chosen_quietly() {
    let Some(children) = Children::running(report_choice) else { return };
    let no_vendors = tempfile::tempdir().unwrap();
    let mut command = children.command();
    command.env("NDEXPR_DEVICE", "").env("CUDA_VISIBLE_DEVICES", "");
    command.env("OCL_ICD_VENDORS", no_vendors.path()).env_remove("OCL_ICD_FILENAMES");
    let output = passed(command.spawn());
    assert!(output.contains("[cpu gives [0, 2, 4]]") && !output.contains("ndexpr:"), "{output}");
}

#[test]
#[cfg(unix)]
fn a_forked_child_gets_its_result_or_an_error_and_never_hangs() {
    alone(|| {
        on_every_device(|dev| {
            let ones = Array::<f32>::ones(dev, [1 << 20]).eval()?;
            let works = ones.sum().item()? == 1_048_576.0;
            let mut status = 0;
            // SAFETY: no other thread of this process is in the library, and the child never returns.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(20);
                    let outcomes =
                        [ones.sum().item(), ones.max().item().map(|one| one * 1_048_576.0)];
                    let is_right = |outcome: &ndexpr::Result<f32>| match outcome {
                        Ok(sum) => *sum == 1_048_576.0,
                        Err(_) => *dev != Device::cpu(),
                    };
                    drop(ones);
                    libc::_exit(i32::from(!outcomes.iter().all(is_right)));
                }
                libc::waitpid(child, &mut status, 0);
            }
            assert!(works && status == 0, "the child's status is {status}");
            Ok(())
        });
    });
}
