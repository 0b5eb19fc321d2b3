//! Fills the templates in `matmul/prologue/`, which compute one packet of an operand.

use super::{SIDES, TileCode};
use crate::codegen::address::{Address, AlongSums, Position};
use crate::codegen::emit::{temporary, type_name, word_name};
use crate::codegen::mapper::Mapper;
use crate::codegen::object::MappedObject;
use crate::codegen::template::{Filled, template};
use crate::ir::{Access, StrideClass, ValueId};
use crate::schedule::{Move, PACKET_BYTES, PrologueLanes};

/// How an operand's panel is cut into packets.
#[derive(Clone, Copy)]
pub struct Packets {
    /// Whether a packet lies along the sums.
    pub is_deep: bool,
    pub width: usize,
    /// Whether a thread keeps the fixed parts of its packets' addresses. Compilers would compute them again and again.
    pub are_lines_kept: bool,
}

struct PrologueCode<'a> {
    mapper: &'a Mapper<'a>,
    lanes: PrologueLanes,
    width: usize,
    /// The position of the first lane.
    start: Position,
}

impl TileCode<'_> {
    /// Computes a packet of one operand. The template in which these lines stand gives them `own_line`, `own_term`
    /// and `is_inside`. It takes the packet as `how` says: with the macro `MOVE` if that is loaded, and otherwise with `KEEP`.
    pub(super) fn prologue(
        &self,
        side: usize,
        packets: Packets,
        how: &dyn Fn(&str, &[&str]) -> Filled,
    ) -> Vec<String> {
        let code = self.prologue_code(side, packets);
        let as_move = code.lanes.as_move(self.mapper.kernel, code.width);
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
                "WORD" => Some(vec![word_name(self.element_type().size() * code.width)]),
                _ => self.fill_side(side, name, arguments),
            })
        })
    }

    /// Declares the arrays that keep the fixed parts of a prologue's addresses, and gives the lines that fill them for
    /// one packet.
    pub(super) fn kept_parts(
        &self,
        side: usize,
        packets: Packets,
        count: &str,
    ) -> [Vec<String>; 2] {
        let PrologueCode { mapper, lanes, start, .. } = self.prologue_code(side, packets);
        let AlongSums { moving, kept_in } = start.along_sums.as_ref().expect("it is in a prologue");
        let is_fixed = |id| lanes.is_member[id] && !lanes.varies[id] && !moving.contains(&id);
        let (mut declarations, mut lines) =
            (Vec::new(), mapper.compute(&start, is_fixed, |_, _| None));
        for (_, value) in
            mapper.kernel.values().filter(|&(id, _)| lanes.is_member[id] && moving.contains(&id))
        {
            let (Some(access), Some(name)) = (value.definition.access(), kept_in) else { continue };
            let [fixed, rest] = Address::of(mapper.kernel, access).parts(&start, temporary);
            if !rest.is_empty() {
                declarations.push(format!("u32 {name}{access}[{count}];"));
                lines.push(format!("{name}{access}[packet] = opaque({fixed});"));
            }
        }
        [declarations, lines]
    }

    /// If a prologue only moves and pads, the C for whether it pads with anything but zeros.
    pub(super) fn pads_with_others(&self, side: usize, packets: Packets) -> Option<String> {
        let lanes = self.prologue_code(side, packets).lanes;
        let number = lanes.as_move(self.mapper.kernel, packets.width)?.otherwise?;
        let number = self.mapper.objects[number.index()].value(&self.position);
        Some(match self.element_type().is_complex() {
            true => format!("{number}.re != 0 || {number}.im != 0"),
            false => format!("{number} != 0"),
        })
    }

    fn prologue_code(
        &self,
        side: usize,
        Packets { is_deep, width, are_lines_kept }: Packets,
    ) -> PrologueCode<'_> {
        let (mapper, kernel) = (self.mapper, self.mapper.kernel);
        let root = self.matmul.operands()[side].computed().expect("the operand has a prologue");
        let axis = if is_deep { kernel.rank } else { kernel.matmul_axes()[side] };
        let [row, column] = if side == 0 { ["own_line", "0"] } else { ["0", "own_line"] };
        let mut start = self.position.in_tile(self.matmul.row_axis, row, column);
        start.coordinates.push("own_term".into());
        let has_stride = |access: &Access| access.stride_along(kernel.rank) != StrideClass::Zero;
        let stays = kernel.invariants(|access| !has_stride(access));
        let moving = kernel.values().map(|(id, _)| id).filter(|id| !stays[id.index()]).collect();
        let kept_in = are_lines_kept.then(|| format!("{}_part", SIDES[side].to_lowercase()));
        start.along_sums = Some(AlongSums { moving, kept_in });
        let mut lanes = PrologueLanes::along(kernel, root, axis);
        if width == 1 {
            lanes.varies = kernel.values().map(|_| false).collect();
        }
        PrologueCode { mapper, lanes, width, start }
    }
}

impl PrologueCode<'_> {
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
        let (mapper, PrologueLanes { axis, is_member, varies, .. }) = (self.mapper, &self.lanes);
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
                    position.along_sums = None;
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
            ("RESULT", []) => vec![temporary(self.lanes.root)],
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
