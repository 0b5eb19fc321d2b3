//! Reductions and scans.

use super::*;

fn sums<R: ComplexPart>(dev: &Device) -> ndexpr::Result<()> {
    for shape in [[37, 70], [2, 70_001], [20_000, 4]] {
        let host = whole::<R>(shape, 1);
        let x = Array::from_ndarray(dev, &host)?;
        for axis in [Axis(0), Axis(1)] {
            assert_eq!(x.sum_axis(axis).to_ndarray()?, host.sum_axis(axis).into_dyn());
        }
        let (axis, mut running) = (Axis(usize::from(shape[1] > shape[0])), host.clone());
        running.accumulate_axis_inplace(axis, |&before, own| *own = *own + before);
        assert_eq!(x.cumsum(axis).to_ndarray()?, running.into_dyn());
    }
    Ok(())
}

#[test]
fn sums_and_running_sums_along_either_axis() {
    on_every_device(|dev| sums::<f32>(dev).and(sums::<f64>(dev)));
}

fn products_and_means<R: ComplexPart>(dev: &Device) -> ndexpr::Result<()> {
    // Units, whose products stay exact.
    let iterations = [z::<R>(1.0, 0.0), z(0.0, 1.0), z(-1.0, 0.0), z(0.0, -1.0)];
    let mut random = fastrand::Rng::with_seed(5);
    let mut host = Array2::from_shape_simple_fn([3, 500], || iterations[random.usize(..4)]);
    host[[1, 7]] = z(2.0, 3.0);
    let (x, mut running) = (Array::from_ndarray(dev, &host)?, host.clone());
    running.accumulate_axis_inplace(Axis(1), |&before, own| *own = *own * before);
    let (product, mean) = (x.product_axis(1), x.mean_axis(1));
    eval((&product, &mean))?;
    assert_eq!(product.to_vec()?, running.column(499).to_vec());
    assert_eq!(
        mean.to_vec()?,
        host.sum_axis(Axis(1)).mapv(|sum| sum / R::from(500).unwrap()).to_vec()
    );
    assert_eq!(x.cumprod(1).to_ndarray()?, running.into_dyn());

    let nothing = x.slice(s![..0, ..]);
    let all = Array::stack(0, &[nothing.sum(), nothing.product(), nothing.mean()]);
    assert_same("of nothing", all.to_vec()?, [z(0.0, 0.0), z(1.0, 0.0), z(f64::NAN, f64::NAN)]);
    Ok(())
}

#[test]
fn products_means_and_those_of_nothing() {
    on_every_device(|dev| products_and_means::<f32>(dev).and(products_and_means::<f64>(dev)));
}

#[test]
fn a_split_row_has_room_for_states_of_mixed_alignment() {
    on_every_device(|dev| {
        let x = Array::full(dev, [1 << 20], Complex64::new(1.0, -2.0)).eval()?;
        let (sum, power) = (x.sum(), x.norm_sqr().sum());
        eval((&sum, &power))?;
        assert_eq!(
            (sum.item()? / x.len() as f64, power.item()? / x.len() as f64),
            (z(1.0, -2.0), 5.0)
        );
        Ok(())
    });
}

#[test]
fn a_long_sum_keeps_its_precision() {
    on_every_device(|dev| {
        let sum = Array::full(dev, [1 << 22], Complex32::new(0.1, -0.3)).sum().item()?;
        assert!((sum / (1 << 22) as f32 - Complex32::new(0.1, -0.3)).norm() < 3e-7, "{sum}");
        Ok(())
    });
}

#[test]
fn a_projection_of_each_row_is_one_kernel() {
    on_every_device(|dev| {
        let (rows, unit) = (whole::<f64>([40, 300], 1), whole::<f64>([1, 300], 2));
        let (x, u) = (Array::from_ndarray(dev, &rows)?, Array::from_ndarray(dev, &unit)?);
        let (rest, stats) =
            dev.measure(|| (&x - (u.conj() * &x).sum_axis(Keep(1)) * &u).to_ndarray());
        let along = rows.dot(&unit.mapv(|own| own.conj()).t());
        assert_eq!((rest?, stats.launches), ((&rows - along * unit).into_dyn(), 1));
        Ok(())
    });
}
