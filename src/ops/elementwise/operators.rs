//! Rust's operators on arrays.

use std::ops;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::array::{Array, Integer, IntoArgument, Logical, Numeric, Operand, Ordered};
use crate::error::Call;
use crate::ir::Op;

/// `array ∘ operand`, `array ∘= operand` and, for each listed pair of types, `number ∘ array`.
macro_rules! binary {
    ($op:ident: $Trait:ident $method:ident, $Assign:ident $assign:ident, [$($bounds:tt)+], $numbers:ident) => {
        binary!(@left $op $Trait $method [$($bounds)+] Array<T>);
        binary!(@left $op $Trait $method [$($bounds)+] &Array<T>);
        $numbers!($op $Trait $method);

        /// Lazy. The operand must broadcast to this array's shape. After a mistake,
        /// [`before_mistake`](Array::before_mistake) gives the old value.
        impl<T: $($bounds)+, R: Operand<T>> ops::$Assign<R> for Array<T> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                self.untyped.update(Call::to(stringify!($assign)), Op::$op, T::DTYPE, other.into_argument());
            }
        }
    };
    (@left $op:ident $Trait:ident $method:ident [$($bounds:tt)+] $Left:ty) => {
        impl<T: $($bounds)+, R: Operand<T>> ops::$Trait<R> for $Left {
            type Output = Array<T>;

            #[track_caller]
            fn $method(self, other: R) -> Array<T> {
                Array::apply(Op::$op, [self.into_argument(), other.into_argument()])
            }
        }
    };
}

macro_rules! number_on_the_left {
    ($op:ident $Trait:ident $method:ident: $($Number:ty => $T:ty),+) => {$(
        number_on_the_left!(@right $op $Trait $method $Number, $T, Array<$T>);
        number_on_the_left!(@right $op $Trait $method $Number, $T, &Array<$T>);
    )+};
    (@right $op:ident $Trait:ident $method:ident $Number:ty, $T:ty, $Right:ty) => {
        impl ops::$Trait<$Right> for $Number {
            type Output = Array<$T>;

            #[track_caller]
            #[inline]
            fn $method(self, array: $Right) -> Array<$T> {
                Array::apply(Op::$op, [IntoArgument::<$T>::into_argument(self), array.into_argument()])
            }
        }
    };
}

macro_rules! integers {
    ($($operator:ident)+) => {
        number_on_the_left!($($operator)+:
            i8 => i8, i16 => i16, i32 => i32, i64 => i64, u8 => u8, u16 => u16, u32 => u32, u64 => u64);
    };
}

macro_rules! integers_and_bool {
    ($($operator:ident)+) => {
        integers!($($operator)+);
        number_on_the_left!($($operator)+: bool => bool);
    };
}

// Each float array accepts only one of `f32` and `f64`, so that the type in `2.0 * x` is inferred.
macro_rules! integers_and_floats {
    ($($operator:ident)+) => {
        integers!($($operator)+);
        number_on_the_left!($($operator)+:
            f32 => f32, f64 => f64, f64 => f16, f64 => bf16, f16 => f16, bf16 => bf16);
    };
}

macro_rules! all_numbers {
    ($($operator:ident)+) => {
        integers_and_floats!($($operator)+);
        number_on_the_left!($($operator)+:
            f64 => Complex32, f64 => Complex64, Complex32 => Complex32, Complex64 => Complex64);
    };
}

binary!(Add: Add add, AddAssign add_assign, [Numeric], all_numbers);
binary!(Sub: Sub sub, SubAssign sub_assign, [Numeric], all_numbers);
binary!(Mul: Mul mul, MulAssign mul_assign, [Numeric], all_numbers);
binary!(Div: Div div, DivAssign div_assign, [Numeric], all_numbers);
binary!(Rem: Rem rem, RemAssign rem_assign, [Numeric + Ordered], integers_and_floats);
binary!(And: BitAnd bitand, BitAndAssign bitand_assign, [Logical], integers_and_bool);
binary!(Or: BitOr bitor, BitOrAssign bitor_assign, [Logical], integers_and_bool);
binary!(Xor: BitXor bitxor, BitXorAssign bitxor_assign, [Logical], integers_and_bool);
binary!(Shl: Shl shl, ShlAssign shl_assign, [Integer], integers);
binary!(Shr: Shr shr, ShrAssign shr_assign, [Integer], integers);

macro_rules! unary {
    ($Trait:ident $method:ident, $bound:ident, $($Operand:ty),+) => {$(
        impl<T: $bound> ops::$Trait for $Operand {
            type Output = Array<T>;

            #[track_caller]
            fn $method(self) -> Array<T> {
                Array::apply(Op::$Trait, [self.into_argument()])
            }
        }
    )+};
}

unary!(Neg neg, Numeric, Array<T>, &Array<T>);
unary!(Not not, Logical, Array<T>, &Array<T>);
