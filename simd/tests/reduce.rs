//! The reduction and scan loops of every instruction set.

use ndexpr_core::{DType, Reducer};
use ndexpr_simd::Isa;
use ndexpr_simd::reduce::*;

const SIDE: usize = 70;
const TILE: ReduceTile = ReduceTile { lines: SIDE, width: SIDE, first_column: 0, column_step: 0 };

/// The bits of each row's result, or with `scans` of each running value.
fn results(isa: Isa, reducer: Reducer, dtype: DType, is_outer: bool, scans: bool) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(3);
    // Each word is a moderate number whether it is read as one `f64` or as two `f32`.
    let mut word = || 0x3f80_0000_3f00_0000 | random.u64(..) & 0x007f_ffff_007f_ffff;
    let elements = Vec::from_iter((0..2 * SIDE * SIDE).map(|_| word()));
    let panel = Panel::packed(elements.as_ptr().cast(), SIDE);
    let mut words = [[0_u64; SIDE * MAX_STATE_WORDS]; 2];
    let [states, earlier] = words.each_mut().map(|own| own.as_mut_ptr().cast::<u8>());
    let mut results = vec![0_u64; 2 * SIDE * SIDE];
    let (loops, values) = (ReduceLoops::new(isa, reducer, dtype), results.as_mut_ptr().cast());
    // SAFETY: the vectors have room for a tile of the widest type, and the arrays for its states.
    unsafe {
        [states, earlier].into_iter().for_each(|own| loops.start.run(own, [panel.start; 3], SIDE));
        if scans {
            let ScanLoops { inner, outer } = ScanLoops::new(isa, reducer, dtype);
            let scan =
                Scan { tile: TILE, elements: panel, values, states, earlier_splits: earlier };
            if is_outer { outer.run(scan) } else { inner.run(scan) }
        } else {
            loops.run(ReduceTask { tile: TILE, operands: [panel; 2], states }, is_outer);
            loops.finish.run(Finish { states, values, rows: SIDE, divisor: SIDE as f64 });
        }
    }
    results
}

/// The main test suite checks the best instruction set; this test checks the others against it.
#[test]
fn every_instruction_set_gives_the_same_bits() {
    use {DType::*, Reducer::*};
    let cases: [(&[Reducer], &[DType], bool); 4] = [
        (&[Sum, Product, Dot], &[F32, F64, C32, C64, U64], false),
        (&[Min, Max, ArgMin, ArgMax], &[F32, F64, I32, U64], false),
        (&[Mean, Variance, Deviation, Norm], &[F32, F64], false),
        (&[Sum, Product], &[F32, F64, C32, C64, U64], true),
    ];
    for (reducers, dtypes, scans) in cases {
        for (&reducer, &dtype) in reducers.iter().flat_map(|r| dtypes.iter().map(move |d| (r, d))) {
            for is_outer in [false, true] {
                let on = |isa| results(isa, reducer, dtype, is_outer, scans);
                let best = on(Isa::best());
                assert!(best.iter().any(|&bits| bits != 0));
                assert!(
                    Isa::supported().into_iter().all(|isa| on(isa) == best),
                    "{reducer:?} of {dtype}"
                );
            }
        }
    }
}
