//! Converts a wide number to `f16` or `bf16` through an `f32`, yet rounds it only once.
//!
//! The number is first rounded to odd (Boldo and Melquiond, 2008): its low bits are cleared, and the
//! bit above them is set if any of them was. What is left has at least two digits more than a half,
//! and fits an `f32` exactly. `templates/prelude/common.h` does the same.

pub trait TowardHalf: Copy {
    /// An `f32` that rounds to the same half as the number itself does.
    fn toward_half(self) -> f32;
}

#[inline(always)]
fn rounded_to_odd(bits: u64, low: u64) -> u64 {
    (bits | ((bits & low) + low)) & !low
}

const fn low_bits(count: u32) -> u64 {
    (1 << count) - 1
}

impl TowardHalf for f64 {
    #[inline(always)]
    fn toward_half(self) -> f32 {
        Self::from_bits(rounded_to_odd(self.to_bits(), low_bits(40))) as f32
    }
}

macro_rules! integers {
    ($($T:ident)+) => {$(
        impl TowardHalf for $T {
            /// Keeps from 11 to 24 bits, which is enough for `bf16`. An integer that loses any bits
            /// is already infinite as an `f16`.
            #[inline(always)]
            fn toward_half(self) -> f32 {
                let size = if $T::MIN == 0 { self } else { self.max(!self) } as u64;
                let low = if size >> 24 != 0 { low_bits(14) } else { 0 };
                let low = if size >> 38 != 0 { low_bits(28) } else { low };
                let low = if size >> 52 != 0 { low_bits(42) } else { low };
                rounded_to_odd(self as u64, low) as Self as f32
            }
        }
    )+};
}
integers!(i32 u32 i64 u64);
