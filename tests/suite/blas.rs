//! The routines with BLAS's names.

use ndexpr::ErrorKind::{DeviceMismatch, OutOfMemory, Shape};
use ndexpr::blas;
use ndexpr::prelude::*;

use crate::model::matrices::{assert_is, both, product};
use crate::support::{
    MIB, alone, assert_all, assert_fails, counting, devices, on_every_device, stored, stored_full,
};

#[test]
fn vector_routines_update_arrays_and_parts() {
    on_every_device(|dev| {
        let (x, mut y, mut m) =
            (stored(dev, &[1, 2, 3]), stored(dev, &[10, 20, 30]), counting(dev, &[3, 3]));
        let before = y.clone();
        blas::axpy(2, &x, &mut y)?;
        blas::scal(x.sum().cast(), &mut y)?;
        assert_eq!((y.to_vec()?, before.to_vec()?), (vec![72, 144, 216], vec![10, 20, 30]));
        blas::copy(&x, m.column_mut(2))?;
        let mut top = m.row_mut(0);
        blas::swap(&mut top, &mut y)?;
        blas::scal(1, top)?;
        assert_eq!(m.to_vec()?, [72, 144, 216, 3, 4, 2, 6, 7, 3]);
        blas::rot(&mut y, m.diag_mut(0), 2, 1)?;
        assert_eq!((y.to_vec()?, m.diag(0).to_vec()?), (vec![72, 6, 5], vec![144, 7, 5]));
        Ok(())
    });
}

#[test]
fn whole_arrays_are_swapped_by_no_kernel_and_rotated_by_one() {
    on_every_device(|dev| {
        let (mut x, mut y) = (stored(dev, &[1, 2]), stored(dev, &[3, 4]));
        assert_eq!(dev.measure(|| blas::swap(&mut x, &mut y).unwrap()).1.launches, 0);
        assert_eq!(dev.measure(|| blas::rot(&mut x, &mut y, 0, 1).unwrap()).1.launches, 1);
        assert_eq!((x.to_vec()?, y.to_vec()?), (vec![1, 2], vec![-3, -4]));
        Ok(())
    });
}

#[test]
fn reductions_are_lazy() {
    on_every_device(|dev| {
        let x = stored(dev, &[3.0_f32, -12.0, 4.0, 0.0]).reshape([2, 2]);
        let ((results, index), stats) =
            dev.measure(|| ([blas::dot(&x, &x), blas::asum(&x), blas::nrm2(&x)], blas::iamax(&x)));
        assert_eq!(stats.launches, 0);
        assert_eq!(
            (results.map(|result| result.item().unwrap()), index.item()?),
            ([169.0, 19.0, 13.0], 1)
        );
        Ok(())
    });
}

#[test]
fn matrix_routines_scale_and_accumulate() {
    on_every_device(|dev| {
        let (a, x, mut y) =
            (counting(dev, &[2, 3]), stored(dev, &[1, 10, 100]), stored(dev, &[1, 2]));
        blas::gemv(2, &a, &x, -1, &mut y)?;
        assert_eq!(y.to_vec()?, [419, 1084]);
        let mut outer = a.clone();
        blas::ger(2, &stored(dev, &[1, -1]), &x, &mut outer)?;
        assert_eq!(outer.to_vec()?, [2, 21, 202, 1, -16, -195]);

        let ((a, host_a), (b, host_b)) =
            (both::<f32>(dev, &[20, 8], 1), both::<f32>(dev, &[12, 8], 2));
        let (mut c, host_c) = both::<f32>(dev, &[20, 12], 3);
        let beta = stored(dev, &[-3.0_f32]).reshape([]);
        let (outcome, stats) = dev.measure(|| blas::gemm(2.0, &a, &b.t(), &beta, &mut c));
        outcome?;
        assert_is(&c, &(product(&host_a, &host_b.reversed_axes()) * 2 - host_c * 3));
        assert_eq!((stats.launches, stats.bytes_copied), (1, 0));
        Ok(())
    });
}

#[test]
fn only_the_number_zero_for_beta_ignores_the_output() {
    on_every_device(|dev| {
        let (a, nans) = (Array::<f32>::ones(dev, [12, 12]).eval()?, || {
            Array::full(dev, [12, 12], f32::NAN).eval()
        });
        let (mut c, mut d, mut e) = (nans()?, nans()?, nans()?);
        blas::gemm(2.0, &a, &a, 0.0, &mut c)?;
        assert_all(&c, 24.0);
        blas::gemv(1.0, &a, &a.row(0), -0.0, d.column_mut(3))?;
        assert_eq!((d.column(3).sum().item()?, d.is_nan().count().item()?), (144.0, 132));
        blas::gemm(2.0, &a, &a, Array::zeros(dev, []), &mut e)?;
        assert_all(&e.is_nan(), true);
        Ok(())
    });
}

#[test]
fn a_mistake_names_both_shapes_and_changes_nothing() {
    let dev = &Device::cpu();
    let (a, x) = (counting(dev, &[2, 3]), counting(dev, &[3]));
    let (mut c, mut y, mut z) = (counting(dev, &[2, 3]), counting(dev, &[2]), counting(dev, &[3]));
    let message = |name: &str| format!("{name}: x has shape [3], and y has shape [2]");
    assert_fails(blas::axpy(1, &x, &mut y), Shape, &message("axpy"));
    assert_fails(blas::copy(&x, &mut y), Shape, &message("copy"));
    assert_fails(blas::swap(&mut z, &mut y), Shape, &message("swap"));
    assert_fails(blas::rot(&mut z, &mut y, 1, 1), Shape, &message("rot"));
    assert_fails(blas::dot(&x, &y).check(), Shape, &message("dot"));
    let message = "iamax: shape [0] has no elements";
    assert_fails(blas::iamax(&Array::<f32>::zeros(dev, [0])).check(), Shape, message);
    let message = "axpy: x has shape [3], and y has shape [2, 3]";
    assert_fails(blas::axpy(1, &x, &mut c), Shape, message);
    let message = "scal: alpha has shape [3], and a coefficient has shape []";
    assert_fails(blas::scal(&x, &mut z), Shape, message);
    let message = "gemv: a.dot(x) has shape [2], and y has shape [3]";
    assert_fails(blas::gemv(1, &a, &x, 0, &mut z), Shape, message);
    let message = "gemv: shapes [3, 2] and [3] differ along the axis that is summed";
    assert_fails(blas::gemv(1, &a.t(), &x, 0, &mut z), Shape, message);
    let message = "ger: x.outer(y) has shape [3, 3], and a has shape [2, 3]";
    assert_fails(blas::ger(1, &x, &x, &mut c), Shape, message);
    let message = "gemm: a.dot(b) has shape [2, 2], and c has shape [2, 3]";
    assert_fails(blas::gemm(1, &a, &a.t(), 0, &mut c), Shape, message);
    let message = "gemm: shapes [2, 3] and [3] are not both of matrices";
    assert_fails(blas::gemm(1, &a, &x, 0, &mut y), Shape, message);
    for other in devices().iter().filter(|other| *other != dev) {
        let message =
            format!("copy: the operands are on {other} and cpu; move one with `to_device`");
        assert_fails(blas::copy(&counting(other, &[2]), &mut y), DeviceMismatch, &message);
    }
    assert_eq!(
        [c, y, z].map(|output| output.to_vec().unwrap()),
        [6, 2, 3].map(|count| Vec::from_iter(0..count))
    );
}

#[test]
fn a_swap_without_memory_for_its_second_write_loses_nothing() {
    alone(|| {
        for dev in devices() {
            let [mut x, mut y] =
                [1.0, 2.0].map(|number| stored_full(&dev, 8 * MIB, number).unwrap());
            let shared = y.clone();
            dev.set_memory_limit(dev.memory().in_use + 4 * MIB);
            let outcome = blas::swap(x.slice_mut(s![..100]), y.slice_mut(s![..100]));
            assert_eq!(outcome.unwrap_err().kind(), OutOfMemory);
            assert_all(&x, 1.0);
            [y, shared].iter().for_each(|array| assert_all(array, 2.0));
        }
    });
}
