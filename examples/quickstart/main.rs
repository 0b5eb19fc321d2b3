//! Evaluates `a + b * 2.0` on ten million elements, on the best device.

use std::time::Instant;

use ndexpr::prelude::*;

const LEN: usize = 10_000_000;
const RUNS: u32 = 100;

fn main() -> ndexpr::Result<()> {
    let dev = Device::auto()?;
    let host_a: Vec<f32> = (0..LEN).map(|i| (i as f32).sin()).collect();
    let host_b: Vec<f32> = (0..LEN).map(|i| (i as f32).sqrt()).collect();
    let a = Array::from_slice(&dev, [LEN], &host_a)?;
    let b = Array::from_slice(&dev, [LEN], &host_b)?;

    let c = &a + &b * 2.0; // Nothing has run yet.
    println!("device: {dev} ({})", dev.model());
    print!("tree:\n{}", c.tree());

    let (values, stats) = dev.measure(|| c.to_vec());
    let on_host = host_a.iter().zip(&host_b).map(|(a, b)| a + b * 2.0);
    assert!(values?.into_iter().eq(on_host), "the device and the host disagree");
    println!("check: all {LEN} elements equal the host's");
    println!("kernels: {}", stats.launches);

    drop(c); // Its memory goes to the pool, for the runs below.
    let start = Instant::now();
    for _ in 0..RUNS {
        (&a + &b * 2.0).eval()?;
    }
    dev.synchronize()?;
    let seconds = (start.elapsed() / RUNS).as_secs_f64();
    let gigabytes = (3 * LEN * size_of::<f32>()) as f64 / 1e9;
    println!("speed: {:.1} GB/s ({:.0} µs a run)", gigabytes / seconds, seconds * 1e6);
    Ok(())
}
