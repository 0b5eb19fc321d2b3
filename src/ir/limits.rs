//! What a device can take.

use super::TensorCores;

/// A GPU stages windows only along this many results. Along fewer, most of a tile would be idle.
pub const MIN_SLIDING_LENGTH: usize = 24;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Kernel parameters, at eight bytes each.
    pub max_arguments: usize,
    /// Threads in a block or work-group.
    pub max_group_size: usize,
    /// Threads in a group of a kernel that gains much by more of them. It may exceed `max_group_size`.
    pub large_group_size: usize,
    /// The memory that the threads of a group can share.
    pub local_bytes: usize,
    /// Multiprocessors or cores, each of which runs whole groups.
    pub compute_units: usize,
    pub has_f64: bool,
    /// Whether the device has 64-bit atomics.
    pub has_wide_atomics: bool,
    /// Whether the last group of a launch to finish can read what the others stored.
    pub has_device_fence: bool,
    /// Whether groups start in order, so that one may wait for a word that an earlier one stores.
    pub orders_groups: bool,
    /// How many bytes can be prefetched and still be in the cache when they are read.
    pub prefetch_bytes: usize,
    /// The host's time for each launch, however short the kernel is.
    pub launch_microseconds: f64,
    /// About the time that the device loses between two large kernels, while the last groups of the first end.
    pub drain_microseconds: f64,
    /// About how long a large kernel takes to compile.
    pub compile_microseconds: f64,
    /// The time to move one byte to or from memory, with the whole device at work.
    pub byte_picoseconds: f64,
    /// The same for one plain operation on one byte of an element.
    pub operation_picoseconds: f64,
    /// Whether some threads compute while others wait for memory, so that light work takes no time.
    pub hides_arithmetic: bool,
    /// The most memory that the partial sums of a split-K matmul may take.
    pub max_partial_bytes: usize,
    /// Launches over smaller arrays gain nothing by sharing a pass, because the arrays stay in the caches. On the
    /// CPU, this is for each thread.
    pub min_wavefront_bytes: usize,
    pub tensor_cores: Option<TensorCores>,
    /// Whether a matmul's kernel can compute its operands, and whether it can reduce its results.
    pub has_prologues: bool,
    pub reduces_matmuls: bool,
    /// Whether operations may share a kernel. Users turn fusion off to hunt a fault.
    pub fuses: bool,
}

impl Limits {
    /// What CUDA and every full-profile OpenCL GPU of note offer.
    pub const PORTABLE: Self = Self {
        max_arguments: 128,
        max_group_size: 256,
        large_group_size: 256,
        local_bytes: 32 << 10,
        compute_units: 64,
        has_f64: true,
        has_wide_atomics: true,
        has_device_fence: false,
        orders_groups: false,
        prefetch_bytes: 0,
        launch_microseconds: 10.0,
        drain_microseconds: 8.0,
        compile_microseconds: 300_000.0,
        byte_picoseconds: 0.32,
        operation_picoseconds: 0.02,
        hides_arithmetic: true,
        max_partial_bytes: 128 << 20,
        min_wavefront_bytes: 16 << 20,
        tensor_cores: None,
        has_prologues: true,
        reduces_matmuls: true,
        fuses: true,
    };
    /// The most arguments that any kernel gets. Longer lists make a launch slow.
    pub const MAX_ARGUMENTS: usize = 256;
    pub const CPU: Self = Self {
        max_arguments: Self::MAX_ARGUMENTS,
        byte_picoseconds: 48.0,
        operation_picoseconds: 8.0,
        hides_arithmetic: false,
        min_wavefront_bytes: 1 << 20,
        ..Self::PORTABLE
    };
    pub const CUDA: Self = Self {
        max_arguments: Self::MAX_ARGUMENTS,
        large_group_size: 512,
        local_bytes: 48 << 10,
        has_device_fence: true,
        orders_groups: true,
        launch_microseconds: 3.0,
        ..Self::PORTABLE
    };

    /// These limits, for a matmul that must need no memory besides its operands and results.
    pub fn without_scratch(self) -> Self {
        let tensor_cores = self.tensor_cores.map(|cores| TensorCores { packing_bytes: 0, ..cores });
        Self { max_partial_bytes: 0, tensor_cores, ..self }
    }

    /// These limits, for a matmul that must do without tensor maps and clusters. `None` if the
    /// device has none anyway.
    pub fn without_warpgroups(self) -> Option<Self> {
        let cores = self.tensor_cores.filter(|cores| cores.has_warpgroups)?;
        Some(Self { tensor_cores: Some(TensorCores { has_warpgroups: false, ..cores }), ..self })
    }
}
