//! A kernel means what the same Rust means.

use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Target};

use crate::support::{on_every_device, stored};

/// The body as a helper, which a kernel calls for each `$x`; and as the plain Rust to compare with.
macro_rules! same_as_rust {
    ($($name:ident($x:ident) $body:block)+) => {
        $(mod $name {
            #[allow(unused_imports, reason = "only some bodies need them")]
            use super::*;

            #[ndexpr::function]
            pub fn on_device($x: i32) -> i64 $body

            #[allow(clippy::all, reason = "the bodies are odd on purpose")]
            pub fn on_host($x: i32) -> i64 $body
        })+

        #[ndexpr::kernel]
        pub fn every_construct(out: &mut [i64], xs: &[i32]) {
            let results = [$($name::on_device(xs[thread_id()])),+];
            for index in 0..results.len() {
                out[thread_id() * results.len() + index] = results[index];
            }
        }

        const CONSTRUCTS: &[(&str, fn(i32) -> i64, fn(i32) -> i64)] =
            &[$((stringify!($name), $name::on_host, $name::on_device)),+];
    };
}

const PRIMES: [u8; 5] = [2, 3, 5, 7, 11];

/// A quarter of what a kernel's arrays may take.
const SQUARES: [i64; 1024] = {
    let (mut squares, mut n) = ([0; 1024], 0);
    while n < squares.len() {
        squares[n] = -((n * n) as i64);
        n += 1;
    }
    squares
};
const SETTINGS: [class; 6] = [class { uniform: 7.038531e-26, r#struct: -1, größe: 0.1 }; 6];

#[ndexpr::function]
fn ignore(_: i32, _: f32) {}

#[ndexpr::function]
fn reversed(mut row: [i32; 3]) -> [i32; 3] {
    let (first, last) = (row[0], row[2]);
    row[0] = last;
    row[2] = first;
    row
}

same_as_rust! {
    branches(x) {
        let size = if x < -5 { 1 } else if x <= 0 { 2 } else if x == 7 { return -1; } else { 3 };
        if x >= 12 && x != 15 || !(x > -9) {
            return size * 100;
        }
        size
    }
    shortcuts_skip_their_right_side(x) {
        let (row, mut calls) = ([4, 5, 6], 0);
        let is_five = x >= 0 && x < 3 && { calls += 1; row[x as usize] == 5 };
        let is_odd_one = x < 0 || x > 2 || row[x as usize] == 6;
        calls * 4 + is_five as i64 * 2 + is_odd_one as i64
    }
    loops(x) {
        let (mut n, mut steps) = (x.abs() as u64 + 1, 0);
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        loop {
            steps += 7;
            if steps % 3 == 0 { continue; }
            if steps > 50 { break; }
        }
        for outer in 0..x {
            for inner in outer..x {
                if inner - outer > 2 { break; }
                if inner == 3 { continue; }
                if outer == 17 { return -steps; }
                steps += inner as i64;
            }
        }
        steps
    }
    ranges(x) {
        let mut hash = 0_i64;
        for i in -3..=x { hash = hash.wrapping_mul(31).wrapping_add(i as i64); }
        for i in (x..9).rev() { hash = hash.wrapping_mul(31).wrapping_add(i as i64); }
        for i in (x..=9).step_by(4) { hash = hash.wrapping_mul(31).wrapping_add(i as i64); }
        for i in (x..20).step_by(3).rev() { hash = hash.wrapping_mul(31).wrapping_add(i as i64); }
        for i in (x..20).rev().step_by(3).step_by(2) { hash = hash.wrapping_mul(31).wrapping_add(i as i64); }
        for i in (-128..=127_i8).step_by(51) { hash = hash.wrapping_mul(31).wrapping_add(i as i64); }
        for mut i in 250..=255_u8 { i -= 1; hash ^= i as i64; }
        for i in 0..=u64::MAX { if i == 3 { break; } hash ^= 1 << i; }
        let mut end = x;
        for _ in 0..end { end -= 1; hash ^= end as i64; }
        hash
    }
    values_are_copied(x) {
        let mut row = [x, 2, 3];
        let (before, other) = (row, reversed(row));
        row[row[1] as usize] += 10;
        let mut table = [row; 2];
        table[1][(x & 1) as usize] *= -1;
        let mut y = x;
        let sum = y + { y = 100; y } + y;
        (before[2] + other[2] * 3 + row[2] * 5 + table[0][1] * 7 + table[1][1] * 11 + sum * 13 + reversed(row)[0]) as i64
    }
    names_shadow(x) {
        let y = x + 1;
        let y = { let x = y * 2; let y = x as f32 / 4.0; y.floor() } as i64 + y as i64;
        let (x, y) = (y, x as i64);
        x * 100 + y
    }
    literals_take_their_inferred_types(x) {
        const SCALE: f64 = 1e-3;
        let (big, third, mut small) = (5_000_000_000, 1.0 / 3.0, 200);
        small ^= PRIMES[x.abs() as usize % PRIMES.len()];
        let is_single = (third * 1e8_f32) as i64;
        let edges = (3_000_000_000 as u32) as i64 + (-128_i8) as i64 + (i64::MIN >> 60) + b'a' as i64;
        let limits = (f32::INFINITY > f32::MAX) as i64 + f64::NAN.is_nan() as i64 + (5e-324 > 0.0) as i64;
        big + small as i64 + is_single + edges + limits + (std::f64::consts::PI / SCALE) as i64
    }
    tables(x) {
        let (mut n, mut sum): (usize, i64) = (x as usize, 0);
        for _ in 0..3 {
            n %= SQUARES.len();
            sum += SQUARES[n] + SQUARES[n / 2] + SQUARES[n / 3] + SQUARES[SQUARES.len() - 1];
            n = n * n + 5;
        }
        let mut settings = SETTINGS;
        settings[n % 6].r#struct = 4;
        let (own, shared) = (settings[0], SETTINGS[n % 6]);
        let edges = const { [f32::NEG_INFINITY; 20] };
        sum + (own.r#struct + shared.r#struct) as i64 + (shared.uniform as f64 * 1e40) as i64 + (edges[n % 20] < 0.0) as i64
    }
    values_may_be_dropped(x) {
        #[allow(unused_variables, reason = "the macro must pass this on")]
        let (mut y, unused) = (x, 1);
        let _ = ignore(x, 1.0);
        let _ = if x > 0 { y += 1; };
        y as i64
    }
    assigning_operators(x) {
        let mut y = x as i64;
        y += 90; y *= 37; y -= 5; y /= 3; y %= 1000; y <<= 3; y >>= 1_u8; y |= 5; y &= 0xff7; y ^= 9;
        y.min(900).max(-900)
    }
}

#[test]
fn every_construct_gives_what_rust_gives() {
    let xs = Vec::from_iter(-12..25);
    on_every_device(|dev| {
        let mut out = Array::zeros(dev, [xs.len(), CONSTRUCTS.len()]);
        every_construct::launch(xs.len(), &mut out, &stored(dev, &xs))?;
        for (&x, results) in xs.iter().zip(out.to_vec()?.chunks(CONSTRUCTS.len())) {
            for ((name, rust, helper), &result) in CONSTRUCTS.iter().zip(results) {
                assert_eq!([result, helper(x)], [rust(x); 2], "{name}({x})");
            }
        }
        Ok(())
    });
}

#[derive(Clone, Copy, ndexpr::Plain)]
#[repr(C)]
#[allow(non_camel_case_types)]
pub struct class {
    pub uniform: f32,
    pub r#struct: i32,
    pub größe: f32,
}

#[ndexpr::function]
fn template(global: class, float: f32) -> f32 {
    global.uniform * float + global.r#struct as f32 + global.größe
}

/// Every name means something in one of the targets, or in the code around the kernel.
#[ndexpr::kernel]
#[allow(non_snake_case)]
pub fn kernel(foreach: &mut [f32], threads: &[f32], fault: f32, r#int: class) {
    let (blockIdx, M_PI, λ, φ) = (thread_id(), 2.0, 1.0, 0.5);
    let (__global__, programIndex, frame, result) = (threads[blockIdx], fault, λ, φ);
    foreach[blockIdx] = template(r#int, __global__) * M_PI + programIndex + frame - result;
}

#[test]
fn names_may_be_keywords_of_any_target() {
    on_every_device(|dev| {
        let mut out = Array::zeros(dev, [2]);
        let settings = class { uniform: 3.0, r#struct: -1, größe: 0.25 };
        kernel::launch(2, &mut out, &stored(dev, &[1.0, 2.0]), 10.0, settings)?;
        assert_eq!(out.to_vec()?, [15.0, 21.0]);
        Ok(())
    });
}

#[ndexpr::function]
fn inner_product(a: &[f32], b: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in 0..a.len() {
        sum += a[i] * b[i];
    }
    sum
}

#[ndexpr::function]
fn record(log: &mut [f32], at: usize, value: f32) {
    if value < 0.0 {
        return;
    }
    log[at] = value;
}

#[ndexpr::kernel]
fn gram(out: &mut [f32], x: &[f32], y: &[f32]) {
    record(out, 0, inner_product(x, x));
    record(&mut out, 1, inner_product(&x, y));
    record(out, 2, -1.0);
    record(out, 3, inner_product(out, out));
}

#[test]
fn helpers_read_and_write_the_kernels_slices() {
    on_every_device(|dev| {
        let mut out = Array::ones(dev, [4]);
        gram::launch(1, &mut out, &stored(dev, &[1.0, 2.0]), &stored(dev, &[3.0, 0.5]))?;
        assert_eq!(out.to_vec()?, [5.0, 4.0, 1.0, 43.0]);
        Ok(())
    });
}

#[ndexpr::function]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[ndexpr::function]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

#[ndexpr::kernel]
fn recursive(out: &mut [bool]) {
    out[0] = is_even(4);
}

#[ndexpr::kernel]
fn hoarding(out: &mut [bool]) {
    out[0] = [true; 40_000][thread_id()];
}

#[ndexpr::kernel]
fn hollow(out: &mut [bool]) {
    out[0] = [true; 0][thread_id()];
}

#[test]
fn what_no_gpu_can_run_is_refused_everywhere() {
    on_every_device(|dev| {
        let mut out = Array::zeros(dev, [1]);
        let refusals = [
            (recursive::launch(1, &mut out), "recursive: `is_even` comes to call itself"),
            (
                recursive::source(Target::Sycl).map(drop),
                "recursive: `is_even` comes to call itself",
            ),
            (hoarding::launch(1, &mut out), "hoarding: its arrays and structs take 40000 bytes"),
            (
                hollow::launch(1, &mut out),
                "hollow: devices have no empty arrays, such as [bool; 0]",
            ),
        ];
        for (outcome, message) in refusals {
            let error = outcome.unwrap_err();
            assert!(
                error.kind() == ErrorKind::Unsupported && error.to_string().starts_with(message),
                "{error}"
            );
        }
        Ok(())
    });
}

#[ndexpr::kernel]
fn sieve(counts: &mut [u32]) {
    let mut is_composite = [false; 30_000];
    let limit = 29_000 + thread_id();
    for n in 2..limit {
        if !is_composite[n] {
            counts[thread_id()] += 1;
            for multiple in (n * n..limit).step_by(n) {
                is_composite[multiple] = true;
            }
        }
    }
}

#[test]
fn a_thread_may_have_a_large_array() {
    on_every_device(|dev| {
        let mut counts = Array::zeros(dev, [300]);
        sieve::launch(300, &mut counts)?;
        let is_prime = |&n: &u32| (2..=n.isqrt()).all(|factor| n % factor != 0);
        let expected = [29_000, 29_299].map(|limit| (2..limit).filter(is_prime).count() as u32);
        assert_eq!(counts.take(0, stored(dev, &[0, -1])).to_vec()?, expected);
        Ok(())
    });
}

#[ndexpr::function]
fn prime(index: usize) -> u8 {
    PRIMES[index]
}

#[test]
#[should_panic = "prime: index 5 is out of range for array `PRIMES` of length 5"]
fn a_bad_index_panics_when_the_host_calls_a_helper() {
    prime(5);
}
