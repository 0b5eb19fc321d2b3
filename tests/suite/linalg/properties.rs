//! LAPACK's own criteria: each residual and each loss of orthogonality is a small multiple of `n · ε`.

use fastrand::Rng;
use ndexpr::linalg::{self, Field, Triangle};
use ndexpr::num_complex::{Complex32, Complex64};
use ndexpr::prelude::*;
use ndexpr::{Numeric, Result};

use super::matrices::{Format, Kind, Matrix, adjoint, diagonal, download, norm, upload};
use crate::support::on_every_device;

/// LAPACK's tests allow 30 units of roundoff, and an epsilon is two.
const LIMIT: f64 = 15.0;

/// A batch with one matrix of each kind.
struct Trial<T> {
    format: Format,
    kinds: Vec<Kind>,
    shape: [usize; 2],
    a: Array<T>,
}

impl<T: Field> Trial<T> {
    fn new(
        dev: &Device,
        shape: [usize; 2],
        hermitian: bool,
        wanted: fn(&Kind) -> bool,
    ) -> Result<Self> {
        let (format, kinds) =
            (Format::of::<T>(), Vec::from_iter(Kind::ALL.into_iter().filter(wanted)));
        let random = &mut Rng::with_seed((shape[0] * 1000 + shape[1]) as u64);
        let all =
            Vec::from_iter(kinds.iter().map(|&kind| format.matrix(kind, shape, hermitian, random)));
        Ok(Self { format, kinds, shape, a: upload(dev, &all)? })
    }

    /// Brings a batch that scales as a `power` of the matrices near 1, so that the checks can't overflow.
    fn host<U: Numeric>(&self, batch: &Array<U>, power: f64) -> Result<Vec<Matrix>> {
        let all = download(batch)?.into_iter().zip(&self.kinds);
        Ok(all.map(|(own, &kind)| own * self.format.unit(kind).powf(power)).collect())
    }

    /// `error` gives a difference, and the size that it is relative to.
    #[track_caller]
    fn assert_small(&self, what: &str, error: impl Fn(usize) -> (Matrix, f64)) {
        let Self { format, shape, .. } = self;
        for (index, kind) in self.kinds.iter().enumerate() {
            let (difference, size) = error(index);
            let (error, unit) =
                (norm(&difference), shape[0].max(shape[1]) as f64 * format.epsilon * size);
            let name = std::any::type_name::<T>();
            assert!(
                error <= LIMIT * unit,
                "{what} of {kind:?} {name} {shape:?} is {}",
                error / unit
            );
        }
    }

    #[track_caller]
    fn assert_orthonormal(&self, what: &str, columns: &[Matrix]) {
        self.assert_small(what, |i| {
            (adjoint(&columns[i]).dot(&columns[i]) - Matrix::eye(columns[i].ncols()), 1.0)
        });
    }

    /// Right-hand sides, on the scale of each matrix.
    fn sides(&self, count: usize) -> Result<Array<T>> {
        let random = &mut Rng::with_seed(1);
        let own =
            |&kind| self.format.random([self.shape[0], count], random) / self.format.unit(kind);
        upload(self.a.device(), &Vec::from_iter(self.kinds.iter().map(own)))
    }

    #[track_caller]
    fn assert_solves(&self, a: &Array<T>, x: &Array<T>, b: &Array<T>) -> Result<()> {
        let (a, x, b) = (self.host(a, 1.0)?, self.host(x, 0.0)?, self.host(b, 1.0)?);
        self.assert_small("a · x - b", |i| (a[i].dot(&x[i]) - &b[i], norm(&a[i]) * norm(&x[i])));
        Ok(())
    }
}

fn is_upper(a: &Matrix) -> bool {
    a.indexed_iter().all(|((row, column), own)| row <= column || *own == Complex64::ZERO)
}

fn cholesky<T: Field>(dev: &Device, [side, count]: [usize; 2]) -> Result<()> {
    let trial = Trial::<T>::new(dev, [side; 2], true, |own| !own.is_singular())?;
    let l = linalg::cholesky(trial.a.tril(0));
    let (a, l) = (trial.host(&trial.a, 1.0)?, trial.host(&l, 0.5)?);
    assert!(l.iter().all(|own| is_upper(&adjoint(own))));
    trial.assert_small("l · lᴴ - a", |i| (l[i].dot(&adjoint(&l[i])) - &a[i], norm(&a[i])));
    let b = trial.sides(count)?;
    for (triangle, read) in [(Triangle::Lower, trial.a.tril(0)), (Triangle::Upper, trial.a.triu(0))]
    {
        trial.assert_solves(&read, &linalg::solve_triangular(&trial.a, &b, triangle), &b)?;
    }
    Ok(())
}

fn lu<T: Field>(dev: &Device, [side, count]: [usize; 2]) -> Result<()> {
    let trial = Trial::<T>::new(dev, [side; 2], false, |_| true)?;
    let factors = linalg::lu(&trial.a);
    let order = factors.order().insert_axis(2).broadcast(trial.a.shape());
    let a = trial.host(&trial.a.take_along_axis(1, order), 1.0)?;
    let (l, u) = (trial.host(&factors.l(), 0.0)?, trial.host(&factors.u(), 1.0)?);
    trial.assert_small("l · u - a", |i| (l[i].dot(&u[i]) - &a[i], norm(&a[i])));
    assert!(factors.order().sort(1).equal(Array::arange(dev, side)).all().item()?);

    let trial = Trial::<T>::new(dev, [side; 2], false, |own| !own.is_singular())?;
    let b = trial.sides(count)?;
    trial.assert_solves(&trial.a, &linalg::solve(&trial.a, &b), &b)
}

fn qr<T: Field>(dev: &Device, shape: [usize; 2]) -> Result<()> {
    let trial = Trial::<T>::new(dev, shape, false, |_| true)?;
    let (q, r) = linalg::qr(&trial.a);
    let (a, q, r) = (trial.host(&trial.a, 1.0)?, trial.host(&q, 0.0)?, trial.host(&r, 1.0)?);
    assert!(
        r.iter().all(|own| is_upper(own) && own.diag().iter().all(|z| z.re >= 0.0 && z.im == 0.0))
    );
    trial.assert_small("q · r - a", |i| (q[i].dot(&r[i]) - &a[i], norm(&a[i])));
    trial.assert_orthonormal("q", &q);
    Ok(())
}

fn eigh<T: Field>(dev: &Device, [side, _]: [usize; 2]) -> Result<()> {
    let mut trial = Trial::<T>::new(dev, [side; 2], true, |_| true)?;
    // The first is indefinite, and dense in its eigenvalues.
    let own = trial.format.random([side; 2], &mut Rng::with_seed(2));
    trial.a.slice_mut(s![..1, .., ..]).assign(upload::<T>(dev, &[&own + adjoint(&own)])?)?;
    let (values, vectors) = linalg::eigh(trial.a.tril(0));
    let (a, w, v) =
        (trial.host(&trial.a, 1.0)?, trial.host(&values, 1.0)?, trial.host(&vectors, 0.0)?);
    assert!(w.iter().all(|own| own.iter().map(|z| z.re).is_sorted()));
    trial.assert_small("a · v - v · w", |i| {
        (a[i].dot(&v[i]) - v[i].dot(&diagonal(&w[i])), norm(&a[i]))
    });
    trial.assert_orthonormal("v", &v);
    let alone = trial.host(&linalg::eigvalsh(&trial.a), 1.0)?;
    trial.assert_small("eigvalsh", |i| (diagonal(&(&alone[i] - &w[i])), norm(&a[i])));
    Ok(())
}

fn eig<T: Field>(dev: &Device, [side, _]: [usize; 2]) -> Result<()> {
    assert_eigenpairs(&Trial::<T>::new(dev, [side; 2], false, |_| true)?)
}

fn assert_eigenpairs<T: Field>(trial: &Trial<T>) -> Result<()> {
    let (values, vectors) = linalg::eig(&trial.a);
    let (a, w, v) =
        (trial.host(&trial.a, 1.0)?, trial.host(&values, 1.0)?, trial.host(&vectors, 0.0)?);
    trial.assert_small("a · v - v · w", |i| {
        (a[i].dot(&v[i]) - v[i].dot(&diagonal(&w[i])), norm(&a[i]))
    });
    let identity = Matrix::eye(trial.shape[0]);
    trial.assert_small("the lengths", |i| (adjoint(&v[i]).dot(&v[i]) * &identity - &identity, 1.0));
    // The residuals would be as small if one eigenvalue were given in place of another.
    trial.assert_small("the traces", |i| {
        let first = w[i].sum() - a[i].diag().sum();
        let second = (&w[i] * &w[i]).sum() - (&a[i] * &a[i].t()).sum();
        (
            Matrix::from_elem([1, 1], (first.norm() * norm(&a[i]) + second.norm()).into()),
            4.0 * norm(&a[i]).powi(2),
        )
    });
    assert_eq!(linalg::eigvals(&trial.a).to_vec()?, values.to_vec()?);
    for (w, v) in w.iter().zip(&v).filter(|_| !trial.format.is_complex) {
        for (j, value) in w.iter().enumerate() {
            let partner = j + usize::from(value.im > 0.0) - usize::from(value.im < 0.0);
            assert_eq!(value.conj(), w[[partner, 0]]);
            assert_eq!(v.column(j).mapv(|own| own.conj()), v.column(partner));
        }
    }
    Ok(())
}

/// Matrices that are defective, or on which the usual shifts make no progress.
#[test]
fn eig_takes_matrices_that_stall_plain_sweeps() {
    let elements: [fn(usize, usize, usize) -> f64; 7] = [
        |i, j, side| f64::from(i == (j + 1) % side),
        |i, j, _| f64::from(i + 1 == j),
        |i, j, _| f64::from(i == j || i == j + 1),
        |i, j, _| f64::from(i == j + 1) - f64::from(i + 1 == j),
        // Pairs that are weakly coupled, and rotations that are repeated.
        |i, j, _| {
            f64::from(i ^ 1 == j)
                + (f64::from(i + 1 == j && i % 2 == 1) - f64::from(j + 1 == i && j % 2 == 1)) * 1e-4
        },
        |i, j, _| f64::from(i + 2 == j) + f64::from(i ^ 1 == j) * (i as f64 - j as f64),
        |i, j, side| f64::from(i <= j + 1) * (side - i.max(j)) as f64,
    ];
    on_every_device(|dev| {
        for side in [4, 30] {
            let all = elements
                .map(|own| Matrix::from_shape_fn([side; 2], |(i, j)| own(i, j, side).into()));
            let (format, kinds) = (Format::of::<f32>(), vec![Kind::Random; all.len()]);
            assert_eigenpairs(&Trial {
                format,
                kinds,
                shape: [side; 2],
                a: upload::<f32>(dev, &all)?,
            })?;
        }
        Ok(())
    });
}

fn svd<T: Field>(dev: &Device, shape: [usize; 2]) -> Result<()> {
    let trial = Trial::<T>::new(dev, shape, false, |_| true)?;
    let (u, values, vh) = linalg::svd(&trial.a);
    let (a, s) = (trial.host(&trial.a, 1.0)?, trial.host(&values, 1.0)?);
    let (u, v) = (trial.host(&u, 0.0)?, Vec::from_iter(trial.host(&vh, 0.0)?.iter().map(adjoint)));
    assert!(s.iter().all(|own| own.iter().map(|z| -z.re).chain([0.0]).is_sorted()));
    trial.assert_small("u · s · vh - a", |i| {
        (u[i].dot(&diagonal(&s[i])).dot(&adjoint(&v[i])) - &a[i], norm(&a[i]))
    });
    trial.assert_orthonormal("u", &u);
    trial.assert_orthonormal("v", &v);
    let alone = trial.host(&linalg::svdvals(&trial.a), 1.0)?;
    trial.assert_small("svdvals", |i| (diagonal(&(&alone[i] - &s[i])), norm(&a[i])));
    Ok(())
}

/// The residual is orthogonal to the columns, and the solution is the pseudo-inverse's.
fn least_squares<T: Field>(dev: &Device, shape: [usize; 2]) -> Result<()> {
    let is_clear = |own: &Kind| !matches!(own, Kind::Graded | Kind::BadlyScaled | Kind::Random);
    let trial = Trial::<T>::new(dev, shape, false, is_clear)?;
    let b = trial.sides(2)?;
    let (x, p) = (
        trial.host(&linalg::lstsq(&trial.a, &b), 0.0)?,
        trial.host(&linalg::pinv(&trial.a), -1.0)?,
    );
    let (a, b) = (trial.host(&trial.a, 1.0)?, trial.host(&b, 1.0)?);
    trial.assert_small("aᴴ · (a · x - b)", |i| {
        (adjoint(&a[i]).dot(&(a[i].dot(&x[i]) - &b[i])), norm(&a[i]) * norm(&b[i]))
    });
    trial.assert_small("p · a · p - p", |i| (p[i].dot(&a[i]).dot(&p[i]) - &p[i], norm(&p[i])));
    trial.assert_small("p · b - x", |i| (p[i].dot(&b[i]) - &x[i], norm(&p[i]) * norm(&b[i])));
    Ok(())
}

type Check = fn(&Device, [usize; 2]) -> Result<()>;

/// The shapes cross the sides at which a GPU changes its method. For a square system, the second number is how many
/// right-hand sides it has.
const SMALL: [[usize; 2]; 2] = [[5, 3], [16, 17]];
const LARGE: [[usize; 2]; 1] = [[150, 70]];
const OTHERS: [[usize; 2]; 13] = [
    [1, 1],
    [2, 2],
    [3, 1],
    [1, 4],
    [9, 9],
    [31, 33],
    [33, 20],
    [48, 48],
    [64, 64],
    [65, 65],
    [70, 129],
    [257, 3],
    [330, 200],
];

macro_rules! properties {
    ($($name:ident)+) => {$(
        mod $name {
            use super::*;

            const CHECKS: [Check; 4] = [$name::<f32>, $name::<Complex32>, $name::<f64>, $name::<Complex64>];

            #[test]
            fn small_matrices() {
                on_every_device(|dev| CHECKS[1..3].iter().zip(SMALL).try_for_each(|(check, shape)| check(dev, shape)));
            }

            #[test]
            fn large_matrices() {
                on_every_device(|dev| LARGE.into_iter().try_for_each(|shape| CHECKS[0](dev, shape)));
            }

            #[test]
            #[ignore = "compiles many kernels"]
            fn every_type_and_shape() {
                let shapes = || SMALL.into_iter().chain(LARGE).chain(OTHERS);
                on_every_device(|dev| {
                    CHECKS.iter().try_for_each(|check| shapes().try_for_each(|shape| check(dev, shape)))
                });
            }
        }
    )+};
}
properties!(cholesky lu qr eig eigh svd least_squares);

#[test]
fn tall_matrices_take_a_tree_of_tiles() {
    on_every_device(|dev| {
        [[4100, 5], [1300, 64]].into_iter().try_for_each(|shape| qr::<f32>(dev, shape))
    });
}
