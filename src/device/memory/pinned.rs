//! Moves large arrays to and from a GPU through pinned memory.
//!
//! A driver does the same with ordinary memory, but copies it on one thread, which is far slower
//! than the bus. Here all the cores fill or drain one half of a pinned buffer while the other half
//! is on the bus.

use std::ops::Range;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::backend::cpu::share;
use crate::backend::{Backend, Handle};
use crate::error::Result;

/// Waking the cores takes about as long as moving this much, and is paid for each half.
const MIN_PINNED_BYTES: usize = 8 << 20;
const HALF_BYTES: usize = 32 << 20;
const CHUNK_BYTES: usize = 256 << 10;

/// A device's pinned memory, allocated by its first large transfer. Transfers use it one at a time.
#[derive(Default)]
pub struct PinnedBuffer(Mutex<Option<Handle>>);

impl PinnedBuffer {
    /// # Safety
    /// `block` is the back end's, is live, is as long as `data`, and has no other user.
    pub unsafe fn upload(&self, backend: &dyn Backend, block: Handle, data: &[u8]) -> Result<()> {
        // SAFETY: a half is filled only after its last copy has ended, and the caller vouches for
        // the rest.
        let outcome = self.with_pieces(backend, data.len(), |pieces| unsafe {
            let mut on_the_bus = None;
            for Piece { bytes, half } in pieces {
                copy(data[bytes.clone()].as_ptr(), *half, bytes.len());
                on_the_bus.take().map_or(Ok(()), |last| backend.finish(last))?;
                on_the_bus = Some(backend.start_upload(block, bytes.start, *half, bytes.len())?);
            }
            on_the_bus.map_or(Ok(()), |last| backend.finish(last))
        });
        // SAFETY: the caller vouches for the block.
        outcome.unwrap_or_else(|| unsafe { backend.upload(block, data) })
    }

    /// # Safety
    /// `block` is the back end's, is live and covers `bytes` from `offset` on. `out` is valid for
    /// writing as much.
    pub unsafe fn download(
        &self,
        backend: &dyn Backend,
        block: Handle,
        offset: usize,
        out: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: a half is drained only after its copy has ended, and before the next one starts.
        // The caller vouches for the rest.
        let outcome = self.with_pieces(backend, bytes, |pieces| unsafe {
            let start = |Piece { bytes, half }: &Piece| {
                backend.start_download(block, offset + bytes.start, *half, bytes.len())
            };
            let mut on_the_bus = Some(start(&pieces[0])?);
            for (number, Piece { bytes, half }) in pieces.iter().enumerate() {
                on_the_bus.take().map_or(Ok(()), |own| backend.finish(own))?;
                on_the_bus = pieces.get(number + 1).map(start).transpose()?;
                copy(*half, out.add(bytes.start), bytes.len());
            }
            Ok(())
        });
        // SAFETY: the caller vouches for both.
        outcome.unwrap_or_else(|| unsafe { backend.download(block, offset, out, bytes) })
    }

    /// Splits `bytes` into pieces and runs `transfer`, which must finish every copy that it starts.
    /// Returns `None` if pinned memory would not help, or is unavailable.
    fn with_pieces(
        &self,
        backend: &dyn Backend,
        bytes: usize,
        transfer: impl FnOnce(&[Piece]) -> Result<()>,
    ) -> Option<Result<()>> {
        if bytes < MIN_PINNED_BYTES || rayon::current_num_threads() == 1 {
            return None;
        }
        let mut pinned = self.0.lock();
        *pinned = pinned.or_else(|| backend.pin(2 * HALF_BYTES));
        let first = pinned.as_ref()?.host_address();
        let piece = |number: usize| Piece {
            bytes: number * HALF_BYTES..bytes.min((number + 1) * HALF_BYTES),
            half: first.wrapping_add(number % 2 * HALF_BYTES),
        };
        Some(transfer(&Vec::from_iter((0..bytes.div_ceil(HALF_BYTES)).map(piece))))
    }
}

/// A range of a transfer, and the half of the pinned buffer that it passes through.
struct Piece {
    bytes: Range<usize>,
    half: *mut u8,
}

/// As `ptr::copy_nonoverlapping`, on all the cores.
unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    let [from, to] = [from.cast_mut(), to].map(AtomicPtr::new);
    share(bytes, CHUNK_BYTES, |chunks| {
        for chunk in chunks {
            let [from, to] =
                [&from, &to].map(|start| start.load(Relaxed).wrapping_add(chunk.start));
            // SAFETY: the caller vouches for both, and no two chunks share a byte.
            unsafe { to.copy_from_nonoverlapping(from, chunk.len()) };
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Copying, Info};

    /// A mock back end whose blocks are host addresses. It copies as early, or as late, as it may.
    struct Bus {
        is_late: bool,
        queue: Mutex<Vec<[usize; 3]>>,
        pinned: Vec<u8>,
        copies: Mutex<usize>,
    }

    impl Bus {
        fn enqueue(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<Copying> {
            self.queue.lock().push([from.expose_provenance(), to.expose_provenance(), bytes]);
            *self.copies.lock() += 1;
            if self.is_late { Ok(()) } else { self.synchronize() }.map(|()| Copying::default())
        }
    }

    impl Backend for Bus {
        fn info(&self) -> &Info {
            unreachable!()
        }

        fn allocate(&self, _: usize) -> Result<Handle> {
            unreachable!()
        }

        unsafe fn release(&self, _: Handle, _: usize) {}

        fn pin(&self, bytes: usize) -> Option<Handle> {
            (bytes <= self.pinned.len()).then(|| Handle::of_host(self.pinned.as_ptr().cast_mut()))
        }

        unsafe fn start_upload(
            &self,
            block: Handle,
            offset: usize,
            from: *const u8,
            bytes: usize,
        ) -> Result<Copying> {
            self.enqueue(from, block.host_address().wrapping_add(offset), bytes)
        }

        unsafe fn start_download(
            &self,
            block: Handle,
            offset: usize,
            to: *mut u8,
            bytes: usize,
        ) -> Result<Copying> {
            self.enqueue(block.host_address().wrapping_add(offset), to, bytes)
        }

        unsafe fn copy(&self, _from: Handle, _to: Handle, _bytes: usize) -> Result<()> {
            unreachable!("a pinned buffer copies only to and from the host")
        }

        fn synchronize(&self) -> Result<()> {
            for [from, to, bytes] in self.queue.lock().drain(..) {
                // SAFETY: the test's buffers outlive its transfers.
                unsafe { (to as *mut u8).copy_from(from as *const u8, bytes) };
            }
            Ok(())
        }
    }

    #[test]
    fn bytes_arrive_whenever_the_bus_moves_them_and_without_pinned_memory_too() {
        let mut data = vec![0; 2 * HALF_BYTES + 77];
        fastrand::Rng::with_seed(1).fill(&mut data);
        for (is_late, pinned) in [(false, 2 * HALF_BYTES), (true, 2 * HALF_BYTES), (true, 0)] {
            let bus =
                Bus { is_late, queue: Mutex::default(), pinned: vec![0; pinned], copies: 0.into() };
            let (buffer, mut memory, mut out) =
                (PinnedBuffer::default(), vec![0; data.len()], vec![0; data.len() - 3]);
            let block = Handle::of_host(memory.as_mut_ptr());
            let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
            // SAFETY: the block and `out` are long enough.
            pool.install(|| unsafe {
                buffer.upload(&bus, block, &data).unwrap();
                buffer.download(&bus, block, 3, out.as_mut_ptr(), out.len()).unwrap();
            });
            assert!(memory == data && out == data[3..]);
            assert_eq!(*bus.copies.lock(), if pinned > 0 { 6 } else { 2 });
        }
    }
}
