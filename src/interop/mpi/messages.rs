//! Moves bytes between ranks, in lengths that they have agreed on. None of this can fail: MPI ends
//! the program instead.

use ::mpi::collective::{CommunicatorCollectives, Root};
use ::mpi::datatype::{Equivalence, MutView, UncommittedDatatypeRef, UserDatatype, View};
use ::mpi::point_to_point::{Destination, Source};
use ::mpi::topology::{Communicator, Process};
use ::mpi::{Address, Count, request};

use super::Ranks;

/// MPI's counts have 31 bits, so a message is sent as one item of a derived type: blocks of this
/// size, then the remaining bytes.
const BLOCK_BYTES: usize = 1 << 20;

/// An MPI datatype, and its size in bytes.
struct Message(UserDatatype, usize);

impl Message {
    /// Returns `None` for no bytes, since Open MPI takes an empty slice's address for
    /// `MPI_IN_PLACE`.
    fn of(bytes: usize) -> Option<Self> {
        let byte = u8::equivalent_datatype();
        let block = UserDatatype::contiguous(BLOCK_BYTES as Count, &byte);
        let (blocks, rest) = (bytes / BLOCK_BYTES, bytes % BLOCK_BYTES);
        let types: [UncommittedDatatypeRef<'_>; 2] = [block.as_ref().into(), byte.into()];
        let (counts, starts) = ([blocks as Count, rest as Count], [0, (bytes - rest) as Address]);
        (bytes > 0).then(|| Self(UserDatatype::structured(&counts, &starts, &types), bytes))
    }

    fn view<'a>(&'a self, bytes: &'a [u8]) -> View<'a, 'a, UserDatatype, [u8]> {
        // SAFETY: `count_in` counts only items that lie within the slice.
        unsafe { View::with_count_and_datatype(bytes, self.count_in(bytes), &self.0) }
    }

    fn view_mut<'a>(&'a self, bytes: &'a mut [u8]) -> MutView<'a, 'a, UserDatatype, [u8]> {
        // SAFETY: `count_in` counts only items that lie within the slice.
        unsafe { MutView::with_count_and_datatype(bytes, self.count_in(bytes), &self.0) }
    }

    fn count_in(&self, bytes: &[u8]) -> Count {
        (bytes.len() / self.1) as Count
    }
}

impl Ranks {
    fn process(&self, rank: usize) -> Process<'_> {
        self.communicator.process_at_rank(rank as Count)
    }

    pub(super) fn gather_bytes(&self, own: &[u8], all: &mut [u8]) {
        let Some(message) = Message::of(own.len()) else { return };
        self.communicator.all_gather_into(&message.view(own), &mut message.view_mut(all));
    }

    /// Rank `j` gets share `j` of each rank's bytes.
    pub(super) fn transpose_bytes(&self, own: &[u8], shares: &mut [u8]) {
        let Some(message) = Message::of(own.len() / self.count()) else { return };
        self.communicator.all_to_all_into(&message.view(own), &mut message.view_mut(shares));
    }

    pub(super) fn broadcast_bytes(&self, root: usize, bytes: &mut [u8]) {
        let Some(message) = Message::of(bytes.len()) else { return };
        self.process(root).broadcast_into(&mut message.view_mut(bytes));
    }

    /// Sends to rank `to` and receives as many bytes from rank `from`. Either may be absent.
    pub(super) fn shift_bytes(
        &self,
        sent: &[u8],
        to: Option<usize>,
        received: &mut [u8],
        from: Option<usize>,
    ) {
        let Some(message) = Message::of(sent.len()) else { return };
        let sent = message.view(sent);
        request::scope(|scope| {
            let sending = to.map(|to| self.process(to).immediate_send(scope, &sent));
            from.map(|from| self.process(from).receive_into(&mut message.view_mut(received)));
            sending.map(|sending| sending.wait());
        });
    }
}
