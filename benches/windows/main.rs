//! Filters and moving statistics: beside cuDNN and CuPy on a GPU, and beside PyTorch and SciPy on the CPU. Each row
//! also runs on two neighbours that no one has tuned for.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use ndexpr::Result;
use ndexpr::prelude::*;
use support::{Contender, race};

/// Part of the program, so that a bundle needs no other file.
const PEERS_SCRIPT: &str = include_str!("windows_peers.py");

#[derive(Clone, Copy, Debug)]
enum Work {
    /// `correlate`, with zeros around the array.
    Filter,
    /// The same, as a sum of shifted slices.
    Slices,
    /// The greatest element of each window, with the edges reflected.
    Maximum,
    /// The mean of each window, with zeros around the array.
    Mean,
}

/// Each has the lengths of its window. A window of one axis slides along a vector.
const ROWS: [(Work, &[usize]); 10] = [
    (Work::Filter, &[3, 3]),
    (Work::Filter, &[5, 5]),
    (Work::Filter, &[9, 9]),
    (Work::Filter, &[21, 21]),
    (Work::Filter, &[31]),
    (Work::Slices, &[3, 3]),
    (Work::Slices, &[9, 9]),
    (Work::Maximum, &[5, 5]),
    (Work::Mean, &[7, 7]),
    (Work::Mean, &[101]),
];

fn main() -> Result<()> {
    let dev = Device::auto()?;
    let side = if dev == Device::cpu() { 2048 } else { 8192 };
    println!("{dev:?}, {side}² elements");
    println!("| work | window | ours µs | odd | f64 | best peer µs | speed-up |");
    let mut peers = peers_seconds(&dev, side).into_iter();
    for (work, window) in ROWS {
        let shape = |rows: usize, columns| {
            if window.len() == 1 { vec![rows * columns] } else { vec![rows, columns] }
        };
        let ours = seconds::<f32>(&dev, work, &shape(side, side), window)?;
        let odd = seconds::<f32>(&dev, work, &shape(side - 1, side + 1), window)?;
        let wide = seconds::<f64>(&dev, work, &shape(side, side), window)?;
        let peer = peers.next().expect("the peers have timed each row");
        let times = [ours, odd, wide, peer].map(|own| format!("{:8.0}", own * 1e6)).join(" | ");
        println!(
            "| {:8} | {:8} | {times} | {:5.2} |",
            format!("{work:?}"),
            format!("{window:?}"),
            peer / ours
        );
    }
    Ok(())
}

fn seconds<T: Real>(dev: &Device, work: Work, shape: &[usize], window: &[usize]) -> Result<f64> {
    let (x, weights) =
        (Array::<T>::uniform(dev, shape, 1).eval()?, Array::<T>::uniform(dev, window, 2).eval()?);
    let numbers = weights.to_vec()?;
    let (widths, axes) = (
        Vec::from_iter(window.iter().map(|own| (own / 2, own / 2))),
        Vec::from_iter(-(window.len() as i32)..0),
    );
    let ours = || match work {
        Work::Filter => x.correlate(&weights, Mode::Same),
        Work::Slices => {
            let padded = x.pad(&widths, T::zero());
            let term = |(tap, &weight): (usize, &T)| {
                let (top, left) = (tap / window[1], tap % window[1]);
                padded.slice(s![top..top + shape[0], left..left + shape[1]]) * weight
            };
            numbers.iter().enumerate().map(term).reduce(|sum, term| sum + term).unwrap()
        }
        Work::Maximum => x.pad_with(&widths, Edge::Reflect).windows(window).max_axis(&axes[..]),
        Work::Mean => x.pad(&widths, T::zero()).windows(window).mean_axis(&axes[..]),
    };

    // The last result whose window lies within the array, from that window alone.
    let (mut last, mut patch) = (ours().eval()?, x.clone());
    for (axis, &length) in window.iter().enumerate() {
        (last, patch) = (
            last.index_axis(0, shape[axis] - length / 2 - 1),
            patch.slice_axis(axis, shape[axis] - length..),
        );
    }
    let expected = match work {
        Work::Filter | Work::Slices => (patch * &weights).sum(),
        Work::Maximum => patch.max(),
        Work::Mean => patch.mean(),
    };
    assert!((last / expected - 1.0).abs().less(1e-5).item()?, "a result is wrong");
    let [seconds] = race([Contender {
        call: &mut || drop(ours().eval().unwrap()),
        finish: &|| dev.synchronize().unwrap(),
    }]);
    Ok(seconds)
}

fn peers_seconds(dev: &Device, side: usize) -> Vec<f64> {
    let rows = ROWS.map(|(work, window)| format!("('{work:?}', {window:?})")).join(", ");
    let arguments = ["-c", PEERS_SCRIPT, &dev.to_string(), &side.to_string(), &rows];
    let output = Command::new("python3").args(arguments).output().expect("the peers need python3");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).lines().map(|own| own.parse().unwrap()).collect()
}
