//! Translates a kernel into steps over registers, each of which holds one block of a value.

use ndexpr_simd::{Isa, Loop, casts, elementwise};

use crate::ir::{
    self, Access, AccessId, DType, Definition, InputId, Kernel, NumberId, Op, Recipe, ValueId,
};

/// The registers of a block should leave room in the L1 cache for the data passing through.
const REGISTER_FILE_BYTES: usize = 20 << 10;
const MIN_BLOCK_LEN: usize = 64;
const MAX_BLOCK_LEN: usize = 512;
/// A block prefetches each input in one burst of about this size, since a core keeps only so many
/// cache lines in flight.
const BURST_BYTES: usize = 512;
/// Moving this much from memory hides the time that it takes to start a loop.
const BYTES_PER_START: usize = 128;
/// The work in a chunk, in bytes moved plus units of cost: enough to repay waking a thread.
const CHUNK_WORK: usize = 1 << 20;

pub struct CpuProgram {
    pub(super) kernel: Kernel,
    /// Whether a position is its own address in the outputs.
    pub(super) stores_densely: bool,
    /// Whether the body or the stores compute any address from coordinates.
    pub(super) needs_coordinates: bool,
    /// The values that are computed elsewhere, and the register that each must be put in.
    pub(super) given: Vec<(ValueId, usize)>,
    /// Steps whose value is the same at every position, and so is computed once.
    pub(super) setup: Vec<Step>,
    pub(super) body: Vec<Step>,
    /// For each output, the value that fills it.
    pub(super) stores: Vec<Store>,
    pub(super) value_count: usize,
    pub(super) register_count: usize,
    pub(super) register_bytes: usize,
    /// Positions in a block.
    pub(super) block_len: usize,
    /// Positions in a block when the launch is too large for the caches. It divides `block_len`.
    pub(super) streaming_block_len: usize,
    /// Bytes loaded and stored for each position.
    pub(super) traffic: usize,
    /// Positions that a thread takes at a time.
    pub(super) chunk_len: usize,
}

pub(super) struct Step {
    pub action: Action,
    pub value: usize,
    pub register: usize,
    pub element_size: usize,
    /// The output that the step may write directly, instead of its register.
    pub output: Option<usize>,
    /// Likewise, the entry of [`Portion::results`] whose buffer the step may write directly.
    pub result: Option<usize>,
}

pub(super) enum Action {
    Number {
        slot: NumberId,
        spread: Loop,
    },
    /// Points at the input itself, and leaves the register unused.
    Borrow {
        slot: InputId,
    },
    /// Acts as `Borrow` where the block's elements are contiguous, and as `Interpret` elsewhere.
    Load {
        id: ValueId,
        slot: InputId,
        access: AccessId,
    },
    Apply {
        run: Loop,
        operands: [usize; 3],
    },
    /// Interprets the value's definition in the kernel, which involves an address or an index.
    Interpret(ValueId),
}

impl Action {
    /// The overhead of this action for each block, where starting a SIMD loop costs 1.
    fn start_cost(&self) -> usize {
        if self.follows_coordinates() { 8 } else { 1 }
    }

    fn follows_coordinates(&self) -> bool {
        matches!(self, Self::Load { .. } | Self::Interpret(_))
    }
}

/// The share of a kernel's work that one program does: all of it, a matmul's epilogue, or one phase
/// of a reduction.
pub(super) struct Portion<'a> {
    pub recipe: Recipe,
    /// The values that are still wanted once a block is computed.
    pub results: &'a [ValueId],
    /// The stores to the outputs from `first_output` on.
    pub stores: &'a [ir::Store],
    pub first_output: usize,
}

pub(super) struct Store {
    pub value: usize,
    pub output: usize,
    pub element_size: usize,
    pub access: AccessId,
    pub guard: Option<ValueId>,
}

impl CpuProgram {
    /// Translates a kernel that has no reduction.
    pub fn new(kernel: &Kernel) -> Self {
        let recipe =
            Recipe { given: Vec::new(), computed: kernel.values().map(|(id, _)| id).collect() };
        let stores = &kernel.stores;
        Self::of_portion(kernel, &Portion { recipe, results: &[], stores, first_output: 0 })
    }

    pub(super) fn of_portion(kernel: &Kernel, portion: &Portion<'_>) -> Self {
        let isa = Isa::best();
        let uniform = kernel.invariants(Access::ignores_axes);
        let last_use = last_uses(kernel, portion, &uniform);
        let mut registers = Registers::default();
        let given = portion.recipe.given.iter().map(|&id| (id, registers.fresh())).collect();
        let (mut setup, mut body, mut register_of) =
            (Vec::new(), Vec::new(), vec![None; uniform.len()]);
        for &id in &portion.recipe.computed {
            let (value, action) = (&kernel[id], action(kernel, id, isa));
            let register = match action {
                Action::Borrow { .. } => None,
                // A uniform value is computed only once, so the body must never share its register.
                _ if uniform[id.index()] => Some(registers.fresh()),
                _ => Some(registers.take()),
            };
            register_of[id.index()] = register;
            // Operands are freed after the result has its register, so no loop writes what it reads.
            for operand in kernel.operands(id).iter().map(|operand| operand.index()) {
                if last_use[operand] == Some(id) {
                    registers.free.extend(register_of[operand].take());
                }
            }
            let (register, element_size) = (register.unwrap_or(0), value.dtype.size());
            let steps = if uniform[id.index()] { &mut setup } else { &mut body };
            let is_loop = matches!(action, Action::Apply { .. }) && !uniform[id.index()];
            let output =
                portion.stores.iter().position(|store| store.value == id).filter(|_| is_loop);
            let result =
                portion.results.iter().position(|&wanted| wanted == id).filter(|_| is_loop);
            steps.push(Step { action, value: id.index(), register, element_size, output, result });
        }

        let mut value_count = kernel.values().len();
        let mut stores = Vec::new();
        for (output, &ir::Store { value: id, access, guard }) in
            (portion.first_output..).zip(portion.stores)
        {
            let (mut value, element_size) = (id.index(), kernel[id].dtype.size());
            // A loaded value may point into an input that an earlier store overwrites, so copy it.
            if matches!(kernel[id].definition, Definition::Load { .. }) {
                let action = Action::Apply {
                    run: elementwise::copy(isa, kernel[id].dtype),
                    operands: [value; 3],
                };
                (value, value_count) = (value_count, value_count + 1);
                body.push(Step {
                    action,
                    value,
                    register: registers.take(),
                    element_size,
                    output: None,
                    result: None,
                });
            }
            stores.push(Store { value, output, element_size, access, guard });
        }

        let widest = kernel.values().map(|(_, value)| value.dtype.size()).max().unwrap_or(1);
        let fitting = REGISTER_FILE_BYTES / (registers.count.max(1) * widest);
        let block_len = 1 << fitting.clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN).ilog2();
        let traffic = kernel.moved_types().map(DType::size).sum::<usize>().max(1);
        let prefetches = body.iter().any(|step| matches!(step.action, Action::Borrow { .. }));
        let streaming_block_len = match prefetches {
            true => prefetching_block_len(&body, widest, traffic).min(block_len),
            false => block_len,
        };
        let stores_densely = kernel.stores_densely() && !kernel.has_reduction();
        let is_interpreted = |step: &Step| step.action.follows_coordinates();
        Self {
            kernel: kernel.clone(),
            stores_densely,
            given,
            needs_coordinates: !stores_densely || body.iter().any(is_interpreted),
            setup,
            body,
            stores,
            value_count,
            register_count: registers.count,
            register_bytes: block_len * widest,
            block_len,
            streaming_block_len,
            traffic,
            chunk_len: (CHUNK_WORK / (traffic + kernel.cost() as usize))
                .next_multiple_of(block_len),
        }
    }
}

/// The block length for a launch that prefetches: one burst, or longer if starting the steps would
/// otherwise take more time than moving the data.
fn prefetching_block_len(body: &[Step], widest: usize, traffic: usize) -> usize {
    let starts: usize = body.iter().map(|step| step.action.start_cost()).sum();
    (starts * BYTES_PER_START / traffic).max(BURST_BYTES / widest).next_power_of_two()
}

fn action(kernel: &Kernel, id: ValueId, isa: Isa) -> Action {
    match kernel[id].definition {
        Definition::Number { slot } => {
            Action::Number { slot, spread: elementwise::spread_first(isa, kernel[id].dtype) }
        }
        // A kernel with a reduction may visit its axes in another order, so it can't borrow.
        Definition::Load { slot, access, guard: None }
            if kernel.accesses[access] == Access::Dense && !kernel.has_reduction() =>
        {
            Action::Borrow { slot }
        }
        Definition::Load { slot, access, guard: None }
            if kernel.accesses[access].terms().is_empty() =>
        {
            Action::Load { id, slot, access }
        }
        Definition::Apply { op, ref operands } => {
            let (first, result) = (kernel[operands[0]].dtype, kernel[id].dtype);
            let run = match op {
                Op::Cast => casts::for_cast(isa, first, result),
                Op::Select => elementwise::for_operation(isa, op, result),
                _ => elementwise::for_operation(isa, op, first),
            };
            let operands =
                [0, 1, 2].map(|index| operands.get(index).unwrap_or(&operands[0]).index());
            Action::Apply { run, operands }
        }
        _ => Action::Interpret(id),
    }
}

/// For each value, its last reader, after which its register is free. `None` if the value is
/// uniform, or is still needed when the block ends.
fn last_uses(kernel: &Kernel, portion: &Portion<'_>, uniform: &[bool]) -> Vec<Option<ValueId>> {
    let mut last_use = vec![None; uniform.len()];
    for &id in &portion.recipe.computed {
        for operand in kernel.operands(id).iter().filter(|operand| !uniform[operand.index()]) {
            last_use[operand.index()] = Some(id);
        }
    }
    let stored =
        portion.stores.iter().flat_map(|store| store.guard.into_iter().chain([store.value]));
    for stored in stored.chain(kernel.store_terms()).chain(portion.results.iter().copied()) {
        last_use[stored.index()] = None;
    }
    last_use
}

#[derive(Default)]
struct Registers {
    count: usize,
    free: Vec<usize>,
}

impl Registers {
    fn fresh(&mut self) -> usize {
        self.count += 1;
        self.count - 1
    }

    fn take(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| self.fresh())
    }
}
