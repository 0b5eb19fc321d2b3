//! Finds loads that are always a few elements past another, as those of a fold that is spelt out
//! are. A compiler that knows the distance needs one address for them all, and can merge them.

use super::PACKET_BYTES;
use crate::ir::{Definition, Geometry, Kernel};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Neighbour {
    pub access: usize,
    /// It is `distance` elements past this access, which may be itself.
    pub leader: usize,
    pub distance: usize,
    /// How many elements the leader's address is always a multiple of.
    pub alignment: usize,
}

pub(super) fn neighbours(kernel: &Kernel, geometry: &Geometry) -> Vec<Neighbour> {
    let placement = |access: usize| &geometry.placements[access];
    let mut loads =
        Vec::from_iter(kernel.values().filter_map(|(_, value)| match value.definition {
            Definition::Load { slot, access, guard: None }
                if placement(access).term_strides.is_empty() =>
            {
                Some((slot, access))
            }
            _ => None,
        }));
    loads.sort_by_key(|&(slot, access)| {
        (slot, &placement(access).axis_strides, placement(access).offset)
    });
    let follows = |&(slot, a): &(usize, usize), &(other, b): &(usize, usize)| {
        slot == other
            && placement(a).axis_strides == placement(b).axis_strides
            && placement(a).offset + 1 == placement(b).offset
    };
    let runs = loads.chunk_by(follows).filter(|run| run.len() > 1);
    let members = runs.flat_map(|run| {
        let (slot, leader) = run[0];
        let starts = placement(leader)
            .axis_strides
            .iter()
            .fold(placement(leader).offset, |bits, stride| bits | stride);
        let packet = PACKET_BYTES / kernel.inputs[slot].size();
        let alignment = if starts % packet as i64 == 0 { packet } else { 1 };
        run.iter().enumerate().map(move |(distance, &(_, access))| Neighbour {
            access,
            leader,
            distance,
            alignment,
        })
    });
    members.collect()
}
