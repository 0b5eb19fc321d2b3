//! Names the library's operation for each operator and method.

use ndexpr_core::Op;
use syn::BinOp;

/// The methods that the table of functions lacks, and how many arguments follow each one's receiver.
const OTHERS: [(&str, usize); 5] =
    [("maximum", 1), ("minimum", 1), ("powi", 1), ("mul_add", 2), ("clamp", 2)];
const ALIASES: [(&str, &str); 5] = [
    ("max", "maximum"),
    ("min", "minimum"),
    ("wrapping_add", "add"),
    ("wrapping_sub", "sub"),
    ("wrapping_mul", "mul"),
];

/// Each method's name, its operation, and how many arguments follow its receiver.
pub fn methods() -> impl Iterator<Item = (&'static str, &'static str, usize)> {
    let functions = Op::FUNCTIONS.iter().map(|op| (op.name(), op.arity() - 1));
    let own = functions.chain(OTHERS).map(|(name, count)| (name, name, count));
    own.chain(ALIASES.map(|(name, operation)| (name, operation, 1)))
}

pub enum Operator {
    Plain(&'static str),
    Assigning(&'static str),
    Shortcut { is_and: bool },
}

pub fn operator(op: BinOp) -> Option<Operator> {
    use Operator::*;
    Some(match op {
        BinOp::Add(_) => Plain("add"),
        BinOp::Sub(_) => Plain("sub"),
        BinOp::Mul(_) => Plain("mul"),
        BinOp::Div(_) => Plain("div"),
        BinOp::Rem(_) => Plain("rem"),
        BinOp::BitAnd(_) => Plain("bitand"),
        BinOp::BitOr(_) => Plain("bitor"),
        BinOp::BitXor(_) => Plain("bitxor"),
        BinOp::Shl(_) => Plain("shl"),
        BinOp::Shr(_) => Plain("shr"),
        BinOp::Eq(_) => Plain("equal"),
        BinOp::Ne(_) => Plain("not_equal"),
        BinOp::Lt(_) => Plain("less"),
        BinOp::Le(_) => Plain("less_equal"),
        BinOp::Gt(_) => Plain("greater"),
        BinOp::Ge(_) => Plain("greater_equal"),
        BinOp::AddAssign(_) => Assigning("add"),
        BinOp::SubAssign(_) => Assigning("sub"),
        BinOp::MulAssign(_) => Assigning("mul"),
        BinOp::DivAssign(_) => Assigning("div"),
        BinOp::RemAssign(_) => Assigning("rem"),
        BinOp::BitAndAssign(_) => Assigning("bitand"),
        BinOp::BitOrAssign(_) => Assigning("bitor"),
        BinOp::BitXorAssign(_) => Assigning("bitxor"),
        BinOp::ShlAssign(_) => Assigning("shl"),
        BinOp::ShrAssign(_) => Assigning("shr"),
        BinOp::And(_) => Shortcut { is_and: true },
        BinOp::Or(_) => Shortcut { is_and: false },
        _ => return None,
    })
}
