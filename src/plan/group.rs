//! Work that is computed over one shape, and where a node that must be stored can join some.

use std::rc::Rc;

use super::Cut;
use super::affine::Form;
use super::pushdown::Pushdown;
use super::reduce_domain::Sweep;
use super::step::{Action, StepId};
use super::uses::{Frame, Reading, Route};
use crate::ir::Shape;
use crate::tree::{NodeId, NodeKind};

pub struct Group<'a> {
    pub shape: &'a Shape,
    /// It reads only what groups of higher levels store.
    pub level: usize,
    pub sweep: Option<Sweep>,
    /// The one matrix product that it may compute, if it has no sweep.
    pub product: Option<NodeId>,
    pub stores: Vec<(NodeId, StepId)>,
    /// Lookups that must run, even if nothing reads them.
    pub checks: Vec<StepId>,
    /// What a write stores, and at which address of its target.
    pub write: Option<(StepId, Form)>,
    /// Why it is not part of the groups that follow.
    pub cut: Cut,
}

impl Group<'_> {
    /// Where it stores the elements of a node that has `count` of them.
    pub fn address(&self, count: usize) -> Form {
        match &self.sweep {
            Some(sweep) if count == sweep.row_count() => sweep.row_address(),
            Some(sweep) => sweep.address(),
            None => Form::row_major(self.shape, 0..self.shape.len()),
        }
    }

    /// At how many positions one of its readings is made.
    pub fn count(&self, reading: &Reading) -> usize {
        let swept = self.sweep.as_ref().filter(|_| reading.route.is_in_fold);
        swept.map_or(self.shape, |sweep| &sweep.shape).count()
    }
}

impl<'a> Pushdown<'a> {
    /// A group of this shape and level that can compute `fold` for each of its positions.
    pub(super) fn group(&mut self, shape: &'a Shape, level: usize, fold: Option<NodeId>) -> usize {
        let is_wanted = |(place, group): (usize, &Group<'_>)| {
            let can_compute = |fold| {
                let frame = Frame::identity(place, shape);
                self.sweep_for(fold, &frame, &Route::starting_at(fold)).is_ok()
            };
            group.level == level && group.shape == shape && fold.is_none_or(can_compute)
        };
        self.groups.iter().enumerate().position(is_wanted).unwrap_or_else(|| {
            let (stores, checks, cut) = (Vec::new(), Vec::new(), Cut::OtherShape);
            self.groups.push(Group {
                shape,
                level,
                sweep: None,
                product: None,
                stores,
                checks,
                write: None,
                cut,
            });
            self.groups.len() - 1
        })
    }

    /// The sweep that the frame's group needs to compute `fold` there, or why it can't. A product
    /// needs none.
    pub(super) fn sweep_for(
        &self,
        fold: NodeId,
        frame: &Frame,
        route: &Route,
    ) -> Result<Option<Sweep>, Cut> {
        let (group, node) = (&self.groups[frame.group], &self.request.tree[fold]);
        let operand = &self.shapes[node.operands()[0].index()];
        if route.is_factor {
            return Err(Cut::Factor);
        }
        match node.kind {
            NodeKind::Product(_) => self.product_refusal(fold, frame).map_or(Ok(None), Err),
            _ if group.write.is_some() => Err(Cut::FoldWritten),
            _ if group.product.is_some() => Err(Cut::Product),
            _ => {
                Sweep::new(group.shape, group.sweep.as_ref(), node, operand, frame, route).map(Some)
            }
        }
    }

    /// Has the group of this reading compute `fold`, which it can.
    pub(super) fn admit(&mut self, fold: NodeId, Reading { frame, route, .. }: &Reading) {
        match self.sweep_for(fold, frame, route).expect("or it would be stored") {
            Some(sweep) => self.groups[frame.group].sweep = Some(sweep),
            None => self.groups[frame.group].product = Some(fold),
        }
    }

    /// Puts the node in the latest group that comes before its readers, or is theirs if they read
    /// it in step. Returns the one reading that is left to compute. A result needs no `cut`.
    pub(super) fn store(
        &mut self,
        id: NodeId,
        mut readings: Vec<Reading>,
        cut: Option<Cut>,
    ) -> Reading {
        let level_of = |reading: &Reading| self.groups[reading.frame.group].level;
        readings.sort_by_key(level_of);
        let is_alone_first = match &readings[..] {
            [.., next, first] => level_of(next) < level_of(first),
            _ => true,
        };
        let level = readings.last().map_or(0, |first| level_of(first) + 1);
        let host = readings.pop_if(|first| {
            is_alone_first && cut != Some(Cut::Overlap) && self.is_in_step(id, first)
        });

        let (step, route) =
            (self.steps.promise(id, self.request.tree[id].dtype), Route::starting_at(id));
        let own = match host {
            Some(host) => {
                self.steps.define(host.step, Action::Same(step));
                let route = Route { is_in_fold: host.route.is_in_fold, ..route };
                Reading { frame: host.frame, route, step }
            }
            None => {
                let shape = &self.shapes[id.index()];
                let group = self.group(shape, level, self.folds[id.index()]);
                Reading { frame: Rc::new(Frame::identity(group, shape)), route, step }
            }
        };
        for reading in readings {
            let load = self.load(id, &reading);
            self.steps.define(reading.step, load);
        }
        let group = &mut self.groups[own.frame.group];
        group.stores.push((id, step));
        group.cut = cut.unwrap_or(group.cut);
        own
    }

    /// Whether the reading's group can store the node as it reads it.
    fn is_in_step(&mut self, id: NodeId, Reading { frame, route, .. }: &Reading) -> bool {
        if route.is_factor {
            return false;
        }
        let (group, shape) = (&self.groups[frame.group], &self.shapes[id.index()]);
        let sweep = match self.folds[id.index()].map(|fold| self.sweep_for(fold, frame, route)) {
            Some(Ok(sweep)) => sweep,
            Some(Err(_)) => return false,
            None => group.sweep.clone(),
        };
        let Some(sweep) = sweep else { return group.shape == shape && frame.is_identity(shape) };
        let address = self.steps.ravel(&frame.coordinates, shape);
        let fills = |span: Form, count| count == shape.count() && address.coincides_with(&span);
        frame.guard.is_none()
            && (fills(sweep.address(), sweep.shape.count())
                || !sweep.is_scan && fills(sweep.row_address(), sweep.row_count()))
    }
}
