//! A user's kernel with its numbers and lengths, ready to run on any arrays of those lengths.

use std::sync::{Arc, OnceLock};

use ndexpr_simd::Isa;
use smallvec::SmallVec;

use super::run::UserKernel;
use crate::backend::cpu::share;
use crate::backend::{Argument, Bindings, GpuLaunch, Handle, LaunchGraph, Program};
use crate::device::{Device, Executable};
use crate::error::{Call, Error, Result};
use crate::exec::{Callee, FaultBuffer, Fused, Opaque};
use crate::ir::user_kernel::{Fault, Proof, Role};
use crate::ir::{DType, Scalar};
use crate::lazy::with_memory_retry;
use crate::plan::CallForm;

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
    /// Its blocks are null.
    pub bound: SmallVec<[Bound; 8]>,
    pub proof: Proof,
}

impl BoundKernel {
    /// Runs the kernel, and waits for it if an index check may fail.
    ///
    /// # Safety
    /// As for [`Opaque::launch`], but for the fault buffer.
    pub unsafe fn run(&self, mut bindings: Bindings) -> Result<()> {
        let new =
            || with_memory_retry(self.device, |headroom| FaultBuffer::new(self.device, headroom));
        let fault = self.checks_indices().then(new).transpose()?;
        bindings.fault = fault.as_ref().map(FaultBuffer::block);
        // SAFETY: the caller's promise.
        unsafe { self.enqueue(self.device, &bindings) }?;
        let words = fault.map(|fault| fault.read()).transpose()?.flatten();
        words.map_or(Ok(()), |(tag, bits)| Err(self.bad_index(tag, bits)))
    }

    /// # Safety
    /// The arguments are live, and match the kernel's parameters. No one else uses an output.
    unsafe fn run_natively(&self, bound: &[Bound]) -> Option<Fault> {
        let &Self { kernel, threads, proof, .. } = self;
        let (isa, first_fault) = (Isa::best(), OnceLock::new());
        let (group_size, is_trusted) =
            (kernel.kernel_ir.group_size, proof.is_in_range && proof.is_free_of_races);
        let chunk_len = (threads / (rayon::current_num_threads() * CHUNKS_PER_CORE))
            .max(kernel.min_chunk)
            .next_multiple_of(group_size.unwrap_or(1));
        share(threads, chunk_len, |chunks| {
            // SAFETY: the caller vouches for the arguments, and only a proof skips the checks.
            let run = |bound: &[Bound], threads| unsafe {
                (kernel.native)(isa, is_trusted, bound, threads)
            };
            for chunk in chunks.take_while(|_| first_fault.get().is_none()) {
                let outcome = match group_size {
                    None => run(bound, chunk),
                    Some(size) => chunk.step_by(size).try_for_each(|first| {
                        self.with_local_memory(bound, |bound| run(bound, first..first + size))
                    }),
                };
                if let Err(fault) = outcome {
                    first_fault.get_or_init(|| fault);
                }
            }
        });
        first_fault.into_inner()
    }

    /// Gives `work` the arguments, with zeroed memory on the host for each local one.
    fn with_local_memory<R>(&self, bound: &[Bound], work: impl FnOnce(&[Bound]) -> R) -> R {
        let (mut bound, mut memory) = (SmallVec::<[Bound; 8]>::from_slice(bound), Vec::new());
        for (own, parameter) in bound.iter_mut().zip(&self.kernel.kernel_ir.parameters) {
            if let Role::Local { length } = parameter.role {
                let mut words = vec![0_u64; parameter.local_bytes() / size_of::<u64>()];
                *own = Bound::Slice { block: Handle::of_host(words.as_mut_ptr().cast()), length };
                memory.push(words);
            }
        }
        work(&bound)
    }

    /// # Safety
    /// As for `run_natively`. `program` was compiled from this kernel.
    unsafe fn run_on_gpu(
        &self,
        program: &dyn Program,
        bound: &[Bound],
        fault: Option<Handle>,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        let size = |size: usize| Argument::from(Scalar { dtype: DType::U64, bits: size as u64 });
        let mut arguments = SmallVec::<[Argument; 16]>::from_elem(size(self.threads), 1);
        for (own, parameter) in bound.iter().zip(&self.kernel.kernel_ir.parameters) {
            match *own {
                _ if matches!(parameter.role, Role::Local { .. }) => {}
                Bound::Slice { block, length } => arguments.extend([block.into(), size(length)]),
                Bound::Number(number) => arguments.push(number.into()),
            }
        }
        arguments.push(fault.unwrap_or(Handle::NULL).into());
        let group_size = self.kernel.group_size.min(program.max_group_size());
        // SAFETY: there is one argument for each parameter, and the kernel checks every index.
        unsafe { program.launch(&GpuLaunch::new(self.threads, group_size, &arguments), graph) }
    }
}

impl Callee for BoundKernel {
    fn name(&self) -> &str {
        Opaque::name(self)
    }

    fn owner(&self) -> &str {
        "your"
    }

    fn form(&self) -> CallForm {
        CallForm::default()
    }

    fn compile(self: Arc<Self>, _: &Fused<'_>) -> Result<Arc<dyn Opaque>> {
        Ok(self)
    }
}

impl Opaque for BoundKernel {
    fn name(&self) -> &str {
        self.kernel.kernel_ir.kernel().name
    }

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
            let (block, given) = match (own, parameter.role) {
                (Bound::Slice { block, .. }, Role::Input) => (block, inputs.next()),
                (Bound::Slice { block, .. }, Role::Output) => (block, outputs.next()),
                _ => continue,
            };
            *block = *given.expect("each slice was recorded");
        }
        // SAFETY: the caller's promise. On the CPU, a fault buffer is two words of host memory.
        unsafe {
            if let Some(executable) = &self.executable {
                return self.run_on_gpu(executable.program(), &bound, bindings.fault, graph);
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
        let kernel_ir = &self.kernel.kernel_ir;
        let slice = |index: usize| match self.bound[index] {
            Bound::Slice { length, .. } => (&*kernel_ir.parameters[index].name, length),
            Bound::Number(_) => unreachable!("only a slice is indexed"),
        };
        Fault { subject: kernel_ir.subjects[tag - 1], index: bits }
            .into_error(slice)
            .during(self.call)
    }
}
