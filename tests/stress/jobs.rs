//! Programs that can be made at any size, and check their own results.

use ndexpr::prelude::*;

pub struct Job {
    pub name: &'static str,
    /// A large size for a real program.
    pub usual: usize,
    pub run: fn(&Device, usize),
}

/// A full trace adds a fixed cost to each operation, so a job that fills it does so at both sizes.
pub const JOBS: [Job; 10] = [
    Job { name: "owned steps", usual: 20_000, run: owned_steps },
    Job { name: "held steps", usual: 5000, run: held_steps },
    Job { name: "nested views", usual: 2000, run: nested_views },
    Job { name: "reductions of reductions", usual: 500, run: reductions_of_reductions },
    Job { name: "operands", usual: 700, run: operands },
    Job { name: "pending reductions as operands", usual: 300, run: reductions_as_operands },
    Job { name: "joined parts", usual: 5000, run: joined_parts },
    Job { name: "outputs", usual: 5000, run: outputs },
    Job { name: "readers of a written array", usual: 700, run: readers },
    Job { name: "shapes in one eval", usual: 3000, run: shapes },
];

/// Stored, with 8 elements.
fn filled(dev: &Device, number: usize) -> Array<u32> {
    Array::from_slice(dev, [8], &[number as u32; 8]).unwrap()
}

#[track_caller]
fn assert_filled(array: &Array<u32>, number: usize) {
    assert_eq!(array.to_vec().unwrap(), [number as u32; 8]);
}

fn owned_steps(dev: &Device, steps: usize) {
    assert_filled(&(0..steps).fold(filled(dev, 0), |x, _| x + 1), steps);
}

fn held_steps(dev: &Device, steps: usize) {
    let mut history = vec![filled(dev, 0)];
    (0..steps).for_each(|step| history.push(&history[step] + 1));
    history.iter().enumerate().rev().step_by(100).for_each(|(step, x)| assert_filled(x, step));
}

fn nested_views(dev: &Device, depth: usize) {
    let view = |x: Array<u32>, _| x.reshape([2, 4]).t().flatten().roll(0, 3).slice(s![..;-1]);
    let shuffled = (0..depth).fold(Array::arange(dev, 8).eval().unwrap(), view);
    assert_eq!(shuffled.dot(&shuffled).item().unwrap(), 140);
}

fn reductions_of_reductions(dev: &Device, depth: usize) {
    assert_filled(&(0..depth).fold(filled(dev, 0), |x, _| &x - x.min() + x.max() + 1), depth);
}

fn operands(dev: &Device, count: usize) {
    let arrays = Vec::from_iter((0..count).map(|_| filled(dev, 1)));
    assert_filled(&arrays.iter().fold(filled(dev, 0), |sum, array| sum + array), count);
}

fn reductions_as_operands(dev: &Device, count: usize) {
    let sums = Vec::from_iter((0..count).map(|_| filled(dev, 1).sum().cast()));
    assert_filled(&sums.iter().fold(filled(dev, 0), |total, sum| total + sum), 8 * count);
}

fn joined_parts(dev: &Device, count: usize) {
    let parts = Vec::from_iter((0..count).map(|_| filled(dev, 1) * 2));
    assert_filled(&Array::stack(0, &parts).sum_axis(0).cast(), 2 * count);
}

fn outputs(dev: &Device, count: usize) {
    let zeros = filled(dev, 0);
    let results = Vec::from_iter((0..count).map(|number| &zeros + number as u32));
    eval(&results).unwrap();
    assert_filled(&results[count - 1], count - 1);
}

fn readers(dev: &Device, count: usize) {
    let mut table = Array::<u32>::zeros(dev, [64, 8]);
    let read_and_write = |number: usize| {
        let old = table.row(number % 64);
        table.row_mut(number % 64).assign(number as u32).unwrap();
        old
    };
    let olds = Vec::from_iter((0..count).map(read_and_write));
    assert_filled(&olds[count - 1], count - 65);
}

fn shapes(dev: &Device, count: usize) {
    let one = Array::from_slice(dev, [], &[1_u32]).unwrap();
    let shape = |number: usize| [2 + number % 20, 2 + number / 20 % 20, 2 + number / 400];
    let sums = Vec::from_iter((0..count).map(|number| one.broadcast(shape(number)).sum()));
    eval(&sums).unwrap();
    assert_eq!(sums[count - 1].item().unwrap() as usize, shape(count - 1).iter().product());
}

/// Transposes, reduces and scans 2¹⁶ elements that lie along so many axes, up to 16.
pub fn along_axes(dev: &Device, rank: usize) {
    let mut shape = vec![2; rank];
    shape[0] <<= 16 - rank;
    let x = Array::<u32>::ones(dev, shape).eval().unwrap();
    let every_other = Vec::from_iter((0..rank).step_by(2));
    let reduced = (x.t().t() + x.slice_axis(-1, ..1)).roll(0, 1).max_axis(Keep(&every_other[..]));
    assert_eq!((x.cumprod(-1) * reduced.cast()).t().sum().item().unwrap(), 2 << 16);
}
