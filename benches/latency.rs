//! What a small triad costs, warm and on first use: on the CPU beside `ndarray`, and on a CUDA
//! device beside a kernel that is written and launched by hand.

mod support;

use std::ffi::{CStr, c_void};
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, ptr};

use cudarc::driver::result as cuda;
use cudarc::driver::sys::{CUdevice_attribute, CUfunction, CUstream};
use cudarc::nvrtc::{result as nvrtc, sys as nvrtc_sys};
use ndexpr::ndarray::Array1;
use ndexpr::prelude::*;
use support::{Contender, assert_close, median, race, random_vector};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const LEN: usize = 1024;
const FIRST_USES: usize = 7;

const TRIAD_BY_HAND: &CStr = cr#"
extern "C" __global__ void triad(float *c, const float *a, const float *b, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i] * 2.0f;
}"#;

fn inputs() -> [Vec<f32>; 2] {
    [1, 2].map(|seed| random_vector(seed, LEN, -1.0, 1.0))
}

fn check(values: &[f32]) {
    let [a, b] = inputs();
    assert_close(values, a.iter().zip(b).map(|(a, b)| a + b * 2.0), 0.0);
}

fn main() -> Result<()> {
    if let Ok(contender) = env::var("FIRST_USE_OF") {
        return first_use(&contender);
    }
    println!("| work                     |   ours µs |   peer µs | ours / peer | peer |");
    let [a, b] = inputs().map(Array1::from);
    let mut by_ndarray = || drop(black_box(black_box(&a) + black_box(&b) * 2.0));
    warm(&Device::cpu(), "ndarray", Contender { call: &mut by_ndarray, finish: &|| () })?;

    let Ok(dev) = Device::cuda(0) else { return Ok(()) };
    let bare = ByHand::new()?;
    let function = bare.compile(TRIAD_BY_HAND)?;
    warm(
        &dev,
        "cuLaunchKernel",
        Contender { call: &mut || bare.launch(function), finish: &|| bare.finish() },
    )?;
    check(&bare.result()?);

    let mut times = [(); 3].map(|()| Vec::new());
    for _ in 0..FIRST_USES {
        let cache = tempfile::tempdir()?;
        for (times, contender) in times.iter_mut().zip(["hand", "compiler", "disk"]) {
            times.push(in_new_process(contender, cache.path())?);
        }
    }
    let [by_hand, compiled, from_disk] = times.map(median);
    row("first use, cuda:0", compiled, by_hand, "NVRTC, load and launch");
    row("once on disk, cuda:0", from_disk, by_hand, "the same");
    println!("{dev:?}; {:?}", Device::cpu());
    Ok(())
}

fn row(work: &str, ours: f64, peer: f64, peer_name: &str) {
    println!(
        "| {work:24} | {:9.2} | {:9.2} | {:11.2} | {peer_name} |",
        ours * 1e6,
        peer * 1e6,
        ours / peer
    );
}

fn warm(dev: &Device, peer_name: &str, peer: Contender<'_>) -> Result<()> {
    let [a, b] = inputs().map(|data| Array::from_vec(dev, [LEN], data).unwrap());
    let triad = || (black_box(&a) + black_box(&b) * 2.0).eval().unwrap();
    check(&triad().to_vec()?);
    let Contender { call, finish } = peer;
    let ours = Contender { call: &mut || drop(triad()), finish: &|| dev.synchronize().unwrap() };
    let [our_time, peer_time] = race([ours, Contender { call: &mut || call(), finish }]);
    row(&format!("warm, {dev}"), our_time, peer_time, peer_name);
    Ok(())
}

fn in_new_process(contender: &str, cache: &Path) -> Result<f64> {
    let mut child = Command::new(env::current_exe()?);
    // NVRTC has a cache of its own.
    child
        .env("FIRST_USE_OF", contender)
        .env("NDEXPR_CACHE_DIR", cache)
        .env("CUDA_CACHE_DISABLE", "1");
    let output = child.output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// Prints the seconds from source to result. Both sides have started NVRTC on an empty kernel
/// beforehand, as opening a device does.
fn first_use(contender: &str) -> Result<()> {
    let seconds = if contender == "hand" {
        let bare = ByHand::new()?;
        bare.compile(c"extern \"C\" __global__ void triad() {}")?;
        let start = Instant::now();
        bare.launch(bare.compile(TRIAD_BY_HAND)?);
        bare.finish();
        start.elapsed()
    } else {
        let dev = Device::cuda(0)?;
        let [a, b] = inputs().map(|data| Array::from_vec(&dev, [LEN], data).unwrap());
        let start = Instant::now();
        let (sum, stats) = dev.measure(|| (&a + &b * 2.0).eval());
        dev.synchronize()?;
        let elapsed = start.elapsed();
        check(&sum?.to_vec()?);
        assert_eq!(stats.compiles, u64::from(contender == "compiler"));
        elapsed
    };
    println!("{}", seconds.as_secs_f64());
    Ok(())
}

/// The triad through the driver API alone.
struct ByHand {
    architecture: String,
    stream: CUstream,
    /// `c`, `a`, `b` and `n`.
    arguments: [u64; 4],
}

impl ByHand {
    fn new() -> Result<Self> {
        cuda::init()?;
        let device = cuda::device::get(0)?;
        // SAFETY: the device is one that the driver gave, and each block is as long as its data.
        unsafe {
            cuda::ctx::set_current(cuda::primary_ctx::retain(device)?)?;
            let major = cuda::device::get_attribute(
                device,
                CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            )?;
            let minor = cuda::device::get_attribute(
                device,
                CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )?;
            let mut arguments = [LEN as u64; 4];
            for (address, data) in
                arguments.iter_mut().zip([vec![0.0; LEN]].into_iter().chain(inputs()))
            {
                *address = cuda::malloc_sync(4 * LEN)?;
                cuda::memcpy_htod_sync(*address, &data)?;
            }
            cuda::ctx::synchronize()?;
            let stream = cuda::stream::create(cuda::stream::StreamKind::NonBlocking)?;
            Ok(Self {
                architecture: format!("--gpu-architecture=sm_{major}{minor}"),
                stream,
                arguments,
            })
        }
    }

    fn compile(&self, source: &CStr) -> Result<CUfunction> {
        let program = nvrtc::create_program(source, None)?;
        // SAFETY: the program is live, and the cubin's buffer has the size that NVRTC asks for.
        unsafe {
            nvrtc::compile_program(program, &[self.architecture.as_str()])?;
            let mut size = 0;
            nvrtc_sys::nvrtcGetCUBINSize(program, ptr::from_mut(&mut size)).result()?;
            let mut cubin = vec![0; size];
            nvrtc_sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr()).result()?;
            Ok(cuda::module::get_function(
                cuda::module::load_data(cubin.as_ptr().cast())?,
                c"triad".into(),
            )?)
        }
    }

    fn launch(&self, function: CUfunction) {
        let mut pointers =
            self.arguments.each_ref().map(|bits| ptr::from_ref(bits).cast_mut().cast::<c_void>());
        // SAFETY: the arguments are the kernel's, and the blocks are live.
        unsafe {
            cuda::launch_kernel(
                function,
                (LEN as u32 / 256, 1, 1),
                (256, 1, 1),
                0,
                self.stream,
                &mut pointers,
            )
        }
        .unwrap();
    }

    fn finish(&self) {
        // SAFETY: the stream is never destroyed.
        unsafe { cuda::stream::synchronize(self.stream) }.unwrap();
    }

    fn result(&self) -> Result<Vec<f32>> {
        let mut values = vec![0.0; LEN];
        // SAFETY: the block is live, and as long as the vector.
        unsafe { cuda::memcpy_dtoh_sync(&mut values, self.arguments[0]) }?;
        Ok(values)
    }
}
