//! Times each row beside its peers, and prints it.

use std::process::Command;

use ndexpr::prelude::*;

use crate::support::{Contender, race};

/// Part of the program, so that a bundle needs no other file.
const PEERS_SCRIPT: &str = include_str!("peers.py");

pub struct Table {
    pub dev: Device,
    with_peers: bool,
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
        Self { dev, with_peers }
    }

    /// `bytes` are the fewest that the work must move.
    pub fn row(&self, name: &str, bytes: usize, ours: &mut dyn FnMut(), by_hand: &mut dyn FnMut()) {
        let ours = Contender { call: ours, finish: &|| self.dev.synchronize().unwrap() };
        let (time, peer_times) = if self.dev == Device::cpu() {
            let [time, hand_time] = race([ours, Contender { call: by_hand, finish: &|| () }]);
            (time, vec![hand_time])
        } else {
            (race([ours])[0], if self.with_peers { time_in_python(name) } else { Vec::new() })
        };
        print!("| {name:14} | {:9.0} | {:9.1} |", time * 1e6, bytes as f64 / 1e9 / time);
        peer_times.iter().for_each(|peer_time| print!(" {:13.0} |", peer_time * 1e6));
        let best = peer_times.into_iter().reduce(f64::min);
        println!("{}", best.map(|best| format!(" {:8.2} |", best / time)).unwrap_or_default());
    }
}

fn time_in_python(row: &str) -> Vec<f64> {
    let output = Command::new("python3").args(["-c", PEERS_SCRIPT, row]).output();
    let output = output.expect("the peers need python3");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    text.split_whitespace().map(|seconds| seconds.parse().unwrap()).collect()
}
