//! Products whose tables are consumed at once, beside the better of PyTorch and `torch.compile` on a GPU.
//!
//! Its arguments are words of which a row's name must have one, and `--no-peers`.

#[path = "../support/mod.rs"]
mod support;
mod works;

use ndexpr::Result;
use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;
use support::tables::{Row, compare_with_peers, total_of};
use support::{Contender, race};

/// Part of the program, so that a bundle needs no other file.
const PEERS_SCRIPT: &str = include_str!("tables_peers.py");

const ROWS: [Row; 42] = [
    ("nearest", "f32", &[1 << 20, 1024, 128]),
    ("nearest", "f32", &[1_000_003, 999, 17]),
    ("nearest", "bf16", &[1 << 20, 1024, 128]),
    ("gaussian", "f32", &[50_000, 50_000, 64]),
    ("gaussian", "f32", &[30_001, 70_001, 33]),
    ("gaussian", "f64", &[30_000, 30_000, 64]),
    ("ten_nearest", "f32", &[4096, 100_000, 128]),
    ("ten_nearest", "f32", &[3001, 150_001, 100]),
    ("ten_nearest", "f32", &[10_000, 30_000, 32]),
    ("ten_nearest", "bf16", &[4096, 100_000, 128]),
    ("ten_nearest", "f64", &[4096, 50_000, 128]),
    ("ten_nearest", "f32", &[30_000, 5000, 64]),
    ("attention", "bf16", &[2, 16, 16, 8192, 8192, 128]),
    ("attention", "f16", &[3, 20, 4, 5001, 5001, 96]),
    ("attention", "bf16", &[8, 12, 12, 1024, 1024, 64]),
    ("attention", "bf16", &[7, 16, 16, 700, 700, 128]),
    ("attention", "bf16", &[1, 32, 32, 8192, 8192, 64]),
    ("attention", "bf16", &[2, 8, 8, 4096, 4096, 256]),
    ("attention", "bf16", &[4, 32, 8, 1, 32_768, 128]),
    ("attention", "f32", &[2, 16, 16, 8192, 8192, 128]),
    ("attention", "f32", &[3, 12, 12, 3001, 3001, 64]),
    ("attention", "f32", &[4, 8, 8, 1, 32_768, 128]),
    ("attention", "f64", &[1, 8, 8, 4096, 4096, 64]),
    ("masked_attention", "bf16", &[2, 16, 16, 8192, 8192, 128]),
    ("conv2d", "bf16", &[64, 56, 128, 128, 3, 1]),
    ("conv2d", "f16", &[33, 57, 96, 192, 5, 2]),
    ("conv2d", "bf16", &[64, 14, 512, 512, 3, 1]),
    ("conv2d", "bf16", &[64, 224, 3, 64, 7, 2]),
    ("conv2d", "f32", &[64, 56, 128, 128, 3, 1]),
    ("conv2d", "f32", &[33, 57, 96, 192, 5, 2]),
    ("conv2d", "f32", &[64, 224, 3, 64, 7, 2]),
    ("quantised", "f32", &[2, 8192, 16_384]),
    ("quantised", "bf16", &[16, 8192, 16_384]),
    ("batch", "f32", &[1 << 22, 4]),
    ("batch", "f32", &[1 << 21, 6]),
    ("batch", "f32", &[1 << 20, 8]),
    ("batch", "f32", &[1 << 19, 11]),
    ("batch", "f32", &[1 << 18, 16]),
    ("batch", "f32", &[1 << 17, 20]),
    ("batch", "f64", &[1 << 20, 7]),
    ("batch", "bf16", &[1 << 21, 8]),
    ("gpt2", "bf16", &[8, 1024]),
];

fn measure<T: Real>(dev: &Device, (work, _, sizes): Row) -> Result<(String, f64, f64)> {
    let work = works::prepare::<T>(dev, work, sizes)?;
    let before = dev.memory().in_use;
    dev.reset_peak();
    let (results, stats) = dev.measure(|| work.run());
    let cells = format!("{} | {}", stats.launches, (dev.memory().peak - before) >> 20);
    let total = total_of(&results?)?;
    let [seconds] = race([Contender {
        call: &mut || drop(work.run().unwrap()),
        finish: &|| dev.synchronize().unwrap(),
    }]);
    Ok((cells, seconds, total))
}

fn main() -> Result<()> {
    let dev = Device::auto()?;
    compare_with_peers(&dev, &ROWS, PEERS_SCRIPT, "launches | peak MiB", |row| match row.1 {
        "f16" => measure::<f16>(&dev, row),
        "bf16" => measure::<bf16>(&dev, row),
        "f32" => measure::<f32>(&dev, row),
        _ => measure::<f64>(&dev, row),
    })
}
