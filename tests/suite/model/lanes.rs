//! Reductions and scans on the host, one lane at a time.

use ndexpr::ndarray::{ArrayD, Axis};

/// `reduction` of each row-major run of elements along `axes`, which are sorted.
pub fn reduce_lanes<T: Copy, U>(
    host: &ArrayD<T>,
    axes: &[usize],
    keeps_axes: bool,
    reduction: impl Fn(&[T]) -> U,
) -> ArrayD<U> {
    let kept = Vec::from_iter((0..host.ndim()).filter(|axis| !axes.contains(axis)));
    let elements =
        Vec::from_iter(host.view().permuted_axes([&kept, axes].concat()).iter().copied());
    let length = axes.iter().map(|&axis| host.shape()[axis]).product::<usize>();
    let left = |axis| {
        if axes.contains(&axis) { keeps_axes.then_some(1) } else { Some(host.shape()[axis]) }
    };
    let shape = Vec::from_iter((0..host.ndim()).filter_map(left));
    let results =
        (0..shape.iter().product()).map(|row| reduction(&elements[row * length..][..length]));
    ArrayD::from_shape_vec(shape.clone(), results.collect()).unwrap()
}

pub fn scan_lanes<T: Copy>(
    host: &ArrayD<T>,
    axis: usize,
    combine: impl Fn(T, T) -> T,
) -> ArrayD<T> {
    let mut running = host.clone();
    running.accumulate_axis_inplace(Axis(axis), |&before, own| *own = combine(before, *own));
    running
}

/// The index of the first NaN, or else of the first element that no other `beats`.
pub fn first_best<T: Copy + PartialOrd>(lane: &[T], beats: impl Fn(T, T) -> bool) -> usize {
    let first_nan = lane.iter().position(|x| x.partial_cmp(x).is_none());
    let better =
        |best: usize, index: usize| if beats(lane[index], lane[best]) { index } else { best };
    first_nan.unwrap_or_else(|| (0..lane.len()).fold(0, better))
}
