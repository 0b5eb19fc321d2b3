//! How the memory accesses of a kernel that reduces lie along its rows.

use crate::ir::{Definition, Kernel, LaunchSizes, ReducePasses, Strides};

/// Along a shorter axis, the rest of a cache line is read before it is evicted.
const MIN_CROSSWISE_EXTENT: usize = 32;

/// The store for each position if there is one, and then the loads that move along the rows.
pub(super) struct Streams<'a> {
    kept_rank: usize,
    extents: &'a [usize],
    strides: Vec<&'a Strides>,
    /// The accesses that can move in packets: they have no guard, and no term that changes along a run.
    plain: Vec<&'a Strides>,
}

impl<'a> Streams<'a> {
    pub fn of(kernel: &Kernel, sizes: &'a LaunchSizes) -> Self {
        let loads = kernel.values().filter_map(|(_, value)| match value.definition {
            Definition::Load { access, guard, .. } => Some((access, guard.is_none())),
            _ => None,
        });
        let store = kernel.stores.first().map(|store| (store.access, true));
        let (kept_rank, passes) = (kernel.kept_rank, ReducePasses::of(kernel));
        let mut streams =
            Self { kept_rank, extents: &sizes.extents, strides: Vec::new(), plain: Vec::new() };
        for (access, is_unguarded) in store.into_iter().chain(loads) {
            let strides = &sizes.strides[access];
            if strides.axis_strides[kept_rank..].iter().any(|&stride| stride != 0) {
                streams.strides.push(strides);
                let is_fixed = |&id| passes.is_per_row(id) && strides.row_stride() == 1;
                if is_unguarded && kernel.accesses[access].terms().iter().all(is_fixed) {
                    streams.plain.push(strides);
                }
            }
        }
        streams
    }

    /// How many different elements an access reaches.
    fn reach(&self, strides: &Strides) -> usize {
        if !strides.term_strides.is_empty() {
            return self.extents.iter().product();
        }
        let moving =
            self.extents.iter().zip(&strides.axis_strides).filter(|(_, stride)| **stride != 0);
        moving.map(|(extent, _)| extent).product()
    }

    /// The first of the accesses that reach the most elements.
    fn lead(&self) -> Option<&Strides> {
        self.strides.iter().copied().rev().max_by_key(|strides| self.reach(strides))
    }

    /// Whether neighbours in memory belong to neighbouring rows, and not to one row.
    pub fn are_outer(&self) -> bool {
        self.lead().is_some_and(|lead| {
            let [kept_stride, reduced_stride] =
                [lead.axis_strides[self.kept_rank - 1], lead.row_stride()].map(i64::unsigned_abs);
            kept_stride != 0 && (reduced_stride == 0 || kept_stride < reduced_stride)
        })
    }

    /// Whether each element is read many times, so that arithmetic is the bound and not memory.
    pub fn are_reread(&self) -> bool {
        self.lead()
            .is_none_or(|lead| self.reach(lead) <= self.extents.iter().product::<usize>() / 8)
    }

    /// Whether rows share most of their elements, as sliding windows do.
    pub fn overlap(&self) -> bool {
        self.lead().is_some_and(|lead| {
            let sides = self.extents.iter().zip(&lead.axis_strides);
            let span =
                sides.map(|(&extent, stride)| (extent - 1) as f64 * stride.unsigned_abs() as f64);
            2.0 * span.sum::<f64>() < self.reach(lead) as f64
                && lead.axis_strides[self.kept_rank - 1] != 0
                && lead.row_stride() != 0
        })
    }

    /// The axis along which some access is contiguous, if that access cuts across the axis that the
    /// reduction follows and is read only once, as a transposed array beside a plain one is.
    pub fn crosswise_axis(&self, is_outer: bool) -> Option<usize> {
        let fastest = if is_outer { self.kept_rank } else { self.extents.len() } - 1;
        let is_long = |axis: usize| self.extents[axis] >= MIN_CROSSWISE_EXTENT;
        let crosses = |strides: &&&Strides| {
            strides.axis_strides[fastest].unsigned_abs() > 1
                && self.reach(strides) == self.extents.iter().product()
        };
        let mut crossing = self.strides.iter().filter(crosses);
        let axis = crossing.find_map(|strides| strides.contiguous_axis())?;
        (is_long(axis) && is_long(fastest)).then_some(axis)
    }

    pub fn count(&self) -> usize {
        self.strides.len()
    }

    pub fn any_steps_along(&self, axis: usize) -> bool {
        self.plain.iter().any(|strides| strides.axis_strides[axis] == 1)
    }

    pub fn any_ignores(&self, axis: usize) -> bool {
        self.strides.iter().any(|strides| strides.axis_strides[axis] == 0)
    }

    /// The widest packets along `axis`, up to `most`, that are aligned wherever they are used.
    pub fn packet_width(&self, axis: usize, most: usize) -> usize {
        let packed = self.plain.iter().filter(|strides| strides.axis_strides[axis] == 1);
        let starts = packed.flat_map(|Strides { offset, axis_strides, term_strides, .. }| {
            let others = axis_strides[..axis].iter().chain(&axis_strides[axis + 1..]);
            others.chain(term_strides).chain([offset])
        });
        let bits = starts.fold(self.extents[axis] | most, |bits, &start| bits | start as usize);
        // Anything between would be one more kernel to compile.
        if bits.is_multiple_of(most) { most } else { 1 }
    }
}
