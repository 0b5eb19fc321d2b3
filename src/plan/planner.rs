//! Groups results by shape, and lowers each run of a group to a launch.

use foldhash::{HashMap, HashSet};

use super::cut::{Cutter, Run};
use super::{Axes, Cut, Launch, Place, Plan, Request};
use crate::ir::{Access, KernelBuilder, Limits, Shape, ValueId};
use crate::tree::{NodeId, NodeKind, Tree};

pub fn plan(request: &Request, limits: &Limits) -> Plan {
    let (inputs, declared) = request.signature.shapes();
    let shapes = request.tree.shapes(&inputs, &declared);
    let mut planner = Planner {
        tree: &request.tree,
        shapes: &shapes,
        limits,
        stored: HashMap::default(),
        launches: Vec::new(),
        buffer_count: 0,
    };
    for (domain, results) in group_by_shape(&request.results, &shapes) {
        planner.plan_group(domain, &results);
    }
    planner.finish(&request.results)
}

/// A result can read another only by broadcasting it, so shapes go in order of growth.
fn group_by_shape<'a>(results: &[NodeId], shapes: &'a [Shape]) -> Vec<(&'a Shape, Vec<NodeId>)> {
    let mut groups: Vec<(&Shape, Vec<NodeId>)> = Vec::new();
    for &result in results {
        let shape = &shapes[result.index()];
        match groups.iter_mut().find(|(known, _)| *known == shape) {
            Some((_, members)) => members.push(result),
            None => groups.push((shape, vec![result])),
        }
    }
    groups.sort_by_key(|(shape, _)| shape.len() + shape.iter().filter(|&&n| n != 1).count());
    groups
}

struct Planner<'a> {
    tree: &'a Tree,
    shapes: &'a [Shape],
    limits: &'a Limits,
    stored: HashMap<NodeId, Stored<'a>>,
    launches: Vec<Launch>,
    buffer_count: usize,
}

/// Where an earlier launch left a node. It has that launch's shape, which may exceed its own.
struct Stored<'a> {
    buffer: usize,
    shape: &'a Shape,
}

impl<'a> Planner<'a> {
    fn plan_group(&mut self, domain: &'a Shape, results: &[NodeId]) {
        let (steps, sources) = self.needed_for(results);
        let source_shapes: Vec<_> = sources.iter().map(|id| &self.shapes[id.index()]).collect();
        let axes = Axes::merged(domain, &source_shapes);

        // Every kernel takes its count, and three numbers to divide by each axis but the slowest.
        let for_axes = 1 + 3 * (axes.rank() - 1);
        let runs = Cutter::new(self.tree, &steps, results)
            .runs(self.limits.max_arguments.saturating_sub(for_axes), |id| {
                1 + axes.access(&self.shapes[id.index()]).open_axes().count()
            });
        for run in &runs {
            self.lower(run, domain, &axes);
        }
        // Temporaries have this group's shape, which is of no use to another.
        for step in steps.iter().filter(|step| !results.contains(step)) {
            self.stored.remove(step);
        }
    }

    /// The nodes that must be computed for `results`, in tree order, and those they start from.
    fn needed_for(&self, results: &[NodeId]) -> (Vec<NodeId>, Vec<NodeId>) {
        let is_step =
            |id: &NodeId| !self.tree[*id].operands().is_empty() && !self.stored.contains_key(id);
        let mut needed = HashSet::default();
        let mut waiting = results.to_vec();
        while let Some(id) = waiting.pop() {
            if needed.insert(id) && is_step(&id) {
                waiting.extend(self.tree[id].operands());
            }
        }
        let mut needed = Vec::from_iter(needed);
        needed.sort_unstable();
        needed.into_iter().partition(is_step)
    }

    fn lower(&mut self, run: &Run<'_>, domain: &'a Shape, axes: &Axes) {
        let mut lowering = Lowering::default();
        for &step in run.steps {
            let node = &self.tree[step];
            let operands: Vec<_> =
                node.operands().iter().map(|&id| self.read(&mut lowering, id, axes)).collect();
            let value = match node.kind {
                NodeKind::Apply(op) => lowering.builder.apply(op, node.dtype, &operands),
                // Leaves are read at the kernel's positions, so they are broadcast already.
                _ => operands[0],
            };
            lowering.values.insert(step, value);
        }

        let buffers = self.buffer_count..self.buffer_count + run.stores.len();
        self.buffer_count = buffers.end;
        for (&id, buffer) in run.stores.iter().zip(buffers.clone()) {
            self.stored.insert(id, Stored { buffer, shape: domain });
        }
        let stores = run.stores.iter().map(|id| lowering.values[id]).collect();
        self.launches.push(Launch {
            kernel: lowering.builder.finish(axes.rank(), stores),
            axes: axes.clone(),
            numbers: lowering.numbers,
            loads: lowering.loads,
            stores: buffers.collect(),
            releases: Vec::new(),
            cut: run.cut,
        });
    }

    /// The value of a node in the kernel being built, brought in from outside on first use.
    fn read(&self, lowering: &mut Lowering, id: NodeId, axes: &Axes) -> ValueId {
        if let Some(&value) = lowering.values.get(&id) {
            return value;
        }
        let node = &self.tree[id];
        let own_access = || axes.access(&self.shapes[id.index()]);
        let mut load = |place: Place, access: Access| {
            lowering.loads.push(place);
            lowering.builder.load(node.dtype, access)
        };
        let value = match node.kind {
            NodeKind::Input => load(Place::Input(node.slot as usize), own_access()),
            NodeKind::Broadcast | NodeKind::Apply(_) => {
                let Stored { buffer, shape } = self.stored[&id];
                load(Place::Written(buffer), axes.access(shape))
            }
            NodeKind::Index => lowering.builder.index(own_access()),
            NodeKind::Number => {
                lowering.numbers.push(node.slot as usize);
                lowering.builder.number(node.dtype)
            }
        };
        lowering.values.insert(id, value);
        value
    }

    fn finish(mut self, results: &[NodeId]) -> Plan {
        let results: Vec<_> = results.iter().map(|id| self.stored[id].buffer).collect();
        let mut needed_later: HashSet<_> = results.iter().copied().collect();
        for launch in self.launches.iter_mut().rev() {
            for &place in &launch.loads {
                if let Place::Written(buffer) = place
                    && needed_later.insert(buffer)
                {
                    launch.releases.push(buffer);
                }
            }
        }
        if let Some(last) = self.launches.last_mut() {
            last.cut = Cut::Finished;
        }
        Plan { launches: self.launches, buffer_count: self.buffer_count, results }
    }
}

/// A launch in the making.
#[derive(Default)]
struct Lowering {
    builder: KernelBuilder,
    values: HashMap<NodeId, ValueId>,
    numbers: Vec<usize>,
    loads: Vec<Place>,
}
