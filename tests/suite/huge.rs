//! Sizes that fill many threads; and, when asked for, positions past 32 bits.

use ndexpr::prelude::*;

use crate::support::on_every_device;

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
        // Gives the pool back, in case the next device shares this memory.
        dev.set_memory_limit(0);
        dev.set_memory_limit(usize::MAX);
        Ok(())
    });
}
