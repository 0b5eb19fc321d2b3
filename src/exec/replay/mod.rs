//! Records launches instead of enqueuing them, and replays them on any buffers.
//!
//! A `recorder` hands out *placeholders*, which are buffers with no memory, and notes each launch
//! that reads or writes one. When it ends, it gives each placeholder a *slot*, and the result is a
//! `recording`. A replay puts a buffer in each slot, and runs one *turn* of the recording or many
//! (`turns`).

mod recorder;
mod recording;
mod step;
mod turns;

pub use recorder::Recorder;
pub use recording::Recording;
pub use turns::Replay;
