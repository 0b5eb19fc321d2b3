//! Exports give the library's own results. These tests need `ispc`, `c++`, and `icpx` with a SYCL
//! device, so they run only when asked; `.ci/run` installs those and asks.

use std::slice;

use bytemuck::{Pod, bytes_of, cast_slice, pod_collect_to_vec};
use ndexpr::half::{bf16, f16};
use ndexpr::num_complex::{Complex32, Complex64};
use ndexpr::prelude::*;
use ndexpr::{Plain, Result, Target};

use super::listed_parameters;
use super::program::Program;
use crate::kernels::language::{self, class, every_construct};
use crate::kernels::operations::{self, assert_near, is_elementary, samples};
use crate::kernels::structs::{Body, Census, advance, bodies};
use crate::support::stored;

const BOTH: [Target; 2] = [Target::Ispc, Target::Sycl];

fn bytes<T: Element + Pod>(array: &Array<T>) -> Vec<u8> {
    cast_slice(&array.to_vec().unwrap()).into()
}

fn random<T: Real>(shape: &[usize], seed: u64) -> Array<T> {
    (Array::uniform(&Device::cpu(), shape, seed) - 0.5).eval().unwrap()
}

/// An expression's export, and the arguments that its comment asks for.
fn exported<T: Element>(
    target: Target,
    value: &Array<T>,
    arrays: &[Vec<u8>],
) -> (Program, Vec<Vec<u8>>) {
    let source = value.source(target).unwrap();
    let argument = |(name, meaning): (&str, &str)| match name.strip_prefix("array") {
        Some(slot) => arrays[slot.parse::<usize>().unwrap()].clone(),
        None if name == "result" => vec![0xab; value.len() * size_of::<T>()],
        None => match Vec::from_iter(meaning.split(' '))[1..3] {
            ["f16,", number] => bytes_of(&number.parse::<f16>().unwrap()).into(),
            ["bf16,", number] => bytes_of(&number.parse::<bf16>().unwrap()).into(),
            ["f32,", number] => bytes_of(&number.parse::<f32>().unwrap()).into(),
            ["f64,", number] => bytes_of(&number.parse::<f64>().unwrap()).into(),
            ["bool,", number] => vec![(number == "true").into()],
            [_, number] => bytes_of(&number.parse::<i128>().unwrap()).into(),
            _ => unreachable!(),
        },
    };
    let arguments = listed_parameters(&source).into_iter().map(argument).collect();
    (Program::build(target, &source, &["evaluate".into()]), arguments)
}

/// `arrays` are the stored ones, in the order written. An error may be `tolerance` times the
/// larger of 1 and the result.
#[track_caller]
fn check<T: Element + Pod>(
    targets: &[Target],
    value: &Array<T>,
    arrays: &[Vec<u8>],
    tolerance: f64,
) {
    let results = Vec::from_iter(targets.iter().map(|&target| {
        let (program, arguments) = exported(target, value, arrays);
        (
            format!("{target:?}"),
            pod_collect_to_vec::<u8, T>(&program.run(0, &arguments).unwrap()[0]),
        )
    }));
    for (name, got) in results {
        assert_near(&name, &got, &value.to_vec().unwrap(), tolerance);
    }
}

/// Several results as one, so that they take one compilation.
fn joined<T: Element>(parts: &[Array<T>]) -> Array<T> {
    Array::concatenate(0, &Vec::from_iter(parts.iter().map(Array::flatten)))
}

#[test]
#[ignore = "needs the compilers"]
fn the_triad() {
    let (a, b) = (random::<f32>(&[10_007], 1), random(&[10_007], 2));
    check(&BOTH, &(&a + &b * 2.1), &[bytes(&a), bytes(&b)], 0.0);
}

#[test]
#[ignore = "needs the compilers"]
fn a_strided_broadcast() {
    let (m, v) = (random::<f32>(&[3, 70, 91], 1), random(&[200], 2));
    let value = m.slice(s![..;-1, 1..;2, ..]).swap_axes(1, 2) * v.slice(s![..182;2, NewAxis]);
    check(&BOTH, &value, &[bytes(&m), bytes(&v)], 0.0);
}

#[test]
#[ignore = "needs the compilers"]
fn a_row_softmax() {
    let x = (random::<f32>(&[33, 1001], 1) * 20.0).eval().unwrap();
    let powers = (&x - x.max_axis(Keep(1))).exp();
    check(&BOTH, &(&powers / powers.sum_axis(Keep(1))), &[bytes(&x)], 2e-8);
}

#[test]
#[ignore = "needs the compilers"]
fn matrix_products() {
    let (a, b, bias) = (random::<f32>(&[2, 67, 45], 1), random(&[130, 45], 2), random(&[130], 3));
    let (wide, tall) = (random::<f32>(&[9, 5000], 4), random(&[5000, 10], 5));
    let narrow = (&wide * 200.0).cast::<i8>().eval().unwrap();
    let parts =
        [(a.dot(b.t()) + &bias).maximum(0.0), wide.dot(&tall), narrow.dot(narrow.t()).cast()];
    let arrays = [&a, &b, &bias, &wide, &tall].map(bytes);
    check(&BOTH, &joined(&parts), &[&arrays[..], &[bytes(&narrow)]].concat(), 1e-5);
}

#[test]
#[ignore = "needs the compilers"]
fn reductions_and_scans() {
    let x = random::<f64>(&[40, 3, 700], 1);
    let (long, tiny) = (x.flatten(), &x * 1e-200);
    let parts = [
        x.sum_axis(0),
        x.min_axis(1),
        x.var_axis([0, 2], 1),
        x.argmax_axis(2).cast(),
        x.argmin_axis(0).cast(),
        tiny.norm_l2() * 1e200,
        long.dot(&long),
        x.greater(0.4).count_axis(2).cast(),
        long.cumsum(0).slice(s![..;7]),
        x.cumsum(0),
        (&x + 1.0).cumprod(1),
    ];
    check(&BOTH, &joined(&parts), &[bytes(&x)], 1e-12);
}

#[test]
#[ignore = "needs the compilers"]
fn complex_numbers() {
    let z = Array::complex(random::<f64>(&[20, 37], 1), random(&[20, 37], 2)).eval().unwrap();
    let narrow = z.cast::<Complex32>();
    let elementwise = [
        (z.exp() * z.ln() / z.sqrt()).powi(-3).pad([(1, 0), (0, 1)], Complex64::I),
        z.re().greater(z.im()).select(z.conj(), (&narrow * &narrow / Complex32::I).cast()),
    ];
    let reduced = [z.dot(z.t()), z.sum_axis(1), z.sum(), (&z + 1.0).cumprod(0)];
    let (values, arrays) = ([joined(&elementwise), joined(&reduced)], [bytes(&z)]);
    let mut results = Vec::new();
    for (target, value) in
        BOTH.into_iter().flat_map(|target| values.each_ref().map(|own| (target, own)))
    {
        let (program, arguments) = exported(target, value, &arrays);
        let got = pod_collect_to_vec::<u8, Complex64>(&program.run(0, &arguments).unwrap()[0]);
        results.push((target, value, stored(z.device(), &got)));
    }
    for (target, value, got) in results {
        let errors = (got - value).norm() / value.norm().maximum(1.0);
        assert!(errors.max().item().unwrap() < 1e-13, "{target:?}");
    }
}

#[test]
#[ignore = "needs the compilers"]
fn ispcs_long_sums_keep_their_precision() {
    let tenths = Array::<f32>::full(&Device::cpu(), [1 << 22], 0.1).eval().unwrap();
    let sums = joined(&[tenths.sum(), tenths.cumsum(0).slice(s![4095..;4096])]);
    let exact = [1024].into_iter().chain(1..=1024).map(|count| (count * 4096) as f32 * 0.1);
    let (program, arguments) = exported(Target::Ispc, &sums, &[bytes(&tenths)]);
    let got = pod_collect_to_vec::<u8, f32>(&program.run(0, &arguments).unwrap()[0]);
    assert_near("Ispc", &got, &Vec::from_iter(exact), 1e-6);
}

#[test]
#[ignore = "needs the compilers"]
fn views_generators_and_a_bad_index() {
    let dev = Device::cpu();
    let (m, indices) = (random::<f32>(&[5, 6], 1), stored(&dev, &[4_i32, -1, 0]));
    let parts = [
        m.take(0, &indices),
        m.pad([(1, 2), (0, 3)], 9.0).roll(1, 2),
        m.triu(1).tile([2, 2]),
        Array::from_diag(m.row(1), -1),
        Array::uniform(&dev, [21], 5),
    ];
    check(&BOTH, &joined(&parts), &[bytes(&m), bytes(&indices)], 0.0);
    for target in BOTH {
        let (program, arguments) =
            exported(target, &m.take(0, &indices), &[bytes(&m), cast_slice(&[0, 5, 1]).into()]);
        assert_eq!(program.run(0, &arguments), None);
    }
}

#[test]
#[ignore = "needs the compilers"]
fn a_write_at_a_position_that_an_array_holds() {
    let (m, position) =
        (random::<f32>(&[5, 6], 1), Array::from_slice(&Device::cpu(), [], &[-2]).unwrap());
    let mut written = m.clone();
    written.index_axis_at_mut(1, &position).assign(m.column(0)).unwrap();
    for target in BOTH {
        let (program, arguments) =
            exported(target, &written, &[bytes(&m), cast_slice(&[6_i64]).into()]);
        assert_eq!(program.run(0, &arguments), None);
    }
    check(&BOTH, &written, &[bytes(&m), bytes(&position)], 0.0);
}

/// ISPC's optimiser gives these the kind of shift that `SCATTERED` hides from it.
#[test]
#[ignore = "needs the compilers"]
fn addresses_that_ispc_must_not_look_into() {
    let (words, indices) =
        (stored(&Device::cpu(), &[5_i16, 6, 7]), stored(&Device::cpu(), &[2, -3]));
    check(&[Target::Ispc], &words.take(0, &indices), &[bytes(&words), bytes(&indices)], 0.0);
    let m = random::<f64>(&[16, 16], 1);
    check(&[Target::Ispc], &m.slice(s![..;-1, ..]).t().argmin(), &[bytes(&m)], 0.0);

    #[ndexpr::kernel]
    fn gather(out: &mut [i16], words: &[i16], indices: &[i64]) {
        out[thread_id()] = words[indices[thread_id()] as i32 as usize];
    }
    let program = Program::build(
        Target::Ispc,
        &gather::source(Target::Ispc).unwrap(),
        &["run_gather".into()],
    );
    let arguments = [
        &[bytes_of(&2_u64).into()][..],
        &slice_of(&[0_i16; 2]),
        &slice_of(&[5_i16, 6, 7]),
        &slice_of(&[2_i64, 1 << 32]),
    ];
    assert_eq!(values_in::<i16>(&program.run(0, &arguments.concat()).unwrap()[1]), [7, 5]);
}

#[test]
#[ignore = "needs the compilers"]
fn results_that_take_no_work() {
    let m = random::<f64>(&[5, 6], 1);
    check(&BOTH, &m, &[bytes(&m)], 0.0);
    check(&BOTH, &m.slice(s![..0, ..]).exp(), &[bytes(&m)], 0.0);
}

/// A slice's address and length.
fn slice_of<T: Plain>(values: &[T]) -> [Vec<u8>; 2] {
    let mut bytes = vec![0; size_of_val(values)];
    // SAFETY: the lengths are equal, and only files ever get the padding.
    unsafe { bytes.as_mut_ptr().copy_from(values.as_ptr().cast(), bytes.len()) };
    [bytes, bytes_of(&values.len()).into()]
}

fn values_in<T: Plain>(bytes: &[u8]) -> Vec<T> {
    // SAFETY: the kernel has left whole values there.
    bytes
        .chunks(size_of::<T>())
        .map(|value| unsafe { value.as_ptr().cast::<T>().read_unaligned() })
        .collect()
}

/// Calls `check` with a way to run each form of the kernel.
fn each_form(
    name: &str,
    source: fn(Target) -> Result<String>,
    check: impl Fn(&dyn Fn(usize, &[Vec<u8>]) -> Option<Vec<Vec<u8>>>),
) {
    for (target, forms) in [(Target::Ispc, &[""][..]), (Target::Sycl, &["", "_hierarchical"])] {
        let entries = Vec::from_iter(forms.iter().map(|form| format!("run_{name}{form}")));
        let program = Program::build(target, &source(target).unwrap(), &entries);
        for (form, entry) in entries.iter().enumerate() {
            println!("{entry} in {target:?}");
            check(&|threads, rest| {
                Some(
                    program.run(form, &[&[bytes_of(&threads).into()], rest].concat())?.split_off(1),
                )
            });
        }
    }
}

#[test]
#[ignore = "needs the compilers"]
fn a_kernel_with_structs_and_atomics() -> Result<()> {
    let (dev, before) = (Device::cpu(), bodies(601));
    let (mut after, mut census) =
        (Array::from_slice(&dev, [601], &before)?, Array::<Census>::zeros(&dev, [1]));
    let wind = [0.5_f32, 2.0].map(|speed| bytes_of(&speed).to_vec());
    let arguments = [slice_of(&before), slice_of(&census.to_vec()?), wind].concat();
    advance::launch(601, &mut after, &mut census, [0.5, 2.0])?;
    each_form("advance", advance::source, |run| {
        let left = run(601, &arguments).unwrap();
        assert_eq!(values_in::<Body>(&left[0]), after.to_vec().unwrap());
        assert_eq!(values_in::<Census>(&left[2]), census.to_vec().unwrap());
        assert_eq!(run(0, &arguments).as_ref(), Some(&arguments));
        assert_eq!(run(602, &arguments), None);
    });
    Ok(())
}

#[test]
#[ignore = "needs the compilers"]
fn every_construct_of_a_kernel() -> Result<()> {
    let xs = Vec::from_iter(-12..25);
    let mut expected = Array::zeros(&Device::cpu(), [xs.len() * 20]);
    let arguments = [slice_of(&expected.to_vec()?), slice_of(&xs)].concat();
    every_construct::launch(xs.len(), &mut expected, &stored(&Device::cpu(), &xs))?;
    each_form("every_construct", every_construct::source, |run| {
        assert_eq!(
            values_in::<i64>(&run(xs.len(), &arguments).unwrap()[0]),
            expected.to_vec().unwrap()
        );
    });
    Ok(())
}

#[test]
#[ignore = "needs the compilers"]
fn names_that_are_keywords() {
    let settings = class { uniform: 3.0, r#struct: -1, größe: 0.25 };
    let numbers = [
        bytes_of(&10.0_f32),
        bytes_of(&settings.uniform),
        bytes_of(&settings.r#struct),
        bytes_of(&settings.größe),
    ];
    let arguments =
        [&slice_of(&[0.0_f32; 2])[..], &slice_of(&[1.0_f32, 2.0]), &numbers.map(Vec::from)]
            .concat();
    each_form("kernel", language::kernel::source, |run| {
        assert_eq!(values_in::<f32>(&run(2, &arguments).unwrap()[0]), [15.0, 21.0]);
    });
}

type OnArrays<T> = fn(&Array<T>, &Array<T>) -> Vec<(&'static str, Array<T>)>;

/// The operations that devices needn't round alike may be off by `tolerance`.
fn check_operations<T: Element + Pod>(
    targets: &[Target],
    source: fn(Target) -> Result<String>,
    on_arrays: OnArrays<T>,
    tolerance: f64,
) {
    let samples = samples::<T>(&Device::cpu()).unwrap();
    let (expected, pairs) = (on_arrays(&samples, &samples), samples.len().pow(2));
    let operand = slice_of(&samples.to_vec().unwrap());
    let out = slice_of(&vec![T::default(); pairs * expected.len()]);
    let arguments =
        [slice::from_ref(&bytes_of(&pairs).to_vec()), &out, &operand, &operand].concat();
    for &target in targets {
        let program = Program::build(target, &source(target).unwrap(), &["run_kernel".into()]);
        let got = values_in::<T>(&program.run(0, &arguments).unwrap()[1]);
        for ((name, expected), got) in expected.iter().zip(got.chunks(pairs)) {
            let tolerance = if is_elementary(name) { tolerance } else { 0.0 };
            assert_near(
                &format!("{name} in {target:?}"),
                got,
                &expected.to_vec().unwrap(),
                tolerance,
            );
        }
    }
}

macro_rules! operations {
    ($($name:ident in $targets:expr, within $tolerance:expr;)+) => {$(
        #[test]
        #[ignore = "needs the compilers"]
        fn $name() {
            check_operations(&$targets, operations::$name::kernel::source, operations::$name::on_arrays, $tolerance);
        }
    )+};
}

operations! {
    on_f16 in [Target::Sycl], within f16::EPSILON.into();
    on_bf16 in BOTH, within 0.0;
    on_f32 in BOTH, within 8.0 * f64::from(f32::EPSILON);
    on_f64 in BOTH, within 8.0 * f64::EPSILON;
    on_i8 in BOTH, within 0.0;
    on_i32 in [Target::Ispc], within 0.0;
    on_u8 in [Target::Ispc], within 0.0;
    on_u32 in [Target::Ispc], within 0.0;
    on_i64 in [Target::Ispc], within 0.0;
    on_u64 in BOTH, within 0.0;
}
