//! The tile configurations that are worth trying on the tensor cores.

use std::ops::RangeInclusive;

use super::Operands::{C64, F64, Half, Split, Tf32};
use super::{Operands, TensorTileConfig};

/// Tiles of these areas may also add up their splits within a cluster. Larger tiles have too much
/// to hand over.
const GATHERED_AREAS: RangeInclusive<usize> = 16 * 32..=64 * 64;

/// Rows, columns and depth.
type TileShape = [usize; 3];

/// Each entry has the operands, the tile, a warp's rows and columns, `sliced_k`, and the stages. It
/// also stands for its transpose.
const MMA: &[(Operands, TileShape, [usize; 2], usize, usize)] = &[
    (F64, [128, 128, 16], [64, 32], 1, 4),
    (F64, [64, 128, 16], [32, 64], 1, 3),
    (F64, [64, 128, 16], [32, 32], 1, 3),
    (F64, [64, 64, 16], [32, 32], 1, 3),
    (F64, [64, 64, 32], [32, 32], 2, 4),
    (F64, [32, 128, 16], [32, 32], 1, 4),
    (F64, [32, 64, 32], [32, 32], 4, 4),
    (F64, [32, 64, 16], [32, 32], 2, 4),
    (F64, [32, 32, 32], [32, 32], 4, 4),
    (F64, [16, 64, 32], [16, 32], 4, 4),
    (F64, [16, 32, 64], [16, 32], 8, 4),
    (F64, [16, 16, 16], [16, 16], 1, 3),
    (C64, [64, 128, 16], [32, 32], 1, 3),
    (C64, [64, 128, 8], [32, 32], 1, 4),
    (C64, [64, 64, 8], [32, 32], 1, 4),
    (C64, [32, 64, 16], [32, 32], 2, 3),
    (C64, [32, 32, 32], [32, 32], 4, 3),
    (C64, [16, 32, 32], [16, 32], 4, 3),
    (C64, [16, 16, 8], [16, 16], 1, 3),
    (Half, [128, 256, 32], [64, 64], 1, 3),
    (Half, [128, 128, 32], [64, 64], 1, 4),
    (Half, [64, 128, 32], [32, 64], 1, 3),
    (Half, [64, 64, 32], [32, 32], 1, 3),
    (Half, [64, 64, 128], [32, 32], 2, 4),
    (Half, [32, 64, 128], [32, 32], 4, 4),
    (Half, [16, 64, 128], [16, 32], 4, 4),
    (Half, [32, 32, 128], [32, 32], 4, 4),
    (Half, [16, 32, 256], [16, 32], 8, 4),
    (Half, [16, 16, 32], [16, 16], 1, 2),
    (Tf32, [128, 128, 16], [64, 64], 1, 4),
    (Tf32, [64, 64, 16], [32, 32], 1, 4),
    (Tf32, [32, 64, 64], [32, 32], 4, 3),
    (Tf32, [32, 32, 64], [32, 32], 4, 4),
    (Tf32, [16, 32, 128], [16, 32], 8, 3),
    (Split, [128, 64, 32], [32, 32], 1, 3),
    (Split, [64, 64, 32], [32, 32], 1, 2),
];

/// Each entry has the operands, the tile, the groups in a cluster, and the stages.
const WGMMA: &[(Operands, TileShape, usize, usize)] = &[
    (Half, [128, 256, 64], 2, 4),
    (Half, [128, 256, 64], 1, 4),
    (Half, [128, 192, 64], 2, 4),
    (Half, [128, 128, 64], 2, 6),
    (Half, [128, 128, 64], 1, 6),
    (Half, [128, 64, 64], 1, 8),
    (Half, [128, 32, 128], 1, 5),
    (Half, [64, 256, 64], 1, 5),
    (Half, [64, 128, 64], 1, 8),
    (Half, [64, 128, 32], 1, 3),
    (Half, [64, 64, 128], 1, 6),
    (Half, [64, 64, 64], 1, 4),
    (Half, [64, 32, 128], 1, 8),
    (Tf32, [128, 256, 32], 2, 4),
    (Tf32, [128, 128, 32], 2, 6),
    (Tf32, [64, 128, 32], 1, 8),
    (Tf32, [64, 64, 32], 1, 6),
    (Split, [128, 128, 64], 2, 2),
    (Split, [128, 64, 32], 1, 5),
    (Split, [128, 128, 32], 1, 4),
    (Split, [64, 128, 32], 1, 5),
    (Split, [64, 64, 32], 1, 4),
];

impl TensorTileConfig {
    pub fn catalogue() -> Vec<Self> {
        let mut all = Vec::new();
        for &(operands, [rows, columns, depth], [down, across], sliced_k, stages) in MMA {
            all.push(Self::mma(operands, [rows, columns, depth], [down, across], sliced_k, stages));
            if rows != columns {
                all.push(Self::mma(
                    operands,
                    [columns, rows, depth],
                    [across, down],
                    sliced_k,
                    stages,
                ));
            }
        }
        let wgmma =
            |&(operands, tile, cluster, stages)| Self::wgmma(operands, tile, cluster, stages);
        all.extend(WGMMA.iter().map(wgmma));
        let small =
            all.iter().filter(|config| GATHERED_AREAS.contains(&(config.rows * config.columns)));
        let gathering = Vec::from_iter(small.map(|&config| Self { gathers: true, ..config }));
        [all, gathering].concat()
    }
}
