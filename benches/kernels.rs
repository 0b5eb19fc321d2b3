//! The triad as a user's kernel, beside the same scalar kernel written by hand: in CUDA C on a CUDA
//! device, and in Rust on `rayon` on the CPU. `NDEXPR_DEVICE` chooses the device.

mod support;

use std::error::Error;
use std::hint::black_box;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use ndexpr::prelude::*;
use rayon::prelude::*;
use support::{Contender, assert_close, race, random_vector};

const SCALE: f32 = 3.0;
const GROUP_SIZE: u32 = 256;
const BY_HAND: &str = r#"
extern "C" __global__ void triad(float *a, const float *__restrict__ b, const float *__restrict__ c, float scale, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] = b[i] + c[i] * scale;
}"#;

#[ndexpr::kernel]
fn triad(a: &mut [f32], b: &[f32], c: &[f32], scale: f32) {
    let i = thread_id();
    a[i] = b[i] + c[i] * scale;
}

fn main() -> Result<(), Box<dyn Error>> {
    let dev = Device::auto()?;
    let cuda = dev.to_string().strip_prefix("cuda:").map(str::parse).transpose()?;
    println!("{dev:?}\n| elements | kernel µs | GB/s | by hand µs | ratio | expression µs |");
    for power in
        [10, 16, 20, 22, 24, 26, 28].into_iter().filter(|&power| power < 28 || dev != Device::cpu())
    {
        let len = 1 << power;
        let [b, c] = [1, 2].map(|seed| random_vector(seed, len, -1.0, 1.0));
        let (our_b, our_c) =
            (Array::from_slice(&dev, [len], &b)?, Array::from_slice(&dev, [len], &c)?);
        let (mut a, finish) = (Array::zeros(&dev, [len]), &|| dev.synchronize().unwrap());
        let mut ours = || {
            triad::launch(len, &mut a, &our_b, &our_c, SCALE).unwrap();
            eval([&a]).unwrap();
        };
        let mut fused = || drop((&our_b + &our_c * SCALE).eval().unwrap());
        let mut race_with = |Contender { call, finish: theirs }: Contender<'_>| {
            let peer = Contender { call: &mut || call(), finish: theirs };
            race([
                Contender { call: &mut ours, finish },
                peer,
                Contender { call: &mut fused, finish },
            ])
        };
        let [ours, by_hand, fused] = match cuda {
            Some(ordinal) => beside_cuda(ordinal, [&b, &c], &mut race_with)?,
            None if dev == Device::cpu() => beside_rayon([&b, &c], &mut race_with),
            None => {
                let [ours, fused] = race([
                    Contender { call: &mut ours, finish },
                    Contender { call: &mut fused, finish },
                ]);
                [ours, f64::NAN, fused]
            }
        }
        .map(|seconds| seconds * 1e6);
        assert_triad(&a.to_vec()?, [&b, &c]);
        let (speed, ratio) = ((12 * len) as f64 / ours / 1e3, by_hand / ours);
        let row = format!(
            "| 2^{power} | {ours:.2} | {speed:.0} | {by_hand:.2} | {ratio:.2} | {fused:.2} |"
        );
        println!("{}", row.replace("NaN", "-"));
    }
    Ok(())
}

/// Times our kernel, a peer and our expression.
type RaceWith<'a> = &'a mut dyn FnMut(Contender<'_>) -> [f64; 3];

fn assert_triad(a: &[f32], [b, c]: [&[f32]; 2]) {
    assert_close(a, b.iter().zip(c).map(|(b, c)| b + c * SCALE), 1e-6);
}

fn beside_cuda(
    ordinal: usize,
    [b, c]: [&[f32]; 2],
    race_with: RaceWith<'_>,
) -> Result<[f64; 3], Box<dyn Error>> {
    let context = CudaContext::new(ordinal)?;
    // SAFETY: there is one stream, so the events that would slow its launches order nothing.
    unsafe { context.disable_event_tracking() };
    let (stream, len) = (context.new_stream()?, b.len() as i32);
    let function =
        context.load_module(cudarc::nvrtc::compile_ptx(BY_HAND)?)?.load_function("triad")?;
    let (mut a, their_b, their_c) =
        (stream.alloc_zeros::<f32>(b.len())?, stream.clone_htod(b)?, stream.clone_htod(c)?);
    let grid_dim = ((len as u32).div_ceil(GROUP_SIZE), 1, 1);
    let config = LaunchConfig { grid_dim, block_dim: (GROUP_SIZE, 1, 1), shared_mem_bytes: 0 };
    let call = &mut || {
        let mut launch = stream.launch_builder(&function);
        // SAFETY: those are the kernel's arguments, and each array has `len` elements.
        unsafe {
            launch.arg(&mut a).arg(&their_b).arg(&their_c).arg(&SCALE).arg(&len).launch(config)
        }
        .unwrap();
    };
    let times = race_with(Contender { call, finish: &|| stream.synchronize().unwrap() });
    assert_triad(&stream.clone_dtoh(&a)?, [b, c]);
    Ok(times)
}

fn beside_rayon([b, c]: [&[f32]; 2], race_with: RaceWith<'_>) -> [f64; 3] {
    let mut a = vec![0.0; b.len()];
    let call = &mut || {
        let scale = black_box(SCALE);
        (a.par_iter_mut(), b, c)
            .into_par_iter()
            .with_min_len(1 << 14)
            .for_each(|(a, b, c)| *a = b + c * scale);
    };
    let times = race_with(Contender { call, finish: &|| () });
    assert_triad(&a, [b, c]);
    times
}
