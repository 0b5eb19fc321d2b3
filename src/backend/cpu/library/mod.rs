//! The library's kernels on the CPU's threads. Each does what the template of its name does, to the bit.
//! They see every element as the low bits of a `u64`, so that one copy of each serves all types.

mod arrays;
mod compact;
mod fixed_point;
mod keys;
mod scatter;
mod sort;

use super::CpuFused;
use crate::backend::Bindings;
use crate::ir::library::{Algorithm, KeyBits, LibraryKernel, LibrarySizes};
use arrays::{Elements, Input};

/// The elements that a thread reads at a time, which stay in its L1 cache.
const BLOCK: usize = 1024;
/// The elements that repay waking a thread.
const CHUNK: usize = 32 * BLOCK;

/// The longest row that one thread sorts within its cache.
pub const LONGEST_SORTED_ROW: usize = 1 << 10;
/// A shorter span of a radix sort would write too little for each digit.
pub const MIN_SPAN: usize = 1 << 16;

pub struct CpuCall<'a> {
    kernel: &'a LibraryKernel,
    sizes: LibrarySizes,
    bits: KeyBits,
    outputs: Vec<Elements>,
    inputs: Vec<Input<'a>>,
}

impl<'a> CpuCall<'a> {
    /// # Safety
    /// The bindings are host memory for the kernel's slots, which have these `counts`, or for their
    /// prologues. They outlive the call, and no one else uses an output.
    pub unsafe fn new(
        kernel: &'a LibraryKernel,
        sizes: &LibrarySizes,
        counts: &[usize],
        prologues: &'a [Option<CpuFused>],
        bindings: &Bindings,
    ) -> Self {
        let mut blocks = bindings.outputs.iter().chain(&bindings.inputs).copied();
        let mut slots =
            kernel.slots().zip(counts).map(|((_, dtype), &count)| (dtype.size(), count));
        let mut all = (kernel.outputs.iter().map(|_| &None)).chain(prologues).map(|prologue| {
            let (size, count) = slots.next().expect("each has a slot");
            let Some(prologue) = prologue else {
                let start = blocks.next().expect("each array has a block").host_address();
                // SAFETY: the caller's promise.
                return Input::Stored(unsafe { Elements::new(start, size, count) });
            };
            Input::Computed { prologue, bindings: Box::new(prologue.bind(blocks.by_ref())), size }
        });
        let outputs = all.by_ref().take(kernel.outputs.len()).map(|own| own.stored()).collect();
        let bits = KeyBits::of(kernel.element_type());
        Self { kernel, sizes: *sizes, bits, outputs, inputs: all.collect() }
    }

    pub fn run(&self) {
        match self.kernel.algorithm {
            Algorithm::SortRows { .. } => self.sort_rows(),
            Algorithm::CountDigits => self.count_digits(),
            Algorithm::Distribute => self.distribute(),
            Algorithm::FromKeys => self.decode_keys(),
            Algorithm::Search => self.search(),
            Algorithm::PackMask => self.pack_mask(),
            Algorithm::Compact => self.compact(),
            Algorithm::Scatter(combine) => self.scatter(combine),
            Algorithm::FromFixedPoint { limbs } => self.round_fixed_point(limbs),
        }
    }

    fn input(&self, name: &str) -> Option<&Input<'a>> {
        self.kernel.inputs.iter().position(|own| own.0 == name).map(|index| &self.inputs[index])
    }

    fn output(&self, name: &str) -> Option<Elements> {
        self.kernel.outputs.iter().position(|own| own.0 == name).map(|index| self.outputs[index])
    }

    /// An input that never has a prologue.
    fn stored(&self, name: &str) -> Option<Elements> {
        self.input(name).map(Input::stored)
    }
}
