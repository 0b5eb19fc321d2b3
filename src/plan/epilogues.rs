//! Lets a call compute from its output as it makes it. The element-wise launch that would have loaded the output
//! becomes the call's *epilogue*, and the output needs no buffer.

use super::draft::DraftSizes;
use super::planner::Planner;
use super::{BufferRef, Launch, Task};
use crate::ir::{Access, InputId};

impl Planner<'_> {
    /// Moves each epilogue from the launches to `fused`. Its call then runs where it did.
    pub(super) fn take_epilogues(&mut self, fused: &mut Vec<Launch<DraftSizes>>) {
        // Where one launch reads two calls, the later call takes it.
        for number in (0..self.calls.len()).rev() {
            let Some((index, given)) = self.epilogue_of(number) else { continue };
            let (launch, mut call) = (self.launches.remove(index), self.calls.remove(number));
            let place = self.calls.partition_point(|own| own.after <= index);
            self.calls[place..].iter_mut().for_each(|own| own.after -= 1);
            self.forget(call.stores[0]);
            call.loads.extend(launch.loads.iter().filter(|&&own| own != call.stores[0]));
            (call.after, call.epilogue, call.stores) =
                (index, Some((fused.len(), given)), launch.stores.clone());
            self.calls.insert(place, call);
            fused.push(launch);
        }
    }

    /// The launch that can be this call's epilogue, and the input through which it loads the call's output. It is
    /// the only reader of that, and the call's inputs stay as they are until it runs.
    fn epilogue_of(&self, number: usize) -> Option<(usize, InputId)> {
        let (call, analysis) = (&self.calls[number], self.analysis);
        let &[output] = &call.stores[..] else { return None };
        let is_pinned = |(id, own): (_, &Option<BufferRef>)| {
            *own == Some(output) && (analysis.is_pinned[id] || analysis.is_result(id))
        };
        if !(analysis.limits.fuses && analysis.request.calls[call.slot].has_epilogue)
            || self.node_buffers.entries().any(is_pinned)
        {
            return None;
        }
        let later = || Task::merge(&self.launches, &self.calls).skip(call.after + number + 1);
        let mut users =
            later().enumerate().filter(|(_, task)| task.buffers().any(|own| own == output));
        let (Some((between, Task::Launch(index, launch))), None) = (users.next(), users.next())
        else {
            return None;
        };
        let overwrites =
            |task: Task<'_, _>| task.stores().iter().any(|own| call.loads.contains(own));
        let (given, _) = launch.loads.entries().find(|&(_, &own)| own == output)?;
        let is_in_step =
            |(slot, access)| slot != given || launch.kernel.accesses[access] == Access::Dense;
        let is_new = |own: &BufferRef| self.fills(launch, *own) && !launch.loads.contains(own);
        let suits = self.suits_a_call(launch, launch.stores.len())
            && launch.sizes.count == self.elements(output).count
            && launch.kernel.loads().all(is_in_step)
            && launch.stores.iter().all(is_new)
            && !later().take(between + 1).any(overwrites);
        suits.then_some((index, given))
    }
}
