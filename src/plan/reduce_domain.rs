//! Decides whether a reduction or scan can run in the kernel that reads it, and over which axes.
//!
//! For `x` of shape `[m, n]`, a kernel that stores the sums of the rows has shape `[m]`, and the
//! reduced axis is *appended* to that. A kernel that divides `x` by those sums has shape `[m, n]`
//! already, and reduces over its own second axis: the sums are *broadcast back*.

use super::affine::AffineExpr;
use super::uses::{IndexMap, Route};
use super::{Cut, Request};
use crate::ir::Shape;
use crate::tree::{Map, Node, NodeId, NodeKind};

/// To use a reduction's result along its own row, one group of threads must take the whole row.
/// That keeps a device busy if the rows are this short or this many.
const SHORT_ROW: usize = 32_768;
const MANY_ROWS: usize = 64;
/// Rows that lie side by side in memory must be taken this many at a time.
const ROWS_ABREAST: usize = 32;

/// The axes that a group reduces or scans over.
#[derive(Clone, PartialEq, Eq)]
pub struct ReduceDomain {
    /// The group's shape, followed by any axes that only its reductions' operands have.
    pub shape: Shape,
    /// The reduced axes of `shape`. None has length 1.
    pub reduced: Vec<usize>,
    /// Whether the fastest axis of the operands is a reduced one.
    is_trailing: bool,
    is_appended: bool,
    pub is_scan: bool,
}

impl ReduceDomain {
    /// The domain that a group of this `shape` needs to compute a reduction or scan of `operand`
    /// where it is read, or why it can't. `existing` is the domain that the group has so far.
    pub fn new(
        shape: &Shape,
        existing: Option<&Self>,
        node: &Node,
        operand: &Shape,
        index_map: &IndexMap,
        route: &Route,
    ) -> Result<Self, Cut> {
        let axes = node.reduced_axes();
        let own = Vec::from_iter(long_axes(operand).filter(|&axis| axes.contains(axis)));
        let is_trailing = long_axes(operand).last() == own.last().copied();
        if let NodeKind::Scan(_) = node.kind {
            let is_in_step = existing.is_none() && shape == operand && index_map.is_identity(shape);
            let (shape, is_appended) = (shape.clone(), false);
            let reduce_domain =
                Self { shape, reduced: own, is_trailing, is_appended, is_scan: true };
            return is_in_step.then_some(reduce_domain).ok_or(Cut::Scan);
        }
        if !index_map.is_affine() {
            return Err(Cut::ReductionRearranged);
        }

        let lengths = || own.iter().map(|&axis| operand[axis]);
        let spread = Vec::from_iter(long_axes(shape).filter(|&axis| !index_map.moves_along(axis)));
        let is_appended = spread.is_empty();
        let (shape, reduced) = if is_appended {
            let whole = Shape::from_iter(shape.iter().copied().chain(lengths()));
            (whole, Vec::from_iter(shape.len()..shape.len() + own.len()))
        } else {
            (shape.clone(), spread)
        };
        let is_broadcast_back = reduced.iter().map(|&axis| shape[axis]).eq(lengths())
            && is_trailing == (long_axes(&shape).last() == reduced.last().copied());
        let is_read_per_row = !reduced.iter().any(|&axis| index_map.moves_along(axis));
        let reduce_domain = Self { shape, reduced, is_trailing, is_appended, is_scan: false };
        if !(is_appended || is_broadcast_back)
            || !is_read_per_row
            || existing.is_some_and(|existing| *existing != reduce_domain)
        {
            Err(Cut::OtherAxes)
        } else if (!is_appended || route.is_in_reduction) && !reduce_domain.suits_several_passes() {
            Err(Cut::LongRows)
        } else {
            Ok(reduce_domain)
        }
    }

    fn suits_several_passes(&self) -> bool {
        let abreast = if self.is_trailing { 1 } else { ROWS_ABREAST };
        self.length() <= SHORT_ROW / abreast || self.row_count() >= MANY_ROWS * abreast
    }

    pub fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.len()).filter(|axis| !self.reduced.contains(axis))
    }

    pub fn length(&self) -> usize {
        self.reduced.iter().map(|&axis| self.shape[axis]).product()
    }

    pub fn row_count(&self) -> usize {
        self.shape.count() / self.length()
    }

    /// Where each position is stored: as in its group's results, or else as in a typical operand.
    pub fn address(&self) -> AffineExpr {
        match self.is_appended && !self.is_trailing {
            true => {
                AffineExpr::row_major(&self.shape, self.reduced.iter().copied().chain(self.kept()))
            }
            false => AffineExpr::row_major(&self.shape, 0..self.shape.len()),
        }
    }

    /// Where each row's values are stored.
    pub fn row_address(&self) -> AffineExpr {
        AffineExpr::row_major(&self.shape, self.kept())
    }
}

pub fn long_axes(shape: &Shape) -> impl Iterator<Item = usize> {
    (0..shape.len()).filter(|&axis| shape[axis] != 1)
}

/// For each node, the reduction, scan or matmul that it is, or else that it is an epilogue of. An
/// epilogue is the only reader of such a node, element for element. If the reduction must be
/// stored, it is best stored after its epilogue.
pub fn reductions_beneath(
    request: &Request,
    shapes: &[Shape],
    is_unrolled: &[bool],
) -> Vec<Option<NodeId>> {
    let tree = &request.tree;
    let mut users = vec![Vec::new(); tree.len()];
    for (id, node) in tree.nodes() {
        node.operands().iter().for_each(|operand| users[operand.index()].push(id));
    }
    let mut reductions: Vec<Option<NodeId>> = Vec::with_capacity(tree.len());
    for (id, node) in tree.nodes() {
        let passes_on = |operand: &NodeId| {
            users[operand.index()].iter().all(|&user| user == id)
                && shapes[operand.index()].count() == shapes[id.index()].count()
                && !matches!(tree[*operand].kind, NodeKind::Scan(_))
        };
        let inherited = node.operands().iter().filter(|operand| passes_on(operand));
        let inherited = inherited.filter_map(|operand| reductions[operand.index()]).max();
        let is_matmul = |&user: &NodeId| tree[user].kind.is_matmul();
        let only_moves = |map: &Map| matches!(map, Map::Affine(_) | Map::Reshape);
        reductions.push(match node.kind {
            NodeKind::Reduce(_) | NodeKind::Scan(_) | NodeKind::Matmul(_) => {
                Some(id).filter(|_| !is_unrolled[id.index()])
            }
            // A matmul reads the views of its operands in place.
            NodeKind::View if users[id.index()].iter().any(is_matmul) => None,
            _ => inherited.filter(|_| request.view(id).is_none_or(|view| only_moves(&view.map))),
        });
    }
    reductions
}
