//! Lets a call compute its inputs as it reads them. The element-wise launch that would have stored
//! such an input becomes the call's *prologue*, and the input needs no buffer.

use std::sync::Arc;

use super::draft::{DraftSizes, DraftStrides};
use super::planner::Planner;
use super::{BufferRef, CallForm, Launch, Task};
use crate::ir::attention::ROW_ALIGNMENT;
use crate::ir::{Access, Definition, Kernel, Store, StrideClass};

/// A limit on code size, since a call unrolls its prologues.
const MAX_COST: u32 = 192;
/// A call keeps this many arguments for itself, and shares the rest between two fused launches.
const OWN_ARGUMENTS: usize = 16;

impl Planner<'_> {
    /// Takes the prologues out of the launches, with one for each output.
    pub(super) fn take_prologues(&mut self) -> Vec<Launch<DraftSizes>> {
        let mut prologues = Vec::new();
        if self.calls.is_empty() || !self.analysis.limits.fuses {
            return prologues;
        }
        let fusing = (0..self.launches.len()).rev().filter(|&index| self.is_prologue(index));
        for index in Vec::from_iter(fusing) {
            let launch = self.launches.remove(index);
            self.calls.iter_mut().for_each(|call| call.after -= usize::from(call.after > index));
            for (&store, &buffer) in launch.kernel.stores.iter().zip(&launch.stores) {
                for call in &mut self.calls {
                    let inputs = call.prologues.iter_mut().zip(&call.loads);
                    inputs
                        .filter(|(_, own)| **own == buffer)
                        .for_each(|(prologue, _)| *prologue = Some(prologues.len()));
                }
                self.forget(buffer);
                let mut kernel = Kernel::clone(&launch.kernel);
                kernel.stores = vec![store];
                prologues.push(Launch {
                    kernel: Arc::new(kernel),
                    stores: vec![buffer],
                    ..launch.clone()
                });
            }
        }
        for call in &mut self.calls {
            let loads = |(&own, prologue): (&BufferRef, &Option<usize>)| {
                prologue.map_or(vec![own], |index| prologues[index].loads.to_vec())
            };
            call.loads = call.loads.iter().zip(&call.prologues).flat_map(loads).collect();
        }
        prologues
    }

    /// Whether only calls that can compute them need the outputs of this launch, and its inputs stay
    /// as they are until the last of those has run.
    fn is_prologue(&self, index: usize) -> bool {
        let (launch, analysis) = (&self.launches[index], self.analysis);
        let is_own = |buffer: &BufferRef| launch.stores.contains(buffer);
        let is_result = |(id, own): (_, &Option<BufferRef>)| {
            own.as_ref().is_some_and(is_own) && analysis.is_result(id)
        };
        if !self.suits_a_call(launch, 0)
            || launch.loads.iter().any(is_own)
            || self.node_buffers.entries().any(is_result)
        {
            return false;
        }
        let (mut has_run, mut is_stale, mut is_read) = (false, false, false);
        for task in Task::merge(&self.launches, &self.calls) {
            let fused = match task {
                Task::Launch(own, _) if own == index => {
                    has_run = true;
                    continue;
                }
                Task::Launch(..) => 0,
                Task::Call(call) => match analysis.request.calls[call.slot] {
                    CallForm { takes_only_views: true, .. } if !self.copies_views(launch) => 0,
                    form => form.fused_inputs,
                },
            };
            is_stale |= has_run && task.stores().iter().any(|own| launch.loads.contains(own));
            let (streamed, others) = task.loads().split_at(fused);
            let reads = streamed.iter().any(is_own);
            if reads && is_stale || others.iter().chain(task.stores()).any(is_own) {
                return false;
            }
            is_read |= reads;
        }
        is_read && launch.stores.iter().all(|&own| self.fills(launch, own))
    }

    /// Whether a launch only copies views whose rows are aligned runs, and no one sees a copy in another shape.
    fn copies_views(&self, Launch { kernel, sizes, stores, .. }: &Launch<DraftSizes>) -> bool {
        let is_view = |store: &Store| match kernel[store.value].definition {
            Definition::Load { access, guard: None, .. } => {
                let DraftStrides { offset, axis_strides, term_strides } = &sizes.strides[access];
                let (last, others) = axis_strides.split_last().expect("a kernel has an axis");
                let alignment = ROW_ALIGNMENT / kernel[store.value].dtype.size();
                term_strides.is_empty()
                    && *last == 1
                    && others.iter().chain([offset]).all(|&own| own % alignment == 0)
            }
            _ => false,
        };
        let copies = self
            .node_buffers
            .entries()
            .filter(|(_, own)| own.is_some_and(|own| stores.contains(&own)));
        let shapes = Vec::from_iter(copies.map(|(id, _)| &self.analysis.shapes[id]));
        kernel.stores.iter().all(is_view) && shapes.windows(2).all(|pair| pair[0] == pair[1])
    }

    /// Notes that no node is stored in this buffer after all.
    pub(super) fn forget(&mut self, buffer: BufferRef) {
        for (id, _) in self.analysis.tree.nodes() {
            self.node_buffers[id].take_if(|own| *own == buffer);
        }
    }

    pub(super) fn fills(&self, launch: &Launch<DraftSizes>, buffer: BufferRef) -> bool {
        matches!(buffer, BufferRef::Written(_)) && self.elements(buffer).count == launch.sizes.count
    }

    /// Whether a launch can run within a call, to which it adds so many `outputs`.
    pub(super) fn suits_a_call(&self, launch: &Launch<DraftSizes>, outputs: usize) -> bool {
        let (kernel, limits) = (&launch.kernel, self.analysis.limits);
        // A launch of its own reads a transpose in tiles, which a prologue can't.
        let is_crosswise = |access: &Access| {
            matches!(access, Access::Strided { axes, .. }
                if axes.last() == Some(&StrideClass::Any) && axes.contains(&StrideClass::One))
        };
        !kernel.has_reduction()
            && kernel.matmul().is_none()
            && !kernel.checks_indices()
            && kernel.stores_densely()
            && kernel.cost() <= MAX_COST
            && !kernel.accesses.iter().any(is_crosswise)
            && launch.loading_arguments() + outputs
                <= limits.max_arguments.saturating_sub(OWN_ARGUMENTS) / 2
    }
}
