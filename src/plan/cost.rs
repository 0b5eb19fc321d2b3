//! The cost model. It knows three times from the device: those of an operation, a byte and a
//! launch. All times here are in units of the time to move one byte.

use foldhash::HashSet;
use ndexpr_simd::streaming::CACHE_LINE;

use super::analysis::Analysis;
use super::draft::DraftSizes;
use super::reduce_domain::MANY_ROWS;
use super::symbolic::{Int, Real};
use super::{Launch, MAX_COST};
use crate::ir::{AccessId, DType, Definition, Limits, Op, ReducePasses, Reducer};
use crate::tree::{Map, NodeId, NodeKind};

/// The operations that a load takes, with its address, if it hits the cache.
pub const LOAD: f64 = 4.0;
/// The operations that the CPU takes to start a row of a reduction, and to merge its lanes.
const ROW_START: f64 = 48.0;
/// The most times slower that a load or store gets by skipping elements.
const MAX_SCATTER: f64 = 8.0;
/// Each further copy of a node's work is more code to compile, and takes more arguments. This many
/// repeated operations count as one launch.
const OPERATIONS_PER_LAUNCH: f64 = 32.0;
/// The price of each byte by which a stored node outgrows its inputs. It keeps a table of pairwise
/// differences out of memory, unless recomputing it is far slower.
const GROWTH: f64 = 4.0;
/// How many times dearer memory is once it has run out.
const SCARCITY: f64 = 64.0;
/// An operand with this many times fewer elements is itself the one to store, if its work is costly.
pub const FAR_SMALLER: usize = 64;

/// What one element of a node takes to compute from stored arrays.
#[derive(Clone, Copy)]
pub struct Work {
    /// In the units of `Op::cost`, with the loads.
    pub operations: Real,
    /// The bytes that come from memory. Shifted loads of one array count once.
    bytes: Real,
    /// The size of all the arrays that the node reads.
    pub input_bytes: Real,
}

/// How a plan reads a node.
pub struct Reading {
    /// At how many positions each group reads it, in all its uses together.
    pub positions: Vec<Real>,
    /// How many of those run along its [scattered axis](Analysis::scattered_axis).
    pub scattered: Real,
    /// How many copies of its code recomputing would take.
    pub copies: Real,
}

impl Limits {
    pub fn launch_time(&self) -> f64 {
        self.launch_microseconds * 1e6 / self.byte_picoseconds
    }

    pub fn drain_time(&self) -> f64 {
        self.drain_microseconds * 1e6 / self.byte_picoseconds
    }

    /// Registers are no narrower than four bytes.
    pub fn operation_time(&self, dtype: DType) -> f64 {
        dtype.size().max(4) as f64 * self.operation_picoseconds / self.byte_picoseconds
    }
}

impl Analysis<'_> {
    /// The work of `root`, down to the nodes that `is_stored` accepts. Any reduction on the way
    /// counts as unrolled.
    pub fn work(&self, root: NodeId, is_stored: impl Fn(NodeId) -> bool) -> Work {
        let count = self.count(root).max(1);
        let mut work = Work { operations: Real::ZERO, bytes: Real::ZERO, input_bytes: Real::ZERO };
        // A stencil computes its operand once for each shifted view. So a node is counted again when
        // it is reached through another `view`, unless the device hides that arithmetic.
        let (mut waiting, mut seen) = (vec![(root, root, Real::from(1.0))], HashSet::default());
        // Past a kernel's worth of work, more would change no choice.
        while let Some((id, view, repeats)) =
            waiting.pop().filter(|_| seen.len() < MAX_COST as usize)
        {
            let node = &self.tree[id];
            let is_small = || node.kind.computes() && self.count(id) <= count / FAR_SMALLER;
            let is_whole = matches!(node.kind, NodeKind::Input | NodeKind::Output);
            let is_loaded = is_whole || id != root && (is_stored(id) || is_small());
            let is_new = seen.insert((id, if is_loaded { id } else { view }));
            if is_loaded {
                work.operations += repeats * LOAD;
                if is_new {
                    let share = (self.count(id).real() / count).min(repeats);
                    work.bytes += share * node.dtype.size() as f64;
                    work.input_bytes += self.bytes(id);
                }
            } else if is_new {
                let (cost, length) = match node.kind {
                    NodeKind::Reduce(_) => {
                        (1, self.shapes[node.operands()[0]].count_along(node.reduced_axes()))
                    }
                    _ => (node.cost(&self.request.views), 1.into()),
                };
                let repeats = repeats * length;
                work.operations += repeats * f64::from(cost);
                let view = if node.kind == NodeKind::View && !self.limits.hides_arithmetic {
                    id
                } else {
                    view
                };
                waiting.extend(node.operands().iter().map(|&operand| (operand, view, repeats)));
            }
        }
        work
    }

    /// The last long axis of a view such as a column, if each element on it is in another cache line.
    pub fn scattered_axis(&self, id: NodeId) -> Option<usize> {
        let Map::Affine(_) = self.map(id)? else { return None };
        let (node, last) = (&self.tree[id], self.shapes[id].long_axes().last()?);
        let pairs = self.axis_maps(id).into_iter().zip(self.shapes[node.operands()[0]].iter());
        let stride = pairs.fold(Int::ZERO, |stride, (map, &length)| {
            stride * length + if map.axis == last { map.step } else { 0 }
        });
        (stride.abs() * node.dtype.size() >= CACHE_LINE).then_some(last)
    }

    /// The work of reading a node once it is stored.
    pub fn load(&self, id: NodeId) -> Work {
        let bytes = self.tree[id].dtype.size() as f64;
        Work { operations: LOAD.into(), bytes: bytes.into(), input_bytes: self.bytes(id) }
    }

    /// The time that one kernel takes to do `work` for this node at so many `positions`.
    pub fn time(&self, id: NodeId, work: Work, positions: Real) -> Real {
        positions * work.operations * self.limits.operation_time(self.tree[id].dtype)
            + positions.min(self.count(id).real()) * work.bytes
    }

    /// How many times dearer memory is than usual.
    pub fn scarcity(&self) -> f64 {
        if self.request.is_short_of_memory { SCARCITY } else { 1.0 }
    }

    /// What it costs to write a node that is being computed anyway.
    pub fn write_time(&self, id: NodeId, work: Work) -> Real {
        self.bytes(id) + (self.bytes(id) - work.input_bytes).max(0.0) * GROWTH * self.scarcity()
    }

    /// Whether storing a node and loading it is quicker than recomputing it for each use.
    pub fn is_worth_storing(&self, id: NodeId, work: Work, reading: &Reading) -> bool {
        let launch = self.limits.launch_time();
        let reads = |work| -> Real {
            reading.positions.iter().map(|&positions| self.time(id, work, positions)).sum()
        };
        let repeated = (reading.copies - 1.0) * (work.operations - LOAD).max(0.0);
        let scattered = (reading.scattered - self.count(id).real()).max(0.0);
        let skipping = scattered
            * LOAD
            * (MAX_SCATTER - 1.0)
            * self.limits.operation_time(self.tree[id].dtype);
        let recompute = reads(work) + skipping + repeated * launch / OPERATIONS_PER_LAUNCH;
        let compute_once = self.time(id, work, self.count(id).real());
        compute_once + launch + self.write_time(id, work) + reads(self.load(id)) < recompute
    }
}

impl Launch<DraftSizes> {
    /// Whether its few rows, one for each group of threads, use so little of a GPU that a launch for
    /// each pass along them would be quicker. `counts` is as for [`bytes`](Self::bytes).
    pub(super) fn idles(&self, counts: impl Iterator<Item = Int>, limits: &Limits) -> bool {
        let Self { kernel, sizes, .. } = self;
        if !limits.hides_arithmetic || !kernel.has_reduction() || kernel.scans() {
            return false;
        }
        let (passes, rows) =
            (ReducePasses::of(kernel).passes.len(), sizes.count / sizes.reduce_length);
        passes > 1
            && rows < MANY_ROWS
            && self.bytes(counts) * limits.compute_units as f64 / rows
                > limits.launch_time() * (passes + 1) as f64
    }

    /// The time that the launch spends on arithmetic and on loads that hit the cache.
    pub(super) fn operation_time(&self, limits: &Limits) -> Real {
        let Self { kernel, sizes, .. } = self;
        // Neighbouring positions get less of each cache line if no axis runs along the memory.
        let access_time = |access: AccessId| {
            let strides = sizes.strides[access].axis_strides.iter().zip(&sizes.extents);
            let least = strides
                .filter(|&(_, &extent)| extent > 1)
                .map(|(own, _)| own.abs())
                .reduce(Int::min);
            (least.unwrap_or(Int::ZERO).real() / 2.0).max(1.0).min(MAX_SCATTER) * LOAD
        };
        let values = kernel.values().map(|(_, value)| {
            let operations = match value.definition {
                Definition::Number { .. } => Real::ZERO,
                Definition::Load { access, .. } => access_time(access),
                Definition::Apply { op, .. } => f64::from(op.cost(value.dtype)).into(),
                // It scales each element, as `hypot` does.
                Definition::Reduce { reducer: Reducer::Norm, .. } => {
                    f64::from(Op::Hypot.cost(value.dtype)).into()
                }
                _ => Real::from(2.0),
            };
            operations * limits.operation_time(value.dtype)
        });
        let stores = kernel
            .stores
            .iter()
            .map(|own| access_time(own.access) * limits.operation_time(kernel[own.value].dtype));
        let starts =
            if kernel.has_reduction() && !limits.hides_arithmetic { ROW_START } else { 0.0 };
        let rows = sizes.count.real() / sizes.reduce_length;
        values.chain(stores).sum::<Real>() * sizes.count
            + rows * starts * limits.operation_time(DType::F32)
    }

    /// The time for the sums of its matmul, if it has one. A term takes no load, and so half a plain operation.
    pub(super) fn matmul_time(&self, limits: &Limits) -> Real {
        let Self { kernel, sizes, .. } = self;
        let term = kernel.matmul().map_or(0.0, |(id, matmul)| {
            let cores = limits.tensor_cores.filter(|_| matmul.dtype.is_half());
            limits.operation_time(kernel[id].dtype)
                / 2.0
                / cores.map_or(1.0, |own| own.half_speed_up)
        });
        sizes.count.real() * sizes.depth * term
    }

    /// The bytes that the launch moves, given how many elements each of its inputs has.
    pub(super) fn bytes(&self, counts: impl Iterator<Item = Int>) -> Real {
        let Self { kernel, sizes, .. } = self;
        let most = sizes.count.real() * kernel.loads().count() as f64;
        let loaded = counts
            .zip(kernel.inputs.iter())
            .map(|(count, dtype)| count.real().min(most) * dtype.size() as f64);
        let stored = kernel.output_types().enumerate().map(|(slot, dtype)| {
            let count = if slot < kernel.stores.len() {
                sizes.count
            } else {
                sizes.count / sizes.reduce_length
            };
            count.real() * dtype.size() as f64
        });
        loaded.chain(stored).sum()
    }
}

/// The time of a plan.
pub struct Estimate {
    pub operations: Real,
    /// For launches, for the bytes that they move, and for any growth.
    pub traffic: Real,
}

impl Estimate {
    /// Whether a plan gains enough over `other` to pay for kernels of its own.
    pub fn is_clearly_below(&self, other: &Self) -> bool {
        self.operations + self.traffic * 1.1 < other.operations + other.traffic
    }
}

/// What it adds to the time of a plan that it needs this much more memory than its inputs take.
pub fn growth_time(bytes: Real) -> Real {
    bytes.max(0.0) * GROWTH
}
