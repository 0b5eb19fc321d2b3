//! Cuts a kernel that reduces or scans into phases, and lays out the memory that they share.

use std::sync::OnceLock;

use ndexpr_simd::Isa;
use ndexpr_simd::reduce::{ReduceLoops, ScanLoops};
use ndexpr_simd::streaming::CACHE_LINE;

use super::super::matmul::CpuMatmul;
use super::super::program::{CpuProgram, Portion};
use super::super::steps::MAX_BLOCK_LEN;
use crate::ir::{Access, Definition, Kernel, Recipe, ReducePasses, Store, ValueId};
use crate::schedule::{MAX_ROW_BLOCK, MAX_TILE_AREA, uniform_in_regions};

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
    /// The matmul that is reduced, if there is one. Its pass finds the sums at the start of the scratch.
    pub(super) product: Option<CpuMatmul>,
    /// Whether all that follows the last pass is the [`store`](Reduce::store) of some reductions.
    pub(super) only_stores_results: bool,
    /// A thread's scratch memory for the phases' results, and for the workers of `rows`.
    pub(super) buffer_bytes: usize,
    /// That for the workers of the passes, and for one state of each reduction of a pass.
    pub(super) pass_bytes: usize,
    pub(super) state_bytes: usize,
    /// For each per-row value that is kept between phases, the offset of its buffer in the scratch.
    row_buffers: Vec<Option<usize>>,
    /// The same program for a launch that has regions.
    in_regions: OnceLock<Box<ReduceProgram>>,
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
    /// The bytes for one state of each earlier reduction of its pass.
    pub states_before: usize,
    /// In the last pass, the index of a per-row store that writes the result as it is, with no guard.
    pub store: Option<usize>,
}

/// An element-wise program, and the offsets of its buffers in a thread's scratch memory.
pub(super) struct Phase {
    pub program: CpuProgram,
    /// For a pass, this counts from the start of its region's workers.
    pub scratch: usize,
    /// For each of the program's given values, its offset, and whether it has one element for each row.
    pub given: Vec<(usize, bool)>,
    /// The values that the phase keeps for reductions or later phases, and the offset of each.
    pub results: Vec<(ValueId, usize)>,
    /// In regions, the offset of a block for each given value, and then for each result.
    pub spares: Vec<usize>,
}

impl ReduceProgram {
    pub fn new(kernel: &Kernel) -> Self {
        Self::build(kernel, false)
    }

    pub(super) fn in_regions(&self) -> &Self {
        self.in_regions.get_or_init(|| Box::new(Self::build(&self.kernel, true)))
    }

    fn build(kernel: &Kernel, in_regions: bool) -> Self {
        let is_uniform = kernel.invariants(Access::ignores_axes);
        let analysis = ReducePasses::of(kernel);
        let mut arena = Arena { kernel, analysis, in_regions, row_buffers: Vec::new(), bytes: 0 };
        if let Some((id, _)) = kernel.matmul() {
            arena.reserve(MAX_TILE_AREA * kernel[id].dtype.size());
        }
        for (id, value) in kernel.values() {
            // A uniform value needs no buffer, since each program computes it once for itself.
            let is_set_aside = arena.analysis.is_per_row(id) && !is_uniform[id.index()];
            let buffer = is_set_aside.then(|| arena.reserve(MAX_ROW_BLOCK * value.dtype.size()));
            arena.row_buffers.push(buffer);
        }
        let rows = Vec::from_iter((0..=arena.analysis.passes.len()).map(|done| arena.rows(done)));
        let passes = arena.passes(false);
        let holding_passes =
            if passes.len() > 1 && !kernel.scans() { arena.passes(true) } else { Vec::new() };
        let scan = kernel.scans().then(|| {
            let (reducer, dtype) = kernel.reduction(passes[0].reductions[0].id);
            ScanLoops::new(Isa::best(), reducer, dtype)
        });
        let all = || passes.iter().chain(&holding_passes);
        let reductions = || passes.iter().flat_map(|pass| &pass.reductions);
        let last = &rows[passes.len()].program;
        Self {
            only_stores_results: last.setup.is_empty()
                && last.body.is_empty()
                && reductions().filter_map(|own| own.store).count() == kernel.row_stores.len(),
            buffer_bytes: arena.bytes,
            pass_bytes: all()
                .map(|own| own.phase.scratch + own.phase.program.scratch_bytes)
                .fold(0, usize::max),
            state_bytes: reductions().map(Reduce::states_end).fold(0, usize::max),
            row_buffers: arena.row_buffers,
            kernel: kernel.clone(),
            rows,
            passes,
            holding_passes,
            scan,
            product: CpuMatmul::of(kernel),
            in_regions: OnceLock::new(),
        }
    }

    pub(super) fn row_buffer(&self, scratch: *mut u8, id: ValueId) -> *mut u8 {
        scratch.wrapping_add(self.row_buffers[id.index()].expect("the value is set aside"))
    }
}

struct Arena<'a> {
    kernel: &'a Kernel,
    analysis: ReducePasses<'a>,
    in_regions: bool,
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
        let portion =
            Portion { recipe, results: &results, stores, first_output, ..Portion::default() };
        let program = CpuProgram::of_portion(kernel, &portion);
        let scratch = self.reserve(program.scratch_bytes);
        let home = |id: &ValueId| self.row_buffers[id.index()].expect("the value is set aside");
        let given = program.given.iter().map(|id| (home(id), true)).collect();
        let results = results.iter().map(|id| (*id, home(id))).collect();
        Phase { program, scratch, given, results, spares: Vec::new() }
    }

    /// With `holds`, each pass is given the values that an earlier one has computed.
    fn recipes(&self, holds: bool) -> Vec<Recipe> {
        let (kernel, mut recipes) = (self.kernel, Vec::<Recipe>::new());
        let is_uniform = uniform_in_regions(kernel);
        for pass in &self.analysis.passes {
            let is_held = |id| {
                let is_work = !self.analysis.is_per_row(id)
                    && matches!(kernel[id].definition, Definition::Apply { .. });
                holds && is_work && recipes.iter().any(|earlier| earlier.computed.contains(&id))
            };
            recipes.push(self.analysis.recipe(&pass.roots, |id| {
                matches!(kernel[id].definition, Definition::Matmul(_))
                    || !(self.in_regions && is_uniform[id.index()])
                        && (self.has_row_buffer(id) || is_held(id))
            }));
        }
        recipes
    }

    fn passes(&mut self, holds: bool) -> Vec<Pass> {
        let (kernel, in_regions, recipes) = (self.kernel, self.in_regions, self.recipes(holds));
        let all_given = Vec::from_iter(recipes.iter().flat_map(|recipe| &recipe.given).copied());
        let mut passes = Vec::<Pass>::new();
        for (number, recipe) in recipes.into_iter().enumerate() {
            let (pass, is_last) =
                (&self.analysis.passes[number], number + 1 == self.analysis.passes.len());
            let held =
                Vec::from_iter(recipe.computed.iter().copied().filter(|id| all_given.contains(id)));
            let mut results =
                Vec::from_iter(pass.reductions.iter().flat_map(|&id| kernel.operands(id)));
            results.extend(&held);
            results.sort_unstable();
            results.dedup();
            let reductions = Reduce::all(kernel, &pass.reductions, &results, is_last);
            let given = Vec::from_iter(recipe.given.iter().map(|&id| self.home_of(id, &passes)));
            // A held value is indexed by the whole tile, of which a routine that accumulates leaves only the end.
            let holds_any = !held.is_empty() || given.iter().any(|&(_, is_per_row)| !is_per_row);
            let is_alone = pass.reductions.len() == 1 && !pass.stores && !holds_any && !in_regions;
            let portion = Portion {
                sum: pass
                    .reductions
                    .first()
                    .copied()
                    .filter(|&id| is_alone && kernel.is_float_sum(id)),
                stores: if pass.stores { &kernel.stores } else { &[] },
                lends: !pass.stores && !in_regions,
                results: &results,
                first_output: 0,
                recipe,
                in_regions,
            };
            let (program, stores) = (CpuProgram::of_portion(kernel, &portion), pass.stores);
            let mut reserve = |id: &ValueId, len| self.reserve(len * kernel[*id].dtype.size());
            let copied = program.given.iter().chain(&results).filter(|_| in_regions);
            let spares = copied.map(|id| reserve(id, MAX_BLOCK_LEN)).collect();
            let results = results.iter().map(|id| (*id, reserve(id, MAX_TILE_AREA))).collect();
            let scratch = passes.iter().map(|own| own.phase.program.scratch_bytes).sum();
            passes.push(Pass {
                phase: Phase { program, scratch, given, results, spares },
                reductions,
                stores,
            });
        }
        passes
    }

    /// Where a pass finds a given value, after these `earlier` ones, and whether it has one element for each row.
    fn home_of(&self, id: ValueId, earlier: &[Pass]) -> (usize, bool) {
        // A scan replaces its operand.
        let held = match (&self.kernel[id].definition, self.row_buffers[id.index()]) {
            (&Definition::Scan { operand, .. }, _) => operand,
            (Definition::Matmul(_), _) => return (0, false),
            (_, Some(offset)) => return (offset, true),
            _ => id,
        };
        let mut results = earlier.iter().flat_map(|pass| &pass.phase.results);
        (results.find(|own| own.0 == held).expect("an earlier pass holds it").1, false)
    }
}

impl Reduce {
    /// `results` is sorted, and includes the operands of these reductions.
    fn all(kernel: &Kernel, ids: &[ValueId], results: &[ValueId], is_last: bool) -> Vec<Self> {
        let index_of =
            |operand: ValueId| results.partition_point(|id| id.index() < operand.index());
        let mut all = Vec::new();
        for &id in ids {
            let ((reducer, dtype), own) = (kernel.reduction(id), kernel.operands(id));
            let is_plain = |store: &Store| {
                store.value == id
                    && store.guard.is_none()
                    && kernel.accesses[store.access].terms().is_empty()
            };
            all.push(Self {
                id,
                loops: ReduceLoops::new(Isa::best(), reducer, dtype),
                operands: [own[0], own[own.len() - 1]].map(index_of),
                states_before: all.last().map_or(0, Self::states_end),
                store: kernel.row_stores.iter().position(is_plain).filter(|_| is_last),
            });
        }
        all
    }

    fn states_end(&self) -> usize {
        self.states_before + self.loops.state_size.next_multiple_of(size_of::<u64>())
    }
}
