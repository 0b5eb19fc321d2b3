//! Makes the pending outputs of a call, which is a kernel that the planner can't look into.

use std::sync::{Arc, OnceLock, Weak};

use super::build::{enter_all, full, untraced};
use super::flush::evaluate;
use super::graph::Graph;
use super::inspect::preview;
use super::operation::{Detail, Operation, Term, Terms};
use super::unread_indices::check_indices;
use super::value::Value;
use crate::device::Device;
use crate::error::{Call, Result};
use crate::exec::Callee;
use crate::ir::{DType, Literal, Shape};
use crate::tree::NodeKind;

pub(super) struct PendingCall {
    pub kernel: Arc<dyn Callee>,
    /// A graph that has one output takes the others too, since the call runs only once.
    pub outputs: OnceLock<Vec<Weak<Value>>>,
}

/// An array that a call writes to.
pub struct Written<'a> {
    pub array: &'a mut Arc<Value>,
    /// Whether the call stores every element, and reads none.
    pub is_filled: bool,
}

/// Replaces each of the `outputs` with what `kernel` will leave there. It can find no bad index, and
/// no array is empty. After an error, every array keeps its value.
pub fn call(
    call: Call,
    kernel: Arc<dyn Callee>,
    inputs: &[&Arc<Value>],
    outputs: &mut [Written<'_>],
) -> Result<()> {
    let device = outputs[0].array.device;
    inputs.iter().copied().try_for_each(check_indices)?;
    let mut starts = Vec::new();
    for Written { array, is_filled } in &*outputs {
        // Storage that is there for the taking is kept, since its address may matter to its owner.
        starts.push(match *is_filled && !array.claim() {
            true => (full(call, device, &array.shape, Literal::zero(array.dtype))?, false),
            false => check_indices(array).map(|()| (Arc::clone(array), true))?,
        });
    }
    let read = Vec::from_iter(
        inputs.iter().copied().cloned().chain(starts.iter().map(|own| own.0.clone())),
    );
    let lists =
        [list(device, inputs.iter().map(|&own| (own.clone(), false))), list(device, starts)];
    let pending = Arc::new(PendingCall { kernel, outputs: OnceLock::new() });
    let operands = lists.into_iter().map(Term::Value).collect();
    let whole = part(device, NodeKind::Call, Detail::Call(Arc::clone(&pending)), operands);

    let output = |(index, Written { array, .. }): (usize, &Written<'_>)| {
        let (detail, operands) = (Detail::Output(index), Terms::of(&[&whole]));
        let operation = Operation { kind: NodeKind::Output, detail, operands };
        untraced(device, array.dtype, array.shape.clone(), operation)
    };
    let new = Vec::from_iter(outputs.iter().enumerate().map(output));
    pending.outputs.get_or_init(|| new.iter().map(Arc::downgrade).collect());
    let pushed = enter_all(call, &new, &read);
    outputs.iter_mut().zip(new).for_each(|(own, new)| *own.array = new);
    // A flush would take these for holders.
    drop((read, whole));
    pushed.see_to(device);
    Ok(())
}

/// The outputs, of these types and shapes, of a call that stores all their elements.
pub fn call_giving<S: AsRef<[usize]>>(
    call: Call,
    kernel: Arc<dyn Callee>,
    inputs: &[&Arc<Value>],
    outputs: impl IntoIterator<Item = (DType, S)>,
) -> Result<Vec<Arc<Value>>> {
    let zeros =
        |(dtype, shape): (_, S)| full(call, inputs[0].device, shape.as_ref(), Literal::zero(dtype));
    let mut outputs: Vec<_> = outputs.into_iter().map(zeros).collect::<Result<_>>()?;
    let mut written =
        Vec::from_iter(outputs.iter_mut().map(|array| Written { array, is_filled: true }));
    self::call(call, kernel, inputs, &mut written)?;
    Ok(outputs)
}

/// A list of these arrays, each with whether the call overwrites a copy of it.
fn list(device: Device, arrays: impl IntoIterator<Item = (Arc<Value>, bool)>) -> Arc<Value> {
    let (mut operands, mut copied) = (Terms::default(), [false; 3]);
    for (array, is_copied) in arrays {
        if operands.is_full() {
            let earlier = part(device, NodeKind::Arguments, Detail::Copied(copied), operands);
            (operands, copied) = (Terms::from_iter([Term::Value(earlier)]), [false; 3]);
        }
        copied[operands.len()] = is_copied;
        operands.push(Term::Value(array));
    }
    part(device, NodeKind::Arguments, Detail::Copied(copied), operands)
}

/// A value that is no array, and is never stored.
fn part(device: Device, kind: NodeKind, detail: Detail, operands: Terms) -> Arc<Value> {
    untraced(device, DType::Bool, Shape::default(), Operation { kind, detail, operands })
}

/// Runs the calls that `value` depends on, so that the planner's own kernels are all that is left.
pub(super) fn run_calls_beneath(value: &Arc<Value>) -> Result<()> {
    let outputs = preview(value)?.call_outputs();
    evaluate(&Vec::from_iter(&outputs))
}

impl Graph {
    pub fn call_outputs(&self) -> Vec<Arc<Value>> {
        let tree = &self.job.request.tree;
        let outputs = self.ids().filter(|&id| tree[self[id].node].kind == NodeKind::Output);
        outputs.map(|id| Arc::clone(&self[id].value)).collect()
    }
}
