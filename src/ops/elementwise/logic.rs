//! Comparisons, selection and casts. All are lazy and element-wise.

use super::functions::methods;
use crate::array::{Array, Element, IntoArgument, Operand, Ordered};
use crate::error::Call;
use crate::ir::Op;

impl<T: Element> Array<T> {
    methods! {
        /// `==` of each pair.
        equal(other) -> bool = Equal;
        /// `!=` of each pair.
        not_equal(other) -> bool = NotEqual;
    }

    /// Converts as Rust's `as` does: to the nearest float, or toward zero to an integer, where floats
    /// saturate and NaN gives 0. A cast to `bool` means "not zero". It is a mistake to cast a complex
    /// array to a real type.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::from_slice(&Device::cpu(), [3], &[-1.9_f32, 300.0, f32::NAN])?;
    /// assert_eq!(x.cast::<i8>().to_vec()?, [-1, 127, 0]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn cast<U: Element>(&self) -> Array<U> {
        Array::new(self.untyped.clone().cast(Call::to("cast"), T::DTYPE, U::DTYPE))
    }
}

impl<T: Ordered> Array<T> {
    methods! {
        /// `<` of each pair.
        less(other) -> bool = Less;
        /// `<=` of each pair.
        less_equal(other) -> bool = LessEqual;
        /// `>` of each pair.
        greater(other) -> bool = Greater;
        /// `>=` of each pair.
        greater_equal(other) -> bool = GreaterEqual;
    }
}

impl Array<bool> {
    /// Takes `if_true` where this mask is true, and `if_false` elsewhere.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::from_slice(&Device::cpu(), [3], &[4.0_f32, -1.0, 9.0])?;
    /// assert_eq!(x.greater(0.0).select(x.sqrt(), 0.0).to_vec()?, [2.0, 0.0, 3.0]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn select<T: Element>(
        &self,
        if_true: impl Operand<T>,
        if_false: impl Operand<T>,
    ) -> Array<T> {
        Array::apply(
            Op::Select,
            [self.into_argument(), if_true.into_argument(), if_false.into_argument()],
        )
    }
}
