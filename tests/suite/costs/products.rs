//! What `einsum` and `attention` store.

use ndexpr::half::bf16;
use ndexpr::prelude::*;
use ndexpr::{einsum, nn};

use super::{alone_on_every_device, cost};
use crate::support::{MIB, assert_all};

#[test]
fn einsum_avoids_large_intermediate_results() {
    alone_on_every_device(|dev| {
        let (tall, vector) = (Array::<f32>::ones(dev, [4096, 2]).eval()?, Array::ones(dev, [4096]));
        let (chain, _, peak) = cost(dev, || einsum("ia,ja,j->i", &[&tall, &tall, &vector]).eval());
        assert_all(&chain, 8192.0);
        assert!(peak < MIB, "{peak}");

        // Too many for every order to be compared.
        let subscripts = "ia,ja,jb,kb,kc,lc,ld,md,me,ne,nf->if";
        let (chain, _, peak) = cost(dev, || einsum(subscripts, &[&tall; 11]).eval());
        assert_all(&chain, 8192_f32.powi(5));
        assert!(peak < MIB, "{peak}");
        Ok(())
    });
}

#[test]
fn einsum_reads_adjacent_axes_in_place() {
    let cases: [(&str, [&[usize]; 2]); 7] = [
        ("bqhd,bkhd->bhqk", [&[2, 64, 4, 32], &[2, 64, 4, 32]]),
        ("bsd,hed->bshe", [&[3, 64, 32], &[2, 64, 32]]),
        ("hebs,hed->bsd", [&[2, 16, 3, 64], &[2, 16, 64]]),
        ("bsd,de->bse", [&[1, 64, 32], &[32, 64]]),
        ("ijk,jr->irk", [&[4, 16, 64], &[16, 40]]),
        ("ijk,jr->ikr", [&[4, 16, 64], &[16, 40]]),
        ("ijk,ki->j", [&[8, 64, 16], &[16, 8]]),
    ];
    alone_on_every_device(|dev| {
        for (subscripts, shapes) in cases {
            let operands = shapes.map(|own| Array::<f32>::ones(dev, own).eval().unwrap());
            let explanation = (einsum(subscripts, &operands) + 1.0).explain()?;
            assert!(explanation.starts_with("1 kernel"), "{subscripts}: {explanation}");
        }
        Ok(())
    });
}

#[test]
fn a_reshape_between_two_products_is_not_copied() {
    alone_on_every_device(|dev| {
        let [x, w] = [[4096, 8], [8, 8]].map(|own| Array::<f32>::ones(dev, own).eval().unwrap());
        let result = w.dot(x.dot(&w).reshape([8, 4096]));
        let (result, stats, _) = cost(dev, || result.eval());
        assert_all(&result, 64.0);
        assert_eq!(stats.launches, 2);
        Ok(())
    });
}

#[test]
fn attention_does_not_store_every_score() {
    alone_on_every_device(|dev| {
        // The scores would take 768 MiB in `f32`.
        let x = Array::<bf16>::ones(dev, [12, 4096, 8]).eval()?;
        for mask in [nn::Mask::None, nn::Mask::Causal] {
            let (results, _, peak) = cost(dev, || nn::attention(&x, &x, &x, mask).eval());
            assert_all(&results, bf16::ONE);
            assert!(peak < 64 * MIB, "{peak}");
        }
        Ok(())
    });
}
