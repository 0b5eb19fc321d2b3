//! How the tensor cores' templates lay the operands out: in local memory, and in packed copies.

use super::{BLOCK_ROWS, Instruction, Operands, TensorTileConfig};
use crate::schedule::{PACKET_BYTES, Problem};

/// The side of the square that a group packs.
pub const SQUARE: usize = 64;
/// The width of a cache line, of local memory's banks, and of the copy engine's widest swizzle.
const LINE_BYTES: usize = 128;
/// The most bytes in a row of a warp's epilogue buffer.
const ROUND_BYTES: usize = 256;
/// `mma` can fetch halves one by one, which is slow. A packed copy pays if it is read for this many
/// lines of the other operand, in a matmul with this many terms in all.
const MIN_PACKED_REUSE: usize = 256;
const MIN_PACKED_TERMS: usize = 1 << 27;

/// All groups fetch an operand this small from the same few slices of the shared cache, and queue
/// there. So each compute unit keeps it in its own cache.
const MAX_CACHED_BYTES: usize = 16 << 10;

/// One operand's share of a pipeline stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Panel {
    /// Whether its rows lie along the sums.
    pub is_deep: bool,
    /// Whether the panel comes from a packed copy, and whether that copy is transposed.
    pub is_packed: bool,
    pub is_transposed: bool,
    /// Whether a prologue computes it. Threads then fill it, for either instruction.
    pub is_computed: bool,
    pub rows: usize,
    pub columns: usize,
    /// The rows that the copy engine fills, each of which takes it time.
    pub copied_rows: usize,
    /// The elements that threads copy at once.
    pub width: usize,
    /// Whether the compute unit's own cache keeps what they copy, for the next groups.
    pub is_cached: bool,
    /// From one row to the next, and from one piece to the next, in bytes.
    pub pitch: usize,
    pub bytes: usize,
}

impl TensorTileConfig {
    pub fn panels(&self, problem: &Problem) -> [Panel; 2] {
        let Self { instruction, operands, depth, .. } = *self;
        let (size, terms) = (operands.piece_size(), problem.count().saturating_mul(problem.depth));
        let sides = [(problem.left, self.rows), (problem.right, self.columns)];
        let counts = [problem.rows, problem.columns];
        [0, 1].map(|side| {
            let ((fetch, lines), count, reuse) = (sides[side], counts[side], counts[1 - side]);
            let is_wgmma = instruction == Instruction::Wgmma;
            // `wgmma` can transpose only halves.
            let is_transposed = is_wgmma && size > 2 && !fetch.is_deep;
            let pays = size == 2 && reuse >= MIN_PACKED_REUSE && terms >= MIN_PACKED_TERMS;
            let is_packed = operands == Operands::Split
                || is_transposed
                || (is_wgmma || pays) && !fetch.is_addressable && !fetch.is_computed;
            let is_deep = fetch.is_deep || is_transposed;
            let (rows, columns) = if is_deep { (lines, depth) } else { (depth, lines) };
            let is_cut = is_wgmma && is_deep && side == 0;
            let pitch = self.pitch(is_deep, columns * size);
            Panel {
                is_deep,
                is_packed,
                is_transposed,
                is_computed: fetch.is_computed,
                rows,
                columns,
                copied_rows: if fetch.is_computed {
                    0
                } else if is_cut {
                    count.next_power_of_two().clamp(BLOCK_ROWS, rows)
                } else {
                    rows
                },
                width: if is_packed || fetch.is_addressable { PACKET_BYTES / size } else { 1 },
                is_cached: !is_wgmma && count * problem.depth <= MAX_CACHED_BYTES / size,
                pitch,
                bytes: rows * pitch.max(columns * size),
            }
        })
    }

    /// The bytes from one row of a panel to the next, for rows that hold so many `bytes`.
    fn pitch(&self, is_deep: bool, bytes: usize) -> usize {
        match (self.instruction, self.operands) {
            (Instruction::Wgmma, _) => power_in(bytes, LINE_BYTES),
            // The gap puts the rows that a warp reads together in different banks.
            (_, Operands::C64) if is_deep => bytes + 4 * PACKET_BYTES,
            (_, Operands::F64 | Operands::C64) => bytes + 2 * PACKET_BYTES,
            (_, Operands::Tf32) if !is_deep => bytes + 2 * PACKET_BYTES,
            _ => bytes + PACKET_BYTES,
        }
    }

    pub fn stage_bytes(&self, panels: &[Panel; 2]) -> usize {
        self.operands.pieces() * (panels[0].bytes + panels[1].bytes)
    }

    pub fn copied_bytes(&self, panels: &[Panel; 2]) -> usize {
        panels.iter().map(|panel| panel.copied_rows * panel.columns * self.operands.size()).sum()
    }

    /// The columns of its sums that a warp hands over at a time.
    pub fn round(&self) -> usize {
        power_in(self.warp_columns, ROUND_BYTES / self.operands.sum_size())
    }

    pub(super) fn local_bytes(&self, problem: &Problem) -> usize {
        let epilogue_bytes = self.warps() * BLOCK_ROWS * self.round() * self.operands.sum_size();
        match self.instruction {
            Instruction::Wgmma => {
                self.epilogue_offset(&self.panels(problem))
                    + epilogue_bytes
                    + 2 * self.stages * size_of::<u64>()
            }
            Instruction::Mma => self.reused_bytes(&self.panels(problem)).max(epilogue_bytes),
        }
    }

    /// Where the epilogue buffers start. `wgmma` fetches the next job's panels during the epilogue,
    /// so its buffers lie after the panels.
    pub fn epilogue_offset(&self, panels: &[Panel; 2]) -> usize {
        if self.instruction == Instruction::Wgmma { self.reused_bytes(panels) } else { 0 }
    }

    /// The local memory that holds the panels, and later any sums that slices or groups exchange.
    fn reused_bytes(&self, panels: &[Panel; 2]) -> usize {
        let tiles = if self.gathers || self.sliced_k > 1 { self.sliced_k } else { 0 };
        let sums = tiles * self.rows * self.columns * self.operands.sum_size();
        sums.max(self.stages * self.stage_bytes(panels))
    }

    /// For each operand, the rows in one matrix of its packed copy, and their pitch in elements.
    pub(super) fn packed_shapes(&self, problem: &Problem) -> [[usize; 2]; 2] {
        let ([left, right], size) = (self.panels(problem), self.operands.piece_size());
        [(left, problem.rows), (right, problem.columns)].map(|(panel, lines)| {
            let (rows, length) =
                if panel.is_deep { (lines, problem.depth) } else { (problem.depth, lines) };
            let grain = if length * size < 8 * LINE_BYTES { PACKET_BYTES } else { LINE_BYTES };
            [if panel.is_packed { rows } else { 0 }, length.next_multiple_of(grain / size)]
        })
    }

    /// An upper bound on the packed copies' size: an operand that a batch shares is packed once.
    pub(in crate::schedule) fn packed_bytes(&self, problem: &Problem) -> usize {
        let [left, right] = self.packed_shapes(problem).map(|[rows, pitch]| rows * pitch);
        (left + right).saturating_mul(problem.batch).saturating_mul(self.operands.size())
    }
}

/// The largest power of two that divides `number`, up to `most`.
fn power_in(number: usize, most: usize) -> usize {
    most.min(1 << number.trailing_zeros())
}
