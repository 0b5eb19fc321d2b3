//! Emits the prologues and epilogues of calls, as functions that take their share of the kernel's parameters.

use super::flat;
use super::lines::separated;
use super::mapper::Mapper;
use super::parameter::Parameter;
use super::template::{Filled, template};
use crate::error::Result;
use crate::ir::{DType, Kernel};
use crate::schedule::{Layout, Schedule};

/// The parameters of such a function. In the kernel, their names start with `prefix`.
pub struct FusedParameters<'a> {
    pub prefix: &'a str,
    pub own: Vec<Parameter>,
}

impl<'a> FusedParameters<'a> {
    pub fn new(
        prefix: &'a str,
        mapper: &Mapper<'_>,
        is_wanted: impl Fn(&Parameter) -> bool,
    ) -> Self {
        let sizes = mapper.sizes().into_iter().map(Parameter::Size);
        Self { prefix, own: mapper.bindings().filter(is_wanted).chain(sizes).collect() }
    }

    fn outer_name(&self, parameter: &Parameter) -> String {
        format!("{}_{parameter}", self.prefix)
    }

    /// As the kernel declares them.
    pub fn declarations(&self) -> impl Iterator<Item = String> {
        self.own.iter().map(|own| own.declared_as(self.outer_name(own)))
    }

    pub fn fill(&self, name: &str) -> Filled {
        match name {
            "PARAMETERS" => Some(separated(self.own.iter().map(Parameter::declaration))),
            "ARGUMENTS" => Some(vec![
                Vec::from_iter(self.own.iter().map(|own| self.outer_name(own))).join(", "),
            ]),
            _ => None,
        }
    }
}

/// The schedule by which such a function takes so many positions at a time.
pub fn schedule(width: usize, index_type: DType) -> Schedule {
    Schedule { layout: Layout::Flat { whole_rows: false }, width, index_type, group_size: 1 }
}

/// Defines `read_<input>(position)`, and adds what that takes to the kernel's `parameters`.
pub fn reading(
    input: &str,
    prologue: Option<&Kernel>,
    index_type: DType,
    parameters: &mut Vec<String>,
) -> Result<String> {
    let Some(kernel) = prologue else {
        parameters.push(format!("GLOBAL const {input}_t *{input}"));
        return Ok(format!("#define read_{input}(position) {input}[position]\n"));
    };
    let schedule = schedule(1, index_type);
    let mapper = Mapper::new(kernel, &schedule);
    let own = FusedParameters::new(input, &mapper, |own| !matches!(own, Parameter::Output { .. }));
    parameters.extend(own.declarations());
    template!("library/prologue.h").expand(|name, arguments| match name {
        "INPUT" => Some(vec![input.into()]),
        "TYPE" => Some(vec![format!("{input}_t")]),
        _ => own.fill(name).or_else(|| flat::fill(&mapper, false, None, name, arguments)),
    })
}
