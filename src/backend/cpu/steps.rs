//! What a worker does for each block of positions.

use ndexpr_simd::Loop;

use super::jit::{Code, Routine};
use super::lines::Layout;
use crate::ir::{AccessId, ValueId};

/// The registers of a block should leave room in the L1 cache for the data passing through.
pub const REGISTER_FILE_BYTES: usize = 24 << 10;
/// Every block length is a multiple of this, which is whole cache lines of any type.
pub const MIN_BLOCK_LEN: usize = 64;
pub const MAX_BLOCK_LEN: usize = 1024;
/// Longer than any launch, with room to add a position to it.
pub const ANY_BLOCK_LEN: usize = usize::MAX / 2;

pub struct Steps {
    /// The uniform values that some loop reads, each with a register and the loop that fills it.
    pub fills: Vec<(ValueId, usize, Loop)>,
    pub body: Vec<Step>,
    /// Does all the work of the body, and adds up the program's sum instead of setting its operands aside.
    pub accumulation: Option<Call>,
    /// The stores that no routine does. They follow the body.
    pub stores: Vec<LiveStore>,
    /// Whether each result is a load that stays where it is.
    pub is_lent: Vec<bool>,
    pub code: Option<Code>,
    pub register_bytes: usize,
    /// The most positions in a block. Steps without registers need no limit.
    pub block_len: usize,
    /// Whether any step but a routine finds addresses from coordinates.
    pub walks: bool,
    /// Whether a routine reads or writes line by line.
    pub follows_lines: bool,
}

impl Steps {
    pub fn none() -> &'static Self {
        static NONE: Steps = Steps {
            fills: Vec::new(),
            body: Vec::new(),
            accumulation: None,
            stores: Vec::new(),
            is_lent: Vec::new(),
            code: None,
            register_bytes: 0,
            block_len: 1,
            walks: false,
            follows_lines: false,
        };
        &NONE
    }
}

pub enum Step {
    /// Leaves a block of the value side by side: at `place`, unless it lies so already.
    Compute {
        id: ValueId,
        size: usize,
        action: Action,
        place: Place,
    },
    Call(Call),
    /// Copies a value that is elsewhere to the buffer of the result at this index.
    SetAside {
        id: ValueId,
        size: usize,
        result: usize,
    },
}

impl Step {
    pub fn as_call(&self) -> Option<&Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }

    /// Whether it is no routine, and finds addresses from coordinates.
    pub fn walks(&self) -> bool {
        match self {
            Self::Compute { action: Action::Load { layout, .. }, .. } => {
                *layout != Layout::Contiguous
            }
            _ => matches!(self, Self::Compute { action: Action::Interpret, .. }),
        }
    }
}

pub enum Action {
    /// Reads the given value at this index.
    Given(usize),
    /// Reads a load whose layout is regular.
    Load {
        access: AccessId,
        layout: Layout,
    },
    Apply {
        run: Loop,
        operands: [ValueId; 3],
    },
    /// Interprets the value's definition in the kernel, which involves an address or an index.
    Interpret,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Register(usize),
    /// The buffer of the program's result at this index. The value must be there.
    Result(usize),
    /// The output of the program's store at this index, which is contiguous.
    Output(usize),
}

pub struct Call {
    pub routine: Routine,
    /// The size of the elements.
    pub size: usize,
    /// What fills each entry of the routine's frame.
    pub operands: Vec<Operand>,
    pub follows_lines: bool,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Uniform(ValueId),
    /// A block that an earlier step has left side by side.
    Block(ValueId),
    Given(usize),
    Load {
        id: ValueId,
        access: AccessId,
    },
    /// A load whose lines are all the same. One of them is gathered, and kept.
    Repeated {
        id: ValueId,
        access: AccessId,
    },
    /// The routine writes these two.
    Computed {
        id: ValueId,
        place: Place,
    },
    Store(usize),
    /// The states that it adds its sums to.
    States,
}

/// A store whose guard is not false throughout.
pub struct LiveStore {
    /// Its index among the program's stores.
    pub index: usize,
    pub value: ValueId,
    pub layout: Layout,
}
