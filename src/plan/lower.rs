//! Lowers a segment of steps to a kernel, which holds no size, and the sizes to launch it with.

use foldhash::HashMap;

use super::affine::AffineExpr;
use super::axes::{Tiling, class_of};
use super::domain::{Domain, Span, Spread};
use super::draft::{DraftSizes, DraftStrides};
use super::step::{Action, Step, StepId, Steps, ViewNames};
use super::symbolic::Int;
use super::{BufferRef, Cut, Launch};
use crate::ir::{
    Access, AccessId, ConstantId, DType, Definition, IdVec, InputId, KernelBuilder, Matmul,
    MatmulOperand, NumberId, Store, StoredOperand, ValueId,
};
use crate::tree::NodeId;

/// A step that a launch stores.
pub struct Storing<'a> {
    pub step: StepId,
    pub buffer: BufferRef,
    pub spread: Spread,
    pub span: &'a Span,
    pub guard: Option<StepId>,
}

/// A launch in the making.
pub struct Lowering<'a> {
    steps: &'a Steps,
    domain: &'a Domain,
    buffer_of: &'a dyn Fn(NodeId) -> BufferRef,
    /// Where the group's earlier segments stored their steps.
    temporaries: &'a HashMap<StepId, (BufferRef, Spread)>,
    builder: KernelBuilder,
    sizes: DraftSizes,
    values: HashMap<StepId, ValueId>,
    numbers: IdVec<NumberId, usize>,
    loads: IdVec<InputId, BufferRef>,
    views: Vec<ViewNames>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        steps: &'a Steps,
        domain: &'a Domain,
        buffer_of: &'a dyn Fn(NodeId) -> BufferRef,
        temporaries: &'a HashMap<StepId, (BufferRef, Spread)>,
    ) -> Self {
        let (extents, count) = (domain.axes.extents(), domain.positions.count);
        let reduce_length = extents[domain.axes.kept_rank..].iter().copied().product();
        // A kernel that reduces a matmul numbers the lines of its table, but never the positions.
        let span = match domain.tiling.is_some() && domain.axes.has_reduction() {
            true => (count / extents[extents.len() - 1]).max(reduce_length),
            false => count,
        };
        Self {
            steps,
            domain,
            buffer_of,
            temporaries,
            builder: KernelBuilder::default(),
            sizes: DraftSizes {
                extents,
                count,
                reduce_length,
                depth: Int::ZERO,
                span,
                strides: IdVec::default(),
                constants: IdVec::default(),
            },
            values: HashMap::default(),
            numbers: IdVec::default(),
            loads: IdVec::default(),
            views: Vec::new(),
        }
    }

    pub fn compute(&mut self, id: StepId) {
        let Step { dtype, ref action, .. } = self.steps[id];
        let definition = match *action {
            Action::Number { slot } => Definition::Number { slot: self.numbers.push(slot) },
            Action::Load { node, ref address, count, guard, ref views } => {
                let (access, guard) = (self.access(address, count), guard.map(|id| self.read(id)));
                self.views.push(views.clone());
                Definition::Load { slot: self.slot((self.buffer_of)(node), dtype), access, guard }
            }
            Action::Index { ref address, count } => {
                Definition::Index { access: self.access(address, count) }
            }
            Action::Quotient { ref address, divisor } => Definition::Quotient {
                access: self.access(address, Int::ZERO),
                divisor: self.constant(divisor),
            },
            Action::Within { ref address, length } => Definition::Within {
                access: self.access(address, Int::ZERO),
                length: self.constant(length),
            },
            Action::Lookup { index, guard, length, check } => {
                let index = self.read(index);
                Definition::Lookup {
                    index: self.builder.widen(index),
                    guard: guard.map(|id| self.read(id)),
                    length: self.constant(length),
                    // Never 0, since a take comes after its operands.
                    tag: check.map(|take| self.constant(take.index().into())),
                }
            }
            Action::Apply { op, ref operands } => {
                let operands: Vec<_> = operands.iter().map(|&id| self.read(id)).collect();
                self.values.insert(id, self.builder.apply(op, dtype, &operands));
                return;
            }
            Action::Reduce { reducer, ref operands } => {
                let operands: Vec<_> = operands.iter().map(|&id| self.read(id)).collect();
                self.values.insert(id, self.builder.reduce(reducer, dtype, &operands));
                return;
            }
            Action::Scan { reducer, operand } => {
                let operand = self.read(operand);
                self.values.insert(id, self.builder.scan(reducer, dtype, operand));
                return;
            }
            Action::Matmul { operands, depth, precision, .. } => {
                let Tiling { left, row_axis, .. } =
                    self.domain.tiling.expect("the domain has seen the matmul");
                let [left, right] =
                    [left, 1 - left].map(|side| self.matmul_operand(operands[side]));
                self.sizes.depth = depth;
                self.sizes.span = self.sizes.span.max(depth);
                let matmul = Matmul {
                    left,
                    right,
                    dtype: self.steps[operands[0]].dtype,
                    row_axis,
                    precision,
                };
                self.values.insert(id, self.builder.matmul(dtype, matmul));
                return;
            }
            Action::Same(_) => unreachable!("steps are resolved before they are computed"),
        };
        self.values.insert(id, self.builder.define(dtype, definition));
    }

    /// Ends the launch, which makes these stores.
    pub fn finish(mut self, mut stores: Vec<Storing<'_>>, cut: Cut) -> Launch<DraftSizes> {
        stores.sort_by_key(|store| store.spread == Spread::Rows);
        let mut accesses = Vec::<(&Span, AccessId)>::new();
        for Storing { step, spread, span, guard, .. } in &stores {
            let (value, guard) = (self.read(*step), guard.map(|id| self.read(id)));
            let known = accesses.iter().find(|(own, _)| {
                own.count == span.count && own.address.coincides_with(&span.address)
            });
            let access = known
                .map(|&(_, access)| access)
                .unwrap_or_else(|| self.access(&span.address, span.count));
            accesses.push((span, access));
            match spread {
                Spread::Positions => self.builder.store(Store { value, access, guard }),
                Spread::Rows => self.builder.store_per_row(Store { value, access, guard }),
            }
        }
        let axes = &self.domain.axes;
        Launch {
            kernel: self.builder.finish(axes.rank(), axes.kept_rank).into(),
            sizes: self.sizes,
            numbers: self.numbers,
            loads: self.loads,
            stores: stores.iter().map(|store| store.buffer).collect(),
            views: self.views.into(),
            cut,
            block: None,
        }
    }

    /// The value of a step. A step from outside this segment is computed or loaded on first use.
    fn read(&mut self, id: StepId) -> ValueId {
        let id = self.steps.resolve(id);
        if let Some(&value) = self.values.get(&id) {
            return value;
        }
        if self.steps.is_leaf(id) {
            self.compute(id);
        } else {
            let (dtype, (buffer, spread)) = (self.steps[id].dtype, self.temporaries[&id]);
            let span = self.domain.span(spread);
            let (access, slot) = (self.access(&span.address, span.count), self.slot(buffer, dtype));
            self.views.push(ViewNames::new());
            let load = Definition::Load { slot, access, guard: None };
            self.values.insert(id, self.builder.define(dtype, load));
        }
        self.values[&id]
    }

    fn matmul_operand(&mut self, id: StepId) -> MatmulOperand {
        let Some((node, address, count, views)) = self.steps.stored_operand(id) else {
            return MatmulOperand::Computed(self.read(id));
        };
        let strides = self.domain.axes.strides(address).chain([self.depth_stride(address)]);
        let axis_strides = Vec::from_iter(strides);
        let axes = axis_strides.iter().copied().map(class_of).collect();
        let (offset, term_strides) = (address.offset, Vec::new());
        self.sizes.strides.push(DraftStrides { offset, axis_strides, term_strides });
        self.sizes.span = self.sizes.span.max(count);
        self.views.push(views.clone());
        let access = self.builder.access(Access::Strided { axes, terms: Vec::new() });
        MatmulOperand::Stored(StoredOperand {
            slot: self.slot((self.buffer_of)(node), self.steps[id].dtype),
            access,
        })
    }

    /// The stride of an address along the axis that a matmul sums over.
    fn depth_stride(&self, address: &AffineExpr) -> Int {
        self.domain.tiling.map_or(Int::ZERO, |own| address.coefficient(own.depth_axis))
    }

    fn slot(&mut self, buffer: BufferRef, dtype: DType) -> InputId {
        self.loads.find(|&known| known == buffer).unwrap_or_else(|| {
            self.loads.push(buffer);
            self.builder.input(dtype)
        })
    }

    /// Adds an access for an address among `count` elements. `count` is 0 if it is into no array.
    fn access(&mut self, address: &AffineExpr, count: Int) -> AccessId {
        let axes = &self.domain.axes;
        let (terms, term_strides) =
            address.steps().map(|(step, stride)| (self.read(step), stride)).unzip();
        let along_sums = Some(self.depth_stride(address)).filter(|&own| own != 0);
        let axis_strides = Vec::from_iter(axes.strides(address).chain(along_sums));
        let classes = axis_strides.iter().copied().map(class_of).collect();
        let strides = DraftStrides { offset: address.offset, axis_strides, term_strides };
        self.sizes.strides.push(strides);
        self.sizes.span = self.sizes.span.max(address.reach()).max(count);
        self.builder.access(match self.domain.is_dense(address, count) {
            true => Access::Dense,
            false => Access::Strided { axes: classes, terms },
        })
    }

    fn constant(&mut self, number: Int) -> ConstantId {
        self.sizes.span = self.sizes.span.max(number);
        self.sizes.constants.push(number)
    }
}
