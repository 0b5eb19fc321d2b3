//! Some values and all that they read, as one tree for the planner.
//!
//! A graph makes each pending member busy, so no other thread can walk through it. Reference counts
//! then tell for certain which members anyone outside the graph still holds.

use std::cell::Cell;
use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::thread;

use arrayvec::ArrayVec;
use foldhash::HashMap;

use super::call::PendingCall;
use super::member::{Member, MemberId};
use super::operation::{Detail, Operation, Term};
use super::value::Value;
use crate::error::Error;
use crate::exec::Job;
use crate::ir::{DType, Id, Op, Scalar};
use crate::plan::Indices;
use crate::tree::{InternedView, Map, Node, NodeId, NodeKind, Readers};

/// Up to this many inputs or views, searching them is quicker than hashing.
const FEW: usize = 12;
/// A thread keeps the memory of a graph that has had up to this many members.
const MAX_SPARE_MEMBERS: usize = 2048;

thread_local! {
    /// An empty graph, so that a flush allocates nothing for its own.
    static SPARE: Cell<Option<Box<Graph>>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Graph {
    pub job: Job,
    pub(super) members: Vec<Member>,
    /// The busy values between the one that is being added and the one that is being visited.
    path: Vec<Arc<Value>>,
    /// The outputs of the calls that have just been added.
    other_outputs: Vec<Weak<Value>>,
    readers: Readers,
    first_inputs: ArrayVec<MemberId, FEW>,
    /// The inputs, by address, and the view slots after the first few.
    later_inputs: HashMap<usize, MemberId>,
    later_views: HashMap<InternedView, usize>,
    /// Whether the plan must serve any indices, whatever is known of the present ones.
    pub distrusts_indices: bool,
    /// Whether some input is a placeholder, so that the plan will be recorded and not run.
    pub has_placeholders: bool,
}

/// Why a value can't join a graph.
pub enum Obstacle {
    /// It depends on this value, which another graph has or has just stored, or whose plan is
    /// suspended.
    Unavailable(Arc<Value>),
    Failed(Error),
}

/// What a look at a pending value has found.
enum Visit {
    /// Its node, its operands, and whether it [may vary](Member::may_vary).
    Ready(NodeId, ArrayVec<MemberId, 3>, bool),
    /// This operand must be added first.
    Needs(Arc<Value>),
    Unavailable,
}

impl Obstacle {
    #[cold]
    fn at(value: Arc<Value>) -> Self {
        match value.failure() {
            Some(failure) => Self::Failed(failure.error),
            None => Self::Unavailable(value),
        }
    }
}

impl Graph {
    /// Gives `work` an empty graph.
    #[inline(always)]
    pub fn with_spare<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        let mut graph = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        graph.distrusts_indices = false;
        let outcome = work(&mut graph);
        graph.clear();
        if graph.members.capacity() <= MAX_SPARE_MEMBERS {
            let _ = SPARE.try_with(|spare| spare.set(Some(graph)));
        }
        outcome
    }

    /// Lets go of every value and buffer, and puts back the values that are still busy.
    #[inline]
    pub fn clear(&mut self) {
        self.job.clear();
        // Readers go first, so that no value has a chain of others to unlink.
        while self.members.pop().is_some() {}
        self.readers.clear();
        self.first_inputs.clear();
        self.later_inputs.clear();
        self.later_views.clear();
        self.has_placeholders = false;
    }

    /// Adds a value after all that it reads, and then the other outputs of any calls among those.
    #[inline(always)]
    pub fn add(&mut self, root: Arc<Value>) -> Result<MemberId, Obstacle> {
        let outcome = self.add_alone(root);
        while let Some(output) = self.other_outputs.pop() {
            // Two runs of a call may differ, so all its outputs come from one. A thread that has an output
            // lets go of it at once, on finding that this graph has the call.
            while let Some(own) = output.upgrade().filter(|own| own.is_pending())
                && let Err(Obstacle::Unavailable(busy)) = self.add_alone(own)
                && busy.suspension().is_none()
            {
                thread::yield_now();
            }
        }
        outcome
    }

    /// It does not recurse, since a chain of values may be of any length.
    fn add_alone(&mut self, root: Arc<Value>) -> Result<MemberId, Obstacle> {
        if let Some(id) = self.find_or_push_input(&root) {
            return Ok(id);
        }
        let (mut value, mut is_taken) = (root, false);
        loop {
            match self.visit(&value, is_taken) {
                Visit::Ready(node, operands, may_vary) => {
                    let id = self.push(Member::new(value, true, node));
                    (self[id].operands, self[id].may_vary) = (operands, may_vary);
                    let Some(reader) = self.path.pop() else { return Ok(id) };
                    (value, is_taken) = (reader, true);
                }
                Visit::Needs(operand) => {
                    self.path.push(mem::replace(&mut value, operand));
                    is_taken = false;
                }
                Visit::Unavailable => return Err(self.retreat(Obstacle::at(value))),
            }
        }
    }

    /// Takes a value, and adds its node if all its operands are members.
    #[inline(always)]
    fn visit(&mut self, value: &Value, is_taken: bool) -> Visit {
        let Some(operation) = (if is_taken { Some(value.taken()) } else { value.take() }) else {
            return Visit::Unavailable;
        };
        let mut operands = ArrayVec::new();
        for operand in operation.values() {
            match self.find_or_push_input(operand) {
                Some(id) => operands.push(id),
                None => return Visit::Needs(Arc::clone(operand)),
            }
        }
        let is_exact = matches!(operation.kind, NodeKind::Apply(_) | NodeKind::View);
        let mut may_vary =
            !is_exact && !value.dtype.is_integer() || operation.kind == NodeKind::Output;
        for &id in &operands {
            self[id].readers += 1;
            may_vary |= self[id].may_vary;
        }
        Visit::Ready(self.push_node(value.dtype, &operation, &operands), operands, may_vary)
    }

    /// It is sure to find only a pending member.
    #[inline(always)]
    pub fn find(&self, value: &Arc<Value>) -> Option<MemberId> {
        let last_known = value.member.load(Ordering::Relaxed) as usize;
        let member = self.members.get(last_known)?;
        Arc::ptr_eq(&member.value, value).then(|| MemberId::at(last_known))
    }

    /// `None` if the value is pending, and no member yet.
    #[inline(always)]
    fn find_or_push_input(&mut self, value: &Arc<Value>) -> Option<MemberId> {
        if let Some(id) = self.find(value) {
            return Some(id);
        }
        // Other threads' graphs may have this input too, and change its index.
        (!value.is_pending())
            .then(|| self.find_input(value).unwrap_or_else(|| self.push_input(value)))
    }

    /// Empties the path.
    #[cold]
    fn retreat(&mut self, obstacle: Obstacle) -> Obstacle {
        while let Some(value) = self.path.pop() {
            let mut reader = Member::new(value, true, NodeId::default());
            if let Obstacle::Failed(error) = &obstacle {
                reader.fail(error);
            }
        }
        obstacle
    }

    #[inline(always)]
    fn find_input(&self, value: &Arc<Value>) -> Option<MemberId> {
        let first = self.first_inputs.iter().find(|&&id| Arc::ptr_eq(&self[id].value, value));
        first.or_else(|| self.later_inputs.get(&Arc::as_ptr(value).addr())).copied()
    }

    #[inline(always)]
    fn push_input(&mut self, value: &Arc<Value>) -> MemberId {
        let id = MemberId::at(self.members.len());
        if self.first_inputs.try_push(id).is_err() {
            self.later_inputs.insert(Arc::as_ptr(value).addr(), id);
        }
        let Job { request, inputs, .. } = &mut self.job;
        let node = request.tree.push(Node::new(NodeKind::Input, value.dtype, inputs.len(), &[]));
        request.inputs.push(value.shape.clone());
        inputs.push(Arc::clone(value.buffer()));
        self.has_placeholders |= value.buffer().placeholder.is_some();
        self.push(Member::new(Arc::clone(value), false, node))
    }

    /// Adds the node of an operation on these members, or finds an equal one.
    #[inline(always)]
    fn push_node(&mut self, dtype: DType, operation: &Operation, operands: &[MemberId]) -> NodeId {
        let (mut members, mut nodes) = (operands.iter(), [NodeId::default(); 3]);
        for (node, term) in nodes.iter_mut().zip(operation.operands.iter()) {
            *node = match term {
                Term::Value(_) => self[*members.next().expect("each is a member")].node,
                Term::Real(number) => self.push_number(*number),
                // Kernels take only real numbers.
                Term::Complex(number) => {
                    let parts = number.scalars().map(|part| self.push_number(part));
                    self.job.request.tree.push(Node::apply(Op::Complex, number.dtype, &parts))
                }
            };
        }
        let slot = match &operation.detail {
            Detail::None => 0,
            Detail::View(view) => self.view_slot(view),
            Detail::Axes(axes) => axes.slot(),
            Detail::Copied(copied) => self.push_copies(&mut nodes, *copied),
            Detail::Call(call) => self.push_call(call),
            Detail::Output(index) => *index,
        };
        let node = Node::new(operation.kind, dtype, slot, &nodes[..operation.operands.len()]);
        let (len, tree) = (self.job.request.tree.len(), &mut self.job.request.tree);
        let node = self.readers.push(tree, node);
        // The shift of an update was checked when it was made, but an export may be given another.
        let is_shifted = || matches!(operation.map(), Some(Map::Update { shifted: Some(_), .. }));
        if tree.len() > len
            && (operation.as_take().is_some() || self.distrusts_indices && is_shifted())
        {
            self.note_take(node, operands.last().copied(), operation);
        }
        node
    }

    #[inline(always)]
    fn push(&mut self, member: Member) -> MemberId {
        let id = MemberId::at(self.members.len());
        member.value.member.store(id.index() as u32, Ordering::Relaxed);
        self.members.push(member);
        id
    }

    /// Puts a copy in place of each node that is `copied`. A list has no slot.
    #[inline(never)]
    fn push_copies(&mut self, nodes: &mut [NodeId; 3], copied: [bool; 3]) -> usize {
        let tree = &mut self.job.request.tree;
        for (node, _) in nodes.iter_mut().zip(copied).filter(|&(_, is_copied)| is_copied) {
            *node = tree.push(Node::copy(tree[*node].dtype, *node));
        }
        0
    }

    #[inline(never)]
    fn push_call(&mut self, call: &PendingCall) -> usize {
        self.other_outputs.extend(call.outputs.get().into_iter().flatten().cloned());
        self.job.request.calls.push(call.kernel.form());
        self.job.calls.push(Arc::clone(&call.kernel));
        self.job.calls.len() - 1
    }

    #[inline(never)]
    fn note_take(&mut self, id: NodeId, last_operand: Option<MemberId>, operation: &Operation) {
        let indices =
            if self.distrusts_indices { Some(Indices::Unchecked) } else { operation.indices() };
        // What a check finds must still hold when the indices are next read.
        let is_unchecked = indices == Some(Indices::Unchecked);
        self.job.request.takes.extend(indices.map(|indices| (id, indices)));
        if let Some(own) = last_operand.filter(|&own| is_unchecked && self[own].may_vary) {
            self.ask(own);
        }
    }

    /// Numbers never merge by value, or `a*2 + b*2` and `a*2 + b*3` would be two kernels.
    #[inline(always)]
    fn push_number(&mut self, number: Scalar) -> NodeId {
        let Job { request, numbers, .. } = &mut self.job;
        numbers.push(number);
        request.tree.push(Node::new(NodeKind::Number, number.dtype, numbers.len() - 1, &[]))
    }

    /// Equal views share a slot, so that their nodes are equal too.
    fn view_slot(&mut self, view: &InternedView) -> usize {
        let views = &mut self.job.request.views;
        let slot = match views.iter().take(FEW).position(|known| known == view) {
            Some(slot) => slot,
            None if views.len() < FEW => views.len(),
            None => match self.later_views.get(view) {
                Some(&slot) => slot,
                None => *self.later_views.entry(view.clone()).or_insert(views.len()),
            },
        };
        if slot == views.len() {
            views.push(view.clone());
        }
        slot
    }

    #[inline(always)]
    pub fn ask(&mut self, id: MemberId) {
        if !mem::replace(&mut self[id].is_asked, true) {
            self.job.request.asked.push(self.members[id.index()].node);
        }
    }

    pub fn input_bytes(&self) -> usize {
        let inputs = self.members.iter().filter(|member| !member.is_pending);
        inputs.map(|member| member.value.bytes).fold(0, usize::saturating_add)
    }

    #[inline(always)]
    pub fn has_unchecked_indices(&self) -> bool {
        self.job.request.takes.iter().any(|(_, indices)| *indices == Indices::Unchecked)
    }

    #[inline(always)]
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = MemberId> + ExactSizeIterator + use<> {
        (0..self.members.len()).map(MemberId::at)
    }
}

impl Index<MemberId> for Graph {
    type Output = Member;

    #[inline(always)]
    fn index(&self, id: MemberId) -> &Member {
        &self.members[id.index()]
    }
}

impl IndexMut<MemberId> for Graph {
    #[inline(always)]
    fn index_mut(&mut self, id: MemberId) -> &mut Member {
        &mut self.members[id.index()]
    }
}
