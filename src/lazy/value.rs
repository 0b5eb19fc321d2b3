//! A value on a device: either stored, or a pending expression over other values. A value is
//! modified only when it has a single holder.

use std::panic::RefUnwindSafe;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::footprint::Footprint;
use super::weak_list::WeakList;
use crate::device::{Buffer, Device};
use crate::ir::{DType, Literal, Scalar, Shape};
use crate::tree::{MovedSlots, NodeKind, Tree, View};

pub struct Value {
    pub device: Device,
    pub dtype: DType,
    pub shape: Shape,
    /// The size of the value once stored, saturating at `usize::MAX`.
    pub bytes: usize,
    /// Whether the value's last operation is a reduction or a matmul.
    pub(super) is_reduction: bool,
    pub(super) is_matmul: bool,
    /// Set once, under the lock of `pending`, and read without it.
    storage: OnceLock<Arc<Buffer>>,
    /// The expression that computes the value. It is dropped when `storage` is set.
    pending: Mutex<Option<Arc<Expression>>>,
    /// Size estimate of the original expression. Stale once the value is stored.
    footprint: Footprint,
    /// Whether a kernel has computed this value as an intermediate, without storing it.
    pub(super) was_computed: AtomicBool,
    /// Whether a compound assignment made this value and kept the old one as its first operand.
    pub(super) is_update: AtomicBool,
    /// The smaller pending values that read this one. A write can store them to avoid a copy.
    pub(super) readers: WeakList<Value>,
}

/// An operand of a new node.
pub enum Term {
    Value(Arc<Value>),
    Number(Literal),
}

impl Term {
    pub fn value(&self) -> Option<&Arc<Value>> {
        match self {
            Self::Value(value) => Some(value),
            Self::Number(_) => None,
        }
    }
}

/// The exclusive right to store a pending value. Threads that want the expression block on it.
pub(super) struct StoreLock<'a> {
    value: &'a Value,
    pending: MutexGuard<'a, Option<Arc<Expression>>>,
}

#[derive(Clone, Default)]
pub(super) struct Expression {
    pub tree: Tree,
    pub constants: Constants,
    /// The values in the tree's input slots. Pending inputs are spliced in at evaluation.
    pub inputs: SmallVec<[Arc<Value>; 4]>,
}

/// The numbers and views that a tree's slots refer to.
#[derive(Clone, Default)]
pub(super) struct Constants {
    pub numbers: SmallVec<[Scalar; 2]>,
    pub views: Vec<Arc<View>>,
}

// Nothing can panic between setting `storage` and clearing `pending`.
impl RefUnwindSafe for Value {}

impl Value {
    pub(super) fn stored(
        device: Device,
        dtype: DType,
        shape: Shape,
        buffer: Arc<Buffer>,
    ) -> Arc<Self> {
        Self::new(device, dtype, shape, buffer.into(), None, Footprint::default())
    }

    #[inline(always)]
    pub(super) fn pending(
        device: Device,
        dtype: DType,
        shape: Shape,
        expression: Arc<Expression>,
        footprint: Footprint,
    ) -> Arc<Self> {
        Self::new(device, dtype, shape, OnceLock::new(), Some(expression), footprint)
    }

    #[inline(always)]
    fn new(
        device: Device,
        dtype: DType,
        shape: Shape,
        storage: OnceLock<Arc<Buffer>>,
        pending: Option<Arc<Expression>>,
        footprint: Footprint,
    ) -> Arc<Self> {
        let last = pending.as_deref().map(|Expression { tree, .. }| tree[tree.root()].kind);
        let is_matmul = matches!(last, Some(NodeKind::Matmul(_)));
        let is_reduction = is_matmul || matches!(last, Some(NodeKind::Reduce(_)));
        let (pending, was_computed) = (Mutex::new(pending), AtomicBool::new(false));
        let bytes = shape.count().saturating_mul(dtype.size());
        let readers = WeakList::default();
        Arc::new(Self {
            device,
            dtype,
            shape,
            bytes,
            is_reduction,
            is_matmul,
            storage,
            pending,
            footprint,
            was_computed,
            is_update: AtomicBool::new(false),
            readers,
        })
    }

    #[inline]
    pub fn is_pending(&self) -> bool {
        self.storage.get().is_none()
    }

    /// Whether evaluating this value may fail on a bad index.
    #[inline]
    pub fn has_pending_take(&self) -> bool {
        self.footprint.has_take && self.is_pending()
    }

    /// The value's storage. Panics if the value is still pending.
    #[inline]
    pub fn buffer(&self) -> &Arc<Buffer> {
        self.storage.get().expect("the value has been evaluated")
    }

    /// The pending expression, or `None` once the value is stored.
    pub(super) fn expression(&self) -> Option<Arc<Expression>> {
        if self.is_pending() { self.pending.lock().clone() } else { None }
    }

    pub(super) fn footprint(&self) -> Footprint {
        if self.is_pending() { self.footprint } else { Footprint::of_array(self.bytes) }
    }

    /// Takes the expression of a pending value that has no other holder. Otherwise returns the
    /// value.
    #[inline(always)]
    pub(super) fn into_expression(self: Arc<Self>) -> Result<Arc<Expression>, Arc<Self>> {
        let mut value = Arc::try_unwrap(self)?;
        value.pending.get_mut().take().ok_or_else(|| Arc::new(value))
    }

    /// Locks the value in order to store it. Returns `None` if it is stored already.
    pub(super) fn lock_for_store(&self) -> Option<StoreLock<'_>> {
        StoreLock::of(self, self.pending.lock())
    }

    /// Like `lock_for_store`, but also returns `None` if another thread holds the lock.
    pub(super) fn try_lock_for_store(&self) -> Option<StoreLock<'_>> {
        StoreLock::of(self, self.pending.try_lock()?)
    }
}

impl<'a> StoreLock<'a> {
    fn of(value: &'a Value, pending: MutexGuard<'a, Option<Arc<Expression>>>) -> Option<Self> {
        pending.is_some().then_some(Self { value, pending })
    }

    pub fn store(mut self, buffer: Arc<Buffer>) {
        self.value.storage.get_or_init(|| buffer);
        *self.pending = None;
    }
}

impl Expression {
    pub fn cost(&self) -> u32 {
        self.tree.nodes().map(|(_, node)| node.cost(&self.constants.views)).sum()
    }
}

impl Constants {
    /// Appends the constants of `other`, and returns their new slots.
    #[inline]
    pub fn append(&mut self, other: &Self) -> MovedSlots {
        let mut moved =
            MovedSlots { first_number: self.numbers.len() as u32, views: SmallVec::new() };
        other.numbers.iter().for_each(|&number| self.numbers.push(number));
        other.views.iter().for_each(|view| moved.views.push(self.view_slot(view) as u32));
        moved
    }

    /// Equal views share a slot, so that their nodes are equal too.
    pub fn view_slot(&mut self, view: &Arc<View>) -> usize {
        self.views.iter().position(|known| known == view).unwrap_or_else(|| {
            self.views.push(Arc::clone(view));
            self.views.len() - 1
        })
    }
}

/// Unlinks chains of values in a loop, so that no length of chain overflows the stack.
impl Drop for Expression {
    fn drop(&mut self) {
        while let Some(value) = self.inputs.pop() {
            if value.is_pending()
                && let Some(value) = Arc::into_inner(value)
                && let Some(expression) = value.pending.into_inner()
                && let Some(mut expression) = Arc::into_inner(expression)
            {
                self.inputs.append(&mut expression.inputs);
            }
        }
    }
}
