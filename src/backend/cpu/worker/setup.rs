//! Readies a worker for a launch: computes the uniform values, and finds the facts that choose its steps.

use std::slice;

use ndexpr_simd::streaming::CACHE_LINE;
use smallvec::SmallVec;

use super::super::footprint::Touch;
use super::super::lines::{Layout, Lines};
use super::super::program::{CpuProgram, Facts};
use super::super::run::{Traffic, Writing};
use super::super::steps::Steps;
use super::super::walk::{Coordinates, advance};
use super::{TileBuffers, Worker};
use crate::backend::Bindings;
use crate::ir::{AccessId, Definition, LaunchSizes, ValueId};

/// Most of a shorter line would share its cache lines with other lines, and so can't bypass the cache.
const MIN_STREAMED_BYTES: usize = 512;

impl<'a> Worker<'a> {
    /// `scratch` is aligned to a cache line, and has the program's `scratch_bytes`.
    #[inline(always)]
    pub unsafe fn new(
        program: &'a CpuProgram,
        (sizes, bindings): (&'a LaunchSizes, &'a Bindings),
        traffic: Traffic,
        buffers: TileBuffers,
        scratch: *mut u8,
    ) -> Self {
        let mut worker = Self {
            program,
            steps: Steps::none(),
            sizes,
            bindings,
            traffic,
            lines: Lines::of(sizes),
            scratch,
            // SAFETY: the scratch starts with room for the slots, which any bytes are valid for.
            slots: unsafe { slice::from_raw_parts_mut(scratch.cast(), program.is_uniform.len()) },
            destinations: SmallVec::new(),
            buffers,
            tile_start: 0,
            tile_width: 0,
            start: Coordinates::new(),
            gathering: Vec::new(),
            staging: None,
        };
        worker.start.resize(sizes.extents.len(), 0);
        // SAFETY: the caller vouches for the launch.
        unsafe { worker.set_up() };
        worker
    }

    unsafe fn set_up(&mut self) {
        let CpuProgram { kernel, setup, .. } = self.program;
        // SAFETY: a slot has room for an element of any type, and a register for a block.
        unsafe {
            for (id, run) in setup {
                let element = (&raw mut self.slots[id.index()].element).cast::<u8>();
                self.slots[id.index()].block = match (&kernel[*id].definition, run) {
                    (Definition::Number { slot }, _) => {
                        element.cast::<u64>().write(self.bindings.numbers[slot.index()].bits);
                        element
                    }
                    (Definition::Apply { operands, .. }, Some(run)) => {
                        let operand = |index: usize| {
                            self.slots[operands[index.min(operands.len() - 1)].index()].block
                        };
                        run.run(element, [0, 1, 2].map(operand), 1);
                        element
                    }
                    _ => {
                        element
                            .copy_from(self.interpret(*id, element, 1), kernel[*id].dtype.size());
                        element
                    }
                };
            }
            self.steps = self.program.steps(&self.facts());
            for &(id, register, ref fill) in &self.steps.fills {
                let (register, slot) = (self.register(register), &mut self.slots[id.index()]);
                register.cast::<[u64; 2]>().write(slot.element);
                fill.run(
                    register,
                    [register.cast_const(); 3],
                    self.steps.block_len.min(self.sizes.count),
                );
                slot.block = register;
            }
        }
    }

    /// Also finds the origin of each load and the destination of each store.
    #[inline(always)]
    fn facts(&mut self) -> Facts {
        let CpuProgram { kernel, loads, choices, stores, first_output, .. } = self.program;
        let Traffic { is_large, writing, .. } = self.traffic;
        let (layouts, masks, streams) = Default::default();
        let mut facts = Facts { layouts, masks, streams, is_large, writing };
        self.buffers.given.iter().for_each(|given| facts.layouts.push(given.layout(&self.lines)));
        for &id in loads {
            let Definition::Load { slot, access, guard } = kernel[id].definition else {
                unreachable!()
            };
            let (layout, shift) = self.layout(access, guard);
            let (own, bytes) =
                (&mut self.slots[id.index()], shift.wrapping_mul(kernel[id].dtype.size() as isize));
            own.origin = self.bindings.inputs[slot.index()].host_address().wrapping_offset(bytes);
            own.element = [0; 2];
            facts.layouts.push(layout);
        }
        choices.iter().for_each(|&id| facts.masks.push(self.is_true(kernel.operands(id)[0])));
        let mut first_streamed = None;
        for (store, output) in stores.iter().zip(&self.bindings.outputs[*first_output..]) {
            let ((layout, shift), size) =
                (self.layout(store.access, store.guard), kernel[store.value].dtype.size());
            let destination =
                output.host_address().wrapping_offset(shift.wrapping_mul(size as isize));
            let strides = &self.sizes.strides[store.access];
            let first = destination
                .wrapping_offset((strides.offset as isize).wrapping_mul(size as isize))
                .addr();
            let alignment = (first % CACHE_LINE, &strides.axis_strides);
            facts.streams.push(
                writing == Writing::Streamed
                    && matches!(layout, Layout::Contiguous | Layout::Runs)
                    && self.lines.length * size >= MIN_STREAMED_BYTES
                    && first.is_multiple_of(size)
                    && *first_streamed.get_or_insert(alignment) == alignment,
            );
            facts.layouts.push(layout);
            self.destinations.push(destination);
        }
        facts
    }

    /// The stores that it makes, and then the loads.
    pub fn touches(&self) -> Vec<Touch<'a>> {
        let (CpuProgram { kernel, stores, first_output, setup, loads, .. }, bindings) =
            (self.program, self.bindings);
        let written = stores
            .iter()
            .zip(&bindings.outputs[*first_output..])
            .map(|(own, &block)| ((block, true), own.value, own.access, own.guard));
        let values = setup.iter().map(|own| own.0).chain(loads.iter().copied());
        let read = values.filter_map(|id| match kernel[id].definition {
            Definition::Load { slot, access, guard } => {
                Some(((bindings.inputs[slot.index()], false), id, access, guard))
            }
            _ => None,
        });
        let touch = |((block, is_written), id, access, guard): (_, ValueId, AccessId, _)| {
            let shift = match self.layout(access, guard) {
                (Layout::Absent, _) => return None,
                (Layout::Irregular, _) => kernel.accesses[access].terms().is_empty().then_some(0),
                (_, shift) => Some(shift),
            };
            let (size, strides) = (kernel[id].dtype.size(), &self.sizes.strides[access]);
            Some(Touch { block, is_written, size, strides, shift })
        };
        written.chain(read).filter_map(touch).collect()
    }

    /// The layout of an access, and the elements by which its uniform terms shift it.
    #[inline(always)]
    fn layout(&self, access: AccessId, guard: Option<ValueId>) -> (Layout, isize) {
        let (strides, terms) =
            (&self.sizes.strides[access], self.program.kernel.accesses[access].terms());
        let is_uniform = |id: &ValueId| self.program.is_uniform[id.index()];
        if guard.is_some_and(|id| is_uniform(&id) && !self.is_true(id)) {
            return (Layout::Absent, 0);
        }
        if !guard.iter().chain(terms).all(is_uniform) {
            return (Layout::Irregular, 0);
        }
        let add = |sum, (id, &stride): (&ValueId, _)| {
            advance(sum, self.slots[id.index()].element[0] as i64, stride)
        };
        (
            self.lines.layout(self.sizes, strides),
            terms.iter().zip(&strides.term_strides).fold(0, add) as isize,
        )
    }

    fn is_true(&self, uniform: ValueId) -> bool {
        self.slots[uniform.index()].element[0].to_ne_bytes()[0] != 0
    }
}
