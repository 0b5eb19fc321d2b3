//! Turns every `for` loop into one over a rising `start..end`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Expr, ExprForLoop, RangeLimits, Result};

use crate::parse::ungrouped;
use crate::signature::refuse;
use crate::syntax::quote_at;

/// The name of a pseudo-function. The parser reads a call to it as
/// [`ExprKind::Step`](crate::syntax::ExprKind::Step).
pub const CHECK_STEP: &str = "__ndexpr_check_step";

/// The ends of a plain `start..end`.
pub fn ends(range: &Expr) -> Option<(&Expr, &Expr)> {
    match ungrouped(range) {
        Expr::Range(range) if matches!(range.limits, RangeLimits::HalfOpen(_)) => {
            range.start.as_deref().zip(range.end.as_deref())
        }
        _ => None,
    }
}

/// Rewrites a loop to count its iterations from 0, and to compute its variable from that count.
pub fn counted(written: &ExprForLoop) -> Result<Expr> {
    let ExprForLoop { pat, expr, body, for_token, .. } = written;
    let Progression { setup, is_closed, count, offset } =
        Progression::of(expr, &quote!(__ndexpr_iteration), 0)?;
    let (before, last) = if is_closed {
        (quote!(<=), quote!(__ndexpr_end))
    } else {
        (quote!(<), quote!(__ndexpr_end - 1))
    };
    // The `clamp` changes no value. It gives the variable's range to the proof that indices are
    // valid.
    syn::parse2(quote_at!(for_token.span => {
        #setup
        if __ndexpr_start #before __ndexpr_end {
            for __ndexpr_iteration in 0..#count {
                let #pat = (__ndexpr_start + (#offset) as _).clamp(__ndexpr_start, #last);
                #body
            }
        }
    }))
}

struct Progression {
    setup: TokenStream,
    is_closed: bool,
    /// The variable that holds the number of iterations. It is valid only if the range is not
    /// empty.
    count: syn::Ident,
    /// The distance of the current iteration's number from the range's start.
    offset: TokenStream,
}

impl Progression {
    /// Reads `range`, with the offset for `iteration`. `depth` counts the `step_by`s around
    /// `range`.
    fn of(range: &Expr, iteration: &TokenStream, depth: usize) -> Result<Self> {
        let count = format_ident!("__ndexpr_count{depth}");
        match ungrouped(range) {
            Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let distance = quote!((__ndexpr_end as usize - __ndexpr_start as usize));
                let is_closed = matches!(limits, RangeLimits::Closed(_));
                let numbers =
                    if is_closed { quote!(#distance.min(usize::MAX - 1) + 1) } else { distance };
                let setup = quote! {
                    let (__ndexpr_start, __ndexpr_end) = (#start, #end);
                    let #count = #numbers;
                };
                Ok(Self { setup, is_closed, count, offset: iteration.clone() })
            }
            Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                Self::of(&call.receiver, &quote!((#count - 1 - #iteration)), depth)
            }
            Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
                let (step, written) = (format_ident!("__ndexpr_step{depth}"), &call.args[0]);
                let check = syn::Ident::new(CHECK_STEP, call.method.span());
                let inner = Self::of(&call.receiver, &quote!((#iteration * #step)), depth + 1)?;
                let Self { setup, count: all, .. } = &inner;
                let setup = quote! {
                    #setup
                    let #step = #check(#written);
                    let #count = (#all - 1) / #step + 1;
                };
                Ok(Self { setup, count, ..inner })
            }
            _ => refuse(
                range,
                "`for` runs over `a..b` or `a..=b`, with `.rev()` or `.step_by(n)` if need be",
            ),
        }
    }
}
