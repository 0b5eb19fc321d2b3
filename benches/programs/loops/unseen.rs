//! Programs that were kept out of sight while the planner was designed.

use std::f64::consts::TAU;

use ndexpr::Result;
use ndexpr::prelude::*;

use super::{A, Program, Turns, squares, unpack, vectors};

pub const ALL: [Program; 9] =
    [K_MEANS, VALUE_ITERATION, SEISMIC, THOMAS, DENOISE, NMF, LANCZOS, SHOCK_TUBE, KEPLER];

const K_MEANS: Program = Program {
    name: "k_means",
    shapes: |n| vec![vec![n, 8]],
    run: k_means,
    sizes: [(1024, 50), (1 << 16, 10), (1 << 19, 80)],
};

/// Lloyd's algorithm, with a log of the mean squared distance.
fn k_means(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [points] = unpack(inputs);
    let clusters = Array::<i64>::arange(points.device(), 16);
    let (mut centres, mut log) = (points.slice(s![..16, ..]), Vec::new());
    for _ in 0..turns.count {
        let distances = (points.insert_axis(1) - &centres).powi(2).sum_axis(2);
        let members = distances.argmin_axis(1).insert_axis(1).equal(&clusters).cast::<f64>();
        let counts = members.sum_axis(0).maximum(1.0);
        centres = members.t().dot(&points) / counts.insert_axis(1);
        let inertia = distances.min_axis(1).mean();
        turns.end((&centres, &inertia))?;
        log.push(inertia);
    }
    Ok(vec![centres, A::stack(0, &log)])
}

const VALUE_ITERATION: Program = Program {
    name: "value_iteration",
    shapes: |n| vec![vec![n, 4], vec![n, 4, 3], vec![n, 4, 3]],
    run: value_iteration,
    sizes: [(1024, 100), (1 << 16, 20), (1 << 21, 60)],
};

/// Each state has four actions, and each action leads to one of three states nearby.
fn value_iteration(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [reward, jumps, odds] = unpack(inputs);
    let (dev, n) = (*reward.device(), reward.shape()[0]);
    let states = Array::<i64>::arange(&dev, n).reshape([n, 1, 1]);
    let successors = (states + (jumps * 4096.0).cast::<i64>()) % n as i64;
    let weights = odds + 0.1;
    let chances = &weights / weights.sum_axis(Keep(2));
    let mut value = A::zeros(&dev, [n]);
    for turn in 1..=turns.count {
        let expected = (&chances * value.take(0, &successors)).sum_axis(2);
        let new = (&reward + expected * 0.95).max_axis(1);
        let is_done = turn % 10 == 0 && (&new - &value).abs().max().item()? < 1e-6;
        value = new;
        turns.end(&value)?;
        if is_done {
            break;
        }
    }
    Ok(vec![value])
}

const SEISMIC: Program = Program {
    name: "seismic",
    shapes: squares::<2>,
    run: seismic,
    sizes: [(128, 200), (1280, 15), (4096, 80)],
};

/// Acoustic waves to fourth order, with a sponge, a point source and a line of receivers.
fn seismic(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [rock, noise] = unpack(inputs);
    let (dev, n) = (*rock.device(), rock.shape()[0]);
    let courant = (rock * 0.2 + 0.3).powi(2);
    let taper = (A::linspace(&dev, -1.0, 1.0, n).powi(8) * -0.02).exp();
    let sponge = taper.outer(&taper);
    let mut u = noise - 0.5;
    let (mut previous, mut traces) = (u.clone(), A::zeros(&dev, [turns.count, n / 4]));
    for turn in 0..turns.count {
        let near = u.slice(s![1..-3, 2..-2])
            + u.slice(s![3..-1, 2..-2])
            + u.slice(s![2..-2, 1..-3])
            + u.slice(s![2..-2, 3..-1]);
        let far = u.slice(s![..-4, 2..-2])
            + u.slice(s![4.., 2..-2])
            + u.slice(s![2..-2, ..-4])
            + u.slice(s![2..-2, 4..]);
        let mut laplacian = u.zeros_like();
        laplacian.assign_slice(
            s![2..-2, 2..-2],
            near * (4.0 / 3.0) - far / 12.0 - u.slice(s![2..-2, 2..-2]) * 5.0,
        )?;
        let mut next = &u * 2.0 - &previous + &courant * laplacian;
        let phase = ((turn as f64 - 15.0) * 0.2).powi(2);
        let ricker = (1.0 - 2.0 * phase) * (-phase).exp();
        next.slice_mut(s![8, n / 2]).update(|old| old + ricker)?;
        (previous, u) = (u * &sponge, next * &sponge);
        traces.row_mut(turn).assign(u.slice(s![4, ..;4]))?;
        turns.end((&u, &previous, &traces))?;
    }
    Ok(vec![u, traces])
}

const THOMAS: Program = Program {
    name: "thomas",
    shapes: |n| vec![vec![32, n, n]],
    run: thomas,
    sizes: [(32, 10), (256, 6), (768, 40)],
};

/// Implicit vertical mixing, which is a tridiagonal solve in each column of a grid.
fn thomas(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [mut t] = unpack(inputs);
    let (levels, level) = (t.shape()[0], |a: &A, k: usize| a.index_axis(0, k));
    for _ in 0..turns.count {
        let gradient = t.slice(s![1.., .., ..]) - t.slice(s![..-1, .., ..]);
        let mixing = (gradient.abs() * 0.5 + 0.05).pad([(1, 1), (0, 0), (0, 0)], 0.0);
        let (lower, upper) = (-mixing.slice(s![..-1, .., ..]), -mixing.slice(s![1.., .., ..]));
        let diagonal = 1.0 - &lower - &upper;
        let (mut c, mut d) = (t.zeros_like(), t.zeros_like());
        c.index_axis_mut(0, 0).assign(level(&upper, 0) / level(&diagonal, 0))?;
        d.index_axis_mut(0, 0).assign(level(&t, 0) / level(&diagonal, 0))?;
        for k in 1..levels {
            let pivot = level(&diagonal, k) - level(&lower, k) * level(&c, k - 1);
            let rest = level(&t, k) - level(&lower, k) * level(&d, k - 1);
            c.index_axis_mut(0, k).assign(level(&upper, k) / &pivot)?;
            d.index_axis_mut(0, k).assign(rest / pivot)?;
        }
        t.index_axis_mut(0, -1).assign(level(&d, levels - 1))?;
        for k in (0..levels - 1).rev() {
            let solved = level(&d, k) - level(&c, k) * level(&t, k + 1);
            t.index_axis_mut(0, k).assign(solved)?;
        }
        turns.end(&t)?;
    }
    Ok(vec![t])
}

const DENOISE: Program = Program {
    name: "denoise",
    shapes: squares::<1>,
    run: denoise,
    sizes: [(128, 100), (1024, 10), (4096, 50)],
};

/// Total variation, by the primal-dual method of Chambolle and Pock.
fn denoise(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [image] = unpack(inputs);
    let (n, step, fidelity) = (image.shape()[0], 0.35, 8.0);
    let gradient = |u: &A| {
        let below = A::concatenate(0, &[u.slice(s![1.., ..]), u.slice(s![-1.., ..])]);
        let right = A::concatenate(1, &[u.slice(s![.., 1..]), u.slice(s![.., -1..])]);
        A::stack(0, &[below - u, right - u])
    };
    let (mut u, mut ahead) = (image.clone(), image.clone());
    let mut p = A::zeros(image.device(), [2, n, n]);
    for _ in 0..turns.count {
        p += gradient(&ahead) * step;
        p /= p.norm_l2_axis(0).maximum(1.0);
        // The last row of `py` and the last column of `px` stay 0.
        let (py, px) = (p.index_axis(0, 0), p.index_axis(0, 1));
        let divergence = &py - py.roll(0, 1) + &px - px.roll(1, 1);
        let new = (&u + (divergence + &image * fidelity) * step) / (1.0 + step * fidelity);
        ahead = &new * 2.0 - u;
        u = new;
        turns.end((&u, &ahead, &p))?;
    }
    Ok(vec![u, p])
}

const NMF: Program = Program {
    name: "nmf",
    shapes: |n| vec![vec![n, n], vec![n, 12], vec![12, n]],
    run: nmf,
    sizes: [(128, 100), (2048, 25), (6144, 60)],
};

/// Non-negative matrix factorisation, by multiplicative updates.
fn nmf(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [v, mut w, mut h] = unpack(inputs);
    for _ in 0..turns.count {
        h *= w.t().dot(&v) / (w.t().dot(&w).dot(&h) + 1e-9);
        w *= v.dot(h.t()) / (w.dot(h.dot(h.t())) + 1e-9);
        let scale = w.max_axis(0);
        w /= &scale;
        h *= scale.insert_axis(1);
        turns.end((&w, &h))?;
    }
    Ok(vec![w, h])
}

const LANCZOS: Program = Program {
    name: "lanczos",
    shapes: vectors::<2>,
    run: lanczos,
    sizes: [(2048, 48), (1 << 18, 24), (3 << 19, 48)],
};

/// A disordered ring of sites, with full reorthogonalisation.
fn lanczos(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [potential, noise] = unpack(inputs);
    let (dev, start) = (*noise.device(), noise - 0.5);
    let mut basis = A::zeros(&dev, [turns.count + 1, start.len()]);
    let (mut alpha, mut beta) = (A::zeros(&dev, [turns.count]), A::zeros(&dev, [turns.count]));
    basis.row_mut(0).assign(&start / start.norm_l2())?;
    for k in 0..turns.count {
        let q = basis.row(k);
        let mut w = &potential * &q - q.roll(0, 1) - q.roll(0, -1);
        alpha.assign_slice(s![k], q.dot(&w))?;
        w -= alpha.slice(s![k]) * q;
        if k > 0 {
            w -= beta.slice(s![k - 1]) * basis.row(k - 1);
        }
        w -= basis.slice(s![..=k, ..]).t().dot(basis.slice(s![..=k, ..]).dot(&w));
        beta.assign_slice(s![k], w.norm_l2())?;
        basis.row_mut(k + 1).assign(w / beta.slice(s![k]))?;
        turns.end((&basis, &alpha, &beta))?;
    }
    Ok(vec![alpha, beta])
}

const SHOCK_TUBE: Program = Program {
    name: "shock_tube",
    shapes: vectors::<1>,
    run: shock_tube,
    sizes: [(2048, 100), (1 << 18, 15), (1 << 22, 50)],
};

/// The Euler equations, with minmod slopes, Rusanov fluxes and a time step that adapts.
fn shock_tube(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [noise] = unpack(inputs);
    let is_left = A::linspace(noise.device(), 0.0, 1.0, noise.len()).less(0.5);
    let density = is_left.select(1.0, 0.125) * (&noise * 0.1 + 1.0);
    let mut q = A::stack(1, &[density, noise.zeros_like(), is_left.select(2.5, 0.25)]);
    let flux_and_speed = |q: &A| {
        let (rho, momentum, energy) = (q.column(0), q.column(1), q.column(2));
        let u = &momentum / &rho;
        let p = (&energy - &momentum * &u * 0.5) * 0.4;
        let flux = A::stack(1, &[&momentum, &(&momentum * &u + &p), &((energy + &p) * &u)]);
        (flux, u.abs() + (p * 1.4 / rho).sqrt())
    };
    let diff = |a: &A| a.slice(s![1.., ..]) - a.slice(s![..-1, ..]);
    for _ in 0..turns.count {
        let (first, last) = (q.slice(s![..1, ..]), q.slice(s![-1.., ..]));
        let framed = A::concatenate(0, &[&first, &first, &q, &last, &last]);
        let jumps = diff(&framed);
        let (a, b) = (jumps.slice(s![..-1, ..]), jumps.slice(s![1.., ..]));
        let slope = (&a * &b).greater(0.0).select(a.abs().less(b.abs()).select(&a, &b), 0.0);
        let left = framed.slice(s![1..-2, ..]) + slope.slice(s![..-1, ..]) * 0.5;
        let right = framed.slice(s![2..-1, ..]) - slope.slice(s![1.., ..]) * 0.5;
        let (left_flux, left_speed) = flux_and_speed(&left);
        let (right_flux, right_speed) = flux_and_speed(&right);
        let speed = left_speed.maximum(right_speed);
        let flux = (left_flux + right_flux - speed.insert_axis(1) * (right - left)) * 0.5;
        q -= diff(&flux) * (0.4 / speed.max());
        turns.end(&q)?;
    }
    Ok(vec![q])
}

const KEPLER: Program = Program {
    name: "kepler",
    shapes: vectors::<3>,
    run: kepler,
    sizes: [(4096, 20), (1 << 18, 10), (1 << 23, 25)],
};

/// The mean sunlight on many orbits. Newton's method runs until all of them have converged.
fn kepler(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [shape, size, phase] = unpack(inputs);
    let (e, axis) = (shape * 0.7, size + 1.0);
    let motion = axis.powf(-1.5) * 0.3;
    let (mut mean, mut light) = (phase * TAU, e.zeros_like());
    for _ in 0..turns.count {
        mean = (mean + &motion) % TAU;
        let mut anomaly = &mean + &e * mean.sin();
        for _ in 0..20 {
            let error = &anomaly - &e * anomaly.sin() - &mean;
            let is_active = error.abs().greater(1e-10);
            anomaly = is_active.select(&anomaly - error / (1.0 - &e * anomaly.cos()), &anomaly);
            turns.end((&anomaly, &is_active))?;
            if !is_active.any().item()? {
                break;
            }
        }
        light += (&axis * (1.0 - &e * anomaly.cos())).powi(-2);
        turns.end((&mean, &light))?;
    }
    Ok(vec![light / turns.count as f64])
}
