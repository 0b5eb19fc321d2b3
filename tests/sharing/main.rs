//! Buffers that are shared with each library whose feature is on. Those that need a CUDA GPU run only
//! when asked.

#[cfg(feature = "cudarc")]
mod with_cudarc;
#[cfg(feature = "cust")]
mod with_cust;
#[cfg(feature = "opencl3")]
mod with_opencl3;

/// Counts up from 0, and is pending. It takes a GPU long enough that unordered work would overtake it.
#[cfg(any(feature = "cudarc", feature = "cust", feature = "opencl3"))]
fn slow_count(dev: &ndexpr::Device, len: usize) -> ndexpr::Array<f32> {
    use ndexpr::Array;
    let draws = if dev.model().contains("NVIDIA") { 1 << 30 } else { 1 << 16 };
    let zero = Array::<f32>::uniform(dev, [draws], 1).max().floor();
    Array::arange(dev, len) + zero
}
