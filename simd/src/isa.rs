//! Compiles each loop once per instruction set, and picks among the copies at run time.

use std::sync::LazyLock;
use std::{env, slice};

/// An instruction set that this processor has: only [`Isa::supported`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub(crate) Level);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    /// What the build assumes: SSE2 on x86-64, NEON on AArch64.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

pub struct Loop(Box<Erased>);

type Erased = dyn Fn(*mut u8, *const u8, *const u8, *const u8, usize) + Send + Sync;

impl Loop {
    /// Reads and writes `len` elements. Operands that the loop doesn't have are ignored.
    ///
    /// # Safety
    /// No pointer is null. Each that the loop uses is to `len` aligned elements of its type, and
    /// `out` overlaps no operand that it uses.
    #[inline(always)]
    pub unsafe fn run(&self, out: *mut u8, [a, b, c]: [*const u8; 3], len: usize) {
        self.0(out, a, b, c, len);
    }
}

/// Code that is compiled for an instruction set and, unlike a [`Loop`], takes any argument.
pub struct Procedure<Task, Outcome = ()>(Box<dyn Fn(Task) -> Outcome + Send + Sync>);

impl<Task, Outcome> Procedure<Task, Outcome> {
    /// For a `body` that has its instruction set already.
    pub fn new(body: impl Fn(Task) -> Outcome + Send + Sync + 'static) -> Self {
        Self(Box::new(body))
    }

    /// # Safety
    /// `task` meets the requirements of the closure that the procedure was made from.
    #[inline(always)]
    pub unsafe fn run(&self, task: Task) -> Outcome {
        self.0(task)
    }
}

/// Defines the module `$level`, whose functions are the inlined `body` compiled with these features.
/// `rustc` makes a codegen unit of each module, so it compiles the levels on separate threads.
macro_rules! level {
    ($level:ident $(, $features:literal)?) => {
        $(#[cfg(target_arch = "x86_64")] #[doc = $features])?
        pub(crate) mod $level {
            /// Taking slices tells the compiler that they don't overlap.
            $(#[target_feature(enable = $features)])?
            #[inline(never)]
            pub fn over_slices<R, A, B, C>(
                body: &impl Fn(&mut [R], &[A], &[B], &[C]),
                out: &mut [R],
                a: &[A],
                b: &[B],
                c: &[C],
            ) {
                body(out, a, b, c);
            }

            $(#[target_feature(enable = $features)])?
            #[inline(never)]
            pub fn procedure<Task, R>(body: &impl Fn(Task) -> R, task: Task) -> R {
                body(task)
            }
        }
    };
}
level!(baseline);
level!(avx2, "avx2,fma");
level!(avx512, "avx512f,avx512bw,avx512dq,avx512vl");

impl Isa {
    /// The instruction sets that this processor has, from the oldest to the best.
    pub fn supported() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let extensions = {
            use std::arch::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma");
            let avx512 =
                has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
            [avx2.then_some(Level::Avx2), avx512.then_some(Level::Avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let extensions = [None];
        [Level::Baseline].into_iter().chain(extensions.into_iter().flatten()).map(Self).collect()
    }

    /// The best of those, or else the one that `NDEXPR_SIMD` names.
    pub fn best() -> Self {
        static BEST: LazyLock<Isa> = LazyLock::new(|| {
            let (all, wanted) = (Isa::supported(), env::var_os("NDEXPR_SIMD").unwrap_or_default());
            let named = all.iter().find(|isa| wanted.eq_ignore_ascii_case(isa.name()));
            *named.or(all.last()).expect("the baseline is always there")
        });
        *BEST
    }

    /// The bytes in a vector of AVX2 or AVX-512. `None` for any other instruction set.
    pub fn avx_bytes(self) -> Option<usize> {
        match self.0 {
            Level::Baseline => None,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => Some(32),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => Some(64),
        }
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "AVX-512",
        }
    }

    /// Compiles a loop for this instruction set. `body` and all that it calls must be
    /// `#[inline(always)]`, or they stay baseline code. An unused operand is a slice of `()`.
    pub fn compile<R, A, B, C>(
        self,
        body: impl Fn(&mut [R], &[A], &[B], &[C]) + Send + Sync + 'static,
    ) -> Loop {
        Loop(Box::new(move |out, a, b, c, len| {
            // SAFETY: only `Loop::run` calls this, and its caller vouches for the pointers. The
            // processor has the level, or this `Isa` would not exist.
            unsafe {
                let out = slice::from_raw_parts_mut(out.cast(), len);
                let a = slice::from_raw_parts(a.cast(), len);
                let b = slice::from_raw_parts(b.cast(), len);
                let c = slice::from_raw_parts(c.cast(), len);
                match self.0 {
                    Level::Baseline => baseline::over_slices(&body, out, a, b, c),
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx2 => avx2::over_slices(&body, out, a, b, c),
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx512 => avx512::over_slices(&body, out, a, b, c),
                }
            }
        }))
    }

    /// As [`compile`](Self::compile), for a `body` with any argument and result.
    pub fn procedure<Task: 'static, Outcome: 'static>(
        self,
        body: impl Fn(Task) -> Outcome + Send + Sync + 'static,
    ) -> Procedure<Task, Outcome> {
        Procedure::new(self.specialised(body))
    }

    /// The copy of `body` for this instruction set.
    #[inline(always)]
    pub fn specialised<Task, R>(self, body: impl Fn(Task) -> R) -> impl Fn(Task) -> R {
        move |task| match self.0 {
            Level::Baseline => baseline::procedure(&body, task),
            // SAFETY: the processor has the level, or this `Isa` would not exist.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2::procedure(&body, task) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512::procedure(&body, task) },
        }
    }
}

/// Runs `work`, which must be inlined, with the processor's best instructions.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[inline(always)]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    Isa::best().specialised(
        #[inline(always)]
        |work| run(work),
    )(work)
}

/// The loop that applies a closure of one to three typed operands to each element.
macro_rules! map {
    ($isa:expr, |$a:ident: $A:ty| $value:expr) => {
        map!($isa, |$a: $A, _b: (), _c: ()| $value)
    };
    ($isa:expr, |$a:ident: $A:ty, $b:ident: $B:ty| $value:expr) => {
        map!($isa, |$a: $A, $b: $B, _c: ()| $value)
    };
    ($isa:expr, |$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| $value:expr) => {
        $isa.compile(
            #[inline(always)]
            |out: &mut [_], a: &[$A], b: &[$B], c: &[$C]| {
                let (a, b, c) = (&a[..out.len()], &b[..out.len()], &c[..out.len()]);
                for i in 0..out.len() {
                    let ($a, $b, $c) = (a[i], b[i], c[i]);
                    out[i] = $value;
                }
            },
        )
    };
}
pub(super) use map;
