//! BLAS's routines, with their arguments in BLAS's order and without sizes or flags.
//!
//! Pass a view for a stride or a transpose. An [`Output`] is a whole array or a part of one. A
//! coefficient (`alpha`, `beta`, `c`, `s`) is a number or an array of rank 0, which may be pending.
//! The vector routines take arrays of any one shape. Nothing broadcasts.
//!
//! ```
//! use ndexpr::{blas, prelude::*};
//!
//! let dev = Device::cpu();
//! let a = Array::from_slice(&dev, [2, 2], &[1.0_f32, 2.0, 3.0, 4.0])?;
//! let mut c = Array::ones(&dev, [2, 2]);
//! blas::gemm(2.0, &a, &a.t(), -1.0, &mut c)?;
//! blas::axpy(blas::asum(&a), &a.row(0), c.row_mut(1))?;
//! assert_eq!(c.to_vec()?, [9.0, 21.0, 31.0, 69.0]);
//! # Ok::<(), ndexpr::Error>(())
//! ```
//!
//! # Errors
//! A routine with an output is enqueued at once. It fails if shapes or devices differ, or as
//! [`ViewMut::assign`] does, and then leaves its outputs as they were. If [`swap`] or [`rot`] has
//! written a part of `x`, that takes one more launch, which must not fail too. The other routines
//! are lazy, and carry their mistakes.

use super::write::ViewMut;
use crate::Array;
use crate::Element;
use crate::Numeric;
use crate::Operand;
use crate::Precision;
use crate::Real;
use crate::array::{Argument, IntoArgument, Untyped};
use crate::error::{Call, Error, Result, error};
use crate::ir::{Literal, Shape};
use crate::lazy;

/// What a routine writes: an `&mut Array`, or a [`ViewMut`], owned or borrowed. It is sealed.
pub trait Output<T>: Writable<T> {}

impl<T, O: Writable<T>> Output<T> for O {}

trait Writable<T> {
    fn part(&mut self) -> ViewMut<'_, T>;
}

impl<T: Element> Writable<T> for &mut Array<T> {
    fn part(&mut self) -> ViewMut<'_, T> {
        self.view_mut()
    }
}

impl<T: Element> Writable<T> for ViewMut<'_, T> {
    fn part(&mut self) -> ViewMut<'_, T> {
        self.reborrow()
    }
}

impl<T: Element> Writable<T> for &mut ViewMut<'_, T> {
    fn part(&mut self) -> ViewMut<'_, T> {
        self.reborrow()
    }
}

/// `y = alpha * x + y`, by fused multiply-add.
#[track_caller]
pub fn axpy<T: Numeric>(alpha: impl Operand<T>, x: &Array<T>, mut y: impl Output<T>) -> Result<()> {
    let call = Call::to("axpy");
    update(call, y.part(), |y| {
        alike(("x", x), ("y", &y))?;
        Ok(x.mul_add(Coefficient::new("alpha", alpha, x)?, y))
    })
}

/// `y = x`.
#[track_caller]
pub fn copy<T: Element>(x: &Array<T>, mut y: impl Output<T>) -> Result<()> {
    update(Call::to("copy"), y.part(), |y| alike(("x", x), ("y", &y)).map(|()| x.clone()))
}

/// `x = alpha * x`.
#[track_caller]
pub fn scal<T: Numeric>(alpha: impl Operand<T>, mut x: impl Output<T>) -> Result<()> {
    update(Call::to("scal"), x.part(), |x| Ok(Coefficient::new("alpha", alpha, &x)?.times(x)))
}

/// `(x, y) = (y, x)`.
#[track_caller]
pub fn swap<T: Element>(mut x: impl Output<T>, mut y: impl Output<T>) -> Result<()> {
    update_both(Call::to("swap"), x.part(), y.part(), |x, y| Ok([y.clone(), x.clone()]))
}

/// `(x, y) = (c * x + s * y, c * y - s * x)`, a plane rotation.
#[track_caller]
pub fn rot<T: Numeric>(
    mut x: impl Output<T>,
    mut y: impl Output<T>,
    c: impl Operand<T>,
    s: impl Operand<T>,
) -> Result<()> {
    update_both(Call::to("rot"), x.part(), y.part(), |x, y| {
        let (c, s) = (Coefficient::new("c", c, x)?, Coefficient::new("s", s, x)?);
        Ok([x * c.clone() + y * s.clone(), y * c - x * s])
    })
}

/// The sum of `x * y`.
#[must_use]
#[track_caller]
pub fn dot<T: Numeric>(x: &Array<T>, y: &Array<T>) -> Array<T> {
    let call = Call::to("dot");
    match alike(("x", x), ("y", y)) {
        Ok(()) => x.flatten().dot_as(call, &y.flatten(), Precision::Full),
        Err(mistake) => carrying(call, x, mistake),
    }
}

/// The sum of absolute values.
#[must_use]
#[track_caller]
pub fn asum<T: Real>(x: &Array<T>) -> Array<T> {
    x.norm_l1()
}

/// The Euclidean norm.
#[must_use]
#[track_caller]
pub fn nrm2<T: Real>(x: &Array<T>) -> Array<T> {
    x.norm_l2()
}

/// The row-major index, from 0, of the first NaN or else of the first greatest absolute value. An
/// empty array has none, which is a mistake.
#[must_use]
#[track_caller]
pub fn iamax<T: Real>(x: &Array<T>) -> Array<i64> {
    match shape(x) {
        Ok(shape) if shape.count() == 0 => {
            carrying(Call::to("iamax"), x, error!(Shape, "shape {shape} has no elements"))
        }
        _ => x.abs().argmax(),
    }
}

/// `y = alpha * a.dot(x) + beta * y`, for a matrix and a vector. If `beta` is the number 0, `y` is
/// not read.
#[track_caller]
pub fn gemv<T: Numeric>(
    alpha: impl Operand<T>,
    a: &Array<T>,
    x: &Array<T>,
    beta: impl Operand<T>,
    mut y: impl Output<T>,
) -> Result<()> {
    let call = Call::to("gemv");
    update(call, y.part(), |y| {
        shape(a)?.of_matrix().and(shape(x)?.of_vector())?;
        accumulate(alpha, ("a.dot(x)", a.dot_as(call, x, Precision::Full)), beta, ("y", y))
    })
}

/// `a = alpha * x.outer(y) + a`, for two vectors.
#[track_caller]
pub fn ger<T: Numeric>(
    alpha: impl Operand<T>,
    x: &Array<T>,
    y: &Array<T>,
    mut a: impl Output<T>,
) -> Result<()> {
    update(Call::to("ger"), a.part(), |a| {
        shape(x)?.of_vector().and(shape(y)?.of_vector())?;
        y.untyped.value_on(*x.device())?;
        let outer = Coefficient::new("alpha", alpha, x)?.times(x.clone()).outer(y);
        alike(("x.outer(y)", &outer), ("a", &a))?;
        Ok(outer + a)
    })
}

/// `c = alpha * a.dot(b) + beta * c`, for matrices or batches of them. If `beta` is the number 0,
/// `c` is not read.
#[track_caller]
pub fn gemm<T: Numeric>(
    alpha: impl Operand<T>,
    a: &Array<T>,
    b: &Array<T>,
    beta: impl Operand<T>,
    mut c: impl Output<T>,
) -> Result<()> {
    let call = Call::to("gemm");
    update(call, c.part(), |c| {
        let shapes @ [left, right] = [shape(a)?, shape(b)?];
        if shapes.iter().any(|shape| shape.len() < 2) {
            return Err(error!(Shape, "shapes {left} and {right} are not both of matrices"));
        }
        accumulate(alpha, ("a.dot(b)", a.dot_as(call, b, Precision::Full)), beta, ("c", c))
    })
}

fn accumulate<T: Numeric>(
    alpha: impl Operand<T>,
    (product_name, product): (&str, Array<T>),
    beta: impl Operand<T>,
    (name, old): (&str, Array<T>),
) -> Result<Array<T>> {
    alike((product_name, &product), (name, &old))?;
    let scaled = Coefficient::new("alpha", alpha, &old)?.times(product);
    Ok(match Coefficient::new("beta", beta, &old)? {
        beta if beta.is(Literal::zero(T::DTYPE)) => scaled,
        beta => scaled + beta.times(old),
    })
}

fn update<T: Element>(
    call: Call,
    mut part: ViewMut<'_, T>,
    new: impl FnOnce(Array<T>) -> Result<Array<T>>,
) -> Result<()> {
    call.run(|| {
        let new = new(part.read(call)?)?;
        part.write_now(call, new.into_argument())
    })
}

fn update_both<T: Element>(
    call: Call,
    mut x: ViewMut<'_, T>,
    mut y: ViewMut<'_, T>,
    new: impl FnOnce(&Array<T>, &Array<T>) -> Result<[Array<T>; 2]>,
) -> Result<()> {
    call.run(|| {
        let (old_x, old_y) = (x.read(call)?, y.read(call)?);
        alike(("x", &old_x), ("y", &old_y))?;
        let [new_x, new_y] = new(&old_x, &old_y)?;
        lazy::evaluate(&[new_x.untyped.value()?, new_y.untyped.value()?, old_x.untyped.value()?])?;
        x.write_now(call, new_x.into_argument())?;
        // If writing `y` fails, restore `x`. That takes no memory, since `x` is now unshared.
        y.write_now(call, new_y.into_argument())
            .or_else(|cause| x.write_now(call, old_x.into_argument()).and(Err(cause)))
    })
}

fn carrying<T, R: Element>(call: Call, beside: &Array<T>, mistake: Error) -> Array<R> {
    Array::new(Untyped::carrying(call, beside.untyped.device, || Err(mistake)))
}

fn shape<T>(array: &Array<T>) -> Result<&Shape> {
    Ok(&array.untyped.value()?.shape)
}

/// Refuses two named arrays of different shapes or devices.
fn alike<T>(
    (name, array): (&str, &Array<T>),
    (other_name, other): (&str, &Array<T>),
) -> Result<()> {
    match (shape(array)?, &other.untyped.value_on(array.untyped.device)?.shape) {
        (one, two) if one == two => Ok(()),
        (one, two) => {
            Err(error!(Shape, "{name} has shape {one}, and {other_name} has shape {two}"))
        }
    }
}

/// A number, or an array of rank 0.
#[derive(Clone)]
struct Coefficient(Argument);

impl<T> Operand<T> for Coefficient {}

impl<T> IntoArgument<T> for Coefficient {
    fn into_argument(self) -> Argument {
        self.0
    }
}

impl Coefficient {
    /// Checks that an array `operand` has rank 0, and is on the same device as `beside`.
    fn new<T>(name: &str, operand: impl Operand<T>, beside: &Array<T>) -> Result<Self> {
        let argument = operand.into_argument();
        if let Argument::Array(array) = &argument
            && let shape @ [_, ..] = &array.value_on(beside.untyped.device)?.shape[..]
        {
            return Err(error!(
                Shape,
                "{name} has shape {shape:?}, and a coefficient has shape []"
            ));
        }
        Ok(Self(argument))
    }

    /// Whether the coefficient is a plain number equal to `wanted`.
    fn is(&self, wanted: Literal) -> bool {
        match self.0 {
            Argument::Array(_) => false,
            Argument::Number(number) => number.equals(wanted),
            Argument::Unrounded { number, .. } => number == wanted.scalars()[0].float(),
        }
    }

    fn times<T: Numeric>(self, array: Array<T>) -> Array<T> {
        if self.is(T::LITERAL_ONE) { array } else { array * self }
    }
}
