//! Finds loads that are always a few elements past another, as those of an unrolled reduction are.
//! A compiler that knows the distance needs one address for them all, and can merge them.

use super::PACKET_BYTES;
use crate::ir::{AccessId, Definition, InputId, Kernel, LaunchSizes};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Neighbour {
    pub access: AccessId,
    /// `access` is `distance` elements past this one. A leader is its own leader.
    pub leader: AccessId,
    pub distance: usize,
    /// How many elements the leader's address is always a multiple of.
    pub alignment: usize,
}

pub(super) fn neighbours(kernel: &Kernel, sizes: &LaunchSizes) -> Vec<Neighbour> {
    let strides = |access: AccessId| &sizes.strides[access];
    let mut loads =
        Vec::from_iter(kernel.values().filter_map(|(_, value)| match value.definition {
            Definition::Load { slot, access, guard: None }
                if strides(access).term_strides.is_empty() =>
            {
                Some((slot, access))
            }
            _ => None,
        }));
    loads.sort_by_key(|&(slot, access)| {
        (slot, &strides(access).axis_strides, strides(access).offset)
    });
    let follows = |&(slot, a): &(InputId, AccessId), &(other, b): &(InputId, AccessId)| {
        slot == other
            && strides(a).axis_strides == strides(b).axis_strides
            && strides(a).offset + 1 == strides(b).offset
    };
    let runs = loads.chunk_by(follows).filter(|run| run.len() > 1);
    let members = runs.flat_map(|run| {
        let (slot, leader) = run[0];
        let starts = strides(leader)
            .axis_strides
            .iter()
            .fold(strides(leader).offset, |bits, stride| bits | stride);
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
