//! The arrays that a recorded function reads besides its arguments. Their elements are fixed in its recording, so that must
//! be made again when they change.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::storage::Storage;

thread_local! {
    static SCOPE: Cell<Scope> = const { Cell::new(Scope::OUTSIDE) };
    static CAPTURES: RefCell<Vec<Capture>> = const { RefCell::new(Vec::new()) };
}

/// One run of a recorded function.
#[derive(Clone, Copy, PartialEq)]
pub struct Scope(u64);

impl Scope {
    const OUTSIDE: Self = Self(0);

    pub fn current() -> Self {
        SCOPE.get()
    }

    /// A replay would not repeat a write to storage that was made elsewhere.
    pub fn may_write_to(self, origin: Self) -> bool {
        self == Self::OUTSIDE || self == origin
    }
}

/// Some storage, as it was when it was read.
pub struct Capture {
    storage: Weak<Storage>,
    /// Whether the function made it, and left it somewhere for later.
    is_own: bool,
    /// `None` if it was shared with another library, whose writes we don't see.
    version: Option<u64>,
}

fn version_of(storage: &Storage) -> Option<u64> {
    (!storage.is_shared()).then(|| storage.version())
}

impl Capture {
    pub fn is_of(&self, storage: &Arc<Storage>) -> bool {
        self.storage.as_ptr() == Arc::as_ptr(storage)
    }

    /// Whether its elements may have changed since.
    pub fn is_stale(&self) -> bool {
        match self.storage.upgrade() {
            Some(storage) => self.version.is_none() || version_of(&storage) != self.version,
            // The name that the function knew it by has been given to another array.
            None => !self.is_own,
        }
    }
}

/// Runs `function` in a new scope, and lists what it captures.
pub fn during<R>(function: impl FnOnce() -> R) -> (R, Vec<Capture>) {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let scope = Scope(NEXT.fetch_add(1, Relaxed));
    let (outer, its_captures) = (SCOPE.replace(scope), CAPTURES.take());
    let result = function();
    SCOPE.set(outer);
    let mut captures = CAPTURES.replace(its_captures);
    captures.retain(|own| !own.is_own || own.storage.strong_count() > 0);
    (result, captures)
}

/// Tells of a read.
pub fn note(storage: &Arc<Storage>) {
    if Scope::current() != Scope::OUTSIDE {
        let (is_own, version) = (storage.scope == Scope::current(), version_of(storage));
        CAPTURES.with_borrow_mut(|all| {
            all.push(Capture { storage: Arc::downgrade(storage), is_own, version })
        });
    }
}

/// A function that calls a recorded one captures what that one does.
pub fn pass_on(captures: &[Capture]) {
    if Scope::current() != Scope::OUTSIDE {
        captures.iter().filter_map(|own| own.storage.upgrade()).for_each(|own| note(&own));
    }
}
