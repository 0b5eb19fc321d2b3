//! Lets a reduction's kernel store an element-wise result that the reduction doesn't read, if the two
//! share work. A step of Newton's method and the largest error before that step are such siblings.

use std::rc::Rc;

use super::affine::AffineExpr;
use super::pushdown::Pushdown;
use super::uses::{GroupId, IndexMap};
use crate::tree::NodeId;

impl Pushdown<'_> {
    /// Where a group at this level that reduces a sibling would compute the node.
    pub(super) fn beside_sibling(&self, id: NodeId, level: usize) -> Option<Rc<IndexMap>> {
        let groups = self.open_groups.get(&level).filter(|_| self.reductions[id].is_none())?;
        let mut index_maps = groups.iter().filter_map(|&group| self.along_operand(id, group));
        index_maps.find(|own| self.shares_work(id, own.group)).map(Rc::new)
    }

    /// The index map that follows the operand of a group's reduction, if it has the node's shape.
    fn along_operand(&self, id: NodeId, group: GroupId) -> Option<IndexMap> {
        let (own, shape) = (&self.groups[group], &self.analysis.shapes[id]);
        let domain = own.reduce_domain.as_ref().filter(|domain| domain.is_appended)?;
        let mut axes = domain.stored_order().into_iter().filter(|&axis| domain.shape[axis] != 1);
        let coordinate = |&length| match length == 1 {
            true => Some(AffineExpr::constant(0)),
            false => (axes.next().filter(|&axis| domain.shape[axis] == length))
                .map(|axis| AffineExpr::of_axis(axis, length)),
        };
        let coordinates = shape.iter().map(coordinate).collect::<Option<_>>()?;
        (axes.next().is_none() && !own.has_pieces()).then_some(IndexMap {
            group,
            coordinates,
            guard: None,
        })
    }

    fn shares_work(&self, id: NodeId, group: GroupId) -> bool {
        let analysis = self.analysis;
        let is_output = |id| self.groups[group].outputs.iter().any(|output| output.node == id);
        let ends_kernel = |own: NodeId| own < id && self.reductions[own].is_some();
        let [ours, theirs] = [
            analysis.beneath(|own| own == id, ends_kernel),
            analysis.beneath(is_output, |own| !is_output(own) && self.is_stored[own]),
        ];
        analysis.tree.nodes().any(|(own, node)| {
            ours[own]
                && theirs[own]
                && node.kind.computes()
                && analysis.count(own) == analysis.count(id)
        })
    }
}
