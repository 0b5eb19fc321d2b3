//! Fills the templates in `library/`.

use super::emit::type_name;
use super::functions::Functions;
use super::lines::separated;
use super::template::{Template, template};
use super::{Target, fused, preamble, to_constants};
use crate::error::Result;
use crate::ir::library::{Algorithm, Combine, KeyBits, LibraryKernel, LibrarySizes};
use crate::ir::{DType, Kernel, Limits, Scalar};
use crate::schedule::LibrarySchedule;

/// The parameters that follow a library kernel's arrays, by name.
pub fn sizes(sizes: &LibrarySizes, schedule: &LibrarySchedule) -> [(&'static str, Scalar); 9] {
    let index = |size: usize| Scalar { dtype: schedule.index_type, bits: size as u64 };
    let word = |number: usize| Scalar { dtype: DType::U32, bits: number as u64 };
    [
        ("count", index(sizes.count)),
        ("row_length", index(sizes.row_length)),
        ("span_length", index(sizes.span_length)),
        ("span_count", index(sizes.span_count())),
        ("bin_count", index(sizes.bin_count)),
        ("shift", word(sizes.shift)),
        ("limb_bits", word(sizes.limb_bits)),
        ("is_descending", word(sizes.is_descending.into())),
        ("is_right", word(sizes.is_right.into())),
    ]
}

/// A file with the kernel that has the algorithm's name. Its parameters are the outputs, the inputs, and
/// the [`sizes`]. An input with one of the `prologues` has that one's inputs, numbers and sizes in its place.
pub fn source(
    target: Target,
    kernel: &LibraryKernel,
    schedule: &LibrarySchedule,
    prologues: &[Option<&Kernel>],
    limits: &Limits,
) -> Result<String> {
    let (flat, fused) =
        (fused::schedule(1, schedule.index_type), prologues.iter().flatten().copied());
    let uses = |dtype| {
        kernel.slots().any(|(_, own)| own == dtype) || fused.clone().any(|own| own.uses(dtype))
    };
    let mut parts = preamble(target, &uses, fused.clone().map(|own| (own, &flat.layout)))?;
    parts.extend(Functions::of_kernels(fused.clone()).definitions()?);
    parts.extend([
        definitions(kernel, schedule, limits),
        template!("library/common.h").text.into(),
        keys(kernel.element_type())?,
    ]);

    let mut parameters =
        Vec::from_iter(kernel.outputs.iter().map(|(name, _)| format!("GLOBAL {name}_t *{name}")));
    for (&(name, _), prologue) in kernel.inputs.iter().zip(prologues) {
        parts.push(fused::reading(name, *prologue, schedule.index_type, &mut parameters)?);
    }
    let numbers = sizes(&LibrarySizes::default(), schedule);
    parameters.extend(numbers.map(|(name, number)| format!("const {} {name}", number.dtype)));
    parts.push(template_of(kernel.algorithm, schedule).expand(|name, arguments| {
        Some(match (name, arguments, kernel.algorithm) {
            ("NAME", [], algorithm) => vec![algorithm.name().into()],
            ("PARAMETERS", [], _) => separated(parameters.iter().cloned()),
            ("WORD", [x, greatest, limb], Algorithm::Scatter(combine)) => vec![match combine {
                Combine::Count => "1".into(),
                Combine::Sum => (*x).into(),
                Combine::GreatestKey => format!("total_key_of({x})"),
                Combine::GreatestExponent => format!("exponent_of({x})"),
                Combine::FixedPoint { .. } => {
                    format!("limb_of({x}, {greatest}, {limb}, limb_bits)")
                }
            }],
            _ => return None,
        })
    })?);
    Ok(parts.join("\n"))
}

fn template_of(algorithm: Algorithm, schedule: &LibrarySchedule) -> Template {
    match algorithm {
        Algorithm::SortRows { .. } => template!("library/sort_rows.h"),
        Algorithm::CountDigits => template!("library/count_digits.h"),
        Algorithm::Distribute => template!("library/distribute.h"),
        Algorithm::FromKeys => template!("library/from_keys.h"),
        Algorithm::Search => template!("library/search.h"),
        Algorithm::PackMask => template!("library/pack_mask.h"),
        Algorithm::Compact => template!("library/compact.h"),
        Algorithm::Scatter(_) if schedule.counts_locally => template!("library/count_bins.h"),
        Algorithm::Scatter(_) => template!("library/scatter.h"),
        Algorithm::FromFixedPoint { .. } => template!("library/from_fixed_point.h"),
    }
}

/// The preprocessor's constants, and the type of each array.
fn definitions(kernel: &LibraryKernel, schedule: &LibrarySchedule, limits: &Limits) -> String {
    let LibrarySchedule { group_size, items, cached, index_type, .. } = *schedule;
    let mut counts = vec![
        ("THREADS", group_size),
        ("ITEMS", items),
        ("CACHED", cached),
        ("HAS_WIDE_ATOMICS", limits.has_wide_atomics.into()),
        ("LIMBS", kernel.algorithm.limbs()),
    ];
    if let Algorithm::SortRows { is_stable } = kernel.algorithm {
        counts.push(("IS_STABLE", is_stable.into()));
    }
    if let Algorithm::Scatter(combine) = kernel.algorithm {
        counts.extend([
            ("WORD_BITS", kernel.outputs[0].1.bits()),
            ("TAKES_GREATEST", combine.takes_greatest().into()),
        ]);
    }
    let indices =
        [("index_t", index_type.to_string()), ("MUL_HIGH", format!("mul_high_{index_type}"))];
    let constants = [to_constants(counts), to_constants(indices)].concat().into_iter();
    let arrays = kernel.slots().map(|(name, dtype)| {
        format!("#define HAS_{name}\ntypedef {} {name}_t;\n", type_name(dtype))
    });
    constants.map(|(name, value)| format!("#define {name} {value}\n")).chain(arrays).collect()
}

fn keys(dtype: DType) -> Result<String> {
    let KeyBits { all, sign, infinite, fraction_bits } = KeyBits::of(dtype);
    // Halves are kept as their bits.
    let is_native = dtype.is_float() && !dtype.is_half();
    template!("library/keys.h").expand(|name, _| {
        Some(vec![match name {
            "TYPE" => type_name(dtype),
            "KEY" => DType::unsigned(dtype.size().max(4)).to_string(),
            "ALL" => format!("{all:#x}u"),
            "SIGN" => format!("{sign:#x}u"),
            "INFINITE" => format!("{infinite:#x}u"),
            "FRACTION_BITS" => fraction_bits.to_string(),
            "TO_BITS" if is_native => format!("{dtype}_to_bits"),
            "FROM_BITS" if is_native => format!("{dtype}_from_bits"),
            "TO_BITS" | "FROM_BITS" => String::new(),
            _ => return None,
        }])
    })
}
