//! Binds the functions of a C library that is loaded at run time.

/// Defines a struct with a method for each function. Every function returns a code, which is 0 for
/// success. A function that the library lacks returns `$missing`, so an old library is still usable.
macro_rules! bindings {
    ($(#[$doc:meta])* $Name:ident, $Code:ident, missing $missing:expr;
        $($(#[$attribute:meta])* $function:ident($($argument:ident: $Argument:ty),*);)+) => {
        $(#[$doc])*
        #[allow(non_snake_case, reason = "the names are NVIDIA's")]
        pub struct $Name {
            $($(#[$attribute])* $function: Option<unsafe extern "C" fn($($Argument),*) -> std::ffi::c_int>,)+
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are NVIDIA's")]
        impl $Name {
            /// The library stays loaded until the process ends.
            fn load(path: &std::ffi::OsStr) -> Option<Self> {
                // SAFETY: we must trust NVIDIA's initialisers to use its library at all.
                let library = std::mem::ManuallyDrop::new(unsafe { libloading::Library::new(path) }.ok()?);
                Some(Self {$(
                    $(#[$attribute])*
                    // SAFETY: the type is the one in NVIDIA's header, and the library is never unloaded.
                    $function: unsafe { library.get(stringify!($function)) }.ok().map(|symbol| *symbol),
                )+})
            }

            $($(#[$attribute])*
            #[inline]
            pub unsafe fn $function(&self $(, $argument: $Argument)*) -> Result<(), $Code> {
                // SAFETY: the caller follows NVIDIA's manual.
                match self.$function.map_or($missing, |function| unsafe { function($($argument),*) }) {
                    0 => Ok(()),
                    code => Err($Code(code)),
                }
            })+
        }
    };
}
pub(super) use bindings;

/// Returns the value that `call` writes through its out-pointer.
///
/// # Safety
/// If the call succeeds, it has written a valid `T`.
pub unsafe fn answer<T, E>(call: impl FnOnce(*mut T) -> Result<(), E>) -> Result<T, E> {
    let mut answer = std::mem::MaybeUninit::uninit();
    // SAFETY: the caller's promise.
    call(answer.as_mut_ptr()).map(|()| unsafe { answer.assume_init() })
}
