//! A device that passes its work on to a real one, and fails where a test tells it to.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{Device, Engine};
use crate::backend::{Backend, Copying, Gpu, GpuLaunch, Handle, Info, LaunchGraph, Program};
use crate::error::{Error, ErrorKind, Result};
use crate::ir::Limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Allocate,
    /// Compiling a kernel, or loading one from the disk cache.
    Compile,
    Launch,
    /// A launch with tensor maps or a cluster.
    Warpgroups,
    Copy,
}

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub request: Request,
    pub kind: ErrorKind,
    /// How many such requests succeed first.
    pub after: usize,
    /// Whether all later ones fail too.
    pub lasts: bool,
}

pub struct Flaky {
    real: Device,
    /// The planned failure, and how many requests of its kind have been made.
    failure: Mutex<Option<(Failure, usize)>>,
    live_blocks: Mutex<usize>,
    /// Caps the group size of every kernel, below what the real device allows.
    pub group_limit: OnceLock<usize>,
    /// Loaded programs, keyed by binary, since loading them again for each failure would be slow.
    programs: Mutex<HashMap<Vec<u8>, Arc<dyn Program>>>,
}

struct FlakyProgram(&'static Flaky, Arc<dyn Program>);

struct FlakyGraph(&'static Flaky, Box<dyn LaunchGraph>);

impl Flaky {
    pub fn over(real: Device) -> &'static Self {
        let (failure, live_blocks, group_limit, programs) = Default::default();
        Box::leak(Box::new(Self { real, failure, live_blocks, group_limit, programs }))
    }

    /// A device with an empty pool and empty caches.
    pub fn open(&'static self) -> Device {
        self.open_within(self.real.0.limits)
    }

    pub fn open_within(&'static self, limits: Limits) -> Device {
        let engine = match self.real.0.engine {
            Engine::Cpu(_) => Engine::Cpu(self),
            Engine::Gpu(_, target) => Engine::Gpu(self, target),
        };
        Device::new(self.real.0.name, self.real.0.number, engine, limits)
    }

    /// Runs `work` with `failure` planned. Returns `None` if the work ended before the failure.
    pub fn during<R>(&self, failure: Failure, work: impl FnOnce() -> R) -> Option<R> {
        *self.failure.lock() = Some((failure, 0));
        let outcome = work();
        let (_, requests) = self.failure.lock().take()?;
        (requests > failure.after).then_some(outcome)
    }

    pub fn live_blocks(&self) -> usize {
        *self.live_blocks.lock()
    }

    fn admit(&self, request: Request) -> Result<()> {
        match &mut *self.failure.lock() {
            Some((failure, requests)) if failure.request == request => {
                *requests += 1;
                let fails =
                    *requests == failure.after + 1 || *requests > failure.after && failure.lasts;
                if fails { Err(Error::new(failure.kind, "as planned")) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    fn gpu(&self) -> &'static dyn Gpu {
        match self.real.0.engine {
            Engine::Gpu(gpu, _) => gpu,
            Engine::Cpu(_) => unreachable!("the CPU is opened as one"),
        }
    }
}

impl Backend for Flaky {
    fn info(&self) -> &Info {
        self.real.backend().info()
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        self.admit(Request::Allocate)?;
        self.real.backend().allocate(bytes).inspect(|_| *self.live_blocks.lock() += 1)
    }

    unsafe fn release(&self, block: Handle, bytes: usize) {
        *self.live_blocks.lock() -= 1;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.real.backend().release(block, bytes) }
    }

    fn pin(&self, _bytes: usize) -> Option<Handle> {
        None
    }

    unsafe fn start_upload(
        &self,
        block: Handle,
        offset: usize,
        from: *const u8,
        bytes: usize,
    ) -> Result<Copying> {
        self.admit(Request::Copy)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.real.backend().start_upload(block, offset, from, bytes) }
    }

    unsafe fn start_download(
        &self,
        block: Handle,
        offset: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<Copying> {
        self.admit(Request::Copy)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.real.backend().start_download(block, offset, to, bytes) }
    }

    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize) -> Result<()> {
        self.admit(Request::Copy)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.real.backend().copy(from, to, bytes) }
    }

    fn finish(&self, copy: Copying) -> Result<()> {
        self.real.backend().finish(copy)
    }

    fn synchronize(&self) -> Result<()> {
        self.real.backend().synchronize()
    }
}

impl Gpu for Flaky {
    fn identity(&self) -> &str {
        self.gpu().identity()
    }

    fn compile(&'static self, source: &str, name: &str) -> Result<(Box<dyn Program>, Vec<u8>)> {
        self.admit(Request::Compile)?;
        let (program, binary) = self.gpu().compile(source, name)?;
        Ok((Box::new(FlakyProgram(self, program.into())), binary))
    }

    fn load(&'static self, binary: &[u8], name: &str) -> Result<Box<dyn Program>> {
        self.admit(Request::Compile)?;
        let mut programs = self.programs.lock();
        if !programs.contains_key(binary) {
            programs.insert(binary.into(), self.gpu().load(binary, name)?.into());
        }
        Ok(Box::new(FlakyProgram(self, Arc::clone(&programs[binary]))))
    }

    fn compiles_in_parallel(&self) -> bool {
        self.gpu().compiles_in_parallel()
    }

    fn new_graph(&'static self) -> Option<Box<dyn LaunchGraph>> {
        Some(Box::new(FlakyGraph(self, self.gpu().new_graph()?)))
    }
}

impl Program for FlakyProgram {
    fn max_group_size(&self) -> usize {
        self.1.max_group_size().min(self.0.group_limit.get().copied().unwrap_or(usize::MAX))
    }

    unsafe fn launch(
        &self,
        launch: &GpuLaunch<'_>,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        assert!(launch.group_size <= self.max_group_size());
        if let Some((grid, _)) = launch.tensor
            && (grid.cluster.is_some() || !grid.tensor_maps.is_empty())
        {
            self.0.admit(Request::Warpgroups)?;
        }
        self.0.admit(Request::Launch)?;
        let graph = graph.and_then(|own| (own as &mut dyn Any).downcast_mut::<FlakyGraph>());
        // SAFETY: the caller's promise is passed on.
        unsafe { self.1.launch(launch, graph.map(|own| &mut *own.1)) }
    }
}

impl LaunchGraph for FlakyGraph {
    fn end(&mut self) -> Result<()> {
        self.0.admit(Request::Launch)?;
        self.1.end()
    }

    unsafe fn launch(&mut self) -> Result<()> {
        self.0.admit(Request::Launch)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.1.launch() }
    }
}
