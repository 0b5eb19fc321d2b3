//! Prints an array as `ndarray` does, fetching only the elements that are shown.

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::host::append_elements;
use super::{Array, Element, Plain};
use crate::error::Result;
use crate::lazy::{self, Value};

// `ndarray`'s rules for eliding, which it keeps private. A test holds them to its output.
const MIN_ELIDED_LEN: usize = 500;
const MAX_ROWS_OR_COLUMNS: usize = 11;
const MAX_STACKED: usize = 6;

/// Computes only the elements that it shows; `{:#}` shows them all. An error is printed in place of the elements.
impl<T: Element> fmt::Display for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fetched = self.untyped.value().and_then(|value| {
            let elides = !f.alternate() && value.shape.count() >= MIN_ELIDED_LEN;
            if elides && value.is_pending() {
                compute_shown(self)
            } else {
                fetch_shown::<T>(value, elides)
            }
        });
        match fetched {
            Err(error) => write!(f, "<{error}>"),
            Ok(shown) => {
                let queue = Queue(Cell::new(&shown));
                let view = ndarray::aview0(&queue);
                fmt::Display::fmt(
                    &view.broadcast(self.shape()).expect("rank 0 broadcasts to any shape"),
                    f,
                )
            }
        }
    }
}

/// Says what the array is, and runs nothing.
impl<T: Plain> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array<{}>", T::DEVICE_TYPE)?;
        match self.untyped.value() {
            Ok(value) => {
                let state = if value.is_pending() { "pending" } else { "stored" };
                write!(f, "({:?} on {}, {state})", self.shape(), value.device)
            }
            Err(mistake) => write!(f, "({mistake})"),
        }
    }
}

/// A placeholder that is broadcast to the shape for `ndarray` to print. Each time it is formatted,
/// it shows the next fetched element.
struct Queue<'a, T>(Cell<&'a [T]>);

impl<T: fmt::Display> fmt::Display for Queue<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (next, rest) = self.0.get().split_first().ok_or(fmt::Error)?;
        self.0.set(rest);
        next.fmt(f)
    }
}

/// How many elements are shown at each end of an axis, if it is so long that some are left out.
fn edge_of(shape: &[usize], axis: usize) -> Option<usize> {
    let limit = if axis + 2 >= shape.len() { MAX_ROWS_OR_COLUMNS } else { MAX_STACKED };
    (shape[axis] > limit).then_some(limit / 2)
}

fn compute_shown<T: Element>(array: &Array<T>) -> Result<Vec<T>> {
    let shape = array.shape();
    let ends = |shown: Array<T>, axis| match edge_of(shape, axis) {
        Some(edge) => shown.roll(axis, edge).slice_axis(axis, ..2 * edge).roll(axis, edge),
        None => shown,
    };
    (0..shape.len()).fold(array.clone(), ends).download()
}

fn fetch_shown<T: Element>(value: &Arc<Value>, elides: bool) -> Result<Vec<T>> {
    lazy::evaluate(&[value])?;
    let whole = 0..value.shape.count();
    let runs = if elides { shown_runs(&value.shape) } else { vec![whole] };
    let mut shown = Vec::new();
    runs.into_iter().try_for_each(|run| append_elements(value, run, &mut shown))?;
    Ok(shown)
}

/// The runs of row-major positions that are left when each long axis keeps only its ends.
fn shown_runs(shape: &[usize]) -> Vec<Range<usize>> {
    let whole = 0..shape.iter().product();
    let mut stride = whole.end;
    let mut runs = vec![whole];
    for (axis, &length) in shape.iter().enumerate() {
        let span = stride;
        stride /= length;
        if let Some(edge) = edge_of(shape, axis).map(|edge| edge * stride) {
            let starts = runs.into_iter().flat_map(|run| run.step_by(span));
            runs = starts
                .flat_map(|start| [start..start + edge, start + span - edge..start + span])
                .collect();
        }
    }
    runs
}
