//! Translates a program into steps, for launches with certain facts.
//!
//! Cheap operations that follow each other become one routine, where the processor has the instructions.
//! The rest are precompiled loops. A value that passes between steps has a *register*, which is a scratch
//! buffer for one block.

use std::collections::BTreeSet;

use ndexpr_simd::elementwise;

use super::jit::Draft;
use super::lines::Layout;
use super::program::{CpuProgram, Facts, loop_of};
use super::routine::RoutineBuilder;
use super::run::Writing;
use super::stages::{Stage, Stages};
use super::steps::*;
use crate::ir::{Definition, IdVec, ValueId};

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
        let (CpuProgram { kernel, isa, .. }, mut fills) = (self.program, Vec::new());
        for (id, value) in kernel.values() {
            if self.stages.fills_register(id) {
                fills.push((id, self.new_register(), elementwise::spread_first(*isa, value.dtype)));
            }
        }
        let list = std::mem::take(&mut self.stages.list);
        let mut body =
            Vec::from_iter(list.iter().enumerate().map(|(number, stage)| self.step(number, stage)));
        self.copy_what_is_left(&mut body);
        let accumulation = self.program.sum.and_then(|sum| self.accumulation(sum, &list));

        let (stores, widest) = (self.stages.block_stores(), self.program.widest);
        let fitting = REGISTER_FILE_BYTES / (self.register_count.max(1) * widest);
        let register_len =
            fitting.clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN) / MIN_BLOCK_LEN * MIN_BLOCK_LEN;
        let register_bytes = register_len * widest;
        assert!(
            self.program.registers_start + self.register_count * register_bytes
                <= self.program.scratch_bytes
        );
        let calls = || body.iter().filter_map(Step::as_call);
        Some(Steps {
            block_len: match body[..] {
                [Step::Call(_)] if self.register_count == 0 && stores.is_empty() => ANY_BLOCK_LEN,
                _ => self.burst_len(&body).unwrap_or(register_len).min(register_len),
            },
            code: match self.draft.filter(|_| calls().chain(&accumulation).next().is_some()) {
                Some(draft) => Some(draft.finish()?),
                None => None,
            },
            register_bytes,
            walks: body.iter().any(Step::walks)
                || stores.iter().any(|store| store.layout != Layout::Contiguous),
            follows_lines: calls().any(|call| call.follows_lines),
            is_lent: self.stages.results.iter().map(Option::is_none).collect(),
            fills,
            accumulation,
            body,
            stores,
        })
    }

    fn step(&mut self, number: usize, stage: &Stage) -> Step {
        let step = match *stage {
            Stage::Loop(id) => self.compute(id),
            Stage::Routine { ref values, size, is_last } => {
                Step::Call(self.call(number, values, size, is_last))
            }
        };
        // Operands are freed after the results have their places, so no step writes what it reads.
        for id in self.stages.read_by(stage) {
            if let Some(Place::Register(register)) = self.places[id]
                && self.last_read[id] == number
            {
                self.places[id] = None;
                self.free_registers.push(register);
            }
        }
        step
    }

    /// The block length for loops that prefetch: one burst, or more if starting the steps would otherwise
    /// take longer than moving the data. `None` if there are routines, which prefetch as they go.
    fn burst_len(&self, body: &[Step]) -> Option<usize> {
        let prefetches = self.facts.is_large && self.facts.layouts.contains(&Layout::Contiguous);
        let starts: usize =
            body.iter().map(|step| if step.walks() { STARTS_PER_WALK } else { 1 }).sum();
        let len = (starts * BYTES_PER_START / self.program.traffic)
            .max(BURST_BYTES / self.program.widest);
        (prefetches && body.iter().all(|step| step.as_call().is_none()))
            .then(|| len.max(MIN_BLOCK_LEN).next_power_of_two())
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
            // A given value keeps its register to itself, so that it is filled again only when it changes.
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
        let values = match stages {
            _ if self.draft.is_none() => return None,
            [] => &[][..],
            [Stage::Routine { values, size, .. }] if *size == dtype.size() => values,
            _ => return None,
        };
        let (mut routine, operands) =
            (RoutineBuilder::new(&self.stages, values), self.stages.operands(sum));
        let vectors =
            Vec::from_iter(operands.into_iter().map(|id| routine.vector(&self.stages, id)));
        routine.body.accumulate(dtype, &vectors);
        routine.operands.push(Operand::States);
        Some(self.emit(routine, dtype.size()))
    }

    /// The routine of the stage with this `number`.
    fn call(&mut self, number: usize, values: &[ValueId], size: usize, is_last: bool) -> Call {
        let mut routine = RoutineBuilder::new(&self.stages, values);
        let stores = if is_last { self.stages.live_stores() } else { Vec::new() };
        let stored =
            Vec::from_iter(stores.iter().map(|store| routine.vector(&self.stages, store.value)));
        for &id in values {
            if self.last_read[id] > number {
                let vector = routine.vector(&self.stages, id);
                routine.store(Operand::Computed { id, place: self.place(id) }, vector, false);
            }
        }
        for (LiveStore { index, layout, .. }, vector) in stores.into_iter().zip(stored) {
            routine.follows_lines |= layout != Layout::Contiguous;
            routine.store(Operand::Store(index), vector, self.facts.streams[index]);
        }
        self.emit(routine, size)
    }

    fn emit(&mut self, routine: RoutineBuilder, size: usize) -> Call {
        let RoutineBuilder { body, operands, follows_lines, .. } = routine;
        let draft = self.draft.as_mut().expect("only then are there routines");
        let (routine, frame_bytes) = draft.add(&body, operands.len());
        assert!(self.program.frame_start + frame_bytes <= self.program.registers_start);
        Call { routine, size, operands, follows_lines }
    }
}
