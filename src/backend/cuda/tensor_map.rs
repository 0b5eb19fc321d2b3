//! Describes matrices to Hopper's copy engine.

use std::mem::MaybeUninit;

use cudarc::driver::result::DriverError;
use cudarc::driver::sys::{
    self, CUtensorMap, CUtensorMapDataType, CUtensorMapFloatOOBfill, CUtensorMapInterleave,
    CUtensorMapL2promotion, CUtensorMapSwizzle,
};

use crate::backend::Handle;
use crate::ir::DType;
use crate::schedule::Window;

/// The third axis says where a matrix starts, in steps of this many bytes.
const START_BYTES: u64 = 16;
const STARTS: u64 = 1 << 31;

/// What lies outside the window reads as zero. A context must be current.
pub fn encode(window: &Window, block: Handle) -> Result<CUtensorMap, DriverError> {
    let Window { dtype, lengths: [length, height], pitch, strip: [across, down], .. } = *window;
    let data_type = match dtype {
        // The engine rounds these, where `wgmma` would truncate them.
        DType::F32 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        _ => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
    };
    let swizzle = match across * dtype.size() {
        32 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        _ => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
    };
    let lengths = [length as u64, height as u64, STARTS];
    let strides = [(pitch * dtype.size()) as u64, START_BYTES];
    let (strip, steps) = ([across as u32, down as u32, 1], [1; 3]);
    let mut map = MaybeUninit::uninit();
    // SAFETY: each array is as long as three axes need, and the driver fills the map if it succeeds.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            map.as_mut_ptr(),
            data_type,
            3,
            block.0 as *mut _,
            lengths.as_ptr(),
            strides.as_ptr(),
            strip.as_ptr(),
            steps.as_ptr(),
            CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        .result()?;
        Ok(map.assume_init())
    }
}
