//! Coordinates and addresses, as affine expressions in the coordinates of a kernel.

use smallvec::SmallVec;

use super::step::StepId;
use super::symbolic::{Int, Real};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Variable {
    /// The coordinate on this axis of the shape that is being computed.
    Axis(u8),
    Step(StepId),
}

/// An offset, plus a coefficient times each variable.
///
/// The bounds `least..=greatest` hold wherever the guard that the expression is used under does.
/// The arithmetic wraps, as a kernel's will, which is exact for any value within those bounds.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AffineExpr {
    /// Sorted, and none has a coefficient of 0. They come first, since comparing them leaves the
    /// fewest guards.
    terms: SmallVec<[(Variable, Int); 2]>,
    pub offset: Int,
    pub least: Int,
    pub greatest: Int,
}

impl AffineExpr {
    pub fn constant(value: impl Into<Int>) -> Self {
        let value = value.into();
        Self { offset: value, terms: SmallVec::new(), least: value, greatest: value }
    }

    pub fn of_axis(axis: usize, length: Int) -> Self {
        match length == 1 {
            true => Self::constant(0),
            false => Self::of(Variable::Axis(axis as u8), Int::ZERO, length - 1),
        }
    }

    /// The position among these axes of `shape`, slowest first.
    pub fn row_major(shape: &[Int], axes: impl IntoIterator<Item = usize>) -> Self {
        let next = |above, axis| Self::of_axis(axis, shape[axis]).plus(&above, shape[axis]);
        axes.into_iter().fold(Self::constant(0), next)
    }

    pub fn of_step(step: StepId, least: Int, greatest: Int) -> Self {
        Self::of(Variable::Step(step), least, greatest)
    }

    fn of(variable: Variable, least: Int, greatest: Int) -> Self {
        Self { offset: Int::ZERO, terms: [(variable, 1.into())][..].into(), least, greatest }
    }

    pub fn shifted(&self, by: Int) -> Self {
        let (offset, least, greatest) = (self.offset + by, self.least + by, self.greatest + by);
        Self { terms: self.terms.clone(), offset, least, greatest }
    }

    /// `self + other * factor`.
    pub fn plus(mut self, other: &Self, factor: impl Into<Int>) -> Self {
        let factor = factor.into();
        self.offset += other.offset * factor;
        for &(variable, coefficient) in &other.terms {
            match self.terms.binary_search_by_key(&variable, |&(known, _)| known) {
                Ok(index) => self.terms[index].1 += coefficient * factor,
                Err(index) => self.terms.insert(index, (variable, coefficient * factor)),
            }
        }
        self.terms.retain(|(_, coefficient)| *coefficient != 0);
        let ends =
            if factor < 0 { [other.greatest, other.least] } else { [other.least, other.greatest] };
        self.least += ends[0] * factor;
        self.greatest += ends[1] * factor;
        self
    }

    /// The same expression, with its bounds narrowed to `0..length`, where it is known to lie.
    pub fn below(self, length: Int) -> Self {
        Self { least: self.least.max(0), greatest: self.greatest.min(length - 1), ..self }
    }

    /// The quotient and remainder, if `divisor` divides every coefficient, so that both are affine.
    /// No variable reaches `positions`.
    pub fn divided_exactly(&self, divisor: usize, positions: Int) -> Option<(Self, Self)> {
        // A kernel's arithmetic would not keep the remainder if it wrapped.
        let reach = self.coefficients().map(|own| own.abs().real() * positions).sum::<Real>();
        let may_wrap = reach + self.offset.abs() > (i64::MAX / 2) as f64;
        if may_wrap
            || self.steps().next().is_some()
            || self.coefficients().any(|own| own % divisor != 0)
        {
            return None;
        }
        let quotient = Self {
            offset: self.offset / divisor,
            terms: self.terms.iter().map(|&(variable, own)| (variable, own / divisor)).collect(),
            least: self.least / divisor,
            greatest: self.greatest / divisor,
        };
        Some((quotient, Self::constant(self.offset % divisor)))
    }

    pub fn coefficient(&self, axis: usize) -> Int {
        let term = self.terms.iter().find(|(variable, _)| *variable == Variable::Axis(axis as u8));
        term.map_or(Int::ZERO, |&(_, coefficient)| coefficient)
    }

    pub fn coefficients(&self) -> impl Iterator<Item = Int> {
        self.terms.iter().map(|&(_, coefficient)| coefficient)
    }

    /// The steps among its variables, each with its coefficient.
    pub fn steps(&self) -> impl Iterator<Item = (StepId, Int)> {
        self.terms.iter().filter_map(|&(variable, coefficient)| match variable {
            Variable::Step(step) => Some((step, coefficient)),
            Variable::Axis(_) => None,
        })
    }

    /// Whether the two are equal at every position, whatever is known of their bounds.
    pub fn coincides_with(&self, other: &Self) -> bool {
        self.terms == other.terms && self.offset == other.offset
    }

    /// The largest magnitude that the expression may have.
    pub fn reach(&self) -> Int {
        self.greatest.max(-self.least)
    }
}
