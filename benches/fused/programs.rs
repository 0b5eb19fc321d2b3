//! The rows that have work before and after their reductions.

use ndexpr::prelude::*;
use rayon::prelude::*;

use crate::data::{CHUNK, FIRST, SECOND, sum_of_pairs, upload};
use crate::reductions::column_sums;
use crate::support::assert_close;
use crate::table::Table;

const ROWS: [usize; 2] = [32768, 4096];

fn for_each_row(
    out: &mut [f32],
    input: &[f32],
    length: usize,
    work: impl Fn(&mut [f32], &[f32]) + Sync,
) {
    out.par_chunks_mut(length).zip(input.par_chunks(length)).for_each(|(out, row)| work(out, row));
}

pub fn softmax(table: &mut Table) -> ndexpr::Result<()> {
    let (host, x) = upload(&table.dev, &ROWS, &FIRST)?;
    let ours = || {
        let weights = (&x - x.max_axis(Keep(1))).exp();
        &weights / weights.sum_axis(Keep(1))
    };
    let of_row = |out: &mut [f32], row: &[f32]| {
        let (greatest, mut total) = (row.iter().copied().fold(f32::MIN, f32::max), 0.0);
        for (out, x) in out.iter_mut().zip(row) {
            *out = (x - greatest).exp();
            total += *out;
        }
        out.iter_mut().for_each(|weight| *weight /= total);
    };
    table.checked_row("softmax", 2 * host.len(), 1e-8, ours, |out| {
        for_each_row(out, host, ROWS[1], of_row)
    })
}

pub fn layer_norm(table: &mut Table) -> ndexpr::Result<()> {
    let (dev, length) = (&table.dev, ROWS[1]);
    let (host, x) = upload(dev, &ROWS, &FIRST)?;
    let ((host_gain, gain), (host_bias, bias)) =
        (upload(dev, &[length], &SECOND)?, upload(dev, &[length], &SECOND[length..])?);
    let ours = || {
        let centred = &x - x.mean_axis(Keep(1));
        &centred / (centred.powi(2).mean_axis(Keep(1)) + 1e-5).sqrt() * &gain + &bias
    };
    let of_row = |out: &mut [f32], row: &[f32]| {
        let mean = sum_of_pairs(row, row, |x, _| x) / length as f32;
        let spread =
            (sum_of_pairs(row, row, |x, _| (x - mean).powi(2)) / length as f32 + 1e-5).sqrt();
        for (out, ((x, gain), bias)) in out.iter_mut().zip(row.iter().zip(host_gain).zip(host_bias))
        {
            *out = (x - mean) / spread * gain + bias;
        }
    };
    table.checked_row("layer_norm", 2 * host.len(), 1e-5, ours, |out| {
        for_each_row(out, host, length, of_row)
    })
}

pub fn standardise(table: &mut Table) -> ndexpr::Result<()> {
    let (rows, columns) = (1 << 20, 256);
    let (host, x) = upload(&table.dev, &[rows, columns], &FIRST)?;
    let by_hand = |out: &mut [f32]| {
        let means = column_sums(host, columns, |x, _, _| x / rows as f32);
        let variances =
            column_sums(host, columns, |x, _, column| (x - means[column]).powi(2) / rows as f32);
        let spreads = Vec::from_iter(variances.into_iter().map(f32::sqrt));
        for_each_row(out, host, columns, |out, row| {
            for (out, ((x, mean), spread)) in
                out.iter_mut().zip(row.iter().zip(&means).zip(&spreads))
            {
                *out = (x - mean) / spread;
            }
        });
    };
    table.checked_row(
        "standardise",
        3 * host.len(),
        1e-4,
        || (&x - x.mean_axis(0)) / x.std_axis(0, 0),
        by_hand,
    )
}

pub fn cg_step(table: &mut Table) -> ndexpr::Result<()> {
    const LEN: usize = 1 << 26;
    const OLD: f32 = LEN as f32 / 3.0;
    let dev = table.dev;
    // `ap` must lie along `p`, or the step would divide by a sum that has cancelled.
    let host_ap: Vec<_> =
        FIRST[..LEN].par_iter().zip(&SECOND[..LEN]).map(|(p, noise)| 2.0 * p + noise).collect();
    let [(host_x, x), (host_r, r), (host_p, p), (_, ap)] =
        [&FIRST[LEN..], &SECOND[LEN..], &FIRST, &host_ap]
            .map(|data| upload(&dev, &[LEN], data).unwrap());
    let old = Array::<f32>::scalar(&dev, OLD).eval()?;
    let ours = || {
        let alpha = &old / p.dot(&ap);
        let (x, r) = (&x + &alpha * &p, &r - &alpha * &ap);
        let new = r.dot(&r);
        let p = &r + &new / &old * &p;
        eval((&x, &r, &p, &new)).unwrap();
        [x, r, p]
    };
    let by_hand = |[x, r, p]: &mut [Vec<f32>; 3]| {
        let chunks = |vector| <[f32]>::par_chunks(vector, CHUNK);
        let products =
            chunks(host_p).zip(chunks(&host_ap)).map(|(p, ap)| sum_of_pairs(p, ap, |p, ap| p * ap));
        let alpha = OLD / products.sum::<f32>();
        let squares = (r.par_chunks_mut(CHUNK), chunks(host_r), chunks(&host_ap))
            .into_par_iter()
            .map(|(out, r, ap)| {
                out.iter_mut()
                    .zip(r.iter().zip(ap))
                    .for_each(|(out, (r, ap))| *out = r - alpha * ap);
                sum_of_pairs(out, out, |r, _| r * r)
            });
        let beta = squares.sum::<f32>() / OLD;
        (x, p, host_x, &*r, host_p).into_par_iter().with_min_len(CHUNK).for_each(
            |(new_x, new_p, x, r, p)| {
                (*new_x, *new_p) = (x + alpha * p, r + beta * p);
            },
        );
    };

    let mut out = [(); 3].map(|()| vec![0.0; LEN]);
    by_hand(&mut out);
    for (actual, expected) in ours().iter().zip(&out) {
        assert_close(&actual.to_vec()?, expected.iter().copied(), 1e-3);
    }
    table.row("cg_step", 10 * LEN, &mut || drop(ours()), &mut || by_hand(&mut out));
    Ok(())
}

pub fn kmeans_assign(table: &mut Table) -> ndexpr::Result<()> {
    let (count, features) = (1 << 20, 16);
    // Sixteenths give exact distances, so that the order of a sum can't change which is least.
    let coarse =
        |data: &[f32], len| Vec::from_iter(data[..len].iter().map(|x| (x * 16.0).round() / 16.0));
    let (host_points, host_centres) =
        (coarse(&FIRST, count * features), coarse(&SECOND, 64 * features));
    let (_, points) = upload(&table.dev, &[count, features], &host_points)?;
    let (_, centres) = upload(&table.dev, &[64, features], &host_centres)?;
    let ours = || (points.insert_axis(1) - &centres).powi(2).sum_axis(2).argmin_axis(1);
    let by_hand = |out: &mut [f32]| {
        (out, host_points.par_chunks(features)).into_par_iter().for_each(|(out, point)| {
            let distances = host_centres
                .chunks(features)
                .map(|centre| sum_of_pairs(point, centre, |a, b| (a - b) * (a - b)));
            *out = distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0 as f32;
        });
    };
    table.checked_row("kmeans_assign", count * (features + 2), 0.0, ours, by_hand)
}
