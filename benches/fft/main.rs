//! Fourier transforms, beside cuFFT through PyTorch on a GPU, or `scipy.fft` with as many threads on the CPU.
//!
//! Its arguments are words of which a row's name must have one, and `--no-peers`.

#[path = "../support/mod.rs"]
mod support;

use std::time::Instant;

use ndexpr::fft::{self, Kind};
use ndexpr::num_complex::Complex;
use ndexpr::prelude::*;
use ndexpr::{ComplexPart, Result};
use support::tables::{Row, compare_with_peers, noise, total_of};
use support::{Contender, race};

/// Part of the program, so that a bundle needs no other file.
const PEERS_SCRIPT: &str = include_str!("fft_peers.py");

/// `rows` and `real_rows` transform the last axis, `columns` the first, and `whole` and `real` all of them. `filter_rows`
/// and `filter` are `irfft(rfft(x) * h)`, and `power` is the squared norm of the spectrum of each windowed row.
const GPU_ROWS: &[Row] = &[
    ("rows", "f32", &[1 << 20, 64]),
    ("rows", "f32", &[67_108, 1000]),
    ("rows", "f32", &[1 << 16, 1024]),
    ("rows", "f32", &[1 << 14, 4096]),
    ("rows", "f32", &[1 << 10, 1 << 16]),
    ("rows", "f32", &[1, 1 << 26]),
    ("whole", "f32", &[8192, 8192]),
    ("real", "f32", &[512, 512, 512]),
    ("rows", "f32", &[16_372, 4099]),
    ("filter_rows", "f32", &[1 << 14, 4096]),
    ("filter", "f32", &[512, 512, 512]),
    ("rows", "f64", &[1 << 20, 64]),
    ("rows", "f64", &[67_108, 1000]),
    ("rows", "f64", &[1 << 16, 1024]),
    ("rows", "f64", &[1 << 14, 4096]),
    ("rows", "f64", &[1 << 10, 1 << 16]),
    ("rows", "f64", &[1, 1 << 26]),
    ("whole", "f64", &[8192, 8192]),
    ("real", "f64", &[512, 512, 512]),
    ("rows", "f64", &[16_372, 4099]),
    ("filter_rows", "f64", &[1 << 14, 4096]),
    ("filter", "f64", &[512, 512, 512]),
    ("rows", "f32", &[1 << 23, 8]),
    ("rows", "f32", &[5_000_000, 13]),
    ("rows", "f32", &[660_000, 101]),
    ("rows", "f32", &[67_000, 1001]),
    ("rows", "f32", &[30_000, 2187]),
    ("rows", "f32", &[1 << 13, 8192]),
    ("rows", "f32", &[1 << 12, 1 << 14]),
    ("rows", "f32", &[67, 1_000_000]),
    ("rows", "f32", &[64, 1_000_003]),
    ("columns", "f32", &[1000, 67_108]),
    ("columns", "f32", &[2048, 32_768]),
    ("whole", "f32", &[3000, 5000]),
    ("whole", "f32", &[2048, 2048]),
    ("whole", "f32", &[256, 256]),
    ("real", "f32", &[300, 500, 700]),
    ("real", "f32", &[1 << 26]),
    ("real_rows", "f32", &[1 << 17, 1001]),
    ("filter_rows", "f32", &[22_000, 3000]),
    ("power", "f32", &[1 << 17, 1024]),
];

const CPU_ROWS: &[Row] = &[
    ("rows", "f32", &[1 << 16, 64]),
    ("rows", "f32", &[4194, 1000]),
    ("rows", "f32", &[1 << 12, 1024]),
    ("rows", "f32", &[1 << 10, 4096]),
    ("rows", "f32", &[64, 1 << 16]),
    ("rows", "f32", &[1, 1 << 22]),
    ("whole", "f32", &[2048, 2048]),
    ("real", "f32", &[256, 256, 256]),
    ("rows", "f32", &[1023, 4099]),
    ("filter_rows", "f32", &[1 << 10, 4096]),
    ("filter", "f32", &[256, 256, 256]),
    ("rows", "f64", &[1 << 12, 1024]),
    ("rows", "f64", &[1, 1 << 22]),
    ("whole", "f64", &[2048, 2048]),
    ("real", "f64", &[256, 256, 256]),
    ("rows", "f64", &[1023, 4099]),
    ("filter_rows", "f64", &[1 << 10, 4096]),
    ("columns", "f32", &[1000, 4194]),
    ("real_rows", "f32", &[1 << 13, 1001]),
    ("power", "f32", &[1 << 13, 1024]),
    ("cosine_rows", "f32", &[1 << 13, 1024]),
];

fn measure<R: ComplexPart>(dev: &Device, (work, _, shape): Row) -> Result<(String, f64, f64)> {
    let complex =
        |shape: &[usize]| Array::complex(noise::<R>(dev, shape, 1), noise(dev, shape, 2)).eval();
    let (all, length) = (Vec::from_iter(0..shape.len()), shape[shape.len() - 1]);
    let axes = &match work {
        "whole" | "real" | "filter" => all,
        "columns" => vec![0],
        _ => vec![shape.len() - 1],
    };
    let x = noise::<R>(dev, shape, 1);
    match work {
        "rows" | "columns" | "whole" => {
            complex(shape).and_then(|z| time(dev, || fft::fft(&z, axes)))
        }
        "real" | "real_rows" => x.eval().and_then(|x| time(dev, || fft::rfft(&x, axes))),
        "cosine_rows" => x.eval().and_then(|x| time(dev, || fft::dct(&x, axes, Kind::II))),
        "power" => {
            let (x, window) = (x.eval()?, noise::<R>(dev, &[length], 2).eval()?);
            time(dev, || fft::rfft(&(&x * &window), axes).norm_sqr())
        }
        _ => {
            let halved = [&shape[axes[0]..shape.len() - 1], &[length / 2 + 1]].concat();
            let (x, h) = (x.eval()?, noise::<R>(dev, &halved, 2).cast::<Complex<R>>().eval()?);
            time(dev, || fft::irfft(&(fft::rfft(&x, axes) * &h), axes, length))
        }
    }
}

/// The launches and the milliseconds of the first use, the seconds of each later one, and the total of the results.
fn time<T: Element>(dev: &Device, build: impl Fn() -> Array<T>) -> Result<(String, f64, f64)> {
    let run = || {
        let results = build();
        results.eval()
    };
    dev.synchronize()?;
    let start = Instant::now();
    let (results, stats) = dev.measure(run);
    dev.synchronize()?;
    let facts = format!("{} | {:.0}", stats.launches, start.elapsed().as_secs_f64() * 1e3);
    let total = total_of(&results?.cast::<Complex<f64>>().re())?;
    let [seconds] = race([Contender {
        call: &mut || drop(run().unwrap()),
        finish: &|| dev.synchronize().unwrap(),
    }]);
    Ok((facts, seconds, total))
}

fn main() -> Result<()> {
    let dev = Device::auto()?;
    let rows = if dev == Device::cpu() { CPU_ROWS } else { GPU_ROWS };
    compare_with_peers(&dev, rows, PEERS_SCRIPT, "launches | first use ms", |row| match row.1 {
        "f32" => measure::<f32>(&dev, row),
        _ => measure::<f64>(&dev, row),
    })
}
