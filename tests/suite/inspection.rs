//! Trees, explanations, generated source and `tracing` events.

use insta::assert_snapshot;
use ndexpr::Target;
use ndexpr::half::f16;
use ndexpr::prelude::*;

use crate::support::{Children, devices, on_every_device, passed, stored};

fn input<T: Element>(shape: &[usize]) -> Array<T> {
    Array::zeros(&Device::cpu(), shape).eval().unwrap()
}

fn triad() -> Array<f32> {
    input::<f32>(&[1000]) + input::<f32>(&[1000]) * 2.0
}

/// The source from its first kernel on, which every dialect shares.
fn kernels<T: Element>(array: &Array<T>) -> String {
    let [cuda, opencl] = [Target::Cuda, Target::OpenCl].map(|target| {
        let source = array.source(target).unwrap();
        source[source.find("#define WIDTH").unwrap()..].to_owned()
    });
    assert_eq!(cuda, opencl);
    cuda
}

#[test]
fn a_tree_stores_equal_nodes_once() {
    let (a, b) = (input::<f32>(&[2, 3]), input::<f32>(&[3]));
    let held = &a + &b;
    let expression = ((&a + &b) * 2.0 + held * 2.0).less(Array::arange(&Device::cpu(), 3));
    assert_snapshot!(expression.tree());
}

#[test]
fn explain_names_what_each_kernel_does_and_why_it_ends() {
    let x = input::<f32>(&[3]);
    let row = x.exp();
    (&row + 1.0).eval().unwrap();
    assert_snapshot!((input::<f32>(&[2, 3]) * &row - 0.5).explain().unwrap());
    assert_eq!(input::<u8>(&[3]).explain().unwrap(), "0 kernels on cpu\n");
}

#[test]
fn explain_says_why_a_loop_was_cut_and_what_it_writes_in_place() {
    let mut u = input::<f32>(&[100]);
    for _ in 0..20 {
        u = (u.roll(0, 1) + u.roll(0, -1) + u.roll(0, 2)) * 0.25;
        u.assign_slice(s![0], u.slice(s![1])).unwrap();
    }
    assert_snapshot!(u.explain().unwrap());
}

#[test]
fn tree_and_explain_name_the_views() {
    let (m, v) = (input::<f32>(&[4, 4]), input::<f32>(&[2]));
    let picked = m.column(1).take(0, Array::<i32>::arange(&Device::cpu(), 4));
    let all = m.row(2).outer(picked) + Array::from_diag(m.diag(1), -1) + v.tile([2]);
    assert_snapshot!(all.tree() + &all.explain().unwrap());
}

#[test]
fn a_transposed_operand_goes_through_shared_memory() {
    assert_snapshot!(kernels(&(input::<f32>(&[100, 200]) + input::<f32>(&[200, 100]).t())));
}

#[test]
fn an_offset_operand_leaves_the_others_wide() {
    assert_snapshot!(kernels(&(input::<f32>(&[99]) + input::<f32>(&[100]).slice(s![1..]))));
}

fn softmax() -> Array<f32> {
    let x = input::<f32>(&[100, 1024]);
    let weights = (&x - x.max_axis(Keep(1))).exp();
    &weights / weights.sum_axis(Keep(1))
}

/// The page quotes each dump in a block after a comment with its name. A line `...` skips some.
#[test]
fn the_architecture_page_quotes_real_dumps() {
    let page = std::fs::read_to_string("docs/internals/architecture.md").unwrap();
    let shares = softmax();
    let source = shares.source(Target::Cuda).unwrap();
    let unindented =
        |text: &str| String::from_iter(text.lines().map(|line| line.trim().to_owned() + "\n"));
    for (name, dump) in
        [("tree", shares.tree()), ("explain", shares.explain().unwrap()), ("source", source)]
    {
        let (_, after) = page.split_once(&format!("<!-- {name} -->\n```")).unwrap();
        let block = after.split_once('\n').unwrap().1.split("```").next().unwrap();
        let (quoted, dump) = (unindented(block), unindented(&dump));
        let mut rest = dump.as_str();
        for excerpt in quoted.split("...\n") {
            rest = rest.split_once(excerpt).unwrap_or_else(|| panic!("{name} lacks:\n{excerpt}")).1;
        }
        assert!(quoted.contains("...\n") || quoted == dump, "{name} has more:\n{dump}");
    }
}

#[test]
fn a_softmax_is_planned_and_emitted_as_three_passes() {
    let shares = softmax();
    assert_snapshot!(shares.tree() + &shares.explain().unwrap() + &kernels(&shares));
}

#[test]
fn a_deep_product_is_emitted_as_tiles_and_a_merge() {
    let (x, bias) = (input::<f32>(&[4000, 32]), input::<f32>(&[32]));
    let source = (x.t().dot(&x) + bias).source(Target::Cuda).unwrap();
    assert_snapshot!(source[source.find("#define WIDTH").unwrap()..]);
}

#[test]
fn the_triad_in_each_dialect() {
    assert_snapshot!("triad_cuda", triad().source(Target::Cuda).unwrap());
    assert_snapshot!("triad_opencl", triad().source(Target::OpenCl).unwrap());
}

#[test]
fn each_load_chooses_its_own_width() {
    let table = |columns: usize| {
        input::<f32>(&[5, columns])
            + input::<f32>(&[columns])
            + input::<f32>(&[5, 1])
            + input::<f32>(&[])
    };
    assert_snapshot!("aligned_rows", kernels(&table(8)));
    assert_snapshot!("odd_rows", kernels(&table(7)));
}

#[test]
fn mixed_types_round_after_each_operation() {
    let halves = input::<f16>(&[100]);
    let scaled = &halves * 3.0 + 1.0;
    assert_snapshot!(kernels(&input::<bool>(&[100]).select(scaled.cast::<u8>() / 3, 0)));
}

#[test]
fn indices_are_64_bit_only_where_the_span_needs_it() {
    let of_len = |len| kernels(&Array::<f32>::arange(&Device::cpu(), len));
    assert!(of_len(2_000_000_000).contains("#define index_t u32"));
    assert!(of_len(1 << 31).contains("#define index_t u64"));
    let sparse = Array::<f32>::arange(&Device::cpu(), 1 << 31).slice(s![..;1 << 20]);
    assert!(kernels(&sparse).contains("#define index_t u64"));
}

#[test]
fn an_f32_kernel_never_mentions_double() {
    let x = input::<f32>(&[4]);
    let in_f32 = (x.powi(3).recip().signum() * 0.1).cast::<i64>().cast::<f16>();
    assert!(!in_f32.source(Target::OpenCl).unwrap().contains(" double"));
    assert!(in_f32.cast::<f64>().source(Target::OpenCl).unwrap().contains(" double"));
}

#[test]
fn plans_compiles_and_launches_are_traced() {
    let body = || {
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).init();
        on_every_device(|dev| (0..3).try_for_each(|k| (stored(dev, &[1]) + k).eval().map(drop)));
    };
    let Some(children) = Children::running(body) else { return };
    let (log, count) = (passed(children.command().spawn()), devices().len());
    assert_eq!(log.matches("planned an expression").count(), count, "{log}");
    assert_eq!(log.matches("a value was asked for").count(), 3 * count, "{log}");
    assert!(log.matches("ndexpr::compile").count() >= count, "{log}");
    assert_eq!(log.matches("ndexpr::launch").count(), 3 * count, "{log}");
}
