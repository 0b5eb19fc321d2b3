//! Solvers and factorisations.

use ndexpr::Result;
use ndexpr::prelude::*;

use super::{A, Form, Program, Turns, neighbours, squares, unpack};

pub const CG: Program = Program {
    name: "cg",
    shapes: squares::<1>,
    run: cg,
    sizes: [(128, 100), (1536, 20), (4096, 50)],
};

fn cg(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [r] = unpack(inputs);
    let (x, p, rr) = (r.zeros_like(), r.clone(), (&r * &r).sum());
    let [x, ..] = turns.repeat([x, r, p, rr], move |[mut x, mut r, mut p, mut rr]| {
        let ap = &p * 4.0 - neighbours(&p.pad([(1, 1); 2], 0.0));
        let alpha = &rr / (&p * &ap).sum();
        x += &alpha * &p;
        r -= alpha * ap;
        let next = (&r * &r).sum();
        p = &r + &next / &rr * &p;
        rr = next;
        turns.end((&x, &r, &p, &rr)).map(|()| [x, r, p, rr])
    })?;
    Ok(vec![x])
}

pub const BICGSTAB: Program = Program {
    name: "bicgstab",
    shapes: squares::<1>,
    run: bicgstab,
    sizes: [(128, 25), (1536, 10), (4096, 25)],
};

/// Convection and diffusion.
fn bicgstab(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [b] = unpack(inputs);
    let apply = |u: &A| {
        let framed = u.pad([(1, 1); 2], 0.0);
        u * 4.7 - neighbours(&framed) - framed.slice(s![1..-1, ..-2]) * 0.5
    };
    let (mut x, mut r, mut p, mut rho) = (b.zeros_like(), b.clone(), b.clone(), (&b * &b).sum());
    for _ in 0..turns.count {
        let v = apply(&p);
        let alpha = &rho / (&b * &v).sum();
        let s = &r - &alpha * &v;
        let t = apply(&s);
        let omega = (&t * &s).sum() / (&t * &t).sum();
        x += &alpha * &p + &omega * &s;
        r = s - &omega * t;
        let next = (&b * &r).sum();
        p = &r + &next / &rho * (alpha / &omega) * (p - omega * v);
        rho = next;
        turns.end((&x, &r, &p, &rho))?;
    }
    Ok(vec![x])
}

pub const CHOLESKY: Program = Program {
    name: "cholesky",
    shapes: squares::<1>,
    run: cholesky,
    sizes: [(128, 128), (1024, 1024), (4096, 4096)],
};

fn cholesky(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [noise] = unpack(inputs);
    let n = noise.shape()[0];
    let mut a = &noise + noise.t() + A::eye(noise.device(), n) * n as f64;
    if turns.form == Form::Recorded {
        let start = (a, Array::scalar(noise.device(), 0));
        return Ok(vec![turns.repeat(start, masked_cholesky_turn)?.0.tril(0)]);
    }
    for k in 0..turns.count {
        a.slice_mut(s![k, k]).update(|old| old.sqrt())?;
        let pivot = a.slice(s![k, k]);
        a.slice_mut(s![k + 1.., k]).update(|old| old / pivot)?;
        let column = a.slice(s![k + 1.., k]);
        a.slice_mut(s![k + 1.., k + 1..]).update(|old| old - column.outer(&column))?;
        turns.end(&a)?;
    }
    Ok(vec![a.tril(0)])
}

/// A recording has one set of shapes, so it masks the whole matrix, as the compiled peers do.
fn masked_cholesky_turn((a, k): (A, Array<i64>)) -> Result<(A, Array<i64>)> {
    let n = a.shape()[0];
    let (index, k) = (Array::arange(a.device(), n), k % n as i64);
    let column = a.index_axis_at(1, &k);
    let column = index.less(&k).select(0.0, &column / column.index_axis_at(0, &k).sqrt());
    let rest = a - column.outer(index.greater(&k).select(&column, 0.0));
    Ok((index.equal(&k).select(column.insert_axis(1), rest), k + 1))
}

pub const LU: Program = Program {
    name: "lu",
    shapes: squares::<1>,
    run: lu,
    sizes: [(128, 127), (1024, 1023), (4096, 4095)],
};

/// With partial pivoting. The host reads each pivot's index.
fn lu(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [mut a] = unpack(inputs);
    for k in 0..turns.count {
        let pivot = k + a.slice(s![k.., k]).abs().argmax().item()? as usize;
        let (own, other) = (a.row(k), a.row(pivot));
        a.row_mut(k).assign(other)?;
        a.row_mut(pivot).assign(own)?;
        let factors = a.slice(s![k + 1.., k]) / a.slice(s![k, k]);
        a.assign_slice(s![k + 1.., k], &factors)?;
        let row = a.slice(s![k, k + 1..]);
        a.slice_mut(s![k + 1.., k + 1..]).update(|old| old - factors.outer(row))?;
        turns.end(&a)?;
    }
    Ok(vec![a])
}

pub const SINKHORN: Program = Program {
    name: "sinkhorn",
    shapes: squares::<1>,
    run: sinkhorn,
    sizes: [(256, 50), (1536, 10), (8192, 20)],
};

/// In the log domain.
fn sinkhorn(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [cost] = unpack(inputs);
    let (n, epsilon) = (cost.shape()[0], 0.05);
    let soft_minimum = |m: A, axis: i32| {
        let least = m.min_axis(Keep(axis));
        &least - ((&least - m) / epsilon).exp().mean_axis(Keep(axis)).ln() * epsilon
    };
    let (mut f, mut g) = (A::zeros(cost.device(), [n, 1]), A::zeros(cost.device(), [1, n]));
    for _ in 0..turns.count {
        f = soft_minimum(&cost - &g, 1);
        g = soft_minimum(&cost - &f, 0);
        turns.end((&f, &g))?;
    }
    Ok(vec![f, g])
}

pub const FLOYD_WARSHALL: Program = Program {
    name: "floyd_warshall",
    shapes: squares::<1>,
    run: floyd_warshall,
    sizes: [(128, 128), (2048, 64), (8192, 128)],
};

/// The first turns of it, at the large sizes.
fn floyd_warshall(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [mut distance] = unpack(inputs);
    for k in 0..turns.count {
        distance = distance.minimum(distance.slice(s![.., k..=k]) + distance.slice(s![k..=k, ..]));
        turns.end(&distance)?;
    }
    Ok(vec![distance])
}
