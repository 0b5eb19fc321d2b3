//! An array without its element type, so that users' builds compile the checks only once.

use std::borrow::Cow;
use std::mem;
use std::sync::Arc;

use crate::device::Device;
use crate::error::{Call, Error, Result, error};
use crate::ir::{DType, Literal, Op, Shape};
use crate::lazy::{self, Term, Terms, Value};
use crate::tree::View;

#[derive(Clone)]
pub struct Untyped {
    pub device: Device,
    value: Result<Arc<Value>, Arc<Mistake>>,
}

/// The first mistake in building an array.
struct Mistake {
    error: Error,
    /// The array's old value, if the mistake was in a compound assignment to it.
    earlier: Option<Arc<Value>>,
}

/// An operand as the user gave it.
#[derive(Clone)]
#[repr(u64)] // Behind a one-byte tag, each copy of the rest would be unaligned, and stall.
pub enum Argument {
    Array(Untyped),
    Number(Literal),
    /// An `f64` beside halves or complex numbers. The operation decides what it is rounded to.
    Unrounded {
        number: f64,
        beside: DType,
    },
}

impl Argument {
    #[inline]
    fn array(&self) -> Option<&Untyped> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    /// Converts the argument for an operation on `device`. An array must be on that device.
    pub fn into_term(self, device: Device) -> Result<Term> {
        Ok(match self {
            Self::Array(array) => Term::Value(array.into_value(device)?),
            Self::Number(number) => number.into(),
            Self::Unrounded { number, beside } => Literal::rounded(number, beside).into(),
        })
    }

    /// Like [`into_term`](Self::into_term), but a number becomes an array of rank 0.
    pub fn into_value(self, call: Call, device: Device) -> Result<Arc<Value>> {
        let number = match self {
            Self::Array(array) => return array.into_value(device),
            Self::Number(number) => number,
            Self::Unrounded { number, beside } => Literal::rounded(number, beside),
        };
        lazy::full(call, device, &[], number)
    }
}

/// Rounds `number`, the operand at `index` of an operation whose result has `dtype`. It may change
/// a complex `op` to the variant that takes a real operand.
fn round_operand(op: &mut Op, dtype: DType, index: usize, number: f64, beside: DType) -> Literal {
    let (own_op, own_type) = match (*op, index) {
        // A comparison is with the element that the number would be stored as.
        _ if dtype != beside => (*op, beside),
        _ if dtype.is_half() => (*op, op.working_type(dtype)),
        (Op::Mul, _) => (Op::Scale, dtype.part()),
        (Op::Div, 1) => (Op::Unscale, dtype.part()),
        (Op::MulAdd, 1) => (Op::ScaleAdd, dtype.part()),
        _ => (*op, dtype),
    };
    *op = own_op;
    Literal::rounded(number, own_type)
}

impl Mistake {
    #[cold]
    fn of(error: Error) -> Arc<Self> {
        Arc::new(Self { error, earlier: None })
    }
}

impl From<Arc<Value>> for Untyped {
    fn from(value: Arc<Value>) -> Self {
        Self { device: value.device, value: Ok(value) }
    }
}

impl Untyped {
    /// The array that `build` makes. If that fails, the array carries the error, attributed to
    /// `call`.
    pub fn carrying(
        call: Call,
        device: Device,
        build: impl FnOnce() -> Result<Arc<Value>>,
    ) -> Self {
        Self { device, value: call.run(build).map_err(Mistake::of) }
    }

    #[inline]
    pub fn value(&self) -> Result<&Arc<Value>> {
        self.value.as_ref().map_err(|mistake| mistake.error.clone())
    }

    pub fn value_mut(&mut self) -> Result<&mut Arc<Value>> {
        self.value.as_mut().map_err(|mistake| mistake.error.clone())
    }

    /// The array as it was before a compound assignment failed, if one has.
    pub fn before_mistake(&self) -> Option<Self> {
        let earlier = match &self.value {
            Ok(value) => lazy::before_bad_index(value),
            Err(mistake) => (mistake.earlier.clone())
                .map(|earlier| lazy::before_bad_index(&earlier).unwrap_or(earlier)),
        };
        earlier.map(Self::from)
    }

    /// The value, or an error if the array carries a mistake or is not on `device`.
    pub fn value_on(&self, device: Device) -> Result<&Arc<Value>> {
        let (value, own) = (self.value()?, self.device);
        if own == device {
            return Ok(value);
        }
        Err(error!(
            DeviceMismatch,
            "the operands are on {device} and {own}; move one with `to_device`"
        ))
    }

    pub fn into_value(self, device: Device) -> Result<Arc<Value>> {
        self.value_on(device)?;
        self.value.map_err(|mistake| mistake.error.clone())
    }

    /// The view that `make` gives for the shapes of `arguments`.
    pub fn view(
        call: Call,
        device: Device,
        dtype: DType,
        arguments: Vec<Argument>,
        make: &dyn Fn(&[Shape]) -> Result<View>,
    ) -> Self {
        Self::carrying(call, device, || {
            let terms = arguments.into_iter().map(|argument| argument.into_term(device));
            let terms: Terms = terms.collect::<Result<_>>()?;
            let shape =
                |term: &Term| term.value().map(|value| value.shape.clone()).unwrap_or_default();
            let view = make(&Vec::from_iter(terms.iter().map(shape)))?;
            Ok(lazy::view(call, device, view, dtype, terms))
        })
    }

    /// The view that `make` gives for this array's shape.
    pub fn viewed(self, call: Call, make: &dyn Fn(&Shape) -> Result<View>) -> Self {
        Self::carrying(call, self.device, || {
            let value = self.value.map_err(|mistake| mistake.error.clone())?;
            let (view, dtype) = (make(&value.shape)?, value.dtype);
            Ok(lazy::view(call, self.device, view, dtype, Terms::from_iter([Term::Value(value)])))
        })
    }

    #[inline(always)]
    pub fn apply<const N: usize>(
        call: Call,
        op: Op,
        dtype: DType,
        mut arguments: [Argument; N],
    ) -> Self {
        Self::apply_to(call, op, dtype, &mut arguments)
    }

    /// Takes the arrays out of `arguments`, so that a temporary has no holder but the new value.
    fn apply_to(call: Call, mut op: Op, dtype: DType, arguments: &mut [Argument]) -> Self {
        let device = (arguments.iter().find_map(Argument::array).map(|array| array.device))
            .expect("every operation has an array among its operands");
        Self::carrying(call, device, || {
            let shape = joint_shape(device, arguments)?.into_owned();
            let mut terms = Terms::default();
            for (index, argument) in arguments.iter_mut().enumerate() {
                match *argument {
                    Argument::Number(number) => terms.push(number.into()),
                    Argument::Unrounded { number, beside } => {
                        terms.push(round_operand(&mut op, dtype, index, number, beside).into())
                    }
                    Argument::Array(_) => {
                        let array = mem::replace(argument, Argument::Number(Literal::zero(dtype)));
                        if let Argument::Array(Self { value: Ok(value), .. }) = array {
                            terms.push(Term::Value(value));
                        }
                    }
                }
            }
            if op == Op::Scale && terms[0].value().is_none() {
                terms.reverse();
            }
            Ok(lazy::apply(call, device, op, dtype, shape, terms))
        })
    }

    /// Carries the error of a compound assignment, unless there is an earlier one.
    pub fn carry(&mut self, error: Error) {
        if let Ok(own) = &self.value {
            self.value = Err(Arc::new(Mistake { error, earlier: Some(Arc::clone(own)) }));
        }
    }

    /// The compound assignment `self = op(self, other)`, which must not change the shape.
    pub fn update(&mut self, call: Call, op: Op, dtype: DType, other: Argument) {
        let Ok(own) = &self.value else { return };
        if let Argument::Array(other) = &other
            && let Err(error) =
                call.run(|| other.value_on(self.device)?.shape.expect_broadcast_to(&own.shape))
        {
            return self.carry(error);
        }
        *self = Self::apply(call, op, dtype, [Argument::Array(self.clone()), other]);
        // A bad index shows only at evaluation, and `before_mistake` must find the old value then.
        self.value.iter().for_each(|value| value.mark_assigned());
    }
}

#[inline(always)]
fn joint_shape(device: Device, arguments: &[Argument]) -> Result<Cow<'_, Shape>> {
    let mut joint: Option<Cow<'_, Shape>> = None;
    for array in arguments.iter().filter_map(Argument::array) {
        let shape = &array.value()?.shape;
        match &joint {
            None => joint = Some(Cow::Borrowed(shape)),
            Some(joint) if array.device == device && **joint == *shape => {}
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
    // A mistake that an operand carries came first, so it takes precedence over a new one.
    arguments.iter().filter_map(Argument::array).try_for_each(|array| array.value().map(drop))?;
    let other = &array.value_on(device)?.shape;
    let joint = shape.broadcast(other);
    joint.ok_or_else(|| error!(Shape, "shapes {shape} and {other} do not broadcast"))?.countable()
}
