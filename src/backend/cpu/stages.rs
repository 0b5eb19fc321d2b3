//! Decides which of a program's values a launch needs, and which of them routines compute.

use smallvec::SmallVec;

use super::jit;
use super::lines::Layout;
use super::program::{CpuProgram, Facts};
use super::run::Writing;
use super::steps::LiveStore;
use crate::ir::{Definition, IdVec, Op, ValueId};

pub enum Stage {
    /// One value, from a precompiled loop or the interpreter.
    Loop(ValueId),
    /// Values whose elements have one size. The last stage may do all the stores too.
    Routine { values: Vec<ValueId>, size: usize, is_last: bool },
}

pub struct Stages<'a> {
    pub program: &'a CpuProgram,
    pub facts: &'a Facts,
    pub list: Vec<Stage>,
    /// The value that stands for each of the program's results, or `None` for one that is lent.
    pub results: Vec<Option<ValueId>>,
    /// The value that stands for each: itself, or the side that a choice has taken.
    chosen: IdVec<ValueId, ValueId>,
    layouts: IdVec<ValueId, Option<Layout>>,
    has_routines: bool,
    /// Whether a routine does the stores.
    stores_in_routine: bool,
    /// Whether anything but a routine reads each value, and so needs a block of it side by side.
    needs_block: IdVec<ValueId, bool>,
}

impl<'a> Stages<'a> {
    pub fn of(program: &'a CpuProgram, facts: &'a Facts, has_routines: bool) -> Self {
        let CpuProgram { kernel, given, loads, choices, .. } = program;
        let mut chosen = IdVec::<ValueId, _>::from_iter(kernel.values().map(|(id, _)| id));
        for (&id, &mask) in choices.iter().zip(&facts.masks) {
            chosen[id] = chosen[kernel.operands(id)[if mask { 1 } else { 2 }]];
        }
        let mut layouts = IdVec::<ValueId, _>::from_iter(kernel.values().map(|_| None));
        for (&id, &layout) in given.iter().chain(loads).zip(&facts.layouts) {
            layouts[id] = Some(layout);
        }
        let is_lent =
            |id| program.lends && loads.contains(&id) && layouts[id] == Some(Layout::Contiguous);
        let mut stages = Self {
            program,
            facts,
            list: Vec::new(),
            results: program
                .results
                .iter()
                .map(|&id| (!is_lent(id)).then_some(chosen[id]))
                .collect(),
            chosen,
            layouts,
            has_routines,
            stores_in_routine: false,
            needs_block: kernel.values().map(|_| false).collect(),
        };
        let stored_size = stages.size_for_routine_to_store();
        stages.stores_in_routine = stored_size.is_some();
        let needed = stages.find_needed();
        needed.into_iter().for_each(|id| stages.add(id));
        match (stored_size, stages.list.last_mut()) {
            (Some(own), Some(Stage::Routine { size, is_last, .. })) if own == *size => {
                *is_last = true
            }
            (Some(size), _) => {
                stages.list.push(Stage::Routine { values: Vec::new(), size, is_last: true })
            }
            _ => {}
        }
        stages
    }

    pub fn layout(&self, id: ValueId) -> Option<Layout> {
        self.layouts[id]
    }

    pub fn is_uniform(&self, id: ValueId) -> bool {
        self.program.is_uniform[id.index()] || self.layouts[id] == Some(Layout::Absent)
    }

    /// Whether a uniform value must fill a register.
    pub fn fills_register(&self, id: ValueId) -> bool {
        self.is_uniform(id) && self.needs_block[id]
    }

    /// Whether routines read a load or a given value where it lies, so that it needs no stage.
    pub fn is_read_in_place(&self, id: ValueId) -> bool {
        use Layout::{Contiguous, Repeated, Runs, Spread, Strided};
        !self.needs_block[id]
            && matches!(self.layouts[id], Some(Contiguous | Runs | Spread | Repeated | Strided(_)))
    }

    /// What a value reads. A routine's selection reads the operands of its comparison in place of a mask.
    pub fn operands(&self, id: ValueId) -> SmallVec<[ValueId; 4]> {
        let kernel = &self.program.kernel;
        let mut operands = match self.layouts[id] {
            Some(Layout::Irregular) if !self.program.given.contains(&id) => kernel.operands(id),
            Some(_) => SmallVec::new(),
            None => kernel.operands(id),
        };
        if self.is_in_routine(id)
            && matches!(kernel[id].definition, Definition::Apply { op: Op::Select, .. })
        {
            let mask = operands.remove(0);
            operands.insert_from_slice(0, &kernel.operands(mask));
        }
        operands.into_iter().map(|operand| self.chosen[operand]).collect()
    }

    pub fn read_by(&self, stage: &Stage) -> Vec<ValueId> {
        match *stage {
            Stage::Loop(id) => self.operands(id).into_vec(),
            Stage::Routine { ref values, is_last, .. } => {
                let stored =
                    self.live_stores().into_iter().filter(|_| is_last).map(|store| store.value);
                values.iter().flat_map(|&id| self.operands(id)).chain(stored).collect()
            }
        }
    }

    /// The values whose blocks are still wanted after the last stage.
    pub fn read_at_the_end(&self) -> Vec<ValueId> {
        let mut all = Vec::from_iter(self.results.iter().flatten().copied());
        for LiveStore { index, value, layout } in self.block_stores() {
            all.push(value);
            if layout == Layout::Irregular {
                let store = self.program.stores[index];
                all.extend(
                    store.guard.iter().chain(self.program.kernel.accesses[store.access].terms()),
                );
            }
        }
        all
    }

    pub fn live_stores(&self) -> Vec<LiveStore> {
        let (stores, layouts) = (&self.program.stores, &self.facts.layouts);
        let all = stores.iter().zip(&layouts[layouts.len() - stores.len()..]).enumerate();
        all.map(|(index, (store, &layout))| LiveStore {
            index,
            value: self.chosen[store.value],
            layout,
        })
        .filter(|store| store.layout != Layout::Absent)
        .collect()
    }

    /// The stores that follow the last stage.
    pub fn block_stores(&self) -> Vec<LiveStore> {
        if self.stores_in_routine { Vec::new() } else { self.live_stores() }
    }

    fn is_in_routine(&self, id: ValueId) -> bool {
        let (kernel, dtype) = (&self.program.kernel, self.program.kernel[id].dtype);
        let Definition::Apply { op, ref operands } = kernel[id].definition else { return false };
        let fits = |&operand: &ValueId| {
            // One real number serves both lanes of a complex one, but a vector of them would not.
            kernel[operand].dtype == dtype || self.is_uniform(self.chosen[operand])
        };
        let compares = |mask: ValueId| {
            matches!(kernel[mask].definition, Definition::Apply { op, ref operands }
                if self.program.body.contains(&mask) && jit::fuses_comparison(op, kernel[operands[0]].dtype, dtype.size()))
        };
        self.has_routines
            && self.layouts[id].is_none()
            && match op {
                Op::Select => compares(operands[0]),
                _ => jit::supports(op, dtype) && operands.iter().all(fits),
            }
    }

    /// The size of the stored elements, if a routine can store them all, and gains by that.
    fn size_for_routine_to_store(&self) -> Option<usize> {
        let (kernel, stores) = (&self.program.kernel, self.live_stores());
        let size = kernel[stores.first()?.value].dtype.size();
        let suits = |&LiveStore { value: id, layout, .. }: &LiveStore| {
            kernel[id].dtype.size() == size && matches!(layout, Layout::Contiguous | Layout::Runs)
        };
        let is_written_by_its_loop = |&LiveStore { value: id, layout, .. }: &LiveStore| {
            (self.facts.writing, layout) == (Writing::Direct, Layout::Contiguous)
                && matches!(kernel[id].definition, Definition::Apply { .. })
                && !self.is_in_routine(id)
                && !self.is_uniform(id)
        };
        let gains = !stores.iter().all(is_written_by_its_loop);
        (self.has_routines && size >= 4 && stores.iter().all(suits) && gains).then_some(size)
    }

    /// The values that the results, the stores and the checks of indices need, operands first.
    fn find_needed(&mut self) -> Vec<ValueId> {
        let CpuProgram { kernel, given, body, .. } = self.program;
        let mut is_needed = IdVec::<ValueId, _>::from_iter(
            kernel.values().map(|(_, value)| matches!(value.definition, Definition::Lookup { .. })),
        );
        self.live_stores().into_iter().for_each(|store| is_needed[store.value] = true);
        for id in self.read_at_the_end() {
            (is_needed[id], self.needs_block[id]) = (true, true);
        }
        let mut needed = Vec::new();
        for &id in given.iter().chain(body).rev() {
            if is_needed[id] && !self.is_uniform(id) {
                let is_loop = !self.is_in_routine(id);
                for operand in self.operands(id) {
                    is_needed[operand] = true;
                    self.needs_block[operand] |= is_loop;
                }
                needed.push(id);
            }
        }
        needed.reverse();
        needed
    }

    /// Adds a value to the last routine, or before it if that keeps the routine whole.
    fn add(&mut self, id: ValueId) {
        if self.is_read_in_place(id) {
            return;
        }
        let (own_size, operands) = (self.program.kernel[id].dtype.size(), self.operands(id));
        let is_in_routine = self.is_in_routine(id);
        let new = match is_in_routine {
            true => Stage::Routine { values: vec![id], size: own_size, is_last: false },
            false => Stage::Loop(id),
        };
        match self.list.last_mut() {
            Some(Stage::Routine { values, size, .. }) if is_in_routine && *size == own_size => {
                values.push(id)
            }
            Some(Stage::Routine { values, .. })
                if !is_in_routine && !operands.iter().any(|own| values.contains(own)) =>
            {
                self.list.insert(self.list.len() - 1, new);
            }
            _ => self.list.push(new),
        }
    }
}
