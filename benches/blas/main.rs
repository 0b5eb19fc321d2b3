//! Level-1 BLAS in `f32` at ISAAC's sizes, beside the device's own BLAS. `NDEXPR_DEVICE` chooses
//! the device.

mod peers;
#[path = "../support/mod.rs"]
mod support;

use std::time::Duration;

use ndexpr::prelude::*;
use peers::{Blas, Vector};
use support::{Contender, assert_close, race_with_rests, random_vector};

const MEGABYTES_OF_TRAFFIC: [usize; 4] = [1, 10, 100, 1000];
const ALPHA: f32 = 1.0 / 1024.0;
/// Longer than its threads wait for more work.
const OPENBLAS_SPIN: Duration = Duration::from_millis(200);

/// Each form reads `x` and `y`, and leaves its result in `out`, which starts as a copy of `y`.
struct Routine {
    name: &'static str,
    /// The fewest vectors that must move.
    traffic: usize,
    ours: fn(x: &Array<f32>, y: &Array<f32>, out: &mut Array<f32>),
    peer: fn(&dyn Blas, x: Vector, y: Vector, out: Vector),
    host: fn(x: f32, y: f32) -> f32,
}

const ROUTINES: [Routine; 4] = [
    Routine {
        name: "axpy",
        traffic: 3,
        ours: |x, _, out| *out += x * ALPHA,
        peer: |blas, x, _, out| blas.axpy(ALPHA, x, out),
        host: |x, y| y + x * ALPHA,
    },
    Routine {
        name: "scal",
        traffic: 2,
        // By -1, which neither overflows nor reaches slow subnormals however often it is repeated.
        ours: |_, _, out| *out *= -1.0,
        peer: |blas, _, _, out| blas.scal(-1.0, out),
        host: |_, y| -y,
    },
    Routine {
        name: "copy",
        traffic: 2,
        // A clone would move nothing.
        ours: |x, _, out| *out = x * 1.0,
        peer: |blas, x, _, out| blas.copy(x, out),
        host: |x, _| x,
    },
    Routine {
        name: "triad",
        traffic: 3,
        ours: |x, y, out| *out = x + y * 2.0,
        peer: |blas, x, y, out| {
            blas.copy(x, out);
            blas.axpy(2.0, y, out);
        },
        host: |x, y| x + y * 2.0,
    },
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dev = Device::auto()?;
    let blas = peers::of(&dev)?;
    println!("{dev:?} against {}; its triad is copy + axpy", blas.name());
    println!("| routine |   MB |   ours µs | ours GB/s |   peer µs | ratio | allocations |");
    for routine in &ROUTINES {
        for megabytes in MEGABYTES_OF_TRAFFIC {
            compare(&dev, &*blas, routine, megabytes)?;
        }
    }
    Ok(())
}

fn compare(
    dev: &Device,
    blas: &dyn Blas,
    routine: &Routine,
    megabytes: usize,
) -> ndexpr::Result<()> {
    let len = megabytes * 1_000_000 / (routine.traffic * size_of::<f32>());
    let (host_x, host_y) = (random_vector(1, len, -1.0, 1.0), random_vector(2, len, -1.0, 1.0));
    let expected = || host_x.iter().zip(&host_y).map(|(&x, &y)| (routine.host)(x, y));

    let upload = |data| Array::from_slice(dev, [len], data);
    let (x, y, mut out) = (upload(&host_x)?, upload(&host_y)?, upload(&host_y)?);
    (routine.ours)(&x, &y, &mut out);
    assert_close(&out.to_vec()?, expected(), 0.0);
    let mut ours = || {
        (routine.ours)(&x, &y, &mut out);
        out.eval().unwrap();
    };

    let vectors @ [peer_x, peer_y, peer_out] =
        [&host_x, &host_y, &host_y].map(|data| blas.upload(data));
    let mut peer = || (routine.peer)(blas, peer_x, peer_y, peer_out);
    peer();
    assert_close(&blas.download(peer_out), expected(), 1e-6);

    let rest = if *dev == Device::cpu() { OPENBLAS_SPIN } else { Duration::ZERO };
    let ([our_time, peer_time], stats) = dev.measure(|| {
        race_with_rests(
            rest,
            [
                Contender { call: &mut ours, finish: &|| dev.synchronize().unwrap() },
                Contender { call: &mut peer, finish: &|| blas.finish() },
            ],
        )
    });
    vectors.into_iter().for_each(|vector| blas.free(vector));
    println!(
        "| {:7} | {megabytes:4} | {:9.1} | {:9.1} | {:9.1} | {:5.2} | {:11} |",
        routine.name,
        our_time * 1e6,
        megabytes as f64 / 1e3 / our_time,
        peer_time * 1e6,
        peer_time / our_time,
        stats.allocations,
    );
    Ok(())
}
