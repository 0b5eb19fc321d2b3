//! What the predictor and the tuner choose for a matmul, and how a profile writes that as text.

use std::fmt;
use std::str::FromStr;

use super::{PortableTileConfig, Problem, TensorTileConfig, numbers};
use crate::ir::Limits;

const MAX_CLUSTER: usize = 8;
/// A cluster lies within one section of a chip, so clusters of three or more groups leave about one
/// in this many compute units idle.
const IDLE_SHARE: usize = 11;

/// A template, and the numbers that are compiled into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileConfig {
    Portable(PortableTileConfig),
    Tensor(TensorTileConfig),
}

/// A tile configuration, and the most splits that the grid cuts each sum into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub config: TileConfig,
    pub split_k: usize,
}

impl TileConfig {
    /// The configurations that are worth trying on some matmul.
    pub fn catalogue() -> Vec<Self> {
        let portable = PortableTileConfig::catalogue().into_iter().map(Self::Portable);
        portable.chain(TensorTileConfig::catalogue().into_iter().map(Self::Tensor)).collect()
    }

    /// The rows, columns and depth of a group's tile.
    pub fn tile(&self) -> [usize; 3] {
        match *self {
            Self::Portable(PortableTileConfig { rows, columns, depth, .. })
            | Self::Tensor(TensorTileConfig { rows, columns, depth, .. }) => [rows, columns, depth],
        }
    }

    /// Whether it is one of the few that serve most shapes tolerably.
    pub fn is_common(&self) -> bool {
        matches!(self, Self::Portable(config) if config.is_common())
    }

    /// The groups in a cluster, which take tiles one above the other and are launched together.
    pub fn cluster(&self) -> usize {
        match self {
            Self::Portable(_) => 1,
            Self::Tensor(config) => config.cluster,
        }
    }

    /// Whether the groups that take a tile's splits form a cluster, and add those up themselves.
    fn gathers(&self) -> bool {
        matches!(self, Self::Tensor(config) if config.gathers)
    }

    /// Whether the template is right with these numbers.
    pub fn is_valid(&self) -> bool {
        match self {
            Self::Portable(config) => config.is_valid(),
            Self::Tensor(config) => config.is_valid(),
        }
    }

    pub fn fits(&self, problem: &Problem, limits: &Limits) -> bool {
        // A thread reduces the sums in its own registers, so those must be whole.
        (!problem.is_reduced() || self.sliced_k() == 1)
            && match self {
                Self::Portable(config) => config.fits(problem, limits),
                Self::Tensor(config) => config.fits(problem, limits),
            }
    }

    fn sliced_k(&self) -> usize {
        let (Self::Portable(PortableTileConfig { sliced_k, .. })
        | Self::Tensor(TensorTileConfig { sliced_k, .. })) = *self;
        sliced_k
    }

    pub fn tile_count(&self, problem: &Problem) -> usize {
        let [rows, columns, _] = self.tile();
        let down = problem.rows.div_ceil(rows).next_multiple_of(self.cluster());
        problem.batch * down * problem.columns.div_ceil(columns)
    }

    /// The split-K choices that fit, and come nearest to a whole number of groups per compute unit.
    pub fn choices(self, problem: &Problem, limits: &Limits) -> Vec<Choice> {
        if !self.fits(problem, limits) {
            return Vec::new();
        }
        let iterations = problem.depth.div_ceil(self.tile()[2]);
        let (units, most) = match self.gathers() {
            true => (usable_units(limits, MAX_CLUSTER), MAX_CLUSTER),
            false => (limits.compute_units, usize::MAX),
        };
        let filling = |groups: usize| {
            let split_k = (groups * units / self.tile_count(problem)).clamp(1, most);
            Choice { config: self, split_k: iterations.div_ceil(iterations.div_ceil(split_k)) }
        };
        let mut choices = Vec::from_iter([0, 1, 2, 3, 4, 6, 8].map(filling));
        choices.dedup();
        choices.retain(|choice| choice.fits(problem, limits));
        choices
    }
}

impl Choice {
    pub fn fits(&self, problem: &Problem, limits: &Limits) -> bool {
        self.config.fits(problem, limits)
            && (!problem.is_reduced() || self.split_count(problem) == 1)
            && self.partial_bytes(problem) <= limits.max_partial_bytes
            && (!self.config.gathers() || (2..=MAX_CLUSTER).contains(&self.split_count(problem)))
    }

    /// How many groups must run side by side.
    pub fn cluster(&self, problem: &Problem) -> usize {
        if self.config.gathers() { self.split_count(problem) } else { self.config.cluster() }
    }

    /// Whether a separate launch adds up the splits.
    pub fn merges(&self, problem: &Problem) -> bool {
        self.split_count(problem) > 1 && !self.config.gathers()
    }

    /// How many terms of each sum a split takes.
    pub fn split_length(&self, problem: &Problem) -> usize {
        problem.depth.div_ceil(self.split_k).next_multiple_of(self.config.tile()[2])
    }

    pub fn split_count(&self, problem: &Problem) -> usize {
        problem.depth.div_ceil(self.split_length(problem))
    }

    /// How many terms of a sum are added one after another.
    pub fn chain_length(&self, problem: &Problem) -> usize {
        self.split_length(problem).min(problem.depth) / self.config.sliced_k()
    }

    /// The memory that holds the splits' partial sums until they are merged.
    pub fn partial_bytes(&self, problem: &Problem) -> usize {
        let split_k = if self.merges(problem) { self.split_count(problem) } else { 0 };
        problem.count().saturating_mul(split_k.saturating_mul(problem.sum_size()))
    }
}

/// The compute units that clusters of so many groups can fill.
pub fn usable_units(limits: &Limits, cluster: usize) -> usize {
    limits.compute_units - if cluster > 2 { limits.compute_units / IDLE_SHARE } else { 0 }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.config {
            TileConfig::Portable(config) => config.fmt(f),
            TileConfig::Tensor(config) => config.fmt(f),
        }?;
        write!(f, ", parts {}", self.split_k)
    }
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let mut fields = Fields(text.split(',').map(str::trim).collect());
            let config = match PortableTileConfig::parse(&mut fields) {
                Some(config) => TileConfig::Portable(config),
                None => TileConfig::Tensor(TensorTileConfig::parse(&mut fields)?),
            };
            let [split_k] = fields.take("parts")?;
            (fields.0.is_empty() && config.is_valid() && split_k > 0)
                .then_some(Self { config, split_k })
        };
        parse().ok_or_else(|| format!("{text:?} is not a valid schedule"))
    }
}

/// What is left to read of a schedule such as `tile 64x64x8, thread 8x4`.
pub struct Fields<'a>(Vec<&'a str>);

impl Fields<'_> {
    /// The numbers of the next field, if it has this name.
    pub fn take<const N: usize>(&mut self, name: &str) -> Option<[usize; N]> {
        let found = numbers(self.0.first()?.strip_prefix(name)?)?;
        self.0.remove(0);
        Some(found)
    }

    /// Whether the next field is this word.
    pub fn take_word(&mut self, word: &str) -> bool {
        (self.0.first() == Some(&word)).then(|| self.0.remove(0)).is_some()
    }
}
