//! The standard programs at their small sizes, where the host's time counts: as plain loops, through
//! `Recorded`, and on a first run with empty caches. The peer is JAX.

use std::env;
use std::process::Command;

use ndexpr::prelude::*;

use crate::loops::{Form, PROGRAMS, Program, Turns};
use crate::peers::Peers;
use crate::support::geometric_mean;
use crate::{cost, costs};

pub fn run(dev: &Device, programs: &[&Program], has_peers: bool) -> ndexpr::Result<()> {
    let sized = programs.iter().map(|&own| (own, own.sizes[0]));
    let (mut peers, mut speed_ups) =
        (has_peers.then(|| Peers::start(dev, "small.py", sized)), Vec::new());
    println!("{dev:?}");
    println!(
        "| program | side | turns | plain, ms | recorded, ms | first run, ms | plain, launches | recorded, launches | compiles | JAX ms | JAX first run, ms |"
    );
    for &program in programs {
        let (n, turns) = program.sizes[0];
        let [plain, recorded] = costs(dev, program, (n, turns), Form::Recorded)?;
        let [first, compiles] = in_new_process(program.name);
        let ours = [plain.seconds, recorded.seconds, first];
        let times = ours.map(|seconds| format!(" {:8.3} |", seconds * 1e3)).concat();
        let counts = format!("{:5} | {:5} | {compiles:3}", plain.launches, recorded.launches);
        print!("| {:17} | {n:5} | {turns:4} |{times} {counts} |", program.name);
        match peers.as_mut().map(|peers| peers.seconds(program.name, plain.checksum)) {
            Some([warm, first]) => {
                println!(" {:8.3} | {:8.1} |", warm * 1e3, first * 1e3);
                speed_ups.push([warm / ours[0], warm / ours[1], first / ours[2]]);
            }
            None => println!(" | |"),
        }
    }
    for (index, what) in ["plain", "recorded", "first run"].into_iter().enumerate() {
        let all = speed_ups.iter().map(|own| own[index]);
        if let Some(least) = all.clone().reduce(f64::min) {
            println!("{what}: geometric mean {:.2}, least {least:.2}", geometric_mean(all));
        }
    }
    Ok(())
}

/// The seconds and the compiles of a first run.
fn in_new_process(name: &str) -> [f64; 2] {
    let (cache, mut child) =
        (tempfile::tempdir().unwrap(), Command::new(env::current_exe().unwrap()));
    // NVIDIA's compilers have a cache of their own.
    child.env("NDEXPR_CACHE_DIR", cache.path()).env("CUDA_CACHE_DISABLE", "1");
    let output = child.args(["--first-run", name]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let numbers = String::from_utf8(output.stdout).unwrap();
    Vec::from_iter(numbers.split_whitespace().map(|own| own.parse().unwrap())).try_into().unwrap()
}

/// Making the inputs has started the compiler, as it has for the peer.
pub fn first_run(dev: &Device, name: &str) -> ndexpr::Result<()> {
    let program = PROGRAMS[0].1.iter().find(|own| own.name == name).expect("the parent named it");
    let (n, count) = program.sizes[0];
    let cost = cost(dev, program, n, Turns { count, form: Form::Plain })?;
    println!("{} {}", cost.seconds, cost.compiles);
    Ok(())
}
