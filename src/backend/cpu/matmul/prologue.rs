//! Computes a panel of a matmul's operand into scratch memory. Its views are copied first, and then an element-wise
//! program does any work on them.

use ndexpr_simd::streaming::CACHE_LINE;

use super::super::given::{Arrangement, Given};
use super::super::program::{CpuProgram, Portion};
use super::super::run::Traffic;
use super::super::scratch::with_scratch;
use super::super::worker::{TileBuffers, Worker};
use super::views::{Role, ViewCopier};
use crate::backend::Bindings;
use crate::ir::{Access, Kernel, LaunchSizes, ReducePasses, ValueId};

pub struct Prologue {
    /// The views are its given values. It is empty if the operand is only a view.
    program: CpuProgram,
    views: Vec<ViewCopier>,
}

impl Prologue {
    pub fn new(kernel: &Kernel, root: ValueId) -> Self {
        let (roles, is_uniform) = (Role::of_each(kernel), kernel.invariants(Access::ignores_axes));
        // The program reads a plain load in place.
        let is_copied = |id: ValueId| match roles[id] {
            _ if is_uniform[id.index()] => false,
            Role::Elements => !kernel.operands(id).is_empty(),
            role => role == Role::Mask,
        };
        let recipe = ReducePasses::of(kernel).recipe(&[root], is_copied);
        let views = recipe.given.iter().map(|&id| ViewCopier::new(kernel, &roles, id)).collect();
        let portion = Portion { recipe, results: &[root], ..Portion::default() };
        Self { program: CpuProgram::of_portion(kernel, &portion), views }
    }

    /// Computes the panel whose two axes `sizes` has, into `out`.
    ///
    /// # Safety
    /// The inputs cover the panel, and `out` has room for it.
    pub unsafe fn run(&self, launch @ (sizes, _): (&LaunchSizes, &Bindings), out: *mut u8) {
        let Self { program, views } = self;
        if program.is_empty() {
            // SAFETY: the caller's promise.
            return unsafe { views[0].copy(&program.kernel, launch, out) };
        }
        let view_bytes = |&id: &ValueId| {
            (sizes.count * program.kernel[id].dtype.size()).next_multiple_of(CACHE_LINE)
        };
        let bytes = program.given.iter().map(view_bytes).sum::<usize>();
        // SAFETY: the scratch has room for each view, and then for the worker.
        with_scratch(bytes + program.scratch_bytes, |mut scratch| unsafe {
            let mut buffers = TileBuffers { results: [out][..].into(), ..TileBuffers::default() };
            for (view, id) in views.iter().zip(&program.given) {
                view.copy(&program.kernel, launch, scratch);
                buffers.given.push(Given::new(scratch, Arrangement::Packed));
                scratch = scratch.add(view_bytes(id));
            }
            let mut worker = Worker::new(program, launch, Traffic::SMALL, buffers, scratch);
            worker.run_in_tile(0..sizes.count, 0, sizes.row_length());
        });
    }
}
