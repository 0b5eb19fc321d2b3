//! Emits the C for positions, and for the addresses that mapped objects read at them.

use std::ops::Range;

use super::emit::temporary;
use super::parameter::{Divided, Size};
use crate::ir::{Access, AccessId, Kernel, StrideClass, ValueId};

/// A position, as C expressions that are in scope.
#[derive(Clone)]
pub struct Position {
    pub row_major: String,
    pub coordinates: Vec<String>,
    /// The axis of the first coordinate.
    pub first_axis: usize,
    /// Present in a matmul's prologue, where the last coordinate is along the summed axis.
    pub along_sums: Option<AlongSums>,
}

/// Lets an address be split into a part that changes along a matmul's sums, and a fixed part.
#[derive(Clone)]
pub struct AlongSums {
    /// The values that change.
    pub moving: Vec<ValueId>,
    /// The name of the arrays that hold each packet's fixed parts, if those were computed before the main loop.
    pub kept_in: Option<String>,
}

impl Position {
    /// Names a coordinate for each of `axes`, which [`split`](Self::split) declares.
    pub fn named(row_major: &str, prefix: &str, axes: Range<usize>) -> Self {
        let (first_axis, names) = (axes.start, axes.map(|axis| format!("{prefix}{axis}")));
        Self {
            row_major: row_major.into(),
            coordinates: names.collect(),
            first_axis,
            along_sums: None,
        }
    }

    /// Declares the coordinates, by dividing by the grid's extents.
    pub fn split(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut rest = self.row_major.clone();
        for (index, at) in self.coordinates.iter().enumerate().skip(1).rev() {
            let axis = self.first_axis + index;
            let (above, extent) = (format!("above{axis}"), Size::Extent { axis });
            lines.push(format!("const index_t {above} = {};", Divided::Axis(axis).emit(&rest)));
            lines.push(format!("const index_t {at} = {rest} - {above} * {extent};"));
            rest = above;
        }
        lines.push(format!("const index_t {} = {rest};", self.coordinates[0]));
        lines
    }

    /// Given a tile's position in the grid of tiles, returns the position of the element at `row`
    /// and `column` of the launch.
    pub fn in_tile(&self, row_axis: usize, row: &str, column: &str) -> Self {
        let (mut coordinates, last_axis) = (self.coordinates.clone(), self.coordinates.len() - 1);
        (coordinates[row_axis], coordinates[last_axis]) = (row.into(), column.into());
        let cell = Self { row_major: String::new(), coordinates, first_axis: 0, along_sums: None };
        Self { row_major: cell.ravel_in_tiles(0..=last_axis, row_axis), ..cell }
    }

    /// The row-major index along some axes, of a position that [`in_tile`](Self::in_tile) has given.
    pub fn ravel_in_tiles(&self, axes: impl Iterator<Item = usize>, row_axis: usize) -> String {
        self.ravel_along(axes, |axis| match axis {
            _ if axis == self.coordinates.len() - 1 => Size::ColumnCount,
            _ if axis == row_axis => Size::RowCount { axis },
            _ => Size::Extent { axis },
        })
    }

    /// The row-major index of the coordinates, where `extent` gives each axis's length.
    pub fn ravel(&self, extent: impl Fn(usize) -> Size) -> String {
        self.ravel_along((self.first_axis..).take(self.coordinates.len()), extent)
    }

    /// Like [`ravel`](Self::ravel), but over only these axes.
    pub fn ravel_along(
        &self,
        mut axes: impl Iterator<Item = usize>,
        extent: impl Fn(usize) -> Size,
    ) -> String {
        let at = |axis: usize| &self.coordinates[axis - self.first_axis];
        let first = axes.next().map_or("0".into(), |axis| at(axis).clone());
        axes.fold(first, |above, axis| format!("({above} * {} + {})", extent(axis), at(axis)))
    }
}

#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub id: AccessId,
    pub access: &'a Access,
}

impl<'a> Address<'a> {
    pub fn of(kernel: &'a Kernel, id: AccessId) -> Self {
        Self { id, access: &kernel.accesses[id] }
    }

    pub fn sizes(self) -> Vec<Size> {
        let Access::Strided { axes, terms } = self.access else { return Vec::new() };
        let access = self.id;
        let open_axes = (0..axes.len()).filter(|&axis| axes[axis] == StrideClass::Any);
        ([Size::Offset { access }].into_iter())
            .chain(open_axes.map(|axis| Size::Stride { access, axis }))
            .chain((0..terms.len()).map(|term| Size::TermStride { access, term }))
            .collect()
    }

    /// The C for the address at `position`, as an `index_t`.
    pub fn emit(self, position: &Position) -> String {
        self.emit_with(position, |id| temporary(id).to_string())
    }

    /// Like [`emit`](Self::emit), where `value_of` gives the C for each term.
    pub fn emit_with(self, position: &Position, value_of: impl Fn(ValueId) -> String) -> String {
        let kept_in = position.along_sums.as_ref().and_then(|own| own.kept_in.as_ref());
        match (self.parts(position, value_of), kept_in) {
            ([whole, moving], _) if moving.is_empty() => whole,
            ([_, moving], Some(name)) => format!("{name}{}[packet] + (0{moving})", self.id),
            ([fixed, moving], None) => format!("({fixed}) + (0{moving})"),
        }
    }

    /// The C for the fixed part of the address, and for each summand of any other, with a plus before it.
    pub fn parts(self, position: &Position, value_of: impl Fn(ValueId) -> String) -> [String; 2] {
        let Access::Strided { axes, terms } = self.access else {
            return [position.row_major.clone(), String::new()];
        };
        let access = self.id;
        let (mut sums, along_sums) =
            ([Size::Offset { access }.to_string(), String::new()], &position.along_sums);
        for (axis, (stride, at)) in axes.iter().zip(&position.coordinates).enumerate() {
            let sum = &mut sums
                [usize::from(along_sums.is_some() && axis + 1 == position.coordinates.len())];
            match stride {
                StrideClass::Zero => {}
                StrideClass::One => *sum += &format!(" + {at}"),
                StrideClass::Any => *sum += &format!(" + {at} * {}", Size::Stride { access, axis }),
            }
        }
        for (term, &id) in terms.iter().enumerate() {
            sums[usize::from(along_sums.as_ref().is_some_and(|own| own.moving.contains(&id)))] +=
                &format!(" + (index_t){} * {}", value_of(id), Size::TermStride { access, term });
        }
        sums
    }
}
