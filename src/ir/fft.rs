//! One pass of a Fourier transform, along the middle axis of an array of shape `[outer, length, inner]`.

use std::f64::consts::FRAC_PI_4;

use num_complex::Complex64;

use super::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Complex,
    /// Real rows give the first `length / 2 + 1` of their coefficients. The rest are the conjugates of those.
    FromReal,
    /// The inverse of that.
    ToReal,
}

/// All that the choice of passes depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transform {
    /// The complex type.
    pub dtype: DType,
    pub form: Form,
    pub length: usize,
    pub inner: usize,
}

/// A part of a transform. It joins transforms of length `done` into ones that are `length` times as long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FftPass {
    pub transform: Transform,
    pub done: usize,
    pub length: usize,
}

/// The numbers of one launch. None of its lengths is 0.
#[derive(Clone, Copy)]
pub struct FftSizes {
    pub outer: usize,
    /// How many of each transform's results the last pass stores.
    pub kept: usize,
    pub is_inverse: bool,
}

impl Transform {
    pub fn in_one_pass(self) -> FftPass {
        FftPass { transform: self, done: 1, length: self.length }
    }

    /// The types of the input and of the output.
    pub fn types(&self) -> [DType; 2] {
        let is_real = [Form::FromReal, Form::ToReal].map(|own| own == self.form);
        is_real.map(|is_real| if is_real { self.dtype.part() } else { self.dtype })
    }
}

impl FftPass {
    pub fn is_last(&self) -> bool {
        self.done * self.length == self.transform.length
    }

    /// From one element of a sequence to the next, in the input and in the output.
    pub fn strides(&self) -> [usize; 2] {
        let Transform { length, inner, .. } = self.transform;
        [length / self.length * inner, self.done * inner]
    }
}

/// `exp(-2πi · turn / order)`, to within an ulp.
pub fn root_of_unity(turn: usize, order: usize) -> Complex64 {
    /// What π/4 loses when it is rounded.
    const REST_OF_FRAC_PI_4: f64 = 3.061_616_997_868_383e-17;
    // Symmetry brings the angle within an eighth of a turn, with no rounding.
    let eighths = 8 * (turn % order);
    let (octant, rest) = (eighths / order, eighths % order);
    let (above, below) = (if octant % 2 == 0 { rest } else { order - rest } as f64, order as f64);
    let share = above / below;
    let angle = share * FRAC_PI_4;
    let lost = share.mul_add(FRAC_PI_4, -angle)
        + share * REST_OF_FRAC_PI_4
        + (-share).mul_add(below, above) / below * FRAC_PI_4;
    let (sin, cos) = angle.sin_cos();
    let (sin, cos) = (lost.mul_add(cos, sin), (-lost).mul_add(sin, cos));
    let (across, up) = if matches!(octant % 4, 0 | 3) { (cos, sin) } else { (sin, cos) };
    Complex64::new(
        if (2..6).contains(&octant) { -across } else { across },
        if octant < 4 { -up } else { up },
    )
}

#[test]
fn roots_of_unity_are_within_an_ulp() {
    // An angle that is a dyadic share of a turn is exact in half turns.
    for turn in 0..4096 {
        let (root, halves) = (root_of_unity(turn, 4096), turn as f64 / 2048.0);
        for (own, exact) in [(root.re, pxfm::f_cospi(halves)), (root.im, -pxfm::f_sinpi(halves))] {
            assert!(
                (own - exact).abs() <= f64::EPSILON * exact.abs(),
                "{turn}: {own} should be {exact}"
            );
        }
    }
    assert_eq!([root_of_unity(1, 3).re, root_of_unity(7, 12).im], [-0.5, 0.5]);
}
