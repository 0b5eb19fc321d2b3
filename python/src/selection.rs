//! What basic indexing, transposing and broadcasting select from an array. Any number of them make one selection.

use ndexpr::Result;
use ndexpr::dynamic::DynArray;
use ndexpr::ndarray::SliceInfoElem;
use smallvec::SmallVec;

pub type List<T> = SmallVec<[T; 4]>;

#[derive(Clone, PartialEq)]
pub struct Selection {
    /// For each axis of the source, the index of the first element.
    pub starts: List<usize>,
    pub axes: List<Axis>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Axis {
    /// The axis of the source that it steps along. A new or broadcast axis has none.
    pub source: Option<usize>,
    pub step: isize,
    pub length: usize,
}

/// A part of a basic index, within its axis's range.
#[derive(Clone, Copy)]
pub enum Index {
    At(usize),
    Range { start: usize, step: isize, length: usize },
    NewAxis,
}

impl Index {
    pub fn whole(length: usize) -> Self {
        Self::Range { start: 0, step: 1, length }
    }
}

impl Axis {
    pub fn new(length: usize) -> Self {
        Self { source: None, step: 1, length }
    }
}

impl Selection {
    pub fn whole(shape: &[usize]) -> Self {
        let axis = |(source, &length)| Axis { source: Some(source), step: 1, length };
        Self {
            starts: List::from_elem(0, shape.len()),
            axes: shape.iter().enumerate().map(axis).collect(),
        }
    }

    pub fn shape(&self) -> List<usize> {
        self.axes.iter().map(|own| own.length).collect()
    }

    /// The `key` names every axis.
    pub fn indexed(&self, key: &[Index]) -> Self {
        let (mut old, mut own) =
            (self.axes.iter(), Self { starts: self.starts.clone(), axes: List::new() });
        for &index in key {
            let (start, range) = match index {
                Index::At(index) => (index, None),
                Index::Range { start, step, length } => {
                    (if length == 0 { 0 } else { start }, Some((step, length)))
                }
                Index::NewAxis => {
                    own.axes.push(Axis::new(1));
                    continue;
                }
            };
            let axis = *old.next().expect("the key has been checked");
            if let Some(source) = axis.source {
                own.starts[source] =
                    own.starts[source].wrapping_add_signed(start as isize * axis.step);
            }
            // The step of a single element may be any size, and its product might overflow.
            own.axes.extend(range.map(|(step, length)| Axis {
                step: if length > 1 { step * axis.step } else { 1 },
                length,
                ..axis
            }));
        }
        own
    }

    /// The slice that has the source's axes in their own order, and where each of our axes is in it.
    fn as_slice(&self) -> (List<SliceInfoElem>, List<usize>) {
        let mut parts =
            List::from_iter(self.starts.iter().map(|&own| SliceInfoElem::Index(own as isize)));
        let mut sorted =
            List::from_iter((0..self.axes.len()).filter(|&own| self.axes[own].source.is_some()));
        let places = sorted.clone();
        sorted.sort_unstable_by_key(|&own| self.axes[own].source);
        let mut order = List::from_iter(0..self.axes.len());
        for (&own, place) in sorted.iter().zip(places) {
            let Axis { source: Some(source), step, length } = self.axes[own] else {
                unreachable!("it has a source")
            };
            let (first, last) = (
                self.starts[source] as isize,
                self.starts[source] as isize + (length as isize - 1) * step,
            );
            let (start, end) =
                if length == 0 { (0, 0) } else { (first.min(last), first.max(last) + 1) };
            (parts[source], order[own]) =
                (SliceInfoElem::Slice { start, end: Some(end), step }, place);
        }
        for place in (0..self.axes.len()).filter(|&own| self.axes[own].source.is_none()) {
            let mut results = (0..parts.len()).filter(|&own| !parts[own].is_index());
            let before = results.nth(place).unwrap_or(parts.len());
            parts.insert(before, SliceInfoElem::NewAxis);
        }
        (parts, order)
    }

    pub fn is_whole(&self, shape: &[usize]) -> bool {
        *self == Self::whole(shape)
    }

    pub fn read(&self, mut array: DynArray) -> Result<DynArray> {
        let (parts, order) = self.as_slice();
        let is_all = |(part, &length): (&SliceInfoElem, &usize)| {
            *part == SliceInfoElem::Slice { start: 0, end: Some(length as isize), step: 1 }
        };
        if parts.len() != array.shape().len() || !parts.iter().zip(array.shape()).all(is_all) {
            array = array.slice(&parts)?;
        }
        if !order.is_sorted() {
            array = array.permuted_axes(&order)?;
        }
        let is_broadcast = self.axes.iter().any(|own| own.source.is_none() && own.length != 1);
        if is_broadcast { array.broadcast(&self.shape()) } else { Ok(array) }
    }

    /// The slice that a write goes to, and its `source` arranged for that slice. The selection is not empty, and
    /// repeats no element.
    pub fn for_write(&self, source: DynArray) -> Result<(List<SliceInfoElem>, DynArray)> {
        let (parts, order) = self.as_slice();
        if order.is_sorted() {
            return Ok((parts, source));
        }
        let mut inverse = List::from_iter(0..order.len());
        inverse.sort_unstable_by_key(|&own| order[own]);
        Ok((parts, source.broadcast(&self.shape())?.permuted_axes(&inverse)?))
    }

    pub fn write(&self, array: &mut DynArray, source: DynArray) -> Result<()> {
        if self.is_whole(array.shape()) && source.shape() == array.shape() {
            *array = source;
            return Ok(());
        }
        self.for_write(source).and_then(|(parts, source)| array.assign_slice(&parts, source))
    }
}
