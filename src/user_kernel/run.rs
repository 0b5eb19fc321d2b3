//! Launches a user's kernel. Either all of its writes take effect, or none do.
//!
//! If every index is proven to be in range, the launch is a call, which is pending work like any other.
//! Otherwise the kernel runs at once and writes to new storage, which replaces the outputs' storage only
//! if no check failed.

use std::ops::Range;
use std::sync::Arc;

use ndexpr_simd::Isa;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::bound::{Bound, BoundKernel};
use crate::backend::{Bindings, Handle};
use crate::codegen;
use crate::device::{Device, Engine, Executable};
use crate::error::{Call, Result, error};
use crate::exec::Cache;
use crate::ir::user_kernel::{Fault, Given, Proof, Role, UserKernelIr};
use crate::ir::{DType, Scalar};
use crate::lazy::{
    self, Value, Written, check_indices, copy_of, evaluate, recorder_of, unfilled_like,
};

/// The most groups that CUDA can launch, times the smallest group size.
const MAX_THREADS: u64 = (1 << 36) - 32;
/// Kernels with more private memory per thread run in small groups, because PoCL keeps a whole
/// group on one stack.
const MANY_PRIVATE_BYTES: usize = 1 << 10;
/// The fewest threads worth handing to a CPU core, for a kernel without loops.
const MIN_BRIEF_CHUNK: usize = 4096;

/// Runs a range of threads on this core. The `bool` says whether to trust them and skip checks.
pub(super) type Native = unsafe fn(Isa, bool, &[Bound], Range<usize>) -> Result<(), Fault>;

pub struct UserKernel {
    pub kernel_ir: UserKernelIr,
    pub(super) native: Native,
    /// For each parameter, whether it is an output that the threads [fill](UserKernelIr::fills). A
    /// type with padding never counts, since the threads don't write padding.
    is_filled: Vec<bool>,
    pub(super) group_size: usize,
    pub(super) min_chunk: usize,
    /// The last proof, with the thread count and arguments that it holds for. Loops repeat those.
    last_proof: Mutex<Option<(usize, Vec<Given>, Proof)>>,
}

/// An argument as the user gave it.
pub enum Passed<'a> {
    Input(&'a Arc<Value>),
    Output(&'a mut Arc<Value>),
    Number(Scalar),
    /// Local memory, with its length.
    Local(usize),
}

impl Passed<'_> {
    fn array(&self) -> Option<&Arc<Value>> {
        match self {
            Self::Input(value) => Some(value),
            Self::Output(value) => Some(value),
            Self::Number(_) | Self::Local(_) => None,
        }
    }
}

impl UserKernel {
    pub fn new(kernel_ir: UserKernelIr, native: Native) -> Self {
        let parameters = kernel_ir.parameters.iter().enumerate();
        Self {
            is_filled: parameters
                .map(|(index, own)| {
                    own.role == Role::Output && !own.ty.has_padding() && kernel_ir.fills(index)
                })
                .collect(),
            group_size: (kernel_ir.group_size)
                .unwrap_or(if kernel_ir.private_bytes() > MANY_PRIVATE_BYTES { 32 } else { 256 }),
            min_chunk: if kernel_ir.has_loops() { 1 } else { MIN_BRIEF_CHUNK },
            last_proof: Mutex::default(),
            kernel_ir,
            native,
        }
    }

    /// # Safety
    /// Each argument has its parameter's role and type.
    pub unsafe fn launch(
        &'static self,
        call: Call,
        threads: usize,
        passed: &mut [Passed<'_>],
    ) -> Result<()> {
        let device = self.device_of(passed)?;
        if threads as u64 > MAX_THREADS {
            return Err(error!(
                InvalidArgument,
                "{threads} threads are more than the limit of {MAX_THREADS}"
            ));
        }
        if threads == 0 {
            let mut arrays = passed.iter().filter_map(Passed::array);
            return arrays.try_for_each(check_indices);
        }
        let executable = device.user_executable(self)?;
        let mut given = SmallVec::<[Given; 8]>::new();
        for (parameter, own) in self.kernel_ir.parameters.iter().zip(&*passed) {
            given.push(match own {
                // No index depends on a float, so ignore its value and keep the last proof valid.
                Passed::Number(number) if number.dtype.is_float() => {
                    Given::Number(Scalar { bits: 0, ..*number })
                }
                Passed::Number(number) => Given::Number(*number),
                Passed::Local(length) => Given::Length(*length),
                Passed::Input(array) => Given::Length(array.bytes / parameter.ty.size()),
                Passed::Output(array) => Given::Length(array.bytes / parameter.ty.size()),
            });
        }
        let proof = self.prove(threads, &given);
        self.expect_whole_groups(threads, &given, proof)?;
        let is_filled = |index: usize| self.is_filled[index] && given[index].length() == threads;
        let bind = |(own, given): (&Passed<'_>, &Given)| match *own {
            Passed::Number(number) => Bound::Number(number),
            _ => Bound::Slice { block: Handle::NULL, length: given.length() },
        };
        let bound = passed.iter().zip(&given).map(bind).collect();
        let kernel = BoundKernel { kernel: self, call, device, executable, threads, bound, proof };

        // A GPU adds atomically to a narrow number by swapping the whole 32-bit word, and only the
        // pool's blocks are sure to end on a word boundary.
        let may_overrun = |array: &Value| {
            !array.bytes.is_multiple_of(4)
                && self.kernel_ir.atomic_types().iter().any(|own| own.size() < 4)
        };
        let suits_plans = |array: &Arc<Value>| array.bytes > 0 && !may_overrun(array);
        let is_lazy = proof.is_in_range && passed.iter().filter_map(Passed::array).all(suits_plans);
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (index, own) in passed.iter_mut().enumerate() {
            match own {
                Passed::Input(array) => inputs.push(*array),
                Passed::Output(array) => {
                    outputs.push(Written { array, is_filled: is_filled(index) })
                }
                Passed::Number(_) | Passed::Local(_) => {}
            }
        }
        if is_lazy {
            return lazy::call(call, Arc::new(kernel), &inputs, &mut outputs);
        }
        // SAFETY: the caller's promise.
        unsafe { run_at_once(kernel, &inputs, &mut outputs) }
    }

    fn expect_whole_groups(&self, threads: usize, given: &[Given], proof: Proof) -> Result<()> {
        let Some(size) = self.kernel_ir.group_size else { return Ok(()) };
        if !threads.is_multiple_of(size) {
            return Err(error!(
                InvalidArgument,
                "{threads} threads do not make whole groups of {size}"
            ));
        }
        // On a GPU, a thread with a bad index must go on to the barriers, and takes element 0 instead.
        let mut named = self.kernel_ir.parameters.iter().zip(given);
        match named.find(|(_, own)| **own == Given::Length(0) && !proof.is_in_range) {
            Some((own, _)) => Err(error!(
                OutOfRange,
                "argument `{}` is empty, and an index may be out of range", own.name
            )),
            None => Ok(()),
        }
    }

    fn prove(&self, threads: usize, given: &[Given]) -> Proof {
        let mut last = self.last_proof.lock();
        match &*last {
            Some((own_threads, own, proof)) if (*own_threads, &own[..]) == (threads, given) => {
                *proof
            }
            _ => last.insert((threads, given.into(), Proof::of(&self.kernel_ir, threads, given))).2,
        }
    }

    fn device_of(&self, passed: &[Passed<'_>]) -> Result<Device> {
        let named = self.kernel_ir.parameters.iter().zip(passed);
        let mut arrays =
            named.filter_map(|(parameter, own)| Some((&parameter.name, own.array()?.device)));
        let (first, device) = arrays.next().expect("a kernel has an output");
        arrays.find(|&(_, own)| own != device).map_or(Ok(device), |(name, own)| {
            Err(error!(
                DeviceMismatch,
                "`{first}` is on {device} and `{name}` on {own}; move one with `to_device`"
            ))
        })
    }

    /// The kernel's source for a GPU, or an error if the device lacks something that it needs.
    fn source_for(&self, device: Device, target: codegen::Target) -> Result<String> {
        let (kernel_ir, limits) = (&self.kernel_ir, device.limits());
        if kernel_ir.uses(DType::F64) {
            device.expect_f64()?;
        }
        kernel_ir.atomic_types().into_iter().try_for_each(|own| device.expect_atomics_on(own))?;
        let bytes = kernel_ir.local_bytes();
        if bytes > limits.local_bytes {
            return Err(error!(Unsupported, "{device:?} has no {bytes} bytes of local memory"));
        }
        let count = 2 + kernel_ir
            .parameters
            .iter()
            .map(|own| if own.role == Role::Number { 1 } else { 2 })
            .sum::<usize>();
        if count > limits.max_arguments {
            return Err(error!(
                Unsupported,
                "its arguments take {count} words, and {device:?} takes {}; pass large values in a slice",
                limits.max_arguments
            ));
        }
        codegen::user_kernel_source(target, kernel_ir)
    }
}

/// # Safety
/// The arrays are the kernel's inputs and outputs, in order.
unsafe fn run_at_once(
    kernel: BoundKernel,
    inputs: &[&Arc<Value>],
    outputs: &mut [Written<'_>],
) -> Result<()> {
    let arrays = inputs.iter().copied().chain(outputs.iter().map(|own| &*own.array));
    let recorder = recorder_of(arrays.map(|own| &**own))?;
    evaluate(inputs)?;
    // A replay goes on after a bad index, so later steps would read what a thread has left unfilled.
    let replace = |Written { array, is_filled }: &Written<'_>| match (*is_filled, &recorder) {
        (true, None) => unfilled_like(array, None),
        _ => copy_of(array, recorder.as_ref()),
    };
    let new: Vec<_> = outputs.iter().map(replace).collect::<Result<_>>()?;
    let reads = Vec::from_iter(inputs.iter().map(|own| own.buffer()));
    let writes = Vec::from_iter(new.iter().map(|own| own.buffer()));
    match &recorder {
        Some(recorder) => recorder.note_opaque(Arc::new(kernel), &reads, &writes)?,
        None => {
            let mut bindings = Bindings::default();
            bindings.inputs.extend(reads.iter().map(|own| own.block));
            bindings.outputs.extend(writes.iter().map(|own| own.block));
            // SAFETY: the slices are live, of their parameters' types, and no one else has an output.
            unsafe { kernel.run(bindings) }?
        }
    }
    outputs.iter_mut().zip(new).for_each(|(own, new)| *own.array = new);
    Ok(())
}

impl Device {
    /// Compiles `kernel` for this GPU. Returns `None` on the CPU, which runs the code from `rustc`.
    fn user_executable(self, kernel: &'static UserKernel) -> Result<Option<Arc<Executable>>> {
        let Engine::Gpu(gpu, target) = self.engine() else { return Ok(None) };
        // A kernel is static, so its address identifies it.
        let executables = self.state::<Cache<usize, Executable>>();
        let executable =
            executables.get_or_make(&std::ptr::from_ref(kernel).addr(), Default::default);
        let name = || codegen::user_kernel_name(&kernel.kernel_ir);
        let source = || Ok((kernel.source_for(self, target)?, name()));
        self.with_idle_memory(|| executable.compile_for_gpu(self, gpu, target, source))?;
        match kernel.kernel_ir.group_size.filter(|&own| own > executable.program().max_group_size())
        {
            Some(size) => {
                Err(error!(Unsupported, "{self:?} has no groups of {size} for this kernel"))
            }
            None => Ok(Some(executable)),
        }
    }
}
