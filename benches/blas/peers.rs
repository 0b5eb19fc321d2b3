//! Each device's own BLAS, loaded at run time.

use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use cl3::types::{CL_BLOCKING, cl_command_queue, cl_context, cl_mem};
use cl3::{command_queue, device, memory};
use cudarc::driver::result as cuda;
use libloading::{Library, library_filename};
use ndexpr::Device;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A vector in the peer's memory.
#[derive(Clone, Copy)]
pub struct Vector {
    address: *mut c_void,
    len: usize,
}

/// Every vector passed in is one that `upload` made and that has not been freed.
pub trait Blas {
    fn name(&self) -> String;
    fn upload(&self, data: &[f32]) -> Vector;
    fn download(&self, vector: Vector) -> Vec<f32>;
    fn free(&self, vector: Vector);
    fn axpy(&self, alpha: f32, x: Vector, y: Vector);
    fn scal(&self, alpha: f32, x: Vector);
    fn copy(&self, x: Vector, y: Vector);
    fn finish(&self);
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

/// Calls a C function by name, with the signature that the arguments' types spell. It is looked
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

type Pointer = *mut c_void;

struct OpenBlas(Library);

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

    fn finish(&self) {}
}

struct Cublas {
    library: Library,
    handle: Pointer,
}

impl Cublas {
    fn open(ordinal: i32) -> Result<Self> {
        let library = load("cublas", &["13", "12"])?;
        // SAFETY: the device is one that the driver gave, and its context is never released.
        unsafe { cuda::ctx::set_current(cuda::primary_ctx::retain(cuda::device::get(ordinal)?)?) }?;
        let stream = cuda::stream::create(cuda::stream::StreamKind::NonBlocking)?;
        let mut handle = ptr::null_mut();
        checked!(library, cublasCreate_v2(&mut handle => *mut Pointer));
        checked!(library, cublasSetStream_v2(handle => Pointer, stream.cast() => Pointer));
        Ok(Self { library, handle })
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

    fn finish(&self) {
        cuda::ctx::synchronize().unwrap();
    }
}

struct ClBlast {
    library: Library,
    context: cl_context,
    queue: cl_command_queue,
}

impl ClBlast {
    fn open(model: &str) -> Result<Self> {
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

    fn finish(&self) {
        command_queue::finish(self.queue).unwrap();
    }
}
