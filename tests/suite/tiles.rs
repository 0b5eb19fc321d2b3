//! The schedules for operands that disagree on the fast axis, or whose rows are not aligned.

use ndexpr::ndarray::{ArrayD, SliceInfoElem};
use ndexpr::prelude::*;

use crate::model::{Paired, Word};
use crate::support::{on_every_device, skip};

pub fn noise<T: Word>(dev: &Device, shape: &[usize]) -> Paired<T> {
    let mut random = fastrand::Rng::with_seed(shape[0] as u64);
    Paired::upload(dev, ArrayD::from_shape_simple_fn(shape, || random.u8(..).into()))
}

/// A GPU's tiles take groups of 256 threads. Rusticl 22.3 allows only 32, and so runs flat kernels.
fn allows_tiles(dev: &Device) -> bool {
    let long_sum = Array::<f32>::arange(dev, 1 << 24).sum().explain().unwrap();
    let has_small_groups = long_sum.contains("in teams of 32,");
    if has_small_groups {
        skip(format_args!("its checks of the tiles, which {dev} can't run"));
    }
    !has_small_groups
}

#[track_caller]
fn assert_tiled<T: Word>(paired: &Paired<T>, on_a_gpu: &str) {
    let explanation = paired.array.explain().unwrap();
    let dev = paired.array.device();
    if *dev != Device::cpu() && allows_tiles(dev) {
        assert!(explanation.contains(on_a_gpu), "{explanation}");
    }
    paired.assert_agrees(explanation);
}

fn transposes<T: Word>(dev: &Device, on_a_gpu: &str) {
    let sum = noise::<T>(dev, &[67, 261]).mixed_with(noise(dev, &[261, 67]).permuted(&[1, 0]));
    assert_eq!(sum.array.explain().unwrap().contains("1 staged"), allows_tiles(dev));
    assert_tiled(&sum, on_a_gpu);
}

#[test]
fn a_transposed_operand_is_staged() {
    on_every_device(|dev| {
        transposes::<u8>(dev, "64 by 64");
        transposes::<i32>(dev, "64 by 64");
        transposes::<u64>(dev, "32 by 64");
        Ok(())
    });
}

#[test]
fn tiles_span_any_two_axes_in_either_direction() {
    let backward = SliceInfoElem::Slice { start: 0, end: None, step: -1 };
    on_every_device(|dev| {
        let block = noise::<i32>(dev, &[33, 2, 3, 90]).slice(&[backward; 4]);
        assert_tiled(&block.permuted(&[1, 3, 2, 0]), "1 staged");
        Ok(())
    });
}

#[test]
fn loads_that_do_not_fit_the_stage_are_read_directly() {
    on_every_device(|dev| {
        let turned = |extra: usize| {
            noise::<u64>(dev, &[130 + extra, 130]).slice(s![extra.., ..].as_ref()).permuted(&[1, 0])
        };
        let sum = (1..6).map(turned).fold(turned(0), Paired::mixed_with);
        assert_tiled(&sum, "32 by 32 with 3 staged");
        Ok(())
    });
}

#[test]
fn short_columns_guards_and_odd_rows_take_unstaged_tiles() {
    on_every_device(|dev| {
        assert_tiled(&noise::<i16>(dev, &[300, 3]).permuted(&[1, 0]), "4 by 256 with 0 staged");
        let framed = noise::<i32>(dev, &[70, 40]).permuted(&[1, 0]).pad(&[(1, 2), (3, 0)], 5);
        assert_tiled(&framed, "64 by 64 with 0 staged");
        let rows = noise::<i32>(dev, &[2, 19, 131]).mixed_with(noise(dev, &[2, 1, 131]));
        assert_tiled(&rows, "16 by 128 with 0 staged");
        Ok(())
    });
}

#[test]
fn a_tiled_kernel_writes_in_place_and_into_a_region() {
    on_every_device(|dev| {
        let (mut m, turned) =
            (noise::<i32>(dev, &[70, 270]), noise(dev, &[263, 66]).permuted(&[1, 0]));
        let region = s![3..69, 5..268];
        let expected = m.slice(region.as_ref()).mixed_with(turned.clone()).host;
        m.array.slice_mut(region).update(|old| old * 3 + &turned.array)?;
        m.host.slice_mut(region).assign(&expected);
        m.assert_agrees("a region");
        assert_tiled(&m.mixed_with(noise(dev, &[270, 70]).permuted(&[1, 0])), "1 staged");
        Ok(())
    });
}
