//! OpenBLAS, on the CPU.

use std::ffi::{CStr, c_char};
use std::ptr;

use libloading::Library;

use super::{
    Arithmetic, Blas, COLUMN_MAJOR, ComplexBlas, Gemm, Matrix, NO_TRANSPOSE, Pointer, Vector, call,
};

pub struct OpenBlas(pub Library);

impl Blas for OpenBlas {
    fn name(&self) -> String {
        let config = call!(self.0, openblas_get_config() -> *const c_char);
        let threads = call!(self.0, openblas_get_num_threads() -> i32);
        // SAFETY: it is a static C string.
        format!("{}, {threads} threads", unsafe { CStr::from_ptr(config) }.to_string_lossy())
    }

    fn upload(&self, data: &[f32]) -> Vector {
        Vector { address: Box::into_raw(Box::<[f32]>::from(data)).cast(), len: data.len() }
    }

    fn download(&self, Vector { address, len }: Vector) -> Vec<f32> {
        // SAFETY: it is a live boxed slice.
        unsafe { std::slice::from_raw_parts(address.cast(), len) }.to_vec()
    }

    fn free(&self, Vector { address, len }: Vector) {
        // SAFETY: it is a live boxed slice, and is not used again.
        drop(unsafe { Box::<[f32]>::from_raw(ptr::slice_from_raw_parts_mut(address.cast(), len)) });
    }

    fn axpy(&self, alpha: f32, x: Vector, y: Vector) {
        call!(self.0, cblas_saxpy(
            x.len as i32 => i32, alpha => f32, x.address => Pointer, 1 => i32, y.address => Pointer, 1 => i32
        ) -> ());
    }

    fn scal(&self, alpha: f32, x: Vector) {
        call!(self.0, cblas_sscal(x.len as i32 => i32, alpha => f32, x.address => Pointer, 1 => i32) -> ());
    }

    fn copy(&self, x: Vector, y: Vector) {
        call!(self.0, cblas_scopy(
            x.len as i32 => i32, x.address => Pointer, 1 => i32, y.address => Pointer, 1 => i32
        ) -> ());
    }

    fn dot(&self, x: Vector, y: Vector, out: Vector) {
        keep(
            out,
            call!(self.0, cblas_sdot(
            x.len as i32 => i32, x.address => Pointer, 1 => i32, y.address => Pointer, 1 => i32
        ) -> f32),
        );
    }

    fn asum(&self, x: Vector, out: Vector) {
        keep(
            out,
            call!(self.0, cblas_sasum(x.len as i32 => i32, x.address => Pointer, 1 => i32) -> f32),
        );
    }

    fn nrm2(&self, x: Vector, out: Vector) {
        keep(
            out,
            call!(self.0, cblas_snrm2(x.len as i32 => i32, x.address => Pointer, 1 => i32) -> f32),
        );
    }

    fn gemv(&self, a: Matrix, x: Vector, y: Vector) {
        call!(self.0, cblas_sgemv(
            COLUMN_MAJOR => i32, NO_TRANSPOSE + i32::from(a.is_transposed) => i32, a.m as i32 => i32, a.n as i32 => i32,
            1.0 => f32, a.elements.address => Pointer, a.m as i32 => i32, x.address => Pointer, 1 => i32,
            0.0 => f32, y.address => Pointer, 1 => i32
        ) -> ());
    }

    fn complex(&self) -> Option<&dyn ComplexBlas> {
        Some(self)
    }

    fn gemm(&self, call @ Gemm { a, b, c, .. }: Gemm) {
        let ([m, n, k], [lda, ldb]) =
            (call.sizes.map(|size| size as i32), call.leading_dimensions().map(|size| size as i32));
        let [turn_a, turn_b] =
            call.transposes.map(|is_transposed| NO_TRANSPOSE + i32::from(is_transposed));
        macro_rules! gemm {
            ($name:ident, $one:expr, $zero:expr, $T:ty) => {
                call!(self.0, $name(
                    COLUMN_MAJOR => i32, turn_a => i32, turn_b => i32, m => i32, n => i32, k => i32,
                    $one => $T, a.address => Pointer, lda => i32, b.address => Pointer, ldb => i32,
                    $zero => $T, c.address => Pointer, m => i32
                ) -> ())
            };
        }
        match call.arithmetic {
            Arithmetic::F64 => gemm!(cblas_dgemm, 1.0, 0.0, f64),
            Arithmetic::C32 => gemm!(cblas_cgemm, &[1.0, 0.0], &[0.0; 2], *const [f32; 2]),
            Arithmetic::C64 => gemm!(cblas_zgemm, &[1.0, 0.0], &[0.0; 2], *const [f64; 2]),
            _ => gemm!(cblas_sgemm, 1.0, 0.0, f32),
        }
    }

    fn finish(&self) {}
}

impl ComplexBlas for OpenBlas {
    fn caxpy(&self, alpha: [f32; 2], x: Vector, y: Vector) {
        call!(self.0, cblas_caxpy(
            x.len as i32 / 2 => i32, &alpha => *const [f32; 2], x.address => Pointer, 1 => i32, y.address => Pointer, 1 => i32
        ) -> ());
    }

    fn cdotc(&self, x: Vector, y: Vector, out: Vector) {
        call!(self.0, cblas_cdotc_sub(
            x.len as i32 / 2 => i32, x.address => Pointer, 1 => i32, y.address => Pointer, 1 => i32, out.address => Pointer
        ) -> ());
    }
}

fn keep(out: Vector, result: f32) {
    // SAFETY: it is a live boxed slice, and not empty.
    unsafe { out.address.cast::<f32>().write(result) }
}
