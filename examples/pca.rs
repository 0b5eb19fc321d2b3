//! Finds the principal components of the rows of a `.npy` file, or of generated points, and draws them. See `--help`.

#[path = "support/picture.rs"]
mod picture;
mod support;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use ndexpr::prelude::*;
use ndexpr::{linalg, npy};
use support::Result;

const SIDE: usize = 512;
/// So many components are listed.
const SHOWN: usize = 8;

/// Finds principal components by a singular value decomposition in f64, and draws how densely the points lie along the
/// first two.
#[derive(Parser)]
struct Options {
    /// A .npy file with a point in each row
    points: Option<PathBuf>,
    /// Without a file: how many points to generate, on a figure of eight in 32 dimensions
    #[arg(long, default_value_t = 1 << 18, conflicts_with = "points")]
    count: usize,
    /// The picture to write
    #[arg(long, default_value = "pca.png")]
    out: PathBuf,
}

fn main() -> ExitCode {
    support::exit_code(run(&Options::parse()).map(drop))
}

/// Returns each component's share of the variance.
fn run(Options { points, count, out }: &Options) -> Result<Vec<f64>> {
    let dev = Device::auto()?;
    let points = match points {
        Some(path) => npy::read::<f64>(&dev, path)?,
        None => figure_of_eight(&dev, *count).eval()?,
    };
    let &[count @ (2..), features @ (2..)] = points.shape() else {
        let shape = points.shape();
        return Err(format!(
            "the points have shape {shape:?}, and need two or more rows and columns"
        )
        .into());
    };

    let start = Instant::now();
    let (u, s, _) = linalg::svd(&points - points.mean_axis(0));
    let shares = (&s / s.norm_l2()).powi(2).to_vec()?;
    if shares[0].is_nan() {
        return Err("all the points are the same".into());
    }
    println!("{count} points of {features} features on {dev} in {:.2?}", start.elapsed());
    for (share, number) in shares.iter().zip(1..=SHOWN) {
        println!("component {number} has {:5.2}% of the variance", 100.0 * share);
    }
    let scores = u.slice_axis(1, ..2) * s.slice_axis(0, ..2);
    picture::write(out, [SIDE as u32; 2], &density(&scores).to_vec()?)?;
    Ok(shares)
}

/// The curve lies in a random plane, with a little noise in every direction.
fn figure_of_eight(dev: &Device, count: usize) -> Array<f64> {
    let angles = Array::<f64>::uniform(dev, [count], 1) * std::f64::consts::TAU;
    let curve = Array::stack(1, &[angles.sin() * 2.0, (&angles * 2.0).sin()]);
    let (plane, _) = linalg::qr(Array::normal(dev, [32, 2], 2));
    curve.dot(plane.t()) + Array::normal(dev, [count, 32], 3) * 0.05
}

/// Each pixel's colour is the logarithm of how many points it has. Both axes have the same scale.
fn density(scores: &Array<f64>) -> Array<u8> {
    let cells = ((scores / scores.abs().max() * 0.48 + 0.5) * SIDE as f64).cast::<i64>();
    let counts = (cells.column(1) * SIDE as i64 + cells.column(0)).bincount(SIDE * SIDE);
    let levels = counts.cast::<f32>().ln_1p();
    picture::heat_colours(&(&levels / levels.max()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_are_those_of_the_points_and_the_picture_shows_each() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [file, out] = ["points.npy", "pca.png"].map(|name| folder.path().join(name));
        let options = Options { points: Some(file.clone()), count: 0, out };
        let corners = [[3_i32, 0, 7], [-3, 0, 7], [0, 1, 7], [0, -1, 7]];
        npy::write(&file, &Array::from_slice(&Device::cpu(), [4, 3], corners.as_flattened())?)?;
        let shares = run(&options)?;
        assert!(shares.iter().zip([0.9, 0.1, 0.0]).all(|(own, right)| (own - right).abs() < 1e-12));
        assert_eq!(picture::read(&options.out)?.chunks(3).filter(|own| *own != [0; 3]).count(), 4);

        for (number, cause) in [(1.0, "all the points are the same"), (f64::NAN, "not finite")] {
            npy::write(&file, &Array::<f64>::full(&Device::cpu(), [3, 2], number))?;
            assert!(run(&options).unwrap_err().to_string().contains(cause));
        }
        Ok(())
    }
}
