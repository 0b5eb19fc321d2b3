//! What shares a kernel, and what is stored.

use ndexpr::prelude::*;

use crate::support::{assert_all, on_every_device, stored, sum_in_pairs};

fn launches<R>(dev: &Device, work: impl FnOnce() -> ndexpr::Result<R>) -> u64 {
    let (outcome, stats) = dev.measure(work);
    outcome.unwrap();
    stats.launches
}

fn is_stored<T: Element>(array: &Array<T>) -> bool {
    format!("{array:?}").ends_with("stored)")
}

#[test]
fn the_triad_is_one_kernel_that_runs_only_when_needed() {
    on_every_device(|dev| {
        let a = stored(dev, &[1.0_f32, 2.0, 3.0]);
        let (c, building) = dev.measure(|| a + Array::ones(dev, [3]) * 2.0);
        assert_eq!(building, ndexpr::Stats::default());
        let clone = c.clone();
        assert_eq!(launches(dev, || c.eval()), 1);
        assert_eq!(launches(dev, || clone.to_contiguous()), 0);
        assert_eq!(clone.to_vec()?, [3.0, 4.0, 5.0]);
        Ok(())
    });
}

#[test]
fn outputs_of_any_types_share_a_kernel() {
    on_every_device(|dev| {
        let x = stored(dev, &[1.0_f32, -2.0]);
        let shared = &x * &x;
        let (sum, twin, mask, bytes) =
            (&shared + &x, &shared + &x, shared.greater(2.0), shared.cast::<u8>());
        assert_eq!(launches(dev, || eval((&sum, &twin, &mask, &bytes, &x, &sum))), 1);
        assert_eq!(launches(dev, || eval([&sum, &twin])), 0);
        assert_eq!(
            (sum.to_vec()?, mask.to_vec()?, bytes.to_vec()?),
            (vec![2.0; 2], vec![false, true], vec![1, 4])
        );

        // The twins share storage, which neither may give away.
        assert_eq!((sum + 1.0).to_vec()?, [3.0, 3.0]);
        assert_eq!(twin.to_vec()?, [2.0, 2.0]);
        Ok(())
    });
}

#[test]
fn a_larger_output_reads_a_smaller_one() {
    on_every_device(|dev| {
        let row = stored(dev, &[1, 2, 3]) * 10;
        let table = &row + Array::from_slice(dev, [2, 1], &[1, 2])?;
        assert_eq!(launches(dev, || eval((&table, &row))), 2);
        assert_eq!(
            (row.to_vec()?, table.to_vec()?),
            (vec![10, 20, 30], vec![11, 21, 31, 12, 22, 32])
        );
        Ok(())
    });
}

#[test]
fn held_work_is_fused_once_and_stored_when_needed_again() {
    on_every_device(|dev| {
        let x = stored(dev, &[4.0_f32, 9.0]);
        let root = x.sqrt();
        assert_eq!(launches(dev, || (&root + 1.0).eval()), 1);
        assert!(!is_stored(&root));
        assert_eq!(launches(dev, || (&root + 2.0).eval()), 1);
        assert!(is_stored(&root));
        assert_eq!(root.to_vec()?, [2.0, 3.0]);
        Ok(())
    });
}

#[test]
fn cheap_broadcasts_are_never_stored_unasked() {
    on_every_device(|dev| {
        let (column, row) =
            (Array::<f32>::ones(dev, [100, 1]).eval()?, Array::zeros(dev, [100]).eval()?);
        let (differences, ones) = (column - row, Array::ones(dev, [100, 100]));
        for _ in 0..3 {
            assert_all(&(&differences + &ones), 2.0);
        }
        assert!(!is_stored(&differences) && !is_stored(&ones));
        Ok(())
    });
}

#[test]
fn more_outputs_than_a_kernel_takes() {
    on_every_device(|dev| {
        let x = stored(dev, &[0, 1000]);
        let shared = &x * &x;
        let outputs: Vec<_> = (0..1100).map(|k| &shared + k).collect();
        // Devices take 128 to 256 arguments.
        assert!((9..=22).contains(&launches(dev, || eval(&outputs))));
        for (k, output) in (0..).zip(&outputs) {
            assert_eq!(output.to_vec()?, [k, 1_000_000 + k]);
        }
        Ok(())
    });
}

#[test]
fn more_code_than_a_kernel_takes() {
    on_every_device(|dev| {
        let x = stored(dev, &[0.0_f32, 1.0]);
        let shared = &x * 64.0;
        let outputs: Vec<_> = (1..=30).map(|k| &shared % k as f32).collect();
        assert_eq!(launches(dev, || eval(&outputs)), 2);
        for (k, output) in (1..).zip(&outputs) {
            assert_eq!(output.to_vec()?, [0.0, (64 % k) as f32]);
        }
        Ok(())
    });
}

#[test]
fn an_expression_is_cut_where_its_strides_use_up_the_arguments() {
    on_every_device(|dev| {
        let term = |k| Array::from_slice(dev, [2, 1, 2], &[k, 2 * k, 3 * k, 4 * k]).unwrap();
        let sum = Array::<i32>::zeros(dev, [2, 2, 2]) + sum_in_pairs((1..=128).map(term).collect());
        assert!(sum.explain()?.contains("no more kernel arguments"));
        assert_eq!(sum.to_vec()?, [1, 2, 1, 2, 3, 4, 3, 4].map(|n| n * 8256));
        Ok(())
    });
}

#[test]
fn arrays_are_values() {
    on_every_device(|dev| {
        let mut x = stored(dev, &[5, 6, 7]);
        let (clone, reader) = (x.clone(), &x * 2);
        x += 100;
        assert_eq!(x.to_vec()?, [105, 106, 107]);
        assert_eq!(clone.to_vec()?, [5, 6, 7]);
        drop(clone);

        // `reader` is now the last to hold the old storage, but `later` reads it through `reader`.
        let later = &reader + 1;
        assert_eq!(later.to_vec()?, [11, 13, 15]);
        assert_eq!(reader.to_vec()?, [10, 12, 14]);
        Ok(())
    });
}

#[test]
fn outputs_that_overwrite_each_others_inputs() {
    on_every_device(|dev| {
        let len = 3000;
        let (a, b) = (Array::<i32>::arange(dev, len).eval()?, Array::full(dev, [len], 7).eval()?);
        let (sum, difference) = (&a + &b, a - b);
        eval((&sum, &difference))?;
        assert!(sum.to_vec()?.into_iter().eq(7..3007));
        assert!(difference.to_vec()?.into_iter().eq(-7..2993));
        Ok(())
    });
}
