//! The facts about a matmul that decide its schedule.

use std::fmt;
use std::str::FromStr;

use super::numbers;
use super::stripes::state_bytes;
use crate::ir::{DType, Kernel, LaunchSizes, MatmulOperand, Precision, Reducer, Strides};
use crate::schedule::PACKET_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    /// The type of the operands.
    pub dtype: DType,
    pub precision: Precision,
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub left: Fetch,
    pub right: Fetch,
    /// If the results are reduced, the bytes in a row's states, and otherwise 0.
    pub state_bytes: usize,
}

/// How an operand is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fetch {
    /// Whether elements that are adjacent in memory lie along the summed axis (K).
    pub is_deep: bool,
    /// The elements in each access: a whole pack if all are aligned, or else 1.
    pub width: usize,
    /// Whether its rows are whole, aligned packets, in rising order, as the copy engine needs them.
    pub is_addressable: bool,
    /// Whether a prologue computes it. Its packets are then those of all the prologue's loads.
    pub is_computed: bool,
    /// Whether that prologue only moves whole packets, so that no thread need wait for them.
    pub is_moved: bool,
}

/// The copy engine counts packets in 31 bits.
const MAX_ADDRESSED_BYTES: u64 = (PACKET_BYTES as u64) << 31;
/// The precisions that a problem's text names where it would otherwise name a type.
const PRECISIONS: [(Precision, &str); 2] = [(Precision::Split, "split"), (Precision::Tf32, "tf32")];

impl Fetch {
    /// The fetch for contiguous rows. `steps` are the strides, offset and length to be aligned.
    pub(super) fn of_rows(dtype: DType, is_deep: bool, steps: &[i64]) -> Self {
        let are_all = |width: usize| steps.iter().all(|step| step % width as i64 == 0);
        let width = if are_all(pack(dtype)) { pack(dtype) } else { 1 };
        Self {
            is_deep,
            width,
            is_addressable: are_all(PACKET_BYTES / dtype.size()),
            is_computed: false,
            is_moved: false,
        }
    }
}

/// The length of a *pack*: how many sums move in one access, for operands of this type.
pub fn pack(dtype: DType) -> usize {
    PACKET_BYTES / Reducer::working_type(dtype).size()
}

impl Problem {
    pub fn of(kernel: &Kernel, sizes: &LaunchSizes) -> Option<Self> {
        let (_, matmul) = kernel.matmul()?;
        let (dtype, depth) = (matmul.dtype, sizes.depth);
        let fetch = |operand, line_axis: usize| {
            let access = match operand {
                MatmulOperand::Stored(own) => own.access,
                MatmulOperand::Computed(root) => {
                    return Fetch::of_prologue(kernel, sizes, root, line_axis);
                }
            };
            let Strides { offset, axis_strides: strides, .. } = &sizes.strides[access];
            let depth_axis = kernel.rank;
            // A stride of 0 has no neighbours.
            let distance = |axis: usize| strides[axis].unsigned_abs().wrapping_sub(1);
            let is_deep = distance(depth_axis) < distance(line_axis);
            let (along, down, length) = match is_deep {
                true => (depth_axis, line_axis, depth),
                false => (line_axis, depth_axis, sizes.extents[line_axis]),
            };
            if strides[along] != 1 {
                return Fetch {
                    is_deep,
                    width: 1,
                    is_addressable: false,
                    is_computed: false,
                    is_moved: false,
                };
            }
            let others = (0..=depth_axis).filter(|&axis| axis != along).map(|axis| strides[axis]);
            let steps = Vec::from_iter(others.chain([*offset, length as i64]));
            let mut fetch = Fetch::of_rows(dtype, is_deep, &steps);
            fetch.is_addressable &=
                strides[down] > 0 && sizes.span < MAX_ADDRESSED_BYTES / dtype.size() as u64;
            fetch
        };
        let (rows, columns) = (sizes.extents[matmul.row_axis], sizes.row_length());
        let left = fetch(matmul.left, matmul.row_axis);
        let right = fetch(matmul.right, sizes.last_axis());
        Some(Self {
            dtype,
            precision: matmul.precision,
            batch: sizes.count / (rows * columns),
            rows,
            columns,
            depth,
            left,
            right,
            state_bytes: state_bytes(kernel, sizes),
        })
    }

    /// The problem for whole row-major arrays, each of which may be transposed.
    pub fn whole(
        dtype: DType,
        [batch, rows, columns, depth]: [usize; 4],
        transposed: [bool; 2],
    ) -> Self {
        let fetch = |is_deep, lines: usize| {
            Fetch::of_rows(dtype, is_deep, &[if is_deep { depth } else { lines } as i64])
        };
        let (left, right) = (fetch(!transposed[0], rows), fetch(transposed[1], columns));
        Self {
            dtype,
            precision: Precision::Full,
            batch,
            rows,
            columns,
            depth,
            left,
            right,
            state_bytes: 0,
        }
    }

    /// Whether the same schedule suits both. The two kinds of half take the same time.
    pub fn is_like(&self, other: &Self) -> bool {
        let are_halves = self.dtype.is_half() && other.dtype.is_half();
        self == other || are_halves && Self { dtype: other.dtype, ..*self } == *other
    }

    pub fn transposed(&self) -> [bool; 2] {
        [!self.left.is_deep, self.right.is_deep]
    }

    pub fn is_reduced(&self) -> bool {
        self.state_bytes > 0
    }

    pub fn has_prologue(&self) -> bool {
        self.left.is_computed || self.right.is_computed
    }

    pub fn sum_size(&self) -> usize {
        Reducer::working_type(self.dtype).size()
    }

    /// How many results the matmul has.
    pub fn count(&self) -> usize {
        self.batch * self.rows * self.columns
    }
}

/// Such as `f32:1760x16x2048:NT`, with the length of the batch first if there is one.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dtype, batch, rows, columns, depth, .. } = *self;
        let batch = if batch == 1 { String::new() } else { format!("{batch}x") };
        let [left, right] = self.transposed().map(|is| if is { 'T' } else { 'N' });
        let named = PRECISIONS.iter().find(|(precision, _)| *precision == self.precision);
        let kind = named.map_or(dtype.to_string(), |(_, name)| name.to_string());
        f.pad(&format!("{kind}:{batch}{rows}x{columns}x{depth}:{left}{right}"))
    }
}

/// The type may be left out for `f32`, and the transposes for `NN`.
impl FromStr for Problem {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let lowercase = text.trim().to_lowercase();
            let mut fields = lowercase.split(':').peekable();
            let kind = fields.next_if(|field| field.starts_with(char::is_alphabetic));
            let kind = kind.unwrap_or("f32");
            let (dtype, precision) = match PRECISIONS.iter().find(|(_, name)| *name == kind) {
                Some(&(precision, _)) => (DType::F32, precision),
                None => (
                    DType::NUMERIC.into_iter().find(|dtype| dtype.to_string() == kind)?,
                    Precision::Full,
                ),
            };
            let sizes = fields.next()?;
            let sizes = numbers(sizes).or_else(|| numbers(&format!("1x{sizes}")))?;
            let flags = ["nn", "nt", "tn", "tt"];
            let given = fields.next().unwrap_or(flags[0]);
            let flags = flags.iter().position(|&known| known == given)?;
            let terms = sizes.into_iter().try_fold(1_usize, usize::checked_mul)?;
            (fields.next().is_none() && terms > 0 && isize::try_from(terms).is_ok()).then(|| Self {
                precision,
                ..Self::whole(dtype, sizes, [flags & 2 != 0, flags & 1 != 0])
            })
        };
        parse().ok_or_else(|| {
            format!("{text:?} is not a product: write [TYPE:][BATCHx]MxNxK[:NN|NT|TN|TT], such as f64:512x64x1000:TN")
        })
    }
}
