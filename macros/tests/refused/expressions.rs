use ndexpr_macros::kernel;

#[kernel]
fn matches(out: &mut [f32], x: &[f32]) {
    out[0] = match thread_id() { _ => 1.0 };
}

#[kernel]
fn closes(out: &mut [f32], x: &[f32]) {
    let twice = |a: f32| a + a;
}

#[kernel]
fn prints(out: &mut [f32], x: &[f32]) {
    println!("here");
}

#[kernel]
fn borrows(out: &mut [f32], x: &[f32]) {
    let first = &x[0];
}

#[kernel]
fn pairs(out: &mut [f32], x: &[f32]) {
    let both = (x[0], x[1]);
}

#[kernel]
fn speaks(out: &mut [f32], x: &[f32]) {
    let name = "x";
}

#[kernel]
fn is_unsafe(out: &mut [f32], x: &[f32]) {
    unsafe { out[0] = 1.0 }
}

#[kernel]
fn iterates(out: &mut [f32], x: &[f32]) {
    out[0] = x.iter().sum();
}

#[kernel]
fn misses_an_argument(out: &mut [f32], x: &[f32]) {
    out[0] = x[0].powf();
}

#[kernel]
fn calls_std(out: &mut [f32], x: &[f32]) {
    out[0] = f32::sqrt(x[0]);
}

#[kernel]
fn takes_a_slice(out: &mut [f32], x: &[f32]) {
    let all = x;
}

#[kernel]
fn lends_a_value(out: &mut [f32], x: &[f32]) {
    helper(&x[0]);
}

fn main() {}
