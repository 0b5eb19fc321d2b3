//! What many tests share, such as child processes for those that need a process to themselves.

use std::ops::Range;
use std::panic::Location;
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::environment;
pub use crate::environment::devices;

pub const MIB: usize = 1 << 20;

pub fn on_every_device(test: impl Fn(&Device) -> ndexpr::Result<()>) {
    for device in devices() {
        println!("on {device:?}");
        test(&device).unwrap();
    }
}

pub fn stored<T: Element>(device: &Device, data: &[T]) -> Array<T> {
    Array::from_slice(device, [data.len()], data).unwrap()
}

/// A stored array of 0, 1, 2 and so on.
pub fn counting(device: &Device, shape: &[usize]) -> Array<i32> {
    let count = shape.iter().product::<usize>() as i32;
    Array::from_vec(device, shape, Vec::from_iter(0..count)).unwrap()
}

/// A stored array of this many bytes.
pub fn stored_full(device: &Device, bytes: usize, number: f32) -> ndexpr::Result<Array<f32>> {
    Array::full(device, [bytes / 4], number).eval()
}

#[track_caller]
pub fn assert_all<T: Element>(array: &Array<T>, expected: T) {
    let values = array.to_vec().unwrap();
    assert!(!values.is_empty());
    assert_eq!(values.into_iter().find(|value| *value != expected), None, "expected {expected}");
}

/// Runs the calling test again in other processes, where it runs only its `body`.
pub struct Children {
    test: String,
}

impl Children {
    /// `None` in a child, once `body` has run there.
    pub fn running(body: impl FnOnce()) -> Option<Self> {
        if env::var_os("NDEXPR_TEST_PARENT").is_some() {
            body();
            return None;
        }
        // The harness names each test's thread after it.
        Some(Self { test: thread::current().name().unwrap().into() })
    }

    pub fn command(&self) -> Command {
        let mut command = environment::command(env::current_exe().unwrap());
        command.args([&self.test, "--exact", "--nocapture", "--test-threads=1"]);
        command.env("NDEXPR_TEST_PARENT", format!("{:?}", devices()));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

/// Everything that the child printed, once it has passed.
#[track_caller]
pub fn passed(child: std::io::Result<Child>) -> String {
    let output = child.unwrap().wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains(" 1 passed"), "{}\n{text}", output.status);
    text
}

/// For tests that set a memory limit or count allocations, which all threads share.
#[track_caller]
pub fn alone(body: impl FnOnce()) {
    if let Some(children) = Children::running(body) {
        passed(children.command().spawn());
    }
}

/// The random programs to run. Unless told, a device that must compile each runs only a `few`.
pub fn seeds(dev: &Device, few: u64) -> Range<u64> {
    match env::var("NDEXPR_TEST_SEEDS") {
        Ok(range) => {
            let (from, to) = range.split_once("..").expect("NDEXPR_TEST_SEEDS is from..to");
            from.parse().unwrap()..to.parse().unwrap()
        }
        Err(_) => 0..if *dev == Device::cpu() { 4000 } else { few },
    }
}

/// The mistake must have been made within this call's own lines.
#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(
    outcome: ndexpr::Result<T>,
    kind: ErrorKind,
    message: &str,
) {
    let (error, here) = (outcome.unwrap_err(), Location::caller());
    let mut places =
        (here.line()..=here.line() + 1).map(|line| format!("{message} ({}:{line})", here.file()));
    assert!(places.any(|expected| error.to_string() == expected), "{error}");
    assert_eq!(error.kind(), kind);
}
