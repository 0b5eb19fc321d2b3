//! Converts sparse matrices to and from those of `sprs`, and reads Matrix Market files through it.

use std::fs;
use std::path::Path;

use num_complex::Complex64;
use sprs::io::{IoError, read_matrix_market_from_bufread};
use sprs::num_kinds::Pattern;
use sprs::{CsMat, CsMatViewI, SpIndex, TriMat};

use crate::array::{Array, Element, Numeric};
use crate::device::Device;
use crate::error::{Call, Result, error};
use crate::ops::sparse::Csr;

impl<T: Numeric> Csr<T> {
    /// Copies a matrix of `sprs`, in compressed rows or columns, to a device. It needs the feature `sprs`.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    #[track_caller]
    pub fn from_sprs<I: SpIndex, O: SpIndex>(
        device: &Device,
        matrix: CsMatViewI<'_, T, I, O>,
    ) -> Result<Self> {
        let call = Call::to("Csr::from_sprs");
        let copy = || {
            let offsets = positions(device, &matrix.proper_indptr())?;
            let (indices, values) =
                (positions(device, matrix.indices())?, vector(device, matrix.data())?);
            let own =
                Self::new([matrix.outer_dims(), matrix.inner_dims()], &offsets, &indices, &values)?;
            if matrix.is_csr() { Ok(own) } else { own.t() }
        };
        copy().map_err(|error| error.blamed_on(call))
    }

    /// Copies it to the host, with each row's columns in order and any repeats added up. It needs the feature `sprs`.
    ///
    /// # Errors
    /// As [`Array::to_vec`].
    #[track_caller]
    pub fn to_sprs(&self) -> Result<CsMat<T>> {
        let call = Call::to("Csr::to_sprs");
        let copy = || {
            let [rows, columns] = self.shape();
            let own = Self::from_triplets(
                [rows, columns],
                &self.row_indices(),
                self.column_indices(),
                self.values(),
            )?;
            let [offsets, indices] =
                [own.offsets().clone(), own.column_indices().cast()].map(|all| {
                    all.to_vec().map(|all| all.into_iter().map(|own| own as usize).collect())
                });
            Ok(CsMat::new((rows, columns), offsets?, indices?, own.values().to_vec()?))
        };
        copy().map_err(|error: crate::Error| error.blamed_on(call))
    }

    /// Reads a Matrix Market file in the `coordinate` format, with any symmetry. It needs the feature `sprs`.
    ///
    /// Its numbers are converted as by [`Array::cast`], and a `pattern` has ones.
    ///
    /// # Errors
    /// If the file can't be read or is not such a file; if its numbers are complex and `T` is not, or real and `T` is
    /// an integer; and as [`from_triplets`](Self::from_triplets).
    #[track_caller]
    pub fn read_matrix_market(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let (call, path) = (Call::to("Csr::read_matrix_market"), path.as_ref());
        let read = || {
            let bytes = fs::read(path).map_err(|cause| error!(File, "{cause}"))?;
            MatrixMarket::new(&String::from_utf8_lossy(&bytes))?.to_csr(device)
        };
        read().map_err(|error| error.in_file(path).during(call))
    }
}

fn vector<T: Element>(device: &Device, elements: &[T]) -> Result<Array<T>> {
    Array::from_slice(device, [elements.len()], elements)
}

fn positions<I: SpIndex>(device: &Device, all: &[I]) -> Result<Array<u64>> {
    vector(device, &Vec::from_iter(all.iter().map(|own| own.index() as u64)))
}

/// A file whose header has been checked. `sprs` hangs or panics on some bad ones.
struct MatrixMarket {
    shape: [usize; 2],
    field: String,
    /// The file without comments, and with sides that no index can exceed.
    text: String,
}

impl MatrixMarket {
    fn new(text: &str) -> Result<Self> {
        let mut lines = text
            .trim_start_matches('\u{feff}')
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|own| !own.is_empty());
        let banner = lines.next().unwrap_or_default().to_lowercase();
        let words = Vec::from_iter(banner.split_whitespace());
        let ["%%matrixmarket", "matrix", "coordinate", field, _] = words[..] else {
            return Err(error!(
                File,
                "it is not UTF-8 text that starts with `%%MatrixMarket matrix coordinate`, a type and a symmetry"
            ));
        };
        let mut lines = lines.filter(|own| !own.starts_with('%'));
        let sizes = lines.next().unwrap_or_default().split_whitespace().map(str::parse);
        let Ok(&[rows, columns, count]) = sizes.collect::<Result<Vec<usize>, _>>().as_deref()
        else {
            return Err(error!(
                File,
                "its header does not end with the rows, the columns and the entries"
            ));
        };
        let entries = Vec::from_iter(lines);
        if entries.len() != count {
            return Err(error!(
                File,
                "it has {} entries, and its header says {count}",
                entries.len()
            ));
        }
        let text =
            format!("{}\n{1} {1} {count}\n{2}", words.join(" "), usize::MAX, entries.join("\n"));
        Ok(Self { shape: [rows, columns], field: field.into(), text })
    }

    fn to_csr<T: Numeric>(&self, device: &Device) -> Result<Csr<T>> {
        let text = &mut self.text.as_bytes();
        match &*self.field {
            "integer" => self.of(device, read_matrix_market_from_bufread(text), |own: &i64| *own),
            "pattern" => self.of(device, read_matrix_market_from_bufread(text), |_: &Pattern| 1_u8),
            "real" if !T::DTYPE.is_integer() => {
                self.of(device, read_matrix_market_from_bufread(text), |own: &f64| *own)
            }
            "complex" if T::DTYPE.is_complex() => {
                self.of(device, read_matrix_market_from_bufread(text), |own: &Complex64| *own)
            }
            field => Err(error!(File, "its numbers are {field}, which {} can't hold", T::DTYPE)),
        }
    }

    fn of<N, S: Element, T: Numeric>(
        &self,
        device: &Device,
        triplets: Result<TriMat<N>, IoError>,
        number: impl Fn(&N) -> S,
    ) -> Result<Csr<T>> {
        let Self { shape, field, .. } = self;
        let triplets = triplets.map_err(|_| {
            error!(File, "its symmetry is unknown, or an entry is not two indices from 1 and what a {field} matrix has")
        })?;
        let is_outside = |(_, (row, column)): &(_, _)| *row >= shape[0] || *column >= shape[1];
        if let Some((_, (row, column))) = triplets.triplet_iter().find(is_outside) {
            return Err(error!(
                File,
                "row {} and column {} are outside its shape {shape:?}",
                row + 1,
                column + 1
            ));
        }
        let numbers = Vec::from_iter(triplets.data().iter().map(number));
        // The device may lack the file's type.
        let values = Array::from_vec(&Device::cpu(), [numbers.len()], numbers)?
            .cast::<T>()
            .to_device(device)?;
        let [rows, columns] =
            [triplets.row_inds(), triplets.col_inds()].map(|own| positions(device, own));
        Csr::from_triplets(*shape, &rows?, &columns?, &values)
    }
}
