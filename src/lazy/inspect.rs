//! Describes what evaluating a value would do, and runs nothing.

use std::sync::Arc;

use super::evaluation::Evaluation;
use super::graph::Graph;
use super::value::Value;
use crate::exec::{describe_plan, describe_tree};

pub fn tree(value: &Arc<Value>) -> String {
    describe_tree(&Evaluation::preview(&Graph::gather(&[value])).job)
}

pub fn explain(value: &Arc<Value>) -> String {
    describe_plan(&Evaluation::preview(&Graph::gather(&[value])).job, value.device)
}
