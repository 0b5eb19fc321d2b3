//! The table of element-wise functions.

/// Passes the table to the macro `$consumer`. From each row come the [`Op`](crate::Op), the method of
/// `Array`, the CPU's loops, the text for GPUs and exports, and the method in users' kernels.
///
/// A row has its documentation, the `Op`, the method's name and other operands, its result, its
/// cost in code, and then its C for each kind of type that its section has:
///
/// | Section | Types | C for | The CPU calls the function of that name in |
/// |---|---|---|---|
/// | `real` | Floats | floats | `ndexpr_simd::math` |
/// | `inexact` | Floats and complex numbers | floats, complex numbers | `math` and `math::complex` |
/// | `ordered` | Floats and integers | floats, signed integers, unsigned integers | `math` and `math::integer` |
///
/// The C is an expression, or else statements that end in `return`. Longer code is a template in
/// `templates/elementwise/`, which `src/codegen/functions.rs` adds. These placeholders are filled:
///
/// | Placeholder | Stands for |
/// |---|---|
/// | `{a}`, `{b}`, `{c}` | The operands, which are plain variables |
/// | `{T}` | Their type. Halves are computed as `f32` |
/// | `{U}`, `{wrap}` | The unsigned type that integers are computed in, and the cast back to `{T}` |
/// | `{div}`, `{rem}` | `/` and `%` of the same operands, with the library's rules |
#[macro_export]
macro_rules! with_functions {
    ($consumer:ident) => {
        $consumer! {
            ordered {
                /// The absolute value. The least signed integer wraps to itself.
                Abs: abs() -> T, PLAIN, "fabs({a})", "{a} < 0 ? {wrap}(0 - ({U}){a}) : {a}", "{a}";
                /// As in `std`: -1, 0 or 1 for an integer; ±1 by its sign bit, or NaN, for a float.
                Signum: signum() -> T, PLAIN,
                    "{a} != {a} ? {a} : copysign(({T})1, {a})",
                    "({T})({a} > 0) - ({T})({a} < 0)",
                    "{a} != 0";
                /// The remainder that is not negative, as in `std`. An integer's remainder by 0 is itself.
                RemEuclid: rem_euclid(divisor) -> T, WITH_SLOW_PATH,
                    "const {T} r = {rem}; return r < 0 ? r + fabs({b}) : r;",
                    "const {T} r = {rem}; \
                    return r < 0 && {b} < 0 ? {wrap}(({U})r - ({U}){b}) : r < 0 ? {wrap}(({U})r + ({U}){b}) : r;",
                    "{rem}";
                /// The whole quotient that goes with [`rem_euclid`](Self::rem_euclid). An integer over 0 is 0.
                DivEuclid: div_euclid(divisor) -> T, POLYNOMIAL,
                    "const {T} q = floor({a} / fabs({b})); \
                    const bool is_too_large = fma(-q, fabs({b}), {a}) < 0 || (q == 0 && {a} < 0); \
                    return copysign(({T})1, {b}) * (is_too_large ? q - 1 : q);",
                    "const {T} q = {div}; const {T} r = {rem}; \
                    return r < 0 && {b} < 0 ? {wrap}(({U})q + 1) : r < 0 && {b} > 0 ? {wrap}(({U})q - 1) : q;",
                    "{div}";
            }
            inexact {
                /// The square root. A real one is correctly rounded, and a complex one's real part is not
                /// negative.
                Sqrt: sqrt() -> T, DIVISION, "sqrt({a})", "sqrt_{T}({a})";
                /// `1 / x`. A real one is correctly rounded.
                Recip: recip() -> T, DIVISION, "1 / {a}", "recip_{T}({a})";
                /// `e^x`.
                Exp: exp() -> T, POLYNOMIAL, "exp({a})", "exp_{T}({a})";
                /// The natural logarithm. A complex one's imaginary part is from -π to π.
                Ln: ln() -> T, POLYNOMIAL, "log({a})", "ln_{T}({a})";
            }
            real {
                /// Raises to a real power.
                Powf: powf(exponent) -> T, WITH_SLOW_PATH, "pow({a}, {b})";
                /// `1 / √x`.
                Rsqrt: rsqrt() -> T, DIVISION, "1 / sqrt({a})";
                /// The cube root.
                Cbrt: cbrt() -> T, POLYNOMIAL, "cbrt({a})";
                /// `2^x`.
                Exp2: exp2() -> T, POLYNOMIAL, "exp2({a})";
                /// `e^x - 1`, accurate near zero.
                ExpM1: exp_m1() -> T, POLYNOMIAL, "expm1({a})";
                /// The logistic function, `1 / (1 + e^-x)`. It does not overflow on the way.
                Sigmoid: sigmoid() -> T, POLYNOMIAL,
                    "const {T} e = exp(-fabs({a})); return ({a} < 0 ? e : 1) / (1 + e);";
                /// The logarithm to base 2.
                Log2: log2() -> T, POLYNOMIAL, "log2({a})";
                /// The logarithm to base 10.
                Log10: log10() -> T, POLYNOMIAL, "log10({a})";
                /// `ln(1 + x)`, accurate near zero.
                // PoCL's `log1p` loses the sign of the least negative number.
                Ln1p: ln_1p() -> T, POLYNOMIAL, "copysign(log1p({a}), {a})";
                /// The sine of an angle in radians.
                Sin: sin() -> T, WITH_SLOW_PATH, "sin({a})";
                /// The cosine of an angle in radians.
                Cos: cos() -> T, WITH_SLOW_PATH, "cos({a})";
                /// The tangent of an angle in radians.
                Tan: tan() -> T, WITH_SLOW_PATH, "tan({a})";
                /// The arcsine, from -π/2 to π/2.
                Asin: asin() -> T, POLYNOMIAL, "asin({a})";
                /// The arccosine, from 0 to π.
                Acos: acos() -> T, POLYNOMIAL, "acos({a})";
                /// The arctangent, from -π/2 to π/2.
                Atan: atan() -> T, POLYNOMIAL, "atan({a})";
                /// The angle of the point `(x, self)`, from -π to π.
                Atan2: atan2(x) -> T, POLYNOMIAL, "atan2({a}, {b})";
                /// `√(self² + other²)`, without needless overflow or underflow.
                Hypot: hypot(other) -> T, POLYNOMIAL, "hypot({a}, {b})";
                /// The hyperbolic sine.
                Sinh: sinh() -> T, POLYNOMIAL, "sinh({a})";
                /// The hyperbolic cosine.
                Cosh: cosh() -> T, POLYNOMIAL, "cosh({a})";
                /// The hyperbolic tangent.
                Tanh: tanh() -> T, POLYNOMIAL, "tanh({a})";
                /// The inverse hyperbolic sine.
                Asinh: asinh() -> T, POLYNOMIAL, "asinh({a})";
                /// The inverse hyperbolic cosine.
                Acosh: acosh() -> T, POLYNOMIAL, "acosh({a})";
                /// The inverse hyperbolic tangent.
                Atanh: atanh() -> T, POLYNOMIAL, "atanh({a})";
                /// The error function.
                Erf: erf() -> T, POLYNOMIAL, "erf({a})";
                /// `1 - erf(x)`, accurate where that is tiny.
                Erfc: erfc() -> T, WITH_SLOW_PATH, "erfc_{T}({a})";
                /// The logarithm of `|Γ(x)|`. It is +∞ at zero and at the negative integers.
                LnGamma: ln_gamma() -> T, WITH_SLOW_PATH, "ln_gamma_{T}({a})";
                /// Rounds down.
                Floor: floor() -> T, PLAIN, "floor({a})";
                /// Rounds up.
                Ceil: ceil() -> T, PLAIN, "ceil({a})";
                /// Rounds to the nearest integer, and halves away from zero.
                Round: round() -> T, PLAIN, "round({a})";
                /// Rounds to the nearest integer, and halves to the even one, as NumPy's `round` does.
                RoundTiesEven: round_ties_even() -> T, PLAIN, "rint({a})";
                /// Rounds toward zero.
                Trunc: trunc() -> T, PLAIN, "trunc({a})";
                /// The size of each element, with the sign bit of `sign`.
                Copysign: copysign(sign) -> T, PLAIN, "copysign({a}, {b})";
                /// Whether each element is NaN.
                IsNan: is_nan() -> bool, PLAIN, "{a} != {a}";
                /// Whether each element is +∞ or -∞.
                IsInfinite: is_infinite() -> bool, PLAIN, "{a} == {a} && isfinite({a}) == 0";
                /// Whether each element is neither infinite nor NaN.
                IsFinite: is_finite() -> bool, PLAIN, "isfinite({a}) != 0";
            }
        }
    };
}
