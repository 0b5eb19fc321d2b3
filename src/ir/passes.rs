//! The order of work in a kernel that folds.
//!
//! A *row* is the positions that share their kept coordinates, and a *column* is a place in a row.
//! A value's *stage* is the depth of the folds beneath it. Pass `n` along a row feeds the folds of
//! stage `n + 1`, and the values that are the same all along a row are computed between passes.

use super::{Access, AccessId, Definition, Kernel, StrideClass, ValueId};

pub struct ReducePasses<'a> {
    kernel: &'a Kernel,
    depth: Vec<usize>,
    is_per_row: Vec<bool>,
    pub passes: Vec<Pass>,
}

#[derive(Default)]
pub struct Pass {
    /// Its folds, or its scan.
    pub reductions: Vec<ValueId>,
    /// What it needs at each position: their operands, indices to check, and what it stores.
    pub roots: Vec<ValueId>,
    /// Only the last one does, since an output may replace an input that every pass reads.
    pub stores: bool,
}

/// What it takes to compute some values, operands first.
#[derive(Default)]
pub struct Recipe {
    pub given: Vec<ValueId>,
    pub computed: Vec<ValueId>,
}

impl<'a> ReducePasses<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        let mut analysis =
            Self { kernel, depth: Vec::new(), is_per_row: Vec::new(), passes: Vec::new() };
        let moves_along_rows = |access: AccessId| match &kernel.accesses[access] {
            Access::Dense => true,
            Access::Strided { axes, .. } => {
                axes[kernel.kept_rank..].iter().any(|&stride| stride != StrideClass::Zero)
            }
        };
        for (id, value) in kernel.values() {
            let operands = kernel.operands(id);
            let depth = operands.iter().map(|&id| analysis.depth(id)).max().unwrap_or(0);
            let is_per_row = match value.definition {
                Definition::Reduce { .. } => true,
                Definition::Scan { .. } => false,
                ref other => {
                    !other.access().is_some_and(moves_along_rows)
                        && operands.iter().all(|&id| analysis.is_per_row(id))
                }
            };
            let reductions = value.definition.reducer().is_some();
            if reductions {
                analysis.pass(depth).reductions.push(id);
                analysis.pass(depth).roots.extend(operands);
            } else if !is_per_row && matches!(value.definition, Definition::Lookup { .. }) {
                analysis.pass(depth).roots.push(id);
            }
            analysis.depth.push(depth + usize::from(reductions));
            analysis.is_per_row.push(is_per_row);
        }
        if let Some(depth) = kernel.stores.iter().map(|&id| analysis.depth(id)).max() {
            let last = analysis.pass(depth.max(analysis.passes.len().saturating_sub(1)));
            last.roots.extend(&kernel.stores);
            last.stores = true;
        }
        analysis
    }

    fn pass(&mut self, depth: usize) -> &mut Pass {
        self.passes.resize_with(self.passes.len().max(depth + 1), Pass::default);
        &mut self.passes[depth]
    }

    pub fn depth(&self, id: ValueId) -> usize {
        self.depth[id.index()]
    }

    pub fn is_per_row(&self, id: ValueId) -> bool {
        self.is_per_row[id.index()]
    }

    /// What to compute for each row after this many passes, folds aside.
    pub fn row_values(&self, passes: usize) -> Vec<ValueId> {
        let values = self.kernel.values().filter(|&(id, value)| {
            self.is_per_row(id) && self.depth(id) == passes && value.definition.reducer().is_none()
        });
        values.map(|(id, _)| id).collect()
    }

    /// For `roots`, where folds, scans and the values that `is_given` accepts are at hand.
    pub fn recipe(&self, roots: &[ValueId], is_given: impl Fn(ValueId) -> bool) -> Recipe {
        let mut is_needed = vec![false; self.depth.len()];
        roots.iter().for_each(|id| is_needed[id.index()] = true);
        let mut recipe = Recipe::default();
        for (id, value) in self.kernel.values().rev() {
            if !is_needed[id.index()] {
            } else if value.definition.reducer().is_some() || is_given(id) {
                recipe.given.push(id);
            } else {
                recipe.computed.push(id);
                self.kernel.operands(id).iter().for_each(|id| is_needed[id.index()] = true);
            }
        }
        recipe.given.reverse();
        recipe.computed.reverse();
        recipe
    }

    /// One for each pass. If it `holds` values, it is given all that an earlier pass computed.
    pub fn pass_recipes(&self, holds: bool) -> Vec<Recipe> {
        let mut recipes: Vec<Recipe> = Vec::new();
        for pass in &self.passes {
            let is_held = |id| holds && recipes.iter().any(|known| known.computed.contains(&id));
            recipes.push(self.recipe(&pass.roots, |id| self.is_per_row(id) || is_held(id)));
        }
        recipes
    }
}
