//! How a GPU divides a library kernel among its groups and threads.

use super::{GROUP_SIZE, index_type_for};
use crate::ir::library::{Algorithm, Combine, LibraryKernel, LibrarySizes, RADIX};
use crate::ir::{DType, Limits};

/// The templates treat this many threads as a warp, on every device.
pub const WARP: usize = 32;
/// The elements that a thread takes at a time, where nothing calls for fewer.
const ITEMS: usize = 16;
/// Every tile of a radix sort divides this.
pub const MAX_TILE: usize = GROUP_SIZE * ITEMS;
/// Kernels with a cache have few groups, since each must fill or empty it.
const GROUPS_PER_UNIT: usize = 16;
/// A larger cache would leave room for too few groups.
const MAX_CACHE_BYTES: usize = 24 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LibrarySchedule {
    pub group_size: usize,
    pub items: usize,
    /// The bins of a scatter, or the keys of a search, that a group keeps in local memory.
    pub cached: usize,
    /// Whether it is a scatter that counts, with all its bins there.
    pub counts_locally: bool,
    pub index_type: DType,
}

impl LibrarySchedule {
    /// `reach` bounds every position and address. Returns `None` if the groups can't be large enough.
    pub fn choose(
        kernel: &LibraryKernel,
        sizes: &LibrarySizes,
        reach: u64,
        limits: &Limits,
    ) -> Option<Self> {
        let index_type = index_type_for(reach);
        let group_size = largest_group(limits);
        let plain = Self { group_size, items: ITEMS, cached: 0, counts_locally: false, index_type };
        let fitting =
            |bytes: usize| 1 << (limits.local_bytes.min(MAX_CACHE_BYTES) / bytes).max(1).ilog2();
        let schedule = match kernel.algorithm {
            Algorithm::SortRows { .. } => {
                let tile = longest_sorted_row(kernel.element_type(), limits);
                return (tile >= sizes.row_length.max(ITEMS * ITEMS))
                    .then_some(Self { group_size: tile / ITEMS, ..plain });
            }
            Algorithm::Distribute => {
                let tables = RADIX * (4 * group_size / WARP + 24) + 4 * group_size;
                let entry = kernel.element_type().size()
                    + kernel.dtype_of("indices").map_or(0, DType::size);
                let room = limits.local_bytes.checked_sub(tables)? / (entry * group_size);
                Self { items: 1 << room.min(ITEMS).checked_ilog2()?, ..plain }
            }
            Algorithm::Scatter(Combine::Count) if sizes.bin_count <= fitting(4) => {
                Self { cached: fitting(4), counts_locally: true, ..plain }
            }
            Algorithm::Scatter(_) => {
                let bytes = 4 + kernel.algorithm.limbs() * kernel.outputs[0].1.size();
                Self { items: ITEMS / 2, cached: fitting(bytes), ..plain }
            }
            Algorithm::CountDigits | Algorithm::PackMask => plain,
            Algorithm::Compact => Self { items: ITEMS / 2, ..plain },
            Algorithm::Search => Self {
                items: ITEMS / 4,
                cached: fitting(kernel.element_type().size().max(4)),
                ..plain
            },
            Algorithm::FromKeys | Algorithm::FromFixedPoint { .. } => Self { items: 1, ..plain },
        };
        (group_size >= WARP).then_some(schedule)
    }

    pub fn threads(&self, algorithm: Algorithm, sizes: &LibrarySizes, limits: &Limits) -> usize {
        let tile = self.group_size * self.items;
        let groups = match algorithm {
            Algorithm::SortRows { .. } => {
                sizes.row_count().div_ceil(tile / sizes.row_length.next_power_of_two())
            }
            Algorithm::CountDigits | Algorithm::Distribute => {
                sizes.row_count() * sizes.span_count()
            }
            Algorithm::Scatter(_) | Algorithm::Search => {
                // A group's own counts have 32 bits.
                let most =
                    (limits.compute_units * GROUPS_PER_UNIT).max(sizes.count.div_ceil(1 << 31));
                sizes.count.div_ceil(tile).min(most)
            }
            _ => sizes.count.div_ceil(tile),
        };
        groups * self.group_size
    }
}

fn largest_group(limits: &Limits) -> usize {
    1 << GROUP_SIZE.min(limits.max_group_size).ilog2()
}

/// The longest row that a group can sort in its local memory.
pub fn longest_sorted_row(dtype: DType, limits: &Limits) -> usize {
    // Each thread has a key and a 16-bit index for each item, and one of each as padding.
    let bytes = (dtype.size().max(4) + 2) * (ITEMS + 1);
    largest_group(limits).min(1 << (limits.local_bytes / bytes).max(1).ilog2()) * ITEMS
}
