//! Computes a few looked-up elements of a matmul as dot products, so that its table need not be stored for them.
//!
//! `top_k` of a table of distances reduces each chunk of a row, and then looks at the best chunks again. A loss
//! reduces each row of logits, and then looks up one of them. The reduction runs in the matmul's epilogue, and the
//! view that looks up, which is a *sample*, is stored by a group of its own.

use super::Cut;
use super::affine::AffineExpr;
use super::analysis::Analysis;
use super::cost::LOAD;
use super::group::{Group, Sharing};
use super::pushdown::Pushdown;
use super::reduce_domain::ReduceDomain;
use super::step::Action;
use super::updates::Findings;
use super::uses::{IndexMap, Route, Use, broadcast_coordinates};
use crate::ir::Reducer;
use crate::tree::{Map, NodeId, NodeKind, NodeMap};

impl Analysis<'_> {
    /// For each node that is a sample, its matmul. A sample is the first view after a lookup that is small enough.
    pub fn samples(&self, findings: &Findings) -> NodeMap<Option<NodeId>> {
        let Self { tree, limits, .. } = self;
        let mut samples = tree.filled(None);
        // On the CPU it is quicker to make the table in blocks of rows, which stay in the cache.
        if !(limits.fuses && limits.hides_arithmetic) {
            return samples;
        }
        // The matmul that each node is computed from element by element, and whether a lookup is on the way.
        let mut sources: NodeMap<Option<(NodeId, bool)>> = tree.filled(None);
        for (id, node) in tree.nodes().filter(|&(id, _)| self.is_needed[id]) {
            let mut inherited = node.operands().iter().map(|&own| sources[own]);
            let source = match (node.kind, self.map(id)) {
                (NodeKind::Matmul(_), _) => {
                    Some((id, false)).filter(|_| !findings.is_unsampled[id])
                }
                (NodeKind::Apply(_), _) => inherited.max().flatten(),
                (_, Some(Map::Affine(_) | Map::Reshape)) => inherited.next().flatten(),
                (_, Some(Map::Take { .. })) => inherited.next().flatten().map(|own| (own.0, true)),
                _ => None,
            };
            match source {
                Some((matmul, true)) if self.is_worth_sampling(id, matmul) => {
                    samples[id] = Some(matmul);
                }
                _ => sources[id] = source,
            }
        }
        samples
    }

    /// Whether the node's dot products take less time than it does to store the table and load it.
    fn is_worth_sampling(&self, id: NodeId, matmul: NodeId) -> bool {
        let term = (2.0 * LOAD + 1.0) * self.limits.operation_time(self.tree[matmul].dtype);
        let time = self.count(id).real() * self.depth(matmul) * term + self.limits.launch_time();
        self.map(id).is_some() && self.depth(matmul) > 1 && time < self.bytes(matmul) * 2.0
    }
}

impl Pushdown<'_> {
    /// Whether the use is made by the group of a sample. Such a use repeats little of the node's work.
    pub(super) fn is_sampling(&self, usage: &Use) -> bool {
        matches!(self.groups[usage.index_map.group].sharing, Sharing::Sample(_))
    }

    /// The domain in which a sample's group computes `reduction`, or why it can't.
    pub(super) fn sample_domain(
        &self,
        reduction: NodeId,
        index_map: &IndexMap,
        route: &Route,
    ) -> Result<ReduceDomain, Cut> {
        let Group { shape, sharing, .. } = &self.groups[index_map.group];
        let is_own = *sharing == Sharing::Sample(reduction);
        (is_own && index_map.guard.is_none() && !route.is_in_reduction)
            .then(|| ReduceDomain::appending(shape, self.analysis.depth(reduction)))
            .ok_or(Cut::OtherAxes)
    }

    /// The action that computes this use of the matmul at `id` as a dot product.
    pub(super) fn sample(&mut self, id: NodeId, Use { index_map, route, .. }: &Use) -> Action {
        let node = &self.analysis.tree[id];
        let [batch @ .., row, column] = &index_map.coordinates[..] else {
            unreachable!("a matmul has two axes")
        };
        let term =
            AffineExpr::of_axis(self.groups[index_map.group].shape.len(), self.analysis.depth(id));
        let matrices = [[row.clone(), term.clone()], [term, column.clone()]];
        let operands = node.operands().iter().zip(matrices).map(|(&operand, matrix)| {
            let shape = &self.analysis.shapes[operand];
            let coordinates = broadcast_coordinates(batch, &shape[..shape.len() - 2]).chain(matrix);
            let route = Route { is_in_reduction: true, reduced: None, ..route.clone() };
            let step = self.read(operand, index_map.with(coordinates.collect()), route);
            self.steps.cast(node.dtype, step)
        });
        Action::Reduce { reducer: Reducer::Dot, operands: operands.collect() }
    }

    /// Notes the matmuls whose tables were stored all the same. Returns whether there are any.
    pub(super) fn find_needless_samples(&self, findings: &mut Findings) -> bool {
        let mut has_any = false;
        for group in self.groups.iter().filter(|own| own.reduce_domain.is_none()) {
            if let Sharing::Sample(matmul) = group.sharing {
                (findings.is_unsampled[matmul], has_any) = (true, true);
            }
        }
        has_any
    }
}
