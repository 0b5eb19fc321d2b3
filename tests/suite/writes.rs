//! Writes are in place whenever no one could tell, and right under any overlap.

use std::thread;

use ndexpr::prelude::*;

use crate::support::{alone, assert_all, counting, on_every_device, stored};

#[test]
fn a_pending_reader_never_sees_a_later_write() {
    on_every_device(|dev| {
        for reads_y_first in [false, true] {
            let mut x = stored(dev, &[5, 6, 7]);
            let y = &x * 2;
            x.assign_slice(s![0], 100)?;
            if reads_y_first {
                y.eval()?;
            }
            assert_eq!((x.to_vec()?, y.to_vec()?), (vec![100, 6, 7], vec![10, 12, 14]));
        }
        Ok(())
    });
}

#[test]
fn a_transposed_update_does_not_race() {
    on_every_device(|dev| {
        let [mut lazy, mut assigned, mut updated] = [(); 3].map(|()| counting(dev, &[200, 200]));
        lazy += lazy.t();
        assigned.assign_slice(s![.., ..], &assigned + assigned.t())?;
        updated.view_mut().update(|old| old.t() + old)?;
        for m in [lazy, assigned, updated] {
            assert!(m.to_vec()?.into_iter().eq((0..40_000).map(|n| 201 * (n / 200 + n % 200))));
        }
        Ok(())
    });
}

#[test]
fn a_long_shifted_copy_does_not_read_its_own_writes() {
    const N: i32 = 1 << 20;
    on_every_device(|dev| {
        let [mut up, mut down] = [(); 2].map(|()| counting(dev, &[N as usize]));
        up.assign_slice(s![1..], up.slice(s![..-1]))?;
        down.assign_slice(s![..-1], down.slice(s![1..]))?;
        assert!(up.to_vec()?.into_iter().eq([0].into_iter().chain(0..N - 1)));
        assert!(down.to_vec()?.into_iter().eq((1..N).chain([N - 1])));
        Ok(())
    });
}

#[test]
fn only_an_overlapping_operand_is_set_aside() {
    type Write = fn(&mut Array<i32>) -> ndexpr::Result<()>;
    let writes: [(Write, u64); 8] = [
        (|m| m.view_mut().update(|old| old * 2), 0),
        (|m| m.diag_mut(-1).update(|old| old + 1), 0),
        (|m| m.index_axis_mut(-1, 2).assign(7), 0),
        (|m| m.assign_slice(s![..4, ..], m.slice(s![4.., ..;-1])), 0),
        (|m| m.assign_slice(s![.., ..3], m.slice(s![3..6, 3..]).t().pad([(0, 3), (0, 0)], 0)), 0),
        (|m| m.assign_slice(s![.., ..;2], m.slice(s![.., 1..;2])), 0),
        (|m| m.assign_slice(s![2, ..], m.column(5)), 8),
        (|m| m.view_mut().update(|old| &old - old.row(1).outer(old.column(1))), 16),
    ];
    on_every_device(|dev| {
        for (number, (write, copied)) in writes.into_iter().enumerate() {
            let (mut m, mut shared) = (counting(dev, &[8, 8]), counting(dev, &[8, 8]));
            let (outcome, stats) = dev.measure(|| write(&mut m).and_then(|()| eval(&m)));
            outcome?;
            assert_eq!(stats.bytes_copied, 4 * copied, "write {number}");
            let before = shared.clone();
            write(&mut shared)?;
            assert_eq!(m.to_vec()?, shared.to_vec()?, "write {number}");
            assert!(before.to_vec()?.into_iter().eq(0..64));
        }
        Ok(())
    });
}

#[test]
fn a_row_loop_never_copies_the_matrix() {
    on_every_device(|dev| {
        let mut m = Array::<u32>::ones(dev, [30, 16]);
        let mut kept = Vec::new();
        let (outcome, stats) = dev.measure(|| {
            (1..30)
                .try_for_each(|i| {
                    let previous = m.row(i - 1);
                    m.row_mut(i).assign(&previous * 2)?;
                    kept.push(previous);
                    Ok(())
                })
                .and_then(|()| eval(&m))
        });
        assert_eq!(stats.bytes_copied, 0);
        m.view_mut().assign(0)?;
        (0..29).for_each(|i| assert_all(&kept[i], 1 << i));
        outcome
    });
}

#[test]
fn a_write_sets_aside_the_smaller_side() {
    on_every_device(|dev| {
        let copied_for = |readers: &dyn Fn(&Array<i32>) -> Vec<Array<i32>>| {
            let mut m = counting(dev, &[8, 8]);
            let (held, expected) = (readers(&m), readers(&counting(dev, &[8, 8])));
            let (outcome, stats) = dev.measure(|| {
                (0..8).try_for_each(|j| m.column_mut(j).assign(-1)).and_then(|()| eval(&m))
            });
            outcome.unwrap();
            assert_all(&m, -1);
            for (held, expected) in held.iter().zip(expected) {
                assert_eq!(held.to_vec().unwrap(), expected.to_vec().unwrap());
            }
            stats.bytes_copied
        };
        assert_eq!(copied_for(&|m| vec![m.row(3), (m * 2).t().diag(0) + 1]), 0);
        assert_eq!(copied_for(&|m| vec![m.row(0).outer(m.column(0)).tile([4, 4])]), 0);
        assert_eq!(copied_for(&|m| vec![m.clone()]), 256);
        assert_eq!(copied_for(&|m| vec![m.row(3), m + 1]), 256);
        assert_eq!(copied_for(&|m| vec![m.slice(s![1.., ..]), m.slice(s![.., 1..])]), 256);
        Ok(())
    });
}

#[test]
fn held_work_is_not_recomputed_for_every_write() {
    on_every_device(|dev| {
        let (mut m, row) = (counting(dev, &[3, 4]), counting(dev, &[4]) / 2);
        (0..3).try_for_each(|i| m.row_mut(i).assign(&row).and_then(|()| eval(&m)))?;
        assert_eq!(dev.measure(|| row.eval()).1.launches, 0);
        assert_eq!(m.to_vec()?, [0, 0, 1, 1].repeat(3));
        Ok(())
    });
}

#[test]
fn a_write_without_memory_loses_nothing() {
    alone(|| {
        on_every_device(|dev| {
            let mut v = counting(dev, &[1 << 16]);
            dev.set_memory_limit(dev.memory().in_use + 1024);
            v.slice_mut(s![1..]).update(|old| old - 1)?;
            let clone = v.eval()?;
            let [mut shifted, mut poked, mut filled] = [(); 3].map(|()| v.clone());
            shifted.assign_slice(s![1..], v.slice(s![..-1]))?;
            poked.assign_slice(s![0], 5)?;
            filled.view_mut().assign(5)?;
            for written in [&shifted, &poked, &filled] {
                assert_eq!(written.eval().unwrap_err().kind(), ndexpr::ErrorKind::OutOfMemory);
            }
            assert!(v.to_vec()?.into_iter().eq([0].into_iter().chain(0..65_535)));
            assert_eq!([shifted.slice(s![-1]).item()?, poked.slice(s![0]).item()?], [65_533, 5]);
            drop((clone, shifted, poked, filled));
            let last = v.slice(s![-1]);
            v.view_mut().assign(5)?;
            assert_all(&v, 5);
            assert_all(&last, 65_534);
            Ok(())
        });
    });
}

#[test]
fn a_compound_assignment_to_a_part_carries_its_mistake() {
    on_every_device(|dev| {
        let mut m = counting(dev, &[2, 3]);
        let mut row = m.row_mut(1);
        row <<= 1;
        row -= stored(dev, &[1, 2, 3]);
        row += stored(dev, &[1, 2]);
        row *= 100;
        assert_eq!(m.check().unwrap_err().kind(), ndexpr::ErrorKind::Shape);
        assert_eq!(m.before_mistake().unwrap().to_vec()?, [0, 1, 2, 5, 6, 7]);
        Ok(())
    });
}

#[test]
fn a_stored_view_lets_go_of_its_array() {
    alone(|| {
        on_every_device(|dev| {
            let row = counting(dev, &[512, 64]).row(1).to_contiguous()?;
            assert_eq!(dev.memory().in_use, 256);
            assert!(row.to_vec()?.into_iter().eq(64..128));
            Ok(())
        });
    });
}

#[test]
fn readers_on_other_threads_keep_their_values() {
    on_every_device(|dev| {
        let mut m = Array::<i32>::zeros(dev, [64, 512]);
        let (sender, receiver) = std::sync::mpsc::sync_channel::<(Array<i32>, i32)>(1);
        thread::scope(|scope| {
            scope.spawn(|| {
                receiver.into_iter().for_each(|(reader, iteration)| assert_all(&reader, iteration))
            });
            for iteration in 0..300 {
                let reader = if iteration % 3 == 0 { &m * 1 } else { m.row(iteration % 63) * 1 };
                sender.send((reader.slice_axis(0, ..-1), iteration)).unwrap();
                drop(reader);
                m.slice_mut(s![..-1, ..]).update(|old| old + 1).unwrap();
            }
            drop(sender);
        });
        Ok(())
    });
}
