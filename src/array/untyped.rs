//! An array without its element type, so that users' builds compile the checks only once.

use std::mem;
use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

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

impl Untyped {
    /// Carries a mistake that `build` makes, named after `call`.
    pub fn carrying(
        call: Call,
        device: Device,
        build: impl FnOnce() -> Result<Arc<Value>>,
    ) -> Self {
        Self { device, value: call.run(build) }
    }

    pub fn value(&self) -> Result<&Arc<Value>> {
        self.value.as_ref().map_err(Error::clone)
    }

    pub fn apply(call: Call, op: Op, dtype: DType, arguments: SmallVec<[Argument; 3]>) -> Self {
        let device = (arguments.iter())
            .find_map(|argument| match argument {
                Argument::Array(array) => Some(array.device),
                Argument::Number(_) => None,
            })
            .expect("every operation has an array among its operands");
        Self::carrying(call, device, || {
            let mut terms = SmallVec::new();
            for argument in arguments {
                terms.push(match argument {
                    Argument::Array(array) => Term::Value(array.value?),
                    Argument::Number(number) => Term::Number(number),
                });
            }
            let shape = joint_shape(device, &terms)?;
            Ok(runtime::apply(call, device, op, dtype, shape, terms))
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
        *self = Self::apply(call, op, dtype, [Argument::Array(own), other].into_iter().collect());
    }
}

fn joint_shape(device: Device, terms: &[Term]) -> Result<Shape> {
    let mut joint: Option<Shape> = None;
    for term in terms {
        let Term::Value(value) = term else { continue };
        if value.device != device {
            let other = value.device;
            return Err(error!(
                DeviceMismatch,
                "the operands are on {device} and {other}; move one with `to_device`"
            ));
        }
        joint = Some(match joint {
            None => value.shape.clone(),
            Some(joint) if joint == value.shape => joint,
            Some(joint) => (joint.broadcast(&value.shape))
                .ok_or_else(|| {
                    error!(Shape, "shapes {joint} and {} do not broadcast", value.shape)
                })?
                .countable()?,
        });
    }
    Ok(joint.unwrap_or_default())
}
