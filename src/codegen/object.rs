//! Mapped objects, one for each value of a kernel. Each lists the size parameters that it needs,
//! and emits the C for its value at a position.
//!
//! A row, column, diagonal, transpose, slice or outer product is an `Array` with its own address.
//! A repeat adds a `Quotient` to the address, an indexed access adds a `Lookup`, and a padding or a
//! vector as a diagonal matrix selects by `Within`.

use super::address::{Address, Position};
use super::emit::{self, temporary};
use super::parameter::{Divided, Parameter, Size};
use crate::ir::{DType, Definition, Kernel, KernelValue, Op, ReducePasses, ValueId};
use crate::schedule::Layout;

pub enum MappedObject<'a> {
    Array {
        input: Parameter,
        address: Address<'a>,
        guard: Option<ValueId>,
    },
    HostScalar(Parameter),
    IndexPlaceholder(Address<'a>),
    Quotient {
        address: Address<'a>,
        divided: Divided,
    },
    Within {
        address: Address<'a>,
        length: Size,
    },
    Lookup {
        index: ValueId,
        is_signed: bool,
        guard: Option<ValueId>,
        length: Size,
        tag: Option<Size>,
    },
    Cast {
        from: DType,
        to: DType,
        operand: ValueId,
    },
    /// A cast from `f32` to a `bf16` that is widened again, as each step of arithmetic on halves is.
    Rounding(ValueId),
    Operation {
        op: Op,
        operand_type: DType,
        operands: &'a [ValueId],
    },
    /// A division whose divisor a thread uses for many elements.
    SharedDivisor([ValueId; 2]),
    /// A reduction or a scan, whose value the template provides once its pass is done.
    Reduction,
    /// The template reads the stored operands at these addresses, and provides the value as `sum`.
    Matmul([Option<Address<'a>>; 2]),
}

impl<'a> MappedObject<'a> {
    pub fn of(kernel: &'a Kernel, id: ValueId) -> Self {
        let dtype = kernel[id].dtype;
        let address = |access| Address::of(kernel, access);
        match kernel[id].definition {
            Definition::Number { slot } => Self::HostScalar(Parameter::Number { slot, dtype }),
            Definition::Load { slot, access, guard } => Self::Array {
                input: Parameter::Input { slot, dtype },
                address: address(access),
                guard,
            },
            Definition::Index { access } => Self::IndexPlaceholder(address(access)),
            Definition::Quotient { access, divisor } => {
                Self::Quotient { address: address(access), divided: Divided::Constant(divisor) }
            }
            Definition::Within { access, length } => {
                Self::Within { address: address(access), length: Size::Constant(length) }
            }
            Definition::Lookup { index, guard, length, tag } => Self::Lookup {
                index,
                is_signed: kernel[index].dtype.is_signed_integer(),
                guard,
                length: Size::Constant(length),
                tag: tag.map(Size::Constant),
            },
            Definition::Apply { op: Op::Cast, ref operands } => {
                let widens = |(_, own): (_, &KernelValue)| match &own.definition {
                    Definition::Apply { op: Op::Cast, operands } => operands[0] == id,
                    _ => false,
                };
                match (kernel[operands[0]].dtype, dtype) {
                    (DType::F32, DType::Bf16) if kernel.values().any(widens) => {
                        Self::Rounding(operands[0])
                    }
                    (from, to) => Self::Cast { from, to, operand: operands[0] },
                }
            }
            Definition::Apply { op, ref operands } => {
                Self::Operation { op, operand_type: kernel[operands[0]].dtype, operands }
            }
            Definition::Reduce { .. } | Definition::Scan { .. } => Self::Reduction,
            Definition::Matmul(matmul) => Self::Matmul(
                matmul.operands().map(|operand| Some(address(operand.stored()?.access))),
            ),
        }
    }

    pub fn sizes(&self) -> Vec<Size> {
        match *self {
            Self::Array { address, .. } | Self::IndexPlaceholder(address) => address.sizes(),
            Self::Quotient { address, divided } => {
                [&address.sizes()[..], &divided.sizes()].concat()
            }
            Self::Within { address, length } => [&address.sizes()[..], &[length]].concat(),
            Self::Lookup { length, tag, .. } => [length].into_iter().chain(tag).collect(),
            Self::Matmul(operands) => {
                operands.into_iter().flatten().flat_map(Address::sizes).collect()
            }
            Self::HostScalar(_)
            | Self::Cast { .. }
            | Self::Rounding(_)
            | Self::Operation { .. }
            | Self::SharedDivisor(_)
            | Self::Reduction => Vec::new(),
        }
    }

    /// The C for the value at `position`. The temporaries of earlier values must be in scope.
    pub fn value(&self, position: &Position) -> String {
        match *self {
            Self::Array { input, address, guard } => {
                let element = format!("{input}[{}]", address.emit(position));
                let Parameter::Input { dtype, .. } = input else { unreachable!("it is loaded") };
                let zero = emit::real(dtype, "0");
                guard
                    .map_or(element.clone(), |id| format!("{} ? {element} : {zero}", temporary(id)))
            }
            Self::HostScalar(number) => number.to_string(),
            Self::IndexPlaceholder(address) => address.emit(position),
            Self::Quotient { address, divided } => divided.emit(&address.emit(position)),
            Self::Within { address, length } => format!("{} < {length}", address.emit(position)),
            Self::Lookup { index, is_signed, length, tag: None, .. } => {
                format!("known_index({}, {is_signed}, {length})", temporary(index))
            }
            Self::Lookup { index, is_signed, guard, length, tag: Some(tag) } => {
                let (index, matters) = (temporary(index), guard.map_or("true".into(), temporary));
                let fault = Parameter::Fault;
                format!("checked_index({index}, {is_signed}, {length}, {matters}, {tag}, {fault})")
            }
            Self::Cast { from, to, operand } => emit::cast(from, to, &temporary(operand)),
            Self::Rounding(operand) => format!("f32_to_upper_bf16({})", temporary(operand)),
            Self::Operation { op, operand_type, operands } => {
                let operands: Vec<_> = operands.iter().copied().map(temporary).collect();
                emit::operation(op, operand_type, &operands)
            }
            Self::SharedDivisor([a, b]) => {
                format!("over_shared({}, {})", temporary(a), temporary(b))
            }
            Self::Reduction => unreachable!("no recipe computes a reduction"),
            Self::Matmul(_) => "sum".into(),
        }
    }
}

/// The `f64` divisions by a number of the row, if each thread takes several elements of that row.
pub fn with_shared_divisors(kernel: &Kernel, layout: &Layout) -> Vec<(ValueId, [ValueId; 2])> {
    if !matches!(layout, Layout::Reduce(teams) if teams.unroll > 1 || !teams.is_held) {
        return Vec::new();
    }
    let passes = ReducePasses::of(kernel);
    let divisions = kernel.values().filter(|(_, value)| {
        value.dtype == DType::F64
            && matches!(value.definition, Definition::Apply { op: Op::Div, .. })
    });
    let operands = divisions.map(|(id, _)| (id, [0, 1].map(|index| kernel.operands(id)[index])));
    operands.filter(|&(_, [a, b])| !passes.is_per_row(a) && passes.is_per_row(b)).collect()
}
