//! Cuts a kernel that folds or scans into programs, and lays out the memory that they share.

use super::super::isa::Isa;
use super::super::memory::CACHE_LINE;
use super::super::program::{CpuProgram, Portion};
use super::loops::{FoldLoops, ScanLoops};
use crate::ir::{Access, Definition, Kernel, Recipe, Stages, ValueId};
use crate::schedule::{MAX_BAND, STAGED_AREA};

pub struct StagedProgram {
    pub(super) kernel: Kernel,
    /// For the values of the rows, after no pass, after one and so on.
    pub(super) rows: Vec<Stage>,
    pub(super) passes: Vec<Pass>,
    /// If the first pass feeds a scan.
    pub(super) scan: Option<ScanLoops>,
    /// Of a thread's scratch memory.
    pub(super) scratch_bytes: usize,
    /// For each value of the rows that is set aside, its offset there.
    pub(super) row_buffers: Vec<usize>,
}

pub(super) struct Pass {
    pub stage: Stage,
    pub folds: Vec<Fold>,
}

pub(super) struct Fold {
    pub id: ValueId,
    pub loops: FoldLoops,
    /// Which of the stage's results they are. One that it lacks is the first again.
    pub operands: [usize; 2],
}

/// A program, and its places in a thread's scratch memory.
pub(super) struct Stage {
    pub program: CpuProgram,
    pub registers: usize,
    /// The values that it sets aside, and where.
    pub results: Vec<(ValueId, usize)>,
}

impl Stage {
    pub fn is_empty(&self) -> bool {
        self.program.register_count == 0
    }
}

impl StagedProgram {
    pub fn new(kernel: &Kernel) -> Self {
        let (isa, stages) = (Isa::best(), Stages::of(kernel));
        let mut scratch_bytes = 0;
        let mut reserve = |bytes: usize| {
            scratch_bytes += bytes.next_multiple_of(CACHE_LINE);
            scratch_bytes - bytes.next_multiple_of(CACHE_LINE)
        };
        // Each program computes for itself, once, what is the same everywhere.
        let is_uniform = kernel.invariants(Access::ignores_axes);
        let is_set_aside = |id: ValueId| stages.is_per_row(id) && !is_uniform[id.index()];
        let row_buffers = Vec::from_iter(kernel.values().map(|(id, value)| {
            if is_set_aside(id) { reserve(MAX_BAND * value.dtype.size()) } else { 0 }
        }));
        let mut stage = |recipe: Recipe,
                         results: &[ValueId],
                         stores: Option<Stores<'_>>,
                         room: Option<usize>| {
            let (first_output, stores, store_access) = stores.unwrap_or((0, &[], 0));
            let portion = Portion { recipe, results, stores, first_output, store_access };
            let program = CpuProgram::of_portion(kernel, &portion);
            let results = results.iter().map(|&id| {
                (
                    id,
                    room.map_or(row_buffers[id.index()], |area| {
                        reserve(area * kernel[id].dtype.size())
                    }),
                )
            });
            let results = results.collect();
            Stage {
                registers: reserve(program.register_count * program.register_bytes),
                program,
                results,
            }
        };

        let mut passes = Vec::new();
        for pass in &stages.passes {
            let mut operands =
                Vec::from_iter(pass.folds.iter().flat_map(|&id| kernel.operands(id)));
            operands.sort_by_key(|id| id.index());
            operands.dedup();
            let folds = pass.folds.iter().map(|&id| {
                let ((reducer, dtype), own) = (kernel.reduction(id), kernel.operands(id));
                let place =
                    |operand: ValueId| operands.partition_point(|id| id.index() < operand.index());
                Fold {
                    id,
                    loops: FoldLoops::new(isa, reducer, dtype),
                    operands: [own[0], own[own.len() - 1]].map(place),
                }
            });
            let stores = pass.stores.then_some((0, &kernel.stores[..], kernel.store_access));
            let recipe = stages.recipe(&pass.roots, is_set_aside);
            passes.push(Pass {
                stage: stage(recipe, &operands, stores, Some(STAGED_AREA)),
                folds: folds.collect(),
            });
        }

        let rows = (0..=passes.len()).map(|done| {
            let due = stages.row_values(done);
            let results = Vec::from_iter(due.iter().copied().filter(|&id| is_set_aside(id)));
            let stores = (done == passes.len()).then_some((
                kernel.stores.len(),
                &kernel.row_stores[..],
                kernel.row_store_access,
            ));
            // An index must be checked even if nothing else here needs it.
            let is_checked =
                |&id: &ValueId| matches!(kernel[id].definition, Definition::Lookup { .. });
            let roots = results.iter().copied().chain(due.iter().copied().filter(is_checked));
            let roots =
                Vec::from_iter(roots.chain(stores.iter().flat_map(|stores| stores.1).copied()));
            stage(
                stages.recipe(&roots, |id| is_set_aside(id) && !due.contains(&id)),
                &results,
                stores,
                None,
            )
        });
        let rows = rows.collect();
        let scan = kernel.scans().then(|| {
            let (reducer, dtype) = kernel.reduction(passes[0].folds[0].id);
            ScanLoops::new(isa, reducer, dtype)
        });
        Self { kernel: kernel.clone(), rows, passes, scan, scratch_bytes, row_buffers }
    }
}

/// The first output, the values that fill it and those after it, and their access.
type Stores<'a> = (usize, &'a [ValueId], usize);
