//! An ISPC file: what its kernels call, the kernels, and the exported function.

use super::ispc_kernel::{self, LAYOUT};
use super::{Export, fill_buffers};
use crate::codegen::emit::{self, type_name};
use crate::codegen::template::template;
use crate::codegen::{Functions, Target, kernel_name, preamble};
use crate::error::Result;
use crate::ir::{DType, Kernel, Op};

pub fn source(export: &Export<'_>) -> Result<String> {
    let launches = &export.plan.launches;
    let kernels = launches.iter().map(|launch| &*launch.kernel);
    let layouts = kernels.clone().map(|kernel| (kernel, &LAYOUT));
    let mut parts = preamble(Target::Ispc, &|dtype| export.uses(dtype), layouts)?;
    parts.push(template!("export/ispc/indices.h").text.into());
    let functions = Functions::of_kernels(kernels.clone());
    let operations = kernels.flat_map(Kernel::operations).chain(functions.calls());
    parts.extend(library(operations)?);
    parts.extend(functions.definitions()?);
    parts.extend(ispc_kernel::reducers(launches)?);
    for (index, launch) in launches.iter().enumerate() {
        parts.push(ispc_kernel::source(launch, index)?);
    }
    let (interface, buffers) = (export.interface("uniform "), export.buffers());
    let call = |(index, launch)| {
        format!("{}({});", kernel_name(index), export.bindings(launch).join(", "))
    };
    parts.push(template!("export/ispc/host.h").expand(|name, arguments| match name {
        "LAUNCHES" => Some(launches.iter().enumerate().map(call).collect()),
        _ => interface.fill(name, arguments).or_else(|| fill_buffers(&buffers, name, arguments)),
    })?);
    Ok(parts.join("\n"))
}

/// The functions of C's library that ISPC lacks, with one, two and three arguments.
const BORROWED: [&str; 3] = [
    "acosh asinh atanh cbrt cosh erf erfc exp2 expm1 lgamma log10 log1p log2 logb rint sinh tanh tgamma",
    "fdim fmod hypot nextafter remainder",
    "fma",
];

/// The name and the number of arguments of a function of C's library, if ISPC lacks it.
fn borrowed(function: &str) -> Option<(&'static str, usize)> {
    let find = |(names, arity): (&'static str, usize)| {
        Some((names.split(' ').find(|&name| name == function)?, arity))
    };
    BORROWED.into_iter().zip(1..).find_map(find)
}

/// Defines the functions that ISPC lacks among these operations, each on its first operand's type.
pub fn library(operations: impl Iterator<Item = (Op, DType)>) -> Result<Vec<String>> {
    let mut wanted = Vec::new();
    for (op, dtype) in operations {
        let called = emit::called_functions(op, dtype);
        let lacking = called.iter().filter_map(|function| borrowed(function));
        wanted.extend(lacking.map(|(function, arity)| (function, arity, type_name(dtype.part()))));
    }
    wanted.sort_unstable();
    wanted.dedup();
    let mut parts = Vec::new();
    for (function, arity, ty) in &wanted {
        let each = |item: &dyn Fn(&str) -> String| {
            Vec::from_iter(["a", "b", "c"].map(item))[..*arity].join(", ")
        };
        parts.push(template!("export/ispc/library.h").expand(|name, arguments| {
            Some(vec![match (name, arguments) {
                ("FUNCTION", []) => (*function).into(),
                ("SYMBOL", []) => format!("{function}{}", if ty == "f32" { "f" } else { "" }),
                ("TYPE", []) => ty.clone(),
                ("EACH", [pattern]) => {
                    each(&|operand| pattern.replace("TYPE", ty).replace("NAME", operand))
                }
                ("LANES", []) => each(&|operand| format!("extract({operand}, lane)")),
                _ => return None,
            }])
        })?);
    }
    wanted.dedup_by_key(|(function, ..)| *function);
    let aliases = String::from_iter(
        wanted.iter().map(|(function, ..)| format!("#define {function} lanes_{function}\n")),
    );
    Ok(parts.into_iter().chain((!aliases.is_empty()).then_some(aliases)).collect())
}
