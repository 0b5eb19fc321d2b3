//! SYCL is one more dialect of the GPU templates, with a host function around them.

use super::{Buffer, Export, fill_buffers};
use crate::codegen::template::template;
use crate::codegen::{self, Functions, Target, kernel_name};
use crate::error::Result;
use crate::ir::{DType, Limits};
use crate::schedule::{Layout, Predictor, Schedule};

const LIMITS: &Limits = &Limits::PORTABLE;

pub fn source(export: &Export<'_>) -> Result<String> {
    let (predictor, mut buffers) = (Predictor::new(LIMITS), export.buffers());
    let (mut programs, mut launches) = (Vec::new(), String::new());
    for (index, launch) in export.plan.launches.iter().enumerate() {
        let schedules = Schedule::choose(&launch.kernel, &launch.sizes, LIMITS, |problem| {
            predictor.choose(problem)
        });
        let partials = match schedules[0].1.partial_bytes.div_ceil(4) {
            0 => "nullptr".into(),
            count => {
                buffers.push(Buffer { name: format!("partials{index}"), dtype: DType::U32, count });
                format!("partials{index}")
            }
        };
        for (schedule, grid) in schedules {
            let sizes = codegen::sizes(&launch.kernel, &schedule, &grid, &launch.sizes);
            let sizes = sizes.into_iter().map(|size| format!("{}u", size.unsigned()));
            let mut arguments = export.bindings(launch);
            arguments
                .extend(schedule.has_partials().then(|| partials.clone()).into_iter().chain(sizes));
            for (launch_index, threads) in grid.threads.iter().enumerate() {
                let launch_index = schedule.is_relaunched().then(|| launch_index.to_string());
                launches += &template!("export/sycl/launch.h").expand(|name, _| {
                    Some(vec![match name {
                        "NAME" => kernel_name(programs.len()),
                        "ARGUMENTS" => [&arguments, launch_index.as_slice()].concat().join(", "),
                        "THREADS" => threads.next_multiple_of(schedule.group_size).to_string(),
                        "GROUP_SIZE" => schedule.group_size.to_string(),
                        "SCRATCH_LENGTH" if matches!(schedule.layout, Layout::Flat { .. }) => {
                            "1".into()
                        }
                        "SCRATCH_LENGTH" => (LIMITS.local_bytes / 16).to_string(),
                        _ => return None,
                    }])
                })?;
            }
            programs.push((&*launch.kernel, schedule));
        }
    }
    let programs = Vec::from_iter(programs.iter().map(|(kernel, schedule)| (*kernel, schedule)));
    let (kernels, interface) = (codegen::definitions(&programs)?.join("\n"), export.interface(""));
    let lines = |text: &str| Some(text.lines().map(String::from).collect());
    let host = template!("export/sycl/host.h").expand(|name, arguments| match name {
        "KERNELS" => lines(&kernels),
        "LAUNCHES" => lines(&launches),
        "FAULT" => lines(if export.plan.checks_indices() {
            "sequence.new_fault_buffer()"
        } else {
            "nullptr"
        }),
        _ => interface.fill(name, arguments).or_else(|| fill_buffers(&buffers, name, arguments)),
    })?;
    let layouts = programs.iter().map(|(kernel, schedule)| (*kernel, &schedule.layout));
    let mut parts = codegen::preamble(Target::Sycl, &|dtype| export.uses(dtype), layouts)?;
    parts.extend(Functions::of_kernels(programs.iter().map(|(kernel, _)| *kernel)).definitions()?);
    parts.push(host);
    Ok(parts.join("\n"))
}
