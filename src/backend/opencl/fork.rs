//! Notices that the process is a forked child. A child has the driver's state but not the driver's
//! threads, so any call that waits for those threads would hang.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Result, error};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Starts watching for forks. Call this before the driver is first used.
pub fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            IS_CHILD.store(true, Ordering::Relaxed);
        }
        static WATCHING: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only stores a flag, which is safe at any point of a fork.
        WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

pub fn expect_parent() -> Result<()> {
    if IS_CHILD.load(Ordering::Relaxed) {
        return Err(error!(
            Unavailable,
            "OpenCL does not work in a process that was forked after it started; spawn the process, or fork first"
        ));
    }
    Ok(())
}
