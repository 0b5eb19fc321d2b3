//! A plan as the planner makes it, with sizes that may depend on symbols.

use std::cell::RefCell;

use super::symbolic::Int;
use super::{Elements, Launch, MemoryPlan, Plan};
use crate::ir::{AccessId, ConstantId, IdVec, LaunchSizes, Strides};

pub type Draft = Plan<Int, DraftSizes>;

/// As [`LaunchSizes`].
#[derive(Clone)]
pub struct DraftSizes {
    pub extents: Vec<Int>,
    pub count: Int,
    pub reduce_length: Int,
    pub depth: Int,
    pub strides: IdVec<AccessId, DraftStrides>,
    pub constants: IdVec<ConstantId, Int>,
    pub span: Int,
}

/// As [`Strides`].
#[derive(Clone, PartialEq, Eq)]
pub struct DraftStrides {
    pub offset: Int,
    pub axis_strides: Vec<Int>,
    pub term_strides: Vec<Int>,
}

impl Draft {
    pub fn bind(&self, value_of: &impl Fn(Int) -> i128) -> Plan {
        let elements = |own: &Elements<Int>| Elements {
            dtype: own.dtype,
            count: value_of(own.count) as usize,
        };
        let launch = |own: &Launch<DraftSizes>| Launch {
            kernel: own.kernel.clone(),
            sizes: own.sizes.bind(value_of),
            numbers: own.numbers.clone(),
            loads: own.loads.clone(),
            stores: own.stores.clone(),
            views: own.views.clone(),
            cut: own.cut,
            block: own.block,
        };
        Plan {
            launches: self.launches.iter().map(launch).collect(),
            calls: self.calls.clone(),
            fused: self.fused.iter().map(launch).collect(),
            buffers: self.buffers.iter().map(elements).collect(),
            memory: MemoryPlan {
                blocks: self.memory.blocks.iter().map(elements).collect(),
                homes: self.memory.homes.clone(),
                first_overwrite: self.memory.first_overwrite,
            },
            results: self.results.clone(),
            waste: self.waste.iter().map(|&(node, own)| (node, value_of(own) as usize)).collect(),
            checked: self.checked.clone(),
            copied_bytes: value_of(self.copied_bytes) as usize,
        }
    }

    /// All that [`bind`](Self::bind) reads.
    pub fn numbers(&self) -> Vec<Int> {
        let numbers = RefCell::new(Vec::new());
        self.bind(&|number| {
            numbers.borrow_mut().push(number);
            1
        });
        numbers.into_inner()
    }
}

impl DraftSizes {
    fn bind(&self, value_of: &impl Fn(Int) -> i128) -> LaunchSizes {
        let extents = Vec::from_iter(self.extents.iter().map(|&own| value_of(own) as usize));
        // Addresses wrap, as a kernel's will, which is exact for any that is used.
        let wrapped = |all: &[Int]| all.iter().map(|&own| value_of(own) as i64).collect();
        let strides = self.strides.iter().map(|own| {
            Strides::new(
                value_of(own.offset) as i64,
                wrapped(&own.axis_strides),
                wrapped(&own.term_strides),
                &extents,
            )
        });
        LaunchSizes {
            strides: strides.collect(),
            count: value_of(self.count) as usize,
            reduce_length: value_of(self.reduce_length) as usize,
            depth: value_of(self.depth) as usize,
            constants: self.constants.iter().map(|&own| value_of(own) as u64).collect(),
            span: u64::try_from(value_of(self.span)).unwrap_or(u64::MAX),
            extents,
        }
    }
}
