//! Makes pending values, and enters them in the trace.

use std::sync::Arc;

use super::flush::flush_what_is_due;
use super::indices::KnownIndices;
use super::loops::{Lag, Summary};
use super::operation::{Detail, Operation, Term, Terms};
use super::pinning::before_storing;
use super::state::State;
use super::trace::{self, Pushed, Trace};
use super::value::Value;
use crate::device::Device;
use crate::error::{Call, Result};
use crate::ir::{DType, Literal, Op, Precision, Reducer, Shape};
use crate::tree::{Map, NodeKind, ReducedAxes, View};

/// Applies `op` to `operands`, which are on `device` and broadcast to `shape`.
#[inline(always)]
pub fn apply(
    call: Call,
    device: Device,
    op: Op,
    dtype: DType,
    shape: Shape,
    operands: Terms,
) -> Arc<Value> {
    traced(
        call,
        device,
        dtype,
        shape,
        Operation { kind: NodeKind::Apply(op), detail: Detail::None, operands },
    )
}

/// Applies `view` to `operands`, which are on `device` and have the shapes that the view expects.
pub fn view(call: Call, device: Device, view: View, dtype: DType, operands: Terms) -> Arc<Value> {
    if let Some(Term::Value(array)) = operands.first() {
        if view.is_identity(&array.shape) {
            return Arc::clone(array);
        }
        if let Some((whole, stored)) = flattened(&view, array) {
            drop(operands);
            return viewed(call, whole, &[&stored]);
        }
    }
    traced(call, device, dtype, view.shape.clone(), Operation::of_view(view, operands))
}

/// An affine view of such a view of a stored array, as one view of that array. A loop that slices off
/// an element on each turn then makes no chain of views.
fn flattened(view: &View, operand: &Value) -> Option<(View, Arc<Value>)> {
    if !matches!(view.map, Map::Affine(_)) || !operand.is_view || !operand.is_pending() {
        return None;
    }
    operand.inspect(|state| {
        let State::Pending(Operation { detail: Detail::View(inner), operands, .. }) = state else {
            return None;
        };
        let stored = operands.first()?.value().filter(|own| !own.is_pending())?;
        Some((view.after(inner)?, Arc::clone(stored)))
    })
}

/// A view of operands that have one device and type.
pub fn viewed(call: Call, through: View, operands: &[&Arc<Value>]) -> Arc<Value> {
    view(call, operands[0].device, through, operands[0].dtype, Terms::of(operands))
}

/// `number` at every position of `shape`.
pub fn full(call: Call, device: Device, shape: &[usize], number: Literal) -> Result<Arc<Value>> {
    let spread = View::broadcast(&Shape::default(), shape)?;
    Ok(view(call, device, spread, number.dtype, Terms::from_iter([number.into()])))
}

/// Joins one or more values of one device and type. The trace sees this as one operation.
pub fn join(call: Call, axis: i128, parts: &[&Arc<Value>]) -> Result<Arc<Value>> {
    if let [only] = parts {
        return Ok(Arc::clone(only));
    }
    let (shape, operation) = join_halves(axis, parts)?;
    let Value { device, dtype, .. } = **parts[0];
    Ok(enter(call, Some(parts), device, dtype, shape, operation))
}

/// A balanced tree puts each element behind few guards.
fn join_halves(axis: i128, parts: &[&Arc<Value>]) -> Result<(Shape, Operation)> {
    let joined = |half: &[&Arc<Value>]| match *half {
        [only] => Ok(Arc::clone(only)),
        _ => join_halves(axis, half)
            .map(|(shape, own)| untraced(half[0].device, half[0].dtype, shape, own)),
    };
    let (first, second) = parts.split_at(parts.len().div_ceil(2));
    let (first, second) = (joined(first)?, joined(second)?);
    let view = View::join(&first.shape, &second.shape, axis)?;
    Ok((view.shape.clone(), Operation::of_view(view, Terms::of(&[&first, &second]))))
}

/// Reduces `operands` over `axes`, which are not empty. The first is on `device` and has `shape`.
pub fn reduce(
    call: Call,
    device: Device,
    reducer: Reducer,
    dtype: DType,
    shape: &Shape,
    axes: ReducedAxes,
    operands: Terms,
) -> Arc<Value> {
    let operation =
        Operation { kind: NodeKind::Reduce(reducer), detail: Detail::Axes(axes), operands };
    traced(call, device, dtype, axes.remove_from(shape), operation)
}

/// The matrix product of `operands`, which has `dtype` and `shape`. No operand is empty, nor is the result.
pub fn matmul(
    call: Call,
    dtype: DType,
    shape: Shape,
    operands: [&Arc<Value>; 2],
    precision: Precision,
) -> Arc<Value> {
    let device = operands[0].device;
    let operation = Operation {
        kind: NodeKind::Matmul(precision),
        detail: Detail::None,
        operands: Terms::of(&operands),
    };
    traced(call, device, dtype, shape, operation)
}

/// A scan along one axis, which is longer than 1.
pub fn scan(call: Call, reducer: Reducer, axis: ReducedAxes, operand: &Arc<Value>) -> Arc<Value> {
    let operation = Operation {
        kind: NodeKind::Scan(reducer),
        detail: Detail::Axes(axis),
        operands: Terms::of(&[operand]),
    };
    traced(call, operand.device, operand.dtype, operand.shape.clone(), operation)
}

/// Makes a pending value. It runs earlier work if the trace finds that some is due, but never fails:
/// what can't be evaluated stays pending, and whoever needs it gets the error, if there still is one.
#[inline(always)]
pub(super) fn traced(
    call: Call,
    device: Device,
    dtype: DType,
    shape: Shape,
    operation: Operation,
) -> Arc<Value> {
    enter(call, None, device, dtype, shape, operation)
}

/// If there are `parts`, the trace takes them for the operands.
#[inline(always)]
fn enter(
    call: Call,
    parts: Option<&[&Arc<Value>]>,
    device: Device,
    dtype: DType,
    shape: Shape,
    operation: Operation,
) -> Arc<Value> {
    let summary = Summary::of(call, &operation, dtype);
    let (pushed, value) = trace::with_own_if_any(device, |trace| {
        let Some(trace) = trace else {
            return (Pushed::default(), untraced(device, dtype, shape, operation));
        };
        let reads = match parts {
            None => trace.read(operation.values()),
            Some(parts) => trace.read(parts.iter().copied()),
        };
        let value = untraced(device, dtype, shape, operation);
        (trace.push(&value, summary, reads), value)
    });
    pushed.see_to(device);
    value
}

/// Enters the `outputs` of a call in the trace, as if each read all of `arguments`.
pub(super) fn enter_all(call: Call, outputs: &[Arc<Value>], arguments: &[Arc<Value>]) -> Pushed {
    let push_all = |trace: &mut Trace| {
        outputs.iter().fold(Pushed::default(), |earlier, output| {
            let reads = trace.read(arguments.iter());
            let own = trace.push(output, Summary::of_call(call, output.dtype), reads);
            Pushed { has_received: earlier.has_received || own.has_received, ..own }
        })
    };
    trace::with_own(outputs[0].device, push_all).unwrap_or_default()
}

impl Pushed {
    #[inline(always)]
    pub(super) fn see_to(self, device: Device) {
        if self.has_received {
            before_storing(device, 0);
        }
        if self.is_due {
            flush_what_is_due(device, Lag::WholeTurn);
        }
    }
}

/// A pending value that no trace knows. Only a flush of its readers, or its holder, evaluates it.
#[inline(always)]
pub(super) fn untraced(
    device: Device,
    dtype: DType,
    shape: Shape,
    operation: Operation,
) -> Arc<Value> {
    let recorder = operation.values().find_map(|operand| operand.recorder.clone());
    Arc::new(Value {
        may_fail: operation.may_fail().into(),
        known: KnownIndices::after(&operation, dtype, shape.count()),
        recorder,
        ..Value::new(device, dtype, shape, State::Pending(operation))
    })
}
