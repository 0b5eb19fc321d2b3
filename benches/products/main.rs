//! `einsum` and the functions of `nn`, beside PyTorch, and on the CPU beside NumPy's `einsum` too.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use ndexpr::prelude::*;
use ndexpr::{Result, einsum, nn};
use support::{Contender, geometric_mean, race};

/// Part of the program, so that a bundle needs no other file.
const PEERS_SCRIPT: &str = include_str!("products_peers.py");

/// Subscripts or the name of a function, and the shapes of its operands.
const ROWS: [(&str, &[&[usize]]); 24] = [
    ("ij,jk->ki", &[&[1000, 700], &[700, 900]]),
    ("bij,bjk->bik", &[&[64, 128, 96], &[64, 96, 128]]),
    ("bij,bjk->bik", &[&[200_000, 3, 3], &[200_000, 3, 3]]),
    ("ijb,jkb->ikb", &[&[96, 96, 64], &[96, 96, 64]]),
    ("bqhd,bkhd->bhqk", &[&[4, 256, 12, 64], &[4, 256, 12, 64]]),
    ("bhqk,bkhd->bqhd", &[&[4, 12, 256, 256], &[4, 256, 12, 64]]),
    ("bsd,dhe->bhse", &[&[4, 256, 512], &[512, 8, 64]]),
    ("aebf,dfce->abcd", &[&[30; 4], &[30; 4]]),
    ("eijk,lj->eilk", &[&[4000, 8, 8, 8], &[8, 8]]),
    ("ijk,ki->j", &[&[200, 300, 200], &[200, 200]]),
    ("ij,ij->i", &[&[4000, 3000], &[4000, 3000]]),
    ("bi,ij,bj->b", &[&[50_000, 64], &[64, 64], &[50_000, 64]]),
    ("ijk,jr,kr->ir", &[&[200; 3], &[200, 32], &[200, 32]]),
    ("ij,jk,kl,lm->im", &[&[2000, 20], &[20, 2000], &[2000, 2000], &[2000, 500]]),
    ("pi,qj,ijkl,rk,sl->pqrs", &[&[40; 2], &[40; 2], &[40; 4], &[40; 2], &[40; 2]]),
    ("asb,bc,xcsu,ayx->yu", &[&[64, 4, 64], &[64, 64], &[64, 64, 4, 64], &[64, 64, 64]]),
    ("softmax", &[&[4096, 2048]]),
    ("log_softmax", &[&[128, 50_257]]),
    ("logsumexp", &[&[4096, 2048]]),
    ("attention", &[&[1, 12, 1024, 64], &[1, 12, 1024, 64], &[1, 12, 1024, 64]]),
    ("attention", &[&[1, 4, 4096, 128], &[1, 4, 4096, 128], &[1, 4, 4096, 128]]),
    ("attention", &[&[4, 32, 1, 128], &[4, 8, 4096, 128], &[4, 8, 4096, 128]]),
    ("conv2d", &[&[4, 56, 56, 128], &[3, 3, 128, 128]]),
    ("conv2d", &[&[4, 224, 224, 3], &[3, 3, 3, 32]]),
];

/// Attention is causal, and `conv2d` keeps the size of its images.
fn ours(work: &str, operands: &[Array<f32>]) -> Array<f32> {
    match (work, operands) {
        ("softmax", [x]) => nn::softmax(x, -1),
        ("log_softmax", [x]) => nn::log_softmax(x, -1),
        ("logsumexp", [x]) => nn::logsumexp(x, -1),
        ("attention", [q, k, v]) => nn::attention(q, k, v, nn::Mask::Causal),
        ("conv2d", [x, weights]) => nn::conv2d(x, weights, [1, 1], [1, 1]),
        _ => einsum(work, operands),
    }
}

/// Elements that the peers can make too.
fn operand(dev: &Device, shape: &[usize]) -> Result<Array<f32>> {
    let positions = Array::<i64>::arange(dev, shape.iter().product());
    let elements = (&positions * &positions % 1009).cast::<f32>() / 1009.0;
    elements.reshape(shape).eval()
}

fn main() -> Result<()> {
    let dev = Device::auto()?;
    let chosen = std::env::args().skip(1).find(|own| !own.starts_with("--")).unwrap_or_default();
    let rows = Vec::from_iter(ROWS.into_iter().filter(|(work, _)| work.contains(&chosen)));
    println!("{dev:?}\n| work | shapes | ours µs | best peer µs | speed-up |");
    let mut speed_ups = Vec::new();
    for (&(work, shapes), [peer, expected]) in rows.iter().zip(peers(&dev, &rows)) {
        let operands: Vec<_> =
            shapes.iter().map(|own| operand(&dev, own)).collect::<Result<_>>()?;
        let result = ours(work, &operands).flatten();
        let total = (operand(&dev, result.shape())? * result).sum().item()?;
        assert!((f64::from(total) / expected - 1.0).abs() < 1e-5, "{work} is wrong");
        let [seconds] = race([Contender {
            call: &mut || {
                let result = ours(work, &operands);
                drop(result.eval().unwrap());
            },
            finish: &|| dev.synchronize().unwrap(),
        }]);
        let shapes = Vec::from_iter(shapes.iter().map(|own| format!("{own:?}"))).join(" ");
        let [own, other] = [seconds, peer].map(|own| own * 1e6);
        println!("| {work} | {shapes} | {own:.0} | {other:.0} | {:.2} |", other / own);
        speed_ups.push(other / own);
    }
    println!("geometric mean {:.2}", geometric_mean(speed_ups));
    Ok(())
}

/// For each row, the best peer's seconds, and a weighted sum of its results.
fn peers(dev: &Device, rows: &[(&str, &[&[usize]])]) -> Vec<[f64; 2]> {
    let arguments = ["-c", PEERS_SCRIPT, &dev.to_string(), &format!("{rows:?}")];
    let output = Command::new("python3").args(arguments).output().expect("the peers need python3");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    let numbers = Vec::from_iter(text.split_whitespace().map(|own| own.parse().unwrap()));
    numbers.as_chunks().0.to_vec()
}
