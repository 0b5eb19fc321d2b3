//! The loads and stores of an element-wise launch as plain views, region by region.

use std::ops::Range;

use super::super::partition::region_ranges;
use crate::ir::{
    AccessId, DType, Definition, IdVec, Kernel, LaunchSizes, Op, ValueId, address_bounds,
};

/// The elements that an access takes.
#[derive(Clone)]
pub struct View {
    pub first: usize,
    /// The kernel's axes along which there are several.
    pub axes: Vec<ViewAxis>,
}

#[derive(Clone, Copy)]
pub struct ViewAxis {
    pub axis: usize,
    pub extent: usize,
    pub stride: usize,
}

#[derive(Clone)]
pub enum Touched {
    /// The guard is false.
    Nothing,
    View(View),
    /// The addresses fall, or follow no one set of strides.
    Other,
}

pub struct LaunchViews {
    /// For each store, over the whole launch. It starts at the launch's first position.
    pub stores: Vec<View>,
    pub regions: Vec<RegionViews>,
}

pub struct RegionViews {
    pub stores: Vec<Option<View>>,
    /// A value that is no load touches nothing.
    pub loads: IdVec<ValueId, Touched>,
    pub guards: Vec<(ValueId, bool)>,
}

/// Whether a launch reads some array at several shifts, or pads one for a launch that will.
pub fn is_stencil(kernel: &Kernel, sizes: &LaunchSizes) -> bool {
    let loads =
        Vec::from_iter(kernel.loads().map(|(slot, own)| (slot, &sizes.strides[own].axis_strides)));
    let is_guarded = |own: &Definition| matches!(own, Definition::Load { guard: Some(_), .. });
    (1..loads.len()).any(|index| loads[..index].contains(&loads[index]))
        || kernel.values().any(|(_, own)| is_guarded(&own.definition))
}

impl LaunchViews {
    /// `None` unless each store is a plain view.
    pub fn of(kernel: &Kernel, sizes: &LaunchSizes) -> Option<Self> {
        let whole = Vec::from_iter(sizes.extents.iter().map(|&extent| 0..extent));
        let ranges = region_ranges(kernel, sizes, kernel.values().map(|(id, _)| id));
        let ranges = ranges.unwrap_or_else(|| vec![whole]);
        let views = |ranges: &Vec<_>| Region::new(kernel, sizes, ranges).views();
        let regions: Vec<_> = ranges.iter().map(views).collect::<Option<_>>()?;

        // A guard may stop a store short along some axes.
        let store = |index: usize| {
            let made = ranges.iter().zip(&regions).filter(|(_, own)| own.stores[index].is_some());
            let end = |axis: usize| Some(0..made.clone().map(|(own, _)| own[axis].end).max()?);
            let bounds: Vec<_> = (0..kernel.rank).map(end).collect::<Option<_>>()?;
            let count = |ranges: &[Range<usize>]| ranges.iter().map(Range::len).product::<usize>();
            let is_filled = made.map(|(own, _)| count(own)).sum::<usize>() == count(&bounds);
            Region::new(kernel, sizes, &bounds)
                .view(kernel.stores[index].access)
                .filter(|_| is_filled)
        };
        Some(Self { stores: (0..kernel.stores.len()).map(store).collect::<Option<_>>()?, regions })
    }
}

impl View {
    /// The address after its last.
    pub fn end(&self) -> usize {
        self.first + self.axes.iter().map(|own| (own.extent - 1) * own.stride).sum::<usize>() + 1
    }
}

struct Region<'a> {
    kernel: &'a Kernel,
    sizes: &'a LaunchSizes,
    ranges: &'a [Range<usize>],
    /// The indices and guards that are the same at all its positions.
    known: IdVec<ValueId, Option<i128>>,
}

impl<'a> Region<'a> {
    fn new(kernel: &'a Kernel, sizes: &'a LaunchSizes, ranges: &'a [Range<usize>]) -> Self {
        let mut region = Self { kernel, sizes, ranges, known: IdVec::default() };
        for (_, value) in kernel.values() {
            let known = region.constant(&value.definition);
            region.known.push(known);
        }
        region
    }

    fn constant(&self, definition: &Definition) -> Option<i128> {
        match *definition {
            Definition::Quotient { access, divisor } => {
                let divisor = i128::from(self.sizes.constants[divisor]);
                let [least, greatest] = self.bounds(access)?.map(|own| own.div_euclid(divisor));
                (least == greatest && least >= 0).then_some(least)
            }
            Definition::Within { access, length } => {
                let ([least, greatest], length) =
                    (self.bounds(access)?, self.sizes.constants[length].into());
                let is_inside = least >= 0 && greatest < length;
                (is_inside || greatest < 0 || least >= length).then_some(is_inside.into())
            }
            Definition::Apply { op: Op::And, ref operands } => {
                match [0, 1].map(|index| self.known[operands[index]]) {
                    [Some(0), _] | [_, Some(0)] => Some(0),
                    [first, second] => Some(first? & second?),
                }
            }
            _ => None,
        }
    }

    /// The address at the first position.
    fn first(&self, access: AccessId) -> Option<i128> {
        let strides = &self.sizes.strides[access];
        let terms = self.kernel.accesses[access].terms().iter().map(|&id| self.known[id]);
        let starts = self.ranges.iter().map(|own| Some(own.start as i128));
        let products = terms.zip(&strides.term_strides).chain(starts.zip(&strides.axis_strides));
        let sum: Option<i128> = products.map(|(at, &stride)| Some(at? * i128::from(stride))).sum();
        Some(sum? + i128::from(strides.offset))
    }

    fn bounds(&self, access: AccessId) -> Option<[i128; 2]> {
        let axes = self.ranges.iter().zip(&self.sizes.strides[access].axis_strides);
        Some(address_bounds(
            self.first(access)?,
            axes.map(|(range, &stride)| (range.len(), stride.into())),
        ))
    }

    fn view(&self, access: AccessId) -> Option<View> {
        let long = (0..self.ranges.len()).filter(|&axis| self.ranges[axis].len() > 1);
        let axes = long.map(|axis| {
            let stride = self.sizes.strides[access].axis_strides[axis].try_into().ok()?;
            Some(ViewAxis { axis, extent: self.ranges[axis].len(), stride })
        });
        Some(View {
            first: self.first(access)?.try_into().ok()?,
            axes: axes.collect::<Option<_>>()?,
        })
    }

    fn touched(&self, access: AccessId, guard: Option<ValueId>) -> Touched {
        match guard.map_or(Some(1), |id| self.known[id]) {
            Some(0) => Touched::Nothing,
            is_made => {
                is_made.and_then(|_| self.view(access)).map_or(Touched::Other, Touched::View)
            }
        }
    }

    fn views(&self) -> Option<RegionViews> {
        let stores =
            self.kernel.stores.iter().map(|own| match self.touched(own.access, own.guard) {
                Touched::Nothing => Some(None),
                Touched::View(view) => Some(Some(view)),
                Touched::Other => None,
            });
        let loads = self.kernel.values().map(|(_, value)| match value.definition {
            Definition::Load { access, guard, .. } => self.touched(access, guard),
            _ => Touched::Nothing,
        });
        let guards = self.known.entries().filter(|&(id, _)| self.kernel[id].dtype == DType::Bool);
        let guards = guards.filter_map(|(id, &known)| Some((id, known? != 0))).collect();
        Some(RegionViews { stores: stores.collect::<Option<_>>()?, loads: loads.collect(), guards })
    }
}
