//! The routines that update a vector.

use ndexpr::prelude::*;

use crate::peers::{Blas, Vector};
use crate::support::{assert_close, random_vector};
use crate::{MEGABYTES_OF_TRAFFIC, compare};

const ALPHA: f32 = 1.0 / 1024.0;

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

pub fn run(dev: &Device, blas: &dyn Blas, is_chosen: impl Fn(&str) -> bool) -> ndexpr::Result<()> {
    for routine in ROUTINES.iter().filter(|routine| is_chosen(routine.name)) {
        for megabytes in MEGABYTES_OF_TRAFFIC {
            update(dev, blas, routine, megabytes)?;
        }
    }
    Ok(())
}

fn update(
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

    let size = format!("{megabytes} MB");
    compare(dev, blas, [routine.name, &size], megabytes * 1_000_000, &mut ours, &mut peer);
    vectors.into_iter().for_each(|vector| blas.free(vector));
    Ok(())
}
