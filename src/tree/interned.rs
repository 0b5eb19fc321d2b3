//! Views that are quick to hash and to compare, since every flush does both with each of its views.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::View;

/// More than the views in a turn of most loops.
const REMEMBERED: usize = 512;

thread_local! {
    /// The last view with each remainder of its hash.
    static RECENT: RefCell<Vec<Option<InternedView>>> = RefCell::new(vec![None; REMEMBERED]);
}

/// A view and its hash. Equal views that one thread makes are mostly one allocation too.
#[derive(Clone, Eq)]
pub struct InternedView(Arc<(u64, View)>);

impl From<View> for InternedView {
    #[inline]
    fn from(view: View) -> Self {
        let hash = FixedState::default().hash_one((&view.shape, &view.map));
        let slot = hash as usize % REMEMBERED;
        let known = |recent: &RefCell<Vec<Option<Self>>>| {
            recent.borrow()[slot].as_ref().filter(|own| own.0.0 == hash && own.0.1 == view).cloned()
        };
        RECENT.try_with(known).ok().flatten().unwrap_or_else(|| {
            let new = Self(Arc::new((hash, view)));
            let _ = RECENT.try_with(|recent| recent.borrow_mut()[slot] = Some(new.clone()));
            new
        })
    }
}

impl PartialEq for InternedView {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Hash for InternedView {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.0);
    }
}

impl Deref for InternedView {
    type Target = View;

    #[inline(always)]
    fn deref(&self) -> &View {
        &self.0.1
    }
}
