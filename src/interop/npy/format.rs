//! The format of one array: a header that is a Python dictionary, and then the elements.

use std::io::{Read, Write};

use ndarray_npy::npy::header::{self, Layout};

use super::convert::convert;
use super::failure;
use crate::array::{Array, Element, bytes_of, numpy_name, try_with_capacity};
use crate::device::Device;
use crate::error::{Result, error};
use crate::ir::{DType, Shape};
use crate::lazy;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// A plain type's header has a dictionary and a tuple. The parser's time grows steeply with more.
const MAX_BRACKETS: usize = 2;

/// Each type, with NumPy's code for it.
const TYPES: [(DType, &str); 14] = [
    (DType::Bool, "b1"),
    (DType::I8, "i1"),
    (DType::I16, "i2"),
    (DType::I32, "i4"),
    (DType::I64, "i8"),
    (DType::U8, "u1"),
    (DType::U16, "u2"),
    (DType::U32, "u4"),
    (DType::U64, "u8"),
    (DType::F16, "f2"),
    (DType::F32, "f4"),
    (DType::F64, "f8"),
    (DType::C32, "c8"),
    (DType::C64, "c16"),
];

pub struct Header {
    pub dtype: DType,
    shape: Shape,
    is_big_endian: bool,
    is_column_major: bool,
}

/// An array on the host. Its bytes are little-endian, whatever the header says.
pub struct Contents {
    header: Header,
    bytes: Vec<u8>,
}

fn code_of(dtype: DType) -> &'static str {
    TYPES.into_iter().find(|own| own.0 == dtype).expect("a file has one of NumPy's types").1
}

/// Up to `count` more bytes. It allocates only for those that are there.
fn append(reader: &mut dyn Read, count: usize, bytes: &mut Vec<u8>) -> Result<usize> {
    reader.take(count as u64).read_to_end(bytes).map_err(failure)
}

impl Header {
    pub fn read(reader: &mut dyn Read) -> Result<Self> {
        let mut bytes = Vec::new();
        append(reader, MAGIC.len() + 2, &mut bytes)?;
        let Some(&[major, _]) = bytes.strip_prefix(MAGIC) else {
            let advice =
                if bytes.starts_with(b"PK") { "; `NpzReader` reads a .npz file" } else { "" };
            return Err(error!(File, "it is not a .npy file{advice}"));
        };
        append(reader, if major == 1 { 2 } else { 4 }, &mut bytes)?;
        let start = bytes.len();
        let length =
            bytes[MAGIC.len() + 2..].iter().rfold(0, |all, &own| all << 8 | usize::from(own));
        if length > MAX_HEADER_BYTES {
            return Err(error!(
                File,
                "its header has {length} bytes, and the limit is {MAX_HEADER_BYTES}"
            ));
        }
        if append(reader, length, &mut bytes)? < length.max(1) {
            return Err(error!(File, "it ends within its header"));
        }
        if bytes[start..].iter().filter(|own| b"{[(".contains(own)).count() > MAX_BRACKETS {
            let text = String::from_utf8_lossy(&bytes[start..]);
            return Err(error!(File, "its type is not a plain number: {:.200}", text.trim()));
        }
        let parsed = header::Header::from_reader(&mut &bytes[..]).map_err(failure)?;
        let descriptor = parsed.type_descriptor.as_string().map_or("", |own| own);
        let code = descriptor.trim_start_matches(['<', '>', '|', '=']);
        let Some((dtype, _)) = TYPES.into_iter().find(|own| own.1 == code) else {
            return Err(error!(File, "no array has its type, {}", parsed.type_descriptor));
        };
        let (is_big_endian, is_column_major) =
            (descriptor.starts_with('>'), parsed.layout.is_fortran());
        Ok(Self { dtype, shape: Shape::new(&parsed.shape)?, is_big_endian, is_column_major })
    }
}

impl Contents {
    /// `length` is that of the whole file, if it is certain.
    pub fn read(reader: &mut dyn Read, length: Option<u64>) -> Result<Self> {
        let header = Header::read(reader)?;
        let Header { dtype, ref shape, .. } = header;
        let wanted = shape.count().saturating_mul(dtype.size());
        let too_short =
            || error!(File, "it is too short for {} of shape {shape}", numpy_name(dtype));
        let mut bytes = match length {
            Some(length) if length < wanted as u64 => return Err(too_short()),
            Some(_) => try_with_capacity(wanted)?,
            None => Vec::new(),
        };
        if append(reader, wanted, &mut bytes)? < wanted {
            return Err(too_short());
        }
        if header.is_big_endian {
            bytes.chunks_exact_mut(dtype.part().size()).for_each(<[u8]>::reverse);
        }
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|own| *own = u8::from(*own != 0));
        }
        Ok(Self { header, bytes })
    }

    pub fn converted(mut self, to: DType) -> Result<Self> {
        let from = std::mem::replace(&mut self.header.dtype, to);
        if from != to {
            self.bytes = convert(&self.bytes, from, to, numpy_name(from))?;
        }
        Ok(self)
    }

    pub fn upload<T: Element>(self, device: &Device) -> Result<Array<T>> {
        let Header { dtype, shape, is_column_major, .. } = self.header;
        let stored = if is_column_major { shape.iter().rev().copied().collect() } else { shape };
        let array = Array::new(lazy::upload(*device, dtype, stored, &self.bytes)?.into());
        Ok(if is_column_major { array.t() } else { array })
    }

    pub fn of<T: Element>(array: &Array<T>) -> Result<Self> {
        if T::DTYPE == DType::Bf16 {
            return Self::of(&array.cast::<f32>());
        }
        let (bytes, shape) = (bytes_of(&array.download()?).to_vec(), array.try_shape()?.clone());
        let header =
            Header { dtype: T::DTYPE, shape, is_big_endian: false, is_column_major: false };
        Ok(Self { header, bytes })
    }

    pub fn write(&self, writer: &mut dyn Write) -> Result<()> {
        let Header { dtype, ref shape, .. } = self.header;
        let order = if dtype.size() == 1 { '|' } else { '<' };
        let type_descriptor =
            format!("'{order}{}'", code_of(dtype)).parse().expect("it is a string");
        let header =
            header::Header { type_descriptor, layout: Layout::Standard, shape: shape.to_vec() };
        header.write(&mut *writer).map_err(failure)?;
        writer.write_all(&self.bytes).map_err(failure)
    }
}
