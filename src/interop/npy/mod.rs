//! NumPy's `.npy` and `.npz` files. It needs the feature `npy`.
//!
//! A file may have any of our element types, in either byte order and either layout. One of another type
//! than is asked for is converted, unless that would change a value. NumPy has no `bf16`, so such an
//! array is written as `float32`.
//!
//! ```
//! use ndexpr::{npy, prelude::*};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("squares.npy");
//! let dev = Device::cpu();
//! npy::write(&path, &Array::<i64>::arange(&dev, 17).powi(2))?;
//! assert_eq!(npy::read::<f32>(&dev, &path)?.max().item()?, 256.0);
//! assert!(npy::read::<u8>(&dev, &path).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod archive;
mod convert;
mod format;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use crate::array::{Array, Element, numpy_name};
use crate::device::Device;
use crate::error::{Call, Error, Result, error};
pub use archive::{NpzReader, NpzWriter};
use format::{Contents, Header};

/// Reads a `.npy` file onto a device.
///
/// # Errors
/// If the file can't be read, is shorter than its header says, or has a value that a `T` can't hold.
#[track_caller]
pub fn read<T: Element>(device: &Device, path: impl AsRef<Path>) -> Result<Array<T>> {
    let value = in_file(Call::to("npy::read"), path.as_ref(), |path| {
        let file = File::open(path).map_err(failure)?;
        let length = file.metadata().ok().filter(|own| own.is_file()).map(|own| own.len());
        Contents::read(&mut BufReader::new(file), length)?.converted(T::DTYPE)
    });
    Call::to("npy::read").run(|| value?.upload(device))
}

/// NumPy's name for the type of a `.npy` file's elements, such as `float32`.
///
/// # Errors
/// If the file can't be read, or has a type that no array can.
#[track_caller]
pub fn element_type(path: impl AsRef<Path>) -> Result<&'static str> {
    in_file(Call::to("npy::element_type"), path.as_ref(), |path| {
        Ok(numpy_name(Header::read(&mut File::open(path).map_err(failure)?)?.dtype))
    })
}

/// Writes a `.npy` file, in place of any that is there.
///
/// # Errors
/// If the file can't be written; or as [`eval`](Array::eval), which leaves it as it was.
#[track_caller]
pub fn write<T: Element>(path: impl AsRef<Path>, array: &Array<T>) -> Result<()> {
    let call = Call::to("npy::write");
    let contents = call.run(|| Contents::of(array))?;
    in_file(call, path.as_ref(), |path| contents.write(&mut File::create(path).map_err(failure)?))
}

/// Names the file in the error of `work`.
fn in_file<R>(call: Call, path: &Path, work: impl FnOnce(&Path) -> Result<R>) -> Result<R> {
    call.run(|| work(path).map_err(|error| error.in_file(path)))
}

fn failure(cause: impl std::fmt::Display) -> Error {
    error!(File, "{cause}")
}
