//! Gives each vector of a routine a register. When they run out, it gives up a broadcast, which can be
//! loaded again, or else spills the vector that is needed last.

use std::collections::VecDeque;

use arrayvec::ArrayVec;

use super::lower::{Body, InstructionId};
use crate::ir::IdVec;

pub enum Assignment {
    /// An instruction without a result ignores `to`.
    Run {
        id: InstructionId,
        to: usize,
        operands: ArrayVec<usize, 4>,
    },
    Spill {
        from: usize,
        slot: usize,
    },
    Reload {
        to: usize,
        slot: usize,
    },
}

#[derive(Default)]
pub struct Allocation {
    pub assignments: Vec<Assignment>,
    pub spill_slots: usize,
}

struct Allocator<'a> {
    body: &'a Body,
    /// The readers of each vector that are still to come.
    readers: IdVec<InstructionId, VecDeque<InstructionId>>,
    registers: Vec<Option<InstructionId>>,
    slots: Vec<Option<InstructionId>>,
    assignments: Vec<Assignment>,
}

/// `None` if so many `registers` are too few for a single instruction.
pub fn allocate(body: &Body, registers: usize) -> Option<Allocation> {
    let mut readers =
        IdVec::<InstructionId, _>::from_iter(body.instructions.iter().map(|_| VecDeque::new()));
    for (id, instruction) in body.instructions.entries() {
        instruction.operands().iter().for_each(|&operand| readers[operand].push_back(id));
    }
    let mut allocator = Allocator {
        body,
        readers,
        registers: vec![None; registers],
        slots: Vec::new(),
        assignments: Vec::new(),
    };
    for (id, _) in body.instructions.entries().filter(|(_, own)| !own.is_broadcast()) {
        allocator.run(id)?;
    }
    Some(Allocation { assignments: allocator.assignments, spill_slots: allocator.slots.len() })
}

impl Allocator<'_> {
    fn run(&mut self, id: InstructionId) -> Option<usize> {
        let own = self.body.instructions[id].operands();
        let operands =
            own.iter().map(|&operand| self.fetch(operand, own)).collect::<Option<_>>()?;
        own.iter().for_each(|&operand| _ = self.readers[operand].pop_front());
        for place in self.registers.iter_mut().chain(&mut self.slots) {
            place.take_if(|held| self.readers[*held].is_empty());
        }
        let to = if self.body.instructions[id].has_result() { self.claim(id, &[])? } else { 0 };
        self.assignments.push(Assignment::Run { id, to, operands });
        Some(to)
    }

    /// The register of a vector, which is loaded if need be. The vectors in `kept` stay where they are.
    fn fetch(&mut self, id: InstructionId, kept: &[InstructionId]) -> Option<usize> {
        let find = |places: &[_]| places.iter().position(|&own| own == Some(id));
        if let Some(register) = find(&self.registers) {
            return Some(register);
        }
        let to = self.claim(id, kept)?;
        self.assignments.push(match find(&self.slots) {
            Some(slot) => Assignment::Reload { to, slot },
            None => Assignment::Run { id, to, operands: ArrayVec::new() },
        });
        Some(to)
    }

    fn claim(&mut self, id: InstructionId, kept: &[InstructionId]) -> Option<usize> {
        let is_broadcast = |own: InstructionId| self.body.instructions[own].is_broadcast();
        let candidates = self.registers.iter().enumerate().rev();
        let (register, &former) = candidates
            .filter(|(_, own)| own.is_none_or(|own| !kept.contains(&own)))
            .max_by_key(|(_, own)| {
                (own.is_none(), own.map(|own| (is_broadcast(own), self.readers[own].front())))
            })?;
        if former.is_some_and(|own| !is_broadcast(own)) && !self.slots.contains(&former) {
            let slot = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
            self.slots.resize(self.slots.len().max(slot + 1), None);
            self.slots[slot] = former;
            self.assignments.push(Assignment::Spill { from: register, slot });
        }
        self.registers[register] = Some(id);
        Some(register)
    }
}
