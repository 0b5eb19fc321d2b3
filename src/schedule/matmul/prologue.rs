//! Finds how a prologue can compute a packet of neighbouring elements at once.
//!
//! Take windows over a padded image with 64 channels. Eight neighbouring terms of a sum lie in one pixel, so their
//! quotients and guards are the same, and one load brings them all. That holds wherever the strides, offsets,
//! divisors and lengths are multiples of the packet's width.

use super::problem::Fetch;
use crate::ir::{Definition, IdVec, Kernel, LaunchSizes, Op, StrideClass, ValueId};
use crate::schedule::PACKET_BYTES;

/// The values of a prologue, for a packet that lies along one axis.
pub struct PrologueLanes {
    pub root: ValueId,
    pub axis: usize,
    pub is_member: IdVec<ValueId, bool>,
    /// Whether each differs from lane to lane. Quotients and range tests are taken not to.
    pub varies: IdVec<ValueId, bool>,
}

/// A prologue that only chooses between a load and a number, as a padded view does.
pub struct Move {
    pub load: ValueId,
    /// All that must be true for the load to be chosen.
    pub conditions: Vec<ValueId>,
    pub otherwise: Option<ValueId>,
}

impl PrologueLanes {
    pub fn along(kernel: &Kernel, root: ValueId, axis: usize) -> Self {
        let mut varies = IdVec::<ValueId, bool>::default();
        for (id, value) in kernel.values() {
            let moves = match value.definition {
                Definition::Load { access, .. } | Definition::Index { access } => {
                    kernel.accesses[access].stride_along(axis) != StrideClass::Zero
                }
                _ => false,
            };
            varies.push(moves || kernel.operands(id).iter().any(|&own| varies[own]));
        }
        Self { root, axis, is_member: kernel.beneath([root]), varies }
    }

    /// The prologue as a move of whole packets of this width, if it is one.
    pub fn as_move(&self, kernel: &Kernel, width: usize) -> Option<Move> {
        let (load, condition, otherwise) = match kernel[self.root].definition {
            Definition::Apply { op: Op::Select, ref operands } => {
                (operands[1], Some(operands[0]), Some(operands[2]))
            }
            _ => (self.root, None, None),
        };
        let Definition::Load { access, guard, .. } = kernel[load].definition else { return None };
        let is_whole = condition.is_none_or(|own| !self.varies[own])
            && (width == 1 || kernel.accesses[access].stride_along(self.axis) == StrideClass::One)
            && otherwise
                .is_none_or(|own| matches!(kernel[own].definition, Definition::Number { .. }));
        let conditions =
            condition.into_iter().chain(guard.filter(|&own| Some(own) != condition)).collect();
        is_whole.then_some(Move { load, conditions, otherwise })
    }

    /// The numbers that a packet's width must divide. `None` if no packet would be right.
    fn steps(&self, kernel: &Kernel, sizes: &LaunchSizes) -> Option<Vec<i64>> {
        let mut steps = vec![*sizes.extents.get(self.axis).unwrap_or(&sizes.depth) as i64];
        for (id, value) in kernel.values().filter(|&(id, _)| self.is_member[id]) {
            let (access, constant) = match value.definition {
                Definition::Load { access, .. } => (access, None),
                Definition::Quotient { access, divisor: own }
                | Definition::Within { access, length: own } => {
                    (access, Some(sizes.constants[own] as i64))
                }
                _ => continue,
            };
            match kernel.accesses[access].stride_along(self.axis) {
                _ if kernel.operands(id).iter().any(|&own| self.varies[own]) => return None,
                StrideClass::Any if constant.is_some() => return None,
                StrideClass::Any | StrideClass::Zero => {}
                StrideClass::One => {
                    let own = &sizes.strides[access];
                    let others =
                        own.axis_strides.iter().enumerate().filter(|&(axis, _)| axis != self.axis);
                    steps.extend(others.map(|(_, stride)| stride).chain(&own.term_strides));
                    steps.extend([own.offset].into_iter().chain(constant));
                }
            }
        }
        Some(steps)
    }
}

impl Fetch {
    /// Packets lie along the sums, unless the load that reads the most is contiguous only along the lines.
    pub(super) fn of_prologue(
        kernel: &Kernel,
        sizes: &LaunchSizes,
        root: ValueId,
        line_axis: usize,
    ) -> Self {
        let is_member = kernel.beneath([root]);
        let loads = kernel.values().filter_map(|(id, value)| match value.definition {
            Definition::Load { access, .. } if is_member[id] => Some(&kernel.accesses[access]),
            _ => None,
        });
        let classes = loads.map(|own| {
            (!own.terms().is_empty(), [line_axis, kernel.rank].map(|axis| own.stride_along(axis)))
        });
        let moves_along = |&(has_terms, all): &(bool, [StrideClass; 2])| {
            all.into_iter().filter(|&own| has_terms || own != StrideClass::Zero).count()
        };
        let is_deep = classes
            .max_by_key(moves_along)
            .is_none_or(|(_, [line, depth])| line != StrideClass::One || depth == StrideClass::One);
        let lanes =
            PrologueLanes::along(kernel, root, if is_deep { kernel.rank } else { line_axis });
        let steps = lanes.steps(kernel, sizes).unwrap_or(vec![1]);
        let dtype = kernel[root].dtype;
        let fetch = Self::of_rows(dtype, is_deep, &steps);
        let is_moved =
            fetch.is_addressable && lanes.as_move(kernel, PACKET_BYTES / dtype.size()).is_some();
        Self { is_computed: true, is_moved, ..fetch }
    }
}
