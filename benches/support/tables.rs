//! Prints a table of rows that a Python script times too, and checks each result against the script's.

use std::fs;
use std::process::Command;

use ndexpr::Result;
use ndexpr::prelude::*;

/// The work, its type, and its sizes.
pub type Row = (&'static str, &'static str, &'static [usize]);

/// Numbers from -0.5 to 0.5.
pub fn noise<T: Real>(dev: &Device, shape: &[usize], seed: i64) -> Array<T> {
    let index = Array::<i64>::arange(dev, shape.iter().product()) + seed * 7919;
    let mixed = (&index * 48_271 % 65_537) * (&index % 65_521 + 1) % 65_537;
    (mixed.cast::<f32>() / 65_536.0 - 0.5).reshape(shape).cast()
}

/// A weighted sum of the results' magnitudes.
pub fn total_of(results: &Array<f64>) -> Result<f64> {
    let results = results.flatten().abs();
    let weights = noise::<f64>(results.device(), results.shape(), 0) + 1.0;
    (results * weights).sum().item()
}

/// `measure` gives a row's cells under the `headings`, its seconds, and the total of its results. The script gets the
/// rows and the device, and prints the last two of those for each row.
pub fn compare_with_peers(
    dev: &Device,
    rows: &[Row],
    script: &str,
    headings: &str,
    measure: impl Fn(Row) -> Result<(String, f64, f64)>,
) -> Result<()> {
    let (flags, words): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|own| own.starts_with("--"));
    let is_chosen = |(work, dtype, sizes): &Row| {
        words.is_empty()
            || words.iter().any(|word| format!("{work}:{dtype}:{}", sizes[0]).contains(word))
    };
    let rows = Vec::from_iter(rows.iter().copied().filter(is_chosen));
    let peers =
        if flags.contains(&"--no-peers".into()) { Vec::new() } else { peers(dev, script, &rows) };
    println!("{dev:?}\n| work | type | sizes | {headings} | ours µs | best peer µs | speed-up |");
    for (index, &row @ (work, dtype, sizes)) in rows.iter().enumerate() {
        let (cells, seconds, total) = measure(row)?;
        let tolerance = match dtype {
            "f16" => 1e-3,
            "bf16" => 1e-2,
            "f32" => 1e-4,
            _ => 1e-9,
        };
        let [peer, expected] = peers.get(index).copied().unwrap_or([f64::NAN, total]);
        assert!(
            (total / expected - 1.0).abs() < tolerance,
            "{row:?} gives {total}, not {expected}"
        );
        let [own, other] = [seconds, peer].map(|own| own * 1e6);
        println!(
            "| {work} | {dtype} | {sizes:?} | {cells} | {own:.0} | {other:.0} | {:.2} |",
            other / own
        );
    }
    Ok(())
}

fn peers(dev: &Device, script: &str, rows: &[Row]) -> Vec<[f64; 2]> {
    let arguments = ["-c", script, &format!("{rows:?}"), &dev.to_string()];
    // A script imports from the working directory.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("peer_timing.py"), include_str!("peer_timing.py")).unwrap();
    let output = Command::new("python3")
        .args(arguments)
        .current_dir(&folder)
        .output()
        .expect("the peers need python3");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    let numbers = Vec::from_iter(text.split_whitespace().map(|own| own.parse().unwrap()));
    numbers.as_chunks().0.to_vec()
}
