//! Products of vectors and matrices. Thin ones become reductions, and the rest tiled matmuls.

use std::borrow::Borrow;
use std::sync::Arc;

use num_complex::Complex32;

use crate::array::{Array, Numeric, Untyped};
use crate::device::Device;
use crate::error::{Call, Result, error};
use crate::ir::{DType, Literal, Op, Precision, Reducer, Shape};
use crate::lazy::{self, Term, Value, viewed};
use crate::tree::{ReducedAxes, View};

/// A product with at most this many results, and this many terms in each sum, would leave most of
/// any tile idle.
const TINY: usize = 32;
/// A GPU's tile takes a whole group, whose start and end cost more than a product with this many results does.
const TINY_IN_BATCHES: usize = 512;
const MANY_MATRICES: usize = 1024;
/// With a shorter side, copying the parts of complex matrices takes longer than the tensor cores save.
const MIN_SIDE_IN_PARTS: usize = 512;

impl<T: Numeric> Array<T> {
    /// NumPy's `@`, for vectors, matrices, and batches of matrices that broadcast. It uses fused
    /// multiply-add, at full precision. Halves are multiplied and added in `f32`, and integers wrap.
    ///
    /// Slices and transposes are read in place, and the element-wise work that follows is fused.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let v = Array::from_slice(&Device::cpu(), [2], &[1, 10])?;
    /// let m = Array::<i32>::arange(v.device(), 4).reshape([2, 2]);
    /// assert_eq!(v.dot(&v).item()?, 101);
    /// assert_eq!(m.dot(&v).to_vec()?, [10, 32]);
    /// assert_eq!((m.dot(m.t()) + v).to_vec()?, [2, 13, 4, 23]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn dot(&self, other: impl Borrow<Self>) -> Self {
        self.dot_as(Call::to("dot"), other.borrow(), Precision::Full)
    }

    /// As [`dot`](Self::dot), but lets a GPU multiply `f32` and `Complex32` matrices on its tensor cores. Any other
    /// type or device, and a product that would gain nothing, gets full precision.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::full(&Device::auto()?, [512, 512], 0.1_f32);
    /// let same = x.dot_with(Array::eye(x.device(), 512), Precision::Split);
    /// assert!(same.equal(x).all().item()?);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn dot_with(&self, other: impl Borrow<Self>, precision: Precision) -> Self {
        let (call, other) = (Call::to("dot_with"), other.borrow());
        let is_large = |own: &Self| {
            own.shape().last_chunk().is_some_and(|sides: &[usize; 2]| {
                sides.iter().all(|&side| side >= MIN_SIDE_IN_PARTS)
            })
        };
        let product = self.dot_as(call, other, precision);
        let has_tensor_cores = self.device().limits().tensor_cores.is_some();
        if T::DTYPE != DType::C32
            || precision == Precision::Full
            || !has_tensor_cores
            || product.check().is_err()
            || !is_large(self)
            || !is_large(other)
        {
            return product;
        }
        // Each part of the result is one real product, whose sums are twice as long.
        let [left, right] = [self, other].map(Self::cast::<Complex32>);
        let left = Array::concatenate(-1, &[left.re(), left.im()]);
        let part = |halves: [Array<f32>; 2]| {
            left.dot_as::<f32>(call, &Array::concatenate(-2, &halves), precision)
        };
        Array::complex(part([right.re(), -right.im()]), part([right.im(), right.re()])).cast()
    }

    /// As [`dot`](Self::dot), but gives the sums as they are computed: `f32` for halves, and `i32` for narrower
    /// integers. The operands are read in their own type, so halves still use the tensor cores.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::full(&Device::cpu(), [2, 3], 100_i8);
    /// assert_eq!(x.dot_wide(x.t()).to_vec()?, [30_000_i32; 4]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn dot_wide(&self, other: impl Borrow<Self>) -> Array<T::Wide> {
        self.dot_as(Call::to("dot_wide"), other.borrow(), Precision::Full)
    }

    /// `S` is `T`, or its wide type.
    pub(crate) fn dot_as<S: Numeric>(
        &self,
        call: Call,
        other: &Self,
        precision: Precision,
    ) -> Array<S> {
        let device = *self.device();
        Array::new(Untyped::carrying(call, device, || {
            dot(call, S::DTYPE, self.untyped.value()?, other.untyped.value_on(device)?, precision)
        }))
    }

    /// The sums along `axes` of this array times `other`, which broadcasts to its shape.
    pub(super) fn sum_of_products(&self, call: Call, other: &Self, axes: &[i128]) -> Result<Self> {
        let [array, other] = [self, other].map(|own| own.untyped.value().map(Arc::clone));
        Ok(Self::new(sum_of_products(call, T::DTYPE, array?, other?, axes)?.into()))
    }
}

fn dot(
    call: Call,
    dtype: DType,
    left: &Arc<Value>,
    right: &Arc<Value>,
    precision: Precision,
) -> Result<Arc<Value>> {
    let refusal = |cause| error!(Shape, "shapes {} and {} {cause}", left.shape, right.shape);
    match (&left.shape[..], &right.shape[..]) {
        ([], _) | (_, []) => Err(refusal("do not both have an axis")),
        ([.., own], [other] | [.., other, _]) if own != other => {
            Err(refusal("differ along the axis that is summed"))
        }
        (_, [_]) => sum_of_products(call, dtype, Arc::clone(left), Arc::clone(right), &[-1]),
        ([_], _) => {
            let column = viewed(call, View::with_new_axis(&left.shape, 1)?, &[left]);
            sum_of_products(call, dtype, Arc::clone(right), column, &[-2])
        }
        _ => {
            let shape = left.shape.times(&right.shape);
            let shape = shape.ok_or_else(|| refusal("have batches that do not broadcast"))?;
            let precision = if left.dtype == DType::F32 { precision } else { Precision::Full };
            of_matrices(call, dtype, left, right, shape.countable()?, precision)
        }
    }
}

fn of_matrices(
    call: Call,
    dtype: DType,
    left: &Arc<Value>,
    right: &Arc<Value>,
    shape: Shape,
    precision: Precision,
) -> Result<Arc<Value>> {
    let (&[ref batch @ .., rows, columns], &[.., depth]) = (&shape[..], &left.shape[..]) else {
        unreachable!("they are matrices")
    };
    if shape.count() == 0 || depth == 0 {
        return zeros(call, dtype, &[left, right], &shape);
    }
    // Tiles pay only if each operand's elements are reused. An operand that a batch shares is read
    // once for the whole batch.
    let is_reused = |operand: &Value| operand.shape.count() / depth < shape.count();
    // If the batch shares the right operand, it is one tall matrix, which the CPU does best in
    // tiles.
    let is_tall = left.device == Device::cpu() && right.shape.count() == depth * columns;
    let results = if is_tall { shape.count() } else { rows * columns };
    let is_batch_on_gpu = left.device != Device::cpu() && shape.count() >= results * MANY_MATRICES;
    let is_tiny = results <= if is_batch_on_gpu { TINY_IN_BATCHES } else { TINY } && depth <= TINY;
    let is_thin = !is_reused(left) || !is_reused(right) || is_tiny;
    // The terms have one more axis than the result, which may exceed the maximum rank.
    match Shape::new(&[batch, &[rows, depth, columns]].concat()) {
        Ok(terms) if is_thin => {
            let left = viewed(call, View::with_new_axis(&left.shape, -1)?, &[left]);
            let right = viewed(call, View::with_new_axis(&right.shape, -3)?, &[right]);
            sum_of_products(
                call,
                dtype,
                viewed(call, View::broadcast(&left.shape, &terms)?, &[&left]),
                right,
                &[-2],
            )
        }
        _ => Ok(lazy::matmul(call, dtype, shape, [left, right], precision)),
    }
}

fn sum_of_products(
    call: Call,
    dtype: DType,
    array: Arc<Value>,
    other: Arc<Value>,
    axes: &[i128],
) -> Result<Arc<Value>> {
    let (shape, axes) = (array.shape.clone(), ReducedAxes::new(&array.shape, axes)?);
    if other.shape.count() == 0 {
        return zeros(call, dtype, &[&array, &other], &axes.remove_from(&shape));
    }
    let device = array.device;
    let widened = |own: Arc<Value>| match own.dtype == dtype {
        true => own,
        false => lazy::apply(
            call,
            device,
            Op::Cast,
            dtype,
            own.shape.clone(),
            [Term::Value(own)].into_iter().collect(),
        ),
    };
    let terms = [array, other].into_iter().map(widened).map(Term::Value).collect();
    Ok(lazy::reduce(call, device, Reducer::Dot, dtype, &shape, axes, terms))
}

/// The result when an operand is empty: zeros, which still check the operands' pending indices.
pub(super) fn zeros(
    call: Call,
    dtype: DType,
    operands: &[&Arc<Value>],
    shape: &[usize],
) -> Result<Arc<Value>> {
    let zeros = lazy::full(call, operands[0].device, shape, Literal::zero(dtype))?;
    operands.iter().try_fold(zeros, |zeros, operand| lazy::with_indices_of(call, zeros, operand))
}
