//! Checks that need NVRTC or an OpenCL device, but no GPU. `.ci/run` installs both and runs them.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use half::{bf16, f16};
use rayon::prelude::*;

use super::around_matmuls::{eager_limits, random_program};
use crate::Array;
use crate::ErrorKind;
use crate::Numeric;
use crate::Precision;
use crate::backend::Gpu;
use crate::backend::cuda::nvrtc::Nvrtc;
use crate::backend::opencl::OpenCl;
use crate::codegen::{Target, attention};
use crate::device::Device;
use crate::ir::attention::{AttentionKernel, AttentionSizes, Placed};
use crate::ir::{DType, Limits, TensorCores};
use crate::lazy::{Candidate, Value, source_within};
use crate::schedule::{AttentionSchedule, Choice, Operands, TensorTileConfig, TileConfig};

fn nvrtc(capability: (u32, u32)) -> Nvrtc {
    Nvrtc::installed(capability).next().expect("NVRTC is installed").unwrap()
}

/// Dialects differ only in their preludes, so the sources that the suite left in the cache on an
/// OpenCL device are also all of its CUDA kernels.
#[test]
#[ignore = "needs NVRTC, and the suite's cache in NDEXPR_CACHE_DIR"]
fn nvrtc_compiles_every_kernel_of_the_suite() {
    let folder = PathBuf::from(env::var_os("NDEXPR_CACHE_DIR").unwrap()).join("kernels");
    let files = fs::read_dir(folder)
        .unwrap()
        .flat_map(|shard| fs::read_dir(shard.unwrap().path()).unwrap());
    let paths = files.map(|file| file.unwrap().path());
    let sources: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|end| end == "cl")).collect();
    assert!(sources.len() > 100, "only {} kernels: run the suite first", sources.len());

    let compilers = [(7, 5), (12, 0), (9, 0)].map(nvrtc);
    sources.par_iter().enumerate().for_each(|(index, path)| {
        let opencl = fs::read_to_string(path).unwrap();
        let cuda = Target::Cuda.prelude().to_owned()
            + &(opencl.strip_prefix(Target::OpenCl.prelude()).unwrap())
                .replace(Target::OpenCl.user_kernel_prelude(), Target::Cuda.user_kernel_prelude());
        // Hopper has other templates for many products, so an older and a newer chip get them all.
        let is_matmul = opencl.contains("#define LEFT_LINES");
        let chosen = if is_matmul { 0..=1 } else { (index % 8).min(2)..=(index % 8).min(2) };
        for compiler in &compilers[chosen] {
            compiler.cubin(&cuda).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        }
    });
}

/// The one schedule that only NVIDIA's devices take.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_a_chained_scan() {
    let counts = Array::<i64>::arange(&Device::cpu(), 1 << 20);
    let source = (counts.cumsum(0).cast::<f32>().cumprod(0)).source(Target::Cuda).unwrap();
    assert_eq!(source.matches("#define CHAINED 1").count(), 2);
    nvrtc((7, 5)).cubin(&source).unwrap();
}

/// With a condition on each divisor, the compiler would run for minutes.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_a_chain_of_integer_divisions() {
    let index = Array::<i64>::arange(&Device::cpu(), 768);
    let hash = |seed: i64| {
        ((&index + seed) * 48_271 % 65_537 * (&index % 65_521 + 1) / 7 % 65_537).cast::<f32>() / 8.0
    };
    let source = (hash(1).cast::<bf16>() + hash(2).cast::<bf16>()).source(Target::Cuda).unwrap();
    assert!(!nvrtc((9, 0)).cubin(&source).unwrap().is_empty());
}

#[test]
#[ignore = "needs NVRTC and an OpenCL device"]
fn a_compile_error_carries_its_log() {
    let source = "int broken(void) { return no_such_name; }";
    let opencl = Box::leak(Box::new(OpenCl::open(0).unwrap()));
    let errors = [nvrtc((9, 0)).cubin(source).err(), opencl.compile(source, "broken").err()];
    for error in errors.map(Option::unwrap) {
        assert_eq!(error.kind(), ErrorKind::Compile);
        assert!(error.to_string().contains("no_such_name"), "{error}");
    }
}

/// The compute capabilities of an A100, an H100 and an RTX 5090, and what each lets a group share.
const TENSOR_CHIPS: [((u32, u32), usize); 3] =
    [((8, 0), 163 << 10), ((9, 0), 227 << 10), ((12, 0), 99 << 10)];

/// Each width with another kind of mask, tile and output.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_attention_for_the_tensor_cores() {
    let widths = [[8, 8], [64, 64], [80, 96], [128, 128], [128, 24], [256, 256]];
    let cases =
        TENSOR_CHIPS.into_iter().flat_map(|chip| (0..widths.len()).map(move |index| (chip, index)));
    Vec::from_iter(cases).into_par_iter().for_each(|((capability, local_bytes), index)| {
        let dtype = [DType::F16, DType::Bf16][index % 2];
        let mask = [None, Some(DType::Bool), Some(dtype)][index % 3];
        let kernel = AttentionKernel { dtype, mask, is_split: index % 4 == 2 };
        let sizes = AttentionSizes {
            batches: 1,
            heads: 1,
            sharing: 1,
            queries: if kernel.is_split { 1 } else { 1000 },
            keys: 1000,
            width: widths[index][0],
            value_width: widths[index][1],
            split_count: 1,
            is_causal: true,
            scale: 1.0,
        };
        let limits = Limits {
            tensor_cores: TensorCores::of(capability, local_bytes, 1 << 30),
            ..Limits::CUDA
        };
        let schedule = AttentionSchedule::choose(dtype, &sizes, &limits).unwrap();
        let inputs = [Placed { block: 0, offset: 0, strides: [0; 5] }; 6];
        assert!(
            schedule.tensor_grid(&kernel, &sizes, [inputs[0]; 2]).unwrap().local_bytes
                < local_bytes
        );
        let numbers = attention::numbers(&kernel, &sizes, &inputs);
        let source = attention::source(Target::Cuda, &kernel, &schedule, numbers).unwrap();
        nvrtc(capability).cubin(&source).unwrap_or_else(|error| panic!("{schedule:?}: {error}"));
    });
}

/// A product of this type or precision with an epilogue, in one of the ways that change its kernels.
fn layer<T: Numeric>(precision: Precision, way: usize) -> Arc<Value> {
    // The partial sums of larger complex ones would take too much room.
    let even_side = if T::DTYPE.is_complex() { 512 } else { 1024 };
    let (transposes, side) = ([way & 1 != 0, way & 2 != 0], even_side + way / 4 % 2);
    let batch = [&[][..], &[2, 1], &[3]];
    let [left, right] = [0, 1].map(|own| {
        let shape = [batch[way / 8 % 2 * (own + 1)], &[side, side]].concat();
        let stored = Array::<T>::zeros(&Device::cpu(), &shape[..]).eval().unwrap();
        if transposes[own] { stored.swap_axes(-1, -2) } else { stored }
    });
    let bias = Array::<T>::zeros(&Device::cpu(), [side]).eval().unwrap();
    let sums = left.dot_with(right, precision);
    // The narrowest results come in the widest packets.
    let value = match way.is_multiple_of(3) {
        true if T::DTYPE.is_complex() => sums.cast::<bool>().untyped,
        true => sums.cast::<u8>().untyped,
        false => (-(sums + bias)).untyped,
    };
    Arc::clone(value.value().unwrap())
}

/// Each program takes the next of the tile configurations that fit it, on one of the chips.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_prologues_and_reductions_for_the_tensor_cores() {
    (0..48).into_par_iter().for_each(|seed: usize| {
        let (capability, local_bytes) = TENSOR_CHIPS[[1, 0, 1][seed % 3]];
        let tensor_cores = TensorCores::of(capability, local_bytes, 40 << 30);
        let limits = eager_limits(Limits { tensor_cores, ..Limits::CUDA });
        let programs = [
            random_program::<f16>,
            random_program::<bf16>,
            random_program::<f64>,
            random_program::<num_complex::Complex64>,
            random_program::<bf16>,
        ];
        let program = programs[seed % programs.len()](&Device::cpu(), seed as u64);
        let source =
            source_within(program.untyped.value().unwrap(), Target::Cuda, &limits, |problem| {
                let all = TensorTileConfig::catalogue().into_iter().rev().map(TileConfig::Tensor);
                let choices =
                    Vec::from_iter(all.filter_map(|own| own.choices(problem, &limits).pop()));
                choices[seed % choices.len()]
            });
        nvrtc(capability)
            .cubin(&source.unwrap())
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    });
}

/// On each chip that it fits, and each time in another way.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_tensor_core_tile_config() {
    let mut cases = Vec::new();
    for (capability, local_bytes) in TENSOR_CHIPS {
        let tensor_cores = TensorCores::of(capability, local_bytes, 40 << 30);
        for config in TileConfig::catalogue() {
            cases.push((capability, Limits { tensor_cores, ..Limits::CUDA }, config));
        }
    }
    let compile =
        |(index, (capability, limits, config)): (usize, ((u32, u32), Limits, TileConfig))| {
            let TileConfig::Tensor(TensorTileConfig { operands, .. }) = config else { return None };
            let way = index * 5 % 16;
            let value = match operands {
                Operands::Half if index % 3 == 0 => layer::<f16>(Precision::Full, way),
                Operands::Half => layer::<bf16>(Precision::Full, way),
                Operands::Tf32 => layer::<f32>(Precision::Tf32, way),
                Operands::Split => layer::<f32>(Precision::Split, way),
                Operands::F64 => layer::<f64>(Precision::Full, way),
                Operands::C64 => layer::<num_complex::Complex64>(Precision::Full, way),
            };
            let choice = Choice { config, split_k: 2 };
            choice.fits(&Candidate::problems(&value)[0], &limits).then(|| {
                let source = source_within(&value, Target::Cuda, &limits, |_| choice).unwrap();
                let cubin = nvrtc(capability).cubin(&source);
                cubin.unwrap_or_else(|error| panic!("{choice}, way {way}: {error}"));
                config
            })
        };
    let compiled: Vec<_> = cases.into_par_iter().enumerate().filter_map(compile).collect();
    for config in TileConfig::catalogue() {
        assert!(
            matches!(config, TileConfig::Portable(_)) || compiled.contains(&config),
            "{config:?}"
        );
    }
}
