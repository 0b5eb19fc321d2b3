//! Coordinates and addresses, as affine expressions in the coordinates of a kernel.

use smallvec::SmallVec;

use super::step::StepId;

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
    pub offset: i64,
    /// Sorted, and none has a coefficient of 0.
    terms: SmallVec<[(Variable, i64); 2]>,
    pub least: i128,
    pub greatest: i128,
}

impl AffineExpr {
    pub fn constant(value: i128) -> Self {
        Self { offset: value as i64, terms: SmallVec::new(), least: value, greatest: value }
    }

    pub fn of_axis(axis: usize, length: usize) -> Self {
        match length {
            1 => Self::constant(0),
            _ => Self::of(Variable::Axis(axis as u8), 0, length as i128 - 1),
        }
    }

    /// The position among these axes of `shape`, slowest first.
    pub fn row_major(shape: &[usize], axes: impl IntoIterator<Item = usize>) -> Self {
        let next = |above, axis| Self::of_axis(axis, shape[axis]).plus(&above, shape[axis] as i128);
        axes.into_iter().fold(Self::constant(0), next)
    }

    pub fn of_step(step: StepId, least: i128, greatest: i128) -> Self {
        Self::of(Variable::Step(step), least, greatest)
    }

    fn of(variable: Variable, least: i128, greatest: i128) -> Self {
        Self { offset: 0, terms: [(variable, 1)][..].into(), least, greatest }
    }

    pub fn shifted(&self, by: i128) -> Self {
        Self::constant(by).plus(self, 1)
    }

    /// `self + other * factor`.
    pub fn plus(mut self, other: &Self, factor: i128) -> Self {
        self.offset = self.offset.wrapping_add(other.offset.wrapping_mul(factor as i64));
        for &(variable, coefficient) in &other.terms {
            let added = coefficient.wrapping_mul(factor as i64);
            match self.terms.binary_search_by_key(&variable, |&(known, _)| known) {
                Ok(index) => self.terms[index].1 = self.terms[index].1.wrapping_add(added),
                Err(index) => self.terms.insert(index, (variable, added)),
            }
        }
        self.terms.retain(|(_, coefficient)| *coefficient != 0);
        let (one_end, other_end) = (other.least * factor, other.greatest * factor);
        self.least += one_end.min(other_end);
        self.greatest += one_end.max(other_end);
        self
    }

    /// The same expression, with its bounds narrowed to `0..length`, where it is known to lie.
    pub fn below(self, length: usize) -> Self {
        Self { least: self.least.max(0), greatest: self.greatest.min(length as i128 - 1), ..self }
    }

    pub fn coefficient(&self, axis: usize) -> i64 {
        let term = self.terms.iter().find(|(variable, _)| *variable == Variable::Axis(axis as u8));
        term.map_or(0, |&(_, coefficient)| coefficient)
    }

    pub fn coefficients(&self) -> impl Iterator<Item = i64> {
        self.terms.iter().map(|&(_, coefficient)| coefficient)
    }

    /// The steps among its variables, each with its coefficient.
    pub fn steps(&self) -> impl Iterator<Item = (StepId, i64)> {
        self.terms.iter().filter_map(|&(variable, coefficient)| match variable {
            Variable::Step(step) => Some((step, coefficient)),
            Variable::Axis(_) => None,
        })
    }

    /// Whether the two are equal at every position, whatever is known of their bounds.
    pub fn coincides_with(&self, other: &Self) -> bool {
        self.offset == other.offset && self.terms == other.terms
    }

    /// The largest magnitude that the expression may have.
    pub fn reach(&self) -> u64 {
        u64::try_from(self.greatest.max(-self.least)).unwrap_or(u64::MAX)
    }
}
