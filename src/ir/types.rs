//! The types of a user's kernel. Each has C's layout, on the host and on every device.

use super::{DType, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "only macros name it")]
pub enum Type {
    Scalar(DType),
    Array(&'static Type, usize),
    Struct(&'static Struct),
}

#[derive(Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "only macros name it")]
pub struct Struct {
    pub name: &'static str,
    pub size: usize,
    pub fields: &'static [Field],
}

#[derive(Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "only macros name it")]
pub struct Field {
    pub name: &'static str,
    pub offset: usize,
    pub ty: Type,
}

impl Type {
    pub(crate) const USIZE: Self = Self::Scalar(DType::unsigned(size_of::<usize>()));

    pub(crate) fn size(self) -> usize {
        match self {
            Self::Scalar(dtype) => dtype.size(),
            Self::Array(element, length) => element.size() * length,
            Self::Struct(own) => own.size,
        }
    }

    pub(crate) const fn scalar(self) -> Option<DType> {
        if let Self::Scalar(dtype) = self { Some(dtype) } else { None }
    }

    /// The offset and type of each field or element.
    pub(crate) fn parts(self) -> impl Iterator<Item = (usize, Self)> {
        (0..).map_while(move |index| match self {
            Self::Scalar(_) => None,
            Self::Array(&element, length) => {
                (index < length).then(|| (index * element.size(), element))
            }
            Self::Struct(own) => own.fields.get(index).map(|field| (field.offset, field.ty)),
        })
    }

    /// Adds this type to `known` unless it is there, after all the types that it is made of.
    pub(crate) fn enlist(self, known: &mut Vec<Self>) {
        if !known.contains(&self) {
            match self {
                Self::Scalar(_) => {}
                Self::Array(element, _) => element.enlist(known),
                Self::Struct(own) => own.fields.iter().for_each(|field| field.ty.enlist(known)),
            }
            known.push(self);
        }
    }

    /// Visits the offset and type of each scalar in a value that lies at `start`.
    pub(crate) fn each_scalar(self, start: usize, visit: &mut impl FnMut(usize, DType)) {
        match self {
            Self::Scalar(dtype) => visit(start, dtype),
            _ => self.parts().for_each(|(offset, part)| part.each_scalar(start + offset, visit)),
        }
    }

    pub(crate) fn has_padding(self) -> bool {
        let mut filled = 0;
        self.each_scalar(0, &mut |_, dtype| filled += dtype.size());
        filled < self.size()
    }

    /// Whether this type is, or contains, a value of type `wanted` at this offset.
    pub(crate) fn holds(self, wanted: Self, offset: usize) -> bool {
        let within =
            |(start, part): (usize, Self)| start <= offset && part.holds(wanted, offset - start);
        (self, offset) == (wanted, 0) || offset < self.size() && self.parts().any(within)
    }

    /// The scalars of a value, from its bytes.
    pub(crate) fn split(self, bytes: &[u8], mut take: impl FnMut(Scalar)) {
        self.each_scalar(0, &mut |offset, dtype| {
            let mut word = [0; 8];
            word[..dtype.size()].copy_from_slice(&bytes[offset..][..dtype.size()]);
            take(Scalar { dtype, bits: u64::from_le_bytes(word) });
        });
    }
}

/// As Rust writes it.
impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Scalar(dtype) => dtype.fmt(f),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Struct(own) => f.write_str(own.name),
        }
    }
}
