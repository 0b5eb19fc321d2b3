//! Puts together a file from the templates in `linalg/`, which need only constants.

use super::emit::{literal, type_name};
use super::template::template;
use super::{Target, defined, preamble, to_constants};
use crate::error::Result;
use crate::ir::{DType, Literal};
use crate::schedule::linalg::{LinalgKernel, LinalgSchedule};

/// The name of a template's kernel, and its text.
pub fn kernel_of(template: LinalgKernel) -> (&'static str, &'static str) {
    match template {
        LinalgKernel::Cholesky => ("cholesky", template!("linalg/cholesky.h").text),
        LinalgKernel::Substitute => ("substitute", template!("linalg/substitute.h").text),
        LinalgKernel::Lu { .. } => ("lu", template!("linalg/lu.h").text),
        LinalgKernel::Householder => ("householder", template!("linalg/householder.h").text),
        LinalgKernel::Permute => ("permute", template!("linalg/permute.h").text),
        LinalgKernel::Jacobi { .. } => ("jacobi", template!("linalg/jacobi.h").text),
        LinalgKernel::Balance => ("balance", template!("linalg/balance.h").text),
        LinalgKernel::Schur => ("schur", template!("linalg/schur.h").text),
        LinalgKernel::Eigenvectors => ("eigenvectors", template!("linalg/eigenvectors.h").text),
        LinalgKernel::Reflect => ("reflect", template!("linalg/reflect.h").text),
        LinalgKernel::Update => ("update", template!("linalg/update.h").text),
        LinalgKernel::Deflate => ("deflate", template!("linalg/deflate.h").text),
        LinalgKernel::Secular => ("secular", template!("linalg/secular.h").text),
        LinalgKernel::RotateBack => ("rotate_back", template!("linalg/rotate_back.h").text),
    }
}

pub fn source(target: Target, schedule: &LinalgSchedule) -> Result<String> {
    let LinalgSchedule { template, dtype, lines, slices, items, across, teams } = *schedule;
    let real = dtype.part();
    let mut counts = vec![
        ("LINES", lines),
        ("SLICES", slices),
        ("ITEMS", items),
        ("ACROSS", across),
        ("TEAMS", teams),
        ("IS_COMPLEX", dtype.is_complex().into()),
    ];
    match template {
        LinalgKernel::Lu { has_candidates, shifts } => {
            counts.extend([("HAS_CANDIDATES", has_candidates.into()), ("SHIFTS", shifts.into())]);
        }
        LinalgKernel::Jacobi { is_hermitian } => counts.push(("IS_HERMITIAN", is_hermitian.into())),
        _ => {}
    }
    let (epsilon, least) = match real {
        DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE),
    };
    let number = |own: f64| literal(Literal::rounded(own, real).scalars()[0]);
    let words = [
        ("T", type_name(dtype)),
        ("real_t", type_name(real)),
        ("bits_t", DType::unsigned(real.size()).to_string()),
        ("COMPLEX", format!("complex_{real}")),
        ("TO_BITS", format!("{real}_to_bits")),
        ("FROM_BITS", format!("{real}_from_bits")),
        ("EPSILON", number(epsilon)),
        ("TINY", number(least / epsilon / epsilon)),
    ];
    let mut parts = preamble(target, &|own| own == dtype || own == real, [].into_iter())?;
    parts.push(defined(&[to_constants(counts), to_constants(words)].concat()));
    parts.extend([template!("linalg/common.h").text, kernel_of(template).1].map(String::from));
    Ok(parts.join("\n"))
}
