//! An immutable value on a device: stored, or a formula over other values.

use std::mem;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Device;
use super::bounds::Footprint;
use super::pool::Buffer;
use crate::ir::{DType, Scalar, Shape};
use crate::tree::{NodeId, Relink, Tree};

pub struct Value {
    pub device: Device,
    pub dtype: DType,
    pub shape: Shape,
    /// Goes from pending to stored, once.
    pub(super) state: Mutex<State>,
    /// Whether some kernel has computed it on the way to another value.
    pub(super) was_computed: AtomicBool,
}

#[derive(Clone)]
pub(super) enum State {
    Stored(Arc<Buffer>),
    Pending(Arc<Expression>),
}

#[derive(Clone, Default)]
pub(super) struct Expression {
    pub formula: Formula,
    /// What fills the tree's input slots. A pending one is spliced in at evaluation.
    pub inputs: SmallVec<[Arc<Value>; 4]>,
    pub footprint: Footprint,
}

/// A tree with its number and shape slots filled.
#[derive(Clone, Default)]
pub(super) struct Formula {
    pub tree: Tree,
    pub numbers: SmallVec<[Scalar; 2]>,
    pub shapes: Vec<Shape>,
}

// The state changes in one assignment, which a panic can't leave half done.
impl RefUnwindSafe for Value {}

impl Value {
    pub(super) fn new(device: Device, dtype: DType, shape: Shape, state: State) -> Arc<Self> {
        Arc::new(Self {
            device,
            dtype,
            shape,
            state: Mutex::new(state),
            was_computed: AtomicBool::new(false),
        })
    }

    /// What it takes to store, or `usize::MAX` if it is more.
    pub fn bytes(&self) -> usize {
        self.shape.count().saturating_mul(self.dtype.size())
    }

    pub fn is_pending(&self) -> bool {
        matches!(*self.state.lock(), State::Pending(_))
    }
}

impl Formula {
    /// Adds all of `other`, with these nodes for its inputs, and returns where its root went.
    pub fn append(&mut self, other: &Self, inputs: &[NodeId]) -> NodeId {
        let relink = Relink {
            inputs,
            first_number: self.numbers.len() as u32,
            first_shape: self.shapes.len() as u32,
        };
        self.numbers.extend_from_slice(&other.numbers);
        self.shapes.extend_from_slice(&other.shapes);
        self.tree.append(&other.tree, &relink)
    }
}

/// Unlinks chains of values in a loop, so that no length of chain overflows the stack.
impl Drop for Expression {
    fn drop(&mut self) {
        let mut doomed = mem::take(&mut self.inputs);
        while let Some(value) = doomed.pop() {
            if let Some(value) = Arc::into_inner(value)
                && let State::Pending(expression) = value.state.into_inner()
                && let Some(mut expression) = Arc::into_inner(expression)
            {
                doomed.append(&mut expression.inputs);
            }
        }
    }
}
