//! What the matmul templates share: a tile's position, its operands' addresses, and the epilogue.

mod portable;
mod prologue;
mod reduce;
mod tensor;

pub use portable::PortableCode;
pub use reduce::merge_states;
pub use tensor::TensorCode;

use super::address::{Address, Position};
use super::emit::{self, type_name, word_name};
use super::flat::{self, Lanes};
use super::mapper::Mapper;
use super::parameter::Parameter;
use super::template::{Filled, Nest, template};
use super::{Constants, to_constants};
use crate::error::Result;
use crate::ir::{DType, Matmul, Op, StoredOperand};

/// The prefixes that the templates use for operands A and B.
const SIDES: [&str; 2] = ["LEFT", "RIGHT"];

/// Integers are summed without a sign, so that they wrap.
fn sum_type(mapper: &Mapper<'_>) -> DType {
    let (id, _) = mapper.kernel.matmul().expect("the kernel has a product");
    match mapper.kernel[id].dtype {
        DType::I32 => DType::U32,
        DType::I64 => DType::U64,
        other => other,
    }
}

/// The preprocessor constants of `merge.h`, which the other kernels have too.
pub fn sum_constants(mapper: &Mapper<'_>) -> Constants {
    let (dtype, schedule) = (sum_type(mapper), mapper.schedule);
    let mut constants = vec![
        ("THREADS".into(), schedule.group_size.to_string()),
        ("sum_t".into(), type_name(dtype)),
        ("ZERO".into(), emit::real(dtype, "0")),
        ("sums_t".into(), word_name(dtype.size() * schedule.width)),
    ];
    if mapper.kernel.has_reduction() {
        // For `reduce/states.h`.
        constants.extend(to_constants([("IS_OUTER", 1), ("SHUFFLE_WORDS", 4)]));
    }
    constants
}

/// `common` fills the macros that every template has.
pub fn merge(mapper: &Mapper<'_>, common: impl Fn(&str, &[&str]) -> Filled) -> Result<String> {
    template!("matmul/merge.h").expand(|name, arguments| {
        common(name, arguments)
            .or_else(|| arithmetic(mapper, name, arguments))
            .or_else(|| flat::fill(mapper, true, None, name, arguments))
    })
}

/// Fills the macros that work on sums.
fn arithmetic(mapper: &Mapper<'_>, name: &str, operands: &[&str]) -> Filled {
    let op = match name {
        "ADD" => Op::Add,
        "MULTIPLY_ADD" => Op::MulAdd,
        _ => return None,
    };
    let operands = Vec::from_iter(operands.iter().map(|&operand| operand.into()));
    Some(vec![emit::operation(op, sum_type(mapper), &operands)])
}

/// Fills the macros for one group's tile of a matmul.
struct TileCode<'a> {
    mapper: &'a Mapper<'a>,
    matmul: Matmul,
    /// The tile's position in the grid of tiles.
    position: Position,
    /// The index of the kernel in its source file.
    kernel_index: usize,
    nest: Nest,
}

impl<'a> TileCode<'a> {
    fn new(mapper: &'a Mapper<'a>, kernel_index: usize) -> Self {
        let (_, matmul) = mapper.kernel.matmul().expect("the kernel has a product");
        let position = Position::named("tile", "tile", 0..mapper.kernel.rank);
        Self { mapper, matmul, position, kernel_index, nest: Nest::default() }
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let at = |row, column| self.position.in_tile(self.matmul.row_axis, row, column);
        let lanes = |row, column| Lanes::aligned(self.mapper, at(row, column));
        Some(match (name, arguments) {
            ("FIND_TILE", []) => self.position.split(),
            ("TILE_ROW", []) => vec![self.position.coordinates[self.matmul.row_axis].clone()],
            ("TILE_COLUMN", []) => vec![self.position.coordinates.last()?.clone()],
            ("FINISH", []) => {
                self.nest.expand(template!("matmul/finish.h"), &[], &|name, arguments| {
                    self.fill(name, arguments)
                })
            }
            ("POSITION", &[row, column]) => vec![at(row, column).row_major],
            ("RESULTS", &[lengths]) => lanes("", "").declare_results(lengths),
            ("LOAD", &[row, column]) => lanes(row, column).load(),
            ("COMPUTE", &[row, column, which, lane]) => lanes(row, column).compute(which, lane),
            ("STORE", &[row, column, which]) => lanes(row, column).store(which),
            _ => {
                return arithmetic(self.mapper, name, arguments)
                    .or_else(|| self.fill_reducing(name, arguments));
            }
        })
    }

    fn fill_side(&self, side: usize, name: &str, arguments: &[&str]) -> Filled {
        let prefix = SIDES[side];
        Some(vec![match (name, arguments) {
            ("SIDE", []) => prefix.into(),
            ("SIDE", [constant]) if constant.starts_with(char::is_uppercase) => {
                format!("{prefix}_{constant}")
            }
            ("SIDE", [variable]) => format!("{}_{variable}", prefix.to_lowercase()),
            ("ELEMENT", []) => type_name(self.element_type()),
            _ => return None,
        }])
    }

    fn element_type(&self) -> DType {
        self.matmul.dtype
    }

    fn stored(&self, side: usize) -> StoredOperand {
        self.matmul.operands()[side].stored().expect("a prologue has templates of its own")
    }

    fn input(&self, side: usize) -> Parameter {
        Parameter::Input { slot: self.stored(side).slot, dtype: self.element_type() }
    }

    /// The C for the index of an operand's element in its input buffer.
    fn index(&self, side: usize, line: &str, term: &str) -> String {
        // `line` serves as both row and column, since each operand's address ignores one of them.
        let mut position = self.position.in_tile(self.matmul.row_axis, line, line);
        position.coordinates.push(term.into());
        Address::of(self.mapper.kernel, self.stored(side).access).emit(&position)
    }
}
