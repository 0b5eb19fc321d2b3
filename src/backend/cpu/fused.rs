//! An element-wise launch that runs within a call, a few positions at a time.

use std::sync::Arc;

use super::CpuProgram;
use crate::backend::{Bindings, Handle};
use crate::ir::{LaunchSizes, Scalar};

pub struct CpuFused {
    pub program: Arc<CpuProgram>,
    pub sizes: LaunchSizes,
    pub numbers: Vec<Scalar>,
}

impl CpuFused {
    /// Its bindings but for the outputs. It takes its inputs from the call's `blocks`.
    pub(super) fn bind(&self, blocks: impl Iterator<Item = Handle>) -> Bindings {
        let inputs = blocks.take(self.program.kernel.inputs.len()).collect();
        Bindings { inputs, numbers: self.numbers[..].into(), ..Bindings::default() }
    }
}
