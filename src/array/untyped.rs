//! An array without its element type, so that users' builds compile the checks only once.

use std::borrow::Cow;
use std::mem;
use std::sync::{Arc, LazyLock};

use crate::error::{Call, Error, Result, error};
use crate::ir::{DType, Op, Scalar, Shape};
use crate::runtime::{self, Device, Term, Value};

#[derive(Clone)]
pub struct Untyped {
    pub device: Device,
    /// The value, or the first mistake in building it.
    value: Result<Arc<Value>>,
}

/// An operand as the user gave it.
pub enum Argument {
    Array(Untyped),
    Number(Scalar),
}

impl Argument {
    #[inline]
    fn array(&self) -> Option<&Untyped> {
        match self {
            Self::Array(array) => Some(array),
            Self::Number(_) => None,
        }
    }
}

impl Untyped {
    /// Carries a mistake that `build` makes, named after `call`.
    pub fn carrying(
        call: Call,
        device: Device,
        build: impl FnOnce() -> Result<Arc<Value>>,
    ) -> Self {
        Self { device, value: call.run(build) }
    }

    #[inline]
    pub fn value(&self) -> Result<&Arc<Value>> {
        self.value.as_ref().map_err(Error::clone)
    }

    pub fn apply<const N: usize>(
        call: Call,
        op: Op,
        dtype: DType,
        arguments: [Argument; N],
    ) -> Self {
        let device = (arguments.iter().find_map(Argument::array).map(|array| array.device))
            .expect("every operation has an array among its operands");
        Self::carrying(call, device, || {
            let shape = joint_shape(device, &arguments)?.into_owned();
            let mut terms = [const { None }; N];
            for (term, argument) in terms.iter_mut().zip(arguments) {
                *term = Some(match argument {
                    Argument::Array(array) => Term::Value(array.value?),
                    Argument::Number(number) => Term::Number(number),
                });
            }
            Ok(runtime::apply(call, device, op, dtype, shape, &mut terms))
        })
    }

    /// Becomes `op` of itself and `other`, which must not change its shape.
    pub fn update(&mut self, call: Call, op: Op, dtype: DType, other: Argument) {
        if let (Ok(own), Argument::Array(Self { value: Ok(other), .. })) = (&self.value, &other)
            && own.shape.broadcast(&other.shape).as_ref() != Some(&own.shape)
        {
            let mistake =
                error!(Shape, "shape {} does not broadcast to {}", other.shape, own.shape);
            *self = Self::carrying(call, self.device, || Err(mistake));
            return;
        }
        // Moved out, so that its tree can be extended and its storage reused.
        static VACANT: LazyLock<Error> =
            LazyLock::new(|| error!(InvalidArgument, "an update of this array panicked"));
        let own =
            Self { device: self.device, value: mem::replace(&mut self.value, Err(VACANT.clone())) };
        *self = Self::apply(call, op, dtype, [Argument::Array(own), other]);
    }
}

#[inline(always)]
fn joint_shape(device: Device, arguments: &[Argument]) -> Result<Cow<'_, Shape>> {
    let mut joint: Option<Cow<'_, Shape>> = None;
    for array in arguments.iter().filter_map(Argument::array) {
        let shape = &array.value()?.shape;
        match &joint {
            None => joint = Some(Cow::Borrowed(shape)),
            Some(joint) if array.device == device && joint.iter().eq(shape.iter()) => {}
            Some(so_far) => joint = Some(Cow::Owned(widened(so_far, device, array, arguments)?)),
        }
    }
    Ok(joint.unwrap_or_default())
}

/// The shape that `array`, one of `arguments`, and `shape` on `device` both broadcast to.
fn widened(
    shape: &Shape,
    device: Device,
    array: &Untyped,
    arguments: &[Argument],
) -> Result<Shape> {
    // A mistake that is carried here was made before any that is made here.
    arguments.iter().filter_map(Argument::array).try_for_each(|array| array.value().map(drop))?;
    let (other, other_device) = (&array.value()?.shape, array.device);
    if other_device != device {
        return Err(error!(
            DeviceMismatch,
            "the operands are on {device} and {other_device}; move one with `to_device`"
        ));
    }
    let joint = shape.broadcast(other);
    joint.ok_or_else(|| error!(Shape, "shapes {shape} and {other} do not broadcast"))?.countable()
}
