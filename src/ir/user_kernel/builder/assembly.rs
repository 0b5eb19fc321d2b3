//! Makes parameters and constants from their scalars.

use super::UserKernelBuilder;
use crate::ir::user_kernel::{Expression, Parameter, Part, Place, Role, VariableId};
use crate::ir::{Scalar, Type};

/// A smaller constant is made where it is used, and so can stay in registers.
const MIN_TABLE_BYTES: usize = 64;

impl UserKernelBuilder {
    /// A parameter of the kernel that is passed by value.
    pub fn value(&mut self, name: &str, ty: Type) -> VariableId {
        self.assemble(name, ty, &mut |builder, name, ty| {
            builder.kernel_ir.parameters.push(Parameter {
                name: name.into(),
                role: Role::Number,
                ty,
            });
            builder.argument(ty)
        })
    }

    /// The value that has these bytes.
    pub fn constant(&mut self, ty: Type, bytes: &[u8]) -> VariableId {
        let mut scalars = Vec::new();
        ty.split(bytes, |scalar| scalars.push(scalar));
        // No dialect has a constant expression for an infinity or a NaN.
        let is_literal = |own: &Scalar| !own.dtype.is_float() || own.float().is_finite();
        if ty.size() >= MIN_TABLE_BYTES && scalars.iter().all(is_literal) {
            return self.table(ty, scalars);
        }
        let mut scalars = scalars.into_iter();
        self.assemble("", ty, &mut |builder, _, _| {
            builder.number(scalars.next().expect("there is one for each"))
        })
    }

    fn table(&mut self, ty: Type, scalars: Vec<Scalar>) -> VariableId {
        let is_same = |(table, own): &&(VariableId, Vec<Scalar>)| {
            self.kernel_ir[*table].ty == ty && *own == scalars
        };
        if let Some(&(table, _)) = self.kernel_ir.tables.iter().find(is_same) {
            return table;
        }
        let table = self.variable(ty);
        self.name(table, "table");
        self.kernel_ir.tables.push((table, scalars));
        table
    }

    pub(super) fn number(&mut self, number: Scalar) -> VariableId {
        let variable = self.compute(Expression::Constant(number), Type::Scalar(number.dtype));
        self.numbers.insert(variable, number.bits);
        variable
    }

    /// Builds a value from its scalars. `scalar` makes each one from its name and type.
    fn assemble(
        &mut self,
        name: &str,
        ty: Type,
        scalar: &mut impl FnMut(&mut Self, &str, Type) -> VariableId,
    ) -> VariableId {
        if ty.scalar().is_some() {
            return scalar(self, name, ty);
        }
        let whole = self.declare(ty);
        self.fill(&self.place(whole), name, scalar);
        whole
    }

    fn fill(
        &mut self,
        place: &Place,
        name: &str,
        scalar: &mut impl FnMut(&mut Self, &str, Type) -> VariableId,
    ) {
        if place.ty.scalar().is_some() {
            let value = scalar(self, name, place.ty);
            return self.store(place.clone(), value);
        }
        for (index, (_, ty)) in place.ty.parts().enumerate() {
            let name = match place.ty {
                Type::Struct(own) => format!("{name}.{}", own.fields[index].name),
                _ => format!("{name}[{index}]"),
            };
            self.fill(&place.part(Part::Fixed(index), ty), &name, scalar);
        }
    }
}
