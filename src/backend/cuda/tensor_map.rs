//! Encodes tensor maps, which describe matrices to Hopper's copy engine (TMA).

use super::bindings::answer;
use super::driver::{Code, CuTensorMap, Driver};
use crate::backend::Handle;
use crate::ir::DType;
use crate::schedule::TensorMap;

/// A map's third axis says where a matrix starts, in steps of this many bytes, so that one map
/// serves any layout of a batch. NVIDIA's manual says that no stride may be shorter than the one
/// before it, but its drivers accept this. If a driver refuses, matrix products do without tensor
/// maps.
const START_BYTES: u64 = 16;
const STARTS: u64 = 1 << 31;

// The members that we use of the enums in NVIDIA's `cuda.h`.
const UINT16: i32 = 1;
const TFLOAT32: i32 = 11;
const NO_INTERLEAVE: i32 = 0;
const SWIZZLE_32B: i32 = 1;
const SWIZZLE_64B: i32 = 2;
const SWIZZLE_128B: i32 = 3;
const L2_PROMOTION_128B: i32 = 2;
const ZERO_FILL: i32 = 0;

/// Encodes a map of `block`, outside which elements read as zero. A context must be current.
pub fn encode(driver: &Driver, tensor_map: &TensorMap, block: Handle) -> Result<CuTensorMap, Code> {
    let TensorMap { dtype, lengths: [length, height], pitch, strip: [across, down], .. } =
        *tensor_map;
    // The engine rounds an `f32`, where `wgmma` would truncate it.
    let data_type = if dtype == DType::F32 { TFLOAT32 } else { UINT16 };
    let swizzle = match across * dtype.size() {
        32 => SWIZZLE_32B,
        64 => SWIZZLE_64B,
        _ => SWIZZLE_128B,
    };
    let lengths = [length as u64, height as u64, STARTS];
    let strides = [(pitch * dtype.size()) as u64, START_BYTES];
    let (strip, steps) = ([across as u32, down as u32, 1], [1; 3]);
    // SAFETY: each array is as long as three axes need, and the driver fills the map if it succeeds.
    unsafe {
        answer(|map| {
            driver.cuTensorMapEncodeTiled(
                map,
                data_type,
                3,
                block.0 as u64,
                lengths.as_ptr(),
                strides.as_ptr(),
                strip.as_ptr(),
                steps.as_ptr(),
                NO_INTERLEAVE,
                swizzle,
                L2_PROMOTION_128B,
                ZERO_FILL,
            )
        })
    }
}
