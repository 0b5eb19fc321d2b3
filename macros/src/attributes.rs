//! What becomes of the attributes on a function and within it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit::Visit;
use syn::{Attribute, ItemFn, Meta, Result};

use crate::signature::refuse;

#[derive(Default)]
struct Search<'a>(Vec<&'a Attribute>);

impl<'a> Visit<'a> for Search<'a> {
    fn visit_attribute(&mut self, attribute: &'a Attribute) {
        self.0.push(attribute);
    }
}

/// Statements lose their attributes. So a lint that any of them allows is allowed for the whole
/// function, and a `cfg` is refused.
pub fn allowed_lints(item: &ItemFn) -> Result<TokenStream> {
    let (mut search, mut allowed) = (Search::default(), TokenStream::new());
    search.visit_item_fn(item);
    for attribute in search.0 {
        match &attribute.meta {
            Meta::List(list) if list.path.is_ident("allow") || list.path.is_ident("expect") => {
                let lints = &list.tokens;
                allowed.extend(quote!(#[allow(#lints)]));
            }
            Meta::List(list)
                if list.path.is_ident("cfg")
                    && !item.attrs.iter().any(|own| std::ptr::eq(own, attribute)) =>
            {
                return refuse(
                    attribute,
                    "a kernel's body has no `cfg`; test `const { cfg!(..) }` with `if`",
                );
            }
            _ => {}
        }
    }
    Ok(quote! {
        #[allow(unreachable_code, unused_braces, unused_parens, clippy::all, clippy::pedantic)]
        #allowed
    })
}
