//! Circular functions and their inverses. The `bounded_` ones take angles up to [`Float::MAX_ANGLE`].

use super::Float;

/// An angle as a whole number of quarter turns, and the sine and cosine of what is left.
struct Reduced<T> {
    /// The number of quarter turns, in the low bits of the float.
    quarters: T,
    sin: T,
    cos: T,
}

impl<T: Float> Reduced<T> {
    #[inline(always)]
    fn of(angle: T) -> Self {
        let quarters = angle.biased_round(T::FRAC_2_PI());
        let count = quarters - T::ROUNDER;
        let [first, second, third] = T::HALF_PI_PARTS;
        let rest = count.mul_add(-third, count.mul_add(-second, count.mul_add(-first, angle)));
        // The sums above lose the sign of a zero.
        let rest = if count == T::zero() { angle } else { rest };
        let square = rest * rest;
        Self {
            quarters,
            sin: rest.odd_series(T::SIN),
            cos: square.mul_add(square.polynomial(T::COS), T::one()),
        }
    }

    /// The sine of the angle plus a number of quarter turns.
    #[inline(always)]
    fn sine_after(&self, more_quarters: T) -> T {
        let quarters = self.quarters + more_quarters;
        let size = if quarters.bit(0) { self.cos } else { self.sin };
        if quarters.bit(1) { -size } else { size }
    }
}

#[inline(always)]
pub fn bounded_sin<T: Float>(x: T) -> T {
    Reduced::of(x).sine_after(T::zero())
}

#[inline(always)]
pub fn bounded_cos<T: Float>(x: T) -> T {
    Reduced::of(x).sine_after(T::one())
}

#[inline(always)]
pub fn bounded_tan<T: Float>(x: T) -> T {
    let Reduced { quarters, sin, cos } = Reduced::of(x);
    let (rise, run) = if quarters.bit(0) { (-cos, sin) } else { (sin, cos) };
    rise / run
}

/// Functions of any angle. They call `std` for the rare large ones, and so don't vectorise.
macro_rules! unbounded {
    ($($name:ident $bounded:ident),+) => {$(
        #[inline(always)]
        pub fn $name<T: Float>(x: T) -> T {
            if x.abs() > T::MAX_ANGLE { x.$name() } else { $bounded(x) }
        }
    )+};
}
unbounded!(sin bounded_sin, cos bounded_cos, tan bounded_tan);

/// `quarters π/2 - angle`, without the error of a rounded π.
#[inline(always)]
fn short_of<T: Float>(quarters: f64, angle: T) -> T {
    let ([head, tail, _], quarters) = (T::HALF_PI_PARTS, T::of(quarters));
    quarters * head - (angle - quarters * tail)
}

/// Returns `(true, acos |x|)` if `|x| > ½`, and `(false, asin x)` otherwise.
#[inline(always)]
fn nearer_arc<T: Float>(x: T) -> (bool, T) {
    let is_steep = x.abs() > T::of(0.5);
    let half_angle_sine = x.abs().mul_add(T::of(-0.5), T::of(0.5)).sqrt();
    let arc = (if is_steep { half_angle_sine } else { x }).odd_series(T::ASIN);
    (is_steep, if is_steep { arc + arc } else { arc })
}

#[inline(always)]
pub fn asin<T: Float>(x: T) -> T {
    let (is_steep, arc) = nearer_arc(x);
    if is_steep { short_of(1.0, arc).copysign(x) } else { arc }
}

#[inline(always)]
pub fn acos<T: Float>(x: T) -> T {
    let (is_steep, arc) = nearer_arc(x);
    let steep = if x < T::zero() { short_of(2.0, arc) } else { arc };
    if is_steep { steep } else { short_of(1.0, arc) }
}

#[inline(always)]
pub fn atan<T: Float>(x: T) -> T {
    atan2(x, T::one())
}

#[inline(always)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise > run;
    let (small, large) = if is_steep { (run, rise) } else { (rise, run) };
    // Two zeros and two infinities have no quotient, but do have an angle.
    let of_equals = if large == T::zero() { T::zero() } else { T::one() };
    let slope = if small == large { of_equals } else { small / large };
    let arc = slope.odd_series(T::ATAN);
    let in_quadrant = if is_steep { short_of(1.0, arc) } else { arc };
    (if x.is_sign_negative() { short_of(2.0, in_quadrant) } else { in_quadrant }).copysign(y)
}
