//! Random stencil loops.

use std::ops::Range;

use fastrand::Rng;
use half::f16;

use super::eager;
use crate::device::Device;
use crate::device::flaky::Flaky;
use crate::ir::Limits;
use crate::ndarray::{Slice, SliceInfoElem};
use crate::prelude::*;
use crate::tests::environment::{devices, seeds};
use crate::{Edge, Recorded, Result};

type Shifted<'a> = &'a dyn Fn(&Array<f32>, &[isize]) -> Array<f32>;

struct Loop {
    shape: Vec<usize>,
    fields: usize,
    turns: usize,
    statements: Vec<u64>,
}

/// The arrays that a loop only reads.
struct Constants {
    coefficients: Array<f32>,
    profile: Array<f32>,
}

impl Loop {
    fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        // Some sides fill several tiles, and some a small part of one.
        let mut side = |long: Range<usize>| {
            if random.bool() { random.usize(long) } else { random.usize(9..24) }
        };
        let shape = match seed % 5 {
            0 => vec![side(600..30_000)],
            1 => vec![side(24..30), side(50..80), side(125..140)],
            _ => vec![side(40..120), side(1000..1600)],
        };
        let statements = (0..random.usize(1..4)).map(|_| random.u64(..)).collect();
        Self { shape, fields: random.usize(1..4), turns: random.usize(5..24), statements }
    }

    /// The fields' elements at the end.
    fn run<T: Element>(&self, dev: &Device, is_recorded: bool) -> Result<Vec<Vec<u32>>> {
        let noise = |shape: &[usize], seed| {
            let mut random = Rng::with_seed(seed);
            Array::from_vec(dev, shape, (0..shape.iter().product()).map(|_| random.f32()).collect())
        };
        let constants = Constants {
            coefficients: noise(&self.shape, 10)?,
            profile: noise(&self.shape[self.shape.len() - 1..], 11)?,
        };
        let field = |seed| (noise(&self.shape, seed as u64)? * 100.0).cast::<T>().eval();
        let start: Vec<_> = (0..self.fields).map(field).collect::<Result<_>>()?;
        let turn = |mut fields: Vec<Array<T>>, time: f32| {
            let mut statements = self.statements.iter().map(|&seed| Rng::with_seed(seed));
            statements
                .try_for_each(|mut own| self.apply(&mut own, &mut fields, &constants, time))?;
            Ok(fields)
        };
        let end = match is_recorded {
            true => Recorded::new(|fields| turn(fields, 1.0)).repeat(start, self.turns)?,
            false => (0..self.turns).try_fold(start, |fields, time| turn(fields, time as f32))?,
        };
        eval(&end)?;
        end.iter()
            .map(|own| Ok(own.cast::<f32>().to_vec()?.into_iter().map(f32::to_bits).collect()))
            .collect()
    }

    fn apply<T: Element>(
        &self,
        random: &mut Rng,
        fields: &mut [Array<T>],
        constants: &Constants,
        time: f32,
    ) -> Result<()> {
        let (rank, radius) = (self.shape.len(), [1, 1, 1, 2, 3][random.usize(..5)]);
        let [target, other] = [(); 2].map(|()| random.usize(..fields.len()));
        let shift = |random: &mut Rng| {
            Vec::from_iter(
                (0..rank).map(|_| random.isize(-radius..=radius) * isize::from(random.bool())),
            )
        };
        let terms = Vec::from_iter(
            (0..random.usize(2..6)).map(|_| ([target, other][random.usize(..2)], shift(random))),
        );
        let stencil = |fields: &[Array<T>], view: Shifted<'_>| {
            let each = terms.iter().map(|(field, shift)| view(&fields[*field].cast(), shift));
            each.reduce(|sum, own| sum + own).expect("there are terms")
                * (0.99 / terms.len() as f32)
        };
        let (centre, margins) = (vec![0; rank], vec![(radius as usize, radius as usize); rank]);
        let inner = |x: &Array<f32>, shift: &[isize]| x.slice(&*interior(radius, shift, 1));
        let inside = interior(radius, &centre, 1);
        let new = match random.u8(..15) {
            0..=2 => {
                let new = stencil(fields, &inner) + inner(&constants.coefficients, &centre);
                fields[target].assign_slice(&*inside, new.cast::<T>())?;
                if random.bool() {
                    fields.swap(target, other);
                }
                return self.write_faces(random, &mut fields[target]);
            }
            3 => {
                // A wave: the older field is overwritten, from the newer one's neighbours.
                let newer = (target + 1) % fields.len();
                let new = stencil(&vec![fields[newer].clone(); fields.len()], &inner);
                fields[target]
                    .slice_mut(&*inside)
                    .update(|old| (new * 0.7 + old.cast::<f32>() * 0.3).cast())?;
                fields.swap(target, newer);
                return Ok(());
            }
            4 => {
                let new = stencil(fields, &|x, shift| x.slice(&*interior(radius, shift, 2)));
                return fields[target]
                    .assign_slice(&*interior(radius, &centre, 2), new.cast::<T>());
            }
            5..=7 => stencil(fields, &|x, shift| {
                (0..rank).fold(x.clone(), |x, axis| x.roll(axis, shift[axis]))
            }),
            8 => stencil(fields, &|x, shift| inner(&x.pad(&margins[..], time), shift)),
            9 => {
                let edge =
                    [Edge::Wrap, Edge::Nearest, Edge::Reflect, Edge::Symmetric][random.usize(..4)];
                stencil(fields, &|x, shift| inner(&x.pad_with(&margins[..], edge), shift))
            }
            10 => stencil(fields, &inner).pad(&margins[..], 1.0),
            11 => {
                let position =
                    Array::<f32>::arange(fields[0].device(), self.shape.iter().product());
                fields[other].cast::<f32>() * &constants.profile
                    + position.reshape(&self.shape[..]) % 7.0
                    + time
            }
            12 => {
                (fields[target].cast::<f32>() + fields[other].cast::<f32>())
                    * &constants.coefficients
                    * 0.5
            }
            13 => {
                // The field goes to a coarser grid, and comes back to every second cell.
                let coarse = stencil(fields, &|x, shift| x.slice(&*interior(radius, shift, 2)));
                let coarse = coarse.roll(-1, 1) + &coarse;
                fields[other]
                    .assign_slice(&*interior(radius, &centre, 2), (&coarse * 0.5).cast::<T>())?;
                let mut cells = fields[target].slice_mut(&*interior(radius, &terms[0].1, 2));
                return cells.update(|old| (old.cast::<f32>() * 0.5 + coarse * 0.25).cast());
            }
            _ if random.bool() => {
                (fields[other].cast::<f32>().flip(0) + fields[target].cast::<f32>()) * 0.5
            }
            _ => (fields[target].cast::<f32>() + fields[other].cast::<f32>().max()) * 0.5,
        };
        fields[target] = new.cast();
        Ok(())
    }

    /// Sets some faces of the boundary to a number, to the next face, or to the one across the array.
    fn write_faces<T: Element>(&self, random: &mut Rng, field: &mut Array<T>) -> Result<()> {
        for _ in 0..random.usize(..3) * random.usize(..3) {
            let (axis, is_first) = (random.usize(..self.shape.len()), random.bool());
            let face = |from_its_side: isize| {
                let mut all = vec![SliceInfoElem::from(..); self.shape.len()];
                all[axis] =
                    SliceInfoElem::Index(if is_first { from_its_side } else { -1 - from_its_side });
                all
            };
            let source = match random.u8(..3) {
                0 => Array::full(field.device(), [], 5.0_f32).cast(),
                1 => field.slice(&*face(1)),
                _ => field.slice(&*face(-2)),
            };
            field.assign_slice(&*face(0), source)?;
        }
        Ok(())
    }
}

fn interior(radius: isize, shift: &[isize], step: isize) -> Vec<SliceInfoElem> {
    let along = |&shift: &isize| {
        Slice::new(radius + shift, Some(shift - radius).filter(|&end| end != 0), step).into()
    };
    shift.iter().map(along).collect()
}

#[test]
fn random_stencil_loops_have_the_bits_that_they_have_without_fusion() {
    for real in devices() {
        let unfused =
            Flaky::over(Device::cpu()).open_within(Limits { fuses: false, ..Limits::CPU });
        let (fused, is_cpu) = (eager(real), real == Device::cpu());
        let (mut tried, mut shared) = (0, 0);
        for seed in seeds(if is_cpu { 100 } else { 12 }) {
            let program = Loop::random(seed);
            let run = match seed % 7 {
                0 | 1 if real.limits().has_f64 => Loop::run::<f64>,
                2 => Loop::run::<f16>,
                3 => Loop::run::<u8>,
                _ => Loop::run::<f32>,
            };
            let pool =
                rayon::ThreadPoolBuilder::new().num_threads(1 + seed as usize % 4).build().unwrap();
            let is_recorded = seed % 3 == 2;
            let (expected, apart) =
                unfused.measure(|| run(&program, &unfused, is_recorded).unwrap());
            let (found, stats) =
                pool.install(|| fused.measure(|| run(&program, &fused, is_recorded).unwrap()));
            assert!(found == expected, "seed {seed} on {real}, shape {:?}", program.shape);
            assert_eq!(apart.sharing_a_pass, 0);
            (tried, shared) = (tried + 1, shared + usize::from(stats.sharing_a_pass > 0));
        }
        assert!(shared >= tried / 3, "{shared} of {tried} loops shared a pass on {real}");
    }
}
