//! Arithmetic methods and elementary functions. All are lazy and element-wise.

use crate::array::{
    Argument, Array, Inexact, IntoArgument, Numeric, Operand, Ordered, Real, Sealed, Untyped,
};
use crate::error::{Call, error};
use crate::ir::Op;

/// Methods that apply one operation to `self` and the named operands.
macro_rules! methods {
    ($($(#[$doc:meta])+ $name:ident($($operand:ident),*) -> $Element:ty = $op:ident;)+) => {$(
        $(#[$doc])+
        #[must_use]
        #[track_caller]
        pub fn $name(&self $(, $operand: impl Operand<T>)*) -> Array<$Element> {
            Array::apply(Op::$op, [self.into_argument() $(, $operand.into_argument())*])
        }
    )+};
}
pub(super) use methods;

impl<T: Numeric> Array<T> {
    methods! {
        /// `self * factor + addend`, rounded once; or twice in each part, if it is complex.
        /// Nothing else is ever fused into one rounding.
        mul_add(factor, addend) -> T = MulAdd;
    }

    /// Raises to an integer power. Floats stay within 4 ULPs however large the exponent is. Integers
    /// wrap, and for them a negative exponent is a mistake.
    #[must_use]
    #[track_caller]
    pub fn powi(&self, exponent: i32) -> Self {
        let call = Call::to("powi");
        match exponent {
            // The same bits as the loop gives, at a twelfth of its cost.
            2 => Self::apply_as(call, Op::Mul, [self.into_argument(), self.into_argument()]),
            ..0 if !T::DTYPE.part().is_float() => {
                Self::new(Untyped::carrying(call, *self.device(), || {
                    self.check()?;
                    Err(error!(
                        InvalidArgument,
                        "{} has no power {exponent}; `cast` it to a float first",
                        T::DTYPE
                    ))
                }))
            }
            _ => Self::apply_as(
                call,
                Op::Powi,
                [self.into_argument(), Argument::Number(exponent.to_literal())],
            ),
        }
    }
}

impl<T: Numeric + Ordered> Array<T> {
    methods! {
        /// The absolute value. The least signed integer wraps to itself.
        abs() -> T = Abs;
        /// As in `std`: -1, 0 or 1 for an integer; ±1 by its sign bit, or NaN, for a float.
        signum() -> T = Signum;
    }
}

impl<T: Ordered> Array<T> {
    methods! {
        /// The larger of each pair. NaN propagates, and 0 is larger than -0.
        maximum(other) -> T = Maximum;
        /// The smaller of each pair. NaN propagates, and -0 is smaller than 0.
        minimum(other) -> T = Minimum;
    }

    /// `self.maximum(low).minimum(high)`.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::<i32>::arange(&Device::cpu(), 5);
    /// assert_eq!(x.clamp(1, 3).to_vec()?, [1, 1, 2, 3, 3]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn clamp(&self, low: impl Operand<T>, high: impl Operand<T>) -> Self {
        let call = Call::to("clamp");
        let raised = Self::apply_as(call, Op::Maximum, [self.into_argument(), low.into_argument()]);
        Self::apply_as(call, Op::Minimum, [raised.into_argument(), high.into_argument()])
    }
}

/// Special values are as in `std`, or for complex numbers as in C. `docs/numerics.md` gives each
/// function's accuracy.
impl<T: Inexact> Array<T> {
    methods! {
        /// The square root. A real one is correctly rounded, and a complex one's real part is not
        /// negative.
        sqrt() -> T = Sqrt;
        /// `1 / x`. A real one is correctly rounded.
        recip() -> T = Recip;
        /// `e^x`.
        exp() -> T = Exp;
        /// The natural logarithm. A complex one's imaginary part is from -π to π.
        ln() -> T = Ln;
    }
}

/// Special values are as in `std`. `docs/numerics.md` gives each function's accuracy.
impl<T: Real> Array<T> {
    methods! {
        /// Raises to a real power.
        powf(exponent) -> T = Powf;
        /// The cube root.
        cbrt() -> T = Cbrt;
        /// `2^x`.
        exp2() -> T = Exp2;
        /// `e^x - 1`, accurate near zero.
        exp_m1() -> T = ExpM1;
        /// The logarithm to base 2.
        log2() -> T = Log2;
        /// The logarithm to base 10.
        log10() -> T = Log10;
        /// `ln(1 + x)`, accurate near zero.
        ln_1p() -> T = Ln1p;
        /// The sine of an angle in radians.
        sin() -> T = Sin;
        /// The cosine of an angle in radians.
        cos() -> T = Cos;
        /// The tangent of an angle in radians.
        tan() -> T = Tan;
        /// The arcsine, from -π/2 to π/2.
        asin() -> T = Asin;
        /// The arccosine, from 0 to π.
        acos() -> T = Acos;
        /// The arctangent, from -π/2 to π/2.
        atan() -> T = Atan;
        /// The angle of the point `(x, self)`, from -π to π.
        atan2(x) -> T = Atan2;
        /// `√(self² + other²)`, without needless overflow or underflow.
        hypot(other) -> T = Hypot;
        /// The hyperbolic sine.
        sinh() -> T = Sinh;
        /// The hyperbolic cosine.
        cosh() -> T = Cosh;
        /// The hyperbolic tangent.
        tanh() -> T = Tanh;
        /// The inverse hyperbolic sine.
        asinh() -> T = Asinh;
        /// The inverse hyperbolic cosine.
        acosh() -> T = Acosh;
        /// The inverse hyperbolic tangent.
        atanh() -> T = Atanh;
        /// The error function.
        erf() -> T = Erf;
        /// Rounds down.
        floor() -> T = Floor;
        /// Rounds up.
        ceil() -> T = Ceil;
        /// Rounds to the nearest integer, and halves away from zero.
        round() -> T = Round;
        /// Rounds toward zero.
        trunc() -> T = Trunc;
        /// Whether each element is NaN.
        is_nan() -> bool = IsNan;
        /// Whether each element is neither infinite nor NaN.
        is_finite() -> bool = IsFinite;
    }
}
