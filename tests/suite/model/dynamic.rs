//! An `Array` of any element type, driven by the model's names for operations.

use std::any::Any;

use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;
use ndexpr::{Integer, Logical, Numeric, Ordered};

use super::Number::{self, Float, Int};
use super::{Host, Op, Type};

/// An operand on the right of an operator.
pub enum Side<'a> {
    Borrowed(&'a Dynamic),
    Owned(Dynamic),
    Number(Number),
}

trait Modelled: Ordered {
    const TYPE: Type;
    fn from_number(number: Number) -> Self;
    fn to_number(self) -> Number;
    fn wrap(array: Array<Self>) -> Dynamic;
    /// The operations that only some types have.
    fn special(x: Array<Self>, op: Op, others: Vec<Side<'_>>) -> Dynamic;
}

macro_rules! dynamic {
    ($($Variant:ident $T:ty, $special:ident, $from:expr, $to:expr;)+) => {
        #[derive(Clone)]
        pub enum Dynamic {
            $($Variant(Array<$T>),)+
        }

        $(impl Modelled for $T {
            const TYPE: Type = Type::$Variant;

            fn from_number(number: Number) -> Self {
                $from(number)
            }

            fn to_number(self) -> Number {
                $to(self)
            }

            fn wrap(array: Array<Self>) -> Dynamic {
                Dynamic::$Variant(array)
            }

            fn special(x: Array<Self>, op: Op, others: Vec<Side<'_>>) -> Dynamic {
                $special(x, op, others)
            }
        })+

        impl Dynamic {
            pub fn upload(device: &Device, host: &Host) -> Self {
                match host.ty {
                    $(Type::$Variant => {
                        let data = host.numbers.iter().map(|&number| <$T>::from_number(number));
                        Self::$Variant(Array::from_vec(device, &host.shape, data.collect()).unwrap())
                    })+
                }
            }

            pub fn full(device: &Device, ty: Type, shape: &[usize], number: Number) -> Self {
                match ty {
                    $(Type::$Variant => Self::$Variant(Array::full(device, shape, <$T>::from_number(number))),)+
                }
            }

            pub fn tree(&self) -> String {
                match self {
                    $(Self::$Variant(array) => array.tree(),)+
                }
            }

            pub fn to_host(&self) -> Host {
                match self {
                    $(Self::$Variant(array) => to_host(array),)+
                }
            }

            /// `op` of `self` and `others`. For a `select`, the mask is the first of `others`.
            pub fn apply(self, op: Op, others: Vec<Side<'_>>) -> Self {
                match self {
                    $(Self::$Variant(array) => apply(array, op, others),)+
                }
            }

            /// Evaluates them all as one plan.
            pub fn eval_all<'a>(arrays: impl IntoIterator<Item = &'a Self>) {
                let arrays = arrays.into_iter().map(|array| match array {
                    $(Self::$Variant(array) => array as &dyn ndexpr::Arrays,)+
                });
                eval(arrays.collect::<Vec<_>>()).unwrap();
            }

            fn typed<T: Element>(&self) -> &Array<T> {
                let any: &dyn Any = match self {
                    $(Self::$Variant(array) => array,)+
                };
                any.downcast_ref().unwrap()
            }
        }

        fn cast<T: Element>(x: &Array<T>, to: Type) -> Dynamic {
            match to {
                $(Type::$Variant => Dynamic::$Variant(x.cast()),)+
            }
        }
    };
}

fn int<T: TryFrom<i128, Error: std::fmt::Debug>>(number: Number) -> T {
    number.int().try_into().unwrap()
}

fn of_int(element: impl Into<i128>) -> Number {
    Int(element.into())
}

fn of_float(element: impl Into<f64>) -> Number {
    Float(element.into())
}

dynamic! {
    Bool bool, logical, |n: Number| n.int() != 0, of_int;
    I8 i8, integer, int, of_int;
    I16 i16, integer, int, of_int;
    I32 i32, integer, int, of_int;
    I64 i64, integer, int, of_int;
    U8 u8, integer, int, of_int;
    U16 u16, integer, int, of_int;
    U32 u32, integer, int, of_int;
    U64 u64, integer, int, of_int;
    F16 f16, real, |n: Number| f16::from_f32(n.float() as f32), of_float;
    Bf16 bf16, real, |n: Number| bf16::from_f32(n.float() as f32), of_float;
    F32 f32, real, |n: Number| n.float() as f32, of_float;
    F64 f64, real, Number::float, of_float;
}

fn to_host<T: Modelled>(array: &Array<T>) -> Host {
    let numbers = array.to_vec().unwrap().into_iter().map(T::to_number).collect();
    Host { ty: T::TYPE, shape: array.shape().to_vec(), numbers }
}

/// The next operand, as an array that is a temporary if the operand was owned.
fn next<T: Modelled, U: Element>(others: &mut Vec<Side<'_>>, beside: &Array<U>) -> Array<T> {
    match others.remove(0) {
        Side::Borrowed(array) => array.typed().clone(),
        Side::Owned(array) => array.typed().clone(),
        Side::Number(number) => Array::scalar(beside.device(), T::from_number(number)),
    }
}

/// Passes a number on as a number.
macro_rules! operator {
    ($x:ident $operator:tt $others:ident) => {
        match $others[0] {
            Side::Number(number) => $x $operator T::from_number(number),
            _ => {
                let other = next::<T, T>(&mut $others, &$x);
                $x $operator other
            }
        }
    };
}

fn apply<T: Modelled>(x: Array<T>, op: Op, mut others: Vec<Side<'_>>) -> Dynamic {
    let mut other = || next::<T, T>(&mut others, &x);
    match op {
        Op::Cast(to) => cast(&x, to),
        Op::Named("equal") => Dynamic::Bool(x.equal(other())),
        Op::Named("not_equal") => Dynamic::Bool(x.not_equal(other())),
        Op::Named("less") => Dynamic::Bool(x.less(other())),
        Op::Named("less_equal") => Dynamic::Bool(x.less_equal(other())),
        Op::Named("greater") => Dynamic::Bool(x.greater(other())),
        Op::Named("greater_equal") => Dynamic::Bool(x.greater_equal(other())),
        Op::Named("maximum") => T::wrap(x.maximum(other())),
        Op::Named("minimum") => T::wrap(x.minimum(other())),
        Op::Named("clamp") => T::wrap(x.clamp(other(), other())),
        Op::Named("select") => {
            let (mask, if_false) =
                (next::<bool, T>(&mut others, &x), next::<T, T>(&mut others, &x));
            T::wrap(mask.select(x, if_false))
        }
        _ => T::special(x, op, others),
    }
}

fn logical<T: Modelled + Logical>(x: Array<T>, op: Op, mut others: Vec<Side<'_>>) -> Dynamic {
    T::wrap(match op {
        Op::Named("and") => operator!(x & others),
        Op::Named("or") => operator!(x | others),
        Op::Named("xor") => operator!(x ^ others),
        Op::Named("not") => !x,
        _ => panic!("{:?} has no {op:?}", T::TYPE),
    })
}

fn numeric<T: Modelled + Numeric>(x: Array<T>, op: Op, mut others: Vec<Side<'_>>) -> Dynamic {
    T::wrap(match op {
        Op::Powi(exponent) => x.powi(exponent),
        Op::Named("add") => operator!(x + others),
        Op::Named("sub") => operator!(x - others),
        Op::Named("mul") => operator!(x * others),
        Op::Named("div") => operator!(x / others),
        Op::Named("rem") => operator!(x % others),
        Op::Named("neg") => -x,
        Op::Named("abs") => x.abs(),
        Op::Named("signum") => x.signum(),
        Op::Named("rem_euclid") => x.rem_euclid(next::<T, T>(&mut others, &x)),
        Op::Named("div_euclid") => x.div_euclid(next::<T, T>(&mut others, &x)),
        Op::Named("mul_add") => {
            x.mul_add(next::<T, T>(&mut others, &x), next::<T, T>(&mut others, &x))
        }
        _ => panic!("{:?} has no {op:?}", T::TYPE),
    })
}

fn integer<T: Modelled + Integer>(x: Array<T>, op: Op, mut others: Vec<Side<'_>>) -> Dynamic {
    match op {
        Op::Named("shl") => T::wrap(operator!(x << others)),
        Op::Named("shr") => T::wrap(operator!(x >> others)),
        Op::Named("and" | "or" | "xor" | "not") => logical(x, op, others),
        _ => numeric(x, op, others),
    }
}

fn real<T: Modelled + Real>(x: Array<T>, op: Op, mut others: Vec<Side<'_>>) -> Dynamic {
    macro_rules! by_name {
        ($($unary:ident)+; $($binary:ident)+) => {
            match op {
                $(Op::Named(stringify!($unary)) => T::wrap(x.$unary()),)+
                $(Op::Named(stringify!($binary)) => T::wrap(x.$binary(next::<T, T>(&mut others, &x))),)+
                Op::Named("is_nan") => Dynamic::Bool(x.is_nan()),
                Op::Named("is_infinite") => Dynamic::Bool(x.is_infinite()),
                Op::Named("is_finite") => Dynamic::Bool(x.is_finite()),
                _ => numeric(x, op, others),
            }
        };
    }
    by_name!(sqrt cbrt recip exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh
        tanh asinh acosh atanh erf erfc ln_gamma sigmoid rsqrt floor ceil round round_ties_even trunc;
        powf atan2 hypot)
}
