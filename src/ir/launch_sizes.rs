//! The sizes of one launch.

use super::{AccessId, ConstantId, IdVec};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchSizes {
    pub extents: Vec<usize>,
    /// How many positions the kernel visits.
    pub count: usize,
    /// How many positions each reduction runs over, or else 1.
    pub reduce_length: usize,
    /// How many terms a matmul sums, or else 0.
    pub depth: usize,
    /// One for each of the kernel's accesses.
    pub strides: IdVec<AccessId, Strides>,
    /// What the kernel's definitions refer to by number: divisors, lengths and tags.
    pub constants: IdVec<ConstantId, u64>,
    /// A bound on the magnitude of every position, address, coordinate and constant.
    pub span: u64,
}

/// The numbers that an [`Access`](super::Access) leaves open.
#[derive(Clone, Debug, PartialEq)]
pub struct Strides {
    pub offset: i64,
    pub axis_strides: Vec<i64>,
    pub term_strides: Vec<i64>,
    /// Whether, terms aside, each position's address is one past the last one's.
    pub is_contiguous: bool,
}

impl LaunchSizes {
    pub fn last_axis(&self) -> usize {
        self.extents.len() - 1
    }

    /// The positions from one step along `axis` to the next.
    pub fn count_after(&self, axis: usize) -> usize {
        self.extents[axis + 1..].iter().product()
    }

    /// The extent of the fastest axis.
    pub fn row_length(&self) -> usize {
        self.extents[self.last_axis()]
    }

    /// How many results each reduction has.
    pub fn row_count(&self) -> usize {
        self.count / self.reduce_length
    }

    /// The strides that number the positions in order, from `first` on.
    pub fn row_major(&self, first: usize) -> Strides {
        let steps = (0..self.extents.len()).map(|axis| self.count_after(axis) as i64).collect();
        Strides::new(first as i64, steps, Vec::new(), &self.extents)
    }

    /// The sizes of the same launch over only these axes, in this order.
    pub fn over(&self, axes: &[usize]) -> Self {
        let extents = Vec::from_iter(axes.iter().map(|&axis| self.extents[axis]));
        let strides = self.strides.iter().map(|strides| {
            let chosen = axes.iter().map(|&axis| strides.axis_strides[axis]).collect();
            Strides::new(strides.offset, chosen, strides.term_strides.clone(), &extents)
        });
        let (strides, count) = (strides.collect(), extents.iter().product());
        Self { extents, count, strides, constants: self.constants.clone(), ..*self }
    }
}

impl Strides {
    pub fn new(
        offset: i64,
        axis_strides: Vec<i64>,
        term_strides: Vec<i64>,
        extents: &[usize],
    ) -> Self {
        let widen = |span: i64, (&stride, &extent): (&i64, &usize)| {
            (stride == span || extent == 1).then(|| span * extent as i64)
        };
        let is_contiguous = axis_strides.iter().zip(extents).rev().try_fold(1, widen).is_some()
            && axis_strides.last() == Some(&1)
            && axis_strides.len() == extents.len();
        Self { offset, axis_strides, term_strides, is_contiguous }
    }

    pub fn row_stride(&self) -> i64 {
        self.axis_strides[self.axis_strides.len() - 1]
    }

    /// The axis along which elements are adjacent in memory, if the kernel's rows cut across it, as
    /// they do in a transposed array.
    pub fn crosswise_axis(&self) -> Option<usize> {
        self.contiguous_axis().filter(|_| self.row_stride().unsigned_abs() > 1)
    }

    pub fn contiguous_axis(&self) -> Option<usize> {
        self.axis_strides.iter().rposition(|stride| stride.unsigned_abs() == 1)
    }
}

/// The least address and the greatest in a box, given its `first` and each axis's extent and stride.
pub fn address_bounds(first: i128, axes: impl Iterator<Item = (usize, i128)>) -> [i128; 2] {
    axes.fold([first; 2], |[least, greatest], (extent, stride)| {
        let reach = (extent as i128 - 1) * stride;
        [least + reach.min(0), greatest + reach.max(0)]
    })
}
