//! A user's kernel with its arguments, ready to run at once or as a step of a recording.

use std::sync::{Arc, OnceLock};

use ndexpr_simd::Isa;
use smallvec::SmallVec;

use super::run::UserKernel;
use crate::backend::cpu::share;
use crate::backend::{Argument, Bindings, GpuLaunch, Handle, LaunchGraph, Program};
use crate::device::{Device, Executable};
use crate::error::{Call, Error, Result};
use crate::exec::{FaultBuffer, UserStep};
use crate::ir::user_kernel::{Fault, Proof, Role};
use crate::ir::{DType, Scalar};
use crate::lazy::with_memory_retry;

const CHUNKS_PER_CORE: usize = 32;

/// An argument as the threads get it.
#[derive(Clone, Copy)]
pub enum Bound {
    Slice { block: Handle, length: usize },
    Number(Scalar),
}

pub struct BoundKernel {
    pub kernel: &'static UserKernel,
    pub call: Call,
    pub device: Device,
    /// `None` on the CPU.
    pub executable: Option<Arc<Executable>>,
    pub threads: usize,
    pub bound: SmallVec<[Bound; 8]>,
    pub proof: Proof,
}

impl BoundKernel {
    /// Runs the kernel. On a GPU, this waits only if an index check may fail.
    ///
    /// # Safety
    /// The arguments are live, and match the kernel's parameters. No one else uses an output.
    pub unsafe fn run(&self) -> Result<()> {
        let device = self.device;
        let fault = match &self.executable {
            // SAFETY: the caller's promise.
            None => unsafe { self.run_natively(&self.bound) },
            Some(executable) => {
                let new =
                    || with_memory_retry(device, |headroom| FaultBuffer::new(device, headroom));
                let buffer = self.checks_indices().then(new).transpose()?;
                let (program, block) =
                    (executable.program(), buffer.as_ref().map(FaultBuffer::block));
                // SAFETY: the caller's promise.
                device.with_idle_memory(|| unsafe {
                    self.enqueue(program, &self.bound, block, None)
                })?;
                let words = buffer.map(|buffer| buffer.read()).transpose()?.flatten();
                words.map(|(tag, index)| self.fault(tag, index))
            }
        };
        device.count(|stats| stats.launches += 1);
        tracing::trace!(target: "ndexpr::launch", %device, count = self.threads, "launched a kernel");
        fault.map_or(Ok(()), |fault| Err(self.error(fault)))
    }

    /// # Safety
    /// As for `run`, of these arguments.
    unsafe fn run_natively(&self, bound: &[Bound]) -> Option<Fault> {
        let &Self { kernel, threads, proof, .. } = self;
        let (isa, first_fault) = (Isa::best(), OnceLock::new());
        let chunk_len =
            (threads / (rayon::current_num_threads() * CHUNKS_PER_CORE)).max(kernel.min_chunk);
        share(threads, chunk_len, |chunks| {
            for chunk in chunks.take_while(|_| first_fault.get().is_none()) {
                // SAFETY: the caller vouches for the arguments, and only a proof skips the checks.
                let outcome = unsafe {
                    (kernel.native)(isa, proof.is_in_range && proof.is_free_of_races, bound, chunk)
                };
                if let Err(fault) = outcome {
                    first_fault.get_or_init(|| fault);
                }
            }
        });
        first_fault.into_inner()
    }

    /// # Safety
    /// As for `run_natively`. `program` was compiled from this kernel.
    unsafe fn enqueue(
        &self,
        program: &dyn Program,
        bound: &[Bound],
        fault: Option<Handle>,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        let size = |size: usize| Argument::from(Scalar { dtype: DType::U64, bits: size as u64 });
        let mut arguments = SmallVec::<[Argument; 16]>::from_elem(size(self.threads), 1);
        for own in bound {
            match *own {
                Bound::Slice { block, length } => arguments.extend([block.into(), size(length)]),
                Bound::Number(number) => arguments.push(number.into()),
            }
        }
        arguments.push(fault.unwrap_or(Handle::NULL).into());
        let group_size = self.kernel.group_size.min(program.max_group_size());
        // SAFETY: there is one argument for each parameter, and the kernel checks every index.
        unsafe { program.launch(&GpuLaunch::new(self.threads, group_size, &arguments), graph) }
    }

    fn fault(&self, tag: usize, index: u64) -> Fault {
        Fault { subject: self.kernel.kernel_ir.subjects[tag - 1], index }
    }

    fn error(&self, fault: Fault) -> Error {
        let slice = |index: usize| match self.bound[index] {
            Bound::Slice { length, .. } => (&*self.kernel.kernel_ir.parameters[index].name, length),
            Bound::Number(_) => unreachable!("only a slice is indexed"),
        };
        fault.into_error(slice).during(self.call)
    }
}

impl UserStep for BoundKernel {
    fn checks_indices(&self) -> bool {
        !self.proof.is_in_range
    }

    fn may_not_end(&self) -> bool {
        self.kernel.kernel_ir.may_not_end()
    }

    unsafe fn launch(
        &self,
        bindings: &Bindings,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        let (kernel_ir, mut bound) = (&self.kernel.kernel_ir, self.bound.clone());
        let (mut inputs, mut outputs) = (bindings.inputs.iter(), bindings.outputs.iter());
        for (own, parameter) in bound.iter_mut().zip(&kernel_ir.parameters) {
            if let Bound::Slice { block, .. } = own {
                let blocks = if parameter.role == Role::Input { &mut inputs } else { &mut outputs };
                *block = *blocks.next().expect("each slice was recorded");
            }
        }
        // SAFETY: the caller's promise. On the CPU, a fault buffer is two words of host memory.
        unsafe {
            if let Some(executable) = &self.executable {
                return self.enqueue(executable.program(), &bound, bindings.fault, graph);
            }
            if let (Some(fault), Some(block)) = (self.run_natively(&bound), bindings.fault) {
                let subject = kernel_ir.subjects.iter().position(|&own| own == fault.subject);
                let tag = subject.expect("the trace has every check that can fail") as u64 + 1;
                block.host_address().cast::<[u64; 2]>().write([tag, fault.index]);
            }
        }
        Ok(())
    }

    fn bad_index(&self, tag: usize, bits: u64) -> Error {
        self.error(self.fault(tag, bits))
    }
}
