//! The devices under test, and child processes that find the same ones.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::sync::LazyLock;

use ndexpr::Device;

/// As it was before OpenCL started. Some loaders cut `OCL_ICD_FILENAMES` short in place, and a
/// child would then find other devices.
static ENVIRONMENT: LazyLock<Vec<(OsString, OsString)>> =
    LazyLock::new(|| env::vars_os().collect());

/// A listed device that can't be opened fails the test.
pub fn devices() -> Vec<Device> {
    LazyLock::force(&ENVIRONMENT);
    let devices = match env::var("NDEXPR_TEST_DEVICES") {
        Ok(names) => names.split(',').map(|name| name.parse().unwrap()).collect(),
        Err(_) => Device::all(),
    };
    if let Ok(of_parent) = env::var("NDEXPR_TEST_PARENT") {
        assert_eq!(format!("{devices:?}"), of_parent);
    }
    devices
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(ENVIRONMENT.clone());
    command
}
