//! Writes the loops of a routine.
//!
//! For each line it runs the body on several vectors at a time, then on one, and last on part of one under
//! a mask. If it streams its stores, a masked part comes first too, up to the first aligned vector.

mod strided;

use std::ops::Range;

use foldhash::HashMap;
use ndexpr_simd::reduce::BUSY_BYTES;
use ndexpr_simd::streaming::CACHE_LINE;

use super::allocate::{Allocation, Assignment, allocate};
use super::lower::{Body, Instruction, InstructionId, Opcode, Source, Stride};
use super::x86::Condition::{Greater, LessEqual, NotZero, Zero};
use super::x86::*;
use super::{Entry, GROUP_BYTES, Routine};

/// The arguments, as the System V convention passes them.
const FRAME: General = General::Rdi;
const LINE_BYTES: General = General::Rsi;
const LINES_LEFT: General = General::Rdx;
const AHEAD_BYTES: General = General::Rcx;
/// The bytes of the line that are done.
const DONE: General = General::R8;
const LIMIT: General = General::R9;
const ADDRESS: General = General::Rax;
/// These hold the addresses of the first operands' lines. Loading an address on each turn would take a third
/// longer, for data in the L2 cache. A routine must restore all but the first two.
const POINTERS: [General; 7] = {
    use General::*;
    [R10, R11, Rbx, Rbp, R13, R14, R15]
};
const FREE_POINTERS: usize = 2;

/// The registers for the mask of a partial vector and for that of a comparison: mask registers in AVX-512, and
/// the last two vectors in AVX2.
const EVEX_MASKS: [u8; 2] = [1, 2];
const VEX_MASKS: [u8; 2] = [15, 14];
/// Unrolling hides the latency of a chain of operations. It must leave the loop within the processor's cache of
/// decoded instructions.
const MAX_UNROLLED_INSTRUCTIONS: usize = 1536;

struct Emitter<'a> {
    assembler: &'a mut Assembler,
    body: &'a Body,
    /// Where each constant is in the code.
    constants: HashMap<u128, usize>,
    tables: HashMap<Stride, strided::Table>,
    /// Where in the code a vector of ones ends, and one of zeros starts.
    mask_edge: usize,
    spills: usize,
    /// The entry whose address is in each of the `POINTERS`.
    held: Vec<usize>,
    /// The vectors of this turn of the loop that earlier copies of the body have done.
    earlier_vectors: usize,
}

/// Returns the routine, and the size of its frame.
pub fn routine(assembler: &mut Assembler, body: &Body, entries: usize) -> (Routine, usize) {
    let mut emitter = Emitter::new(assembler, body, entries);
    let (single, unrolled) = (emitter.allocation(0), emitter.unrolled(0));
    let (start, line) = (emitter.enter(), emitter.assembler.here());
    emitter.assembler.scalar(XOR, DONE, DONE);
    emitter.head(&single);
    unrolled.iter().for_each(|(unroll, allocation)| emitter.whole_vectors(allocation, *unroll));
    emitter.whole_vectors(&single, 1);
    emitter.assembler.scalar(MOV, LIMIT, LINE_BYTES);
    emitter.assembler.scalar(SUB, LIMIT, DONE);
    emitter.partial_vector(&single);
    emitter.next_line(line);
    (start, emitter.spills + single.spill_slots * CACHE_LINE)
}

/// As [`routine`], for a body that accumulates. It takes one line of whole *groups*, and its last entry is the
/// states of a sum. It adds in the order of the precompiled outer reduction: a group is so many lines of the
/// states' width, whose sums start afresh and are then added to the states.
pub fn accumulating(assembler: &mut Assembler, body: &Body, entries: usize) -> (Routine, usize) {
    let mut emitter = Emitter::new(assembler, body, entries);
    let (sums, vector_bytes) = (emitter.sums(), emitter.assembler.vector_bytes);
    let (unroll, allocation) =
        emitter.unrolled(sums.len()).unwrap_or_else(|| (1, emitter.allocation(sums.len())));
    let is_double =
        matches!(body.instructions.last(), Some(Instruction::Accumulate { is_double: true, .. }));
    let zeros = emitter.assembler.here();
    let zero = if is_double {
        (-0.0_f64).to_le_bytes().to_vec()
    } else {
        (-0.0_f32).to_le_bytes().to_vec()
    };
    emitter.assembler.bytes.extend(zero.iter().cycle().take(CACHE_LINE));

    let start = emitter.enter();
    emitter.assembler.scalar(XOR, DONE, DONE);
    let group = emitter.assembler.here();
    sums.clone()
        .for_each(|sum| emitter.assembler.vector(VMOVUPS_LOAD, sum, 0, Operand::Code(zeros)));
    emitter.assembler.scalar(LEA, LIMIT, DONE.at(GROUP_BYTES));
    let line = emitter.assembler.here();
    for earlier in (0..sums.len()).step_by(unroll) {
        emitter.earlier_vectors = earlier;
        emitter.body(&allocation, unroll, false);
    }
    let assembler = &mut *emitter.assembler;
    assembler.with_number(WithNumber::Add, DONE, BUSY_BYTES);
    assembler.scalar(CMP, DONE, LIMIT);
    assembler.jump_back_if(NotZero, line);
    assembler.scalar(MOV, ADDRESS, address_in(entries - 1));
    for (index, sum) in sums.enumerate() {
        assembler.vector(
            VADDPS.on_doubles_if(is_double),
            sum,
            sum,
            ADDRESS.at(index * vector_bytes),
        );
        assembler.vector(VMOVUPS_STORE, sum, 0, ADDRESS.at(index * vector_bytes));
    }
    assembler.scalar(CMP, DONE, LINE_BYTES);
    assembler.jump_back_if(NotZero, group);
    emitter.leave();
    (start, emitter.spills + allocation.spill_slots * CACHE_LINE)
}

/// The entries whose addresses move from line to line.
fn moving_entries(body: &Body) -> impl Iterator<Item = usize> {
    body.instructions.iter().filter_map(|instruction| match *instruction {
        Instruction::Load {
            entry,
            source: Source::Runs { .. } | Source::Strided(_) | Source::Spread(_),
        }
        | Instruction::Store { entry, .. } => Some(entry),
        _ => None,
    })
}

fn address_in(entry: usize) -> Operand {
    FRAME.at(entry * size_of::<Entry>())
}

impl<'a> Emitter<'a> {
    fn new(assembler: &'a mut Assembler, body: &'a Body, entries: usize) -> Self {
        let spills = (entries * size_of::<Entry>()).next_multiple_of(CACHE_LINE);
        let mut emitter = Self {
            assembler,
            body,
            constants: HashMap::default(),
            tables: HashMap::default(),
            mask_edge: 0,
            spills,
            held: moving_entries(body).take(POINTERS.len()).collect(),
            earlier_vectors: 0,
        };
        emitter.data();
        emitter
    }

    fn saved_pointers(&self) -> &'static [General] {
        &POINTERS[FREE_POINTERS..self.held.len().max(FREE_POINTERS)]
    }

    fn enter(&mut self) -> Routine {
        let start = Routine(self.assembler.here());
        self.saved_pointers().iter().for_each(|&own| self.assembler.push(own));
        for (&entry, pointer) in self.held.iter().zip(POINTERS) {
            self.assembler.scalar(MOV, pointer, address_in(entry));
        }
        start
    }

    fn leave(&mut self) {
        self.saved_pointers().iter().rev().for_each(|&own| self.assembler.pop(own));
        self.assembler.leave();
    }

    fn pointer(&self, entry: usize) -> Option<General> {
        self.held.iter().position(|&own| own == entry).map(|index| POINTERS[index])
    }

    /// Where the address of an entry's current line is kept.
    fn address(&self, entry: usize) -> Operand {
        self.pointer(entry).map_or(address_in(entry), Operand::from)
    }

    /// A register with that address.
    fn fetch_address(&mut self, entry: usize) -> General {
        self.pointer(entry).unwrap_or_else(|| {
            self.assembler.scalar(MOV, ADDRESS, address_in(entry));
            ADDRESS
        })
    }

    /// The vector registers that masks leave free. A strided load may overwrite the one after them.
    fn registers(&self) -> usize {
        match self.assembler.has_evex() {
            true => 32 - usize::from(!self.tables.is_empty()),
            false => VEX_MASKS[1].into(),
        }
    }

    /// The last few of those, in a routine that accumulates.
    fn sums(&self) -> Range<u8> {
        (self.registers() - BUSY_BYTES / self.assembler.vector_bytes) as u8..self.registers() as u8
    }

    fn allocation(&self, reserved: usize) -> Allocation {
        allocate(self.body, self.registers() - reserved).expect("an instruction has few operands")
    }

    /// The most copies of the body that fit the registers side by side, if several do.
    fn unrolled(&self, reserved: usize) -> Option<(usize, Allocation)> {
        [4, 2].into_iter().find_map(|unroll| {
            let fits = |own: &Allocation| {
                own.spill_slots == 0 && own.assignments.len() * unroll <= MAX_UNROLLED_INSTRUCTIONS
            };
            Some((
                unroll,
                allocate(self.body, (self.registers() - reserved) / unroll).filter(fits)?,
            ))
        })
    }

    fn masks(&self) -> [u8; 2] {
        if self.assembler.has_evex() { EVEX_MASKS } else { VEX_MASKS }
    }

    fn data(&mut self) {
        self.assembler.align(CACHE_LINE);
        let bytes = &mut self.assembler.bytes;
        bytes.extend([[u8::MAX; CACHE_LINE], [0; CACHE_LINE]].as_flattened());
        self.mask_edge = bytes.len() - CACHE_LINE;
        for instruction in self.body.instructions.iter() {
            if let Instruction::Constant(bits) = *instruction {
                self.constants.entry(bits).or_insert_with(|| {
                    bytes.extend(bits.to_le_bytes());
                    bytes.len() - size_of::<u128>()
                });
            }
        }
        for instruction in self.body.instructions.iter() {
            if let Instruction::Load { source: Source::Strided(stride), .. } = *instruction {
                let write = || strided::Table::write(self.assembler, stride);
                self.tables.entry(stride).or_insert_with(write);
            }
        }
        self.assembler.align(CACHE_LINE);
    }

    /// All the stores that stream are aligned alike.
    fn head(&mut self, allocation: &Allocation) {
        let streamed = self.body.instructions.iter().find_map(|instruction| match *instruction {
            Instruction::Store { entry, streams: true, .. } => Some(entry),
            _ => None,
        });
        let Some(address) = streamed.map(|entry| self.address(entry)) else { return };
        let assembler = &mut *self.assembler;
        assembler.scalar(XOR, LIMIT, LIMIT);
        assembler.scalar(SUB, LIMIT, address);
        assembler.with_number(WithNumber::And, LIMIT, assembler.vector_bytes - 1);
        assembler.scalar(CMP, LIMIT, LINE_BYTES);
        assembler.scalar(CMOVA, LIMIT, LINE_BYTES);
        assembler.scalar(CMP, LIMIT, DONE);
        self.partial_vector(allocation);
        self.assembler.scalar(MOV, DONE, LIMIT);
    }

    fn whole_vectors(&mut self, allocation: &Allocation, unroll: usize) {
        let bytes = unroll * self.assembler.vector_bytes;
        self.assembler.scalar(LEA, LIMIT, LINE_BYTES.at(bytes.wrapping_neg()));
        self.assembler.scalar(CMP, DONE, LIMIT);
        let (skip, top) = (self.assembler.jump_if(Greater), self.assembler.here());
        self.body(allocation, unroll, false);
        self.assembler.with_number(WithNumber::Add, DONE, bytes);
        self.assembler.scalar(CMP, DONE, LIMIT);
        self.assembler.jump_back_if(LessEqual, top);
        self.assembler.land(skip);
    }

    /// Does the next `LIMIT` bytes. The flags must tell whether those are none.
    fn partial_vector(&mut self, allocation: &Allocation) {
        let ([lanes, _], assembler) = (self.masks(), &mut *self.assembler);
        let skip = assembler.jump_if(Zero);
        assembler.scalar(LEA, ADDRESS, Operand::Code(self.mask_edge));
        assembler.scalar(SUB, ADDRESS, LIMIT);
        assembler.vector(VMOVUPS_LOAD, lanes, 0, ADDRESS.at(0));
        if assembler.has_evex() {
            assembler.vector(VPMOVD2M, lanes, 0, Operand::Register(lanes));
        }
        self.body(allocation, 1, true);
        self.assembler.land(skip);
    }

    fn next_line(&mut self, start: usize) {
        self.assembler.with_number(WithNumber::Sub, LINES_LEFT, 1);
        let more = self.assembler.jump_if(NotZero);
        self.leave();
        self.assembler.land(more);
        for entry in moving_entries(self.body) {
            let (step, address) =
                (FRAME.at(entry * size_of::<Entry>() + size_of::<u64>()), self.address(entry));
            self.assembler.scalar(MOV, ADDRESS, step);
            self.assembler.scalar(ADD_TO, ADDRESS, address);
        }
        self.assembler.jump_back(start);
    }

    /// Each register of the allocation stands for `unroll` of the processor's. A broadcast needs only the first.
    fn body(&mut self, allocation: &Allocation, unroll: usize, is_partial: bool) {
        for assignment in &allocation.assignments {
            let spilled = |slot: usize| FRAME.at(self.spills + slot * CACHE_LINE);
            match *assignment {
                Assignment::Spill { from, slot } => {
                    self.assembler.vector(VMOVUPS_STORE, from as u8, 0, spilled(slot))
                }
                Assignment::Reload { to, slot } => {
                    self.assembler.vector(VMOVUPS_LOAD, to as u8, 0, spilled(slot))
                }
                Assignment::Run { id, to, ref operands } => {
                    self.instruction(id, to, operands, unroll, is_partial)
                }
            }
        }
    }

    fn instruction(
        &mut self,
        id: InstructionId,
        to: usize,
        from: &[usize],
        unroll: usize,
        is_partial: bool,
    ) {
        let instructions = &self.body.instructions;
        let result = |copy: usize| (to * unroll + copy) as u8;
        let operand = |index: usize, copy: usize| {
            let is_broadcast = instructions[instructions[id].operands()[index]].is_broadcast();
            (from[index] * unroll + if is_broadcast { 0 } else { copy }) as u8
        };
        let (vector_bytes, earlier) = (self.assembler.vector_bytes, self.earlier_vectors);
        let vector = |base, copy: usize| Operand::Memory {
            base,
            index: Some(DONE),
            offset: ((earlier + copy) * vector_bytes) as i32,
        };
        match instructions[id] {
            Instruction::Constant(bits) => {
                let constant = Operand::Code(self.constants[&bits]);
                self.assembler.vector(Vector::broadcast(size_of::<u128>()), result(0), 0, constant);
            }
            Instruction::Load { entry, source: Source::Uniform(size) } => {
                self.assembler.vector(Vector::broadcast(size), result(0), 0, address_in(entry));
            }
            Instruction::Load { entry, source: Source::Spread(size) } => {
                let line = self.fetch_address(entry);
                self.assembler.vector(Vector::broadcast(size), result(0), 0, line.at(0));
            }
            Instruction::Load { entry, source: Source::Runs { prefetches } } => {
                let line = self.fetch_address(entry);
                (0..unroll)
                    .for_each(|copy| self.load(result(copy), vector(line, copy), is_partial));
                if prefetches {
                    let ahead = Operand::Memory { base: line, index: Some(AHEAD_BYTES), offset: 0 };
                    self.assembler.scalar(LEA, ADDRESS, ahead);
                    let lines = (0..unroll).filter(|copy| {
                        ((earlier + copy) * vector_bytes).is_multiple_of(CACHE_LINE)
                    });
                    lines.for_each(|copy| self.assembler.prefetch(vector(ADDRESS, copy)));
                }
            }
            Instruction::Load { entry, source: Source::Strided(stride) } => {
                let results = Vec::from_iter((0..unroll).map(result));
                self.load_strided((entry, stride), &results, is_partial);
            }
            Instruction::Store { entry, streams, .. } => {
                let line = self.fetch_address(entry);
                (0..unroll).for_each(|copy| {
                    self.store(operand(0, copy), vector(line, copy), is_partial, streams)
                });
            }
            Instruction::Accumulate { is_double, .. } => {
                for (copy, sum) in (0..unroll).zip(self.sums().skip(earlier)) {
                    let [first, last] = [0, from.len() - 1].map(|index| operand(index, copy));
                    match from.len() {
                        1 => self.apply(Opcode::Add, is_double, sum, [sum, first, 0, 0]),
                        _ => self.apply(Opcode::MulAdd, is_double, sum, [first, last, sum, 0]),
                    }
                }
            }
            // The first copy goes last, since its result may replace a broadcast that the others read.
            Instruction::Apply { opcode, is_double, .. } => {
                for copy in (0..unroll).rev() {
                    let operands =
                        [0, 1, 2, 3].map(|index| operand(index.min(from.len() - 1), copy));
                    self.apply(opcode, is_double, result(copy), operands);
                }
            }
        }
    }

    fn load(&mut self, to: u8, from: Operand, is_partial: bool) {
        let [lanes, _] = self.masks();
        match (is_partial, self.assembler.has_evex()) {
            (false, _) => self.assembler.vector(VMOVUPS_LOAD, to, 0, from),
            (true, true) => self.assembler.vector(VMOVUPS_LOAD.masked(lanes, true), to, 0, from),
            (true, false) => self.assembler.vector(VMASKMOVPS_LOAD, to, lanes, from),
        }
    }

    fn store(&mut self, from: u8, to: Operand, is_partial: bool, streams: bool) {
        let [lanes, _] = self.masks();
        match (is_partial, self.assembler.has_evex()) {
            (false, _) => {
                self.assembler.vector(if streams { VMOVNTPS } else { VMOVUPS_STORE }, from, 0, to)
            }
            (true, true) => self.assembler.vector(VMOVUPS_STORE.masked(lanes, false), from, 0, to),
            (true, false) => self.assembler.vector(VMASKMOVPS_STORE, from, lanes, to),
        }
    }

    fn apply(&mut self, opcode: Opcode, is_double: bool, to: u8, [a, b, c, d]: [u8; 4]) {
        let ([_, mask], has_evex, wide) =
            (self.masks(), self.assembler.has_evex(), usize::from(is_double));
        let mut emit = |instruction, first, second, last| {
            self.assembler.vector(instruction, first, second, Operand::Register(last));
        };
        let typed = |instruction: Vector| instruction.on_doubles_if(is_double);
        match opcode {
            Opcode::Add => emit(typed(VADDPS), to, a, b),
            Opcode::Sub => emit(typed(VSUBPS), to, a, b),
            Opcode::Mul => emit(typed(VMULPS), to, a, b),
            Opcode::Div => emit(typed(VDIVPS), to, a, b),
            Opcode::Max => emit(typed(VMAXPS), to, a, b),
            Opcode::Min => emit(typed(VMINPS), to, a, b),
            Opcode::Sqrt => emit(typed(VSQRTPS), to, 0, a),
            Opcode::And => emit(VANDPS, to, a, b),
            Opcode::Or => emit(VORPS, to, a, b),
            Opcode::Xor => emit(VXORPS, to, a, b),
            Opcode::AddIntegers => emit(VPADD[wide], to, a, b),
            Opcode::SubIntegers => emit(VPSUB[wide], to, a, b),
            Opcode::Round(rounding) => emit(VROUND[wide].with(rounding as u8), to, 0, a),
            Opcode::Shuffle(picks) => emit(VPERMILPS.with(picks), to, 0, a),
            // A multiply-add overwrites one of its operands.
            Opcode::MulAdd if to == a => emit(VFMADD213[wide], to, b, c),
            Opcode::MulAdd if to == b => emit(VFMADD213[wide], to, a, c),
            Opcode::MulAdd => {
                if to != c {
                    emit(VMOVUPS_LOAD, to, 0, c);
                }
                emit(VFMADD231[wide], to, a, b);
            }
            Opcode::Select(predicate) => {
                emit(typed(VCMPPS).with(predicate as u8), mask, a, b);
                match has_evex {
                    true => emit(typed(VBLENDMPS).masked(mask, false), to, d, c),
                    false => emit(VBLENDVPS.with(mask << 4), to, d, c),
                }
            }
        }
    }
}
