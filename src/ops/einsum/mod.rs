//! Einstein summation, as a sequence of products of two arrays.

mod order;
mod subscripts;
mod tensor;

use std::borrow::Borrow;

use self::order::Contraction;
use self::subscripts::{Equation, set_of};
use self::tensor::Tensor;
use super::matmul::zeros;
use crate::array::{Array, Composite, Numeric, Untyped};
use crate::device::Device;
use crate::error::{Call, Result, error};

/// NumPy's `einsum`: multiplies the operands, whose axes `subscripts` names with letters, and sums
/// over each letter that the result lacks. It takes them two at a time, in the order that it expects
/// to be quickest. `docs/guide/products.md` has the rules.
///
/// ```
/// # use ndexpr::{einsum, prelude::*};
/// let m = Array::<i32>::arange(&Device::cpu(), 4).reshape([2, 2]);
/// let v = Array::from_slice(m.device(), [2], &[1, 10])?;
/// assert_eq!(einsum("ij,kj->ik", &[&m, &m]).to_vec()?, [1, 3, 3, 13]);
/// assert_eq!(einsum("i,ij,j", &[&v, &m, &v]).item()?, 330);
/// assert_eq!(einsum("...ii->...i", &[&m]).to_vec()?, [0, 3]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn einsum<T: Numeric>(subscripts: &str, operands: &[impl Borrow<Array<T>>]) -> Array<T> {
    let operands = Vec::from_iter(operands.iter().map(Borrow::borrow));
    if operands.is_empty() {
        let refuse = || Err(error!(InvalidArgument, "there are no operands"));
        return Array::new(Untyped::carrying(Call::to("einsum"), Device::cpu(), refuse));
    }
    let untyped = Vec::from_iter(operands.iter().map(|own| &own.untyped));
    Composite::new("einsum", &untyped).array(|call, _| contract_all(call, subscripts, &operands))
}

fn contract_all<T: Numeric>(
    call: Call,
    subscripts: &str,
    operands: &[&Array<T>],
) -> Result<Array<T>> {
    let shapes: Vec<_> = operands.iter().map(|own| own.try_shape()).collect::<Result<_>>()?;
    let Equation { inputs, output, lengths } = &Equation::new(subscripts, &shapes)?;
    if lengths.contains(&0) {
        let values: Vec<_> =
            operands.iter().map(|own| own.untyped.value()).collect::<Result<_>>()?;
        let shape = Vec::from_iter(output.iter().map(|&own| lengths[own]));
        return Ok(Array::new(zeros(call, T::DTYPE, &values, &shape)?.into()));
    }

    // A label that no other operand has, nor the result, is summed over before anything else.
    let (mut seen, mut shared) = (0, set_of(output));
    for own in inputs.iter().map(|own| set_of(own)) {
        shared |= seen & own;
        seen |= own;
    }
    let tensor = |(&array, labels): (&&Array<T>, &Vec<_>)| {
        Tensor { array: array.clone(), labels: labels.clone(), lengths, call }
            .summed(shared)
            .map(Some)
    };
    let mut tensors: Vec<_> = operands.iter().zip(inputs).map(tensor).collect::<Result<_>>()?;

    let inputs = Vec::from_iter(inputs.iter().map(|own| set_of(own) & shared));
    for Contraction { tensors: pair, kept } in order::contractions(&inputs, set_of(output), lengths)
    {
        let [left, right] = pair.map(|own| tensors[own].take().expect("a tensor is used once"));
        tensors.push(Some(left.contracted(&right, kept)?));
    }
    tensors.pop().flatten().expect("the last tensor is the result").along(output)
}
