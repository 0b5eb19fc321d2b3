//! Runs turns of a recording on one set of buffers.

use std::sync::Arc;

use super::recording::{Content, Recording};
use super::step::{Step, Work};
use crate::backend::{Argument, Handle};
use crate::device::{Buffer, Engine, Headroom};
use crate::error::Result;
use crate::exec::fault_buffer::FaultBuffer;
use crate::exec::graphs::Graph;
use crate::exec::launcher::Launcher;
use crate::ir::DType;

/// A graph of this many steps hides the gap between two graphs.
const AMPLE_STEPS: usize = 32;

/// All compiling and allocating comes before the first launch. If the driver then refuses a launch,
/// the replay can carry on from there.
pub struct Replay {
    recording: Arc<Recording>,
    launcher: Launcher,
    fault: Option<FaultBuffer>,
    /// By slot, and the block of each.
    buffers: Vec<Arc<Buffer>>,
    blocks: Vec<Handle>,
    /// Whether a turn has ended, and its results have yet to become the next one's arguments.
    has_results: bool,
    turns_left: usize,
    /// How many steps of the current turn are done.
    steps_done: usize,
    has_started: bool,
    /// What [`save`](Self::save) keeps: the buffer that was in each slot, and for each argument that
    /// turns overwrite, a copy.
    saved: Vec<Arc<Buffer>>,
    copies: Vec<(usize, Buffer)>,
}

impl Replay {
    /// Readies a replay of up to `most` turns. Each argument comes with whether it may be
    /// overwritten. One that may not is copied, if the turns would overwrite it.
    pub fn new(
        recording: &Arc<Recording>,
        arguments: &[(&Arc<Buffer>, bool)],
        most: usize,
        headroom: Headroom,
    ) -> Result<Self> {
        let device = recording.device;
        let mut launcher = Launcher::new(device, headroom);
        for (launch, dispatch) in recording.steps.iter().filter_map(Step::planned) {
            launcher.prepare(launch, dispatch)?;
        }
        let allocate = |bytes| device.allocate(DType::U8, bytes, headroom).map(Arc::new);
        let fill = |(slot, content): (usize, &Content)| match *content {
            Content::Constant(ref buffer) => Ok(Arc::clone(buffer)),
            Content::Temporary { bytes } => allocate(bytes),
            Content::Argument { bytes } => match arguments[slot] {
                // Memory from outside the pool may not be aligned for the next slot's type.
                (own, true) if !own.has_owner() => Ok(Arc::clone(own)),
                (own, _) if !recording.overwrites(slot, most) => Ok(Arc::clone(own)),
                (own, _) => {
                    let copy = allocate(bytes)?;
                    device.count(|stats| stats.bytes_copied += bytes as u64);
                    recording.copy(own, &copy, slot).map(|()| copy)
                }
            },
        };
        let buffers: Vec<_> =
            recording.slots.iter().enumerate().map(fill).collect::<Result<_>>()?;
        let fault = recording.checks_indices().then(|| FaultBuffer::new(device, headroom));
        launcher.headroom = Headroom::UseAll;
        Ok(Self {
            recording: Arc::clone(recording),
            launcher,
            fault: fault.transpose()?,
            blocks: buffers.iter().map(|buffer| buffer.block).collect(),
            buffers,
            has_results: false,
            turns_left: 0,
            steps_done: 0,
            has_started: false,
            saved: Vec::new(),
            copies: Vec::new(),
        })
    }

    /// Enqueues so many more turns, after any that an error has left over.
    pub fn run(&mut self, turns: usize) -> Result<()> {
        self.turns_left += turns;
        self.recording.graphs.count_uses(turns);
        while self.turns_left > 0 {
            self.rotate();
            if self.steps_done > 0 || !self.run_graphs()? {
                self.run_turn(|_, _| Ok(()))?;
            }
        }
        self.recording.device.catch_up(&[], &self.blocks)
    }

    /// Adds turns for the next [`run`](Self::run) to enqueue.
    pub fn put_off(&mut self, turns: usize) {
        self.turns_left += turns;
    }

    /// Runs one turn, and waits after each step that checks indices. A bad one ends the replay.
    pub fn run_checking(&mut self) -> Result<()> {
        self.turns_left += 1;
        self.rotate();
        self.run_turn(|step, fault| match fault.filter(|_| step.checks_indices()) {
            Some(fault) => {
                fault.read()?.map_or(Ok(()), |(tag, bits)| Err(step.bad_index(tag, bits)))
            }
            None => Ok(()),
        })
    }

    /// Whether any turn has found a bad index. If one could have, this waits.
    pub fn has_bad_index(&self) -> Result<bool> {
        self.fault.as_ref().map_or(Ok(false), |fault| Ok(fault.read()?.is_some()))
    }

    /// Whether any launch may have been enqueued.
    pub fn has_started(&self) -> bool {
        self.has_started
    }

    /// The buffer of the last turn's result at this index.
    pub fn result(&self, index: usize) -> &Arc<Buffer> {
        assert!(self.has_results);
        &self.buffers[self.recording.results[index]]
    }

    /// Waits for the last turn's result at this index, which is one `i64`.
    pub fn read(&self, index: usize) -> Result<i64> {
        let (device, mut bytes) = (self.recording.device, [0; size_of::<i64>()]);
        assert_eq!(self.recording.slots[self.recording.results[index]].bytes(), bytes.len());
        device.catch_up(&[self.result(index).block], &[])?;
        // SAFETY: the buffer and `bytes` have the same size.
        unsafe {
            device.backend().download(self.result(index).block, 0, bytes.as_mut_ptr(), bytes.len())
        }?;
        // The CPU has ended a turn when `run` returns.
        device.count(|stats| stats.waits += u64::from(matches!(device.engine(), Engine::Gpu(..))));
        Ok(i64::from_le_bytes(bytes))
    }

    /// Keeps a copy of the next turn's arguments. Returns `false` if there is no memory for that.
    pub fn save(&mut self) -> Result<bool> {
        self.rotate();
        let (recording, count) = (&self.recording, self.recording.results.len());
        if self.copies.is_empty() {
            let allocate = |slot: usize| {
                let bytes = recording.slots[slot].bytes();
                Some((slot, recording.device.allocate(DType::U8, bytes, Headroom::Keep).ok()?))
            };
            let overwritten = (0..count).filter(|&slot| recording.overwrites(slot, usize::MAX));
            let Some(copies) = overwritten.map(allocate).collect() else { return Ok(false) };
            self.copies = copies;
        }
        self.saved.clone_from(&self.buffers);
        for (slot, copy) in &self.copies {
            recording.copy(&self.buffers[*slot], copy, *slot)?;
        }
        Ok(true)
    }

    /// Undoes the turns since the last [`save`](Self::save).
    pub fn restore(&mut self) -> Result<()> {
        (self.buffers, self.has_results) = (std::mem::take(&mut self.saved), false);
        self.blocks = self.buffers.iter().map(|buffer| buffer.block).collect();
        let mut copies = self.copies.iter();
        copies.try_for_each(|(slot, copy)| self.recording.copy(copy, &self.buffers[*slot], *slot))
    }

    /// Makes the last turn's results the next one's arguments.
    fn rotate(&mut self) {
        if std::mem::take(&mut self.has_results) {
            self.recording.rotate(&mut self.buffers);
            self.recording.rotate(&mut self.blocks);
        }
    }

    /// Notes that a turn has been enqueued.
    fn end_turn(&mut self) {
        (self.steps_done, self.has_results) = (0, true);
        self.turns_left -= 1;
    }

    /// Enqueues some of the turns that are left as graphs. Returns `false` if that would not pay, or
    /// the driver refuses.
    fn run_graphs(&mut self) -> Result<bool> {
        if self.recording.prefers_wavefronts {
            return Ok(false);
        }
        let (steps, period) = (self.recording.steps.len(), self.recording.period());
        let many = AMPLE_STEPS.div_ceil(steps.max(1)).checked_next_multiple_of(period);
        let pays =
            |&turns: &usize| turns <= self.turns_left && self.recording.graphs.pays(steps, turns);
        let turns = many.into_iter().chain([1]).find(pays);
        let Some(mut graph) = turns.and_then(|turns| self.graph_of(turns)) else {
            return Ok(false);
        };
        // After a whole period, each buffer is back where the graph expects it.
        for _ in
            0..if graph.times.is_multiple_of(period) { self.turns_left / graph.times } else { 1 }
        {
            // SAFETY: as in `run_turn`, since its launches have this replay's blocks.
            unsafe { graph.launch(self.recording.device) }?;
            self.has_started = true;
            for _ in 0..graph.times {
                self.rotate();
                self.end_turn();
            }
        }
        self.recording.graphs.put_back(graph);
        Ok(true)
    }

    /// A graph of the next turns.
    fn graph_of(&mut self, turns: usize) -> Option<Graph> {
        let (recording, fault) = (&self.recording, self.fault.as_ref().map(FaultBuffer::block));
        self.launcher.reserve_for(recording.steps.iter().filter_map(Step::planned)).ok()?;
        let arguments = self.blocks.iter().copied().chain(fault).chain(self.launcher.scratch());
        recording.graphs.take(
            recording.device,
            turns,
            arguments.map(Argument::from).collect(),
            |graph| {
                let (mut blocks, mut launches) = (self.blocks.clone(), 0);
                for _ in 0..turns {
                    for step in &recording.steps {
                        let bindings = step.bind(&blocks, fault);
                        // SAFETY: as in `run_turn`, and the recording drops its graphs before its steps.
                        launches += unsafe {
                            match &step.work {
                                Work::Planned(planned) => {
                                    self.launcher.give(graph, planned.launch(), bindings)
                                }
                                Work::Opaque(kernel) => kernel
                                    .launch(&bindings, Some(graph))
                                    .map(|()| kernel.launches()),
                            }
                        }?;
                    }
                    recording.rotate(&mut blocks);
                }
                Ok(launches)
            },
        )
    }

    /// Enqueues the rest of the current turn, a launch at a time.
    fn run_turn(
        &mut self,
        mut after_each: impl FnMut(&Step, Option<&FaultBuffer>) -> Result<()>,
    ) -> Result<()> {
        let fault = self.fault.as_ref();
        for step in &self.recording.steps[self.steps_done..] {
            let mut bindings = step.bind(&self.blocks, fault.map(FaultBuffer::block));
            // SAFETY: each slot has a buffer as large as any that was recorded there, and those that
            // steps write to are this replay's alone.
            unsafe {
                match &step.work {
                    Work::Planned(planned) => {
                        let (launch, _) = planned.launch();
                        (self.launcher.submit(&planned.ready, planned.index, &mut bindings))
                            .inspect_err(|_| self.has_started |= self.launcher.has_stored(launch))?
                    }
                    Work::Opaque(kernel) => kernel.enqueue(self.recording.device, &bindings)?,
                }
            }
            (self.steps_done, self.has_started) = (self.steps_done + 1, true);
            after_each(step, fault)?;
        }
        self.end_turn();
        Ok(())
    }
}

impl Recording {
    /// Copies the contents of a slot between two buffers that fit it. `to` is the replay's alone.
    fn copy(&self, from: &Buffer, to: &Buffer, slot: usize) -> Result<()> {
        self.device.catch_up(&[from.block], &[to.block])?;
        match self.slots[slot].bytes() {
            0 => Ok(()),
            // SAFETY: as above.
            bytes => unsafe { self.device.backend().copy(from.block, to.block, bytes) },
        }
    }
}
