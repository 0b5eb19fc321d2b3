//! The arrays that go into a recorded function or come out of it, as one list.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::array::{Array, Plain, Untyped};
use crate::device::Device;
use crate::error::Result;
use crate::lazy::Value;

/// The argument or result of a [`Recorded`](super::Recorded) function: an array; or a tuple, array or
/// `Vec` of states. Its arrays may differ in type, and are all on one device.
pub trait State: Flatten {}

impl<S: Flatten> State for S {}

pub(crate) trait Flatten: Sized {
    /// Adds its arrays to the back of `flat`.
    fn push_onto(self, flat: &mut Flat);

    /// Takes its arrays from the front of `flat`.
    fn pop_from(flat: &mut Flat) -> Self;
}

#[derive(Clone, Default)]
pub(crate) struct Flat {
    pub arrays: VecDeque<Untyped>,
    /// The length of each `Vec`.
    pub lengths: VecDeque<usize>,
}

impl Flat {
    pub fn of(state: impl State) -> Self {
        let mut flat = Self::default();
        state.push_onto(&mut flat);
        flat
    }

    pub fn new(values: Vec<Arc<Value>>, lengths: &VecDeque<usize>) -> Self {
        Self { arrays: values.into_iter().map(Untyped::from).collect(), lengths: lengths.clone() }
    }

    pub fn into_state<S: State>(mut self) -> S {
        S::pop_from(&mut self)
    }

    pub fn device(&self) -> Option<Device> {
        self.arrays.front().map(|array| array.device)
    }

    /// An error if an array carries a mistake, or is on another device.
    pub fn values_on(&self, device: Device) -> Result<Vec<&Arc<Value>>> {
        self.arrays.iter().map(|array| array.value_on(device)).collect()
    }
}

impl<T: Plain> Flatten for Array<T> {
    fn push_onto(self, flat: &mut Flat) {
        flat.arrays.push_back(self.untyped);
    }

    fn pop_from(flat: &mut Flat) -> Self {
        Self::new(flat.arrays.pop_front().expect("the list was made from this type"))
    }
}

#[cfg(feature = "dynamic")]
impl Flatten for crate::dynamic::DynArray {
    fn push_onto(self, flat: &mut Flat) {
        flat.arrays.push_back(self.0.into());
    }

    fn pop_from(flat: &mut Flat) -> Self {
        let array = flat.arrays.pop_front().expect("the list was made from this type");
        Self(Arc::clone(array.value().expect("it was made from one that carries no mistake")))
    }
}

impl<S: Flatten> Flatten for Vec<S> {
    fn push_onto(self, flat: &mut Flat) {
        flat.lengths.push_back(self.len());
        self.into_iter().for_each(|item| item.push_onto(flat));
    }

    fn pop_from(flat: &mut Flat) -> Self {
        let len = flat.lengths.pop_front().expect("the list was made from this type");
        (0..len).map(|_| S::pop_from(flat)).collect()
    }
}

impl<S: Flatten, const N: usize> Flatten for [S; N] {
    fn push_onto(self, flat: &mut Flat) {
        self.into_iter().for_each(|item| item.push_onto(flat));
    }

    fn pop_from(flat: &mut Flat) -> Self {
        std::array::from_fn(|_| S::pop_from(flat))
    }
}

macro_rules! tuples {
    () => {};
    ($First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        impl<$First: Flatten, $($Rest: Flatten),*> Flatten for ($First, $($Rest,)*) {
            fn push_onto(self, flat: &mut Flat) {
                let ($first, $($rest,)*) = self;
                $first.push_onto(flat);
                $($rest.push_onto(flat);)*
            }

            fn pop_from(flat: &mut Flat) -> Self {
                ($First::pop_from(flat), $($Rest::pop_from(flat),)*)
            }
        }
        tuples!($($Rest $rest)*);
    };
}
tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);
