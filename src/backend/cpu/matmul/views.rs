//! Copies a panel of a prologue's view, one rectangle at a time.
//!
//! Padded windows have several quotients and guards in each address, which would take far longer to compute than the
//! elements take to move. But those values change seldom. In a rectangle where none of them does, the view is a
//! strided matrix, or a single number.

use std::ptr;

use ndexpr_simd::by_size;
use ndexpr_simd::matmul::{Matrix, copy};

use super::super::coordinates::region_of;
use super::super::walk::advance;
use crate::backend::Bindings;
use crate::ir::{AccessId, Definition, IdVec, Kernel, LaunchSizes, Op, ReducePasses, ValueId};

/// What a load gives where its guard is false. It is as wide as any element.
static ZERO: u128 = 0;
static MASKS: [bool; 2] = [false, true];

/// What a value is within a rectangle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// An address or a quotient, which is affine there.
    Integer,
    /// It is constant there.
    Mask,
    /// A load, a number, or a mask's choice between them.
    Elements,
    /// It must be computed at each position.
    Other,
}

impl Role {
    pub fn of_each(kernel: &Kernel) -> IdVec<ValueId, Self> {
        let mut roles = IdVec::<ValueId, Self>::default();
        for (id, value) in kernel.values() {
            let operands = Vec::from_iter(kernel.operands(id).iter().map(|&own| roles[own]));
            let are_known = operands.iter().all(|own| matches!(own, Self::Integer | Self::Mask));
            roles.push(match (&value.definition, &operands[..]) {
                (Definition::Index { .. } | Definition::Quotient { .. }, _) if are_known => {
                    Self::Integer
                }
                (Definition::Within { .. }, _) if are_known => Self::Mask,
                (Definition::Apply { op: Op::And, .. }, [Self::Mask, Self::Mask]) => Self::Mask,
                (Definition::Load { .. } | Definition::Number { .. }, _) if are_known => {
                    Self::Elements
                }
                (
                    Definition::Apply { op: Op::Select, .. },
                    [Self::Mask, Self::Elements, Self::Elements],
                ) => Self::Elements,
                _ => Self::Other,
            });
        }
        roles
    }
}

/// A value of a prologue that is a mask or elements.
pub struct ViewCopier {
    root: ValueId,
    /// The integers and masks that it reads, operands first.
    addressing: Vec<ValueId>,
}

/// An integer within a rectangle: what it is at the corner, and what it gains down and across.
#[derive(Clone, Copy, Default)]
struct Ramp {
    first: i64,
    steps: [i64; 2],
}

struct Rectangle<'a> {
    kernel: &'a Kernel,
    sizes: &'a LaunchSizes,
    bindings: &'a Bindings,
    corner: [usize; 2],
    sides: [usize; 2],
    integers: IdVec<ValueId, Ramp>,
}

impl ViewCopier {
    pub fn new(kernel: &Kernel, roles: &IdVec<ValueId, Role>, root: ValueId) -> Self {
        let mut addressing = ReducePasses::of(kernel).recipe(&[root], |_| false).computed;
        addressing.retain(|&id| roles[id] != Role::Elements);
        Self { root, addressing }
    }

    /// Copies the panel whose two axes `sizes` has, into `out`.
    ///
    /// # Safety
    /// The inputs cover the panel, and `out` has room for it.
    pub unsafe fn copy(
        &self,
        kernel: &Kernel,
        (sizes, bindings): (&LaunchSizes, &Bindings),
        out: *mut u8,
    ) {
        let (corner, sides) = ([0; 2], [sizes.extents[0], sizes.extents[1]]);
        let (out, size) = (Matrix::packed(out, sides), kernel[self.root].dtype.size());
        let integers = kernel.values().map(|_| Ramp::default()).collect();
        let mut own = Rectangle { kernel, sizes, bindings, corner, sides, integers };
        let mut waiting = vec![(corner, sides)];
        while let Some((corner @ [top, left], sides @ [height, width])) = waiting.pop() {
            (own.corner, own.sides) = (corner, sides);
            self.addressing.iter().for_each(|&id| own.integers[id] = own.evaluate(id));
            let (from, to) = (own.elements(self.root), out.starting_at(top, left, size));
            // SAFETY: a load's guard holds throughout the rectangle, which is within the panel.
            unsafe { by_size!(size, copy(from, to, own.sides)) };
            // What lies beside it goes first, while those rows are in the cache.
            let [rows, columns] = own.sides;
            if rows < height {
                waiting.push(([top + rows, left], [height - rows, width]));
            }
            if columns < width {
                waiting.push(([top, left + columns], [rows, width - columns]));
            }
        }
    }
}

impl Rectangle<'_> {
    /// An integer or a mask. The rectangle shrinks towards its corner until a quotient or a mask is constant in it.
    fn evaluate(&mut self, id: ValueId) -> Ramp {
        let first = match self.kernel[id].definition {
            Definition::Index { access } => return self.address(access),
            Definition::Quotient { access, divisor } => {
                let (address, divisor) =
                    (self.address(access), self.sizes.constants[divisor] as i64);
                let rest = address.first.rem_euclid(divisor);
                self.shrink(address, [rest, divisor - 1 - rest].map(i64::unsigned_abs));
                address.first.div_euclid(divisor)
            }
            Definition::Within { access, length } => {
                let (address, end) = (self.address(access), self.sizes.constants[length] as i64);
                let (first, last) = region_of(address.first, end).into_inner();
                self.shrink(address, [first, last].map(|bound| bound.abs_diff(address.first)));
                (0..end).contains(&address.first).into()
            }
            Definition::Apply { ref operands, .. } => {
                operands.iter().all(|&own| self.is_true(own)).into()
            }
            _ => unreachable!("no other value is an integer or a mask"),
        };
        Ramp { first, steps: [0; 2] }
    }

    /// Shrinks until the address falls and rises from its corner by no more than `room`. Rows stay as long as they can.
    fn shrink(&mut self, address: Ramp, mut room: [u64; 2]) {
        for (side, step) in self.sides.iter_mut().zip(address.steps).rev() {
            let (room, step) = (&mut room[usize::from(step > 0)], step.unsigned_abs());
            if step.saturating_mul(*side as u64 - 1) > *room {
                *side = (*room / step) as usize + 1;
            }
            *room -= step * (*side as u64 - 1);
        }
    }

    fn address(&self, access: AccessId) -> Ramp {
        let strides = &self.sizes.strides[access];
        let mut steps = [strides.axis_strides[0], strides.axis_strides[1]];
        let along = |first, axis: usize| advance(first, self.corner[axis] as i64, steps[axis]);
        let mut first = (0..2).fold(strides.offset, along);
        for (&id, &stride) in self.kernel.accesses[access].terms().iter().zip(&strides.term_strides)
        {
            let term = self.integers[id];
            first = advance(first, term.first, stride);
            steps = [0, 1].map(|axis| advance(steps[axis], term.steps[axis], stride));
        }
        Ramp { first, steps }
    }

    fn is_true(&self, mask: ValueId) -> bool {
        self.integers[mask].first != 0
    }

    /// Where a value's elements lie. They are only read.
    fn elements(&self, id: ValueId) -> Matrix {
        let single = |at: *const u8| Matrix { first: at.cast_mut(), strides: [0; 2], next: 0 };
        match self.kernel[id].definition {
            Definition::Number { slot } => {
                single(ptr::from_ref(&self.bindings.numbers[slot.index()].bits).cast())
            }
            Definition::Load { guard: Some(guard), .. } if !self.is_true(guard) => {
                single(ptr::from_ref(&ZERO).cast())
            }
            Definition::Load { slot, access, .. } => {
                let Ramp { first, steps } = self.address(access);
                let bytes = first as isize * self.kernel[id].dtype.size() as isize;
                let first =
                    self.bindings.inputs[slot.index()].host_address().wrapping_offset(bytes);
                Matrix { first, strides: steps.map(|own| own as isize), next: 0 }
            }
            Definition::Apply { op: Op::Select, ref operands } => {
                self.elements(operands[if self.is_true(operands[0]) { 1 } else { 2 }])
            }
            _ => single(ptr::from_ref(&MASKS[usize::from(self.is_true(id))]).cast()),
        }
    }
}
