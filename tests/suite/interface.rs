//! The forms that users write, which must go on compiling and inferring.

use std::panic::{RefUnwindSafe, UnwindSafe};

use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;

use crate::support::stored;

#[test]
fn literals_infer_on_either_side() -> ndexpr::Result<()> {
    let dev = &Device::cpu();
    assert_eq!((2.0 * stored(dev, &[3.0_f32]) - 1.0).item()?, 5.0);
    assert_eq!((1.0 / &stored(dev, &[4.0_f64])).sqrt().item()?, 0.5);
    assert_eq!((7.0 % stored(dev, &[f16::from_f32(4.0)]) * f16::NEG_ONE).item()?.to_f32(), -3.0);
    assert_eq!((bf16::ONE + stored(dev, &[bf16::ONE]) * 0.5).item()?.to_f32(), 1.5);
    assert_eq!(((1 << stored(dev, &[3_u8])) | 1).item()?, 9);
    assert_eq!((10 - stored(dev, &[3_i64]) / 2).item()?, 9);
    assert!((true ^ !stored(dev, &[true])).item()?);
    assert_eq!(stored(dev, &[true, false]).select(1.5_f32, 0.0).to_vec()?, [1.5, 0.0]);
    Ok(())
}

#[test]
fn every_assigning_operator() -> ndexpr::Result<()> {
    let dev = &Device::cpu();
    let (mut x, three) = (stored(dev, &[100_i32]), stored(dev, &[3]));
    let mut host = 100;
    macro_rules! both {
        ($($operator:tt)+) => {$(
            x $operator &three;
            host $operator 3;
            assert_eq!(x.item()?, host, stringify!($operator));
        )+};
    }
    both!(+= *= -= /= <<= |= ^= >>= %= &=);
    Ok(())
}

#[test]
fn generic_code_takes_numbers_of_either_kind() -> ndexpr::Result<()> {
    fn blend<T: Real>(x: &Array<T>, weight: T) -> ndexpr::Result<Option<f64>> {
        let half = Array::full(x.device(), x.shape(), 0.5);
        Ok((x * weight + x * 2.0 + half).maximum(T::zero()).powi(2).item()?.to_f64())
    }
    fn first<T: Element>(x: &Array<T>, fallback: T) -> ndexpr::Result<T> {
        x.equal(x).select(x, fallback).item()
    }
    let dev = &Device::cpu();
    assert_eq!(blend(&stored(dev, &[f16::ONE]), f16::ONE)?, Some(12.25));
    assert_eq!(blend(&stored(dev, &[1.0_f64]), 1.0)?, Some(12.25));
    assert_eq!(first(&stored(dev, &[f32::NAN]), 4.0)?, 4.0);
    Ok(())
}

#[test]
fn shapes_and_lists_in_every_form() -> ndexpr::Result<()> {
    let (dev, lengths) = (&Device::cpu(), vec![2, 3]);
    let arrays: Vec<Array<bool>> = vec![
        Array::ones(dev, [2, 3]),
        Array::zeros(dev, &lengths[..]),
        Array::full(dev, lengths, true),
    ];
    let ((), stats) = dev.measure(|| {
        eval(&arrays[..2]).unwrap();
        eval(&arrays).unwrap();
        eval(&arrays[0]).unwrap();
        eval(&arrays[..0]).unwrap();
    });
    assert_eq!(stats.launches, 2);
    assert!(arrays.iter().all(|array| (array.ndim(), array.len()) == (2, 6)));
    assert_eq!(Array::<u8>::ones(dev, []).item()?, 1);
    Ok(())
}

const _: () = {
    const fn is_shareable<T: Clone + Send + Sync + UnwindSafe + RefUnwindSafe + 'static>() {}
    is_shareable::<Array<f32>>();
    is_shareable::<Device>();
    is_shareable::<ndexpr::Error>();
};
