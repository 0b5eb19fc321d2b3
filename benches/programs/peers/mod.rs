//! Runs the Python forms of the programs.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use ndexpr::Device;
use tempfile::TempDir;

use crate::loops::Program;

/// Part of the benchmark, so that a bundle needs no other file.
macro_rules! scripts {
    ($($name:literal),+) => { [$(($name, include_str!($name))),+] };
}
const SCRIPTS: &[(&str, &str)] = &scripts!(
    "timing.py",
    "small.py",
    "libraries.py",
    "algebra.py",
    "ensembles.py",
    "fluids.py",
    "grids.py",
    "unseen.py"
);

pub struct Peers {
    python: Child,
    _folder: TempDir,
}

impl Peers {
    /// Starts `script` on the programs, each with its side and number of turns.
    pub fn start<'a>(
        dev: &Device,
        script: &str,
        programs: impl Iterator<Item = (&'a Program, (usize, usize))>,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        SCRIPTS.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let describe =
            |(own, (n, turns)): (&Program, _)| format!("{:?}", (own.name, (own.shapes)(n), turns));
        let mut command = Command::new("python3");
        command.args(["-u", script]).args(programs.map(describe)).current_dir(&folder);
        if *dev == Device::cpu() {
            command.env("CUDA_VISIBLE_DEVICES", "").env("JAX_PLATFORMS", "cpu");
        }
        let python = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut peers = Self { python: python.expect("the peers need python3"), _folder: folder };
        peers.answer();
        peers
    }

    /// The two times that the script gives. Its results must have this checksum.
    pub fn seconds(&mut self, name: &str, checksum: f64) -> [f64; 2] {
        writeln!(self.python.stdin.as_mut().unwrap(), "{name} {checksum:e}").unwrap();
        self.answer().try_into().unwrap()
    }

    fn answer(&mut self) -> Vec<f64> {
        let mut line = String::new();
        BufReader::new(self.python.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "the peers failed");
        line.split_whitespace().map(|seconds| seconds.parse().unwrap()).collect()
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        self.python.wait().unwrap();
    }
}
