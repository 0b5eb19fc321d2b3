//! Collective operations on arrays, for a program that runs one MPI rank for each device. Needs the
//! feature `mpi`.
//!
//! ```
//! use ndexpr::mpi::{Ranks, Sum};
//! use ndexpr::prelude::*;
//!
//! // The library has threads of its own, which never call MPI.
//! let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
//! let ranks = Ranks::new(&universe.world())?;
//! let ones = Array::<f32>::ones(&ranks.device()?, [3]);
//! assert_eq!(ranks.all_reduce(&ones, Sum)?.to_vec()?, [ranks.count() as f32; 3]);
//! # Ok::<(), ndexpr::Error>(())
//! ```
//!
//! # Errors
//! Every rank makes the same calls, in the same order. A call then succeeds on all ranks or fails on
//! all: if shapes, types or other arguments differ, or if an evaluation or an allocation fails on one.

mod agreement;
mod messages;
mod reduction;

use std::mem::ManuallyDrop;
use std::{env, fmt};

use ::mpi::topology::{Communicator, SimpleCommunicator};

use crate::Array;
use crate::Element;
use crate::Plain;
use crate::array::{Storage, try_with_capacity};
use crate::device::Device;
use crate::error::{Call, Result, error};
use crate::lazy;
pub use reduction::{Max, Min, Product, Reduction, Sum};

/// If all ranks' arrays together are no larger, each rank reduces them all, which saves a round.
const FEW_BYTES: usize = 64 << 10;

/// The environment variables in which Open MPI, MPICH, MVAPICH, Cray's launcher and Slurm number
/// the processes of each host.
const LOCAL_RANK_VARIABLES: [&str; 5] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

/// The ranks of a communicator.
pub struct Ranks {
    /// A duplicate, so that our messages never meet the program's.
    communicator: ManuallyDrop<SimpleCommunicator>,
    local_rank: usize,
}

/// What lies beyond the first rank and the last, in an [`exchange`](Ranks::exchange).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ends {
    /// The first and last ranks each have only one neighbour.
    Open,
    /// The first and last ranks are neighbours.
    Periodic,
}

/// What an [`exchange`](Ranks::exchange) brings. There is nothing from beyond an open end.
#[derive(Clone)]
pub struct Neighbours<T> {
    /// What the rank before this one sent to its next.
    pub previous: Option<Array<T>>,
    /// What the rank after this one sent to its previous.
    pub next: Option<Array<T>>,
}

impl Ranks {
    /// Wraps a duplicate of `communicator`. All of its ranks must call this.
    ///
    /// # Errors
    /// If it is an inter-communicator.
    #[track_caller]
    pub fn new(communicator: &impl Communicator) -> Result<Self> {
        if communicator.test_inter() {
            return Err(error!(InvalidArgument, "it is an inter-communicator")
                .during(Call::to("Ranks::new")));
        }
        let local_rank = local_rank(communicator);
        Ok(Self { communicator: ManuallyDrop::new(communicator.duplicate()), local_rank })
    }

    /// This process's rank, from 0.
    pub fn rank(&self) -> usize {
        self.communicator.rank() as usize
    }

    /// The number of ranks.
    pub fn count(&self) -> usize {
        self.communicator.size() as usize
    }

    /// As [`Device::auto`], but spreads the ranks on a host over its GPUs. All ranks call this.
    #[track_caller]
    pub fn device(&self) -> Result<Device> {
        Call::to("device").run(|| self.agree_on("device", Device::for_local_rank(self.local_rank)))
    }

    /// Returns `outcome` if it is `Ok` on every rank, and an error on every rank otherwise. Use it
    /// after work that may fail on one rank alone, so that no rank is left waiting in its next
    /// call.
    #[track_caller]
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        Call::to("agree").run(|| self.agree_on("agree", outcome))
    }

    /// Combines each element of `x` with the same one on the other ranks. Every rank gets the same
    /// bits, by the rules of [`sum_axis`](Array::sum_axis) and its kin.
    #[track_caller]
    pub fn all_reduce<T: Element, R: Reduction<T>>(&self, x: &Array<T>, _: R) -> Result<Array<T>> {
        Call::to("all_reduce").run(|| {
            let (count, bytes) = (self.count(), x.untyped.value().map_or(0, |value| value.bytes));
            let is_small = bytes.saturating_mul(count) <= FEW_BYTES;
            // Otherwise each rank reduces one share of the elements, for all.
            let share = if is_small {
                bytes
            } else {
                bytes.div_ceil(count).next_multiple_of(size_of::<T>())
            };
            let total = share.saturating_mul(count);
            let prepare = || Ok((fetch(x, total)?, zeroed(total)?));
            let (mut own, mut all) =
                self.begin(format_args!("all_reduce by {}", R::NAME), &[x], prepare)?;
            match is_small {
                true => self.gather_bytes(&own[..share], &mut all),
                false => self.transpose_bytes(&own, &mut all),
            }
            let shape = [count, share / size_of::<T>()];
            let stacked = deliver::<T>(Device::cpu(), &shape, &all);
            let mut reduced = stacked.and_then(|stacked| fetch(&R::over_ranks(&stacked), 0));
            if !is_small {
                self.gather_bytes(&self.agree_on("all_reduce", reduced)?, &mut own);
                reduced = Ok(own);
            }
            self.end(reduced.and_then(|reduced| deliver(*x.device(), x.shape(), &reduced[..bytes])))
        })
    }

    /// The `x` of every rank, stacked in order along a new first axis.
    #[track_caller]
    pub fn all_gather<T: Plain>(&self, x: &Array<T>) -> Result<Array<T>> {
        Call::to("all_gather").run(|| {
            let (own, mut all) = self.begin(format_args!("all_gather"), &[x], || {
                let own = fetch(x, 0)?;
                let all = zeroed(own.len().saturating_mul(self.count()))?;
                Ok((own, all))
            })?;
            self.gather_bytes(&own, &mut all);
            self.end(deliver(*x.device(), &[&[self.count()], x.shape()].concat(), &all))
        })
    }

    /// The `x` of rank `root`. On the others, `x` gives only the shape and the device, and is not
    /// evaluated: [`Array::zeros`] will do.
    #[track_caller]
    pub fn broadcast<T: Plain>(&self, root: usize, x: &Array<T>) -> Result<Array<T>> {
        Call::to("broadcast").run(|| {
            let (count, is_root) = (self.count(), root == self.rank());
            let mut bytes =
                self.begin(format_args!("broadcast from rank {root}"), &[x], || match is_root {
                    _ if root >= count => {
                        Err(error!(OutOfRange, "there is no rank {root} among {count}"))
                    }
                    true => fetch(x, 0),
                    false => zeroed(x.untyped.value()?.bytes),
                })?;
            self.broadcast_bytes(root, &mut bytes);
            self.end(if is_root { Ok(x.clone()) } else { deliver(*x.device(), x.shape(), &bytes) })
        })
    }

    /// Sends one array to the rank before this one and another to the rank after it, and receives
    /// theirs. The two may differ in shape.
    #[track_caller]
    pub fn exchange<T: Plain>(
        &self,
        to_previous: &Array<T>,
        to_next: &Array<T>,
        ends: Ends,
    ) -> Result<Neighbours<T>> {
        Call::to("exchange").run(|| {
            let (rank, last, wraps) = (self.rank(), self.count() - 1, ends == Ends::Periodic);
            let previous = rank.checked_sub(1).or(wraps.then_some(last));
            let next = (rank < last).then_some(rank + 1).or(wraps.then_some(0));
            let arrays = [to_previous, to_next];
            let [backward, forward, mut from_next, mut from_previous] =
                self.begin(format_args!("exchange with {ends:?} ends"), &arrays, || {
                    let (backward, forward) = (fetch(to_previous, 0)?, fetch(to_next, 0)?);
                    let (from_next, from_previous) =
                        (zeroed(backward.len())?, zeroed(forward.len())?);
                    Ok([backward, forward, from_next, from_previous])
                })?;
            self.shift_bytes(&forward, next, &mut from_previous, previous);
            self.shift_bytes(&backward, previous, &mut from_next, next);
            let received = |sender: Option<usize>, like: &Array<T>, bytes: &[u8]| {
                sender.map(|_| deliver(*like.device(), like.shape(), bytes)).transpose()
            };
            self.end(received(previous, to_next, &from_previous).and_then(|previous| {
                Ok(Neighbours { previous, next: received(next, to_previous, &from_next)? })
            }))
        })
    }
}

/// This process's index among the job's processes on its host. All ranks of `communicator` call
/// this.
fn local_rank(communicator: &impl Communicator) -> usize {
    let world = SimpleCommunicator::world();
    if communicator.size() == world.size() {
        return communicator.split_shared(world.rank()).rank() as usize;
    }
    // Ranks outside the communicator share the host too, but are not here to be counted.
    let told = LOCAL_RANK_VARIABLES.into_iter().find_map(|name| env::var(name).ok()?.parse().ok());
    told.unwrap_or(world.rank() as usize)
}

impl Drop for Ranks {
    fn drop(&mut self) {
        let mut is_finalised = 0;
        // SAFETY: MPI answers this at any time, and the communicator is not used again. Freeing it
        // after the end would abort the job.
        unsafe {
            ::mpi::ffi::MPI_Finalized(&mut is_finalised);
            if is_finalised == 0 {
                ManuallyDrop::drop(&mut self.communicator);
            }
        }
    }
}

impl fmt::Debug for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.count())
    }
}

impl<T: Plain> fmt::Debug for Neighbours<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Neighbours")
            .field("previous", &self.previous)
            .field("next", &self.next)
            .finish()
    }
}

fn zeroed(bytes: usize) -> Result<Vec<u8>> {
    let mut zeros = try_with_capacity(bytes)?;
    zeros.resize(bytes, 0);
    Ok(zeros)
}

/// Downloads the bytes of `x`, padded with zeros to at least `least` bytes.
fn fetch<T: Plain>(x: &Array<T>, least: usize) -> Result<Vec<u8>> {
    let value = x.untyped.value()?;
    lazy::evaluate(&[value])?;
    let mut bytes = zeroed(value.bytes.max(least))?;
    // SAFETY: `bytes` is long enough for all the value's elements.
    unsafe { lazy::download(value, 0..value.shape.count(), bytes.as_mut_ptr()) }?;
    Ok(bytes)
}

/// Uploads received `bytes` as an array. The ranks have agreed that the bytes are values of `T`.
fn deliver<T: Plain>(device: Device, shape: &[usize], bytes: &[u8]) -> Result<Array<T>> {
    let storage = Storage::of::<T>();
    lazy::upload(device, storage.dtype, storage.stored(shape)?, bytes)
        .map(|value| Array::new(value.into()))
}
