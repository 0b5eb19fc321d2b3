//! Builds a kernel, storing equal values once and lowering narrow types to those that devices use.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    Access, AccessId, DType, Definition, InputId, Kernel, KernelValue, Matmul, Op, Reducer, Store,
    ValueId,
};

#[derive(Default)]
pub struct KernelBuilder {
    kernel: Kernel,
    known: HashMap<KernelValue, ValueId>,
}

impl KernelBuilder {
    /// Adds an input slot.
    pub fn input(&mut self, dtype: DType) -> InputId {
        self.kernel.inputs.push(dtype)
    }

    pub fn access(&mut self, access: Access) -> AccessId {
        self.kernel.accesses.push(access)
    }

    pub fn apply(&mut self, op: Op, dtype: DType, operands: &[ValueId]) -> ValueId {
        if op == Op::Cast {
            return self.convert(operands[0], dtype);
        }
        let operands: SmallVec<_> = operands
            .iter()
            .map(|&operand| self.convert(operand, op.working_type(self.kernel[operand].dtype)))
            .collect();
        let result = self.define(op.working_type(dtype), Definition::Apply { op, operands });
        self.convert(result, dtype)
    }

    pub fn reduce(&mut self, reducer: Reducer, dtype: DType, operands: &[ValueId]) -> ValueId {
        let working = Reducer::working_type(self.kernel[operands[0]].dtype);
        let (operands, divisor) =
            operands.split_at(operands.len() - usize::from(reducer.divides()));
        let divisor = divisor.first().map(|&id| match self.kernel[id].definition {
            Definition::Number { slot } => slot,
            _ => unreachable!("a divisor is a host number"),
        });
        let operands = operands.iter().map(|&operand| self.convert(operand, working)).collect();
        let result = if reducer.returns_index() { dtype } else { working };
        let reduction = self.define(result, Definition::Reduce { reducer, operands, divisor });
        self.convert(reduction, dtype)
    }

    pub fn scan(&mut self, reducer: Reducer, dtype: DType, operand: ValueId) -> ValueId {
        let working = Reducer::working_type(dtype);
        let operand = self.convert(operand, working);
        let scan = self.define(working, Definition::Scan { reducer, operand });
        self.convert(scan, dtype)
    }

    pub fn matmul(&mut self, dtype: DType, matmul: Matmul) -> ValueId {
        let sums = self.define(Reducer::working_type(dtype), Definition::Matmul(matmul));
        self.convert(sums, dtype)
    }

    /// Converts any integer to the `i64` or `u64` that holds it.
    pub fn widen(&mut self, index: ValueId) -> ValueId {
        if self.kernel[index].dtype == DType::U64 { index } else { self.convert(index, DType::I64) }
    }

    /// Adds a value, or finds an equal one. `Apply`, `Reduce`, `Scan` and `Matmul` have their own
    /// methods, which convert the types.
    pub fn define(&mut self, dtype: DType, definition: Definition) -> ValueId {
        let values = &mut self.kernel.values;
        *self
            .known
            .entry(KernelValue { dtype, definition })
            .or_insert_with_key(|value| values.push(value.clone()))
    }

    pub fn store(&mut self, store: Store) {
        self.kernel.stores.push(store);
    }

    pub fn store_per_row(&mut self, store: Store) {
        self.kernel.row_stores.push(store);
    }

    pub fn finish(self, rank: usize, kept_rank: usize) -> Kernel {
        Kernel { rank, kept_rank, ..self.kernel }
    }

    fn convert(&mut self, value: ValueId, dtype: DType) -> ValueId {
        let from = self.kernel[value].dtype;
        if from == dtype {
            return value;
        }
        let value =
            if from.casts_directly(dtype) { value } else { self.convert(value, DType::F32) };
        self.define(dtype, Definition::Apply { op: Op::Cast, operands: [value][..].into() })
    }
}
