//! How each operation is written in C so that it means what it does in Rust.
//!
//! Operands are always plain variables, so a pattern may use one twice and needs no parentheses.

use crate::ir::{DType, Op, Scalar, ValueId};

pub fn temporary(id: ValueId) -> String {
    format!("v{}", id.index())
}

pub fn type_name(dtype: DType) -> String {
    // OpenCL keeps `bool` out of buffers and kernel parameters.
    if dtype == DType::Bool { "boolean".into() } else { dtype.to_string() }
}

/// The unsigned type that moves this many bytes at once.
pub fn word_name(bytes: usize) -> String {
    format!("u{}", bytes * 8)
}

/// Stores a packet of `width` elements at once.
pub fn store_packet(address: &str, packet: &str, dtype: DType, width: usize) -> String {
    let word = word_name(dtype.size() * width);
    let bits = match (dtype.size(), dtype.size() * width) {
        (1, 2..=8) | (2, 4..=8) => format!("JOINED_{word}({packet}.bits)"),
        _ => format!("{packet}.bits"),
    };
    format!("*(GLOBAL {word} *)({address}) = {bits};")
}

/// An exact C literal for a number, to assign to a variable of its type.
pub fn literal(number: Scalar) -> String {
    match number.dtype {
        DType::F32 | DType::F64 if !number.float().is_finite() => {
            format!("f32_from_bits({:#x}u)", (number.float() as f32).to_bits())
        }
        // An `f32` is printed with all the digits of an `f64`, since ISPC rounds a literal to `f64`
        // first.
        DType::F32 => format!("{:?}f", number.float()),
        DType::F64 => format!("DOUBLE({number})"),
        dtype if dtype.is_signed_integer() && number.unsigned() >> (dtype.bits() - 1) == 1 => {
            format!("({dtype}){:#x}u", number.unsigned())
        }
        dtype if dtype.is_half() => format!("{:#x}", number.unsigned()),
        _ => format!("{}u", number.unsigned()),
    }
}

/// The C for a real number as a value of `dtype`, which may be complex.
pub fn real(dtype: DType, number: &str) -> String {
    if dtype.is_complex() {
        format!("complex_{}({number}, 0)", dtype.part())
    } else {
        number.into()
    }
}

/// The expression for `op`, whose first operand has type `dtype`.
pub fn operation(op: Op, dtype: DType, operands: &[String]) -> String {
    match has_statements(op, dtype) {
        true => format!("{}_{dtype}({})", op.name(), operands.join(", ")),
        false => filled(op, dtype, operands),
    }
}

/// Whether the C for `op` is the body of a function, which [`function`] defines.
pub fn has_statements(op: Op, dtype: DType) -> bool {
    op.c_pattern(dtype).is_some_and(|pattern| pattern.ends_with(';'))
}

/// The function that computes an operation which [`has_statements`].
pub fn function(op: Op, dtype: DType) -> String {
    let operands = Vec::from_iter(["a", "b", "c"].into_iter().take(op.arity()).map(String::from));
    let parameters = Vec::from_iter(operands.iter().map(|name| format!("const {dtype} {name}")));
    let body = filled(op, dtype, &operands).replace("; ", ";\n    ");
    format!(
        "FUNCTION {dtype} {}_{dtype}({}) {{\n    {body}\n}}\n",
        op.name(),
        parameters.join(", ")
    )
}

/// The names of the functions that the C for `op` calls.
pub fn called_functions(op: Op, dtype: DType) -> Vec<String> {
    let text = pattern(op, dtype).unwrap_or_default();
    let words = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter_map(|word| word.strip_suffix('(')).map(String::from).collect()
}

/// The C pattern for `op`, with the patterns of the operations that it names put in. Returns `None`
/// if `dtype` lacks the operation.
fn pattern(op: Op, dtype: DType) -> Option<String> {
    // Only this type has a template that is quicker than the vendors' function.
    if (op, dtype) == (Op::Exp, DType::F64) {
        return Some("exp_f64({a})".into());
    }
    let own = op.c_pattern(dtype).or_else(|| match dtype {
        _ if dtype.is_complex() => for_complex(op),
        _ if dtype.is_float() => for_floats(op),
        _ => for_integers(op, dtype),
    });
    let own = own.or_else(|| for_any_type(op))?;
    [Op::Div, Op::Rem].into_iter().try_fold(own.to_owned(), |text, other| {
        let placeholder = format!("{{{}}}", other.name());
        match text.contains(&placeholder) {
            true => Some(text.replace(&placeholder, &format!("({})", pattern(other, dtype)?))),
            false => Some(text),
        }
    })
}

fn filled(op: Op, dtype: DType, operands: &[String]) -> String {
    let pattern = pattern(op, dtype)
        .unwrap_or_else(|| unreachable!("`Array<{dtype}>` has no `{}`", op.name()));
    // C widens narrow types to a signed `int`, where overflow is undefined.
    let unsigned = word_name(dtype.size().max(4));
    let wrap = if dtype.size() < 4 { "({T})opaque" } else { "({T})" };
    let text = (pattern
        .replace("{wrap}", wrap)
        .replace("{T}", &type_name(dtype))
        .replace("{P}", &type_name(dtype.part()))
        .replace("{U}", &unsigned))
    .replace("{shift_mask}", &(dtype.bits() - 1).to_string());
    ["{a}", "{b}", "{c}"]
        .iter()
        .zip(operands)
        .fold(text, |text, (hole, name)| text.replace(hole, name))
}

fn for_any_type(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Equal => "{a} == {b}",
        Op::NotEqual => "{a} != {b}",
        Op::Less => "{a} < {b}",
        Op::LessEqual => "{a} <= {b}",
        Op::Greater => "{a} > {b}",
        Op::GreaterEqual => "{a} >= {b}",
        Op::Select => "{a} ? {b} : {c}",
        _ => return None,
    })
}

fn for_floats(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add => "{a} + {b}",
        Op::Sub => "{a} - {b}",
        Op::Mul | Op::Scale => "{a} * {b}",
        Op::Div => "{a} / {b}",
        Op::Rem => "fmod({a}, {b})",
        Op::MulAdd => "fma({a}, {b}, {c})",
        Op::Neg => "-{a}",
        Op::Maximum => "maximum_{T}({a}, {b})",
        Op::Minimum => "minimum_{T}({a}, {b})",
        Op::Powi => "powi_{T}({a}, {b})",
        Op::Complex => "complex_{T}({a}, {b})",
        _ => return None,
    })
}

fn for_complex(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add => "complex_{P}({a}.re + {b}.re, {a}.im + {b}.im)",
        Op::Sub => "complex_{P}({a}.re - {b}.re, {a}.im - {b}.im)",
        Op::Mul => {
            "complex_{P}({a}.re * {b}.re - {a}.im * {b}.im, {a}.re * {b}.im + {a}.im * {b}.re)"
        }
        Op::MulAdd => {
            "complex_{P}(fma({a}.re, {b}.re, fma(-{a}.im, {b}.im, {c}.re)), \
            fma({a}.re, {b}.im, fma({a}.im, {b}.re, {c}.im)))"
        }
        Op::Scale => "complex_{P}({a}.re * {b}, {a}.im * {b})",
        Op::Unscale => "complex_{P}({a}.re / {b}, {a}.im / {b})",
        Op::ScaleAdd => "complex_{P}(fma({a}.re, {b}, {c}.re), fma({a}.im, {b}, {c}.im))",
        Op::Neg => "complex_{P}(-{a}.re, -{a}.im)",
        Op::Conj => "complex_{P}({a}.re, -{a}.im)",
        Op::Re => "{a}.re",
        Op::Im => "{a}.im",
        Op::Equal => "{a}.re == {b}.re && {a}.im == {b}.im",
        Op::NotEqual => "{a}.re != {b}.re || {a}.im != {b}.im",
        Op::Div => "div_{T}({a}, {b})",
        Op::Powi => "powi_{T}({a}, {b})",
        _ => return None,
    })
}

fn for_integers(op: Op, dtype: DType) -> Option<&'static str> {
    let signed = dtype.is_signed_integer();
    Some(match op {
        Op::Add => "{wrap}(({U}){a} + ({U}){b})",
        Op::Sub => "{wrap}(({U}){a} - ({U}){b})",
        Op::Mul => "{wrap}(({U}){a} * ({U}){b})",
        Op::MulAdd => "{wrap}(({U}){a} * ({U}){b} + ({U}){c})",
        Op::Neg => "{wrap}(0 - ({U}){a})",
        // A divisor that would trap becomes 1, by arithmetic. With conditions on a few divisors that all lanes share,
        // NVIDIA's compiler tries each combination of them, and runs for minutes.
        Op::Div if signed => {
            "{wrap}(({U})({a} / DIVISOR(({T})({b} + ({T})({b} == 0) + ({T})({b} == -1) * 2))) \
            * ({U})({T})(({T})({b} != 0) - ({T})({b} == -1) * 2))"
        }
        Op::Div => "({T})({a} / DIVISOR(({T})({b} | ({T})({b} == 0)))) * ({T})({b} != 0)",
        Op::Rem if signed => {
            "({T})({a} % DIVISOR(({T})({b} + ({T})({b} == 0) + ({T})({b} == -1) * 2))) | ({T})({a} * ({T})({b} == 0))"
        }
        Op::Rem => {
            "({T})({a} % DIVISOR(({T})({b} | ({T})({b} == 0)))) | ({T})({a} * ({T})({b} == 0))"
        }
        Op::Maximum => "{a} > {b} ? {a} : {b}",
        Op::Minimum => "{a} < {b} ? {a} : {b}",
        Op::Powi => "{wrap}(powi_{U}({a}, {b}))",
        Op::And => "{a} & {b}",
        Op::Or => "{a} | {b}",
        Op::Xor => "{a} ^ {b}",
        Op::Not if dtype == DType::Bool => "!{a}",
        Op::Not => "({T})~{a}",
        Op::Shl => "{wrap}(({U}){a} << ({b} & {shift_mask}))",
        Op::Shr => "{a} >> ({b} & {shift_mask})",
        Op::Philox => "philox({a}, {b})",
        _ => return None,
    })
}

/// Emits Rust's `a as to`.
pub fn cast(from: DType, to: DType, a: &str) -> String {
    if from.is_complex() {
        debug_assert_eq!(from, to);
        a.into()
    } else if to.is_half() && from == DType::F64 {
        format!("f32_to_{to}((f32)f64_from_bits(ROUNDED_TO_ODD(f64_to_bits({a}), LOW_BITS(40))))")
    } else if to.is_half() && from != DType::F32 {
        let is_negative = if from.is_signed_integer() { &format!("{a} < 0") } else { "false" };
        format!("f32_to_{to}((f32)({from})integer_rounded_to_odd((u64)(i64){a}, {is_negative}))")
    } else if from.is_half() || to.is_half() {
        format!("{from}_to_{to}({a})")
    } else if to == DType::Bool {
        format!("{a} != 0")
    } else if from.is_float() && !to.is_float() {
        saturating_cast(to, a)
    } else if from == DType::I32 && matches!(to, DType::I64 | DType::U64) {
        format!("({to})WIDENED({a})")
    } else {
        format!("({to}){a}")
    }
}

/// Converts a float to an integer, saturating as Rust does, where C leaves a value out of range
/// undefined. The bounds are powers of two, and so are exact as `float` literals.
fn saturating_cast(to: DType, a: &str) -> String {
    let bits = to.bits() - usize::from(to.is_signed_integer());
    let max = u64::MAX >> (64 - bits);
    // Mesa 25.0 crashes on the way from a float straight to 8 bits.
    let word = if to.bits() < 32 { DType::I32 } else { to };
    let in_range_or_above = format!("{a} >= 0x1p{bits}f ? ({to}){max:#x} : ({word}){a}");
    if to.is_signed_integer() {
        // Values between -1 and 1 take the same branch as NaN. Otherwise Intel's CPU runtime would
        // bring a negative one back as -0.
        let from_one_up = format!("{a} <= -0x1p{bits}f ? ({to})~{max:#x} : {in_range_or_above}");
        format!("!(fabs({a}) >= 1) ? 0 : {from_one_up}")
    } else {
        format!("!({a} > 0) ? 0 : {in_range_or_above}")
    }
}

/// The C for operations is pasted into templates, where a variable would hide a function of its name.
#[test]
fn no_template_has_a_variable_with_the_name_of_a_function() {
    let calls =
        |&op: &Op| [DType::F32, DType::U8].map(|dtype| called_functions(op, dtype)).concat();
    let functions = Vec::from_iter(Op::ALL.iter().flat_map(calls).filter(|name| !name.is_empty()));
    let mut paths = vec![std::path::PathBuf::from("templates")];
    let (ends_name, mut checked) = (|c: char| !c.is_alphanumeric() && c != '_', 0);
    while let Some(path) = paths.pop() {
        let Ok(text) = std::fs::read_to_string(&path) else {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        };
        // A prelude has no macro, and may name functions as it likes.
        for line in text.lines().filter(|_| text.contains('$')) {
            let code = line.split("//").next().unwrap_or_default();
            let words = code.split_inclusive(ends_name);
            for word in words.filter(|word| !word.ends_with('(')) {
                let name = word.trim_end_matches(ends_name);
                assert!(!functions.contains(&name.into()), "{}: {line}", path.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 1000);
}
