//! The kernels for transforms that a device takes only under stricter limits than its own.

use num_complex::Complex32;

use super::environment::gpus;
use crate::device::flaky::Flaky;
use crate::ir::Limits;
use crate::{Array, Device, Result, fft};

#[test]
fn small_groups_and_little_local_memory_give_what_the_cpu_does() -> Result<()> {
    let spectra = |dev: &Device| {
        let x = Array::<f32>::uniform(dev, [62, 240], 1).eval()?;
        fft::rfft(&x, [0, 1]).to_device(&Device::cpu())
    };
    let expected: Array<Complex32> = spectra(&Device::cpu())?;
    for real in gpus() {
        for (threads, local_bytes) in [(1, 32 << 10), (32, 2 << 10)] {
            let limits = Limits {
                max_group_size: threads,
                large_group_size: threads,
                local_bytes,
                ..*real.limits()
            };
            let error = (spectra(&Flaky::over(real).open_within(limits))? - &expected)
                .norm()
                .max()
                .item()?;
            assert!(error < 2e-3, "{error} in groups of {threads} on {real}");
        }
    }
    Ok(())
}
