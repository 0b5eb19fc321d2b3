//! Products of vectors and matrices, as folds.

use std::borrow::Borrow;
use std::sync::Arc;

use super::{Array, Numeric, Untyped};
use crate::error::{Call, Result, error};
use crate::ir::{Reducer, Scalar};
use crate::runtime::{self, Term, Value};
use crate::tree::{FoldedAxes, View};

impl<T: Numeric> Array<T> {
    /// NumPy's `@`, for a vector and either a vector, a matrix or a batch of matrices. It fuses with
    /// pending operands, and uses fused multiply-add. Halves are multiplied and added in `f32`.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let v = Array::from_slice(&Device::cpu(), [2], &[1, 10])?;
    /// let m = Array::<i32>::arange(v.device(), 4).reshape([2, 2]);
    /// assert_eq!(v.dot(&v).item()?, 101);
    /// assert_eq!(m.dot(&v).to_vec()?, [10, 32]);
    /// assert_eq!(v.dot(m + 1).to_vec()?, [31, 42]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn dot(&self, other: impl Borrow<Self>) -> Self {
        let (call, device) = (Call::to("dot"), *self.device());
        Self::new(Untyped::carrying(call, device, || {
            dot(call, self.untyped.value()?, other.borrow().untyped.value_on(device)?)
        }))
    }
}

fn dot(call: Call, left: &Arc<Value>, right: &Arc<Value>) -> Result<Arc<Value>> {
    let (device, dtype) = (left.device, left.dtype);
    let refusal = |cause| format!("shapes {} and {} {cause}", left.shape, right.shape);
    let (array, vector, axis) = match (&left.shape[..], &right.shape[..]) {
        ([.., columns], [length]) if columns == length => (left, Arc::clone(right), -1),
        ([length], [.., rows, _]) if rows == length => {
            let column = View::with_new_axis(&left.shape, 1)?;
            let operand = Term::Value(Arc::clone(left));
            (right, runtime::view(call, device, column, dtype, &mut [Some(operand)]), -2)
        }
        ([], _) | (_, []) => return Err(error!(Shape, "{}", refusal("do not both have an axis"))),
        ([_], _) | (_, [_]) => {
            return Err(error!(Shape, "{}", refusal("differ along the axis that is summed")));
        }
        _ => return Err(error!(Unsupported, "{}", refusal("do not include a vector's"))),
    };
    let (shape, axes) = (&array.shape, FoldedAxes::new(&array.shape, &[axis])?);
    if vector.shape.count() == 0 {
        return runtime::full(call, device, &axes.remove_from(shape), Scalar { dtype, bits: 0 });
    }
    Ok(runtime::fold(call, Reducer::Dot, dtype, shape, axes, [Arc::clone(array), vector]))
}
