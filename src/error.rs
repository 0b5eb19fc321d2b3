//! The one error type.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// `Result` with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in which operation, and on which line of the caller.
///
/// ```
/// use ndexpr::{ErrorKind, prelude::*};
///
/// let dev = Device::cpu();
/// let sum = Array::<f32>::ones(&dev, [3, 4]) + Array::ones(&dev, [5]);
/// let error = sum.check().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// assert!(error.to_string().starts_with("add: shapes [3, 4] and [5] do not broadcast ("));
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    call: Option<Call>,
}

/// The classes of [`Error`] that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes or lengths that don't fit together, or a shape past the limits.
    Shape,
    /// An axis, index or range that the array doesn't have.
    OutOfRange,
    /// An argument that the operation can't take, such as a misspelt device name.
    InvalidArgument,
    /// Operands on two devices.
    DeviceMismatch,
    /// The device is absent, or lacks the software that it needs.
    Unavailable,
    /// The device can't do this, such as `f64` arithmetic on some OpenCL devices.
    Unsupported,
    /// Memory ran out. Every array keeps its value, and the call can be tried again.
    OutOfMemory,
    /// A generated kernel did not compile. The message holds the compiler's log.
    Compile,
    /// The driver reported a failure. If it was in a running kernel, the device's arrays are lost.
    DeviceFault,
    /// MPI ranks that are in different calls, or pass different shapes, types or arguments.
    RankMismatch,
    /// A file that can't be read or written, or that doesn't hold what was asked for.
    File,
    /// A matrix that a solver can't take, such as a singular one, or an iteration that did not converge.
    Numerical,
    /// An operation that the run-time type of a dynamic array does not have.
    Type,
    /// A number that the run-time type of a dynamic array can't hold.
    Overflow,
}

impl ErrorKind {
    /// Whether an evaluation that fails in this way has found a fault in some elements, and so would fail again.
    pub(crate) fn is_in_elements(self) -> bool {
        matches!(self, Self::OutOfRange | Self::Numerical)
    }

    /// Every kind, indexed by its discriminant.
    #[cfg(feature = "mpi")]
    pub(crate) const ALL: [Self; 14] = {
        use ErrorKind::*;
        [
            Shape,
            OutOfRange,
            InvalidArgument,
            DeviceMismatch,
            Unavailable,
            Unsupported,
            OutOfMemory,
            Compile,
            DeviceFault,
            RankMismatch,
            File,
            Numerical,
            Type,
            Overflow,
        ]
    };
}

/// The error of a call that would have consumed a value, and that value, unchanged. `?` keeps only
/// the error.
///
/// ```
/// # use ndexpr::{ndarray::ArrayD, prelude::*};
/// let too_deep = ArrayD::from_elem(vec![1; 17], 7);
/// let refused = Array::from_owned_ndarray(&Device::cpu(), too_deep).unwrap_err();
/// assert_eq!((refused.error.kind(), refused.value.sum()), (ndexpr::ErrorKind::Shape, 7));
/// ```
#[non_exhaustive]
pub struct Refused<T> {
    /// Why the call failed.
    pub error: Error,
    /// The value that was passed to the call.
    pub value: T,
}

/// A public operation, and the location in the user's code that called it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    location: &'static Location<'static>,
    operation: &'static str,
}

impl Call {
    #[track_caller]
    #[inline]
    pub fn to(operation: &'static str) -> Self {
        Self { location: Location::caller(), operation }
    }

    /// Numbers for the place in the user's code. The location's address would not do, since each
    /// inlined copy of a function may have its own.
    #[inline]
    pub(crate) fn place(self) -> [u32; 3] {
        [self.location.file().len() as u32, self.location.line(), self.location.column()]
    }

    /// Runs the body of this call, and names the call in its error.
    #[inline(always)]
    pub fn run<T>(self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        body().map_err(|error| error.during(self))
    }
}

impl Error {
    /// An error of the caller's own, such as for a [`Recorded`](crate::Recorded) function to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details { kind, message: message.into(), call: None }))
    }

    /// Prefixes the message with `subject`.
    #[cold]
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self::new(self.kind(), format!("{subject}: {self}"))
    }

    /// Names the call, unless the error was carried here from an earlier one.
    #[cold]
    pub(crate) fn during(mut self, call: Call) -> Self {
        if self.0.call.is_none() {
            Arc::make_mut(&mut self.0).call = Some(call);
        }
        self
    }

    /// Names the call, in place of one that it has made itself.
    #[cold]
    pub(crate) fn blamed_on(mut self, call: Call) -> Self {
        Arc::make_mut(&mut self.0).call = Some(call);
        self
    }

    /// Says which file the error is about, and forgets any call that reading it has made.
    #[cfg(any(feature = "npy", feature = "sprs"))]
    pub(crate) fn in_file(self, path: &std::path::Path) -> Self {
        Self::new(self.kind(), format!("{}: {}", path.display(), self.0.message))
    }

    pub(crate) fn returning<T>(self, value: T) -> Refused<T> {
        Refused { error: self, value }
    }

    /// The text without its place in the Rust code, for callers in another language.
    pub fn description(&self) -> String {
        let Details { message, call, .. } = &*self.0;
        call.map_or_else(|| message.clone(), |call| format!("{}: {message}", call.operation))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = &self.0.message;
        match self.0.call {
            Some(Call { operation, location }) => {
                write!(f, "{operation}: {message} ({}:{})", location.file(), location.line())
            }
            None => f.write_str(message),
        }
    }
}

// `unwrap` and a `main` that returns an error both print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}

impl<T> fmt::Display for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> std::error::Error for Refused<T> {}

/// Builds an [`Error`] from the name of its kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;
