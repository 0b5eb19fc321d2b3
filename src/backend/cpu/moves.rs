//! Reads and writes a block of elements through strides.

use std::ops::Range;
use std::{iter, slice};

use ndexpr_simd::streaming;

use super::coordinates;
use super::scratch::with_scratch;
use super::walk::{Walk, is_constant};

/// A shorter run is not worth a call to `memcpy`.
const COPIED_RUN: usize = 16;
/// So many addresses are tested together for being neighbours.
const READ_AT_ONCE: usize = 32;

/// Returns a pointer to the block's elements, side by side. It points into `base` if they are
/// contiguous there; otherwise they are copied to `spare`. An element whose guard is 0 reads as
/// zero.
///
/// # Safety
/// `base` holds a `T` at every address of the walk that the guard allows, and `spare` has room for
/// the block.
pub unsafe fn gather<T: Copy + Default>(
    walk: &Walk<'_>,
    guard: Option<&[u8]>,
    base: *const u8,
    spare: *mut u8,
) -> *const u8 {
    let (base, step, mut found) = (base.cast::<T>(), walk.step(), spare.cast_const());
    // SAFETY: the caller vouches for `base` and `spare`, and runs stay within the walk.
    unsafe {
        let out = slice::from_raw_parts_mut(spare.cast::<T>(), walk.len);
        match guard.filter(|guard| guard[0] == 0 || !is_constant(guard)) {
            None if walk.has_varying_terms() => read_each(walk, base, out),
            None => walk.for_each_run(
                #[inline(always)]
                |range, address| match step {
                    1 if range.len() > 1 && range.len() == walk.len => {
                        found = base.wrapping_offset(address as isize).cast()
                    }
                    _ => read_run(base, address, step, &mut out[range]),
                },
            ),
            Some(guard) if is_constant(guard) => out.fill(T::default()),
            Some(guard) => walk.for_each_guarded_run(guard, &mut |range, address| match address {
                None => out[range].fill(T::default()),
                Some(address) => read_run(base, address, step, &mut out[range]),
            }),
        }
    }
    found
}

#[inline(always)]
unsafe fn read_run<T: Copy>(base: *const T, address: i64, step: i64, out: &mut [T]) {
    // SAFETY: `gather` passes only runs that its caller vouches for.
    unsafe {
        let first = base.wrapping_offset(address as isize);
        match step {
            _ if out.len() == 1 => out[0] = *first,
            0 => out.fill(*first),
            1 if out.len() >= COPIED_RUN => {
                out.copy_from_slice(slice::from_raw_parts(first, out.len()))
            }
            _ => (out.iter_mut().enumerate())
                .for_each(|(lane, out)| *out = *first.offset(lane as isize * step as isize)),
        }
    }
}

/// Works out all the addresses first, with vectors. Indices often rise by one for a long way, as those
/// that pad an edge do, and their elements then move together.
unsafe fn read_each<T: Copy>(walk: &Walk<'_>, base: *const T, out: &mut [T]) {
    with_scratch(walk.len * size_of::<i64>(), |scratch| {
        // SAFETY: the scratch memory has room for them.
        let addresses = unsafe { slice::from_raw_parts_mut(scratch.cast(), walk.len) };
        coordinates::addresses(walk, addresses);
        for (out, addresses) in out.chunks_mut(READ_AT_ONCE).zip(addresses.chunks(READ_AT_ONCE)) {
            let first = addresses[0];
            let are_neighbours = addresses.get(READ_AT_ONCE - 1)
                == Some(&(first + READ_AT_ONCE as i64 - 1))
                && iter::zip(addresses, first..).fold(0, |bits, (own, next)| bits | (own ^ next))
                    == 0;
            // SAFETY: the caller of `gather` vouches for each address.
            unsafe {
                match are_neighbours {
                    true => out
                        .as_mut_ptr()
                        .copy_from_nonoverlapping(base.offset(first as isize), READ_AT_ONCE),
                    false => iter::zip(out, addresses)
                        .for_each(|(out, &own)| *out = *base.offset(own as isize)),
                }
            }
        }
    });
}

/// Copies the block at `from` to the walk's addresses in `base`, except where the guard is 0.
///
/// # Safety
/// `from` holds a block of `T`, `base` has a `T` at each address of the walk that the guard allows,
/// and the two don't overlap.
pub unsafe fn scatter<T: Copy>(
    walk: &Walk<'_>,
    guard: Option<&[u8]>,
    from: *const u8,
    base: *mut u8,
    streams: bool,
) {
    let step = walk.step() as isize;
    // SAFETY: the caller vouches for both, and runs stay within the walk.
    let write_run = |range: Range<usize>, address: i64| unsafe {
        let run = slice::from_raw_parts(from.cast::<T>().add(range.start), range.len());
        let first = base.cast::<T>().wrapping_offset(address as isize);
        match step {
            1 if streams => streaming::store(run.as_ptr().cast(), first.cast(), size_of_val(run)),
            1 if run.len() >= COPIED_RUN => first.copy_from_nonoverlapping(run.as_ptr(), run.len()),
            _ => (run.iter().enumerate())
                .for_each(|(lane, &element)| *first.offset(lane as isize * step) = element),
        }
    };
    match guard {
        None => walk.for_each_run(write_run),
        Some(guard) => walk.for_each_guarded_run(guard, &mut |range, address| {
            address.into_iter().for_each(|address| write_run(range.clone(), address));
        }),
    }
}
