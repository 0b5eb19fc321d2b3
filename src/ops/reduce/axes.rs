//! The ways to name the axes of a reduction. The trait is sealed.

use smallvec::SmallVec;

use crate::error::Result;
use crate::ir::Shape;
use crate::ops::index::{IntoAxis, Widen};
use crate::tree::ReducedAxes;

/// An axis; an array, slice or `Vec` of them; or any of these in [`Keep`].
pub trait Axes: Resolve {}

/// Leaves the reduced axes in the shape with length 1, so that the result broadcasts back.
///
/// ```
/// # use ndexpr::prelude::*;
/// let m = Array::<f32>::ones(&Device::cpu(), [2, 4]);
/// assert_eq!(m.sum_axis(Keep(1)).shape(), [2, 1]);
/// assert_eq!((&m / m.sum_axis(Keep(1))).to_vec()?, [0.25; 8]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Keep<A>(pub A);

/// Every axis, whatever the rank.
pub(in crate::ops) struct Whole;

pub(crate) trait Resolve {
    fn resolve(&self, of: &Shape) -> Result<ReducedAxes>;

    /// The axis that the user named last.
    #[cfg_attr(not(feature = "fft"), allow(dead_code, reason = "only transforms mind the order"))]
    fn last_named(&self) -> Option<i128> {
        None
    }
}

impl<R: Resolve> Axes for R {}

impl Resolve for Whole {
    fn resolve(&self, of: &Shape) -> Result<ReducedAxes> {
        Ok(ReducedAxes::all(of))
    }
}

impl Resolve for ReducedAxes {
    fn resolve(&self, _: &Shape) -> Result<ReducedAxes> {
        Ok(*self)
    }
}

impl<A: IntoAxis> Resolve for A {
    fn resolve(&self, of: &Shape) -> Result<ReducedAxes> {
        ReducedAxes::new(of, &[self.widen()])
    }

    fn last_named(&self) -> Option<i128> {
        Some(self.widen())
    }
}

impl<A: Axes> Resolve for Keep<A> {
    fn resolve(&self, of: &Shape) -> Result<ReducedAxes> {
        self.0.resolve(of).map(ReducedAxes::staying)
    }

    fn last_named(&self) -> Option<i128> {
        self.0.last_named()
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $Sequence:ty),+) => {$(
        impl<A: IntoAxis, $($generics)*> Resolve for $Sequence {
            fn resolve(&self, of: &Shape) -> Result<ReducedAxes> {
                Shape::expect_rank(self.len())?;
                ReducedAxes::new(of, &self.iter().map(Widen::widen).collect::<SmallVec<[_; 4]>>())
            }

            fn last_named(&self) -> Option<i128> {
                self.last().map(Widen::widen)
            }
        }
    )+};
}
sequences!([const N: usize] [A; N], [const N: usize] &[A; N], [] &[A], [] Vec<A>, [] &Vec<A>);
