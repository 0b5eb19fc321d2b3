//! Tells whether a write could change an element that another position still has to read.

use std::iter;

use super::affine::AffineExpr;
use super::symbolic::Int;

/// The elements of one array that a kernel touches.
pub struct Region<'a> {
    pub coordinates: &'a [AffineExpr],
    pub address: &'a AffineExpr,
    pub is_guarded: bool,
    /// Whether a position is done with its element before it stores. A matmul rereads its operands.
    pub is_read_once: bool,
}

impl Region<'_> {
    /// Whether each position loads just the element that it then stores in `written`.
    pub fn is_in_step_with(&self, written: &Region<'_>) -> bool {
        self.is_read_once && self.address.coincides_with(written.address)
    }

    /// Whether the two have an element in common. It errs toward `true`. `written` has no guard.
    pub fn overlaps(&self, written: &Region<'_>) -> bool {
        let mut pairs = iter::zip(self.coordinates, written.coordinates)
            .chain([(self.address, written.address)]);
        let are_apart = |(read, written): (&AffineExpr, &AffineExpr)| {
            // A kernel's arithmetic for a guarded or non-affine expression may wrap.
            let is_exact = !self.is_guarded && read.steps().next().is_none();
            read.greatest < written.least
                || written.greatest < read.least
                || is_exact && interleave(read, written)
        };
        !pairs.any(are_apart)
    }
}

/// Whether the two always differ modulo some number, as the even and the odd columns do.
fn interleave(first: &AffineExpr, second: &AffineExpr) -> bool {
    let coefficients = first.coefficients().chain(second.coefficients());
    let period = coefficients.fold(Int::ZERO, Int::gcd);
    (first.offset - second.offset) % period != 0
}
