//! A value on a device: either stored, or one pending operation on other values. A value is modified
//! only when it has a single holder.

use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering, fence};
use std::sync::{Arc, OnceLock};

use super::SpinLock;
use super::flush::Flush;
use super::indices::KnownIndices;
use super::operation::Operation;
use super::state::{Guarded, State};
use super::trace::Stamp;
use crate::device::{Buffer, Device};
use crate::error::{Result, error};
use crate::exec::Recorder;
use crate::ir::{DType, Shape};
use crate::plan::Reason;
use crate::tree::NodeKind;

pub struct Value {
    pub device: Device,
    pub dtype: DType,
    pub shape: Shape,
    /// The size of the value once stored, saturating at `usize::MAX`.
    pub bytes: usize,
    /// Set once, and read without a lock.
    pub(super) storage: OnceLock<Arc<Buffer>>,
    pub(super) guarded: SpinLock<Guarded>,
    pub(super) stamp: Stamp,
    /// Its index in the last graph to take it in. While it is busy, no other graph can change that.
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

// Each change of state is one assignment, and a graph releases its values when it is dropped.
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
            guarded: Guarded::new(state),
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

    /// Runs any launches that are held back and use its buffer. The host may then do as it likes with that.
    #[inline]
    pub fn catch_up(&self) -> Result<()> {
        self.storage.get().map_or(Ok(()), |own| self.device.catch_up(&[], &[own.block]))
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

    #[inline]
    pub(super) fn store(&self, buffer: Arc<Buffer>, cause: (Flush, Reason)) {
        self.storage.get_or_init(|| buffer);
        self.release(Some(State::Stored(Some(cause))));
    }
}
