//! Loads and stores a block outside a routine.

use std::ops::Range;

use ndexpr_simd::{by_size, streaming};
use smallvec::SmallVec;

use super::super::lines::{Layout, PATTERN_POSITIONS};
use super::super::moves::{gather, scatter};
use super::super::run::Writing;
use super::super::scratch::grow;
use super::super::steps::LiveStore;
use super::super::walk::{Coordinates, Walk, address_at, coordinates_of, locate};
use super::{AHEAD_BYTES, Gathering, Worker};
use crate::ir::{AccessId, Store, ValueId};

impl Worker<'_> {
    /// Returns the block of a load whose layout is regular: in `out`, an input or a staged tile.
    #[inline(always)]
    pub(super) unsafe fn load(
        &mut self,
        id: ValueId,
        access: AccessId,
        layout: Layout,
        block: Range<usize>,
        out: *mut u8,
    ) -> *const u8 {
        let size = self.program.kernel[id].dtype.size();
        if let Some(address) = self.run_start(access, layout, &block) {
            let elements = self.slots[id.index()].origin.wrapping_offset(address * size as isize);
            return self.borrow(elements, block.len(), size);
        }
        if let Some(block) = self.staging.as_ref().and_then(|own| own.block(access)) {
            return block;
        }
        let start = Coordinates::from_slice(&self.start);
        // SAFETY: the caller vouches for the block.
        unsafe { self.gather(id, access, &start, block, out) }
    }

    /// The elements of the line that has these coordinates and starts at `first`, for a load whose lines repeat.
    #[inline(always)]
    pub(super) unsafe fn repeated_line(
        &mut self,
        id: ValueId,
        access: AccessId,
        at: &[usize],
        first: usize,
    ) -> *const u8 {
        let (line, len) =
            (address_at(&at[..self.lines.axis], &self.sizes.strides[access]), self.lines.length);
        let bytes = len * self.program.kernel[id].dtype.size();
        let (known, buffer) = &mut self.gathering(id).line;
        if known.replace(line) != Some(line) {
            let (out, start) = (grow(buffer, bytes), coordinates_of(first, &self.sizes.extents));
            // SAFETY: the caller vouches for the line, and there is room for it.
            self.slots[id.index()].block =
                unsafe { self.gather(id, access, &start, first..first + len, out) };
        }
        self.slots[id.index()].block
    }

    #[inline(always)]
    fn gathering(&mut self, id: ValueId) -> &mut Gathering {
        if self.gathering.is_empty() {
            self.gathering.resize_with(self.slots.len(), Gathering::default);
        }
        &mut self.gathering[id.index()]
    }

    /// Gathers these positions of a load, of which the first has the coordinates `start`, and returns where
    /// they are: in `out`, or in the input.
    #[inline(always)]
    unsafe fn gather(
        &mut self,
        id: ValueId,
        access: AccessId,
        start: &[usize],
        positions: Range<usize>,
        out: *mut u8,
    ) -> *const u8 {
        let (sizes, size) = (self.sizes, self.program.kernel[id].dtype.size());
        let (strides, period) = (&sizes.strides[access], self.lines.period);
        let has_runs = period == 1 && matches!(strides.row_stride(), 0 | 1);
        // SAFETY: the caller vouches for the positions.
        unsafe {
            if has_runs || sizes.count < PATTERN_POSITIONS * period {
                let walk =
                    Walk { sizes, strides, start, len: positions.len(), terms: SmallVec::new() };
                return by_size!(size, gather(&walk, None, self.slots[id.index()].origin, out));
            }
            let line = address_at(&start[..self.lines.axis], strides);
            self.gather_lines(id, access, positions, (line, self.column(start)), out);
        }
        out
    }

    /// The first of the positions is at `column` in the `line` with that address.
    #[inline(always)]
    unsafe fn gather_lines(
        &mut self,
        id: ValueId,
        access: AccessId,
        mut positions: Range<usize>,
        (mut line, mut column): (i64, usize),
        mut out: *mut u8,
    ) {
        let (sizes, lines, program) = (self.sizes, self.lines, self.program);
        let (strides, size) = (&sizes.strides[access], program.kernel[id].dtype.size());
        let origin = self.slots[id.index()].origin;
        let pattern = self
            .gathering(id)
            .pattern
            .get_or_insert_with(|| lines.pattern(program.isa, sizes, strides, size));
        let mut at = Coordinates::new();
        loop {
            let len = positions.len().min(lines.length - column);
            // SAFETY: the caller vouches for the positions.
            unsafe {
                pattern.gather(
                    origin.wrapping_offset(line as isize * size as isize),
                    column,
                    out,
                    len,
                )
            };
            (positions.start, out) = (positions.start + len, out.wrapping_add(len * size));
            if positions.is_empty() {
                return;
            }
            at.resize(sizes.extents.len(), 0);
            locate(positions.start, &sizes.extents, &mut at);
            (line, column) = (address_at(&at[..lines.axis], strides), 0);
        }
    }

    /// Returns `elements`, to be read in place. A large launch also prefetches those that follow.
    #[inline(always)]
    pub(super) fn borrow(&self, elements: *const u8, len: usize, size: usize) -> *const u8 {
        if self.traffic.is_large {
            let distance = AHEAD_BYTES.max(self.traffic.lookahead * size);
            streaming::prefetch(elements.wrapping_add(distance), len * size);
        }
        elements
    }

    /// The block's first address, if its elements are one run.
    #[inline(always)]
    fn run_start(&self, access: AccessId, layout: Layout, block: &Range<usize>) -> Option<isize> {
        let strides = &self.sizes.strides[access];
        match layout {
            Layout::Contiguous => Some(strides.offset as isize + block.start as isize),
            Layout::Runs if self.column(&self.start) + block.len() <= self.lines.length => {
                Some(address_at(&self.start, strides) as isize)
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) unsafe fn store(&self, block: Range<usize>) {
        let (program, sizes, len) = (self.program, self.sizes, block.len());
        let streams = self.traffic.writing == Writing::Streamed;
        for &LiveStore { index, value, layout } in &self.steps.stores {
            let (Store { access, guard, .. }, size) =
                (program.stores[index], program.kernel[value].dtype.size());
            let (from, base) = (self.slots[value.index()].block, self.destinations[index]);
            let start = self.run_start(access, layout, &block);
            // SAFETY: a stored value has a block or is at its destination already, and the output covers
            // the block.
            unsafe {
                match start.map(|start| base.wrapping_offset(start * size as isize)) {
                    Some(to) if streams => streaming::store(from, to, len * size),
                    Some(to) if from == to => {}
                    Some(to) => to.copy_from_nonoverlapping(from, len * size),
                    None if layout == Layout::Irregular => {
                        let base =
                            self.bindings.outputs[program.first_output + index].host_address();
                        let (walk, guard) =
                            (self.walk(access, len), guard.map(|id| self.block(id, len)));
                        by_size!(size, scatter(&walk, guard, from, base, streams));
                    }
                    None => {
                        let (strides, start) = (&sizes.strides[access], &self.start);
                        let walk = Walk { sizes, strides, start, len, terms: SmallVec::new() };
                        by_size!(size, scatter(&walk, None, from, base, streams));
                    }
                }
            }
        }
    }
}
