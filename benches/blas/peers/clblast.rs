//! CLBlast, in an OpenCL context of its own.

use std::ptr;

use cl3::types::{CL_BLOCKING, cl_command_queue, cl_context, cl_mem};
use cl3::{command_queue, device, memory};
use libloading::Library;

use super::{
    Arithmetic, Blas, COLUMN_MAJOR, Gemm, Matrix, NO_TRANSPOSE, Pointer, Result, Vector, call,
    checked, load,
};

pub struct ClBlast {
    library: Library,
    context: cl_context,
    queue: cl_command_queue,
}

impl ClBlast {
    pub fn open(model: &str) -> Result<Self> {
        let library = load("clblast", &["1"])?;
        let platforms = cl3::platform::get_platform_ids().unwrap().into_iter();
        let id = (platforms.flat_map(|platform| {
            device::get_device_ids(platform, device::CL_DEVICE_TYPE_ALL).unwrap()
        }))
        .find(|&id| {
            String::from(device::get_device_info(id, device::CL_DEVICE_NAME).unwrap()) == model
        })
        .expect("the device is open already");
        let context =
            cl3::context::create_context(&[id], ptr::null(), None, ptr::null_mut()).unwrap();
        // SAFETY: the device is the context's.
        let queue = unsafe { command_queue::create_command_queue(context, id, 0) }.unwrap();
        Ok(Self { library, context, queue })
    }
}

impl Blas for ClBlast {
    fn name(&self) -> String {
        "CLBlast".into()
    }

    fn upload(&self, data: &[f32]) -> Vector {
        let (flags, from) = (memory::CL_MEM_COPY_HOST_PTR, data.as_ptr().cast_mut().cast());
        // SAFETY: the flag has the driver read exactly the data.
        let address =
            unsafe { memory::create_buffer(self.context, flags, size_of_val(data), from) }.unwrap();
        Vector { address, len: data.len() }
    }

    fn download(&self, Vector { address, len }: Vector) -> Vec<f32> {
        let mut data = vec![0.0_f32; len];
        let out = data.as_mut_ptr().cast();
        // SAFETY: the buffer is live, and as long as the data; and the read blocks.
        unsafe {
            command_queue::enqueue_read_buffer(
                self.queue,
                address,
                CL_BLOCKING,
                0,
                4 * len,
                out,
                0,
                ptr::null(),
            )
        }
        .unwrap();
        data
    }

    fn free(&self, vector: Vector) {
        // SAFETY: the buffer is live, and is not used again.
        unsafe { memory::release_mem_object(vector.address) }.unwrap();
    }

    fn axpy(&self, alpha: f32, x: Vector, y: Vector) {
        checked!(self.library, CLBlastSaxpy(
            x.len => usize, alpha => f32, x.address => cl_mem, 0 => usize, 1 => usize,
            y.address => cl_mem, 0 => usize, 1 => usize, &self.queue => *const Pointer, ptr::null_mut() => Pointer
        ));
    }

    fn scal(&self, alpha: f32, x: Vector) {
        checked!(self.library, CLBlastSscal(
            x.len => usize, alpha => f32, x.address => cl_mem, 0 => usize, 1 => usize,
            &self.queue => *const Pointer, ptr::null_mut() => Pointer
        ));
    }

    fn copy(&self, x: Vector, y: Vector) {
        checked!(self.library, CLBlastScopy(
            x.len => usize, x.address => cl_mem, 0 => usize, 1 => usize,
            y.address => cl_mem, 0 => usize, 1 => usize, &self.queue => *const Pointer, ptr::null_mut() => Pointer
        ));
    }

    fn dot(&self, x: Vector, y: Vector, out: Vector) {
        checked!(self.library, CLBlastSdot(
            x.len => usize, out.address => cl_mem, 0 => usize, x.address => cl_mem, 0 => usize, 1 => usize,
            y.address => cl_mem, 0 => usize, 1 => usize, &self.queue => *const Pointer, ptr::null_mut() => Pointer
        ));
    }

    fn asum(&self, x: Vector, out: Vector) {
        checked!(self.library, CLBlastSasum(
            x.len => usize, out.address => cl_mem, 0 => usize, x.address => cl_mem, 0 => usize, 1 => usize,
            &self.queue => *const Pointer, ptr::null_mut() => Pointer
        ));
    }

    fn nrm2(&self, x: Vector, out: Vector) {
        checked!(self.library, CLBlastSnrm2(
            x.len => usize, out.address => cl_mem, 0 => usize, x.address => cl_mem, 0 => usize, 1 => usize,
            &self.queue => *const Pointer, ptr::null_mut() => Pointer
        ));
    }

    fn gemv(&self, a: Matrix, x: Vector, y: Vector) {
        checked!(self.library, CLBlastSgemv(
            COLUMN_MAJOR => i32, NO_TRANSPOSE + i32::from(a.is_transposed) => i32, a.m => usize, a.n => usize,
            1.0 => f32, a.elements.address => cl_mem, 0 => usize, a.m => usize,
            x.address => cl_mem, 0 => usize, 1 => usize, 0.0 => f32, y.address => cl_mem, 0 => usize, 1 => usize,
            &self.queue => *const Pointer, ptr::null_mut() => Pointer
        ));
    }

    fn gemm(&self, call @ Gemm { a, b, c, .. }: Gemm) {
        let ([m, n, k], [lda, ldb]) = (call.sizes, call.leading_dimensions());
        let [turn_a, turn_b] =
            call.transposes.map(|is_transposed| NO_TRANSPOSE + i32::from(is_transposed));
        macro_rules! gemm {
            ($name:ident, $T:ty) => {
                checked!(self.library, $name(
                    COLUMN_MAJOR => i32, turn_a => i32, turn_b => i32, m => usize, n => usize, k => usize,
                    1.0 => $T, a.address => cl_mem, 0 => usize, lda => usize, b.address => cl_mem, 0 => usize, ldb => usize,
                    0.0 => $T, c.address => cl_mem, 0 => usize, m => usize,
                    &self.queue => *const Pointer, ptr::null_mut() => Pointer
                ))
            };
        }
        if call.arithmetic == Arithmetic::F64 {
            gemm!(CLBlastDgemm, f64)
        } else {
            gemm!(CLBlastSgemm, f32)
        }
    }

    fn finish(&self) {
        command_queue::finish(self.queue).unwrap();
    }
}
