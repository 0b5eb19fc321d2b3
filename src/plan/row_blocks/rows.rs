//! How rows lie in a buffer, and among the positions of a launch.
//!
//! A buffer is seen as `[outer, rows, inner]`, so its *rows* may be any axis of its array, or several in a run.

use super::super::draft::DraftSizes;
use super::super::symbolic::Int;
use super::super::{BufferRef, Launch};
use super::bounds::Positions;
use crate::ir::{AccessId, Definition, ValueId};

/// A load, a store, or the reading of a matmul's operand.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub buffer: BufferRef,
    pub access: AccessId,
    guard: Option<ValueId>,
}

/// The axes of a launch that number the rows.
pub struct RowAxes {
    /// The slowest first.
    pub axes: Vec<usize>,
    /// How many steps along the last of them make one row.
    pub steps: Int,
}

impl Launch<DraftSizes> {
    pub(super) fn transfers(&self) -> impl Iterator<Item = Transfer> {
        let kernel = &self.kernel;
        let operands = kernel.matmul().into_iter().flat_map(|(_, own)| own.stored_operands());
        let operands = operands.map(|own| (self.loads[own.slot], own.access, None));
        let loads = kernel.values().filter_map(|(_, value)| match value.definition {
            Definition::Load { slot, access, guard } => Some((self.loads[slot], access, guard)),
            _ => None,
        });
        let stores = kernel.stores.iter().chain(&kernel.row_stores).zip(&self.stores);
        let stores = stores.map(|(own, &buffer)| (buffer, own.access, own.guard));
        loads.chain(operands).chain(stores).map(|(buffer, access, guard)| Transfer {
            buffer,
            access,
            guard,
        })
    }

    /// The stride and extent of each axis of an access. A matmul's operand has one more, along its sums.
    pub(super) fn axes_of(&self, access: AccessId) -> impl Iterator<Item = (Int, Int)> {
        let extents = self.sizes.extents.iter().chain([&self.sizes.depth]);
        self.sizes.strides[access].axis_strides.iter().copied().zip(extents.copied())
    }

    /// The kept axes along which an access goes through all the `rows` of a buffer, each of `inner` elements.
    pub(super) fn row_axes(&self, access: AccessId, rows: usize, inner: Int) -> Option<RowAxes> {
        let (mut axes, mut reach) = (Vec::new(), inner * rows);
        while reach > inner && reach % inner == 0 {
            let mut kept = self.axes_of(access).take(self.kernel.kept_rank).enumerate();
            let (axis, (stride, _)) =
                kept.find(|&(_, (stride, extent))| extent > 1 && stride * extent == reach)?;
            axes.push(axis);
            reach = stride;
        }
        (inner % reach == 0 && !axes.is_empty()).then(|| RowAxes { axes, steps: inner / reach })
    }

    /// The `inner` of a buffer, if the positions of each row keep to that row of the buffer.
    pub(super) fn inner_of(
        &self,
        transfer: Transfer,
        RowAxes { axes, steps }: &RowAxes,
        rows: usize,
    ) -> Option<Int> {
        let (sizes, strides) = (&self.sizes, &self.sizes.strides[transfer.access]);
        let stride = |axis: usize| strides.axis_strides[axis];
        let step = stride(*axes.last()?);
        let is_run =
            axes.windows(2).all(|pair| stride(pair[0]) == stride(pair[1]) * sizes.extents[pair[1]]);
        if step <= 0 || !is_run {
            return None;
        }
        let period = step * *steps * rows;
        let is_inner = |axis: Option<usize>, stride: Int| {
            !axis.is_some_and(|own| axes.contains(&own)) && stride % period != 0
        };
        let [least, greatest] =
            Positions::of(self, transfer.guard).reach(transfer.access, is_inner)?;
        let (_, offset) = split_offset(strides.offset, period);
        (offset + least >= 0 && offset + greatest < step).then_some(step * *steps)
    }
}

impl RowAxes {
    /// The rows in one step along each axis but the last.
    pub fn periods(&self, sizes: &DraftSizes) -> impl Iterator<Item = usize> {
        (1..self.axes.len()).map(|first| {
            let steps: Int = self.axes[first..].iter().map(|&axis| sizes.extents[axis]).product();
            (steps / self.steps).fixed() as usize
        })
    }
}

/// The index along `outer` that an offset stands for, if each has `period` elements, and what is left. That is
/// negative where a row is padded.
pub fn split_offset(offset: Int, period: Int) -> (Int, Int) {
    let outer = (offset + period / 2) / period;
    (outer, offset - outer * period)
}
