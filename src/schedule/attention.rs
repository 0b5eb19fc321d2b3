//! How a GPU divides attention among its groups and threads. The templates in `attention/` explain the numbers.

use super::{Instruction, PACKET_BYTES, TensorGrid, TensorMap, pack};
use crate::ir::attention::{AttentionKernel, AttentionSizes, Placed};
use crate::ir::{DType, Id, InputId, Limits};

/// The steps in a panel of the portable kernel, and so the threads across its tile.
const DEPTH: usize = 16;
/// Wider values are taken in several tiles, each of which computes the scores again.
const MAX_VALUE_COLUMNS: usize = 128;
/// On the tensor cores, a thread keeps its share of the queries in registers.
const MAX_TENSOR_WIDTH: usize = 256;
/// Tensor cores get kernels for widths that are multiples of this.
const WIDTH_GRAIN: usize = 32;
const MAX_BRIEF_KEYS: usize = 4096;
const MAX_BRIEF_WIDTH: usize = 64;
const STAGES: usize = 2;
/// The keys and values of a section of the matrices take about this much of the cache.
const SECTION_BYTES: usize = 24 << 20;
/// Keys are split until each compute unit has about this many threads, but into no shorter splits than this.
const WANTED_THREADS: usize = 512;
const MIN_SPLIT_LENGTH: usize = 256;

/// What is compiled into the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AttentionSchedule {
    pub rows: usize,
    pub keys: usize,
    pub value_columns: usize,
    pub template: AttentionTemplate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AttentionTemplate {
    Portable { own_rows: usize },
    Tensor { instruction: Instruction, width: usize },
}

impl AttentionSchedule {
    /// Returns `None` if the device's groups are too small.
    pub fn choose(dtype: DType, sizes: &AttentionSizes, limits: &Limits) -> Option<Self> {
        Self::on_tensor_cores(dtype, sizes, limits).or_else(|| Self::portable(dtype, sizes, limits))
    }

    fn on_tensor_cores(dtype: DType, sizes: &AttentionSizes, limits: &Limits) -> Option<Self> {
        let cores = limits.tensor_cores.filter(|_| dtype.is_half())?;
        let width = Some(sizes.width.next_multiple_of(WIDTH_GRAIN))
            .filter(|&own| own <= MAX_TENSOR_WIDTH)?;
        let tiles = sizes.value_width.div_ceil(MAX_VALUE_COLUMNS);
        let (instruction, keys) =
            if cores.has_warpgroups { (Instruction::Wgmma, 128) } else { (Instruction::Mma, 64) };
        let value_columns = sizes.value_width.div_ceil(tiles).next_multiple_of(WIDTH_GRAIN);
        // A short job spends much of its time starting and ending. Small groups hide that from each other.
        let is_brief = sizes.keys <= MAX_BRIEF_KEYS && width.max(value_columns) <= MAX_BRIEF_WIDTH;
        Some(Self {
            rows: if is_brief || sizes.row_count() <= 64 { 64 } else { 128 },
            // Wide queries leave fewer registers for the scores.
            keys: if is_brief {
                64
            } else if width > MAX_TENSOR_WIDTH / 2 {
                keys / 2
            } else {
                keys
            },
            value_columns,
            template: AttentionTemplate::Tensor { instruction, width },
        })
    }

    /// The largest tile that fits, and that the rows mostly fill.
    fn portable(dtype: DType, sizes: &AttentionSizes, limits: &Limits) -> Option<Self> {
        let pack = pack(dtype);
        let (narrow, wide) = (pack * DEPTH, 2 * pack * DEPTH);
        let most_rows = sizes.row_count().next_power_of_two().max(4 * pack);
        let tiles = [(wide, 2), (narrow, 2), (8 * pack, 1), (4 * pack, 1), (pack, 1)];
        let mut all = tiles.into_iter().map(|(rows, packs)| Self {
            rows,
            keys: wide,
            value_columns: match sizes.value_width {
                own if own <= narrow => narrow,
                own if own <= wide => wide,
                _ => MAX_VALUE_COLUMNS,
            },
            template: AttentionTemplate::Portable { own_rows: packs * pack },
        });
        all.find(|own| {
            let lines = own.rows + own.keys.max(own.value_columns) + 2 * pack;
            own.rows <= most_rows
                && own.group_size() <= limits.max_group_size
                && 2 * DEPTH * lines * PACKET_BYTES / pack < limits.local_bytes
        })
    }

    pub fn group_size(&self) -> usize {
        match self.template {
            AttentionTemplate::Portable { own_rows } => self.rows / own_rows * DEPTH,
            AttentionTemplate::Tensor { instruction: Instruction::Mma, .. } => 2 * self.rows,
            // Only a whole warpgroup can give its registers up, and a lone one needs no more.
            AttentionTemplate::Tensor { .. } => {
                2 * self.rows + if self.rows > 64 { 128 } else { 32 }
            }
        }
    }

    /// The preprocessor's constants, for elements of this type.
    pub fn constants(&self, dtype: DType) -> Vec<(&'static str, usize)> {
        let Self { rows, keys, value_columns, template } = *self;
        let mut all = vec![
            ("THREADS", self.group_size()),
            ("ROWS", rows),
            ("KEYS", keys),
            ("VALUE_COLUMNS", value_columns),
        ];
        all.extend(match template {
            AttentionTemplate::Portable { own_rows } => vec![
                ("DEPTH", DEPTH),
                ("PACK", pack(dtype)),
                ("LEFT_MEMBERS", rows / own_rows),
                ("OWN_ROWS", own_rows),
                ("OWN_KEYS", keys / DEPTH),
                ("OWN_COLUMNS", value_columns / DEPTH),
            ],
            AttentionTemplate::Tensor { instruction: Instruction::Mma, width } => {
                vec![("WIDTH", width)]
            }
            AttentionTemplate::Tensor { width, .. } => vec![
                ("WIDTH", width),
                ("WARPS", rows / 16),
                ("STAGES", STAGES),
                ("KEY_PITCH", 2 * strip(width)),
                ("VALUE_PITCH", 2 * strip(value_columns)),
            ],
        });
        all
    }

    /// How many splits to cut the keys into, so that few rows still fill the device.
    pub fn split_count(&self, sizes: &AttentionSizes, limits: &Limits) -> usize {
        let resident = (WANTED_THREADS / self.group_size()).max(1);
        let wanted = limits.compute_units * resident / self.tile_count(sizes);
        wanted.min(sizes.keys / MIN_SPLIT_LENGTH).max(1)
    }

    pub fn tile_count(&self, sizes: &AttentionSizes) -> usize {
        let across = sizes.value_width.div_ceil(self.value_columns);
        sizes.matrix_count() * sizes.row_count().div_ceil(self.rows) * across
    }

    /// How many matrices are worked on together.
    pub fn section(dtype: DType, sizes: &AttentionSizes) -> usize {
        let bytes = sizes.keys * (sizes.width + sizes.value_width) * dtype.size();
        let sections = sizes.matrix_count().div_ceil((SECTION_BYTES / bytes).max(1));
        sizes.matrix_count().div_ceil(sections)
    }

    /// What a launch on the tensor cores needs beyond its threads, given where its keys and values are.
    pub fn tensor_grid(
        &self,
        &AttentionKernel { dtype, .. }: &AttentionKernel,
        sizes: &AttentionSizes,
        [k, v]: [Placed; 2],
    ) -> Option<TensorGrid> {
        let AttentionTemplate::Tensor { instruction, width } = self.template else { return None };
        let map = |own: Placed, length, columns| TensorMap {
            slot: Some(InputId::at(own.block)),
            dtype,
            lengths: [length, sizes.keys],
            pitch: own.strides[3] as usize,
            strip: [strip(columns), self.keys],
        };
        let tensor_maps = match instruction {
            Instruction::Mma => Vec::new(),
            Instruction::Wgmma => {
                vec![map(k, sizes.width, width), map(v, sizes.value_width, self.value_columns)]
            }
        };
        // `mma` pads each row, and `wgmma` keeps its barriers in as much room.
        let row_bytes = (width + self.value_columns) * dtype.size() + 2 * PACKET_BYTES;
        let local_bytes = STAGES * self.keys * row_bytes;
        Some(TensorGrid { local_bytes, tensor_maps, ..TensorGrid::default() })
    }
}

/// The halves across one of the copy engine's swizzled strips, in a panel of so many columns.
fn strip(columns: usize) -> usize {
    if columns.is_multiple_of(2 * WIDTH_GRAIN) { 2 * WIDTH_GRAIN } else { WIDTH_GRAIN }
}
