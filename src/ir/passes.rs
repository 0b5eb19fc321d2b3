//! The order of work in a kernel that reduces or scans.
//!
//! A *row* is the positions that share their kept coordinates, and a *column* is an index within a
//! row. A value's *depth* is how deeply reductions nest in it. Pass `n` along a row feeds the
//! reductions of depth `n + 1`. Values that are constant along a row are computed between passes.
//!
//! A softmax takes three passes: one for `m = max(x)`, of depth 1; one for `s = sum(exp(x - m))`,
//! of depth 2; and one that stores `exp(x - m) / s`.

use super::{Access, AccessId, Definition, Kernel, StrideClass, ValueId};

pub struct ReducePasses<'a> {
    kernel: &'a Kernel,
    depth: Vec<usize>,
    is_per_row: Vec<bool>,
    pub passes: Vec<Pass>,
}

#[derive(Default)]
pub struct Pass {
    /// The reductions, or the one scan, that this pass feeds.
    pub reductions: Vec<ValueId>,
    /// The values needed at each position: the reductions' operands, indices to check, and stores.
    pub roots: Vec<ValueId>,
    /// Only the last pass stores, since an output may overwrite an input that every pass reads.
    pub stores: bool,
}

/// What it takes to compute some values: those already at hand, and the rest, operands first.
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
                Definition::Scan { .. } | Definition::Matmul(_) => false,
                ref other => {
                    !other.access().is_some_and(moves_along_rows)
                        && operands.iter().all(|&id| analysis.is_per_row(id))
                }
            };
            let reduces = value.definition.reducer().is_some();
            if reduces {
                analysis.pass(depth).reductions.push(id);
                analysis.pass(depth).roots.extend(operands);
            } else if !is_per_row
                && matches!(value.definition, Definition::Lookup { tag: Some(_), .. })
            {
                analysis.pass(depth).roots.push(id);
            }
            analysis.depth.push(depth + usize::from(reduces));
            analysis.is_per_row.push(is_per_row);
        }
        if let Some(depth) = kernel.stores.iter().map(|store| analysis.depth(store.value)).max() {
            let last = analysis.pass(depth.max(analysis.passes.len().saturating_sub(1)));
            last.roots.extend(kernel.stores.iter().map(|store| store.value));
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

    /// The values to compute once for each row after this many passes, other than reductions.
    pub fn row_values(&self, passes: usize) -> Vec<ValueId> {
        let values = self.kernel.values().filter(|&(id, value)| {
            self.is_per_row(id) && self.depth(id) == passes && value.definition.reducer().is_none()
        });
        values.map(|(id, _)| id).collect()
    }

    /// The recipe for `roots`, if reductions, scans and whatever `is_given` accepts are at hand.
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

    /// A recipe for each pass. With `holds`, a pass is given all that earlier passes computed.
    pub fn pass_recipes(&self, holds: bool) -> Vec<Recipe> {
        let mut recipes: Vec<Recipe> = Vec::new();
        for pass in &self.passes {
            let is_held = |id| holds && recipes.iter().any(|known| known.computed.contains(&id));
            recipes.push(self.recipe(&pass.roots, |id| self.is_per_row(id) || is_held(id)));
        }
        recipes
    }
}
