//! The gathers of every instruction set.

use ndexpr_simd::{Isa, Pattern};

#[test]
fn every_instruction_set_gathers_the_right_elements() {
    let mut random = fastrand::Rng::with_seed(5);
    let bytes = Vec::from_iter((0..1 << 20).map(|_| random.u8(..)));
    let middle = bytes.len() as isize / 2;
    for _ in 0..3000 {
        let (size, reach) = (1_usize << random.u32(0..5), random.choice([2, 5, 40]).unwrap());
        let period = random.choice([1, 1, 2, 3, 4, 9, 16, 50]).unwrap();
        let offsets = Vec::from_iter((0..period).map(|_| random.isize(-reach..=reach)));
        let (step, first, len) =
            (random.isize(-reach..=reach), random.usize(..100), random.usize(..200));
        let element = |index: usize| {
            let offset = offsets[index % period] + (index / period) as isize * step;
            &bytes[(middle + offset * size as isize) as usize..][..size]
        };
        let expected =
            Vec::from_iter((first..first + len).flat_map(element).chain(&[0; 64]).copied());
        for isa in Isa::supported() {
            let (pattern, mut out) =
                (Pattern::new(isa, size, offsets.clone(), step), vec![0; expected.len()]);
            // SAFETY: the elements are all near the middle, and there is room for them.
            unsafe { pattern.gather(bytes.as_ptr().offset(middle), first, out.as_mut_ptr(), len) };
            assert!(out == expected, "{offsets:?} and {step}, of {size} bytes, on {isa:?}");
        }
    }
}
