//! Checks that running a plan is safe: each buffer is there when it is read, has the type that the
//! kernel expects, and covers the kernel's addresses. Builds with debug assertions check every plan.

use foldhash::HashMap;

use super::{BufferRef, Launch, Plan, Request, Write};
use crate::ir::{Access, AccessId, DType, Definition, StrideClass, Verdict, ensure};
use crate::tree::NodeKind;

/// The type and the number of elements of each buffer that is there.
type Buffers = HashMap<BufferRef, (DType, usize)>;

impl Plan {
    pub fn verify(&self, request: &Request) -> Verdict {
        let inputs = request.tree.nodes().filter(|(_, node)| node.kind == NodeKind::Input);
        let mut buffers = Buffers::from_iter(inputs.map(|(_, node)| {
            let slot = node.slot as usize;
            (BufferRef::Input(slot), (node.dtype, request.inputs[slot].count()))
        }));
        for (index, launch) in self.launches.iter().enumerate() {
            let may_write = request.write.is_some() && index + 1 == self.launches.len();
            (launch.kernel.verify())
                .and_then(|()| launch.verify_sizes())
                .and_then(|()| launch.verify_loads(&buffers))
                .and_then(|()| launch.verify_stores(&mut buffers, may_write))
                .map_err(|rule| format!("launch {index}: {rule}"))?;
            buffers.retain(|buffer, _| {
                !matches!(buffer, BufferRef::Written(id) if launch.releases.contains(id))
            });
        }
        let shapes = request.tree.shapes(&request.inputs, &request.views);
        for (&node, result) in request.results.iter().zip(&self.results) {
            let (dtype, count) = (request.tree[node].dtype, shapes[node.index()].count());
            let found = result.and_then(|buffer| buffers.get(&buffer));
            ensure!(count == 0 || found == Some(&(dtype, count)), "node {node} has no buffer");
        }
        Ok(())
    }
}

impl Launch {
    fn verify_sizes(&self) -> Verdict {
        let Self { kernel, sizes, .. } = self;
        ensure!(sizes.extents.len() == kernel.rank, "it lacks an extent for each axis");
        ensure!(sizes.count == sizes.extents.iter().product(), "its count is not its extents'");
        ensure!(sizes.strides.len() == kernel.accesses.len(), "it lacks strides for each access");
        ensure!(self.numbers.len() == kernel.number_types().count(), "it lacks a number");
        for (id, access) in kernel.accesses.entries() {
            let Access::Strided { axes, .. } = access else { continue };
            let mut strides = axes.iter().zip(&sizes.strides[id].axis_strides);
            let fits = strides.all(|(&class, &stride)| {
                class == StrideClass::Any || class == StrideClass::of(stride)
            });
            ensure!(fits, "access {id} was compiled for other strides");
        }
        Ok(())
    }

    fn verify_loads(&self, buffers: &Buffers) -> Verdict {
        ensure!(self.loads.len() == self.kernel.inputs.len(), "it lacks a buffer for each input");
        for (slot, buffer) in self.loads.entries() {
            let is_there = buffers.get(buffer).is_some_and(|own| own.0 == self.kernel.inputs[slot]);
            ensure!(is_there, "input {slot} is not there, or has another type");
        }
        let count = |slot| buffers[&self.loads[slot]].1;
        self.kernel.values().try_for_each(|(_, value)| match value.definition {
            Definition::Load { slot, access, guard: None } => {
                self.verify_range(access, count(slot))
            }
            Definition::Matmul(matmul) => (matmul.operands().iter())
                .try_for_each(|operand| self.verify_range(operand.access, count(operand.slot))),
            _ => Ok(()),
        })
    }

    /// Adds the buffers that the launch fills. Only a launch that `may_write` stores into an input.
    fn verify_stores(&self, buffers: &mut Buffers, may_write: bool) -> Verdict {
        let Self { kernel, sizes, .. } = self;
        ensure!(self.stores.len() == kernel.output_types().count(), "it lacks an output");
        for (slot, (&buffer, dtype)) in self.stores.iter().zip(kernel.output_types()).enumerate() {
            let (access, mut count) = match slot < kernel.stores.len() {
                true => (kernel.store_access, sizes.count),
                false => (kernel.row_store_access, sizes.row_count()),
            };
            if may_write && buffer == BufferRef::Input(Write::TARGET_SLOT) {
                count = buffers[&buffer].1;
            } else {
                let is_new = buffers.insert(buffer, (dtype, count)).is_none();
                ensure!(is_new, "output {slot} overwrites a buffer");
            }
            self.verify_range(access, count)?;
        }
        Ok(())
    }

    /// An affine address must stay within `0..count`. The kernel itself bounds any other.
    fn verify_range(&self, access: AccessId, count: usize) -> Verdict {
        let strides = &self.sizes.strides[access];
        if !strides.term_strides.is_empty() {
            return Ok(());
        }
        // The operands of a matmul have one more stride, along the sums.
        let extents = self.sizes.extents.iter().chain([&self.sizes.reduce_length]);
        let (mut lowest, mut highest) = (i128::from(strides.offset), i128::from(strides.offset));
        for (&stride, &extent) in strides.axis_strides.iter().zip(extents) {
            let reach = i128::from(stride) * (extent as i128 - 1);
            (lowest, highest) = (lowest + reach.min(0), highest + reach.max(0));
        }
        ensure!(
            lowest >= 0 && highest < count as i128,
            "access {access} spans {lowest}..={highest} of {count} elements"
        );
        Ok(())
    }
}
