//! Fills the templates in `fft/`.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::emit::{literal, type_name, word_name};
use super::functions::Functions;
use super::fused::{self, FusedParameters};
use super::lines::separated;
use super::mapper::Mapper;
use super::parameter::Parameter;
use super::template::{Nest, template};
use super::{Target, defined, flat, preamble, to_constants};
use crate::error::Result;
use crate::ir::fft::{FftPass, FftSizes, Form, Transform, root_of_unity};
use crate::ir::{DType, InputId, Kernel, Literal, Scalar};
use crate::schedule::fft::{FftSchedule, Stage, fine_count, small_factors};

/// The name of the kernel in its template.
pub const NAME: &str = "fft";

/// All that is compiled in. The epilogue comes with the input that the transform's results stand for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FftKernel {
    pub dtype: DType,
    pub form: Form,
    pub has_earlier_passes: bool,
    pub is_cut_short: bool,
    pub schedule: FftSchedule,
    pub index_type: DType,
    pub prologue: Option<Arc<Kernel>>,
    pub epilogue: Option<(Arc<Kernel>, InputId)>,
}

/// The kernel's last parameters, by name.
pub fn numbers(pass: &FftPass, sizes: &FftSizes, index_type: DType) -> [(&'static str, Scalar); 8] {
    let (Transform { dtype, form, length, inner }, [read_stride, write_stride]) =
        (pass.transform, pass.strides());
    let index = |size: usize| Scalar { dtype: index_type, bits: size as u64 };
    let real = |number| Literal::rounded(number, dtype.part()).scalars()[0];
    let write_span = match form {
        Form::ToReal => length / 2,
        _ if pass.is_last() => sizes.kept * inner,
        _ => pass.length * write_stride,
    };
    let scale = match form {
        Form::FromReal => 0.5,
        _ if sizes.is_inverse && pass.is_last() => (length as f64).recip(),
        _ => 1.0,
    };
    [
        ("sequence_count", index(sizes.outer * read_stride)),
        ("inner", index(inner)),
        ("read_stride", index(read_stride)),
        ("write_stride", index(write_stride)),
        ("write_span", index(write_span)),
        ("fine_count", index(fine_count(pass))),
        ("sign", real(if sizes.is_inverse { -1.0 } else { 1.0 })),
        ("scale", real(scale)),
    ]
}

impl FftKernel {
    pub fn fused(&self) -> impl Iterator<Item = &Kernel> + Clone {
        self.prologue.iter().chain(self.epilogue.as_ref().map(|own| &own.0)).map(AsRef::as_ref)
    }

    /// A file with the kernel. Its parameters are the outputs, the input, the twiddles, the rest of the epilogue's,
    /// and the `numbers`.
    pub fn source(&self, target: Target, numbers: &[(&str, Scalar)]) -> Result<String> {
        let Self { dtype, index_type, ref schedule, .. } = *self;
        let flat = fused::schedule(1, index_type);
        let uses = |own| {
            [dtype, dtype.part()].contains(&own) || self.fused().any(|kernel| kernel.uses(own))
        };
        let mut parts = preamble(target, &uses, self.fused().map(|own| (own, &flat.layout)))?;
        parts.extend(Functions::of_kernels(self.fused()).definitions()?);
        parts.extend([defined(&self.constants()), template!("fft/arithmetic.h").text.into()]);
        parts.extend(self.butterflies()?);

        let (writing, mut parameters, later) = self.writing()?;
        let prologue = self.prologue.as_deref();
        parts.extend([writing, fused::reading("values", prologue, index_type, &mut parameters)?]);
        parameters.push("GLOBAL const complex_t *twiddles".into());
        parameters.extend(later);
        parameters.extend(numbers.iter().map(|(name, own)| format!("const {} {name}", own.dtype)));

        let nest = Nest::default();
        let untangle = |name: &str, arguments: &[&str]| match (name, arguments) {
            ("UNTANGLE", &[radix]) => {
                Some(nest.expand(template!("fft/untangle.h"), &[("RADIX", radix)], &|_, _| None))
            }
            _ => None,
        };
        let body = template!("fft/kernel.h").expand(|name, _| match name {
            "PARAMETERS" => Some(separated(parameters.iter().cloned())),
            "READ" => Some(nest.expand(template!("fft/read.h"), &[], &untangle)),
            "WRITE" => Some(nest.expand(template!("fft/write.h"), &[], &untangle)),
            "STAGES" => Some(stages(schedule, &nest)),
            _ => None,
        });
        parts.push(nest.finish(body)?);
        Ok(parts.join("\n"))
    }

    fn constants(&self) -> super::Constants {
        let Self { dtype, form, index_type, ref schedule, .. } = *self;
        let FftSchedule { ref radices, team, sequences, lanes, is_in_rows, parts, .. } = *schedule;
        let counts = [
            ("LENGTH", schedule.length()),
            ("FIRST_RADIX", radices[0]),
            ("LAST_RADIX", radices[radices.len() - 1]),
            ("THREADS", schedule.group_size()),
            ("RESIDENT", schedule.resident_groups()),
            ("TEAM", team),
            ("SEQUENCES", sequences),
            ("ITEMS", schedule.items()),
            ("PITCH", schedule.pitch()),
            ("PARTS", parts),
            ("READ_LANES", lanes[0]),
            ("WRITE_LANES", lanes[1]),
            ("READ_IS_IN_ROWS", is_in_rows[0].into()),
            ("WRITE_IS_IN_ROWS", is_in_rows[1].into()),
            ("HAS_EARLIER_PASSES", self.has_earlier_passes.into()),
            ("IS_CUT_SHORT", self.is_cut_short.into()),
            ("FROM_REAL", (form == Form::FromReal).into()),
            ("TO_REAL", (form == Form::ToReal).into()),
            ("WIDTH", self.epilogue_width()),
        ];
        let names = [
            ("complex_t", type_name(dtype)),
            ("real_t", type_name(dtype.part())),
            ("values_t", type_name(if form == Form::FromReal { dtype.part() } else { dtype })),
            ("word_t", word_name(dtype.size())),
            ("COMPLEX", format!("complex_{}", dtype.part())),
            ("index_t", index_type.to_string()),
            ("MUL_HIGH", format!("mul_high_{index_type}")),
        ];
        [to_constants(counts), to_constants(names)].concat()
    }

    fn epilogue_width(&self) -> usize {
        if self.form == Form::ToReal { 2 } else { 1 }
    }

    /// Defines `write_results(place, result)`. Also gives the parameters for its outputs, and its other ones.
    fn writing(&self) -> Result<(String, Vec<String>, Vec<String>)> {
        let Some((kernel, given)) = &self.epilogue else {
            let text = "#define write_results(place, result) results[place] = result\n";
            return Ok((text.into(), vec!["GLOBAL complex_t *results".into()], Vec::new()));
        };
        let schedule = fused::schedule(self.epilogue_width(), self.index_type);
        let mapper = Mapper::new(kernel, &schedule);
        let is_passed =
            |own: &Parameter| !matches!(own, Parameter::Input { slot, .. } if slot == given);
        let own = FusedParameters::new("results", &mapper, is_passed);
        let text = template!("fft/epilogue.h").expand(|name, arguments| {
            own.fill(name).or_else(|| flat::fill(&mapper, false, Some(*given), name, arguments))
        })?;
        let mut outputs = Vec::from_iter(own.declarations());
        let others = outputs.split_off(mapper.outputs().count());
        Ok((text, outputs, others))
    }

    /// The butterflies of all the stages, after those that they are made of.
    fn butterflies(&self) -> Result<Vec<String>> {
        let (mut radices, mut waiting) = (BTreeSet::new(), self.schedule.radices.clone());
        while let Some(radix) = waiting.pop() {
            if radix > 2 && radices.insert(radix) {
                waiting.extend(factors_of(radix).into_iter().flatten());
            }
        }
        let butterfly = |radix: usize| {
            let listed = |part: fn(_) -> f64| {
                let each = |turn| {
                    literal(
                        Literal::rounded(part(root_of_unity(turn, radix)), self.dtype.part())
                            .scalars()[0],
                    )
                };
                Vec::from_iter((0..radix).map(each)).join(", ")
            };
            let template = match factors_of(radix) {
                Some(_) => template!("fft/composite_butterfly.h"),
                None => template!("fft/prime_butterfly.h"),
            };
            template.expand(|name, _| {
                Some(vec![match name {
                    "RADIX" => radix.to_string(),
                    "FIRST" => factors_of(radix)?[0].to_string(),
                    "SECOND" => factors_of(radix)?[1].to_string(),
                    "COSINES" => listed(|root| root.re),
                    "SINES" => listed(|root| -root.im),
                    _ => return None,
                }])
            })
        };
        radices.into_iter().map(butterfly).collect()
    }
}

/// How a butterfly is made of smaller ones, unless its radix is a prime. Those of radix 4 multiply nothing.
fn factors_of(radix: usize) -> Option<[usize; 2]> {
    let first = if radix > 4 && radix.is_multiple_of(4) { 4 } else { small_factors(radix)[0] };
    (first < radix).then_some([first, radix / first])
}

fn stages(schedule: &FftSchedule, nest: &Nest) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, Stage { radix, done, padding }) in schedule.stages().enumerate() {
        let next = schedule.radices.get(index + 1);
        let [radix, done, padding, next_radix] =
            [radix, done, padding, *next.unwrap_or(&1)].map(|own| own.to_string());
        let words = [
            ("RADIX", &*radix),
            ("DONE", &done),
            ("PADDING", &padding),
            ("NEXT", &next_radix),
            ("LANES", if index == 0 { "READ_LANES" } else { "WRITE_LANES" }),
            ("IS_FIRST", if index == 0 { "true" } else { "false" }),
        ];
        let exchange = next.map(|_| template!("fft/exchange.h"));
        let both = [template!("fft/stage.h")].into_iter().chain(exchange);
        lines.extend(both.flat_map(|own| nest.expand(own, &words, &|_, _| None)));
    }
    lines
}
