//! The steps of a program that reduction, scan and multiply.

use super::Program;
use crate::model::{Paired, Reduction, Word};

impl<T: Word> Program<'_, T> {
    /// A reduction or scan of `x`, which may be broadcast back over it; or `None` if it has no answer.
    pub fn reduce(&mut self, x: &Paired<T>) -> Option<Paired<T>> {
        let (shape, rank) = (x.shape(), x.shape().len());
        let reductions = [
            Reduction::Sum,
            Reduction::Sum,
            Reduction::Product,
            Reduction::Min,
            Reduction::Max,
            Reduction::ArgMax,
        ];
        let reduction =
            reductions[self.random.usize(..if x.host.is_empty() { 3 } else { reductions.len() })];
        let axes = match self.random.bool() {
            true => vec![rank.checked_sub(1)?],
            false => Vec::from_iter((0..rank).filter(|_| self.random.bool())),
        };
        Some(match self.random.u8(..8) {
            0 if rank > 0 => x.running(self.random.usize(..rank), self.one_in(4)),
            1 if rank > 0 => {
                let (other, axis) = (self.operand(), rank - self.random.usize(1..=rank.min(2)));
                x.dot(&self.fitted(&other, &shape[axis..=axis]), axis)
            }
            2..=4 => {
                let reduced = x.reduce(reduction, &axes, true);
                if self.one_in(3) {
                    self.variables.push(reduced.clone());
                }
                x.clone().mixed_with(reduced)
            }
            _ => x.reduce(reduction, &axes, self.random.bool()),
        })
        .filter(|reduced| reduced.host.len() <= self.max_count)
    }

    /// A product of `x` and another matrix or batch, on either side; or `None` if `x` is no matrix.
    pub fn multiply(&mut self, x: &Paired<T>) -> Option<Paired<T>> {
        let (batch, &[rows, columns]) = x.shape().split_last_chunk()?;
        let (lines, is_left) = (*self.random.choice(self.lengths)?, self.random.bool());
        let batch = if self.random.bool() { batch } else { &[] };
        let sides = if is_left { [columns, lines] } else { [lines, rows] };
        let matrices: usize = x.shape().iter().rev().skip(2).product();
        if matrices * lines * rows.max(columns) > self.max_count {
            return None;
        }
        let other = if self.one_in(4) { x.clone() } else { self.operand() };
        let other = self.fitted(&other, &[batch, &sides].concat());
        Some(if is_left { x.times(&other) } else { other.times(x) })
    }
}
