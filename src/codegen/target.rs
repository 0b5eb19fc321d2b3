//! The languages that kernels are written in, and what each lacks.

use super::template::template;
use crate::error::{Result, error};
use crate::ir::DType;

/// A language that [`Array::source`](crate::Array::source) and a [kernel](macro@crate::kernel)'s
/// `source` can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// CUDA C++, for NVRTC or `nvcc`.
    Cuda,
    /// OpenCL C 1.2.
    OpenCl,
    /// Intel's SPMD language for CPUs, with an exported function that runs every launch.
    Ispc,
    /// SYCL 2020, with a host function that submits every launch to a queue.
    Sycl,
}

impl Target {
    /// What files in this language end in: `cu`, `cl`, `ispc` or `cpp`.
    pub fn file_extension(self) -> &'static str {
        match self {
            Self::Cuda => "cu",
            Self::OpenCl => "cl",
            Self::Ispc => "ispc",
            Self::Sycl => "cpp",
        }
    }

    /// The types and macros that adapt the templates to this dialect.
    pub(crate) fn prelude(self) -> &'static str {
        match self {
            Self::Cuda => template!("prelude/cuda.h").text,
            Self::OpenCl => template!("prelude/opencl.h").text,
            Self::Ispc => template!("prelude/ispc.h").text,
            Self::Sycl => template!("prelude/sycl.h").text,
        }
    }

    /// The further macros that only users' kernels need.
    pub(crate) fn user_kernel_prelude(self) -> &'static str {
        match self {
            Self::Cuda => template!("user_kernel/cuda.h").text,
            Self::OpenCl => template!("user_kernel/opencl.h").text,
            Self::Ispc => template!("user_kernel/ispc.h").text,
            Self::Sycl => template!("user_kernel/sycl.h").text,
        }
    }

    /// Refuses what the language lacks, for code that `uses` some types and adds `atomics`.
    pub(super) fn expect_support(
        self,
        uses: impl Fn(DType) -> bool,
        atomics: &[DType],
    ) -> Result<()> {
        let name = match self {
            Self::Cuda | Self::OpenCl => return Ok(()),
            // ISPC's conversion to f16 rounds ties differently from one instruction set to the
            // next.
            Self::Ispc if uses(DType::F16) => {
                return Err(error!(Unsupported, "ISPC has no type f16"));
            }
            Self::Ispc => "ISPC",
            Self::Sycl => "SYCL",
        };
        // A narrow atomic swaps the whole word around its element, which could reach past the end
        // of a caller's array.
        let narrow = atomics.iter().find(|dtype| dtype.size() < 4);
        narrow.map_or(Ok(()), |dtype| {
            Err(error!(Unsupported, "{name} has no `atomic_add` on {dtype}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::MAX_SPLIT_GROUPS;

    #[test]
    fn cuda_counts_arrivals_for_every_row_block_that_may_be_split() {
        let declaration = format!("unsigned arrivals[{MAX_SPLIT_GROUPS}];");
        assert!(Target::Cuda.prelude().contains(&declaration), "cuda.h lacks `{declaration}`");
    }
}
