//! The element-wise functions of the Array API standard, and a few more of NumPy's and SciPy's.

use num_complex::Complex;

use super::dispatch::wrong_type;
use super::operands::{as_inexact, holds, is_inexact};
use super::{DType, DynArray, DynNumber, DynOperand, result_type, rules};
use crate::array::{Array, ComplexPart, Untyped};
use crate::error::{Call, Result, error};
use crate::ir::Op;
use crate::with_element;

/// The types that a function takes, and the one that it computes in.
#[derive(Clone, Copy)]
enum Domain {
    Any,
    /// Any but `bool`.
    Numeric,
    /// Any that is not complex.
    Ordered,
    /// Integers and floats. A `bool` counts as an `i8`.
    Arithmetic,
    /// Integers. A `bool` counts as an `i8`.
    Integer,
    /// Integers and `bool`.
    Logical,
    /// Any, taken as `bool`.
    Truth,
    /// Any, of which an integer is taken as the float that holds it.
    Inexact,
    /// The same, if it is not complex.
    Real,
    /// Any, of which an integer is taken as an `f64`.
    Quotient,
}

impl Domain {
    fn working_type(self, dtype: DType) -> Option<DType> {
        let (is_bool, is_real) = (dtype == DType::Bool, !dtype.is_complex());
        match self {
            Self::Any => Some(dtype),
            Self::Numeric => (!is_bool).then_some(dtype),
            Self::Ordered => is_real.then_some(dtype),
            Self::Arithmetic | Self::Integer if is_bool => Some(DType::I8),
            Self::Arithmetic => is_real.then_some(dtype),
            Self::Integer | Self::Logical => (!is_inexact(dtype)).then_some(dtype),
            Self::Truth => Some(DType::Bool),
            Self::Inexact => Some(as_inexact(dtype)),
            Self::Real => is_real.then(|| as_inexact(dtype)),
            Self::Quotient => Some(if is_inexact(dtype) { dtype } else { DType::F64 }),
        }
    }
}

/// Each row has the function, its name, its number of operands, its domain, and the operation that it is for floats, if
/// it is one.
macro_rules! functions {
    ($($Function:ident $name:literal $arity:literal $domain:ident $($op:ident)?;)+) => {
        /// An element-wise function, with the rules of NumPy's function of that [`name`](Self::name).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Function {
            $(#[doc = concat!("`", $name, "`.")] $Function,)+
        }

        impl Function {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$Function),+];

            fn row(self) -> (&'static str, usize, Domain, Option<Op>) {
                match self {
                    $(Self::$Function => ($name, $arity, Domain::$domain, None$(.or(Some(Op::$op)))?),)+
                }
            }
        }
    };
}

functions! {
    Abs "abs" 1 Any Abs;
    Acos "acos" 1 Inexact Acos;
    Acosh "acosh" 1 Inexact Acosh;
    Add "add" 2 Any Add;
    Asin "asin" 1 Inexact Asin;
    Asinh "asinh" 1 Inexact Asinh;
    Atan "atan" 1 Inexact Atan;
    Atan2 "atan2" 2 Real Atan2;
    Atanh "atanh" 1 Inexact Atanh;
    BitwiseAnd "bitwise_and" 2 Logical And;
    BitwiseInvert "bitwise_invert" 1 Logical Not;
    BitwiseLeftShift "bitwise_left_shift" 2 Integer;
    BitwiseOr "bitwise_or" 2 Logical Or;
    BitwiseRightShift "bitwise_right_shift" 2 Integer;
    BitwiseXor "bitwise_xor" 2 Logical Xor;
    Cbrt "cbrt" 1 Real Cbrt;
    Ceil "ceil" 1 Ordered Ceil;
    Conj "conj" 1 Any;
    Copysign "copysign" 2 Real Copysign;
    Cos "cos" 1 Inexact Cos;
    Cosh "cosh" 1 Inexact Cosh;
    Divide "divide" 2 Quotient Div;
    Equal "equal" 2 Any Equal;
    Erf "erf" 1 Real Erf;
    Erfc "erfc" 1 Real Erfc;
    Exp "exp" 1 Inexact Exp;
    Exp2 "exp2" 1 Real Exp2;
    Expit "expit" 1 Real Sigmoid;
    Expm1 "expm1" 1 Inexact ExpM1;
    Floor "floor" 1 Ordered Floor;
    FloorDivide "floor_divide" 2 Arithmetic;
    Fmod "fmod" 2 Arithmetic Rem;
    Gammaln "gammaln" 1 Real LnGamma;
    Greater "greater" 2 Ordered Greater;
    GreaterEqual "greater_equal" 2 Ordered GreaterEqual;
    Hypot "hypot" 2 Real Hypot;
    Imag "imag" 1 Any;
    Isfinite "isfinite" 1 Inexact IsFinite;
    Isinf "isinf" 1 Inexact IsInfinite;
    Isnan "isnan" 1 Inexact IsNan;
    Less "less" 2 Ordered Less;
    LessEqual "less_equal" 2 Ordered LessEqual;
    Log "log" 1 Inexact Ln;
    Log10 "log10" 1 Inexact Log10;
    Log1p "log1p" 1 Inexact Ln1p;
    Log2 "log2" 1 Inexact Log2;
    Logaddexp "logaddexp" 2 Real;
    LogicalAnd "logical_and" 2 Truth And;
    LogicalNot "logical_not" 1 Truth Not;
    LogicalOr "logical_or" 2 Truth Or;
    LogicalXor "logical_xor" 2 Truth Xor;
    Maximum "maximum" 2 Ordered Maximum;
    Minimum "minimum" 2 Ordered Minimum;
    Multiply "multiply" 2 Any Mul;
    Negative "negative" 1 Numeric Neg;
    Nextafter "nextafter" 2 Real;
    NotEqual "not_equal" 2 Any NotEqual;
    Positive "positive" 1 Numeric;
    Pow "pow" 2 Numeric Powf;
    Real "real" 1 Any;
    Reciprocal "reciprocal" 1 Quotient Recip;
    Remainder "remainder" 2 Arithmetic;
    Round "round" 1 Any RoundTiesEven;
    Sign "sign" 1 Numeric Signum;
    Signbit "signbit" 1 Real;
    Sin "sin" 1 Inexact Sin;
    Sinh "sinh" 1 Inexact Sinh;
    Sqrt "sqrt" 1 Inexact Sqrt;
    Square "square" 1 Numeric;
    Subtract "subtract" 2 Numeric Sub;
    Tan "tan" 1 Inexact Tan;
    Tanh "tanh" 1 Inexact Tanh;
    Trunc "trunc" 1 Ordered Trunc;
    Where "where" 3 Any;
}

impl Function {
    /// Its name in the standard, or else in NumPy or SciPy.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// Broadcasts the operands, brings them to their [`result_type`], and applies the function. It is lazy, but
    /// `nextafter` and an integer's `pow` with an array of exponents evaluate their operands.
    ///
    /// # Errors
    /// If there is no array among the operands, if they don't broadcast, if the function does not take their type, or
    /// if a number is out of that type's range.
    #[track_caller]
    pub fn apply(self, operands: &[DynOperand]) -> Result<DynArray> {
        let (name, arity, domain, _) = self.row();
        let call = Call::to(name);
        let compute = || {
            if operands.len() != arity || operands.iter().all(|own| own.array().is_none()) {
                return Err(error!(
                    Type,
                    "the operands must be {arity} in number, with an array among them"
                ));
            }
            let promoted = &operands[usize::from(self == Self::Where)..];
            let dtypes = promoted.iter().filter_map(|own| Some(own.array()?.dtype()));
            let given = result_type(dtypes, promoted.iter().filter_map(DynOperand::number));
            let dtype = domain.working_type(given).ok_or_else(|| wrong_type(given))?;
            Application { function: self, call, dtype, operands }.result()
        };
        compute().map_err(|error| error.blamed_on(call))
    }

    fn is_comparison(self) -> bool {
        use Function::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }
}

struct Application<'a> {
    function: Function,
    call: Call,
    /// The type that it computes in.
    dtype: DType,
    operands: &'a [DynOperand],
}

impl Application<'_> {
    fn result(&self) -> Result<DynArray> {
        use Function::*;
        let Self { function, dtype, operands, .. } = *self;
        // Gives typed arrays to a function of `rules`.
        macro_rules! by {
            ($Trait:ident, $rule:ident($($index:literal),+)) => {
                with_element!($Trait, dtype, T => rules::$rule($(&self.array($index)?.typed::<T>()?),+).try_into())
            };
        }
        match function {
            Add if dtype == DType::Bool => self.operation(Op::Or),
            Multiply if dtype == DType::Bool => self.operation(Op::And),
            Add | Subtract | Multiply | Divide | Negative | Reciprocal | Sqrt | Exp | Log => {
                self.own_operation()
            }
            _ if function.is_comparison() => self.comparison(),
            Where => self.selection(),
            Positive => self.array(0),
            Square => Multiply.apply(&[operands[0].clone(), operands[0].clone()]),
            Pow => self.power(),
            _ if dtype.is_complex() => {
                with_element!(ComplexPart, dtype.part(), R => self.of_complex::<R>())
            }
            Conj | Real => self.array(0),
            Abs if dtype == DType::Bool => self.array(0),
            Ceil | Floor | Round | Trunc if !dtype.is_float() => self.array(0),
            Imag => self.array(0).and_then(|own| {
                DynArray::full(own.device(), dtype, own.shape(), DynNumber::Int(0))
            }),
            BitwiseLeftShift => by!(Integer, left_shift(0, 1)),
            BitwiseRightShift => by!(Integer, right_shift(0, 1)),
            FloorDivide if dtype.is_float() => by!(Real, floor_divide_floats(0, 1)),
            FloorDivide => by!(Integer, floor_divide(0, 1)),
            Remainder if dtype.is_float() => by!(Real, remainder_of_floats(0, 1)),
            Remainder => by!(Integer, remainder(0, 1)),
            Sign if dtype.is_float() => by!(Real, sign(0)),
            Signbit => by!(Real, signbit(0)),
            Logaddexp => by!(Real, logaddexp(0, 1)),
            Nextafter => by!(Real, nextafter(0, 1)),
            _ => self.own_operation(),
        }
    }

    fn array(&self, index: usize) -> Result<DynArray> {
        let first = self.operands.iter().find_map(DynOperand::array).expect("`apply` has checked");
        self.operands[index].to_array(first.device(), self.dtype)
    }

    fn own_operation(&self) -> Result<DynArray> {
        self.operation(self.function.row().3.expect("the table gives one"))
    }

    fn operation(&self, op: Op) -> Result<DynArray> {
        let is_test = self.function.is_comparison()
            || matches!(op, Op::IsNan | Op::IsInfinite | Op::IsFinite);
        let (call, dtype) = (self.call, if is_test { DType::Bool } else { self.dtype });
        let argument = |index: usize| self.operands[index].to_argument(self.dtype);
        DynArray::of(match self.operands.len() {
            1 => Untyped::apply(call, op, dtype, [argument(0)?]),
            _ => Untyped::apply(call, op, dtype, [argument(0)?, argument(1)?]),
        })
    }

    fn selection(&self) -> Result<DynArray> {
        let argument = |index: usize, dtype| self.operands[index].to_argument(dtype);
        let arguments =
            [argument(0, DType::Bool)?, argument(1, self.dtype)?, argument(2, self.dtype)?];
        DynArray::of(Untyped::apply(self.call, Op::Select, self.dtype, arguments))
    }

    /// Integers compare exactly, even where no type holds both. Their values as floats then settle it, unless those are
    /// equal, and in that case neither is negative.
    fn comparison(&self) -> Result<DynArray> {
        let in_type = |function, dtype| Self { function, dtype, ..*self }.own_operation();
        let (mut are_integers, mut is_out_of_range) = (true, None);
        for (index, operand) in self.operands.iter().enumerate() {
            match operand {
                DynOperand::Array(array) => are_integers &= array.dtype().is_integer(),
                DynOperand::Number(DynNumber::Int(own))
                    if self.dtype.is_integer() && !holds(self.dtype, *own) =>
                {
                    is_out_of_range = Some((index, own.signum()));
                }
                DynOperand::Number(_) => are_integers = false,
            }
        }
        if let Some((index, sign)) = is_out_of_range {
            let mut operands = self.operands.to_vec();
            operands[index] = DynNumber::Float(sign as f64 * f64::INFINITY).into();
            Application { dtype: DType::F32, operands: &operands, ..*self }.own_operation()
        } else if are_integers && self.dtype.is_float() {
            let [is_tie, exact, rough] = [
                (Function::Equal, DType::F64),
                (self.function, DType::U64),
                (self.function, DType::F64),
            ]
            .map(|(function, dtype)| in_type(function, dtype).map(DynOperand::Array));
            Function::Where.apply(&[is_tie?, exact?, rough?])
        } else {
            self.own_operation()
        }
    }

    fn power(&self) -> Result<DynArray> {
        let (dtype, base, exponent) = (self.dtype, self.array(0)?, self.operands[1].number());
        let whole =
            exponent.and_then(DynNumber::as_real).filter(|own| *own == (*own as i32).into());
        match whole.map(|own| own as i32) {
            // A float's other powers are quicker by `powf`.
            Some(own) if !dtype.is_float() || (-2..=4).contains(&own) => {
                with_element!(Numeric, dtype, T => base.typed::<T>()?.powi(own).try_into())
            }
            _ if exponent == Some(DynNumber::Float(0.5)) => Function::Sqrt.apply(&[base.into()]),
            _ if dtype.is_float() => self.own_operation(),
            _ if dtype.is_complex() => with_element!(ComplexPart, dtype.part(), R => {
                base.typed::<Complex<R>>()?.powc(self.array(1)?.typed()?).try_into()
            }),
            _ => with_element!(Integer, dtype, T => {
                rules::power(&base.typed::<T>()?, &self.array(1)?.typed()?)?.try_into()
            }),
        }
    }

    fn of_complex<R: ComplexPart>(&self) -> Result<DynArray> {
        use Function::*;
        let z = self.array(0)?.typed::<Complex<R>>()?;
        let method = match self.function {
            Abs => return z.norm().try_into(),
            Real => return z.re().try_into(),
            Imag => return z.im().try_into(),
            Isfinite => return z.is_finite().try_into(),
            Isinf => return (z.re().is_infinite() | z.im().is_infinite()).try_into(),
            Isnan => return z.is_nan().try_into(),
            Round => |z: &Array<Complex<R>>| {
                Array::complex(z.re().round_ties_even(), z.im().round_ties_even())
            },
            Acos => Array::<Complex<R>>::acos,
            Acosh => Array::<Complex<R>>::acosh,
            Asin => Array::<Complex<R>>::asin,
            Asinh => Array::<Complex<R>>::asinh,
            Atan => Array::<Complex<R>>::atan,
            Atanh => Array::<Complex<R>>::atanh,
            Conj => Array::<Complex<R>>::conj,
            Cos => Array::<Complex<R>>::cos,
            Cosh => Array::<Complex<R>>::cosh,
            Expm1 => Array::<Complex<R>>::exp_m1,
            Log10 => Array::<Complex<R>>::log10,
            Log1p => Array::<Complex<R>>::ln_1p,
            Log2 => Array::<Complex<R>>::log2,
            Sign => |z: &Array<Complex<R>>| z.equal(0.0).select(0.0, z.signum()),
            Sin => Array::<Complex<R>>::sin,
            Sinh => Array::<Complex<R>>::sinh,
            Tan => Array::<Complex<R>>::tan,
            Tanh => Array::<Complex<R>>::tanh,
            _ => unreachable!("its domain has no complex numbers"),
        };
        method(&z).try_into()
    }
}
