//! Writes and joins.

use ndexpr::Result;
use ndexpr::prelude::*;

use super::{alone_on_every_device, cost};
use crate::support::{MIB, assert_all, counting, on_every_device, stored, stored_full};

#[test]
fn a_large_reader_of_a_row_does_not_make_a_write_copy() {
    alone_on_every_device(|dev| {
        let (mut c, mut m) =
            (Array::<i32>::zeros(dev, [512, 512]).eval()?, counting(dev, &[512, 512]));
        let ((), stats, peak) = cost(dev, || {
            for k in 0..100 {
                c += m.row(k);
                m.row_mut(k).assign(0)?;
            }
            eval((&c, &m))
        });
        assert!(
            stats.bytes_copied == 0 && peak < MIB / 8 && stats.launches <= 200,
            "{peak} {stats:?}"
        );
        assert_eq!(c.slice(s![7, 1]).item()?, 512 * 4950 + 100);
        assert_all(&m.slice(s![..100, ..]), 0);
        Ok(())
    });
}

#[test]
fn a_stencil_in_its_own_interior_is_one_pass() {
    on_every_device(|dev| {
        let mut u = counting(dev, &[300, 500]);
        let ((), stats, _) = cost(dev, || {
            u.assign_slice(s![1..-1, 1..-1], u.slice(s![2.., 1..-1]) - u.slice(s![1..-1, ..-2]))?;
            eval(&u)
        });
        assert_eq!((stats.launches, stats.bytes_copied), (1, 0));
        assert_all(&u.slice(s![1..-1, 1..-1]), 501);
        assert!(u.column(-1).to_vec()?.into_iter().eq((0..300).map(|row| 500 * row + 499)));
        Ok(())
    });
}

#[test]
fn the_edges_of_a_plate_are_written_in_one_launch() {
    let (top, bottom, left, right) = (s![0, ..], s![-1, ..], s![.., 0], s![.., -1]);
    let edges: [&[ndexpr::ndarray::SliceInfoElem]; 4] =
        [top.as_ref(), bottom.as_ref(), left.as_ref(), right.as_ref()];
    let inside = [s![1, ..], s![-2, ..], s![.., 1], s![.., -2]];
    on_every_device(|dev| {
        // Numbers, then a copy of the neighbours, then of the far side; each in two orders.
        for (way, order) in (0..3).flat_map(|way| [(way, [0, 1, 2, 3]), (way, [3, 0, 2, 1])]) {
            let mut u = counting(dev, &[300, 500]);
            let mut host = u.to_ndarray()?;
            let ((), stats, _) = cost(dev, || {
                for edge in order {
                    let from = inside[edge ^ (way / 2)].as_ref();
                    if way == 0 {
                        u.assign_slice(edges[edge], edge as i32)?;
                        host.slice_mut(edges[edge]).fill(edge as i32);
                    } else {
                        u.assign_slice(edges[edge], u.slice(from))?;
                        let source = host.slice(from).to_owned();
                        host.slice_mut(edges[edge]).assign(&source);
                    }
                }
                eval(&u)
            });
            assert_eq!((stats.launches, stats.bytes_copied), (1, 0), "{way} {order:?}");
            assert!(u.to_ndarray()? == host, "{way} {order:?}");
        }
        Ok(())
    });
}

#[test]
fn writes_to_two_arrays_share_a_launch() {
    on_every_device(|dev| {
        let [mut x, mut v] = [(); 2].map(|()| counting(dev, &[100]));
        let ((), stats, _) = cost(dev, || {
            let mut inner = v.slice_mut(s![1..-1]);
            inner *= 2;
            let mut inner = x.slice_mut(s![1..-1]);
            inner += v.slice(s![1..-1]);
            eval((&x, &v))
        });
        assert_eq!((stats.launches, stats.allocations), (1, 0));
        assert!(x.to_vec()?.into_iter().eq((0..99).map(|at| 3 * at).chain([99])));
        Ok(())
    });
}

#[test]
fn a_join_stores_each_part_in_its_place() {
    alone_on_every_device(|dev| {
        for count in [8, 64] {
            let parts = Vec::from_iter(
                (0..count).map(|part| stored_full(dev, MIB / 8, part as f32).unwrap()),
            );
            let (joined, stats, peak) = cost(dev, || Array::concatenate(0, &parts).eval());
            assert_eq!((peak, stats.launches), (count * MIB / 8, count as u64));
            assert!(stats.compiles <= 1);
            assert!(joined.to_vec()?.into_iter().eq((0..count << 15).map(|at| (at >> 15) as f32)));
        }
        let rows = Vec::from_iter((0..50).map(|row| stored(dev, &[row; 40])));
        let (stacks, stats, _) = cost(dev, || {
            (1..=50).map(|count| Array::stack(0, &rows[..count]).eval()).collect::<Result<Vec<_>>>()
        });
        assert!(stats.compiles <= 3, "{stats:?}");
        assert!(stacks[49].column(7).to_vec()?.into_iter().eq(0..50));
        Ok(())
    });
}
