//! Runs several element-wise launches in one pass over memory. Their kernels and buffers are unchanged, and so are
//! their bits.
//!
//! Each thread takes a *slab* of the arrays, and moves all the launches along it, a band at a time. Each launch lags
//! behind those before it by as much as their [footprints](Footprint) demand, and so finds its data in the cache.
//! For ten steps of a five-point stencil, the second is one row behind the first, and the tenth nine rows.
//!
//! Near the ends of a slab, a launch would need what another thread computes. So each does only a *core*, a little
//! shorter than those of the launches before it. The *gaps* between the cores are filled afterwards, in order.

use std::iter;
use std::ops::Range;

use foldhash::HashMap;

use super::footprint::{Footprint, Unfinished};
use super::parallel;
use super::program::CpuProgram;
use super::run::Traffic;
use super::scratch::with_scratch;
use super::sweep::Sweep;
use crate::backend::{Bindings, Handle};
use crate::ir::{LaunchSizes, Limits};
use crate::schedule::Partition;

/// The launches advance this many times in the smallest slab that is worth a wavefront.
const MIN_BANDS: usize = 8;
/// Each needs scratch memory of its own.
const MAX_MEMBERS: usize = 256;
/// Threads that wait for longer than this share of the time lose what the cache gains.
const MAX_IDLE_SHARE: f64 = 0.2;
/// What all threads together may keep of the last cache, and what each has of its own at least.
const SHARED_CACHE_BYTES: usize = 16 << 20;
const OWN_CACHE_BYTES: usize = 3 << 19;

/// A sweep and its footprints, which start with those that it writes.
struct Member<'a> {
    sweep: Sweep<'a>,
    /// Whether it is the first sweep of its launch.
    is_first: bool,
    footprints: Vec<Footprint>,
}

struct Wavefront<'a> {
    members: &'a [Member<'a>],
    /// Where the members' accesses to each block end.
    lengths: HashMap<Handle, i128>,
    /// The launches advance by this much of the largest array at a time.
    band_bytes: usize,
    /// For each slab, each member's core.
    cores: Vec<Vec<Range<usize>>>,
}

/// Has the effect of running element-wise launches one after another. Returns how many of them shared a pass.
///
/// # Safety
/// Each would meet the requirements of [`CpuProgram::run`] in its turn. None has a lookup or tiles.
pub unsafe fn run_together<'a>(
    launches: impl Iterator<Item = (&'a CpuProgram, &'a LaunchSizes, &'a Partition, &'a Bindings)>
    + Clone,
    limits: &Limits,
) -> usize {
    let largest = launches.clone().map(|own| own.1.count).max().unwrap_or(0);
    let members = launches.flat_map(|(program, sizes, partition, bindings)| {
        // SAFETY: the caller's promise.
        unsafe {
            let sweeps =
                Sweep { program, sizes, bindings }.parts(partition, is_thin(sizes, largest));
            sweeps.into_iter().enumerate().map(|(index, own)| Member::new(own, index == 0))
        }
    });
    let members = Vec::from_iter(members);
    let (mut rest, mut shared) = (&members[..], 0);
    while !rest.is_empty() {
        let members = rest.split_off(..fitting(rest)).expect("there are that many");
        let launches = members.iter().filter(|own| own.is_first).count();
        let wavefront =
            (launches > 1 && saves_traffic(members)).then(|| Wavefront::new(members, limits));
        // SAFETY: the caller's promise. A wavefront keeps the order of any two accesses that conflict.
        unsafe {
            if let Some(wavefront) = wavefront.filter(Wavefront::is_balanced) {
                wavefront.run();
                shared += launches;
            } else {
                members.iter().for_each(|own| own.run_shared(own.all()));
            }
        }
    }
    shared
}

/// Whether a launch is far smaller than the largest, as a write to a boundary is.
fn is_thin(sizes: &LaunchSizes, largest: usize) -> bool {
    sizes.count * 4 < largest
}

/// How many of the first members can keep all that lies between the first of them and the last in the cache.
fn fitting(members: &[Member<'_>]) -> usize {
    let room = (SHARED_CACHE_BYTES / rayon::current_num_threads()).max(OWN_CACHE_BYTES);
    let (mut blocks, mut lags, mut largest) = (Vec::new(), 0, 0);
    let fits = |member: &&Member<'_>| {
        // A thin sweep moves along with the rest.
        largest = member.sweep.sizes.count.max(largest);
        if !is_thin(member.sweep.sizes, largest) {
            let moving = member.footprints.iter().filter(|own| own.step > 0);
            lags += moving.clone().map(|own| (own.end - own.start) / 2).max().unwrap_or(0);
            blocks.extend(moving.map(|own| own.block.0));
            blocks.sort_unstable();
            blocks.dedup();
        }
        lags * blocks.len() as i128 <= room as i128
    };
    members.iter().take(MAX_MEMBERS).take_while(fits).count().max(1)
}

/// Alone, a launch can write past the caches. In a wavefront, each block that is written must be read first.
fn saves_traffic(members: &[Member<'_>]) -> bool {
    let (mut apart, mut together) = (0, HashMap::<Handle, usize>::default());
    for Member { sweep, footprints, .. } in members {
        for own in footprints {
            let bytes = own.bytes_of(&(0..sweep.sizes.extents[0]));
            let bytes = ((bytes.end - bytes.start) as usize).min(sweep.sizes.count * own.size);
            let most = together.entry(own.block).or_default();
            (apart, *most) =
                (apart + bytes, (*most).max(bytes * (1 + usize::from(own.is_written))));
        }
    }
    4 * apart > 5 * together.values().sum::<usize>()
}

impl<'a> Member<'a> {
    unsafe fn new(sweep: Sweep<'a>, is_first: bool) -> Self {
        let mut footprints = Vec::<Footprint>::new();
        // SAFETY: the caller's promise.
        let touches = unsafe { sweep.touches() };
        for own in touches.into_iter().map(|own| Footprint::new(own, sweep.sizes)) {
            if !footprints.iter_mut().any(|known| known.absorb(&own)) {
                footprints.push(own);
            }
        }
        Self { sweep, is_first, footprints }
    }

    fn all(&self) -> Range<usize> {
        0..self.sweep.sizes.extents[0]
    }

    fn positions(&self, slices: Range<usize>) -> Range<usize> {
        let pitch = self.sweep.sizes.count_after(0);
        slices.start * pitch..slices.end * pitch
    }

    /// Runs these slices on all the threads.
    unsafe fn run_shared(&self, slices: Range<usize>) {
        let (Sweep { program, sizes, bindings }, positions) = (self.sweep, self.positions(slices));
        let traffic = Traffic::of_count(program, positions.len(), bindings);
        if !positions.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { program.run_shared(sizes, bindings, positions, traffic) };
        }
    }
}

impl<'a> Wavefront<'a> {
    fn new(members: &'a [Member<'a>], limits: &Limits) -> Self {
        let mut lengths = HashMap::default();
        for member in members {
            for own in &member.footprints {
                let length = lengths.entry(own.block).or_default();
                *length = own.bytes_of(&member.all()).end.max(*length);
            }
        }
        let band_bytes = limits.min_wavefront_bytes.div_ceil(MIN_BANDS);
        let mut wavefront = Self { members, lengths, band_bytes, cores: Vec::new() };
        let slabs = rayon::current_num_threads();
        wavefront.cores = (0..slabs).map(|slab| wavefront.cores_of(slab, slabs)).collect();
        wavefront
    }

    /// Whether the cores have most of the work, and each thread about the same share of that.
    fn is_balanced(&self) -> bool {
        let work = |(member, slices): (&Member<'_>, Range<usize>)| {
            member.positions(slices).len() as f64 * member.sweep.program.work as f64
        };
        let all: f64 = self.members.iter().map(|own| work((own, own.all()))).sum();
        let slabs = self
            .cores
            .iter()
            .map(|own| self.members.iter().zip(own.iter().cloned()).map(work).sum());
        let (in_cores, most) =
            slabs.fold((0.0, 0.0), |(sum, most), own: f64| (sum + own, own.max(most)));
        in_cores > all / 2.0 && most * self.cores.len() as f64 - in_cores < all * MAX_IDLE_SHARE
    }

    unsafe fn run(&self) {
        let (cores, slabs) = (&self.cores, self.cores.len());
        parallel::share(slabs, 1, |chunks| {
            // SAFETY: a core conflicts with nothing outside the cores of its own slab.
            chunks.flatten().for_each(|slab| unsafe { self.run_cores(&cores[slab], slab, slabs) })
        });
        for (index, member) in self.members.iter().enumerate() {
            let (end, mut start) = (member.all().end, 0);
            for core in cores.iter().map(|own| own[index].clone()).chain(iter::once(end..end)) {
                // SAFETY: all the earlier members are done, and no later one has touched what a gap does.
                unsafe { member.run_shared(start..core.start) };
                start = core.end;
            }
        }
    }

    /// How many of a member's slices are written to the first `parts` of so many equal ones, in its first output.
    fn slices_within(&self, member: &Member<'_>, parts: usize, all: usize) -> usize {
        match member.footprints.first() {
            _ if parts == 0 => 0,
            Some(first) if parts < all => {
                let edge = self.lengths[&first.block] * parts as i128 / all as i128;
                first.touching(edge..i128::MAX / 2, &member.all()).start
            }
            _ => member.all().end,
        }
    }

    /// Each member's core in one of so many slabs.
    fn cores_of(&self, slab: usize, slabs: usize) -> Vec<Range<usize>> {
        let mut outside = Unfinished::default();
        let core_of = |member: &Member<'_>| {
            let [start, end] = [slab, slab + 1].map(|own| self.slices_within(member, own, slabs));
            let core = outside.narrow(&member.footprints, start..end, |before, after| {
                if before.len() >= after.len() { before } else { after }
            });
            for slices in [0..core.start, core.end..member.all().end] {
                outside.add(&member.footprints, &slices);
            }
            core
        };
        self.members.iter().map(core_of).collect()
    }

    /// Takes each member through its core, a band at a time.
    unsafe fn run_cores(&self, cores: &[Range<usize>], slab: usize, slabs: usize) {
        let largest = self.lengths.values().copied().max().unwrap_or(0) as usize;
        let bands = largest.div_ceil(slabs * self.band_bytes).max(1);
        let bytes = self.members.iter().map(|own| own.sweep.program.scratch_bytes).sum();
        with_scratch(bytes, |mut scratch| {
            let mut progress = Vec::from_iter(cores.iter().map(|core| (core.clone(), None)));
            for band in 1..=bands {
                let mut earlier = Unfinished::default();
                for (member, (left, worker)) in self.members.iter().zip(&mut progress) {
                    let end = left.end.min(self.slices_within(
                        member,
                        slab * bands + band,
                        slabs * bands,
                    ));
                    let due =
                        earlier.narrow(&member.footprints, left.start..end, |before, _| before);
                    if !due.is_empty() {
                        left.start = due.end;
                        // SAFETY: all that these slices conflict with in earlier members is done. That includes
                        // the uniform values, which a worker loads as it is made.
                        unsafe {
                            let worker = worker
                                .get_or_insert_with(|| Box::new(member.sweep.worker(&mut scratch)));
                            worker.run(member.positions(due));
                        }
                    }
                    earlier.add(&member.footprints, left);
                }
            }
            debug_assert!(progress.iter().all(|(left, _)| left.is_empty()));
        });
    }
}
