//! Finds the cells that launches work on. A launch knows only addresses, so the arrays' shapes are inferred from their
//! strides. A wrong guess is safe, since a view that doesn't fit its shape has no domain.

use std::ops::Range;

use smallvec::SmallVec;

use super::views::{Touched, View};
use super::{Candidate, PerAxis};
use crate::ir::{DType, Definition};

/// A load may lie this far from the cell that is computed. Arrays may differ by twice that, as padding makes them.
const MAX_SHIFT: usize = 8;
const MAX_SPACING: usize = 4;

#[derive(Clone)]
pub struct Mesh {
    pub rank: usize,
    pub extents: PerAxis<usize>,
    /// For each block. Its first element is at the mesh's first cell.
    pub shapes: Vec<BlockShape>,
}

#[derive(Clone, Copy)]
pub struct BlockShape {
    pub pitches: PerAxis<usize>,
    /// The block has at least so many elements.
    pub end: usize,
    /// A coarse array has an element at every so many cells.
    pub spacings: PerAxis<usize>,
}

/// A box of cells, or every so many of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Domain {
    pub starts: PerAxis<usize>,
    pub counts: PerAxis<usize>,
    pub steps: PerAxis<usize>,
    /// The axis of the kernel that runs along each of the mesh's. One of them may cover several.
    pub kernel_axes: PerAxis<Option<usize>>,
}

impl Mesh {
    /// The mesh of the first launch's first output, and of the arrays of about its shape.
    pub fn of(launches: &[Candidate<'_>]) -> Option<Self> {
        let first = *launches.first()?.outputs.first()?;
        let ranks = launches.iter().flat_map(|own| &own.views.stores).map(|own| own.axes.len());
        let rank = ranks.filter(|rank| (1..=3).contains(rank)).max()?;
        let count = launches.iter().flat_map(|own| own.inputs.iter().chain(own.outputs)).max()? + 1;
        let (mut ends, mut found) = (vec![1; count], vec![None::<PerAxis<usize>>; count]);
        let (mut types, mut is_reshaped) = (vec![None; count], vec![false; count]);
        for ((block, dtype), view) in launches.iter().flat_map(views_by_block) {
            // A view that skips rows has multiples of its array's pitches. Any others are those of the next array
            // to get the block from the pool.
            let both = [found[block], pitches(view, rank)].into_iter().flatten();
            let least = both.clone().min();
            let fits = |own: PerAxis<usize>| {
                least.is_some_and(|least| (0..3).all(|axis| own[axis].is_multiple_of(least[axis])))
            };
            is_reshaped[block] |=
                *types[block].get_or_insert(dtype) != dtype || !both.clone().all(fits);
            if !is_reshaped[block] {
                (ends[block], found[block]) = (view.end().max(ends[block]), least);
            }
        }
        let usual = found[first].or_else(|| found.iter().find_map(|&own| own))?;
        let mut shapes = Vec::from_iter(ends.into_iter().zip(found).map(|(end, own)| {
            let pitches = if rank == 1 { [end, end, 1] } else { own.unwrap_or(usual) };
            BlockShape { pitches, end, spacings: [1; 3] }
        }));
        let own = shapes[first].extents();
        let is_near = |other: &PerAxis<usize>| {
            (0..3).all(|axis| other[axis].abs_diff(own[axis]) <= 2 * MAX_SHIFT)
        };
        let near = shapes.iter().map(BlockShape::extents).filter(is_near);
        let extents =
            near.fold(own, |most, other| [0, 1, 2].map(|axis| most[axis].max(other[axis])));
        for shape in &mut shapes {
            let spacing = |axis: usize| (extents[axis] - 1).checked_div(shape.extents()[axis] - 1);
            shape.spacings = [0, 1, 2].map(|axis| {
                spacing(axis).filter(|own| (2..=MAX_SPACING).contains(own)).unwrap_or(1)
            });
        }
        Some(Self { rank, extents, shapes })
    }

    pub fn centre(&self) -> PerAxis<usize> {
        self.extents.map(|extent| extent / 2)
    }

    /// The cells that a view of a block takes, if they are a domain of the mesh.
    pub fn domain(&self, block: usize, view: &View) -> Option<Domain> {
        let (BlockShape { pitches, spacings, end }, extents) =
            (self.shapes[block], self.shapes[block].extents());
        if view.end() > end || (0..3).any(|axis| extents[axis] > self.extents[axis]) {
            return None;
        }
        let starts = [0, 1, 2].map(|axis| view.first / pitches[axis] % extents[axis]);
        let mut domain = Domain { starts, counts: [1; 3], steps: [1; 3], kernel_axes: [None; 3] };
        for own in &view.axes {
            let first = (0..3).find(|&axis| extents[axis] > 1 && pitches[axis] <= own.stride)?;
            let step =
                own.stride.is_multiple_of(pitches[first]).then(|| own.stride / pitches[first])?;
            let (mut outward, mut left) =
                ((0..=first).rev().filter(|&axis| extents[axis] > 1), own.extent);
            while left > 1 {
                let axis = outward.next().filter(|&axis| domain.kernel_axes[axis].is_none())?;
                let count = match starts[axis] + (left - 1) * step < extents[axis] {
                    true => left,
                    false if (starts[axis], step, left % extents[axis]) == (0, 1, 0) => {
                        extents[axis]
                    }
                    false => return None,
                };
                (domain.counts[axis], domain.steps[axis]) = (count, step);
                (domain.kernel_axes[axis], left) = (Some(own.axis), left / count);
            }
        }
        for (axis, spacing) in spacings.into_iter().enumerate() {
            domain.starts[axis] *= spacing;
            domain.steps[axis] *= if domain.counts[axis] > 1 { spacing } else { 1 };
        }
        Some(domain)
    }

    /// The small shift that takes each cell of one domain to its counterpart in another.
    pub fn shift(&self, from: &Domain, to: &Domain) -> Option<PerAxis<isize>> {
        let shift = [0, 1, 2].map(|axis| {
            let extent = self.extents[axis] as isize;
            let ahead = (to.starts[axis] as isize - from.starts[axis] as isize).rem_euclid(extent);
            if 2 * ahead > extent { ahead - extent } else { ahead }
        });
        let is_small = shift.iter().all(|own| own.unsigned_abs() <= MAX_SHIFT);
        (is_small && Domain { starts: to.starts, ..*from } == *to).then_some(shift)
    }
}

impl BlockShape {
    pub fn extents(&self) -> PerAxis<usize> {
        let [slice, row, _] = self.pitches;
        [self.end.div_ceil(slice), slice / row, row]
    }
}

impl Domain {
    /// The cells from its first to its last, along an axis.
    pub fn span(&self, axis: usize) -> Range<usize> {
        self.starts[axis]..self.starts[axis] + (self.counts[axis] - 1) * self.steps[axis] + 1
    }

    /// An axis along which a cell lies before the domain or after it.
    pub fn misses(&self, cell: PerAxis<usize>) -> Option<usize> {
        (0..3).find(|&axis| !self.span(axis).contains(&cell[axis]))
    }

    pub fn covers(&self, other: &Self) -> bool {
        (0..3).all(|axis| {
            let (own, its, step) = (self.span(axis), other.span(axis), self.steps[axis]);
            own.start <= its.start
                && its.end <= own.end
                && (step == 1 || (own.start, step) == (its.start, other.steps[axis]))
        })
    }
}

fn views_by_block<'a>(launch: &Candidate<'a>) -> impl Iterator<Item = ((usize, DType), &'a View)> {
    let Candidate { kernel, views, inputs, outputs, .. } = *launch;
    let loads = views.regions.iter().flat_map(|own| own.loads.entries());
    let loads = loads.filter_map(|(id, touched)| match (&kernel[id].definition, touched) {
        (Definition::Load { slot, .. }, Touched::View(view)) => {
            Some(((inputs[slot.index()], kernel[id].dtype), view))
        }
        _ => None,
    });
    loads.chain(outputs.iter().copied().zip(kernel.store_types()).zip(&views.stores))
}

/// The pitches of an array of this rank, if the view takes neighbouring elements, or as many steps along each axis.
fn pitches(view: &View, rank: usize) -> Option<PerAxis<usize>> {
    let strides = SmallVec::<[_; 3]>::from_iter(view.axes.iter().map(|own| own.stride));
    let divides =
        |pair: &[usize]| pair[1] > 0 && pair[0] > pair[1] && pair[0].is_multiple_of(pair[1]);
    if strides.len() != rank || !strides.windows(2).all(divides) {
        return None;
    }
    Some(match strides[..] {
        [slice, row, step] => [slice / step, row / step, 1],
        [slice, step] => [slice / step, slice / step, 1],
        _ => [1; 3],
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::LaunchViews;
    use super::*;
    use crate::ir::{Access, KernelBuilder, LaunchSizes, Store};

    #[test]
    fn a_block_gains_no_length_by_holding_narrower_elements_later() {
        let copies =
            [(DType::F64, vec![10, 20]), (DType::F32, vec![400])].map(|(dtype, extents)| {
                let mut builder = KernelBuilder::default();
                let (slot, access) = (builder.input(dtype), builder.access(Access::Dense));
                let value = builder.define(dtype, Definition::Load { slot, access, guard: None });
                let access = builder.access(Access::Dense);
                builder.store(Store { value, access, guard: None });
                let kernel = Arc::new(builder.finish(extents.len(), extents.len()));
                let mut sizes = LaunchSizes { extents, ..LaunchSizes::default() };
                sizes.strides = kernel.accesses.iter().map(|_| sizes.row_major(0)).collect();
                (LaunchViews::of(&kernel, &sizes).unwrap(), kernel, sizes)
            });
        let [first, second] = (copies.each_ref()).map(|(views, kernel, sizes)| Candidate {
            kernel,
            sizes,
            views,
            inputs: &[0],
            outputs: &[1],
        });
        let mesh = Mesh::of(&[first, second]).unwrap();
        assert_eq!((mesh.extents, mesh.shapes[0].end), ([10, 1, 20], 200));
    }
}
