//! What one pass over the data computes. A kernel holds no buffer, size or device.

use std::ops::Index;

use smallvec::SmallVec;

use super::{
    Access, AccessId, ConstantId, DType, IdVec, InputId, NumberId, Op, Precision, Reducer,
    StrideClass, ValueId,
};

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    Number {
        slot: NumberId,
    },
    /// Reads one element. Where the guard is false, it reads nothing and gives zero, on which no
    /// stored element depends.
    Load {
        slot: InputId,
        access: AccessId,
        guard: Option<ValueId>,
    },
    /// The address itself, as an `i64`.
    Index {
        access: AccessId,
    },
    /// The address divided by a constant. The result is arbitrary where the address is negative.
    Quotient {
        access: AccessId,
        divisor: ConstantId,
    },
    /// Whether the address lies in `0..length`.
    Within {
        access: AccessId,
        length: ConstantId,
    },
    /// An `i64` or `u64` index, brought into `0..length`; a negative one counts from the end. One
    /// that is out of range gives 0 and, unless its guard is false, is reported with `tag`. Indices
    /// that are known to be in range have no tag.
    Lookup {
        index: ValueId,
        guard: Option<ValueId>,
        length: ConstantId,
        tag: Option<ConstantId>,
    },
    /// An element-wise operation. The only ones on half-precision values are `Select`, and a `Cast`
    /// that [is direct](DType::casts_directly).
    Apply {
        op: Op,
        operands: SmallVec<[ValueId; 3]>,
    },
    /// Reduces a row: all the positions that share their kept coordinates. The operands have a
    /// [working type](Reducer::working_type).
    Reduce {
        reducer: Reducer,
        operands: SmallVec<[ValueId; 2]>,
        /// The slot of the number that it divides by, if it [divides](Reducer::divides).
        divisor: Option<NumberId>,
    },
    /// Reduces a row up to the current position. A kernel with a scan has no other scan, and no
    /// reduction.
    Scan {
        reducer: Reducer,
        operand: ValueId,
    },
    /// A kernel has at most one matmul, and then no scan. If it has reductions too, they take one pass, and it
    /// stores only rows.
    Matmul(Matmul),
}

/// The sum of `left` times `right`, in a working type, along one more axis than the kernel has.
/// `left` is constant along the kernel's last axis, and `right` along `row_axis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matmul {
    pub left: MatmulOperand,
    pub right: MatmulOperand,
    /// The type of both operands.
    pub dtype: DType,
    pub row_axis: usize,
    pub precision: Precision,
}

impl Matmul {
    /// The cost of a matmul, in the units of [`Op::cost`]. It is high so that few matmuls are
    /// pending side by side: all but one must be stored before the work that reads them all.
    pub const COST: u32 = 100;

    pub fn operands(&self) -> [MatmulOperand; 2] {
        [self.left, self.right]
    }

    pub fn stored_operands(&self) -> impl Iterator<Item = StoredOperand> + use<> {
        self.operands().into_iter().filter_map(MatmulOperand::stored)
    }

    /// The last values of its prologues.
    pub fn computed_operands(&self) -> impl Iterator<Item = ValueId> + use<> {
        self.operands().into_iter().filter_map(MatmulOperand::computed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatmulOperand {
    Stored(StoredOperand),
    /// A value that is computed as the operand's panel is loaded. With all that it reads, it is a *prologue*. Those
    /// of its accesses that move along the summed axis have an extra stride, and it checks no index.
    Computed(ValueId),
}

impl MatmulOperand {
    pub fn stored(self) -> Option<StoredOperand> {
        if let Self::Stored(own) = self { Some(own) } else { None }
    }

    pub fn computed(self) -> Option<ValueId> {
        if let Self::Computed(own) = self { Some(own) } else { None }
    }
}

/// An input that a matmul reads. Its access has an extra stride, for the summed axis, and no terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoredOperand {
    pub slot: InputId,
    pub access: AccessId,
}

impl Definition {
    pub fn access(&self) -> Option<AccessId> {
        match *self {
            Self::Load { access, .. }
            | Self::Index { access }
            | Self::Quotient { access, .. }
            | Self::Within { access, .. } => Some(access),
            _ => None,
        }
    }

    pub fn reducer(&self) -> Option<Reducer> {
        match *self {
            Self::Reduce { reducer, .. } | Self::Scan { reducer, .. } => Some(reducer),
            _ => None,
        }
    }

    pub fn divisor(&self) -> Option<NumberId> {
        if let Self::Reduce { divisor, .. } = *self { divisor } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelValue {
    pub dtype: DType,
    pub definition: Definition,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// How many axes the kernel runs over; at least one.
    pub rank: usize,
    /// How many leading axes are kept; at least one. Reductions and scans run over the rest.
    pub kept_rank: usize,
    /// The type in each input slot.
    pub inputs: IdVec<InputId, DType>,
    pub accesses: IdVec<AccessId, Access>,
    /// Operands come before their users.
    pub(super) values: IdVec<ValueId, KernelValue>,
    /// One for each output. A position's loads all come before its stores, so an output may be an
    /// input too, if no position loads what another one stores. Two outputs may be one buffer.
    pub stores: Vec<Store>,
    /// The outputs after those of `stores`, which get one element for each row.
    pub row_stores: Vec<Store>,
}

/// Writes a value at an address. Only a kernel with no reduction and no matmul may have a guard, terms
/// in the address, or several addresses among its `stores`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub value: ValueId,
    pub access: AccessId,
    /// Where the guard is false, nothing is written.
    pub guard: Option<ValueId>,
}

impl Kernel {
    pub fn values(
        &self,
    ) -> impl DoubleEndedIterator<Item = (ValueId, &KernelValue)> + ExactSizeIterator {
        self.values.entries()
    }

    /// Whether the kernel has axes to reduce or scan over.
    pub fn has_reduction(&self) -> bool {
        self.kept_rank < self.rank
    }

    pub fn scans(&self) -> bool {
        self.values.iter().any(|value| matches!(value.definition, Definition::Scan { .. }))
    }

    pub fn matmul(&self) -> Option<(ValueId, Matmul)> {
        self.values().find_map(|(id, value)| match value.definition {
            Definition::Matmul(matmul) => Some((id, matmul)),
            _ => None,
        })
    }

    /// The axes of the matmul's rows and columns, along which operands A and B move, in that order.
    pub fn matmul_axes(&self) -> [usize; 2] {
        [self.matmul().expect("the kernel has a matmul").1.row_axis, self.rank - 1]
    }

    /// The axes other than rows and columns along which a matmul's operand moves.
    pub fn batch_axes(&self, operand: StoredOperand) -> impl Iterator<Item = usize> {
        let Access::Strided { axes, .. } = &self.accesses[operand.access] else {
            unreachable!("a matmul operand has strides")
        };
        let lines = self.matmul_axes();
        (0..self.rank).filter(move |axis| axes[*axis] != StrideClass::Zero && !lines.contains(axis))
    }

    /// The reducer of a reduction or scan, and the type of its elements.
    pub fn reduction(&self, id: ValueId) -> (Reducer, DType) {
        let reducer = self[id].definition.reducer().expect("the value is a reduction or a scan");
        (reducer, self[self.operands(id)[0]].dtype)
    }

    /// Whether a value is a sum, a dot product or a mean, of floats or complex numbers.
    pub fn is_float_sum(&self, id: ValueId) -> bool {
        use Reducer::{Dot, Mean, Sum};
        matches!(self[id].definition, Definition::Reduce { reducer: Sum | Dot | Mean, .. })
            && self[id].dtype.part().is_float()
    }

    /// Every value that this one reads: as an operand, a guard or a term of its address.
    pub fn operands(&self, id: ValueId) -> SmallVec<[ValueId; 4]> {
        let definition = &self[id].definition;
        let terms = definition.access().map_or(&[][..], |access| self.accesses[access].terms());
        let mut all = SmallVec::from_slice(terms);
        match definition {
            Definition::Load { guard, .. } => all.extend(*guard),
            Definition::Lookup { index, guard, .. } => {
                all.extend([*index].into_iter().chain(*guard));
            }
            Definition::Apply { operands, .. } => all.extend_from_slice(operands),
            Definition::Reduce { operands, .. } => all.extend_from_slice(operands),
            Definition::Scan { operand, .. } => all.push(*operand),
            Definition::Matmul(matmul) => all.extend(matmul.computed_operands()),
            _ => {}
        }
        all
    }

    /// For each value, whether it is one of the `roots`, or they read it other than through a matmul.
    pub fn beneath(&self, roots: impl IntoIterator<Item = ValueId>) -> IdVec<ValueId, bool> {
        let mut is_reached = IdVec::from_iter(self.values.iter().map(|_| false));
        roots.into_iter().for_each(|id| is_reached[id] = true);
        for (id, value) in self.values().rev() {
            if is_reached[id] && !matches!(value.definition, Definition::Matmul(_)) {
                self.operands(id).iter().for_each(|&operand| is_reached[operand] = true);
            }
        }
        is_reached
    }

    /// For each value, whether the kernel computes it at each of its positions. That leaves out what only a
    /// matmul's prologues need, and where a matmul is reduced, what only the rows need.
    pub fn at_positions(&self) -> IdVec<ValueId, bool> {
        if self.has_reduction() && self.matmul().is_some() {
            return self.beneath(self.reductions().flat_map(|id| self.operands(id)));
        }
        let computed = self.matmul().into_iter().flat_map(|(_, own)| own.computed_operands());
        let (in_prologues, ids) = (self.beneath(computed), self.values().map(|(id, _)| id));
        self.beneath(
            ids.filter(|&id| !in_prologues[id]).chain(self.stores.iter().map(|own| own.value)),
        )
    }

    /// Its reductions, or its scan.
    pub fn reductions(&self) -> impl Iterator<Item = ValueId> {
        self.values().filter(|(_, value)| value.definition.reducer().is_some()).map(|(id, _)| id)
    }

    /// For each value, whether it comes only from numbers and the accesses that `stays` accepts.
    pub fn invariants(&self, stays: impl Fn(&Access) -> bool) -> Vec<bool> {
        self.invariants_with(stays, |_| false)
    }

    /// As [`invariants`](Self::invariants), if the values that `is_known` accepts are invariant too.
    pub fn invariants_with(
        &self,
        stays: impl Fn(&Access) -> bool,
        is_known: impl Fn(ValueId) -> bool,
    ) -> Vec<bool> {
        let mut invariant: Vec<bool> = Vec::new();
        for (id, value) in self.values() {
            let follows = value.definition.reducer().is_none()
                && !matches!(value.definition, Definition::Matmul(_))
                && value.definition.access().is_none_or(|access| stays(&self.accesses[access]))
                && self.operands(id).iter().all(|operand| invariant[operand.index()]);
            invariant.push(follows || is_known(id));
        }
        invariant
    }

    /// The slot and access of each load. A matmul's stored operands are not loads.
    pub fn loads(&self) -> impl Iterator<Item = (InputId, AccessId)> {
        self.values.iter().filter_map(|value| match value.definition {
            Definition::Load { slot, access, .. } => Some((slot, access)),
            _ => None,
        })
    }

    /// The type of each load whose address moves, and of each store.
    pub fn moved_types(&self) -> impl Iterator<Item = DType> {
        let moves = |access: &Access| !access.ignores_axes() || !access.terms().is_empty();
        let loads = self.loads().filter(move |&(_, access)| moves(&self.accesses[access]));
        loads.map(|(slot, _)| self.inputs[slot]).chain(self.store_types())
    }

    /// Whether each position is its own address in every output.
    pub fn stores_densely(&self) -> bool {
        (self.stores.iter())
            .all(|store| store.guard.is_none() && self.accesses[store.access] == Access::Dense)
    }

    /// The accesses of all the stores, each once.
    pub fn store_accesses(&self) -> Vec<AccessId> {
        let mut all = Vec::from_iter(self.stores.iter().chain(&self.row_stores).map(|s| s.access));
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The terms of all the stores' addresses, each once.
    pub fn store_terms(&self) -> Vec<ValueId> {
        let terms = self.stores.iter().flat_map(|store| self.accesses[store.access].terms());
        let mut all = Vec::from_iter(terms.copied());
        all.sort_unstable();
        all.dedup();
        all
    }

    pub fn number_types(&self) -> impl Iterator<Item = DType> {
        let is_number =
            |value: &&KernelValue| matches!(value.definition, Definition::Number { .. });
        self.values.iter().filter(is_number).map(|value| value.dtype)
    }

    pub fn store_types(&self) -> impl Iterator<Item = DType> {
        self.stores.iter().map(|store| self[store.value].dtype)
    }

    pub fn output_types(&self) -> impl Iterator<Item = DType> {
        self.stores.iter().chain(&self.row_stores).map(|store| self[store.value].dtype)
    }

    /// Each element-wise operation, with the type of its first operand.
    pub fn operations(&self) -> impl Iterator<Item = (Op, DType)> {
        self.values.iter().filter_map(|value| match value.definition {
            Definition::Apply { op, ref operands } => Some((op, self[operands[0]].dtype)),
            _ => None,
        })
    }

    /// Whether the kernel may report a bad index, and so takes a fault buffer.
    pub fn checks_indices(&self) -> bool {
        (self.values.iter())
            .any(|value| matches!(value.definition, Definition::Lookup { tag: Some(_), .. }))
    }

    /// The cost of the operations and strided addresses, in the units of [`Op::cost`].
    pub fn cost(&self) -> u32 {
        let strided = self.accesses.iter().filter(|access| **access != Access::Dense);
        self.operations().map(|(op, dtype)| op.cost(dtype)).sum::<u32>() + strided.count() as u32
    }

    /// Whether any value has this type, or is complex with parts of this type.
    pub fn uses(&self, dtype: DType) -> bool {
        self.values.iter().any(|value| value.dtype == dtype || value.dtype.part() == dtype)
    }
}

impl Index<ValueId> for Kernel {
    type Output = KernelValue;

    fn index(&self, id: ValueId) -> &KernelValue {
        &self.values[id]
    }
}
