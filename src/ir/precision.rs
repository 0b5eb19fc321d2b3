//! How exactly a product of `f32` matrices must be computed.

/// What [`dot_with`](crate::Array::dot_with) may do to multiply `f32` or `Complex32` matrices sooner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Fused multiply-add, as in [`dot`](crate::Array::dot).
    #[default]
    Full,
    /// Splits each element into three `bf16`, which tensor cores multiply. Its error is no larger than
    /// `Full`'s, but elements below 2⁻¹¹⁰ lose their last bits.
    Split,
    /// Rounds each element to 11 significant bits, which tensor cores multiply. The results have
    /// about three digits.
    Tf32,
}
