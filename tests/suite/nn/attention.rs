use ndexpr::half::{bf16, f16};
use ndexpr::ndarray::{Array1, Array4, ArrayD, Ix4};
use ndexpr::nn::{Mask, attention};
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Recorded};

use super::{assert_near, noise};
use crate::support::{assert_fails, on_every_device, stored};

/// Each operand is `[batch, heads, length, width]`. `bias` takes the index of a score.
fn by_definition(operands: [&ArrayD<f64>; 3], bias: impl Fn([usize; 4]) -> f64) -> ArrayD<f64> {
    let [q, k, v] = operands.map(|own| own.view().into_dimensionality::<Ix4>().unwrap());
    let ((batches, heads, queries, width), (key_batches, key_heads, keys, _)) = (q.dim(), k.dim());
    let mut results = Array4::zeros((batches, heads, queries, v.dim().3));
    for (batch, head, query) in ndexpr::ndarray::indices((batches, heads, queries)) {
        let shared = s![batch % key_batches, head / (heads / key_heads), .., ..];
        let scores = k.slice(shared).dot(&q.slice(s![batch, head, query, ..]));
        let biases = Array1::from_shape_fn(keys, |key| bias([batch, head, query, key]));
        let powers = (scores / (width as f64).sqrt() + biases).exp();
        if powers.sum() > 0.0 {
            let result = powers.dot(&v.slice(shared)) / powers.sum();
            results.slice_mut(s![batch, head, query, ..]).assign(&result);
        }
    }
    results.into_dyn()
}

fn hidden_unless(is_seen: bool) -> f64 {
    if is_seen { 0.0 } else { f64::NEG_INFINITY }
}

/// The absolute error for values of at most 2. Tensor cores round each weight to a half.
fn tolerance<T: Real>(dev: &Device) -> f64 {
    let rounds_weights = size_of::<T>() == 2 && dev.to_string().starts_with("cuda");
    match size_of::<T>() {
        8 => 1e-13,
        _ => 5e-6 + if rounds_weights { T::epsilon().to_f64().unwrap() } else { 0.0 },
    }
}

fn with_each_mask<T: Real>(dev: &Device, of_q: [usize; 4], of_k: [usize; 4], value_width: usize) {
    println!("{of_q:?} and {of_k:?}");
    let ([batches, heads, queries, _], [key_batches, key_heads, keys, _]) = (of_q, of_k);
    let ((q, host_q), (k, host_k)) = (noise::<T>(dev, &of_q, 1), noise(dev, &of_k, 2));
    let (v, host_v) = noise(dev, &[key_batches, key_heads, keys, value_width], 3);
    let (draws, host_draws) = noise::<T>(dev, &[batches, 1, queries, keys], 4);
    let (bias, host_bias) = noise(dev, &[heads, 1, keys], 5);
    let check = |mask, bias: &dyn Fn([usize; 4]) -> f64| {
        let expected = by_definition([&host_q, &host_k, &host_v], bias);
        assert_near(&attention(&q, &k, &v, mask), &expected, tolerance::<T>(dev));
    };
    let is_seen = draws.greater(0.0);
    check(Mask::None, &|_| 0.0);
    check(Mask::Causal, &|[.., query, key]| hidden_unless(key + queries <= query + keys));
    check(Mask::Where(&is_seen), &|[batch, _, query, key]| {
        hidden_unless(host_draws[[batch, 0, query, key]] > 0.0)
    });
    check(Mask::Bias(&bias), &|[_, head, _, key]| host_bias[[head, 0, key]]);
}

#[test]
fn each_mask_agrees_with_the_definition() {
    on_every_device(|dev| {
        with_each_mask::<f32>(dev, [2, 6, 57, 20], [2, 2, 245, 20], 6);
        with_each_mask::<bf16>(dev, [1, 3, 1, 8], [1, 3, 4300, 8], 70);
        Ok(())
    });
}

/// Each of these takes a kernel of its own.
#[test]
#[ignore = "compiles a hundred kernels"]
fn every_tile_agrees_with_the_definition() {
    let shapes = [
        ([2, 4, 150, 128], [2, 2, 400, 128], 128),
        ([1, 2, 300, 64], [1, 2, 140, 64], 64),
        ([1, 3, 50, 80], [1, 3, 700, 80], 90),
        ([1, 1, 130, 256], [1, 1, 200, 256], 200),
        ([2, 8, 1, 33], [1, 2, 5000, 33], 17),
        ([1, 1, 30, 300], [1, 1, 90, 300], 1),
    ];
    on_every_device(|dev| {
        for (index, (of_q, of_k, value_width)) in shapes.into_iter().enumerate() {
            let halves =
                if index % 2 == 0 { with_each_mask::<bf16> } else { with_each_mask::<f16> };
            for check in [halves, with_each_mask::<f32>, with_each_mask::<f64>] {
                check(dev, of_q, of_k, value_width);
            }
        }
        Ok(())
    });
}

#[test]
fn views_are_read_as_their_copies_are() {
    on_every_device(|dev| {
        let (all, _) = noise::<f16>(dev, &[2, 90, 3, 4, 16], 1);
        let part = |own: usize| all.index_axis(2, own).swap_axes(1, 2);
        let views: [&dyn Fn(usize) -> Array<f16>; 7] = [
            &part,
            &|own| part(own).slice(s![.., .., 10..80, 8..]),
            &|own| part(own).slice(s![..;-1, .., ..;-1, ..]),
            &|own| part(own).slice(s![.., .., .., 1..9]),
            &|own| part(own).slice(s![.., .., ..1, ..]).broadcast([2, 4, 90, 16]),
            &|own| part(own).slice(s![.., .., ..16, ..]).swap_axes(2, 3),
            // One view, in two shapes that its strides can't both describe.
            &|own| if own == 0 { part(0).reshape([2, 12, 30, 16]) } else { part(0) },
        ];
        for (index, view) in views.into_iter().enumerate() {
            let [q, k, v] = [0, 1, 2].map(view);
            let in_place = attention(&q, &k, &v, Mask::Causal).to_vec()?;
            let [q, k, v] = [0, 1, 2].map(|own| view(own).eval().unwrap());
            let expected = attention(&q, &k, &v, Mask::Causal).to_ndarray()?.mapv(f64::from);
            let in_place = Array::from_vec(dev, expected.shape(), in_place)?;
            // Rows that don't rise take another kernel on Hopper.
            assert_near(&in_place, &expected, if [2, 4].contains(&index) { 4e-3 } else { 0.0 });
        }
        Ok(())
    });
}

#[test]
fn keys_that_a_whole_tile_does_not_see_are_skipped() {
    on_every_device(|dev| {
        let (x, _) = noise::<f32>(dev, &[600, 8], 1);
        let positions = Array::<i32>::arange(dev, 600);
        let is_seen = positions.greater_equal(256) & positions.less(384);
        // A value that was multiplied, even by 0, would spoil the result.
        let v = is_seen.insert_axis(1).select(Array::<f32>::ones(dev, [600, 4]), f32::NAN);
        let bias = is_seen.select(Array::zeros(dev, [600]), f32::NEG_INFINITY);
        for mask in [Mask::Where(&is_seen), Mask::Bias(&bias)] {
            assert_near(&attention(&x, &x, &v, mask), &ArrayD::ones(&[600, 4][..]), 1e-6);
        }
        let v =
            positions.less(384).insert_axis(1).select(Array::<f32>::ones(dev, [600, 4]), f32::NAN);
        let early = attention(&x, &x, &v, Mask::Causal).slice_axis(0, ..384);
        assert_near(&early, &ArrayD::ones(&[384, 4][..]), 1e-6);
        Ok(())
    });
}

#[test]
fn heads_and_lengths_of_every_kind() {
    let shapes = [
        ([2, 3, 9, 5], [1, 3, 9, 5]),
        ([2, 4, 1, 33], [2, 1, 70, 33]),
        ([1, 2, 40, 7], [1, 2, 3, 7]),
        ([1, 1, 1, 1], [1, 1, 1, 1]),
        ([1, 2, 70, 3], [1, 1, 1, 3]),
        ([2, 2, 3, 4], [2, 2, 0, 4]),
        ([2, 2, 0, 4], [2, 1, 5, 4]),
        ([0, 2, 3, 4], [1, 2, 5, 4]),
    ];
    for (of_q, of_k) in shapes {
        with_each_mask::<f64>(&Device::cpu(), of_q, of_k, 6);
        with_each_mask::<f16>(&Device::cpu(), of_q, of_k, 1);
    }
}

#[test]
fn many_queries_agree_with_each_alone() {
    on_every_device(|dev| {
        let (queries, keys) = (2100, 2300);
        let q = noise::<f32>(dev, &[8, queries, 4], 1).0;
        let [k, v] = [2, 3].map(|seed| noise(dev, &[4, keys, 4], seed).0);
        let is_seen = Array::<bool>::ones(dev, [queries, keys]).tril(keys - queries).eval()?;
        for mask in [Mask::Causal, Mask::Where(&is_seen)] {
            let all = attention(&q, &k, &v, mask).eval()?;
            for query in (0..queries).step_by(299).chain([226, 227, queries - 1]) {
                let [k, v] = [&k, &v].map(|own| own.slice_axis(1, ..=keys - queries + query));
                let alone = attention(&q.slice_axis(1, query..=query), &k, &v, Mask::None);
                let expected = alone.to_ndarray()?.mapv(f64::from);
                assert_near(&all.slice_axis(1, query..=query), &expected, 5e-6);
            }
        }
        Ok(())
    });
}

#[test]
fn an_operand_or_a_result_that_cannot_be_made_gives_its_error() {
    let dev = &Device::cpu();
    let x = Array::<f32>::ones(dev, [3000, 2]);
    let q = x.take(0, Array::<i32>::arange(dev, 3000).eval().unwrap() + 1);
    let error = attention(&q, &x, &x, Mask::None).eval().unwrap_err();
    assert!(error.to_string().starts_with("take: index 3000 is out of range"), "{error}");
    let huge = attention(&Array::zeros(dev, [1 << 50, 2]), &x, &x, Mask::None);
    assert_eq!(huge.eval().unwrap_err().kind(), ErrorKind::OutOfMemory);
}

#[test]
fn hidden_keys_count_for_nothing() {
    on_every_device(|dev| {
        let column = |own: &[f32]| stored(dev, own).insert_axis(1);
        let (q, v) = (column(&[0.0; 2]), column(&[1.0, 2.0, 3.0, 6.0]));
        assert_eq!(attention(&q, &column(&[0.0; 4]), &v, Mask::Causal).to_vec()?, [2.0, 3.0]);

        let k = column(&[0.0, 0.0, f32::NAN, f32::INFINITY]);
        let is_seen = stored(dev, &[true, true, false, false]) & column(&[0.0, 1.0]).greater(0.0);
        assert_eq!(attention(&q, &k, &v, Mask::Where(&is_seen)).to_vec()?, [0.0, 1.5]);
        assert!(attention(&q, &k, &v, Mask::None).is_nan().all().item()?);

        let bias = column(&[f32::NEG_INFINITY, -3e38]);
        assert_eq!(attention(&q, &v, &v, Mask::Bias(&bias)).to_vec()?, [0.0, 3.0]);
        Ok(())
    });
}

#[test]
fn sums_do_not_overflow_where_their_mean_would_not() {
    fn check<T: Real>(dev: &Device) {
        let half_of_most = T::max_value() * T::from(0.5).unwrap();
        // The first has its keys split.
        for [queries, keys] in [[1, 4300], [57, 245]] {
            let (q, k) = (noise::<T>(dev, &[queries, 8], 1).0, noise(dev, &[keys, 8], 2).0);
            let v = Array::full(dev, [keys, 8], half_of_most);
            let ratios = attention(&q, &k, &v, Mask::None) / half_of_most;
            assert_near(&ratios, &ArrayD::ones(&[queries, 8][..]), tolerance::<T>(dev));
        }
    }
    on_every_device(|dev| {
        for own in [check::<f16>, check::<bf16>, check::<f32>, check::<f64>] {
            own(dev);
        }
        Ok(())
    });
}

#[test]
fn scores_of_halves_may_pass_their_range() {
    on_every_device(|dev| {
        let column = |own: &[f32]| stored(dev, own).insert_axis(1).cast::<f16>();
        let (q, k, v) = (column(&[6e4]), column(&[5e4, 6e4]), column(&[1.0, 2.0]));
        assert_eq!(attention(&q, &k, &v, Mask::None).item()?.to_f32(), 2.0);
        Ok(())
    });
}

#[test]
fn a_recording_gives_the_same() {
    on_every_device(|dev| {
        let layer = |x: Array<f32>| attention(&x, &x, &x, Mask::Causal);
        let x = noise(dev, &[2, 40, 8], 1).0;
        let replayed = Recorded::new(|x| Ok(layer(x))).repeat(x.clone(), 3)?;
        let plain = layer(layer(layer(x))).to_ndarray()?;
        assert_near(&replayed, &plain.mapv(f64::from), 5e-6);
        Ok(())
    });
}

#[test]
fn mistakes_are_named() {
    let ones = |shape: &[usize]| Array::<f32>::ones(&Device::cpu(), shape);
    let cases: [([&[usize]; 3], _); 4] = [
        ([&[4], &[5, 4], &[5, 4]], "do not all have two axes"),
        ([&[2, 4], &[5, 3], &[5, 4]], "have queries and keys of different widths"),
        ([&[2, 4], &[5, 4], &[6, 4]], "do not have one value for each key"),
        ([&[3, 2, 4], &[2, 5, 4], &[2, 5, 4]], "have leading axes that do not broadcast"),
    ];
    for (shapes @ [of_q, of_k, of_v], cause) in cases {
        let [q, k, v] = shapes.map(ones);
        let message = format!("attention: shapes {of_q:?}, {of_k:?} and {of_v:?} {cause}");
        assert_fails(attention(&q, &k, &v, Mask::None).check(), ErrorKind::Shape, &message);
    }
    let (x, bias) = (ones(&[2, 4]), ones(&[3]));
    let message = "attention: shape [3] does not broadcast to [2, 2]";
    assert_fails(attention(&x, &x, &x, Mask::Bias(&bias)).check(), ErrorKind::Shape, message);
}
