//! Chooses how a sparse matrix's rows are cut and grouped, from their lengths.
//!
//! A cost is a number of entries, padding included. Each group adds a `launch`, in the same units.

use std::collections::BTreeMap;
use std::iter;

/// The length of the pieces into which long rows are cut.
pub const PIECE: usize = 32;

/// The longest of some rows, and how many they are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub width: usize,
    pub rows: usize,
}

#[derive(Debug, PartialEq)]
pub struct Grouping {
    /// In ascending order of width.
    pub sizes: Vec<Size>,
    /// Whether the groups hold pieces of the rows.
    pub cuts_rows: bool,
    cost: usize,
}

impl Grouping {
    /// The cheapest for rows of these `distinct` lengths, which are in ascending order.
    pub fn cheapest(distinct: &[Size], launch: usize) -> Self {
        let whole = Self::of_whole_rows(distinct, launch);
        let long = distinct.iter().filter(|own| own.width > PIECE);
        let sums = tally(long.map(|own| Size { width: own.width.div_ceil(PIECE), ..*own }));
        if sums.is_empty() {
            return whole;
        }
        let pieces = tally(distinct.iter().flat_map(|&Size { width, rows }| {
            let full = width.saturating_sub(1) / PIECE;
            [Size { width: PIECE, rows: full * rows }, Size { width: width - full * PIECE, rows }]
        }));
        let Self { sizes, cost, .. } = Self::of_whole_rows(&pieces, launch);
        let cost = cost + Self::cheapest(&sums, launch).cost + ordering_cost(distinct, launch);
        if cost < whole.cost { Self { sizes, cuts_rows: true, cost } } else { whole }
    }

    pub fn of_whole_rows(distinct: &[Size], launch: usize) -> Self {
        // For the first so many lengths: the least cost, where the last group starts, and its rows.
        let mut best = vec![(0, 0, 0)];
        for (last, &Size { width, .. }) in distinct.iter().enumerate() {
            // Once the padding of one length costs more than a launch, a group that stopped short of it would be cheaper.
            let is_worth_padding = |own: &Size| own.rows * (width - own.width) <= launch;
            let starts = (0..=last).rev().take_while(|&start| is_worth_padding(&distinct[start]));
            let choices = starts.scan(0, |rows, start| {
                *rows += distinct[start].rows;
                Some((best[start].0 + launch + *rows * width, start, *rows))
            });
            best.push(choices.min().expect("a length can be a group by itself"));
        }
        let cost = best[distinct.len()].0 + ordering_cost(distinct, launch);
        let all = Size { width: distinct.last().map_or(0, |own| own.width), rows: count(distinct) };
        if launch + all.rows * all.width <= cost {
            return Self {
                sizes: vec![all],
                cuts_rows: false,
                cost: launch + all.rows * all.width,
            };
        }
        let ends = iter::successors(Some(distinct.len()), |&end| Some(best[end].1));
        let size = |end: usize| Size { width: distinct[end - 1].width, rows: best[end].2 };
        let mut sizes = Vec::from_iter(ends.take_while(|&end| end > 0).map(size));
        sizes.reverse();
        Self { sizes, cuts_rows: false, cost }
    }
}

fn count(sizes: &[Size]) -> usize {
    sizes.iter().map(|own| own.rows).sum()
}

/// Several groups need one more pass, which puts their rows back in order.
fn ordering_cost(distinct: &[Size], launch: usize) -> usize {
    launch + 2 * count(distinct)
}

/// One size for each width, in ascending order.
fn tally(sizes: impl Iterator<Item = Size>) -> Vec<Size> {
    let mut counts = BTreeMap::new();
    sizes
        .filter(|own| own.rows > 0)
        .for_each(|own| *counts.entry(own.width).or_default() += own.rows);
    counts.into_iter().map(|(width, rows)| Size { width, rows }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(distinct: &[(usize, usize)], launch: usize) -> (Vec<(usize, usize)>, bool) {
        let distinct = Vec::from_iter(distinct.iter().map(|&(width, rows)| Size { width, rows }));
        let Grouping { sizes, cuts_rows, .. } = Grouping::cheapest(&distinct, launch);
        (sizes.iter().map(|own| (own.width, own.rows)).collect(), cuts_rows)
    }

    #[test]
    fn rows_share_a_group_unless_their_padding_costs_more_than_a_launch() {
        assert_eq!(
            chosen(&[(3, 4), (4, 4000), (5, 1_000_000)], 100),
            (vec![(5, 1_004_004)], false)
        );
        let uneven = [(1, 10), (2, 100_000), (90, 3), (100, 5), (50_000, 1)];
        assert_eq!(chosen(&uneven, 1000), (vec![(2, 100_010), (100, 8), (50_000, 1)], false));
        assert_eq!(chosen(&[], 1000), (vec![(0, 0)], false));
    }

    #[test]
    fn long_rows_are_cut_if_they_would_need_many_groups() {
        let halving = Vec::from_iter((5..=20).map(|power| (1 << power, 1 << (20 - power))));
        assert_eq!(chosen(&halving, 1 << 19), (vec![(PIECE, (16 << 20) / PIECE)], true));
        assert_eq!(chosen(&[(1000, 1 << 14)], 1 << 19), (vec![(1000, 1 << 14)], false));
    }
}
