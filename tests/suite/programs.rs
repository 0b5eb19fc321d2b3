//! The programs of `benches/programs`. With no `eval`, each costs about what it
//! does with `eval` placed by hand.

#[path = "../../benches/programs/loops/mod.rs"]
mod loops;

use std::env;

use loops::{PROGRAMS, Program, Turns, checksum};
use ndexpr::prelude::*;

use crate::support::{Children, MIB, has_f64, on_every_device, passed};

const SMALL: usize = 0;
const LARGE: usize = 1;

fn programs() -> impl Iterator<Item = &'static Program> {
    PROGRAMS.iter().flat_map(|(_, programs)| *programs)
}

fn results(program: &Program, size: usize, dev: &Device, has_eval: bool) -> Vec<Array<f64>> {
    let (n, count) = program.sizes[size];
    let inputs = program.inputs(dev, n).unwrap();
    dev.reset_peak();
    program.results(inputs, Turns { count, has_eval }).unwrap()
}

#[test]
fn each_gives_the_cpus_result_with_eval() {
    let sum = |dev: &Device, program, has_eval| checksum(&results(program, SMALL, dev, has_eval));
    on_every_device(|dev| {
        for program in programs().filter(|_| has_f64(dev)) {
            let (actual, expected) =
                (sum(dev, program, false)?, sum(&Device::cpu(), program, true)?);
            assert!(
                (actual / expected - 1.0).abs() < 1e-9,
                "{}: {actual} for {expected}",
                program.name
            );
        }
        Ok(())
    });
}

/// Each form runs in a new process, where nothing has been compiled yet.
#[test]
fn none_needs_eval_to_stay_small() {
    let child = || {
        let (dev, choice) = (Device::cpu(), env::var("PROGRAM").unwrap());
        let [name, size, has_eval] = Vec::from_iter(choice.split(' ')).try_into().unwrap();
        let program = programs().find(|program| program.name == name).unwrap();
        let size = size.parse().unwrap();
        let run = || dev.measure(|| results(program, size, &dev, has_eval == "true")).1;
        let first = run();
        if size == SMALL {
            let second = run();
            assert_eq!((second.compiles, second.plans, second.launches), (0, 0, first.launches));
        }
        println!("costs {} {} {} ", first.launches, dev.memory().peak, first.compiles);
    };
    let Some(children) = Children::running(child) else { return };
    let mut misses = Vec::new();
    for (Program { name, .. }, size) in programs().flat_map(|own| [(own, SMALL), (own, LARGE)]) {
        let start = |has_eval| {
            children.command().env("PROGRAM", format!("{name} {size} {has_eval}")).spawn()
        };
        let [plain, by_hand] = [false, true].map(start).map(|child| {
            let output = passed(child);
            let mut costs = output.split_once("costs ").unwrap().1.split(' ');
            [(); 3].map(|()| costs.next().unwrap().parse::<f64>().unwrap())
        });
        // Launches are what small arrays take time for. Pending work may pin a megabyte before anyone looks.
        let launches = if size == SMALL { by_hand[0] * 1.3 } else { f64::INFINITY };
        let most = [launches, (by_hand[1] * 1.5).max(by_hand[1] + MIB as f64), by_hand[2] + 3.0];
        if plain.iter().zip(most).any(|(&own, most)| own > most) {
            misses.push((name, size, plain, by_hand));
        }
    }
    assert_eq!(misses, [], "launches, peak and compiles");
}
