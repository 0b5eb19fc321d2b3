//! Fails each allocation, compile, launch and copy of some programs in turn.

use half::f16;

use super::environment::{devices, gpus};
use crate::device::Device;
use crate::device::flaky::{Failure, Flaky, Request};
use crate::ops::blas;
use crate::prelude::*;
use crate::{ErrorKind, Recorded, Refused, Result};

/// Long enough for a reduction or scan to be split among groups.
const LONG: usize = 1 << 17;

/// An OpenCL driver may find out only at a launch that it lacks memory.
const FAILURES: [(Request, ErrorKind); 5] = [
    (Request::Allocate, ErrorKind::OutOfMemory),
    (Request::Compile, ErrorKind::Compile),
    (Request::Launch, ErrorKind::OutOfMemory),
    (Request::Launch, ErrorKind::DeviceFault),
    (Request::Copy, ErrorKind::DeviceFault),
];

type State<const N: usize> = [Array<f32>; N];
type Step<const N: usize> = fn(&mut State<N>) -> Result<()>;

/// Stored, and so small that every order of a sum gives the same bits.
fn whole_numbers<const RANK: usize>(dev: &Device, shape: [usize; RANK], seed: u64) -> Array<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let data = (0..shape.iter().product()).map(|_| f32::from(random.i8(-2..=2)));
    Array::from_slice(dev, shape, &Vec::from_iter(data)).unwrap()
}

fn values(state: &[Array<f32>]) -> Vec<Vec<f32>> {
    state.iter().map(|array| array.to_vec().unwrap()).collect()
}

/// Whichever request of `call` fails, it either does without or gives that error. The arrays then
/// have their old values, a retry gives the new ones, and no memory is lost.
fn check<const N: usize>(start: impl Fn(&Device) -> State<N>, call: Step<N>) {
    check_where(|_| true, start, call);
}

/// A write or a launch is pending work, so it is its evaluation that may fail.
fn check_write<const N: usize>(start: fn(&Device) -> State<N>, write: Step<N>) {
    let written = |dev: &Device| {
        let mut state = start(dev);
        write(&mut state).unwrap();
        state
    };
    check(written, evaluate);
}

fn check_where<const N: usize>(
    is_tried: fn(&Failure) -> bool,
    start: impl Fn(&Device) -> State<N>,
    call: Step<N>,
) {
    for real in devices() {
        let (before, mut state) = (values(&start(&real)), start(&real));
        call(&mut state).unwrap();
        let (after, flaky) = (values(&state), Flaky::over(real));

        // Whether it gave an error, or `None` if it never met the failure.
        let attempt = |failure: Failure, looks_first: bool| {
            let dev = flaky.open();
            let mut state = start(&dev);
            // So that every allocation reaches the device.
            empty_the_pool(&dev);
            let outcome = flaky.during(failure, || call(&mut state));
            if let Some(Err(error)) = &outcome {
                assert_eq!(error.kind(), failure.kind, "{failure:?} on {dev}: {error}");
                assert!(
                    !looks_first || values(&state) == before,
                    "{failure:?} on {dev} lost a value"
                );
                call(&mut state).unwrap();
            }
            assert!(values(&state) == after, "{failure:?} on {dev} led to a wrong result");
            drop(state);
            empty_the_pool(&dev);
            assert_eq!((dev.memory().in_use, flaky.live_blocks()), (0, 0), "{failure:?} on {dev}");
            outcome.map(|outcome| outcome.is_err())
        };

        let (mut attempts, mut errors) = (0, 0);
        for (request, kind) in FAILURES {
            for (lasts, looks_first) in [(false, false), (true, false), (true, true)] {
                let failures =
                    (0..).map(|after| Failure { request, kind, after, lasts }).take_while(is_tried);
                for is_error in failures.map_while(|failure| attempt(failure, looks_first)) {
                    assert!(
                        is_error || !lasts || request == Request::Allocate,
                        "{request:?} on {real}"
                    );
                    (attempts, errors) = (attempts + 1, errors + usize::from(is_error));
                }
            }
        }
        println!("{attempts} failures on {real}, of which {errors} gave an error");
        assert!(errors > 0 || real == Device::cpu());
    }
}

fn empty_the_pool(dev: &Device) {
    dev.set_memory_limit(0);
    dev.set_memory_limit(usize::MAX);
}

fn evaluate<const N: usize>(state: &mut State<N>) -> Result<()> {
    eval(&*state)
}

fn vectors(dev: &Device) -> State<2> {
    [1, 2].map(|seed| whole_numbers(dev, [LONG], seed))
}

fn squares(dev: &Device) -> State<2> {
    [1, 2].map(|seed| whole_numbers(dev, [40, 40], seed))
}

#[test]
fn early_kernels_run_while_later_ones_compile() {
    for real in gpus() {
        let flaky = Flaky::over(real);
        let dev = flaky.open();
        let [x, y] = squares(&dev);
        // Threads compile in any order, so the first kernel is made ready beforehand.
        let product = x.dot(&y).to_vec().unwrap();
        let result = x.dot(&y).sum_axis(0).cumsum(0);
        let failure =
            Failure { request: Request::Compile, kind: ErrorKind::Compile, after: 0, lasts: true };
        let (outcome, stats) = flaky.during(failure, || dev.measure(|| result.eval())).unwrap();
        assert!(outcome.is_err() && stats.launches > 0, "{stats:?}");
        let expected = Array::from_vec(&Device::cpu(), [40, 40], product);
        assert_eq!(values(&[result]), values(&[expected.unwrap().sum_axis(0).cumsum(0)]));
    }
}

#[test]
fn an_update_in_place() {
    check(|dev| vectors(dev).map(|x| x * 2.0 + 1.0), evaluate);
}

#[test]
fn an_update_in_place_with_its_norm() {
    let start = |dev: &Device| {
        let [x, y] = vectors(dev);
        let x = x - &y * 2.0;
        [x.dot(&x), x, y]
    };
    check(start, evaluate);
}

#[test]
fn a_scan_in_place() {
    check(|dev| vectors(dev).map(|x| (x + 1.0).cumsum(0)), evaluate);
}

#[test]
fn a_plan_of_several_kernels() {
    let start = |dev: &Device| {
        let [a, b] = squares(dev);
        let centred = &a - a.max_axis(0) + b.sum_axis(Keep(1));
        [centred.t().cumsum(1) + a, b.min() - centred]
    };
    check(start, evaluate);
}

#[test]
fn a_split_product_into_its_own_term() {
    let start = |dev: &Device| {
        let wide = whole_numbers(dev, [40, 8192], 3);
        squares(dev).map(|c| wide.dot(wide.t()) + c)
    };
    check(start, evaluate);
}

#[test]
fn a_product_of_halves_that_are_packed_first() {
    let start = |dev: &Device| {
        let a = whole_numbers(dev, [301, 301], 3).cast::<f16>();
        [a.dot(a.t()).cast() + whole_numbers(dev, [301, 301], 4)]
    };
    check(start, evaluate);
}

#[test]
fn a_write_that_overlaps_its_source() {
    check_write(vectors, |[x, _]| x.assign_slice(s![1..], x.slice(s![..-1]) * 2.0));
    check_write(squares, |[a, _]| a.view_mut().update(|old| &old + old.t()));
}

#[test]
fn a_write_to_what_others_read() {
    let start = |dev: &Device| {
        let [a, b] = squares(dev);
        [a.row(3) * 2.0, a, b.clone(), b]
    };
    check_write(start, |[pivot, a, ..]| a.row_mut(4).update(|old| old - &*pivot));
    check_write(start, |[pivot, _, b, _]| b.column_mut(4).update(|old| old - &*pivot));
}

#[test]
fn a_write_of_a_reduction_a_scan_or_a_product() {
    check_write(vectors, |[x, y]| x.slice_mut(s![..1]).update(|old| old + y.sum()));
    check_write(vectors, |[x, _]| x.slice_mut(s![1..]).update(|old| old.cumsum(0)));
    check_write(vectors, |[x, _]| x.slice_mut(s![1..]).update(|old| &old - old.max()));
    check(squares, |[a, b]| blas::gemm(2.0, &*b, &b.t(), 3.0, a));
}

#[test]
fn a_write_of_joined_parts() {
    check_write(squares, |[a, b]| {
        let rows = Vec::from_iter((0..39).rev().map(|row| b.row(row) + b.row(row + 1) * 2.0));
        a.slice_mut(s![1.., ..]).update(|old| old + Array::stack(0, &rows))
    });
}

#[test]
fn a_take() {
    let start = |dev: &Device| {
        let [a, b] = squares(dev);
        [a.take(0, b.argmax_axis(1)) + a, b]
    };
    check(start, evaluate);
    check_write(squares, |[a, b]| a.row_mut(0).update(|old| old + b.take(0, b.row(0).argmin())));
}

#[test]
fn sorts_selections_and_scatters() {
    let start = |dev: &Device| {
        let ([a, _], [x, y]) = (squares(dev), vectors(dev));
        let bins = (&y + 2.0).cast::<i32>().clamp(0, 39);
        [a.row(0).scatter_add(0, bins, &x), (x * 2.0).sort(0), y.top_k(0, 3).0, a.sort(0)]
    };
    check(start, evaluate);
    check(vectors, |[x, y]| x.extract(y.greater(0.0))?.eval().map(|kept| *x = kept));
}

/// A large solver starts its work when it is called, and its result carries any failure of that.
#[cfg(feature = "linalg")]
#[test]
fn solvers() {
    fn start<const SIDE: usize>(dev: &Device) -> State<2> {
        let a = whole_numbers(dev, [SIDE; 2], 1) + Array::eye(dev, SIDE) * 100.0;
        [a.eval().unwrap(), whole_numbers(dev, [SIDE], 2)]
    }
    let solve: Step<2> = |[a, b]| crate::linalg::solve(&*a, &*b).eval().map(|x| *b = x);
    check(start::<3>, solve);
    check_where(|failure| failure.lasts && failure.after < 4, start::<70>, solve);
}

#[test]
fn routines_with_two_outputs() {
    check(vectors, |[x, y]| blas::rot(x, y, 2.0, 3.0));
    // Putting back a part takes a launch.
    let spares_one = |failure: &Failure| failure.request != Request::Launch || !failure.lasts;
    check_where(spares_one, squares, |[a, b]| blas::swap(a.row_mut(0), b.column_mut(1)));
    check_where(spares_one, squares, |[a, b]| blas::rot(a.row_mut(0), b.column_mut(1), 2.0, 3.0));
}

#[test]
fn a_loop_that_is_cut_as_it_grows() {
    check(squares, |[a, b]| {
        *a = (0..150).fold(a.clone(), |sum, _| sum + &*b * 2.0).eval()?;
        Ok(())
    });
}

#[test]
fn transfers() {
    check(vectors, |[x, y]| {
        *x = Array::from_slice(y.device(), [LONG], &(&*x + &*y).to_vec()?)?;
        Ok(())
    });
}

#[crate::kernel]
fn add_to(sums: &mut [f32], terms: &[f32]) {
    sums[thread_id()] += terms[thread_id()];
}

#[crate::kernel]
fn count_into(counts: &mut [f32], keys: &[f32]) {
    atomic_add(&mut counts[keys[thread_id()] as usize], 1.0);
}

#[test]
fn users_kernels() {
    check_write(vectors, |[x, y]| {
        add_to::launch(LONG, x, &(&*y * 2.0))?;
        add_to::launch(LONG, y, &(&*x - x.max()))
    });
    check(vectors, |[x, y]| count_into::launch(100, x, &y.abs()));
}

/// Two kernels that work in place, a split reduction and a user's kernel.
fn recorded_turn([mut x, y]: State<2>) -> Result<State<2>> {
    add_to::launch(LONG, &mut x, &y)?;
    Ok([(&x - x.max()) % 3.0, y.roll(0, 1)])
}

/// Puts the state back after an error.
fn replace(
    state: &mut State<2>,
    run: impl Fn(State<2>) -> Result<State<2>, Refused<State<2>>>,
) -> Result<()> {
    let taken = std::mem::replace(state, state.each_ref().map(Array::zeros_like));
    let (new, outcome) =
        run(taken).map_or_else(|own| (own.value, Err(own.error)), |new| (new, Ok(())));
    *state = new;
    outcome
}

#[test]
fn a_recording_that_checks_indices_or_a_condition() {
    check(vectors, |state| {
        let step = Recorded::new(|[x, y]: State<2>| recorded_turn([x.take(0, y.cast::<i32>()), y]));
        replace(state, |state| step.repeat(state, 3))
    });
    check(vectors, |state| {
        let step =
            Recorded::new(|([x, y], turn): (State<2>, Array<f32>)| Ok(([y, x * 2.0], turn + 1.0)));
        replace(state, |state| {
            let turn = Array::scalar(state[0].device(), 0.0);
            let outcome = step.repeat_until((state, turn), 100, |(_, turn)| turn.equal(2.0));
            outcome.map(|((state, _), _)| state).map_err(|own| own.error.returning(own.value.0))
        })
    });
}

/// Once a replay has overwritten its arguments, it ends when its results are next needed.
#[test]
fn a_recording_that_works_in_place() {
    for real in devices() {
        // CUDA launches graphs only for many turns.
        let turns = if real.to_string().starts_with("cuda") { 40 } else { 3 };
        let (before, flaky) = (values(&vectors(&real)), Flaky::over(real));
        let after =
            values(&(0..turns).try_fold(vectors(&real), |own, _| recorded_turn(own)).unwrap());
        let kinds = FAILURES.into_iter().flat_map(|own| [false, true].map(|lasts| (own, lasts)));
        for ((request, kind), lasts) in kinds {
            let attempt = |failure: Failure| {
                let (dev, step) = (flaky.open(), Recorded::new(recorded_turn));
                let state = vectors(&dev);
                empty_the_pool(&dev);
                let outcome = flaky.during(failure, || step.repeat(state, turns));
                let has_failed = outcome.is_some();
                let outcome = outcome.unwrap_or_else(|| step.repeat(vectors(&dev), turns));
                let state = outcome.unwrap_or_else(|refused| {
                    assert!(
                        refused.error.kind() == kind && values(&refused.value) == before,
                        "{failure:?}"
                    );
                    step.repeat(refused.value, turns).unwrap()
                });
                assert!(values(&state) == after, "{failure:?} on {dev} led to a wrong result");
                drop((state, step));
                empty_the_pool(&dev);
                assert_eq!(
                    (dev.memory().in_use, flaky.live_blocks()),
                    (0, 0),
                    "{failure:?} on {dev}"
                );
                has_failed.then_some(())
            };
            let count =
                (0..).map_while(|after| attempt(Failure { request, kind, after, lasts })).count();
            assert!(count > 0 || request == Request::Copy || real == Device::cpu());
        }
    }
}

#[test]
fn a_driver_that_lacks_memory_gets_the_pools() {
    for real in gpus() {
        for request in [Request::Compile, Request::Launch] {
            let flaky = Flaky::over(real);
            // A load from the disk cache that fails only once is made good by a compile.
            let lasts = request == Request::Compile;
            let failure = Failure { request, kind: ErrorKind::OutOfMemory, after: 0, lasts };
            let calls: [Step<2>; 2] = [
                |[x, y]| add_to::launch(LONG, x, y).and_then(|()| x.eval().map(drop)),
                |[x, _]| blas::scal(2.0, x),
            ];
            for call in calls {
                let dev = flaky.open();
                let mut state = vectors(&dev);
                drop(squares(&dev));
                let outcome = flaky.during(failure, || call(&mut state)).unwrap();
                assert_eq!((outcome.is_err(), dev.memory().pooled), (lasts, 0));
            }
        }
    }
}

#[test]
fn a_kernel_that_takes_only_small_groups_is_scheduled_again() {
    let results = |dev: &Device| {
        let m = whole_numbers(dev, [300, 500], 1);
        values(&[m.sum(), m.sum_axis(0), m.cumsum(1), m.dot(m.t()), m.t() + 1.0])
    };
    for real in devices() {
        let flaky = Flaky::over(real);
        flaky.group_limit.set(24).unwrap();
        assert!(results(&flaky.open()) == results(&Device::cpu()), "on {real}");
    }
}

#[test]
fn a_product_whose_tensor_maps_or_cluster_are_refused_does_without() {
    for real in devices() {
        let has_warpgroups = real.limits().tensor_cores.is_some_and(|cores| cores.has_warpgroups);
        let (flaky, side) = (Flaky::over(real), if has_warpgroups { 2048 } else { 64 });
        let m = whole_numbers(&flaky.open(), [side, side], 1);
        let (halves, expected) =
            (m.cast::<f16>().eval().unwrap(), m.dot(&m).cast::<f16>().eval().unwrap());
        let refusal = Failure {
            request: Request::Warpgroups,
            kind: ErrorKind::Unsupported,
            after: 0,
            lasts: true,
        };
        let matmul = halves.dot(&halves);
        let outcome = flaky.during(refusal, || matmul.eval().map(drop));
        assert_eq!(outcome.map(Result::unwrap).is_some(), has_warpgroups, "on {real}");
        assert!(matmul.equal(expected).all().item().unwrap(), "on {real}");
    }
}
