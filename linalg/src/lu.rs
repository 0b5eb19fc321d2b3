//! LU factorisation with partial pivoting.

use faer::Par;
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::lu::partial_pivoting::factor as blocked;
use faer::prelude::*;
use faer::traits::ComplexField;
use faer::traits::math_utils::{abs1, mul, recip, sub, zero};

/// Up to this side, blocks gain nothing.
const SMALL: usize = 16;

pub fn scratch<T: ComplexField>(side: usize, par: Par) -> StackReq {
    let own = blocked::lu_in_place_scratch::<usize, T>(side, side, par, default());
    own.and(StackReq::new::<usize>(side))
}

/// Row `i` of the product of the `factors` is row `order[i]` of `a`.
pub fn factor<T: ComplexField + Copy>(
    mut factors: MatMut<'_, T>,
    order: &mut [usize],
    a: MatRef<'_, T>,
    par: Par,
    stack: &mut MemStack,
) {
    factors.copy_from(a);
    if a.nrows() > SMALL {
        let (mut inverse, stack) = stack.make_with(a.nrows(), |_| 0);
        blocked::lu_in_place(factors.rb_mut(), order, &mut inverse, par, stack, default());
        // `faer` divides by a pivot of zero, which spoils the factors of a singular matrix.
        if factors.rb().diagonal().column_vector().iter().all(|own| *own != zero()) {
            return;
        }
        factors.copy_from(a);
    }
    eliminate(factors, order);
}

fn eliminate<T: ComplexField + Copy>(mut a: MatMut<'_, T>, order: &mut [usize]) {
    let side = a.nrows();
    order.iter_mut().enumerate().for_each(|(row, own)| *own = row);
    for k in 0..side {
        let larger = |best, row| if abs1(&a[(row, k)]) > abs1(&a[(best, k)]) { row } else { best };
        let chosen = (k + 1..side).fold(k, larger);
        faer::perm::swap_rows_idx(a.rb_mut(), k, chosen);
        order.swap(k, chosen);
        let share = if a[(k, k)] == zero() { zero() } else { recip(&a[(k, k)]) };
        let (done, later) = a.rb_mut().subrows_mut(k, side - k).split_at_col_mut(k + 1);
        let mut multiples = done.col_mut(k).subrows_mut(1, side - k - 1);
        multiples.rb_mut().iter_mut().for_each(|own| *own = mul(own, &share));
        for column in later.col_iter_mut() {
            let (above, below) = column.split_at_row_mut(1);
            let above = above[0];
            for (own, multiple) in below.iter_mut().zip(multiples.rb().iter()) {
                *own = sub(own, &mul(multiple, &above));
            }
        }
    }
}
