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

/// The methods for the rows of the table of functions.
macro_rules! table_methods {
    ($($section:ident {$(
        $(#[$doc:meta])+ $Op:ident: $name:ident($($operand:ident),*) -> $Out:tt, $cost:ident, $($c:literal),+;
    )+})+) => {$(
        table_methods!(@section $section {$(
            $(#[$doc])+ $name($($operand),*) -> $Out = $Op;
        )+});
    )+};
    (@section ordered $rows:tt) => {
        impl<T: Numeric + Ordered> Array<T> {
            methods! $rows
        }
    };
    (@section inexact $rows:tt) => {
        /// Special values are as in `std`, or for complex numbers as in C. `docs/reference/numerics.md`
        /// gives each function's accuracy.
        impl<T: Inexact> Array<T> {
            methods! $rows
        }
    };
    (@section real $rows:tt) => {
        /// Special values are as in `std`. `docs/reference/numerics.md` gives each function's accuracy.
        impl<T: Real> Array<T> {
            methods! $rows
        }
    };
}
ndexpr_core::with_functions!(table_methods);
