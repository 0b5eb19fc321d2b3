//! Turns kernels and their schedules into source, by filling the templates in `templates/`.

mod address;
pub mod attention;
mod emit;
mod export;
#[cfg(feature = "fft")]
pub mod fft;
mod flat;
mod functions;
pub mod fused;
mod interface;
pub mod library;
#[cfg(feature = "linalg")]
pub mod linalg;
mod lines;
mod mapper;
mod matmul;
mod object;
mod parameter;
mod reduce;
mod reducer;
mod target;
mod template;
mod tiled;
mod user_kernel;
pub mod wavefront;
mod windows;

use std::fmt::Display;

use crate::error::Result;
use crate::ir::{DType, Definition, Kernel, LaunchSizes, Op, Scalar};
use crate::schedule::{Grid, Instruction, Layout, Operands, Schedule, TensorPanels};
pub use export::Export;
use functions::Functions;
use mapper::Mapper;
use matmul::{PortableCode, TensorCode};
use reduce::ReduceCode;
pub use target::Target;
use template::{Template, template};
pub use user_kernel::{entry_name as user_kernel_name, source as user_kernel_source};
use windows::WindowCode;

const COMMON: Template = template!("prelude/common.h");
const F64: Template = template!("prelude/f64.h");
const FAULT_BUFFER: Template = template!("prelude/fault_buffer.h");
const ELEMENTWISE: Template = template!("elementwise/flat.h");
const TILED: Template = template!("elementwise/tiled.h");
const TENSOR: Template = template!("matmul/tensor/common.h");
const MMA: Template = template!("matmul/tensor/mma/instructions.h");
const WGMMA: Template = template!("matmul/tensor/wgmma/instructions.h");

/// The names and values of preprocessor constants.
type Constants = Vec<(String, String)>;

type IsNeededBy = fn(&Kernel, &Layout) -> bool;

/// Helper templates, each with a test for whether a kernel needs it. Most kernels need few, and
/// compiling the rest would take time.
const HELPERS: [(Template, IsNeededBy); 10] = [
    (FAULT_BUFFER, |kernel, _| kernel.checks_indices()),
    (template!("elementwise/lookup.h"), |kernel, _| kernel.checks_indices()),
    (template!("elementwise/known_index.h"), |kernel, _| {
        (kernel.values())
            .any(|(_, value)| matches!(value.definition, Definition::Lookup { tag: None, .. }))
    }),
    (template!("elementwise/philox.h"), |kernel, _| {
        kernel.operations().any(|(op, _)| op == Op::Philox)
    }),
    (template!("reduce/division.h"), |kernel, layout| {
        !object::with_shared_divisors(kernel, layout).is_empty()
    }),
    (template!("matmul/portable/cells.h"), |_, layout| matches!(layout, Layout::Matmul(_))),
    (TENSOR, |_, layout| matches!(layout, Layout::Tensor(_) | Layout::Pack(_))),
    (MMA, |_, layout| {
        let has_prologue = |own: &TensorPanels| own.panels.iter().any(|panel| panel.is_computed);
        matches!(layout, Layout::Tensor(own) if own.config.instruction == Instruction::Mma || has_prologue(own))
    }),
    (
        template!("matmul/tensor/mma/complex.h"),
        |_, layout| matches!(layout, Layout::Tensor(panels) if panels.config.operands == Operands::C64),
    ),
    (WGMMA, |_, layout| layout.instruction() == Some(Instruction::Wgmma)),
];

/// The name of the kernel at this index in a [`source`].
pub fn kernel_name(index: usize) -> String {
    format!("fused{index}")
}

/// A file with the kernel `probe`, which stores its second argument at its first.
pub fn probe_source(target: Target) -> String {
    [target.prelude(), template!("prelude/probe.h").text].join("\n")
}

/// One self-contained file that defines all these kernels.
pub fn source(target: Target, kernels: &[(&Kernel, &Schedule)]) -> Result<String> {
    let layouts = kernels.iter().map(|(kernel, schedule)| (*kernel, &schedule.layout));
    let uses = |dtype| kernels.iter().any(|(kernel, _)| kernel.uses(dtype));
    let functions =
        Functions::of_kernels(kernels.iter().map(|(kernel, _)| *kernel)).definitions()?;
    Ok([preamble(target, &uses, layouts)?, functions, definitions(kernels)?].concat().join("\n"))
}

/// The dialect, the types that a file `uses`, and the helpers that its kernels need.
fn preamble<'a>(
    target: Target,
    uses: &dyn Fn(DType) -> bool,
    kernels: impl Iterator<Item = (&'a Kernel, &'a Layout)> + Clone,
) -> Result<Vec<String>> {
    let mut parts = vec![target.prelude().to_owned(), COMMON.text.into()];
    parts.extend(uses(DType::F64).then(|| F64.text.into()));
    for dtype in DType::COMPLEX.into_iter().filter(|&dtype| uses(dtype)) {
        parts.push(functions::complex_type(dtype)?);
    }
    let needed = HELPERS.into_iter().filter(|(_, is_needed_by)| {
        kernels.clone().any(|(kernel, layout)| is_needed_by(kernel, layout))
    });
    Ok(parts.into_iter().chain(needed.map(|(helper, _)| helper.text.into())).collect())
}

fn definitions(kernels: &[(&Kernel, &Schedule)]) -> Result<Vec<String>> {
    let mut parts = Vec::new();
    for (index, (kernel, schedule)) in kernels.iter().enumerate() {
        let (constants, text) = expand(&Mapper::new(kernel, schedule), index)?;
        parts.extend([
            defined(&constants),
            text,
            constants.iter().map(|(name, _)| format!("#undef {name}\n")).collect(),
        ]);
    }
    Ok(parts)
}

/// The preprocessor constants and the text of the kernel at this index in its source.
fn expand(mapper: &Mapper<'_>, index: usize) -> Result<(Constants, String)> {
    let Schedule { ref layout, width, index_type, group_size } = *mapper.schedule;
    let common = |name: &str, arguments: &[&str]| match (name, arguments) {
        ("NAME", []) => Some(vec![kernel_name(index)]),
        ("PARAMETERS", []) => Some(mapper.declarations()),
        _ => None,
    };
    let (own, text) = match layout {
        &Layout::Flat { whole_rows } => {
            let fill = |name: &str, arguments: &[&str]| {
                flat::fill(mapper, whole_rows, None, name, arguments)
            };
            (
                Vec::new(),
                ELEMENTWISE.expand(|name, arguments| {
                    common(name, arguments).or_else(|| fill(name, arguments))
                }),
            )
        }
        Layout::Tiled(tiles) => {
            let fill = |name: &str, arguments: &[&str]| tiled::fill(mapper, tiles, name, arguments);
            let counts = [
                ("THREADS", group_size),
                ("ROWS", tiles.rows),
                ("COLUMNS", tiles.columns),
                ("STAGED", tiles.staged.len()),
            ];
            (
                to_constants(counts),
                TILED.expand(|name, arguments| {
                    common(name, arguments).or_else(|| fill(name, arguments))
                }),
            )
        }
        Layout::Reduce(teams) => {
            let code = ReduceCode::new(mapper, teams, index);
            (to_constants(code.constants()), code.expand(common))
        }
        Layout::Windows(tiles) => {
            let code = WindowCode::new(mapper, tiles, index);
            (to_constants(code.constants()), code.expand(common))
        }
        Layout::Matmul(panels) => {
            let code = PortableCode::new(mapper, panels, index);
            (
                [matmul::sum_constants(mapper), to_constants(code.constants())].concat(),
                code.expand(common),
            )
        }
        Layout::Tensor(panels) => {
            let (constants, text) = TensorCode::new(mapper, panels, index).multiply(common);
            ([matmul::sum_constants(mapper), constants].concat(), text)
        }
        Layout::Pack(panels) => {
            let (constants, text) = TensorCode::new(mapper, panels, index).pack(common);
            ([to_constants([("THREADS", group_size)]), constants].concat(), text)
        }
        Layout::Merge => (matmul::sum_constants(mapper), matmul::merge(mapper, common)),
        Layout::MergeStates => {
            (matmul::sum_constants(mapper), matmul::merge_states(mapper, index, common))
        }
    };
    let index_constants =
        [("index_t", index_type.to_string()), ("MUL_HIGH", format!("mul_high_{index_type}"))];
    Ok(([to_constants([("WIDTH", width)]), own, to_constants(index_constants)].concat(), text?))
}

fn defined(constants: &Constants) -> String {
    constants.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect()
}

fn to_constants(constants: impl IntoIterator<Item = (impl Display, impl Display)>) -> Constants {
    constants.into_iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// The arguments that a kernel in a [`source`] takes after its bindings.
pub fn sizes(
    kernel: &Kernel,
    schedule: &Schedule,
    grid: &Grid,
    sizes: &LaunchSizes,
) -> Vec<Scalar> {
    let values = Mapper::new(kernel, schedule)
        .sizes()
        .into_iter()
        .map(|size| size.value(sizes, schedule, grid));
    values.map(|bits| Scalar { dtype: schedule.index_type, bits }).collect()
}
