//! Reads a function's parameters and return type.

use quote::{ToTokens, format_ident, quote};
use syn::{Error, FnArg, Ident, Pat, Result, ReturnType, Type};

use crate::syntax::HIDDEN;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    Helper,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
    Value,
}

pub struct Signature {
    pub kind: Kind,
    pub name: Ident,
    pub parameters: Vec<Parameter>,
    pub result: Option<Type>,
}

pub struct Parameter {
    pub name: Ident,
    pub is_mutable: bool,
    pub role: Role,
    /// The parameter's type, or the element type if it is a slice.
    pub ty: Type,
}

pub fn refuse<T>(tokens: impl ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(tokens, message))
}

impl Signature {
    pub fn read(kind: Kind, written: &syn::Signature) -> Result<Self> {
        let syn::Signature { constness, asyncness, unsafety, abi, generics, .. } = written;
        let qualifiers = quote!(#constness #asyncness #unsafety #abi);
        if !qualifiers.is_empty() {
            return refuse(qualifiers, "kernels and their helpers are plain `fn`s");
        }
        if !generics.params.is_empty() {
            return refuse(generics, "kernels and their helpers take concrete types, not generics");
        }
        let parameters =
            written.inputs.iter().enumerate().map(Parameter::read).collect::<Result<Vec<_>>>()?;
        let result = match &written.output {
            ReturnType::Default => None,
            ReturnType::Type(_, ty) if kind == Kind::Kernel => {
                return refuse(ty, "a kernel returns nothing; store results in a `&mut [T]`");
            }
            ReturnType::Type(_, ty) => Some(value_type(ty)?.clone()),
        };
        if kind == Kind::Kernel && parameters.iter().all(|each| each.role != Role::Output) {
            return refuse(
                &written.ident,
                "a kernel needs an output: a parameter of type `&mut [T]`",
            );
        }
        Ok(Self { kind, name: written.ident.clone(), parameters, result })
    }
}

impl Parameter {
    fn read((index, written): (usize, &FnArg)) -> Result<Self> {
        let FnArg::Typed(typed) = written else {
            return refuse(written, "kernels and their helpers are free functions, without `self`");
        };
        let (name, is_mutable) = binding(&typed.pat, index)?;
        let (role, ty) = match ungrouped(&typed.ty) {
            Type::Reference(reference) => match ungrouped(&reference.elem) {
                Type::Slice(slice) if reference.mutability.is_some() => {
                    (Role::Output, &*slice.elem)
                }
                Type::Slice(slice) => (Role::Input, &*slice.elem),
                _ => {
                    let allowed =
                        "a parameter is an input `&[T]`, an output `&mut [T]` or a value `T`";
                    return refuse(reference, allowed);
                }
            },
            ty => (Role::Value, ty),
        };
        Ok(Self { name, is_mutable, role, ty: value_type(ty)?.clone() })
    }
}

/// The name that a pattern binds, and whether it is `mut`. `index` tells one `_` from another.
pub fn binding(pattern: &Pat, index: usize) -> Result<(Ident, bool)> {
    match pattern {
        Pat::Ident(own) if own.by_ref.is_none() && own.subpat.is_none() => {
            Ok((own.ident.clone(), own.mutability.is_some()))
        }
        Pat::Wild(wild) => {
            Ok((format_ident!("{HIDDEN}ignored{index}", span = wild.underscore_token.span), false))
        }
        _ => refuse(pattern, "a pattern here is a name, `mut name` or `_`"),
    }
}

pub fn value_type(ty: &Type) -> Result<&Type> {
    match ungrouped(ty) {
        Type::Array(array) => value_type(&array.elem).map(|_| ty),
        Type::Path(_) | Type::Infer(_) => Ok(ty),
        _ => refuse(
            ty,
            "a value is a number, a `bool`, an array `[T; N]` or a struct that derives `Plain`",
        ),
    }
}

/// `macro_rules!` wraps its fragments in invisible brackets.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(group) => ungrouped(&group.elem),
        _ => ty,
    }
}
