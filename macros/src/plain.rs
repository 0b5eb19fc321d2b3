//! Derives `Plain`, which describes a struct's layout to devices.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Fields, Result};

use crate::signature::{refuse, value_type};
use crate::syntax::quote_at;

pub fn derive(item: &DeriveInput) -> Result<TokenStream> {
    let name = &item.ident;
    let fields = match &item.data {
        Data::Struct(DataStruct { fields: Fields::Named(own), .. }) if !own.named.is_empty() => {
            &own.named
        }
        _ => return refuse(name, "`Plain` is for a struct with one or more named fields"),
    };
    if !item.generics.params.is_empty() {
        return refuse(&item.generics, "a `Plain` struct has concrete types, not generics");
    }
    expect_c_layout(item)?;
    let (mut described, mut copies) = (Vec::new(), Vec::new());
    for field in fields {
        let (member, ty) = (&field.ident, value_type(&field.ty)?);
        let label = member.as_ref().map(|member| member.unraw().to_string());
        let plain = quote_at!(ty.span() => <#ty as ::ndexpr::Plain>);
        described.push(quote! {
            ::ndexpr::user_kernel::Field { name: #label, offset: ::core::mem::offset_of!(Self, #member), ty: #plain::DEVICE_TYPE }
        });
        copies.push(quote!(#plain::copy_scalars::<NdexprMover>(&raw const (*from).#member, &raw mut (*to).#member);));
    }
    let label = name.unraw().to_string();
    Ok(quote! {
        unsafe impl ::ndexpr::Plain for #name {
            const DEVICE_TYPE: ::ndexpr::user_kernel::Type = ::ndexpr::user_kernel::Type::Struct(&::ndexpr::user_kernel::Struct {
                name: #label,
                size: ::core::mem::size_of::<Self>(),
                fields: &[#(#described),*],
            });

            #[inline(always)]
            unsafe fn copy_scalars<NdexprMover: ::ndexpr::user_kernel::Mover>(from: *const Self, to: *mut Self) {
                unsafe { #(#copies)* }
            }
        }
    })
}

fn expect_c_layout(item: &DeriveInput) -> Result<()> {
    let mut is_c = false;
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        attribute.parse_nested_meta(|hint| {
            is_c = hint.path.is_ident("C");
            if is_c {
                Ok(())
            } else {
                refuse(hint.path, "a `Plain` struct is `#[repr(C)]`, and nothing more")
            }
        })?;
    }
    if is_c {
        Ok(())
    } else {
        refuse(&item.ident, "add `#[repr(C)]`, so that host and device lay the struct out alike")
    }
}
