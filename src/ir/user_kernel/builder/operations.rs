//! Lowers operations to those that devices have.

use super::UserKernelBuilder;
use crate::ir::user_kernel::{Expression, VariableId};
use crate::ir::{DType, Op, Scalar, Type};

impl UserKernelBuilder {
    pub fn cast(&mut self, value: VariableId, to: DType) -> VariableId {
        let from = self.kernel_ir.dtype(value);
        if from == to {
            return value;
        }
        let value = if from.casts_directly(to) { value } else { self.cast(value, DType::F32) };
        self.operation(Op::Cast, &[value], to)
    }

    fn operation(&mut self, op: Op, operands: &[VariableId], dtype: DType) -> VariableId {
        self.compute(Expression::Apply(op, operands.into()), Type::Scalar(dtype))
    }

    /// `op`, which gives `dtype`, in the types that devices compute it in.
    pub fn apply(&mut self, op: Op, operands: &[VariableId], dtype: DType) -> VariableId {
        match (op, operands) {
            (Op::Shl | Op::Shr, &[value, count]) => {
                let count = self.cast(count, dtype);
                self.operation(op, &[value, count], dtype)
            }
            (Op::Powi, &[base, exponent]) if !dtype.is_float() => {
                self.integer_power(base, exponent, dtype)
            }
            _ => {
                let widen = |&operand: &VariableId| {
                    self.cast(operand, op.working_type(self.kernel_ir.dtype(operand)))
                };
                let operands = Vec::from_iter(operands.iter().map(widen));
                let result = self.operation(op, &operands, op.working_type(dtype));
                self.cast(result, dtype)
            }
        }
    }

    /// A negative power of `base` is a positive power of `1 / base`, which is -1, 0 or 1. So only
    /// the exponent's parity matters.
    fn integer_power(
        &mut self,
        base: VariableId,
        exponent: VariableId,
        dtype: DType,
    ) -> VariableId {
        let [zero, one, two] =
            [0, 1, 2].map(|bits| self.number(Scalar { dtype: DType::I32, bits }));
        let is_negative = self.operation(Op::Less, &[exponent, zero], DType::Bool);
        let unit = self.cast(one, dtype);
        let inverse = self.operation(Op::Div, &[unit, base], dtype);
        let parity = self.operation(Op::And, &[exponent, one], DType::I32);
        let small = self.operation(Op::Sub, &[two, parity], DType::I32);
        let base = self.operation(Op::Select, &[is_negative, inverse, base], dtype);
        let exponent = self.operation(Op::Select, &[is_negative, small, exponent], DType::I32);
        self.operation(Op::Powi, &[base, exponent], dtype)
    }
}
