//! Decides how each update is computed.
//!
//! An update *in place* stores its source into the buffer of its base, and touches nothing else. It
//! needs a base that no one reads afterwards. Any other update is *fused*: it is element-wise work
//! that selects the source inside the region, and the base outside. That suits a base that is being
//! computed anyway, and a stencil that is written into its own interior.

use std::ops::Range;

use foldhash::HashSet;

use super::Cut;
use super::analysis::{Analysis, Update};
use super::piece::{Piece, length};
use super::reduce_domain::SHORT_ROW;
use super::symbolic::Int;
use super::views::is_box;
use crate::tree::{AxisMap, NodeId, NodeMap};

/// The most updates of one array that a kernel selects among: a box's interior and all its faces.
const MAX_FUSED: usize = 7;

/// What earlier attempts at a plan have found out.
#[derive(Clone)]
pub struct Findings {
    /// The updates that can't run in place.
    pub is_refused: NodeMap<bool>,
    /// The updates whose bases turned out to be stored.
    pub has_stored_base: NodeMap<bool>,
    /// The updates that can't be written together with those before them.
    pub is_alone: NodeMap<bool>,
    /// The nodes to store on their own, mostly before a write changes what they read.
    pub set_aside: NodeMap<Option<Cut>>,
    /// The matmuls whose kernels can't reduce them, and those whose kernels can't compute their operands.
    pub is_reduced_apart: NodeMap<bool>,
    pub has_stored_operands: NodeMap<bool>,
    /// The matmuls whose samples are better loaded from their tables.
    pub is_unsampled: NodeMap<bool>,
    /// The longest of a few rows that one kernel may pass along several times.
    pub longest_row: Int,
}

/// Updates of one array that are written in place, all from its old elements.
pub struct Write {
    /// From the last update to the first.
    pub updates: Vec<NodeId>,
    pub base: NodeId,
    /// No two of them overlap.
    pub pieces: Vec<Piece>,
}

impl Findings {
    pub fn none(Analysis { tree, .. }: &Analysis<'_>) -> Self {
        Self {
            is_refused: tree.filled(false),
            has_stored_base: tree.filled(false),
            is_alone: tree.filled(false),
            set_aside: tree.filled(None),
            is_reduced_apart: tree.filled(false),
            has_stored_operands: tree.filled(false),
            is_unsampled: tree.filled(false),
            longest_row: SHORT_ROW.into(),
        }
    }
}

impl Analysis<'_> {
    /// For each node, whether it is an update that runs in place.
    pub fn updates_in_place(&self, findings: &Findings) -> NodeMap<bool> {
        let (mut is_in_place, mut is_taken) = (self.tree.filled(false), self.tree.filled(false));
        let mut fused_below = self.tree.filled(0);
        for (id, _) in self.tree.nodes().filter(|&(id, _)| self.is_needed[id]) {
            let Some(Update { base, source, .. }) = self.update(id) else { continue };
            let is_free = !self.is_pinned[base] && !is_taken[base] && !findings.is_refused[id];
            is_in_place[id] = is_free
                && (self.is_input(base)
                    || is_in_place[base]
                    || findings.has_stored_base[id]
                    || fused_below[base] == MAX_FUSED
                    || self.reads(source, base)
                    || !self.is_quicker_fused(id, source));
            is_taken[base] |= is_in_place[id];
            fused_below[id] =
                if is_in_place[id] { 0 } else { MAX_FUSED.min(fused_below[base] + 1) };
        }
        is_in_place
    }

    fn reads(&self, reader: NodeId, target: NodeId) -> bool {
        let (mut waiting, mut seen) = (vec![reader], HashSet::default());
        while let Some(id) = waiting.pop() {
            if id == target {
                return true;
            }
            if id > target && seen.insert(id) {
                waiting.extend(self.tree[id].operands());
            }
        }
        false
    }

    /// For a base that need not be stored. Selecting computes the source at every position, whereas
    /// a write takes a launch, and stores the region twice.
    fn is_quicker_fused(&self, id: NodeId, source: NodeId) -> bool {
        let work = self.work(source, |id| self.is_result(id));
        let selecting = f64::from(self.tree[id].cost(&self.request.views));
        let (count, outside) =
            (self.count(id).real(), (self.count(id) - self.count(source)).real());
        let operations = count * selecting + outside * work.operations;
        operations * self.limits.operation_time(self.tree[id].dtype)
            <= self.bytes(source) + self.limits.launch_time()
    }

    /// The write for the update at `last`, which runs in place.
    ///
    /// It takes in the updates before it for as long as each sets another face of the array, as
    /// boundary conditions do. Faces overlap at their edges, so each is trimmed by the later ones.
    pub fn write(&self, last: NodeId, is_in_place: &NodeMap<bool>, findings: &Findings) -> Write {
        let mut write = Write { updates: Vec::new(), base: last, pieces: Vec::new() };
        let mut faces = Vec::<Face>::new();
        while let Some(update) = self.update(write.base).filter(|_| is_in_place[write.base]) {
            let mut piece = Piece::whole(
                update.source,
                &self.shapes[update.source],
                self.axis_maps(write.base),
            );
            let rank = |own: Update| self.shapes[own.source].long_axes().count();
            let has_company =
                write.base != last || self.update(update.base).map(rank) == Some(rank(update));
            let face = (has_company && update.shift.is_none() && !findings.is_alone[last])
                .then(|| Face::of(&piece, &self.shapes[last]))
                .flatten();
            let fits = face.as_ref().is_some_and(|face| {
                faces.iter().all(|later| face.adjoins(later) && trim(&mut piece, &later.ranges))
            });
            if write.base != last && !fits {
                break;
            }
            write.updates.push(write.base);
            write.base = update.base;
            write.pieces.extend((piece.shape().count() > 0).then_some(piece));
            let Some(face) = face else { break };
            faces.push(face);
        }
        write
    }
}

/// A region that is a box, and thinner along one axis than along any other.
struct Face {
    ranges: Vec<Range<Int>>,
    axis: usize,
    is_far: bool,
    rank: usize,
}

impl Face {
    fn of(piece: &Piece, shape: &[Int]) -> Option<Self> {
        let ranges = is_box(&piece.placement).then(|| ranges_in_target(piece))?;
        let share = |&axis: &usize| length(&ranges[axis]).real() / shape[axis];
        let axis = (0..shape.len())
            .reduce(|best, axis| if share(&axis) < share(&best) { axis } else { best })?;
        let (rank, middle) = (piece.shape().len(), shape[axis] / 2);
        (share(&axis) < 0.5).then(|| Self {
            is_far: ranges[axis].start >= middle,
            ranges,
            axis,
            rank,
        })
    }

    fn adjoins(&self, other: &Self) -> bool {
        self.rank == other.rank && (self.axis, self.is_far) != (other.axis, other.is_far)
    }
}

/// The box that a piece fills, if its placement has no step but 0 and 1.
fn ranges_in_target(piece: &Piece) -> Vec<Range<Int>> {
    let range = |&AxisMap { start, step, axis }: &AxisMap<Int>| match step {
        0 => start..start + 1,
        _ => start + piece.ranges[axis].start..start + piece.ranges[axis].end,
    };
    piece.placement.iter().map(range).collect()
}

/// Takes the box `later` out of a piece. Returns `false` if what is left would be no box.
fn trim(piece: &mut Piece, later: &[Range<Int>]) -> bool {
    let own = ranges_in_target(piece);
    let pairs = || own.iter().zip(later).enumerate();
    if pairs().any(|(_, (own, later))| own.end <= later.start || later.end <= own.start) {
        return true;
    }
    let mut uncovered =
        pairs().filter(|(_, (own, later))| own.start < later.start || later.end < own.end);
    let (Some((axis, (own, later))), None) = (uncovered.next(), uncovered.next()) else {
        return false;
    };
    let range = &mut piece.ranges[piece.placement[axis].axis];
    if later.start <= own.start {
        range.start += later.end - own.start;
    } else if own.end <= later.end {
        range.end += later.start - own.end;
    } else {
        return false;
    }
    true
}
