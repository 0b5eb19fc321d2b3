//! Computes the values that involve an index, a guard or an address that is not affine.

use std::slice;

use ndexpr_simd::by_size;

use super::super::coordinates::{self, Lookup};
use super::super::moves::gather;
use super::super::walk::Walk;
use super::Worker;
use crate::ir::{AccessId, Definition, ValueId};

impl Worker<'_> {
    /// Computes a block of the value `id`, and returns where it is: in `out` or an input.
    pub(super) unsafe fn interpret(&self, id: ValueId, out: *mut u8, len: usize) -> *const u8 {
        let (kernel, constants) = (&self.program.kernel, &self.sizes.constants);
        let size = kernel[id].dtype.size();
        // SAFETY: operands come earlier, and `out` has room for a block. Each block is seen
        // with the type that its definition gives it.
        unsafe {
            let integers = || slice::from_raw_parts_mut(out.cast(), len);
            match kernel[id].definition {
                Definition::Load { slot, access, guard } => {
                    let (walk, guard) =
                        (self.walk(access, len), guard.map(|id| self.block(id, len)));
                    let base = self.bindings.inputs[slot.index()].host_address();
                    let found = by_size!(size, gather(&walk, guard, base, out));
                    if found != out {
                        return self.borrow(found, len, size);
                    }
                }
                Definition::Index { access } => {
                    coordinates::addresses(&self.walk(access, len), integers())
                }
                Definition::Quotient { access, divisor } => {
                    coordinates::quotients(&self.walk(access, len), constants[divisor], integers());
                }
                Definition::Within { access, length } => {
                    let out = slice::from_raw_parts_mut(out, len);
                    coordinates::within(&self.walk(access, len), constants[length], out);
                }
                Definition::Lookup { index, guard, length, tag } => {
                    let fault = || self.bindings.fault.expect("a kernel that checks has one");
                    let lookup = Lookup {
                        is_signed: kernel[index].dtype.is_signed_integer(),
                        length: constants[length],
                        check: tag.map(|tag| (constants[tag], &*fault().host_address().cast())),
                    };
                    lookup.run(
                        self.block(index, len),
                        guard.map(|id| self.block(id, len)),
                        integers(),
                    );
                }
                _ => unreachable!("the rest are loops"),
            }
        }
        out
    }

    /// The current block of a value of type `T`.
    pub(super) unsafe fn block<T>(&self, id: ValueId, len: usize) -> &[T] {
        // SAFETY: the value has been computed, and its register is not yet reused.
        unsafe { slice::from_raw_parts(self.slots[id.index()].block.cast(), len) }
    }

    #[inline(always)]
    pub(super) unsafe fn walk(&self, access: AccessId, len: usize) -> Walk<'_> {
        let (sizes, terms) = (self.sizes, self.program.kernel.accesses[access].terms());
        // SAFETY: terms are `i64`, and come before the values that use them.
        let terms = terms.iter().map(|&id| unsafe { self.block(id, len) }).collect();
        Walk { sizes, strides: &sizes.strides[access], start: &self.start, len, terms }
    }
}
