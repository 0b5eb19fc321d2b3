//! Puts the groups in the order in which they run, and finds the writes that would destroy an
//! element which is still to be read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Cut;
use super::analysis::Analysis;
use super::group::{Group, Read};
use super::pushdown::Pushdown;
use super::symbolic::{Int, Real};
use super::updates::{Findings, Write};
use super::uses::GroupId;
use crate::ir::IdVec;
use crate::tree::{NodeId, NodeMap};

/// What groups wait for: that all of some other groups have run.
#[derive(Default)]
struct Event {
    groups_left: usize,
    waiting: Vec<GroupId>,
}

/// The state of a topological sort. Of the groups that are ready, the highest level runs first.
struct Sorter<'a> {
    groups: &'a IdVec<GroupId, Group>,
    events: Vec<Event>,
    /// For each group, the events that it is a part of, and how many it still waits for.
    parts: IdVec<GroupId, Vec<usize>>,
    waits: IdVec<GroupId, usize>,
    ready: BinaryHeap<(usize, Reverse<GroupId>)>,
}

impl Sorter<'_> {
    fn add(&mut self, before: &[GroupId], waiting: Vec<GroupId>) -> usize {
        let (event, waiting) =
            (self.events.len(), if before.is_empty() { vec![] } else { waiting });
        before.iter().for_each(|&group| self.parts[group].push(event));
        waiting.iter().for_each(|&group| self.waits[group] += 1);
        self.events.push(Event { groups_left: before.len(), waiting });
        event
    }

    fn release(&mut self, event: usize) {
        for group in std::mem::take(&mut self.events[event].waiting) {
            self.waits[group] -= 1;
            if self.waits[group] == 0 {
                self.ready.push((self.groups[group].level, Reverse(group)));
            }
        }
    }

    fn run_ready(&mut self, order: &mut Vec<GroupId>) {
        while let Some((_, Reverse(group))) = self.ready.pop() {
            order.push(group);
            for event in std::mem::take(&mut self.parts[group]) {
                self.events[event].groups_left -= 1;
                if self.events[event].groups_left == 0 {
                    self.release(event);
                }
            }
        }
    }
}

impl Pushdown<'_> {
    /// The groups in order. Returns `None` if it has added to `findings` instead, so that the next
    /// attempt gets further.
    pub fn sequence(&self, findings: &mut Findings) -> Option<Vec<GroupId>> {
        let (analysis, tree) = (self.analysis, self.analysis.tree);
        let mut is_sound = !self.finds_stored_bases(findings);
        let (mut producers, mut readers) = (tree.filled(Vec::new()), tree.filled(Vec::new()));
        for (id, group) in self.groups.entries() {
            group.outputs.iter().for_each(|output| producers[output.node].push(id));
            group.reads.iter().for_each(|read| readers[read.node].push(id));
        }
        let mut sorter = Sorter {
            groups: &self.groups,
            events: Vec::new(),
            parts: IdVec::filled(self.groups.len(), Vec::new()),
            waits: IdVec::filled(self.groups.len(), 0),
            ready: BinaryHeap::new(),
        };

        // A write waits for its base, and for every other reader of that base.
        let mut blocked = Vec::new();
        for write in &self.writes {
            let writers = &producers[write.updates[0]];
            let racing = self.racing_reads(write, writers);
            if !racing.is_empty() {
                is_sound = false;
                analysis.settle_race(write, racing, self.findings, findings);
            }
            let mut others = readers[write.base].clone();
            others.retain(|reader| !writers.contains(reader));
            blocked.push((write, sorter.add(&others, writers.clone())));
            sorter.add(&producers[write.base], writers.clone());
        }
        for (id, _) in tree.nodes().filter(|&(id, _)| !producers[id].is_empty()) {
            sorter.add(&producers[id], std::mem::take(&mut readers[id]));
        }

        let unblocked = self.groups.entries().filter(|&(id, _)| sorter.waits[id] == 0);
        sorter.ready = unblocked.map(|(id, group)| (group.level, Reverse(id))).collect();
        let mut order = Vec::new();
        sorter.run_ready(&mut order);
        while order.len() < self.groups.len() {
            // A reader of some base depends on the write to that base.
            let is_stuck = |&(_, event): &(_, usize)| {
                sorter.events[event].waiting.first().is_some_and(|&own| sorter.waits[own] == 1)
            };
            let stuck = blocked.iter().rposition(is_stuck).expect("only a write closes a circle");
            let (write, event) = blocked.remove(stuck);
            is_sound = false;
            analysis.settle_late_readers(write, self.findings, findings);
            sorter.release(event);
            sorter.run_ready(&mut order);
        }
        is_sound.then_some(order)
    }

    /// Notes the fused updates that would take a whole pass, because their bases are stored.
    fn finds_stored_bases(&self, findings: &mut Findings) -> bool {
        let mut has_found = false;
        for (id, _) in self.analysis.tree.nodes().filter(|&(id, _)| !self.is_in_place[id]) {
            let Some(update) = self.analysis.update(id) else { continue };
            let is_settled = findings.has_stored_base[id] || findings.is_refused[id];
            if self.is_stored[update.base] && !self.analysis.is_pinned[update.base] && !is_settled {
                (findings.has_stored_base[id], has_found) = (true, true);
            }
        }
        has_found
    }

    /// The narrowest node on the way to each load that the write itself may overtake.
    fn racing_reads(&self, write: &Write, writers: &[GroupId]) -> Vec<NodeId> {
        let races = |reader: GroupId, read: &Read| {
            writers.iter().any(|&writer| {
                let (read, written) = (read.region(), self.groups[writer].outputs[0].region());
                read.overlaps(&written) && !(reader == writer && read.is_in_step_with(&written))
            })
        };
        let mut racing = Vec::new();
        for &reader in writers {
            let reads = self.groups[reader].reads.iter().filter(|read| read.node == write.base);
            racing.extend(reads.filter(|read| races(reader, read)).map(|read| read.narrowest));
        }
        racing.sort_unstable();
        racing.dedup();
        racing
    }
}

impl Analysis<'_> {
    /// Copies what races with a write, if that is small, as the row and column of a rank-1 update
    /// are. Otherwise copies the whole source, or takes new storage for the whole array.
    fn settle_race(
        &self,
        write: &Write,
        racing: Vec<NodeId>,
        before: &Findings,
        findings: &mut Findings,
    ) {
        let &[id] = &write.updates[..] else { return split(write, findings) };
        let source = write.pieces[0].source;
        let copied = racing.iter().map(|&id| self.count(id)).sum::<Int>();
        let copied = match copied < self.count(source) {
            true => Some(racing),
            false => (self.count(source) < self.count(id) / 2).then(|| vec![source]),
        };
        set_aside(copied, Cut::Overlap, id, before, findings);
    }

    /// Stores what later work needs of the old elements, if that is smaller than the array.
    fn settle_late_readers(&self, write: &Write, before: &Findings, findings: &mut Findings) {
        let &[id] = &write.updates[..] else { return split(write, findings) };
        let mut is_later = self.above(id, |_| false);
        // A list can't be stored, so its call may need each array in it.
        self.tree.nodes().for_each(|(own, node)| is_later[own] |= node.is_in_call());
        let reaches = self.above(write.base, |own| is_later[own] || !self.is_needed[own]);
        let mut is_read_later: NodeMap<bool> = self.results.iter().map(Option::is_some).collect();
        for (_, node) in
            self.tree.nodes().filter(|&(own, _)| is_later[own] && own != id && self.is_needed[own])
        {
            node.operands().iter().for_each(|&operand| is_read_later[operand] = true);
        }
        let price = |own| if self.is_result(own) { Real::ZERO } else { self.bytes(own) };
        let cut = self.narrowest_cut(write.base, &reaches, |own| is_read_later[own], price);
        set_aside(
            cut.filter(|_| !is_read_later[write.base]),
            Cut::BeforeWrite,
            id,
            before,
            findings,
        );
    }
}

fn split(write: &Write, findings: &mut Findings) {
    write.updates.iter().for_each(|&id| findings.is_alone[id] = true);
}

/// Sets these nodes aside. If there are none that aren't already, the update can't run in place.
fn set_aside(
    nodes: Option<Vec<NodeId>>,
    cut: Cut,
    update: NodeId,
    before: &Findings,
    findings: &mut Findings,
) {
    let mut nodes = nodes.unwrap_or_default();
    nodes.retain(|&id| before.set_aside[id].is_none());
    findings.is_refused[update] |= nodes.is_empty();
    nodes.into_iter().for_each(|id| findings.set_aside[id] = Some(cut));
}
