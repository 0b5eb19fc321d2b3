//! The table of element-wise operations.

use super::DType;

// Costs weigh the code that an operation adds to a kernel, which is what compile time follows.
const PLAIN: u32 = 1;
const DIVISION: u32 = 4;
const POLYNOMIAL: u32 = 12;
const WITH_SLOW_PATH: u32 = 24;

macro_rules! operations {
    ($($op:ident $name:literal $arity:literal $cost:ident $($c_function:literal)?;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($op,)+
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$op,)+];

            /// The name that users call it by.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$op => $name,)+
                }
            }

            pub const fn arity(self) -> usize {
                match self {
                    $(Self::$op => $arity,)+
                }
            }

            const fn real_cost(self) -> u32 {
                match self {
                    $(Self::$op => $cost,)+
                }
            }

            /// The C library function that computes it for floats, if there is one.
            pub fn c_function(self) -> Option<&'static str> {
                match self {
                    $(Self::$op => None$(.or(Some($c_function)))?,)+
                }
            }
        }
    };
}

operations! {
    Add          "add"           2 PLAIN;
    Sub          "sub"           2 PLAIN;
    Mul          "mul"           2 PLAIN;
    Div          "div"           2 DIVISION;
    Rem          "rem"           2 WITH_SLOW_PATH "fmod";
    Neg          "neg"           1 PLAIN;
    MulAdd       "mul_add"       3 PLAIN          "fma";
    Abs          "abs"           1 PLAIN          "fabs";
    Signum       "signum"        1 PLAIN;
    Maximum      "maximum"       2 PLAIN;
    Minimum      "minimum"       2 PLAIN;
    Powi         "powi"          2 POLYNOMIAL;
    Powf         "powf"          2 WITH_SLOW_PATH "pow";
    Sqrt         "sqrt"          1 DIVISION       "sqrt";
    Cbrt         "cbrt"          1 POLYNOMIAL     "cbrt";
    Recip        "recip"         1 DIVISION;
    Exp          "exp"           1 POLYNOMIAL     "exp";
    Exp2         "exp2"          1 POLYNOMIAL     "exp2";
    ExpM1        "exp_m1"        1 POLYNOMIAL     "expm1";
    Ln           "ln"            1 POLYNOMIAL     "log";
    Log2         "log2"          1 POLYNOMIAL     "log2";
    Log10        "log10"         1 POLYNOMIAL     "log10";
    Ln1p         "ln_1p"         1 POLYNOMIAL;
    Sin          "sin"           1 WITH_SLOW_PATH "sin";
    Cos          "cos"           1 WITH_SLOW_PATH "cos";
    Tan          "tan"           1 WITH_SLOW_PATH "tan";
    Asin         "asin"          1 POLYNOMIAL     "asin";
    Acos         "acos"          1 POLYNOMIAL     "acos";
    Atan         "atan"          1 POLYNOMIAL     "atan";
    Atan2        "atan2"         2 POLYNOMIAL     "atan2";
    Hypot        "hypot"         2 POLYNOMIAL     "hypot";
    Sinh         "sinh"          1 POLYNOMIAL     "sinh";
    Cosh         "cosh"          1 POLYNOMIAL     "cosh";
    Tanh         "tanh"          1 POLYNOMIAL     "tanh";
    Asinh        "asinh"         1 POLYNOMIAL     "asinh";
    Acosh        "acosh"         1 POLYNOMIAL     "acosh";
    Atanh        "atanh"         1 POLYNOMIAL     "atanh";
    Erf          "erf"           1 POLYNOMIAL     "erf";
    Floor        "floor"         1 PLAIN          "floor";
    Ceil         "ceil"          1 PLAIN          "ceil";
    Round        "round"         1 PLAIN          "round";
    Trunc        "trunc"         1 PLAIN          "trunc";
    IsNan        "is_nan"        1 PLAIN;
    IsFinite     "is_finite"     1 PLAIN;
    Equal        "equal"         2 PLAIN;
    NotEqual     "not_equal"     2 PLAIN;
    Less         "less"          2 PLAIN;
    LessEqual    "less_equal"    2 PLAIN;
    Greater      "greater"       2 PLAIN;
    GreaterEqual "greater_equal" 2 PLAIN;
    And          "bitand"        2 PLAIN;
    Or           "bitor"         2 PLAIN;
    Xor          "bitxor"        2 PLAIN;
    Not          "not"           1 PLAIN;
    Shl          "shl"           2 PLAIN;
    Shr          "shr"           2 PLAIN;
    Complex      "complex"       2 PLAIN;
    Re           "re"            1 PLAIN;
    Im           "im"            1 PLAIN;
    Conj         "conj"          1 PLAIN;
    // `Mul`, `Div` and `MulAdd` of a complex number, where the second operand is real.
    Scale        "scale"         2 PLAIN;
    Unscale      "unscale"       2 DIVISION;
    ScaleAdd     "scale_add"     3 PLAIN;
    Select       "select"        3 PLAIN;
    Cast         "cast"          1 PLAIN;
    Philox       "philox"        2 WITH_SLOW_PATH;
}

impl Op {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }

    /// On numbers of this type.
    #[inline]
    pub const fn cost(self, dtype: DType) -> u32 {
        match self {
            _ if !dtype.is_complex() => self.real_cost(),
            Self::Mul | Self::MulAdd => 6 * PLAIN,
            Self::Unscale => 2 * DIVISION,
            Self::Div | Self::Recip => 4 * DIVISION,
            Self::Powi | Self::Sqrt => 3 * POLYNOMIAL,
            Self::Exp | Self::Ln => POLYNOMIAL + 2 * WITH_SLOW_PATH,
            _ => 2 * PLAIN,
        }
    }

    /// The type that a kernel computes in, to give a result of `dtype`. No device computes in half
    /// precision: it widens, operates and rounds, which is also what the `half` crate does.
    pub fn working_type(self, dtype: DType) -> DType {
        if dtype.is_half() && self != Self::Select { DType::F32 } else { dtype }
    }
}
