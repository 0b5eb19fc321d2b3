//! What shares a kernel with a reduction, and when a pending reduction is stored.

use ndexpr::prelude::*;

use crate::support::{
    MIB, alone, assert_all, counting, has_f64, on_every_device, stored, stored_full,
};

/// How many kernels the plan has. A split one may take a second launch.
fn kernels<T: Element>(array: &Array<T>) -> usize {
    array.explain().unwrap().lines().filter(|line| line.starts_with("kernel ")).count()
}

fn softmax(x: &Array<f32>) -> Array<f32> {
    let weights = (x - x.max_axis(Keep(-1))).exp();
    &weights / weights.sum_axis(Keep(-1))
}

fn layer_norm(x: &Array<f32>, gain: &Array<f32>, bias: &Array<f32>) -> Array<f32> {
    let centred = x - x.mean_axis(Keep(-1));
    &centred / (centred.powi(2).mean_axis(Keep(-1)) + 1e-5).sqrt() * gain + bias
}

/// A plan depends on the shapes of stored arrays, which are dear at these sizes. This has the shape,
/// and strides that are none of them zero.
fn vast(dev: &Device, shape: &[usize]) -> Array<f32> {
    Array::arange(dev, shape.iter().product()).reshape(shape)
}

#[test]
fn the_benchmarks_take_as_few_passes_as_they_can() {
    on_every_device(|dev| {
        let [v, m, tall, rows, columns, points] = [
            &[1 << 28][..],
            &[16384; 2],
            &[1 << 24, 16],
            &[32768, 4096],
            &[1 << 20, 256],
            &[1 << 20, 16],
        ]
        .map(|shape| vast(dev, shape));
        let mut once = vec![v.dot(&v), (&v - 1.0).powi(2).sum(), m.dot(m.row(0)), m.row(0).dot(&m)];
        once.extend([&m, &tall].iter().flat_map(|m| [m.sum_axis(0), m.sum_axis(1)]));
        once.extend([softmax(&rows), layer_norm(&rows, &rows.row(0), &rows.row(1)), v.cumsum(0)]);
        assert!(once.iter().all(|work| kernels(work) == 1) && kernels(&v.argmax()) == 1);

        assert_eq!(kernels(&((&columns - columns.mean_axis(0)) / columns.std_axis(0, 0))), 2);
        let differences = points.insert_axis(1) - vast(dev, &[64, 16]);
        assert_eq!(kernels(&differences.powi(2).sum_axis(-1).argmin_axis(-1)), 1);
        let differences = points.tile([1, 8]).insert_axis(1) - vast(dev, &[64, 128]);
        assert_eq!(kernels(&differences.powi(2).sum_axis(-1).argmin_axis(-1)), 2);
        Ok(())
    });
}

#[test]
fn softmax_and_layer_norm_are_one_launch_each() {
    on_every_device(|dev| {
        let x = Array::<f32>::normal(dev, [5, 256], 1).eval()?;
        let (gain, bias) = (stored(dev, &[2.0; 256]), stored(dev, &[1.0; 256]));
        let results = [softmax(&x), layer_norm(&x, &gain, &bias)];
        for result in &results {
            assert_eq!(dev.measure(|| result.eval()).1.launches, 1);
        }
        let (host, [shares, normal]) =
            (x.to_ndarray()?, results.map(|result| result.to_ndarray().unwrap()));
        for (at, row) in host.mapv(f64::from).outer_iter().enumerate() {
            let (total, mean, spread) =
                (row.exp().sum(), row.mean().unwrap(), (row.var(0.0) + 1e-5).sqrt());
            for (column, x) in row.iter().enumerate() {
                assert!((f64::from(shares[[at, column]]) * total / x.exp() - 1.0).abs() < 1e-6);
                assert!(
                    (f64::from(normal[[at, column]]) - ((x - mean) / spread * 2.0 + 1.0)).abs()
                        < 2e-6
                );
            }
        }
        Ok(())
    });
}

#[test]
fn a_product_fuses_with_pending_operands_and_what_follows() {
    on_every_device(|dev| {
        let (m, v) = (counting(dev, &[2, 3]), counting(dev, &[3]));
        let (result, stats) = dev.measure(|| ((&m + &m).dot(&v + &v) * 10 + 1).to_vec());
        assert_eq!((result?, stats.launches), (vec![201, 561], 1));
        let (result, stats) = dev.measure(|| ((&v + 1).cumprod(0) - v.cast()).to_vec());
        assert_eq!((result?, stats.launches), (vec![1, 1, 4], 1));
        Ok(())
    });
}

#[test]
fn a_step_of_conjugate_gradients_is_three_kernels() {
    on_every_device(|dev| {
        let [x, r, p, ap] =
            [1.0, 2.0, 4.0, 8.0].map(|number| stored_full(dev, MIB, number).unwrap());
        let (one_reduction, old) = dev.measure(|| r.dot(&r).eval());
        let (rr, launches_per_reduction) = (one_reduction?, old.launches);
        let alpha = &rr / p.dot(&ap);
        let (x, r) = (x + &alpha * &p, r - &alpha * ap);
        let next = r.dot(&r);
        let p = &r + &next / rr * p;
        let (outcome, stats) = dev.measure(|| eval((&x, &r, &p, &next)));
        outcome?;
        assert_eq!(stats.launches, 2 * launches_per_reduction + 1);
        [(x, 1.5), (r, 1.0), (p, 2.0), (next, 262_144.0)]
            .iter()
            .for_each(|(array, all)| assert_all(array, *all));
        Ok(())
    });
}

#[test]
fn a_held_reduction_is_stored_with_its_first_reader() {
    on_every_device(|dev| {
        let m = counting(dev, &[2, 4]);
        let greatest = m.max_axis(Keep(1));
        let (below, stats) = dev.measure(|| (&greatest - &m).to_vec());
        assert_eq!((below?, stats.launches), (vec![3, 2, 1, 0, 3, 2, 1, 0], 1));
        let (greatest, stats) = dev.measure(|| greatest.to_vec());
        assert_eq!((greatest?, stats.launches), (vec![3, 7], 0));
        Ok(())
    });
}

#[test]
fn only_the_rows_that_are_read_of_a_vast_table_are_reduced() {
    on_every_device(|dev| {
        let points = counting(dev, &[1 << 20, 2]);
        let distances = (points.insert_axis(1) - &points).abs().sum_axis(-1);
        assert_eq!(distances.slice(s![5, ..3]).to_vec()?, [20, 16, 12]);
        Ok(())
    });
}

#[test]
fn explain_says_why_each_reduction_ends_its_kernel() {
    let dev = &Device::cpu();
    let (m, v) = (vast(dev, &[4, 4]), vast(dev, &[1 << 20]));
    let reasons = [
        (m.sum_axis(0).max(), "its reduction is read by work over other axes"),
        (&v / v.sum(), "its rows are too long to finish in one group of threads"),
        (m.sum_axis(0).roll(0, 1), "its reduction is read through a guard, a lookup or a division"),
        (m.cumsum(0).sum(), "a scan shares a kernel only with element-wise work in its own order"),
        (
            v.reshape([1024, 1024]).dot(vast(dev, &[1024]).sin()),
            "its result is broadcast, and costly",
        ),
    ];
    for (work, reason) in reasons {
        let plan = work.explain().unwrap();
        assert!(kernels(&work) == 2 && plan.contains(reason), "{plan}");
    }
}

#[test]
fn a_kernel_with_too_many_reductions_or_operands_is_cut() {
    let dev = &Device::cpu();
    let arrays = Vec::from_iter((0..150).map(|n| (counting(dev, &[3, 5]) + n).eval().unwrap()));
    let centred = Vec::from_iter(arrays.iter().map(|m| m * 5 - m.sum_axis(Keep(1)).cast()));
    let (outcome, stats) = dev.measure(|| eval(&centred));
    outcome.unwrap();
    assert!((2..=20).contains(&stats.launches), "{stats:?}");
    assert!(centred.iter().all(|m| m.to_vec().unwrap() == [-10, -5, 0, 5, 10].repeat(3)));
}

#[test]
fn the_kernels_of_a_cut_may_have_no_reduction() {
    let deep = |x: &Array<i32>, step: i32| (0..70).fold(x.clone(), |x, _| &x / x.signum() - step);
    on_every_device(|dev| {
        // Two long prologues over a row that is split.
        let (x, y) = (stored(dev, &[1000; 100_000]), stored(dev, &[2000; 100_000]));
        let sums = [deep(&x, 1), deep(&y, 2)].map(|operand| operand.sum());
        eval(&sums)?;
        assert_eq!([sums[0].item()?, sums[1].item()?], [930 * 100_000, 1860 * 100_000]);

        // Long epilogues of a result that is also stored broadcast.
        let spread =
            stored(dev, &[100; 6]).reshape([2, 3]).sum_axis(Keep(1)).cast().broadcast([2, 3]);
        let results = [1, 2, 3].map(|step| deep(&spread, step));
        eval((&spread, &results))?;
        [&spread]
            .into_iter()
            .chain(&results)
            .zip([300, 230, 160, 90])
            .for_each(|(array, all)| assert_all(array, all));
        Ok(())
    });
}

#[test]
fn many_sums_at_once_store_none_of_their_operands() {
    alone(|| {
        let dev = &Device::cpu();
        let x = stored_full(dev, MIB, 1.0).unwrap();
        let sums =
            Vec::from_iter((0..100_u8).map(|factor| ((&x * f32::from(factor)).abs() + 0.0).sum()));
        eval(&sums).unwrap();
        assert!(
            sums.iter().zip(0..).all(|(sum, factor)| sum.item().unwrap() == (factor << 18) as f32)
        );
        assert!(dev.memory().peak < 2 * MIB, "{:?}", dev.memory());
    });
}

#[test]
fn a_softmax_overwrites_an_input_that_no_one_else_has() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(MIB + MIB / 2);
            let shares = softmax(&Array::ones(dev, [1024, 256]).eval()?);
            assert_all(&shares, 1.0 / 256.0);
            Ok(())
        });
    });
}

#[test]
fn pending_sums_give_up_the_arrays_that_they_pin() {
    alone(|| {
        on_every_device(|dev| {
            dev.set_memory_limit(256 * MIB);
            let sums =
                (0..100).map(|iteration| Ok(stored_full(dev, 32 * MIB, iteration as f32)?.sum()));
            for (iteration, sum) in sums.collect::<ndexpr::Result<Vec<_>>>()?.iter().enumerate() {
                assert_eq!(sum.item()?, (iteration * 8 * MIB) as f32);
            }
            Ok(())
        });
    });
}

/// A GPU divides by a row's number through its inverse.
#[test]
fn division_by_a_number_of_the_row_is_correctly_rounded() {
    let (rows, columns, mut random) = (300, 2048, fastrand::Rng::with_seed(1));
    let special = [0.0, -0.0, 1.0, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, 5e-324];
    let mut number = || {
        // Significands that are nearly all ones or all zeros are the hardest to round.
        let fraction = [random.u64(..), !random.u64(..8), random.u64(..8)][random.usize(..3)];
        let exponent = [random.u64(..4096), random.u64(600..1450), random.u64(1000..1040)];
        match random.u8(..20) {
            0 => special[random.usize(..special.len())],
            kind => f64::from_bits(exponent[kind as usize % 3] << 52 | fraction & ((1 << 52) - 1)),
        }
    };
    let [dividends, divisors] =
        [rows * columns, rows].map(|len| Vec::from_iter((0..len).map(|_| number())));
    on_every_device(|dev| {
        if !has_f64(dev) {
            return Ok(());
        }
        let quotients = Array::from_slice(dev, [rows, columns], &dividends)?
            / Array::from_slice(dev, [rows, 1], &divisors)?;
        let most = quotients.max_axis(1);
        assert!(most.source(ndexpr::Target::OpenCl)?.contains("over_shared"));
        assert_eq!(dev.measure(|| eval((&quotients, &most))).1.launches, 1);
        for (index, (actual, a)) in quotients.to_vec()?.into_iter().zip(&dividends).enumerate() {
            let b = divisors[index / columns];
            let is_right =
                actual.to_bits() == (a / b).to_bits() || actual.is_nan() && (a / b).is_nan();
            assert!(is_right, "{a:e} / {b:e} gave {actual:e}");
        }
        Ok(())
    });
}

#[test]
fn rows_that_are_looked_up_are_read_in_place_at_any_alignment() {
    on_every_device(|dev| {
        let indices = [7, 0, 7, 3, 9];
        for (pitch, first, length) in [(128, 0, 128), (130, 0, 128), (132, 1, 128), (1032, 8, 1024)]
        {
            let table = counting(dev, &[10, pitch]).slice_axis(1, first..first + length);
            let rows = table.take(0, stored(dev, &indices));
            let starts = indices.map(|row| row * pitch as i64 + first as i64);
            let (count, sums) = (length as i64, rows.sum_axis(1));
            assert_eq!(kernels(&sums), 1);
            assert_eq!(sums.to_vec()?, starts.map(|own| own * count + count * (count - 1) / 2));
            assert_all(&(&rows - rows.min_axis(Keep(1))).max_axis(1), length - 1);
            assert_eq!(rows.cumsum(1).column(1).to_vec()?, starts.map(|own| 2 * own + 1));
        }
        Ok(())
    });
}
