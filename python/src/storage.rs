//! The elements that a Python array and its views share.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use ndexpr::dynamic::{DType, DynArray, Loan, SharedMemory};
use ndexpr::{Device, Result};
use parking_lot::{Mutex, MutexGuard};

use crate::boundary::is_forked;
use crate::selection::{List, Selection};
use crate::view::{View, reshaped};

pub struct Storage {
    pub device: Device,
    pub dtype: DType,
    pub shape: List<usize>,
    pub writes: AtomicU64,
    /// It is never held while the GIL is wanted.
    state: Mutex<State>,
}

#[derive(Clone)]
enum State {
    /// A write replaces the value, so a pending expression still sees the old one. The value keeps the shape in which it
    /// was last written, since a write through a reshape would copy it.
    Private(DynArray),
    /// Another library has the address. If the memory is ours, its value is kept for when that library is done.
    Shared(Arc<SharedMemory>, Option<DynArray>),
}

/// The loans of the shared memory that an operation reads.
#[derive(Default)]
pub struct Loans(Vec<Loan>);

impl Loans {
    /// Evaluates the operation's results if it has read any.
    pub fn settle(self, results: &mut [DynArray]) -> Result<()> {
        self.0.iter().try_for_each(|own| own.settle(results))
    }
}

/// Some storage, as it was when it was read.
pub struct Sighting {
    storage: Weak<Storage>,
    writes: u64,
    was_shared: bool,
}

thread_local! {
    /// What this thread has read, while anyone is asking.
    static SIGHTINGS: RefCell<Option<Vec<Sighting>>> = const { RefCell::new(None) };
}

impl Sighting {
    /// Runs `work`, and lists what it reads.
    pub fn during<R>(work: impl FnOnce() -> R) -> (R, Vec<Self>) {
        let outer = SIGHTINGS.replace(Some(Vec::new()));
        let result = work();
        (result, SIGHTINGS.replace(outer).unwrap_or_default())
    }

    pub fn is_alive(&self) -> bool {
        self.storage.strong_count() > 0
    }

    /// Whether its elements may have changed since.
    pub fn is_stale(&self) -> bool {
        let has_changed =
            |own: Arc<Storage>| own.writes.load(Relaxed) != self.writes || own.state().is_shared();
        self.was_shared || self.storage.upgrade().is_some_and(has_changed)
    }
}

impl State {
    fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(..))
    }
}

impl Storage {
    pub fn private(array: DynArray) -> Arc<Self> {
        Self::new(*array.device(), array.dtype(), array.shape().into(), State::Private(array))
    }

    pub fn imported(
        device: Device,
        dtype: DType,
        shape: &[usize],
        memory: SharedMemory,
    ) -> Arc<Self> {
        Self::new(device, dtype, shape.into(), State::Shared(Arc::new(memory), None))
    }

    fn new(device: Device, dtype: DType, shape: List<usize>, state: State) -> Arc<Self> {
        Arc::new(Self { device, dtype, shape, writes: 0.into(), state: state.into() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        if let State::Shared(memory, Some(own)) = &*state
            && Arc::strong_count(memory) == 1
        {
            *state = State::Private(own.clone());
            // The other library may have written to it.
            self.writes.fetch_add(1, Relaxed);
        }
        state
    }

    /// All the elements, in any shape.
    pub fn read(self: &Arc<Self>, loans: &mut Loans) -> Result<DynArray> {
        let state = self.state();
        let sighting = || Sighting {
            storage: Arc::downgrade(self),
            writes: self.writes.load(Relaxed),
            was_shared: state.is_shared(),
        };
        SIGHTINGS.with_borrow_mut(|all| all.iter_mut().for_each(|all| all.push(sighting())));
        match &*state {
            State::Private(own) => Ok(own.clone()),
            State::Shared(memory, _) => {
                let loan = memory.lend()?;
                let array = loan.array().clone();
                loans.0.push(loan);
                Ok(array)
            }
        }
    }

    /// The `source` has the view's type and device, and depends on no loan.
    pub fn write(&self, view: &View, source: DynArray) -> Result<()> {
        self.writes.fetch_add(1, Relaxed);
        let memory = match &mut *self.state() {
            State::Private(own) => return view.write(own, source),
            State::Shared(memory, _) => Arc::clone(memory),
        };
        let (parts, source) = match view.as_selection().filter(|_| view.start == self.shape) {
            Some(selection) => selection.for_write(source)?,
            None => {
                let loan = memory.lend()?;
                let mut all = [loan.array().clone()];
                view.write(&mut all[0], source)?;
                loan.settle(&mut all)?;
                let [all] = all;
                Selection::whole(&self.shape).for_write(reshaped(all, &self.shape)?)?
            }
        };
        memory.assign_slice(&parts, source)
    }

    /// Keeps the elements at one address for as long as the result lives.
    pub fn share(&self) -> Result<Arc<SharedMemory>> {
        let mut state = self.state();
        match &mut *state {
            State::Shared(memory, _) => Ok(Arc::clone(memory)),
            State::Private(own) => {
                *own = reshaped(own.clone(), &self.shape)?;
                // SAFETY: `state` gives the array out again only once no one else has the memory.
                let memory = Arc::new(unsafe { SharedMemory::of(own) }?);
                *state = State::Shared(Arc::clone(&memory), Some(own.clone()));
                Ok(memory)
            }
        }
    }
}

impl Drop for Storage {
    /// A forked child frees nothing. A lock of the library may be held there by a thread that it lacks.
    fn drop(&mut self) {
        if is_forked() {
            std::mem::forget(self.state.get_mut().clone());
        }
    }
}
