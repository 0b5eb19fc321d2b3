//! How a Python array shows the storage that it shares with others.
//!
//! The library's views are values, which never see a later write. So a Python view keeps the steps from the storage to its
//! own elements, and takes them again each time that it is read. A write takes them backwards.

use std::sync::Arc;

use ndexpr::dynamic::{DType, DynArray, Function};
use ndexpr::num_complex::Complex;
use ndexpr::{Array, Result, with_element};

use crate::selection::{Index, List, Selection};

#[derive(Clone, PartialEq)]
pub struct View {
    /// The shape that the storage is given before the first step.
    pub start: List<usize>,
    earlier: Vec<(Selection, Change)>,
    pub last: Selection,
}

/// A step that is not a selection.
#[derive(Clone, PartialEq)]
pub enum Change {
    Reshape(List<usize>),
    RealPart,
    ImaginaryPart,
    /// Over the last axes. It is never written to.
    Windows(List<usize>),
    /// Another library's strides over a vector, in elements.
    Strided(Layout),
    /// One place along an axis.
    At(usize, DeviceIndex),
}

/// An `i64` of rank 0, whose value the host need not know. It equals only its own clones.
#[derive(Clone)]
pub struct DeviceIndex(pub Arc<DynArray>);

impl PartialEq for DeviceIndex {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Where each element is, as NumPy describes it.
#[derive(Clone, PartialEq)]
pub struct Layout {
    pub offset: isize,
    pub shape: List<usize>,
    pub strides: List<isize>,
}

pub fn reshaped(array: DynArray, shape: &[usize]) -> Result<DynArray> {
    if array.shape() == shape { Ok(array) } else { array.reshape(shape) }
}

impl View {
    pub fn whole(shape: &[usize]) -> Self {
        Self { start: List::from_slice(shape), earlier: Vec::new(), last: Selection::whole(shape) }
    }

    pub fn selecting(&self, last: Selection) -> Self {
        Self { start: List::from_slice(&self.start), earlier: self.earlier.clone(), last }
    }

    /// The `shape` is what the change gives.
    pub fn changed(mut self, change: Change, shape: &[usize]) -> Self {
        let old = std::mem::replace(&mut self.last, Selection::whole(shape));
        // Reshaping again and again must not make the list grow.
        match (self.earlier.last_mut(), change) {
            (None, Change::Reshape(new)) if old.is_whole(&self.start) => self.start = new,
            (Some((_, Change::Reshape(own))), Change::Reshape(new)) if old.is_whole(own) => {
                *own = new
            }
            (_, change) => self.earlier.push((old, change)),
        }
        self
    }

    pub fn as_selection(&self) -> Option<&Selection> {
        self.earlier.is_empty().then_some(&self.last)
    }

    pub fn read(&self, array: DynArray) -> Result<DynArray> {
        let step =
            |array, (selection, change): &(Selection, Change)| change.read(selection.read(array)?);
        self.last.read(self.earlier.iter().try_fold(reshaped(array, &self.start)?, step)?)
    }

    /// It leaves the array in the shape `start`.
    pub fn write(&self, array: &mut DynArray, source: DynArray) -> Result<()> {
        *array = reshaped(array.clone(), &self.start)?;
        self.write_from(0, array, source)
    }

    fn write_from(&self, step: usize, array: &mut DynArray, source: DynArray) -> Result<()> {
        let Some((selection, change)) = self.earlier.get(step) else {
            return self.last.write(array, source);
        };
        let selected = selection.read(array.clone())?;
        let mut changed = change.read(selected.clone())?;
        self.write_from(step + 1, &mut changed, source)?;
        selection.write(array, change.undo(selected, changed)?)
    }

    /// The same view, with each [`DeviceIndex`] read by the host and made part of a selection.
    pub fn with_indices_read(mut self) -> Result<Self> {
        for (selection, change) in &mut self.earlier {
            if let Change::At(axis, index) = change {
                let mut key = List::from_iter(selection.shape().into_iter().map(Index::whole));
                let length = selection.axes[*axis].length as i64;
                key[*axis] = Index::At(index.0.typed::<i64>()?.item()?.rem_euclid(length) as usize);
                *selection = selection.indexed(&key);
                *change = Change::Reshape(selection.shape());
            }
        }
        Ok(self)
    }

    /// In bytes, over storage of this type. `None` if no strides can describe it. A [`DeviceIndex`] counts as 0.
    pub fn layout(&self, dtype: DType) -> Option<Layout> {
        let step = |layout: Layout, (selection, change): &(Selection, Change)| {
            layout.selected(selection).changed(change, dtype)
        };
        Some(
            self.earlier
                .iter()
                .try_fold(Layout::packed(&self.start, dtype.size()), step)?
                .selected(&self.last),
        )
    }
}

impl Change {
    pub fn read(&self, array: DynArray) -> Result<DynArray> {
        match self {
            Self::Reshape(shape) => array.reshape(shape),
            Self::RealPart => Function::Real.apply(&[array.into()]),
            Self::ImaginaryPart => Function::Imag.apply(&[array.into()]),
            Self::Windows(lengths) => {
                with_element!(Element, array.dtype(), T => array.typed::<T>()?.windows(lengths).try_into())
            }
            Self::Strided(layout) => {
                let positions = layout.positions(&array);
                with_element!(Element, array.dtype(), T => array.typed::<T>()?.take(0, positions).try_into())
            }
            Self::At(axis, index) => with_element!(Element, array.dtype(), T => {
                array.typed::<T>()?.take(*axis, index.0.typed::<i64>()?).try_into()
            }),
        }
    }

    /// The array that reads as `new`, and is otherwise `old`.
    fn undo(&self, old: DynArray, new: DynArray) -> Result<DynArray> {
        match self {
            Self::Reshape(_) => new.reshape(old.shape()),
            Self::RealPart | Self::ImaginaryPart => with_element!(ComplexPart, new.dtype(), R => {
                let (old, new) = (old.typed::<Complex<R>>()?, new.typed::<R>()?);
                let [re, im] = if *self == Self::RealPart { [new, old.im()] } else { [old.re(), new] };
                Array::<Complex<R>>::complex(re, im).try_into()
            }),
            Self::Windows(_) => unreachable!("windows are read-only"),
            Self::Strided(layout) => with_element!(Element, old.dtype(), T => {
                old.typed::<T>()?.scatter(0, layout.positions(&old), new.typed::<T>()?).try_into()
            }),
            Self::At(axis, index) => with_element!(Element, old.dtype(), T => {
                old.typed::<T>()?.scatter(*axis, index.0.typed::<i64>()?, new.typed::<T>()?).try_into()
            }),
        }
    }
}

impl Layout {
    /// Row-major, with no gaps.
    pub fn packed(shape: &[usize], size: usize) -> Self {
        let mut strides = List::from_elem(size as isize, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1) as isize);
        }
        Self { offset: 0, shape: shape.into(), strides }
    }

    fn positions(&self, like: &DynArray) -> Array<i64> {
        let start = Array::scalar(like.device(), self.offset as i64);
        self.shape.iter().zip(&self.strides).fold(start, |positions, (&length, &stride)| {
            positions.insert_axis(-1) + Array::<i64>::arange(like.device(), length) * stride as i64
        })
    }

    fn selected(self, selection: &Selection) -> Self {
        let skipped = selection
            .starts
            .iter()
            .zip(&self.strides)
            .map(|(&start, stride)| stride.wrapping_mul(start as isize));
        let strides = selection
            .axes
            .iter()
            .map(|own| own.source.map_or(0, |axis| self.strides[axis].wrapping_mul(own.step)));
        Self {
            offset: skipped.fold(self.offset, isize::wrapping_add),
            shape: selection.shape(),
            strides: strides.collect(),
        }
    }

    fn changed(mut self, change: &Change, dtype: DType) -> Option<Self> {
        match change {
            Change::Reshape(shape) => return self.reshaped(shape),
            Change::RealPart => {}
            Change::ImaginaryPart => self.offset += dtype.part().size() as isize,
            Change::Windows(lengths) => {
                for (axis, &length) in (self.shape.len() - lengths.len()..).zip(lengths) {
                    self.shape[axis] -= length - 1;
                    self.shape.push(length);
                    self.strides.push(self.strides[axis]);
                }
            }
            Change::At(axis, _) => {
                self.shape.remove(*axis);
                self.strides.remove(*axis);
            }
            Change::Strided(own) => {
                let size = dtype.size() as isize;
                self = Self {
                    offset: own.offset * size,
                    strides: own.strides.iter().map(|own| own * size).collect(),
                    shape: own.shape.clone(),
                };
            }
        }
        Some(self)
    }

    /// Axes can be merged only where the outer one's stride is the inner one's whole span.
    fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        if shape.contains(&0) {
            return Some(Self { offset: 0, ..Self::packed(shape, 0) });
        }
        let mut old = self.shape.iter().zip(&self.strides).filter(|own| *own.0 != 1).rev();
        // The elements of the merged axes that no new axis has taken yet, and their stride.
        let (mut left, mut stride, mut strides) = (1, 0, List::new());
        for &length in shape.iter().rev() {
            while !usize::is_multiple_of(left, length) {
                let (&own_length, &own_stride) = old.next()?;
                if left > 1 && own_stride != stride * left as isize {
                    return None;
                }
                (left, stride) = (left * own_length, if left > 1 { stride } else { own_stride });
            }
            strides.push(stride);
            (left, stride) = (left / length, stride.wrapping_mul(length as isize));
        }
        strides.reverse();
        Some(Self { offset: self.offset, shape: shape.into(), strides })
    }
}
