//! An estimate of how much work and memory a pending value stands for.

use std::ops::Add;

use crate::ir::{DType, Matmul, Op, Reducer};
use crate::plan::MAX_COST;
use crate::tree::{Map, View};

/// The most arrays, numbers and views in one expression. This leaves some of a kernel's arguments
/// for outputs and sizes.
const MAX_ARGUMENTS: u32 = 96;

/// The [`Footprint::fullness`] of an expression that has just reached a bound.
pub const WHOLE: u64 = MAX_COST as u64 * MAX_ARGUMENTS as u64;
pub const HALF: u64 = WHOLE / 2;

/// An upper bound on what a value takes to compute, not counting work beneath its reductions. Work
/// that two operands share is counted twice, until the total nears a bound and is recounted
/// exactly.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub cost: u32,
    pub arguments: u32,
    pub input_bytes: usize,
    /// The bytes that the value may come to keep alive, since a pending input may be stored later.
    pub pinnable_bytes: usize,
    pub chain: Chain,
    /// Whether the expression has a `take` whose indices are not yet checked.
    pub has_take: bool,
    /// How often evaluation has failed. Each failure doubles the bounds, so that not every later
    /// operation tries again.
    pub failures: u32,
}

impl Footprint {
    pub const NUMBER: Self = Self {
        cost: 0,
        arguments: 1,
        input_bytes: 0,
        pinnable_bytes: 0,
        chain: Chain::NONE,
        has_take: false,
        failures: 0,
    };

    pub const REDUCTION: Self =
        Self { cost: Reducer::COST, arguments: 0, chain: Chain::REDUCTION, ..Self::NUMBER };

    pub const MATMUL: Self = Self { cost: Matmul::COST, ..Self::REDUCTION };

    pub fn of_op(op: Op, dtype: DType) -> Self {
        Self { cost: op.cost(dtype), ..Self::default() }
    }

    pub fn of_view(view: &View) -> Self {
        Self { cost: view.cost(), has_take: matches!(view.map, Map::Take { .. }), ..Self::NUMBER }
    }

    pub fn of_array(bytes: usize) -> Self {
        Self { input_bytes: bytes, pinnable_bytes: bytes, ..Self::NUMBER }
    }

    /// How close the footprint is to its nearest bound, on a scale where the bound is `WHOLE`.
    #[inline]
    pub fn fullness(&self) -> u64 {
        let share = |used: u32, bound: u32| u64::from(used) * (WHOLE / u64::from(bound));
        share(self.cost, MAX_COST).max(share(self.arguments, MAX_ARGUMENTS)) >> self.failures
    }

    #[inline]
    pub fn exceeds(&self, share: u64) -> bool {
        self.fullness() > share
    }

    /// Whether the expression is so large that a loop has probably grown it.
    pub fn is_grown(&self) -> bool {
        self.exceeds(WHOLE / 4)
    }

    /// Whether the expression was allowed to outgrow the bounds, because evaluating it failed.
    pub fn has_failed(&self) -> bool {
        self.failures > 0
    }

    pub fn after_failure(self) -> Self {
        Self { failures: (self.failures + 1).min(u32::BITS), ..self }
    }
}

impl Add for Footprint {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost.saturating_add(other.cost),
            arguments: self.arguments.saturating_add(other.arguments),
            input_bytes: self.input_bytes.saturating_add(other.input_bytes),
            pinnable_bytes: self.pinnable_bytes.saturating_add(other.pinnable_bytes),
            chain: self.chain.or_deeper(other.chain),
            has_take: self.has_take || other.has_take,
            failures: self.failures.max(other.failures),
        }
    }
}

/// The longest chain of pending reductions beneath a value, at the time the value was made.
#[derive(Clone, Copy, Default)]
pub struct Chain {
    pub depth: u8,
    /// The thread that made the value. `cuts` is how many chains that thread had cut by then.
    pub thread: u8,
    pub cuts: u16,
}

impl Chain {
    pub const NONE: Self = Self { depth: 0, thread: 0, cuts: 0 };
    pub const REDUCTION: Self = Self { depth: 1, ..Self::NONE };

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.depth == 0
    }

    #[inline(always)]
    pub fn or_deeper(self, other: Self) -> Self {
        Self { depth: self.depth.max(other.depth), ..self }
    }
}
