//! The programs of `benches/programs`. With no `eval`, each costs about what it
//! does with `eval` placed by hand.

#[path = "../../benches/programs/loops/mod.rs"]
mod loops;

use std::{env, thread};

use loops::{Form, PROGRAMS, Program, Turns, checksum};
use ndexpr::prelude::*;

use crate::support::{Children, MIB, gpus, has_f64, on_every_device, passed};

const SMALL: usize = 0;
const LARGE: usize = 1;
const LARGE_ON_A_GPU: usize = 2;

fn programs() -> impl Iterator<Item = &'static Program> {
    PROGRAMS.iter().flat_map(|(_, programs)| *programs)
}

fn results(program: &Program, size: usize, dev: &Device, form: Form) -> Vec<Array<f64>> {
    let (n, count) = program.sizes[size];
    let inputs = program.inputs(dev, n).unwrap();
    dev.reset_peak();
    program.results(inputs, Turns { count, form }).unwrap()
}

#[test]
fn each_gives_the_cpus_result_with_eval() {
    let sum = |dev: &Device, program, form| checksum(&results(program, SMALL, dev, form));
    on_every_device(|dev| {
        let recorded = PROGRAMS[0].1.iter().map(|own| (own, Form::Recorded));
        let forms = programs().map(|own| (own, Form::Plain)).chain(recorded);
        for (program, form) in forms.filter(|_| has_f64(dev)) {
            // A thread keeps its recordings, with the arrays that they captured on one device.
            let actual =
                thread::scope(|scope| scope.spawn(|| sum(dev, program, form)).join()).unwrap()?;
            let expected = sum(&Device::cpu(), program, Form::WithEval)?;
            assert!(
                (actual / expected - 1.0).abs() < 1e-9,
                "{}: {actual} for {expected}",
                program.name
            );
        }
        Ok(())
    });
}

#[test]
fn none_needs_eval_to_stay_small() {
    compare_with_eval(&[Device::cpu()], &[SMALL, LARGE]);
}

#[test]
#[ignore = "needs a GPU with several gigabytes of memory"]
fn none_needs_eval_to_stay_small_on_a_gpu() {
    compare_with_eval(&gpus(), &[LARGE_ON_A_GPU]);
}

/// Each form runs in a new process, where nothing has been compiled yet.
fn compare_with_eval(devices: &[Device], sizes: &[usize]) {
    let child = || {
        let choice = env::var("PROGRAM").unwrap();
        let [dev, name, size, has_eval] = Vec::from_iter(choice.split(' ')).try_into().unwrap();
        let program = programs().find(|program| program.name == name).unwrap();
        let (dev, size) = (dev.parse::<Device>().unwrap(), size.parse().unwrap());
        let form = if has_eval == "true" { Form::WithEval } else { Form::Plain };
        let run = || dev.measure(|| results(program, size, &dev, form)).1;
        let first = run();
        if size == SMALL {
            let second = run();
            assert_eq!((second.compiles, second.plans, second.launches), (0, 0, first.launches));
        }
        println!("costs {} {} {} ", first.launches, dev.memory().peak, first.compiles);
    };
    let Some(children) = Children::running(child) else { return };
    let mut misses = Vec::new();
    let sized = || programs().flat_map(|own| sizes.iter().map(|&size| (own.name, size)));
    for (dev, (name, size)) in devices.iter().flat_map(|dev| sized().map(move |own| (dev, own))) {
        let caches = tempfile::tempdir().unwrap();
        let start = |has_eval: bool| {
            (children.command())
                .env("PROGRAM", format!("{dev} {name} {size} {has_eval}"))
                .env("NDEXPR_CACHE_DIR", caches.path().join(has_eval.to_string()))
                .spawn()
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
            misses.push((dev, name, size, plain, by_hand));
        }
        println!("{dev} {name}: {plain:?}, and with eval {by_hand:?}");
    }
    assert_eq!(misses, [], "launches, peak and compiles");
}
