//! One recorded launch.

use std::sync::Arc;

use crate::backend::{Bindings, Handle};
use crate::error::Error;
use crate::exec::Opaque;
use crate::exec::dispatch::Dispatch;
use crate::exec::job::ReadyPlan;
use crate::ir::{Id, Scalar};
use crate::plan::{Launch, Request};
use crate::tree::NodeId;

pub struct Step {
    pub work: Work,
    /// These are placeholders' numbers while the recorder has the step, and slots afterwards.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

pub enum Work {
    Planned(Planned),
    Opaque(Arc<dyn Opaque>),
}

/// The launch at `index` in a plan.
pub struct Planned {
    pub ready: Arc<ReadyPlan>,
    pub index: usize,
    pub numbers: Vec<Scalar>,
    /// The plan's request, if this launch checks indices.
    pub checked: Option<Arc<Request>>,
}

impl Step {
    pub fn buffers(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().chain(&self.outputs).copied()
    }

    pub fn planned(&self) -> Option<(&Launch, &Dispatch)> {
        match &self.work {
            Work::Planned(planned) => Some(planned.launch()),
            Work::Opaque(_) => None,
        }
    }

    pub fn checks_indices(&self) -> bool {
        match &self.work {
            Work::Planned(planned) => planned.checked.is_some(),
            Work::Opaque(kernel) => kernel.checks_indices(),
        }
    }

    /// Its bindings, given the block in each slot.
    #[inline(always)]
    pub fn bind(&self, blocks: &[Handle], fault: Option<Handle>) -> Bindings {
        let mut bindings = Bindings::default();
        bindings.inputs.extend(self.inputs.iter().map(|&slot| blocks[slot]));
        bindings.outputs.extend(self.outputs.iter().map(|&slot| blocks[slot]));
        if let Work::Planned(planned) = &self.work {
            bindings.numbers.extend_from_slice(&planned.numbers);
        }
        bindings.fault = fault.filter(|_| self.checks_indices());
        bindings
    }

    pub fn bad_index(&self, tag: usize, bits: u64) -> Error {
        match &self.work {
            Work::Planned(Planned { checked, .. }) => {
                checked.as_ref().expect("it checks indices").bad_index(NodeId::at(tag), bits)
            }
            Work::Opaque(kernel) => kernel.bad_index(tag, bits),
        }
    }
}

impl Planned {
    #[inline(always)]
    pub fn launch(&self) -> (&Launch, &Dispatch) {
        self.ready.launch(self.index)
    }
}
