"""Prints simd/src/math/coefficients.rs. Needs mpmath; run rustfmt on the output.

Each polynomial is the shortest whose weighted least-squares fit at Chebyshev nodes keeps the
relative error of the finished function under a quarter of a rounding error.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp  # type: ignore[import-untyped]

NODES = 120
Curve = Callable[[mp.mpf], mp.mpf]


@dataclass
class Fit:
    name: str
    doc: str
    target: Curve
    # Turns an error in the polynomial into a relative error in the function.
    weight: Curve
    interval: tuple[float, float]
    extra_bits: int = 0


def of_square(curve: Curve) -> Curve:
    return lambda z: curve(mp.sqrt(z))


def odd_tail(name: str, function: Curve, reach: float) -> Fit:
    return Fit(
        name.upper(),
        f"`{name}(x) = x + x³ P(x²)` for `|x| ≤ {reach}`.",
        of_square(lambda x: (function(x) - x) / x**3),
        of_square(lambda x: x**3 / function(x)),
        (0, reach**2),
    )


def scaled_erfc(x: mp.mpf) -> mp.mpf:
    return mp.erfc(x) * mp.exp(x**2) * (1 + 2 * x)


def stirling_rest(x: mp.mpf) -> mp.mpf:
    return mp.loggamma(x) - ((x - 0.5) * mp.log(x) - x + mp.log(2 * mp.pi) / 2)


def ln_gamma_near(zero: int) -> Fit:
    return Fit(
        f"LN_GAMMA_{zero}",
        f"`ln Γ({zero} + z) = z P(z)` for `|z| ≤ ½`.",
        lambda z: mp.loggamma(zero + z) / z,
        lambda z: abs(z / mp.loggamma(zero + z)),
        (-0.5, 0.5),
    )


FITS = [
    Fit(
        "EXP",
        "`exp(r) = 1 + r + r² P(r)` for `|r| ≤ ln(2) / 2`.",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        (-0.3467, 0.3467),
    ),
    Fit(
        "LN",
        "`2 atanh(s) = 2s + s³ P(s²)` for `|s| ≤ 0.1716`.",
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        lambda z: z / 2,
        (0, 0.1716**2),
    ),
    Fit(
        "LN_PRECISE",
        "`2 atanh(s) = 2s + 2s³/3 + s⁵ P(s²)`, to ten more bits.",
        of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        lambda z: z**2 / 2,
        (0, 0.1716**2),
        extra_bits=10,
    ),
    odd_tail("sin", mp.sin, 0.8),
    Fit(
        "COS",
        "`cos(x) = 1 + x² P(x²)` for `|x| ≤ 0.8`.",
        of_square(lambda x: (mp.cos(x) - 1) / x**2),
        of_square(lambda x: x**2 / mp.cos(x)),
        (0, 0.8**2),
    ),
    odd_tail("asin", mp.asin, 0.5),
    odd_tail("atan", mp.atan, 1),
    odd_tail("sinh", mp.sinh, 1),
    Fit(
        "ERF_NEAR",
        "`erf(x) = x + x P(x²)` for `|x| ≤ 1`.",
        of_square(lambda x: mp.erf(x) / x - 1),
        of_square(lambda x: x / mp.erf(x)),
        (0, 1),
    ),
    Fit(
        "ERF_FAR",
        "`erf(1 + t) = 1 - exp(P(t))` for `0 ≤ t ≤ 5`.",
        lambda t: mp.log(mp.erfc(1 + t)),
        lambda t: mp.erfc(1 + t) / mp.erf(1 + t),
        (0, 5),
    ),
    Fit(
        "ERFC_FAR",
        "`erfc(x) = exp(-x²) P(t) / (1 + 2x)`, where `t = (x - 4) / (x + 4)`, for `x ≥ ½`.",
        lambda t: scaled_erfc(4 * (1 + t) / (1 - t)),
        lambda t: 1 / scaled_erfc(4 * (1 + t) / (1 - t)),
        (-0.778, 0.76),
    ),
    ln_gamma_near(1),
    ln_gamma_near(2),
    Fit(
        "STIRLING",
        "`ln Γ(x) = (x - ½) ln x - x + ln(2π) / 2 + P(1 / x²) / x` for `x ≥ 8.5`.",
        lambda z: stirling_rest(1 / mp.sqrt(z)) / mp.sqrt(z),
        lambda z: mp.sqrt(z) / mp.loggamma(1 / mp.sqrt(z)),
        (0, 1 / 8.5**2),
    ),
]


def coefficients(fit: Fit, precision: int) -> list[mp.mpf]:
    low, high = fit.interval
    nodes = [
        low + (high - low) * (1 + mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES))) / 2
        for i in range(NODES)
    ]
    wanted = mp.matrix([fit.weight(x) * fit.target(x) for x in nodes])
    weights = [fit.weight(x) for x in nodes]
    for terms in range(2, 40):
        basis = mp.matrix(
            [[w * x**k for k in range(terms)] for w, x in zip(weights, nodes)]
        )
        solution = mp.lu_solve(basis.T * basis, basis.T * wanted)
        error = mp.norm(basis * solution - wanted, mp.inf)
        if error < mp.mpf(2) ** -(precision + fit.extra_bits + 2):
            return list(solution)
    raise ValueError(f"no polynomial fits {fit.name}")


def rounded(value: mp.mpf, precision: int) -> float:
    with mp.workprec(precision):
        return float(+value)


def literal(value: mp.mpf, precision: int) -> str:
    """The shortest decimal that reads back as the rounded value."""
    code = "f" if precision == 24 else "d"
    bits = struct.pack(code, rounded(value, precision))
    texts = (f"{rounded(value, precision):.{digits}e}" for digits in range(17))
    return next(text for text in texts if struct.pack(code, float(text)) == bits)


def parts(value: mp.mpf, count: int, precision: int) -> list[mp.mpf]:
    """Floats of falling size that add up to the value."""
    found: list[mp.mpf] = []
    for _ in range(count):
        found.append(mp.mpf(rounded(value - sum(found), precision)))
    return found


def main() -> None:
    mp.mp.prec = 500
    splits = [
        ("LN_2_PARTS", "ln(2)", mp.log(2), 2),
        ("LOG2_E_PARTS", "log2(e)", 1 / mp.log(2), 2),
        ("LOG10_E_PARTS", "log10(e)", 1 / mp.log(10), 2),
        ("LOG10_2_PARTS", "log10(2)", mp.log10(2), 2),
        ("TWO_THIRDS_PARTS", "2 / 3", mp.mpf(2) / 3, 2),
        ("HALF_PI_PARTS", "π / 2", mp.pi / 2, 3),
    ]
    print("//! Written by `scripts/fit_polynomials.py`. The constant term comes first.")
    print("#![allow(clippy::approx_constant)]\n")
    print("pub trait Coefficients: Sized + 'static {")
    for name, formula, _, count in splits:
        print(f"/// Floats of falling size that add up to `{formula}`.")
        print(f"const {name}: [Self; {count}];")
    for fit in FITS:
        print(f"/// {fit.doc}\nconst {fit.name}: &[Self];")
    print("}")
    for rust_type, precision in [("f32", 24), ("f64", 53)]:
        print(f"\nimpl Coefficients for {rust_type} {{")
        for name, _, value, count in splits:
            terms = [literal(p, precision) for p in parts(value, count, precision)]
            print(f"const {name}: [Self; {count}] = [{', '.join(terms)}];")
        for fit in FITS:
            terms = [literal(c, precision) for c in coefficients(fit, precision)]
            print(f"const {fit.name}: &[Self] = &[{', '.join(terms)}];")
        print("}")


if __name__ == "__main__":
    main()
