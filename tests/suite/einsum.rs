//! `einsum`, beside a sum over every combination of its indices.

use std::collections::BTreeMap;

use fastrand::Rng;
use ndexpr::half::{bf16, f16};
use ndexpr::ndarray::{ArrayD, IxDyn, indices};
use ndexpr::num_complex::Complex;
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Numeric, einsum};

use crate::model::matrices::{assert_is, both, product, upload, whole_numbers};
use crate::support::{assert_fails, on_every_device, seeds, stored};

/// The subscripts are letters, with an explicit output.
fn by_definition(subscripts: &str, operands: &[ArrayD<i32>]) -> ArrayD<i32> {
    let (inputs, output) = subscripts.split_once("->").unwrap();
    let terms = || inputs.split(',').zip(operands);
    let mut lengths = BTreeMap::new();
    for (letter, &length) in terms().flat_map(|(term, own)| term.chars().zip(own.shape())) {
        let joint = lengths.entry(letter).or_insert(1);
        *joint = if length == 1 { *joint } else { length };
    }
    let axis = |letter| lengths.keys().position(|&own| own == letter).unwrap();
    let mut result = ArrayD::zeros(Vec::from_iter(output.chars().map(|own| lengths[&own])));
    for index in indices(IxDyn(&Vec::from_iter(lengths.values().copied()))) {
        let at = |term: &str, shape: &[usize]| {
            Vec::from_iter(term.chars().zip(shape).map(|(own, length)| index[axis(own)] % length))
        };
        let factors = terms().map(|(term, own)| own[&at(term, own.shape())[..]]);
        let place = at(output, result.shape());
        let sum: &mut i32 = &mut result[&place[..]];
        *sum = sum.wrapping_add(factors.fold(1, i32::wrapping_mul));
    }
    result
}

#[track_caller]
fn check_as<T: Numeric>(dev: &Device, written: &str, meant: &str, shapes: &[&[usize]]) {
    println!("{written} of {shapes:?}");
    let (arrays, hosts): (Vec<Array<T>>, Vec<_>) =
        shapes.iter().zip(1..).map(|(shape, seed)| both(dev, shape, seed)).unzip();
    assert_is(&einsum(written, &arrays), &by_definition(meant, &hosts));
}

#[test]
fn small_cases_of_each_kind() {
    let cases: [(&str, &[&[usize]]); 16] = [
        ("->", &[&[]]),
        ("ijk->kij", &[&[2, 3, 4]]),
        ("ii->", &[&[5, 5]]),
        ("iji->ji", &[&[4, 3, 4]]),
        ("i,j->ji", &[&[3], &[4]]),
        (",i->i", &[&[], &[4]]),
        ("ij,ji->", &[&[3, 4], &[4, 3]]),
        ("ij,kl->il", &[&[3, 4], &[5, 2]]),
        ("ij,jk->ki", &[&[9, 7], &[7, 8]]),
        ("iij,jkk->ik", &[&[9, 9, 7], &[7, 8, 8]]),
        ("bij,bjk->bik", &[&[1, 9, 7], &[3, 7, 8]]),
        ("ij,jk->ik", &[&[9, 1], &[7, 8]]),
        ("bqhd,bkhd->bhqk", &[&[2, 9, 3, 5], &[2, 7, 3, 5]]),
        ("aebf,dfce->abcd", &[&[3, 2, 4, 5], &[2, 5, 6, 2]]),
        ("ij,ij,ij->i", &[&[3, 4], &[3, 4], &[3, 4]]),
        ("ir,jr,kr->ijk", &[&[4, 3], &[5, 3], &[9, 3]]),
    ];
    on_every_device(|dev| {
        cases.iter().for_each(|(text, shapes)| check_as::<f32>(dev, text, text, shapes));
        Ok(())
    });
}

#[test]
fn subscripts_are_read_as_in_numpy() {
    let cases: [(&str, &str, &[&[usize]]); 10] = [
        ("", "->", &[&[]]),
        ("ji", "ji->ij", &[&[2, 3]]),
        ("aB", "aB->Ba", &[&[2, 3]]),
        ("ii", "ii->", &[&[3, 3]]),
        (" i j ,\tjk\n -> i k ", "ij,jk->ik", &[&[2, 3], &[3, 4]]),
        ("μν,νρ", "ij,jk->ik", &[&[2, 3], &[3, 4]]),
        ("...ij,...jk", "abij,bjk->abik", &[&[2, 1, 2, 3], &[5, 3, 4]]),
        ("i...j->j...", "iabj->jab", &[&[2, 3, 4, 5]]),
        ("j...,...i", "ja,ai->aij", &[&[2, 3], &[3, 4]]),
        ("...i->i", "i->i", &[&[3]]),
    ];
    for (written, meant, shapes) in cases {
        check_as::<i32>(&Device::cpu(), written, meant, shapes);
    }
}

#[test]
fn every_type_keeps_its_arithmetic() {
    fn of<T: Numeric>(dev: &Device) {
        check_as::<T>(dev, "ijl,kj->ki", "ijl,kj->ki", &[&[9, 5, 2], &[8, 5]]);
    }
    on_every_device(|dev| {
        [of::<u8>, of::<i64>, of::<f16>, of::<bf16>].iter().for_each(|test| test(dev));
        assert_eq!(einsum("i->", &[stored(dev, &[100_i8, 100])]).item()?, -56);
        let z = stored(dev, &[Complex::new(0.0_f32, 1.0), Complex::new(2.0, 0.0)]);
        assert_eq!(einsum("i,i", &[&z, &z]).item()?, Complex::new(3.0, 0.0));
        Ok(())
    });
}

#[test]
fn an_empty_sum_is_zero_whatever_multiplies_it() {
    on_every_device(|dev| {
        let (empty, infinite) = (Array::<f32>::ones(dev, [0]), stored(dev, &[f32::INFINITY; 2]));
        assert_eq!(einsum("i,j->j", &[&empty, &infinite]).to_vec()?, [0.0; 2]);
        assert_eq!(einsum("i,j", &[&empty, &infinite]).eval()?.shape(), [0, 2]);
        let bad = infinite.take(0, stored(dev, &[7]));
        let error = einsum("i,j->j", &[&empty, &bad]).eval().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfRange);
        Ok(())
    });
}

/// An operand with these letters, which is stored, transposed, reversed or pending.
fn random_operand(dev: &Device, random: &mut Rng, shape: &[usize]) -> (Array<i32>, ArrayD<i32>) {
    let host = whole_numbers(shape, random.u64(..));
    let plain = upload::<i32>(dev, &host);
    let array = match random.u8(..6) {
        0 => plain.t().eval().unwrap().t(),
        1 if !shape.is_empty() => plain.flip(0).eval().unwrap().flip(0),
        2 => (plain - 1).eval().unwrap() + 1,
        _ => plain,
    };
    (array, host)
}

#[test]
fn random_equations_agree_with_the_definition() {
    on_every_device(|dev| {
        for seed in seeds(dev, 12) {
            let mut random = Rng::with_seed(seed).fork();
            let mut room = 3000;
            let letters = Vec::from_iter(('a'..).take(random.usize(1..=7)).map(|letter| {
                let length = random.choice([1, 2, 2, 3, 5, 7, 33]).unwrap().min(room);
                room /= length;
                (letter, length)
            }));
            let count = random.choice([1, 2, 2, 2, 2, 3, 3, 4, 6, 11]).unwrap();
            let (mut terms, mut arrays, mut hosts) = (Vec::new(), Vec::new(), Vec::new());
            for _ in 0..count {
                let mut axes = letters.clone();
                random.shuffle(&mut axes);
                axes.truncate(random.usize(..=4));
                axes.iter_mut().filter(|_| random.u8(..12) == 0).for_each(|own| own.1 = 1);
                if let Some(&repeated) = axes.first().filter(|_| random.u8(..8) == 0) {
                    axes.push(repeated);
                }
                let (term, shape): (String, Vec<_>) = axes.into_iter().unzip();
                let (array, host) = random_operand(dev, &mut random, &shape);
                terms.push(term);
                arrays.push(array);
                hosts.push(host);
            }
            let is_used = |letter: &char| terms.concat().contains(*letter);
            let mut output = Vec::from_iter(letters.iter().map(|own| own.0).filter(is_used));
            output.retain(|_| random.bool());
            random.shuffle(&mut output);
            let subscripts = format!("{}->{}", terms.join(","), String::from_iter(output));
            println!("seed {seed}: {subscripts}, with {letters:?}");
            assert_is(&einsum(&subscripts, &arrays), &by_definition(&subscripts, &hosts));
        }
        Ok(())
    });
}

#[test]
fn a_ring_of_as_many_operands_as_are_allowed() {
    let letters = Vec::from_iter(('一'..).take(64));
    let term = |own: usize| String::from_iter([letters[own], letters[(own + 1) % 64]]);
    // Neighbours in the list are not neighbours in the ring.
    let order = || (0..64).map(|own| own * 27 % 64);
    let hosts = Vec::from_iter((0..64).map(|own| {
        ArrayD::from_shape_fn(vec![3, 3], |at| i32::from(at[0] == at[1] || at[0] == own % 9))
    }));
    let arrays = Vec::from_iter(order().map(|own| upload::<i32>(&Device::cpu(), &hosts[own])));
    let whole = hosts.into_iter().reduce(|left, right| product(&left, &right)).unwrap();
    let trace = einsum(&Vec::from_iter(order().map(term)).join(","), &arrays);
    assert_eq!(trace.item().unwrap(), whole.diag().sum());
}

#[test]
fn two_operands_may_have_more_axes_between_them_than_an_array() {
    let subscripts = "abcdefghijkl,lkjihgmnopqr->abcdefmnopqr";
    check_as::<i32>(&Device::cpu(), subscripts, subscripts, &[&[2; 12], &[2; 12]]);
}

#[test]
fn mistakes_are_named() {
    use ErrorKind::{InvalidArgument, Shape};
    let ones = |shape: &[usize]| Array::<f32>::ones(&Device::cpu(), shape);
    let many = Vec::from_iter(('一'..).take(144));
    let many = Vec::from_iter(many.chunks(16).map(String::from_iter)).join(",");
    let m: &[usize] = &[2, 3];
    let cases: [(&str, &[&[usize]], _, &str); 15] = [
        ("", &[], InvalidArgument, "there are no operands"),
        (
            "ij,jk",
            &[m],
            InvalidArgument,
            "the number of operands is 1, and the subscripts are for 2",
        ),
        ("i1", &[m], InvalidArgument, "'1' is not a letter, nor in a term's one `...`"),
        ("...i...", &[m], InvalidArgument, "'.' is not a letter, nor in a term's one `...`"),
        ("ij->i->j", &[m], InvalidArgument, "'-' is not a letter, nor in a term's one `...`"),
        ("ij->k", &[m], InvalidArgument, "no operand has the result's `k`"),
        ("ij->ii", &[m], InvalidArgument, "the result's `ii` repeats `i`"),
        ("i", &[m], Shape, "`i` does not name each axis of shape [2, 3]"),
        ("ijk...", &[m], Shape, "`ijk...` does not name each axis of shape [2, 3]"),
        ("ii", &[m], Shape, "`ii` repeats `i` on unequal axes of shape [2, 3]"),
        ("ij,jk", &[m, m], Shape, "`j` has length 2 in shape [2, 3], and 3 before that"),
        (
            "...,...",
            &[m, &[2]],
            Shape,
            "axis -1 of `...` has length 2 in shape [2], and 3 before that",
        ),
        ("...i->i", &[m], Shape, "the result's `i` has no `...` for the operands' further axes"),
        ("", &[m; 65], InvalidArgument, "there are 65 operands, and the limit is 64"),
        (
            &many,
            &[&[1_usize; 16][..]; 9],
            InvalidArgument,
            "there are 144 distinct subscripts, and the limit is 128",
        ),
    ];
    for (subscripts, shapes, kind, message) in cases {
        let arrays = Vec::from_iter(shapes.iter().map(|own| ones(own)));
        assert_fails(einsum(subscripts, &arrays).check(), kind, &format!("einsum: {message}"));
    }
    let carried = einsum("ij,jk", &[ones(m), ones(m).row(5)]).check().unwrap_err();
    assert!(carried.to_string().starts_with("row: "), "{carried}");
}
