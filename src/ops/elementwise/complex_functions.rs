//! Functions of complex arrays, written with those of their parts. The inverse ones follow Kahan (1987), so the
//! sign of a zero picks the side of a branch cut. Infinities and NaN are as in Annex G of C.

use std::f64::consts::{FRAC_PI_2, LN_2, LN_10};

use num_complex::Complex;

use crate::array::{Array, ComplexPart, Composite, Operand};
use crate::error::Call;

/// Past this, `tanh` rounds to ±1, and the square of `sinh` would soon overflow an `f32`.
const TANH_IS_FLAT: f64 = 22.0;

impl<R: ComplexPart> Array<Complex<R>> {
    /// The sine.
    #[must_use]
    #[track_caller]
    pub fn sin(&self) -> Self {
        self.times_i().sinh().over_i()
    }

    /// The cosine.
    #[must_use]
    #[track_caller]
    pub fn cos(&self) -> Self {
        self.times_i().cosh()
    }

    /// The tangent.
    #[must_use]
    #[track_caller]
    pub fn tan(&self) -> Self {
        self.times_i().tanh().over_i()
    }

    /// The hyperbolic sine.
    #[must_use]
    #[track_caller]
    pub fn sinh(&self) -> Self {
        let (x, y) = (self.re(), self.im());
        Self::complex(times_cosine(x.sinh(), self), times_sine(x.cosh(), &y))
    }

    /// The hyperbolic cosine.
    #[must_use]
    #[track_caller]
    pub fn cosh(&self) -> Self {
        let (x, y) = (self.re(), self.im());
        Self::complex(times_cosine(x.cosh(), self), times_sine(x.sinh(), &y))
    }

    /// The hyperbolic tangent.
    #[must_use]
    #[track_caller]
    pub fn tanh(&self) -> Self {
        let (x, y, tangent) = (self.re(), self.im(), self.im().tan());
        let (sinh, secant_squared) = (x.sinh(), &tangent * &tangent + 1.0);
        let near = Self::complex(&secant_squared * x.cosh() * &sinh, &tangent)
            .unscale(&secant_squared * &sinh * &sinh + 1.0);
        let far =
            Self::complex(x.signum(), tangent / secant_squared * 4.0 * (x.abs() * -2.0).exp());
        let own = x.abs().greater(TANH_IS_FLAT).select(far, near);
        let with_no_angle = x.is_infinite().select(
            Self::complex(x.signum(), x.zeros_like().copysign(&y)),
            Self::complex(x.equal(0.0).select(&x, f64::NAN), f64::NAN),
        );
        y.is_finite()
            .select(Self::complex(own.re(), y.equal(0.0).select(&y, own.im())), with_no_angle)
    }

    /// The arcsine, with a real part from -π/2 to π/2.
    #[must_use]
    #[track_caller]
    pub fn asin(&self) -> Self {
        let [below, above] = self.roots_beside_one();
        let (x, is_infinite) = (self.re(), self.is_infinite());
        let angle = x.atan2(is_infinite.select(self.im().abs(), (&below * &above).re()));
        let im = is_infinite.select(self.infinity_toward_im(), (below.conj() * above).im().asinh());
        Self::complex(x.equal(0.0).select(&x, angle), im)
    }

    /// The arccosine, with a real part from 0 to π.
    #[must_use]
    #[track_caller]
    pub fn acos(&self) -> Self {
        let [below, above] = self.roots_beside_one();
        let (x, is_infinite) = (self.re(), self.is_infinite());
        let angle = is_infinite
            .select(self.im().abs(), below.re())
            .atan2(is_infinite.select(&x, above.re()));
        let angle = x.equal(0.0).select::<R>(FRAC_PI_2, is_infinite.select(&angle, &angle * 2.0));
        let im =
            is_infinite.select(-self.infinity_toward_im(), (above.conj() * below).im().asinh());
        Self::complex(angle, im)
    }

    /// The arctangent, with a real part from -π/2 to π/2.
    #[must_use]
    #[track_caller]
    pub fn atan(&self) -> Self {
        self.times_i().atanh().over_i()
    }

    /// The inverse hyperbolic sine.
    #[must_use]
    #[track_caller]
    pub fn asinh(&self) -> Self {
        self.times_i().asin().over_i()
    }

    /// The inverse hyperbolic cosine, whose real part is not negative.
    #[must_use]
    #[track_caller]
    pub fn acosh(&self) -> Self {
        let angle = self.acos();
        Self::complex(angle.im().abs(), angle.re().copysign(self.im()))
    }

    /// The inverse hyperbolic tangent.
    #[must_use]
    #[track_caller]
    pub fn atanh(&self) -> Self {
        let (x, y) = (self.re().abs(), self.im());
        let (gap, distance) = (-&x + 1.0, (-&x + 1.0).hypot(&y));
        let re = (&x / &distance * 4.0 / &distance).ln_1p() * 0.25;
        let re = (x.equal(0.0) | self.is_infinite()).select(0.0, re);
        let im = y.atan2((gap * (x + 1.0) - &y * &y) * 0.5) * 0.5;
        let im = (self.is_infinite() & !y.is_nan()).select(y.full_like(FRAC_PI_2).copysign(&y), im);
        Self::complex(re.copysign(self.re()), im)
    }

    /// `e^z - 1`, accurate near zero.
    #[must_use]
    #[track_caller]
    pub fn exp_m1(&self) -> Self {
        let (x, y) = (self.re(), self.im());
        let re = x.exp_m1() * y.cos() - (&y * 0.5).sin().powi(2) * 2.0;
        let own = Self::complex(y.is_finite().select(re, x.exp_m1()), times_sine(x.exp(), &y));
        (y.is_finite() | x.is_infinite())
            .select(own, Self::complex(y.full_like(f64::NAN), f64::NAN))
    }

    /// `ln(1 + z)`, accurate near zero.
    #[must_use]
    #[track_caller]
    pub fn ln_1p(&self) -> Self {
        let (x, y) = (self.re(), self.im());
        let (near, far) =
            (((&x + 2.0) * &x + &y * &y).ln_1p() * 0.5, Self::complex(x + 1.0, y).ln());
        Self::complex(self.norm_sqr().less(0.25).select(near, far.re()), far.im())
    }

    /// The logarithm to base 2.
    #[must_use]
    #[track_caller]
    pub fn log2(&self) -> Self {
        self.ln() / LN_2
    }

    /// The logarithm to base 10.
    #[must_use]
    #[track_caller]
    pub fn log10(&self) -> Self {
        self.ln() / LN_10
    }

    /// Raises to a real power, by the principal logarithm. Any number to the power 0 is 1.
    #[must_use]
    #[track_caller]
    pub fn powf(&self, exponent: impl Operand<R>) -> Self {
        let exponent = Array::of_operand(Call::to("powf"), *self.device(), exponent);
        Composite::new("powf", &[&self.untyped, &exponent.untyped])
            .array(|_, _| Ok(Self::from_polar(self.norm().powf(&exponent), self.arg() * &exponent)))
    }

    /// Raises to a complex power, by the principal logarithm. Any number to the power 0 is 1.
    #[must_use]
    #[track_caller]
    pub fn powc(&self, exponent: impl Operand<Complex<R>>) -> Self {
        let exponent = Self::of_operand(Call::to("powc"), *self.device(), exponent);
        Composite::new("powc", &[&self.untyped, &exponent.untyped]).array(|_, _| {
            let vanishes = self.equal(0.0) & exponent.re().greater(0.0);
            Ok(exponent.equal(0.0).select(1.0, vanishes.select(0.0, (self.ln() * &exponent).exp())))
        })
    }

    /// Each element over its [`norm`](Self::norm), or itself if that is 0.
    #[must_use]
    #[track_caller]
    pub fn signum(&self) -> Self {
        self.equal(0.0).select(self, self.unscale(self.norm()))
    }

    /// Whether either part is NaN.
    #[must_use]
    #[track_caller]
    pub fn is_nan(&self) -> Array<bool> {
        self.re().is_nan() | self.im().is_nan()
    }

    /// Whether either part is infinite.
    #[must_use]
    #[track_caller]
    pub fn is_infinite(&self) -> Array<bool> {
        self.re().is_infinite() | self.im().is_infinite()
    }

    /// Whether both parts are finite.
    #[must_use]
    #[track_caller]
    pub fn is_finite(&self) -> Array<bool> {
        self.re().is_finite() & self.im().is_finite()
    }

    fn infinity_toward_im(&self) -> Array<R> {
        self.im().full_like(f64::INFINITY).copysign(self.im())
    }

    fn times_i(&self) -> Self {
        Self::complex(-self.im(), self.re())
    }

    fn over_i(&self) -> Self {
        Self::complex(self.im(), -self.re())
    }

    /// `√(1 - z)` and `√(1 + z)`.
    fn roots_beside_one(&self) -> [Self; 2] {
        [-self, self.clone()].map(|own| Self::complex(own.re() + 1.0, own.im()).sqrt())
    }
}

/// `factor * sin(angle)`, which is 0 if either is, even where the other is not finite.
fn times_sine<R: ComplexPart>(factor: Array<R>, angle: &Array<R>) -> Array<R> {
    let sine = (factor.equal(0.0) & !angle.is_finite()).select(1.0, angle.sin());
    angle.equal(0.0).select(factor.ones_like().copysign(&factor), factor) * sine
}

/// `factor * cos(z.im)`. Where there is no cosine, it is the factor if that is 0 or `z.re` is infinite.
fn times_cosine<R: ComplexPart>(factor: Array<R>, z: &Array<Complex<R>>) -> Array<R> {
    let stays = (factor.equal(0.0) | z.re().is_infinite()) & !z.im().is_finite();
    stays.select(1.0, z.im().cos()) * factor
}
