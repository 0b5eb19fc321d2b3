//! cuBLAS, on a stream of its own.

use std::ptr;

use cudarc::driver::{result as cuda, sys};
use libloading::Library;
use num_complex::{Complex32, Complex64};
use num_traits::{ConstOne, ConstZero};

use super::{
    Arithmetic, Blas, ComplexBlas, Gemm, Matrix, Pointer, Result, Vector, call, checked, load,
};

/// What NVIDIA recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;

pub struct Cublas {
    library: Library,
    stream: sys::CUstream,
    handle: Pointer,
    /// One that leaves its numbers on the device, and so never waits for them.
    resident: Pointer,
}

impl Cublas {
    pub fn open(ordinal: i32) -> Result<Self> {
        let library = load("cublas", &["13", "12"])?;
        // SAFETY: the device is one that the driver gave, and its context is never released.
        unsafe { cuda::ctx::set_current(cuda::primary_ctx::retain(cuda::device::get(ordinal)?)?) }?;
        let stream = cuda::stream::create(cuda::stream::StreamKind::NonBlocking)?;
        let [handle, resident] = [0, 1].map(|pointer_mode| {
            let mut handle = ptr::null_mut();
            checked!(library, cublasCreate_v2(&mut handle => *mut Pointer));
            checked!(library, cublasSetStream_v2(handle => Pointer, stream.cast() => Pointer));
            checked!(library, cublasSetPointerMode_v2(handle => Pointer, pointer_mode => i32));
            handle
        });
        // Otherwise a graph would allocate for each call.
        // SAFETY: the block is never freed, and only cuBLAS uses it.
        let workspace = unsafe { cuda::malloc_sync(WORKSPACE_BYTES) }? as Pointer;
        checked!(library, cublasSetWorkspace_v2(handle => Pointer, workspace => Pointer, WORKSPACE_BYTES => usize));
        Ok(Self { library, stream, handle, resident })
    }
}

impl Blas for Cublas {
    fn name(&self) -> String {
        let mut version = 0;
        call!(self.library, cublasGetVersion_v2(self.handle => Pointer, &mut version => *mut i32) -> i32);
        format!("cuBLAS {}.{}", version / 10_000, version / 100 % 100)
    }

    fn upload(&self, data: &[f32]) -> Vector {
        // SAFETY: the new block is as long as the data.
        let address = unsafe {
            let address = cuda::malloc_sync(size_of_val(data)).unwrap();
            cuda::memcpy_htod_sync(address, data).unwrap();
            address
        };
        self.finish();
        Vector { address: address as Pointer, len: data.len() }
    }

    fn download(&self, vector: Vector) -> Vec<f32> {
        self.finish();
        let mut data = vec![0.0; vector.len];
        // SAFETY: the block is live, and as long as the data.
        unsafe { cuda::memcpy_dtoh_sync(&mut data, vector.address as u64) }.unwrap();
        data
    }

    fn free(&self, vector: Vector) {
        // SAFETY: the block is live, and is not used again.
        unsafe { cuda::free_sync(vector.address as u64) }.unwrap();
    }

    fn axpy(&self, alpha: f32, x: Vector, y: Vector) {
        checked!(self.library, cublasSaxpy_v2(
            self.handle => Pointer, x.len as i32 => i32, &alpha => *const f32,
            x.address => Pointer, 1 => i32, y.address => Pointer, 1 => i32
        ));
    }

    fn scal(&self, alpha: f32, x: Vector) {
        checked!(self.library, cublasSscal_v2(
            self.handle => Pointer, x.len as i32 => i32, &alpha => *const f32, x.address => Pointer, 1 => i32
        ));
    }

    fn copy(&self, x: Vector, y: Vector) {
        checked!(self.library, cublasScopy_v2(
            self.handle => Pointer, x.len as i32 => i32, x.address => Pointer, 1 => i32, y.address => Pointer, 1 => i32
        ));
    }

    fn dot(&self, x: Vector, y: Vector, out: Vector) {
        checked!(self.library, cublasSdot_v2(
            self.resident => Pointer, x.len as i32 => i32, x.address => Pointer, 1 => i32,
            y.address => Pointer, 1 => i32, out.address => Pointer
        ));
    }

    fn asum(&self, x: Vector, out: Vector) {
        checked!(self.library, cublasSasum_v2(
            self.resident => Pointer, x.len as i32 => i32, x.address => Pointer, 1 => i32, out.address => Pointer
        ));
    }

    fn nrm2(&self, x: Vector, out: Vector) {
        checked!(self.library, cublasSnrm2_v2(
            self.resident => Pointer, x.len as i32 => i32, x.address => Pointer, 1 => i32, out.address => Pointer
        ));
    }

    fn gemv(&self, a: Matrix, x: Vector, y: Vector) {
        checked!(self.library, cublasSgemv_v2(
            self.handle => Pointer, a.is_transposed.into() => i32, a.m as i32 => i32, a.n as i32 => i32,
            &1.0 => *const f32, a.elements.address => Pointer, a.m as i32 => i32, x.address => Pointer, 1 => i32,
            &0.0 => *const f32, y.address => Pointer, 1 => i32
        ));
    }

    fn uses_tensor_cores(&self) -> bool {
        true
    }

    fn complex(&self) -> Option<&dyn ComplexBlas> {
        Some(self)
    }

    fn gemm(&self, call @ Gemm { a, b, c, .. }: Gemm) {
        let ([m, n, k], [lda, ldb]) =
            (call.sizes.map(|size| size as i32), call.leading_dimensions().map(|size| size as i32));
        let [turn_a, turn_b] = call.transposes.map(i32::from);
        macro_rules! gemm {
            ($name:ident, $T:ty) => {
                checked!(self.library, $name(
                    self.handle => Pointer, turn_a => i32, turn_b => i32, m => i32, n => i32, k => i32,
                    &<$T>::ONE => *const $T, a.address => Pointer, lda => i32, b.address => Pointer, ldb => i32,
                    &<$T>::ZERO => *const $T, c.address => Pointer, m => i32
                ))
            };
        }
        // cuBLAS's numbers for the elements' type, and for computing in `f32` or with TF32.
        let (element, compute) = match call.arithmetic {
            Arithmetic::F32 => return gemm!(cublasSgemm_v2, f32),
            Arithmetic::F64 => return gemm!(cublasDgemm_v2, f64),
            Arithmetic::C32 => return gemm!(cublasCgemm_v2, Complex32),
            Arithmetic::C64 => return gemm!(cublasZgemm_v2, Complex64),
            Arithmetic::F16 => (2, 68),
            Arithmetic::Bf16 => (14, 68),
            Arithmetic::Tf32 => (0, 77),
        };
        let its_own_algorithm = -1;
        checked!(self.library, cublasGemmEx(
            self.handle => Pointer, turn_a => i32, turn_b => i32, m => i32, n => i32, k => i32, &1.0 => *const f32,
            a.address => Pointer, element => i32, lda => i32, b.address => Pointer, element => i32, ldb => i32,
            &0.0 => *const f32, c.address => Pointer, element => i32, m => i32, compute => i32, its_own_algorithm => i32
        ));
    }

    fn recorded(&self, call: Gemm, calls: usize) -> Option<Box<dyn Fn()>> {
        let (stream, mut graph, mut replay) = (self.stream, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is live and only this thread uses it. The small graph is never freed.
        unsafe {
            let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
            sys::cuStreamBeginCapture_v2(stream, mode).result().unwrap();
            (0..calls).for_each(|_| self.gemm(call));
            sys::cuStreamEndCapture(stream, &mut graph).result().unwrap();
            sys::cuGraphInstantiateWithFlags(&mut replay, graph, 0).result().unwrap();
            Some(Box::new(move || sys::cuGraphLaunch(replay, stream).result().unwrap()))
        }
    }

    fn finish(&self) {
        cuda::ctx::synchronize().unwrap();
    }
}

impl ComplexBlas for Cublas {
    fn caxpy(&self, alpha: [f32; 2], x: Vector, y: Vector) {
        checked!(self.library, cublasCaxpy_v2(
            self.handle => Pointer, x.len as i32 / 2 => i32, &alpha => *const [f32; 2],
            x.address => Pointer, 1 => i32, y.address => Pointer, 1 => i32
        ));
    }

    fn cdotc(&self, x: Vector, y: Vector, out: Vector) {
        checked!(self.library, cublasCdotc_v2(
            self.resident => Pointer, x.len as i32 / 2 => i32, x.address => Pointer, 1 => i32,
            y.address => Pointer, 1 => i32, out.address => Pointer
        ));
    }
}
