//! Opens a GPU, and takes it only once a kernel has run there. A driver may list a GPU for which it
//! can compile nothing, and NVIDIA's driver and compiler ship apart and need not suit each other.

use std::collections::btree_map::{BTreeMap, Entry};

use parking_lot::Mutex;

use super::Engine;
use super::compile::load_or_compile;
use crate::backend::cuda::{Chip, nvrtc};
use crate::backend::opencl::OpenCl;
use crate::backend::{Backend, Gpu, GpuLaunch};
use crate::codegen::{self, Target};
use crate::error::{ErrorKind, Result, error};
use crate::ir::{DType, Limits, Scalar};

/// Opens a CUDA GPU with the first release of NVRTC whose probe kernel runs on it.
pub fn start_cuda(ordinal: usize) -> Result<(Engine, Limits)> {
    static OPENED: Mutex<BTreeMap<usize, &Chip>> = Mutex::new(BTreeMap::new());
    let chip = opened_once(&OPENED, ordinal, Chip::open)?;
    let mut causes = Vec::new();
    for gpu in chip.with_each_compiler() {
        match gpu.and_then(|gpu| probe(Box::leak(Box::new(gpu)), Target::Cuda)) {
            Err(cause) if cause.kind() != ErrorKind::OutOfMemory => causes.push(cause.to_string()),
            outcome => return outcome,
        }
    }
    let causes = if causes.is_empty() {
        "the NVRTC library was not found".into()
    } else {
        causes.join("; ")
    };
    Err(error!(
        Unavailable,
        "the {} can't run kernels: {causes}; {}",
        chip.info.model,
        nvrtc::ADVICE
    ))
}

pub fn start_opencl(ordinal: usize) -> Result<(Engine, Limits)> {
    static OPENED: Mutex<BTreeMap<usize, &OpenCl>> = Mutex::new(BTreeMap::new());
    let gpu = opened_once(&OPENED, ordinal, OpenCl::open)?;
    probe(gpu, Target::OpenCl).map_err(|cause| match cause.kind() {
        ErrorKind::OutOfMemory => cause,
        _ => error!(Unavailable, "the {} can't run kernels: {cause}", gpu.info().model),
    })
}

/// Opens each GPU only once, even though a failed probe is tried again.
fn opened_once<T>(
    opened: &Mutex<BTreeMap<usize, &'static T>>,
    ordinal: usize,
    open: fn(usize) -> Result<T>,
) -> Result<&'static T> {
    Ok(match opened.lock().entry(ordinal) {
        Entry::Occupied(known) => known.get(),
        Entry::Vacant(entry) => entry.insert(Box::leak(Box::new(open(ordinal)?))),
    })
}

/// Runs a tiny kernel to check that the GPU works. Its largest group size also caps the limits:
/// whatever the driver reports, no other kernel is likely to allow larger groups.
fn probe(gpu: &'static dyn Gpu, target: Target) -> Result<(Engine, Limits)> {
    const SENT: u32 = 0x6e64_6578;
    let (program, _) = load_or_compile(gpu, target, &codegen::probe_source(target), "probe")?;
    let (block, mut word) = (gpu.allocate(size_of::<u32>())?, [0; size_of::<u32>()]);
    let arguments = [block.into(), Scalar { dtype: DType::U32, bits: SENT.into() }.into()];
    // SAFETY: the arguments are the kernel's, and the block holds one word and is ours alone.
    unsafe {
        let outcome = program
            .launch(&GpuLaunch::new(1, 1, &arguments), None)
            .and_then(|()| gpu.download(block, 0, word.as_mut_ptr(), word.len()));
        gpu.release(block, word.len());
        outcome?;
    }
    if word != SENT.to_le_bytes() {
        return Err(error!(DeviceFault, "a kernel did not store its result"));
    }
    let limits = gpu.info().limits;
    let max_group_size = limits.max_group_size.min(program.max_group_size());
    Ok((Engine::Gpu(gpu, target), Limits { max_group_size, ..limits }))
}
