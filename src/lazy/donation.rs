//! Lets a kernel write its outputs over inputs that no one can read again.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use smallvec::SmallVec;

use super::evaluation::Job;
use super::graph::{Fate, Graph};
use super::memory_pressure::Bar;
use super::value::{Reservation, Value};
use crate::device::Buffer;
use crate::ir::{Access, DType};
use crate::plan::{Place, Plan};

/// The right to overwrite some inputs.
///
/// The only ways to those inputs lead through the results or the watchlist, and a claim bars both.
/// A thread that wants a result meanwhile waits for it. That can't deadlock, because a launch
/// waits for no other work, on the CPU either.
pub struct Claim<'a> {
    dead_inputs: SmallVec<[&'a Value; 4]>,
    results: SmallVec<[Reservation<'a>; 4]>,
    bar: Bar,
}

impl<'a> Claim<'a> {
    /// Claims the dead inputs that the last launch reads only in step with its outputs, if there
    /// are any.
    pub fn on(graph: &'a Graph, fates: &[Fate], job: &Job<'a>, plan: &Plan) -> Option<Self> {
        let launch = plan.launches.last()?;
        if launch.kernel.stores.is_empty() || !launch.kernel.stores_densely() {
            return None;
        }
        let is_read_in_step = |slot| {
            let (kernel, input) = (&launch.kernel, Place::Input(slot));
            let mut loads = kernel.loads().filter(|&(slot, _)| launch.loads[slot] == input);
            let mut factors =
                kernel.product().into_iter().flat_map(|(_, product)| product.factors());
            launch.loads.contains(&input)
                && factors.all(|factor| launch.loads[factor.slot] != input)
                && loads.all(|(_, access)| kernel.accesses[access] == Access::Dense)
                && !plan.results.contains(&Some(input))
        };
        let dead_inputs = |fates: &[Fate]| -> SmallVec<[&'a Value; 4]> {
            let inputs =
                graph.members().iter().zip(fates).filter(|(member, _)| !member.is_pending());
            let dead = inputs.enumerate().filter(|&(slot, (member, &fate))| {
                fate == Fate::Dies && member.is_unshared() && is_read_in_step(slot)
            });
            dead.map(|(_, (member, _))| &*member.value).collect()
        };

        let bar = dead_inputs(fates).first()?.device.0.watchlist.try_bar()?;
        let results =
            job.results.iter().map(|result| result.try_reserve()).collect::<Option<_>>()?;
        // Another thread may have started to read before the locks were taken.
        let dead_inputs = dead_inputs(&graph.fates(|place| fates[place] == Fate::Result));
        Some(Self { dead_inputs, results, bar })
    }

    pub fn take_buffer(&mut self, dtype: DType) -> Option<Arc<Buffer>> {
        let found = self.dead_inputs.iter().position(|input| input.dtype == dtype)?;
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

/// Whether `value` is stored, and the caller's handle is the only way to its storage. No weak
/// reference revives a stored value.
pub fn has_one_holder(value: &Arc<Value>) -> bool {
    let is_only_value = Arc::strong_count(value) == 1 && !value.is_pending();
    // Counts are read relaxed. Each fence orders what a departed holder did before what follows.
    fence(Ordering::Acquire);
    let is_only_holder = is_only_value && Arc::strong_count(value.buffer()) == 1;
    fence(Ordering::Acquire);
    is_only_holder
}
