//! The `ndexpr` program. It lives in the library in order to use private items, and is not part of
//! the library's interface.

mod tune;
mod tuner;

use std::io::{self, Write};
use std::process::ExitCode;
use std::{error, fs};

use clap::{Parser, Subcommand};
use indicatif::HumanBytes;

use crate::device::{Device, DiskCache, ProfileFile};

type Outcome = Result<(), Box<dyn error::Error>>;

/// Lists devices, tunes their matrix products, and looks after the kernel cache.
#[derive(Parser)]
#[command(name = "ndexpr", version)]
enum Command {
    /// List the usable devices, and the tuning profiles of each
    Devices,
    Tune(tune::Options),
    /// Show or clear the compiled kernels on disk
    Cache {
        #[command(subcommand)]
        action: Option<CacheAction>,
    },
}

#[derive(Subcommand)]
enum CacheAction {
    /// Show the cache's folder and size (the default)
    Show,
    /// Delete the cached kernels. Tuning profiles stay
    Clear,
}

pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Devices => devices(),
        Command::Tune(options) => tune::run(&options),
        Command::Cache { action } => cache(action.unwrap_or(CacheAction::Show)),
    };
    outcome.map_or_else(
        |cause| {
            eprintln!("ndexpr: {cause}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn devices() -> Outcome {
    let mut out = io::stdout();
    for device in Device::all() {
        writeln!(out, "{device:10}{}", device.model())?;
        if let Some(profile) = device.shipped_profile() {
            writeln!(out, "{:10}{} tuned products come with ndexpr", "", profile.products.len())?;
        }
        let Some(file) = ProfileFile::of(device) else { continue };
        match file.read() {
            Ok(found) => {
                let count = found.map_or(0, |(_, profile)| profile.products.len());
                writeln!(out, "{:10}{count} tuned products in {}", "", file.path.display())?;
            }
            Err(cause) => writeln!(out, "{:10}{cause}", "")?,
        }
    }
    Ok(())
}

fn cache(action: CacheAction) -> Outcome {
    let cache = DiskCache::of_user().ok_or("there is no cache folder: set NDEXPR_CACHE_DIR")?;
    let folder = cache.folder().display();
    let files = cache.files().map_err(|cause| format!("{folder}: {cause}"))?;
    let kernels = files.iter().filter(|(_, path)| path.extension().is_some_and(|end| end == "bin"));
    let size = HumanBytes(files.iter().map(|(bytes, _)| bytes).sum());
    let summary = format!("{} kernels ({size}) in {folder}", kernels.count());
    if let CacheAction::Show = action {
        return Ok(writeln!(io::stdout(), "{summary}")?);
    }
    for (_, path) in &files {
        match fs::remove_file(path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(format!("{}: {cause}", path.display()))?
            }
            _ => {}
        }
    }
    Ok(writeln!(io::stdout(), "Deleted {summary}")?)
}
