//! How the CPU divides an element-wise launch.
//!
//! A roll, a pad or a join has indices and guards that change only at a few coordinates. Cutting each axis
//! there gives *regions*, in each of which they are constant, so that the loads and stores are plain views.
//! A matrix that is rolled along both axes has four regions.

use std::ops::Range;

use super::Tiles;
use crate::ir::{Access, Definition, Kernel, LaunchSizes, StrideClass, Strides, ValueId};

const MAX_REGIONS: usize = 64;
/// Starting a region takes about as long as this many positions do without regions.
const POSITIONS_PER_REGION: usize = 64;

pub enum Partition {
    Whole,
    Tiles(Tiles),
    /// Each is a launch of its own.
    Regions(Vec<LaunchSizes>),
}

impl Partition {
    pub fn choose(kernel: &Kernel, sizes: &LaunchSizes) -> Self {
        let tiles = Tiles::for_cpu(kernel, sizes).map(Self::Tiles);
        tiles.or_else(|| regions(kernel, sizes).map(Self::Regions)).unwrap_or(Self::Whole)
    }
}

/// Whether a value is an index or a guard that depends on one coordinate and nothing else.
pub fn is_constant_in_regions(kernel: &Kernel, id: ValueId) -> bool {
    let (Definition::Quotient { access, .. } | Definition::Within { access, .. }) =
        kernel[id].definition
    else {
        return false;
    };
    matches!(&kernel.accesses[access], Access::Strided { axes, terms }
        if terms.is_empty() && axes.iter().filter(|&&own| own != StrideClass::Zero).count() == 1)
}

fn regions(kernel: &Kernel, sizes: &LaunchSizes) -> Option<Vec<LaunchSizes>> {
    let mut values =
        kernel.values().filter(|&(id, _)| is_constant_in_regions(kernel, id)).peekable();
    values.peek()?;
    let mut cuts = Vec::from_iter(sizes.extents.iter().map(|&extent| vec![0, extent]));
    for (_, value) in values {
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
    (count <= MAX_REGIONS.min(sizes.count / POSITIONS_PER_REGION).max(1)).then(|| {
        let region = |mut number: usize| {
            let ranges = cuts.iter().map(|own| {
                let index = number % (own.len() - 1);
                number /= own.len() - 1;
                own[index]..own[index + 1]
            });
            restricted(sizes, &Vec::from_iter(ranges))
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

/// The launch of these ranges, without the axes that have one position left.
fn restricted(sizes: &LaunchSizes, ranges: &[Range<usize>]) -> LaunchSizes {
    let shifted = |strides: &Strides| {
        let steps = ranges.iter().zip(&strides.axis_strides);
        let shift = |offset: i64, (range, &stride): (&Range<usize>, _)| {
            offset.wrapping_add((range.start as i64).wrapping_mul(stride))
        };
        Strides { offset: steps.fold(strides.offset, shift), ..strides.clone() }
    };
    let (extents, strides) =
        (ranges.iter().map(Range::len).collect(), sizes.strides.iter().map(shifted).collect());
    let mut axes = Vec::from_iter((0..ranges.len()).filter(|&axis| ranges[axis].len() > 1));
    axes.resize(axes.len().max(1), 0);
    LaunchSizes { extents, strides, constants: sizes.constants.clone(), ..*sizes }.over(&axes)
}
