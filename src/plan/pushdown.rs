//! Walks a tree from its results to its leaves, carrying the coordinates at which each node is
//! read. It sorts the work into groups, each of which is computed over one shape.

use std::mem;
use std::rc::Rc;

use smallvec::SmallVec;

use super::affine::Form;
use super::group::Group;
use super::overlap::Region;
use super::reduce_domain::folds_beneath;
use super::step::{Action, StepId, Steps};
use super::storing::StoringRule;
use super::unrolling::unrolled_folds;
use super::uses::{Frame, Reading, Route, broadcast_coordinates};
use super::{Cut, Request, Write, views};
use crate::ir::Shape;
use crate::tree::{Map, NodeId, NodeKind};

pub struct Pushdown<'a> {
    pub(super) request: &'a Request,
    pub(super) shapes: &'a [Shape],
    pub steps: Steps,
    pub groups: Vec<Group<'a>>,
    /// Nodes that must be stored first, or a write would race with its own reads.
    pub racing: Vec<NodeId>,
    /// The fold, scan or product that each node is, or is an epilogue of.
    pub(super) folds: Vec<Option<NodeId>>,
    pub(super) is_result: Vec<bool>,
    /// Of each node that is yet to be visited.
    readings: Vec<Vec<Reading>>,
    /// The coordinates that a write stores at.
    written: Vec<Form>,
}

impl<'a> Pushdown<'a> {
    /// Stores the `staged` nodes before anything reads them.
    pub fn run(request: &'a Request, shapes: &'a [Shape], staged: &[NodeId]) -> Self {
        let mut is_result = vec![false; request.tree.len()];
        request.results.iter().for_each(|id| is_result[id.index()] = true);
        let mut pushdown = Self {
            request,
            shapes,
            steps: Steps::default(),
            groups: Vec::new(),
            racing: Vec::new(),
            folds: folds_beneath(request, shapes, &unrolled_folds(request, shapes)),
            is_result,
            readings: shapes.iter().map(|_| Vec::new()).collect(),
            written: Vec::new(),
        };
        if let Some(write) = &request.write {
            pushdown.start_write(write);
        }
        let rule = StoringRule::new(request, shapes, &pushdown.folds);
        for (id, _) in request.tree.nodes().rev() {
            let mut readings = mem::take(&mut pushdown.readings[id.index()]);
            let cut = if staged.contains(&id) && !readings.is_empty() {
                Some(Cut::Overlap)
            } else {
                pushdown.reason_to_cut(id, &readings, &rule)
            };
            let is_asked_for = pushdown.is_result[id.index()] && shapes[id.index()].count() > 0;
            if is_asked_for || cut.is_some() {
                readings = vec![pushdown.store(id, readings, cut)];
            }
            if let (Some(fold), [reading]) = (pushdown.folds[id.index()], &readings[..]) {
                pushdown.admit(fold, reading);
            }
            pushdown.check_unread_indices(id, &readings);
            readings.into_iter().for_each(|reading| pushdown.define(id, &reading));
        }
        pushdown
    }

    fn reason_to_cut(
        &self,
        id: NodeId,
        readings: &[Reading],
        rule: &StoringRule<'_>,
    ) -> Option<Cut> {
        let fold = self.folds[id.index()];
        let refusal =
            |reading: &Reading| self.sweep_for(fold?, &reading.frame, &reading.route).err();
        let is_product = self.request.tree[id].kind.is_product();
        if let Some(cut) = readings.iter().find_map(refusal) {
            Some(cut)
        } else if readings.iter().any(|reading| reading.route.is_factor)
            && !self.leads_to_factor(id)
        {
            Some(Cut::Factor)
        } else if is_product && !readings.iter().all(|reading| self.sees_tiles(id, &reading.frame))
        {
            Some(Cut::ProductRearranged)
        } else if self.is_result[id.index()] {
            // It is stored anyway, so it is never computed twice.
            None
        } else if fold.is_some() {
            (readings.len() > 1).then_some(Cut::SeveralViews)
        } else {
            let counts =
                readings.iter().map(|reading| self.groups[reading.frame.group].count(reading));
            rule.reason(id, readings, counts.fold(0, usize::saturating_add))
        }
    }

    fn start_write(&mut self, Write { region, source, .. }: &'a Write) {
        let Map::Affine(lines) = &region.map else { unreachable!("only affine views are written") };
        let frame = Rc::new(Frame::identity(self.group(&region.shape, 0, None), &region.shape));
        self.written = views::along_lines(lines, &frame.coordinates);
        let address = self.steps.ravel(&self.written, &self.request.inputs[Write::TARGET_SLOT]);
        let step = self.read(*source, frame, Route::starting_at(*source));
        self.groups[0].write = Some((step, address));
    }

    /// The step that will hold `node` as `frame` sees it.
    pub(super) fn read(&mut self, node: NodeId, frame: Rc<Frame>, mut route: Route) -> StepId {
        let is_number = self.request.tree[node].kind == NodeKind::Number;
        let readings = &mut self.readings[node.index()];
        if let Some(known) = readings.iter_mut().find(|known| is_number || known.frame == frame) {
            known.route.is_whole |= route.is_whole;
            known.route.is_in_fold |= route.is_in_fold;
            known.route.is_factor |= route.is_factor;
            return known.step;
        }
        if self.shapes[node.index()].count() < self.shapes[route.narrowest.index()].count() {
            route.narrowest = node;
        }
        let step = self.steps.promise(node, self.request.tree[node].dtype);
        readings.push(Reading { frame, route, step });
        step
    }

    /// A bad index is an error however little of a `take` is read, or fusion would decide that.
    /// A write must know before it starts.
    fn check_unread_indices(&mut self, id: NodeId, readings: &[Reading]) {
        let Some(&Map::Take { axis, .. }) = self.request.view(id).map(|view| &view.map) else {
            return;
        };
        let indices = self.request.tree[id].operands()[1];
        let shape = &self.shapes[indices.index()];
        if shape.count() > 0 && !readings.iter().any(|reading| self.checks_on_the_way(reading)) {
            let group = self.group(shape, 1, None);
            let frame = Rc::new(Frame::identity(group, shape));
            let lookup = self.look_up(id, axis, frame, Route::starting_at(indices));
            self.groups[group].checks.push(lookup);
            self.groups[group].cut = Cut::IndexCheck;
        }
    }

    /// Whether the kernel that makes this reading of a `take` serves to check all its indices.
    pub(super) fn checks_on_the_way(&self, reading: &Reading) -> bool {
        reading.route.is_whole && self.groups[reading.frame.group].write.is_none()
    }

    fn define(&mut self, id: NodeId, reading: &Reading) {
        let node = &self.request.tree[id];
        let action = match node.kind {
            NodeKind::Number => Action::Number { slot: node.slot as usize },
            NodeKind::Input => {
                let load = self.load(id, reading);
                if node.slot as usize == Write::TARGET_SLOT && self.races(&load, reading) {
                    self.racing.push(reading.route.narrowest);
                }
                load
            }
            NodeKind::View => self.see_through(id, reading),
            NodeKind::Apply(op) => Action::Apply {
                op,
                operands: self.read_operands(id, id, &reading.frame, &reading.route),
            },
            NodeKind::Fold(reducer) if self.folds[id.index()].is_none() => {
                self.unroll(id, reducer, reading)
            }
            NodeKind::Fold(reducer) => {
                let sweep = self.groups[reading.frame.group].sweep.as_ref();
                let mut swept = sweep.into_iter().flat_map(|sweep| &sweep.folded);
                let frame = self.unfolded(id, &reading.frame, |length| {
                    Form::of_axis(*swept.next().expect("the sweep was made for this fold"), length)
                });
                let first = node.operands()[0];
                let route = Route { is_in_fold: true, ..reading.route.clone() };
                Action::Fold { reducer, operands: self.read_operands(id, first, &frame, &route) }
            }
            NodeKind::Scan(reducer) => {
                let operands = self.read_operands(id, id, &reading.frame, &reading.route);
                Action::Scan { reducer, operand: operands[0] }
            }
            NodeKind::Product(precision) => self.multiply(id, precision, reading),
        };
        self.steps.define(reading.step, action);
    }

    /// The steps for a node's operands, which broadcast to `joint`, as `frame` sees that.
    pub(super) fn read_operands(
        &mut self,
        id: NodeId,
        joint: NodeId,
        frame: &Rc<Frame>,
        route: &Route,
    ) -> SmallVec<[StepId; 3]> {
        let operands = self.request.tree[id].operands().iter();
        operands
            .map(|&operand| {
                self.read(operand, self.broadcast(frame, joint, operand), route.clone())
            })
            .collect()
    }

    /// The frame of a fold's first operand, given the coordinate on each `folded` axis in turn that
    /// is longer than 1.
    pub(super) fn unfolded(
        &self,
        fold: NodeId,
        frame: &Frame,
        mut folded: impl FnMut(usize) -> Form,
    ) -> Rc<Frame> {
        let node = &self.request.tree[fold];
        let (axes, mut kept) = (node.folded_axes(), frame.coordinates.iter());
        let coordinate = |(axis, &length): (usize, &usize)| {
            let own = (!axes.contains(axis) || axes.stay()).then(|| kept.next()).flatten();
            match axes.contains(axis) && length > 1 {
                true => folded(length),
                false => own.cloned().unwrap_or(Form::constant(0)),
            }
        };
        frame.with(
            self.shapes[node.operands()[0].index()].iter().enumerate().map(coordinate).collect(),
        )
    }

    pub(super) fn load(&mut self, node: NodeId, Reading { frame, route, .. }: &Reading) -> Action {
        let shape = &self.shapes[node.index()];
        let (address, views) = (self.steps.ravel(&frame.coordinates, shape), route.views.to_vec());
        Action::Load { node, address, count: shape.count(), guard: frame.guard, views }
    }

    /// For a load from the target of a write, if there is one.
    fn races(&self, load: &Action, Reading { frame, route, .. }: &Reading) -> bool {
        let (Some((_, written)), Some(address)) = (&self.groups[frame.group].write, load.address())
        else {
            return false;
        };
        let (is_guarded, is_read_once) = (frame.guard.is_some(), !route.is_factor);
        let read = Region { coordinates: &frame.coordinates, address, is_guarded, is_read_once };
        read.races_with(&Region { coordinates: &self.written, address: written, ..read })
    }

    /// The frame of an `operand` that broadcasts to the shape of `user`.
    fn broadcast(&self, frame: &Rc<Frame>, user: NodeId, operand: NodeId) -> Rc<Frame> {
        let (outer, inner) = (&self.shapes[user.index()], &self.shapes[operand.index()]);
        if outer == inner {
            return Rc::clone(frame);
        }
        frame.with(broadcast_coordinates(&frame.coordinates, inner).collect())
    }
}
