//! Makes a failure on one rank a failure on all, so that none is left waiting.
//!
//! All that can fail is done before an agreement, and all messages are sent after one. Every
//! agreement starts with the same small reduction, so ranks that are in different calls still meet.

use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};

use ::mpi::collective::{CommunicatorCollectives, SystemOperation};
use xxhash_rust::xxh3::Xxh3Default;

use super::Ranks;
use crate::Array;
use crate::Plain;
use crate::error::{Error, ErrorKind, Result, error};

impl Ranks {
    /// Returns the result of `prepare`, if it succeeds on all ranks and they are all in the same
    /// call, with arrays of the same types and shapes.
    pub(super) fn begin<T: Plain, P>(
        &self,
        call: fmt::Arguments<'_>,
        arrays: &[&Array<T>],
        prepare: impl FnOnce() -> Result<P>,
    ) -> Result<P> {
        let mut description = format!("{call} of");
        for array in arrays.iter().filter(|array| array.check().is_ok()) {
            write!(description, " {}{:?}", T::DEVICE_TYPE, array.shape()).expect("it is a string");
        }
        // The type is hashed too, since two different structs may have the same name.
        self.settle(&description, T::DEVICE_TYPE, prepare())
    }

    /// Agrees on the outcome of a call whose messages have all been sent.
    pub(super) fn end<T>(&self, outcome: Result<T>) -> Result<T> {
        self.agree_on("the end of a call", outcome)
    }

    pub(super) fn agree_on<T>(&self, step: &str, outcome: Result<T>) -> Result<T> {
        self.settle(step, (), outcome)
    }

    fn settle<T>(&self, description: &str, details: impl Hash, outcome: Result<T>) -> Result<T> {
        let mut hasher = Xxh3Default::new();
        (description, details).hash(&mut hasher);
        let signature = hasher.finish();
        // The ranks' signatures differ if some bit is set on one rank and clear on another.
        let (own, mut all) = ([outcome.is_err().into(), signature, !signature], [0_u64; 3]);
        self.communicator.all_reduce_into(&own[..], &mut all[..], SystemOperation::bitwise_or());
        match all {
            [0, set, clear] if set & clear == 0 => outcome,
            [0, ..] => Err(self.difference(description, signature)),
            _ => Err(self.first_failure(outcome.err())),
        }
    }

    /// The error of the first rank that failed. All ranks get the same kind, so they branch alike.
    fn first_failure(&self, own: Option<Error>) -> Error {
        let rank = self.first_that(own.is_some());
        let mut kind = [own.as_ref().map_or(0, |error| error.kind() as u8)];
        self.broadcast_bytes(rank, &mut kind);
        let message = self.text_of(rank, &own.as_ref().map(Error::to_string).unwrap_or_default());
        own.filter(|_| rank == self.rank()).unwrap_or_else(|| {
            Error::new(
                ErrorKind::ALL[usize::from(kind[0])],
                format!("rank {rank} failed: {message}"),
            )
        })
    }

    fn difference(&self, description: &str, signature: u64) -> Error {
        let mut first = signature.to_le_bytes();
        self.broadcast_bytes(0, &mut first);
        let rank = self.first_that(first != signature.to_le_bytes());
        let [one, other] = [0, rank].map(|rank| self.text_of(rank, description));
        error!(RankMismatch, "rank 0 is in {one}, but rank {rank} is in {other}")
    }

    /// The lowest rank on which `is_true` holds. There must be one.
    fn first_that(&self, is_true: bool) -> usize {
        let (own, mut least) = (if is_true { self.rank() as i32 } else { i32::MAX }, 0_i32);
        self.communicator.all_reduce_into(&own, &mut least, SystemOperation::min());
        least as usize
    }

    fn text_of(&self, rank: usize, own: &str) -> String {
        let (mut length, mut text) = (own.len().to_le_bytes(), Vec::from(own));
        self.broadcast_bytes(rank, &mut length);
        text.resize(usize::from_le_bytes(length), 0);
        self.broadcast_bytes(rank, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}
