//! What many tests share.

use std::ops::Range;
use std::panic::Location;

use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::environment;
pub use crate::environment::{Children, alone, devices, passed};

pub const MIB: usize = 1 << 20;

/// On a device that lacks `f64` or wide atomics, the test ends where it first needs them.
pub fn on_every_device(test: impl Fn(&Device) -> ndexpr::Result<()>) {
    for device in devices() {
        println!("on {device:?}");
        match test(&device) {
            Err(error) if error.to_string().contains(&format!("{device:?} has no ")) => {
                println!("{error}")
            }
            outcome => outcome.unwrap(),
        }
    }
}

/// OpenCL lets a device do without `f64`.
pub fn has_f64(dev: &Device) -> bool {
    match (stored(dev, &[1.0_f64]) + 1.0).eval() {
        Err(error) if error.kind() == ErrorKind::Unsupported => false,
        outcome => outcome.map(|_| true).unwrap(),
    }
}

/// OpenCL lets a device flush those of `f32` to zero.
pub fn keeps_subnormals(dev: &Device) -> bool {
    !dev.to_string().starts_with("opencl")
        || stored(dev, &[f32::MIN_POSITIVE]).mul_add(0.25, f32::from_bits(1)).item().unwrap() != 0.0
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

/// The random programs to run. Unless told, a device that must compile each runs only a `few`.
pub fn seeds(dev: &Device, few: u64) -> Range<u64> {
    environment::seeds(if *dev == Device::cpu() { 4000 } else { few })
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
