use ndexpr_macros::{function, kernel};

#[kernel]
fn only_reads(x: &[f32]) {}

#[kernel]
fn returns(out: &mut [f32]) -> f32 {}

#[kernel]
fn is_generic<T>(out: &mut [T]) {}

#[kernel]
async fn waits(out: &mut [f32]) {}

#[kernel]
fn takes_a_vec(out: &mut Vec<f32>) {}

#[kernel]
fn takes_pairs(out: &mut [(f32, f32)]) {}

#[function]
fn asks_its_thread() -> usize {
    thread_id()
}

#[function]
fn recurses(n: u32) -> u32 {
    recurses(n - 1)
}

fn main() {}
