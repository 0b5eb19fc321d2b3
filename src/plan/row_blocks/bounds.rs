//! Bounds on the addresses of a launch.

use super::super::Launch;
use super::super::draft::DraftSizes;
use super::super::symbolic::Int;
use crate::ir::{AccessId, Definition, Op, ValueId};

/// The least and the greatest.
type Bounds = [Int; 2];

/// A box around some positions of a launch.
pub struct Positions<'a> {
    launch: &'a Launch<DraftSizes>,
    /// Along each axis, and last along a matmul's sums.
    coordinates: Vec<Bounds>,
}

impl<'a> Positions<'a> {
    /// Those at which the `guard` may be true.
    pub fn of(launch: &'a Launch<DraftSizes>, guard: Option<ValueId>) -> Self {
        let DraftSizes { extents, depth, strides, constants, .. } = &launch.sizes;
        let mut coordinates =
            Vec::from_iter(extents.iter().chain([depth]).map(|&own| [Int::ZERO, own - 1]));
        let mut conditions = Vec::from_iter(guard);
        while let Some(condition) = conditions.pop() {
            match launch.kernel[condition].definition {
                Definition::Apply { op: Op::And, ref operands } => conditions.extend(operands),
                Definition::Within { access, length } => {
                    let own = &strides[access];
                    let mut moving =
                        own.axis_strides.iter().enumerate().filter(|&(_, &stride)| stride != 0);
                    if let (Some((axis, &stride)), None) = (moving.next(), moving.next())
                        && stride == 1
                        && own.term_strides.is_empty()
                    {
                        let [least, greatest] = coordinates[axis];
                        coordinates[axis] = [
                            least.max(-own.offset),
                            greatest.min(constants[length] - 1 - own.offset),
                        ];
                    }
                }
                _ => {}
            }
        }
        Self { launch, coordinates }
    }

    /// `None` if the bounds of some term are not known.
    pub fn addresses(&self, access: AccessId) -> Option<Bounds> {
        let offset = self.launch.sizes.strides[access].offset;
        Some(self.reach(access, |_, _| true)?.map(|own| own + offset))
    }

    /// What some axes and terms add to an address. `counts` gets the axis of each, if it is one, and its stride.
    pub fn reach(
        &self,
        access: AccessId,
        counts: impl Fn(Option<usize>, Int) -> bool,
    ) -> Option<Bounds> {
        let strides = &self.launch.sizes.strides[access];
        let axes = strides.axis_strides.iter().zip(&self.coordinates).enumerate();
        let axes = axes.map(|(axis, (&stride, &own))| (Some(axis), stride, Some(own)));
        let terms = self.launch.kernel.accesses[access].terms().iter().zip(&strides.term_strides);
        let terms = terms.map(|(&term, &stride)| (None, stride, self.term(term)));
        let mut counted = axes.chain(terms).filter(|&(axis, stride, _)| counts(axis, stride));
        counted.try_fold([Int::ZERO; 2], |[least, greatest], (_, stride, own)| {
            let [first, last] = own?.map(|own| own * stride);
            Some([least + first.min(last), greatest + first.max(last)])
        })
    }

    fn term(&self, term: ValueId) -> Option<Bounds> {
        let constants = &self.launch.sizes.constants;
        match self.launch.kernel[term].definition {
            Definition::Lookup { length, .. } => Some([Int::ZERO, constants[length] - 1]),
            Definition::Quotient { access, divisor } => {
                let [least, greatest] = self.addresses(access)?;
                (least >= 0).then(|| [least, greatest].map(|own| own / constants[divisor]))
            }
            _ => None,
        }
    }
}
