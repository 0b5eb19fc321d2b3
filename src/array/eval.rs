//! Asks for pending work to run.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Array, Plain, Untyped};
use crate::error::{Call, Result};
use crate::lazy::{self, Value};

impl<T: Plain> Array<T> {
    /// Stores the value, for this array and its clones, and returns a handle to it. On a GPU this
    /// only enqueues the work.
    ///
    /// # Errors
    /// The mistake that the array carries; or a lack of memory or a driver's refusal, after which
    /// every array still has its value and the call can be tried again; or a fault in an earlier
    /// kernel.
    #[track_caller]
    pub fn eval(&self) -> Result<Self> {
        self.eval_as(Call::to("eval"))
    }

    /// A handle to packed row-major storage that is no part of a larger array's. Fails as
    /// [`eval`](Self::eval) does.
    #[track_caller]
    pub fn to_contiguous(&self) -> Result<Self> {
        // All storage is packed, and a view is stored by itself.
        self.eval_as(Call::to("to_contiguous"))
    }

    fn eval_as(&self, call: Call) -> Result<Self> {
        call.run(|| lazy::evaluate(&[self.untyped.value()?]))?;
        Ok(self.clone())
    }
}

/// Stores several arrays as one plan, so that those of one shape share a kernel and their common
/// work.
///
/// ```
/// # use ndexpr::prelude::*;
/// let dev = Device::cpu();
/// let x = Array::<f32>::arange(&dev, 3);
/// let (squares, mask) = (&x * &x, x.greater(0.5));
/// let (outcome, stats) = dev.measure(|| eval((&squares, &mask)));
/// outcome?;
/// assert_eq!(stats.launches, 1);
/// assert_eq!(mask.to_vec()?, [false, true, true]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
///
/// # Errors
/// As [`Array::eval`]. If any array carries a mistake, nothing runs.
#[track_caller]
pub fn eval(arrays: impl Arrays) -> Result<()> {
    let mut handles = Handles::new();
    arrays.list(&mut handles);
    Call::to("eval").run(|| eval_by_device(&handles))
}

pub fn eval_by_device(handles: &[&Untyped]) -> Result<()> {
    let mut values: SmallVec<[&Arc<Value>; 8]> =
        handles.iter().map(|array| array.value()).collect::<Result<_>>()?;
    while let Some(device) = values.first().map(|value| value.device) {
        let (here, elsewhere): (SmallVec<[_; 8]>, _) =
            values.into_iter().partition(|value| value.device == device);
        lazy::evaluate(&here)?;
        values = elsewhere;
    }
    Ok(())
}

/// What [`eval`] takes: an array; or a tuple, slice, array or `Vec` of them; or a reference to any
/// of these. A tuple's arrays may differ in type.
pub trait Arrays: List {}

impl<L: List + ?Sized> Arrays for L {}

type Handles<'a> = SmallVec<[&'a Untyped; 8]>;

pub(crate) trait List {
    fn list<'a>(&'a self, handles: &mut Handles<'a>);
}

impl<T: Plain> List for Array<T> {
    fn list<'a>(&'a self, handles: &mut Handles<'a>) {
        handles.push(&self.untyped);
    }
}

impl<L: List + ?Sized> List for &L {
    fn list<'a>(&'a self, handles: &mut Handles<'a>) {
        (**self).list(handles);
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $Sequence:ty),+) => {$(
        impl<L: List, $($generics)*> List for $Sequence {
            fn list<'a>(&'a self, handles: &mut Handles<'a>) {
                self.iter().for_each(|item| item.list(handles));
            }
        }
    )+};
}
sequences!([] [L], [] Vec<L>, [const N: usize] [L; N]);

macro_rules! tuples {
    () => {};
    ($First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        impl<$First: List, $($Rest: List),*> List for ($First, $($Rest,)*) {
            fn list<'a>(&'a self, handles: &mut Handles<'a>) {
                let ($first, $($rest,)*) = self;
                $first.list(handles);
                $($rest.list(handles);)*
            }
        }
        tuples!($($Rest $rest)*);
    };
}
tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);
