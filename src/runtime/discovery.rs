//! Names devices, finds them, and opens each one once.

use std::str::FromStr;
use std::sync::OnceLock;
use std::{env, fmt};

use parking_lot::Mutex;

use super::compile::load_or_compile;
use super::device::{Device, Engine};
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::backend::cuda::{self, Cuda};
use crate::backend::opencl::{self, OpenCl};
use crate::codegen::Target;
use crate::error::{Call, Error, ErrorKind, Result, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    Cpu,
    Cuda(usize),
    OpenCl(usize),
}

impl Device {
    /// The device that `NDEXPR_DEVICE` names; else the first CUDA GPU, the first OpenCL GPU, or
    /// the CPU, in that order. If a GPU is present but unusable, says why on standard error, once.
    ///
    /// # Errors
    /// If `NDEXPR_DEVICE` names no usable device.
    #[track_caller]
    pub fn auto() -> Result<Self> {
        Call::to("Device::auto").run(|| {
            match env::var_os("NDEXPR_DEVICE").filter(|name| !name.is_empty()) {
                Some(name) => Name::parse(&name.to_string_lossy())
                    .and_then(Name::open)
                    .map_err(|cause| cause.about("NDEXPR_DEVICE")),
                None => {
                    static BEST: OnceLock<Device> = OnceLock::new();
                    Ok(*BEST.get_or_init(|| {
                        usable(|found| found.is_gpu).next().unwrap_or_else(Self::cpu)
                    }))
                }
            }
        })
    }

    /// The host's cores, shared through `rayon`'s current pool.
    pub fn cpu() -> Self {
        static CPU: OnceLock<Device> = OnceLock::new();
        *CPU.get_or_init(|| Self::new(Name::Cpu, 0, Engine::Cpu(leak(Cpu::open()))))
    }

    /// The CUDA GPU with this number.
    ///
    /// # Errors
    /// If there is none, or it can't run kernels; the message says what to install.
    #[track_caller]
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Call::to("Device::cuda").run(|| Name::Cuda(ordinal).open())
    }

    /// The OpenCL device with this number, counting GPUs first, across all platforms.
    ///
    /// # Errors
    /// If there is none, or its driver fails.
    #[track_caller]
    pub fn opencl(ordinal: usize) -> Result<Self> {
        Call::to("Device::opencl").run(|| Name::OpenCl(ordinal).open())
    }

    /// Opens every usable device: CUDA's, then OpenCL's, then the CPU. Reports the unusable ones
    /// as [`auto`](Self::auto) does.
    pub fn all() -> Vec<Self> {
        usable(|_| true).chain([Self::cpu()]).collect()
    }
}

/// Opens the CUDA devices and then the wanted OpenCL ones, each only when it is asked for.
fn usable(is_wanted: impl Fn(&opencl::Found) -> bool) -> impl Iterator<Item = Device> {
    let cuda_count = cuda::device_count().inspect_err(report_unusable).unwrap_or(0);
    let opencl_ordinals = (0..).map_while(move |ordinal| {
        opencl::devices().get(ordinal).filter(|found| is_wanted(found)).map(|_| ordinal)
    });
    let names = (0..cuda_count).map(Name::Cuda).chain(opencl_ordinals.map(Name::OpenCl));
    names.filter_map(|name| name.open().inspect_err(report_unusable).ok())
}

/// Most programs have no `tracing` subscriber, and would be slower without ever knowing why.
fn report_unusable(cause: &Error) {
    static REPORTED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let (mut reported, message) = (REPORTED.lock(), cause.to_string());
    if !reported.contains(&message) {
        eprintln!("ndexpr: skipping a GPU: {message}");
        reported.push(message);
    }
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Name {
    fn parse(text: &str) -> Result<Self> {
        let lowercase = text.trim().to_lowercase();
        let (family, ordinal) = lowercase.split_once(':').unwrap_or((&lowercase, "0"));
        match (family, ordinal.parse()) {
            ("cpu", Ok(0)) => Ok(Self::Cpu),
            ("cuda", Ok(ordinal)) => Ok(Self::Cuda(ordinal)),
            ("opencl", Ok(ordinal)) => Ok(Self::OpenCl(ordinal)),
            _ => Err(error!(
                InvalidArgument,
                "{text:?} is not a device: write cpu, cuda:N or opencl:N"
            )),
        }
    }

    fn open(self) -> Result<Device> {
        static GPUS: Mutex<Vec<Device>> = Mutex::new(Vec::new());
        let (ordinal, start): (_, fn(usize) -> Result<Engine>) = match self {
            Self::Cpu => return Ok(Device::cpu()),
            Self::Cuda(ordinal) => (ordinal, start_cuda),
            Self::OpenCl(ordinal) => (ordinal, start_opencl),
        };
        let mut gpus = GPUS.lock();
        if let Some(&device) = gpus.iter().find(|device| device.0.name == self) {
            return Ok(device);
        }
        let device = Device::new(self, 1 + gpus.len(), start(ordinal)?);
        gpus.push(device);
        Ok(device)
    }
}

/// The driver and NVRTC ship apart, and only a kernel that loads shows that they suit each other.
fn start_cuda(ordinal: usize) -> Result<Engine> {
    let gpu = leak(Cuda::open(ordinal)?);
    match load_or_compile(gpu, Target::Cuda, "extern \"C\" __global__ void probe() {}\n", "probe") {
        Err(cause) if cause.kind() == ErrorKind::OutOfMemory => Err(cause),
        Err(cause) => Err(cuda::lacks_compiler(&gpu.info().model, &cause)),
        Ok(_) => Ok(Engine::Gpu(gpu, Target::Cuda)),
    }
}

fn start_opencl(ordinal: usize) -> Result<Engine> {
    Ok(Engine::Gpu(leak(OpenCl::open(ordinal)?), Target::OpenCl))
}

/// Opens `cpu`, `cuda:N` or `opencl:N`. A number that is left out is 0.
impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Name::parse(text)?.open()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
            Self::OpenCl(ordinal) => write!(f, "opencl:{ordinal}"),
        }
    }
}
