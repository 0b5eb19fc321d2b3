//! What is compiled, and when; and the cache on disk.

use std::path::{Path, PathBuf};
use std::process::Child;
use std::{fs, io};

use ndexpr::prelude::*;

use crate::support::{Children, assert_all, devices, gpus, on_every_device, passed, stored};

#[test]
fn the_key_covers_wiring_and_operand_order() {
    on_every_device(|dev| {
        let (p, q) = (stored(dev, &[7]), stored(dev, &[2]));
        let (u, w) = (|| &p + &q, || &p - &q);
        let results = [u() - w(), w() - u(), u() * w() - u(), u() * w() - w(), 3 - &p, &p - 3];
        assert_eq!(results.map(|result| result.item().unwrap()), [4, -4, 36, 40, -4, 4]);
        Ok(())
    });
}

#[test]
fn new_numbers_and_sizes_compile_nothing() {
    on_every_device(|dev| {
        let ((), stats) = dev.measure(|| {
            for k in 1..=1000 {
                assert_all(&(Array::<f32>::ones(dev, [k]) * (k as f32 / 2.0)), k as f32 / 2.0);
            }
        });
        assert!(stats.compiles <= 1, "{stats:?}");

        let (a, b) = (stored(dev, &[1.0_f32]), stored(dev, &[10.0_f32]));
        assert_eq!((&a * 2.0 + &b * 2.0).item()?, 22.0);
        let (sum, stats) = dev.measure(|| (&a * 2.0 + &b * 3.0).item());
        assert_eq!((sum?, stats.compiles), (32.0, 0));
        Ok(())
    });
}

#[test]
fn one_kernel_serves_whoever_holds_the_operands() {
    on_every_device(|dev| {
        let (a, b) = (stored(dev, &[1_i16]), stored(dev, &[10_i16]));
        assert_eq!((&a - &b * 2).item()?, -19);
        let held = &b * 3;
        let (results, stats) = dev.measure(|| [(&a - &held).item(), (a - &b * 4).item()]);
        assert_eq!((results.map(Result::unwrap), stats.compiles), ([-29, -39], 0));
        Ok(())
    });
}

/// Evaluates one kernel on every device that has a compiler, and prints how often it ran.
fn report_compiles() {
    tracing_subscriber::fmt().init();
    let mut compiles = 0;
    for dev in &gpus() {
        let (values, stats) = dev.measure(|| (stored(dev, &[1.0_f32, 2.0]) * 3.0 - 1.0).to_vec());
        assert_eq!(values.unwrap(), [2.0, 5.0]);
        compiles += stats.compiles;
    }
    println!("[{compiles} compiles]");
}

#[track_caller]
fn assert_compiles_on_each(child: io::Result<Child>, each: usize) {
    let total = each * gpus().len();
    let output = passed(child);
    assert!(output.contains(&format!("[{total} compiles]")), "{output}");
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn the_disk_cache_spares_a_compile_and_survives_damage() {
    let Some(children) = Children::running(report_compiles) else { return };
    let folder = tempfile::tempdir().unwrap();
    let start = || children.command().env("NDEXPR_CACHE_DIR", folder.path()).spawn();
    assert_compiles_on_each(start(), 1);
    assert_compiles_on_each(start(), 0);

    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        Vec::clear,
        |bytes| bytes.iter_mut().rev().take(200).step_by(7).for_each(|byte| *byte ^= 0x5a),
    ];
    for damage in damages {
        for path in files_under(folder.path()) {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        assert_compiles_on_each(start(), 1);
    }
    assert_compiles_on_each(start(), 0);
}

#[test]
fn a_cache_that_cannot_be_written_is_done_without() {
    let Some(children) = Children::running(report_compiles) else { return };
    let folder = tempfile::tempdir().unwrap();
    let (read_only, not_a_folder) = (folder.path().join("read-only"), folder.path().join("file"));
    fs::create_dir(&read_only).unwrap();
    let mut permissions = fs::metadata(&read_only).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&read_only, permissions).unwrap();
    // Permissions don't stop root, but this does.
    fs::write(&not_a_folder, "").unwrap();
    for path in [read_only, not_a_folder] {
        assert_compiles_on_each(children.command().env("NDEXPR_CACHE_DIR", path).spawn(), 1);
    }
}

#[test]
fn eight_processes_race_on_an_empty_cache() {
    let Some(children) = Children::running(report_compiles) else { return };
    let folder = tempfile::tempdir().unwrap();
    let start = || children.command().env("NDEXPR_CACHE_DIR", folder.path()).spawn();
    for racer in [(); 8].map(|()| start()) {
        passed(racer);
    }
    assert_compiles_on_each(start(), 0);
    assert!(
        files_under(folder.path()).iter().all(|path| path.extension().is_some()),
        "a temporary file is left"
    );
}

#[ndexpr::kernel]
fn count_up(out: &mut [u16]) {
    out[thread_id()] = thread_id() as u16;
}

#[test]
fn a_users_kernel_is_kept_on_disk_too() {
    let report = || {
        let launch = |dev: &Device| {
            dev.measure(|| count_up::launch(2, &mut Array::zeros(dev, [2])).unwrap()).1
        };
        println!("[{} compiles]", devices().iter().map(|dev| launch(dev).compiles).sum::<u64>());
    };
    let Some(children) = Children::running(report) else { return };
    let cache = tempfile::tempdir().unwrap();
    for each in [1, 0] {
        assert_compiles_on_each(
            children.command().env("NDEXPR_CACHE_DIR", cache.path()).spawn(),
            each,
        );
    }
}
