//! A value on a device: either stored, or one pending operation on other values. A value is modified
//! only when it has a single holder.

use std::mem;
use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering, fence};
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::call::PendingCall;
use super::flush::Flush;
use super::indices::KnownIndices;
use super::terms::Terms;
use super::trace::Stamp;
use crate::device::{Buffer, Device};
use crate::error::{Error, Result, error};
use crate::exec::Recorder;
use crate::ir::{DType, Shape};
use crate::plan::Reason;
use crate::tree::{InternedView, Map, NodeKind, ReducedAxes};

pub struct Value {
    pub device: Device,
    pub dtype: DType,
    pub shape: Shape,
    /// The size of the value once stored, saturating at `usize::MAX`.
    pub bytes: usize,
    /// Set once, and read without a lock.
    storage: OnceLock<Arc<Buffer>>,
    state: Mutex<State>,
    /// Wakes the threads that wait while the state is `Busy`.
    released: Condvar,
    pub(super) stamp: Stamp,
    /// Its index in the last graph to take it in. While it is `Busy`, no other graph can change that.
    pub(super) member: AtomicU32,
    /// Whether it began as a view, so that looking for one need not lock other values.
    pub(super) is_view: bool,
    /// The time that plans have spent computing the value without storing it, as in `Plan::waste`.
    pub(super) waste: AtomicUsize,
    /// Whether its pending work may have a `take` with a bad index.
    pub(super) may_fail: AtomicBool,
    /// Whether a compound assignment made it, from the old value in its first operand.
    pub(super) is_assigned: AtomicBool,
    pub(super) known: KnownIndices,
    /// Present if the value depends on the argument of a function that is, or was, being recorded.
    /// Its buffer is then a placeholder.
    pub recorder: Option<Arc<Recorder>>,
}

#[repr(u64)] // As for `Term`.
pub(super) enum State {
    /// With why it was stored, if it was ever pending.
    Stored(Option<(Flush, Reason)>),
    Pending(Operation),
    /// A graph has taken the operation. No other thread can reach the operands through this value. If
    /// no one else holds the value, it stays so: a trace may still find it, but no one waits for it.
    Busy,
    /// It is the result at this index of work that the driver has interrupted.
    Suspended(Arc<dyn Suspension>, usize),
    /// It depends on a bad index, so it has let go of its operands.
    Failed(Failure),
}

/// Work that the driver interrupted after it had overwritten an input. Its results can't be computed
/// afresh, so whoever needs one runs the rest.
pub(super) trait Suspension: Send + Sync {
    /// Runs what is left, and returns the result at this index, with why it is stored.
    fn resume(&self, index: usize) -> Result<(Arc<Buffer>, (Flush, Reason))>;
}

#[derive(Clone)]
pub(super) struct Failure {
    pub error: Error,
    /// The array's value before the compound assignments that failed.
    pub earlier: Option<Arc<Value>>,
}

pub(super) struct Operation {
    pub kind: NodeKind,
    pub detail: Detail,
    pub operands: Terms,
}

/// What an operation needs besides its kind.
#[repr(u64)] // As for `Term`.
pub(super) enum Detail {
    None,
    View(InternedView),
    Axes(ReducedAxes),
    /// Which arrays in a list its call overwrites a copy of.
    Copied([bool; 3]),
    Call(Arc<PendingCall>),
    Output(usize),
}

// Nothing can panic while the state is locked, and a graph puts back what it took when it is dropped.
impl RefUnwindSafe for Value {}

impl Value {
    pub(super) fn stored(
        device: Device,
        dtype: DType,
        shape: Shape,
        buffer: Arc<Buffer>,
        recorder: Option<&Arc<Recorder>>,
    ) -> Arc<Self> {
        let value = Self::new(device, dtype, shape, State::Stored(None));
        let (stamp, recorder) = (Stamp::of_stored(device), recorder.cloned());
        Arc::new(Self { storage: buffer.into(), stamp, recorder, ..value })
    }

    #[inline(always)]
    pub(super) fn new(device: Device, dtype: DType, shape: Shape, state: State) -> Self {
        Self {
            device,
            dtype,
            bytes: shape.count().saturating_mul(dtype.size()),
            is_view: matches!(state, State::Pending(Operation { kind: NodeKind::View, .. })),
            shape,
            storage: OnceLock::new(),
            state: Mutex::new(state),
            released: Condvar::new(),
            stamp: Stamp::default(),
            member: AtomicU32::new(0),
            waste: AtomicUsize::new(0),
            may_fail: AtomicBool::new(false),
            is_assigned: AtomicBool::new(false),
            known: KnownIndices::default(),
            recorder: None,
        }
    }

    #[inline]
    pub fn is_pending(&self) -> bool {
        self.storage.get().is_none()
    }

    /// The operands of a pending value.
    #[inline(always)]
    pub(super) fn operands(&mut self) -> Option<&mut Terms> {
        if let State::Pending(own) = self.state.get_mut() { Some(&mut own.operands) } else { None }
    }

    /// Whether evaluating this value may fail on a bad index.
    #[inline]
    pub fn may_fail(&self) -> bool {
        self.may_fail.load(Ordering::Relaxed) && self.is_pending()
    }

    /// Notes that a compound assignment made this value.
    pub fn mark_assigned(&self) {
        self.is_assigned.store(true, Ordering::Relaxed);
    }

    /// The value's storage. Panics if the value is still pending.
    #[inline]
    pub fn buffer(&self) -> &Arc<Buffer> {
        self.storage.get().expect("the value has been evaluated")
    }

    /// An error if the value has no elements that anything outside a recording could read.
    pub fn expect_elements(&self) -> Result<()> {
        self.recorder.as_ref().map_or(Ok(()), |_| {
            Err(error!(
                InvalidArgument,
                "the array depends on the argument of a recorded function, so it has no elements \
                 to read; return it from that function"
            ))
        })
    }

    /// Whether the value is stored, and the caller's handle is the only way to its storage. If so,
    /// the caller may change its elements.
    pub fn claim(self: &Arc<Self>) -> bool {
        let is_only_value = Arc::strong_count(self) == 1 && !self.is_pending();
        // Reference counts are relaxed loads. Each fence makes all that a former holder did before
        // dropping its reference happen before what follows.
        fence(Ordering::Acquire);
        let is_only_holder = is_only_value && Arc::strong_count(self.buffer()) == 1;
        fence(Ordering::Acquire);
        if is_only_holder {
            self.known.forget();
        }
        is_only_holder
    }

    /// Takes the operation of a pending value, which leaves it `Busy`.
    #[inline(always)]
    pub(super) fn take(&self) -> Option<Operation> {
        let mut state = self.state.lock();
        match mem::replace(&mut *state, State::Busy) {
            State::Pending(operation) => Some(operation),
            other => {
                *state = other;
                None
            }
        }
    }

    #[inline(always)]
    pub(super) fn release(&self, state: State) {
        let _former = mem::replace(&mut *self.state.lock(), state);
        self.released.notify_all();
    }

    #[inline]
    pub(super) fn store(&self, buffer: Arc<Buffer>, cause: (Flush, Reason)) {
        self.storage.get_or_init(|| buffer);
        self.release(State::Stored(Some(cause)));
    }

    /// Why it was stored, if it was ever pending.
    pub(super) fn cause(&self) -> Option<(Flush, Reason)> {
        if let State::Stored(cause) = *self.state.lock() { cause } else { None }
    }

    pub(super) fn failure(&self) -> Option<Failure> {
        if let State::Failed(failure) = &*self.state.lock() { Some(failure.clone()) } else { None }
    }

    pub(super) fn suspension(&self) -> Option<(Arc<dyn Suspension>, usize)> {
        match &*self.state.lock() {
            State::Suspended(suspension, index) => Some((Arc::clone(suspension), *index)),
            _ => None,
        }
    }

    /// Looks at the state, once no graph has it. The caller must have no graph of its own.
    pub(super) fn inspect<R>(&self, look: impl FnOnce(&State) -> R) -> R {
        let mut state = self.state.lock();
        self.released.wait_while(&mut state, |state| matches!(state, State::Busy));
        look(&state)
    }
}

impl Operation {
    #[inline]
    pub fn map(&self) -> Option<&Map> {
        if let Detail::View(view) = &self.detail { Some(&view.map) } else { None }
    }

    #[inline(always)]
    pub fn values(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.operands.values()
    }
}
