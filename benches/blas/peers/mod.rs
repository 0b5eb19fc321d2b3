//! Each device's own BLAS, loaded at run time.

mod clblast;
mod cublas;
mod openblas;

use std::error::Error;
use std::ffi::c_void;

use clblast::ClBlast;
use cublas::Cublas;
use libloading::{Library, library_filename};
use ndexpr::Device;
use openblas::OpenBlas;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A vector in the peer's memory.
#[derive(Clone, Copy)]
pub struct Vector {
    address: *mut c_void,
    len: usize,
}

/// A column-major matrix of `m` rows and `n` columns, or its transpose.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub elements: Vector,
    pub m: usize,
    pub n: usize,
    pub is_transposed: bool,
}

/// The type of a product's elements, and how they are multiplied.
#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    F32,
    F64,
    F16,
    Bf16,
    Tf32,
    C32,
    C64,
}

/// `c = a * b`, column-major and packed. The vectors hold the elements' bytes, whatever their type.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub arithmetic: Arithmetic,
    /// m, n and k.
    pub sizes: [usize; 3],
    pub transposes: [bool; 2],
    pub a: Vector,
    pub b: Vector,
    pub c: Vector,
}

impl Gemm {
    /// Of `a` and `b`.
    fn leading_dimensions(&self) -> [usize; 2] {
        let [m, n, k] = self.sizes;
        [if self.transposes[0] { k } else { m }, if self.transposes[1] { n } else { k }]
    }
}

/// CBLAS's names for layouts, which CLBlast shares.
const COLUMN_MAJOR: i32 = 102;
const NO_TRANSPOSE: i32 = 111;

/// Every vector passed in is one that `upload` made and that has not been freed.
pub trait Blas {
    fn name(&self) -> String;
    fn upload(&self, data: &[f32]) -> Vector;
    fn download(&self, vector: Vector) -> Vec<f32>;
    fn free(&self, vector: Vector);
    fn axpy(&self, alpha: f32, x: Vector, y: Vector);
    fn scal(&self, alpha: f32, x: Vector);
    fn copy(&self, x: Vector, y: Vector);
    /// These three leave their result in `out`, in the peer's memory.
    fn dot(&self, x: Vector, y: Vector, out: Vector);
    fn asum(&self, x: Vector, out: Vector);
    fn nrm2(&self, x: Vector, out: Vector);
    fn gemv(&self, a: Matrix, x: Vector, y: Vector);
    /// Its routines for complex numbers, if they are bound here. `gemm` then has those too.
    fn complex(&self) -> Option<&dyn ComplexBlas> {
        None
    }
    /// Whether `gemm` has halves and `Tf32`.
    fn uses_tensor_cores(&self) -> bool {
        false
    }
    fn gemm(&self, call: Gemm);
    /// What makes so many `calls` at almost no cost to the host, if the peer has a way.
    fn recorded(&self, _call: Gemm, _calls: usize) -> Option<Box<dyn Fn()>> {
        None
    }
    fn finish(&self);
}

/// Each two numbers of a vector are one `Complex<f32>`.
pub trait ComplexBlas {
    fn caxpy(&self, alpha: [f32; 2], x: Vector, y: Vector);
    /// Conjugates `x`.
    fn cdotc(&self, x: Vector, y: Vector, out: Vector);
}

pub fn of(dev: &Device) -> Result<Box<dyn Blas>> {
    Ok(match dev.to_string().split_once(':') {
        Some(("cuda", ordinal)) => Box::new(Cublas::open(ordinal.parse()?)?),
        Some(_) => Box::new(ClBlast::open(dev.model())?),
        None => Box::new(OpenBlas(load("openblas", &["0"])?)),
    })
}

fn load(name: &str, versions: &[&str]) -> Result<Library> {
    let plain = library_filename(name).into_string().expect("the name is ASCII");
    let mut files =
        versions.iter().map(|version| format!("{plain}.{version}")).chain([plain.clone()]);
    // SAFETY: these libraries' initialisers are sound.
    files
        .find_map(|file| unsafe { Library::new(file) }.ok())
        .ok_or_else(|| format!("{plain}, or a library that it needs, was not found").into())
}

/// Calls a C function by name, with the signature that the arguments' types give. It is looked
/// up once, so that the peer pays for nothing but its call.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $T:ty),*) -> $R:ty) => {{
        static FUNCTION: std::sync::OnceLock<unsafe extern "C" fn($($T),*) -> $R> = std::sync::OnceLock::new();
        // SAFETY: the signature is the library's header's, and vectors are live and as long as said.
        #[allow(unused_unsafe)]
        unsafe { FUNCTION.get_or_init(|| *$library.get(stringify!($name)).unwrap())($($argument),*) }
    }};
}

/// As `call!`, for a function that returns a status, which must be 0.
macro_rules! checked {
    ($($call:tt)*) => {
        assert_eq!(call!($($call)* -> i32), 0)
    };
}

use {call, checked};

type Pointer = *mut c_void;
