//! What products, and the work around them, store.

use ndexpr::half::bf16;
use ndexpr::prelude::*;
use ndexpr::{Result, einsum, nn};

use super::{alone_on_every_device, cost};
use crate::support::{MIB, assert_all};

#[test]
fn einsum_avoids_large_intermediate_results() {
    alone_on_every_device(|dev| {
        let (tall, vector) = (Array::<f32>::ones(dev, [4096, 2]).eval()?, Array::ones(dev, [4096]));
        let (chain, _, peak) = cost(dev, || einsum("ia,ja,j->i", &[&tall, &tall, &vector]).eval());
        assert_all(&chain, 8192.0);
        assert!(peak < MIB, "{peak}");

        // Too many for every order to be compared.
        let subscripts = "ia,ja,jb,kb,kc,lc,ld,md,me,ne,nf->if";
        let (chain, _, peak) = cost(dev, || einsum(subscripts, &[&tall; 11]).eval());
        assert_all(&chain, 8192_f32.powi(5));
        assert!(peak < MIB, "{peak}");
        Ok(())
    });
}

#[test]
fn einsum_reads_adjacent_axes_in_place() {
    let cases: [(&str, [&[usize]; 2]); 7] = [
        ("bqhd,bkhd->bhqk", [&[2, 64, 4, 32], &[2, 64, 4, 32]]),
        ("bsd,hed->bshe", [&[3, 64, 32], &[2, 64, 32]]),
        ("hebs,hed->bsd", [&[2, 16, 3, 64], &[2, 16, 64]]),
        ("bsd,de->bse", [&[1, 64, 32], &[32, 64]]),
        ("ijk,jr->irk", [&[4, 16, 64], &[16, 40]]),
        ("ijk,jr->ikr", [&[4, 16, 64], &[16, 40]]),
        ("ijk,ki->j", [&[8, 64, 16], &[16, 8]]),
    ];
    alone_on_every_device(|dev| {
        for (subscripts, shapes) in cases {
            let operands = shapes.map(|own| Array::<f32>::ones(dev, own).eval().unwrap());
            let explanation = (einsum(subscripts, &operands) + 1.0).explain()?;
            assert!(explanation.starts_with("1 kernel"), "{subscripts}: {explanation}");
        }
        Ok(())
    });
}

#[test]
fn a_reshape_between_two_products_is_not_copied() {
    alone_on_every_device(|dev| {
        let [x, w] = [[4096, 8], [8, 8]].map(|own| Array::<f32>::ones(dev, own).eval().unwrap());
        let result = w.dot(x.dot(&w).reshape([8, 4096]));
        let (result, stats, _) = cost(dev, || result.eval());
        assert_all(&result, 64.0);
        assert_eq!(stats.launches, 2);
        Ok(())
    });
}

#[test]
fn attention_is_one_launch_that_stores_only_its_results() {
    alone_on_every_device(|dev| {
        let all = Array::<bf16>::ones(dev, [2, 1024, 3, 12, 8]).eval()?;
        for mask in [nn::Mask::None, nn::Mask::Causal] {
            let (results, stats, peak) = cost(dev, || {
                let [q, k, v] = [0, 1, 2].map(|part| all.index_axis(2, part).swap_axes(1, 2));
                nn::attention(&q, &k, &v, mask).eval()
            });
            assert_all(&results, bf16::ONE);
            // The results take 384 KiB.
            assert!(stats.launches == 1 && peak <= MIB / 2, "{peak} bytes, {stats:?}");
        }
        Ok(())
    });
}

#[test]
fn one_query_reads_a_long_cache_in_place() {
    alone_on_every_device(|dev| {
        let [q, cache] =
            [[8, 1, 16], [2, 1 << 16, 16]].map(|own| Array::<f32>::ones(dev, own).eval().unwrap());
        let (results, stats, peak) = cost(dev, || {
            let filled = cache.slice_axis(1, ..50_000);
            nn::attention(&q, &filled, &filled, nn::Mask::Causal).eval()
        });
        assert!((results - 1.0).abs().max().item()? < 1e-6);
        assert!(stats.launches <= 3 && peak < MIB / 2, "{peak} bytes, {stats:?}");
        Ok(())
    });
}

/// The squared distance from each of `x` to each of `y`, less the square of the former's length.
fn distances(x: &Array<f32>, y: &Array<f32>) -> Array<f32> {
    (y * y).sum_axis(1) - x.dot(y.t()) * 2.0
}

/// Points on the first axis, which are `spacing` apart. There are many features, of which all others are 0.
fn on_a_line(dev: &Device, [count, features]: [usize; 2], spacing: f32) -> Result<Array<f32>> {
    let places = Array::<f32>::arange(dev, count).insert_axis(1) * spacing;
    places.pad([(0, 0), (0, features - 1)], 0.0).eval()
}

#[test]
fn nearest_neighbours_and_kernel_sums_store_no_table() {
    alone_on_every_device(|dev| {
        for features in [3, 16, 17, 64, 700] {
            let x =
                on_a_line(dev, [if features < 100 { 1 << 16 } else { 1 << 13 }, features], 1.0)?;
            let centres =
                on_a_line(dev, [if features < 100 { 256 } else { 2048 }, features], -1.0)?;
            let weights = Array::<f32>::ones(dev, &centres.shape()[..1]).eval()?;
            let (nearest, _, peak) = cost(dev, || distances(&x, &centres).argmin_axis(1).eval());
            let (sums, _, other) =
                cost(dev, || (distances(&x, &centres) * -200.0).exp().dot(&weights).eval());
            let (total, _, last) =
                cost(dev, || (distances(&x, &centres) * -200.0).exp().sum().item());
            let peaks = [peak, other, last];
            assert_all(&nearest, 0);
            assert_all(&sums, 1.0);
            assert_eq!(total, x.shape()[0] as f32);
            // The table would take 64 MiB.
            assert!(peaks.iter().all(|&own| own < 4 * MIB), "{peaks:?} with {features} features");
        }
        Ok(())
    });
}

#[test]
fn other_work_on_a_table_needs_no_room_for_it() {
    const SIDE: usize = 4000;
    alone_on_every_device(|dev| {
        for features in [3, 16, 17, 64, 700] {
            let [x, y] =
                [on_a_line(dev, [SIDE, features], 1.0)?, on_a_line(dev, [SIDE, features], -1.0)?];
            let weights = Array::<f32>::ones(dev, [SIDE, 2]).eval()?;
            // The table would take 61 MiB, which is too little for a GPU to mind unless memory is short.
            dev.set_memory_limit(dev.memory().in_use + 24 * MIB);
            assert_all(&distances(&x, &y).bottom_k(1, 10).1.sum_axis(1), 45);
            assert_all(&(distances(&x, &y) * -200.0).exp().dot(&weights), 1.0);
            dev.set_memory_limit(usize::MAX);
        }
        Ok(())
    });
}

#[test]
fn quantised_weights_are_converted_as_they_are_loaded() {
    alone_on_every_device(|dev| {
        let (x, scales) =
            (Array::<f32>::ones(dev, [2, 4096]).eval()?, Array::full(dev, [4096], 0.5).eval()?);
        let weights = Array::<i8>::full(dev, [4096, 4096], -3).eval()?;
        for is_transposed in [false, true] {
            let (results, _, peak) = cost(dev, || {
                let converted = weights.cast::<f32>() * &scales;
                let results = x.dot(if is_transposed { converted.t() } else { converted.clone() });
                drop(converted);
                results.eval()
            });
            assert_all(&results, -6144.0);
            // As `f32`, the weights would take 64 MiB.
            assert!(peak < 8 * MIB, "{peak}");
        }
        Ok(())
    });
}

#[test]
fn conv2d_stores_no_windows() {
    alone_on_every_device(|dev| {
        let [x, weights] = [[8, 96, 96, 32], [3, 3, 32, 16]]
            .map(|own| Array::<f32>::ones(dev, own).eval().unwrap());
        let (results, _, peak) =
            cost(dev, || (nn::conv2d(&x, &weights, [1, 1], [1, 1]) - 200.0).maximum(0.0).eval());
        assert_all(&results.slice(s![.., 1..95, 1..95, ..]), 88.0);
        assert_all(&results.slice(s![.., 0, .., ..]), 0.0);
        // The results take 4.5 MiB, and the windows would take 81.
        assert!(peak < 10 * MIB, "{peak}");
        Ok(())
    });
}

#[test]
fn the_cpu_pads_an_image_before_it_multiplies_short_windows() {
    let dev = &Device::cpu();
    let [x, weights] =
        [[2, 96, 96, 3], [3, 3, 3, 32]].map(|own| Array::<f32>::ones(dev, own).eval().unwrap());
    let (results, stats) = dev.measure(|| nn::conv2d(&x, &weights, [1, 1], [1, 1]).eval().unwrap());
    assert_all(&results.slice(s![.., 0, 1..95, ..]), 18.0);
    assert_eq!(stats.launches, 2);
}

#[test]
#[ignore = "takes a trillion operations"]
fn attention_that_is_written_out_takes_under_a_gibibyte() {
    alone_on_every_device(|dev| {
        let [q, k] =
            [1, 2].map(|seed| Array::<bf16>::uniform(dev, [12, 16_384, 64], seed).eval().unwrap());
        let v = Array::<bf16>::ones(dev, q.shape()).eval()?;
        let attention = || nn::softmax(&(q.dot(k.swap_axes(1, 2)) * 0.125), -1).dot(&v).eval();
        let (results, _, peak) = cost(dev, attention);
        assert!((results.cast::<f32>() - 1.0).abs().max().item()? < 0.01);
        assert!(peak < 1024 * MIB, "{peak}");
        Ok(())
    });
}
