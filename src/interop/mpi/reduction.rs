//! The ways in which `all_reduce` can combine elements.

use crate::Array;
use crate::Numeric;
use crate::Ordered;

/// [`Sum`], [`Product`], [`Min`] or [`Max`], for elements that have it. The trait is sealed.
pub trait Reduction<T>: Sealed<T> {}

pub(crate) trait Sealed<T> {
    const NAME: &'static str;

    fn over_ranks(stacked: &Array<T>) -> Array<T>;
}

macro_rules! reductions {
    ($($(#[$doc:meta])+ $Name:ident: $Bound:ident, $method:ident;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug)]
        pub struct $Name;

        impl<T: $Bound> Reduction<T> for $Name {}

        impl<T: $Bound> Sealed<T> for $Name {
            const NAME: &'static str = stringify!($Name);

            fn over_ranks(stacked: &Array<T>) -> Array<T> {
                stacked.$method(0).cast()
            }
        }
    )+};
}

reductions! {
    /// Adds. Integers keep their type and wrap, as in MPI, and halves are added in `f32`.
    Sum: Numeric, sum_axis;
    /// Multiplies.
    Product: Numeric, product_axis;
    /// Takes the least, or NaN if there is one. Of `bool`, it is whether all are true.
    Min: Ordered, min_axis;
    /// Takes the greatest, or NaN if there is one. Of `bool`, it is whether any is true.
    Max: Ordered, max_axis;
}
