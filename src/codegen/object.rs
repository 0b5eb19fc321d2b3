//! Mapped objects: each knows its kernel parameters, and how to spell its value at a position.

use super::parameter::{Parameter, Size};
use super::spelling::{self, type_name, word_name};
use crate::ir::{Access, DType, Definition, Kernel, Op, Stride, ValueId};
use crate::schedule::{Fetch, Schedule};

pub enum MappedObject<'a> {
    Array { input: Parameter, dtype: DType, address: Address<'a> },
    HostScalar(Parameter),
    IndexPlaceholder(Address<'a>),
    Cast { from: DType, to: DType, operand: ValueId },
    Operation { op: Op, operand_type: DType, operands: &'a [ValueId] },
}

/// The consecutive positions that a thread works on, in the template's own words.
#[derive(Clone, Copy)]
pub struct Lanes<'a> {
    pub first: &'a str,
    pub width: usize,
    pub schedule: &'a Schedule,
}

impl Lanes<'_> {
    pub fn position(&self, lane: &str) -> String {
        format!("({} + {lane})", self.first)
    }
}

/// When a thread works out an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    OnceForAllLanes,
    InEachLane,
}

impl<'a> MappedObject<'a> {
    pub fn of(kernel: &'a Kernel, id: ValueId) -> Self {
        let dtype = kernel[id].dtype;
        let address = |index: usize| Address { index, access: &kernel.accesses[index] };
        match kernel[id].definition {
            Definition::Number { slot } => Self::HostScalar(Parameter::Number { slot, dtype }),
            Definition::Index { access } => Self::IndexPlaceholder(address(access)),
            Definition::Load { slot, access } => Self::Array {
                input: Parameter::Input { slot, dtype },
                dtype,
                address: address(access),
            },
            Definition::Apply { op: Op::Cast, ref operands } => {
                Self::Cast { from: kernel[operands[0]].dtype, to: dtype, operand: operands[0] }
            }
            Definition::Apply { op, ref operands } => {
                Self::Operation { op, operand_type: kernel[operands[0]].dtype, operands }
            }
        }
    }

    pub fn parameters(&self) -> Vec<Parameter> {
        match self {
            Self::Array { input, address, .. } => {
                [*input].into_iter().chain(address.strides()).collect()
            }
            Self::HostScalar(number) => vec![*number],
            Self::IndexPlaceholder(address) => address.strides().collect(),
            Self::Cast { .. } | Self::Operation { .. } => Vec::new(),
        }
    }

    /// When it needs the position's coordinates, if it does.
    pub fn needs_coordinates(&self, lanes: Lanes<'_>) -> Option<Moment> {
        let (Self::Array { address, .. } | Self::IndexPlaceholder(address)) = self else {
            return None;
        };
        let is_strided = *address.access != Access::Dense && !address.access.is_uniform();
        is_strided.then(|| match address.fetch(lanes) {
            Fetch::Packet | Fetch::Splat => Moment::OnceForAllLanes,
            Fetch::LaneByLane => Moment::InEachLane,
        })
    }

    /// The statements that run once for all lanes.
    pub fn load(&self, lanes: Lanes<'_>) -> Vec<String> {
        let (Self::Array { address, .. } | Self::IndexPlaceholder(address)) = self else {
            return Vec::new();
        };
        let offset = address.spell(lanes.first);
        match (self, address.fetch(lanes)) {
            (_, Fetch::LaneByLane) => Vec::new(),
            (Self::Array { input, dtype, .. }, Fetch::Packet) => {
                let word = word_name(dtype.size() * lanes.width);
                vec![
                    format!("{} {input}_lanes;", packet_type(*dtype, lanes.width)),
                    format!("{input}_lanes.bits = *(GLOBAL const {word} *)({input} + {offset});"),
                ]
            }
            (Self::Array { input, dtype, .. }, Fetch::Splat) => {
                vec![format!("const {} {input}_splat = {input}[{offset}];", type_name(*dtype))]
            }
            _ => vec![format!("const index_t index{} = {offset};", address.index)],
        }
    }

    /// Its value in one lane, after [`load`](Self::load) and the values before it.
    pub fn value(&self, lanes: Lanes<'_>, lane: &str) -> String {
        match self {
            Self::Array { input, address, .. } => match address.fetch(lanes) {
                Fetch::Packet => format!("{input}_lanes.lane[{lane}]"),
                Fetch::Splat => format!("{input}_splat"),
                Fetch::LaneByLane => format!("{input}[{}]", address.spell(&lanes.position(lane))),
            },
            Self::HostScalar(number) => number.to_string(),
            Self::IndexPlaceholder(address) => match address.fetch(lanes) {
                Fetch::Packet => format!("index{} + {lane}", address.index),
                Fetch::Splat => format!("index{}", address.index),
                Fetch::LaneByLane => address.spell(&lanes.position(lane)),
            },
            Self::Cast { from, to, operand } => spelling::cast(*from, *to, &temporary(*operand)),
            Self::Operation { op, operand_type, operands } => {
                let operands: Vec<_> = operands.iter().copied().map(temporary).collect();
                spelling::operation(*op, *operand_type, &operands)
            }
        }
    }
}

/// The address routine that all affine objects share.
pub struct Address<'a> {
    index: usize,
    access: &'a Access,
}

impl Address<'_> {
    fn stride(&self, axis: usize) -> Size {
        Size::Stride { access: self.index, axis }
    }

    fn strides(&self) -> impl Iterator<Item = Parameter> {
        self.access.open_axes().map(|axis| Parameter::Size(self.stride(axis)))
    }

    fn fetch(&self, lanes: Lanes<'_>) -> Fetch {
        lanes.schedule.fetch(self.access, lanes.width)
    }

    /// The offset at `position`, whose coordinates are in scope if they are needed.
    fn spell(&self, position: &str) -> String {
        let Access::Strided(strides) = self.access else { return position.into() };
        let term = |(axis, stride): (usize, &Stride)| match stride {
            Stride::Zero => None,
            Stride::One => Some(coordinate(axis)),
            Stride::Any => Some(format!("{} * {}", coordinate(axis), self.stride(axis))),
        };
        let terms: Vec<_> = strides.iter().enumerate().filter_map(term).collect();
        if terms.is_empty() { "0".into() } else { terms.join(" + ") }
    }
}

pub fn temporary(id: ValueId) -> String {
    format!("v{}", id.index())
}

pub fn coordinate(axis: usize) -> String {
    format!("at{axis}")
}

pub fn packet_type(dtype: DType, width: usize) -> String {
    format!("PACKET({}, {width}, {})", type_name(dtype), word_name(dtype.size() * width))
}
