//! One way in which a node is read.

use std::rc::Rc;

use super::affine::AffineExpr;
use super::lengths::Lengths;
use super::step::{StepId, ViewNames};
use super::symbolic::{Int, Real};
use crate::ir::ids;
use crate::tree::NodeId;

ids! {
    /// A group of work over one shape.
    GroupId;
}

/// Which element of a node each position of a group reads.
#[derive(PartialEq, Eq)]
pub struct IndexMap {
    pub group: GroupId,
    /// One for each axis of the node. Each lies within its axis wherever the guard holds.
    pub coordinates: Vec<AffineExpr>,
    pub guard: Option<StepId>,
}

impl IndexMap {
    /// Each position of `shape` reads its own element.
    pub fn identity(group: GroupId, shape: &Lengths) -> Self {
        let coordinates = shape.iter().enumerate().map(|(axis, &n)| AffineExpr::of_axis(axis, n));
        Self { group, coordinates: coordinates.collect(), guard: None }
    }

    pub fn is_identity(&self, shape: &Lengths) -> bool {
        *self == Self::identity(self.group, shape)
    }

    /// Whether the map has no guard, and depends only on the group's coordinates.
    pub fn is_affine(&self) -> bool {
        self.guard.is_none() && self.coordinates.iter().all(|at| at.steps().next().is_none())
    }

    /// Whether any coordinate changes along this axis of the group.
    pub fn moves_along(&self, axis: usize) -> bool {
        self.coordinates.iter().any(|at| at.coefficient(axis) != 0)
    }

    pub fn with(&self, coordinates: Vec<AffineExpr>) -> Rc<Self> {
        Rc::new(Self { coordinates, ..*self })
    }
}

/// The coordinates on axes of these `lengths`, which broadcast to the axes of `outer`.
pub fn broadcast_coordinates(
    outer: &[AffineExpr],
    lengths: &[Int],
) -> impl Iterator<Item = AffineExpr> {
    let pairs = outer[outer.len() - lengths.len()..].iter().zip(lengths);
    pairs.map(|(at, &length)| if length == 1 { AffineExpr::constant(0) } else { at.clone() })
}

/// What lies between a group's result and a node.
#[derive(Clone)]
pub struct Route {
    /// Whether every element of the node is read.
    pub is_whole: bool,
    /// Whether the route leads into the operand of a reduction.
    pub is_in_reduction: bool,
    /// That operand, once the route has reached it.
    pub reduced: Option<NodeId>,
    /// Whether the route leads into an operand of a matmul.
    pub is_matmul_operand: bool,
    /// At how many positions that operand is computed, if it is a prologue. Otherwise it must end as a load.
    pub in_prologue: Option<Real>,
    /// Whether the route leads through windows that a reduction reads, or on the CPU through short ones in a prologue.
    pub is_in_windows: bool,
    /// The operand of those windows, if each of its elements is computed only about once.
    pub staged: Option<NodeId>,
    pub views: Rc<ViewNames>,
    /// The node on the route that has the fewest elements.
    pub narrowest: NodeId,
    /// How many of the views divide a coordinate.
    pub divisions: usize,
}

impl Route {
    pub fn starting_at(node: NodeId) -> Self {
        Self {
            is_whole: true,
            is_in_reduction: false,
            reduced: None,
            is_matmul_operand: false,
            in_prologue: None,
            is_in_windows: false,
            staged: None,
            views: Rc::default(),
            narrowest: node,
            divisions: 0,
        }
    }

    pub fn through(&self, view: &'static str) -> Self {
        let mut route = self.clone();
        if !route.views.contains(&view) {
            Rc::make_mut(&mut route.views).push(view);
        }
        route
    }
}

pub struct Use {
    pub index_map: Rc<IndexMap>,
    pub route: Route,
    /// The step that is to give what is read.
    pub step: StepId,
}
