//! Finds the parts of a matmul's operands that one tile needs, and multiplies them.

use std::ops::Range;

use ndexpr_simd::matmul::{GemmCall, Matrix};

use super::super::tile::Tile;
use super::super::walk::address_at;
use super::Multiplier;
use crate::backend::Bindings;
use crate::ir::{AccessId, LaunchSizes, Matmul, MatmulOperand, StoredOperand};
use crate::schedule::Order;

pub struct Operands<'a> {
    multiplier: &'a Multiplier,
    matmul: Matmul,
    sizes: &'a LaunchSizes,
    bindings: &'a Bindings,
    order: Order,
    /// The axis along which a tile may take several matrices.
    pub batch_axis: usize,
}

impl<'a> Operands<'a> {
    pub fn new(
        multiplier: &'a Multiplier,
        matmul: Matmul,
        (sizes, bindings): (&'a LaunchSizes, &'a Bindings),
        order: Order,
    ) -> Self {
        Self {
            multiplier,
            matmul,
            sizes,
            bindings,
            order,
            batch_axis: matmul.row_axis.saturating_sub(1),
        }
    }

    /// The matrix that `access` addresses along two `axes`, starting at the tile's corner.
    pub fn matrix(
        &self,
        tile: &Tile,
        base: *mut u8,
        size: usize,
        access: AccessId,
        axes: [usize; 2],
    ) -> Matrix {
        let strides = &self.sizes.strides[access];
        let first =
            base.wrapping_offset(address_at(&tile.corner, strides) as isize * size as isize);
        let along = |axis: usize| strides.axis_strides[axis] as isize;
        Matrix { first, strides: axes.map(along), next: along(self.batch_axis) }
    }

    /// Sets a tile's sums to those of these terms.
    ///
    /// # Safety
    /// The bindings cover the launch, and the tile is within it. No one else uses the sums.
    pub unsafe fn multiply(&self, tile: &Tile, terms: Range<usize>, sums: Matrix) {
        let Matmul { left, right, dtype, row_axis, .. } = self.matmul;
        let (size, depth_axis) = (dtype.size(), self.sizes.extents.len());
        let operand = |operand: MatmulOperand, axes, [row, column]: [usize; 2]| {
            let StoredOperand { slot, access } =
                operand.stored().expect("the CPU has no prologues");
            let base = self.bindings.inputs[slot.index()].host_address();
            self.matrix(tile, base, size, access, axes).starting_at(row, column, size)
        };
        let left = operand(left, [row_axis, depth_axis], [0, terms.start]);
        let right = operand(right, [depth_axis, self.sizes.last_axis()], [terms.start, 0]);
        let (&Tile { batch, rows, columns, .. }, Order { is_transposed, step, .. }) =
            (tile, self.order);
        let call = GemmCall {
            batch,
            rows,
            columns,
            depth: terms.len(),
            left,
            right,
            sums,
            adds: false,
            step,
        };
        // SAFETY: the caller's promise.
        unsafe { self.multiplier.run(if is_transposed { call.transposed() } else { call }) };
    }
}
