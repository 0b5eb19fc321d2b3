//! Typed indices, so that an index into one list can't be used on another.

use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut};

pub trait Id: Copy {
    fn at(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Defines an [`Id`] for each name. It prints as its number.
macro_rules! ids {
    ($($(#[$doc:meta])* $Name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $Name(u32);

        impl $Name {
            #[inline(always)]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl $crate::ir::Id for $Name {
            #[inline(always)]
            fn at(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            fn index(self) -> usize {
                self.index()
            }
        }

        impl std::fmt::Display for $Name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )+};
}
pub(crate) use ids;

ids! {
    /// A value that a kernel computes.
    ValueId;
    /// An address of a kernel. Each launch gives it an offset and strides.
    AccessId;
    /// A buffer that a kernel reads.
    InputId;
    /// A host number that a kernel takes.
    NumberId;
    /// A divisor, length or tag that each launch gives to a kernel.
    ConstantId;
}

/// A list that is indexed only by `I`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdVec<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> IdVec<I, T> {
    pub fn filled(len: usize, item: T) -> Self
    where
        T: Clone,
    {
        Self(vec![item; len], PhantomData)
    }

    pub fn push(&mut self, item: T) -> I {
        self.0.push(item);
        I::at(self.0.len() - 1)
    }

    pub fn has(&self, id: I) -> bool {
        id.index() < self.0.len()
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + ExactSizeIterator + Clone {
        self.0.iter().enumerate().map(|(index, item)| (I::at(index), item))
    }

    /// The items with these ids, which are all different.
    pub fn in_order(self, order: &[I]) -> Vec<T> {
        let mut items = Vec::from_iter(self.0.into_iter().map(Some));
        order.iter().filter_map(|id| items[id.index()].take()).collect()
    }

    /// The id of the first item that `is_wanted` accepts.
    pub fn find(&self, is_wanted: impl FnMut(&T) -> bool) -> Option<I> {
        self.0.iter().position(is_wanted).map(I::at)
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self(items.into_iter().collect(), PhantomData)
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}
