//! How a GPU runs a routine of the solvers. `templates/linalg/common.h` says what the numbers mean.

use super::{GROUP_SIZE, RESERVED_BYTES};
use crate::ir::linalg::{LinalgProblem, MatrixSizes, Pivoting, Routine};
use crate::ir::{DType, Limits};

/// A kernel is compiled for the next of these sides, so that a few serve all matrices.
const SIDES: [usize; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];
/// The most bytes of a matrix in one thread's registers.
const MAX_ITEM_BYTES: usize = 512;
/// A tile is this many times as tall as it is wide, or more, so that a tree of tiles is shallow.
const MIN_FAN_IN: usize = 4;
/// Small teams share a group of about this size, if it needs no more local memory than this.
const SHARED_GROUP: usize = 128;
const SHARED_BYTES: usize = 20 << 10;

/// One of the templates, with any choice that is compiled into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LinalgKernel {
    Cholesky,
    Substitute,
    Lu { has_candidates: bool, shifts: bool },
    Householder,
    Permute,
    Jacobi { is_hermitian: bool },
    Balance,
    Schur,
    Eigenvectors,
    Reflect,
    Update,
    Deflate,
    Secular,
    RotateBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinalgSchedule {
    pub template: LinalgKernel,
    pub dtype: DType,
    pub lines: usize,
    pub slices: usize,
    pub items: usize,
    pub across: usize,
    pub teams: usize,
}

/// The most columns in a panel, and the largest side of a matrix that one kernel factors.
pub fn panel_width(dtype: DType, limits: &Limits) -> usize {
    let most = (threads(limits) / MIN_FAN_IN).min(MAX_ITEM_BYTES / dtype.size());
    1 << most.max(1).ilog2()
}

/// The largest side of a triangle that one kernel solves with.
pub fn triangle_side(limits: &Limits) -> usize {
    threads(limits)
}

/// The largest side of a matrix that Jacobi's method takes, which it keeps in local memory.
pub fn jacobi_side(dtype: DType, limits: &Limits) -> usize {
    let fits = |&rows: &usize| {
        let sizes = MatrixSizes { batch: 1, rows, columns: rows };
        LinalgSchedule::choose(LinalgKernel::Jacobi { is_hermitian: true }, dtype, sizes, limits)
            .is_some()
    };
    SIDES.into_iter().rfind(fits).unwrap_or(1)
}

/// The kernels that each step of a routine launches.
pub fn templates(routine: Routine) -> Vec<LinalgKernel> {
    vec![match routine {
        Routine::Cholesky => LinalgKernel::Cholesky,
        Routine::Substitute(_) => LinalgKernel::Substitute,
        Routine::Lu(pivoting) => LinalgKernel::Lu {
            has_candidates: matches!(pivoting, Pivoting::Among(_)),
            shifts: pivoting == Pivoting::Shifted,
        },
        Routine::Householder => LinalgKernel::Householder,
        Routine::Permute => LinalgKernel::Permute,
        Routine::Jacobi { .. } => LinalgKernel::Jacobi { is_hermitian: false },
        Routine::Eigh { .. } => LinalgKernel::Jacobi { is_hermitian: true },
        Routine::Balance => LinalgKernel::Balance,
        Routine::Schur { .. } => LinalgKernel::Schur,
        Routine::Eigenvectors => LinalgKernel::Eigenvectors,
        Routine::Tridiagonalise => return vec![LinalgKernel::Reflect, LinalgKernel::Update],
        Routine::Deflate => LinalgKernel::Deflate,
        Routine::Secular => LinalgKernel::Secular,
        Routine::RotateBack => LinalgKernel::RotateBack,
        Routine::Svd { .. } => unreachable!("only the CPU has it"),
    }]
}

fn threads(limits: &Limits) -> usize {
    1 << GROUP_SIZE.min(limits.max_group_size).ilog2()
}

fn rounded(side: usize) -> usize {
    SIDES.into_iter().find(|&own| own >= side).unwrap_or(side.next_power_of_two())
}

/// How many of these columns or rows share each number that a thread reads.
fn sharing_among(side: usize) -> usize {
    1 << (side / 8).clamp(1, 4).ilog2()
}

impl LinalgSchedule {
    /// `None` if the device's groups or local memory are too small.
    pub fn choose(
        template: LinalgKernel,
        dtype: DType,
        MatrixSizes { batch, rows, columns }: MatrixSizes,
        limits: &Limits,
    ) -> Option<Self> {
        let (threads, width) = (threads(limits), rounded(columns));
        let lines_for =
            |each: usize, most: usize| (rows / each).next_power_of_two().min(most).min(threads);
        let sharing = sharing_among(width);
        let by_columns = |height: usize, wanted: usize| {
            let lines = width / sharing;
            let slices = height.div_ceil(wanted).max(sharing).min(threads / lines);
            [lines, slices, height.div_ceil(slices.max(1))]
        };
        let most_items = (MAX_ITEM_BYTES / dtype.size() / sharing).min(16);
        let [lines, slices, items] = match template {
            // Its steps are short, so it needs more threads to hide their latency.
            LinalgKernel::Cholesky => {
                by_columns(width * if rows == columns { 1 } else { 2 }, most_items / 2)
            }
            LinalgKernel::Householder => {
                let tallest = (threads * sharing / width).min(32) * most_items;
                by_columns(rounded(rows).min(tallest), most_items)
            }
            LinalgKernel::Substitute => {
                let items = columns.next_power_of_two().min(128 / dtype.size()).min(8);
                // Until tiles must wait for each other, the time is that of the chain of steps, and so is shortest if
                // each thread takes one equation.
                let tiles = columns.div_ceil(2 * items);
                let is_crowded = tiles > 1 && batch * tiles > 2 * limits.compute_units;
                let across = if is_crowded { sharing_among(rounded(rows)) } else { 1 };
                let lines = rounded(rows) / across;
                let slices = columns.div_ceil(items).next_power_of_two().min(2 * across);
                [lines, slices.min(threads / lines), items]
            }
            LinalgKernel::Lu { .. } => [sharing, rounded(rows).min(threads) / sharing, sharing],
            LinalgKernel::Jacobi { .. } => {
                let pairs = width.div_ceil(2);
                let lines = (width / 4).next_power_of_two().min(8).min(threads / pairs).max(1);
                [lines, pairs, width.div_ceil(lines)]
            }
            LinalgKernel::Permute => [threads, 1, 1],
            LinalgKernel::Reflect => [lines_for(4, GROUP_SIZE), 1, 4],
            LinalgKernel::Update => [lines_for(8, SHARED_GROUP), 1, 4],
            LinalgKernel::Secular => [lines_for(16, 32), 1, 1],
            // A few rows would leave most of a warp idle, so each thread then takes a matrix.
            LinalgKernel::Schur => [if rows < 8 { 1 } else { lines_for(1, GROUP_SIZE) }, 1, 1],
            LinalgKernel::Balance
            | LinalgKernel::Eigenvectors
            | LinalgKernel::Deflate
            | LinalgKernel::RotateBack => [1; 3],
        };
        let across = match template {
            LinalgKernel::Cholesky | LinalgKernel::Householder | LinalgKernel::Lu { .. } => {
                width / lines
            }
            LinalgKernel::Substitute => rounded(rows) / lines,
            _ => 1,
        };
        let alone = Self { template, dtype, lines, slices, items, across, teams: 1 };
        let (team, bytes) = (alone.group_size(), alone.local_bytes());
        let room = limits.local_bytes - RESERVED_BYTES;
        let teams = (SHARED_GROUP.min(threads) / team.max(1)).min(SHARED_BYTES.min(room) / bytes);
        // Teams can share a group only if they reach the same barriers.
        let is_alone = matches!(template, LinalgKernel::Permute | LinalgKernel::Schur) && team > 1;
        let teams = if is_alone { 1 } else { teams.max(1) };
        (threads >= MIN_FAN_IN && (1..=threads).contains(&team) && bytes <= room)
            .then_some(Self { teams, ..alone })
    }

    pub fn group_size(&self) -> usize {
        self.teams * self.slices * self.lines
    }

    /// A bound for each team.
    fn local_bytes(&self) -> usize {
        let Self { lines, slices, items, across, .. } = *self;
        let cells = match self.template {
            LinalgKernel::Cholesky => 2 * (slices * items + 4),
            LinalgKernel::Householder => slices * (items + 4) + (slices + 5) * lines * across,
            LinalgKernel::Substitute => {
                let ahead = if self.dtype.size() > 8 { 2 } else { 4 };
                let strip = if across == 1 { 0 } else { lines * across * (ahead + 1) };
                2 * (slices * (items + 4) + strip)
            }
            LinalgKernel::Lu { .. } => slices * items + lines * (2 * across + 5),
            LinalgKernel::Jacobi { .. } => slices * lines * (2 * items + 5),
            _ => lines + 8,
        };
        cells * self.dtype.size()
    }

    /// How many jobs each matrix is cut into, at a step of the problem.
    pub fn tiles(&self, problem: &LinalgProblem, step: usize) -> usize {
        let (MatrixSizes { rows, columns, .. }, height) = (problem.sizes, self.slices * self.items);
        match self.template {
            LinalgKernel::Cholesky if rows > columns => (rows - columns).div_ceil(height - columns),
            LinalgKernel::Substitute => columns.div_ceil(height),
            LinalgKernel::Lu { has_candidates: true, .. } => step.div_ceil(height),
            LinalgKernel::Permute => rows.div_ceil(self.lines),
            LinalgKernel::Lu { .. } | LinalgKernel::Householder => rows.div_ceil(height),
            LinalgKernel::Update => (rows - step - 1).div_ceil(self.items),
            LinalgKernel::Eigenvectors | LinalgKernel::Secular | LinalgKernel::RotateBack => rows,
            LinalgKernel::Cholesky
            | LinalgKernel::Jacobi { .. }
            | LinalgKernel::Balance
            | LinalgKernel::Schur
            | LinalgKernel::Reflect
            | LinalgKernel::Deflate => 1,
        }
    }
}

/// A tree of tiles would never end if some level did not shrink.
#[test]
fn every_panel_has_a_schedule_whose_tiles_are_fewer_rows() {
    let lu = LinalgKernel::Lu { has_candidates: false, shifts: false };
    for (max_group_size, dtype) in [4, 32, 100, 256, 1024]
        .into_iter()
        .flat_map(|threads| [DType::F32, DType::F64, DType::C64].map(|dtype| (threads, dtype)))
    {
        let limits = &Limits { max_group_size, ..Limits::PORTABLE };
        for columns in 1..=panel_width(dtype, limits) {
            for rows in (columns..600).chain([100_000]) {
                for template in [LinalgKernel::Cholesky, LinalgKernel::Householder, lu] {
                    let sizes = MatrixSizes { batch: 1, rows, columns };
                    let own = LinalgSchedule::choose(template, dtype, sizes, limits).unwrap();
                    let tiles =
                        own.tiles(&LinalgProblem { routine: Routine::Cholesky, dtype, sizes }, 0);
                    assert!(
                        own.lines * own.across >= columns && tiles * own.slices * own.items >= rows
                    );
                    assert!(
                        template == LinalgKernel::Cholesky
                            || tiles == 1
                            || 2 * tiles * columns <= rows,
                        "{own:?}"
                    );
                }
            }
        }
    }
}
