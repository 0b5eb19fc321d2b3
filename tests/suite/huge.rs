//! Sizes that fill many threads; and, when asked for, sizes that take gigabytes.

use ndexpr::ErrorKind;
use ndexpr::half::f16;
use ndexpr::prelude::*;

use crate::support::{MIB, assert_all, counting, gpus, on_every_device};

fn check_table(dev: &Device, rows: usize, columns: usize) -> ndexpr::Result<()> {
    let down: Vec<u8> = (0..rows).map(|row| (row % 251) as u8).collect();
    let across: Vec<u8> = (0..columns).map(|column| (column % 241) as u8).collect();
    let mut table =
        Array::from_slice(dev, [rows, 1], &down)? + Array::from_slice(dev, [columns], &across)?;
    table.eval()?;
    // The second kernel reads the first's result densely, and overwrites it.
    table ^= 0x55;
    for (row, start) in table.to_vec()?.chunks(columns).zip(down) {
        let differences =
            row.iter().zip(&across).map(|(got, step)| got ^ start.wrapping_add(*step) ^ 0x55);
        assert_eq!(differences.fold(0, |all, bits| all | bits), 0);
    }
    Ok(())
}

#[test]
fn a_table_larger_than_the_caches() {
    on_every_device(|dev| check_table(dev, 8209, 8219));
}

/// Wide inputs give the CPU its shortest blocks, in which a mask fills just one cache line.
#[test]
fn wide_and_narrow_results_larger_than_the_caches() {
    let host: Vec<f64> = (0..4_500_007).map(f64::from).collect();
    on_every_device(|dev| {
        let a = Array::from_slice(dev, [host.len()], &host)?;
        let (mut tripled, is_low) = (&a * 3.0, a.less(1e6));
        eval((&tripled, &is_low))?;
        tripled += &a;
        assert!(tripled.to_vec()?.into_iter().eq(host.iter().map(|x| x * 4.0)));
        assert!(is_low.to_vec()?.into_iter().eq(host.iter().map(|&x| x < 1e6)));
        Ok(())
    });
}

#[test]
fn views_and_writes_larger_than_the_caches() {
    const SIDE: i32 = 3001;
    on_every_device(|dev| {
        let m = counting(dev, &[SIDE as usize; 2]);
        let mut out = Array::zeros(dev, m.shape());
        out.assign_slice(s![.., 1..], (&m - m.t()).slice(s![.., ..-1]))?;
        let expected =
            |n: i32| if n % SIDE == 0 { 0 } else { (SIDE - 1) * (n / SIDE - n % SIDE + 1) };
        assert!(out.to_vec()?.into_iter().eq((0..SIDE * SIDE).map(expected)));
        Ok(())
    });
}

#[test]
#[ignore = "needs 9 GB of memory"]
fn positions_past_32_bits() {
    on_every_device(|dev| {
        check_table(dev, 65_537, 65_539)?;
        let len = (1 << 32) + 5;
        let quarters = (Array::<u64>::arange(dev, len) >> 30).cast::<u8>();
        let shown = "[0, 0, 0, 0, 0, ..., 4, 4, 4, 4, 4]";
        assert_eq!(quarters.to_string(), shown);
        drop(quarters);
        empty_the_pool(dev);

        // Few positions, but addresses that 32 bits can't hold.
        let mut ones = Array::<u8>::ones(dev, [(1 << 32) + 1]).eval()?;
        assert_eq!(ones.slice(s![..;1 << 20]).to_vec()?, [1; 4097]);
        ones.assign_slice(s![-1], 2)?;
        assert_eq!(ones.slice(s![..;-(1 << 30)]).to_vec()?, [2, 1, 1, 1, 1]);
        drop(ones);
        empty_the_pool(dev);

        let mut rows = Array::<u8>::ones(dev, [9, 1 << 29]);
        rows.assign_slice(s![8, -1], 3)?;
        let gram = rows.slice(s![.., -40..]).dot(rows.slice(s![.., -40..]).t()).to_vec()?;
        assert_eq!((gram[0], gram[8], gram[80]), (40, 42, 48));
        drop(rows);
        empty_the_pool(dev);

        let mut zeros = Array::<u8>::zeros(dev, [(1 << 31) + 10]);
        zeros.assign_slice(s![(1_usize << 31) + 5], 1)?;
        assert_eq!(zeros.argmax().item()?, 2_147_483_653);
        drop(zeros);
        empty_the_pool(dev);
        Ok(())
    });
}

#[test]
#[ignore = "takes all of a GPU's memory"]
fn a_full_gpu_gives_an_error_and_recovers() {
    const BYTES: usize = 4096 * MIB;
    for dev in &gpus() {
        // So that the driver refuses before the pool does.
        dev.set_memory_limit(usize::MAX);
        let mut kept = Vec::new();
        let (refused, error) = loop {
            let next = Array::<f32>::full(dev, [BYTES / 4], kept.len() as f32);
            match next.eval() {
                Ok(_) if kept.len() < 100 => kept.push(next),
                Ok(_) => panic!("{dev:?} never runs out"),
                Err(error) => break (next, error),
            }
        };
        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
        let count = kept.len();
        kept.truncate(1);
        assert_all(&kept[0], 0.0);
        assert_all(&refused, count as f32);
        drop((kept, refused));
        empty_the_pool(dev);
    }
}

/// The next device may be the same chip, through another driver.
fn empty_the_pool(dev: &Device) {
    dev.set_memory_limit(0);
    dev.set_memory_limit(usize::MAX);
}

#[test]
#[ignore = "needs 30 GB on a CUDA device"]
fn the_tensor_cores_reach_past_32_bits() {
    let (dev, number) = (&Device::cuda(0).unwrap(), f16::from_f32);
    // The longer rows can't be addressed, and are packed.
    for depth in [1024, 1025] {
        let mut tall = Array::<f16>::ones(dev, [(1 << 22) + 8, depth]);
        tall.assign_slice(s![-1, -1], number(7.0)).unwrap();
        let sums = tall.dot(Array::ones(dev, [depth, 1032]));
        assert!(sums.explain().unwrap().contains("on the tensor cores"));
        let sums = sums.eval().unwrap();
        assert_eq!(sums.not_equal(number(depth as f32)).count().item().unwrap(), 1032);
        assert_eq!(sums.row(-1).to_vec().unwrap(), [number(depth as f32 + 6.0); 1032]);
        drop((tall, sums));
        empty_the_pool(dev);
    }
}
