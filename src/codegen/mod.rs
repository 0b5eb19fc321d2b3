//! Turns kernels and their schedules into source, by filling the templates in `templates/`.

mod mapper;
mod object;
mod parameter;
mod spelling;
mod template;

use crate::error::Result;
use crate::ir::{DType, Kernel};
use crate::schedule::Schedule;
use mapper::Mapper;
pub use parameter::Parameter;
use template::{Template, template};

const COMMON: Template = template!("common.h");
const F64: Template = template!("f64.h");
const ELEMENTWISE: Template = template!("elementwise.h");

/// A language that [`Array::source`](crate::Array::source) can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// CUDA C++, for NVRTC or `nvcc`.
    Cuda,
    /// OpenCL C 1.2.
    OpenCl,
}

impl Target {
    /// All that sets the dialect apart.
    pub(crate) fn prelude(self) -> &'static str {
        match self {
            Self::Cuda => template!("cuda.h").text,
            Self::OpenCl => template!("opencl.h").text,
        }
    }

    pub(crate) fn file_extension(self) -> &'static str {
        match self {
            Self::Cuda => "cu",
            Self::OpenCl => "cl",
        }
    }
}

/// The name of the kernel at this place in a [`source`].
pub fn kernel_name(place: usize) -> String {
    format!("elementwise{place}")
}

/// One self-contained file that defines all these kernels.
pub fn source(target: Target, kernels: &[(&Kernel, Schedule)]) -> Result<String> {
    let mut parts = vec![target.prelude().to_owned(), COMMON.text.to_owned()];
    if kernels.iter().any(|(kernel, _)| kernel.uses(DType::F64)) {
        parts.push(F64.text.to_owned());
    }
    for (place, (kernel, schedule)) in kernels.iter().enumerate() {
        let mapper = Mapper::new(kernel, schedule);
        let constants = mapper.constants();
        parts.push(
            constants.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect(),
        );
        parts.push(ELEMENTWISE.expand(|name, arguments| match (name, arguments) {
            ("NAME", []) => Some(vec![kernel_name(place)]),
            _ => mapper.fill(name, arguments),
        })?);
        parts.push(constants.iter().map(|(name, _)| format!("#undef {name}\n")).collect());
    }
    Ok(parts.join("\n"))
}

/// The parameters of a kernel in a [`source`], in order.
pub fn parameters(kernel: &Kernel, schedule: &Schedule) -> Vec<Parameter> {
    Mapper::new(kernel, schedule).parameters()
}
