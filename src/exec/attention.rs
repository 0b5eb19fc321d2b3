//! Compiles and launches attention, which reads views of stored arrays in place.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::fused::compile_for_groups;
use super::{Cache, Callee, Fused, Opaque};
use crate::backend::cpu::AttentionProgram;
use crate::backend::{Argument, Bindings, GpuLaunch, LaunchGraph};
use crate::codegen::attention as codegen;
use crate::device::{Device, Engine, Executable};
use crate::error::{ErrorKind, Result, error};
use crate::ir::attention::{AttentionKernel, AttentionSizes, INPUTS, Placed};
use crate::ir::{DType, Definition, Limits};
use crate::plan::{CallForm, Launch};
use crate::schedule::{AttentionSchedule, TensorGrid};

/// A GPU counts rows, keys and groups in 32 bits, with room to overshoot.
const MAX_COUNT: usize = 1 << 30;

pub struct AttentionCall {
    pub device: Device,
    pub kernel: AttentionKernel,
    pub sizes: AttentionSizes,
    /// The shape of each input.
    pub shapes: SmallVec<[[usize; 5]; 6]>,
}

struct CompiledCall {
    call: Arc<AttentionCall>,
    inputs: Vec<Placed>,
    program: Program,
    /// What runs instead, once the driver has refused the program's tensor maps.
    substitute: OnceLock<Program>,
}

enum Program {
    Cpu(Arc<AttentionProgram>),
    Gpu {
        executable: Arc<Executable>,
        threads: usize,
        group_size: usize,
        numbers: Vec<Argument>,
        tensor: Option<TensorGrid>,
    },
}

impl Callee for AttentionCall {
    fn name(&self) -> &str {
        codegen::NAME
    }

    fn owner(&self) -> &str {
        "the library's"
    }

    fn form(&self) -> CallForm {
        CallForm { fused_inputs: self.shapes.len(), takes_only_views: true, ..CallForm::default() }
    }

    fn compile(self: Arc<Self>, Fused { prologues, .. }: &Fused<'_>) -> Result<Arc<dyn Opaque>> {
        let mut blocks = 0;
        let inputs = Vec::from_iter(self.shapes.iter().zip(prologues).map(|(&shape, prologue)| {
            let (view, first) = (prologue.as_ref().map(|own| own.launch), blocks);
            blocks += view.map_or(1, |own| own.loads.len());
            place(shape, view, first)
        }));
        let program = match self.device.engine() {
            Engine::Cpu(_) => Program::Cpu(
                (self.device.state::<Cache<AttentionKernel, AttentionProgram>>())
                    .get_or_make(&self.kernel, || AttentionProgram::new(self.kernel)),
            ),
            Engine::Gpu(..) => {
                // The copy engine takes only rows that follow each other.
                let (limits, rows_rise) =
                    (*self.device.limits(), inputs[1..3].iter().all(|own| own.strides[3] > 0));
                let limits = limits.without_warpgroups().filter(|_| !rows_rise).unwrap_or(limits);
                self.compile_within(limits, &inputs)?
            }
        };
        Ok(Arc::new(CompiledCall { call: self, inputs, program, substitute: OnceLock::new() }))
    }
}

/// Where an input of this shape lies: in the binding `first`, or else where the launch that would copy its `view`
/// loads it from. That launch's bindings then start at `first`.
fn place(shape: [usize; 5], view: Option<&Launch>, first: usize) -> Placed {
    let load =
        view.map(|Launch { kernel, sizes, .. }| match kernel[kernel.stores[0].value].definition {
            Definition::Load { slot, access, .. } => (slot, &sizes.strides[access], &sizes.extents),
            _ => unreachable!("the call takes only views"),
        });
    let address = |mut position: usize| {
        let Some((_, strides, extents)) = load else { return position as i64 };
        let steps = extents.iter().zip(&strides.axis_strides).rev().map(|(extent, stride)| {
            let coordinate = position % extent;
            position /= extent;
            coordinate as i64 * stride
        });
        strides.offset + steps.sum::<i64>()
    };
    let strides = std::array::from_fn(|axis| match shape[axis] {
        1 => 0,
        _ => address(shape[axis + 1..].iter().product()) - address(0),
    });
    Placed { block: first + load.map_or(0, |(slot, ..)| slot.index()), offset: address(0), strides }
}

impl AttentionCall {
    fn compile_within(&self, limits: Limits, inputs: &[Placed]) -> Result<Program> {
        type Executables = Cache<(AttentionKernel, AttentionSchedule), Executable>;
        let Self { device, kernel, sizes, .. } = self;
        let Engine::Gpu(_, target) = device.engine() else { unreachable!("it is a GPU") };
        let schedule =
            AttentionSchedule::choose(kernel.dtype, sizes, &limits).ok_or_else(|| {
                error!(Unsupported, "{device:?} has no groups large enough for `attention`")
            })?;
        let groups = schedule.tile_count(sizes) * sizes.split_count;
        let counts = [groups, sizes.row_count(), sizes.keys, sizes.width, sizes.value_width];
        if counts.into_iter().any(|own| own > MAX_COUNT) {
            return Err(error!(
                Unsupported,
                "`attention` on a GPU takes lengths of at most {MAX_COUNT}"
            ));
        }
        let numbers = || codegen::numbers(kernel, sizes, inputs);
        let executable =
            device.state::<Executables>().get_or_make(&(*kernel, schedule), Executable::default);
        let source = || {
            if kernel.dtype == DType::F64 {
                device.expect_f64()?;
            }
            Ok((codegen::source(target, kernel, &schedule, numbers())?, codegen::NAME.into()))
        };
        let group_size = schedule.group_size();
        if let Some(max_group_size) = compile_for_groups(*device, &executable, group_size, source)?
        {
            return self.compile_within(Limits { max_group_size, ..limits }, inputs);
        }
        Ok(Program::Gpu {
            executable,
            threads: groups * group_size,
            group_size,
            numbers: numbers().map(|(_, number)| number.into()).collect(),
            tensor: schedule.tensor_grid(kernel, sizes, [inputs[1], inputs[2]]),
        })
    }
}

impl CompiledCall {
    /// # Safety
    /// As for [`Opaque::launch`].
    unsafe fn run(
        &self,
        program: &Program,
        bindings: &Bindings,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        match *program {
            // SAFETY: the caller vouches for the bindings.
            Program::Cpu(ref own) => unsafe { own.run(&self.call.sizes, &self.inputs, bindings) },
            Program::Gpu { ref executable, threads, group_size, ref numbers, ref tensor } => {
                let inputs = self.inputs.iter().map(|own| &bindings.inputs[own.block]);
                let blocks = bindings.outputs.iter().chain(inputs).map(|&own| own.into());
                let arguments: SmallVec<[_; 8 * INPUTS.len() + 16]> =
                    blocks.chain(numbers.iter().copied()).collect();
                let launch = GpuLaunch {
                    starts_early: tensor.is_some(),
                    tensor: tensor.as_ref().map(|own| (own, bindings)),
                    ..GpuLaunch::new(threads, group_size, &arguments)
                };
                // SAFETY: there is one argument for each parameter, and the template keeps within them.
                unsafe { executable.program().launch(&launch, graph) }?;
            }
        }
        Ok(())
    }
}

impl Opaque for CompiledCall {
    fn name(&self) -> &str {
        self.call.name()
    }

    unsafe fn launch(
        &self,
        bindings: &Bindings,
        mut graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        let program = self.substitute.get().unwrap_or(&self.program);
        // SAFETY: the caller's promise holds for either program.
        unsafe {
            match self.run(program, bindings, graph.as_deref_mut()) {
                Err(refusal) if refusal.kind() == ErrorKind::Unsupported && graph.is_none() => {
                    let limits = self.call.device.limits().without_warpgroups().ok_or(refusal)?;
                    let substitute = self.call.compile_within(limits, &self.inputs)?;
                    self.run(self.substitute.get_or_init(|| substitute), bindings, None)
                }
                outcome => outcome,
            }
        }
    }
}
