//! The element-wise operations: the functions of the table, and those with code of their own.

use super::DType;

// Costs weigh the code that an operation adds to a kernel, which is what compile time follows.
const PLAIN: u32 = 1;
const DIVISION: u32 = 4;
const POLYNOMIAL: u32 = 12;
const WITH_SLOW_PATH: u32 = 24;

/// The sections of the table of functions.
#[derive(Clone, Copy)]
#[expect(non_camel_case_types, reason = "as the table writes them")]
enum Section {
    ordered,
    inexact,
    real,
}

macro_rules! operations {
    // Operators and the like have methods, loops and C that are written out, since their types differ.
    ($($table:tt)+) => {
        define_op! {
            Add "add" 2 PLAIN,
            Sub "sub" 2 PLAIN,
            Mul "mul" 2 PLAIN,
            Div "div" 2 DIVISION,
            Rem "rem" 2 WITH_SLOW_PATH,
            Neg "neg" 1 PLAIN,
            MulAdd "mul_add" 3 PLAIN,
            Maximum "maximum" 2 PLAIN,
            Minimum "minimum" 2 PLAIN,
            Powi "powi" 2 POLYNOMIAL,
            Equal "equal" 2 PLAIN,
            NotEqual "not_equal" 2 PLAIN,
            Less "less" 2 PLAIN,
            LessEqual "less_equal" 2 PLAIN,
            Greater "greater" 2 PLAIN,
            GreaterEqual "greater_equal" 2 PLAIN,
            And "bitand" 2 PLAIN,
            Or "bitor" 2 PLAIN,
            Xor "bitxor" 2 PLAIN,
            Not "not" 1 PLAIN,
            Shl "shl" 2 PLAIN,
            Shr "shr" 2 PLAIN,
            Complex "complex" 2 PLAIN,
            Re "re" 1 PLAIN,
            Im "im" 1 PLAIN,
            Conj "conj" 1 PLAIN,
            // `Mul`, `Div` and `MulAdd` of a complex number, where the second operand is real.
            Scale "scale" 2 PLAIN,
            Unscale "unscale" 2 DIVISION,
            ScaleAdd "scale_add" 3 PLAIN,
            Select "select" 3 PLAIN,
            Cast "cast" 1 PLAIN,
            Philox "philox" 2 WITH_SLOW_PATH;
            $($table)+
        }
    };
}

macro_rules! define_op {
    ($($Own:ident $own_name:literal $arity:literal $own_cost:ident),+;
    $($section:ident {$(
        $(#[$doc:meta])+ $Op:ident: $name:ident($($operand:ident),*) -> $Out:tt, $cost:ident, $($c:literal),+;
    )+})+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($Own,)+
            $($($Op,)+)+
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$Own,)+ $($(Self::$Op,)+)+];
            /// Those of the table.
            pub const FUNCTIONS: &[Self] = &[$($(Self::$Op,)+)+];

            /// The name that users call it by.
            #[inline]
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$Own => $own_name,)+
                    $($(Self::$Op => stringify!($name),)+)+
                }
            }

            pub const fn arity(self) -> usize {
                match self {
                    $(Self::$Own => $arity,)+
                    $($(Self::$Op => ["self" $(, stringify!($operand))*].len(),)+)+
                }
            }

            #[inline]
            const fn real_cost(self) -> u32 {
                match self {
                    $(Self::$Own => $own_cost,)+
                    $($(Self::$Op => $cost,)+)+
                }
            }

            const fn c_columns(self) -> Option<(Section, &'static [&'static str])> {
                match self {
                    $($(Self::$Op => Some((Section::$section, &[$($c),+])),)+)+
                    _ => None,
                }
            }
        }
    };
}

crate::with_functions!(operations);

impl Op {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }

    /// The C that the table gives for operands of this type, with its placeholders still in it.
    pub fn c_pattern(self, dtype: DType) -> Option<&'static str> {
        let (section, columns) = self.c_columns()?;
        match section {
            _ if dtype.is_float() => Some(columns[0]),
            Section::inexact if dtype.is_complex() => Some(columns[1]),
            Section::ordered if dtype.is_signed_integer() => Some(columns[1]),
            Section::ordered if !dtype.is_complex() => Some(columns[2]),
            _ => None,
        }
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
