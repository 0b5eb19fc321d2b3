//! The element-wise loops of every instruction set.

use ndexpr_core::{DType, Op};
use ndexpr_simd::casts::for_cast;
use ndexpr_simd::elementwise::find;
use ndexpr_simd::{Isa, Loop};

const LEN: usize = 4099;

/// Runs a loop over words that, in any type, mix arbitrary bits with moderate numbers.
fn outputs(run: &Loop, result: DType) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut word = |index: usize| match (index % 3, random.f64() * 8.0 - 4.0) {
        (0, _) => random.u64(..),
        (1, moderate) => moderate.to_bits(),
        (_, moderate) => u64::from((moderate as f32).to_bits()),
    };
    let operands = [(); 3].map(|()| (0..2 * LEN).map(&mut word).collect::<Vec<_>>());
    let mut out = vec![0_u64; 2 * LEN];
    let operands = operands.each_ref().map(|words| words.as_ptr().cast());
    // SAFETY: each vector has `LEN` of the widest type, and any bits are a valid number.
    unsafe { run.run(out.as_mut_ptr().cast(), operands, LEN) };
    // A NaN's sign and payload are free.
    let narrow = |bits: u32| u64::from(if f32::from_bits(bits).is_nan() { u32::MAX } else { bits });
    let canonical = |bits: u64| match result {
        DType::F32 => narrow(bits as u32) | narrow((bits >> 32) as u32) << 32,
        DType::F64 if f64::from_bits(bits).is_nan() => u64::MAX,
        _ => bits,
    };
    out.into_iter().map(canonical).collect()
}

/// The main test suite checks the best instruction set; this test checks the others against it.
#[test]
fn every_instruction_set_gives_the_same_bits() {
    use DType::*;
    let agree = |what: String, result: DType, make: &dyn Fn(Isa) -> Option<Loop>| {
        let best = make(Isa::best()).map(|run| outputs(&run, result));
        for isa in Isa::supported() {
            assert!(make(isa).map(|run| outputs(&run, result)) == best, "{what} on {isa:?}");
        }
    };
    for &op in Op::ALL {
        for dtype in [F32, F64, C32, C64, I8, U64] {
            agree(format!("{dtype} {op:?}"), dtype.part(), &|isa| find(isa, op, dtype));
        }
    }
    for other in [I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F64] {
        agree(format!("f32 to {other}"), other, &|isa| Some(for_cast(isa, F32, other)));
        agree(format!("{other} to f32"), F32, &|isa| Some(for_cast(isa, other, F32)));
    }
}
