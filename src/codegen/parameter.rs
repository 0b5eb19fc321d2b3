//! The parameters of a generated kernel: how each is declared, and what fills it.

use std::fmt;

use super::spelling::type_name;
use crate::ir::{DType, Geometry};

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Input { slot: usize, dtype: DType },
    Output { slot: usize, dtype: DType },
    Number { slot: usize, dtype: DType },
    Size(Size),
}

/// A parameter of the kernel's index type, derived from the launch's geometry.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    Count,
    Extent {
        axis: usize,
    },
    /// With `Shift`, divides by the axis's extent: GPUs have no fast integer division.
    Multiplier {
        axis: usize,
    },
    Shift {
        axis: usize,
    },
    Stride {
        access: usize,
        axis: usize,
    },
}

impl Parameter {
    pub(super) fn declaration(&self) -> String {
        match *self {
            Self::Input { dtype, .. } => format!("GLOBAL const {} *{self}", type_name(dtype)),
            Self::Output { dtype, .. } => format!("GLOBAL {} *{self}", type_name(dtype)),
            Self::Number { dtype, .. } => format!("const {} {self}", type_name(dtype)),
            Self::Size(size) => format!("const index_t {size}"),
        }
    }
}

impl Size {
    pub fn value(self, geometry: &Geometry, index_type: DType) -> u64 {
        let shift = |axis: usize| geometry.extents[axis].next_power_of_two().ilog2();
        match self {
            Self::Count => geometry.count() as u64,
            Self::Extent { axis } => geometry.extents[axis] as u64,
            // The round-up method of Granlund and Montgomery, less its implied top bit.
            Self::Multiplier { axis } => {
                let extent = geometry.extents[axis] as u128;
                ((((1 << shift(axis)) - extent) << index_type.bits()) / extent + 1) as u64
            }
            Self::Shift { axis } => shift(axis).into(),
            Self::Stride { access, axis } => geometry.strides(access)[axis] as u64,
        }
    }
}

/// Its name in the source.
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input { slot, .. } => write!(f, "in{slot}"),
            Self::Output { slot, .. } => write!(f, "out{slot}"),
            Self::Number { slot, .. } => write!(f, "number{slot}"),
            Self::Size(size) => size.fmt(f),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count => f.write_str("count"),
            Self::Extent { axis } => write!(f, "extent{axis}"),
            Self::Multiplier { axis } => write!(f, "multiplier{axis}"),
            Self::Shift { axis } => write!(f, "shift{axis}"),
            Self::Stride { access, axis } => write!(f, "stride{access}_{axis}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::KernelBuilder;

    #[test]
    fn multiplier_and_shift_divide_every_index_exactly() {
        let kernel = KernelBuilder::default().finish(1, Vec::new());
        let mut random = fastrand::Rng::with_seed(1);
        for index_type in [DType::U32, DType::U64] {
            let top = (1_u64 << (index_type.bits() - 1)) - 1;
            for _ in 0..100_000 {
                let extent = (random.u64(..=top) >> random.usize(..index_type.bits())).max(1);
                let geometry = Geometry::packed(&kernel, [extent as usize][..].into());
                let multiplier = Size::Multiplier { axis: 0 }.value(&geometry, index_type);
                let shift = Size::Shift { axis: 0 }.value(&geometry, index_type);
                let multiple = top / extent * extent;
                for n in [0, extent - 1, extent, multiple - 1, multiple, top, random.u64(..top)] {
                    let high =
                        ((u128::from(n) * u128::from(multiplier)) >> index_type.bits()) as u64;
                    assert_eq!((high + n) >> shift, n / extent, "{n} / {extent}");
                }
            }
        }
    }
}
