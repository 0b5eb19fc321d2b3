//! Finds or computes the parts of a matmul's operands that one tile needs, and multiplies them.

use std::ops::Range;

use ndexpr_simd::Isa;
use ndexpr_simd::matmul::{GemmCall, Matrix};
use ndexpr_simd::streaming::CACHE_LINE;

use super::super::scratch::with_scratch;
use super::super::tile::Tile;
use super::super::walk::address_at;
use super::super::walk::pieces;
use super::multiply::Multiplier;
use super::prologue::Prologue;
use crate::backend::Bindings;
use crate::ir::{AccessId, Kernel, LaunchSizes, Matmul, MatmulOperand, Strides};
use crate::schedule::Order;

/// A kernel's matmul, ready to run.
pub struct CpuMatmul {
    pub matmul: Matmul,
    multiplier: Multiplier,
    prologues: [Option<Prologue>; 2],
}

pub struct Operands<'a> {
    program: &'a CpuMatmul,
    sizes: &'a LaunchSizes,
    bindings: &'a Bindings,
    order: Order,
    /// The axis along which a tile may take several matrices.
    pub batch_axis: usize,
}

impl CpuMatmul {
    /// `None` if the kernel has no matmul.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let (id, matmul) = kernel.matmul()?;
        let prologue = |own: MatmulOperand| own.computed().map(|root| Prologue::new(kernel, root));
        let multiplier = Multiplier::new(Isa::best(), matmul.dtype, kernel[id].dtype);
        Some(Self { matmul, multiplier, prologues: matmul.operands().map(prologue) })
    }
}

impl<'a> Operands<'a> {
    pub fn new(
        program: &'a CpuMatmul,
        (sizes, bindings): (&'a LaunchSizes, &'a Bindings),
        order: Order,
    ) -> Self {
        let batch_axis = program.matmul.row_axis.saturating_sub(1);
        Self { program, sizes, bindings, order, batch_axis }
    }

    /// The matrix that `access` addresses along two `axes`, starting at this corner.
    pub fn matrix(
        &self,
        corner: &[usize],
        base: *mut u8,
        size: usize,
        access: AccessId,
        axes: [usize; 2],
    ) -> Matrix {
        let strides = &self.sizes.strides[access];
        let first = base.wrapping_offset(address_at(corner, strides) as isize * size as isize);
        let along = |axis: usize| strides.axis_strides[axis] as isize;
        Matrix { first, strides: axes.map(along), next: along(self.batch_axis) }
    }

    /// Sets a tile's sums to those of these terms.
    ///
    /// # Safety
    /// The bindings cover the launch, and the tile is within it. No one else uses the sums.
    pub unsafe fn multiply(&self, tile: &Tile, terms: Range<usize>, sums: Matrix) {
        let (CpuMatmul { multiplier, prologues, .. }, size) = (self.program, self.element_size());
        // Nothing reads the matrix that stands for a computed operand.
        let [left, right] =
            [0, 1].map(|side| self.stored(side, &tile.corner, terms.start).unwrap_or(sums));
        let (&Tile { batch, rows, columns, .. }, step) = (tile, self.order.step);
        let (depth, adds) = (terms.len(), false);
        let call = GemmCall { batch, rows, columns, depth, left, right, sums, adds, step };
        // SAFETY: the caller's promise.
        unsafe {
            if let [None, None] = prologues {
                return multiplier.run(self.oriented(call));
            }
            let mut corner = tile.corner.clone();
            for index in 0..batch {
                let call = self.oriented(call.nth(index, [size, multiplier.sum_size()]));
                multiplier.with_runs(call, |call| {
                    self.multiply_panels(&corner, terms.start, self.oriented(call));
                });
                corner[self.batch_axis] += 1;
            }
        }
    }

    fn element_size(&self) -> usize {
        self.program.matmul.dtype.size()
    }

    /// The call as the multiplier takes it, or the other way round.
    fn oriented(&self, call: GemmCall) -> GemmCall {
        if self.order.is_transposed { call.transposed() } else { call }
    }

    /// The axes of the rows and columns of the operand on this side.
    fn axes(&self, side: usize) -> [usize; 2] {
        let depth_axis = self.sizes.extents.len();
        [[self.program.matmul.row_axis, depth_axis], [depth_axis, self.sizes.last_axis()]][side]
    }

    /// The operand on this side, from a corner and a term on, unless a prologue computes it.
    fn stored(&self, side: usize, corner: &[usize], term: usize) -> Option<Matrix> {
        let (own, size) = (self.program.matmul.operands()[side].stored()?, self.element_size());
        let base = self.bindings.inputs[own.slot.index()].host_address();
        let [row, column] = [[0, term], [term, 0]][side];
        let matrix = self.matrix(corner, base, size, own.access, self.axes(side));
        Some(matrix.starting_at(row, column, size))
    }

    /// Makes a call for one matrix that starts at a corner and a term, and whose computed operands are still to come.
    /// Each panel of those is multiplied while it is in the cache.
    unsafe fn multiply_panels(&self, corner: &[usize], first_term: usize, call: GemmCall) {
        let (CpuMatmul { matmul, multiplier, prologues }, size) =
            (self.program, self.element_size());
        let (step, lines) = (call.step.min(call.depth), [call.rows, call.columns]);
        let most = [0, 1].map(|side| match prologues[side] {
            Some(_) => self.order.panel_lines(side, lines[side], step * size),
            None => lines[side],
        });
        let bytes = [0, 1].map(|side| {
            let panel = (most[side] * step * size).next_multiple_of(CACHE_LINE);
            if prologues[side].is_some() { panel } else { 0 }
        });
        let spans = |all, most| pieces(0..all, most).map(|own| (own.start, own.len()));
        // SAFETY: the scratch has room for a panel of each prologue, and the caller vouches for the rest.
        with_scratch(bytes[0] + bytes[1], |scratch| unsafe {
            let mut at = corner.to_vec();
            at.push(0);
            for (term, depth) in spans(call.depth, step) {
                at[corner.len()] = first_term + term;
                for (column, columns) in spans(call.columns, most[1]) {
                    at[self.sizes.last_axis()] = corner[self.sizes.last_axis()] + column;
                    let right = (self.panel(1, &at, [depth, columns], scratch.add(bytes[0])))
                        .unwrap_or(call.right.starting_at(term, column, size));
                    for (row, rows) in spans(call.rows, most[0]) {
                        at[matmul.row_axis] = corner[matmul.row_axis] + row;
                        let left = (self.panel(0, &at, [rows, depth], scratch))
                            .unwrap_or(call.left.starting_at(row, term, size));
                        let sums = call.sums.starting_at(row, column, multiplier.sum_size());
                        let adds = term > 0;
                        let own =
                            GemmCall { rows, columns, depth, left, right, sums, adds, ..call };
                        multiplier.run(self.oriented(own));
                    }
                }
            }
        });
    }

    /// Computes a panel of this shape into `out`, if the side has a prologue. The corner ends in its first term.
    unsafe fn panel(
        &self,
        side: usize,
        corner: &[usize],
        mut shape: [usize; 2],
        out: *mut u8,
    ) -> Option<Matrix> {
        let (prologue, mut axes) = (self.program.prologues[side].as_ref()?, self.axes(side));
        // The panel lies as the prologue's inputs do.
        let is_transposed = self.order.is_deep[side] == (side == 1);
        if is_transposed {
            axes.reverse();
            shape.reverse();
        }
        let strides = self.sizes.strides.iter().map(|own| {
            let along = axes.map(|axis| own.axis_strides.get(axis).copied().unwrap_or(0));
            Strides::new(address_at(corner, own), along.into(), own.term_strides.clone(), &shape)
        });
        let sizes = LaunchSizes {
            extents: shape.into(),
            count: shape[0] * shape[1],
            strides: strides.collect(),
            constants: self.sizes.constants.clone(),
            ..*self.sizes
        };
        // SAFETY: the caller's promise.
        unsafe { prologue.run((&sizes, self.bindings), out) };
        let panel = Matrix::packed(out, shape);
        Some(if is_transposed { panel.transposed() } else { panel })
    }
}
