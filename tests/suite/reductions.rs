//! What reductions, scans and products give at the edges: NaN, ties, range, no elements, mistakes.

use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Numeric, Ordered};

use crate::support::{
    Children, assert_all, assert_fails, counting, on_every_device, passed, stored,
};

#[test]
fn nan_propagates_and_is_the_first_extreme() {
    on_every_device(|dev| {
        let extremes = |data: &[f32]| -> ndexpr::Result<_> {
            let x = stored(dev, data);
            let all = (x.min(), x.max(), x.argmin(), x.argmax());
            eval(&all)?;
            Ok((all.0.item()?.to_string(), all.1.item()?.to_string(), all.2.item()?, all.3.item()?))
        };
        let nan = || "NaN".to_string();
        assert_eq!(extremes(&[4.0, f32::NAN, 2.0, f32::NAN])?, (nan(), nan(), 1, 1));
        assert_eq!(extremes(&[f32::NAN; 1000])?, (nan(), nan(), 0, 0));
        assert_eq!(extremes(&[0.0, -0.0, -0.0, 0.0])?, ("-0".into(), "0".into(), 0, 0));
        assert_eq!(extremes(&[f32::INFINITY; 1000])?, ("inf".into(), "inf".into(), 0, 0));
        assert_eq!(extremes(&[f32::NEG_INFINITY; 1000])?, ("-inf".into(), "-inf".into(), 0, 0));
        Ok(())
    });
}

#[test]
fn ties_go_to_the_first_as_the_user_sees_the_array() {
    let mut data = vec![0.0_f32; 100_000];
    [17, 4099, 99_999].into_iter().for_each(|index| data[index] = 5.0);
    on_every_device(|dev| {
        let x = stored(dev, &data);
        assert_eq!(x.argmax().item()?, 17);
        assert_eq!(x.slice(s![..-1;-1]).argmax().item()?, 99_998 - 4099);
        // The last in memory is in the last column, which this view shows first.
        assert_eq!(x.reshape([6250, 16]).slice(s![.., ..;-1]).t().argmax().item()?, 6249);
        Ok(())
    });
}

#[test]
fn long_sums_do_not_stall() {
    on_every_device(|dev| {
        let ones = Array::<f32>::ones(dev, [1 << 25, 2]).eval()?;
        assert_eq!(ones.sum_axis(0).to_vec()?, [33_554_432.0; 2]);
        assert_eq!(ones.cumsum(0).row(-1).to_vec()?, [33_554_432.0; 2]);
        // Equal terms round the same way each time, which is the worst case for a chain.
        let tenths = (ones * 0.1).eval()?;
        for sums in [tenths.sum_axis(0), tenths.sum() / 2.0] {
            assert!((sums / 3_355_443.2 - 1.0).abs().max().item()? <= 4.0 * f32::EPSILON);
        }
        Ok(())
    });
}

#[test]
fn halves_accumulate_in_f32() {
    on_every_device(|dev| {
        assert_eq!(stored(dev, &[f16::ONE; 6000]).sum().item()?.to_f32(), 6000.0);
        assert_eq!(stored(dev, &[f16::from_f32(100.0); 1000]).mean().item()?.to_f32(), 100.0);
        assert_eq!(stored(dev, &[bf16::ONE; 1024]).cumsum(0).to_vec()?[1023].to_f32(), 1024.0);
        let large = stored(dev, &[f16::from_f32(300.0), f16::from_f32(-300.0)]);
        assert_eq!(large.dot(large.abs()).item()?, f16::ZERO);
        assert_eq!(large.std(0).item()?.to_f32(), 300.0);
        Ok(())
    });
}

#[test]
fn variance_does_not_cancel() {
    on_every_device(|dev| {
        let far = Vec::from_iter((0..100_000).map(|n| 16e6 + (n % 4) as f32));
        assert!((stored(dev, &far).var(0).item()? - 1.25).abs() <= 4.0 * f32::EPSILON);
        for constant in [0.1, 3e38] {
            assert_eq!(stored(dev, &[constant; 100_000]).var(0).item()?, 0.0_f32);
        }
        assert!(stored(dev, &[1.0, f32::INFINITY]).var(0).item()?.is_nan());
        assert!(stored(dev, &[1.0_f32]).var(1).item()?.is_nan());
        Ok(())
    });
}

#[test]
fn a_norm_neither_overflows_nor_underflows() {
    fn check<T: Real>(dev: &Device) -> ndexpr::Result<()> {
        let of = |x: f64| T::from(x).unwrap();
        let least = T::min_positive_value() * T::epsilon();
        let mut scales = vec![least, T::min_positive_value(), T::max_value() / of(8.0)];
        scales.extend(
            [-512, -64, 0, 39, 484]
                .map(|power| of(2.0).powi(power))
                .into_iter()
                .filter(|scale| scale.is_normal()),
        );
        for scale in scales {
            let norm = stored(dev, &[of(3.0) * scale, of(-4.0) * scale]).norm_l2().item()?;
            assert!((norm / scale - of(5.0)).abs() <= of(4.0) * T::epsilon(), "{norm} for {scale}");
        }
        assert_eq!(stored(dev, &[least, T::neg_infinity()]).norm_l2().item()?, T::infinity());
        assert!(stored(dev, &[T::nan(), T::max_value()]).norm_l2().item()?.is_nan());
        Ok(())
    }
    on_every_device(|dev| check::<f32>(dev).and(check::<f64>(dev)));
}

#[test]
fn softmax_of_huge_numbers_is_exact() {
    on_every_device(|dev| {
        let x = stored(dev, &[1.1_f32, 2.3, 3.7]) * 1e12;
        let weights = (&x - x.max()).exp();
        assert_eq!((&weights / weights.sum()).to_vec()?, [0.0, 0.0, 1.0]);
        Ok(())
    });
}

#[test]
fn integers_keep_their_order() {
    fn check<T: Numeric + Ordered>(
        dev: &Device,
        [least, greatest, one]: [T; 3],
    ) -> ndexpr::Result<()> {
        let x = stored(dev, &[greatest, least, one]);
        let all =
            (x.min(), x.max(), x.argmin(), x.argmax(), (x.sum().cast::<T>() - least).equal(least));
        eval(&all)?;
        assert_eq!(
            (all.0.item()?, all.1.item()?, all.2.item()?, all.3.item()?),
            (least, greatest, 1, 0)
        );
        assert!(all.4.item()?);
        Ok(())
    }
    on_every_device(|dev| {
        check(dev, [i8::MIN, i8::MAX, 1])?;
        check(dev, [u32::MIN, u32::MAX, 1])?;
        check(dev, [i64::MIN, i64::MAX, 1])
    });
}

#[test]
fn masks_are_tested_and_counted() {
    on_every_device(|dev| {
        let mask = counting(dev, &[3, 400]).greater(700);
        let rows = (mask.any_axis(1), mask.all_axis(1), mask.count_axis(1), mask.argmax_axis(1));
        eval(&rows)?;
        assert_eq!(
            (rows.0.to_vec()?, rows.1.to_vec()?),
            (vec![false, true, true], vec![false, false, true])
        );
        assert_eq!((rows.2.to_vec()?, rows.3.to_vec()?), (vec![0, 99, 400], vec![0, 301, 0]));
        Ok(())
    });
}

#[test]
fn no_elements_give_each_identity() {
    on_every_device(|dev| {
        let (x, mask) = (Array::<f32>::zeros(dev, [0, 3]), Array::<bool>::ones(dev, [0]));
        let zeros = [x.sum_axis(0), x.norm_l1_axis(0), x.norm_l2_axis(0), x.column(0).dot(&x)];
        for zero in zeros {
            assert_eq!(zero.to_vec()?.iter().map(|x| x.to_bits()).collect::<Vec<_>>(), [0; 3]);
        }
        assert_all(&x.product_axis(Keep(0)), 1.0);
        assert!(x.mean().item()?.is_nan() && x.var(0).item()?.is_nan());
        assert_eq!(
            (mask.any().item()?, mask.all().item()?, mask.count().item()?),
            (false, true, 0)
        );
        assert_eq!(x.max_axis(1).to_ndarray()?.shape(), [0]);
        assert_eq!(x.cumsum(1).to_ndarray()?.shape(), [0, 3]);
        assert_eq!(x.dot(Array::ones(dev, [3])).to_ndarray()?.shape(), [0]);
        Ok(())
    });
}

#[test]
fn axes_in_every_form() -> ndexpr::Result<()> {
    let x = counting(&Device::cpu(), &[2, 3, 4]);
    let chosen = vec![2_usize, 0];
    assert_eq!(x.sum_axis([0, -1]).to_vec()?, [60, 92, 124]);
    assert_eq!(x.sum_axis(&chosen[..]).shape(), x.sum_axis(&chosen).shape());
    assert_eq!(x.sum_axis(Keep(chosen)).shape(), [1, 3, 1]);
    assert_eq!(x.sum_axis(Keep(Axis(1))).shape(), [2, 1, 4]);
    assert_eq!(x.sum_axis([0; 0]).to_vec()?, x.cast::<i64>().to_vec()?);
    assert_eq!(x.argmax_axis([2, 0]).to_vec()?, [7; 3]);
    assert_eq!((x.sum().shape(), x.sum().sum().item()?), (&[][..], 276));
    Ok(())
}

#[test]
fn mistakes_name_the_call_and_the_values() {
    use ErrorKind::*;
    let dev = &Device::cpu();
    let (m, v) = (Array::<f32>::ones(dev, [2, 3]), Array::<f32>::ones(dev, [2]));
    let empty = m.slice(s![..0, ..]);
    assert_fails(m.sum_axis(2).check(), OutOfRange, "sum_axis: shape [2, 3] has no axis 2");
    assert_fails(m.cumsum(-3).check(), OutOfRange, "cumsum: shape [2, 3] has no axis -3");
    let message = "std_axis: [1, -1] repeats axis 1 of shape [2, 3]";
    assert_fails(m.std_axis(Keep([1, -1]), 0).check(), InvalidArgument, message);
    let message = "argmin_axis: shape [0, 3] has no elements along axes [0]";
    assert_fails(empty.argmin_axis(0).check(), Shape, message);
    assert_fails(empty.max().check(), Shape, "max: shape [0, 3] has no elements along axes [0, 1]");
    let message = "dot: shapes [2, 3] and [2] differ along the axis that is summed";
    assert_fails(m.dot(&v).check(), Shape, message);
    assert_fails(v.dot(v.sum()).check(), Shape, "dot: shapes [2] and [] do not both have an axis");
    let message = "add: shapes [2, 3] and [2] do not broadcast";
    assert_fails((&m + &v).mean_axis(7).check(), Shape, message);
}

#[test]
fn a_bad_index_under_a_reduction_is_an_error() {
    on_every_device(|dev| {
        let (m, indices) = (counting(dev, &[3, 8]), stored(dev, &[0, 3]));
        let sums = m.take(0, &indices).sum_axis(1);
        for part in [sums.clone(), sums.slice(s![..1])] {
            assert_eq!(part.to_vec().unwrap_err().kind(), ErrorKind::OutOfRange);
        }
        Ok(())
    });
}

#[test]
fn groups_of_one_thread_are_enough() {
    let Some(children) = Children::running(|| {
        on_every_device(|dev| {
            let ones = stored(dev, &[1.0_f32; 1000]);
            assert_eq!(ones.sum().item()?, 1000.0);
            assert_eq!(ones.cumsum(0).to_vec()?[999], 1000.0);
            assert_eq!(
                ones.reshape([10, 100]).dot(ones.reshape([100, 10])).to_vec()?,
                [100.0; 100]
            );
            Ok(())
        });
    }) else {
        return;
    };
    passed(children.command().env("POCL_MAX_WORK_GROUP_SIZE", "1").spawn());
}

#[test]
fn the_bits_do_not_depend_on_the_number_of_threads() -> ndexpr::Result<()> {
    let x = Array::<f32>::normal(&Device::cpu(), [1500, 1400], 1).eval()?;
    let results = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let reductions =
            [x.sum(), x.var_axis(0, 0), x.dot(x.row(0)), x.flatten().cumsum(0), &x / x.sum()];
        pool.install(|| reductions.map(|reduction| reduction.to_vec().unwrap()))
    };
    assert!(results(1) == results(2) && results(1) == results(7));
    Ok(())
}
