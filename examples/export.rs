//! Writes an array expression and a kernel in all four languages. It needs no GPU and no compiler.

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use ndexpr::Target;
use ndexpr::prelude::*;
use support::Result;

/// Writes a row softmax and a histogram as CUDA, OpenCL, ISPC and SYCL.
#[derive(Parser)]
struct Options {
    /// The folder to write them in
    #[arg(long, default_value = "exported")]
    out: PathBuf,
}

#[ndexpr::kernel]
fn histogram(counts: &mut [u32], bytes: &[u8]) {
    atomic_add(&mut counts[bytes[thread_id()] as usize], 1);
}

fn main() -> ExitCode {
    support::exit_code(run(&Options::parse().out))
}

fn run(folder: &Path) -> Result<()> {
    // A stored array becomes a parameter, whatever it holds.
    let scores = Array::<f32>::zeros(&Device::cpu(), [64, 1000]).eval()?;
    let powers = (&scores - scores.max_axis(Keep(1))).exp();
    let softmax = &powers / powers.sum_axis(Keep(1));

    fs::create_dir_all(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    for target in [Target::Cuda, Target::OpenCl, Target::Ispc, Target::Sycl] {
        for (name, source) in
            [("softmax", softmax.source(target)?), ("histogram", histogram::source(target)?)]
        {
            let path = folder.join(name).with_extension(target.file_extension());
            fs::write(&path, source).map_err(|error| format!("{}: {error}", path.display()))?;
            println!("wrote {}", path.display());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_is_in_its_language() -> Result<()> {
        let folder = tempfile::tempdir()?;
        run(&folder.path().join("new"))?;
        let marks = [
            ("cu", "__global__"),
            ("cl", "__kernel"),
            ("ispc", "foreach ("),
            ("cpp", "handler.parallel_for("),
        ];
        for name in ["softmax", "histogram"] {
            for (extension, mark) in marks {
                assert!(
                    fs::read_to_string(folder.path().join(format!("new/{name}.{extension}")))?
                        .contains(mark)
                );
            }
        }
        Ok(())
    }
}
