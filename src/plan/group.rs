//! A group is work that is computed over one shape. This module also finds the group for a node
//! that must be stored.

use std::rc::Rc;

use super::Cut;
use super::affine::AffineExpr;
use super::pushdown::Pushdown;
use super::reduce_domain::ReduceDomain;
use super::step::{Action, StepId};
use super::uses::{GroupId, IndexMap, Route, Use};
use crate::ir::Shape;
use crate::tree::{NodeId, NodeKind};

pub struct Group<'a> {
    pub shape: &'a Shape,
    /// Groups run from the highest level down, so each reads only what higher levels store.
    pub level: usize,
    pub reduce_domain: Option<ReduceDomain>,
    /// The one matmul that the group may compute, if it has no `reduce_domain`.
    pub matmul: Option<NodeId>,
    pub stores: Vec<(NodeId, StepId)>,
    /// Lookups that must run, even if nothing reads them.
    pub checks: Vec<StepId>,
    /// What a write stores, and at which address of its target.
    pub write: Option<(StepId, AffineExpr)>,
    /// Why this group is not fused with those that follow.
    pub cut: Cut,
}

impl Group<'_> {
    /// The address at which the group stores a node that has `count` elements.
    pub fn address(&self, count: usize) -> AffineExpr {
        match &self.reduce_domain {
            Some(reduce_domain) if count == reduce_domain.row_count() => {
                reduce_domain.row_address()
            }
            Some(reduce_domain) => reduce_domain.address(),
            None => AffineExpr::row_major(self.shape, 0..self.shape.len()),
        }
    }

    /// At how many positions the group makes this use.
    pub fn count(&self, usage: &Use) -> usize {
        let reduce_domain = self.reduce_domain.as_ref().filter(|_| usage.route.is_in_reduction);
        reduce_domain.map_or(self.shape, |reduce_domain| &reduce_domain.shape).count()
    }
}

impl<'a> Pushdown<'a> {
    /// Finds or adds a group of this shape and level that can compute `reduction` at each position.
    pub(super) fn group(
        &mut self,
        shape: &'a Shape,
        level: usize,
        reduction: Option<NodeId>,
    ) -> GroupId {
        let is_wanted = |(id, group): (GroupId, &Group<'_>)| {
            let can_compute = |reduction| {
                let index_map = IndexMap::identity(id, shape);
                self.reduce_domain_for(reduction, &index_map, &Route::starting_at(reduction))
                    .is_ok()
            };
            group.level == level && group.shape == shape && reduction.is_none_or(can_compute)
        };
        let known = self.groups.entries().find(|&entry| is_wanted(entry)).map(|(id, _)| id);
        known.unwrap_or_else(|| {
            let (stores, checks, cut) = (Vec::new(), Vec::new(), Cut::OtherShape);
            self.groups.push(Group {
                shape,
                level,
                reduce_domain: None,
                matmul: None,
                stores,
                checks,
                write: None,
                cut,
            })
        })
    }

    /// The domain that the group of `index_map` needs to compute `reduction` there, or why it
    /// can't. A matmul needs none.
    pub(super) fn reduce_domain_for(
        &self,
        reduction: NodeId,
        index_map: &IndexMap,
        route: &Route,
    ) -> Result<Option<ReduceDomain>, Cut> {
        let (group, node) = (&self.groups[index_map.group], &self.request.tree[reduction]);
        let operand = &self.shapes[node.operands()[0].index()];
        if route.is_matmul_operand {
            return Err(Cut::MatmulOperand);
        }
        match node.kind {
            NodeKind::Matmul(_) => self.matmul_refusal(reduction, index_map).map_or(Ok(None), Err),
            _ if group.write.is_some() => Err(Cut::ReductionWritten),
            _ if group.matmul.is_some() => Err(Cut::Matmul),
            _ => ReduceDomain::new(
                group.shape,
                group.reduce_domain.as_ref(),
                node,
                operand,
                index_map,
                route,
            )
            .map(Some),
        }
    }

    /// Makes the group of this use compute `reduction`. The caller has checked that it can.
    pub(super) fn admit(&mut self, reduction: NodeId, Use { index_map, route, .. }: &Use) {
        match self.reduce_domain_for(reduction, index_map, route).expect("or it would be stored") {
            Some(reduce_domain) => self.groups[index_map.group].reduce_domain = Some(reduce_domain),
            None => self.groups[index_map.group].matmul = Some(reduction),
        }
    }

    /// Stores the node in the latest group that comes before its readers, or in the first reader's
    /// own group if that [reads it in step](Self::is_in_step). The other uses become loads. Returns
    /// the one use that is left to compute. A result needs no `cut`.
    pub(super) fn store(&mut self, id: NodeId, mut uses: Vec<Use>, cut: Option<Cut>) -> Use {
        let level_of = |usage: &Use| self.groups[usage.index_map.group].level;
        uses.sort_by_key(level_of);
        let is_alone_first = match &uses[..] {
            [.., next, first] => level_of(next) < level_of(first),
            _ => true,
        };
        let level = uses.last().map_or(0, |first| level_of(first) + 1);
        let host = uses.pop_if(|first| {
            is_alone_first
                && !matches!(cut, Some(Cut::Overlap | Cut::FusionOff))
                && self.is_in_step(id, first)
        });

        let (step, route) =
            (self.steps.promise(id, self.request.tree[id].dtype), Route::starting_at(id));
        let own = match host {
            Some(host) => {
                self.steps.define(host.step, Action::Same(step));
                let route = Route { is_in_reduction: host.route.is_in_reduction, ..route };
                Use { index_map: host.index_map, route, step }
            }
            None => {
                let shape = &self.shapes[id.index()];
                let group = self.group(shape, level, self.reductions[id.index()]);
                Use { index_map: Rc::new(IndexMap::identity(group, shape)), route, step }
            }
        };
        for usage in uses {
            let load = self.load(id, &usage);
            self.steps.define(usage.step, load);
        }
        let group = &mut self.groups[own.index_map.group];
        group.stores.push((id, step));
        group.cut = cut.unwrap_or(group.cut);
        own
    }

    /// Whether the group of this use can store the node as it reads it: each position, or each row,
    /// reads just the element that it would store.
    fn is_in_step(&mut self, id: NodeId, Use { index_map, route, .. }: &Use) -> bool {
        if route.is_matmul_operand {
            return false;
        }
        let (group, shape) = (&self.groups[index_map.group], &self.shapes[id.index()]);
        let reduce_domain = match self.reductions[id.index()]
            .map(|reduction| self.reduce_domain_for(reduction, index_map, route))
        {
            Some(Ok(reduce_domain)) => reduce_domain,
            Some(Err(_)) => return false,
            None => group.reduce_domain.clone(),
        };
        let Some(reduce_domain) = reduce_domain else {
            return group.shape == shape && index_map.is_identity(shape);
        };
        let address = self.steps.ravel(&index_map.coordinates, shape);
        let fills =
            |span: AffineExpr, count| count == shape.count() && address.coincides_with(&span);
        index_map.guard.is_none()
            && (fills(reduce_domain.address(), reduce_domain.shape.count())
                || !reduce_domain.is_scan
                    && fills(reduce_domain.row_address(), reduce_domain.row_count()))
    }
}
