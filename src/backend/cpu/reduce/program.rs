//! Cuts a kernel that reduces or scans into phases, and lays out the memory that they share.

use ndexpr_simd::Isa;
use ndexpr_simd::reduce::{ReduceLoops, ScanLoops};
use ndexpr_simd::streaming::CACHE_LINE;

use super::super::program::{CpuProgram, Portion};
use crate::ir::{Access, Definition, Kernel, Recipe, ReducePasses, ValueId};
use crate::schedule::{MAX_ROW_BLOCK, MAX_TILE_AREA};

pub struct ReduceProgram {
    pub(super) kernel: Kernel,
    /// `rows[n]` computes the per-row values that are due after `n` passes.
    pub(super) rows: Vec<Phase>,
    pub(super) passes: Vec<Pass>,
    /// Replaces `passes` when a tile holds whole rows. These keep values for later passes, so that
    /// no pass redoes an earlier one's work.
    pub(super) holding_passes: Vec<Pass>,
    /// The loops of the scan that the first pass feeds, if there is one.
    pub(super) scan: Option<ScanLoops>,
    /// The size of a thread's scratch memory.
    pub(super) scratch_bytes: usize,
    /// For each per-row value that is kept between phases, the offset of its buffer in the scratch.
    pub(super) row_buffers: Vec<Option<usize>>,
}

pub(super) struct Pass {
    pub phase: Phase,
    pub reductions: Vec<Reduce>,
    pub stores: bool,
}

pub(super) struct Reduce {
    pub id: ValueId,
    pub loops: ReduceLoops,
    /// The index of each operand among the phase's results. A single operand is given twice.
    pub operands: [usize; 2],
}

/// An element-wise program, and the offsets of its buffers in a thread's scratch memory.
pub(super) struct Phase {
    pub program: CpuProgram,
    pub scratch: usize,
    /// The values that the phase keeps for reductions or later phases, and the offset of each.
    pub results: Vec<(ValueId, usize)>,
}

impl ReduceProgram {
    pub fn new(kernel: &Kernel) -> Self {
        let is_uniform = kernel.invariants(Access::ignores_axes);
        let mut arena =
            Arena { kernel, analysis: ReducePasses::of(kernel), row_buffers: Vec::new(), bytes: 0 };
        for (id, value) in kernel.values() {
            // A uniform value needs no buffer, since each program computes it once for itself.
            let is_set_aside = arena.analysis.is_per_row(id) && !is_uniform[id.index()];
            let buffer = is_set_aside.then(|| arena.reserve(MAX_ROW_BLOCK * value.dtype.size()));
            arena.row_buffers.push(buffer);
        }
        let rows = (0..=arena.analysis.passes.len()).map(|done| arena.rows(done)).collect();
        let passes = arena.passes(false);
        let holding_passes =
            if passes.len() > 1 && !kernel.scans() { arena.passes(true) } else { Vec::new() };
        let scan = kernel.scans().then(|| {
            let (reducer, dtype) = kernel.reduction(passes[0].reductions[0].id);
            ScanLoops::new(Isa::best(), reducer, dtype)
        });
        let Arena { row_buffers, bytes: scratch_bytes, .. } = arena;
        Self {
            kernel: kernel.clone(),
            rows,
            passes,
            holding_passes,
            scan,
            scratch_bytes,
            row_buffers,
        }
    }

    pub(super) fn row_buffer(&self, scratch: *mut u8, id: ValueId) -> *mut u8 {
        scratch.wrapping_add(self.row_buffers[id.index()].expect("the value is set aside"))
    }
}

struct Arena<'a> {
    kernel: &'a Kernel,
    analysis: ReducePasses<'a>,
    row_buffers: Vec<Option<usize>>,
    bytes: usize,
}

impl Arena<'_> {
    fn reserve(&mut self, bytes: usize) -> usize {
        let start = self.bytes;
        self.bytes += bytes.next_multiple_of(CACHE_LINE);
        start
    }

    fn has_row_buffer(&self, id: ValueId) -> bool {
        self.row_buffers[id.index()].is_some()
    }

    fn phase(&mut self, portion: &Portion<'_>, homes: Vec<usize>) -> Phase {
        let program = CpuProgram::of_portion(self.kernel, portion);
        let scratch = self.reserve(program.scratch_bytes);
        Phase { program, scratch, results: portion.results.iter().copied().zip(homes).collect() }
    }

    /// The phase for the per-row values that are due after `done` passes.
    fn rows(&mut self, done: usize) -> Phase {
        let (kernel, due) = (self.kernel, self.analysis.row_values(done));
        let results = Vec::from_iter(due.iter().copied().filter(|&id| self.has_row_buffer(id)));
        let stores = if done == self.analysis.passes.len() { &kernel.row_stores[..] } else { &[] };
        // An index must be checked even if nothing else here needs it.
        let lookups =
            due.iter().filter(|&&id| matches!(kernel[id].definition, Definition::Lookup { .. }));
        let roots = Vec::from_iter(
            results.iter().chain(stores.iter().map(|store| &store.value)).chain(lookups).copied(),
        );
        let recipe =
            self.analysis.recipe(&roots, |id| self.has_row_buffer(id) && !due.contains(&id));
        let first_output = kernel.stores.len();
        let homes = results.iter().filter_map(|id| self.row_buffers[id.index()]).collect();
        self.phase(
            &Portion { recipe, results: &results, lends: false, sum: None, stores, first_output },
            homes,
        )
    }

    /// Builds the passes. With `holds`, each pass keeps the values that a later one also needs.
    fn passes(&mut self, holds: bool) -> Vec<Pass> {
        let kernel = self.kernel;
        let mut recipes: Vec<Recipe> = Vec::new();
        for pass in &self.analysis.passes {
            let is_held = |id| {
                let is_work = !self.analysis.is_per_row(id)
                    && matches!(kernel[id].definition, Definition::Apply { .. });
                holds && is_work && recipes.iter().any(|earlier| earlier.computed.contains(&id))
            };
            recipes.push(
                self.analysis.recipe(&pass.roots, |id| self.has_row_buffer(id) || is_held(id)),
            );
        }
        let given = Vec::from_iter(recipes.iter().flat_map(|recipe| &recipe.given).copied());
        let passes = recipes.into_iter().enumerate().map(|(number, recipe)| {
            let pass = &self.analysis.passes[number];
            let held = recipe.computed.iter().copied().filter(|id| given.contains(id));
            let mut results = Vec::from_iter(
                pass.reductions.iter().flat_map(|&id| kernel.operands(id)).chain(held),
            );
            results.sort_by_key(|id| id.index());
            results.dedup();
            let reductions =
                pass.reductions.iter().map(|&id| Reduce::new(kernel, id, &results)).collect();
            let stores = if pass.stores { &kernel.stores[..] } else { &[] };
            // A held value is indexed by the whole tile, of which a routine that accumulates leaves only the end.
            let holds_any = recipe.computed.iter().any(|id| given.contains(id))
                || !recipe.given.iter().all(|&id| self.has_row_buffer(id));
            let is_alone = pass.reductions.len() == 1 && !pass.stores && !holds_any;
            let sum =
                pass.reductions.first().copied().filter(|&id| is_alone && kernel.is_float_sum(id));
            let homes = results
                .iter()
                .map(|&id| self.reserve(MAX_TILE_AREA * kernel[id].dtype.size()))
                .collect();
            let portion = Portion {
                recipe,
                results: &results,
                lends: stores.is_empty(),
                sum,
                stores,
                first_output: 0,
            };
            Pass { phase: self.phase(&portion, homes), reductions, stores: !stores.is_empty() }
        });
        passes.collect()
    }
}

impl Reduce {
    /// `results` is sorted, and includes the operands of the reduction `id`.
    fn new(kernel: &Kernel, id: ValueId, results: &[ValueId]) -> Self {
        let ((reducer, dtype), own) = (kernel.reduction(id), kernel.operands(id));
        let index_of =
            |operand: ValueId| results.partition_point(|id| id.index() < operand.index());
        Self {
            id,
            loops: ReduceLoops::new(Isa::best(), reducer, dtype),
            operands: [own[0], own[own.len() - 1]].map(index_of),
        }
    }
}
