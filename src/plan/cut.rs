//! Cuts the work over one shape into runs that each fit a kernel.

use std::fmt;

use foldhash::{HashMap, HashSet};

use crate::tree::{NodeId, Tree};

/// The most code in one kernel, in the units of `Op::cost`. Compile time grows faster than code.
pub const MAX_COST: u32 = 512;

/// Why a kernel ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Finished,
    OtherShape,
    TooMuchCode,
    TooManyArguments,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Finished => "nothing is left to compute",
            Self::OtherShape => "the remaining results have another shape",
            Self::TooMuchCode => "more code would compile too slowly",
            Self::TooManyArguments => "the device takes no more kernel arguments",
        })
    }
}

/// The nodes of one kernel.
pub struct Run<'a> {
    pub steps: &'a [NodeId],
    /// The steps that are results, or that a later run reads.
    pub stores: Vec<NodeId>,
    pub cut: Cut,
}

pub struct Cutter<'a> {
    tree: &'a Tree,
    steps: &'a [NodeId],
    /// Where in `steps` each node is last read; past the end for a result.
    last_read: HashMap<NodeId, usize>,
}

impl<'a> Cutter<'a> {
    /// `steps` are the nodes to compute, in tree order; `results` are among them.
    pub fn new(tree: &'a Tree, steps: &'a [NodeId], results: &[NodeId]) -> Self {
        let reads = (steps.iter().enumerate())
            .flat_map(|(place, &step)| tree[step].operands().iter().map(move |&id| (id, place)));
        let last_read = reads.chain(results.iter().map(|&id| (id, usize::MAX))).collect();
        Self { tree, steps, last_read }
    }

    /// Takes the longest runs that fit, one after another. `arguments_to_read` prices an operand
    /// that comes from outside a run.
    pub fn runs(
        &self,
        max_arguments: usize,
        arguments_to_read: impl Fn(NodeId) -> usize,
    ) -> Vec<Run<'a>> {
        let mut runs = Vec::new();
        let mut start = 0;
        while start < self.steps.len() {
            let (end, cut) = self.end_of_run(start, max_arguments, &arguments_to_read);
            let steps = &self.steps[start..end];
            let stores = steps.iter().copied().filter(|id| self.last_read[id] >= end).collect();
            runs.push(Run { steps, stores, cut });
            start = end;
        }
        runs
    }

    fn end_of_run(
        &self,
        start: usize,
        max_arguments: usize,
        arguments_to_read: impl Fn(NodeId) -> usize,
    ) -> (usize, Cut) {
        let (mut cost, mut read_arguments) = (0, 0);
        let mut at_hand = HashSet::default();
        // What would have to be stored, were the run to end here.
        let mut live = HashSet::default();
        for (place, &step) in self.steps.iter().enumerate().skip(start) {
            for &operand in self.tree[step].operands() {
                if at_hand.insert(operand) {
                    read_arguments += arguments_to_read(operand);
                }
                if self.last_read[&operand] == place {
                    live.remove(&operand);
                }
            }
            at_hand.insert(step);
            live.insert(step);
            cost += self.tree[step].cost();
            if place > start && cost > MAX_COST {
                return (place, Cut::TooMuchCode);
            }
            if place > start && read_arguments + live.len() > max_arguments {
                return (place, Cut::TooManyArguments);
            }
        }
        (self.steps.len(), Cut::OtherShape)
    }
}
