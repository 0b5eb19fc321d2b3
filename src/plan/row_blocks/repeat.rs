//! Replaces the members of a chain by a copy for each block of rows.

use std::mem;
use std::sync::Arc;

use foldhash::HashMap;

use super::super::axes::class_of;
use super::super::draft::{DraftSizes, DraftStrides};
use super::super::planner::Planner;
use super::super::step::ViewNames;
use super::super::symbolic::Int;
use super::super::{BufferRef, CallLaunch, Cut, Elements, Launch, Task};
use super::RowBlock;
use super::bounds::Positions;
use super::chain::{Chain, Member};
use super::rows::{RowAxes, split_offset};
use crate::ir::{Access, AccessId, Definition, IdVec, KernelBuilder, Store, StrideClass};

/// Adds the tasks for one block to a plan.
struct Repetition<'a, 'b> {
    planner: &'a mut Planner<'b>,
    chain: &'a Chain,
    block: RowBlock,
    /// What the block has in place of each buffer that the chain owns.
    buffers: HashMap<BufferRef, BufferRef>,
}

impl Planner<'_> {
    pub(super) fn repeat(&mut self, mut chain: Chain, blocks: &[RowBlock]) {
        let (launches, calls) = (mem::take(&mut self.launches), mem::take(&mut self.calls));
        let tasks = Vec::from_iter(Task::merge(&launches, &calls));
        let mut members = mem::take(&mut chain.members);
        for member in members.values_mut() {
            if let Member::Launch(launch, _) = member {
                launch.take_offsets(&chain);
            }
        }
        let (&last, _) = members.last_key_value().expect("some task stores the table");
        let is_earlier = |place: &usize| *place < last && !chain.followers.contains(place);
        let others = (0..tasks.len()).filter(|place| !members.contains_key(place));
        let (earlier, later): (Vec<_>, Vec<_>) = others.partition(is_earlier);

        earlier.into_iter().for_each(|place| self.add_task(&tasks[place]));
        for &block in blocks {
            let buffers = HashMap::default();
            let mut repetition = Repetition { planner: self, chain: &chain, block, buffers };
            for member in members.values() {
                match member {
                    Member::Launch(launch, axes) => repetition.add_launch(launch, axes),
                    Member::Call(call) => repetition.add_call(call),
                }
            }
        }
        later.into_iter().for_each(|place| self.add_task(&tasks[place]));
        for (id, _) in self.analysis.tree.nodes() {
            self.node_buffers[id].take_if(|own| chain.owns(*own));
        }
    }

    fn add_task(&mut self, task: &Task<'_, DraftSizes>) {
        match *task {
            Task::Launch(_, launch) => self.launches.push(launch.clone()),
            Task::Call(call) => {
                self.calls.push(CallLaunch { after: self.launches.len(), ..call.clone() })
            }
        }
    }
}

impl Launch<DraftSizes> {
    /// Gives an offset to each access that will move from block to block. A dense one has none.
    fn take_offsets(&mut self, chain: &Chain) {
        for (access, strides) in self.sizes.strides.entries() {
            if self.kernel.accesses[access] == Access::Dense
                && self.owned_through(access, chain).is_none()
            {
                let axes = strides.axis_strides.iter().copied().map(class_of).collect();
                Arc::make_mut(&mut self.kernel).accesses[access] =
                    Access::Strided { axes, terms: Vec::new() };
            }
        }
    }

    /// The chain's own buffer that an access goes to, if any.
    fn owned_through(&self, access: AccessId, chain: &Chain) -> Option<BufferRef> {
        self.transfers()
            .find(|own| own.access == access && chain.owns(own.buffer))
            .map(|own| own.buffer)
    }
}

impl Repetition<'_, '_> {
    fn add_launch(&mut self, whole: &Launch<DraftSizes>, RowAxes { axes, steps }: &RowAxes) {
        let (mut launch, RowBlock { first, len, total }) = (whole.clone(), self.block);
        let sizes = &mut launch.sizes;
        let (mut first, mut count, mut starts) = (*steps * first, *steps * len, Vec::new());
        for &axis in axes.iter().rev() {
            let extent = sizes.extents[axis];
            starts.push((axis, first % extent));
            sizes.extents[axis] = count.min(extent).max(1);
            (first, count) = (first / extent, count / extent);
        }
        sizes.count = sizes.extents.iter().copied().product();

        for (access, _) in whole.sizes.strides.entries() {
            let DraftStrides { offset, axis_strides, term_strides } = &mut sizes.strides[access];
            if let Some(inner) =
                whole.owned_through(access, self.chain).and_then(|own| self.chain.inner(own))
            {
                // The buffer becomes `[outer, len, inner]`.
                let (period, shorter) = (inner * total, inner * len);
                let (outer, rest) = split_offset(*offset, period);
                *offset = outer * shorter + rest;
                let strides = axis_strides.iter_mut().chain(term_strides);
                strides
                    .filter(|own| **own % period == 0)
                    .for_each(|own| *own = *own / period * shorter);
            } else {
                starts.iter().for_each(|&(axis, start)| *offset += start * axis_strides[axis]);
            }
        }
        launch.loads = whole.loads.iter().map(|&own| self.buffer(own)).collect();
        launch.stores = whole.stores.iter().map(|&own| self.buffer(own)).collect();
        launch.block = Some(self.block);
        launch.sizes.span =
            self.span(&launch).map_or(whole.sizes.span, |own| own.min(whole.sizes.span));
        self.planner.launches.push(launch);
    }

    /// A block may do with narrower indices than the whole table. `None` if the bounds of some term are not known.
    fn span(&self, launch: &Launch<DraftSizes>) -> Option<Int> {
        let DraftSizes { count, depth, strides, constants, .. } = &launch.sizes;
        let positions = Positions::of(launch, None);
        let reaches = strides.entries().map(|(access, _)| {
            positions.addresses(access).map(|[least, greatest]| greatest.max(-least))
        });
        let counts = launch.transfers().map(|own| self.planner.elements(own.buffer).count);
        let mut all = reaches.chain(counts.chain(constants.iter().copied()).map(Some));
        all.try_fold((*count).max(*depth), |span, own| Some(span.max(own?)))
    }

    /// A call takes whole buffers, so a block of any that the chain doesn't own is copied.
    fn add_call(&mut self, whole: &CallLaunch) {
        let mut argument = |buffer| {
            if self.chain.owns(buffer) { self.buffer(buffer) } else { self.new_buffer(buffer) }
        };
        let loads = Vec::from_iter(whole.loads.iter().copied().map(&mut argument));
        let stores = Vec::from_iter(whole.stores.iter().copied().map(argument));
        for (&buffer, &part) in whole.loads.iter().zip(&loads) {
            self.add_copy(buffer, part, true);
        }
        let call = CallLaunch { block: Some(self.block), loads, stores, ..whole.clone() };
        self.planner.add_task(&Task::Call(&call));
        for (&buffer, &part) in whole.stores.iter().zip(&call.stores) {
            self.add_copy(buffer, part, false);
        }
    }

    /// Copies the block's rows of a `whole` buffer to their `part`, or back, unless the chain owns that buffer.
    fn add_copy(&mut self, whole: BufferRef, part: BufferRef, is_input: bool) {
        if self.chain.owns(whole) {
            return;
        }
        let [Elements { dtype, count: span }, Elements { count, .. }] =
            [whole, part].map(|own| self.planner.elements(own));
        let (mut builder, mut strides) = (KernelBuilder::default(), IdVec::default());
        let mut side = |buffer: BufferRef, access: Access, offset: Int| {
            strides.push(DraftStrides {
                offset,
                axis_strides: vec![1.into()],
                term_strides: Vec::new(),
            });
            (buffer, builder.access(access))
        };
        let in_place = Access::Strided { axes: vec![StrideClass::One], terms: Vec::new() };
        let whole = side(whole, in_place, span / self.block.total * self.block.first);
        let part = side(part, Access::Dense, Int::ZERO);
        let [from, to] = if is_input { [whole, part] } else { [part, whole] };
        let slot = builder.input(dtype);
        let value = builder.define(dtype, Definition::Load { slot, access: from.1, guard: None });
        builder.store(Store { value, access: to.1, guard: None });
        let constants = IdVec::default();
        self.planner.launches.push(Launch {
            kernel: builder.finish(1, 1).into(),
            sizes: DraftSizes {
                extents: vec![count],
                count,
                reduce_length: 1.into(),
                depth: Int::ZERO,
                strides,
                constants,
                span,
            },
            numbers: IdVec::default(),
            loads: [from.0].into_iter().collect(),
            stores: vec![to.0],
            views: [ViewNames::new()].into(),
            cut: Cut::Argument,
            block: Some(self.block),
        });
    }

    /// What the block uses for one of the plan's buffers.
    fn buffer(&mut self, whole: BufferRef) -> BufferRef {
        if self.chain.owns(whole) && !self.buffers.contains_key(&whole) {
            let own = self.new_buffer(whole);
            self.buffers.insert(whole, own);
        }
        self.buffers.get(&whole).copied().unwrap_or(whole)
    }

    fn new_buffer(&mut self, whole: BufferRef) -> BufferRef {
        let Elements { dtype, count } = self.planner.elements(whole);
        self.planner
            .add_buffer(Elements { dtype, count: count / self.block.total * self.block.len })
    }
}
