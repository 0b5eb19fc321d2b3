//! A snapshot of some values and all that they link to, and who else still needs each.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use foldhash::{HashMap, HashMapExt};
use smallvec::SmallVec;

use super::value::{Expression, Value};

/// Up to this many members, searching them is quicker than hashing.
const FEW_MEMBERS: usize = 16;
/// A few turns of a solver have about this many. Growing to that in steps is slow.
const USUAL_MEMBERS: usize = 64;

/// Holding a graph keeps all its storage alive, and shows other threads that it is being read.
#[derive(Default)]
pub struct Graph {
    /// Inputs come before their readers.
    members: SmallVec<[Member; 4]>,
    /// The places of the members past the first few.
    places: Option<HashMap<*const Value, usize>>,
}

pub struct Member {
    pub value: Arc<Value>,
    /// `None` if the value was stored by then.
    pub(super) expression: Option<Arc<Expression>>,
    /// The place of the member in each input slot.
    pub inputs: SmallVec<[u32; 4]>,
    /// How often it is among the roots.
    root_count: usize,
}

/// What an evaluation leaves of a member.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    /// It is computed and stored.
    Stored,
    /// Someone can still reach it afterwards, as it is now.
    Live,
    /// No one can.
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

    /// Whether no other evaluation has its expression, or no other value its storage.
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
            let place = graph.place_of(root).unwrap_or_else(|| graph.descend(root));
            graph.members[place].root_count += 1;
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
                let place = self.push(current);
                let Some(reader) = path.pop() else { return place };
                current = reader;
                current.inputs.push(place as u32);
                continue;
            };
            if let Some(place) = self.place_of(input) {
                current.inputs.push(place as u32);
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
        let place = self.members.len();
        if place >= FEW_MEMBERS {
            let roomy = || HashMap::with_capacity(USUAL_MEMBERS);
            self.places.get_or_insert_with(roomy).insert(Arc::as_ptr(&member.value), place);
        } else if place == self.members.inline_size() {
            self.members.reserve(USUAL_MEMBERS - place);
        }
        self.members.push(member);
        place
    }

    pub fn place_of(&self, value: &Arc<Value>) -> Option<usize> {
        let among_first = self
            .members
            .iter()
            .take(FEW_MEMBERS)
            .position(|member| Arc::ptr_eq(&member.value, value));
        among_first.or_else(|| self.places.as_ref()?.get(&Arc::as_ptr(value)).copied())
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The fate of each member, if the pending roots are stored, and with them each pending value
    /// that would survive and whose place `also_store` accepts.
    #[inline(always)]
    pub fn liveness(&self, also_store: impl Fn(usize) -> bool) -> LivenessMap {
        self.judge(true, |place| self.members[place].is_root() || also_store(place))
    }

    /// The same, if the caller lets go of one handle for each root, and stores none for being one.
    pub fn liveness_without_roots(&self, store: impl Fn(usize) -> bool) -> LivenessMap {
        self.judge(false, store)
    }

    /// A value is reachable while it has a holder besides this graph and the expressions that are
    /// going away. Readers are judged before their inputs, so a thread that is on its way down to
    /// an input is always seen.
    #[inline(always)]
    fn judge(&self, keeps_roots: bool, store: impl Fn(usize) -> bool) -> LivenessMap {
        let mut liveness = LivenessMap::from_elem(Liveness::Dead, self.members.len());
        let mut departing_holders = SmallVec::<[usize; 8]>::from_elem(1, self.members.len());
        for (place, member) in self.members.iter().enumerate().rev() {
            let is_reachable = (keeps_roots && member.is_root())
                || Arc::strong_count(&member.value) > departing_holders[place] + member.root_count;

            liveness[place] = match is_reachable {
                true if member.is_pending() && store(place) => Liveness::Stored,
                true => Liveness::Live,
                false => Liveness::Dead,
            };
            // Counts are read relaxed. This orders what a departed holder did before what follows.
            fence(Ordering::Acquire);
            if liveness[place] != Liveness::Live && member.is_pending() && member.is_unshared() {
                member.inputs.iter().for_each(|&input| departing_holders[input as usize] += 1);
            }
            fence(Ordering::Acquire);
        }
        liveness
    }
}
