//! Exports to ISPC and SYCL: what their text says. `compiled` builds and runs them.

mod compiled;
mod program;

use ndexpr::half::f16;
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Target};

use crate::kernels::structs::advance;
use crate::support::{assert_fails, stored};

/// The name and the meaning of each parameter in the comment above the host function.
fn listed_parameters(source: &str) -> Vec<(&str, &str)> {
    let comment = source.rsplit_once("\n//\n").expect("a comment lists the parameters").1;
    let notes = comment.lines().map_while(|line| line.strip_prefix("//   ")?.split_once(' '));
    notes.map(|(name, meaning)| (name, meaning.trim_start())).collect()
}

#[test]
fn the_parameters_are_what_the_kernels_use_in_the_order_written() -> ndexpr::Result<()> {
    let dev = Device::cpu();
    let (x, unused) = (stored(&dev, &[1.0_f32, 2.0]), stored(&dev, &[3.0; 4]));
    let sum = stored(&dev, &[4.0]) + (&x * 0.5 - &x).exp() * 8.0;
    let joined = Array::concatenate(0, &[&unused * 7.0, sum]).slice(s![4..]);
    for target in [Target::Ispc, Target::Sycl] {
        assert_eq!(
            listed_parameters(&joined.source(target)?),
            [
                ("result", "output, which overlaps no input: f32[2]"),
                ("array0", "input: f32[1]"),
                ("array1", "input: f32[2]"),
                ("number0", "number: f32, 0.5 in the expression"),
                ("number1", "number: f32, 8.0 in the expression"),
            ]
        );
    }
    Ok(())
}

#[test]
fn ispc_computes_a_shared_subexpression_once() -> ndexpr::Result<()> {
    let x = Array::from_vec(&Device::cpu(), [4, 50], vec![0.0_f32; 200])?;
    let powers = (&x - x.max_axis(Keep(1))).exp();
    for expression in [x.exp() * x.exp() + x.exp(), &powers / powers.sum_axis(Keep(1))] {
        let source = expression.source(Target::Ispc)?;
        assert_eq!((source.matches("= exp(").count(), source.contains("buffer")), (1, false));
        assert!(
            source.contains("foreach (")
                && source.contains("export uniform bool ENTRY(\n    uniform f32 *uniform result,")
        );
    }
    Ok(())
}

#[test]
fn a_kernel_has_both_of_sycls_forms_and_its_structs_in_order() -> ndexpr::Result<()> {
    let source = advance::source(Target::Sycl)?;
    let indices = [
        "_Point, ",
        "_Body, ",
        "run_advance(",
        ".parallel_for(",
        "run_advance_hierarchical(",
        ".parallel_for_work_item(",
    ]
    .map(|text| source.find(text).expect(text));
    assert!(indices.is_sorted());
    Ok(())
}

#[ndexpr::kernel]
fn count_in_bytes(counts: &mut [u8]) {
    atomic_add(&mut counts[0], 1);
}

#[ndexpr::kernel]
fn halve(x: &mut [f32]) {
    x[0] = x[0] as f16 as f32;
}

#[test]
fn what_a_target_lacks_is_named() {
    use ErrorKind::Unsupported;
    let halves = Array::<f16>::ones(&Device::cpu(), [3]);
    assert_fails(halves.source(Target::Ispc), Unsupported, "source: ISPC has no type f16");
    assert_fails(halve::source(Target::Ispc), Unsupported, "halve: ISPC has no type f16");
    let message = "count_in_bytes: SYCL has no `atomic_add` on u8";
    assert_fails(count_in_bytes::source(Target::Sycl), Unsupported, message);
    let message = "count_in_bytes: ISPC has no `atomic_add` on u8";
    assert_fails(count_in_bytes::source(Target::Ispc), Unsupported, message);
    let message = "source: ISPC counts positions in 32 bits, and the expression reaches 4294967296";
    assert_fails(
        Array::<u8>::ones(&Device::cpu(), [1 << 32]).source(Target::Ispc),
        Unsupported,
        message,
    );
}
