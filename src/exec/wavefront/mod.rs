//! Decides what a GPU does with the first launches of a queue, and remembers that.
//!
//! Choosing a wavefront takes longer than most kernels run. A loop brings the same launches again and again, so
//! the choice is cached by their plans. Other loops bring new plans all the time, as one does that fills a row of a
//! table on each turn. So it is also cached, by the kernels alone, whether there is anything to choose.

mod kernel;

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Cache;
use super::queue::Held;
use crate::backend::Handle;
use crate::codegen;
use crate::device::Device;
use crate::plan::Launch;
use crate::schedule::wavefront::{Candidate, Choice, Wavefront, WavefrontSizes};
use kernel::Chosen;

/// So many large launches show whether the first can lead a wavefront. If it can't, it waits for no more.
const PREVIEW_LENGTH: usize = 4;
/// No choice looks further ahead.
const MAX_CANDIDATES: usize = 40;
/// Between two steps, a loop makes fewer small launches than this. After so many, it has gone on to other work, as
/// a multigrid cycle does, and the device would idle if the large ones still waited.
const MAX_SMALL_IN_A_ROW: usize = 8;
/// About how long a choice takes.
const CHOICE_MICROSECONDS: f64 = 500.0;
/// After so many choices for the same kernels, in a row, that were used once and saved less than they took, no
/// more are made.
const MAX_VAIN_CHOICES: usize = 64;

/// What has become of the first launch of a queue.
pub enum Outcome {
    /// It waits for more launches.
    Waits,
    /// So many launches must run one after another. No block has changed.
    Apart(usize),
    /// So many launches have run as a wavefront.
    Ran(usize),
}

/// Something that is compared by its address, which it keeps from being used again.
struct Address<T>(Arc<T>);

/// Some launches, each known by its `T`. Their blocks are numbered in the order of their first use.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key<T> {
    launches: Vec<T>,
    /// The numbers of each launch's inputs, and then of its outputs.
    numbers: Vec<usize>,
    is_dead: Vec<bool>,
}

/// What is known of a few kernels, whatever their offsets are.
struct Preview {
    is_hopeless: bool,
    vain_choices: AtomicUsize,
}

/// `is_due` if the launch can't wait. No one reads the `dead` blocks after the last launch.
///
/// # Safety
/// The launches could be enqueued now, one after another.
pub unsafe fn advance(device: Device, launches: &[Held], dead: &[Handle], is_due: bool) -> Outcome {
    let small = launches.iter().rev().take_while(|own| !own.is_large).count();
    let is_due = is_due || small >= MAX_SMALL_IN_A_ROW || launches.len() >= MAX_CANDIDATES;
    let mut large = (0..launches.len()).filter(|&index| launches[index].is_large);
    let first = match large.nth(PREVIEW_LENGTH - 1) {
        _ if !launches[0].is_large => return Outcome::Apart(1),
        Some(last) => &launches[..=last],
        None if is_due => launches,
        None => return Outcome::Waits,
    };
    let (key, _) = Key::new(
        first,
        |_| true,
        |held| {
            // Counts that differ by a few percent are alike.
            let (Launch { kernel, sizes, .. }, _) = held.ready.launch(held.index);
            (Address(Arc::clone(kernel)), (sizes.count as f32).to_bits() >> 19)
        },
    );
    let preview = device.state::<Cache<_, _>>().get_or_make(&key, || {
        let Choice { best, could_grow } = key.choose(device, first);
        Preview { is_hopeless: best.is_none() && !could_grow, vain_choices: 0.into() }
    });
    match (preview.is_hopeless, is_due) {
        (true, _) => return Outcome::Apart(1),
        (false, false) => return Outcome::Waits,
        (false, true) => {}
    }

    let all = &launches[..launches.len().min(MAX_CANDIDATES)];
    let is_dead = |block| all.len() == launches.len() && dead.contains(&block);
    let (key, blocks) =
        Key::new(all, is_dead, |held| (Address(Arc::clone(&held.ready)), held.index));
    let mut is_new = false;
    let chosen = device.state::<Cache<_, _>>().get_or_make(&key, || {
        is_new = true;
        let may_choose = preview.vain_choices.fetch_add(1, Ordering::Relaxed) < MAX_VAIN_CHOICES;
        Some(Chosen::new(device, may_choose.then(|| key.choose(device, all))?.best?))
    });
    let Some(chosen) = &*chosen else { return Outcome::Apart(1) };
    if !is_new || chosen.sizes.saved_microseconds > CHOICE_MICROSECONDS {
        preview.vain_choices.store(0, Ordering::Relaxed);
    }
    // SAFETY: the caller's promise, and the wavefront was chosen for such launches.
    match unsafe { chosen.launch(device, all, &blocks) } {
        true => Outcome::Ran(chosen.len()),
        false => Outcome::Apart(chosen.len()),
    }
}

impl<T> Key<T> {
    /// Also returns the block that has each number.
    fn new(
        launches: &[Held],
        is_dead: impl Fn(Handle) -> bool,
        describe: impl Fn(&Held) -> T,
    ) -> (Self, Vec<Handle>) {
        let mut blocks = Vec::new();
        let number = |block: &Handle| {
            blocks.iter().position(|own| own == block).unwrap_or_else(|| {
                blocks.push(*block);
                blocks.len() - 1
            })
        };
        let all =
            launches.iter().flat_map(|own| own.bindings.inputs.iter().chain(&own.bindings.outputs));
        let numbers = all.map(number).collect();
        let is_dead = blocks.iter().copied().map(is_dead).collect();
        (Self { launches: launches.iter().map(describe).collect(), numbers, is_dead }, blocks)
    }

    fn choose(&self, device: Device, launches: &[Held]) -> Choice {
        let mut numbers = &self.numbers[..];
        let mut take = |count| numbers.split_off(..count).expect("each slot has a block");
        let candidates = Vec::from_iter(launches.iter().map_while(|held| {
            let (launch, dispatch) = held.ready.launch(held.index);
            let (inputs, outputs) = (take(launch.loads.len()), take(launch.stores.len()));
            let views = dispatch.views(launch)?;
            Some(Candidate { kernel: &launch.kernel, sizes: &launch.sizes, views, inputs, outputs })
        }));
        // A launch that is no candidate may read any of its blocks.
        let has_all = candidates.len() == launches.len();
        let is_dead = |block: usize| has_all && self.is_dead[block];
        let fits = |wavefront: &Wavefront, sizes: &WavefrontSizes| {
            codegen::wavefront::parameters(wavefront, sizes).count()
                <= device.limits().max_arguments
        };
        let choice = Choice::among(&candidates, &is_dead, &fits, device.limits());
        Choice { could_grow: choice.could_grow && has_all, ..choice }
    }
}

impl<T> Clone for Address<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> PartialEq for Address<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Address<T> {}

impl<T> Hash for Address<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
