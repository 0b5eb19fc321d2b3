//! Products whose tables are consumed at once, beside the better of PyTorch and `torch.compile` on a GPU.
//!
//! Its arguments are words of which a row's name must have one, and `--no-peers`.

#[path = "../support/mod.rs"]
mod support;
mod works;

use std::process::Command;

use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;
use ndexpr::{Result, Stats};
use support::{Contender, race};

/// Part of the program, so that a bundle needs no other file.
const PEERS_SCRIPT: &str = include_str!("tables_peers.py");

/// The work, its type, and its sizes, which `works.rs` names.
type Row = (&'static str, &'static str, &'static [usize]);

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

struct Outcome {
    seconds: f64,
    peak: usize,
    stats: Stats,
    /// A weighted sum of the results' magnitudes.
    total: f64,
}

fn measure<T: Real>(dev: &Device, (work, _, sizes): Row) -> Result<Outcome> {
    let work = works::prepare::<T>(dev, work, sizes)?;
    let before = dev.memory().in_use;
    dev.reset_peak();
    let (results, stats) = dev.measure(|| work.run());
    let (results, peak) = (results?, dev.memory().peak - before);
    let results = results.flatten().abs();
    let weights = works::noise::<f64>(dev, results.shape(), 0) + 1.0;
    let total = (results * weights).sum().item()?;
    let [seconds] = race([Contender {
        call: &mut || drop(work.run().unwrap()),
        finish: &|| dev.synchronize().unwrap(),
    }]);
    Ok(Outcome { seconds, peak, stats, total })
}

fn main() -> Result<()> {
    let dev = Device::auto()?;
    let (flags, words): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|own| own.starts_with("--"));
    let is_chosen = |(work, dtype, sizes): &Row| {
        words.is_empty()
            || words.iter().any(|word| format!("{work}:{dtype}:{}", sizes[0]).contains(word))
    };
    let rows = Vec::from_iter(ROWS.into_iter().filter(is_chosen));
    let peers = if flags.contains(&"--no-peers".into()) { Vec::new() } else { peers(&rows) };
    println!(
        "{dev:?}\n| work | type | sizes | launches | peak MiB | ours µs | best peer µs | speed-up |"
    );
    for (index, &row @ (work, dtype, sizes)) in rows.iter().enumerate() {
        let (Outcome { seconds, peak, stats, total }, tolerance) = match dtype {
            "f16" => (measure::<f16>(&dev, row)?, 1e-3),
            "bf16" => (measure::<bf16>(&dev, row)?, 1e-2),
            "f32" => (measure::<f32>(&dev, row)?, 1e-4),
            _ => (measure::<f64>(&dev, row)?, 1e-9),
        };
        let [peer, expected] = peers.get(index).copied().unwrap_or([f64::NAN, total]);
        assert!(
            (total / expected - 1.0).abs() < tolerance,
            "{row:?} gives {total}, not {expected}"
        );
        let (launches, peak, [own, other]) =
            (stats.launches, peak >> 20, [seconds, peer].map(|own| own * 1e6));
        println!(
            "| {work} | {dtype} | {sizes:?} | {launches} | {peak} | {own:.0} | {other:.0} | {:.2} |",
            other / own
        );
    }
    Ok(())
}

/// For each row, the best peer's seconds, and the total of its results.
fn peers(rows: &[Row]) -> Vec<[f64; 2]> {
    let arguments = ["-c", PEERS_SCRIPT, &format!("{rows:?}")];
    let output = Command::new("python3").args(arguments).output().expect("the peers need python3");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    let numbers = Vec::from_iter(text.split_whitespace().map(|own| own.parse().unwrap()));
    numbers.as_chunks().0.to_vec()
}
