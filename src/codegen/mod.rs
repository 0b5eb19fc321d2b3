//! Turns kernels and their schedules into source, by filling the templates in `templates/`.

mod address;
mod batch;
mod flat;
mod mapper;
mod object;
mod parameter;
mod reducer;
mod spelling;
mod staged;
mod template;
mod tiled;

use crate::error::Result;
use crate::ir::{DType, Geometry, Kernel, Op, Scalar};
use crate::schedule::{Grid, Layout, Schedule};
use mapper::Mapper;
use staged::Staged;
use template::{Template, template};

const ELEMENTWISE: Template = template!("elementwise.h");
const TILED: Template = template!("tiled.h");

type IsNeededBy = fn(&Kernel) -> bool;

/// What kernels call. Most need little of it, and compiling the rest would take time.
const HELPERS: [(Template, IsNeededBy); 4] = [
    (template!("common.h"), |_| true),
    (template!("f64.h"), |kernel| kernel.uses(DType::F64)),
    (template!("lookup.h"), Kernel::checks_indices),
    (template!("philox.h"), |kernel| kernel.operations().any(|op| op == Op::Philox)),
];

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
    format!("fused{place}")
}

/// One self-contained file that defines all these kernels.
pub fn source(target: Target, kernels: &[(&Kernel, &Schedule)]) -> Result<String> {
    let mut parts = vec![target.prelude().to_owned()];
    for (helper, is_needed_by) in HELPERS {
        if kernels.iter().any(|(kernel, _)| is_needed_by(kernel)) {
            parts.push(helper.text.to_owned());
        }
    }
    for (place, (kernel, schedule)) in kernels.iter().enumerate() {
        let mapper = Mapper::new(kernel, schedule);
        let constants = mapper.constants();
        parts.push(
            constants.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect(),
        );
        let common = |name: &str, arguments: &[&str]| match (name, arguments) {
            ("NAME", []) => Some(vec![kernel_name(place)]),
            ("PARAMETERS", []) => Some(mapper.declarations()),
            _ => None,
        };
        parts.push(match &schedule.layout {
            &Layout::Flat { whole_rows } => ELEMENTWISE.expand(|name, arguments| {
                common(name, arguments).or_else(|| flat::fill(&mapper, whole_rows, name, arguments))
            }),
            Layout::Tiled(tiles) => TILED.expand(|name, arguments| {
                common(name, arguments).or_else(|| tiled::fill(&mapper, tiles, name, arguments))
            }),
            Layout::Staged(teams) => Staged::new(&mapper, teams, place).expand(common),
        }?);
        parts.push(constants.iter().map(|(name, _)| format!("#undef {name}\n")).collect());
    }
    Ok(parts.join("\n"))
}

/// The arguments that a kernel in a [`source`] takes after its bindings.
pub fn sizes(
    kernel: &Kernel,
    schedule: &Schedule,
    grid: &Grid,
    geometry: &Geometry,
) -> Vec<Scalar> {
    let values = Mapper::new(kernel, schedule)
        .sizes()
        .into_iter()
        .map(|size| size.value(geometry, schedule, grid));
    values.map(|bits| Scalar { dtype: schedule.index_type, bits }).collect()
}
