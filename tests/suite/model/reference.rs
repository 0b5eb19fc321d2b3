//! What each operation means, one element at a time, in `i128` and `f64`.

use ndexpr::half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

/// An element of any type, exactly. A `bool` is 0 or 1.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i128),
    Float(f64),
}
use Number::{Float, Int};

impl Type {
    pub const ALL: [Self; 13] = {
        use Type::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64]
    };

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 => 64,
        }
    }

    pub fn min(self) -> i128 {
        let is_signed = matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64);
        if is_signed { -(1 << (self.bits() - 1)) } else { 0 }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits()) - 1
    }

    pub fn wrap(self, int: i128) -> Number {
        Int(int.wrapping_sub(self.min()).rem_euclid(1 << self.bits()) + self.min())
    }

    pub fn cast(self, number: Number) -> Number {
        let (single, double) = match number {
            Int(int) => (int as f32, int as f64),
            Float(float) => (float as f32, float),
        };
        match (self, number) {
            (Self::Bool, _) => Int((double != 0.0).into()),
            (Self::F16, _) => Float(f16::from_f32(number.rounded(11, -24) as f32).into()),
            (Self::Bf16, _) => Float(bf16::from_f32(number.rounded(8, -133) as f32).into()),
            (Self::F32, _) => Float(single.into()),
            (Self::F64, _) => Float(double),
            (_, Int(int)) => self.wrap(int),
            (_, Float(float)) => Int((float as i128).clamp(self.min(), self.max())),
        }
    }

    /// A float's index in the order of all floats of this type.
    pub fn rank_of(self, number: Number) -> i128 {
        let size = number.float().abs();
        let rank = match self {
            Self::F16 => f16::from_f32(size as f32).to_bits().into(),
            Self::Bf16 => bf16::from_f32(size as f32).to_bits().into(),
            Self::F32 => (size as f32).to_bits().into(),
            _ => i128::from(size.to_bits()),
        };
        if number.float() < 0.0 { -rank } else { rank }
    }
}

impl Number {
    pub fn int(self) -> i128 {
        let Int(int) = self else { panic!("{self:?} is a float") };
        int
    }

    pub fn float(self) -> f64 {
        let Float(float) = self else { panic!("{self:?} is an integer") };
        float
    }

    /// The nearest number with so many binary digits, of which the last is worth at least `2^least`.
    fn rounded(self, digits: i32, least: i32) -> f64 {
        match self {
            Int(int) => {
                let length = (u128::BITS - int.unsigned_abs().leading_zeros()) as i32;
                let unit = 1 << (length - digits).max(0);
                let (whole, rest) = (int.div_euclid(unit), int.rem_euclid(unit));
                let is_up = 2 * rest > unit || 2 * rest == unit && whole % 2 != 0;
                ((whole + i128::from(is_up)) * unit) as f64
            }
            Float(float) => {
                let index = (libm::frexp(float).1 - digits).max(least);
                libm::ldexp(libm::ldexp(float, -index).round_ties_even(), index)
            }
        }
    }

    pub fn is_same(self, other: Self) -> bool {
        match (self, other) {
            (Float(a), Float(b)) => a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
            _ => self.int() == other.int(),
        }
    }
}

/// An operation, by its name in the library.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Named(&'static str),
    Powi(i32),
    Cast(Type),
}

const COMPARISONS: &str = "equal not_equal less less_equal greater greater_equal";
const FUNCTIONS: &str = "cbrt exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh \
    cosh tanh asinh acosh atanh erf erfc ln_gamma sigmoid powf atan2 hypot";
const UNARY: &str = "neg abs signum not sqrt rsqrt recip floor ceil round round_ties_even trunc \
    is_nan is_infinite is_finite";

fn has(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

impl Op {
    /// Those that give the same bits on every device. A `select` has the type of its branches.
    pub fn exact_for(ty: Type) -> Vec<Self> {
        let mut names = vec![COMPARISONS, "maximum minimum clamp select"];
        let mut powers = Vec::new();
        if ty != Type::Bool {
            names.push("add sub mul div rem neg mul_add abs signum rem_euclid div_euclid");
            powers.extend([0, 2, if ty.is_float() { 3 } else { 7 }]);
        }
        if ty.is_float() {
            names.push("sqrt rsqrt recip floor ceil round round_ties_even trunc");
            names.push("is_nan is_infinite is_finite");
            powers.extend([-2, 4]);
        } else {
            names.push(if ty == Type::Bool { "and or xor not" } else { "and or xor not shl shr" });
        }
        let named = names.into_iter().flat_map(|names| names.split(' ')).map(Self::Named);
        named.chain(powers.into_iter().map(Self::Powi)).chain(Type::ALL.map(Self::Cast)).collect()
    }

    /// Those that are only within some ULPs.
    pub fn functions() -> Vec<Self> {
        FUNCTIONS.split(' ').map(Self::Named).collect()
    }

    pub fn arity(self) -> usize {
        match self {
            Self::Named("mul_add" | "clamp" | "select") => 3,
            Self::Named("powf" | "atan2" | "hypot") => 2,
            Self::Named(name) if !has(UNARY, name) && !has(FUNCTIONS, name) => 2,
            _ => 1,
        }
    }

    fn result_type(self, ty: Type) -> Type {
        match self {
            Self::Cast(to) => to,
            Self::Named(name) if has(COMPARISONS, name) || name.starts_with("is_") => Type::Bool,
            _ => ty,
        }
    }

    /// `ty` is the type of the last operand. A function's result is correctly rounded.
    fn of(self, ty: Type, operands: &[Number]) -> Number {
        let Self::Named(name) = self else { return self.of_unnamed(ty, operands[0]) };
        match (name, operands) {
            ("select", &[mask, a, b]) => [b, a][mask.int() as usize],
            ("clamp", &[x, low, high]) => {
                Self::Named("minimum").of(ty, &[Self::Named("maximum").of(ty, &[x, low]), high])
            }
            (_, &[Int(a), Int(b)]) if has(COMPARISONS, name) => Int(compare(name, a, b).into()),
            (_, &[Float(a), Float(b)]) if has(COMPARISONS, name) => Int(compare(name, a, b).into()),
            ("is_nan", &[Float(a)]) => Int(a.is_nan().into()),
            ("is_infinite", &[Float(a)]) => Int(a.is_infinite().into()),
            ("round_ties_even", &[Float(a)]) => Float(a.round_ties_even()),
            ("is_finite", &[Float(a)]) => Int(a.is_finite().into()),
            _ => {
                let operands = [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)]);
                match ty {
                    _ if has(FUNCTIONS, name) => {
                        ty.cast(Float(function(name, operands.map(Number::float))))
                    }
                    Type::F64 => Float(of_floats(name, operands.map(Number::float))),
                    Type::F32 | Type::F16 | Type::Bf16 => {
                        ty.cast(Float(of_floats(name, operands.map(|x| x.float() as f32)).into()))
                    }
                    _ => ty.wrap(of_integers(name, ty.bits(), operands.map(Number::int))),
                }
            }
        }
    }

    fn of_unnamed(self, ty: Type, operand: Number) -> Number {
        match (self, operand) {
            (Self::Cast(to), _) => to.cast(operand),
            (Self::Powi(n), Int(int)) => ty.wrap(int.wrapping_pow(n.try_into().unwrap())),
            (Self::Powi(n), Float(float)) if ty == Type::F64 => Float(small_power(float, n)),
            (Self::Powi(n), Float(float)) => ty.cast(Float(small_power(float as f32, n).into())),
            (Self::Named(_), _) => unreachable!(),
        }
    }
}

/// A negative power is one of the inverse.
fn small_power<T: num_traits::Float>(x: T, exponent: i32) -> T {
    let base = if exponent < 0 { x.recip() } else { x };
    num_traits::pow(base, exponent.unsigned_abs() as usize)
}

fn compare<T: PartialOrd>(name: &str, a: T, b: T) -> bool {
    match name {
        "equal" => a == b,
        "not_equal" => a != b,
        "less" => a < b,
        "less_equal" => a <= b,
        "greater" => a > b,
        _ => a >= b,
    }
}

fn of_integers(name: &str, bits: u32, [a, b, c]: [i128; 3]) -> i128 {
    match name {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a.wrapping_mul(b),
        "div" => a.checked_div(b).unwrap_or(0),
        "rem" => a.checked_rem(b).unwrap_or(a),
        "div_euclid" => a.checked_div_euclid(b).unwrap_or(0),
        "rem_euclid" => a.checked_rem_euclid(b).unwrap_or(a),
        "neg" => -a,
        "mul_add" => a.wrapping_mul(b).wrapping_add(c),
        "abs" => a.abs(),
        "signum" => a.signum(),
        "maximum" => a.max(b),
        "minimum" => a.min(b),
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "not" => !a,
        "shl" => a << b.rem_euclid(bits.into()),
        "shr" => a >> b.rem_euclid(bits.into()),
        _ => panic!("integers have no {name}"),
    }
}

fn of_floats<T: num_traits::Float + num_traits::float::TotalOrder>(
    name: &str,
    [a, b, c]: [T; 3],
) -> T {
    match name {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "div" => a / b,
        "rem" => a % b,
        "rem_euclid" if a % b < T::zero() => a % b + b.abs(),
        "rem_euclid" => a % b,
        "div_euclid" => euclidean_quotient(a, b),
        "rsqrt" => a.sqrt().recip(),
        "neg" => -a,
        "mul_add" => a.mul_add(b, c),
        "abs" => a.abs(),
        "signum" => a.signum(),
        "maximum" | "minimum" if a.is_nan() || b.is_nan() => T::nan(),
        "maximum" => std::cmp::max_by(a, b, T::total_cmp),
        "minimum" => std::cmp::min_by(a, b, T::total_cmp),
        "sqrt" => a.sqrt(),
        "recip" => a.recip(),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        "round" => a.round(),
        "trunc" => a.trunc(),
        _ => panic!("floats have no {name}"),
    }
}

/// `std`'s, except that a quotient which rounded up to an integer is taken back down.
fn euclidean_quotient<T: num_traits::Float>(a: T, b: T) -> T {
    let (zero, one, truncated) = (T::zero(), T::one(), (a / b).trunc());
    let left_over = (-truncated).mul_add(b, a);
    let is_negative = if truncated == zero { a < zero } else { left_over < zero };
    if is_negative { truncated - one.copysign(b) } else { truncated }
}

/// `pxfm` rounds correctly, which `std` does not promise. Special values are `std`'s.
fn function(name: &str, [a, b, _]: [f64; 3]) -> f64 {
    let (rounded, standard) = match name {
        "cbrt" => (pxfm::f_cbrt(a), a.cbrt()),
        "exp" => (pxfm::f_exp(a), a.exp()),
        "exp2" => (pxfm::f_exp2(a), a.exp2()),
        "exp_m1" => (pxfm::f_expm1(a), a.exp_m1()),
        "ln" => (pxfm::f_log(a), a.ln()),
        "log2" => (pxfm::f_log2(a), a.log2()),
        "log10" => (pxfm::f_log10(a), a.log10()),
        "ln_1p" => (pxfm::f_log1p(a), a.ln_1p()),
        "sin" => (pxfm::f_sin(a), a.sin()),
        "cos" => (pxfm::f_cos(a), a.cos()),
        "tan" => (pxfm::f_tan(a), a.tan()),
        "asin" => (pxfm::f_asin(a), a.asin()),
        "acos" => (pxfm::f_acos(a), a.acos()),
        "atan" => (pxfm::f_atan(a), a.atan()),
        "sinh" => (pxfm::f_sinh(a), a.sinh()),
        "cosh" => (pxfm::f_cosh(a), a.cosh()),
        "tanh" => (pxfm::f_tanh(a), a.tanh()),
        "powf" => (pxfm::f_pow(a, b), a.powf(b)),
        "atan2" => (pxfm::f_atan2(a, b), a.atan2(b)),
        "hypot" => (pxfm::f_hypot(a, b), a.hypot(b)),
        "atanh" => (pxfm::f_atanh(a), a.atanh()),
        // `std` overflows early in the first two, and lacks the rest.
        "asinh" => return pxfm::f_asinh(a),
        "acosh" => return pxfm::f_acosh(a),
        "erf" => return pxfm::f_erf(a),
        "erfc" => return pxfm::f_erfc(a),
        // `pxfm` gives NaN far out in these two. Below -40, `1 + e^x` is 1.
        "ln_gamma" if a.abs() > 1e300 => return libm::lgamma(a),
        "ln_gamma" => return pxfm::f_lgamma(a),
        "sigmoid" if a < -40.0 => return pxfm::f_exp(a),
        "sigmoid" => return pxfm::f_logistic(a),
        _ => panic!("there is no function {name}"),
    };
    if standard.is_normal() { rounded } else { standard }
}

/// A row-major array on the host.
#[derive(Clone, Debug)]
pub struct Host {
    pub ty: Type,
    pub shape: Vec<usize>,
    pub numbers: Vec<Number>,
}

impl Host {
    pub fn vector(ty: Type, numbers: Vec<Number>) -> Self {
        Self { ty, shape: vec![numbers.len()], numbers }
    }

    pub fn apply(op: Op, operands: &[&Self]) -> Self {
        let ty = operands[operands.len() - 1].ty;
        let rank = operands.iter().map(|operand| operand.shape.len()).max().unwrap();
        let length = |back: usize| {
            let mut lengths =
                operands.iter().filter_map(|operand| operand.shape.iter().nth_back(back));
            lengths.find(|&&length| length != 1).map_or(1, |&length| length)
        };
        let shape: Vec<_> = (0..rank).rev().map(length).collect();
        let at = |position| {
            let numbers: Vec<_> =
                operands.iter().map(|operand| operand.at(&shape, position)).collect();
            op.of(ty, &numbers)
        };
        let numbers = (0..shape.iter().product()).map(at).collect();
        Self { ty: op.result_type(ty), shape, numbers }
    }

    /// The element that lands at `position` when broadcast to `shape`.
    fn at(&self, shape: &[usize], mut position: usize) -> Number {
        let (mut index, mut stride) = (0, 1);
        for (own, whole) in self.shape.iter().rev().zip(shape.iter().rev()) {
            index += position % whole % own * stride;
            (position, stride) = (position / whole, stride * own);
        }
        self.numbers[index]
    }
}
