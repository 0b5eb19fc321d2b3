//! Decides whether a reduction or scan can run in the kernel that reads it, and over which axes.
//!
//! For `x` of shape `[m, n]`, a kernel that stores the sums of the rows has shape `[m]`, and the
//! reduced axis is *appended* to that. A kernel that divides `x` by those sums has shape `[m, n]`
//! already, and reduces over its own second axis: the sums are *broadcast back*.

use smallvec::SmallVec;

use super::Cut;
use super::affine::AffineExpr;
use super::analysis::Analysis;
use super::lengths::Lengths;
use super::symbolic::Int;
use super::uses::{IndexMap, Route};
use crate::tree::{Map, Node, NodeId, NodeKind, NodeMap};

/// To use a reduction's result along its own row, one group of threads must take the whole row.
/// That keeps a device busy if the rows are this many. Fewer may be this long, at most.
pub const SHORT_ROW: usize = 32_768;
pub const MANY_ROWS: usize = 64;
/// Rows that lie side by side in memory must be taken this many at a time. So many long ones
/// would leave the cache between passes, and are quicker in a kernel for each pass.
const ROWS_ABREAST: usize = 32;

/// The axes that a group reduces or scans over.
#[derive(Clone, PartialEq, Eq)]
pub struct ReduceDomain {
    /// The group's shape, followed by any axes that only its reductions' operands have.
    pub shape: Lengths,
    /// The reduced axes of `shape`. None has length 1.
    pub reduced: Vec<usize>,
    /// Whether the fastest axis of the operands is a reduced one.
    is_trailing: bool,
    pub is_appended: bool,
    pub is_scan: bool,
}

impl ReduceDomain {
    /// The domain that a group of this `shape` needs to compute a reduction or scan of `operand`
    /// where it is read, or why it can't. `existing` is the domain that the group has so far, and
    /// `longest_row` is as in `Findings`.
    pub fn new(
        shape: &Lengths,
        existing: Option<&Self>,
        node: &Node,
        operand: &Lengths,
        index_map: &IndexMap,
        route: &Route,
        longest_row: Int,
    ) -> Result<Self, Cut> {
        let axes = node.reduced_axes();
        let own = Vec::from_iter(operand.long_axes().filter(|&axis| axes.contains(axis)));
        let is_trailing = operand.long_axes().last() == own.last().copied();
        if let NodeKind::Scan(_) = node.kind {
            let reduce_domain = Self::for_scan(shape, own[0], operand, index_map);
            return reduce_domain.filter(|_| existing.is_none()).ok_or(Cut::Scan);
        }
        if !index_map.is_affine() {
            return Err(Cut::ReductionRearranged);
        }

        let lengths = || own.iter().map(|&axis| operand[axis]);
        let spread = Vec::from_iter(shape.long_axes().filter(|&axis| !index_map.moves_along(axis)));
        let is_appended = spread.is_empty();
        let (shape, reduced) = if is_appended {
            let whole = Lengths::from_iter(shape.iter().copied().chain(lengths()));
            (whole, Vec::from_iter(shape.len()..shape.len() + own.len()))
        } else {
            (shape.clone(), spread)
        };
        let is_broadcast_back = reduced.iter().map(|&axis| shape[axis]).eq(lengths())
            && is_trailing == (shape.long_axes().last() == reduced.last().copied());
        let is_read_per_row = !reduced.iter().any(|&axis| index_map.moves_along(axis));
        let reduce_domain = Self { shape, reduced, is_trailing, is_appended, is_scan: false };
        if !(is_appended || is_broadcast_back)
            || !is_read_per_row
            || existing.is_some_and(|existing| *existing != reduce_domain)
        {
            Err(Cut::OtherAxes)
        } else if (!is_appended || route.is_in_reduction)
            && !reduce_domain.suits_several_passes(longest_row)
        {
            Err(Cut::LongRows)
        } else {
            Ok(reduce_domain)
        }
    }

    /// The domain of a group of this `shape` that reduces one more axis.
    pub fn appending(shape: &Lengths, length: Int) -> Self {
        let (reduced, shape) = (vec![shape.len()], shape.iter().copied().chain([length]).collect());
        Self { shape, reduced, is_trailing: true, is_appended: true, is_scan: false }
    }

    /// A group can scan all the rows of an operand in their own order, or any few of them, if it
    /// reads each from end to end.
    fn for_scan(
        shape: &Lengths,
        scanned: usize,
        operand: &Lengths,
        index_map: &IndexMap,
    ) -> Option<Self> {
        let is_whole_row = |&axis: &usize| {
            let mut others =
                index_map.coordinates.iter().enumerate().filter(|&(own, _)| own != scanned);
            index_map.coordinates[scanned] == AffineExpr::of_axis(axis, operand[scanned])
                && shape[axis] == operand[scanned]
                && others.all(|(_, coordinate)| coordinate.coefficient(axis) == 0)
        };
        let axis = shape.long_axes().find(is_whole_row)?;
        let is_selection = shape.count() < operand.count()
            && index_map.is_affine()
            && shape.long_axes().all(|axis| index_map.moves_along(axis));
        (is_selection || shape == operand && index_map.is_identity(shape)).then(|| Self {
            shape: shape.clone(),
            reduced: vec![axis],
            is_trailing: shape.long_axes().last() == Some(axis),
            is_appended: false,
            is_scan: true,
        })
    }

    fn suits_several_passes(&self, longest_row: Int) -> bool {
        match self.is_trailing {
            true => self.length() <= longest_row || self.row_count() >= MANY_ROWS,
            false => self.length() <= SHORT_ROW / ROWS_ABREAST,
        }
    }

    pub fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.len()).filter(|axis| !self.reduced.contains(axis))
    }

    pub fn length(&self) -> Int {
        self.reduced.iter().map(|&axis| self.shape[axis]).product()
    }

    pub fn row_count(&self) -> Int {
        self.shape.count() / self.length()
    }

    /// Where each position is stored: as in its group's results, or else as in a typical operand.
    pub fn address(&self) -> AffineExpr {
        AffineExpr::row_major(&self.shape, self.stored_order())
    }

    /// The axes of [`address`](Self::address), slowest first.
    pub fn stored_order(&self) -> Vec<usize> {
        match self.is_appended && !self.is_trailing {
            true => self.reduced.iter().copied().chain(self.kept()).collect(),
            false => (0..self.shape.len()).collect(),
        }
    }

    /// Where each row's values are stored.
    pub fn row_address(&self) -> AffineExpr {
        AffineExpr::row_major(&self.shape, self.kept())
    }
}

/// For each node, the reduction, scan or matmul that it is, or else that it is an epilogue of. An
/// epilogue is the only reader of such a node, element for element. If the reduction must be
/// stored, it is best stored after its epilogue.
pub fn reductions_beneath(
    analysis: &Analysis<'_>,
    is_unrolled: &NodeMap<bool>,
) -> NodeMap<Option<NodeId>> {
    let Analysis { request, tree, shapes, .. } = analysis;
    let mut users = tree.filled(SmallVec::<[NodeId; 2]>::new());
    for (id, node) in tree.nodes().filter(|&(id, _)| analysis.is_needed[id]) {
        node.operands().iter().for_each(|&operand| users[operand].push(id));
    }
    let mut reductions = NodeMap::<Option<NodeId>>::default();
    for (id, node) in tree.nodes() {
        let passes_on = |operand: &NodeId| {
            users[*operand].iter().all(|&user| user == id)
                && shapes[*operand].count() == shapes[id].count()
                && !matches!(tree[*operand].kind, NodeKind::Scan(_))
        };
        let inherited = node.operands().iter().filter(|operand| passes_on(operand));
        let inherited = inherited.filter_map(|operand| reductions[*operand]).max();
        let is_matmul = |&user: &NodeId| tree[user].kind.is_matmul();
        let only_moves = |map: &Map| matches!(map, Map::Affine(_) | Map::Reshape);
        reductions.push(match node.kind {
            NodeKind::Reduce(_) | NodeKind::Scan(_) | NodeKind::Matmul(_) => {
                Some(id).filter(|_| !is_unrolled[id])
            }
            // A matmul reads the views of its operands in place.
            NodeKind::View if users[id].iter().any(is_matmul) => None,
            NodeKind::Arguments | NodeKind::Call | NodeKind::Output => None,
            _ => inherited.filter(|_| request.view(id).is_none_or(|view| only_moves(&view.map))),
        });
    }
    reductions
}
