//! The elements that a Python array and its views share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use ndexpr::dynamic::{DType, DynArray, Loan, SharedMemory};
use ndexpr::{Device, Error, ErrorKind, Result};
use parking_lot::{Mutex, MutexGuard};

use crate::boundary::is_forked;
use crate::capture::{self, Scope};
use crate::selection::{List, Selection};
use crate::view::{View, reshaped};

pub struct Storage {
    pub device: Device,
    pub dtype: DType,
    pub shape: List<usize>,
    /// The recording in which it was made.
    pub scope: Scope,
    /// It goes up after each write.
    version: AtomicU64,
    /// Held through a write, which may have to read first. Neither lock is held while the GIL is wanted.
    writer: Mutex<()>,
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

/// Runs `work`, and evaluates its results if it has read shared memory, which may change at any time after.
pub fn with_loans<R: AsMut<[DynArray]>>(work: impl FnOnce(&mut Loans) -> Result<R>) -> Result<R> {
    let mut loans = Loans::default();
    let mut results = work(&mut loans)?;
    loans.0.iter().try_for_each(|own| own.settle(results.as_mut())).map(|()| results)
}

impl Storage {
    pub fn private(array: DynArray) -> Arc<Self> {
        Self::new(
            *array.device(),
            array.dtype(),
            List::from_slice(array.shape()),
            State::Private(array),
        )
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
        let (scope, version, writer) = (Scope::current(), 0.into(), ().into());
        Arc::new(Self { device, dtype, shape, scope, version, writer, state: state.into() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        if let State::Shared(memory, Some(own)) = &*state
            && Arc::strong_count(memory) == 1
        {
            *state = State::Private(own.clone());
            // The other library may have written to it.
            self.version.fetch_add(1, SeqCst);
        }
        state
    }

    pub fn version(&self) -> u64 {
        self.version.load(SeqCst)
    }

    pub fn is_shared(&self) -> bool {
        matches!(*self.state(), State::Shared(..))
    }

    /// All the elements, in any shape.
    pub fn read(self: &Arc<Self>, loans: &mut Loans) -> Result<DynArray> {
        capture::note(self);
        match &*self.state() {
            State::Private(own) => Ok(own.clone()),
            State::Shared(memory, _) => {
                let loan = memory.lend()?;
                let array = loan.array().clone();
                loans.0.push(loan);
                Ok(array)
            }
        }
    }

    /// The `source` has the view's type and device, and depends on no loan. With a `version`, it is written only if
    /// that is still the latest. The result is whether it was.
    pub fn write(&self, view: &View, source: DynArray, version: Option<u64>) -> Result<bool> {
        if !Scope::current().may_write_to(self.scope) {
            let text = "a recorded function can't write to an array that it captures; pass the array as an argument";
            return Err(Error::new(ErrorKind::InvalidArgument, text));
        }
        let _writer = self.writer.lock();
        if version.is_some_and(|own| own != self.version()) {
            return Ok(false);
        }
        self.replace(view, source)?;
        self.version.fetch_add(1, SeqCst);
        Ok(true)
    }

    fn replace(&self, view: &View, source: DynArray) -> Result<()> {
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
    pub fn share(self: &Arc<Self>) -> Result<Arc<SharedMemory>> {
        capture::note(self);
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
