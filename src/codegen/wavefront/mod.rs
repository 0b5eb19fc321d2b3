//! Fills the templates in `wavefront/`, which run several element-wise launches in one pass.

mod level;
mod sweep;

use super::emit::type_name;
use super::functions::Functions;
use super::lines::separated;
use super::template::{Nest, Template, template};
use super::{Target, preamble, to_constants};
use crate::error::Result;
use crate::schedule::Layout;
use crate::schedule::wavefront::{DomainForm, PerAxis, Wavefront, WavefrontSizes};
use level::LevelCode;
use sweep::SweepCode;

pub const NAME: &str = "wavefront";
const AXES: PerAxis<&str> = ["slices", "rows", "columns"];

/// The parameters that follow the blocks, the saved halos and the launches' numbers, by name. Only the number of the
/// launch comes after them.
pub fn sizes(wavefront: &Wavefront, sizes: &WavefrontSizes) -> Vec<(String, u64)> {
    let mut all = Vec::new();
    let mut add = |name: String, size: u64| {
        if all.iter().all(|(own, _)| *own != name) {
            all.push((name, size));
        }
    };
    let tiling = [
        ("step_count", sizes.step_count),
        ("steps_per_group", sizes.steps_per_group),
        ("row_tiles", sizes.tiles[1]),
        ("column_tiles", sizes.tiles[2]),
    ];
    for (name, size) in AXES.into_iter().zip(sizes.mesh.extents).chain(tiling) {
        add(name.into(), size as u64);
    }
    for (axis, starts) in sizes.inner_starts.iter().enumerate() {
        add(format!("inner_start{axis}"), starts.start as u64);
        add(format!("inner_starts{axis}"), starts.len() as u64);
    }
    for level in &wavefront.levels {
        let shape = sizes.mesh.shapes[level.block];
        for (name, size) in
            [("slice_pitch", shape.pitches[0]), ("row_pitch", shape.pitches[1]), ("end", shape.end)]
        {
            add(format!("block{}_{name}", level.block), size as u64);
        }
    }
    for (number, (form, domain)) in wavefront.domains.iter().zip(&sizes.domains).enumerate() {
        for axis in (0..3).filter(|&axis| !form.is_whole[axis]) {
            add(format!("domain{number}_start{axis}"), domain.starts[axis] as u64);
            add(format!("domain{number}_{}", AXES[axis]), domain.counts[axis] as u64);
        }
    }
    for sweep in &wavefront.sweeps {
        SweepCode::new(wavefront, sweep).sizes(&sizes.launches[sweep.launch], &mut add);
    }
    all
}

/// A file with the kernel [`NAME`]. Any sizes of the wavefront give the same text.
pub fn source(target: Target, wavefront: &Wavefront, own_sizes: &WavefrontSizes) -> Result<String> {
    let (kernels, layout) =
        (wavefront.launches.iter().map(|own| &*own.kernel), Layout::Flat { whole_rows: false });
    let uses = |dtype| kernels.clone().any(|own| own.uses(dtype));
    let mut parts = preamble(target, &uses, kernels.clone().map(|own| (own, &layout)))?;
    parts.extend(Functions::of_kernels(kernels).definitions()?);
    parts.push(constants(wavefront));

    let nest = Nest::default();
    let levels = Vec::from_iter(
        (0..wavefront.levels.len()).map(|own| LevelCode::new(wavefront, own, &nest)),
    );
    let for_levels = |is_wanted: fn(&LevelCode<'_>) -> bool, template: Template| -> Vec<String> {
        levels.iter().filter(|own| is_wanted(own)).flat_map(|own| own.expand(template)).collect()
    };
    let turn = nest.lines(template!("wavefront/turn.h").expand(|name, _| {
        Some(match name {
            "LOAD" => for_levels(|own| own.level.load.is_some(), template!("wavefront/load.h")),
            "SWEEPS" => (wavefront.sweeps.iter())
                .flat_map(|own| nest.lines(SweepCode::new(wavefront, own).expand(&levels)))
                .collect(),
            "STORE" => {
                for_levels(|own| !own.level.stored.is_empty(), template!("wavefront/store.h"))
            }
            "PUBLISH" => for_levels(|own| own.is_shared(), template!("wavefront/publish.h")),
            "ADVANCE" => [
                for_levels(|own| own.is_shared(), template!("wavefront/fetch.h")),
                for_levels(|_| true, template!("wavefront/age.h")),
            ]
            .concat(),
            _ => return None,
        })
    }));
    let text = template!("wavefront/kernel.h").expand(|name, _| {
        Some(match name {
            "NAME" => vec![NAME.into()],
            "PARAMETERS" => separated(parameters(wavefront, own_sizes)),
            "SHARE" => levels.iter().filter_map(LevelCode::share).collect(),
            "SAVE" => for_levels(|own| own.saved_index().is_some(), template!("wavefront/save.h")),
            "DECLARE" => for_levels(|_| true, template!("wavefront/declare.h")),
            "TURN" => turn.clone(),
            _ => return None,
        })
    });
    parts.push(nest.finish(text)?);
    Ok(parts.join("\n"))
}

pub fn parameters(
    wavefront: &Wavefront,
    own_sizes: &WavefrontSizes,
) -> impl Iterator<Item = String> {
    let blocks = wavefront.blocks.iter().enumerate();
    let numbers = wavefront.launches.iter().enumerate().flat_map(|(launch, own)| {
        let types = own.kernel.number_types().map(type_name).enumerate();
        types.map(move |(slot, name)| format!("const {name} launch{launch}_number{slot}"))
    });
    (blocks.map(|(number, own)| format!("GLOBAL {} *block{number}", type_name(own.dtype))))
        .chain(wavefront.saved_levels().next().map(|_| "GLOBAL u128 *halos".into()))
        .chain(numbers)
        .chain(
            sizes(wavefront, own_sizes)
                .into_iter()
                .map(|(name, _)| format!("const index_t {name}")),
        )
        .chain(["const u32 launch".into()])
}

fn constants(wavefront: &Wavefront) -> String {
    let ([slices, rows, columns], tile) = (wavefront.halo, wavefront.tile());
    let counts = to_constants([
        ("RANK", wavefront.rank),
        ("WIDTH", wavefront.width),
        ("THREADS", wavefront.group_size()),
        ("THREADS_ACROSS", wavefront.threads[1]),
        ("TILE_ROWS", tile[0]),
        ("TILE_COLUMNS", tile[1]),
        ("SLICES_BEFORE", slices[0]),
        ("SLICES_AFTER", slices[1]),
        ("ROWS_BEFORE", rows[0]),
        ("ROWS_AFTER", rows[1]),
        ("COLUMNS_BEFORE", columns[0]),
        ("COLUMNS_AFTER", columns[1]),
        ("STARTING_STEPS", wavefront.starting_steps()),
        ("GREATEST_LAG", wavefront.greatest_lag()),
        ("SAVED_LEVELS", wavefront.saved_levels().count()),
        ("HALO_THREADS", wavefront.halo_threads()),
        ("RESIDENT_GROUPS", wavefront.resident_groups()),
    ]);
    let index_type = wavefront.index_type();
    let indices =
        [("index_t", index_type.to_string()), ("MUL_HIGH", format!("mul_high_{index_type}"))];
    let all = [counts, to_constants(indices)].concat().into_iter();
    all.map(|(name, value)| format!("#define {name} {value}\n")).collect()
}

/// The C for a domain's cells along an axis.
fn count_along(domain: usize, form: &DomainForm, axis: usize) -> String {
    if form.is_whole[axis] { AXES[axis].into() } else { format!("domain{domain}_{}", AXES[axis]) }
}

/// The C for how many cells of a domain come before a coordinate. It is huge if that comes before them all.
fn place_along(domain: usize, form: &DomainForm, axis: usize, at: &str) -> String {
    match (form.is_whole[axis], form.steps[axis]) {
        (true, _) => at.into(),
        (_, 1) => format!("({at} - domain{domain}_start{axis})"),
        (_, step) => format!("({at} - domain{domain}_start{axis}) / {step}"),
    }
}

/// The C, in parentheses, for whether a cell of the mesh is in a domain.
fn is_inside(wavefront: &Wavefront, domain: usize, cell: PerAxis<&str>) -> String {
    let form = &wavefront.domains[domain];
    let bounds = (0..3).filter(|&axis| !form.is_whole[axis]).map(|axis| {
        format!(
            "({} < {})",
            place_along(domain, form, axis, cell[axis]),
            count_along(domain, form, axis)
        )
    });
    let bounds = bounds.reduce(|all, own| format!("{all} & {own}")).unwrap_or("true".into());
    let steps = (0..3).filter(|&axis| form.steps[axis] > 1);
    steps.fold(format!("(is_interior ? {} : {bounds})", form.has_interior), |all, axis| {
        format!(
            "({all} & (({} - domain{domain}_start{axis}) % {} == 0))",
            cell[axis], form.steps[axis]
        )
    })
}
