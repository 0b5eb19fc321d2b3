//! A kernel, or part of one, as the CPU runs it.
//!
//! The best steps for it depend on some *facts* about a launch, such as which loads are contiguous. So a
//! program is translated once for each set of facts that it meets.

use std::sync::OnceLock;

use ndexpr_simd::streaming::CACHE_LINE;
use ndexpr_simd::{Isa, Loop, casts, elementwise};
use smallvec::SmallVec;

use super::lines::Layout;
use super::run::Writing;
use super::steps::{MIN_BLOCK_LEN, REGISTER_FILE_BYTES, Steps};
use super::translate::translate;
use super::worker::Slot;
use crate::ir::{Access, DType, Definition, Kernel, Op, Recipe, ReducePasses, Store, ValueId};
use crate::schedule::uniform_in_regions;

/// Past this many translations, a program takes nothing for granted that it need not.
const MAX_TRANSLATIONS: usize = 64;
/// Bounds a routine's frame: a few entries and a spilled vector for each value.
const FRAME_BYTES_PER_VALUE: usize = 2 * CACHE_LINE;

pub struct CpuProgram {
    pub(super) kernel: Kernel,
    pub(super) isa: Isa,
    /// The values that are computed elsewhere.
    pub(super) given: Vec<ValueId>,
    /// Whether each value is the same at every position.
    pub(super) is_uniform: Vec<bool>,
    /// Those values, each with its loop if it has one. They are computed once.
    pub(super) setup: Vec<(ValueId, Option<Loop>)>,
    /// The other values.
    pub(super) body: Vec<ValueId>,
    /// The body's loads, and its selections by a uniform mask. [`Facts`] tell of each.
    pub(super) loads: Vec<ValueId>,
    pub(super) choices: Vec<ValueId>,
    pub(super) results: Vec<ValueId>,
    pub(super) lends: bool,
    pub(super) sum: Option<ValueId>,
    pub(super) stores: Vec<Store>,
    pub(super) first_output: usize,
    /// Where a routine's frame and the registers start in a worker's scratch memory, and where it ends.
    pub(super) frame_start: usize,
    pub(super) registers_start: usize,
    pub(super) scratch_bytes: usize,
    /// The size of the kernel's widest values.
    pub(super) widest: usize,
    /// Bytes loaded and stored for each position.
    pub(super) traffic: usize,
    /// Those bytes, plus the units of cost.
    pub(super) work: usize,
    translations: Translations,
    /// The same program for one region of a launch, in which more values are uniform.
    in_regions: OnceLock<Box<CpuProgram>>,
    is_in_regions: bool,
    by_store: OnceLock<Vec<CpuProgram>>,
}

/// The share of a kernel's work that one program does: all of it, a matmul's epilogue, or one phase
/// of a reduction.
#[derive(Default)]
pub(super) struct Portion<'a> {
    pub recipe: Recipe,
    /// The values that are set aside for other work.
    pub results: &'a [ValueId],
    /// Whether a result that is a contiguous load may stay where it is.
    pub lends: bool,
    /// A sum or a dot product of floats or complex numbers, if the results are only its operands.
    pub sum: Option<ValueId>,
    /// The stores to the outputs from `first_output` on.
    pub stores: &'a [Store],
    pub first_output: usize,
    /// Whether each launch is within one region, so that more values are uniform.
    pub in_regions: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Facts {
    /// For each of the program's given values, loads and stores, in that order.
    pub layouts: SmallVec<[Layout; 32]>,
    /// The mask of each of its choices.
    pub masks: SmallVec<[bool; 8]>,
    /// For each store, whether a routine can stream it.
    pub streams: SmallVec<[bool; 8]>,
    pub is_large: bool,
    pub writing: Writing,
}

/// A list that only grows, so that a lookup takes no lock.
#[derive(Default)]
struct Translations(OnceLock<Box<(Facts, Steps, Translations)>>);

impl Portion<'_> {
    fn all_of(kernel: &Kernel) -> Portion<'_> {
        let computed = kernel.values().map(|(id, _)| id).collect();
        let recipe = Recipe { given: Vec::new(), computed };
        Portion { recipe, stores: &kernel.stores, ..Portion::default() }
    }
}

impl CpuProgram {
    /// For a kernel that has no reduction.
    pub fn new(kernel: &Kernel) -> Self {
        Self::for_isa(kernel, Isa::best())
    }

    pub(super) fn for_isa(kernel: &Kernel, isa: Isa) -> Self {
        Self::build(kernel, &Portion::all_of(kernel), isa)
    }

    /// For [`run_into`](Self::run_into).
    pub fn of_prologue(kernel: &Kernel) -> Self {
        let results = &[kernel.stores[0].value];
        Self::of_portion(kernel, &Portion { results, stores: &[], ..Portion::all_of(kernel) })
    }

    pub(super) fn of_portion(kernel: &Kernel, portion: &Portion<'_>) -> Self {
        Self::build(kernel, portion, Isa::best())
    }

    pub(super) fn in_regions(&self) -> &Self {
        let portion = || Portion { in_regions: true, ..Portion::all_of(&self.kernel) };
        self.in_regions.get_or_init(|| Box::new(Self::build(&self.kernel, &portion(), self.isa)))
    }

    /// A program for each store of an element-wise kernel.
    pub(super) fn by_store(&self) -> &[Self] {
        let Self { kernel, isa, is_in_regions: in_regions, .. } = self;
        let of_store = |(first_output, store): (usize, &Store)| {
            let terms = kernel.accesses[store.access].terms().iter().copied();
            let roots = Vec::from_iter(terms.chain(store.guard).chain([store.value]));
            let (recipe, stores) =
                (ReducePasses::of(kernel).recipe(&roots, |_| false), std::slice::from_ref(store));
            Self::build(
                kernel,
                &Portion {
                    recipe,
                    stores,
                    first_output,
                    in_regions: *in_regions,
                    ..Portion::default()
                },
                *isa,
            )
        };
        self.by_store.get_or_init(|| kernel.stores.iter().enumerate().map(of_store).collect())
    }

    fn build(kernel: &Kernel, portion: &Portion<'_>, isa: Isa) -> Self {
        let is_uniform = match portion.in_regions {
            true => uniform_in_regions(kernel),
            false => kernel.invariants(Access::ignores_axes),
        };
        let (setup, body): (Vec<_>, Vec<_>) =
            portion.recipe.computed.iter().partition(|id| is_uniform[id.index()]);
        let is_applied = |id: &ValueId| matches!(kernel[*id].definition, Definition::Apply { .. });
        // These are read by their ids, so no other value can stand in for them.
        let addressing = Vec::from_iter(
            (body.iter().filter(|id| !is_applied(id)).flat_map(|&id| kernel.operands(id)))
                .chain(kernel.store_terms())
                .chain(kernel.stores.iter().filter_map(|store| store.guard)),
        );
        let is_load = |id: &ValueId| matches!(kernel[*id].definition, Definition::Load { .. });
        let is_choice = |id: &ValueId| {
            matches!(&kernel[*id].definition, Definition::Apply { op: Op::Select, operands }
                if is_uniform[operands[0].index()] && !addressing.contains(id))
        };

        let count = kernel.values().len() + portion.stores.len() + portion.results.len();
        let frame_start = (kernel.values().len() * size_of::<Slot>()).next_multiple_of(CACHE_LINE);
        let registers_start = frame_start + (count + 8) * FRAME_BYTES_PER_VALUE;
        let widest = kernel.values().map(|(_, value)| value.dtype.size()).max().unwrap_or(1);
        let register_bytes = REGISTER_FILE_BYTES.max(2 * count * MIN_BLOCK_LEN * widest);
        let traffic = kernel.moved_types().map(DType::size).sum::<usize>().max(1);
        Self {
            kernel: kernel.clone(),
            isa,
            given: portion.recipe.given.clone(),
            setup: setup.into_iter().map(|id| (id, loop_of(kernel, id, isa))).collect(),
            loads: body.iter().copied().filter(is_load).collect(),
            choices: body.iter().copied().filter(is_choice).collect(),
            body,
            is_uniform,
            results: portion.results.to_vec(),
            lends: portion.lends,
            sum: portion.sum,
            stores: portion.stores.to_vec(),
            first_output: portion.first_output,
            frame_start,
            registers_start,
            scratch_bytes: registers_start + register_bytes,
            widest,
            traffic,
            work: traffic + kernel.cost() as usize,
            translations: Translations::default(),
            in_regions: OnceLock::new(),
            is_in_regions: portion.in_regions,
            by_store: OnceLock::new(),
        }
    }

    /// Whether it has nothing to do.
    pub(super) fn is_empty(&self) -> bool {
        self.setup.is_empty() && self.body.is_empty() && self.stores.is_empty()
    }

    /// The steps for a launch. They rely on these facts, or on none but its `writing`.
    #[inline]
    pub(super) fn steps(&self, facts: &Facts) -> &Steps {
        self.translation(facts, MAX_TRANSLATIONS).unwrap_or_else(|| {
            let layouts = facts.layouts.iter().map(|_| Layout::Irregular).collect();
            let streams = facts.streams.iter().map(|_| false).collect();
            let fewest = Facts { layouts, masks: SmallVec::new(), streams, ..*facts };
            self.translation(&fewest, usize::MAX).expect("there is no limit")
        })
    }

    #[inline]
    fn translation(&self, facts: &Facts, most: usize) -> Option<&Steps> {
        let mut link = &self.translations;
        for _ in 0..most {
            let new = || Box::new((facts.clone(), translate(self, facts), Translations::default()));
            let (known, steps, rest) = &**link.0.get_or_init(new);
            if known == facts {
                return Some(steps);
            }
            link = rest;
        }
        None
    }
}

/// The precompiled loop of an element-wise operation. `None` for any other value.
pub(super) fn loop_of(kernel: &Kernel, id: ValueId, isa: Isa) -> Option<Loop> {
    let Definition::Apply { op, ref operands } = kernel[id].definition else { return None };
    let (first, result) = (kernel[operands[0]].dtype, kernel[id].dtype);
    Some(match op {
        Op::Cast => casts::for_cast(isa, first, result),
        Op::Select => elementwise::for_operation(isa, op, result),
        _ => elementwise::for_operation(isa, op, first),
    })
}

#[cfg(test)]
impl CpuProgram {
    pub(super) fn first_translation(&self) -> &Steps {
        &self.translations.0.get().expect("it has run").1
    }
}
