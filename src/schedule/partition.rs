//! How the CPU divides element-wise work.
//!
//! A roll, a pad or a join has indices and guards that change only at a few coordinates. Cutting each axis
//! there gives *regions*, in each of which they are constant, so that the loads and stores are plain views.
//! A matrix that is rolled along both axes has four regions.

use std::ops::Range;

use super::Tiles;
use crate::ir::{Access, Definition, IdVec, Kernel, LaunchSizes, StrideClass, Strides, ValueId};

const MAX_REGIONS: usize = 64;
/// Starting a region takes about as long as this many positions do without regions.
const POSITIONS_PER_REGION: usize = 64;

pub enum Partition {
    Whole,
    Tiles(Tiles),
    /// Each is a launch of its own.
    Regions(Vec<Region>),
}

pub struct Region {
    /// It has none of the axes along which the region is one position long.
    pub sizes: LaunchSizes,
    /// For each axis of the whole launch, the region's coordinates, and its positions for each of those.
    sides: Vec<(Range<usize>, usize)>,
}

impl Partition {
    pub fn choose(kernel: &Kernel, sizes: &LaunchSizes) -> Self {
        let tiles = Tiles::for_cpu(kernel, sizes).map(Self::Tiles);
        let all = kernel.values().map(|(id, _)| id);
        tiles.or_else(|| regions(kernel, sizes, all).map(Self::Regions)).unwrap_or(Self::Whole)
    }
}

/// For each value, whether it is the same at all the positions of a region.
pub fn uniform_in_regions(kernel: &Kernel) -> Vec<bool> {
    kernel.invariants_with(Access::ignores_axes, |id| is_constant_in_regions(kernel, id))
}

/// Whether a value is an index or a guard that depends on one coordinate and nothing else.
fn is_constant_in_regions(kernel: &Kernel, id: ValueId) -> bool {
    let (Definition::Quotient { access, .. } | Definition::Within { access, .. }) =
        kernel[id].definition
    else {
        return false;
    };
    matches!(&kernel.accesses[access], Access::Strided { axes, terms }
        if terms.is_empty() && axes.iter().filter(|&&own| own != StrideClass::Zero).count() == 1)
}

/// The regions for computing the `needed` values, or `None` if those need none, or too many.
pub fn regions(
    kernel: &Kernel,
    sizes: &LaunchSizes,
    needed: impl Iterator<Item = ValueId>,
) -> Option<Vec<Region>> {
    let most = MAX_REGIONS.min(sizes.count / POSITIONS_PER_REGION).max(1);
    let all = region_ranges(kernel, sizes, needed).filter(|all| all.len() <= most)?;
    Some(all.iter().map(|ranges| Region::new(sizes, ranges)).collect())
}

/// The coordinates of each region, however small the launch is.
pub(super) fn region_ranges(
    kernel: &Kernel,
    sizes: &LaunchSizes,
    needed: impl Iterator<Item = ValueId>,
) -> Option<Vec<Vec<Range<usize>>>> {
    let mut values =
        needed.filter(|&id| is_constant_in_regions(kernel, id)).map(|id| &kernel[id]).peekable();
    values.peek()?;
    let mut cuts = Vec::from_iter(sizes.extents.iter().map(|&extent| vec![0, extent]));
    for value in values {
        let strides = &sizes.strides[value.definition.access()?];
        let Some(axis) = strides.axis_strides.iter().position(|&stride| stride != 0) else {
            continue;
        };
        let address = |at: usize| {
            i128::from(strides.offset) + at as i128 * i128::from(strides.axis_strides[axis])
        };
        // It rises or falls with the coordinate, and changes wherever the value does.
        let level = |at: usize| match value.definition {
            Definition::Quotient { divisor, .. } => {
                address(at).div_euclid(sizes.constants[divisor].into())
            }
            Definition::Within { length, .. } => {
                i128::from(address(at) >= 0)
                    + i128::from(address(at) >= sizes.constants[length].into())
            }
            _ => unreachable!("no other value is constant in regions"),
        };
        let (mut first, extent) = (0, sizes.extents[axis]);
        for _ in 0..MAX_REGIONS {
            first = end_of_level(first..extent, level);
            cuts[axis].push(first);
            if first == extent {
                break;
            }
        }
    }
    for own in &mut cuts {
        own.sort_unstable();
        own.dedup();
    }
    let count = cuts.iter().try_fold(1_usize, |count, own| count.checked_mul(own.len() - 1))?;
    (count <= MAX_REGIONS).then(|| {
        let region = |mut number: usize| {
            let ranges = cuts.iter().map(|own| {
                let index = number % (own.len() - 1);
                number /= own.len() - 1;
                own[index]..own[index + 1]
            });
            Vec::from_iter(ranges)
        };
        (0..count).map(region).collect()
    })
}

/// The first coordinate whose level differs from that of the range's start, or else the range's end.
fn end_of_level(Range { start, mut end }: Range<usize>, level: impl Fn(usize) -> i128) -> usize {
    let (own, mut alike) = (level(start), start);
    while alike + 1 < end {
        let middle = alike.midpoint(end);
        *if level(middle) == own { &mut alike } else { &mut end } = middle;
    }
    end
}

impl Region {
    fn new(whole: &LaunchSizes, ranges: &[Range<usize>]) -> Self {
        let count_from = |axis: usize| ranges[axis..].iter().map(Range::len).product();
        let sides = ranges.iter().cloned().zip((1..).map(count_from)).collect();
        let (constants, count) = (whole.constants.clone(), count_from(0));
        let sizes = LaunchSizes {
            extents: Vec::new(),
            strides: IdVec::default(),
            constants,
            count,
            ..*whole
        };
        let mut region = Self { sizes, sides };
        region.sizes.extents = region.axes().into_iter().map(|axis| ranges[axis].len()).collect();
        region.sizes.strides = whole.strides.iter().map(|own| region.restrict(own)).collect();
        region
    }

    fn axes(&self) -> Vec<usize> {
        let mut axes =
            Vec::from_iter((0..self.sides.len()).filter(|&axis| self.sides[axis].0.len() > 1));
        axes.resize(axes.len().max(1), 0);
        axes
    }

    /// The strides of the region that give the addresses of these, which are the whole launch's.
    pub fn restrict(&self, whole: &Strides) -> Strides {
        let shift = |offset: i64, ((range, _), &stride): (&(Range<usize>, _), _)| {
            offset.wrapping_add((range.start as i64).wrapping_mul(stride))
        };
        let offset = self.sides.iter().zip(&whole.axis_strides).fold(whole.offset, shift);
        let kept = self.axes().into_iter().map(|axis| whole.axis_strides[axis]).collect();
        Strides::new(offset, kept, whole.term_strides.clone(), &self.sizes.extents)
    }

    /// How many of its positions come before the one that has these coordinates in the whole launch.
    #[inline]
    pub fn count_before(&self, at: &[usize]) -> usize {
        let mut count = 0;
        for ((range, pitch), &at) in self.sides.iter().zip(at) {
            count += (at.min(range.end).saturating_sub(range.start)) * pitch;
            if !range.contains(&at) {
                break;
            }
        }
        count
    }
}
