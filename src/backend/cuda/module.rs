//! A kernel loaded into a CUDA context.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use smallvec::SmallVec;

use super::bindings::answer;
use super::driver::{self, Code, CuLaunchConfig, Driver, LaunchAttribute};
use super::{Chip, tensor_map};
use crate::backend::{Argument, Bindings, Program};
use crate::error::{Result, error};
use crate::schedule::TensorGrid;

pub struct Module {
    chip: &'static Chip,
    module: driver::Module,
    function: driver::Function,
    /// The most local (shared) memory that the driver has been told to allow a launch.
    allowed_bytes: AtomicUsize,
    /// The most groups that a cluster is known to have room for.
    allowed_cluster: AtomicUsize,
}

// SAFETY: the driver API is thread-safe.
unsafe impl Send for Module {}
// SAFETY: as for `Send`.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(chip: &'static Chip, cubin: &[u8], name: &str) -> Result<Self> {
        let name = CString::new(name).expect("kernel names hold no NUL");
        // SAFETY: the image is a whole cubin: NVRTC made it, and the disk cache checks its copy.
        chip.call(|driver| unsafe {
            let module = answer(|module| driver.cuModuleLoadData(module, cubin.as_ptr()))?;
            let function =
                answer(|function| driver.cuModuleGetFunction(function, module, name.as_ptr()))
                    .inspect_err(|_| _ = driver.cuModuleUnload(module))?;
            let (allowed_bytes, allowed_cluster) = Default::default();
            Ok(Self { chip, module, function, allowed_bytes, allowed_cluster })
        })
    }

    fn config(&self, threads: usize, group_size: usize) -> Result<CuLaunchConfig> {
        let groups = i32::try_from(threads.div_ceil(group_size))
            .map_err(|_| error!(Unsupported, "{threads} threads exceed a CUDA grid"))?;
        Ok(CuLaunchConfig {
            grid: [groups as u32, 1, 1],
            block: [group_size as u32, 1, 1],
            shared_bytes: 0,
            stream: self.chip.stream,
            attributes: ptr::null(),
            attribute_count: 0,
        })
    }

    /// # Safety
    /// As for [`Program::launch`], with whatever the attributes of `config` need.
    #[inline(always)]
    unsafe fn enqueue(&self, config: &CuLaunchConfig, arguments: &[Argument]) -> Result<()> {
        let mut pointers = pointers(arguments);
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        self.chip.call(|driver| unsafe {
            driver.cuLaunchKernelEx(config, self.function, pointers.as_mut_ptr(), ptr::null_mut())
        })
    }

    /// Lets launches use `bytes` of local memory. Our context must be current. Every launch of one
    /// function asks for the same amount, so concurrent calls don't conflict.
    fn allow_local_bytes(&self, driver: &Driver, bytes: usize) -> Result<(), Code> {
        if bytes > self.allowed_bytes.load(Ordering::Acquire) {
            // SAFETY: the function is loaded.
            unsafe {
                driver.cuFuncSetAttribute(
                    self.function,
                    driver::MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    bytes as i32,
                )
            }?;
            self.allowed_bytes.store(bytes, Ordering::Release);
        }
        Ok(())
    }

    /// Whether a cluster of `groups` fits, which it may not on a small slice of a GPU. Our context
    /// must be current.
    fn has_room_for_cluster(
        &self,
        driver: &Driver,
        groups: usize,
        config: &CuLaunchConfig,
    ) -> bool {
        if groups <= self.allowed_cluster.load(Ordering::Relaxed) {
            return true;
        }
        // SAFETY: the function is loaded, and the configuration is one to launch it with.
        let count = unsafe {
            answer(|count| driver.cuOccupancyMaxActiveClusters(count, self.function, config))
        };
        let has_room = count.is_ok_and(|count| count > 0);
        self.allowed_cluster.fetch_max(if has_room { groups } else { 0 }, Ordering::Relaxed);
        has_room
    }
}

impl Program for Module {
    /// Each kernel is compiled to fit the groups that it is launched in.
    fn max_group_size(&self) -> usize {
        usize::MAX
    }

    unsafe fn launch(
        &self,
        threads: usize,
        group_size: usize,
        arguments: &[Argument],
    ) -> Result<()> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.enqueue(&self.config(threads, group_size)?, arguments) }
    }

    unsafe fn launch_early(
        &self,
        threads: usize,
        group_size: usize,
        arguments: &[Argument],
    ) -> Result<()> {
        let attribute = LaunchAttribute::programmatic_serialization();
        let config = CuLaunchConfig {
            attributes: &attribute,
            attribute_count: self.chip.overlaps_launches().into(),
            ..self.config(threads, group_size)?
        };
        // SAFETY: the caller vouches for the arguments and the kernel.
        unsafe { self.enqueue(&config, arguments) }
    }

    unsafe fn launch_on_tensor_cores(
        &self,
        [threads, group_size]: [usize; 2],
        arguments: &[Argument],
        grid: &TensorGrid,
        bindings: &Bindings,
    ) -> Result<()> {
        let mut attributes = SmallVec::<[_; 2]>::new();
        attributes.extend(grid.cluster.map(|groups| LaunchAttribute::cluster_of(groups as u32)));
        attributes.extend(
            self.chip.overlaps_launches().then(LaunchAttribute::programmatic_serialization),
        );
        let config = CuLaunchConfig {
            shared_bytes: grid.local_bytes as u32,
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as u32,
            ..self.config(threads, group_size)?
        };
        let refusal = self.chip.call(|driver| {
            self.allow_local_bytes(driver, grid.local_bytes)?;
            if grid
                .cluster
                .is_some_and(|groups| !self.has_room_for_cluster(driver, groups, &config))
            {
                return Ok(Some("a cluster"));
            }
            let mut maps = SmallVec::<[_; 2]>::new();
            for tensor_map in &grid.tensor_maps {
                let block =
                    tensor_map.slot.map(|slot| bindings.inputs[slot.index()]).or(bindings.partials);
                match tensor_map::encode(
                    driver,
                    tensor_map,
                    block.expect("a packed operand has its buffer"),
                ) {
                    Ok(map) => maps.push(map),
                    Err(_) => return Ok(Some("a tensor map")),
                }
            }
            let mut pointers = pointers(arguments);
            pointers.extend(maps.iter_mut().map(|map| ptr::from_mut(map).cast()));
            // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
            unsafe {
                driver.cuLaunchKernelEx(
                    &config,
                    self.function,
                    pointers.as_mut_ptr(),
                    ptr::null_mut(),
                )
            }?;
            Ok(None)
        })?;
        refusal.map_or(Ok(()), |what| Err(error!(Unsupported, "the CUDA driver refused {what}")))
    }
}

fn pointers(arguments: &[Argument]) -> SmallVec<[*mut c_void; 16]> {
    let mut pointers = SmallVec::new();
    for argument in arguments {
        pointers.push((&raw const argument.bits).cast_mut().cast());
    }
    pointers
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: nothing can launch the function again, and queued launches end first.
        let _ = self.chip.call(|driver| unsafe {
            driver.cuStreamSynchronize(self.chip.stream)?;
            driver.cuModuleUnload(self.module)
        });
    }
}
