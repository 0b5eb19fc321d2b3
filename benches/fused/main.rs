//! Whole expressions in `f32`, beside their peers. `NDEXPR_DEVICE` chooses the device.

mod data;
#[path = "../../examples/black_scholes/model.rs"]
mod model;
mod programs;
mod reductions;
#[path = "../support/mod.rs"]
mod support;
mod table;
mod vectors;
mod views;

use clap::Parser;
use ndexpr::Device;
use table::Table;

type Row = fn(&mut Table) -> ndexpr::Result<()>;

const ROWS: [(&str, Row); 19] = [
    ("triad", vectors::triad),
    ("black_scholes", vectors::black_scholes),
    ("add_transposed", views::add_transposed),
    ("stencil5", views::stencil5),
    ("dot", reductions::dot),
    ("sum_sq_diff", reductions::sum_sq_diff),
    ("argmax", reductions::argmax),
    ("sum_axis0", reductions::sum_axis0),
    ("sum_axis1", reductions::sum_axis1),
    ("tall_axis0", reductions::tall_axis0),
    ("tall_axis1", reductions::tall_axis1),
    ("gemv_n", reductions::gemv_n),
    ("gemv_t", reductions::gemv_t),
    ("cumsum", reductions::cumsum),
    ("softmax", programs::softmax),
    ("layer_norm", programs::layer_norm),
    ("standardise", programs::standardise),
    ("cg_step", programs::cg_step),
    ("kmeans_assign", programs::kmeans_assign),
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
    let mut table = Table::new(Device::auto()?, !no_peers);
    let is_chosen = |name: &str| rows.is_empty() || rows.iter().any(|row| row == name);
    ROWS.into_iter()
        .filter(|(name, _)| is_chosen(name))
        .try_for_each(|(_, row)| row(&mut table))?;
    table.finish();
    Ok(())
}
