//! Which bytes an access touches, for each *slice* of a launch: the positions that share their first coordinate.

use std::ops::Range;

use smallvec::SmallVec;

use crate::backend::Handle;
use crate::ir::{LaunchSizes, Strides, address_bounds};

/// It may cover more than is touched, but never less.
#[derive(Clone, Copy)]
pub struct Footprint {
    pub block: Handle,
    pub is_written: bool,
    /// The size of the elements.
    pub size: usize,
    /// The first slice's bytes within the block, and how far each further slice's lie past those.
    pub start: i128,
    pub end: i128,
    pub step: i128,
}

/// A load or a store that a launch makes.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    pub block: Handle,
    pub is_written: bool,
    /// The size of the elements.
    pub size: usize,
    pub strides: &'a Strides,
    /// What its terms add to the address, unless they differ from one position to another.
    pub shift: Option<isize>,
}

impl Touch<'_> {
    /// The address at the first position, if the shift is known.
    pub fn first(&self) -> Option<i128> {
        Some(self.strides.offset.wrapping_add(self.shift? as i64).into())
    }
}

impl Footprint {
    pub fn new(touch: Touch<'_>, sizes: &LaunchSizes) -> Self {
        let Touch { block, is_written, size, strides, .. } = touch;
        let bytes = |[start, end, step]: [i128; 3]| {
            let [start, end, step] = [start, end, step].map(|own| own * size as i128);
            Self { block, is_written, size, start, end, step }
        };
        let Some(first) = touch.first() else { return bytes([0, i128::from(sizes.span) + 1, 0]) };
        // If the slices go backwards, each is taken to touch all that any does.
        let step = strides.axis_strides[0].max(0);
        let axes = sizes.extents.iter().zip(&strides.axis_strides).skip(usize::from(step > 0));
        let [start, last] =
            address_bounds(first, axes.map(|(&extent, &stride)| (extent, stride.into())));
        bytes([start, last + 1, step.into()])
    }

    /// Takes in another if that lies near it, as the loads of a stencil do. Returns whether it has.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let is_near = (self.block, self.is_written, self.step)
            == (other.block, other.is_written, other.step)
            && self.start.max(other.start) - self.end.min(other.end) <= 2 * self.step;
        if is_near {
            (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
        }
        is_near
    }

    /// The bytes from the first that these slices touch to the last.
    pub fn bytes_of(&self, slices: &Range<usize>) -> Range<i128> {
        match slices.is_empty() {
            true => 0..0,
            false => {
                self.start + slices.start as i128 * self.step
                    ..self.end + (slices.end as i128 - 1) * self.step
            }
        }
    }

    /// Those of the `slices` that touch any of these `bytes`.
    pub fn touching(&self, bytes: Range<i128>, slices: &Range<usize>) -> Range<usize> {
        let own = self.bytes_of(slices);
        if bytes.start.max(own.start) >= bytes.end.min(own.end) {
            return slices.end..slices.end;
        } else if self.step == 0 {
            return slices.clone();
        }
        let [first, end] = [bytes.start - self.end, bytes.end - self.start - 1].map(|own| {
            (own.div_euclid(self.step) + 1).clamp(slices.start as i128, slices.end as i128) as usize
        });
        first..end
    }
}

/// The bytes that some work has yet to touch: for each run of them, its block, and whether it will be written.
#[derive(Default)]
pub struct Unfinished(SmallVec<[(Handle, bool, Range<i128>); 16]>);

impl Unfinished {
    pub fn add(&mut self, footprints: &[Footprint], slices: &Range<usize>) {
        for own in footprints.iter().filter(|_| !slices.is_empty()) {
            let bytes = own.bytes_of(slices);
            let mut alike =
                self.0.iter_mut().filter(|run| (run.0, run.1) == (own.block, own.is_written));
            match alike.find(|(.., run)| run.start <= bytes.end && bytes.start <= run.end) {
                Some((.., run)) => *run = run.start.min(bytes.start)..run.end.max(bytes.end),
                None => self.0.push((own.block, own.is_written, bytes)),
            }
        }
    }

    /// Narrows the `slices` of later work until none conflicts with this. `pick` chooses between those before a
    /// conflict and those after it.
    pub fn narrow(
        &self,
        footprints: &[Footprint],
        mut slices: Range<usize>,
        pick: impl Fn(Range<usize>, Range<usize>) -> Range<usize>,
    ) -> Range<usize> {
        for own in footprints {
            for (.., run) in
                self.0.iter().filter(|run| run.0 == own.block && (run.1 || own.is_written))
            {
                let blocked = own.touching(run.clone(), &slices);
                if !blocked.is_empty() {
                    slices = pick(slices.start..blocked.start, blocked.end..slices.end);
                }
            }
        }
        slices
    }
}
