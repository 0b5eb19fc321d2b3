//! Learns whether launches ran. OpenCL reports a failed one only through its own event: a later copy
//! may succeed, and bring back what the buffer held before.

use std::collections::VecDeque;
use std::sync::OnceLock;

use cl3::error_codes::error_text;
use cl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, get_event_info, release_event};
use cl3::types::{cl_event, cl_int};
use parking_lot::Mutex;

use crate::error::{Result, error};

/// Asking the driver takes time, so a launch checks earlier events only when more than this many are
/// waiting.
const MAX_UNCHECKED: usize = 64;

#[derive(Default)]
pub struct Launches {
    /// The events of the launches that have not been seen to end.
    events: Mutex<VecDeque<cl_event>>,
    /// Why the first failed launch failed. It is never cleared, since any array may depend on that
    /// launch.
    failure: OnceLock<String>,
}

impl Launches {
    /// Takes over the event of a launch that was just enqueued.
    pub fn watch(&self, event: cl_event) {
        let mut events = self.events.lock();
        events.push_back(event);
        while events.len() > MAX_UNCHECKED && self.has_ended(events[0]) {
            events.pop_front();
        }
    }

    /// An error if any launch that has ended failed.
    pub fn check(&self) -> Result<()> {
        self.events.lock().retain(|&event| !self.has_ended(event));
        self.failure.get().map_or(Ok(()), |cause| Err(error!(DeviceFault, "{cause}")))
    }

    pub fn fail(&self, cause: &str) {
        self.failure.get_or_init(|| cause.into());
    }

    /// Whether the event's launch has ended. If so, this records any failure and releases the event.
    pub fn has_ended(&self, event: cl_event) -> bool {
        let status = get_event_info(event, CL_EVENT_COMMAND_EXECUTION_STATUS)
            .map_or_else(|code| code, cl_int::from);
        if status < CL_COMPLETE {
            self.fail(&format!("an OpenCL kernel failed with {}", error_text(status)));
        }
        if status <= CL_COMPLETE {
            // SAFETY: the event is ours alone, and the caller forgets it.
            let _ = unsafe { release_event(event) };
        }
        status <= CL_COMPLETE
    }
}
