//! Flows, with their boundary conditions.

use ndexpr::Result;
use ndexpr::prelude::*;

use super::{A, Program, Turns, neighbours, squares, unpack};

pub const CAVITY: Program = Program {
    name: "cavity",
    shapes: squares::<3>,
    run: cavity,
    sizes: [(64, 20), (1024, 5), (4096, 5)],
};

/// The lid-driven cavity, with a grid spacing of 1.
fn cavity(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let (dt, nu) = (0.05, 0.1);
    let inner = |a: &A| a.slice(s![1..-1, 1..-1]);
    let d_dx = |a: &A| (a.slice(s![1..-1, 2..]) - a.slice(s![1..-1, ..-2])) * 0.5;
    let d_dy = |a: &A| (a.slice(s![2.., 1..-1]) - a.slice(s![..-2, 1..-1])) * 0.5;
    let state = turns.repeat(unpack(inputs), move |[mut u, mut v, mut p]| {
        let (ux, uy, vx, vy) = (d_dx(&u), d_dy(&u), d_dx(&v), d_dy(&v));
        let b = (&ux + &vy) / dt - &ux * &ux - uy * vx * 2.0 - &vy * &vy;
        for _ in 0..20 {
            p.assign_slice(s![1..-1, 1..-1], (neighbours(&p) - &b) * 0.25)?;
            p.assign_slice(s![.., -1], p.column(-2))?;
            p.assign_slice(s![0, ..], p.row(1))?;
            p.assign_slice(s![.., 0], p.column(1))?;
            p.assign_slice(s![-1, ..], 0.0)?;
            turns.end(&p)?;
        }
        let (old_u, old_v) = (u.clone(), v.clone());
        let advanced = |a: &A, push: A| {
            let carried = inner(&old_u) * (inner(a) - a.slice(s![1..-1, ..-2]))
                + inner(&old_v) * (inner(a) - a.slice(s![..-2, 1..-1]));
            inner(a) + ((neighbours(a) - inner(a) * 4.0) * nu - carried - push) * dt
        };
        u.assign_slice(s![1..-1, 1..-1], advanced(&old_u, d_dx(&p)))?;
        v.assign_slice(s![1..-1, 1..-1], advanced(&old_v, d_dy(&p)))?;
        for (field, lid) in [(&mut u, 1.0), (&mut v, 0.0)] {
            field.row_mut(0).assign(0.0)?;
            field.column_mut(0).assign(0.0)?;
            field.column_mut(-1).assign(0.0)?;
            field.row_mut(-1).assign(lid)?;
        }
        turns.end((&u, &v)).map(|()| [u, v, p])
    })?;
    Ok(state.into())
}

pub const LATTICE_BOLTZMANN: Program = Program {
    name: "lattice_boltzmann",
    shapes: |n| vec![vec![9, n, n], vec![n, n]],
    run: lattice_boltzmann,
    sizes: [(64, 100), (640, 20), (2048, 20)],
};

/// D2Q9, with bounce-back at obstacles.
fn lattice_boltzmann(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    const CX: [i32; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
    const CY: [i32; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
    let [noise, ground] = unpack(inputs);
    let dev = *noise.device();
    let constants = |all: [f64; 9]| A::from_slice(&dev, [9, 1, 1], &all);
    let (cx, cy) = (constants(CX.map(f64::from))?, constants(CY.map(f64::from))?);
    let w = constants([16.0, 4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 1.0, 1.0].map(|own| own / 36.0))?;
    let opposite = Array::from_slice(&dev, [9], &[0, 3, 4, 1, 2, 7, 8, 5, 6])?;
    let is_solid = ground.less(0.05);
    let f = turns.repeat(&w * (noise * 0.1 + 1.0), move |mut f: A| {
        let rho = f.sum_axis(0);
        let (ux, uy) = ((&f * &cx).sum_axis(0) / &rho, (&f * &cy).sum_axis(0) / &rho);
        let cu = (&cx * &ux + &cy * &uy) * 3.0;
        let equilibrium = &rho * &w * (1.0 + &cu + &cu * &cu * 0.5 - (&ux * &ux + &uy * &uy) * 1.5);
        let out = is_solid.select(f.take(0, &opposite), &f - (&f - equilibrium) * 1.2);
        let planes = (0..9).map(|i| out.index_axis(0, i).roll(0, CX[i]).roll(1, CY[i]));
        f = A::stack(0, &Vec::from_iter(planes));
        turns.end(&f).map(|()| f)
    })?;
    Ok(vec![f])
}

pub const SHALLOW_WATER: Program = Program {
    name: "shallow_water",
    shapes: squares::<1>,
    run: shallow_water,
    sizes: [(128, 100), (1280, 20), (4096, 40)],
};

/// The Lax–Friedrichs scheme, between walls.
fn shallow_water(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [noise] = unpack(inputs);
    let mut h = noise * 0.1 + 1.0;
    let (mut hu, mut hv) = (h.zeros_like(), h.zeros_like());
    let advanced = |q: &A, fx: &A, fy: &A| {
        let along_x = fx.slice(s![2.., 1..-1]) - fx.slice(s![..-2, 1..-1]);
        let along_y = fy.slice(s![1..-1, 2..]) - fy.slice(s![1..-1, ..-2]);
        neighbours(q) * 0.25 - (along_x + along_y) * 0.05
    };
    for _ in 0..turns.count {
        let (pressure, shear) = (&h * &h * 4.9, &hu * &hv / &h);
        let new = [
            advanced(&h, &hu, &hv),
            advanced(&hu, &(&hu * &hu / &h + &pressure), &shear),
            advanced(&hv, &shear, &(&hv * &hv / &h + &pressure)),
        ];
        let signs = [(1.0, 1.0), (-1.0, 1.0), (1.0, -1.0)];
        for ((q, new), (across_x, across_y)) in
            [&mut h, &mut hu, &mut hv].into_iter().zip(new).zip(signs)
        {
            q.assign_slice(s![1..-1, 1..-1], new)?;
            q.assign_slice(s![0, ..], q.row(1) * across_x)?;
            q.assign_slice(s![-1, ..], q.row(-2) * across_x)?;
            q.assign_slice(s![.., 0], q.column(1) * across_y)?;
            q.assign_slice(s![.., -1], q.column(-2) * across_y)?;
        }
        turns.end((&h, &hu, &hv))?;
    }
    Ok(vec![h, hu, hv])
}
