//! Translates a program into steps, for launches with certain facts.
//!
//! Cheap operations that follow each other become one routine, where the processor has the instructions.
//! The rest are precompiled loops. A value that passes between steps has a *register*, which is a scratch
//! buffer for one block.

use std::collections::BTreeSet;

use foldhash::HashMap;
use ndexpr_simd::elementwise;

use super::jit::{Body, Draft, InstructionId, Source};
use super::lines::Layout;
use super::program::{CpuProgram, Facts, loop_of};
use super::run::Writing;
use super::stages::{Stage, Stages};
use super::steps::*;
use crate::ir::{Definition, IdVec, Op, ValueId};

/// A block prefetches each input in one burst of about this size, since a core keeps only so many
/// cache lines in flight.
const BURST_BYTES: usize = 512;
/// Moving this much from memory hides the time that it takes to start a loop.
const BYTES_PER_START: usize = 128;
/// A step that follows coordinates takes as long to start as this many loops.
const STARTS_PER_WALK: usize = 8;

#[cold]
pub fn translate(program: &CpuProgram, facts: &Facts) -> Steps {
    let with = |draft| Translator::new(program, facts, draft).steps();
    let native = program.isa.avx_bytes().and_then(|bytes| with(Some(Draft::new(bytes))));
    native.or_else(|| with(None)).expect("loops need no executable memory")
}

struct Translator<'a> {
    program: &'a CpuProgram,
    facts: &'a Facts,
    stages: Stages<'a>,
    draft: Option<Draft>,
    /// The last stage to read each value. It is past the end if a store reads the value afterwards.
    last_read: IdVec<ValueId, usize>,
    places: IdVec<ValueId, Option<Place>>,
    register_count: usize,
    free_registers: Vec<usize>,
}

impl<'a> Translator<'a> {
    fn new(program: &'a CpuProgram, facts: &'a Facts, draft: Option<Draft>) -> Self {
        let stages = Stages::of(program, facts, draft.is_some());
        let mut last_read = IdVec::from_iter(program.kernel.values().map(|_| 0));
        for (number, stage) in stages.list.iter().enumerate() {
            stages.read_by(stage).into_iter().for_each(|id| last_read[id] = number);
        }
        stages.read_at_the_end().into_iter().for_each(|id| last_read[id] = usize::MAX);
        let places = program.kernel.values().map(|_| None).collect();
        Self {
            program,
            facts,
            stages,
            draft,
            last_read,
            places,
            register_count: 0,
            free_registers: Vec::new(),
        }
    }

    /// `None` if the routines can't be made executable.
    fn steps(mut self) -> Option<Steps> {
        let (CpuProgram { kernel, isa, .. }, mut body) = (self.program, Vec::new());
        let spread = Vec::from_iter(kernel.values().filter(|&(id, _)| self.stages.is_spread(id)));
        let spreads = (spread.into_iter())
            .map(|(id, value)| {
                (id, self.new_register(), elementwise::spread_first(*isa, value.dtype))
            })
            .collect();
        let list = std::mem::take(&mut self.stages.list);
        for (number, stage) in list.iter().enumerate() {
            body.push(match *stage {
                Stage::Loop(id) => self.compute(id),
                Stage::Routine { ref values, size, is_last } => {
                    Step::Call(self.call(number, values, size, is_last))
                }
            });
            // Operands are freed after the results have their places, so no step writes what it reads.
            for id in
                self.stages.read_by(stage).into_iter().filter(|&id| self.last_read[id] == number)
            {
                if let Some(Place::Register(register)) = self.places[id] {
                    self.places[id] = None;
                    self.free_registers.push(register);
                }
            }
        }
        self.copy_what_is_left(&mut body);
        let accumulation = self.program.sum.and_then(|sum| self.accumulation(sum, &list));

        let stores = self.stages.block_stores();
        let walks_to_load = |step: &Step| match step {
            Step::Compute { action: Action::Load { layout, .. }, .. } => {
                *layout != Layout::Contiguous
            }
            _ => matches!(step, Step::Compute { action: Action::Interpret, .. }),
        };
        let walk_count = body.iter().filter(|step| walks_to_load(step)).count();
        let calls = || {
            body.iter()
                .filter_map(|step| if let Step::Call(call) = step { Some(call) } else { None })
        };
        let widest = kernel.values().map(|(_, value)| value.dtype.size()).max().unwrap_or(1);
        let fitting = REGISTER_FILE_BYTES / (self.register_count.max(1) * widest);
        let register_len =
            fitting.clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN) / MIN_BLOCK_LEN * MIN_BLOCK_LEN;
        assert!(
            self.program.registers_start + self.register_count * register_len * widest
                <= self.program.scratch_bytes
        );
        let block_len = match (&body[..], calls().next()) {
            ([Step::Call(_)], _) if self.register_count == 0 && stores.is_empty() => {
                usize::MAX / 2 + 1
            }
            // One burst, or more if starting the steps would otherwise take longer than moving the data.
            (_, None)
                if self.facts.is_large && self.facts.layouts.contains(&Layout::Contiguous) =>
            {
                let starts = body.len() + walk_count * (STARTS_PER_WALK - 1);
                (starts * BYTES_PER_START / self.program.traffic)
                    .max(BURST_BYTES / widest)
                    .max(MIN_BLOCK_LEN)
                    .next_power_of_two()
                    .min(register_len)
            }
            _ => register_len,
        };
        Some(Steps {
            code: match self.draft.filter(|_| calls().chain(&accumulation).next().is_some()) {
                Some(draft) => Some(draft.finish()?),
                None => None,
            },
            register_bytes: register_len * widest,
            block_len,
            walks: walk_count > 0 || stores.iter().any(|store| store.layout != Layout::Contiguous),
            follows_lines: calls().any(|call| call.follows_lines),
            is_lent: self.stages.results.iter().map(Option::is_none).collect(),
            spreads,
            accumulation,
            body,
            stores,
        })
    }

    fn new_register(&mut self) -> usize {
        self.register_count += 1;
        self.register_count - 1
    }

    /// Gives a value its place: where it is wanted in the end, if it can go there at once.
    fn place(&mut self, id: ValueId) -> Place {
        let is_applied = matches!(self.program.kernel[id].definition, Definition::Apply { .. });
        let output = || {
            let stores = self.stages.block_stores().into_iter();
            let mut own =
                stores.filter(|store| store.value == id && store.layout == Layout::Contiguous);
            own.next().filter(|_| is_applied && self.facts.writing == Writing::Direct)
        };
        let place = match (self.stages.results.iter().position(|&own| own == Some(id)), output()) {
            (Some(result), _) => Place::Result(result),
            (None, Some(store)) => Place::Output(store.index),
            // A given value is read again only if it has changed.
            _ if self.program.given.contains(&id) => return Place::Register(self.new_register()),
            _ => Place::Register(self.free_registers.pop().unwrap_or_else(|| self.new_register())),
        };
        *self.places[id].insert(place)
    }

    fn compute(&mut self, id: ValueId) -> Step {
        let CpuProgram { kernel, given, isa, .. } = self.program;
        let regular = self.stages.layout(id).filter(|&layout| layout != Layout::Irregular);
        let action = if let Some(index) = given.iter().position(|&own| own == id) {
            Action::Given(index)
        } else if let Some((access, layout)) = kernel[id].definition.access().zip(regular) {
            Action::Load { access, layout }
        } else if let Some(run) = loop_of(kernel, id, *isa) {
            let operands = self.stages.operands(id);
            Action::Apply {
                run,
                operands: [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)]),
            }
        } else {
            Action::Interpret
        };
        Step::Compute { id, size: kernel[id].dtype.size(), action, place: self.place(id) }
    }

    /// Copies the results that are not in their buffers yet. A loaded value that is stored is copied
    /// too, since it may point into an input that an earlier store overwrites.
    fn copy_what_is_left(&mut self, body: &mut Vec<Step>) {
        let CpuProgram { kernel, isa, .. } = self.program;
        for (result, &id) in self.stages.results.iter().enumerate() {
            if let Some(id) = id
                && self.places[id] != Some(Place::Result(result))
            {
                body.push(Step::SetAside { id, size: kernel[id].dtype.size(), result });
            }
        }
        let is_loaded = |id: &ValueId| matches!(kernel[*id].definition, Definition::Load { .. });
        let stored = BTreeSet::from_iter(
            self.stages.block_stores().iter().map(|store| store.value).filter(is_loaded),
        );
        for id in stored.into_iter().filter(|_| self.facts.writing == Writing::AfterAllLoads) {
            if !self.stages.is_uniform(id) {
                let (dtype, place) = (kernel[id].dtype, Place::Register(self.new_register()));
                let action =
                    Action::Apply { run: elementwise::copy(*isa, dtype), operands: [id; 3] };
                body.push(Step::Compute { id, size: dtype.size(), action, place });
            }
        }
    }

    /// `None` unless one routine does all the stages.
    fn accumulation(&mut self, sum: ValueId, stages: &[Stage]) -> Option<Call> {
        let (_, dtype) = self.program.kernel.reduction(sum);
        let mut routine = match stages {
            _ if self.draft.is_none() => return None,
            [] => self.routine_for(&[]),
            [Stage::Routine { values, size, .. }] if *size == dtype.size() => {
                self.routine_for(values)
            }
            _ => return None,
        };
        let operands = Vec::from_iter(
            self.stages.operands(sum).into_iter().map(|id| self.vector(&mut routine, id)),
        );
        routine.body.accumulate(dtype, &operands);
        routine.operands.push(Operand::States);
        Some(self.emit(routine, dtype.size()))
    }

    /// A routine that computes these values, and does nothing with them yet.
    fn routine_for(&self, values: &[ValueId]) -> RoutineDraft {
        let kernel = &self.program.kernel;
        let mut routine = RoutineDraft::default();
        for &id in values {
            let operands = self.stages.operands(id);
            let vectors =
                Vec::from_iter(operands.iter().map(|&own| self.vector(&mut routine, own)));
            let op_of = |id: ValueId| match kernel[id].definition {
                Definition::Apply { op, .. } => op,
                _ => unreachable!("a routine has only operations"),
            };
            let vector = match op_of(id) {
                Op::Select => {
                    let comparison = op_of(kernel.operands(id)[0]);
                    routine.body.select(comparison, kernel[operands[0]].dtype, &vectors)
                }
                op => routine.body.apply(op, kernel[id].dtype, &vectors).expect("it is supported"),
            };
            routine.vectors.insert(id, vector);
        }
        routine
    }

    /// The routine of the stage with this `number`.
    fn call(&mut self, number: usize, values: &[ValueId], size: usize, is_last: bool) -> Call {
        let (mut routine, mut written) = (self.routine_for(values), Vec::new());
        for &id in values {
            if self.last_read[id] > number {
                written.push((
                    Operand::Computed { id, place: self.place(id) },
                    routine.vectors[&id],
                    false,
                ));
            }
        }
        for (index, id, layout) in self.stages.live_stores().into_iter().filter(|_| is_last) {
            routine.follows_lines |= layout != Layout::Contiguous;
            written.push((
                Operand::Store(index),
                self.vector(&mut routine, id),
                self.facts.streams[index],
            ));
        }
        for (operand, vector, streams) in written {
            routine.body.store(routine.operands.len(), vector, streams);
            routine.operands.push(operand);
        }
        self.emit(routine, size)
    }

    fn emit(&mut self, routine: RoutineDraft, size: usize) -> Call {
        let RoutineDraft { body, operands, follows_lines, .. } = routine;
        let draft = self.draft.as_mut().expect("only then are there routines");
        let (routine, frame_bytes) = draft.add(&body, operands.len());
        assert!(self.program.frame_start + frame_bytes <= self.program.registers_start);
        Call { routine, size, operands, follows_lines }
    }

    /// The vector of a value, which is loaded if the routine lacks it.
    fn vector(&self, routine: &mut RoutineDraft, id: ValueId) -> InstructionId {
        if let Some(&vector) = routine.vectors.get(&id) {
            return vector;
        }
        let CpuProgram { kernel, given, .. } = self.program;
        let (size, layout) = (kernel[id].dtype.size(), self.stages.layout(id));
        let in_cache = Source::Runs { prefetches: false };
        let (operand, source) = match layout.filter(|_| self.stages.is_read_in_place(id)) {
            _ if self.stages.is_uniform(id) => (Operand::Uniform(id), Source::Uniform(size)),
            None => (Operand::Block(id), in_cache),
            Some(layout) => {
                routine.follows_lines |= layout != Layout::Contiguous;
                let or_spread =
                    |source| if layout == Layout::Spread { Source::Spread(size) } else { source };
                match (given.iter().position(|&own| own == id), kernel[id].definition.access()) {
                    (Some(index), _) => (Operand::Given(index), or_spread(in_cache)),
                    (_, Some(access)) if layout == Layout::Repeated => {
                        (Operand::Repeated { id, access }, in_cache)
                    }
                    (_, access) => (
                        Operand::Load { id, access: access.expect("it is a load") },
                        or_spread(Source::Runs { prefetches: self.facts.is_large }),
                    ),
                }
            }
        };
        let vector = routine.body.load(routine.operands.len(), source);
        routine.operands.push(operand);
        *routine.vectors.entry(id).or_insert(vector)
    }
}

#[derive(Default)]
struct RoutineDraft {
    body: Body,
    operands: Vec<Operand>,
    vectors: HashMap<ValueId, InstructionId>,
    follows_lines: bool,
}
