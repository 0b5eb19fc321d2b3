//! Tells whether a write could change an element that another position still has to read.

use std::iter;

use super::affine::AffineExpr;

/// The elements of one array that a kernel touches.
pub struct Region<'a> {
    pub coordinates: &'a [AffineExpr],
    pub address: &'a AffineExpr,
    pub is_guarded: bool,
    /// Whether a position is done with its element before it stores. A matmul rereads its operands.
    pub is_read_once: bool,
}

impl Region<'_> {
    /// Whether storing to `written` may change what another position reads. It errs toward `true`.
    pub fn races_with(&self, written: &Region<'_>) -> bool {
        let mut pairs = iter::zip(self.coordinates, written.coordinates)
            .chain([(self.address, written.address)]);
        let are_apart = |(read, written): (&AffineExpr, &AffineExpr)| {
            // The coefficients of a guarded or non-affine expression may have wrapped.
            let is_exact = !self.is_guarded && read.steps().next().is_none();
            read.greatest < written.least
                || written.greatest < read.least
                || is_exact && interleave(read, written)
        };
        let is_in_step = self.is_read_once && self.address.coincides_with(written.address);
        !is_in_step && !pairs.any(are_apart)
    }
}

/// Whether the two always differ modulo some number, as the even and the odd columns do.
fn interleave(first: &AffineExpr, second: &AffineExpr) -> bool {
    let coefficients = first.coefficients().chain(second.coefficients());
    let period = coefficients.map(i64::unsigned_abs).fold(0, gcd);
    !first.offset.abs_diff(second.offset).is_multiple_of(period)
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
