//! Finds reductions that would read two layouts in each of several passes, as the softmax of
//! `a + b.t()` would. Storing the operand first moves fewer bytes, and the result can then take the
//! operand's place. A reduction in one pass reads both layouts itself, in tiles.

use super::Cut;
use super::affine::AffineExpr;
use super::group::{Group, Read};
use super::pushdown::Pushdown;
use super::updates::Findings;
use crate::tree::NodeId;

/// Along a shorter axis, the rest of a cache line is read before it is evicted.
const LONG_AXIS: usize = 64;

impl Pushdown<'_> {
    /// Sets such operands aside, and returns whether there were any.
    pub(super) fn separate_layouts(&self, findings: &mut Findings) -> bool {
        // Only a group's first is taken, since the later ones may read no other layout once it is stored.
        let first = |group| {
            let operands = self.crosswise_operands(group).into_iter();
            operands.filter(|&id| findings.set_aside[id].is_none()).min()
        };
        let operands = Vec::from_iter(self.groups.iter().filter_map(first));
        operands.iter().for_each(|&id| findings.set_aside[id] = Some(Cut::TwoLayouts));
        !operands.is_empty()
    }

    /// The operands of the group's reductions that have a load across the order of the others.
    fn crosswise_operands(&self, group: &Group) -> Vec<NodeId> {
        let analysis = self.analysis;
        let Some(domain) = group.reduce_domain.as_ref().filter(|own| !own.is_appended) else {
            return Vec::new();
        };
        let shape = &domain.shape;
        let contiguous_axis = |address: &AffineExpr| {
            let is_contiguous = |&axis: &usize| address.coefficient(axis).abs() == 1;
            shape.long_axes().find(is_contiguous).filter(|&axis| shape[axis] >= LONG_AXIS)
        };
        // A load that is broadcast stays in the cache.
        let is_streamed = |read: &&Read| {
            shape.long_axes().all(|axis| read.address.coefficient(axis) != 0)
                && analysis.count(read.node) >= shape.count()
                && analysis.bytes(read.node) > analysis.limits.launch_time()
        };
        let streams = group.reads.iter().filter(is_streamed);
        let streams =
            Vec::from_iter(streams.filter_map(|own| Some((own, contiguous_axis(&own.address)?))));
        let (own_axis, first) = (contiguous_axis(&domain.address()), streams.first());
        if streams.iter().all(|own| Some(own.1) == first.map(|first| first.1)) {
            return Vec::new();
        }
        let crosswise = streams.iter().filter(|&&(_, axis)| Some(axis) != own_axis);
        crosswise.filter_map(|(read, _)| read.reduced.filter(|&id| id != read.node)).collect()
    }
}
