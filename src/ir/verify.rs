//! Checks the rules that schedules, code generators and the CPU assume of every kernel.

use super::{
    Access, AccessId, DType, Definition, Kernel, Matmul, MatmulOperand, Op, ReducePasses, Reducer,
    Store, StoredOperand, StrideClass, ValueId,
};

/// Success, or the first rule that is broken.
pub type Verdict = Result<(), String>;

/// Returns the message as a [`Verdict`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use ensure;

impl Kernel {
    pub fn verify(&self) -> Verdict {
        ensure!((1..=self.rank).contains(&self.kept_rank), "it keeps no axis, or too many");
        for (id, _) in self.values() {
            self.verify_value(id).map_err(|rule| format!("value {id}: {rule}"))?;
        }
        self.verify_kind()?;
        self.stores.iter().chain(&self.row_stores).try_for_each(|store| self.verify_store(store))
    }

    /// A kernel has a scan alone, or else any reductions and at most one matmul.
    fn verify_kind(&self) -> Verdict {
        let count = |is_counted: fn(&Definition) -> bool| {
            self.values.iter().filter(|value| is_counted(&value.definition)).count()
        };
        let reductions = count(|own| matches!(own, Definition::Reduce { .. }));
        let scans = count(|own| matches!(own, Definition::Scan { .. }));
        let matmuls = count(|own| matches!(own, Definition::Matmul(_)));
        ensure!(scans + matmuls.max(reductions.min(1)) <= 1, "a scan or matmul is not alone");
        ensure!(self.has_reduction() || reductions + scans == 0, "it reduces over no axis");
        if self.has_reduction() && matmuls > 0 {
            ensure!(
                ReducePasses::of(self).passes.len() == 1,
                "it reduces a matmul in several passes"
            );
            ensure!(
                self.stores.is_empty() && !self.checks_indices(),
                "it does more than reduce a matmul"
            );
        }
        ensure!(self.has_reduction() || self.row_stores.is_empty(), "it has no rows to store");
        let is_elementwise = !self.has_reduction() && matmuls == 0;
        let is_usual = |store: &Store| store.access == self.stores[0].access;
        ensure!(is_elementwise || self.stores.iter().all(is_usual), "it stores at two addresses");
        let mut stores = self.stores.iter().chain(&self.row_stores);
        let is_affine = |store: &Store| self.accesses[store.access].terms().is_empty();
        ensure!(is_elementwise || stores.clone().all(is_affine), "a store's address is not affine");
        ensure!(is_elementwise || stores.all(|store| store.guard.is_none()), "it guards a store");
        Ok(())
    }

    fn verify_store(&self, &Store { value, access, guard }: &Store) -> Verdict {
        ensure!(self.values.has(value), "it stores an undefined value");
        ensure!(guard.is_none_or(|id| self[id].dtype == DType::Bool), "a guard is not a bool");
        self.verify_access(access, self.rank)
    }

    fn verify_access(&self, access: AccessId, rank: usize) -> Verdict {
        ensure!(self.accesses.has(access), "access {access} is undefined");
        if let Access::Strided { axes, .. } = &self.accesses[access] {
            ensure!(axes.len() == rank, "access {access} has {} of {rank} strides", axes.len());
        }
        Ok(())
    }

    fn verify_value(&self, id: ValueId) -> Verdict {
        let (dtype, definition) = (self[id].dtype, &self[id].definition);
        if let Some(access) = definition.access() {
            let in_prologue = |cause| match self.matmul().is_some() && !self.at_positions()[id] {
                true => self.verify_access(access, self.rank + 1),
                false => Err(cause),
            };
            self.verify_access(access, self.rank).or_else(in_prologue)?;
        }
        ensure!(self.operands(id).iter().all(|&operand| operand < id), "an operand comes later");
        let terms = definition.access().map_or(&[][..], |access| self.accesses[access].terms());
        ensure!(terms.iter().all(|&term| self[term].dtype == DType::I64), "a term is not an i64");
        if let Definition::Load { guard: Some(guard), .. }
        | Definition::Lookup { guard: Some(guard), .. } = *definition
        {
            ensure!(self[guard].dtype == DType::Bool, "its guard is not a bool");
        }
        match *definition {
            Definition::Load { slot, .. } => {
                ensure!(self.inputs.has(slot), "input {slot} is undefined");
                ensure!(self.inputs[slot] == dtype, "input {slot} is not of {dtype}");
            }
            Definition::Apply { op, ref operands } => {
                ensure!(operands.len() == op.arity(), "{op:?} has {} operands", operands.len());
                let has_half = operands.iter().chain([&id]).any(|&own| self[own].dtype.is_half());
                ensure!(!has_half || matches!(op, Op::Select | Op::Cast), "{op:?} is on halves");
            }
            Definition::Reduce { .. } | Definition::Scan { .. } => {
                let (_, element) = self.reduction(id);
                ensure!(Reducer::working_type(element) == element, "{element} is too narrow");
            }
            Definition::Matmul(matmul) => self.verify_matmul(matmul)?,
            _ => {}
        }
        Ok(())
    }

    fn verify_matmul(&self, matmul: Matmul) -> Verdict {
        let fixed_axes = [self.rank - 1, matmul.row_axis];
        for (operand, axis) in matmul.operands().into_iter().zip(fixed_axes) {
            let is_fixed = |access: AccessId| {
                let own = &self.accesses[access];
                *own == Access::Dense || own.stride_along(axis) == StrideClass::Zero
            };
            let is_fixed = match operand {
                MatmulOperand::Stored(StoredOperand { slot, access }) => {
                    ensure!(self.inputs.has(slot), "input {slot} is undefined");
                    self.verify_access(access, self.rank + 1)?;
                    is_fixed(access) && self.accesses[access].terms().is_empty()
                }
                MatmulOperand::Computed(root) => {
                    let prologue = self.beneath([root]);
                    let mut values = self.values().filter(|&(id, _)| prologue[id]);
                    values.all(|(_, value)| value.definition.access().is_none_or(is_fixed))
                }
            };
            ensure!(is_fixed, "an operand is not the same all along axis {axis}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Id, InputId, KernelBuilder};

    /// Stores the negation of its one input.
    fn negation() -> Kernel {
        let mut builder = KernelBuilder::default();
        let (slot, access) = (builder.input(DType::F32), builder.access(Access::Dense));
        let load = builder.define(DType::F32, Definition::Load { slot, access, guard: None });
        let negated = builder.apply(Op::Neg, DType::F32, &[load]);
        builder.store(Store { value: negated, access, guard: None });
        builder.finish(1, 1)
    }

    #[test]
    fn each_broken_rule_is_named() {
        let verdict = |damage: &dyn Fn(&mut Kernel)| {
            let mut kernel = negation();
            damage(&mut kernel);
            kernel.verify().err().unwrap_or_default()
        };
        let [load, negated] = [0, 1].map(ValueId::at);
        let redefined = |definition: Definition| {
            verdict(&|kernel| kernel.values[negated].definition = definition.clone())
        };
        let apply = |op, operand| Definition::Apply { op, operands: [operand][..].into() };
        assert_eq!(verdict(&|_| ()), "");
        assert_eq!(redefined(apply(Op::Neg, negated)), "value 1: an operand comes later");
        assert_eq!(redefined(apply(Op::Add, load)), "value 1: Add has 1 operands");
        let scan = Definition::Scan { reducer: Reducer::Sum, operand: load };
        assert_eq!(redefined(scan), "it reduces over no axis");
        assert_eq!(
            verdict(&|kernel| kernel.inputs[InputId::at(0)] = DType::I32),
            "value 0: input 0 is not of f32"
        );
        assert_eq!(
            verdict(&|kernel| kernel.values[negated].dtype = DType::F16),
            "value 1: Neg is on halves"
        );
        assert_eq!(
            verdict(&|kernel| kernel.stores[0].value = ValueId::at(2)),
            "it stores an undefined value"
        );
    }
}
