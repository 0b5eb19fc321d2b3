//! Reductions whose operands disagree on the fast axis.

use ndexpr::ndarray::Axis;
use ndexpr::prelude::*;

use crate::support::on_every_device;
use crate::tiles::noise;

#[test]
fn a_reduction_reads_two_layouts_in_tiles() {
    let cases: [(&[usize], &[usize]); 6] = [
        (&[140, 131], &[1, 0]),
        (&[36, 1200], &[1, 0]),
        (&[1100, 40], &[1, 0]),
        (&[5, 68, 76], &[0, 2, 1]),
        (&[43, 3, 132], &[2, 1, 0]),
        (&[40, 36, 132], &[2, 0, 1]),
    ];
    on_every_device(|dev| {
        for (shape, order) in cases {
            let mut stored_shape = shape.to_vec();
            order.iter().zip(shape).for_each(|(&axis, &length)| stored_shape[axis] = length);
            let (a, b) =
                (noise::<i32>(dev, shape), noise::<i32>(dev, &stored_shape).permuted(order));
            // Few distinct values, so that `argmax` has many ties to break.
            let (mixed, host) = (|| (&a.array + &b.array) / 64, (&a.host + &b.host) / 64);
            let explanation = mixed().sum().explain()?;
            assert!(
                explanation.starts_with("1 kernel") && explanation.contains("in tiles"),
                "{explanation}"
            );
            assert_eq!(mixed().sum().item()?, host.sum().into());
            let most = host.iter().max();
            let first = host.iter().position(|own| Some(own) == most);
            assert_eq!(mixed().argmax().item()?, first.unwrap() as i64);
            for axis in 0..shape.len() {
                let (sums, expected) = (mixed().sum_axis(axis), host.sum_axis(Axis(axis)));
                assert!(sums.explain()?.starts_with("1 kernel"));
                assert_eq!(
                    sums.cast::<i32>().to_vec()?,
                    Vec::from_iter(expected),
                    "{shape:?} {axis}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn several_passes_read_a_second_layout_only_once() {
    on_every_device(|dev| {
        // Moving the operand must take longer than a launch.
        let many = if *dev == Device::cpu() { 300 } else { 8000 };
        for (axis, [m, n]) in [(0, [1000, many]), (1, [many, 1000])] {
            let counting = |shape| Array::<i32>::arange(dev, m * n).reshape(shape).eval();
            let sum = counting([m, n])? + counting([n, m])?.t();
            let step = if axis == 0 { n + 1 } else { m + 1 } as i32;
            let steps = (&sum - sum.min_axis(Keep(axis))) / step;
            drop(sum);
            let explanation = steps.explain()?;
            assert!(explanation.starts_with("2 kernels"), "{explanation}");
            assert!(explanation.contains("two layouts"), "{explanation}");
            assert!(steps.equal(Array::arange(dev, 1000).insert_axis(1 - axis)).all().item()?);
        }
        Ok(())
    });
}
