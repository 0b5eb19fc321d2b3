//! The recordings of one function, each for arguments of other shapes.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::state::Flat;
use crate::device::Device;
use crate::error::Result;
use crate::ir::{DType, Shape};
use crate::lazy::{Function, Value};

/// A recording keeps the arrays that its function made, so only this many are kept.
const CAPACITY: usize = 64;

pub type Body<'a> = &'a dyn Fn(Flat) -> Result<Flat>;

/// The most recently used is first.
#[derive(Default)]
pub struct Recordings(Mutex<Vec<Arc<Entry>>>);

pub struct Entry {
    pub function: Function,
    arguments: Vec<(DType, Shape)>,
    /// As in [`Flat`], for the argument and for the result.
    lengths: [VecDeque<usize>; 2],
}

impl Recordings {
    /// The recording of `body` for such an argument as `state`, whose `values` are on `device`.
    pub fn get_or_record(
        &self,
        body: Body<'_>,
        device: Device,
        state: &Flat,
        values: &[&Arc<Value>],
    ) -> Result<Arc<Entry>> {
        let fits = |entry: &Arc<Entry>| {
            let mut pairs = entry.arguments.iter().zip(values);
            entry.function.device == device
                && entry.lengths[0] == state.lengths
                && pairs
                    .all(|((dtype, shape), value)| (*dtype, shape) == (value.dtype, &value.shape))
        };
        let mut all = self.0.lock();
        if let Some(index) = all.iter().position(fits) {
            all[..=index].rotate_right(1);
            return Ok(Arc::clone(&all[0]));
        }
        drop(all);

        let mut lengths = [state.lengths.clone(), VecDeque::new()];
        let function = Function::record(device, values, |placeholders| {
            let result = body(Flat::new(placeholders, &state.lengths))?;
            lengths[1].clone_from(&result.lengths);
            Ok(result.values_on(device)?.into_iter().cloned().collect())
        })?;
        tracing::debug!(target: "ndexpr::plan", %device, "recorded a function");
        let arguments = values.iter().map(|value| (value.dtype, value.shape.clone())).collect();
        let (entry, mut all) = (Arc::new(Entry { function, arguments, lengths }), self.0.lock());
        all.truncate(CAPACITY - 1);
        all.insert(0, Arc::clone(&entry));
        Ok(entry)
    }
}

impl Entry {
    /// Whether the result is such an argument again, so that this recording serves the next turn too.
    pub fn is_loop(&self) -> bool {
        self.arguments == self.function.results && self.lengths[0] == self.lengths[1]
    }

    pub fn result(&self, values: Vec<Arc<Value>>) -> Flat {
        Flat::new(values, &self.lengths[1])
    }
}
