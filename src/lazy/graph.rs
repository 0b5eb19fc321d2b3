//! Some values and all that they read, as one tree for the planner.
//!
//! A graph takes the operation out of each pending member, so no other thread can walk through it.
//! Reference counts then tell for certain which members anyone outside the graph still holds.

use std::cell::Cell;
use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};
use std::thread;

use arrayvec::ArrayVec;
use foldhash::{HashMap, HashSet};

use super::call::PendingCall;
use super::terms::Term;
use super::value::{Detail, Failure, Operation, State, Value};
use crate::error::Error;
use crate::exec::Job;
use crate::ir::{Id, Literal, Op, Scalar, ids};
use crate::plan::{Held, Hold, Indices, PAID};
use crate::tree::{InternedView, Map, Node, NodeId, NodeKind, Readers};

/// Up to this many inputs or views, searching them is quicker than hashing.
const FEW: usize = 12;
/// A thread keeps the memory of a graph that has had up to this many members.
const MAX_SPARE_MEMBERS: usize = 2048;

thread_local! {
    /// An empty graph, so that a flush allocates nothing for its own.
    static SPARE: Cell<Option<Box<Graph>>> = const { Cell::new(None) };
}

ids! {
    /// A value in a graph. Its operands have smaller ids.
    MemberId;
}

#[derive(Default)]
pub struct Graph {
    pub job: Job,
    members: Vec<Member>,
    /// The values between the one that is being added and the one that is being visited.
    path: Vec<Visit>,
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

pub struct Member {
    pub value: Arc<Value>,
    /// `None` if the value was stored already, or has been given its next state.
    pub(super) operation: Option<Operation>,
    pub node: NodeId,
    pub operands: ArrayVec<MemberId, 3>,
    /// How many operands of other members it is.
    pub readers: u32,
    /// Whether its pending work adds up floats, which another plan might round differently.
    may_vary: bool,
    pub is_asked: bool,
    /// Whether anyone outside the graph holds it.
    pub is_held: bool,
    /// Its own waste, or that of the work which it has taken over.
    pub waste: usize,
}

/// Why a value can't join a graph.
pub enum Obstacle {
    /// It depends on this value, which another graph has or has just stored, or whose plan is
    /// suspended.
    Unavailable(Arc<Value>),
    Failed(Error),
}

/// A pending value that is about to become a member, once all its operands are.
struct Visit {
    value: Arc<Value>,
    operation: Operation,
    /// How many of its operands are known to be members.
    found: usize,
}

impl Visit {
    #[inline(always)]
    fn taking(value: Arc<Value>) -> Result<Self, Obstacle> {
        match value.take() {
            Some(operation) => Ok(Self { value, operation, found: 0 }),
            None => Err(Obstacle::at(value)),
        }
    }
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

impl Member {
    #[inline(always)]
    fn new(value: Arc<Value>, operation: Option<Operation>) -> Self {
        let (node, operands) = (NodeId::default(), ArrayVec::new());
        Self {
            value,
            operation,
            node,
            operands,
            readers: 0,
            may_vary: false,
            is_asked: false,
            is_held: false,
            waste: 0,
        }
    }

    /// Makes the value pending again, if the graph still has its operation.
    #[inline(always)]
    pub fn put_back(&mut self) {
        if let Some(operation) = self.operation.take() {
            self.value.release(State::Pending(operation));
        }
    }

    /// Gives up on a value that depends on a bad index. Its first operand has failed first, if at all.
    pub fn fail(&mut self, error: &Error) {
        let first = self.operation.iter().flat_map(Operation::values).next();
        let earlier = first.filter(|_| self.value.is_assigned.load(Ordering::Relaxed));
        let earlier =
            earlier.and_then(|old| old.failure().map_or(Some(Arc::clone(old)), |own| own.earlier));
        self.value.release(State::Failed(Failure { error: error.clone(), earlier }));
        self.operation = None;
    }
}

impl Drop for Member {
    #[inline(always)]
    fn drop(&mut self) {
        self.put_back();
    }
}

impl Graph {
    /// Gives `work` an empty graph.
    #[inline(always)]
    pub fn with_spare<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        let mut graph = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        graph.distrusts_indices = false;
        let outcome = work(&mut graph);
        if graph.members.capacity() <= MAX_SPARE_MEMBERS {
            graph.clear();
            let _ = SPARE.try_with(|spare| spare.set(Some(graph)));
        }
        outcome
    }

    /// Lets go of every value and buffer, and puts back the operations that the graph still has.
    #[inline]
    pub fn clear(&mut self) {
        self.job.clear();
        self.members.clear();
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
        let mut visit = Visit::taking(root)?;
        loop {
            let mut unseen = None;
            for operand in visit.operation.values().skip(visit.found) {
                if self.find_or_push_input(operand).is_none() {
                    unseen = Some(Visit::taking(Arc::clone(operand)));
                    break;
                }
                visit.found += 1;
            }
            match unseen {
                Some(Ok(operand)) => self.path.push(mem::replace(&mut visit, operand)),
                Some(Err(obstacle)) => return Err(self.retreat(visit, obstacle)),
                None => {
                    let id = self.push_visited(visit);
                    let Some(reader) = self.path.pop() else { return Ok(id) };
                    visit = reader;
                }
            }
        }
    }

    /// `None` if the value is pending, and no member yet.
    #[inline(always)]
    fn find_or_push_input(&mut self, value: &Arc<Value>) -> Option<MemberId> {
        let last_known = value.member.load(Ordering::Relaxed) as usize;
        if self.members.get(last_known).is_some_and(|own| Arc::ptr_eq(&own.value, value)) {
            return Some(MemberId::at(last_known));
        }
        // Other threads' graphs may have this input too, and change its index.
        (!value.is_pending())
            .then(|| self.find_input(value).unwrap_or_else(|| self.push_input(value)))
    }

    /// Empties the path, whose last value is `last`.
    #[cold]
    fn retreat(&mut self, last: Visit, obstacle: Obstacle) -> Obstacle {
        for Visit { value, operation, .. } in [last].into_iter().chain(self.path.drain(..).rev()) {
            let mut reader = Member::new(value, Some(operation));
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
        let mut member = Member::new(Arc::clone(value), None);
        member.node = node;
        self.push(member)
    }

    /// Adds a pending value whose operands are all members.
    #[inline(always)]
    fn push_visited(&mut self, Visit { value, operation, .. }: Visit) -> MemberId {
        let is_exact = matches!(operation.kind, NodeKind::Apply(_) | NodeKind::View);
        let mut may_vary =
            !is_exact && !value.dtype.is_integer() || operation.kind == NodeKind::Output;
        let (mut operands, mut nodes) = (ArrayVec::new(), [NodeId::default(); 3]);
        for (node, term) in nodes.iter_mut().zip(operation.operands.iter()) {
            *node = match term {
                Term::Number(number) => self.push_number(*number),
                Term::Value(operand) => {
                    let id = self.find_or_push_input(operand).expect("it has been visited");
                    operands.push(id);
                    self[id].readers += 1;
                    may_vary |= self[id].may_vary;
                    self[id].node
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
        let node = Node::new(operation.kind, value.dtype, slot, &nodes[..operation.operands.len()]);
        let (len, tree) = (self.job.request.tree.len(), &mut self.job.request.tree);
        let node = self.readers.push(tree, node);
        // The shift of an update was checked when it was made, but an export may be given another.
        let is_shifted = || matches!(operation.map(), Some(Map::Update { shifted: Some(_), .. }));
        if tree.len() > len
            && (operation.as_take().is_some() || self.distrusts_indices && is_shifted())
        {
            self.note_take(node, operands.last().copied(), &operation);
        }
        let id = self.push(Member::new(value, Some(operation)));
        let member = &mut self[id];
        (member.node, member.operands, member.may_vary) = (node, operands, may_vary);
        id
    }

    #[inline(always)]
    fn push(&mut self, member: Member) -> MemberId {
        let id = MemberId::at(self.members.len());
        member.value.member.store(id.0, Ordering::Relaxed);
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

    /// Kernels take only real numbers, so a complex one is made from two. Numbers never merge by
    /// value, or `a*2 + b*2` and `a*2 + b*3` would be two kernels.
    #[inline(always)]
    fn push_number(&mut self, number: Literal) -> NodeId {
        let Job { request, numbers, .. } = &mut self.job;
        let mut push = |scalar: Scalar| {
            numbers.push(scalar);
            request.tree.push(Node::new(NodeKind::Number, scalar.dtype, numbers.len() - 1, &[]))
        };
        let [re, im] = number.scalars();
        if !number.dtype.is_complex() {
            return push(re);
        }
        let parts = [push(re), push(im)];
        request.tree.push(Node::apply(Op::Complex, number.dtype, &parts))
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

    /// Tells the request which members are held from outside, and which inputs are donated. The
    /// caller must have dropped every handle that is not its user's.
    #[inline(always)]
    pub fn find_holders(&mut self, hold_on: impl Fn(MemberId, &Value) -> Hold) {
        let may_donate = !self.has_unchecked_indices();
        let mut times = None;
        for index in 0..self.members.len() {
            let (earlier, [member, ..]) = self.members.split_at_mut(index) else { unreachable!() };
            let (value, request) = (&member.value, &mut self.job.request);
            member.is_held = Arc::strong_count(value) > 1 + member.readers as usize;
            // As in `Value::claim`.
            fence(Ordering::Acquire);
            if member.operation.is_none() {
                // A recording reads the same arrays on every turn.
                let is_constant = self.has_placeholders && value.buffer().placeholder.is_none();
                // The job has the buffer too.
                if may_donate
                    && !is_constant
                    && !member.is_held
                    && Arc::strong_count(value.buffer()) == 2
                {
                    fence(Ordering::Acquire);
                    request.donated.push(member.node);
                }
                continue;
            }
            let operands = member.operands.iter().map(|operand| &earlier[operand.index()]);
            let taken_over =
                operands.filter(|own| !own.is_held && own.value.bytes >= value.bytes / 2);
            member.waste = taken_over
                .map(|own| own.waste)
                .fold(value.waste.load(Ordering::Relaxed), usize::max);
            if member.is_held && !member.is_asked {
                let Member { value, node, waste, .. } = &self.members[index];
                let mut is_read_outside = || {
                    let made = self.members.iter().map(|own| own.value.stamp.made());
                    !times
                        .get_or_insert_with(|| HashSet::from_iter(made))
                        .contains(&value.stamp.read())
                };
                let hold = match hold_on(MemberId::at(index), value) {
                    Hold::Unknown if is_read_outside() => Hold::Shared,
                    hold => hold,
                };
                request.held.push(Held { node: *node, hold, has_paid: *waste >= PAID });
            }
        }
    }

    pub fn input_bytes(&self) -> usize {
        let inputs = self.members.iter().filter(|member| member.operation.is_none());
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
