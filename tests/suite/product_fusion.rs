//! What shares a kernel with a product of matrices.

use ndexpr::half::f16;
use ndexpr::ndarray::ArrayD;
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Result};

use crate::model::matrices::{assert_is, both, product};
use crate::support::{MIB, alone, assert_all, devices, on_every_device, stored, sum_in_pairs};

/// Too shallow for any device to split the sums.
struct Operands {
    a: Array<f32>,
    b: Array<f32>,
    c: Array<f32>,
    host_c: ArrayD<i32>,
    host_product: ArrayD<i32>,
}

impl Operands {
    fn new(dev: &Device) -> Self {
        let ((a, host_a), (b, host_b)) = (both(dev, &[20, 8], 1), both(dev, &[8, 20], 2));
        let (c, host_c) = both(dev, &[20, 20], 3);
        Self { a, b, c, host_c, host_product: product(&host_a, &host_b) }
    }
}

/// No temporary outlives `build`, and so none counts as held.
#[track_caller]
fn assert_takes<T: Element>(
    launches: u64,
    build: impl FnOnce() -> Array<T>,
    expected: &ArrayD<i32>,
) -> Result<()> {
    let array = build();
    let explanation = array.explain()?;
    let (outcome, stats) = array.device().measure(|| array.eval());
    assert_is(&outcome?, expected);
    assert_eq!(stats.launches, launches, "{explanation}");
    Ok(())
}

#[test]
fn an_epilogue_keeps_every_term_and_sign() {
    on_every_device(|dev| {
        let Operands { a, b, c, host_c, host_product } = &Operands::new(dev);
        assert_takes(1, || a.dot(b) - c * 3.0, &(host_product - host_c * 3))?;
        let biased = host_product + &host_c.index_axis(Axis(0), 1);
        assert_takes(
            1,
            || (a.dot(b) + c.row(1)).maximum(0.0).cast::<u8>(),
            &biased.mapv(|x| x.max(0)),
        )?;

        let (sums, stats) = dev.measure(|| (a.dot(b) + c.exp()).to_ndarray());
        assert_eq!(sums?, host_product.mapv(|x| x as f32) + c.exp().to_ndarray()?);
        assert_eq!(stats.launches, 1);
        Ok(())
    });
}

#[test]
fn views_of_a_product_are_fused_where_they_see_tiles() {
    on_every_device(|dev| {
        let Operands { a, b, c, host_c, host_product } = &Operands::new(dev);
        assert_takes(1, || a.dot(b).t() + c, &(&host_product.t() + host_c))?;
        let block = host_product.slice(s![3..;2, ..;-1]).into_dyn().to_owned();
        assert_takes(1, || a.dot(b).slice(s![3..;2, ..;-1]), &block)?;
        assert_takes(1, || a.dot(b).column(4), &host_product.index_axis(Axis(1), 4).to_owned())?;
        assert_takes(2, || a.dot(b).diag(0), &host_product.diag().into_dyn().to_owned())?;
        let spread = host_product.broadcast(vec![2, 20, 20]).unwrap().to_owned();
        assert_takes(2, || a.dot(b).broadcast([2, 20, 20]), &spread)
    });
}

#[test]
fn a_kernel_has_one_product_and_no_reduction() {
    on_every_device(|dev| {
        let Operands { a, b, c, host_c, host_product } = &Operands::new(dev);
        assert_takes(2, || a.dot(b) - b.t().dot(a.t()), &(host_product - &host_product.t()))?;
        assert_takes(2, || (a.dot(b) * c).sum_axis(1), &(host_product * host_c).sum_axis(Axis(1)))?;
        assert_takes(2, || a.dot(b) + c.sum_axis(0), &(host_product + host_c.sum_axis(Axis(0))))
    });
}

#[test]
fn views_of_operands_are_read_in_place_and_work_is_stored_once() {
    on_every_device(|dev| {
        let Operands { a, b, host_product, .. } = &Operands::new(dev);
        let flat = a.flatten().eval()?;
        assert_takes(1, || flat.reshape([20, 8]).dot(b), host_product)?;
        let stack = flat.reshape([4, 5, 8]).eval()?;
        assert_takes(1, || stack.reshape([20, 8]).dot(b), host_product)?;
        assert_takes(2, || (a * 2.0).dot(b), &(host_product * 2))?;

        let host_doubled = a.to_ndarray()?.mapv(|x| 2 * x as i32);
        let doubled = a * 2.0;
        assert_takes(
            2,
            || doubled.dot(doubled.t()),
            &product(&host_doubled, &host_doubled.t().to_owned()),
        )
    });
}

#[test]
fn a_held_product_is_computed_once() {
    on_every_device(|dev| {
        let Operands { a, b, host_product, .. } = &Operands::new(dev);
        let held = a.dot(b);
        assert_takes(1, || &held + 1.0, &(host_product + 1))?;
        assert_takes(0, || held, host_product)
    });
}

#[test]
fn an_operand_is_never_overwritten() {
    on_every_device(|dev| {
        let Operands { c, host_c, .. } = Operands::new(dev);
        let squared = product(&host_c, &host_c) + &host_c;
        let mut target = (&c * 1.0).eval()?;
        target.view_mut().update(|old| old.dot(&old) + &old)?;
        assert_is(&target, &squared);
        let last_reader = c.dot(&c) + c;
        assert_takes(1, || last_reader, &squared)
    });
}

#[test]
fn an_operand_that_lies_where_its_product_goes_is_set_aside() {
    on_every_device(|dev| {
        let ((mut x, host_x), (b, host_b)) =
            (both::<i32>(dev, &[64], 1), both::<i32>(dev, &[2, 300], 2));
        x.view_mut().update(|x| b.dot(x.broadcast([300, 64])).row(0))?;
        assert_is(&x, &(host_x * host_b.index_axis(Axis(0), 0).sum()));
        Ok(())
    });
}

#[test]
fn no_more_of_an_operand_is_stored_than_is_read() {
    on_every_device(|dev| {
        let Operands { c, host_c, .. } = &Operands::new(dev);
        let corner = || Array::<f32>::ones(dev, [1 << 20, 1 << 20]).slice(s![..20, ..20]);
        assert_takes(2, || corner().dot(c), &product(&ArrayD::ones(vec![20, 20]), host_c))
    });
}

#[test]
fn tiles_span_a_batch_that_shares_an_operand_and_are_not_cut_short_by_a_reshape() {
    let ones = |shape: &[usize]| Array::<f32>::ones(&Device::cpu(), shape).eval().unwrap();
    let (w, pair) = (ones(&[64, 64]), ones(&[2]));
    let pairs = w.dot(&w).reshape([64, 32, 2]) * pair;
    for array in [ones(&[64, 1, 64]).dot(&w), w.dot(ones(&[64, 64, 1])), pairs] {
        let explanation = array.explain().unwrap();
        assert!(explanation.contains("multiplies to [64, 64] by sums of 64"), "{explanation}");
    }
    let explanation = ones(&[16, 4, 4]).dot(ones(&[4, 4])).explain().unwrap();
    assert!(explanation.contains("multiplies to [64, 4] by sums of 4"), "{explanation}");
}

#[test]
fn a_large_held_product_is_kept_once_a_plan_has_stored_it() {
    let dev = &Device::cpu();
    let (thin, places) = (Array::<f32>::ones(dev, [1024, 8]).eval().unwrap(), stored(dev, &[3, 5]));
    let held = thin.dot(thin.t());
    // These may lie in any row and any column, so the product can't be made in blocks.
    let elements = || held.flatten().take(0, &places).eval().unwrap();
    let launches = [(); 3].map(|()| dev.measure(elements).1.launches);
    assert_eq!(launches, [2, 1, 1]);
}

#[test]
fn a_sum_of_many_products_holds_few_at_a_time() {
    alone(|| {
        let dev = &Device::cpu();
        let thin = Array::<f32>::ones(dev, [512, 8]).eval().unwrap();
        let mut total = Array::zeros(dev, [512, 512]);
        for iteration in 0..100 {
            total = (&thin * f64::from(iteration)).dot(thin.t()) + &total;
        }
        assert_all(&total, 8.0 * 4950.0);
        assert!(dev.memory().peak <= 7 * MIB, "{:?}", dev.memory());
    });
}

#[test]
fn a_trailing_block_is_updated_in_place() {
    on_every_device(|dev| {
        let Operands { mut c, mut host_c, .. } = Operands::new(dev);
        let (column, row) = (s![4.., ..4], s![..4, 4..]);
        let update = product(
            &host_c.slice(column).into_dyn().to_owned(),
            &host_c.slice(row).into_dyn().to_owned(),
        );
        host_c.slice_mut(s![4.., 4..]).zip_mut_with(&update, |old, term| *old -= term);

        let source = c.slice(s![4.., 4..]) - c.slice(column).dot(c.slice(row));
        let (outcome, stats) =
            dev.measure(|| c.assign_slice(s![4.., 4..], source).and_then(|()| eval(&c)));
        outcome?;
        assert_is(&c, &host_c);
        assert_eq!((stats.launches, stats.bytes_copied), (1, 0));
        Ok(())
    });
}

#[test]
fn a_bad_index_beside_a_product_is_an_error() {
    on_every_device(|dev| {
        let Operands { a, b, c, .. } = &Operands::new(dev);
        let indices = Array::arange(dev, 20) + stored(dev, &[1]);
        for mistaken in [a.dot(b) + c.take(0, &indices), a.take(0, &indices).dot(b)] {
            assert_eq!(mistaken.eval().unwrap_err().kind(), ErrorKind::OutOfRange);
        }
        Ok(())
    });
}

#[test]
fn a_long_epilogue_is_cut_after_the_product() {
    on_every_device(|dev| {
        let Operands { a, b, c, host_c, host_product } = &Operands::new(dev);
        let copies = Vec::from_iter((0..128).map(|_| (c * 1.0).eval().unwrap()));
        let sum = a.dot(b) + sum_in_pairs(copies.iter().map(Array::t).collect());
        assert!(sum.explain()?.contains("no more kernel arguments"));
        assert_is(&sum, &(host_product + host_c.t().to_owned() * 128));
        Ok(())
    });
}

#[test]
fn a_loop_of_products_settles_without_memory_growing() {
    alone(|| {
        for dev in devices() {
            let (mut x, iteration) = (
                Array::<f32>::ones(&dev, [20, 20]),
                Array::<f32>::eye(&dev, 20).roll(0, 1).eval().unwrap(),
            );
            let mut run = |iterations| {
                (0..iterations).for_each(|_| x = x.dot(&iteration) + 1.0);
                dev.memory().peak
            };
            let settled = run(40);
            let (later, stats) = dev.measure(|| run(400));
            assert_eq!((stats.compiles, later), (0, settled));
            assert_is(&x, &ArrayD::from_elem(vec![20, 20], 441));
        }
    });
}

#[test]
fn new_sizes_and_numbers_reuse_the_few_schedules() {
    on_every_device(|dev| {
        let ((), stats) = dev.measure(|| {
            for depth in (4..400).step_by(4) {
                let a = Array::from_vec(dev, [12, depth], vec![1.0_f32; 12 * depth]).unwrap();
                assert_all(&(a.dot(a.t()) - depth as f64).abs(), 0.0);
            }
        });
        assert!(stats.compiles <= 8, "{stats:?}");
        Ok(())
    });
}

#[test]
fn a_product_is_described() {
    let Operands { a, b, c, .. } = &Operands::new(&Device::cpu());
    let sum = b.t().dot(a.t()) + c;
    assert!(sum.tree().contains("f32[20, 20] = matrix product %"), "{}", sum.tree());
    let explanation = sum.explain().unwrap();
    let lines = [
        "kernel 0: multiplies to [20, 20] by sums of 8, in tiles of 20 by 20, in SIMD blocks",
        "  reads     transpose of array 0 (f32[8, 20]), transpose of array 1 (f32[20, 8]), array 2 (f32[20, 20])",
        "  computes  matrix product, add",
    ];
    assert!(explanation.lines().skip(1).take(3).eq(lines), "{explanation}");
}

#[test]
fn a_product_can_be_rounded() {
    on_every_device(|dev| {
        let ((a, host_a), (b, host_b)) = (both(dev, &[70, 40], 1), both(dev, &[40, 70], 2));
        assert_is::<f32>(&(a.dot(&b) + 0.25).round(), &product(&host_a, &host_b));
        let halves = a.cast::<f16>().eval()?.dot(b.cast::<f16>().eval()?);
        assert_is(&halves.round(), &product(&host_a, &host_b));
        Ok(())
    });
}
