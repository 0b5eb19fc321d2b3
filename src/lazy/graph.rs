//! A snapshot of some root values and of all the values that they read. Reference counts then tell
//! which of those members anyone else still needs.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use foldhash::{HashMap, HashMapExt};
use smallvec::SmallVec;

use super::value::{Expression, Value};

/// Up to this many members, searching them is quicker than hashing.
const FEW_MEMBERS: usize = 16;
/// A few iterations of a solver have about this many members. Reserving them avoids regrowth.
const USUAL_MEMBERS: usize = 64;

/// Holding a graph keeps all its storage alive, and shows other threads that it is being read.
#[derive(Default)]
pub struct Graph {
    /// Inputs come before their readers.
    members: SmallVec<[Member; 4]>,
    /// The index of each member after the first `FEW_MEMBERS`.
    indices: Option<HashMap<*const Value, usize>>,
}

pub struct Member {
    pub value: Arc<Value>,
    /// `None` if the value was already stored when the snapshot was taken.
    pub(super) expression: Option<Arc<Expression>>,
    /// For each input slot of the expression, the index of the member that fills it.
    pub inputs: SmallVec<[u32; 4]>,
    /// How many times the value appears among the roots.
    root_count: usize,
}

/// The state of a member after an evaluation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    /// The evaluation computes and stores the member.
    Stored,
    /// The member stays as it is, and someone can still reach it.
    Live,
    /// No one can reach the member any more.
    Dead,
}

pub type LivenessMap = SmallVec<[Liveness; 16]>;

impl Member {
    #[inline(always)]
    fn of(value: &Arc<Value>) -> Self {
        Self {
            value: Arc::clone(value),
            expression: value.expression(),
            inputs: SmallVec::new(),
            root_count: 0,
        }
    }

    pub fn is_root(&self) -> bool {
        self.root_count > 0
    }

    pub fn is_pending(&self) -> bool {
        self.expression.is_some()
    }

    /// Whether no other evaluation holds the expression (if pending), or no other value shares the
    /// storage (if stored). The value and this member each hold the expression once.
    pub fn is_unshared(&self) -> bool {
        match &self.expression {
            Some(expression) => Arc::strong_count(expression) <= 2,
            None => Arc::strong_count(self.value.buffer()) == 1,
        }
    }
}

impl Graph {
    #[inline(always)]
    pub fn gather(roots: &[&Arc<Value>]) -> Self {
        let mut graph = Self::default();
        for root in roots {
            let index = graph.index_of(root).unwrap_or_else(|| graph.descend(root));
            graph.members[index].root_count += 1;
        }
        graph
    }

    /// Adds a new value after all its new inputs, without recursion.
    fn descend(&mut self, value: &Arc<Value>) -> usize {
        let mut path = SmallVec::<[Member; 16]>::new();
        let mut current = Member::of(value);
        loop {
            let inputs =
                current.expression.as_ref().map_or(&[][..], |expression| &expression.inputs);
            let Some(input) = inputs.get(current.inputs.len()) else {
                let index = self.push(current);
                let Some(reader) = path.pop() else { return index };
                current = reader;
                current.inputs.push(index as u32);
                continue;
            };
            if let Some(index) = self.index_of(input) {
                current.inputs.push(index as u32);
            } else if input.is_pending() {
                let deeper = Member::of(input);
                path.push(mem::replace(&mut current, deeper));
            } else {
                current.inputs.push(self.push(Member::of(input)) as u32);
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, member: Member) -> usize {
        let index = self.members.len();
        if index >= FEW_MEMBERS {
            let new_map = || HashMap::with_capacity(USUAL_MEMBERS);
            self.indices.get_or_insert_with(new_map).insert(Arc::as_ptr(&member.value), index);
        } else if index == self.members.inline_size() {
            self.members.reserve(USUAL_MEMBERS - index);
        }
        self.members.push(member);
        index
    }

    pub fn index_of(&self, value: &Arc<Value>) -> Option<usize> {
        let among_first = self
            .members
            .iter()
            .take(FEW_MEMBERS)
            .position(|member| Arc::ptr_eq(&member.value, value));
        among_first.or_else(|| self.indices.as_ref()?.get(&Arc::as_ptr(value)).copied())
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The liveness of each member if the pending roots are stored, and with them each pending
    /// value that would stay live and whose index `also_store` accepts.
    #[inline(always)]
    pub fn liveness(&self, also_store: impl Fn(usize) -> bool) -> LivenessMap {
        self.find_liveness(true, |index| self.members[index].is_root() || also_store(index))
    }

    /// Like `liveness`, but supposes that the caller drops one handle to each root. Only `store`
    /// decides what is stored.
    pub fn liveness_without_roots(&self, store: impl Fn(usize) -> bool) -> LivenessMap {
        self.find_liveness(false, store)
    }

    /// A value is reachable while it has a holder besides this graph and the expressions that are
    /// going away. Readers are visited before their inputs, so a thread that is walking from a
    /// reader down to an input is always seen holding one of the two.
    #[inline(always)]
    fn find_liveness(&self, keeps_roots: bool, store: impl Fn(usize) -> bool) -> LivenessMap {
        let mut liveness = LivenessMap::from_elem(Liveness::Dead, self.members.len());
        let mut departing_holders = SmallVec::<[usize; 8]>::from_elem(1, self.members.len());
        for (index, member) in self.members.iter().enumerate().rev() {
            let is_reachable = (keeps_roots && member.is_root())
                || Arc::strong_count(&member.value) > departing_holders[index] + member.root_count;

            liveness[index] = match is_reachable {
                true if member.is_pending() && store(index) => Liveness::Stored,
                true => Liveness::Live,
                false => Liveness::Dead,
            };
            // Reference counts are relaxed loads. Each fence makes all that a former holder did
            // before dropping its reference happen before what follows.
            fence(Ordering::Acquire);
            if liveness[index] != Liveness::Live && member.is_pending() && member.is_unshared() {
                member.inputs.iter().for_each(|&input| departing_holders[input as usize] += 1);
            }
            fence(Ordering::Acquire);
        }
        liveness
    }
}
