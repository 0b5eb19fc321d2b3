//! Fills the templates in `reduce/reducers/`, each of which defines a state and its functions.

use super::parameter::Parameter;
use super::template::{Filled, Nest, Template, template};
use super::{emit, functions};
use crate::error::Result;
use crate::ir::{DType, Kernel, NormScales, Op, Reducer, ValueId};

/// Emits the value of a reduction, given the name of its reducer and its last state.
pub fn finished(kernel: &Kernel, reduction: ValueId, reducer: &str, state: &str) -> String {
    match kernel[reduction].definition.divisor() {
        Some(slot) => {
            let divisor = Parameter::Number { slot, dtype: kernel[reduction].dtype };
            format!("finish_{reducer}({state}, {divisor})")
        }
        None => format!("finish_{reducer}({state})"),
    }
}

/// The name of a reduction's field in a thread's struct of states.
pub fn field(reduction: ValueId) -> String {
    format!("reduction{}", reduction.index())
}

/// The struct in `reduce/states.h`, which has so many `slots` for each of some reductions.
pub struct States {
    pub name: String,
    pub slots: &'static str,
    pub instances: Vec<(ValueId, Instance)>,
}

impl States {
    pub fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let each = |line: &dyn Fn(String, String) -> String| {
            self.instances.iter().map(|&(id, instance)| line(instance.name(), field(id))).collect()
        };
        Some(match (name, arguments) {
            ("STATES", []) => vec![self.name.clone()],
            ("SLOTS", []) => vec![self.slots.into()],
            ("FIELDS", []) if self.instances.is_empty() => vec!["u32 none;".into()],
            ("FIELDS", []) => each(&|reducer, field| format!("{reducer} {field}[{}];", self.slots)),
            ("START", [a, slot]) => {
                each(&|reducer, field| format!("{a}.{field}[{slot}] = start_{reducer}();"))
            }
            ("MERGE", [a, b, slot]) => each(&|reducer, field| {
                format!(
                    "{a}.{field}[{slot}] = merge_{reducer}({a}.{field}[{slot}], {b}.{field}[{slot}]);"
                )
            }),
            _ => return None,
        })
    }
}

/// A reducer for one type of element, in one kernel of a source file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Instance {
    pub reducer: Reducer,
    pub dtype: DType,
    pub kernel_index: usize,
}

impl Instance {
    /// The name of the state's C type, which also ends the name of each of its functions.
    pub fn name(self) -> String {
        format!("{}_{}_{}", self.reducer.name(), self.dtype, self.kernel_index)
    }

    /// The lines that define each distinct one of these.
    pub fn definitions(all: impl Iterator<Item = Self>, nest: &Nest) -> Vec<Vec<String>> {
        let all = Vec::from_iter(all);
        let distinct = all.iter().enumerate().filter(|&(index, own)| !all[..index].contains(own));
        distinct.map(|(_, own)| nest.lines(own.definition())).collect()
    }

    pub fn definition(self) -> Result<String> {
        let template: Template = match self.reducer {
            Reducer::ArgMin | Reducer::ArgMax => template!("reduce/reducers/arg.h"),
            Reducer::Mean => template!("reduce/reducers/mean.h"),
            Reducer::Product if self.dtype.part().is_float() => {
                template!("reduce/reducers/product.h")
            }
            Reducer::Variance | Reducer::Deviation => template!("reduce/reducers/variance.h"),
            Reducer::Norm => template!("reduce/reducers/norm.h"),
            _ => template!("reduce/reducers/plain.h"),
        };
        template.expand(|name, arguments| Some(vec![self.fill(name, arguments)?]))
    }

    fn fill(self, name: &str, arguments: &[&str]) -> Option<String> {
        let apply = |op, operands: &[&str]| {
            emit::operation(op, self.dtype, &Vec::from_iter(operands.iter().map(|&a| a.into())))
        };
        let scales = NormScales::of(self.dtype);
        let power_of_two = |exponent| match self.dtype {
            DType::F32 => format!("0x1p{exponent}f"),
            _ => format!("DOUBLE(0x1p{exponent})"),
        };
        Some(match (name, arguments) {
            ("REDUCER", []) => self.name(),
            ("IDENTITY", []) => self.identity(),
            ("COMBINE", [_, _]) => apply(self.operation(), arguments),
            ("ADD", &[state, x, y]) if self.reducer == Reducer::Dot => {
                apply(Op::MulAdd, &[x, y, state])
            }
            ("ADD", &[state, x, _]) => apply(self.operation(), &[state, x]),
            ("NO_BETTER", [_, _]) if self.operation() == Op::Maximum => {
                apply(Op::LessEqual, arguments)
            }
            ("NO_BETTER", [_, _]) => apply(Op::GreaterEqual, arguments),
            ("SMALL", []) => power_of_two(scales.small),
            ("UP", []) => power_of_two(scales.up),
            ("LARGE", []) => power_of_two(scales.large),
            ("DOWN", []) => power_of_two(scales.down),
            ("SHRINK", []) => power_of_two(-Reducer::MEAN_SCALE_EXPONENT),
            ("TAKES_ROOT", []) => (self.reducer == Reducer::Deviation).to_string(),
            _ => return functions::fill(self.dtype, name, arguments),
        })
    }

    /// The operation that merges two results, or picks the better of two elements.
    fn operation(self) -> Op {
        let picks = if self.reducer == Reducer::ArgMin { Op::Minimum } else { Op::Maximum };
        self.reducer.operation(self.dtype).unwrap_or(picks)
    }

    fn identity(self) -> String {
        let dtype = self.dtype;
        if dtype.is_complex() {
            return format!("complex_{}(-0.0f, -0.0f)", dtype.part());
        }
        let greatest = u64::MAX >> (64 - dtype.bits() + usize::from(dtype.is_signed_integer()));
        match (self.operation(), dtype.is_float()) {
            (Op::Mul, _) => "1".into(),
            (Op::Minimum, true) => "f32_from_bits(0x7f800000u)".into(),
            (Op::Maximum, true) => "f32_from_bits(0xff800000u)".into(),
            (Op::Minimum, false) => format!("({dtype}){greatest:#x}"),
            (Op::Maximum, false) => format!("~({dtype}){greatest:#x}"),
            // Adding -0 changes no number, not even the sign of a zero.
            (_, true) => "-0.0f".into(),
            (_, false) => "0".into(),
        }
    }
}
