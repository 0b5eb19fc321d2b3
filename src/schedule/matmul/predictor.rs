//! Chooses a matmul's schedule without timing anything.
//!
//! A matmul that was tuned gets its fastest schedule. For any other, each tile configuration's
//! estimate is corrected by how far off it was on the tuned matmuls, of which the nearest count the
//! most.

use super::{Choice, Operands, Problem, TileConfig};
use crate::ir::{Limits, Precision};

/// Distances between matmuls are in doublings of a size. Another layout or type counts as this
/// many.
const OTHER_LAYOUT: f64 = 1.0;
const OTHER_TYPE: f64 = 2.0;
/// The uncorrected estimate counts as much as a tuned matmul at this distance.
const FAR: f64 = 4.0;
/// For a matmul that is as brief as this many launches, a common tile configuration is taken if it is
/// predicted to take no more than `SLACK_MICROSECONDS` longer than the best.
const BRIEF_LAUNCHES: f64 = 3.0;
const SLACK_MICROSECONDS: f64 = 0.3;

/// The microseconds that each schedule took on one matmul: infinitely many, if it failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Tuned {
    pub problem: Problem,
    pub timings: Vec<(Choice, f64)>,
}

pub struct Predictor {
    limits: Limits,
    catalogue: Vec<TileConfig>,
    /// One for each tuned matmul. Later lessons come from profiles that take precedence.
    lessons: Vec<Lesson>,
    /// The configurations that have failed, each with the size in bytes of its sums.
    failures: Vec<(TileConfig, usize)>,
}

struct Lesson {
    problem: Problem,
    /// The fastest choice, unless it was timed on a chip with another number of compute units.
    fastest: Option<Choice>,
    /// Indices into the catalogue, each with `ln(time / estimate)` less the mean of those errors.
    errors: Vec<(usize, f64)>,
}

impl Lesson {
    fn bears_on(&self, problem: &Problem) -> bool {
        self.problem.sum_size() == problem.sum_size()
            && Operands::of(&self.problem).is_none_or(|own| Some(own) == Operands::of(problem))
    }
}

impl Tuned {
    pub fn fastest(&self) -> Option<(Choice, f64)> {
        self.timings
            .iter()
            .copied()
            .filter(|(_, time)| time.is_finite())
            .min_by(|(_, one), (_, other)| one.total_cmp(other))
    }
}

impl Predictor {
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: *limits,
            catalogue: TileConfig::catalogue(),
            lessons: Vec::new(),
            failures: Vec::new(),
        }
    }

    /// Learns from timings on a chip like this one, but with so many `compute_units`.
    pub fn learn(&mut self, tuned: &Tuned, compute_units: usize) {
        let (problem, limits) = (tuned.problem, Limits { compute_units, ..self.limits });
        let (timed, failed): (Vec<_>, Vec<_>) =
            tuned.timings.iter().partition(|(_, time)| time.is_finite());
        self.failures.extend(failed.iter().map(|(choice, _)| (choice.config, problem.sum_size())));
        let error = |(choice, time): (Choice, f64)| {
            let index = self.catalogue.iter().position(|known| *known == choice.config)?;
            let estimate = choice.estimate(&problem, &limits);
            Some((index, (time / choice.with_launches(estimate, &problem, &limits)).ln()))
        };
        let mut errors = Vec::from_iter(timed.into_iter().filter_map(error));
        let mean = errors.iter().map(|(_, error)| error).sum::<f64>() / errors.len() as f64;
        errors.iter_mut().for_each(|(_, error)| *error -= mean);
        let fastest = tuned.fastest().map(|(choice, _)| choice).filter(|choice| {
            compute_units == self.limits.compute_units && choice.fits(&problem, &limits)
        });
        self.lessons.push(Lesson { problem, fastest, errors });
    }

    pub fn choose(&self, problem: &Problem) -> Choice {
        let fastest = self.fastest(problem);
        if problem.precision == Precision::Full {
            return fastest;
        }
        // Off the tensor cores, any order of addition but `dot`'s could be less accurate than
        // `dot`.
        let full = self.fastest(&Problem { precision: Precision::Full, ..*problem });
        match fastest.config {
            TileConfig::Tensor(own) if own.may_replace(problem, full.chain_length(problem)) => {
                fastest
            }
            _ => full,
        }
    }

    fn fastest(&self, problem: &Problem) -> Choice {
        let same = self.lessons.iter().rev().find(|lesson| lesson.problem.is_like(problem));
        same.and_then(|lesson| lesson.fastest).unwrap_or_else(|| self.likely(problem))
    }

    /// Each tile configuration is another kernel to compile. So a brief matmul takes a common one
    /// where it can, and a product whose sizes keep changing needs few kernels.
    fn likely(&self, problem: &Problem) -> Choice {
        let ranked = self.rank(problem);
        let brief = BRIEF_LAUNCHES * self.limits.launch_microseconds;
        let most = brief.min(ranked[0].1 + SLACK_MICROSECONDS);
        let mut close = ranked.iter().take_while(|(_, time)| *time <= most);
        close.find(|(choice, _)| choice.config.is_common()).unwrap_or(&ranked[0]).0
    }

    /// Every schedule worth a try, with its predicted time; the fastest first.
    pub fn rank(&self, problem: &Problem) -> Vec<(Choice, f64)> {
        let mut sums = vec![(0.0, weight(FAR * FAR)); self.catalogue.len()];
        for lesson in self.lessons.iter().filter(|lesson| lesson.bears_on(problem)) {
            let weight = weight(squared_distance(&lesson.problem, problem));
            for &(index, error) in &lesson.errors {
                sums[index] = (sums[index].0 + weight * error, sums[index].1 + weight);
            }
        }
        let mut ranked = Vec::new();
        for (config, (errors, weights)) in self.catalogue.iter().zip(sums) {
            let has_failed = self.failures.contains(&(*config, problem.sum_size()));
            let correction = if has_failed { f64::INFINITY } else { (errors / weights).exp() };
            let predict = |choice: Choice| {
                let device_time = choice.estimate(problem, &self.limits) * correction;
                (choice, choice.with_launches(device_time, problem, &self.limits))
            };
            ranked.extend(config.choices(problem, &self.limits).into_iter().map(predict));
        }
        ranked.sort_by(|(_, one), (_, other)| one.total_cmp(other));
        ranked
    }
}

fn weight(squared_distance: f64) -> f64 {
    (1.0 + squared_distance).powi(-2)
}

fn squared_distance(one: &Problem, other: &Problem) -> f64 {
    let sizes = |problem: &Problem| [problem.batch, problem.rows, problem.columns, problem.depth];
    let doublings =
        sizes(one).into_iter().zip(sizes(other)).map(|(a, b)| (a as f64 / b as f64).log2());
    let differences = [
        (one.left.is_deep != other.left.is_deep, OTHER_LAYOUT),
        (one.right.is_deep != other.right.is_deep, OTHER_LAYOUT),
        (one.left.width != other.left.width, OTHER_LAYOUT),
        (one.right.width != other.right.width, OTHER_LAYOUT),
        ((one.dtype.size(), one.precision) != (other.dtype.size(), other.precision), OTHER_TYPE),
    ];
    let others =
        differences.into_iter().filter_map(|(differs, distance)| differs.then_some(distance));
    doublings.chain(others).map(|distance| distance * distance).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::TensorCores;

    fn taught(problem: &str, timings: &[(Choice, f64)], compute_units: usize) -> Predictor {
        let mut predictor = Predictor::new(&Limits::CUDA);
        predictor.learn(
            &Tuned { problem: problem.parse().unwrap(), timings: timings.into() },
            compute_units,
        );
        predictor
    }

    #[test]
    fn the_model_fits_tiles_to_the_shape_and_fills_the_device() {
        let choose =
            |problem: &str| Predictor::new(&Limits::CUDA).choose(&problem.parse().unwrap());
        let (square, narrow, deep) =
            (choose("4096x4096x4096"), choose("16x4096x4096"), choose("32x32x100000"));
        assert!(
            square.config.tile()[..2].iter().product::<usize>() >= 64 * 128 && square.split_k == 1
        );
        assert_eq!(narrow.config.tile()[0], 16);
        assert!(deep.split_k >= Limits::CUDA.compute_units / 2);
        assert!(TileConfig::catalogue().iter().all(TileConfig::is_valid));
    }

    #[test]
    fn a_short_matmul_is_not_split_where_launches_are_costly() {
        let is_split = |problem: &str, launch_microseconds| {
            let limits = Limits { launch_microseconds, compute_units: 132, ..Limits::CUDA };
            Predictor::new(&limits).choose(&problem.parse().unwrap()).split_k > 1
        };
        assert!(is_split("16x1760x1760", 3.0) && !is_split("16x1760x1760", 10.0));
        assert!(is_split("32x32x100000", 10.0));
    }

    #[test]
    fn a_thread_that_fetches_many_single_elements_gets_more_registers() {
        let choice: Choice =
            "tile 64x128x16, thread 8x8, warp 8, slices 1, parts 1".parse().unwrap();
        let TileConfig::Portable(config) = choice.config else { panic!("{choice}") };
        let groups = |problem: &str| config.resident_groups(&problem.parse().unwrap());
        assert_eq!(["1000x1000x1000", "1001x1001x1001"].map(groups), [4, 3]);
    }

    #[test]
    fn a_tuned_matmul_keeps_its_schedule_and_teaches_its_neighbours() {
        let (tuned, near) = ("2000x2000x2000", "2040x1960x2100".parse().unwrap());
        let ranked = Predictor::new(&Limits::CUDA).rank(&near);
        let (likely, unlikely) = (
            ranked[0].0,
            ranked.iter().find(|(choice, _)| choice.config.tile()[0] == 32).unwrap().0,
        );
        let odd_split = Choice { split_k: 7, ..unlikely };
        let timings = [(likely, 9000.0), (odd_split, 100.0)];

        let predictor = taught(tuned, &timings, Limits::CUDA.compute_units);
        assert_eq!(predictor.choose(&tuned.parse().unwrap()), odd_split);
        assert_eq!(predictor.choose(&near), unlikely);
        assert_eq!(taught(tuned, &timings, 100).choose(&tuned.parse().unwrap()).split_k, 1);
    }

    #[test]
    fn off_the_tensor_cores_every_precision_has_the_same_schedule() {
        let unlikely = Predictor::new(&Limits::CUDA).choose(&"16x4096x4096".parse().unwrap());
        let predictor = taught("512x512x512", &[(unlikely, 9.0)], Limits::CUDA.compute_units);
        for problem in ["512x512x512", "split:512x512x512", "tf32:512x512x512"] {
            assert_eq!(predictor.choose(&problem.parse().unwrap()), unlikely);
        }
    }

    #[test]
    fn split_precision_gives_way_where_dot_adds_only_short_chains() {
        let tensor_cores = TensorCores::of((9, 0), 227 << 10, 80 << 30);
        let limits = Limits { tensor_cores, ..Limits::CUDA };
        let split = "wgmma split 64x64x32, cluster 1, stages 4, parts 1";
        let choose = |full: &str| {
            let mut predictor = Predictor::new(&limits);
            for (problem, choice) in [("512x512x512", full), ("split:512x512x512", split)] {
                let timings = vec![(choice.parse().unwrap(), 10.0)];
                let tuned = Tuned { problem: problem.parse().unwrap(), timings };
                predictor.learn(&tuned, limits.compute_units);
            }
            predictor.choose(&"split:512x512x512".parse().unwrap()).to_string()
        };
        assert_eq!(choose("tile 32x32x32, thread 8x8, warp 4, slices 4, parts 1"), split);
        let short_chains = "tile 32x32x32, thread 8x8, warp 4, slices 4, parts 2";
        assert_eq!(choose(short_chains), short_chains);
    }

    #[test]
    fn a_config_that_failed_is_avoided_at_any_distance() {
        let far = "8000x8000x8000".parse().unwrap();
        let usual = Predictor::new(&Limits::CUDA).choose(&far);
        assert_ne!(
            taught("20x20x20", &[(usual, f64::INFINITY)], 64).choose(&far).config,
            usual.config
        );
    }
}
