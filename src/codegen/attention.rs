//! Fills the templates in `attention/`.

use super::emit::{self, type_name, word_name};
use super::functions::Functions;
use super::lines::separated;
use super::template::{Filled, Nest, Template, template};
use super::{Target, defined, preamble, to_constants};
use crate::error::Result;
use crate::ir::attention::{AXES, AttentionKernel, AttentionSizes, INPUTS, Placed};
use crate::ir::{DType, Literal, Op, Scalar};
use crate::schedule::{AttentionSchedule, AttentionTemplate, Instruction, pack};

/// The name of the kernel in each template.
pub const NAME: &str = "attention";

/// The parameters that follow the kernel's arrays, with their names.
pub fn numbers(
    kernel: &AttentionKernel,
    sizes: &AttentionSizes,
    inputs: &[Placed],
) -> impl Iterator<Item = ([&'static str; 2], Scalar)> {
    let wide = |number: i64| Scalar { dtype: DType::I64, bits: number as u64 };
    let lengths = [
        ("matrix_count", sizes.matrix_count()),
        ("section", AttentionSchedule::section(kernel.dtype, sizes)),
        ("heads", sizes.heads),
        ("sharing", sizes.sharing),
        ("queries", sizes.queries),
        ("keys", sizes.keys),
        ("width", sizes.width),
        ("value_width", sizes.value_width),
        ("split_count", sizes.split_count),
    ];
    let lengths = lengths.map(|(name, own)| (name, Scalar { dtype: DType::U32, bits: own as u64 }));
    let real = |number| Literal::rounded(number, kernel.sum_type()).scalars()[0];
    let others = [
        ("seen_by_first", wide(sizes.seen_by_first())),
        ("scale", real(sizes.scale)),
        ("power_shift", real(sizes.power_shift(kernel.dtype).into())),
    ];
    let places = INPUTS.into_iter().zip(inputs).flat_map(move |(input, own)| {
        let all = [("offset", own.offset)].into_iter().chain(AXES.into_iter().zip(own.strides));
        all.map(move |(name, number)| ([input, name], wide(number)))
    });
    lengths.into_iter().chain(others).map(|(name, number)| (["", name], number)).chain(places)
}

/// A file with the kernel. Its parameters are the outputs, the inputs, and the [`numbers`].
pub fn source(
    target: Target,
    kernel: &AttentionKernel,
    schedule: &AttentionSchedule,
    numbers: impl Iterator<Item = ([&'static str; 2], Scalar)>,
) -> Result<String> {
    let (dtype, sum_type) = (kernel.dtype, kernel.sum_type());
    let stats = ["maxima", "totals"].into_iter().filter(|_| kernel.is_split);
    let outputs = [("results", "results_t")].into_iter().chain(stats.map(|own| (own, "sum_t")));
    let types = ["element_t", "element_t", "element_t", "mask_t", "u32", "u32"];
    let inputs = INPUTS.into_iter().zip(types).take(if kernel.mask.is_some() { 6 } else { 3 });
    let parameters = (outputs.map(|(name, own)| format!("GLOBAL {own} *{name}")))
        .chain(inputs.map(|(name, own)| format!("GLOBAL const {own} *{name}")))
        .chain(numbers.map(|(name, own)| {
            format!("const {} {}", own.dtype, name.join("_").trim_start_matches('_'))
        }));
    let code = AttentionCode {
        kernel,
        schedule,
        parameters: separated(parameters),
        nest: Nest::default(),
    };

    let flags = [
        ("IS_SPLIT", kernel.is_split),
        ("IS_DOUBLE", dtype == DType::F64),
        ("IS_HALF", dtype.is_half()),
        ("HAS_MASK", kernel.mask.is_some()),
        ("HAS_BIAS", kernel.has_bias()),
    ];
    let names = [
        ("element_t", type_name(dtype)),
        ("word_t", word_name(pack(dtype) * dtype.size())),
        ("sum_t", type_name(sum_type)),
        ("results_t", type_name(kernel.result_type())),
        ("results_word_t", word_name(pack(dtype) * kernel.result_type().size())),
        ("mask_t", type_name(kernel.mask.unwrap_or(DType::Bool))),
        ("MMA", format!("mma_{dtype}")),
    ];
    let constants = [
        to_constants(schedule.constants(dtype)),
        to_constants(flags.map(|(name, is)| (name, u8::from(is)))),
        to_constants(names),
    ];

    let mut parts = preamble(target, &|own| own == dtype, [].into_iter())?;
    parts.extend(Functions::of([(Op::Exp, sum_type)].into_iter()).definitions()?);
    let (helpers, body): (&[_], _) = match schedule.template {
        AttentionTemplate::Portable { .. } => (&[], template!("attention/portable/kernel.h")),
        AttentionTemplate::Tensor { instruction: Instruction::Mma, .. } => {
            (&[super::TENSOR, super::MMA], template!("attention/tensor/mma.h"))
        }
        AttentionTemplate::Tensor { .. } => {
            (&[super::TENSOR, super::WGMMA], template!("attention/tensor/wgmma.h"))
        }
    };
    parts.extend(helpers.iter().map(|own| own.text.into()));
    parts.extend([defined(&constants.concat()), template!("library/common.h").text.into()]);
    parts.extend(
        [template!("attention/common.h"), body].map(|own| code.nested(own, &[]).join("\n")),
    );
    code.nest.finish(Ok(parts.join("\n") + "\n"))
}

struct AttentionCode<'a> {
    kernel: &'a AttentionKernel,
    schedule: &'a AttentionSchedule,
    parameters: Vec<String>,
    nest: Nest,
}

impl AttentionCode<'_> {
    /// Expands a template. Each pair in `words` gives a macro's name and its text.
    fn nested(&self, template: Template, words: &[(&str, &str)]) -> Vec<String> {
        self.nest.expand(template, words, &|name, arguments| self.fill(name, arguments))
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let (dtype, sum_type) = (self.kernel.dtype, self.kernel.sum_type());
        let is_portable = matches!(self.schedule.template, AttentionTemplate::Portable { .. });
        // An included template knows the macro's arguments by these names.
        let (template, names): (_, &[_]) = match (name, arguments) {
            ("PARAMETERS", []) => return Some(self.parameters.clone()),
            ("TYPE", []) => return Some(vec![dtype.to_string()]),
            ("WIDEN", [own]) => return Some(vec![emit::cast(dtype, sum_type, own)]),
            ("NARROW", [own]) => {
                return Some(vec![emit::cast(sum_type, self.kernel.result_type(), own)]);
            }
            ("WGMMA", &[columns, is_transposed]) => {
                return Some(self.wgmma(columns, is_transposed));
            }
            ("FIND_JOB", []) => (template!("attention/job.h"), &[]),
            ("FETCH_FOR_SCORES", _) => {
                (template!("attention/portable/fetch_for_scores.h"), &["FIRST_KEY", "TERM"])
            }
            ("FETCH_VALUES", _) => (template!("attention/portable/fetch_values.h"), &["OWN"]),
            ("STASH_ACROSS", _) => (
                template!("attention/portable/stash_across.h"),
                &["FETCHED", "LINES", "BASE", "PITCH"],
            ),
            ("MULTIPLY", _) if is_portable => {
                (template!("attention/portable/multiply.h"), &["SUMS", "COLUMNS"])
            }
            ("PUBLISH", _) => (template!("attention/portable/publish.h"), &["NUMBER"]),
            ("GATHER", _) => (template!("attention/portable/gather.h"), &["ALL", "COMBINE"]),
            ("SOFTMAX", []) if is_portable => (template!("attention/portable/softmax.h"), &[]),
            ("DECLARE", []) => (template!("attention/tensor/declare.h"), &[]),
            ("MULTIPLY", _) => (
                template!("attention/tensor/mma_multiply.h"),
                &["SUMS", "WORDS", "DEPTH", "LINES", "IS_DEEP", "ROW"],
            ),
            ("SOFTMAX", []) => (template!("attention/tensor/softmax.h"), &[]),
            ("RESCALE", []) => (template!("attention/tensor/rescale.h"), &[]),
            ("STORE", []) => (template!("attention/tensor/store.h"), &[]),
            _ => return None,
        };
        let words = Vec::from_iter(names.iter().copied().zip(arguments.iter().copied()));
        Some(self.nested(template, &words))
    }

    /// Emits a `wgmma` instruction for as many columns as this constant says. Its text must list every sum's register.
    fn wgmma(&self, constant: &str, is_transposed: &str) -> Vec<String> {
        let AttentionSchedule { keys, value_columns, .. } = *self.schedule;
        let columns = if constant == "KEYS" { keys } else { value_columns };
        let listed = |all: std::ops::Range<usize>, item: fn(usize) -> String| {
            Vec::from_iter(all.map(item)).join(", ")
        };
        let (count, operand) = (columns / 2, |own| format!("%{own}"));
        let [left, rest] =
            [0..4, 4..6].map(|own| listed(count + own.start..count + own.end, operand));
        let words = [
            ("COLUMNS", &*columns.to_string()),
            ("SUMS", &listed(0..count, operand)),
            ("OPERANDS", &format!("{{ {left} }}, {rest}")),
            ("BINDINGS", &listed(0..count, |sum| format!("\"+f\"(sums[{sum}])"))),
            ("IS_TRANSPOSED", is_transposed),
        ];
        self.nested(template!("attention/tensor/wgmma_issue.h"), &words)
    }
}
