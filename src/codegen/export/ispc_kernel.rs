//! Fills the templates in `export/ispc/` for one launch. ISPC has no work-groups, so a kernel is a
//! nest of loops, one of which is a `foreach` over the lanes.

use crate::codegen::address::{Address, Position};
use crate::codegen::emit::{self, temporary, type_name};
use crate::codegen::kernel_name;
use crate::codegen::lines::separated;
use crate::codegen::mapper::Mapper;
use crate::codegen::parameter::{Parameter, Size};
use crate::codegen::reduce::field;
use crate::codegen::reducer::{Instance, finished};
use crate::codegen::template::{Filled, Nest, template};
use crate::error::{Result, error};
use crate::ir::{
    DType, Definition, Kernel, LaunchSizes, Recipe, ReducePasses, Reducer, Store, ValueId,
};
use crate::plan::Launch;
use crate::schedule::{Grid, Layout, Schedule};

/// The layout that the mapper is given. It decides only which size parameters there are.
pub const LAYOUT: Layout = Layout::Flat { whole_rows: true };

/// The most lanes that ISPC has on a CPU.
const MAX_LANES: usize = 64;
/// An axis this long fills the lanes well enough.
const LONG_AXIS: usize = 16;
/// How many elements a lane reduces in sequence, before its state is merged pairwise.
const CHAIN_LENGTH: usize = 32;
/// The bytes of stack in which a kernel may keep one pass's values for the next.
const MAX_HELD_BYTES: usize = 256 << 10;

/// Each reduction, scan or matmul, with its reducer. All the kernels of a file share the reducers.
fn instances(kernel: &Kernel) -> impl Iterator<Item = (ValueId, Instance)> {
    kernel.values().filter_map(|(id, value)| {
        let (reducer, dtype) = match value.definition {
            Definition::Matmul(_) => (Reducer::Dot, value.dtype),
            Definition::Reduce { .. } | Definition::Scan { .. } => kernel.reduction(id),
            _ => return None,
        };
        Some((id, Instance { reducer, dtype, kernel_index: 0 }))
    })
}

pub fn reducers(launches: &[Launch]) -> Result<Vec<String>> {
    let (mut defined, mut parts) = (Vec::new(), Vec::new());
    for (_, instance) in launches.iter().flat_map(|launch| instances(&launch.kernel)) {
        if !defined.contains(&instance) {
            defined.push(instance);
            parts.push(instance.definition()?);
            parts.push(
                template!("export/ispc/pairwise.h")
                    .expand(|name, _| (name == "REDUCER").then(|| vec![instance.name()]))?,
            );
        }
    }
    // In ISPC a fused multiply-add costs a call for each lane, so reducers do without. Only
    // `mul_add` is worth that cost.
    let unfused = |parts: Vec<String>| {
        let parts = parts.join("\n").replace("fma(", "UNFUSED(");
        format!("#define UNFUSED(a, b, c) ((a) * (b) + (c))\n\n{parts}")
    };
    Ok(Vec::from_iter((!parts.is_empty()).then(|| unfused(parts))))
}

pub fn source(Launch { kernel, sizes, .. }: &Launch, index: usize) -> Result<String> {
    if sizes.span > i32::MAX as u64 {
        return Err(error!(
            Unsupported,
            "ISPC counts positions in 32 bits, and the expression reaches {}", sizes.span
        ));
    }
    let schedule = Schedule { layout: LAYOUT, width: 1, index_type: DType::U32, group_size: 1 };
    let (mapper, reduce_passes) = (Mapper::new(kernel, &schedule), ReducePasses::of(kernel));
    let loops = Loops::new(&mapper, sizes, &reduce_passes);
    let grid = Grid::plain(sizes.extents.clone(), 1);
    let size = |size: Size| {
        format!("const uniform index_t {size} = {}u;", size.value(sizes, &schedule, &grid) as u32)
    };
    let text = template!("export/ispc/kernel.h").expand(|name, _| match name {
        "NAME" => Some(vec![kernel_name(index)]),
        "PARAMETERS" => Some(separated(mapper.bindings().map(declaration))),
        "SIZES" => Some(mapper.sizes().into_iter().map(size).collect()),
        "EACH_ROW" => Some(loops.over_rows()),
        "BODY" => Some(loops.body()),
        _ => None,
    });
    loops.nest.finish(text)
}

fn declaration(parameter: Parameter) -> String {
    match parameter {
        Parameter::Output { dtype, .. } => {
            format!("uniform {} *uniform {parameter}", type_name(dtype))
        }
        Parameter::Input { dtype, .. } => {
            format!("const uniform {} *uniform {parameter}", type_name(dtype))
        }
        Parameter::Number { dtype, .. } => {
            format!("const uniform {} {parameter}", type_name(dtype))
        }
        _ => format!("uniform u64 *uniform {parameter}"),
    }
}

/// With a signed address, ISPC sees that the lanes' elements are neighbours.
fn element(array: Parameter, address: Address<'_>, position: &Position) -> String {
    format!("{array}[(varying int)({})]", address.emit(position))
}

struct Loops<'a> {
    mapper: &'a Mapper<'a>,
    kernel: &'a Kernel,
    sizes: &'a LaunchSizes,
    reduce_passes: &'a ReducePasses<'a>,
    /// The kept axis that the lanes take; or `None`, if they share each row.
    lane_axis: Option<usize>,
    recipes: Vec<Recipe>,
    nest: Nest,
}

impl<'a> Loops<'a> {
    fn new(
        mapper: &'a Mapper<'a>,
        sizes: &'a LaunchSizes,
        reduce_passes: &'a ReducePasses<'a>,
    ) -> Self {
        let (kernel, kept) = (mapper.kernel, &sizes.extents[..mapper.kernel.kept_rank]);
        let longest =
            (0..kept.len()).max_by_key(|&axis| kept[axis].min(LONG_AXIS)).expect("one is kept");
        let is_crosswise = sizes.strides.iter().any(|own| own.crosswise_axis() == Some(longest));
        let is_inner = kernel.has_reduction()
            && !kernel.scans()
            && sizes.reduce_length >= LONG_AXIS
            && !(is_crosswise && kept[longest] >= LONG_AXIS);
        let (lane_axis, recipes) =
            ((!is_inner).then_some(longest), reduce_passes.pass_recipes(true));
        let mut loops = Self {
            mapper,
            kernel,
            sizes,
            reduce_passes,
            lane_axis,
            recipes,
            nest: Nest::default(),
        };
        let column_bytes: usize = loops.held().map(|id| kernel[id].dtype.size()).sum();
        if column_bytes * sizes.reduce_length * if is_inner { 1 } else { MAX_LANES }
            > MAX_HELD_BYTES
        {
            loops.recipes = reduce_passes.pass_recipes(false);
        }
        loops
    }

    /// The values that one pass keeps for a later one. A scan's passes are one loop.
    fn held(&self) -> impl Iterator<Item = ValueId> {
        let is_given = |id: &ValueId| self.recipes.iter().any(|recipe| recipe.given.contains(id));
        let values = self.kernel.values().map(|(id, _)| id).filter(is_given);
        values.filter(|&id| {
            self.kernel.has_reduction()
                && !self.kernel.scans()
                && !self.reduce_passes.is_per_row(id)
        })
    }

    fn over_rows(&self) -> Vec<String> {
        let extent = |axis: usize| self.sizes.extents[axis];
        let serial = (0..self.kernel.kept_rank).filter(|&axis| Some(axis) != self.lane_axis);
        let serial = serial.map(|axis| {
            format!("for (uniform int at{axis} = 0; at{axis} < {}; at{axis}++)", extent(axis))
        });
        serial
            .chain(
                self.lane_axis.map(|axis| format!("foreach (at{axis} = 0 ... {})", extent(axis))),
            )
            .collect()
    }

    fn columns(&self) -> Position {
        Position::named("column", "at", self.kernel.kept_rank..self.kernel.rank)
    }

    /// The position at a row's `column`, or at its start unless `has_column`.
    fn position(&self, has_column: bool) -> Position {
        let row = Position::named("", "at", 0..self.kernel.kept_rank);
        let (mut row_major, mut columns) =
            (row.ravel(|axis| Size::Extent { axis }), self.columns().coordinates);
        if self.kernel.has_reduction() {
            row_major = format!(
                "({row_major} * {}{})",
                self.sizes.reduce_length,
                if has_column { " + column" } else { "" }
            );
        }
        if !has_column {
            columns.fill("0".into());
        }
        Position {
            row_major,
            coordinates: [row.coordinates, columns].concat(),
            first_axis: 0,
            along_sums: None,
        }
    }

    fn compute(&self, position: &Position, is_wanted: impl Fn(ValueId) -> bool) -> Vec<String> {
        self.mapper
            .compute(position, is_wanted, |input, address| Some(element(input, address, position)))
    }

    fn stores(&self, position: &Position) -> Vec<String> {
        let emit = |(output, store): (_, Store)| {
            let guard = store.guard.map(|id| format!("if ({}) ", temporary(id)));
            let element = element(output, self.mapper.address(store), position);
            format!("{}{element} = {};", guard.unwrap_or_default(), temporary(store.value))
        };
        self.mapper.stores().map(emit).collect()
    }

    fn body(&self) -> Vec<String> {
        let (kernel, start) = (self.kernel, self.position(false));
        if !kernel.has_reduction() {
            return [self.matmul(), self.compute(&start, |_| true), self.stores(&start)].concat();
        }
        let variability = if self.lane_axis.is_some() { "" } else { "uniform " };
        let hold = |id: ValueId| {
            format!(
                "{variability}{} held{}[{}];",
                type_name(kernel[id].dtype),
                id.index(),
                self.sizes.reduce_length
            )
        };
        let row_values = |passes| {
            let due = self.reduce_passes.row_values(passes);
            self.compute(&start, |id| due.contains(&id))
        };
        let mut lines = [self.held().map(hold).collect(), row_values(0)].concat();
        let passes = self.reduce_passes.passes.iter().enumerate();
        if kernel.scans() {
            lines.extend(self.pass(
                &self.reduce_passes.passes[0].reductions,
                passes.flat_map(|(pass, _)| self.step(pass)).collect(),
            ));
        } else {
            lines.extend(
                passes
                    .flat_map(|(pass, own)| {
                        [self.pass(&own.reductions, self.step(pass)), row_values(pass + 1)]
                    })
                    .flatten(),
            );
        }
        let store = |(output, &store): (_, &Store)| {
            let (id, address) = (store.value, self.mapper.address(store));
            let value = temporary(id);
            match self.lane_axis {
                Some(_) => format!("{} = {value};", element(output, address, &start)),
                None => {
                    let parts =
                        if kernel[id].dtype.is_complex() { &[".re", ".im"][..] } else { &[""] };
                    let index = address.emit(&start);
                    let first_lane =
                        |part| format!("{output}[{index}]{part} = extract({value}{part}, 0);");
                    Vec::from_iter(parts.iter().map(first_lane)).join(" ")
                }
            }
        };
        lines
            .into_iter()
            .chain(self.mapper.row_outputs().zip(&kernel.row_stores).map(store))
            .collect()
    }

    /// Sums the kernel's matmul, if it has one, into `sum`.
    fn matmul(&self) -> Vec<String> {
        let Some((id, matmul)) = self.kernel.matmul() else { return Vec::new() };
        let (dtype, mut position) = (self.kernel[id].dtype, self.position(false));
        position.coordinates.push("column".into());
        let operands = matmul.operands().map(|operand| {
            let operand = operand.stored().expect("ISPC has no prologues");
            let input =
                Parameter::Input { slot: operand.slot, dtype: self.kernel.inputs[operand.slot] };
            let element = element(input, Address::of(self.kernel, operand.access), &position);
            match self.kernel.inputs[operand.slot] {
                own if own == dtype => element,
                own => emit::cast(own, dtype, &element),
            }
        });
        self.pass(&[id], vec![self.add(id, &operands[0], &operands[1])])
    }

    fn reducer(&self, reduction: ValueId) -> String {
        instances(self.kernel)
            .find(|&(id, _)| id == reduction)
            .expect("the value is a reduction")
            .1
            .name()
    }

    fn add(&self, reduction: ValueId, x: &str, y: &str) -> String {
        format!("{0} = add_{1}({0}, {x}, {y}, column);", field(reduction), self.reducer(reduction))
    }

    /// What a pass does at each column.
    fn step(&self, index: usize) -> Vec<String> {
        let (pass, recipe, position) =
            (&self.reduce_passes.passes[index], &self.recipes[index], self.position(true));
        let held = |id: ValueId| format!("held{}[column]", id.index());
        let mut lines =
            if index == 0 || !self.kernel.scans() { self.columns().split() } else { Vec::new() };
        lines.extend(
            self.held()
                .filter(|id| recipe.given.contains(id))
                .map(|id| self.mapper.define(id, &temporary(id), &held(id))),
        );
        lines.extend(self.compute(&position, |id| recipe.computed.contains(&id)));
        lines.extend(
            self.held()
                .filter(|id| recipe.computed.contains(id))
                .map(|id| format!("{} = {};", held(id), temporary(id))),
        );
        for &reduction in &pass.reductions {
            let (operands, reducer, state) =
                (self.kernel.operands(reduction), self.reducer(reduction), field(reduction));
            if self.kernel.reduction(reduction).0.prepares() {
                let x = temporary(operands[0]);
                lines.push(format!(
                    "{state} = prepare_{reducer}({state}, {x}, size_{reducer}({x}));"
                ));
            }
            lines.push(self.add(
                reduction,
                &temporary(operands[0]),
                &temporary(operands[operands.len() - 1]),
            ));
            if self.kernel.scans() {
                lines.push(self.mapper.define(
                    reduction,
                    &temporary(reduction),
                    &format!("finish_{reducer}(total_{reducer}({state}_levels, block, {state}))"),
                ));
            }
        }
        lines.extend(if pass.stores { self.stores(&position) } else { Vec::new() });
        lines
    }

    /// Takes `step` at each column, in blocks whose states are merged pairwise.
    fn pass(&self, reductions: &[ValueId], step: Vec<String>) -> Vec<String> {
        let (length, is_inner, scans) = (
            self.sizes.reduce_length.max(self.sizes.depth),
            self.lane_axis.is_none(),
            self.kernel.scans(),
        );
        let block_length = CHAIN_LENGTH * if is_inner { LONG_AXIS } else { 1 };
        let blocks = length.div_ceil(block_length);
        let each = |pattern: &str| -> Vec<String> {
            reductions
                .iter()
                .map(|&id| {
                    pattern.replace("REDUCER", &self.reducer(id)).replace("FIELD", &field(id))
                })
                .collect()
        };
        let finish = |&id: &ValueId| {
            let (reducer, name) = (
                self.reducer(id),
                if self.kernel.has_reduction() { temporary(id) } else { "sum".into() },
            );
            let total =
                format!("total_{reducer}({}_levels, {blocks}, start_{reducer}())", field(id));
            let total = if is_inner { format!("merge_lanes_{reducer}({total})") } else { total };
            self.mapper.define(id, &name, &finished(self.kernel, id, &reducer, &total))
        };
        let fill = |name: &str, arguments: &[&str]| -> Filled {
            Some(match (name, arguments) {
                ("EACH_REDUCTION", [pattern]) => each(pattern),
                ("LENGTH", []) => vec![length.to_string()],
                ("BLOCK_LENGTH", []) => vec![block_length.to_string()],
                ("BLOCKS", []) => vec![blocks.to_string()],
                ("EACH_COLUMN", [at, first, last]) if is_inner => {
                    vec![format!("foreach ({at} = {first} ... {last})")]
                }
                ("EACH_COLUMN", [at, first, last]) => {
                    vec![format!("for (uniform int {at} = {first}; {at} < {last}; {at}++)")]
                }
                ("STEP", []) => step.clone(),
                ("PUSH", []) => each("push_REDUCER(FIELD_levels, block, FIELD);"),
                ("FINISH", []) if !scans => reductions.iter().map(finish).collect(),
                ("FINISH", []) => Vec::new(),
                _ => return None,
            })
        };
        self.nest.lines(template!("export/ispc/pass.h").expand(fill))
    }
}
