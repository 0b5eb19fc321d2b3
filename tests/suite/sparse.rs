//! Sparse matrices, beside sums on the host.

use std::fs;

use fastrand::Rng;
use ndexpr::num_complex::Complex32;
use ndexpr::prelude::*;
use ndexpr::sparse::Csr;
use ndexpr::{ErrorKind, Numeric, Recorded, Result, sprs};

use crate::support::{assert_fails, on_every_device, stored};

/// Small whole numbers, so that every order of a sum is exact.
struct Triplets {
    shape: [usize; 2],
    entries: Vec<[i32; 3]>,
}

impl Triplets {
    /// Each row has so many entries, in random columns. They come in no order.
    fn random(shape: [usize; 2], length: impl Fn(usize) -> usize) -> Self {
        let random = &mut Rng::with_seed(1);
        let rows = (0..shape[0]).flat_map(|row| vec![row as i32; length(row)]);
        let mut entries = Vec::from_iter(
            rows.map(|row| [row, random.i32(0..shape[1] as i32), random.i32(-3..4)]),
        );
        random.shuffle(&mut entries);
        Self { shape, entries }
    }

    fn upload<T: Numeric>(&self, dev: &Device) -> Result<Csr<T>> {
        let [rows, columns, values] = [0, 1, 2]
            .map(|part| stored(dev, &Vec::from_iter(self.entries.iter().map(|own| own[part]))));
        Csr::from_triplets(self.shape, &rows, &columns, &values.cast())
    }

    /// The product of the matrix, or of its transpose, with a matrix of this width.
    fn times(&self, x: &[i32], width: usize, is_transposed: bool) -> Vec<i32> {
        let mut sums = vec![0; self.shape[usize::from(is_transposed)] * width];
        for &[row, column, value] in &self.entries {
            let [to, from] = if is_transposed { [column, row] } else { [row, column] }
                .map(|own| own as usize * width);
            (0..width).for_each(|lane| sums[to + lane] += value * x[from + lane]);
        }
        sums
    }
}

fn uneven() -> Triplets {
    Triplets::random([30_000, 70_000], |row| {
        if row % 7 == 0 { 0 } else { 60_000 / (1 + row * 7919 % 30_000) }
    })
}

#[test]
fn products_are_right_for_even_and_very_uneven_rows() {
    fn check<T: Numeric>(dev: &Device, triplets: &Triplets) -> Result<()> {
        let matrix = triplets.upload::<T>(dev)?;
        for (matrix, is_transposed) in [(matrix.t()?, true), (matrix, false)] {
            for shape in [&[matrix.shape()[1]][..], &[matrix.shape()[1], 3]] {
                let x = (Array::<i32>::arange(dev, shape.iter().product()) * 7 % 5 - 2)
                    .reshape(shape)
                    .eval()?;
                let expected =
                    triplets.times(&x.to_vec()?, shape[1..].iter().product(), is_transposed);
                assert!(
                    matrix.dot(x.cast::<T>()).to_vec()?
                        == stored(dev, &expected).cast::<T>().to_vec()?,
                    "{matrix:?}"
                );
            }
        }
        Ok(())
    }
    on_every_device(|dev| {
        check::<Complex32>(dev, &Triplets::random([300, 20], |row| row % 6))?;
        check::<i32>(dev, &Triplets::random([7, 500], |row| 90 + row))?;
        check::<f32>(dev, &uneven())
    });
}

/// A GPU cuts such rows into pieces. On the CPU, another group costs less than the padding of the pieces.
#[test]
fn rows_of_every_length_take_few_launches() {
    on_every_device(|dev| {
        let (rows, longest) = (100_003, if *dev == Device::cpu() { 1 << 15 } else { 1 << 21 });
        let lengths = Vec::from_iter((0..rows).map(|row| longest / (1 + row * 7919 % rows)));
        let offsets = stored(dev, &lengths).cumsum(0).pad([(1, 0)], 0);
        let column = |entry: i64| entry * 48_271 % 65_537;
        let entries = Array::<i64>::arange(dev, lengths.iter().sum::<i64>() as usize);
        let (columns, values) = (&entries * 48_271 % 65_537, (entries % 3 - 1).cast::<f32>());
        let matrix = Csr::new([rows as usize, 65_537], &offsets, &columns, &values)?;
        let mut entries = 0..;
        let expected = Vec::from_iter(lengths.iter().map(|&length| {
            let own = entries.by_ref().take(length as usize);
            own.map(|entry| (entry % 3 - 1) * (column(entry) % 5)).sum::<i64>() as f32
        }));
        let x = (Array::<i64>::arange(dev, 65_537) % 5).cast::<f32>().eval()?;
        let (product, stats) = dev.measure(|| matrix.dot(&x).eval());
        assert!(product?.to_vec()? == expected);
        assert_eq!(stats.waits, 0);
        assert!(*dev == Device::cpu() || stats.launches <= 12, "{stats:?}");
        assert!(matrix.dot(Array::stack(1, &[-&x, x])).column(1).to_vec()? == expected);
        Ok(())
    });
}

#[test]
fn repeats_add_up_and_rows_and_matrices_may_be_empty() {
    on_every_device(|dev| {
        let entries = vec![[3, 1, 5], [0, 2, 1], [3, 0, 2], [0, 2, 3], [3, 1, -5]];
        let matrix = Triplets { shape: [4, 3], entries }.upload::<f32>(dev)?;
        assert_eq!(matrix.offsets().to_vec()?, [0, 1, 1, 1, 3]);
        assert_eq!(matrix.column_indices().to_vec()?, [2, 0, 1]);
        assert_eq!(matrix.values().to_vec()?, [4.0, 2.0, 0.0]);
        // Only the rows that have an entry in its column see an infinity.
        let x = stored(dev, &[1.0, 1.0, f32::INFINITY]);
        assert_eq!(matrix.dot(x).to_vec()?, [f32::INFINITY, 0.0, 0.0, 2.0]);

        let [offsets, columns] = [&[0_u8, 3][..], &[1, 0, 1]].map(|own| stored(dev, own));
        let repeated = Csr::new([1, 2], &offsets, &columns, &stored(dev, &[1, 2, 4]))?;
        assert_eq!(repeated.to_dense().to_vec()?, [2, 5]);
        assert_eq!(repeated.dot(stored(dev, &[10, 1])).to_vec()?, [25]);
        assert_eq!(
            repeated.to_sprs()?,
            sprs::CsMat::new((1, 2), vec![0, 2], vec![0, 1], vec![2, 5])
        );

        for shape @ [rows, columns] in [[3, 2], [0, 2], [3, 0], [0, 0]] {
            let matrix = Triplets { shape, entries: Vec::new() }.upload::<f32>(dev)?;
            assert_eq!(matrix.dot(Array::ones(dev, [columns, 2])).to_vec()?, vec![0.0; 2 * rows]);
            assert_eq!(matrix.t()?.to_dense().eval()?.shape(), [columns, rows]);
        }
        Ok(())
    });
}

#[test]
fn a_product_shares_a_kernel_with_what_surrounds_it_and_never_waits() {
    on_every_device(|dev| {
        let matrix = Triplets::random([50_000; 2], |row| 4 + row % 2).upload::<f32>(dev)?;
        let x = Array::<f32>::uniform(dev, [50_000], 1).eval()?;
        let (outcome, stats) = dev.measure(|| (&x - matrix.dot(&x * 2.0)).abs().eval());
        assert_eq!((outcome.is_ok(), stats.launches, stats.waits), (true, 1, 0));
        let (image, alone) = (matrix.dot(&x), dev.measure(|| x.dot(&x).eval()).1);
        let (outcome, stats) = dev.measure(|| eval((&image, &image.dot(&x))));
        assert_eq!((outcome.is_ok(), stats.launches, stats.waits), (true, alone.launches, 0));
        Ok(())
    });
}

#[test]
fn a_product_has_the_same_bits_on_every_run_and_when_it_is_recorded() {
    on_every_device(|dev| {
        let matrix = Triplets { shape: [70_000; 2], ..uneven() }.upload::<f32>(dev)?;
        let (x, step) =
            (Array::<f32>::uniform(dev, [70_000], 1).eval()?, |x: Array<f32>| matrix.dot(x).eval());
        let twice = step(step(x.clone())?)?.to_vec()?;
        assert!(
            twice == step(step(x.clone())?)?.to_vec()?
                && twice == Recorded::new(step).repeat(x, 2)?.to_vec()?
        );
        Ok(())
    });
}

#[test]
fn a_bad_structure_is_named() {
    let list = |own: &[i64]| stored(&Device::cpu(), own);
    let refusal = |offsets, columns| {
        let error = Csr::new([2, 3], &list(offsets), &list(columns), &list(&[1, 2])).unwrap_err();
        error.to_string().split(" (").next().unwrap().to_owned()
    };
    assert_eq!(refusal(&[0, 2], &[0, 1]), "Csr::new: the offsets have shape [2], and not [3]");
    assert_eq!(
        refusal(&[0, 1, 2], &[0]),
        "Csr::new: the column indices have shape [1], and not [2]"
    );
    assert_eq!(refusal(&[0, 3, 2], &[0, 1]), "Csr::new: the offsets fall at row 1");
    let text = "Csr::new: the offsets go from 1 to 2, and not from 0 to the 2 entries";
    assert_eq!(refusal(&[1, 1, 2], &[0, 1]), text);
    assert_eq!(
        refusal(&[0, 1, 2], &[0, -1]),
        "Csr::new: entry 1 is in column -1, of a matrix with 3 columns"
    );
    let (one, text) =
        (list(&[2]), "Csr::from_triplets: entry 0 is in row 2, of a matrix with 2 rows");
    assert_fails(Csr::from_triplets([2, 3], &one, &one, &one), ErrorKind::OutOfRange, text);
    let matrix = Csr::from_triplets([3, 3], &one, &one, &one).unwrap();
    let text =
        "Csr::dot: shape [1] is not a vector or a matrix for a sparse matrix of shape [3, 3]";
    assert_fails(matrix.dot(&one).check(), ErrorKind::Shape, text);
}

#[test]
fn matrices_of_sprs_convert_in_either_storage() -> Result<()> {
    let own = sprs::CsMat::new((3, 2), vec![0, 1, 1, 3], vec![1, 0, 1], vec![1.0, 2.0, 3.0]);
    for given in [own.view(), own.to_csc().view()] {
        assert_eq!(Csr::from_sprs(&Device::cpu(), given)?.to_sprs()?, own);
    }
    assert_eq!(
        Csr::from_sprs(&Device::cpu(), own.slice_outer(1..3))?.to_dense().to_vec()?,
        [0.0, 0.0, 2.0, 3.0]
    );
    Ok(())
}

fn read<T: Numeric>(bytes: impl AsRef<[u8]>) -> Result<Vec<T>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Csr::read_matrix_market(&Device::cpu(), &file)?.to_dense().to_vec()
}

const SYMMETRIC: &str =
    "%%MatrixMarket matrix coordinate real symmetric\n% Café\n2 2 2\n1 1 1.5\n2 1 -2e0\n";

#[test]
fn matrix_market_files_are_read_however_they_were_saved() -> Result<()> {
    let spaced = SYMMETRIC.replace(' ', " \t").replace('\n', " \n\n");
    let endings = ["\r\n", "\r"].map(|own| SYMMETRIC.replace('\n', own));
    for text in [
        SYMMETRIC,
        SYMMETRIC.trim_end(),
        &format!("\u{feff}{SYMMETRIC}"),
        &spaced,
        &endings[0],
        &endings[1],
    ] {
        assert_eq!(read::<f32>(text)?, [1.5, -2.0, -2.0, 0.0]);
    }
    assert_eq!(
        read::<f64>(Vec::from_iter(SYMMETRIC.chars().map(|own| own as u8)))?,
        [1.5, -2.0, -2.0, 0.0]
    );
    let file = |kind: &str, entry: &str| {
        format!("%%MatrixMarket matrix coordinate {kind}\n2 2 1\n2 1 {entry}\n")
    };
    assert_eq!(read::<f32>(file("pattern general", ""))?, [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(read::<f32>(file("integer skew-symmetric", "3"))?, [0.0, -3.0, 3.0, 0.0]);
    let z = Complex32::new(1.0, 2.0);
    assert_eq!(read::<Complex32>(file("complex hermitian", "1 2"))?[1..3], [z.conj(), z]);
    Ok(())
}

#[test]
fn a_bad_matrix_market_file_is_an_error_that_names_the_cause() {
    let damage = [
        ("coordinate", "array", "starts with `%%MatrixMarket matrix coordinate`"),
        ("real", "complex", "its numbers are complex, which f32 can't hold"),
        ("2 2 2\n1 1 1.5\n2 1 -2e0\n", "", "its header does not end with the rows"),
        ("2 2 2", "2 2 99999999999999", "it has 2 entries, and its header says 99999999999999"),
        ("2 1 -2", "3 1 -2", "row 3 and column 1 are outside its shape [2, 2]"),
        ("2 1 -2", "0 1 -2", "an entry is not two indices from 1"),
        ("1.5", "1,5", "an entry is not two indices from 1"),
    ];
    for (old, new, cause) in damage {
        let error = read::<f32>(SYMMETRIC.replace(old, new)).unwrap_err();
        assert!(error.kind() == ErrorKind::File && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(
        Csr::<f32>::read_matrix_market(&Device::cpu(), "absent.mtx").unwrap_err().kind(),
        ErrorKind::File
    );
}
