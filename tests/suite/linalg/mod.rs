//! Factorisations and solvers: known results, mistakes and shapes here, and their accuracy in `properties`.

mod matrices;
mod properties;

use ndexpr::linalg::{self, Triangle};
use ndexpr::num_complex::Complex32;
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Recorded, Result};

use crate::support::{assert_fails, on_every_device};

fn array(dev: &Device, shape: &[usize], elements: &[f32]) -> Array<f32> {
    Array::from_slice(dev, shape, elements).unwrap()
}

#[track_caller]
fn assert_near(own: &Array<f32>, expected: &[f32]) {
    let (own, size) =
        (own.to_vec().unwrap(), expected.iter().fold(0.0, |most, own| own.abs().max(most)));
    let is_near = |(own, expected): (&f32, &f32)| (own - expected).abs() <= 1e-6 * size;
    assert!(own.len() == expected.len() && own.iter().zip(expected).all(is_near), "{own:?}");
}

/// Identities of this side in a batch of `[2, 3]`, with `corner` in the last rows and columns of matrix `[1, 1]`.
fn batch_with(dev: &Device, side: usize, corner: [f32; 4]) -> Result<Array<f32>> {
    let mut all = Array::eye(dev, side).broadcast([2, 3, side, side]);
    all.slice_mut(s![1, 1, -2.., -2..]).assign(array(dev, &[2, 2], &corner))?;
    all.eval()
}

#[test]
fn a_matrix_with_no_factor_or_solution_is_named() {
    on_every_device(|dev| {
        for side in [2, 70] {
            let (b, kind) = (Array::ones(dev, [side]), ErrorKind::Numerical);
            let singular = batch_with(dev, side, [1.0, 2.0, 2.0, 4.0])?;
            let message = |name, cause| format!("{name}: matrix [1, 1] of the batch {cause}");
            let text = message("cholesky", "is not positive definite");
            assert_fails(linalg::cholesky(&singular).eval(), kind, &text);
            assert_fails(linalg::cholesky(&singular).slice(s![0, 0, 0, 0]).item(), kind, &text);
            assert_fails(
                linalg::solve(&singular, &b).eval(),
                kind,
                &message("solve", "is singular"),
            );
            assert_fails(linalg::inv(&singular).sum().item(), kind, &message("inv", "is singular"));
            assert_eq!(linalg::det(&singular).to_vec()?, [1.0, 1.0, 1.0, 1.0, 0.0, 1.0]);

            let (zero, text) = (
                batch_with(dev, side, [1.0, 0.0, 2.0, 0.0])?,
                message("solve_triangular", "is singular"),
            );
            assert_fails(linalg::solve_triangular(zero, &b, Triangle::Lower).eval(), kind, &text);
            for corner in [[1.0, f32::NAN, 0.0, 1.0], [1.0, 0.0, f32::INFINITY, 1.0]] {
                let a = batch_with(dev, side, corner)?;
                let text = |name| message(name, "has an element that is not finite");
                assert_fails(linalg::cholesky(&a).eval(), kind, &text("cholesky"));
                assert_fails(linalg::eigvals(&a).eval(), kind, &text("eigvals"));
                assert_fails(linalg::eigh(&a).1.eval(), kind, &text("eigh"));
                assert_fails(linalg::svd(&a).0.eval(), kind, &text("svd"));
                assert_fails(linalg::lstsq(&a, &b).eval(), kind, &text("lstsq"));
                assert_eq!(linalg::solve(&a, &b).eval().unwrap_err().kind(), kind);
                assert!(!linalg::qr(&a).1.is_finite().all().item()?);
            }
        }
        Ok(())
    });
}

#[test]
fn a_pivot_that_is_only_rounding_error_is_singular_but_a_small_one_is_not() {
    on_every_device(|dev| {
        let (a, b) =
            (Array::<f32>::arange(dev, 9).reshape([3, 3]) * 0.1 + 0.1, Array::ones(dev, [3]));
        assert_fails(
            linalg::solve(a, &b).eval(),
            ErrorKind::Numerical,
            "solve: the matrix is singular",
        );
        let scales = array(dev, &[3], &[1e20, 1.0, 1e-20]);
        assert_near(&(linalg::solve(Array::from_diag(&scales, 0), b) * scales), &[1.0; 3]);
        Ok(())
    });
}

#[test]
fn small_cases_have_their_known_results() {
    on_every_device(|dev| {
        let square = |elements: [f32; 4]| array(dev, &[2, 2], &elements);
        let assert_orthogonal = |q: &Array<f32>| assert_near(&q.t().dot(q), &[1.0, 0.0, 0.0, 1.0]);
        let (q, r) = linalg::qr(square([0.0, 3.0, 0.0, 4.0]));
        assert_orthogonal(&q);
        assert_near(&q.dot(r), &[0.0, 3.0, 0.0, 4.0]);
        let (u, s, vh) = linalg::svd(square([0.0; 4]));
        [u, vh].iter().for_each(assert_orthogonal);
        assert_eq!(s.to_vec()?, [0.0; 2]);
        assert_near(&linalg::svdvals(square([3.0, 3.0, 4.0, 4.0])), &[7.071_068, 0.0]);
        assert_near(&linalg::eigh(square([2.0, 1.0, 1.0, 2.0]) * 1e-25).0, &[1e-25, 3e-25]);
        assert_near(&linalg::inv(square([0.0, 2.0, 4.0, 1.0])), &[-0.125, 0.25, 0.5, 0.0]);
        assert_near(&linalg::pinv(square([1.0; 4])), &[0.25; 4]);
        assert_near(
            &linalg::lstsq(array(dev, &[1, 2], &[3.0, 4.0]), array(dev, &[1], &[25.0])),
            &[3.0, 4.0],
        );
        Ok(())
    });
}

#[test]
fn eigenvalues_do_not_depend_on_the_order_or_the_units_of_the_rows() {
    on_every_device(|dev| {
        for side in [4, 9] {
            let sorted = |a: Array<f32>| linalg::eigvals(a).re().sort(0);
            let (a, rows) =
                (Array::<f32>::uniform(dev, [side; 2], 1), Array::<i64>::arange(dev, side));
            let order = rows.shuffle(0, 2);
            let defective = a.tril(-1) + Array::eye(dev, side) * 3.0;
            assert_eq!(
                sorted(defective.take(0, &order).take(1, &order)).to_vec()?,
                vec![3.0; side]
            );
            let units = (order.cast::<f32>() * 7.0).exp2();
            let in_units = sorted(&a * &units / units.insert_axis(1));
            assert!(in_units.all_close(sorted(a), 0.0, 1e-5).item()?);
        }
        let (values, vectors) = linalg::eig(array(dev, &[2, 2], &[1.0, -8.0, 2.0, 1.0]));
        assert_eq!(values.to_vec()?, [Complex32::new(1.0, 4.0), Complex32::new(1.0, -4.0)]);
        assert_near(&(vectors.im() * 5_f32.sqrt()), &[0.0, 0.0, -1.0, 1.0]);
        Ok(())
    });
}

#[test]
fn determinants_have_the_sign_of_the_reordering_and_a_logarithm_that_cannot_overflow() {
    on_every_device(|dev| {
        for (side, sign) in [(3, 1.0), (4, -1.0), (70, -1.0), (301, 1.0)] {
            let cycle = Array::<f32>::eye(dev, side).roll(0, 1);
            assert_eq!(linalg::det(&cycle).item()?, sign);
            let (own, logarithm) = linalg::slogdet(cycle * 1e30);
            assert_eq!(own.item()?, sign);
            assert_near(&logarithm, &[side as f32 * 1e30_f32.ln()]);
        }
        let (sign, logarithm) = linalg::slogdet(Array::<f32>::ones(dev, [20, 20]));
        assert_eq!([sign.item()?, logarithm.item()?], [0.0, f32::NEG_INFINITY]);
        let turn = Array::<Complex32>::eye(dev, 3) * Complex32::new(0.0, 2.0);
        assert_eq!(linalg::det(&turn).item()?, Complex32::new(0.0, -8.0));
        assert_eq!(linalg::slogdet(&turn).0.item()?, Complex32::new(0.0, -1.0));
        Ok(())
    });
}

#[test]
fn batches_broadcast_and_a_side_of_rank_one_is_a_vector() {
    on_every_device(|dev| {
        let shapes: [[&[usize]; 3]; 5] = [
            [&[3, 3], &[3], &[3]],
            [&[3, 3, 3], &[3], &[3, 3]],
            [&[3, 3, 3], &[3, 3], &[3, 3, 3]],
            [&[3, 3], &[2, 4, 3, 2], &[2, 4, 3, 2]],
            [&[2, 1, 3, 3], &[4, 3, 2], &[2, 4, 3, 2]],
        ];
        for [left, right, expected] in shapes {
            let a = (Array::<f32>::uniform(dev, left, 1) + Array::eye(dev, 3)).tril(0).eval()?;
            let b = Array::<f32>::uniform(dev, right, 2).eval()?;
            for x in [
                linalg::solve(&a, &b),
                linalg::solve_triangular(&a, &b, Triangle::Lower),
                linalg::lstsq(&a, &b),
            ] {
                assert_eq!(x.shape(), expected);
                let image = if b.ndim() == 1 {
                    a.dot(x.insert_axis(-1)).index_axis(-1, 0)
                } else {
                    a.dot(x)
                };
                assert!(image.all_close(&b, 0.0, 1e-5).item()?, "{left:?} and {right:?}");
            }
        }
        Ok(())
    });
}

#[test]
fn empty_matrices_and_batches_give_empty_results() {
    on_every_device(|dev| {
        let zeros = |shape: &[usize]| Array::<f32>::zeros(dev, shape);
        let shape = |own: Array<f32>| own.eval().unwrap().shape().to_vec();
        for square in [[0, 3, 3], [2, 0, 0]] {
            let (a, (values, vectors)) = (zeros(&square), linalg::eigh(zeros(&square)));
            let solved = linalg::solve_triangular(&a, &a, Triangle::Upper);
            for own in [
                linalg::cholesky(&a),
                linalg::inv(&a),
                linalg::pinv(&a),
                linalg::lu(&a).l(),
                solved,
                vectors,
            ] {
                assert_eq!(shape(own), square);
            }
            assert_eq!(shape(values), square[..2]);
            let (values, vectors) = linalg::eig(&a);
            assert_eq!([values.re(), vectors.re()].map(shape), [&square[..2], &square]);
            assert_eq!(linalg::det(&a).to_vec()?, vec![1.0; square[0]]);
        }
        let ((q, r), (u, s, vh)) = (linalg::qr(zeros(&[4, 0])), linalg::svd(zeros(&[0, 4])));
        assert_eq!([q, r, u, s, vh].map(shape), [&[4, 0][..], &[0, 0], &[0, 0], &[0], &[0, 4]]);
        assert_eq!(linalg::lstsq(zeros(&[0, 2]), zeros(&[0])).to_vec()?, [0.0; 2]);
        assert_eq!(shape(linalg::solve(Array::eye(dev, 2), zeros(&[2, 0]))), [2, 0]);
        Ok(())
    });
}

#[test]
fn bad_shapes_are_named() {
    let (ones, kind) =
        (|shape: &[usize]| Array::<f32>::ones(&Device::cpu(), shape), ErrorKind::Shape);
    assert_fails(linalg::qr(ones(&[3])).1.check(), kind, "qr: shape [3] has fewer than two axes");
    let text = "det: the matrices of shape [2, 3] are not square";
    assert_fails(linalg::det(ones(&[2, 3])).check(), kind, text);
    let text = "solve: right-hand sides of shape [2] lack 3 rows";
    assert_fails(linalg::solve(ones(&[3, 3]), ones(&[2])).check(), kind, text);
    let text = "solve: batches of shapes [2] and [4] do not broadcast";
    assert_fails(linalg::solve(ones(&[2, 3, 3]), ones(&[4, 3, 1])).check(), kind, text);
    let text = "lstsq: right-hand sides of shape [2, 3] lack 3 rows";
    assert_fails(linalg::lstsq(ones(&[3, 2]), ones(&[2, 3])).check(), kind, text);
    let carried = linalg::lstsq(ones(&[3, 2]), ones(&[2]) + ones(&[3])).check();
    assert!(carried.unwrap_err().to_string().starts_with("add: "));
}

#[test]
fn a_batch_takes_no_more_launches_than_one_matrix_and_only_its_check_waits() {
    on_every_device(|dev| {
        for side in [3, 70] {
            let [one, many] = [2, 40].map(|count| {
                let a = Array::<f32>::eye(dev, side).broadcast([count, side, side]).eval().unwrap();
                dev.measure(|| linalg::cholesky(&a).eval().unwrap()).1
            });
            assert!(many.launches <= one.launches + 2 && many.waits == 1, "{one:?} and {many:?}");
        }
        Ok(())
    });
}

/// More sides than a GPU takes at once, for triangles that one kernel takes and for one that it doesn't.
#[test]
fn many_sides_are_solved_together() {
    on_every_device(|dev| {
        for (side, triangle) in
            [(5, Triangle::Upper), (45, Triangle::Lower), (300, Triangle::Upper)]
        {
            // Small whole numbers keep every step exact.
            let whole = |shape: [usize; 3], seed| {
                (Array::<f32>::uniform(dev, shape, seed) * 3.0).floor() - 1.0
            };
            let (a, x) = (whole([32, side, side], 1), whole([32, side, 131], 2).eval()?);
            let beside = if triangle == Triangle::Upper { a.triu(1) } else { a.tril(-1) };
            let a = (beside + Array::eye(dev, side) * 2.0).eval()?;
            assert!(linalg::solve_triangular(&a, a.dot(&x), triangle).to_vec()? == x.to_vec()?);
        }
        Ok(())
    });
}

#[test]
fn solvers_are_recorded() {
    on_every_device(|dev| {
        for side in [4, 70] {
            let a = (Array::<f32>::uniform(dev, [side, side], 1)
                + Array::eye(dev, side) * side as f32)
                .eval()?;
            let step = |a: Array<f32>| {
                let (values, vectors) = linalg::eigh(&a);
                let root = linalg::cholesky((&vectors * values).dot(vectors.t()));
                Ok(linalg::solve(&root, root.dot(&a)))
            };
            let replayed = Recorded::new(step).repeat(a.clone(), 9)?;
            assert!(replayed.all_close(&a, 1e-4, 1e-3).item()?);
        }
        let shrink = Recorded::new(|a: Array<f32>| Ok(linalg::cholesky(&a) * 0.0 + &a - 1.0));
        let error = shrink.repeat(Array::full(dev, [1, 1], 3.0), 5).unwrap_err().error;
        assert!(
            error.to_string().contains("turn 4 of 5: cholesky: the matrix is not positive"),
            "{error}"
        );
        Ok(())
    });
}
