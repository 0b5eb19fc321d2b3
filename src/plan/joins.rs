//! Decides how a join is computed. A kernel can select among a few parts at each position, but it
//! then pays for all of them everywhere. Otherwise each part is stored straight into its place.

use foldhash::HashSet;

use super::MAX_COST;
use super::analysis::Analysis;
use super::cost::Work;
use super::piece::Piece;
use super::symbolic::{Int, Real};
use super::unrolling::MAX_UNROLLED;
use super::uses::Use;
use crate::tree::{Map, NodeId};

/// The most parts that a kernel selects among. Each count is another kernel to compile.
const MAX_SELECTED: usize = 3;
/// The most parts that share a kernel only to read an array once, for the same reason.
const MAX_SHARING_LOADS: usize = 4;

pub struct Join {
    pub axis: usize,
    /// In order. None is empty.
    pub parts: Vec<Piece>,
}

impl Analysis<'_> {
    /// The parts of the join at `root`, through any joins along the same axis.
    pub fn join(&self, root: NodeId) -> Option<Join> {
        let &Map::Join { axis } = self.map(root)? else { return None };
        let (mut parts, mut start, mut waiting) = (Vec::new(), Int::ZERO, vec![root]);
        while let Some(id) = waiting.pop() {
            let shape = &self.shapes[id];
            if self.map(id) == Some(&Map::Join { axis }) && (id == root || !self.is_result(id)) {
                waiting.extend(self.tree[id].operands().iter().rev());
            } else if shape.count() > 0 {
                let mut part = Piece::unmoved(id, shape);
                part.placement[axis].start = start;
                parts.push(part);
                start += shape[axis];
            }
        }
        Some(Join { axis, parts })
    }

    /// Whether the node is a join that any reader of all of it will find stored.
    pub fn has_too_many_parts(&self, root: NodeId) -> bool {
        let Some(join @ &Map::Join { axis }) = self.map(root) else { return false };
        let mut nodes = vec![root];
        while let Some(index) = nodes.iter().position(|&id| self.map(id) == Some(join))
            && nodes.len() <= MAX_SELECTED
        {
            let id = nodes.swap_remove(index);
            nodes.extend(self.tree[id].operands());
        }
        nodes.len() > MAX_SELECTED && self.shapes[root][axis] > MAX_UNROLLED
    }

    /// Whether the parts have so much work in common that one kernel should compute them all.
    pub fn parts_share_work(&self, Join { parts, .. }: &Join) -> bool {
        let [first, second, ..] = &parts[..] else { return false };
        if parts.len() > MAX_UNROLLED
            || !self.can_store_at_once(parts.len(), first.source)
            || parts.iter().any(|part| part.ranges != first.ranges)
        {
            return false;
        }
        let [own, other] = [first, second].map(|part| self.nodes_to_compute(part.source));
        let computes = |id: NodeId| self.tree[id].kind.computes() && !self.is_result(id);
        let mut common =
            own.intersection(&other).filter(|&&id| self.count(id) == self.count(first.source));
        match parts.len() <= MAX_SHARING_LOADS && own.union(&other).any(|&id| computes(id)) {
            true => common.next().is_some(),
            false => common.any(|&id| computes(id)),
        }
    }

    /// Up to a kernel's worth of the nodes beneath `root`, down to the results.
    fn nodes_to_compute(&self, root: NodeId) -> HashSet<NodeId> {
        let (mut waiting, mut seen) = (vec![root], HashSet::default());
        while let Some(id) = waiting.pop().filter(|_| seen.len() < MAX_COST as usize) {
            if seen.insert(id) && !self.is_result(id) {
                waiting.extend(self.tree[id].operands());
            }
        }
        seen
    }

    /// Whether one kernel has the arguments to store so many pieces of a node like this one.
    pub fn can_store_at_once(&self, pieces: usize, id: NodeId) -> bool {
        pieces * (1 + self.shapes[id].len()) <= self.limits.max_arguments / 2
    }

    /// Whether to store by parts a join that must be stored.
    pub fn prefers_parts(&self, id: NodeId, join: &Join, work: Work) -> bool {
        join.parts.len() > MAX_SELECTED
            || self.parts_share_work(join)
            || self.time_by_parts(id, join, work) < self.time(id, work, self.count(id).real())
    }

    /// Whether to store a join that these `uses` read at so many `positions` in all.
    pub fn is_dear_to_select(
        &self,
        id: NodeId,
        join: &Join,
        work: Work,
        uses: &[Use],
        positions: Real,
    ) -> bool {
        let part_at =
            |at: Int| join.parts.partition_point(|part| part.placement[join.axis].start <= at);
        let selected = uses.iter().map(|usage| {
            let coordinate = &usage.index_map.coordinates[join.axis];
            1 + part_at(coordinate.greatest).saturating_sub(part_at(coordinate.least))
        });
        let moved = self.bytes(id) * 2.0;
        let is_barely_read =
            positions * 4.0 <= self.count(id).real() && moved > self.limits.launch_time();
        match selected.max() {
            None | Some(1) => false,
            Some(selected) if selected > MAX_SELECTED && !is_barely_read => true,
            Some(_) => self.time_by_parts(id, join, work) + moved < self.time(id, work, positions),
        }
    }

    fn time_by_parts(&self, id: NodeId, Join { parts, .. }: &Join, mut work: Work) -> Real {
        let selecting = f64::from(self.tree[id].cost(&self.request.views));
        work.operations = (work.operations + selecting) / parts.len() as f64 - selecting;
        self.time(id, work, self.count(id).real())
            + (parts.len() - 1) as f64 * self.limits.launch_time()
    }
}
