//! What the planner may know about an evaluation's shapes.

use smallvec::SmallVec;

use crate::ir::Shape;

/// Shapes with each length replaced by a stand-in. A length of 1 stays 1 and equal lengths get
/// equal stand-ins, so stand-in shapes broadcast as the real ones do, and a new size plans nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// Each shape's rank, then its stand-ins.
    words: SmallVec<[u32; 16]>,
    input_count: usize,
}

/// The real length behind each stand-in.
#[derive(Debug, Default)]
pub struct Lengths(SmallVec<[usize; 6]>);

const FIRST_STAND_IN: usize = 2;

impl Signature {
    /// Records a tree's input shapes and the shapes in its shape slots.
    pub fn fill<'a>(
        &mut self,
        inputs: impl ExactSizeIterator<Item = &'a Shape>,
        declared: &'a [Shape],
        lengths: &mut Lengths,
    ) {
        self.input_count = inputs.len();
        for shape in inputs.chain(declared) {
            self.words.push(shape.len() as u32);
            for &length in shape.iter() {
                self.words.push(lengths.stand_in(length) as u32);
            }
        }
    }

    /// The stand-in shapes of the inputs and of the shape slots.
    pub(super) fn shapes(&self) -> (Vec<Shape>, Vec<Shape>) {
        let mut words = self.words.iter().map(|&word| word as usize);
        let mut shapes = Vec::new();
        while let Some(rank) = words.next() {
            shapes.push(words.by_ref().take(rank).collect());
        }
        let declared = shapes.split_off(self.input_count);
        (shapes, declared)
    }
}

impl Lengths {
    fn stand_in(&mut self, length: usize) -> usize {
        if length == 1 {
            return 1;
        }
        let known = self.0.iter().position(|&known| known == length);
        FIRST_STAND_IN
            + known.unwrap_or_else(|| {
                self.0.push(length);
                self.0.len() - 1
            })
    }

    /// The real length for a stand-in other than 1.
    pub(super) fn real(&self, stand_in: usize) -> usize {
        self.0[stand_in - FIRST_STAND_IN]
    }
}
