//! What one pass over the data computes. A kernel holds no buffer, size or device.

use std::ops::Index;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{DType, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(u32);

impl ValueId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How far an address moves for one step along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    Zero,
    One,
    /// Given at launch.
    Any,
}

/// How a position in the kernel's axes becomes an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The address is the row-major position.
    Dense,
    /// One stride for each axis.
    Strided(Vec<Stride>),
}

impl Access {
    /// Whether every position has the same address.
    pub fn is_uniform(&self) -> bool {
        matches!(self, Self::Strided(strides) if strides.iter().all(|&s| s == Stride::Zero))
    }

    /// The axes whose strides are given at launch.
    pub fn open_axes(&self) -> impl Iterator<Item = usize> {
        let strides = match self {
            Self::Dense => &[][..],
            Self::Strided(strides) => strides,
        };
        (0..strides.len()).filter(|&axis| strides[axis] == Stride::Any)
    }
}

/// Where a value comes from. Slots count the launch's numbers and input buffers, and an `access`
/// indexes [`Kernel::accesses`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    Number {
        slot: usize,
    },
    /// The address itself, as an `i64`.
    Index {
        access: usize,
    },
    Load {
        slot: usize,
        access: usize,
    },
    /// Half-precision values meet only `Select`, and `Cast` to and from `f32`.
    Apply {
        op: Op,
        operands: SmallVec<[ValueId; 3]>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub dtype: DType,
    pub definition: Definition,
}

impl Value {
    pub fn operands(&self) -> &[ValueId] {
        match &self.definition {
            Definition::Apply { operands, .. } => operands,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// How many axes it runs over; at least one.
    pub rank: usize,
    pub accesses: Vec<Access>,
    /// Operands come before their users.
    values: Vec<Value>,
    /// The value that fills each output buffer, densely. A position's loads all come before its
    /// stores, so an output may be the buffer of a dense load.
    pub stores: Vec<ValueId>,
}

impl Kernel {
    pub fn values(&self) -> impl ExactSizeIterator<Item = (ValueId, &Value)> {
        self.values.iter().enumerate().map(|(index, value)| (ValueId(index as u32), value))
    }

    /// The type and access of each input buffer, in slot order.
    pub fn loads(&self) -> impl Iterator<Item = (DType, &Access)> {
        self.values.iter().filter_map(|value| match value.definition {
            Definition::Load { access, .. } => Some((value.dtype, &self.accesses[access])),
            _ => None,
        })
    }

    pub fn store_types(&self) -> impl Iterator<Item = DType> {
        self.stores.iter().map(|&id| self[id].dtype)
    }

    pub fn operations(&self) -> impl Iterator<Item = Op> {
        self.values.iter().filter_map(|value| match value.definition {
            Definition::Apply { op, .. } => Some(op),
            _ => None,
        })
    }

    pub fn cost(&self) -> u32 {
        self.operations().map(Op::cost).sum()
    }

    pub fn uses(&self, dtype: DType) -> bool {
        self.values.iter().any(|value| value.dtype == dtype)
    }
}

impl Index<ValueId> for Kernel {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }
}

/// Builds a [`Kernel`], numbering its slots in order of use and lowering half precision to `f32`.
#[derive(Default)]
pub struct KernelBuilder {
    kernel: Kernel,
    known: HashMap<Value, ValueId>,
    numbers: usize,
    loads: usize,
}

impl KernelBuilder {
    pub fn number(&mut self, dtype: DType) -> ValueId {
        self.numbers += 1;
        self.define(dtype, Definition::Number { slot: self.numbers - 1 })
    }

    pub fn index(&mut self, access: Access) -> ValueId {
        let access = self.access(access);
        self.define(DType::I64, Definition::Index { access })
    }

    pub fn load(&mut self, dtype: DType, access: Access) -> ValueId {
        let access = self.access(access);
        self.loads += 1;
        self.define(dtype, Definition::Load { slot: self.loads - 1, access })
    }

    pub fn apply(&mut self, op: Op, dtype: DType, operands: &[ValueId]) -> ValueId {
        let operands: SmallVec<_> = operands
            .iter()
            .map(|&operand| self.convert(operand, op.working_type(self.kernel[operand].dtype)))
            .collect();
        let result = match op {
            Op::Cast => self.convert(operands[0], op.working_type(dtype)),
            _ => self.define(op.working_type(dtype), Definition::Apply { op, operands }),
        };
        self.convert(result, dtype)
    }

    pub fn finish(self, rank: usize, stores: Vec<ValueId>) -> Kernel {
        Kernel { rank, stores, ..self.kernel }
    }

    fn convert(&mut self, value: ValueId, dtype: DType) -> ValueId {
        if self.kernel[value].dtype == dtype {
            return value;
        }
        self.define(dtype, Definition::Apply { op: Op::Cast, operands: [value][..].into() })
    }

    fn access(&mut self, access: Access) -> usize {
        self.kernel.accesses.push(access);
        self.kernel.accesses.len() - 1
    }

    fn define(&mut self, dtype: DType, definition: Definition) -> ValueId {
        let values = &mut self.kernel.values;
        *self.known.entry(Value { dtype, definition }).or_insert_with_key(|value| {
            values.push(value.clone());
            ValueId(values.len() as u32 - 1)
        })
    }
}
