//! Functions of complex numbers, with the same steps as `templates/elementwise/complex/`.

use num_complex::Complex;

use super::{Float, atan2, exp, hypot, ln_1p};

/// `a * b + c`, with two fused steps for each part.
#[inline(always)]
pub fn mul_add<T: Float>(a: Complex<T>, b: Complex<T>, c: Complex<T>) -> Complex<T> {
    Complex::new(
        a.re.mul_add(b.re, (-a.im).mul_add(b.im, c.re)),
        a.re.mul_add(b.im, a.im.mul_add(b.re, c.im)),
    )
}

/// The exponent of the larger of the two parts of `z`.
#[inline(always)]
pub fn exponent<T: Float>(z: Complex<T>) -> i32 {
    if z.re.abs() > z.im.abs() { z.re } else { z.im }.exponent()
}

#[inline(always)]
pub fn ldexp<T: Float>(z: Complex<T>, k: i32) -> Complex<T> {
    Complex::new(z.re.ldexp(k), z.im.ldexp(k))
}

/// If `applies` is set and `z` is infinite, returns the direction of `z` and `factor`. Otherwise
/// returns `z` and 1.
#[inline(always)]
fn made_finite<T: Float>(z: Complex<T>, applies: bool, factor: T) -> (Complex<T>, T) {
    let is_replaced = applies & (z.re.is_infinite() | z.im.is_infinite());
    let (re, im) = (direction(z.re), direction(z.im));
    let z = Complex::new(if is_replaced { re } else { z.re }, if is_replaced { im } else { z.im });
    (z, if is_replaced { factor } else { T::one() })
}

#[inline(always)]
fn direction<T: Float>(part: T) -> T {
    if part.is_infinite() { T::one() } else { T::zero() }.copysign(part)
}

/// Divides by the textbook formula, on operands that are scaled so that no step leaves the range.
#[inline(always)]
pub fn div<T: Float>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    let is_by_zero = b.re.is_zero() & b.im.is_zero();
    let (a, a_factor) = made_finite(a, !is_by_zero, T::infinity());
    let (b, b_factor) = made_finite(b, true, T::zero());
    // The dividend goes as high as a subnormal divisor allows, which leaves the most room for its
    // smaller part.
    let (a_shift, b_shift) = (exponent(a) - (T::REACH + T::epsilon().exponent() - 7), exponent(b));
    let (c, d) = (ldexp(a, -a_shift), b.scale(T::two_to_the(-b_shift)));
    let re = if is_by_zero { a.re } else { c.re * d.re + c.im * d.im };
    let im = if is_by_zero { a.im } else { c.im * d.re - c.re * d.im };
    let divisor = if is_by_zero { b.re } else { d.norm_sqr() };
    ldexp(Complex::new(re, im).unscale(divisor).scale(a_factor * b_factor), a_shift - b_shift)
}

#[inline(always)]
pub fn recip<T: Float>(z: Complex<T>) -> Complex<T> {
    let inverse = div(Complex::new(T::one(), T::zero()), z);
    Complex::new(inverse.re.copysign(z.re), -inverse.im.copysign(z.im))
}

/// `e^z`, given the cosine and sine of its imaginary part.
#[inline(always)]
pub fn exp_from<T: Float>(z: Complex<T>, cos: T, sin: T) -> Complex<T> {
    // In two factors, since a part may be in range where the length is not.
    let is_large = z.re > T::of(64.0);
    let first = exp(if is_large { z.re - T::of(64.0) } else { z.re });
    let second = if is_large { T::of(6.235_149_080_811_617e27) } else { T::one() };
    let has_no_angle = z.re.is_infinite() & !z.im.is_finite();
    let re = if has_no_angle { first } else { first * cos * second };
    let im = if has_no_angle & (z.re < T::zero()) { T::zero() } else { first * sin * second };
    Complex::new(re, if z.im.is_zero() { z.im } else { im })
}

/// One of three numbers, by whether the length of `z` is near overflow, near the subnormals, or
/// neither.
#[inline(always)]
fn by_size<T: Float>(z: Complex<T>, [large, small, moderate]: [f64; 3]) -> T {
    let size = z.re.abs() + z.im.abs();
    let otherwise = if size < T::of(two_to_the(-100)) { T::of(small) } else { T::of(moderate) };
    if size > T::of(two_to_the(100)) { T::of(large) } else { otherwise }
}

const fn two_to_the(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

const SCALES: [f64; 3] = [two_to_the(-64), two_to_the(64), 1.0];

#[inline(always)]
pub fn ln<T: Float>(z: Complex<T>) -> Complex<T> {
    const LN_SCALE: f64 = 64.0 * std::f64::consts::LN_2;
    let (one, half, scale) = (T::one(), T::of(0.5), by_size(z, SCALES));
    let is_steep = z.im.abs() > z.re.abs();
    let major = if is_steep { z.im.abs() } else { z.re.abs() };
    let minor = if is_steep { z.re } else { z.im };
    // Near the unit circle, rounding the length would lose its logarithm.
    let near = ln_1p((major - one).mul_add(major + one, minor * minor)) * half;
    let far = super::ln(hypot(z.re * scale, z.im * scale)) + by_size(z, [LN_SCALE, -LN_SCALE, 0.0]);
    Complex::new(if (major > half) & (major < T::of(2.0)) { near } else { far }, atan2(z.im, z.re))
}

#[inline(always)]
pub fn sqrt<T: Float>(z: Complex<T>) -> Complex<T> {
    let scale = by_size(z, SCALES);
    let (re, im) = (z.re.abs() * scale, z.im.abs());
    let root = ((re + hypot(re, im * scale)) * T::of(0.5)).sqrt()
        * by_size(z, [two_to_the(32), two_to_the(-32), 1.0]);
    let quotient = if root.is_zero() { root } else { im / (root + root) };
    let (major, minor) = if im.is_infinite() { (im, im) } else { (root, quotient) };
    let is_left = z.re < T::zero();
    Complex::new(
        if is_left { minor } else { major },
        if is_left { major } else { minor }.copysign(z.im),
    )
}
