//! The launches of one turn, and the slots that they read and write.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;

use super::step::{Step, Work};
use crate::device::{Buffer, Device};
use crate::exec::compile::compile_together;
use crate::exec::graphs::{Graphs, prefers_wavefronts};
use crate::ir::DType;
use crate::plan::Launch;

pub struct Recording {
    /// Dropped first, since a graph needs the steps' programs.
    pub(super) graphs: Graphs,
    pub(super) device: Device,
    pub(super) steps: Vec<Step>,
    /// The arguments come first.
    pub(super) slots: Vec<Content>,
    /// For each slot, whether the buffer that starts there is written in one turn, and in several.
    is_written: [Vec<bool>; 2],
    /// Whether a kernel may never end, if it meets elements that a plain loop would not give it.
    pub may_not_end: bool,
    pub(super) prefers_wavefronts: bool,
    /// The slot of each result. No two are the same.
    pub(super) results: Vec<usize>,
    /// As [`cycles`](Self::cycles) finds them.
    pub(super) cycles: Vec<Vec<usize>>,
}

#[derive(Clone)]
pub(super) enum Content {
    Argument { bytes: usize },
    Constant(Arc<Buffer>),
    Temporary { bytes: usize },
}

impl Content {
    /// The memory that a replay must provide.
    pub fn bytes(&self) -> usize {
        match *self {
            Self::Argument { bytes } | Self::Temporary { bytes } => bytes,
            Self::Constant(_) => 0,
        }
    }
}

impl Recording {
    /// The steps and the `results` number their buffers as `contents` does.
    pub(super) fn new(
        device: Device,
        contents: Vec<Content>,
        mut steps: Vec<Step>,
        mut results: Vec<usize>,
    ) -> Self {
        let slots = assign_slots(contents, &mut steps, &mut results);
        let cycles = Self::cycles(&slots, &results);
        let mut at_once = vec![false; slots.len()];
        steps.iter().flat_map(|step| &step.outputs).for_each(|&slot| at_once[slot] = true);
        let mut in_time = at_once.clone();
        for cycle in cycles.iter().filter(|cycle| cycle.iter().any(|&slot| at_once[slot])) {
            cycle.iter().for_each(|&slot| in_time[slot] = true);
        }
        let may_not_end =
            steps.iter().any(|step| matches!(&step.work, Work::Opaque(own) if own.may_not_end()));
        compile_together(device, steps.iter().filter_map(Step::planned), None, || ());
        let (graphs, is_written) = (Graphs::default(), [at_once, in_time]);
        let prefers_wavefronts = prefers_wavefronts(device, steps.iter().filter_map(Step::planned));
        Self {
            graphs,
            device,
            steps,
            slots,
            is_written,
            may_not_end,
            prefers_wavefronts,
            results,
            cycles,
        }
    }

    pub fn checks_indices(&self) -> bool {
        self.steps.iter().any(Step::checks_indices)
    }

    /// About how long a turn takes, in the time to move a byte.
    pub fn turn_time(&self) -> f64 {
        let limits = self.device.limits();
        let time = |step: &Step| {
            let bytes: f64 = step.buffers().map(|slot| self.slots[slot].bytes() as f64).sum();
            let operations = step.planned().map_or(0.0, |(Launch { kernel, sizes, .. }, _)| {
                sizes.count as f64 * (f64::from(kernel.cost()) + sizes.depth as f64)
            });
            limits.launch_time().max(bytes).max(operations * limits.operation_time(DType::F32))
        };
        self.steps.iter().map(time).sum()
    }

    /// Whether so many turns write to the buffer that starts as this argument.
    pub fn overwrites(&self, argument: usize, turns: usize) -> bool {
        self.is_written[usize::from(turns > 1)][argument]
    }

    /// After so many turns, each buffer is back in the slot that it began in. It saturates.
    pub(super) fn period(&self) -> usize {
        self.cycles.iter().fold(1, |period, cycle| {
            let mut multiples = (1..=cycle.len()).map(|factor| period.saturating_mul(factor));
            multiples.find(|own| own % cycle.len() == 0).unwrap_or(usize::MAX)
        })
    }

    /// Moves whatever is in each result's slot to that of its argument, ready for another turn.
    #[inline]
    pub(super) fn rotate<T>(&self, by_slot: &mut [T]) {
        for pair in self.cycles.iter().flat_map(|cycle| cycle.windows(2)) {
            by_slot.swap(pair[0], pair[1]);
        }
    }

    /// How buffers move between turns, if each result has the size of its argument. Each slot of a
    /// cycle takes the buffer of the next one, and the last takes that of the first. A stencil, for
    /// example, reads its argument and fills a temporary, and those two then swap.
    fn cycles(slots: &[Content], results: &[usize]) -> Vec<Vec<usize>> {
        let arguments = slots.iter().take_while(|own| matches!(own, Content::Argument { .. }));
        if !arguments.map(Content::bytes).eq(results.iter().map(|&slot| slots[slot].bytes())) {
            return Vec::new();
        }
        // A chain starts at an argument that is no result, and ends at a temporary. The rest are closed.
        let is_result = HashSet::from_iter(results);
        let (closed, open): (Vec<_>, Vec<_>) =
            (0..results.len()).partition(|argument| is_result.contains(argument));
        let (mut is_seen, mut cycles) = (vec![false; slots.len()], Vec::new());
        for start in open.into_iter().chain(closed) {
            let chain = std::iter::successors(Some(start), |&slot| results.get(slot).copied());
            let is_new = |&slot: &usize| !std::mem::replace(&mut is_seen[slot], true);
            let cycle = Vec::from_iter(chain.take_while(is_new));
            cycles.extend((cycle.len() > 1).then_some(cycle));
        }
        cycles
    }
}

/// Gives a temporary the slot of an argument or temporary that is no longer read, and renumbers the steps
/// and results. An argument's slot keeps its size, and a result's has exactly its own.
fn assign_slots(contents: Vec<Content>, steps: &mut [Step], results: &mut [usize]) -> Vec<Content> {
    let mut last_use = vec![0; contents.len()];
    for (index, step) in steps.iter().enumerate() {
        step.buffers().for_each(|number| last_use[number] = index);
    }
    results.iter().for_each(|&number| last_use[number] = usize::MAX);

    let is_argument = |content: &&Content| matches!(content, Content::Argument { .. });
    let mut slots = Vec::from_iter(contents.iter().take_while(is_argument).cloned());
    let mut slot_of =
        Vec::from_iter((0..contents.len()).map(|own| (own < slots.len()).then_some(own)));
    let mut place =
        |number: usize, slots: &mut Vec<Content>, free: &mut BTreeSet<(usize, usize)>| {
            *slot_of[number].get_or_insert_with(|| {
                if let Content::Temporary { bytes } = contents[number] {
                    let slack = if last_use[number] == usize::MAX { 1 } else { 2 };
                    let larger = free.range((bytes, 0)..=(bytes.saturating_mul(slack), usize::MAX));
                    let smaller = free.range((bytes / slack, 0)..(bytes, 0)).rev();
                    let may_grow = |(_, slot): &&(usize, usize)| !is_argument(&&slots[*slot]);
                    if let Some(&(own, slot)) = larger.chain(smaller.filter(may_grow)).next() {
                        free.remove(&(own, slot));
                        if own < bytes {
                            slots[slot] = Content::Temporary { bytes };
                        }
                        return slot;
                    }
                }
                slots.push(contents[number].clone());
                slots.len() - 1
            })
        };
    let mut free = BTreeSet::new();
    for (index, step) in steps.iter_mut().enumerate() {
        let mut dying = Vec::new();
        for number in step.inputs.iter_mut().chain(&mut step.outputs) {
            let is_last = last_use[*number] == index;
            *number = place(*number, &mut slots, &mut free);
            dying.extend(is_last.then_some(*number));
        }
        dying.retain(|&slot| !matches!(slots[slot], Content::Constant(_)));
        free.extend(dying.into_iter().map(|slot| (slots[slot].bytes(), slot)));
    }
    results.iter_mut().for_each(|number| *number = place(*number, &mut slots, &mut free));
    slots
}
