//! The sizes of one launch.

use smallvec::SmallVec;

use super::{Access, Kernel, Stride};

/// The extent of each axis of a kernel, and the stride of each of its accesses along each axis.
#[derive(Debug)]
pub struct Geometry {
    pub extents: SmallVec<[usize; 4]>,
    strides: SmallVec<[usize; 16]>,
}

impl Geometry {
    /// The geometry of `kernel` over operands that are packed along the axes they don't broadcast.
    #[inline(always)]
    pub fn packed(kernel: &Kernel, extents: SmallVec<[usize; 4]>) -> Self {
        let mut strides = SmallVec::from_buf([0; 16]);
        strides.resize(kernel.accesses.len() * kernel.rank, 0);
        for (access, strides) in kernel.accesses.iter().zip(strides.chunks_mut(kernel.rank)) {
            let mut step = 1;
            for axis in (0..kernel.rank).rev() {
                if !matches!(access, Access::Strided(classes) if classes[axis] == Stride::Zero) {
                    strides[axis] = step;
                    step *= extents[axis];
                }
            }
        }
        Self { extents, strides }
    }

    /// How many positions the kernel visits.
    pub fn count(&self) -> usize {
        self.extents.iter().product()
    }

    /// The extent of the fastest axis.
    pub fn row_length(&self) -> usize {
        self.extents[self.extents.len() - 1]
    }

    pub fn strides(&self, access: usize) -> &[usize] {
        &self.strides[access * self.extents.len()..][..self.extents.len()]
    }

    /// One more than the largest position or address. A packed operand has no more addresses than
    /// the kernel has positions.
    pub fn span(&self) -> usize {
        self.count()
    }
}
