//! Lists the OpenCL devices of every platform, and asks what they can do.

use std::sync::OnceLock;

use cl3::device::{self as cl, get_device_ids, get_device_info};
use cl3::platform::{CL_PLATFORM_VENDOR, get_platform_info};
use cl3::types::{cl_device_id, cl_platform_id};

use super::{failure, fork};
use crate::backend::Info;
use crate::error::Result;
use crate::ir::Limits;

#[derive(Clone, Copy)]
pub struct Found {
    pub id: cl_device_id,
    pub is_gpu: bool,
}

// SAFETY: a device's id is an immutable name that any thread may use.
unsafe impl Send for Found {}
// SAFETY: as for `Send`.
unsafe impl Sync for Found {}

/// Every device, GPUs first. A machine without an OpenCL loader or platform has none.
pub fn devices() -> &'static [Found] {
    // Once only, since some drivers crash when two threads are first to ask.
    static DEVICES: OnceLock<Vec<Found>> = OnceLock::new();
    DEVICES.get_or_init(|| {
        fork::watch();
        let platforms = cl3::platform::get_platform_ids().unwrap_or_default();
        let (mut gpus, others): (Vec<_>, Vec<_>) = (platforms.into_iter())
            .flat_map(|platform| {
                get_device_ids(platform, cl::CL_DEVICE_TYPE_ALL).unwrap_or_default()
            })
            .map(Found::of)
            .partition(|device| device.is_gpu);
        gpus.extend(others);
        gpus
    })
}

impl Found {
    pub fn of(id: cl_device_id) -> Self {
        let kinds = get_device_info(id, cl::CL_DEVICE_TYPE).map_or(0, u64::from);
        // A simulator claims to be every kind of device, and is too slow to choose unasked.
        let kind = kinds & (cl::CL_DEVICE_TYPE_GPU | cl::CL_DEVICE_TYPE_CPU);
        Self { id, is_gpu: kind == cl::CL_DEVICE_TYPE_GPU }
    }

    pub fn has_own_memory(self) -> bool {
        self.is_gpu
            && self
                .ask::<u32>(cl::CL_DEVICE_HOST_UNIFIED_MEMORY)
                .is_ok_and(|is_unified| is_unified == 0)
    }

    fn ask<T: From<cl3::info_type::InfoType>>(self, question: u32) -> Result<T> {
        get_device_info(self.id, question).map(T::from).map_err(failure)
    }

    /// Whether NVIDIA's own driver runs the device. Other drivers also run NVIDIA's GPUs, or claim
    /// NVIDIA's extensions.
    fn is_nvidias(self) -> Result<bool> {
        let platform = self.ask::<isize>(cl::CL_DEVICE_PLATFORM)? as cl_platform_id;
        let vendor = get_platform_info(platform, CL_PLATFORM_VENDOR).map_err(failure)?;
        Ok(String::from(vendor) == "NVIDIA Corporation")
    }

    pub fn info(self) -> Result<Info> {
        let extensions: String = self.ask(cl::CL_DEVICE_EXTENSIONS)?;
        let has = |wanted| extensions.split(' ').any(|name| name == wanted);
        let max_arguments = self.ask::<usize>(cl::CL_DEVICE_MAX_PARAMETER_SIZE)? / 8;
        let memory_bytes: u64 = self.ask(cl::CL_DEVICE_GLOBAL_MEM_SIZE)?;
        let local_bytes = self.ask::<u64>(cl::CL_DEVICE_LOCAL_MEM_SIZE)? as usize;
        let capability = || -> Result<_> {
            let major = self.ask(cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)?;
            Ok((major, self.ask(cl::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)?))
        };
        Ok(Info {
            compute_capability: has("cl_nv_device_attribute_query").then(capability).transpose()?,
            model: self.ask(cl::CL_DEVICE_NAME)?,
            memory_bytes: memory_bytes.try_into().unwrap_or(usize::MAX),
            limits: Limits {
                max_arguments: max_arguments.min(Limits::MAX_ARGUMENTS),
                max_group_size: self.ask(cl::CL_DEVICE_MAX_WORK_GROUP_SIZE)?,
                local_bytes: local_bytes.min(Limits::CUDA.local_bytes),
                compute_units: self.ask::<u32>(cl::CL_DEVICE_MAX_COMPUTE_UNITS)? as usize,
                has_f64: has("cl_khr_fp64"),
                has_wide_atomics: has("cl_khr_int64_base_atomics"),
                orders_groups: self.is_nvidias()?,
                // NVIDIA gives the sum of its L1 caches, which is a small part of the L2.
                prefetch_bytes: self.ask::<u64>(cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)? as usize,
                // A CPU's runtime is slow at barriers, which a wavefront has many of.
                min_wavefront_bytes: if self.is_gpu {
                    Limits::PORTABLE.min_wavefront_bytes
                } else {
                    usize::MAX
                },
                ..Limits::PORTABLE
            },
        })
    }

    pub fn build_options(self) -> Result<String> {
        let mut options = "-cl-std=CL1.2 -w".to_owned();
        let f32_abilities: u64 = self.ask(cl::CL_DEVICE_SINGLE_FP_CONFIG)?;
        if f32_abilities & cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0 {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        if self.is_nvidias()? {
            options += " -DIS_NVIDIA";
        }
        Ok(options)
    }

    pub fn identity(self) -> Result<String> {
        let facts = [
            cl::CL_DEVICE_VENDOR,
            cl::CL_DEVICE_NAME,
            cl::CL_DEVICE_VERSION,
            cl::CL_DRIVER_VERSION,
        ];
        let facts: Result<Vec<String>> = facts.into_iter().map(|fact| self.ask(fact)).collect();
        Ok(format!("{} {}", facts?.join(", "), self.build_options()?))
    }
}
