use std::fs;
use std::path::Path;

use super::*;
use crate::tests::{hopper, mutants};

/// A profile as the first release saved it. Every later release must open it, so never edit it.
const FORMAT_1: &str = include_str!("../../../tests/profiles/format-1.toml");

fn file_in(folder: &Path) -> ProfileFile {
    ProfileFile { path: folder.join("own.toml"), device: "cuda NVIDIA H100 80GB HBM3".into() }
}

#[test]
fn a_profile_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let file = file_in(folder.path());
    fs::write(&file.path, FORMAT_1).unwrap();
    let (_, Profile { products, compute_units, .. }) = file.read().unwrap().unwrap();
    assert_eq!((products.len(), compute_units), (9, 132));

    let mut predictor = Predictor::new(&hopper(Target::Cuda));
    products.iter().for_each(|tuned| predictor.learn(tuned, compute_units));
    for table in FORMAT_1.split("[products.\"").skip(1) {
        let (problem, lines) = table.trim().split_once("\"]\n").unwrap();
        let tuned = products.iter().find(|tuned| tuned.problem.to_string() == problem).unwrap();
        let line_of = |(choice, time): &(_, f64)| format!("\"{choice}\" = {time:.2}");
        assert_eq!(tuned.timings.len(), lines.lines().count());
        assert!(tuned.timings.iter().all(|timing| lines.contains(&line_of(timing))), "{problem}");
        assert!(
            lines.starts_with(&format!("\"{}\"", predictor.choose(&tuned.problem))),
            "{problem}"
        );
    }
}

#[test]
fn any_text_is_refused_or_gives_schedules_that_fit() {
    let (head, tables) = FORMAT_1.split_at(FORMAT_1.find("[products").unwrap());
    let alone = Vec::from_iter(tables.split("\n\n").map(|table| format!("{head}{table}")));
    let (limits, mut opened) = (hopper(Target::Cuda), 0);
    for text in mutants(&Vec::from_iter(alone.iter().map(String::as_str)), 20_000) {
        let use_it = || {
            let Profile { products, compute_units, .. } = Profile::parse(&text).ok()?;
            let mut predictor = Predictor::new(&limits);
            products.iter().for_each(|tuned| predictor.learn(tuned, compute_units));
            let own = products.iter().map(|tuned| tuned.problem);
            for problem in own.chain(["f64:100x200x300".parse().unwrap()]) {
                let choice = predictor.choose(&problem);
                assert!(choice.config.is_valid() && choice.fits(&problem, &limits));
            }
            Some(())
        };
        let outcome = std::panic::catch_unwind(use_it).unwrap_or_else(|_| panic!("{text}"));
        opened += outcome.iter().count();
    }
    println!("{opened} opened");
    assert!(opened > 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_is_cut_short_leaves_the_old_profile() {
    use crate::schedule::Tuned;
    use crate::tests::short_of_disk;

    let choice = "tile 32x32x32, thread 8x8, warp 4, slices 4, parts 1".parse().unwrap();
    let tuned = Tuned { problem: "9x9x9".parse().unwrap(), timings: vec![(choice, 2.0)] };
    let write = |folder: &Path| {
        let message = file_in(folder).add(&tuned, 132).unwrap_err().to_string();
        assert!(message.contains("own.toml can't be written: "), "{message}");
    };
    let old = FORMAT_1.len() as u64;
    short_of_disk(write, &[0, 1, old / 2, old, old + 40], |folder, _, write| {
        let file = file_in(folder);
        fs::write(&file.path, FORMAT_1).unwrap();
        write();
        assert_eq!(fs::read_to_string(&file.path).unwrap(), FORMAT_1);
        file.add(&tuned, 132).unwrap();
        assert!(file.read().unwrap().unwrap().1.products.contains(&tuned));
        assert_eq!(fs::read_dir(folder).unwrap().count(), 2, "only it and its lock are left");
    });
}
