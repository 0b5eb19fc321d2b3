//! Decides whether a node is stored or recomputed for each of its uses, and stores it: whole, or a
//! piece at a time.
//!
//! Recomputing multiplies: 32 steps of a five-point stencil would be 1,089 loads a point.

use std::rc::Rc;

use super::Cut;
use super::affine::AffineExpr;
use super::cost::{Reading, Work};
use super::group::{Output, Placed, Sharing};
use super::piece::Piece;
use super::pushdown::Pushdown;
use super::step::{Action, StepId};
use super::symbolic::{Int, Real};
use super::unrolling::MAX_UNROLLED;
use super::uses::{GroupId, IndexMap, Route, Use};
use crate::tree::{Map, NodeId, NodeKind};

/// The most nested views that divide a coordinate. With more, a kernel would be cut among their
/// coordinates, which are wide and many, and so costly to store.
const MAX_DIVISIONS: usize = 8;
/// The CPU tests a guard once for each run of positions, which costs little beside a run of this length.
const LONG_RUN: usize = 64;

impl Pushdown<'_> {
    /// Whether the rows of this shape are too short for the device to test their guards cheaply.
    pub(super) fn has_short_runs(&self, shape: &[Int]) -> bool {
        !self.analysis.limits.hides_arithmetic
            && shape.last().is_some_and(|&length| length < LONG_RUN)
    }

    /// Why to store a node that has these uses; `None` to fuse it into each of them.
    pub(super) fn reason_to_cut(&self, id: NodeId, uses: &[Use]) -> Option<Cut> {
        let (kind, reduction) = (self.analysis.tree[id].kind, self.reductions[id]);
        let domain_for = |usage: &Use| {
            reduction
                .map_or(Ok(None), |own| self.reduce_domain_for(own, &usage.index_map, &usage.route))
        };
        let main_uses = || uses.iter().filter(|usage| !self.is_sampling(usage));
        let is_like_the_first = |usage: &Use| {
            main_uses().next().is_some_and(|first| {
                usage.index_map.group == first.index_map.group
                    && domain_for(usage) == domain_for(first)
            })
        };
        if matches!(kind, NodeKind::Input | NodeKind::Number) {
            None
        } else if let Some(cut) = self.findings.set_aside[id] {
            Some(cut)
        } else if self.is_argument(uses) {
            Some(Cut::Argument)
        } else if !self.analysis.limits.fuses && kind.computes() && !uses.is_empty() {
            Some(Cut::FusionOff)
        } else if let Some(cut) = uses.iter().find_map(|usage| domain_for(usage).err()) {
            Some(cut)
        } else if uses.iter().any(|usage| {
            usage.route.is_matmul_operand
                && usage.route.in_prologue.is_none()
                && !self.can_be_matmul_operand(id, &usage.index_map)
        }) {
            Some(Cut::MatmulOperand)
        } else if kind.is_matmul() && !main_uses().all(|usage| self.sees_tiles(id, usage)) {
            Some(Cut::MatmulRearranged)
        } else if self.write_levels[id].is_some() {
            Some(Cut::Overwritten)
        } else if self.analysis.is_result(id) || self.is_in_place[id] {
            None
        } else if self.samples[id].is_some() {
            Some(Cut::Sample)
        } else if reduction.is_some() {
            // One kernel can reduce all the pieces of a node side by side.
            let is_once = main_uses().count() <= self.pieces(id).len().max(1)
                && main_uses().all(is_like_the_first);
            (!is_once).then_some(Cut::SeveralViews)
        } else {
            self.reason_by_cost(id, uses)
        }
    }

    fn reason_by_cost(&self, id: NodeId, uses: &[Use]) -> Option<Cut> {
        let (analysis, count) = (self.analysis, self.analysis.count(id).real());
        let mut by_group =
            Vec::from_iter(uses.iter().map(|own| (own.index_map.group, self.positions(own))));
        by_group.sort_by_key(|&(group, _)| group);
        let positions = by_group
            .chunk_by(|a, b| a.0 == b.0)
            .map(|own| own.iter().map(|own| own.1).sum::<Real>());
        let (positions, use_count) = (Vec::from_iter(positions), uses.len() as f64);
        let total: Real = positions.iter().copied().sum();

        let is_deep = |usage: &Use| usage.route.divisions >= MAX_DIVISIONS;
        let has_operands = !analysis.tree[id].operands().is_empty();
        if has_operands && uses.iter().any(is_deep) && total * 4.0 > count {
            return Some(Cut::DeepViews);
        }
        if let Some(join) = analysis.join(id)
            && analysis.is_dear_to_select(id, &join, self.work(id), uses, total)
        {
            return Some(Cut::Join);
        }
        // Each change of a guard would end a rectangle of the CPU's prologue, and short windows leave few elements in one.
        let is_in_short_windows =
            |own: &Use| own.route.is_in_windows && own.route.is_matmul_operand;
        if self.is_costly_view(id) && uses.iter().any(is_in_short_windows) {
            return Some(Cut::Windows);
        }
        // Uses that read different elements repeat nothing, unless there are very many of them.
        let copies = (total / count).min(use_count).max(use_count / MAX_UNROLLED as f64);
        if self.defers_to_operand(id, uses) || total <= count && copies <= 1.0 {
            return None;
        }
        let scattered = analysis.scattered_axis(id).map_or(Real::ZERO, |axis| {
            let along = uses.iter().filter(|usage| self.runs_along(usage, axis));
            along.map(|usage| self.positions(usage)).sum()
        });
        let reading = Reading { positions, scattered, copies: copies.max(1.0) };
        analysis.is_worth_storing(id, self.work(id), &reading).then_some(match uses {
            [only] if only.route.is_in_windows => Cut::Windows,
            [_] => Cut::DearBroadcast,
            _ => Cut::SeveralViews,
        })
    }

    /// Whether neighbouring positions of a use's group read along this axis of the node.
    fn runs_along(&self, Use { index_map, .. }: &Use, axis: usize) -> bool {
        let last = self.groups[index_map.group].shape.long_axes().last();
        last.is_some_and(|last| index_map.coordinates[axis].coefficient(last) != 0)
    }

    /// How often a use computes its node. A kernel computes a single element only once.
    pub(super) fn positions(&self, usage: &Use) -> Real {
        match usage.index_map.coordinates.iter().all(|at| at.coefficients().next().is_none()) {
            true => 1.0.into(),
            false => {
                let all = self.groups[usage.index_map.group].count(usage);
                let own =
                    usage.route.staged.map_or(all, |staged| all.min(self.analysis.count(staged)));
                usage.route.in_prologue.unwrap_or(own.real())
            }
        }
    }

    pub(super) fn work(&self, id: NodeId) -> Work {
        // A view is judged before its operand, which is likely to be stored if several views read it.
        let is_view = self.analysis.map(id).is_some();
        self.analysis.work(id, |id| {
            self.analysis.is_result(id)
                || is_view && self.wide_views[id] > 1
                || self.reductions[id].is_some()
                || self.is_in_place[id]
                || self.analysis.has_too_many_parts(id)
        })
    }

    fn is_costly_view(&self, id: NodeId) -> bool {
        self.analysis.request.view(id).is_some_and(|view| view.cost() > 0)
    }

    /// Whether the node is a view that shows most of its operand. Such a view leaves the choice to
    /// the operand, which may have other readers. Beneath windows, though, the view's own guards or divisions would be
    /// repeated for each tap. That matters in a reduction of the windows, and on the CPU wherever they are short.
    fn defers_to_operand(&self, id: NodeId, uses: &[Use]) -> bool {
        let only_moves = |map: &Map| {
            !matches!(map, Map::Index | Map::Take { .. } | Map::Join { .. } | Map::Update { .. })
        };
        let overlaps = |usage: &Use| {
            let shape = &self.groups[usage.index_map.group].shape;
            !usage.route.is_matmul_operand
                && self.has_short_runs(shape)
                && usage.index_map.coordinates.iter().any(|at| at.coefficients().count() > 1)
                && self.positions(usage) > self.analysis.count(id).real()
        };
        self.analysis.map(id).is_some_and(only_moves)
            && self.analysis.shows_most(id)
            && !(self.is_costly_view(id)
                && uses.iter().any(|own| own.route.is_in_windows || overlaps(own)))
    }

    /// Stores a node before its readers, whose uses become loads. Returns the uses that are left to
    /// compute. A result needs no `cut`.
    pub(super) fn store(&mut self, id: NodeId, mut uses: Vec<Use>, cut: Option<Cut>) -> Vec<Use> {
        let level = self.level_before(id, &uses);
        let sharing = match self.findings.set_aside[id] {
            Some(_) => Sharing::Early,
            None => self.samples[id].map_or(Sharing::Open, Sharing::Sample),
        };
        let join = self.analysis.join(id);
        let own = if let Some(join) = join.filter(|join| {
            cut == Some(Cut::Join) || self.analysis.prefers_parts(id, join, self.work(id))
        }) {
            let is_shared = self.analysis.parts_share_work(&join);
            let shared = is_shared.then(|| self.group_for(id, &join.parts[0], level, sharing));
            for part in &join.parts {
                let group =
                    shared.unwrap_or_else(|| self.add_group(part.shape(), level, Sharing::Part));
                self.store_piece(id, part, group);
                self.groups[group].cut =
                    if is_shared { cut.unwrap_or(Cut::OtherShape) } else { Cut::Join };
            }
            Vec::new()
        } else {
            let may_be_hosted =
                sharing == Sharing::Open && cut != Some(Cut::FusionOff) && !self.is_argument(&uses);
            let hosts =
                if may_be_hosted { self.take_first_readers(id, &mut uses) } else { Vec::new() };
            let own = match &self.pieces(id)[..] {
                [] => vec![self.store_whole(id, hosts, &mut uses, level, sharing)],
                pieces => self.store_unrolled(id, pieces, hosts, &mut uses, level, sharing),
            };
            let group = &mut self.groups[own[0].index_map.group];
            group.cut = cut.unwrap_or(group.cut);
            own
        };
        self.load_all(id, uses);
        own
    }

    /// Writes an update into the buffer of its base. Its uses become loads.
    pub(super) fn store_in_place(&mut self, id: NodeId, uses: Vec<Use>) {
        let (write, level) = (
            self.analysis.write(id, &self.is_in_place, self.findings),
            self.level_before(id, &uses),
        );
        for piece in &write.pieces {
            let group = self.add_group(piece.shape(), level, Sharing::Write);
            self.store_piece(id, piece, group);
            self.groups[group].cut = Cut::Write;
        }
        write.updates[1..].iter().for_each(|&earlier| self.is_taken_in[earlier] = true);
        self.write_levels[write.base] = Some(level);
        self.writes.push(write);
        self.load_all(id, uses);
    }

    pub(super) fn load_all(&mut self, id: NodeId, uses: Vec<Use>) {
        self.is_stored[id] = true;
        for usage in uses {
            let load = self.load(id, &usage);
            self.steps.define(usage.step, load);
        }
    }

    /// The lowest level that comes before all the node's readers, and before any write to it.
    pub(super) fn level_before(&self, id: NodeId, uses: &[Use]) -> usize {
        let levels = uses.iter().map(|usage| self.groups[usage.index_map.group].level);
        levels.chain(self.write_levels[id]).max().map_or(0, |level| level + 1)
    }

    /// Takes out the uses of the group that reads the node first, if one group comes before all the
    /// others. That group may be able to store the node as it reads it.
    fn take_first_readers(&self, id: NodeId, uses: &mut Vec<Use>) -> Vec<Use> {
        let level_of = |usage: &Use| self.groups[usage.index_map.group].level;
        let first = uses.iter().max_by_key(|usage| level_of(usage));
        let Some((level, group)) = first.map(|usage| (level_of(usage), usage.index_map.group))
        else {
            return Vec::new();
        };
        let has_rival =
            uses.iter().any(|own| level_of(own) == level && own.index_map.group != group);
        match has_rival || self.write_levels[id] >= Some(level) {
            true => Vec::new(),
            false => uses.extract_if(.., |usage| usage.index_map.group == group).collect(),
        }
    }

    fn store_whole(
        &mut self,
        id: NodeId,
        mut hosts: Vec<Use>,
        uses: &mut Vec<Use>,
        level: usize,
        sharing: Sharing,
    ) -> Use {
        let (step, mut route) =
            (self.steps.promise(id, self.analysis.tree[id].dtype), Route::starting_at(id));
        let is_hosted = matches!(&hosts[..], [host] if self.is_in_step(id, host));
        let index_map = match hosts.pop_if(|_| is_hosted) {
            Some(host) => {
                self.steps.define(host.step, Action::Same(step));
                route.is_in_reduction = host.route.is_in_reduction;
                host.index_map
            }
            None => {
                let may_share = sharing == Sharing::Open && self.analysis.limits.fuses;
                let beside = may_share.then(|| self.beside_sibling(id, level)).flatten();
                route.is_in_reduction = beside.is_some();
                beside.unwrap_or_else(|| self.in_own_order(id, level, sharing))
            }
        };
        uses.append(&mut hosts);
        self.add_output(index_map.group, id, step, None);
        Use { index_map, route, step }
    }

    /// The index map of a group that has the node's own shape.
    fn in_own_order(&mut self, id: NodeId, level: usize, sharing: Sharing) -> Rc<IndexMap> {
        let shape = &self.analysis.shapes[id];
        let can_compute =
            |own: &Self, group| own.can_compute(id, &IndexMap::identity(group, shape));
        let group = match sharing {
            Sharing::Open => self.open_group(shape, level, can_compute),
            _ => self.add_group(shape.clone(), level, sharing),
        };
        Rc::new(IndexMap::identity(group, shape))
    }

    /// Stores all the pieces of a node from one group, so that they share their work.
    fn store_unrolled(
        &mut self,
        id: NodeId,
        pieces: &[Piece],
        mut hosts: Vec<Use>,
        uses: &mut Vec<Use>,
        level: usize,
        sharing: Sharing,
    ) -> Vec<Use> {
        let reads_a_piece = |host: &Use| {
            let group = host.index_map.group;
            !host.route.is_in_reduction
                && !host.route.is_matmul_operand
                && self.groups[group].sharing == Sharing::Open
                && self.suits_pieces(id, &pieces[0], group)
                && pieces.iter().any(|piece| *index_map_of(piece, group) == *host.index_map)
        };
        let group = match hosts.first().filter(|_| hosts.iter().all(reads_a_piece)) {
            Some(host) => host.index_map.group,
            None => {
                uses.append(&mut hosts);
                self.group_for(id, &pieces[0], level, sharing)
            }
        };
        let own_use = |piece: &Piece| {
            let (index_map, step) =
                (index_map_of(piece, group), self.steps.promise(id, self.analysis.tree[id].dtype));
            if let Some(host) = hosts.iter().find(|host| host.index_map == index_map) {
                self.steps.define(host.step, Action::Same(step));
            }
            self.add_output(group, id, step, Some(piece.target_coordinates()));
            Use { index_map, route: Route { is_whole: false, ..Route::starting_at(id) }, step }
        };
        pieces.iter().map(own_use).collect()
    }

    /// The group for pieces like this one.
    fn group_for(&mut self, id: NodeId, piece: &Piece, level: usize, sharing: Sharing) -> GroupId {
        match sharing {
            Sharing::Open => self
                .open_group(&piece.shape(), level, |own, group| own.suits_pieces(id, piece, group)),
            _ => self.add_group(piece.shape(), level, sharing),
        }
    }

    fn suits_pieces(&self, id: NodeId, piece: &Piece, group: GroupId) -> bool {
        let own = &self.groups[group];
        own.shape == piece.shape()
            && own.can_take_pieces()
            && self.analysis.can_store_at_once(2 * own.outputs.len(), id)
            && self.can_compute(id, &index_map_of(piece, group))
    }

    /// Whether the group of `index_map` can compute the reduction that the node ends in, if any.
    fn can_compute(&self, id: NodeId, index_map: &IndexMap) -> bool {
        self.reductions[id].is_none_or(|reduction| {
            self.reduce_domain_for(reduction, index_map, &Route::starting_at(reduction)).is_ok()
        })
    }

    /// Makes `group` compute a piece from its source, and store it in the node.
    fn store_piece(&mut self, id: NodeId, piece: &Piece, group: GroupId) {
        let is_whole = piece.shape().count() == self.analysis.count(piece.source);
        let route = Route { is_whole, ..Route::starting_at(piece.source) };
        let (index_map, mut coordinates) = (index_map_of(piece, group), piece.target_coordinates());
        self.shift(id, &mut coordinates, 1, &index_map, &route);
        let step = self.read(piece.source, index_map, route);
        self.add_output(group, id, step, Some(coordinates));
    }

    pub(super) fn add_output(
        &mut self,
        group: GroupId,
        node: NodeId,
        step: StepId,
        coordinates: Option<Vec<AffineExpr>>,
    ) {
        let placed = coordinates.map(|coordinates| Placed {
            address: self.steps.ravel(&coordinates, &self.analysis.shapes[node]),
            coordinates,
        });
        let group = &mut self.groups[group];
        group.outputs.push(Output { node, step, placed, shape: group.shape.clone(), guard: None });
    }

    /// Whether the group of this use can store the node as it reads it: each position, or each row,
    /// reads just the element that it would store.
    fn is_in_step(&mut self, id: NodeId, Use { index_map, route, .. }: &Use) -> bool {
        let (group, shape) = (&self.groups[index_map.group], &self.analysis.shapes[id]);
        let reduction = self.reductions[id];
        // A kernel with a matmul stores at only one address.
        let multiplies =
            group.matmul.or(reduction).is_some_and(|own| self.analysis.tree[own].kind.is_matmul());
        if route.is_matmul_operand || index_map.guard.is_some() || multiplies && group.has_pieces()
        {
            return false;
        }
        let reduce_domain = match reduction.map(|own| self.reduce_domain_for(own, index_map, route))
        {
            Some(Ok(reduce_domain)) => reduce_domain,
            Some(Err(_)) => return false,
            None => group.reduce_domain.clone(),
        };
        let address = self.steps.ravel(&index_map.coordinates, shape);
        let fills =
            |span: AffineExpr, count| count == shape.count() && address.coincides_with(&span);
        match reduce_domain {
            None if multiplies => group.shape == *shape && index_map.is_identity(shape),
            None => {
                index_map.is_affine() && fills(group.address(shape.count()), group.shape.count())
            }
            Some(own) => {
                fills(own.address(), own.shape.count())
                    || !own.is_scan && fills(own.row_address(), own.row_count())
            }
        }
    }
}

fn index_map_of(piece: &Piece, group: GroupId) -> Rc<IndexMap> {
    Rc::new(IndexMap { group, coordinates: piece.source_coordinates(), guard: None })
}
