//! Numbers that record what the planner does with them, so that a plan can serve other sizes.
//!
//! The planner computes with [`Int`] and [`Real`] as it would with plain numbers. When one depends on
//! a *symbol*, such as the offset of a slice, the operation also goes on a tape. A comparison goes
//! there as a *guard*, with its outcome. If every guard has the same outcome for other values of the
//! symbols, the planner would take the same path, so running the tape gives the very same plan.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::iter::{Product, Sum};
use std::ops;

use foldhash::HashMap;

use crate::ir::gcd;

thread_local! {
    /// Operators have no other way to reach the tape. It is empty except within [`Tape::record`].
    static RECORDER: RefCell<Recorder> = RefCell::default();
}

/// An integer whose arithmetic wraps at 128 bits.
#[derive(Clone, Copy)]
pub struct Int(Number);

/// An `f64`, for the cost model.
#[derive(Clone, Copy)]
pub struct Real(Number);

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Number {
    bits: i128,
    /// `CONSTANT` unless it depends on a symbol.
    register: Register,
}

type Register = u32;
const CONSTANT: Register = Register::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    Gcd,
    Less,
    Equal,
    ToReal,
    RealAdd,
    RealSub,
    RealMul,
    RealDiv,
    RealMin,
    RealMax,
    RealLess,
    ToInt,
}

/// Where a register's value comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Constant(i128),
    Symbol(usize),
    Computed(Op, Register, Register),
}

#[derive(Default)]
struct Recorder {
    /// The source of each register, and its value.
    registers: Vec<(Source, i128)>,
    known: HashMap<Source, Register>,
}

/// What is left of a recording: its guards, and the operations that they and the results need.
pub struct Tape {
    registers: Vec<(Source, i128)>,
    /// The new number of each register of the recording.
    renumbered: Vec<Register>,
}

impl Op {
    /// Defined for all operands, since a tape may run with any before a guard stops it.
    #[inline(always)]
    fn apply(self, a: i128, b: i128) -> i128 {
        let (x, y) = (f64::from_bits(a as u64), f64::from_bits(b as u64));
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a.checked_div_euclid(b).unwrap_or(0),
            Self::Rem => a.checked_rem_euclid(b).unwrap_or(a),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Gcd => gcd(a.unsigned_abs(), b.unsigned_abs()) as i128,
            Self::Less => (a < b).into(),
            Self::Equal => (a == b).into(),
            Self::ToReal => bits_of(i64::try_from(a).map_or_else(|_| a as f64, |a| a as f64)),
            Self::RealAdd => bits_of(x + y),
            Self::RealSub => bits_of(x - y),
            Self::RealMul => bits_of(x * y),
            Self::RealDiv => bits_of(x / y),
            Self::RealMin => bits_of(x.min(y)),
            Self::RealMax => bits_of(x.max(y)),
            Self::RealLess => (x < y).into(),
            Self::ToInt => (x as i64).into(),
        }
    }

    fn is_guard(self) -> bool {
        matches!(self, Self::Less | Self::Equal | Self::RealLess)
    }

    #[inline(always)]
    fn of(self, a: Number, b: Number) -> Number {
        let bits = self.apply(a.bits, b.bits);
        let is_constant = a.register == CONSTANT && b.register == CONSTANT;
        Number { bits, register: if is_constant { CONSTANT } else { self.record(a, b, bits) } }
    }

    #[inline(never)]
    fn record(self, a: Number, b: Number, bits: i128) -> Register {
        let is = |number: Number, value| number.register == CONSTANT && { number.bits } == value;
        match self {
            Self::Mul if is(a, 0) || is(b, 0) => CONSTANT,
            Self::Sub | Self::Less | Self::Equal if a.register == b.register => CONSTANT,
            Self::Add | Self::Sub if is(b, 0) => a.register,
            Self::Mul | Self::Div if is(b, 1) => a.register,
            Self::Add if is(a, 0) => b.register,
            Self::Mul if is(a, 1) => b.register,
            _ => RECORDER.with_borrow_mut(|recorder| {
                let [a, b] = [a, b].map(|own| match own.register {
                    CONSTANT => recorder.add(Source::Constant(own.bits), own.bits),
                    register => register,
                });
                recorder.add(Source::Computed(self, a, b), bits)
            }),
        }
    }

    #[inline(always)]
    fn holds(self, a: Number, b: Number) -> bool {
        self.of(a, b).bits != 0
    }
}

fn bits_of(real: f64) -> i128 {
    real.to_bits().into()
}

impl Recorder {
    fn add(&mut self, source: Source, bits: i128) -> Register {
        *self.known.entry(source).or_insert_with(|| {
            self.registers.push((source, bits));
            self.registers.len() as Register - 1
        })
    }
}

impl Tape {
    /// Runs `work` on `sizes`, of which those that `is_symbol` accepts may change later. `results`
    /// lists the numbers in what `work` returns.
    pub fn record<R>(
        sizes: &[i128],
        is_symbol: impl Fn(usize) -> bool,
        work: impl FnOnce(&[Int]) -> R,
        results: impl FnOnce(&R) -> Vec<Int>,
    ) -> (R, Self) {
        let mut recorder = Recorder::default();
        let sizes = Vec::from_iter(sizes.iter().enumerate().map(|(index, &bits)| {
            let register =
                if is_symbol(index) { recorder.add(Source::Symbol(index), bits) } else { CONSTANT };
            Int(Number { bits, register })
        }));
        RECORDER.set(recorder);
        let outcome = work(&sizes);
        let all = RECORDER.take().registers;

        let is_guard =
            |(source, _): &_| matches!(source, &Source::Computed(op, ..) if op.is_guard());
        let mut is_live = Vec::from_iter(all.iter().map(is_guard));
        let results = results(&outcome).into_iter().map(|Int(result)| result.register);
        results.filter(|&own| own != CONSTANT).for_each(|own| is_live[own as usize] = true);
        for (register, &(source, _)) in all.iter().enumerate().rev() {
            if let (Source::Computed(_, a, b), true) = (source, is_live[register]) {
                (is_live[a as usize], is_live[b as usize]) = (true, true);
            }
        }
        let mut tape = Self { registers: Vec::new(), renumbered: Vec::new() };
        for ((mut source, bits), is_live) in all.into_iter().zip(is_live) {
            if let Source::Computed(_, a, b) = &mut source {
                (*a, *b) = (tape.renumbered[*a as usize], tape.renumbered[*b as usize]);
            }
            tape.renumbered.push(tape.registers.len() as Register);
            tape.registers.extend(is_live.then_some((source, bits)));
        }
        (outcome, tape)
    }

    /// The value of each result for other `sizes`, unless some guard has another outcome for them.
    pub fn run(&self, sizes: &[i128]) -> Option<impl Fn(Int) -> i128> {
        let mut values = Vec::with_capacity(self.registers.len());
        for &(source, recorded) in &self.registers {
            let value = match source {
                Source::Constant(value) => value,
                Source::Symbol(index) => sizes[index],
                Source::Computed(op, a, b) => {
                    let value = op.apply(values[a as usize], values[b as usize]);
                    (!op.is_guard() || value == recorded).then_some(value)?
                }
            };
            values.push(value);
        }
        Some(move |Int(number): Int| match number.register {
            CONSTANT => number.bits,
            register => values[self.renumbered[register as usize] as usize],
        })
    }
}

impl Int {
    pub const ZERO: Self = Self(Number { bits: 0, register: CONSTANT });

    /// Its value, which a guard then fixes.
    pub fn fixed(self) -> i128 {
        Op::Equal.of(self.0, Self::from(self.0.bits).0);
        self.0.bits
    }

    pub fn abs(self) -> Self {
        self.max(-self)
    }

    pub fn gcd(self, other: Self) -> Self {
        Self(Op::Gcd.of(self.0, other.0))
    }

    pub fn real(self) -> Real {
        Real(Op::ToReal.of(self.0, self.0))
    }
}

impl Real {
    pub const ZERO: Self = Self(Number { bits: 0, register: CONSTANT });

    /// Rounds toward zero.
    pub fn int(self) -> Int {
        Int(Op::ToInt.of(self.0, self.0))
    }
}

macro_rules! integers {
    ($($T:ty),+) => {$(
        impl From<$T> for Int {
            #[inline(always)]
            fn from(value: $T) -> Self {
                Self(Number { bits: value as i128, register: CONSTANT })
            }
        }
    )+};
}
integers!(i32, i128, isize, usize);

impl From<f64> for Real {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(Number { bits: bits_of(value), register: CONSTANT })
    }
}

impl From<Int> for Real {
    #[inline(always)]
    fn from(value: Int) -> Self {
        value.real()
    }
}

/// The arithmetic and the order of one of the two types. Any right operand that converts will do.
macro_rules! number {
    ($T:ident: $less:ident $min:ident $max:ident; $($Trait:ident $method:ident $op:ident),+) => {
        $(impl<Other: Into<$T>> ops::$Trait<Other> for $T {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Other) -> Self {
                Self(Op::$op.of(self.0, other.into().0))
            }
        })+

        impl<Other: Into<$T>> ops::AddAssign<Other> for $T {
            fn add_assign(&mut self, other: Other) {
                *self = *self + other;
            }
        }

        impl Sum for $T {
            fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
                terms.fold(Self::ZERO, |sum, term| sum + term)
            }
        }

        impl $T {
            #[inline(always)]
            pub fn min(self, other: impl Into<Self>) -> Self {
                Self(Op::$min.of(self.0, other.into().0))
            }

            #[inline(always)]
            pub fn max(self, other: impl Into<Self>) -> Self {
                Self(Op::$max.of(self.0, other.into().0))
            }
        }

        // Each comparison is one guard, so that it holds for as many sizes as it can.
        impl<Other: Into<$T> + Copy> PartialOrd<Other> for $T {
            fn partial_cmp(&self, other: &Other) -> Option<Ordering> {
                Some(self.gt(other).cmp(&self.lt(other)))
            }

            #[inline(always)]
            fn lt(&self, other: &Other) -> bool {
                Op::$less.holds(self.0, (*other).into().0)
            }

            #[inline(always)]
            fn gt(&self, other: &Other) -> bool {
                Op::$less.holds((*other).into().0, self.0)
            }

            #[inline(always)]
            fn le(&self, other: &Other) -> bool {
                !self.gt(other)
            }

            #[inline(always)]
            fn ge(&self, other: &Other) -> bool {
                !self.lt(other)
            }
        }

        impl<Other: Into<$T> + Copy> PartialEq<Other> for $T {
            #[inline(always)]
            fn eq(&self, other: &Other) -> bool {
                Op::Equal.holds(self.0, (*other).into().0)
            }
        }

        impl Eq for $T {}

        impl Ord for $T {
            fn cmp(&self, other: &Self) -> Ordering {
                self.gt(other).cmp(&self.lt(other))
            }
        }
    };
}
number!(Int: Less Min Max; Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem);
number!(Real: RealLess RealMin RealMax; Add add RealAdd, Sub sub RealSub, Mul mul RealMul, Div div RealDiv);

impl ops::Neg for Int {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl Product for Int {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(1.into(), |product, factor| product * factor)
    }
}

/// All are alike to a hash map, which must then compare them, and so leaves guards.
impl Hash for Int {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[test]
fn a_tape_gives_new_results_until_a_guard_fails() {
    let work = |sizes: &[Int]| {
        let unused = sizes[0] * sizes[0];
        [if sizes[0] < sizes[1] { sizes[0] * 3 + sizes[1] } else { unused }]
    };
    let ([result], tape) = Tape::record(&[2, 10], |index| index == 0, work, |own| own.to_vec());
    let results = [2, 9, 10].map(|size| tape.run(&[size, 10]).map(|value_of| value_of(result)));
    assert_eq!(results, [Some(16), Some(37), None]);
}
