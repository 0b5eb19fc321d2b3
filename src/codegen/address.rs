//! The address routine that all mapped objects share.

use super::parameter::{Divided, Size};
use super::spelling::temporary;
use crate::ir::{Access, Kernel, Stride};

/// A position, as expressions that are in scope.
pub struct Position {
    pub row_major: String,
    pub coordinates: Vec<String>,
}

impl Position {
    /// Names a coordinate for each of `rank` axes, which [`split`](Self::split) declares.
    pub fn named(row_major: &str, prefix: &str, rank: usize) -> Self {
        let coordinates = (0..rank).map(|axis| format!("{prefix}{axis}")).collect();
        Self { row_major: row_major.into(), coordinates }
    }

    /// Declares the coordinates, by dividing by the grid's extents.
    pub fn split(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut rest = self.row_major.clone();
        for (axis, at) in self.coordinates.iter().enumerate().skip(1).rev() {
            let (above, extent) = (format!("above{axis}"), Size::Extent { axis });
            lines.push(format!("const index_t {above} = {};", Divided::Axis(axis).spell(&rest)));
            lines.push(format!("const index_t {at} = {rest} - {above} * {extent};"));
            rest = above;
        }
        lines.push(format!("const index_t {} = {rest};", self.coordinates[0]));
        lines
    }
}

#[derive(Clone, Copy)]
pub struct Address<'a> {
    /// Among the kernel's accesses.
    pub index: usize,
    pub access: &'a Access,
}

impl<'a> Address<'a> {
    pub fn of(kernel: &'a Kernel, index: usize) -> Self {
        Self { index, access: &kernel.accesses[index] }
    }

    pub fn sizes(self) -> Vec<Size> {
        let Access::Strided { axes, terms } = self.access else { return Vec::new() };
        let access = self.index;
        let open_axes = (0..axes.len()).filter(|&axis| axes[axis] == Stride::Any);
        ([Size::Offset { access }].into_iter())
            .chain(open_axes.map(|axis| Size::Stride { access, axis }))
            .chain((0..terms.len()).map(|term| Size::TermStride { access, term }))
            .collect()
    }

    /// Its value at `position`, as an `index_t`.
    pub fn spell(self, position: &Position) -> String {
        let Access::Strided { axes, terms } = self.access else {
            return position.row_major.clone();
        };
        let access = self.index;
        let mut sum = Size::Offset { access }.to_string();
        for (axis, (stride, at)) in axes.iter().zip(&position.coordinates).enumerate() {
            match stride {
                Stride::Zero => {}
                Stride::One => sum += &format!(" + {at}"),
                Stride::Any => sum += &format!(" + {at} * {}", Size::Stride { access, axis }),
            }
        }
        for (term, &id) in terms.iter().enumerate() {
            sum +=
                &format!(" + (index_t){} * {}", temporary(id), Size::TermStride { access, term });
        }
        sum
    }
}
