//! The programs of `benches/programs`. With no `eval`, each costs about what it
//! does with `eval` placed by hand.

#[path = "../../benches/programs/loops/mod.rs"]
mod loops;

use std::env;

use loops::{PROGRAMS, Program, Turns, checksum};
use ndexpr::prelude::*;

use crate::support::{Children, has_f64, on_every_device, passed};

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
        let (name, has_eval) = choice.split_once(' ').unwrap();
        let program = programs().find(|program| program.name == name).unwrap();
        let run = |size| dev.measure(|| results(program, size, &dev, has_eval == "true")).1;
        let (first, second) = (run(SMALL), run(SMALL));
        assert_eq!((second.compiles, second.plans, second.launches), (0, 0, first.launches));
        // Pending work may pin a megabyte before anyone looks, which is more than a small size holds.
        run(LARGE);
        println!("costs {} {} {} ", first.launches, dev.memory().peak, first.compiles);
    };
    let Some(children) = Children::running(child) else { return };
    for Program { name, .. } in programs() {
        let [plain, by_hand] = [false, true].map(|has_eval| {
            let output =
                passed(children.command().env("PROGRAM", format!("{name} {has_eval}")).spawn());
            let mut costs = output.split_once("costs ").unwrap().1.split(' ');
            [(); 3].map(|()| costs.next().unwrap().parse::<f64>().unwrap())
        });
        println!("{name}: launches, peak and compiles are {plain:?}, and by hand {by_hand:?}");
        let most = [by_hand[0] * 1.3, by_hand[1] * 1.5, by_hand[2] + 3.0];
        assert!(plain.iter().zip(most).all(|(&own, most)| own <= most), "{name}");
    }
}
