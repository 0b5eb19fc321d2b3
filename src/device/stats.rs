//! Counts what each thread asks of each device.

use std::cell::RefCell;

use super::Device;

/// What one thread asked of one device, from [`Device::measure`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Kernels run.
    pub launches: u64,
    /// CUDA graphs launched. Each runs many of those kernels, in one call by the host.
    pub graphs: u64,
    /// Element-wise kernels that shared a pass over memory with others, as the steps of a stencil do.
    pub sharing_a_pass: u64,
    /// Kernels compiled, or on the CPU translated to loops. One found in a cache doesn't count.
    pub compiles: u64,
    /// Plans made. One found in the cache doesn't count.
    pub plans: u64,
    /// Times that the host waited for the device: to read elements, to learn whether an index was
    /// bad, or in [`Device::synchronize`].
    pub waits: u64,
    /// Blocks of new memory. One taken from the pool doesn't count.
    pub allocations: u64,
    /// Bytes copied to or from the host. Also counts the copy that a write makes of a shared array
    /// or an overlapping operand, and that a user's kernel or a [`Recorded`](crate::Recorded)
    /// function makes of an array that it can't write in place.
    pub bytes_copied: u64,
}

thread_local! {
    /// Running totals, by device number.
    static TOTALS: RefCell<Vec<Stats>> = const { RefCell::new(Vec::new()) };
}

impl Device {
    /// Runs `work`, and counts what this thread asks of this device meanwhile.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let dev = Device::cpu();
    /// let x = Array::<f32>::arange(&dev, 4);
    /// let (values, stats) = dev.measure(|| (&x * &x + 1.0).to_vec());
    /// assert_eq!(values?, [1.0, 2.0, 5.0, 10.0]);
    /// assert_eq!(stats.launches, 1);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> (R, Stats) {
        let before = self.count(|stats| *stats);
        let result = work();
        let after = self.count(|stats| *stats);
        let stats = Stats {
            launches: after.launches - before.launches,
            graphs: after.graphs - before.graphs,
            sharing_a_pass: after.sharing_a_pass - before.sharing_a_pass,
            compiles: after.compiles - before.compiles,
            plans: after.plans - before.plans,
            waits: after.waits - before.waits,
            allocations: after.allocations - before.allocations,
            bytes_copied: after.bytes_copied - before.bytes_copied,
        };
        (result, stats)
    }

    /// Gives `update` this thread's totals. A thread that is exiting has none.
    #[inline]
    pub(crate) fn count<R: Default>(&self, update: impl FnOnce(&mut Stats) -> R) -> R {
        let number = self.0.number;
        let updated = TOTALS.try_with(|totals| {
            let mut totals = totals.borrow_mut();
            if totals.len() <= number {
                totals.resize(number + 1, Stats::default());
            }
            update(&mut totals[number])
        });
        updated.unwrap_or_default()
    }
}
