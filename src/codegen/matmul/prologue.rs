//! Fills the templates in `matmul/prologue/`, which compute one packet of an operand.

use super::TileCode;
use crate::codegen::address::{Address, Position};
use crate::codegen::emit::{temporary, type_name, word_name};
use crate::codegen::mapper::Mapper;
use crate::codegen::object::MappedObject;
use crate::codegen::template::{Filled, template};
use crate::ir::{Definition, Op, StrideClass, ValueId};
use crate::schedule::{PACKET_BYTES, PrologueLanes};

struct PrologueCode<'a> {
    mapper: &'a Mapper<'a>,
    root: ValueId,
    lanes: PrologueLanes,
    width: usize,
    /// The position of the first lane.
    start: Position,
}

/// A prologue that only chooses between a load and a value that all lanes share, as a padded view does.
struct Move {
    load: ValueId,
    /// All that must be true for the load to be chosen.
    conditions: Vec<ValueId>,
    otherwise: Option<ValueId>,
}

impl TileCode<'_> {
    /// Computes a packet of `width` elements of one operand, which lie along the sums if it `is_deep`. The template in
    /// which these lines stand gives them `line`, `term` and `is_inside`, and takes the result as `how` says:
    /// with the macro `MOVE` for a packet that is loaded, and with `KEEP` for any other.
    pub(super) fn prologue(
        &self,
        side: usize,
        (is_deep, width): (bool, usize),
        how: &dyn Fn(&str, &[&str]) -> Filled,
    ) -> Vec<String> {
        let (mapper, kernel) = (self.mapper, self.mapper.kernel);
        let root = self.matmul.operands()[side].computed().expect("the operand has a prologue");
        let axis = if is_deep { kernel.rank } else { kernel.matmul_axes()[side] };
        let [row, column] = if side == 0 { ["own_line", "0"] } else { ["0", "own_line"] };
        let mut start = self.position.in_tile(self.matmul.row_axis, row, column);
        start.coordinates.push("own_term".into());
        let mut lanes = PrologueLanes::along(kernel, root, axis);
        if width == 1 {
            lanes.varies = kernel.values().map(|_| false).collect();
        }
        let code = PrologueCode { mapper, root, lanes, width, start };
        let as_move = code.as_move();
        let template = match as_move {
            Some(_) => template!("matmul/prologue/move.h"),
            None => template!("matmul/prologue/compute.h"),
        };
        self.nest.expand(template, &[], &|name, arguments| {
            let own = match &as_move {
                Some(own) => code.fill_move(own, name),
                None => code.fill(name, arguments),
            };
            own.or_else(|| how(name, arguments)).or_else(|| match name {
                "WORD" => Some(vec![word_name(self.element_type().size() * width)]),
                _ => self.fill_side(side, name, arguments),
            })
        })
    }
}

impl PrologueCode<'_> {
    fn as_move(&self) -> Option<Move> {
        let kernel = self.mapper.kernel;
        let (load, condition, otherwise) = match kernel[self.root].definition {
            Definition::Apply { op: Op::Select, ref operands } => {
                (operands[1], Some(operands[0]), Some(operands[2]))
            }
            _ => (self.root, None, None),
        };
        let Definition::Load { guard, .. } = kernel[load].definition else { return None };
        let is_shared = condition.iter().chain(&otherwise).all(|&own| !self.lanes.varies[own]);
        let conditions =
            condition.into_iter().chain(guard.filter(|&own| Some(own) != condition)).collect();
        (is_shared && (self.width == 1 || self.is_packet(load))).then_some(Move {
            load,
            conditions,
            otherwise,
        })
    }

    fn fill_move(&self, Move { load, conditions, otherwise }: &Move, name: &str) -> Filled {
        let kernel = self.mapper.kernel;
        let MappedObject::Array { input, address, .. } = self.mapper.objects[load.index()] else {
            unreachable!("it is a load")
        };
        Some(match name {
            "PREPARE" => {
                let needed = kernel.beneath(
                    kernel
                        .operands(*load)
                        .into_iter()
                        .chain(conditions.iter().chain(otherwise).copied()),
                );
                self.mapper.compute(&self.start, |id| needed[id], |_, _| None)
            }
            "IS_LOADED" => vec![
                conditions
                    .iter()
                    .fold("is_inside".into(), |all, &own| format!("{all} && {}", temporary(own))),
            ],
            "SOURCE" => vec![format!("{input} + ({})", address.emit(&self.start))],
            "OTHERWISE" => vec![otherwise.map_or("nothing.lane[0]".into(), temporary)],
            _ => return None,
        })
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let (mapper, PrologueLanes { axis, is_member, varies }) = (self.mapper, &self.lanes);
        let packets = || {
            mapper
                .kernel
                .values()
                .map(|(id, _)| id)
                .filter(|&id| is_member[id] && self.is_packet(id))
        };
        Some(match (name, arguments) {
            ("PREPARE", []) => {
                let shared =
                    mapper.compute(&self.start, |id| is_member[id] && !varies[id], |_, _| None);
                shared.into_iter().chain(packets().flat_map(|id| self.load(id))).collect()
            }
            ("COMPUTE", &[lane]) => {
                let mut position = self.start.clone();
                position.coordinates[*axis] = format!("({} + {lane})", position.coordinates[*axis]);
                if *axis < mapper.kernel.rank {
                    position.row_major = format!("({} + {lane})", position.row_major);
                }
                let compute = |(id, _)| match self.is_packet(id) {
                    true => vec![mapper.define(
                        id,
                        &temporary(id),
                        &format!("packets{id}[{lane} / {0}].lane[{lane} % {0}]", self.width_of(id)),
                    )],
                    false => mapper.compute(&position, |own| own == id, |_, _| None),
                };
                mapper
                    .kernel
                    .values()
                    .filter(|&(id, _)| is_member[id] && varies[id])
                    .flat_map(compute)
                    .collect()
            }
            ("RESULT", []) => vec![temporary(self.root)],
            _ => return None,
        })
    }

    /// Whether the value is a load whose lanes are neighbours.
    fn is_packet(&self, id: ValueId) -> bool {
        let is_run =
            |address: Address<'_>| address.access.stride_along(self.lanes.axis) == StrideClass::One;
        self.width > 1
            && matches!(self.mapper.objects[id.index()], MappedObject::Array { address, .. } if is_run(address))
    }

    /// The lanes that one access of this load brings. Wide elements take several.
    fn width_of(&self, load: ValueId) -> usize {
        self.width.min(PACKET_BYTES / self.mapper.kernel[load].dtype.size())
    }

    fn load(&self, id: ValueId) -> Vec<String> {
        let MappedObject::Array { input, address, guard } = self.mapper.objects[id.index()] else {
            unreachable!("it is a load")
        };
        let (dtype, width) = (self.mapper.kernel[id].dtype, self.width_of(id));
        let (word, count) = (word_name(dtype.size() * width), self.width / width);
        let guard = guard.map(|own| format!("if ({}) ", temporary(own))).unwrap_or_default();
        let loads = (0..count).map(|own| {
            format!("{guard}packets{id}[{own}].bits = ((GLOBAL const {word} *)({input} + ({})))[{own}];", address.emit(&self.start))
        });
        [format!("PACKET({}, {width}, {word}) packets{id}[{count}] = {{0}};", type_name(dtype))]
            .into_iter()
            .chain(loads)
            .collect()
    }
}
