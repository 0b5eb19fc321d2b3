//! Times each row beside its peers, and prints it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use ndexpr::prelude::*;

use crate::support::{Contender, assert_close, geometric_mean, race};

/// Part of the program, so that a bundle needs no other file.
const PEERS_SCRIPT: &str = include_str!("peers.py");

pub struct Table {
    pub dev: Device,
    /// Times a row for each name that it is sent.
    python: Option<Child>,
    speed_ups: Vec<(&'static str, f64)>,
}

impl Table {
    pub fn new(dev: Device, with_peers: bool) -> Self {
        println!("{dev:?}, {} rayon threads", rayon::current_num_threads());
        let peers = match with_peers {
            _ if dev == Device::cpu() => "    by hand µs | speed-up |",
            true => "    PyTorch µs | torch.compile |        JAX µs | speed-up |",
            false => "",
        };
        println!("| work           |   ours µs | ours GB/s |{peers}");
        let python = (with_peers && dev != Device::cpu()).then(|| {
            let mut command = Command::new("python3");
            command.args(["-u", "-c", PEERS_SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::piped());
            command.spawn().expect("the peers need python3")
        });
        Self { dev, python, speed_ups: Vec::new() }
    }

    /// A row with one result, which is checked against the one by hand. `floats` are the fewest
    /// that the work must move.
    pub fn checked_row<T: Element>(
        &mut self,
        name: &'static str,
        floats: usize,
        tolerance: f32,
        ours: impl Fn() -> Array<T>,
        by_hand: impl Fn(&mut [f32]),
    ) -> ndexpr::Result<()> {
        let actual = ours().eval()?.cast::<f32>().to_vec()?;
        let mut out = vec![0.0; actual.len()];
        by_hand(&mut out);
        assert_close(&actual, out.iter().copied(), tolerance);
        self.row(name, floats, &mut || drop(ours().eval().unwrap()), &mut || by_hand(&mut out));
        Ok(())
    }

    pub fn row(
        &mut self,
        name: &'static str,
        floats: usize,
        ours: &mut dyn FnMut(),
        by_hand: &mut dyn FnMut(),
    ) {
        let dev = self.dev;
        let ours = Contender { call: ours, finish: &|| dev.synchronize().unwrap() };
        let (time, peer_times) = if dev == Device::cpu() {
            let [time, hand_time] = race([ours, Contender { call: by_hand, finish: &|| () }]);
            (time, vec![hand_time])
        } else {
            (race([ours])[0], self.time_in_python(name))
        };
        print!("| {name:14} | {:9.0} | {:9.1} |", time * 1e6, (4 * floats) as f64 / 1e9 / time);
        peer_times.iter().for_each(|peer_time| print!(" {:13.0} |", peer_time * 1e6));
        if let Some(best) = peer_times.into_iter().reduce(f64::min) {
            print!(" {:8.2} |", best / time);
            self.speed_ups.push((name, best / time));
        }
        println!();
    }

    fn time_in_python(&mut self, row: &str) -> Vec<f64> {
        let Some(Child { stdin: Some(stdin), stdout: Some(stdout), .. }) = &mut self.python else {
            return Vec::new();
        };
        let mut answer = String::new();
        writeln!(stdin, "{row}")
            .and_then(|()| BufReader::new(stdout).read_line(&mut answer))
            .unwrap();
        assert!(!answer.is_empty(), "the peers failed");
        answer.split_whitespace().map(|seconds| seconds.parse().unwrap()).collect()
    }

    pub fn finish(self) {
        let mean_without = |left_out| {
            geometric_mean(
                self.speed_ups.iter().filter(|(name, _)| *name != left_out).map(|row| row.1),
            )
        };
        if self.speed_ups.len() > 1 {
            let (all, rest) = (mean_without(""), mean_without("kmeans_assign"));
            println!(
                "geometric mean {all:.3}; without kmeans_assign, which memory does not bound, {rest:.3}"
            );
        }
        if let Some(mut python) = self.python {
            python.wait().unwrap();
        }
    }
}
