//! Walks a tree from its results to its leaves, carrying the coordinates at which each node is
//! read. It sorts the work into groups, each of which is computed over one shape.

use std::mem;
use std::rc::Rc;

use smallvec::SmallVec;

use super::form::Form;
use super::overlap::Region;
use super::reading::{Frame, Reading, Route};
use super::step::{Action, StepId, Steps};
use super::storing::StoringRule;
use super::{Cut, Request, Write, views};
use crate::ir::Shape;
use crate::tree::{Map, NodeId, NodeKind};

pub struct Group<'a> {
    pub shape: &'a Shape,
    /// It reads only what groups of higher levels store.
    pub level: usize,
    pub stores: Vec<(NodeId, StepId)>,
    /// Lookups that must run, even if nothing reads them.
    pub checks: Vec<StepId>,
    /// What a write stores, and at which address of its target.
    pub write: Option<(StepId, Form)>,
    /// Why it is not part of the groups that follow.
    pub cut: Cut,
}

pub struct Pushdown<'a> {
    pub(super) request: &'a Request,
    pub(super) shapes: &'a [Shape],
    pub steps: Steps,
    pub groups: Vec<Group<'a>>,
    /// Nodes that must be stored first, or a write would race with its own reads.
    pub racing: Vec<NodeId>,
    /// Of each node that is yet to be visited.
    readings: Vec<Vec<Reading>>,
    /// The coordinates that a write stores at.
    written: Vec<Form>,
}

impl<'a> Pushdown<'a> {
    /// Stores the `staged` nodes before anything reads them.
    pub fn run(request: &'a Request, shapes: &'a [Shape], staged: &[NodeId]) -> Self {
        let mut pushdown = Self {
            request,
            shapes,
            steps: Steps::default(),
            groups: Vec::new(),
            racing: Vec::new(),
            readings: shapes.iter().map(|_| Vec::new()).collect(),
            written: Vec::new(),
        };
        if let Some(write) = &request.write {
            pushdown.start_write(write);
        }
        let rule = StoringRule::new(request, shapes);
        for (id, _) in request.tree.nodes().rev() {
            let mut readings = mem::take(&mut pushdown.readings[id.index()]);
            let counts = readings.iter().map(|reading| pushdown.shape_of(&reading.frame).count());
            let cut = if staged.contains(&id) && !readings.is_empty() {
                Some(Cut::Overlap)
            } else if request.results.contains(&id) {
                Some(Cut::OtherShape).filter(|_| shapes[id.index()].count() > 0)
            } else {
                rule.reason(id, &readings, counts.fold(0, usize::saturating_add))
            };
            if let Some(cut) = cut {
                readings = vec![pushdown.store(id, readings, cut)];
            }
            pushdown.check_unread_indices(id, &readings);
            readings.into_iter().for_each(|reading| pushdown.define(id, &reading));
        }
        pushdown
    }

    fn start_write(&mut self, Write { region, source, .. }: &'a Write) {
        let Map::Affine(lines) = &region.map else { unreachable!("only affine views are written") };
        let frame = Rc::new(Frame::identity(self.group(&region.shape, 0), &region.shape));
        self.written = views::along_lines(lines, &frame.coordinates);
        let address = self.steps.ravel(&self.written, &self.request.inputs[Write::TARGET_SLOT]);
        let step = self.read(*source, frame, Route::starting_at(*source));
        self.groups[0].write = Some((step, address));
    }

    fn group(&mut self, shape: &'a Shape, level: usize) -> usize {
        let is_wanted = |group: &Group<'_>| group.level == level && group.shape == shape;
        self.groups.iter().position(is_wanted).unwrap_or_else(|| {
            let (stores, checks) = (Vec::new(), Vec::new());
            self.groups.push(Group {
                shape,
                level,
                stores,
                checks,
                write: None,
                cut: Cut::OtherShape,
            });
            self.groups.len() - 1
        })
    }

    fn shape_of(&self, frame: &Frame) -> &'a Shape {
        self.groups[frame.group].shape
    }

    /// The step that will hold `node` as `frame` sees it.
    pub(super) fn read(&mut self, node: NodeId, frame: Rc<Frame>, mut route: Route) -> StepId {
        let is_number = self.request.tree[node].kind == NodeKind::Number;
        let readings = &mut self.readings[node.index()];
        if let Some(known) = readings.iter_mut().find(|known| is_number || known.frame == frame) {
            known.route.is_whole |= route.is_whole;
            return known.step;
        }
        if self.shapes[node.index()].count() < self.shapes[route.narrowest.index()].count() {
            route.narrowest = node;
        }
        let step = self.steps.promise(node, self.request.tree[node].dtype);
        readings.push(Reading { frame, route, step });
        step
    }

    /// Puts the node in the latest group that comes before its readers, or is theirs if they read
    /// it in step. Returns the one reading that is left to compute.
    fn store(&mut self, id: NodeId, readings: Vec<Reading>, cut: Cut) -> Reading {
        let shape = &self.shapes[id.index()];
        let level_for = |Reading { frame, .. }: &Reading| {
            let is_in_step =
                self.shape_of(frame) == shape && **frame == Frame::identity(frame.group, shape);
            self.groups[frame.group].level + usize::from(!is_in_step || cut == Cut::Overlap)
        };
        let level = readings.iter().map(level_for).max().unwrap_or(0);
        let group = self.group(shape, level);
        let step = self.steps.promise(id, self.request.tree[id].dtype);
        for reading in readings {
            let action = match reading.frame.group == group {
                true => Action::Same(step),
                false => self.load(id, &reading),
            };
            self.steps.define(reading.step, action);
        }
        self.groups[group].stores.push((id, step));
        if cut != Cut::OtherShape {
            self.groups[group].cut = cut;
        }
        Reading {
            frame: Rc::new(Frame::identity(group, shape)),
            route: Route::starting_at(id),
            step,
        }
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
            let group = self.group(shape, 1);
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
                if node.slot as usize == Write::TARGET_SLOT && self.races(&load, &reading.frame) {
                    self.racing.push(reading.route.narrowest);
                }
                load
            }
            NodeKind::View => self.see_through(id, reading),
            NodeKind::Apply(op) => {
                let mut operands = SmallVec::new();
                for &operand in node.operands() {
                    let frame = self.broadcast(&reading.frame, id, operand);
                    operands.push(self.read(operand, frame, reading.route.clone()));
                }
                Action::Apply { op, operands }
            }
        };
        self.steps.define(reading.step, action);
    }

    fn load(&mut self, node: NodeId, Reading { frame, route, .. }: &Reading) -> Action {
        let shape = &self.shapes[node.index()];
        let (address, views) = (self.steps.ravel(&frame.coordinates, shape), route.views.to_vec());
        Action::Load { node, address, count: shape.count(), guard: frame.guard, views }
    }

    /// For a load from the target of a write, if there is one.
    fn races(&self, load: &Action, frame: &Frame) -> bool {
        let (Some((_, written)), Some(address)) = (&self.groups[frame.group].write, load.address())
        else {
            return false;
        };
        let read =
            Region { coordinates: &frame.coordinates, address, is_guarded: frame.guard.is_some() };
        read.races_with(&Region { coordinates: &self.written, address: written, is_guarded: false })
    }

    /// The frame of an element-wise operation's `operand`.
    fn broadcast(&self, frame: &Rc<Frame>, user: NodeId, operand: NodeId) -> Rc<Frame> {
        let (outer, inner) = (&self.shapes[user.index()], &self.shapes[operand.index()]);
        if outer == inner {
            return Rc::clone(frame);
        }
        let pairs = frame.coordinates[outer.len() - inner.len()..].iter().zip(inner.iter());
        frame.with(
            pairs.map(|(at, &n)| if n == 1 { Form::constant(0) } else { at.clone() }).collect(),
        )
    }
}
