//! Finds memory for a plan's buffers. A buffer takes the place of one that no later launch reads,
//! and that may be a donated input. All of it can then be allocated before the first launch.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::draft::DraftSizes;
use super::symbolic::Int;
use super::{BufferId, BufferRef, CallLaunch, Elements, Launch, RowBlock, Task};
use crate::ir::{Access, AccessId, IdVec, ids};

ids! {
    /// Memory that is allocated for a plan.
    BlockId;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    /// The memory of the array in this input slot.
    Input(usize),
    Block(BlockId),
}

pub struct MemoryPlan<Number = usize> {
    /// The largest buffer that each block holds.
    pub blocks: IdVec<BlockId, Elements<Number>>,
    pub(super) homes: IdVec<BufferId, Option<Home>>,
    /// The first task that overwrites an input.
    pub first_overwrite: Option<usize>,
}

/// What the plan's buffers hold, and whether they must outlive the plan.
pub struct Needs<'a> {
    pub elements: &'a dyn Fn(BufferRef) -> Elements<Int>,
    pub is_kept: &'a dyn Fn(BufferRef) -> bool,
}

impl MemoryPlan {
    #[inline]
    pub fn new_bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.bytes()).fold(0, usize::saturating_add)
    }
}

impl<Number> MemoryPlan<Number> {
    #[inline]
    pub fn home(&self, buffer: BufferRef) -> Home {
        match buffer {
            BufferRef::Input(slot) => Home::Input(slot),
            BufferRef::Written(id) => self.homes[id].expect("some launch stores each buffer"),
        }
    }
}

impl Elements<Int> {
    pub(super) fn bytes(self) -> Int {
        self.count * self.dtype.size()
    }
}

impl MemoryPlan<Int> {
    pub(super) fn new(
        launches: &[Launch<DraftSizes>],
        calls: &[CallLaunch],
        buffer_count: usize,
        needs: &Needs<'_>,
    ) -> Self {
        let mut last_use = HashMap::default();
        for (index, task) in Task::merge(launches, calls).enumerate() {
            last_use.extend(task.buffers().map(|own| (own, index)));
        }
        // The homes that are free, by size.
        let mut free = BTreeSet::new();
        let mut plan = Self {
            blocks: IdVec::default(),
            homes: IdVec::filled(buffer_count, None),
            first_overwrite: None,
        };
        for (index, task) in Task::merge(launches, calls).enumerate() {
            let dies = |own: &BufferRef| last_use[own] == index && !(needs.is_kept)(*own);
            let mut dying = Vec::from_iter(task.loads().iter().copied().filter(dies));
            for &buffer in task.stores() {
                if let BufferRef::Written(id) = buffer
                    && plan.homes[id].is_none()
                {
                    let in_step = dying.iter().position(|&old| {
                        let Task::Launch(_, launch) = task else { return false };
                        let filled = launch.sizes.count * launch.stores_to(buffer).count();
                        filled == (needs.elements)(buffer).count
                            && plan.fits(old, buffer, needs)
                            && launch.may_overwrite(old, buffer)
                    });
                    let home = match in_step {
                        Some(found) => plan.home(dying.remove(found)),
                        None => plan.find_home(&mut free, buffer, task.block(), needs),
                    };
                    plan.homes[id] = Some(home);
                }
                if let Home::Input(_) = plan.home(buffer) {
                    plan.first_overwrite.get_or_insert(index);
                }
            }
            // A call may have an output that no one reads.
            dying.extend(task.stores().iter().copied().filter(dies));
            for home in dying.into_iter().map(|buffer| plan.home(buffer)) {
                free.insert((plan.capacity(home, needs).bytes(), home));
            }
        }
        plan
    }

    fn capacity(&self, home: Home, needs: &Needs<'_>) -> Elements<Int> {
        match home {
            Home::Input(slot) => (needs.elements)(BufferRef::Input(slot)),
            Home::Block(block) => self.blocks[block],
        }
    }

    fn fits(&self, old: BufferRef, new: BufferRef, needs: &Needs<'_>) -> bool {
        let wanted = (needs.elements)(new);
        (needs.elements)(old) == wanted && self.capacity(self.home(old), needs) == wanted
    }

    /// Takes a free home of about the right size, or else adds a block. An input's memory may
    /// belong to a `Vec`, so it must fit exactly, and a result may take no more than it needs.
    fn find_home(
        &mut self,
        free: &mut BTreeSet<(Int, Home)>,
        buffer: BufferRef,
        rows: Option<RowBlock>,
        needs: &Needs<'_>,
    ) -> Home {
        let wanted = (needs.elements)(buffer);
        let bytes = wanted.bytes();
        let most = match rows {
            _ if (needs.is_kept)(buffer) => bytes,
            // The last block of rows may be far shorter than those whose homes it takes.
            Some(RowBlock { first: 1.., len, total }) => bytes * total.div_ceil(len),
            _ => bytes * 2,
        };
        let from = |bytes| (bytes, Home::Input(0));
        let larger = free.range(from(bytes)..).take_while(|(own, _)| *own <= most);
        let smaller = free.range(from(bytes / 2)..from(bytes)).rev();
        let fits = |(_, home): &&(Int, Home)| {
            matches!(home, Home::Block(_)) || self.capacity(*home, needs) == wanted
        };
        let Some(&(own_bytes, home)) = larger.chain(smaller).find(fits) else {
            return Home::Block(self.blocks.push(wanted));
        };
        free.remove(&(own_bytes, home));
        if let Home::Block(block) = home
            && own_bytes <= bytes
        {
            self.blocks[block] = wanted;
        }
        home
    }
}

impl Launch<DraftSizes> {
    /// The access of each unguarded store that the launch makes to `buffer` at every position.
    fn stores_to(&self, buffer: BufferRef) -> impl Iterator<Item = AccessId> {
        let stores = self.kernel.stores.iter().zip(&self.stores);
        stores
            .filter(move |(store, own)| **own == buffer && store.guard.is_none())
            .map(|(store, _)| store.access)
    }

    /// Whether the launch could write `new` over `old`. Each position must load from `old` only
    /// elements that it then stores.
    fn may_overwrite(&self, old: BufferRef, new: BufferRef) -> bool {
        let Self { kernel, sizes, loads, .. } = self;
        let is_stored = |load: AccessId| {
            self.stores_to(new).any(|store| {
                match (&kernel.accesses[load], &kernel.accesses[store]) {
                    (Access::Dense, Access::Dense) => true,
                    // A reduction or a matmul may load an element again after it has stored.
                    _ if kernel.has_reduction() || kernel.matmul().is_some() => false,
                    _ => sizes.strides[load] == sizes.strides[store],
                }
            })
        };
        let mut operands =
            kernel.matmul().into_iter().flat_map(|(_, matmul)| matmul.stored_operands());
        !self.stores.contains(&old)
            && operands.all(|operand| loads[operand.slot] != old)
            && kernel.loads().all(|(slot, access)| loads[slot] != old || is_stored(access))
    }
}
