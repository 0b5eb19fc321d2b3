//! Fills the templates in `complex/`, for each complex type that some kernel needs them for.

use std::f64::consts::LN_2;

use super::spelling::{self, literal};
use super::template::{Template, template};
use crate::error::Result;
use crate::ir::{DType, Kernel, Op, Scalar};

/// The operations on their parts that `functions.h` needs, beside those that every language has.
pub const CALLED: [Op; 3] = [Op::Hypot, Op::Ln1p, Op::MulAdd];

pub fn definition(dtype: DType) -> Result<String> {
    expand(template!("complex/type.h"), dtype)
}

/// The types on which these kernels call something in `functions.h`.
pub fn types_with_functions<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> Vec<DType> {
    let operations = Vec::from_iter(kernels.flat_map(Kernel::operations));
    let calls = [Op::Div, Op::Recip, Op::Powi, Op::Exp, Op::Ln, Op::Sqrt];
    let is_needed = |&dtype: &DType| calls.iter().any(|&op| operations.contains(&(op, dtype)));
    DType::COMPLEX.into_iter().filter(is_needed).collect()
}

pub fn functions<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> Result<Vec<String>> {
    let expanded = |dtype| expand(template!("complex/functions.h"), dtype);
    types_with_functions(kernels).into_iter().map(expanded).collect()
}

fn expand(template: Template, dtype: DType) -> Result<String> {
    let constant = |number: f64| match dtype.part() {
        dtype @ DType::F32 => literal(Scalar { dtype, bits: (number as f32).to_bits().into() }),
        dtype => literal(Scalar { dtype, bits: number.to_bits() }),
    };
    template.expand(|name, arguments| {
        Some(vec![match (name, arguments) {
            ("TYPE", []) => dtype.to_string(),
            ("PART", []) => dtype.part().to_string(),
            ("SIZE", []) => dtype.size().to_string(),
            ("MULTIPLY", &[a, b]) => spelling::operation(Op::Mul, dtype, &[a.into(), b.into()]),
            ("LARGE_POWER", []) => constant(6.235_149_080_811_617e27),
            ("LN_SCALE", []) => constant(64.0 * LN_2),
            _ => return None,
        }])
    })
}
