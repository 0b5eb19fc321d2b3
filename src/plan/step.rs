//! What is left of a tree once its views have become arithmetic on coordinates.

use std::ops::Index;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::affine::AffineExpr;
use super::symbolic::Int;
use crate::ir::{DType, Op, Precision, Reducer, ids};
use crate::tree::NodeId;

/// An expression with more steps than this becomes a step itself, so that any step fits a kernel.
pub const MAX_STEPS_IN_EXPR: usize = 8;

ids! {
    /// A step of the plan that is being made.
    StepId;
}

/// What a step does: a kernel's `Definition`, with the sizes still in it. `count` is the number of
/// elements that `address` runs over.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Action {
    Number {
        slot: usize,
    },
    /// From an input, or from where an earlier group stored the node.
    Load {
        node: NodeId,
        address: AffineExpr,
        count: Int,
        guard: Option<StepId>,
        views: ViewNames,
    },
    Index {
        address: AffineExpr,
        count: Int,
    },
    Quotient {
        address: AffineExpr,
        divisor: Int,
    },
    Within {
        address: AffineExpr,
        length: Int,
    },
    /// An index of a `take`. `check` is that `take`, unless the index is known to be in range.
    Lookup {
        index: StepId,
        guard: Option<StepId>,
        length: Int,
        check: Option<NodeId>,
    },
    Apply {
        op: Op,
        operands: SmallVec<[StepId; 3]>,
    },
    Reduce {
        reducer: Reducer,
        operands: SmallVec<[StepId; 3]>,
    },
    Scan {
        reducer: Reducer,
        operand: StepId,
    },
    /// The operands are loads or prologues, whose addresses run along `depth_axis` too.
    Matmul {
        operands: [StepId; 2],
        depth: Int,
        depth_axis: usize,
        precision: Precision,
    },
    /// Another step's value.
    Same(StepId),
}

/// The views on the way from a result to an array, each named once.
pub type ViewNames = Vec<&'static str>;

pub struct Step {
    pub dtype: DType,
    pub action: Action,
    /// The node whose value it is. Coordinates and guards have none.
    pub node: Option<NodeId>,
}

impl Action {
    pub fn address(&self) -> Option<&AffineExpr> {
        match self {
            Self::Load { address, .. }
            | Self::Index { address, .. }
            | Self::Quotient { address, .. }
            | Self::Within { address, .. } => Some(address),
            _ => None,
        }
    }

    pub fn is_reduction_or_scan(&self) -> bool {
        matches!(self, Self::Reduce { .. } | Self::Scan { .. })
    }
}

impl Step {
    /// The cost of the step, in the units of `Op::cost`.
    pub fn cost(&self) -> u32 {
        match self.action {
            Action::Apply { op, .. } => op.cost(self.dtype),
            Action::Lookup { .. } | Action::Quotient { .. } => Op::Div.cost(DType::I64),
            Action::Reduce { .. } | Action::Scan { .. } | Action::Matmul { .. } => Reducer::COST,
            _ => Op::Add.cost(DType::I64),
        }
    }
}

/// At which positions a coordinate lies within a range.
#[derive(Clone, Copy)]
pub enum Inside {
    Always,
    Never,
    Where(StepId),
}

#[derive(Default)]
pub struct Steps {
    steps: Vec<Step>,
    /// The coordinates and guards, so that loads share them. One may serve several groups, since
    /// it means the same arithmetic in each.
    known: HashMap<Action, StepId>,
}

impl Steps {
    /// A step for a value of `node`, to be defined later.
    pub fn promise(&mut self, node: NodeId, dtype: DType) -> StepId {
        let id = StepId(self.steps.len() as u32);
        self.steps.push(Step { dtype, action: Action::Same(id), node: Some(node) });
        id
    }

    pub fn define(&mut self, id: StepId, action: Action) {
        self.steps[id.0 as usize].action = action;
    }

    /// Finds or adds a step that is no node's value, such as a coordinate or a guard.
    pub fn derive(&mut self, dtype: DType, action: Action) -> StepId {
        *self.known.entry(action).or_insert_with_key(|action| {
            self.steps.push(Step { dtype, action: action.clone(), node: None });
            StepId(self.steps.len() as u32 - 1)
        })
    }

    /// The step that does the work of this one.
    pub fn resolve(&self, mut id: StepId) -> StepId {
        while let Action::Same(other) = self[id].action {
            id = other;
        }
        id
    }

    /// The steps that this one reads, resolved.
    pub fn operands(&self, id: StepId) -> SmallVec<[StepId; 4]> {
        let action = &self[id].action;
        let terms = action.address().into_iter().flat_map(AffineExpr::steps);
        let mut all: SmallVec<_> = terms.map(|(step, _)| step).collect();
        match action {
            Action::Load { guard, .. } => all.extend(*guard),
            Action::Lookup { index, guard, .. } => all.extend([*index].into_iter().chain(*guard)),
            Action::Apply { operands, .. } | Action::Reduce { operands, .. } => {
                all.extend_from_slice(operands);
            }
            Action::Scan { operand, .. } => all.push(*operand),
            Action::Matmul { operands, .. } => all.extend(*operands),
            _ => {}
        }
        all.iter_mut().for_each(|step| *step = self.resolve(*step));
        all
    }

    /// Whether each kernel that needs this step computes it afresh, since it reads no other step. A
    /// coordinate or guard counts only if it follows one axis, so that all the leaves that a load
    /// needs fit in a kernel with it.
    pub fn is_leaf(&self, id: StepId) -> bool {
        let Step { node, action, .. } = &self[id];
        let follows_one_axis = |address: &AffineExpr| address.coefficients().count() == 1;
        (node.is_some() || action.address().is_some_and(follows_one_axis))
            && self.operands(id).is_empty()
    }

    /// The node, address, count and views of a matmul's operand, if it is a plain load and so no prologue.
    pub fn stored_operand(&self, id: StepId) -> Option<(NodeId, &AffineExpr, Int, &ViewNames)> {
        match self[self.resolve(id)].action {
            Action::Load { node, ref address, count, guard: None, ref views }
                if address.steps().next().is_none() =>
            {
                Some((node, address, count, views))
            }
            _ => None,
        }
    }

    /// The same coordinate as a step, through which no later division or address can see.
    pub fn conceal(&mut self, address: AffineExpr) -> AffineExpr {
        let (least, greatest) = (address.least, address.greatest);
        AffineExpr::of_step(
            self.derive(DType::I64, Action::Index { address, count: Int::ZERO }),
            least,
            greatest,
        )
    }

    /// The row-major position of these coordinates.
    pub fn ravel(&mut self, coordinates: &[AffineExpr], lengths: &[Int]) -> AffineExpr {
        let mut position = AffineExpr::constant(0);
        for (coordinate, &length) in coordinates.iter().zip(lengths) {
            position = self.shorten(coordinate.clone().plus(&position, length));
        }
        position
    }

    /// The quotient and remainder of a coordinate. The remainder is written as
    /// `address - quotient * divisor`, so the quotient cancels wherever an address puts the two
    /// together again.
    pub fn divide(&mut self, address: AffineExpr, divisor: Int) -> (AffineExpr, AffineExpr) {
        if divisor == 1 {
            return (address, AffineExpr::constant(0));
        }
        let [least, greatest] = [address.least, address.greatest].map(|end| end / divisor);
        let quotient = if least == greatest {
            AffineExpr::constant(least)
        } else {
            let action = Action::Quotient { address: address.clone(), divisor };
            AffineExpr::of_step(self.derive(DType::I64, action), least, greatest)
        };
        let remainder = address.plus(&quotient, -divisor).below(divisor);
        (quotient, self.shorten(remainder))
    }

    /// Where `address` lies in `0..length`.
    pub fn within(&mut self, address: &AffineExpr, length: Int) -> Inside {
        let inside = address.clone().below(length);
        if inside.least > inside.greatest {
            Inside::Never
        } else if inside == *address {
            Inside::Always
        } else {
            Inside::Where(
                self.derive(DType::Bool, Action::Within { address: address.clone(), length }),
            )
        }
    }

    pub fn both(&mut self, first: Option<StepId>, second: StepId) -> StepId {
        first.map_or(second, |first| {
            self.derive(
                DType::Bool,
                Action::Apply { op: Op::And, operands: [first, second][..].into() },
            )
        })
    }

    fn shorten(&mut self, address: AffineExpr) -> AffineExpr {
        if address.steps().count() <= MAX_STEPS_IN_EXPR {
            return address;
        }
        let (least, greatest) = (address.least, address.greatest);
        AffineExpr::of_step(
            self.derive(DType::I64, Action::Index { address, count: Int::ZERO }),
            least,
            greatest,
        )
    }
}

impl Index<StepId> for Steps {
    type Output = Step;

    fn index(&self, id: StepId) -> &Step {
        &self.steps[id.0 as usize]
    }
}
