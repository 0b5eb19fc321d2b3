//! A group is work that is computed over one shape. This module also decides which reductions and
//! matmuls a group can compute.

use std::rc::Rc;

use super::Cut;
use super::affine::AffineExpr;
use super::lengths::Lengths;
use super::overlap::Region;
use super::pushdown::Pushdown;
use super::reduce_domain::ReduceDomain;
use super::step::StepId;
use super::symbolic::Int;
use super::uses::{GroupId, IndexMap, Route, Use};
use crate::tree::{NodeId, NodeKind};

pub struct Group {
    pub shape: Lengths,
    /// A group reads only what higher levels store.
    pub level: usize,
    pub sharing: Sharing,
    pub reduce_domain: Option<ReduceDomain>,
    /// The one matmul that the group may compute. With a `reduce_domain`, the group reduces its results.
    pub matmul: Option<NodeId>,
    pub outputs: Vec<Output>,
    pub reads: Vec<Read>,
    /// Lookups that must run, even if nothing reads them.
    pub checks: Vec<StepId>,
    /// Why this group is not fused with those that follow.
    pub cut: Cut,
}

/// Which other work may join a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Any of its shape and level.
    Open,
    /// None, because the group must be free to run before a write.
    Early,
    /// None, so that every part of a join takes the same kernel.
    Part,
    /// Whatever is found not to race with the write, once all the groups are known.
    Write,
    /// None, because the group computes a sample of this matmul.
    Sample(NodeId),
    /// None, because the group is this call and computes nothing itself.
    Call(NodeId),
}

/// A node, or a piece of one, that a group stores.
pub struct Output {
    pub node: NodeId,
    pub step: StepId,
    /// `None` if the output is a whole node, in the group's own order.
    pub placed: Option<Placed>,
    /// The shape of the group that the output began in.
    pub shape: Lengths,
    pub guard: Option<StepId>,
}

/// The element that each position stores.
pub struct Placed {
    pub coordinates: Vec<AffineExpr>,
    pub address: AffineExpr,
}

/// A load of a stored node.
pub struct Read {
    pub node: NodeId,
    pub step: StepId,
    pub index_map: Rc<IndexMap>,
    pub address: AffineExpr,
    /// The shape of the group that the load began in.
    pub shape: Lengths,
    /// As in [`Route`].
    pub narrowest: NodeId,
    pub reduced: Option<NodeId>,
    pub is_matmul_operand: bool,
}

impl Output {
    /// The steps that its address depends on.
    pub fn terms(&self) -> impl Iterator<Item = StepId> {
        self.placed.iter().flat_map(|placed| placed.address.steps()).map(|(step, _)| step)
    }

    pub fn region(&self) -> Region<'_> {
        let Placed { coordinates, address } = self.placed.as_ref().expect("the output is placed");
        Region { coordinates, address, is_guarded: false, is_read_once: true }
    }
}

impl Read {
    pub fn region(&self) -> Region<'_> {
        Region {
            coordinates: &self.index_map.coordinates,
            address: &self.address,
            is_guarded: self.index_map.guard.is_some(),
            is_read_once: !self.is_matmul_operand,
        }
    }
}

impl Group {
    /// The address at which the group stores a whole node that has `count` elements.
    pub fn address(&self, count: Int) -> AffineExpr {
        match &self.reduce_domain {
            Some(reduce_domain) if count == reduce_domain.row_count() => {
                reduce_domain.row_address()
            }
            Some(reduce_domain) => reduce_domain.address(),
            None => AffineExpr::row_major(&self.shape, 0..self.shape.len()),
        }
    }

    /// At how many positions the group makes this use.
    pub fn count(&self, usage: &Use) -> Int {
        self.shape_for(&usage.route).count()
    }

    /// The shape over which the group computes what this route leads to.
    pub fn shape_for(&self, route: &Route) -> &Lengths {
        let reduce_domain = self.reduce_domain.as_ref().filter(|_| route.is_in_reduction);
        reduce_domain.map_or(&self.shape, |reduce_domain| &reduce_domain.shape)
    }

    pub fn is_elementwise(&self) -> bool {
        let computes_more = self.reduce_domain.is_some() || self.matmul.is_some();
        !computes_more && self.checks.is_empty() && self.call().is_none()
    }

    pub fn call(&self) -> Option<NodeId> {
        if let Sharing::Call(call) = self.sharing { Some(call) } else { None }
    }

    pub fn has_pieces(&self) -> bool {
        self.outputs.iter().any(|output| output.placed.is_some())
    }

    /// Whether a piece would be stored in the way that any element-wise result of the group is.
    pub fn can_take_pieces(&self) -> bool {
        self.matmul.is_none() && self.reduce_domain.as_ref().is_none_or(|own| own.is_appended)
    }
}

impl Pushdown<'_> {
    pub(super) fn add_group(&mut self, shape: Lengths, level: usize, sharing: Sharing) -> GroupId {
        let id = self.groups.push(Group {
            shape,
            level,
            sharing,
            reduce_domain: None,
            matmul: None,
            outputs: Vec::new(),
            reads: Vec::new(),
            checks: Vec::new(),
            cut: Cut::OtherShape,
        });
        if sharing == Sharing::Open {
            self.open_groups.entry(level).or_default().push(id);
        }
        id
    }

    /// Finds an open group of this shape and level that `suits` accepts, or else adds one.
    pub(super) fn open_group(
        &mut self,
        shape: &Lengths,
        level: usize,
        suits: impl Fn(&Self, GroupId) -> bool,
    ) -> GroupId {
        let mut known = self.open_groups.get(&level).into_iter().flatten().copied();
        (known.find(|&id| self.groups[id].shape == *shape && suits(self, id)))
            .unwrap_or_else(|| self.add_group(shape.clone(), level, Sharing::Open))
    }

    /// The domain that the group of `index_map` needs to compute `reduction` there, or why it
    /// can't. A matmul needs none.
    pub(super) fn reduce_domain_for(
        &self,
        reduction: NodeId,
        index_map: &IndexMap,
        route: &Route,
    ) -> Result<Option<ReduceDomain>, Cut> {
        let (group, node) = (&self.groups[index_map.group], &self.analysis.tree[reduction]);
        let operand = &self.analysis.shapes[node.operands()[0]];
        if route.is_matmul_operand {
            return Err(Cut::MatmulOperand);
        }
        match node.kind {
            _ if matches!(group.sharing, Sharing::Sample(_)) => {
                self.sample_domain(reduction, index_map, route).map(Some)
            }
            NodeKind::Matmul(_) => {
                self.matmul_refusal(reduction, index_map, route).map_or(Ok(None), Err)
            }
            _ if group.sharing == Sharing::Write => Err(Cut::ReductionWritten),
            _ if group.matmul.is_some() => Err(Cut::Matmul),
            _ => {
                let existing = group.reduce_domain.as_ref();
                let own = ReduceDomain::new(
                    &group.shape,
                    existing,
                    node,
                    operand,
                    index_map,
                    route,
                    self.findings.longest_row,
                )?;
                (own.is_appended || !group.has_pieces()).then_some(Some(own)).ok_or(Cut::OtherAxes)
            }
        }
    }

    /// Makes the group of this use compute `reduction`. The caller has checked that it can.
    pub(super) fn admit(&mut self, reduction: NodeId, Use { index_map, route, .. }: &Use) {
        match self.reduce_domain_for(reduction, index_map, route).expect("or it would be stored") {
            Some(reduce_domain) => self.groups[index_map.group].reduce_domain = Some(reduce_domain),
            None => self.groups[index_map.group].matmul = Some(reduction),
        }
    }
}
