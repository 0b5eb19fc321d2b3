//! Vectors and `ndarray` arrays that move in and out, and transfers large enough for pinned memory.

use ndexpr::ErrorKind;
use ndexpr::ndarray::{Array1, Array2};
use ndexpr::num_complex::Complex64;
use ndexpr::prelude::*;

use crate::support::{MIB, alone, on_every_device};

fn table() -> Array2<i32> {
    Array2::from_shape_fn([30, 41], |(row, column)| (row * 100 + column) as i32)
}

#[test]
fn the_cpu_works_in_the_memory_that_it_is_given() -> ndexpr::Result<()> {
    let dev = Device::cpu();
    for host in [table(), table().slice_move(s![7..20, ..])] {
        let (address, expected) = (host.as_ptr(), &host * 3 + 1);
        let (back, stats) = dev.measure(|| -> ndexpr::Result<_> {
            let mut x = (Array::from_owned_ndarray(&dev, host)? * 3).eval()?;
            x.view_mut().update(|old| old + 1)?;
            Ok(x.into_ndarray()?)
        });
        assert_eq!(
            (back.as_ref().unwrap().as_ptr(), stats.bytes_copied, stats.allocations),
            (address, 0, 0)
        );
        assert_eq!(back?, expected.into_dyn());
    }
    let data = vec![Complex64::I; 6];
    let (address, x) = (data.as_ptr(), Array::from_vec(&dev, [2, 3], data)?);
    let back = (x * Complex64::I).into_vec()?;
    assert_eq!((back.as_ptr(), &back[..]), (address, &[-Complex64::ONE; 6][..]));
    let tail = Array::from_owned_ndarray(&dev, Array1::from_iter(0..9).slice_move(s![2..5]))?;
    assert_eq!(tail.into_vec()?, [2, 3, 4]);
    Ok(())
}

#[test]
fn a_pending_array_is_computed_where_it_is_wanted() -> ndexpr::Result<()> {
    let (dev, host) = (Device::cpu(), table());
    let x = Array::from_owned_ndarray(&dev, host.clone())?;
    let (results, stats) = dev.measure(|| {
        [x.t() * 2, x.t().dot(&x), x.sum_axis(0).cast()].map(|own| own.into_ndarray().unwrap())
    });
    assert_eq!(
        results,
        [
            (&host.t() * 2).into_dyn(),
            host.t().dot(&host).into_dyn(),
            host.sum_axis(Axis(0)).into_dyn()
        ]
    );
    assert_eq!(stats.bytes_copied, 0);
    // Its input dies with it, but can't be overwritten.
    let turned = x.t() + 1;
    drop(x);
    let (turned, stats) = dev.measure(|| turned.into_ndarray());
    assert_eq!((turned?, stats.bytes_copied), ((&host.t() + 1).into_dyn(), 0));
    Ok(())
}

#[test]
fn what_another_array_can_see_is_copied() {
    on_every_device(|dev| {
        let x = Array::from_owned_ndarray(dev, table())?;
        let (flat, doubled) = (x.flatten().eval()?, &x * 2);
        x.into_vec()?.fill(0);
        flat.into_ndarray()?.fill(0);
        assert_eq!(doubled.into_ndarray()?, (table() * 2).into_dyn());
        for host in [table().reversed_axes(), table().slice_move(s![..0, ..])] {
            assert_eq!(
                Array::from_owned_ndarray(dev, host.clone())?.into_ndarray()?,
                host.into_dyn()
            );
        }
        Ok(())
    });
}

#[test]
fn moved_memory_counts_toward_the_limit_and_a_refusal_loses_nothing() {
    alone(|| {
        let (dev, ones) = (Device::cpu(), || Array1::from_elem(MIB, 1_u8));
        dev.set_memory_limit(3 * MIB / 2);
        let first = Array::from_owned_ndarray(&dev, ones()).unwrap();
        assert_eq!(dev.memory().in_use, MIB);
        let refused = Array::from_owned_ndarray(&dev, ones()).unwrap_err();
        assert_eq!((refused.error.kind(), refused.value), (ErrorKind::OutOfMemory, ones()));
        let refused = (&first + 1).into_vec().unwrap_err();
        assert_eq!(refused.error.kind(), ErrorKind::OutOfMemory);
        drop(first);
        assert_eq!(refused.value.into_vec().unwrap(), vec![2; MIB]);
        assert_eq!((dev.memory().in_use, dev.memory().pooled), (0, 0));
    });
}

#[test]
fn large_transfers_from_several_threads_arrive_whole() {
    on_every_device(|dev| {
        std::thread::scope(|scope| {
            for len in [2 * MIB + 1, 8 * MIB, 17 * MIB + 77] {
                scope.spawn(move || {
                    let data = Vec::from_iter((0..len as u32).map(|index| index ^ len as u32));
                    let x = Array::from_slice(dev, [len], &data).unwrap();
                    let wrong = (&x ^ len as u32).not_equal(Array::arange(dev, len)).any();
                    assert!(!wrong.item().unwrap());
                    assert!(
                        (!x).to_vec().unwrap().into_iter().eq(data.into_iter().map(|word| !word))
                    );
                });
            }
        });
        Ok(())
    });
}
