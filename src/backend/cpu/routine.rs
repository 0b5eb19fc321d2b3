//! Lowers the values of one stage to the body of a routine, and lists the operands that it needs.

use foldhash::HashMap;

use super::jit::{Body, InstructionId, Source, Stride};
use super::lines::Layout;
use super::stages::Stages;
use super::steps::Operand;
use crate::ir::{Definition, Op, ValueId};

#[derive(Default)]
pub struct RoutineBuilder {
    pub body: Body,
    pub operands: Vec<Operand>,
    pub follows_lines: bool,
    vectors: HashMap<ValueId, InstructionId>,
}

impl RoutineBuilder {
    /// Starts a routine that computes these values.
    pub fn new(stages: &Stages<'_>, values: &[ValueId]) -> Self {
        let (kernel, mut routine) = (&stages.program.kernel, Self::default());
        let op_of = |id: ValueId| match kernel[id].definition {
            Definition::Apply { op, .. } => op,
            _ => unreachable!("a routine has only operations"),
        };
        for &id in values {
            let operands = stages.operands(id);
            let vectors = Vec::from_iter(operands.iter().map(|&own| routine.vector(stages, own)));
            let vector = match op_of(id) {
                Op::Select => {
                    let comparison = op_of(kernel.operands(id)[0]);
                    routine.body.select(comparison, kernel[operands[0]].dtype, &vectors)
                }
                op => routine.body.apply(op, kernel[id].dtype, &vectors).expect("it is supported"),
            };
            routine.vectors.insert(id, vector);
        }
        routine
    }

    /// The vector of a value, which is loaded if the routine lacks it.
    pub fn vector(&mut self, stages: &Stages<'_>, id: ValueId) -> InstructionId {
        if let Some(&vector) = self.vectors.get(&id) {
            return vector;
        }
        let (value, layout) =
            (&stages.program.kernel[id], stages.layout(id).filter(|_| stages.is_read_in_place(id)));
        let given = stages.program.given.iter().position(|&own| own == id);
        let operand = match (layout, given, value.definition.access()) {
            _ if stages.is_uniform(id) => Operand::Uniform(id),
            (Some(_), Some(index), _) => Operand::Given(index),
            (Some(Layout::Repeated), _, Some(access)) => Operand::Repeated { id, access },
            (Some(_), _, Some(access)) => Operand::Load { id, access },
            _ => Operand::Block(id),
        };
        let size = value.dtype.size();
        let source = match (operand, layout) {
            (Operand::Uniform(_), _) => Source::Uniform(size),
            (_, Some(Layout::Spread)) => Source::Spread(size),
            (_, Some(Layout::Strided(elements))) => Source::Strided(Stride { elements, size }),
            _ => Source::Runs {
                prefetches: stages.facts.is_large && matches!(operand, Operand::Load { .. }),
            },
        };
        self.follows_lines |= layout.is_some_and(|layout| layout != Layout::Contiguous);
        let vector = self.body.load(self.operands.len(), source);
        self.operands.push(operand);
        *self.vectors.entry(id).or_insert(vector)
    }

    /// The stores must follow all the loads.
    pub fn store(&mut self, operand: Operand, vector: InstructionId, streams: bool) {
        self.body.store(self.operands.len(), vector, streams);
        self.operands.push(operand);
    }
}
