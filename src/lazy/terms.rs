//! The operands of an operation.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use arrayvec::ArrayVec;

use super::value::Value;
use crate::ir::Literal;

#[repr(u64)] // Behind a one-byte tag, each copy of the rest would be unaligned, and stall.
pub enum Term {
    Value(Arc<Value>),
    Number(Literal),
}

/// Up to three terms. They are boxed because an operation is moved many times.
pub struct Terms(Box<ArrayVec<Term, 3>>);

impl Term {
    #[inline(always)]
    pub fn value(&self) -> Option<&Arc<Value>> {
        match self {
            Self::Value(value) => Some(value),
            Self::Number(_) => None,
        }
    }
}

impl Terms {
    #[inline(always)]
    pub fn new() -> Self {
        Self(Box::default())
    }

    pub fn of(values: &[&Arc<Value>]) -> Self {
        values.iter().map(|&value| Term::Value(Arc::clone(value))).collect()
    }

    #[inline(always)]
    pub fn values(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.iter().filter_map(Term::value)
    }

    /// Lets go of the values, but moves to `orphans` the pending ones that have no other holder.
    #[inline(always)]
    fn release(&mut self, orphans: &mut Vec<Value>) {
        while let Some(term) = self.pop() {
            if let Term::Value(value) = term
                && value.is_pending()
                && let Some(value) = Arc::into_inner(value)
            {
                orphans.push(value);
            }
        }
    }
}

/// Unlinks chains of values in a loop, so that no length of chain overflows the stack.
impl Drop for Terms {
    fn drop(&mut self) {
        let mut orphans = Vec::new();
        self.release(&mut orphans);
        while let Some(mut value) = orphans.pop() {
            value.operands().into_iter().for_each(|terms| terms.release(&mut orphans));
        }
    }
}

impl FromIterator<Term> for Terms {
    fn from_iter<I: IntoIterator<Item = Term>>(all: I) -> Self {
        let mut terms = Self::new();
        all.into_iter().for_each(|term| terms.push(term));
        terms
    }
}

impl Deref for Terms {
    type Target = ArrayVec<Term, 3>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Terms {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
