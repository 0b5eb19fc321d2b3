//! Builds an operation from others, so that its mistakes still name the call that the user made.

use super::{Array, Element, Integer, Untyped};
use crate::device::Device;
use crate::error::{Call, Result};
use crate::ir::{Interval, Shape};
use crate::lazy;

/// A call that the user has made, and the arrays that it was given. They must be on one device.
#[derive(Clone, Copy)]
pub struct Composite<'a> {
    pub call: Call,
    operands: &'a [&'a Untyped],
    checks_indices: bool,
}

impl<'a> Composite<'a> {
    #[track_caller]
    pub fn new(operation: &'static str, operands: &'a [&'a Untyped]) -> Self {
        Self { call: Call::to(operation), operands, checks_indices: false }
    }

    /// For an operation that may run a library kernel, before which all indices are checked. A bad one
    /// in an operand is then not taken for the operation's own.
    #[track_caller]
    pub fn checking(operation: &'static str, operands: &'a [&'a Untyped]) -> Self {
        Self { checks_indices: true, ..Self::new(operation, operands) }
    }

    /// Runs `build` on the first operand's shape, unless an operand carries a mistake.
    pub fn run<R>(self, build: impl FnOnce(Call, &Shape) -> Result<R>) -> Result<R> {
        let shape = self.first_shape()?;
        build(self.call, shape).map_err(|error| error.blamed_on(self.call))
    }

    /// As [`run`](Self::run), but the result carries the error.
    pub fn array<T: Element>(
        self,
        build: impl FnOnce(Call, &Shape) -> Result<Array<T>>,
    ) -> Array<T> {
        self.carried(self.run(build))
    }

    /// An array that [`run`](Self::run) has given, or one that carries its error.
    pub fn carried<T: Element>(self, outcome: Result<Array<T>>) -> Array<T> {
        let value = |array: Array<T>| {
            array.untyped.value().cloned().map_err(|error| error.blamed_on(self.call))
        };
        Array::new(Untyped::carrying(self.call, self.device(), || outcome.and_then(value)))
    }

    fn device(self) -> Device {
        self.operands[0].device
    }

    fn first_shape(self) -> Result<&'a Shape> {
        self.call.run(|| {
            self.operands.iter().try_for_each(|own| own.value().map(drop))?;
            for operand in self.operands {
                let value = operand.value_on(self.device())?;
                if self.checks_indices {
                    lazy::check_indices(value)?;
                }
            }
            Ok(&self.operands[0].value()?.shape)
        })
    }
}

impl<T: Element> Array<T> {
    /// Its shape, or the mistake that it carries.
    pub(crate) fn try_shape(&self) -> Result<&Shape> {
        Ok(&self.untyped.value()?.shape)
    }
}

impl<I: Integer> Array<I> {
    /// Notes that the elements lie in `0..end`, so that a `take` need not check them.
    pub(crate) fn known_below(self, end: usize) -> Self {
        let bounds = Interval { low: 0, high: end as i128 - 1 };
        self.untyped.value().iter().filter(|_| end > 0).for_each(|own| own.note_bounds(bounds));
        self
    }
}
