//! Writes a plan for another compiler: its kernels, and a host function that runs every launch.
//!
//! The function takes the result, and those arrays and numbers that some launch reads. Shapes are
//! constants in the file.

mod ispc;
mod ispc_kernel;
mod sycl;

use super::Target;
use super::interface::Interface;
use super::spelling::type_name;
use super::template::Filled;
use crate::error::Result;
use crate::ir::{DType, Scalar, Shape};
use crate::plan::{Launch, Place, Plan};
pub use ispc::library as ispc_library;

pub struct Export<'a> {
    /// Its last launch that stores the result does so in a buffer.
    pub plan: &'a Plan,
    pub inputs: Vec<(DType, &'a Shape)>,
    pub numbers: &'a [Scalar],
    pub result: (DType, &'a Shape),
}

/// Memory that the host function takes for itself.
struct Buffer {
    name: String,
    dtype: DType,
    count: usize,
}

impl Export<'_> {
    /// For ISPC or SYCL.
    pub fn source(&self, target: Target) -> Result<String> {
        target.expect_support(|dtype| self.uses(dtype), &[])?;
        if target == Target::Ispc { ispc::source(self) } else { sycl::source(self) }
    }

    fn uses(&self, dtype: DType) -> bool {
        let is_used_in =
            |Launch { kernel, .. }: &Launch| kernel.uses(dtype) || kernel.inputs.contains(&dtype);
        self.result.0 == dtype || self.plan.launches.iter().any(is_used_in)
    }

    fn name(&self, place: Place) -> String {
        match place {
            _ if self.plan.results.last() == Some(&Some(place)) => "result".into(),
            Place::Input(slot) => format!("array{slot}"),
            Place::Written(buffer) => format!("buffer{buffer}"),
        }
    }

    /// `qualifier` goes before each type, and after each pointer's star.
    fn interface(&self, qualifier: &str) -> Interface {
        let (launches, mut interface) = (&self.plan.launches, Interface::default());
        let pointer =
            |dtype| format!("{qualifier}{} *{qualifier}", type_name(dtype)).trim_end().to_owned();
        let (dtype, shape) = self.result;
        interface.push(
            pointer(dtype),
            "result",
            format!("output, which overlaps no input: {dtype}{shape}"),
        );
        for (slot, &(dtype, shape)) in self.inputs.iter().enumerate() {
            if launches.iter().any(|launch| launch.loads.contains(&Place::Input(slot))) {
                interface.push(
                    format!("const {}", pointer(dtype)),
                    self.name(Place::Input(slot)),
                    format!("input: {dtype}{shape}"),
                );
            }
        }
        for (slot, number) in self.numbers.iter().enumerate() {
            if launches.iter().any(|launch| launch.numbers.contains(&slot)) {
                let ty = format!("const {qualifier}{}", type_name(number.dtype));
                interface.push(
                    ty,
                    format!("number{slot}"),
                    format!("number: {}, {number} in the expression", number.dtype),
                );
            }
        }
        interface
    }

    /// What a launch passes its kernel before any sizes.
    fn bindings(&self, launch: &Launch) -> Vec<String> {
        let arrays = launch.stores.iter().chain(&launch.loads).map(|&place| self.name(place));
        let numbers = launch.numbers.iter().map(|slot| format!("number{slot}"));
        arrays
            .chain(numbers)
            .chain(launch.kernel.checks_indices().then(|| "fault".into()))
            .collect()
    }

    /// Those that launches leave for later ones.
    fn buffers(&self) -> Vec<Buffer> {
        let mut buffers = Vec::new();
        for Launch { kernel, geometry, stores, .. } in &self.plan.launches {
            for (slot, (&place, dtype)) in stores.iter().zip(kernel.output_types()).enumerate() {
                let count =
                    if slot < kernel.stores.len() { geometry.count } else { geometry.fold_count() };
                buffers.push(Buffer { name: self.name(place), dtype, count });
            }
        }
        buffers.retain(|buffer| buffer.name != "result");
        buffers
    }
}

/// Fills `$EACH_BUFFER{line}`, in which `TYPE`, `NAME` and `COUNT` stand for each one's.
fn fill_buffers(buffers: &[Buffer], name: &str, arguments: &[&str]) -> Filled {
    let ("EACH_BUFFER", [line]) = (name, arguments) else { return None };
    let fill = |Buffer { name, dtype, count }: &Buffer| {
        line.replace("TYPE", &type_name(*dtype))
            .replace("NAME", name)
            .replace("COUNT", &count.to_string())
    };
    Some(buffers.iter().map(fill).collect())
}
