//! Whole expressions in `f32`, beside their peers. `NDEXPR_DEVICE` chooses the device.

#[path = "../../examples/black_scholes/model.rs"]
mod model;
#[path = "../support/mod.rs"]
mod support;
mod table;
mod vectors;
mod views;

use clap::Parser;
use ndexpr::Device;
use table::Table;

type Row = fn(&Table) -> ndexpr::Result<()>;

const ROWS: [(&str, Row); 4] = [
    ("triad", vectors::triad),
    ("black_scholes", vectors::black_scholes),
    ("add_transposed", views::add_transposed),
    ("stencil5", views::stencil5),
];

/// On the CPU, each row runs beside a `rayon` loop that was fused by hand. On a GPU, it runs beside
/// PyTorch, torch.compile and JAX, which `python3` must be able to import.
#[derive(Parser)]
struct Options {
    /// The rows to run; all, if none is named
    #[arg(value_parser = ROWS.map(|(name, _)| name))]
    rows: Vec<String>,
    /// Leave out the Python peers
    #[arg(long)]
    no_peers: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ndexpr::Result<()> {
    let Options { rows, no_peers, .. } = Options::parse();
    let table = Table::new(Device::auto()?, !no_peers);
    let is_chosen = |name: &str| rows.is_empty() || rows.iter().any(|row| row == name);
    ROWS.into_iter().filter(|(name, _)| is_chosen(name)).try_for_each(|(_, row)| row(&table))
}
