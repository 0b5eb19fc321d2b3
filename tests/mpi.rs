//! The collectives, on as many ranks as `mpirun` starts. MPI starts once in a process, so the cases
//! share one test.

use std::fmt::Debug;

use mpi::traits::{Communicator, Destination, Source};
use ndexpr::half::f16;
use ndexpr::mpi::{Ends, Max, Min, Product, Ranks, Sum};
use ndexpr::num_complex::Complex64;
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Result};

#[test]
fn collectives() -> Result<()> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    let world = universe.world();
    let ranks = Ranks::new(&world)?;
    let dev = &ranks.device()?;
    assert_eq!((ranks.rank(), ranks.count()), (world.rank() as usize, world.size() as usize));

    // The program's own message waits through all of ours, and is taken for none of them.
    mpi::request::scope(|scope| {
        let next = world.process_at_rank((world.rank() + 1) % world.size());
        let sending = mpi::request::WaitGuard::from(next.immediate_send(scope, &77_u8));
        let cases = [reductions, gathers_and_broadcasts, exchanges, differences, failures];
        let outcome = cases.into_iter().try_for_each(|case| case(&ranks, dev));
        assert_eq!(world.any_process().receive::<u8>().0, 77);
        drop(sending);
        outcome
    })?;

    let color = mpi::topology::Color::with_value(world.rank() % 2);
    let alike = Ranks::new(&world.split_by_color(color).unwrap())?;
    let members = alike.all_gather(&Array::scalar(dev, world.rank()))?;
    assert!(members.to_vec()?.into_iter().eq((world.rank() % 2..world.size()).step_by(2)));
    if std::env::var_os("NDEXPR_TEST_HUGE").is_some() {
        past_31_bits(&ranks, dev)?;
    }
    // `ranks` and `alike` outlive MPI.
    drop(universe);
    Ok(())
}

fn reductions(ranks: &Ranks, dev: &Device) -> Result<()> {
    let (rank, count) = (ranks.rank() as i64, ranks.count() as i64);
    // The longer ones are reduced in shares, which are uneven.
    for shape in [&[][..], &[0, 3], &[2, 3], &[100_003], &[7, 5000]] {
        let indices = Array::<i64>::arange(dev, shape.iter().product()).reshape(shape);
        let x = &indices * (rank + 1);
        let results =
            [ranks.all_reduce(&x, Sum)?, ranks.all_reduce(&x, Min)?, ranks.all_reduce(&x, Max)?];
        for (result, factor) in results.into_iter().zip([count * (count + 1) / 2, 1, count]) {
            assert_eq!(
                (result.device(), result.to_ndarray()?),
                (dev, indices.to_ndarray()? * factor)
            );
        }
    }
    let is_last = rank + 1 == count;
    let spoilt = Array::<f32>::scalar(dev, if is_last { f64::NAN } else { 1.0 });
    assert!(
        ranks.all_reduce(&spoilt, Max)?.item()?.is_nan()
            && ranks.all_reduce(&spoilt, Min)?.item()?.is_nan()
    );
    assert_eq!(
        ranks.all_reduce(&Array::scalar(dev, Complex64::I), Product)?.item()?,
        Complex64::I.powi(count as i32)
    );
    assert!(ranks.all_reduce(&Array::scalar(dev, is_last), Max)?.item()?);
    let half = Array::<f16>::scalar(dev, if rank == 0 { 2048.0 } else { 1.0 });
    assert_eq!(ranks.all_reduce(&half, Sum)?.item()?, f16::from_f32(2047.0 + count as f32));

    for len in [100, 100_000] {
        let sums = ranks.all_reduce(&Array::<f32>::normal(dev, [len], rank as u64), Sum)?;
        assert!(ranks.all_gather(&sums)?.equal(sums).all().item()?);
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, ndexpr::Plain)]
#[repr(C)]
struct Tagged {
    rank: u8,
    weight: f64,
}

fn gathers_and_broadcasts(ranks: &Ranks, dev: &Device) -> Result<()> {
    let own = |rank: usize| Array::<i32>::arange(dev, 600_000).reshape([2, 300_000]) + rank as i32;
    let all = Array::stack(0, &Vec::from_iter((0..ranks.count()).map(own)));
    assert!(ranks.all_gather(&own(ranks.rank()))?.to_ndarray()? == all.to_ndarray()?);
    assert_eq!(ranks.all_gather(&Array::<u8>::zeros(dev, [0]))?.shape(), [ranks.count(), 0]);

    let tagged = |rank: usize| Tagged { rank: rank as u8, weight: 0.5 };
    let gathered = ranks.all_gather(&Array::from_slice(dev, [], &[tagged(ranks.rank())])?)?;
    assert!(gathered.to_vec()?.into_iter().eq((0..ranks.count()).map(tagged)));

    for root in 0..ranks.count() {
        let (copy, stats) = dev.measure(|| ranks.broadcast(root, &own(ranks.rank())));
        assert_eq!(stats.launches, u64::from(root == ranks.rank()));
        assert!(copy?.to_ndarray()? == own(root).to_ndarray()?);
    }
    Ok(())
}

fn exchanges(ranks: &Ranks, dev: &Device) -> Result<()> {
    let (rank, count) = (ranks.rank(), ranks.count());
    // One is too long to be sent before it is received.
    let (backward, forward) =
        (|rank| vec![rank as u32; 2], |rank| vec![100 + rank as u32; 300_000]);
    for ends in [Ends::Open, Ends::Periodic] {
        let [to_previous, to_next] = [backward(rank), forward(rank)]
            .map(|data| Array::from_vec(dev, [data.len()], data).unwrap());
        let got = ranks.exchange(&to_previous, &to_next, ends)?;
        let wraps = ends == Ends::Periodic;
        let previous = (rank > 0 || wraps).then(|| forward((rank + count - 1) % count));
        let next = (rank + 1 < count || wraps).then(|| backward((rank + 1) % count));
        assert!(
            [got.previous, got.next].map(|got| got.map(|got| got.to_vec().unwrap()))
                == [previous, next]
        );
    }
    Ok(())
}

#[track_caller]
fn assert_fails(outcome: Result<impl Debug>, kind: ErrorKind, part: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(part), "{error}");
}

fn differences(ranks: &Ranks, dev: &Device) -> Result<()> {
    let (last, x) = (ranks.count() - 1, Array::<f32>::ones(dev, [2, 3]));
    assert_fails(ranks.broadcast(last + 1, &x), ErrorKind::OutOfRange, "there is no rank");
    if last == 0 {
        return Ok(());
    }
    let (is_odd, kind) = (ranks.rank() == last, ErrorKind::RankMismatch);
    let turned = if is_odd { x.t() } else { x.clone() };
    let message = format!(
        "rank 0 is in all_gather of f32[2, 3], but rank {last} is in all_gather of f32[3, 2]"
    );
    assert_fails(ranks.all_gather(&turned), kind, &message);
    assert_fails(ranks.all_reduce(&turned, Sum), kind, "f32[3, 2]");
    assert_fails(ranks.broadcast(0, &turned), kind, "f32[3, 2]");
    assert_fails(ranks.exchange(&x, &turned, Ends::Open), kind, "f32[2, 3] f32[3, 2]");
    assert_fails(ranks.broadcast(ranks.rank(), &x), kind, "from rank 1");
    assert_fails(
        ranks.exchange(&x, &x, if is_odd { Ends::Periodic } else { Ends::Open }),
        kind,
        "Periodic",
    );
    if is_odd {
        assert_fails(ranks.all_reduce(&x.cast::<i32>(), Sum), kind, "i32[2, 3]");
        assert_fails(ranks.all_reduce(&x, Max), kind, "by Max");
        assert_fails(ranks.all_gather(&x), kind, "all_gather");
    } else {
        for part in ["i32[2, 3]", "by Max", "all_gather"] {
            assert_fails(ranks.all_reduce(&x, Sum), kind, part);
        }
    }
    Ok(())
}

fn failures(ranks: &Ranks, dev: &Device) -> Result<()> {
    let (last, x) = (ranks.count() - 1, Array::<f32>::ones(dev, [100_000]).eval()?);
    let is_odd = ranks.rank() == last;
    let mistaken = &x + Array::ones(dev, [if is_odd { 2 } else { 1 }]);
    let stray = x.take(0, Array::<i32>::full(dev, x.shape(), if is_odd { 100_000 } else { 0 }));
    for (bad, kind, cause) in
        [(mistaken, ErrorKind::Shape, "add: "), (stray, ErrorKind::OutOfRange, "take: ")]
    {
        let part = if is_odd { cause.into() } else { format!("rank {last} failed: {cause}") };
        assert_fails(ranks.all_reduce(&bad, Sum), kind, &part);
        assert_fails(ranks.all_gather(&bad), kind, &part);
        assert_fails(ranks.broadcast(last, &bad), kind, &part);
        assert_fails(ranks.exchange(&x, &bad, Ends::Open), kind, &part);
        assert_fails(ranks.agree(bad.eval()), kind, &part);
    }
    let own_way = if ranks.rank() == 0 { x.row(0) } else { x.index_axis(0, 100_000) };
    assert_fails(ranks.all_gather(&own_way), ErrorKind::Shape, "row: ");
    // These fail only once their messages have been sent.
    if is_odd {
        dev.set_memory_limit(0);
    }
    assert_fails(ranks.all_reduce(&x, Sum), ErrorKind::OutOfMemory, "the limit is 0");
    assert_fails(ranks.all_gather(&x), ErrorKind::OutOfMemory, "the limit is 0");
    assert_fails(ranks.exchange(&x, &x, Ends::Periodic), ErrorKind::OutOfMemory, "the limit is 0");
    dev.set_memory_limit(usize::MAX);
    assert_eq!(ranks.all_reduce(&x, Sum)?.to_vec()?, vec![ranks.count() as f32; 100_000]);
    Ok(())
}

fn past_31_bits(ranks: &Ranks, dev: &Device) -> Result<()> {
    let indices = Array::<u32>::arange(dev, (1 << 29) + 1001);
    let copy = ranks.broadcast(0, &(&indices + ranks.rank() as u32))?;
    assert!(copy.equal(indices).all().item()?);
    Ok(())
}
