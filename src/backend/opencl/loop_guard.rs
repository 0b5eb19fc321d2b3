//! Notices when Mesa's software device, llvmpipe, cuts a kernel's loops short.
//!
//! Old releases allow a thread 65,535 iterations over all its loops. After that, each loop ends at
//! its first iteration, and the driver says nothing. So every kernel on that device ends with a
//! short loop, and raises a flag if that loop ended early.

use super::OpenCl;
use crate::backend::{Backend, Handle};
use crate::error::Result;

pub const FAULT: &str = "this release of Mesa's llvmpipe ended a kernel's loops after 65,535 iterations; \
    use a newer one, or the device `cpu`";

/// The iterations of the final loop: more than the compiler may peel off it.
const ITERATIONS: u32 = 8;

const LAST_LOOP: &str = "
    uint guard_iterations = 0;
    do guard_iterations++; while (guard_iterations < loop_guard[1]);
    if (guard_iterations < loop_guard[1]) loop_guard[0] = 1;
";

/// A buffer of two words: the flag, and an iteration count that the compiler can't see.
pub struct LoopGuard(pub Handle);

impl LoopGuard {
    /// Makes a guard, or returns `None` if the device needs none.
    pub fn for_device(device: &OpenCl) -> Result<Option<Self>> {
        if !device.info.model.starts_with("llvmpipe") {
            return Ok(None);
        }
        let words = [0, ITERATIONS].map(u32::to_le_bytes);
        let block = device.allocate(size_of_val(&words))?;
        // SAFETY: the block is new, and as long as the words.
        unsafe { device.upload(block, words.as_flattened()) }?;
        Ok(Some(Self(block)))
    }

    /// Adds the guard as the first parameter of the kernel `name`, and the final loop at its end.
    /// The kernel must be the last function in `source`.
    pub fn add_to(&self, source: &str, name: &str) -> String {
        let (body, end) = source.split_at(source.rfind('}').unwrap_or(source.len()));
        let head = format!(" {name}(");
        [
            &body.replacen(&head, &format!("{head}__global volatile uint *loop_guard,"), 1),
            LAST_LOOP,
            end,
        ]
        .concat()
    }

    pub fn is_raised(&self, device: &OpenCl) -> Result<bool> {
        let mut flag = 0;
        // SAFETY: the block is never released, and the flag is its first byte.
        unsafe { device.download(self.0, 0, &mut flag, 1) }.map(|()| flag != 0)
    }
}
