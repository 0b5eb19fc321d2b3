//! Bounds on the values that an integer may take.

use crate::ir::{DType, Op, Scalar};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const EMPTY: Self = Self { low: i128::MAX, high: i128::MIN };

    pub fn exactly(value: i128) -> Self {
        Self { low: value, high: value }
    }

    /// All the values of an integer type or of `bool`. For a float it means nothing.
    pub fn whole(dtype: DType) -> Self {
        let bits = if dtype == DType::Bool { 1 } else { dtype.bits() };
        let low = if dtype.is_signed_integer() { -1 << (bits - 1) } else { 0 };
        Self { low, high: low + (1 << bits) - 1 }
    }

    pub fn of(Scalar { dtype, bits }: Scalar) -> Self {
        let Self { low, high } = Self::whole(dtype);
        Self::exactly((i128::from(bits) - low).rem_euclid(high - low + 1) + low)
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn either(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn at_least(self, low: i128) -> Self {
        Self { low: self.low.max(low), ..self }
    }

    pub fn at_most(self, high: i128) -> Self {
        Self { high: self.high.min(high), ..self }
    }

    /// Bounds the `dtype` result of `op`. The operands are integers, and no interval is empty.
    pub fn after(op: Op, operands: &[Self], dtype: DType) -> Self {
        Self::exact(op, operands, dtype).unwrap_or(Self::whole(dtype))
    }

    /// Bounds the first operand of an addition or subtraction that gave `result`. `None` if the
    /// operation may wrap.
    pub fn before(op: Op, result: Self, [a, b]: [Self; 2], dtype: DType) -> Option<Self> {
        Self::exact(op, &[a, b], dtype)?;
        Self::unwrapped(if op == Op::Add { Op::Sub } else { Op::Add }, &[result, b], dtype)
    }

    fn exact(op: Op, operands: &[Self], dtype: DType) -> Option<Self> {
        let whole = Self::whole(dtype);
        Self::unwrapped(op, operands, dtype)
            .filter(|own| own.low >= whole.low && own.high <= whole.high)
    }

    fn unwrapped(op: Op, operands: &[Self], dtype: DType) -> Option<Self> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        // An operation that is monotonic in each operand has its extremes at the corners.
        let corners = |apply: fn(i128, i128) -> Option<i128>| {
            let pairs = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
            pairs
                .into_iter()
                .try_fold(Self::EMPTY, |all, (a, b)| Some(all.either(Self::exactly(apply(a, b)?))))
        };
        let is_unmasked = b.low >= 0 && b.high < dtype.bits() as i128;
        match op {
            Op::Cast if dtype != DType::Bool => Some(a),
            Op::Add => corners(i128::checked_add),
            Op::Sub => corners(i128::checked_sub),
            Op::Mul => corners(i128::checked_mul),
            Op::Div if b.low > 0 => corners(i128::checked_div),
            Op::Rem if a.low >= 0 && b.low > 0 => {
                Some(Self { low: 0, high: a.high.min(b.high - 1) })
            }
            Op::RemEuclid if b.low > 0 => Some(Self { low: 0, high: b.high - 1 }),
            Op::Rem if b.low > 0 => Some(Self { low: 1 - b.high, high: b.high - 1 }),
            Op::Maximum => corners(|a, b| Some(a.max(b))),
            Op::Minimum => corners(|a, b| Some(a.min(b))),
            Op::And if a.low >= 0 && b.low >= 0 => Some(Self { low: 0, high: a.high.min(b.high) }),
            Op::Shl if is_unmasked => corners(|a, b| a.checked_mul(1 << b)),
            Op::Shr if is_unmasked => corners(|a, b| Some(a >> b)),
            _ => None,
        }
    }

    /// What is left of `a` and `b` if this comparison of them `holds`, or if it doesn't.
    pub fn narrowed(op: Op, holds: bool, [a, b]: [Self; 2]) -> [Self; 2] {
        let ordered = |low: Self, high: Self, gap| {
            [low.at_most(high.high - gap), high.at_least(low.low + gap)]
        };
        let swapped = |[b, a]: [Self; 2]| [a, b];
        let without = |own: Self, other: Self| match other.low == other.high {
            true => Self {
                low: own.low + i128::from(own.low == other.low),
                high: own.high - i128::from(own.high == other.low),
            },
            false => own,
        };
        match (op, holds) {
            (Op::Less, true) | (Op::GreaterEqual, false) => ordered(a, b, 1),
            (Op::LessEqual, true) | (Op::Greater, false) => ordered(a, b, 0),
            (Op::Greater, true) | (Op::LessEqual, false) => swapped(ordered(b, a, 1)),
            (Op::GreaterEqual, true) | (Op::Less, false) => swapped(ordered(b, a, 0)),
            (Op::Equal, true) | (Op::NotEqual, false) => [a.at_least(b.low).at_most(b.high); 2],
            (Op::NotEqual, true) | (Op::Equal, false) => [without(a, b), without(b, a)],
            _ => [a, b],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(interval: Interval, value: impl Into<i128>) -> bool {
        (interval.low..=interval.high).contains(&value.into())
    }

    /// Pairs of bytes, each within an interval, which is often narrow and near 0.
    macro_rules! check_bytes {
        ($T:ty, $dtype:expr) => {{
            let mut random = fastrand::Rng::with_seed(3);
            let mut draw = || {
                let shifts = random.u32(0..8);
                let mut three = [(); 3].map(|()| random.u8(..) as $T >> shifts);
                three.sort_unstable();
                (three[1], Interval { low: three[0].into(), high: three[2].into() })
            };
            let operations: [(Op, fn($T, $T) -> $T); 11] = [
                (Op::Add, <$T>::wrapping_add),
                (Op::Sub, <$T>::wrapping_sub),
                (Op::Mul, <$T>::wrapping_mul),
                (Op::Div, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
                (Op::Rem, |a, b| if b == 0 { a } else { a.wrapping_rem(b) }),
                (Op::RemEuclid, |a, b| if b == 0 { a } else { a.wrapping_rem_euclid(b) }),
                (Op::Maximum, <$T>::max),
                (Op::Minimum, <$T>::min),
                (Op::And, |a, b| a & b),
                (Op::Shl, |a, b| a.wrapping_shl(b as u32)),
                (Op::Shr, |a, b| a.wrapping_shr(b as u32)),
            ];
            for _ in 0..200_000 {
                let ((a, around_a), (b, around_b)) = (draw(), draw());
                let both = [around_a, around_b];
                for (op, apply) in operations {
                    assert!(
                        holds(Interval::after(op, &both, $dtype), apply(a, b)),
                        "{op:?} {both:?}"
                    );
                }
                assert!(holds(Interval::after(Op::Cast, &[around_a], DType::U16), a as u16));
                assert!(holds(Interval::after(Op::Cast, &[around_a], DType::I8), a as i8));
                assert_eq!(
                    Interval::of(Scalar { dtype: $dtype, bits: (a as u8).into() }),
                    Interval::exactly(a.into())
                );
                for (op, result) in [(Op::Add, a.wrapping_add(b)), (Op::Sub, a.wrapping_sub(b))] {
                    let first =
                        Interval::before(op, Interval::exactly(result.into()), both, $dtype);
                    assert!(first.is_none_or(|first| holds(first, a)), "{op:?} {both:?}");
                }
                use Op::*;
                let outcomes = [a < b, a <= b, a > b, a >= b, a == b, a != b];
                for (op, outcome) in [Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual]
                    .into_iter()
                    .zip(outcomes)
                {
                    let [left, right] = Interval::narrowed(op, outcome, both);
                    assert!(holds(left, a) && holds(right, b), "{op:?} {both:?}");
                }
            }
        }};
    }

    #[test]
    fn every_result_lies_within_its_bounds() {
        check_bytes!(i8, DType::I8);
        check_bytes!(u8, DType::U8);
    }
}
