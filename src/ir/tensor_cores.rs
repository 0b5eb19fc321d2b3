//! What the matrix units of NVIDIA's chips can do.

#[derive(Clone, Copy, Debug)]
pub struct TensorCores {
    /// The memory that the threads of a group can share, if its launch asks for it.
    pub local_bytes: usize,
    /// The most memory that the packed copies of a matmul's operands may take.
    pub packing_bytes: usize,
    /// How many times as fast as its ordinary lanes a compute unit multiplies halves by `mma`.
    pub half_speed_up: f64,
    /// Whether the tensor cores multiply `f64` any faster than the ordinary lanes.
    pub has_f64: bool,
    /// Whether the chip has `wgmma`, the copy engine (TMA) and clusters.
    pub has_warpgroups: bool,
}

impl TensorCores {
    /// The tensor cores of a chip with this compute capability, if it has any that we use.
    /// `local_bytes` is the most that a group can ask for.
    pub fn of(capability: (u32, u32), local_bytes: usize, memory_bytes: usize) -> Option<Self> {
        let half_speed_up = match capability {
            (..8, _) => return None,
            (8, 0) => 16.0,
            (9 | 10, _) => 10.0,
            // The slowest of the rest, GeForce cards, have half of this.
            _ => 4.0,
        };
        Some(Self {
            local_bytes,
            packing_bytes: memory_bytes / 8,
            half_speed_up,
            has_f64: matches!(capability, (8 | 9, 0)),
            has_warpgroups: capability == (9, 0),
        })
    }
}
