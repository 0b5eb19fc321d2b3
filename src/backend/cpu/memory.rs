//! Implements a device's memory and transfers with host memory.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use ndexpr_simd::Isa;
use ndexpr_simd::streaming::CACHE_LINE;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::cgroup;
use crate::backend::{Backend, Copying, Handle, Info};
use crate::error::{Result, error};
use crate::ir::Limits;

const HUGE_PAGE: usize = 2 << 20;

pub struct Cpu {
    info: Info,
}

impl Cpu {
    pub fn open() -> Self {
        let model = format!("{} ({})", std::env::consts::ARCH, Isa::best().name());
        let (memory_bytes, limits) = (installed_memory(), Limits::CPU);
        Self { info: Info { model, memory_bytes, limits, compute_capability: None } }
    }
}

/// The memory that this process may use. The pool needs this limit because an allocator that
/// overcommits never fails; the process is killed later instead.
fn installed_memory() -> usize {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()),
    );
    let bytes = system.total_memory().min(cgroup::memory_limit().unwrap_or(u64::MAX));
    usize::try_from(bytes).ok().filter(|&bytes| bytes > 0).unwrap_or(usize::MAX)
}

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, if bytes >= 2 * HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE }).ok()
}

/// Asks Linux to back a large block with huge pages, which saves most of its page faults.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn ask_for_huge_pages<T>(block: &mut [MaybeUninit<T>]) {
    #[cfg(target_os = "linux")]
    if size_of_val(block) >= 2 * HUGE_PAGE {
        let (start, bytes) = (block.as_mut_ptr().cast::<u8>(), size_of_val(block));
        let skipped = start.align_offset(HUGE_PAGE);
        // SAFETY: the range is ours, and the advice changes only the size of its pages.
        unsafe {
            libc::madvise(
                start.add(skipped).cast(),
                (bytes - skipped) / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

impl Handle {
    pub fn of_host(address: *mut u8) -> Self {
        Self(address.expose_provenance())
    }

    #[inline]
    pub fn host_address(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

impl Backend for Cpu {
    fn info(&self) -> &Info {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        // SAFETY: the size is not zero.
        let address =
            layout(bytes).map_or(ptr::null_mut(), |layout| unsafe { alloc::alloc(layout) });
        if address.is_null() {
            return Err(error!(OutOfMemory, "the host's memory is full"));
        }
        // SAFETY: the block has just been allocated with this size.
        ask_for_huge_pages::<u8>(unsafe { slice::from_raw_parts_mut(address.cast(), bytes) });
        Ok(Handle::of_host(address))
    }

    unsafe fn release(&self, block: Handle, bytes: usize) {
        let layout = layout(bytes).expect("the block was allocated with this layout");
        // SAFETY: the caller gives up the block.
        unsafe { alloc::dealloc(block.host_address(), layout) }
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
        // SAFETY: the caller vouches for both ranges.
        unsafe { block.host_address().add(offset).copy_from_nonoverlapping(from, bytes) };
        Ok(Copying::default())
    }

    unsafe fn start_download(
        &self,
        block: Handle,
        offset: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<Copying> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { to.copy_from_nonoverlapping(block.host_address().add(offset), bytes) };
        Ok(Copying::default())
    }

    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both blocks.
        unsafe { to.host_address().copy_from_nonoverlapping(from.host_address(), bytes) };
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
