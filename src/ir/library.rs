//! The library's own kernels that are not fused loops. Each is one launch, and one step of an algorithm
//! that `ops/` writes with arrays.

use smallvec::SmallVec;

use super::DType;

/// The bits of a key that one pass of a radix sort or selection looks at.
pub const DIGIT_BITS: usize = 8;
pub const RADIX: usize = 1 << DIGIT_BITS;

/// What a library kernel does with its named arrays. Those in parentheses may be left out.
///
/// A *key* is an unsigned integer that is ordered as its element is. All NaNs share the greatest. A *span*
/// is the part of a row that one group, or one task of the CPU, takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// Sorts short rows of `values` into (`sorted`), and their columns into (`columns`). It keeps the first
    /// span of each. Unless it `is_stable`, a zero may lose its sign and a NaN its payload.
    SortRows { is_stable: bool },
    /// Fills `counts[row][digit][span]` from the keys of `values`. With (`prefixes`), it counts only
    /// the keys whose higher digits are their row's prefix.
    CountDigits,
    /// Moves `values` into (`sorted`) and (`indices`) into (`columns`), in the order of one digit. The
    /// `starts` are the columns at which the elements that `CountDigits` has counted begin.
    Distribute,
    /// Gives the `elements` that have these `keys`.
    FromKeys,
    /// Finds the `positions` of `values` in a `table` of one sorted row.
    Search,
    /// Packs a `mask` into `words` of 32 bits, and gives the `counts` of bits that are set in each.
    PackMask,
    /// Moves the `values` whose bits in `words` are set to `kept`. `ends` is the running sum of the counts.
    Compact,
    /// Combines (`values`) into the `totals` of their `bins`, which start as zeros.
    Scatter(Combine),
    /// Gives the float `elements` for the `totals` of so many limbs, and their `exponents`.
    FromFixedPoint { limbs: usize },
}

/// How a scatter combines. Each is integer arithmetic, so its order can't change a bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    Count,
    /// Of 64-bit integers.
    Sum,
    /// The greatest key, where -0 is below 0.
    GreatestKey,
    /// The greatest biased exponent of floats, where a subnormal or 0 has 1, and -0 has 0. After those of
    /// finite numbers come ∞, -∞ and NaN.
    GreatestExponent,
    /// The sum of floats, as a fixed-point number whose first limb starts at its bin's entry in `exponents`.
    /// In a bin with -∞, that limb counts each ∞ instead.
    FixedPoint {
        limbs: usize,
    },
}

/// An array that a library kernel reads or writes, under its name in the template.
pub type Slot = (&'static str, DType);

/// Like a `Kernel`, it holds no buffer, size or device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LibraryKernel {
    pub algorithm: Algorithm,
    pub inputs: SmallVec<[Slot; 3]>,
    pub outputs: SmallVec<[Slot; 2]>,
}

/// The numbers of one launch. An algorithm ignores those that it has no use for.
#[derive(Clone, Copy, Debug, Default)]
pub struct LibrarySizes {
    /// The elements of the first input.
    pub count: usize,
    pub row_length: usize,
    pub span_length: usize,
    pub bin_count: usize,
    /// The bits of a key below its digit.
    pub shift: usize,
    /// The bits that each addend has in each limb. The rest are room for carries.
    pub limb_bits: usize,
    pub is_descending: bool,
    /// Whether a search passes the entries that equal its value.
    pub is_right: bool,
}

/// The bit patterns from which the keys of one type are made.
#[derive(Clone, Copy)]
pub struct KeyBits {
    pub all: u64,
    /// 0 for a type without a sign.
    pub sign: u64,
    /// 0 for an integer.
    pub infinite: u64,
    pub fraction_bits: u32,
}

impl Algorithm {
    pub fn name(self) -> &'static str {
        match self {
            Self::SortRows { .. } => "sort_rows",
            Self::CountDigits => "count_digits",
            Self::Distribute => "distribute",
            Self::FromKeys => "from_keys",
            Self::Search => "search",
            Self::PackMask => "pack_mask",
            Self::Compact => "compact",
            Self::Scatter(_) => "scatter",
            Self::FromFixedPoint { .. } => "from_fixed_point",
        }
    }

    /// Whether it works on each row by itself.
    pub fn is_by_rows(self) -> bool {
        matches!(self, Self::SortRows { .. } | Self::CountDigits | Self::Distribute)
    }

    /// The words in each bin's total.
    pub fn limbs(self) -> usize {
        match self {
            Self::Scatter(Combine::FixedPoint { limbs }) | Self::FromFixedPoint { limbs } => limbs,
            _ => 1,
        }
    }
}

impl Combine {
    pub fn takes_greatest(self) -> bool {
        matches!(self, Self::GreatestKey | Self::GreatestExponent)
    }
}

impl LibraryKernel {
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.outputs.iter().chain(&self.inputs).copied()
    }

    pub fn dtype_of(&self, name: &str) -> Option<DType> {
        self.slots().find(|own| own.0 == name).map(|(_, dtype)| dtype)
    }

    /// The type whose keys or exponents it works on, if it has one.
    pub fn element_type(&self) -> DType {
        self.dtype_of("values").or(self.dtype_of("elements")).unwrap_or(DType::U32)
    }

    /// How many of its first inputs it reads about once, so that they may as well be computed as it does.
    pub fn fused_inputs(&self) -> usize {
        let is_streamed = |slot: &&Slot| ["values", "indices", "mask", "bins"].contains(&slot.0);
        self.inputs.iter().take_while(is_streamed).count()
    }
}

impl LibrarySizes {
    pub fn row_count(&self) -> usize {
        self.count / self.row_length
    }

    /// The spans in each row.
    pub fn span_count(&self) -> usize {
        self.row_length.div_ceil(self.span_length.max(1))
    }
}

impl KeyBits {
    pub fn of(dtype: DType) -> Self {
        let all = u64::MAX >> (64 - dtype.bits());
        let sign = if dtype.is_float() || dtype.is_signed_integer() { all / 2 + 1 } else { 0 };
        let fraction_bits = match dtype {
            DType::F16 => half::f16::MANTISSA_DIGITS - 1,
            DType::Bf16 => half::bf16::MANTISSA_DIGITS - 1,
            DType::F32 => f32::MANTISSA_DIGITS - 1,
            DType::F64 => f64::MANTISSA_DIGITS - 1,
            _ => return Self { all, sign, infinite: 0, fraction_bits: 0 },
        };
        Self { all, sign, infinite: sign - (1 << fraction_bits), fraction_bits }
    }
}
