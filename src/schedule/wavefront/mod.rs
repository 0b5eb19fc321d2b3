//! How a GPU runs several element-wise launches as one kernel, in one pass over memory.
//!
//! The launches' arrays lie on one [mesh](Mesh) of cells, which wraps around at its ends. A group takes a tile of it,
//! with a *halo* of cells that its neighbours compute too, and moves along the first axis a *slice* at a time.
//!
//! Each launch is one or more *sweeps*, and each sweep gives the arrays that it writes a new *level*. A thread keeps the
//! last few slices of each level in its registers. A sweep *lags* behind those that it reads, so that what it needs
//! is there. For five steps of a five-point stencil, one level is loaded, five are computed, and only the last is
//! stored.
//!
//! The *interior* is the box around the mesh's centre in which no domain starts or ends, and no guard changes.

mod builder;
mod dependences;
mod estimate;
mod mesh;
mod views;

use std::ops::Range;
use std::sync::Arc;

use crate::ir::{DType, Kernel, LaunchSizes, Limits, ValueId};
use builder::Builder;
pub use mesh::{Domain, Mesh};
pub use views::{LaunchViews, is_stencil};

/// The estimates are rough, and a wavefront costs a compile.
const MIN_SPEED_UP: f64 = 1.3;

/// Along the slices, the rows and the columns. A mesh of two axes has one row, and one of a single axis has one
/// slice too.
pub type PerAxis<T> = [T; 3];

/// A launch that may join a wavefront, with the number of the block in each of its slots.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub kernel: &'a Arc<Kernel>,
    pub sizes: &'a LaunchSizes,
    pub views: &'a LaunchViews,
    pub inputs: &'a [usize],
    pub outputs: &'a [usize],
}

/// All that is compiled into the kernel.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Wavefront {
    pub rank: usize,
    /// The threads of a group, down a slice and across it.
    pub threads: [usize; 2],
    /// The neighbouring columns that each thread takes.
    pub width: usize,
    pub has_wide_indices: bool,
    /// The cells before a tile and after it.
    pub halo: PerAxis<[usize; 2]>,
    pub blocks: Vec<Block>,
    pub domains: Vec<DomainForm>,
    pub launches: Vec<Member>,
    pub sweeps: Vec<Sweep>,
    pub levels: Vec<Level>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block {
    pub dtype: DType,
    /// The cells from one of its elements to the next.
    pub spacings: PerAxis<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DomainForm {
    pub steps: PerAxis<usize>,
    /// Whether it has all the mesh's cells along each axis.
    pub is_whole: PerAxis<bool>,
    /// Whether it spans the mesh's interior. If not, it has no cell there.
    pub has_interior: bool,
    /// As in [`Domain`].
    pub kernel_axes: PerAxis<Option<usize>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Member {
    pub kernel: Arc<Kernel>,
    /// The first member that has this kernel and these sizes. They share parameters, and so their guards.
    pub alike: usize,
    pub inputs: Vec<usize>,
}

/// The stores of one launch that have the same domain.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sweep {
    pub launch: usize,
    pub domain: usize,
    pub lag: usize,
    /// The loads that take a cell of a level. One that is `None` is never made within this domain.
    pub reads: Vec<(ValueId, Option<Read>)>,
    /// The other values that the stores need. A load among these reads a block that no sweep writes.
    pub computed: Vec<ValueId>,
    /// Those of them that are the same all over the interior.
    pub interior_guards: Vec<(ValueId, bool)>,
    pub writes: Vec<Write>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Read {
    pub level: usize,
    pub shift: PerAxis<isize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Write {
    pub value: ValueId,
    pub level: usize,
    /// The level that the cells outside the domain come from, if the array has any.
    pub outside: Option<usize>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Level {
    pub block: usize,
    pub lag: usize,
    /// Present unless a sweep computes it.
    pub load: Option<Load>,
    /// The domains in which it is stored.
    pub stored: Vec<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Load {
    /// A domain that is overwritten before anything reads it.
    pub skipped: Option<usize>,
    /// Whether any sweep needs it outside the tile.
    pub has_halo: bool,
    /// Whether other groups overwrite the halo, so that an earlier launch must save it.
    pub is_saved: bool,
}

/// The sizes that a wavefront leaves to its launch.
pub struct WavefrontSizes {
    pub mesh: Mesh,
    pub domains: Vec<Domain>,
    /// For each member.
    pub launches: Vec<LaunchSizes>,
    /// How far the groups move in all. On a mesh of one axis, each step takes a group to its next tile.
    pub step_count: usize,
    pub steps_per_group: usize,
    pub tiles: PerAxis<usize>,
    /// Where the cells that a group has at one time may start, if they are all to be in the interior.
    pub inner_starts: PerAxis<Range<usize>>,
    pub halo_bytes: usize,
    pub saved_microseconds: f64,
}

pub struct Choice {
    /// The wavefront of the first few launches that gains the most, if any gains enough.
    pub best: Option<(Wavefront, WavefrontSizes)>,
    /// Whether all the launches fit one wavefront, so that more might make a better one.
    pub could_grow: bool,
}

impl Choice {
    /// `is_dead` tells the blocks that no one reads after the last launch, and `fits` whether the device takes a
    /// wavefront's parameters.
    pub fn among(
        launches: &[Candidate<'_>],
        is_dead: &dyn Fn(usize) -> bool,
        fits: &dyn Fn(&Wavefront, &WavefrontSizes) -> bool,
        limits: &Limits,
    ) -> Self {
        let (mut choice, mut best_speed_up) =
            (Self { best: None, could_grow: false }, MIN_SPEED_UP);
        let Some(mesh) = Mesh::of(launches) else { return choice };
        let (mut builder, mut apart) = (Builder::new(&mesh, limits), 0.0);
        for (index, launch) in launches.iter().enumerate() {
            let (members, later) = launches.split_at(index + 1);
            let wavefront = builder.add(launch).and_then(|()| builder.finish(later, is_dead));
            let Some(wavefront) = wavefront.filter(|own| !own.is_too_large(limits)) else {
                return choice;
            };
            apart += estimate::alone(launch, limits);
            let Some(mut sizes) = wavefront.sizes(&builder, members, limits) else { continue };
            let together = wavefront.time(&sizes, limits);
            if apart / together > best_speed_up
                && wavefront.saves_loads()
                && fits(&wavefront, &sizes)
            {
                sizes.saved_microseconds = (apart - together) * limits.byte_picoseconds / 1e6;
                (best_speed_up, choice.best) = (apart / together, Some((wavefront, sizes)));
            }
        }
        Self { could_grow: true, ..choice }
    }
}

impl Wavefront {
    pub fn index_type(&self) -> DType {
        if self.has_wide_indices { DType::U64 } else { DType::U32 }
    }

    pub fn group_size(&self) -> usize {
        self.threads.iter().product()
    }

    /// The rows and columns of a tile, without its halo. The columns are those of an even number of threads, so that
    /// no two tiles store to one sector of memory.
    pub fn tile(&self) -> [usize; 2] {
        let ([down, across], [_, rows, columns]) = (self.threads, self.halo.map(|[a, b]| a + b));
        [
            down.saturating_sub(rows),
            across.saturating_sub(columns / self.width) / 2 * 2 * self.width,
        ]
    }

    /// Each use of a level, with how many steps ago the level had the slice that is used. A sweep's `outside`
    /// counts too.
    pub fn uses(&self) -> impl Iterator<Item = (Read, usize)> {
        self.sweeps.iter().flat_map(|sweep| sweep.uses().map(|read| (read, self.age(sweep, read))))
    }

    pub fn age(&self, sweep: &Sweep, Read { level, shift }: Read) -> usize {
        (sweep.lag as isize - shift[0]) as usize - self.levels[level].lag
    }

    pub fn dtype(&self, level: &Level) -> DType {
        self.blocks[level.block].dtype
    }

    pub fn greatest_lag(&self) -> usize {
        self.levels.iter().map(|own| own.lag).fold(0, usize::max)
    }

    pub fn saved_levels(&self) -> impl Iterator<Item = usize> {
        (0..self.levels.len())
            .filter(|&own| self.levels[own].load.is_some_and(|load| load.is_saved))
    }
}

impl Sweep {
    fn uses(&self) -> impl Iterator<Item = Read> {
        let outside = self.writes.iter().filter_map(|own| own.outside);
        (self.reads.iter().filter_map(|&(_, read)| read)).chain(outside.map(Read::in_place))
    }
}

impl Read {
    pub fn in_place(level: usize) -> Self {
        Self { level, shift: [0; 3] }
    }

    /// Whether some threads take it from others, through local memory.
    pub fn crosses_threads(self) -> bool {
        self.shift[1..] != [0, 0]
    }
}

impl WavefrontSizes {
    pub fn group_count(&self) -> usize {
        self.tiles.iter().product()
    }
}
