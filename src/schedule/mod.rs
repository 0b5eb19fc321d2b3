//! How a GPU runs a kernel. Each schedule of a kernel is compiled separately, on first use.

use crate::ir::{Access, DType, Geometry, Kernel, Limits, Stride};

/// The widest access that GPUs make.
const PACKET_BYTES: usize = 16;
const GROUP_SIZE: usize = 256;
/// Lanes are unrolled, so their code adds up; past this, arithmetic is the bound anyway.
const MAX_UNROLLED_COST: usize = 1024;
/// A thread holds all its packets at once, and must not spill them from its registers.
const MAX_PACKET_BYTES_PER_THREAD: usize = 512;
/// Division by multiplication needs the top bit, and the last group may overshoot the end.
const MAX_32_BIT_SPAN: usize = (1 << 31) - GROUP_SIZE * PACKET_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// How many consecutive positions each thread computes.
    pub width: usize,
    /// Whether those positions always lie in one row, aligned in every strided operand.
    pub whole_rows: bool,
    /// `U32` or `U64`.
    pub index_type: DType,
    pub group_size: usize,
}

/// How a thread gets an operand's elements for its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetch {
    /// In one access.
    Packet,
    /// One element serves them all.
    Splat,
    LaneByLane,
}

impl Schedule {
    /// The part of the choice that sizes have no say in, and the schedule for the easiest sizes.
    pub fn for_kernel(kernel: &Kernel, limits: &Limits) -> Self {
        let moved = || {
            let loads = kernel.loads().filter(|(_, access)| !access.is_uniform());
            loads.map(|(dtype, _)| dtype).chain(kernel.store_types()).map(DType::size)
        };
        let mut width = PACKET_BYTES / moved().max().unwrap_or(PACKET_BYTES);
        let (bytes, cost) = (moved().sum::<usize>(), kernel.cost() as usize);
        while width > 1
            && (width * cost > MAX_UNROLLED_COST || width * bytes > MAX_PACKET_BYTES_PER_THREAD)
        {
            width /= 2;
        }
        let group_size = GROUP_SIZE.min(limits.max_group_size);
        Self { width, whole_rows: true, index_type: DType::U32, group_size }
    }

    /// Gives up what these sizes don't allow.
    pub fn fitted(self, geometry: &Geometry) -> Self {
        Self {
            whole_rows: geometry.extents.len() == 1
                || geometry.row_length().is_multiple_of(self.width),
            index_type: if geometry.span() <= MAX_32_BIT_SPAN { DType::U32 } else { DType::U64 },
            ..self
        }
    }

    pub fn thread_count(&self, geometry: &Geometry) -> usize {
        geometry.count().div_ceil(self.width)
    }

    /// How to fetch `width` lanes through `access`.
    pub fn fetch(&self, access: &Access, width: usize) -> Fetch {
        match access {
            _ if width == 1 || access.is_uniform() => Fetch::Splat,
            Access::Dense => Fetch::Packet,
            Access::Strided(strides) => match strides.last() {
                Some(Stride::Zero) if self.whole_rows => Fetch::Splat,
                Some(Stride::One) if self.whole_rows => Fetch::Packet,
                _ => Fetch::LaneByLane,
            },
        }
    }
}
