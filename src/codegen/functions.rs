//! Fills the templates that define functions on a float or complex type, where code calls them.

use std::f64::consts::LN_2;

use ndexpr_simd::math::Coefficients;

use super::emit::{self, literal};
use super::template::{Template, template};
use crate::error::Result;
use crate::ir::{DType, Kernel, Literal, Op, Reducer};

/// A template of functions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Exponents,
    Division,
    Elementary,
    Precise,
    Powi,
    Exp,
    Erfc,
    LnGamma,
    /// An operation whose C has statements. It needs no template.
    Operation(Op),
}

/// The templates that some code needs, each with the type to fill it for.
#[derive(Default)]
pub struct Functions(Vec<(Family, DType)>);

impl Functions {
    pub fn of_kernels<'a>(kernels: impl Iterator<Item = &'a Kernel> + Clone) -> Self {
        let mut functions = Self::of(kernels.clone().flat_map(Kernel::operations));
        for (_, value) in kernels.flat_map(Kernel::values) {
            if value.definition.reducer() == Some(Reducer::Product) {
                functions.require(Family::Exponents, value.dtype);
            }
        }
        functions
    }

    /// Each operation comes with the type of its first operand.
    pub fn of(operations: impl Iterator<Item = (Op, DType)>) -> Self {
        let mut functions = Self::default();
        for (op, dtype) in operations {
            match op {
                _ if emit::has_statements(op, dtype) => {
                    functions.require(Family::Operation(op), dtype)
                }
                Op::Exp if dtype == DType::F64 => functions.require(Family::Exp, dtype),
                Op::Erfc => functions.require(Family::Erfc, dtype),
                Op::LnGamma => functions.require(Family::LnGamma, dtype),
                Op::Powi => functions.require(Family::Powi, dtype),
                _ if !dtype.is_complex() => {}
                Op::Div | Op::Recip => functions.require(Family::Division, dtype),
                Op::Exp | Op::Ln | Op::Sqrt => functions.require(Family::Elementary, dtype),
                _ => {}
            }
        }
        functions
    }

    /// Adds a template after those that it calls.
    fn require(&mut self, family: Family, dtype: DType) {
        // The prelude has all that integers need, except for the table's own functions.
        let is_built_in = !dtype.part().is_float() && !matches!(family, Family::Operation(_));
        if is_built_in || self.0.contains(&(family, dtype)) {
            return;
        }
        match (family, dtype.is_complex()) {
            (Family::Exponents | Family::Precise, true) => self.require(family, dtype.part()),
            (Family::Division, _) => self.require(Family::Exponents, dtype),
            (Family::Powi, false) => self.require(Family::Precise, dtype),
            (Family::Powi, true) => {
                self.require(Family::Division, dtype);
                self.require(Family::Precise, dtype);
            }
            _ => {}
        }
        self.0.push((family, dtype));
    }

    /// The real operations that these templates call, beside those that every language has.
    pub fn calls(&self) -> impl Iterator<Item = (Op, DType)> {
        self.0.iter().flat_map(|&(family, dtype)| {
            let called: &[Op] = match family {
                Family::Elementary => &[Op::Hypot, Op::Ln1p, Op::MulAdd],
                Family::Precise | Family::Erfc => &[Op::MulAdd],
                Family::LnGamma => &[Op::MulAdd, Op::RoundTiesEven],
                _ => &[],
            };
            called.iter().map(move |&op| (op, dtype.part()))
        })
    }

    pub fn definitions(&self) -> Result<Vec<String>> {
        let define = |&(family, dtype): &(Family, DType)| {
            let template = match (family, dtype.is_complex()) {
                (Family::Operation(op), _) => return Ok(emit::function(op, dtype)),
                (Family::Exponents, false) => template!("elementwise/exponents.h"),
                (Family::Exponents, true) => template!("elementwise/complex/exponents.h"),
                (Family::Division, _) => template!("elementwise/complex/division.h"),
                (Family::Elementary, _) => template!("elementwise/complex/functions.h"),
                (Family::Precise, false) => template!("elementwise/power/real.h"),
                (Family::Precise, true) => template!("elementwise/power/complex.h"),
                (Family::Exp, _) => template!("elementwise/exp.h"),
                (Family::Erfc, _) => template!("elementwise/erfc.h"),
                (Family::LnGamma, _) => template!("elementwise/ln_gamma.h"),
                (Family::Powi, _) => template!("elementwise/power/powi.h"),
            };
            expand(template, dtype)
        };
        self.0.iter().map(define).collect()
    }
}

pub fn complex_type(dtype: DType) -> Result<String> {
    expand(template!("elementwise/complex/type.h"), dtype)
}

fn expand(template: Template, dtype: DType) -> Result<String> {
    template.expand(|name, arguments| Some(vec![fill(dtype, name, arguments)?]))
}

/// The macros that depend on nothing but the type of element.
pub fn fill(dtype: DType, name: &str, arguments: &[&str]) -> Option<String> {
    let part = dtype.part();
    let constant = |number: f64| literal(Literal::rounded(number, part).scalars()[0]);
    let (digits, max_exponent) = match part {
        DType::F64 => (f64::MANTISSA_DIGITS, f64::MAX_EXP),
        _ => (f32::MANTISSA_DIGITS, f32::MAX_EXP),
    };
    let terms = |name: &str| {
        let all =
            if part == DType::F64 { coefficients::<f64>(name) } else { coefficients::<f32>(name) };
        all.map(|all| all.into_iter().map(constant))
    };
    Some(match (name, arguments) {
        ("TYPE", []) => emit::type_name(dtype),
        ("PART", []) => part.to_string(),
        ("VECTOR", []) => if part == DType::F64 { "double2" } else { "float2" }.into(),
        ("IS_COMPLEX", []) => dtype.is_complex().to_string(),
        ("SIZE", []) => dtype.size().to_string(),
        ("BITS", []) => DType::unsigned(part.size()).to_string(),
        ("FROM_BITS", []) => format!("{part}_from_bits"),
        ("TO_BITS", []) => format!("{part}_to_bits"),
        ("FRACTION_BITS", []) => (digits - 1).to_string(),
        ("REACH", []) => (max_exponent - 2).to_string(),
        ("INFINITY", []) => constant(f64::INFINITY),
        ("NAN", []) => constant(f64::NAN),
        ("LARGE_POWER", []) => constant(6.235_149_080_811_617e27),
        ("LN_SCALE", []) => constant(64.0 * LN_2),
        ("CONSTANT", [number]) => constant(number.parse().ok()?),
        ("COEFFICIENTS", [name]) => Vec::from_iter(terms(name)?).join(", "),
        ("POLYNOMIAL", [name, x]) => {
            terms(name)?.rev().reduce(|sum, term| format!("fma({sum}, {x}, {term})"))?
        }
        ("NUMBER", [number]) => emit::real(dtype, number),
        ("OPERATION", [name, operands @ ..]) => {
            let operands = Vec::from_iter(operands.iter().map(|&operand| operand.into()));
            emit::operation(Op::named(name)?, dtype, &operands)
        }
        _ => return None,
    })
}

/// Those of the CPU's polynomial of this name, from the constant term up.
fn coefficients<T: Coefficients + Copy + Into<f64>>(name: &str) -> Option<Vec<f64>> {
    let terms = match name {
        "LN_2_PARTS" => &T::LN_2_PARTS,
        "EXP" => T::EXP,
        "ERF_NEAR" => T::ERF_NEAR,
        "ERFC_FAR" => T::ERFC_FAR,
        "LN_GAMMA_1" => T::LN_GAMMA_1,
        "LN_GAMMA_2" => T::LN_GAMMA_2,
        "STIRLING" => T::STIRLING,
        _ => return None,
    };
    Some(terms.iter().map(|&term| term.into()).collect())
}
