//! Turns a kernel's operations into instructions on vectors.

use arrayvec::ArrayVec;

use crate::ir::{DType, Id, IdVec, Op, ids};

ids! {
    /// An instruction of a routine, and the vector that it gives.
    InstructionId;
}

/// The work of a routine for one vector of positions. All its elements have one size.
#[derive(Default)]
pub struct Body {
    pub(super) instructions: IdVec<InstructionId, Instruction>,
}

/// How a routine reads an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Each line is a run of neighbours.
    Runs { prefetches: bool },
    /// The elements of a line are equally far apart.
    Strided(Stride),
    /// Each line has one element of this size.
    Spread(usize),
    /// One element of this size serves every position, and is in the entry itself.
    Uniform(usize),
}

/// So many `elements` of this `size`. It is never 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stride {
    pub elements: i8,
    pub size: usize,
}

pub(super) enum Instruction {
    Load {
        entry: usize,
        source: Source,
    },
    /// Bits that repeat every 16 bytes.
    Constant(u128),
    Apply {
        opcode: Opcode,
        is_double: bool,
        operands: ArrayVec<InstructionId, 4>,
    },
    Store {
        entry: usize,
        value: InstructionId,
        streams: bool,
    },
    /// Adds an operand, or the product of two, to the sums that the routine keeps in registers.
    Accumulate {
        is_double: bool,
        operands: ArrayVec<InstructionId, 2>,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Opcode {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    MulAdd,
    /// These two give their second operand, unless the first is strictly greater or less.
    Max,
    Min,
    And,
    Or,
    Xor,
    AddIntegers,
    SubIntegers,
    Round(Rounding),
    /// Picks each of every four words from among those four, by two bits of this number.
    Shuffle(u8),
    /// Compares two operands, and gives the third where that holds and the fourth elsewhere.
    Select(Predicate),
}

/// With the numbers that the processor has for them.
#[derive(Clone, Copy)]
pub(super) enum Rounding {
    TiesEven = 0,
    Down = 1,
    Up = 2,
    TowardZero = 3,
}

/// With the numbers that the processor has for them. Only `NotEqual` holds for a NaN.
#[derive(Clone, Copy)]
pub(super) enum Predicate {
    Equal = 0x00,
    NotEqual = 0x04,
    Less = 0x11,
    LessEqual = 0x12,
    GreaterEqual = 0x1d,
    Greater = 0x1e,
}

/// Whether a routine can do this operation, which has a result of this type.
pub fn supports(op: Op, dtype: DType) -> bool {
    let mut body = Body::default();
    dtype.size() >= 4 && body.apply(op, dtype, &[InstructionId::at(0); 3]).is_some()
}

/// Whether a routine can select elements of `size` by this operation on operands of this type.
pub fn fuses_comparison(op: Op, compared: DType, size: usize) -> bool {
    (predicate(op).is_some() || matches!(op, Op::IsNan | Op::IsFinite))
        && compared.is_float()
        && compared.size() == size
}

fn predicate(op: Op) -> Option<Predicate> {
    Some(match op {
        Op::Equal => Predicate::Equal,
        Op::NotEqual => Predicate::NotEqual,
        Op::Less => Predicate::Less,
        Op::LessEqual => Predicate::LessEqual,
        Op::Greater => Predicate::Greater,
        Op::GreaterEqual => Predicate::GreaterEqual,
        _ => return None,
    })
}

impl Instruction {
    pub(super) fn operands(&self) -> &[InstructionId] {
        match self {
            Self::Apply { operands, .. } => operands,
            Self::Accumulate { operands, .. } => operands,
            Self::Store { value, .. } => std::slice::from_ref(value),
            _ => &[],
        }
    }

    pub(super) fn has_result(&self) -> bool {
        !matches!(self, Self::Store { .. } | Self::Accumulate { .. })
    }

    /// Whether it fills a vector with one element, which can be loaded again at any time.
    pub(super) fn is_broadcast(&self) -> bool {
        matches!(
            self,
            Self::Constant(_) | Self::Load { source: Source::Spread(_) | Source::Uniform(_), .. }
        )
    }
}

impl Body {
    pub fn load(&mut self, entry: usize, source: Source) -> InstructionId {
        self.instructions.push(Instruction::Load { entry, source })
    }

    /// The stores must follow all the loads.
    pub fn store(&mut self, entry: usize, value: InstructionId, streams: bool) {
        self.instructions.push(Instruction::Store { entry, value, streams });
    }

    /// Adds a float or a complex number, or the product of two, to the routine's sums.
    pub fn accumulate(&mut self, dtype: DType, operands: &[InstructionId]) {
        let terms = match *operands {
            [a, b] if dtype.is_complex() => {
                let [of_re, of_im] = Typed { body: self, part: dtype.part() }.factors(a, b);
                vec![of_im.into(), of_re.into()]
            }
            _ => vec![operands.iter().copied().collect()],
        };
        let is_double = dtype.part() == DType::F64;
        terms.into_iter().for_each(|operands| {
            _ = self.instructions.push(Instruction::Accumulate { is_double, operands })
        });
    }

    /// The operands are those that are compared, and then the two to select from.
    pub fn select(&mut self, op: Op, compared: DType, operands: &[InstructionId]) -> InstructionId {
        let mut typed = Typed { body: self, part: compared };
        match (op, operands) {
            (Op::IsNan, &[a, then, or]) => {
                typed.apply(Opcode::Select(Predicate::NotEqual), &[a, a, then, or])
            }
            (Op::IsFinite, &[a, then, or]) => {
                let (magnitude, infinity) = (typed.abs(a), typed.constant([f64::INFINITY; 2]));
                typed.apply(Opcode::Select(Predicate::Less), &[magnitude, infinity, then, or])
            }
            _ => typed.apply(Opcode::Select(predicate(op).expect("it is a comparison")), operands),
        }
    }

    /// `None` if no routine can do this operation.
    pub fn apply(
        &mut self,
        op: Op,
        dtype: DType,
        operands: &[InstructionId],
    ) -> Option<InstructionId> {
        let mut typed = Typed { body: self, part: dtype.part() };
        let operands = [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)]);
        match dtype {
            _ if dtype.is_complex() => typed.of_complex(op, operands),
            _ if dtype.is_float() => typed.of_floats(op, operands),
            _ => typed.of_integers(op, operands),
        }
    }
}

/// A body, and the type of the lanes that its next instructions work on.
struct Typed<'a> {
    body: &'a mut Body,
    part: DType,
}

impl Typed<'_> {
    fn apply(&mut self, opcode: Opcode, operands: &[InstructionId]) -> InstructionId {
        let (is_double, operands) = (self.part.size() == 8, operands.iter().copied().collect());
        self.body.instructions.push(Instruction::Apply { opcode, is_double, operands })
    }

    /// These two numbers in turn.
    fn constant(&mut self, pair: [f64; 2]) -> InstructionId {
        self.constant_bits(pair, 0)
    }

    /// As `constant`, with the bits of `flips` flipped.
    fn constant_bits(&mut self, pair: [f64; 2], flips: u128) -> InstructionId {
        let bits = match self.part {
            DType::F64 => pair.map(f64::to_bits),
            _ => {
                let [low, high] = pair.map(|own| u64::from((own as f32).to_bits()));
                [low | high << 32; 2]
            }
        };
        let bits = u128::from(bits[0]) | u128::from(bits[1]) << 64;
        self.body.instructions.push(Instruction::Constant(bits ^ flips))
    }

    /// Flips the signs of the lanes in which `signs` is -0.
    fn flip(&mut self, a: InstructionId, signs: [f64; 2]) -> InstructionId {
        let signs = self.constant(signs);
        self.apply(Opcode::Xor, &[a, signs])
    }

    fn abs(&mut self, a: InstructionId) -> InstructionId {
        let magnitude = self.constant_bits([-0.0; 2], u128::MAX);
        self.apply(Opcode::And, &[a, magnitude])
    }

    fn recip(&mut self, a: InstructionId) -> InstructionId {
        let one = self.constant([1.0; 2]);
        self.apply(Opcode::Div, &[one, a])
    }

    /// As `math::maximum` or `math::minimum`. `on_ties` picks between two zeros.
    fn extreme(
        &mut self,
        opcode: Opcode,
        on_ties: Opcode,
        a: InstructionId,
        b: InstructionId,
    ) -> InstructionId {
        let (tied, unequal) = (self.apply(on_ties, &[a, b]), self.apply(opcode, &[a, b]));
        let of_numbers = self.apply(Opcode::Select(Predicate::Equal), &[a, b, tied, unequal]);
        self.apply(Opcode::Select(Predicate::NotEqual), &[a, a, a, of_numbers])
    }

    fn of_floats(&mut self, op: Op, [a, b, c]: [InstructionId; 3]) -> Option<InstructionId> {
        Some(match op {
            Op::Add => self.apply(Opcode::Add, &[a, b]),
            Op::Sub => self.apply(Opcode::Sub, &[a, b]),
            Op::Mul => self.apply(Opcode::Mul, &[a, b]),
            Op::Div => self.apply(Opcode::Div, &[a, b]),
            Op::MulAdd => self.apply(Opcode::MulAdd, &[a, b, c]),
            Op::Neg => self.flip(a, [-0.0; 2]),
            Op::Abs => self.abs(a),
            Op::Sqrt => self.apply(Opcode::Sqrt, &[a]),
            Op::Recip => self.recip(a),
            Op::Rsqrt => {
                let root = self.apply(Opcode::Sqrt, &[a]);
                self.recip(root)
            }
            Op::Copysign => {
                let (magnitude, signs) = (self.abs(a), self.constant([-0.0; 2]));
                let sign = self.apply(Opcode::And, &[b, signs]);
                self.apply(Opcode::Or, &[magnitude, sign])
            }
            Op::Maximum => self.extreme(Opcode::Max, Opcode::And, a, b),
            Op::Minimum => self.extreme(Opcode::Min, Opcode::Or, a, b),
            Op::Floor => self.apply(Opcode::Round(Rounding::Down), &[a]),
            Op::Ceil => self.apply(Opcode::Round(Rounding::Up), &[a]),
            Op::Trunc => self.apply(Opcode::Round(Rounding::TowardZero), &[a]),
            Op::RoundTiesEven => self.apply(Opcode::Round(Rounding::TiesEven), &[a]),
            _ => return None,
        })
    }

    fn of_integers(&mut self, op: Op, [a, b, _]: [InstructionId; 3]) -> Option<InstructionId> {
        let opcode = match op {
            Op::Add => Opcode::AddIntegers,
            Op::Sub => Opcode::SubIntegers,
            Op::And => Opcode::And,
            Op::Or => Opcode::Or,
            Op::Xor => Opcode::Xor,
            _ => return None,
        };
        Some(self.apply(opcode, &[a, b]))
    }

    /// The second operand of a `Scale` or the like must be the same in both lanes of each number.
    fn of_complex(&mut self, op: Op, [a, b, c]: [InstructionId; 3]) -> Option<InstructionId> {
        match op {
            Op::Add | Op::Sub | Op::Neg => self.of_floats(op, [a, b, c]),
            Op::Scale => self.of_floats(Op::Mul, [a, b, c]),
            Op::Unscale => self.of_floats(Op::Div, [a, b, c]),
            Op::ScaleAdd => self.of_floats(Op::MulAdd, [a, b, c]),
            Op::Conj => Some(self.flip(a, [0.0, -0.0])),
            Op::Mul => {
                let products = self.factors(a, b).map(|own| self.apply(Opcode::Mul, &own));
                Some(self.apply(Opcode::Add, &products))
            }
            Op::MulAdd => {
                let factors = self.factors(a, b).into_iter().rev();
                Some(factors.fold(c, |sum, [x, y]| self.apply(Opcode::MulAdd, &[x, y, sum])))
            }
            _ => None,
        }
    }

    /// The complex product of `a` and `b` is the sum of the products of these pairs, lane by lane.
    fn factors(&mut self, a: InstructionId, b: InstructionId) -> [[InstructionId; 2]; 2] {
        let (re, im) = (self.parts(a, [0, 0]), self.parts(a, [1, 1]));
        [[re, b], [self.flip(im, [-0.0, 0.0]), self.parts(b, [1, 0])]]
    }

    /// Replaces the two parts of each complex number by those at these indices.
    fn parts(&mut self, z: InstructionId, [re, im]: [u8; 2]) -> InstructionId {
        let words = match self.part {
            DType::F64 => [2 * re, 2 * re + 1, 2 * im, 2 * im + 1],
            _ => [re, im, 2 + re, 2 + im],
        };
        let picks = words.into_iter().rev().fold(0, |picks, word| picks << 2 | word);
        self.apply(Opcode::Shuffle(picks), &[z])
    }
}
