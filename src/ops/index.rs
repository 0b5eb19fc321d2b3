//! The ways to name an axis or an index. The traits are sealed.

use ndarray::Axis;

/// An integer such as `1` or `-1`, which counts from the end; or an [`Axis`].
pub trait IntoAxis: Widen {}

/// An integer of any type. As an index, a negative one counts from the end.
pub trait IntoIndex: Widen {}

pub(crate) trait Widen: Copy {
    fn widen(self) -> i128;
}

macro_rules! integers {
    ($($T:ty)+) => {$(
        impl IntoAxis for $T {}
        impl IntoIndex for $T {}

        impl Widen for $T {
            fn widen(self) -> i128 {
                self as i128
            }
        }
    )+};
}
integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl IntoAxis for Axis {}

impl Widen for Axis {
    fn widen(self) -> i128 {
        self.index().widen()
    }
}

impl<A: IntoAxis> IntoAxis for &A {}
impl<I: IntoIndex> IntoIndex for &I {}

impl<W: Widen> Widen for &W {
    fn widen(self) -> i128 {
        (*self).widen()
    }
}
