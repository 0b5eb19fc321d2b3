//! One launch of attention: `softmax(q · kᵀ · scale + mask) · v`, with no table of scores.

use super::{DType, Reducer};

/// The kernel's inputs, in order. The last three come only with a mask: `starts` has the first key that the mask
/// shows to each query, and `ends` is one past the last. Both are `u32`.
pub const INPUTS: [&str; 6] = ["q", "k", "v", "mask", "starts", "ends"];

/// Each input has these axes, along any of which it may broadcast. The *sharers* are the heads of queries that
/// share one head of keys and values.
pub const AXES: [&str; 5] = ["batch", "head", "sharer", "row", "column"];

/// On a GPU, each row of the queries, keys and values starts at a multiple of this many bytes, and is a run.
pub const ROW_ALIGNMENT: usize = 16;

/// Like a `Kernel`, it holds no buffer, size or device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AttentionKernel {
    pub dtype: DType,
    /// `Bool` for a mask that says which keys are seen. Any other is a bias.
    pub mask: Option<DType>,
    /// Whether the keys are cut into splits. The outputs are then each split's sums of values, its greatest score
    /// and its total, from which the results have yet to be made.
    pub is_split: bool,
}

/// The numbers of one launch. None of its lengths is 0.
#[derive(Clone, Copy)]
pub struct AttentionSizes {
    pub batches: usize,
    pub heads: usize,
    pub sharing: usize,
    pub queries: usize,
    pub keys: usize,
    pub width: usize,
    pub value_width: usize,
    pub split_count: usize,
    pub is_causal: bool,
    pub scale: f64,
}

/// Where an input lies, in elements.
#[derive(Clone, Copy)]
pub struct Placed {
    /// Its buffer's index among the launch's bindings.
    pub block: usize,
    pub offset: i64,
    /// Along each of the [`AXES`].
    pub strides: [i64; 5],
}

impl AttentionKernel {
    /// The type of the scores and sums.
    pub fn sum_type(&self) -> DType {
        Reducer::working_type(self.dtype)
    }

    pub fn result_type(&self) -> DType {
        if self.is_split { self.sum_type() } else { self.dtype }
    }

    pub fn has_bias(&self) -> bool {
        self.mask.is_some_and(DType::is_float)
    }
}

impl AttentionSizes {
    /// One for each head of keys.
    pub fn matrix_count(&self) -> usize {
        self.batches * self.heads
    }

    /// The rows of a matrix: the queries of all its sharers.
    pub fn row_count(&self) -> usize {
        self.queries * self.sharing
    }

    /// Each power is multiplied by 2 to this, so that their total stays under 1 and the sums can't outgrow the values.
    /// `f16` is too narrow to overflow a sum, or to hold smaller powers.
    pub fn power_shift(&self, dtype: DType) -> i32 {
        if dtype == DType::F16 { 0 } else { -1 - self.keys.next_power_of_two().ilog2() as i32 }
    }

    /// Each query may see one key more than the one before it. The first may see this many, which can be negative.
    pub fn seen_by_first(&self) -> i64 {
        self.keys as i64 - if self.is_causal { self.queries as i64 - 1 } else { 0 }
    }
}
