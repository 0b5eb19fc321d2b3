//! Kernels that the planner can't look into: users' own, and the library's.

use std::sync::Arc;

use super::Fused;
use crate::backend::{Bindings, LaunchGraph};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::plan::CallForm;

/// What a call runs.
pub trait Callee: Send + Sync {
    fn name(&self) -> &str;

    /// Whose kernel `explain` says it is.
    fn owner(&self) -> &str;

    fn form(&self) -> CallForm;

    /// Whether it has a kernel to compile that is worth another thread.
    fn is_slow_to_compile(&self, _: &Fused<'_>) -> bool {
        false
    }

    fn compile(self: Arc<Self>, fused: &Fused<'_>) -> Result<Arc<dyn Opaque>>;
}

/// The launch that a call makes. It is compiled, and knows its own numbers.
pub trait Opaque: Send + Sync {
    fn name(&self) -> &str;

    /// How many kernels it enqueues.
    fn launches(&self) -> u64 {
        1
    }

    /// Whether it may find a bad index, and so takes a fault buffer.
    fn checks_indices(&self) -> bool {
        false
    }

    /// Whether some elements may keep it from ending.
    fn may_not_end(&self) -> bool {
        false
    }

    /// Enqueues the kernel, or gives it to `graph`.
    ///
    /// # Safety
    /// The bindings are live blocks like those that it was made for. No one else uses an output.
    unsafe fn launch(
        &self,
        bindings: &Bindings,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()>;

    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn enqueue(&self, device: Device, bindings: &Bindings) -> Result<()> {
        device.catch_up(&bindings.inputs, &bindings.outputs)?;
        // SAFETY: the caller's promise.
        device.with_idle_memory(|| unsafe { self.launch(bindings, None) })?;
        device.count(|stats| stats.launches += self.launches());
        tracing::trace!(target: "ndexpr::launch", %device, name = self.name(), "launched a kernel");
        Ok(())
    }

    /// The error for what it has left in the fault buffer.
    fn bad_index(&self, _tag: usize, _bits: u64) -> Error {
        unreachable!("`{}` checks no index", self.name())
    }
}
