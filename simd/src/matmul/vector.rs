//! The few vector instructions that a matrix product needs, for each instruction set.

use num_traits::Float;

/// # Safety
/// Each method needs a processor with the instruction set, and the elements that it reads or writes.
pub trait Vector: Copy + 'static {
    type Element: Float;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Element>();
    /// The vectors in each row of sums that the registers have room for.
    const ACROSS: usize;
    /// How much of the L2 cache the packed panels may take, on processors with these instructions.
    const PANEL_BYTES: usize;

    /// Runs `work`, which must be inlined, in a function that may use the instructions.
    unsafe fn enable<Task>(work: impl Fn(Task), task: Task);
    unsafe fn splat(element: Self::Element) -> Self;
    unsafe fn load(from: *const Self::Element) -> Self;
    unsafe fn store(self, to: *mut Self::Element);
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The lanes of both vectors, taken in turn.
    unsafe fn zip(self, other: Self) -> [Self; 2];

    /// Loads `count` elements, and zeros after them.
    #[inline(always)]
    unsafe fn load_first(from: *const Self::Element, count: usize) -> Self {
        // SAFETY: a vector is its elements.
        unsafe {
            let mut vector = Self::splat(num_traits::zero());
            (0..count).for_each(|lane| {
                *(&raw mut vector).cast::<Self::Element>().add(lane) = *from.add(lane)
            });
            vector
        }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut Self::Element, count: usize) {
        // SAFETY: a vector is its elements.
        (0..count).for_each(|lane| unsafe {
            *to.add(lane) = *(&raw const self).cast::<Self::Element>().add(lane);
        });
    }
}

/// Implements [`Vector`], with an expression for each method.
macro_rules! vector {
    ($Vector:ty: $Element:ty, $level:ident, $across:literal, $panel_bytes:expr;
    $($name:ident($($operand:ident $(: $Operand:ty)?),*) $(-> $Out:ty)? = $value:expr;)+) => {
        #[allow(unused_unsafe)]
        impl Vector for $Vector {
            type Element = $Element;
            const ACROSS: usize = $across;
            const PANEL_BYTES: usize = $panel_bytes;

            #[inline(always)]
            unsafe fn enable<Task>(work: impl Fn(Task), task: Task) {
                // SAFETY: the caller's promise.
                unsafe { crate::isa::$level::procedure(&work, task) }
            }

            $(#[inline(always)]
            unsafe fn $name($($operand $(: $Operand)?),*) $(-> $Out)? {
                // SAFETY: the caller's promise.
                unsafe { $value }
            })+
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Vector;

    /// The indices that take lanes from two vectors in turn.
    static ZIP_F32: [i32; 32] = [
        0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23, 8, 24, 9, 25, 10, 26, 11, 27, 12,
        28, 13, 29, 14, 30, 15, 31,
    ];
    static ZIP_F64: [i64; 16] = [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15];

    /// A mask of so many words of four bytes.
    #[inline(always)]
    unsafe fn first_words(count: usize) -> __m256i {
        static SIGNS: [[i32; 8]; 2] = [[-1; 8], [0; 8]];
        // SAFETY: there are at most eight.
        unsafe { _mm256_loadu_si256(SIGNS.as_flattened().as_ptr().add(8 - count).cast()) }
    }

    vector! {
        __m512: f32, avx512, 4, 512 << 10;
        splat(x: f32) -> Self = _mm512_set1_ps(x);
        load(from: *const f32) -> Self = _mm512_loadu_ps(from);
        store(self, to: *mut f32) = _mm512_storeu_ps(to, self);
        add(self, b: Self) -> Self = _mm512_add_ps(self, b);
        mul_add(self, b: Self, c: Self) -> Self = _mm512_fmadd_ps(self, b, c);
        zip(self, b: Self) -> [Self; 2] = [
            _mm512_permutex2var_ps(self, _mm512_loadu_epi32(ZIP_F32.as_ptr()), b),
            _mm512_permutex2var_ps(self, _mm512_loadu_epi32(ZIP_F32.as_ptr().add(16)), b),
        ];
        load_first(from: *const f32, count: usize) -> Self =
            _mm512_maskz_loadu_ps(((1_u32 << count) - 1) as u16, from);
        store_first(self, to: *mut f32, count: usize) =
            _mm512_mask_storeu_ps(to, ((1_u32 << count) - 1) as u16, self);
    }

    vector! {
        __m512d: f64, avx512, 4, 512 << 10;
        splat(x: f64) -> Self = _mm512_set1_pd(x);
        load(from: *const f64) -> Self = _mm512_loadu_pd(from);
        store(self, to: *mut f64) = _mm512_storeu_pd(to, self);
        add(self, b: Self) -> Self = _mm512_add_pd(self, b);
        mul_add(self, b: Self, c: Self) -> Self = _mm512_fmadd_pd(self, b, c);
        zip(self, b: Self) -> [Self; 2] = [
            _mm512_permutex2var_pd(self, _mm512_loadu_epi64(ZIP_F64.as_ptr()), b),
            _mm512_permutex2var_pd(self, _mm512_loadu_epi64(ZIP_F64.as_ptr().add(8)), b),
        ];
        load_first(from: *const f64, count: usize) -> Self =
            _mm512_maskz_loadu_pd(((1_u32 << count) - 1) as u8, from);
        store_first(self, to: *mut f64, count: usize) =
            _mm512_mask_storeu_pd(to, ((1_u32 << count) - 1) as u8, self);
    }

    vector! {
        __m256: f32, avx2, 2, 256 << 10;
        splat(x: f32) -> Self = _mm256_set1_ps(x);
        load(from: *const f32) -> Self = _mm256_loadu_ps(from);
        store(self, to: *mut f32) = _mm256_storeu_ps(to, self);
        add(self, b: Self) -> Self = _mm256_add_ps(self, b);
        mul_add(self, b: Self, c: Self) -> Self = _mm256_fmadd_ps(self, b, c);
        zip(self, b: Self) -> [Self; 2] = {
            let (low, high) = (_mm256_unpacklo_ps(self, b), _mm256_unpackhi_ps(self, b));
            [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
        };
        load_first(from: *const f32, count: usize) -> Self =
            _mm256_maskload_ps(from, first_words(count));
        store_first(self, to: *mut f32, count: usize) =
            _mm256_maskstore_ps(to, first_words(count), self);
    }

    vector! {
        __m256d: f64, avx2, 2, 256 << 10;
        splat(x: f64) -> Self = _mm256_set1_pd(x);
        load(from: *const f64) -> Self = _mm256_loadu_pd(from);
        store(self, to: *mut f64) = _mm256_storeu_pd(to, self);
        add(self, b: Self) -> Self = _mm256_add_pd(self, b);
        mul_add(self, b: Self, c: Self) -> Self = _mm256_fmadd_pd(self, b, c);
        zip(self, b: Self) -> [Self; 2] = {
            let (low, high) = (_mm256_unpacklo_pd(self, b), _mm256_unpackhi_pd(self, b));
            [_mm256_permute2f128_pd::<0x20>(low, high), _mm256_permute2f128_pd::<0x31>(low, high)]
        };
        load_first(from: *const f64, count: usize) -> Self =
            _mm256_maskload_pd(from, first_words(2 * count));
        store_first(self, to: *mut f64, count: usize) =
            _mm256_maskstore_pd(to, first_words(2 * count), self);
    }
}

#[cfg(target_arch = "aarch64")]
mod baseline {
    use std::arch::aarch64::*;

    use super::Vector;

    pub type F32s = float32x4_t;
    pub type F64s = float64x2_t;

    vector! {
        F32s: f32, baseline, 4, 256 << 10;
        splat(x: f32) -> Self = vdupq_n_f32(x);
        load(from: *const f32) -> Self = vld1q_f32(from);
        store(self, to: *mut f32) = vst1q_f32(to, self);
        add(self, b: Self) -> Self = vaddq_f32(self, b);
        mul_add(self, b: Self, c: Self) -> Self = vfmaq_f32(c, self, b);
        zip(self, b: Self) -> [Self; 2] = [vzip1q_f32(self, b), vzip2q_f32(self, b)];
    }

    vector! {
        F64s: f64, baseline, 4, 256 << 10;
        splat(x: f64) -> Self = vdupq_n_f64(x);
        load(from: *const f64) -> Self = vld1q_f64(from);
        store(self, to: *mut f64) = vst1q_f64(to, self);
        add(self, b: Self) -> Self = vaddq_f64(self, b);
        mul_add(self, b: Self, c: Self) -> Self = vfmaq_f64(c, self, b);
        zip(self, b: Self) -> [Self; 2] = [vzip1q_f64(self, b), vzip2q_f64(self, b)];
    }
}

#[cfg(not(target_arch = "aarch64"))]
mod baseline {
    use super::Vector;

    pub type F32s = [f32; 2];
    pub type F64s = [f64; 2];

    macro_rules! pair {
        ($T:ty) => {
            vector! {
                [$T; 2]: $T, baseline, 2, 128 << 10;
                splat(x: $T) -> Self = [x; 2];
                load(from: *const $T) -> Self = *from.cast();
                store(self, to: *mut $T) = *to.cast() = self;
                add(self, b: Self) -> Self = [self[0] + b[0], self[1] + b[1]];
                mul_add(self, b: Self, c: Self) -> Self =
                    [self[0].mul_add(b[0], c[0]), self[1].mul_add(b[1], c[1])];
                zip(self, b: Self) -> [Self; 2] = [[self[0], b[0]], [self[1], b[1]]];
            }
        };
    }
    pair!(f32);
    pair!(f64);
}

pub use baseline::{F32s, F64s};
