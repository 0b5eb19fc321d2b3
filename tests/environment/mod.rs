//! What the variables ask of the tests, and child processes that find the same devices.
#![allow(dead_code, unused_imports, reason = "each test program uses its own part")]

mod children;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{self, Write};
use std::ops::Range;
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::{env, thread};

pub use children::{Children, alone, passed};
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

/// The devices that compile generated source. If there is none, it says that the test is skipped.
pub fn gpus() -> Vec<Device> {
    let gpus = Vec::from_iter(devices().into_iter().filter(|&device| device != Device::cpu()));
    if gpus.is_empty() {
        skip("it needs a CUDA or OpenCL device");
    }
    gpus
}

/// Says once that some or all of this test did not run. It writes past the harness, which would hide the
/// output of a test that passes.
pub fn skip(reason: impl Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = format!("skipped {}: {reason}\n", thread::current().name().unwrap_or("a test"));
    if SAID.lock().unwrap().insert(line.clone()) {
        io::stderr().write_all(line.as_bytes()).unwrap();
    }
}

/// Those that `NDEXPR_TEST_SEEDS` names, or else the first `count`.
pub fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = env::var("NDEXPR_TEST_SEEDS") else { return 0..count };
    let (from, to) = range.split_once("..").expect("NDEXPR_TEST_SEEDS is from..to");
    from.parse().unwrap()..to.parse().unwrap()
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(ENVIRONMENT.clone());
    command
}
