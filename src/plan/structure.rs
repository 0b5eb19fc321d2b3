//! A request without its sizes, and the plans that serve it for a range of sizes.

use super::analysis::Analysis;
use super::draft::Draft;
use super::planner::draft;
use super::symbolic::{Int, Tape};
use super::{Plan, Reason, Request};
use crate::ir::{Limits, Shape};
use crate::tree::{NodeMap, View};

/// A request whose lengths and offsets are all 0. The planner sees only this and a list of [`Int`]s,
/// so it can't depend on a size without leaving a guard.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Structure(pub(super) Request);

/// A plan whose sizes are still to be bound.
pub struct Generic {
    draft: Draft,
    tape: Tape,
    /// The sizes that it was made for, and which of them may change.
    sizes: Vec<i128>,
    is_symbol: Vec<bool>,
}

impl Request {
    /// The structure, and its sizes: each input's lengths, and each view's lengths and offsets.
    pub fn split(&self) -> (Structure, Vec<i128>) {
        let mut sizes = Vec::new();
        let take = |shape: &Shape, sizes: &mut Vec<i128>| {
            sizes.extend(shape.iter().map(|&length| length as i128));
            shape.iter().map(|_| 0).collect()
        };
        let mut structure = self.clone();
        structure.inputs.iter_mut().for_each(|shape| *shape = take(shape, &mut sizes));
        for view in &mut structure.views {
            let shape = take(&view.shape, &mut sizes);
            let mut map = view.map.clone();
            map.take_offsets(&mut sizes);
            *view = View { name: view.name, shape, map }.into();
        }
        (Structure(structure), sizes)
    }
}

impl Generic {
    /// Plans for these sizes. Those that differ from the sizes of an `earlier` plan become symbols,
    /// along with that plan's own. A loop seldom changes more than a few, which keeps the tape short.
    pub fn new(
        structure: &Structure,
        sizes: &[i128],
        earlier: Option<&Self>,
        limits: &Limits,
    ) -> Self {
        let has_changed = |index| {
            earlier.is_some_and(|own| own.is_symbol[index] || own.sizes[index] != sizes[index])
        };
        let is_symbol = Vec::from_iter((0..sizes.len()).map(has_changed));
        let work = |sizes: &[Int]| draft(&Analysis::new(structure, sizes, limits));
        let (draft, tape) = Tape::record(sizes, |index| is_symbol[index], work, Draft::numbers);
        Self { draft, tape, sizes: sizes.into(), is_symbol }
    }

    /// The plan that planning afresh would give for these sizes, if this one serves them.
    pub fn bind(&self, sizes: &[i128]) -> Option<Plan> {
        let mut pairs = self.sizes.iter().zip(sizes).zip(&self.is_symbol);
        let may_serve = pairs.all(|((own, other), &is_symbol)| is_symbol || own == other);
        Some(self.draft.bind(&self.tape.run(may_serve.then_some(sizes)?)?))
    }
}

/// Plans a request afresh.
pub fn plan(request: &Request, limits: &Limits) -> Plan {
    let (structure, sizes) = request.split();
    let plan =
        Generic::new(&structure, &sizes, None, limits).bind(&sizes).expect("they are its own");
    debug_assert_eq!(plan.verify(request), Ok(()));
    plan
}

/// Why each node would be a result of the request's plan.
pub fn results(request: &Request, limits: &Limits) -> NodeMap<Option<Reason>> {
    let (structure, sizes) = request.split();
    Analysis::new(&structure, &Vec::from_iter(sizes.into_iter().map(Int::from)), limits).results
}
