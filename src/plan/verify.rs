//! Checks that running a plan is safe: each buffer is there when it is read, has the type that the
//! kernel expects, and covers the kernel's addresses. Builds with debug assertions check every plan.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{BufferRef, CallLaunch, Elements, Home, Launch, Plan, Request, Task};
use crate::ir::{Access, AccessId, Definition, StrideClass, Verdict, address_bounds, ensure};
use crate::tree::NodeKind;

/// What each buffer that is there holds.
type Buffers = HashMap<BufferRef, Elements>;

impl Plan {
    pub fn verify(&self, request: &Request) -> Verdict {
        let (mut buffers, mut tenants, mut lent) =
            (Buffers::default(), BTreeMap::new(), Vec::new());
        for (id, node) in request.tree.nodes().filter(|(_, node)| node.kind == NodeKind::Input) {
            let (slot, dtype) = (node.slot as usize, node.dtype);
            buffers.insert(
                BufferRef::Input(slot),
                Elements { dtype, count: request.inputs[slot].count() },
            );
            tenants.insert(Home::Input(slot), BufferRef::Input(slot));
            lent.extend((!request.donated.contains(&id)).then_some(Home::Input(slot)));
        }
        for (index, task) in self.tasks().enumerate() {
            let mut fill = |buffers: &mut Buffers| {
                for &buffer in task.stores() {
                    let home = self.memory.home(buffer);
                    ensure!(
                        lent.binary_search(&home).is_err(),
                        "it overwrites an input that is not donated"
                    );
                    let Some(elements) = self.elements(buffer).or(buffers.get(&buffer).copied())
                    else {
                        return Err("it writes to an input that is gone".into());
                    };
                    if let Home::Block(block) = home {
                        ensure!(
                            self.memory.blocks[block].bytes() >= elements.bytes(),
                            "block {block} is too small"
                        );
                    }
                    tenants.insert(home, buffer).map(|former| buffers.remove(&former));
                    buffers.insert(buffer, elements);
                }
                Ok(())
            };
            let verdict = match task {
                Task::Launch(_, launch) => (launch.kernel.verify())
                    .and_then(|()| launch.verify_sizes())
                    .and_then(|()| launch.verify_loads(&buffers))
                    .and_then(|()| fill(&mut buffers))
                    .and_then(|()| launch.verify_stores(&buffers)),
                Task::Call(call) => fill(&mut buffers).and_then(|()| call.verify(self, &buffers)),
            };
            verdict.map_err(|rule| format!("launch {index}: {rule}"))?;
        }
        let shapes = request.tree.shapes(&request.inputs, &request.views);
        for result in &self.results {
            let (node, found) = (result.node, result.buffer.and_then(|own| buffers.get(&own)));
            let wanted = Elements { dtype: request.tree[node].dtype, count: shapes[node].count() };
            ensure!(wanted.count == 0 || found == Some(&wanted), "node {node} has no buffer");
        }
        Ok(())
    }

    fn elements(&self, buffer: BufferRef) -> Option<Elements> {
        if let BufferRef::Written(id) = buffer { Some(self.buffers[id]) } else { None }
    }
}

impl CallLaunch {
    /// `buffers` are those that are there once the call has stored.
    fn verify(&self, plan: &Plan, buffers: &Buffers) -> Verdict {
        let (Self { loads, stores, .. }, mut at_hand) = (self, buffers.clone());
        if let Some((index, given)) = self.epilogue {
            let output = plan.fused[index].loads[given];
            at_hand.extend(plan.elements(output).map(|own| (output, own)));
            plan.fused[index].verify_stores(buffers)?;
        }
        for launch in self.fused().map(|index| &plan.fused[index]) {
            launch.kernel.verify()?;
            launch.verify_sizes().and_then(|()| launch.verify_loads(&at_hand))?;
        }
        ensure!(
            loads.iter().chain(stores).all(|own| buffers.contains_key(own)),
            "an argument is gone"
        );
        for (index, output) in stores.iter().enumerate() {
            ensure!(
                !loads.contains(output) && !stores[..index].contains(output),
                "it aliases an output"
            );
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
            let is_there =
                buffers.get(buffer).is_some_and(|own| own.dtype == self.kernel.inputs[slot]);
            ensure!(is_there, "input {slot} is not there, or has another type");
        }
        let count = |slot| buffers[&self.loads[slot]].count;
        self.kernel.values().try_for_each(|(_, value)| match value.definition {
            Definition::Load { slot, access, guard: None } => {
                self.verify_range(access, count(slot))
            }
            Definition::Matmul(matmul) => matmul
                .stored_operands()
                .try_for_each(|operand| self.verify_range(operand.access, count(operand.slot))),
            _ => Ok(()),
        })
    }

    fn verify_stores(&self, buffers: &Buffers) -> Verdict {
        let kernel = &self.kernel;
        ensure!(self.stores.len() == kernel.output_types().count(), "it lacks an output");
        let stores = kernel.stores.iter().chain(&kernel.row_stores).zip(&self.stores);
        for (slot, (store, buffer)) in stores.enumerate() {
            let Some(elements) =
                buffers.get(buffer).filter(|own| own.dtype == kernel[store.value].dtype)
            else {
                return Err(format!("output {slot} is not there, or has another type"));
            };
            if store.guard.is_none() {
                self.verify_range(store.access, elements.count)?;
            }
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
        let extents = self.sizes.extents.iter().chain([&self.sizes.depth]);
        let axes = extents.zip(&strides.axis_strides).map(|(&extent, &own)| (extent, own.into()));
        let [lowest, highest] = address_bounds(strides.offset.into(), axes);
        ensure!(
            lowest >= 0 && highest < count as i128,
            "access {access} spans {lowest}..={highest} of {count} elements"
        );
        Ok(())
    }
}
