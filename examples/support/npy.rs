//! Reads and writes NumPy's `.npy` files.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;

use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyError, ReadableElement, WritableElement, read_npy, write_npy};
use ndexpr::ndarray::ArrayD;
use ndexpr::prelude::*;

use crate::support::Result;

/// Reads a file of any supported type, and converts it on the device.
pub fn load<T: Element>(dev: &Device, path: &Path) -> Result<Array<T>> {
    expect_whole(path).map_err(|error| in_file(path, error))?;
    for read in [read_as::<f64, T>, read_as::<f32, T>, read_as::<i64, T>, read_as::<i32, T>] {
        if let Some(array) = read(dev, path).map_err(|error| in_file(path, error))? {
            return Ok(array);
        }
    }
    Err(in_file(path, "the elements are not float64, float32, int64 or int32"))
}

/// Whether the file's elements are `float32`. It is false of one that can't be read.
#[allow(dead_code, reason = "not every example asks")]
pub fn holds_f32(path: &Path) -> bool {
    let header = File::open(path).ok().and_then(|mut file| Header::from_reader(&mut file).ok());
    header.is_some_and(|header| header.type_descriptor.to_string().contains("f4"))
}

/// Makes the folder if it is not there.
pub fn save<T: Element + WritableElement>(
    folder: &Path,
    name: &str,
    array: &Array<T>,
) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| in_file(folder, error))?;
    let path = folder.join(name);
    write_npy(&path, &array.to_ndarray()?).map_err(|error| in_file(&path, error))
}

/// `read_npy` allocates what the header claims before it reads any of it.
fn expect_whole(path: &Path) -> Result<()> {
    let mut file = File::open(path)?;
    let shape = Header::from_reader(&mut file)?.shape;
    let count = shape.iter().fold(1_u64, |count, &len| count.saturating_mul(len as u64));
    if count > file.metadata()?.len() {
        return Err(format!("the file is too short for its shape, {shape:?}").into());
    }
    Ok(())
}

/// `None` if the file holds another type.
fn read_as<Stored: Element + ReadableElement, T: Element>(
    dev: &Device,
    path: &Path,
) -> Result<Option<Array<T>>> {
    match read_npy::<_, ArrayD<Stored>>(path) {
        Ok(host) => Ok(Some(Array::from_ndarray(dev, &host)?.cast())),
        Err(ReadNpyError::WrongDescriptor(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn in_file(path: &Path, error: impl std::fmt::Display) -> Box<dyn Error> {
    format!("{}: {error}", path.display()).into()
}
