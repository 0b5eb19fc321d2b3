//! Names devices, finds them, and opens each one once.

use std::str::FromStr;
use std::sync::OnceLock;
use std::{env, fmt, iter};

use parking_lot::Mutex;

use super::probe::{start_cuda, start_opencl};
use super::{Device, Engine};
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, cuda, opencl};
use crate::error::{Call, Error, Result, error};
use crate::ir::Limits;

static GPUS: Mutex<Vec<Device>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Name {
    Cpu,
    Cuda(usize),
    OpenCl(usize),
    /// One of the program's own OpenCL queues, in the order that they were given to us.
    Queue(usize),
}

impl Device {
    /// The device that `NDEXPR_DEVICE` names; else the first CUDA GPU, the first OpenCL GPU, or
    /// the CPU, in that order. It takes a GPU only once a kernel has run there. If one is present but
    /// unusable, says why on standard error, once.
    ///
    /// # Errors
    /// If `NDEXPR_DEVICE` names no usable device.
    #[track_caller]
    pub fn auto() -> Result<Self> {
        static BEST: OnceLock<Device> = OnceLock::new();
        Call::to("Device::auto")
            .run(|| Ok(named()?.unwrap_or_else(|| *BEST.get_or_init(|| best(0)))))
    }

    /// Like `auto`, but spreads the processes of one host over its GPUs by their `local_rank`.
    #[cfg(feature = "mpi")]
    pub(crate) fn for_local_rank(local_rank: usize) -> Result<Self> {
        Ok(named()?.unwrap_or_else(|| best(local_rank)))
    }

    /// # Safety
    /// `context` and `queue` are live.
    #[cfg(feature = "opencl3")]
    pub(crate) unsafe fn on_queue(
        context: cl3::types::cl_context,
        queue: cl3::types::cl_command_queue,
    ) -> Result<Self> {
        if !opencl::is_in_context(queue, context)? {
            return Err(error!(DeviceMismatch, "the queue is not in that context"));
        }
        let mut gpus = GPUS.lock();
        let runs_on_it = |device: &&Self| {
            device.backend_of::<opencl::OpenCl>("").is_ok_and(|own| own.runs_on(queue))
        };
        if let Some(&device) = gpus.iter().find(runs_on_it) {
            return Ok(device);
        }
        // SAFETY: the caller vouches for both.
        let gpu = leak(unsafe { opencl::OpenCl::on_queue(context, queue) }?);
        // A probe would wait for all that the program has queued.
        let engine = Engine::Gpu(gpu, crate::codegen::Target::OpenCl);
        let number = gpus.iter().filter(|device| matches!(device.0.name, Name::Queue(_))).count();
        Ok(enrol(&mut gpus, Name::Queue(number), (engine, gpu.info().limits)))
    }

    /// The host's cores, shared through `rayon`'s current pool.
    pub fn cpu() -> Self {
        static CPU: OnceLock<Device> = OnceLock::new();
        *CPU.get_or_init(|| {
            let cpu = leak(Cpu::open());
            Self::new(Name::Cpu, 0, Engine::Cpu(cpu), cpu.info().limits)
        })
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
    /// If there is none, or it can't run kernels.
    #[track_caller]
    pub fn opencl(ordinal: usize) -> Result<Self> {
        Call::to("Device::opencl").run(|| Name::OpenCl(ordinal).open())
    }

    /// Opens every usable device: CUDA's, then OpenCL's, then the CPU. Reports the unusable ones
    /// as [`auto`](Self::auto) does.
    pub fn all() -> Vec<Self> {
        usable(|_| true, 0).chain([Self::cpu()]).collect()
    }
}

/// The device that `NDEXPR_DEVICE` names, if it is set.
fn named() -> Result<Option<Device>> {
    let name = env::var_os("NDEXPR_DEVICE").filter(|name| !name.is_empty());
    let device = name.map(|name| Name::parse(&name.to_string_lossy()).and_then(Name::open));
    device.transpose().map_err(|cause| cause.about("NDEXPR_DEVICE"))
}

fn best(local_rank: usize) -> Device {
    usable(|found| found.is_gpu, local_rank).next().unwrap_or_else(Device::cpu)
}

/// Opens the CUDA devices and then the wanted OpenCL ones, which come first in their list. Each is
/// opened only when it is asked for.
fn usable(
    is_wanted: fn(&opencl::Found) -> bool,
    local_rank: usize,
) -> impl Iterator<Item = Device> {
    let cuda_count = cuda::device_count().inspect_err(report_unusable).unwrap_or(0);
    let opencl_count = iter::once_with(move || {
        opencl::devices().iter().take_while(|found| is_wanted(found)).count()
    });
    let opencl_ordinals = opencl_count.flat_map(move |count| round_robin(count, local_rank));
    let names = round_robin(cuda_count, local_rank)
        .map(Name::Cuda)
        .chain(opencl_ordinals.map(Name::OpenCl));
    names.filter_map(|name| name.open().inspect_err(report_unusable).ok())
}

/// All of `0..count`, starting from `local_rank` and wrapping around.
fn round_robin(count: usize, local_rank: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| (local_rank + step) % count)
}

fn enrol(gpus: &mut Vec<Device>, name: Name, (engine, limits): (Engine, Limits)) -> Device {
    let device = Device::new(name, 1 + gpus.len(), engine, limits);
    gpus.push(device);
    device
}

/// Prints each cause once. Most programs have no `tracing` subscriber, and would otherwise fall
/// back to a slower device silently.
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
            ("opencl-queue", Ok(number)) => Ok(Self::Queue(number)),
            _ => Err(error!(
                InvalidArgument,
                "{text:?} is not a device: write cpu, cuda:N or opencl:N"
            )),
        }
    }

    fn open(self) -> Result<Device> {
        let (ordinal, start): (_, fn(usize) -> Result<_>) = match self {
            Self::Cpu => return Ok(Device::cpu()),
            Self::Cuda(ordinal) => (ordinal, start_cuda),
            Self::OpenCl(ordinal) => (ordinal, start_opencl),
            Self::Queue(number) => (number, |number| {
                Err(error!(
                    Unavailable,
                    "there is no opencl-queue:{number}: `Device::from_opencl3` makes those"
                ))
            }),
        };
        let mut gpus = GPUS.lock();
        if let Some(&device) = gpus.iter().find(|device| device.0.name == self) {
            return Ok(device);
        }
        Ok(enrol(&mut gpus, self, start(ordinal)?))
    }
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
            Self::Queue(number) => write!(f, "opencl-queue:{number}"),
        }
    }
}

#[test]
fn the_processes_on_a_host_take_its_gpus_round_robin() {
    let first = |count, local_rank| round_robin(count, local_rank).next();
    assert_eq!([0, 1, 2, 3, 4].map(|local_rank| first(2, local_rank)), [0, 1, 0, 1, 0].map(Some));
    assert_eq!((Vec::from_iter(round_robin(3, 4)), first(0, 1)), (vec![1, 2, 0], None));
}
