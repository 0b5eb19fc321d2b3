//! Arrays that are computed from their positions: `eye`, `linspace` and the random ones.

use std::f64::consts::FRAC_1_SQRT_2;

use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;

use crate::support::on_every_device;

const DRAWS: usize = 1 << 18;

#[test]
fn eye_has_ones_on_its_diagonal() {
    on_every_device(|dev| {
        assert_eq!(Array::<bool>::eye(dev, 2).to_vec()?, [true, false, false, true]);
        assert_eq!(Array::<f32>::eye(dev, 1).to_vec()?, [1.0]);
        assert_eq!(Array::<i8>::eye(dev, 0).to_ndarray()?.shape(), [0, 0]);
        Ok(())
    });
}

#[test]
fn linspace_has_exact_ends_and_never_overflows() {
    on_every_device(|dev| {
        let spaced =
            |start: f32, end: f32, len| Array::<f32>::linspace(dev, start, end, len).to_vec();
        assert!(spaced(10.0, 0.0, 11)?.into_iter().eq((0..=10).rev().map(|n| n as f32)));
        assert_eq!((spaced(1.0, 2.0, 0)?, spaced(1.0, 2.0, 1)?), (vec![], vec![1.0]));
        assert_eq!(spaced(f32::MIN, f32::MAX, 2)?, [f32::MIN, f32::MAX]);
        assert_eq!(spaced(f32::MIN, f32::MAX, 3)?, [f32::MIN, 0.0, f32::MAX]);
        let endless = spaced(-0.0, f32::INFINITY, 3)?.into_iter().map(f32::to_bits);
        assert!(endless.eq([-0.0, f32::INFINITY, f32::INFINITY].map(f32::to_bits)));
        let widest = Array::<f64>::linspace(dev, f64::MAX, f64::MIN, 5).to_vec()?;
        assert_eq!(widest, [1.0, 0.5, 0.0, -0.5, -1.0].map(|share| share * f64::MAX));

        let tenths = spaced(0.1, 0.7, 1001)?;
        assert_eq!((tenths[0], tenths[1000]), (0.1, 0.7));
        assert!(
            (0..)
                .zip(tenths)
                .all(|(n, x)| (f64::from(x) - (0.1 + 6e-4 * f64::from(n))).abs() < 1e-7)
        );
        // More points than an `f16` can count.
        let halves = Array::<f16>::linspace(dev, 0.0, 1.0, 131_073).slice(s![..;32_768]);
        assert_eq!(halves.cast::<f32>().to_vec()?, [0.0, 0.25, 0.5, 0.75, 1.0]);
        Ok(())
    });
}

#[test]
fn uniform_starts_with_the_published_answer_of_philox() {
    let words: [u32; 4] = [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8];
    on_every_device(|dev| {
        let narrow = Array::<f32>::uniform(dev, [4], 0) * 2_f64.powi(24);
        assert_eq!(narrow.cast::<u32>().to_vec()?, words.map(|word| word >> 8));
        let wide = Array::<f64>::uniform(dev, [2], 0) * 2_f64.powi(53);
        let pair = |low: usize| (u64::from(words[low + 1]) << 32 | u64::from(words[low])) >> 11;
        assert_eq!(wide.cast::<u64>().to_vec()?, [pair(0), pair(2)]);
        Ok(())
    });
}

#[test]
fn a_draw_depends_on_seed_and_position_alone() {
    fn draws<T: Real>(dev: &Device, shape: &[usize]) -> Array<T> {
        Array::uniform(dev, shape, 0x1234_5678_9abc_def0)
    }
    fn far<T: Real>(dev: &Device) -> Vec<T> {
        draws(dev, &[1 << 40]).slice(s![7..;(1_isize << 33) + 1]).to_vec().unwrap()
    }
    on_every_device(|dev| {
        let cpu = &Device::cpu();
        assert_eq!((far::<f32>(dev), far::<f64>(dev)), (far(cpu), far(cpu)));
        assert_eq!((far::<f16>(dev), far::<bf16>(dev)), (far(cpu), far(cpu)));
        let column = draws::<f32>(dev, &[9, 7]).column(3);
        assert!(column.to_vec()?.iter().eq(draws(cpu, &[100]).to_vec()?[3..63].iter().step_by(7)));
        Ok(())
    });
}

/// Fails by chance about once in a thousand, but the seeds are fixed. `grain` is how much of the
/// distribution one value of the type may stand for.
fn assert_distributed<T: Real>(draw: impl Fn(u64) -> Array<T>, cdf: fn(f64) -> f64, grain: f64) {
    let [mut ranks, other] = [1, 2].map(|seed| {
        Vec::from_iter(draw(seed).cast::<f64>().to_vec().unwrap().into_iter().map(cdf))
    });
    let error = (DRAWS as f64).sqrt().recip();
    let partners = [&ranks[1..], &ranks[2..], &ranks[4..], &other];
    for partners in partners {
        let sum: f64 = ranks.iter().zip(partners).map(|(a, b)| (a - 0.5) * (b - 0.5)).sum();
        let correlation = 12.0 * sum / DRAWS as f64;
        assert!(correlation.abs() < 3.7 * error, "draws are correlated by {correlation}");
    }
    ranks.sort_by(f64::total_cmp);
    assert!(ranks[0] >= 0.0 && ranks[DRAWS - 1] < 1.0);
    let gaps =
        ranks.iter().enumerate().map(|(index, rank)| (rank - index as f64 / DRAWS as f64).abs());
    let kolmogorov_smirnov = gaps.fold(0.0, f64::max);
    assert!(kolmogorov_smirnov < 1.95 * error + grain, "the distance is {kolmogorov_smirnov}");
}

fn both_distributions<T: Real>(dev: &Device) {
    let grain = T::epsilon().to_f64().unwrap() / 2.0;
    assert_distributed::<T>(|seed| Array::uniform(dev, [DRAWS], seed), |x| x, grain);
    let normal_cdf = |x: f64| libm::erfc(-x * FRAC_1_SQRT_2) / 2.0;
    assert_distributed::<T>(|seed| Array::normal(dev, [DRAWS], seed), normal_cdf, grain);

    // The distance is blind to the tails, where 708 draws are expected, give or take 27.
    let beyond = Array::<T>::normal(dev, [DRAWS], 3).abs().greater(3.0).to_vec().unwrap();
    assert!((610..810).contains(&beyond.into_iter().filter(|&is_beyond| is_beyond).count()));
}

#[test]
fn many_draws_have_their_distribution() {
    on_every_device(|dev| {
        both_distributions::<f16>(dev);
        both_distributions::<bf16>(dev);
        both_distributions::<f32>(dev);
        both_distributions::<f64>(dev);
        Ok(())
    });
}
