//! Writes a plan for another compiler: its kernels, and a host function that runs every launch.
//!
//! The function takes the result, and those arrays and numbers that some launch reads, in the order
//! in which the expression mentions them. Shapes are constants in the file.

mod ispc;
mod ispc_kernel;
mod sycl;

use std::mem;

use super::Target;
use super::emit::type_name;
use super::interface::Interface;
use super::template::Filled;
use crate::error::Result;
use crate::ir::{DType, Scalar, Shape};
use crate::plan::{BufferRef, Elements, Launch, Plan, Request};
use crate::tree::NodeKind;
pub use ispc::library as ispc_library;

pub struct Export<'a> {
    /// The plan that computes the result, unless the result is empty.
    plan: &'a Plan,
    result: (DType, &'a Shape),
    /// The slot, type and shape of each input that the function takes, in order.
    arrays: Vec<(usize, DType, &'a Shape)>,
    numbers: Vec<(usize, Scalar)>,
}

/// Memory that the host function allocates for itself.
struct Buffer {
    name: String,
    dtype: DType,
    count: usize,
}

impl<'a> Export<'a> {
    /// `numbers` fill the slots of the request, whose result is the root of its tree.
    pub fn new(
        request: &'a Request,
        plan: &'a Plan,
        numbers: &[Scalar],
        result: (DType, &'a Shape),
    ) -> Self {
        let mut export = Self { plan, result, arrays: Vec::new(), numbers: Vec::new() };
        let (tree, launches) = (&request.tree, &plan.launches);
        let (mut is_seen, mut waiting) = (vec![false; tree.len()], vec![tree.root()]);
        while let Some(id) = waiting.pop() {
            let (node, slot) = (&tree[id], tree[id].slot as usize);
            match node.kind {
                _ if mem::replace(&mut is_seen[id.index()], true) => {}
                NodeKind::Input
                    if launches.iter().any(|own| own.loads.contains(&BufferRef::Input(slot))) =>
                {
                    export.arrays.push((slot, node.dtype, &request.inputs[slot]));
                }
                NodeKind::Number if launches.iter().any(|own| own.numbers.contains(&slot)) => {
                    export.numbers.push((slot, numbers[slot]));
                }
                _ => waiting.extend(node.operands().iter().rev()),
            }
        }
        export
    }

    /// For ISPC or SYCL.
    pub fn source(&self, target: Target) -> Result<String> {
        target.expect_support(|dtype| self.uses(dtype), &[])?;
        if target == Target::Ispc { ispc::source(self) } else { sycl::source(self) }
    }

    fn uses(&self, dtype: DType) -> bool {
        let is_used_in =
            |Launch { kernel, .. }: &Launch| kernel.uses(dtype) || kernel.inputs.contains(&dtype);
        [self.result.0, self.result.0.part()].contains(&dtype)
            || self.plan.launches.iter().any(is_used_in)
    }

    fn name(&self, buffer: BufferRef) -> String {
        match buffer {
            _ if self.plan.results.last().is_some_and(|own| own.buffer == Some(buffer)) => {
                "result".into()
            }
            BufferRef::Input(slot) => {
                format!("array{}", self.arrays.iter().take_while(|own| own.0 != slot).count())
            }
            BufferRef::Written(index) => format!("buffer{index}"),
        }
    }

    /// `qualifier` goes before each type, and after each pointer's star.
    fn interface(&self, qualifier: &str) -> Interface {
        let mut interface = Interface::default();
        let pointer =
            |dtype| format!("{qualifier}{} *{qualifier}", type_name(dtype)).trim_end().to_owned();
        let (dtype, shape) = self.result;
        interface.push(
            pointer(dtype),
            "result",
            format!("output, which overlaps no input: {dtype}{shape}"),
        );
        for (index, &(_, dtype, shape)) in self.arrays.iter().enumerate() {
            interface.push(
                format!("const {}", pointer(dtype)),
                format!("array{index}"),
                format!("input: {dtype}{shape}"),
            );
        }
        for (index, (_, number)) in self.numbers.iter().enumerate() {
            let meaning = format!("number: {}, {number} in the expression", number.dtype);
            interface.push(
                format!("const {qualifier}{}", type_name(number.dtype)),
                format!("number{index}"),
                meaning,
            );
        }
        interface
    }

    /// What a launch passes its kernel before any sizes.
    fn bindings(&self, launch: &Launch) -> Vec<String> {
        let arrays =
            launch.stores.iter().chain(launch.loads.iter()).map(|&buffer| self.name(buffer));
        let numbers = launch.numbers.iter().map(|&slot| {
            format!("number{}", self.numbers.iter().take_while(|own| own.0 != slot).count())
        });
        arrays
            .chain(numbers)
            .chain(launch.kernel.checks_indices().then(|| "fault".into()))
            .collect()
    }

    /// The temporary buffers in which launches leave values for later launches.
    fn buffers(&self) -> Vec<Buffer> {
        let all = self.plan.buffers.entries().map(|(id, &Elements { dtype, count })| Buffer {
            name: self.name(BufferRef::Written(id)),
            dtype,
            count,
        });
        all.filter(|buffer| buffer.name != "result").collect()
    }
}

/// Fills `$EACH_BUFFER{line}`, in which `TYPE`, `NAME` and `COUNT` stand for each buffer's.
fn fill_buffers(buffers: &[Buffer], name: &str, arguments: &[&str]) -> Filled {
    let ("EACH_BUFFER", [line]) = (name, arguments) else { return None };
    let fill = |Buffer { name, dtype, count }: &Buffer| {
        line.replace("TYPE", &type_name(*dtype))
            .replace("NAME", name)
            .replace("COUNT", &count.to_string())
    };
    Some(buffers.iter().map(fill).collect())
}
