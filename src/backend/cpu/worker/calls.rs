//! Calls a routine on a block, once for each rectangle of lines in it.

use std::ops::Range;
use std::ptr;

use ndexpr_simd::reduce::BUSY_BYTES;

use super::super::jit::{Entry, Extent, GROUP_BYTES};
use super::super::steps::{Call, Operand};
use super::super::walk::{Coordinates, address_at, coordinates_of, locate};
use super::{AHEAD_BYTES, Worker};
use crate::ir::AccessId;

/// Whole lines of one plane, or part of one line.
struct Rectangle<'a> {
    first: usize,
    /// The coordinates of the first position, if the routine follows lines.
    corner: &'a Coordinates,
    /// The positions of the block that come before it.
    skipped: usize,
    width: usize,
    lines: usize,
}

impl Worker<'_> {
    /// Adds the terms of the program's sum at the first of these positions to `states`, as
    /// `ReduceLoops::run_packed` would. Returns how many positions that was, which may be none.
    pub unsafe fn accumulate(
        &mut self,
        positions: Range<usize>,
        (states, bytes): (*mut u8, usize),
    ) -> usize {
        let Some(call) = self.steps.accumulation.as_ref().filter(|_| bytes == BUSY_BYTES) else {
            return 0;
        };
        let width = positions.len() * call.size / GROUP_BYTES * GROUP_BYTES / call.size;
        let mut corner = Coordinates::new();
        if call.follows_lines {
            corner = coordinates_of(positions.start, &self.sizes.extents);
        }
        if width == 0 || call.follows_lines && self.column(&corner) + width > self.lines.length {
            return 0;
        }
        (self.tile_start, self.tile_width) = (positions.start, width);
        let rectangle =
            Rectangle { first: positions.start, corner: &corner, skipped: 0, width, lines: 1 };
        // SAFETY: the caller vouches for the positions and the states.
        unsafe { self.call_on(call, &rectangle, states) };
        width
    }

    #[inline(always)]
    pub(super) unsafe fn call(&mut self, call: &Call, block: Range<usize>) {
        let (mut corner, mut first) = (Coordinates::new(), block.start);
        if call.follows_lines {
            corner.extend_from_slice(&self.start);
        }
        loop {
            let (width, lines) = match call.follows_lines {
                true => self.sides(&corner, block.end - first),
                false => (block.len(), 1),
            };
            let rectangle =
                Rectangle { first, corner: &corner, skipped: first - block.start, width, lines };
            // SAFETY: the rectangle is part of the block.
            unsafe { self.call_on(call, &rectangle, ptr::null_mut()) };
            first += width * lines;
            if first == block.end {
                break;
            }
            locate(first, &self.sizes.extents, &mut corner);
        }
    }

    /// The width and the lines of the rectangle from this corner on, if so many positions are `left`.
    #[inline(always)]
    fn sides(&self, corner: &[usize], left: usize) -> (usize, usize) {
        let (length, column) = (self.lines.length, self.column(corner));
        match self.lines.axis.checked_sub(1) {
            Some(axis) if column == 0 && left > length => {
                (length, (left / length).min(self.sizes.extents[axis] - corner[axis]))
            }
            _ => (left.min(length - column), 1),
        }
    }

    #[inline(always)]
    unsafe fn call_on(&mut self, call: &Call, rectangle: &Rectangle<'_>, states: *mut u8) {
        let frame = self.scratch.wrapping_add(self.program.frame_start).cast::<Entry>();
        // With other steps between its calls, a routine must prefetch the whole of its next block.
        let ahead = self.traffic.lookahead.max(if self.steps.body.len() > 1 {
            self.steps.block_len
        } else {
            0
        });
        let extent = Extent {
            line_bytes: rectangle.width * call.size,
            lines: rectangle.lines,
            ahead_bytes: AHEAD_BYTES.max(ahead * call.size),
        };
        // SAFETY: the frame has room for the entries, which cover the rectangle.
        unsafe {
            for (index, &operand) in call.operands.iter().enumerate() {
                frame.add(index).write(self.entry(operand, call.size, rectangle, states));
            }
            self.steps.code.as_ref().expect("it has the routines").run(call.routine, frame, extent);
        }
    }

    #[inline(always)]
    unsafe fn entry(
        &mut self,
        operand: Operand,
        size: usize,
        rectangle: &Rectangle<'_>,
        states: *mut u8,
    ) -> Entry {
        let &Rectangle { first, corner, skipped, width, .. } = rectangle;
        let entry = |origin: *const u8, [address, step]: [i64; 2]| {
            let [address, step] = [address, step].map(|count| count.wrapping_mul(size as i64));
            [origin.wrapping_offset(address as isize).expose_provenance() as u64, step as u64]
        };
        let (sizes, lines) = (self.sizes, self.lines);
        let strided = |access: AccessId| match &sizes.strides[access] {
            strides if strides.is_contiguous => [strides.offset + first as i64, width as i64],
            strides => [address_at(corner, strides), lines.step(strides)],
        };
        match operand {
            Operand::Uniform(id) => self.slots[id.index()].element,
            Operand::Block(id) => {
                entry(self.slots[id.index()].block, [skipped as i64, width as i64])
            }
            Operand::Given(index) => {
                let given = &self.buffers.given[index];
                let lines = given.lines(self.index_in_tile(first), width, self.tile_width);
                entry(given.start, lines.map(|count| count as i64))
            }
            Operand::Load { id, access } => entry(self.slots[id.index()].origin, strided(access)),
            Operand::Repeated { id, access } => {
                let column = self.column(corner);
                // SAFETY: the line is one of the launch's.
                entry(
                    unsafe { self.repeated_line(id, access, corner, first - column) },
                    [column as i64, 0],
                )
            }
            Operand::Computed { id, place } => {
                let block = self.address_of(place, first - skipped, size);
                self.slots[id.index()].block = block;
                entry(block, [skipped as i64, width as i64])
            }
            Operand::States => entry(states, [0, 0]),
            Operand::Store(index) => {
                entry(self.destinations[index], strided(self.program.stores[index].access))
            }
        }
    }
}
