//! Gets a GPU program for a source: from the disk cache, or else from the compiler.

mod disk_cache;
mod executable;

use std::time::Instant;
use std::{panic, thread};

use crate::backend::{Gpu, Program};
use crate::codegen::Target;
use crate::error::{Result, error};
pub use disk_cache::DiskCache;
use disk_cache::Key;
pub use executable::{Compiled, Executable};

/// Compilers recurse deeply, and the caller's stack may be small.
const COMPILER_STACK_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    DiskCache,
    Compiler,
}

pub fn load_or_compile(
    gpu: &'static dyn Gpu,
    target: Target,
    source: &str,
    name: &str,
) -> Result<(Box<dyn Program>, Origin)> {
    let disk = DiskCache::of_user();
    let key = Key { identity: gpu.identity(), source, source_extension: target.file_extension() };
    let model = &gpu.info().model;
    if let Some(binary) = disk.as_ref().and_then(|disk| disk.read(&key)) {
        match with_large_stack(|| gpu.load(&binary, name)) {
            Ok(program) => {
                tracing::debug!(target: "ndexpr::compile", model, "loaded a kernel from the disk cache");
                return Ok((program, Origin::DiskCache));
            }
            Err(error) => {
                tracing::warn!(target: "ndexpr::compile", model, %error, "a cached kernel did not load");
            }
        }
    }

    let start = Instant::now();
    tracing::trace!(target: "ndexpr::compile", source);
    let (program, binary) = with_large_stack(|| gpu.compile(source, name))?;
    tracing::debug!(target: "ndexpr::compile", model, took = ?start.elapsed(), "compiled a kernel");
    if let Some(disk) = disk {
        disk.write(&key, &binary);
    }
    Ok((program, Origin::Compiler))
}

fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder =
            thread::Builder::new().name("ndexpr-compile".into()).stack_size(COMPILER_STACK_BYTES);
        let worker = (builder.spawn_scoped(scope, work)).map_err(|cause| {
            error!(OutOfMemory, "no thread could be started to compile: {cause}")
        })?;
        worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}
