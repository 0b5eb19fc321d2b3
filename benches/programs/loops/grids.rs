//! Stencils.

use ndexpr::Result;
use ndexpr::prelude::*;

use super::{A, Program, Turns, cubes, neighbours, squares, unpack};

pub const JACOBI: Program = Program {
    name: "jacobi",
    shapes: squares::<3>,
    run: jacobi,
    sizes: [(128, 400), (2048, 20), (8192, 40)],
};

fn jacobi(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [u, next, f] = unpack(inputs);
    let [u, _] = turns.repeat([u, next], move |[u, mut next]| {
        next.assign_slice(
            s![1..-1, 1..-1],
            (neighbours(&u) + f.slice(s![1..-1, 1..-1]) * 1e-3) * 0.25,
        )?;
        turns.end(&next).map(|()| [next, u])
    })?;
    Ok(vec![u])
}

pub const HEAT: Program = Program {
    name: "heat",
    shapes: cubes::<1>,
    run: heat,
    sizes: [(32, 200), (160, 20), (384, 20)],
};

fn heat(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [u] = unpack(inputs);
    let u = turns.repeat(u, move |mut u: A| {
        let around = u.slice(s![..-2, 1..-1, 1..-1])
            + u.slice(s![2.., 1..-1, 1..-1])
            + u.slice(s![1..-1, ..-2, 1..-1])
            + u.slice(s![1..-1, 2.., 1..-1])
            + u.slice(s![1..-1, 1..-1, ..-2])
            + u.slice(s![1..-1, 1..-1, 2..]);
        u.slice_mut(s![1..-1, 1..-1, 1..-1]).update(|old| &old + (around - &old * 6.0) * 0.1)?;
        turns.end(&u).map(|()| u)
    })?;
    Ok(vec![u])
}

pub const MULTIGRID: Program = Program {
    name: "multigrid",
    shapes: squares::<1>,
    run: multigrid,
    sizes: [(129, 10), (2049, 3), (8193, 3)],
};

fn multigrid(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [f] = unpack(inputs);
    let u = turns.repeat(f.zeros_like(), move |u| {
        let u = v_cycle(u, &f, 1.0 / (f.shape()[0] - 1) as f64)?;
        turns.end(&u).map(|()| u)
    })?;
    Ok(vec![u])
}

fn v_cycle(mut u: A, f: &A, h: f64) -> Result<A> {
    let (dev, n) = (*f.device(), f.shape()[0]);
    smooth(&mut u, f, h)?;
    if n > 3 {
        let mut r = u.zeros_like();
        let laplacian = (neighbours(&u) - u.slice(s![1..-1, 1..-1]) * 4.0) / (h * h);
        r.assign_slice(s![1..-1, 1..-1], f.slice(s![1..-1, 1..-1]) + laplacian)?;
        let mut coarse = A::zeros(&dev, [n / 2 + 1; 2]);
        let around = r.slice(s![1..-3;2, 2..-2;2])
            + r.slice(s![3..-1;2, 2..-2;2])
            + r.slice(s![2..-2;2, 1..-3;2])
            + r.slice(s![2..-2;2, 3..-1;2]);
        coarse
            .assign_slice(s![1..-1, 1..-1], r.slice(s![2..-2;2, 2..-2;2]) * 0.5 + around * 0.125)?;
        let e = v_cycle(coarse.zeros_like(), &coarse, 2.0 * h)?;
        let mut fine = u.zeros_like();
        fine.assign_slice(s![..;2, ..;2], &e)?;
        fine.assign_slice(s![1..;2, ..;2], (e.slice(s![..-1, ..]) + e.slice(s![1.., ..])) * 0.5)?;
        fine.assign_slice(
            s![.., 1..;2],
            (fine.slice(s![.., ..-2;2]) + fine.slice(s![.., 2..;2])) * 0.5,
        )?;
        u += fine;
    }
    smooth(&mut u, f, h)?;
    Ok(u)
}

fn smooth(u: &mut A, f: &A, h: f64) -> Result<()> {
    for _ in 0..2 {
        let mean = (neighbours(u) + f.slice(s![1..-1, 1..-1]) * (h * h)) * 0.25;
        u.slice_mut(s![1..-1, 1..-1]).update(|old| old * 0.2 + mean * 0.8)?;
    }
    Ok(())
}

pub const FDTD: Program = Program {
    name: "fdtd",
    shapes: cubes::<6>,
    run: fdtd,
    sizes: [(32, 100), (112, 10), (320, 20)],
};

fn fdtd(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [mut ex, mut ey, mut ez, mut hx, mut hy, mut hz] = unpack(inputs);
    for _ in 0..turns.count {
        let curl = (ez.slice(s![.., 1.., ..-1]) - ez.slice(s![.., ..-1, ..-1]))
            - (ey.slice(s![.., ..-1, 1..]) - ey.slice(s![.., ..-1, ..-1]));
        hx.slice_mut(s![.., ..-1, ..-1]).update(|old| old - curl * 0.5)?;
        let curl = (ex.slice(s![..-1, .., 1..]) - ex.slice(s![..-1, .., ..-1]))
            - (ez.slice(s![1.., .., ..-1]) - ez.slice(s![..-1, .., ..-1]));
        hy.slice_mut(s![..-1, .., ..-1]).update(|old| old - curl * 0.5)?;
        let curl = (ey.slice(s![1.., ..-1, ..]) - ey.slice(s![..-1, ..-1, ..]))
            - (ex.slice(s![..-1, 1.., ..]) - ex.slice(s![..-1, ..-1, ..]));
        hz.slice_mut(s![..-1, ..-1, ..]).update(|old| old - curl * 0.5)?;

        let curl = (hz.slice(s![.., 1.., 1..]) - hz.slice(s![.., ..-1, 1..]))
            - (hy.slice(s![.., 1.., 1..]) - hy.slice(s![.., 1.., ..-1]));
        ex.slice_mut(s![.., 1.., 1..]).update(|old| old + curl * 0.5)?;
        let curl = (hx.slice(s![1.., .., 1..]) - hx.slice(s![1.., .., ..-1]))
            - (hz.slice(s![1.., .., 1..]) - hz.slice(s![..-1, .., 1..]));
        ey.slice_mut(s![1.., .., 1..]).update(|old| old + curl * 0.5)?;
        let curl = (hy.slice(s![1.., 1.., ..]) - hy.slice(s![..-1, 1.., ..]))
            - (hx.slice(s![1.., 1.., ..]) - hx.slice(s![1.., ..-1, ..]));
        ez.slice_mut(s![1.., 1.., ..]).update(|old| old + curl * 0.5)?;
        turns.end([&ex, &ey, &ez, &hx, &hy, &hz])?;
    }
    Ok(vec![ex, ey, ez, hx, hy, hz])
}

pub const GRAY_SCOTT: Program = Program {
    name: "gray_scott",
    shapes: squares::<2>,
    run: gray_scott,
    sizes: [(128, 200), (1536, 20), (6144, 40)],
};

fn gray_scott(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [mut u, mut v] = unpack(inputs);
    let laplacian = |a: &A| a.roll(0, 1) + a.roll(0, -1) + a.roll(1, 1) + a.roll(1, -1) - a * 4.0;
    for _ in 0..turns.count {
        let reaction = &u * &v * &v;
        u += laplacian(&u) * 0.16 - &reaction + (1.0 - &u) * 0.035;
        v += laplacian(&v) * 0.08 + &reaction - &v * 0.1;
        turns.end((&u, &v))?;
    }
    Ok(vec![u, v])
}
