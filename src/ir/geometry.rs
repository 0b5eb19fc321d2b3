//! The sizes of one launch.

#[derive(Debug, Default)]
pub struct Geometry {
    pub extents: Vec<usize>,
    /// How many positions the kernel visits.
    pub count: usize,
    /// One for each of the kernel's accesses.
    pub placements: Vec<Placement>,
    /// What the kernel's definitions refer to by number: divisors, lengths and tags.
    pub constants: Vec<u64>,
    /// No position, address, coordinate or constant is farther from zero.
    pub span: u64,
}

/// The numbers that an [`Access`](super::Access) leaves open.
#[derive(Debug)]
pub struct Placement {
    pub offset: i64,
    pub axis_strides: Vec<i64>,
    pub term_strides: Vec<i64>,
}

impl Geometry {
    pub fn last_axis(&self) -> usize {
        self.extents.len() - 1
    }

    /// The extent of the fastest axis.
    pub fn row_length(&self) -> usize {
        self.extents[self.last_axis()]
    }
}

impl Placement {
    pub fn row_stride(&self) -> i64 {
        self.axis_strides[self.axis_strides.len() - 1]
    }

    /// The axis along which its elements are neighbours, if the kernel's rows cut across that.
    pub fn crosswise_axis(&self) -> Option<usize> {
        let fastest = self.axis_strides.iter().rposition(|stride| stride.unsigned_abs() == 1);
        fastest.filter(|_| self.row_stride().unsigned_abs() > 1)
    }
}
