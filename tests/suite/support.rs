//! What many tests share.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};

use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::environment;
pub use crate::environment::{Children, alone, devices, gpus, passed, skip};

pub const MIB: usize = 1 << 20;

/// On a device that lacks `f64` or wide atomics, the test ends where it first needs them.
pub fn on_every_device(test: impl Fn(&Device) -> ndexpr::Result<()>) {
    for device in devices() {
        println!("on {device:?}");
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| test(&device).unwrap())) {
            let lacks = |message: &&String| message.contains(&format!("{device:?} has no "));
            match panic.downcast_ref().filter(lacks) {
                Some(_) => skip(format_args!("the rest of it needs what {device} lacks")),
                None => resume_unwind(panic),
            }
        }
    }
}

/// OpenCL lets a device do without `f64`.
pub fn has_f64(dev: &Device) -> bool {
    match (stored(dev, &[1.0_f64]) + 1.0).eval() {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            skip(format_args!("its cases in f64, which {dev} lacks"));
            false
        }
        outcome => outcome.map(|_| true).unwrap(),
    }
}

/// OpenCL lets a device flush those of `f32` to zero.
pub fn keeps_subnormals(dev: &Device) -> bool {
    claims(dev, cl3::device::CL_FP_DENORM)
}

/// OpenCL lets a device leave `mul_add` to its library, and Mesa's gives some zeros the wrong sign.
pub fn fuses_in_hardware(dev: &Device) -> bool {
    claims(dev, cl3::device::CL_FP_FMA)
}

/// Whether the device claims this of its `f32` arithmetic. Only an OpenCL one may not.
fn claims(dev: &Device, ability: u64) -> bool {
    opencl_fact(dev, cl3::device::CL_DEVICE_SINGLE_FP_CONFIG)
        .is_none_or(|abilities| u64::from(abilities) & ability != 0)
}

fn opencl_fact(dev: &Device, fact: u32) -> Option<cl3::info_type::InfoType> {
    use cl3::device::{CL_DEVICE_NAME, CL_DEVICE_TYPE_ALL, get_device_ids, get_device_info};
    dev.to_string().starts_with("opencl").then(|| {
        let platforms = cl3::platform::get_platform_ids().unwrap().into_iter();
        let mut ids = platforms
            .flat_map(|platform| get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default());
        let id = ids
            .find(|&id| String::from(get_device_info(id, CL_DEVICE_NAME).unwrap()) == dev.model());
        get_device_info(id.unwrap(), fact).unwrap()
    })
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
    let mut indices =
        (here.line()..=here.line() + 1).map(|line| format!("{message} ({}:{line})", here.file()));
    assert!(indices.any(|expected| error.to_string() == expected), "{error}");
    assert_eq!(error.kind(), kind);
}

/// The sum of a power of two of terms. It stays one expression, where a loop would be cut as it ran.
pub fn sum_in_pairs<T: ndexpr::Numeric>(mut terms: Vec<Array<T>>) -> Array<T> {
    while terms.len() > 1 {
        terms = terms.chunks(2).map(|pair| &pair[0] + &pair[1]).collect();
    }
    terms.remove(0)
}
