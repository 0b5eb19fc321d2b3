//! Lets a kernel write its outputs over inputs that no one can read again.

use std::sync::Arc;

use smallvec::SmallVec;

use super::graph::{Fate, Graph, Member};
use super::job::Job;
use super::pool::Buffer;
use super::relief::Bar;
use super::value::Reservation;
use crate::ir::{Access, DType};
use crate::plan::{Launch, Place};

/// The right to overwrite some inputs.
///
/// The only ways to those inputs lead through the results or the watchlist, and a claim bars both.
/// A thread that wants a result meanwhile waits for it. That can't deadlock, because a launch
/// waits for no other work, on the CPU either.
pub struct Claim<'a> {
    dead_inputs: SmallVec<[&'a Member; 4]>,
    results: SmallVec<[Reservation<'a>; 4]>,
    bar: Bar,
}

impl<'a> Claim<'a> {
    /// Claims the dead inputs that `launch` reads in step with its outputs, if there are any.
    pub fn on(graph: &'a Graph, fates: &[Fate], job: &Job, launch: &Launch) -> Option<Self> {
        let members = graph.members();
        let dead_inputs = |fates: &[Fate]| -> SmallVec<[&'a Member; 4]> {
            let loads = launch.loads.iter().zip(launch.kernel.loads());
            let dense = loads.filter_map(|load| match load {
                (&Place::Input(slot), (_, Access::Dense)) => Some(job.inputs[slot]),
                _ => None,
            });
            let dead =
                dense.filter(|&place| fates[place] == Fate::Dies).map(|place| &members[place]);
            dead.filter(|member| member.is_unshared()).collect()
        };

        let device = dead_inputs(fates).first()?.value.device;

        let bar = device.0.watchlist.try_bar()?;
        let results = job
            .results
            .iter()
            .map(|&place| members[place].value.try_reserve())
            .collect::<Option<_>>()?;
        // Another thread may have started to read before the locks were taken.
        let dead_inputs = dead_inputs(&graph.fates(|place| fates[place] == Fate::Result));
        Some(Self { dead_inputs, results, bar })
    }

    pub fn take_buffer(&mut self, dtype: DType) -> Option<Arc<Buffer>> {
        let found = self.dead_inputs.iter().position(|member| member.value.dtype == dtype)?;
        Some(Arc::clone(self.dead_inputs.remove(found).buffer()))
    }

    /// Stores the results. The overwritten inputs are within reach until the graph is dropped, so
    /// the returned bar must outlive it.
    pub fn publish(self, buffers: impl Iterator<Item = Arc<Buffer>>) -> Bar {
        for (result, buffer) in self.results.into_iter().zip(buffers) {
            result.store(buffer);
        }
        self.bar
    }
}
