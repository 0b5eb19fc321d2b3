//! Finds the tasks that must run together on each block of a table's rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;

use super::super::draft::DraftSizes;
use super::super::planner::Planner;
use super::super::symbolic::{Int, Real};
use super::super::{BufferRef, CallLaunch, Launch, Task};
use super::rows::{RowAxes, Transfer};
use crate::tree::NodeId;

/// The tasks that use a table, and those that must run between them. No row of theirs needs another.
pub struct Chain {
    pub rows: usize,
    /// The elements of the table.
    pub count: Int,
    /// By their places among the plan's tasks.
    pub members: BTreeMap<usize, Member>,
    /// The other tasks among them that must wait for the last block.
    pub followers: HashSet<usize>,
    /// Each buffer that the members use.
    usages: BTreeMap<BufferRef, Usage>,
    /// 1, the [periods](RowAxes::periods) of all the launches, and `rows`. Each divides the next.
    pub periods: Vec<usize>,
    /// What every block reads again, such as the other operand of a matmul.
    pub shared_bytes: Real,
    /// The time of all its matmuls' sums.
    pub matmul_time: Real,
}

pub enum Member {
    Launch(Box<Launch<DraftSizes>>, RowAxes),
    Call(CallLaunch),
}

#[derive(Clone, Copy, Default)]
struct Usage {
    /// The elements of a row, if all the members keep to their own rows of the buffer.
    inner: Option<Int>,
    transfers: usize,
    is_stored: bool,
    /// Whether each block gets a buffer of its own in its place.
    is_owned: bool,
}

struct Search<'a> {
    planner: &'a Planner<'a>,
    tasks: Vec<Task<'a, DraftSizes>>,
    /// The buffers of the plan's results.
    results: HashSet<BufferRef>,
    /// Those of all the nodes that someone may read later.
    pinned: HashSet<BufferRef>,
    table: BufferRef,
}

impl Chain {
    pub fn buffers(&self) -> impl Iterator<Item = BufferRef> {
        self.usages.keys().copied()
    }

    pub fn owns(&self, buffer: BufferRef) -> bool {
        self.usages.get(&buffer).is_some_and(|own| own.is_owned)
    }

    pub fn inner(&self, buffer: BufferRef) -> Option<Int> {
        self.usages.get(&buffer)?.inner
    }

    /// A buffer that it owns, but that a kernel stores to at the same address as to one that it doesn't own.
    fn sharing_an_address(&self) -> Option<BufferRef> {
        self.members.values().find_map(|member| {
            let Member::Launch(launch, _) = member else { return None };
            let (mut owned, others): (Vec<_>, Vec<_>) =
                launch.transfers().partition(|own| self.owns(own.buffer));
            owned.retain(|own| others.iter().any(|other| other.access == own.access));
            Some(owned.first()?.buffer)
        })
    }

    fn note(&mut self, buffer: BufferRef, inner: Option<Int>) {
        let usage = self.usages.entry(buffer).or_insert(Usage { inner, ..Usage::default() });
        usage.inner.take_if(|known| inner != Some(*known));
        usage.transfers += 1;
    }
}

impl Planner<'_> {
    /// A chain for each way in which the table's rows can be taken, with the outermost ways first.
    pub(super) fn chains_around(&self, table: BufferRef) -> impl Iterator<Item = Chain> {
        let buffers_of = |is_wanted: &dyn Fn(NodeId) -> bool| {
            let stored = self.node_buffers.entries().filter(|&(id, _)| is_wanted(id));
            stored.filter_map(|(_, &buffer)| buffer).collect()
        };
        let results = buffers_of(&|id| self.analysis.is_result(id));
        let pinned = buffers_of(&|id| self.analysis.is_pinned[id]);
        let tasks = Vec::from_iter(Task::merge(&self.launches, &self.calls));
        let search = Search { planner: self, tasks, results, pinned, table };

        let mut ways = Vec::new();
        for launch in self.launches.iter().filter(|_| search.is_table(table)) {
            for Transfer { access, .. } in launch.transfers().filter(|own| own.buffer == table) {
                let axes = launch.axes_of(access).take(launch.kernel.kept_rank);
                let axes =
                    Vec::from_iter(axes.filter(|&(stride, extent)| stride > 0 && extent > 1));
                for &(stride, extent) in &axes {
                    let inners = axes.iter().map(|&(own, _)| own).filter(|&own| stride % own == 0);
                    ways.extend(inners.map(|inner| (Reverse(stride * extent), inner)));
                }
            }
        }
        ways.sort_unstable();
        ways.dedup();
        let chain = move |(Reverse(period), inner): (Reverse<Int>, Int)| {
            search.chain((period / inner).fixed() as usize, inner)
        };
        ways.into_iter().filter_map(chain)
    }
}

impl Search<'_> {
    /// Whether the buffer is about as large as the table, and need not outlive the plan.
    fn is_table(&self, buffer: BufferRef) -> bool {
        let count = |own| self.planner.elements(own).count;
        matches!(buffer, BufferRef::Written(_))
            && !self.results.contains(&buffer)
            && count(buffer) * 2 >= count(self.table)
    }

    fn chain(&self, rows: usize, inner: Int) -> Option<Chain> {
        let mut chain = Chain {
            rows,
            count: self.planner.elements(self.table).count,
            members: BTreeMap::new(),
            followers: HashSet::default(),
            usages: [(self.table, Usage { inner: Some(inner), ..Usage::default() })].into(),
            periods: vec![1, rows],
            shared_bytes: Real::ZERO,
            matmul_time: Real::ZERO,
        };
        loop {
            let is_own_table = |own| chain.usages.contains_key(&own) && self.is_table(own);
            let mut others = (0..self.tasks.len()).filter(|own| !chain.members.contains_key(own));
            let next = others.find(|&place| self.tasks[place].buffers().any(is_own_table));
            // A task must join too if it comes after one member and before another.
            let next = next.or_else(|| {
                let span = *chain.members.keys().next()?..=*chain.members.keys().next_back()?;
                chain.followers = self.dependents(&chain, span.clone());
                self.dependents(&chain, span.rev()).intersection(&chain.followers).copied().min()
            });
            match next {
                Some(place) => self.join(&mut chain, place)?,
                None => return self.finish(chain),
            }
        }
    }

    /// The other tasks that can't change places with some member that comes before them in this `order`.
    fn dependents(&self, chain: &Chain, order: impl Iterator<Item = usize>) -> HashSet<usize> {
        let (mut found, mut used, mut stored) =
            (HashSet::default(), HashSet::default(), HashSet::default());
        for place in order {
            let (task, is_member) = (&self.tasks[place], chain.members.contains_key(&place));
            let depends = task.loads().iter().any(|own| stored.contains(own))
                || task.stores().iter().any(|own| used.contains(own));
            if is_member || depends {
                used.extend(task.buffers());
                stored.extend(task.stores().iter().copied());
                found.extend((!is_member).then_some(place));
            }
        }
        found
    }

    /// Returns `None` if the task doesn't work by the chain's rows.
    fn join(&self, chain: &mut Chain, place: usize) -> Option<()> {
        let (Planner { analysis, .. }, task, rows) = (self.planner, &self.tasks[place], chain.rows);
        let member = match *task {
            _ if task.block().is_some() => return None,
            Task::Call(call) => {
                (self.planner.rows_of(call)? % rows == 0).then_some(())?;
                for buffer in task.buffers() {
                    chain.note(buffer, Some(self.planner.elements(buffer).count / rows));
                }
                Member::Call(call.clone())
            }
            Task::Launch(_, launch) => {
                (launch.most_arguments() <= analysis.limits.max_arguments).then_some(())?;
                // What the members only read may be shared by rows that have nothing else in common.
                let axes = launch.transfers().find_map(|Transfer { buffer, access, .. }| {
                    let usage = chain.usages.get(&buffer)?;
                    let binds =
                        usage.is_stored || launch.stores.contains(&buffer) || self.is_table(buffer);
                    launch.row_axes(access, rows, usage.inner.filter(|_| binds)?)
                })?;
                for own in launch.transfers() {
                    chain.note(own.buffer, launch.inner_of(own, &axes, rows));
                }
                chain.periods.extend(axes.periods(&launch.sizes));
                chain.shared_bytes += self.shared_bytes(launch, &axes);
                chain.matmul_time += launch.matmul_time(analysis.limits);
                Member::Launch(Box::new(launch.clone()), axes)
            }
        };
        for buffer in task.stores() {
            chain.usages.get_mut(buffer)?.is_stored = true;
        }
        chain.members.insert(place, member);
        Some(())
    }

    /// The bytes that neighbouring rows of a launch both read.
    fn shared_bytes(&self, launch: &Launch<DraftSizes>, RowAxes { axes, .. }: &RowAxes) -> Real {
        let last = axes[axes.len() - 1];
        let is_shared = |own: &Transfer| launch.sizes.strides[own.access].axis_strides[last] == 0;
        let bytes = |Transfer { buffer, access, .. }| {
            let others = launch.axes_of(access).enumerate().filter(|own| !axes.contains(&own.0));
            let extents =
                others.filter_map(|(_, (stride, extent))| (stride != 0).then_some(extent));
            let whole = self.planner.elements(buffer);
            (extents.product::<Int>().min(whole.count) * whole.dtype.size()).real()
        };
        launch.transfers().filter(is_shared).map(bytes).sum()
    }

    /// Chooses the buffers that the chain owns. Returns `None` if some row needs another, or a table must stay whole.
    fn finish(&self, mut chain: Chain) -> Option<Chain> {
        let others =
            self.tasks.iter().enumerate().filter(|(place, _)| !chain.members.contains_key(place));
        let used_by_others = HashSet::from_iter(others.flat_map(|(_, task)| task.buffers()));
        for (&buffer, usage) in chain.usages.iter_mut().filter(|(_, own)| own.is_stored) {
            (usage.inner.is_some() || usage.transfers == 1).then_some(())?;
            let count = self.planner.elements(buffer).count;
            usage.is_owned = matches!(buffer, BufferRef::Written(_))
                && usage.inner.is_some_and(|inner| count % (inner * chain.rows) == 0)
                && !used_by_others.contains(&buffer)
                && (self.is_table(buffer) || !self.pinned.contains(&buffer));
        }
        while let Some(buffer) = chain.sharing_an_address() {
            chain.usages.get_mut(&buffer)?.is_owned = false;
        }
        chain.periods.sort_unstable();
        chain.periods.dedup();
        let are_nested = chain.periods.windows(2).all(|pair| pair[1].is_multiple_of(pair[0]));
        (are_nested && chain.owns(self.table)).then_some(chain)
    }
}
