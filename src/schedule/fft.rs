//! How a GPU runs a Fourier transform: its passes, and the stages and teams of each. `templates/fft/kernel.h` says
//! what the numbers mean.

use std::{iter, mem};

use super::{GROUP_SIZE, RESERVED_BYTES};
use crate::ir::Limits;
use crate::ir::fft::{FftPass, Form, Transform};

/// A butterfly has up to this many items, unless their number is a prime.
const MAX_RADIX: usize = 16;
/// A length with a larger prime factor is quicker as a convolution.
const MAX_PRIME: usize = 31;
/// The most items in a thread's registers, and their most bytes. More would take long to compile, and run no quicker
/// than another pass.
const MAX_ITEMS: usize = 20;
const MAX_ITEM_BYTES: usize = 256;
/// Where groups have fewer threads than this, those take more items if that is the only way to hold a sequence.
const FULL_GROUP: usize = 512;
/// Threads that a compute unit should have the registers for, if each has items of up to so many bytes.
const RESIDENT_THREADS: [(usize, usize); 3] = [(128, 1024), (160, 768), (MAX_ITEM_BYTES, 512)];
/// The bytes that neighbouring threads should move together, best first. The first is also a row of local memory.
const RUN_BYTES: [usize; 3] = [128, 64, 32];
/// A team that reads a row needs this many threads, or it would use little of each run that it loads.
const MIN_ROW_TEAM: usize = 4;
/// What a stage's twiddles and exchange cost for each element. A butterfly costs the sum of its radix's prime factors.
const STAGE_COST: usize = 6;
/// What it costs in those units to move an element to and from memory.
const COPY_COST: f64 = 44.0;

/// What is compiled into the kernel of one pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FftSchedule {
    /// A stage of radix 1 only moves elements.
    pub radices: Vec<usize>,
    pub team: usize,
    pub sequences: usize,
    /// For the input and for the output.
    pub lanes: [usize; 2],
    pub is_in_rows: [bool; 2],
    pub parts: usize,
    /// The bytes of a complex element.
    pub size: usize,
}

/// A stage, and the exchange after it.
pub struct Stage {
    pub radix: usize,
    /// The product of the radices before it.
    pub done: usize,
    pub padding: usize,
}

/// The passes of a transform, or `None` if its length has a large prime factor. A real one has one pass or none.
pub fn passes(transform: Transform, limits: &Limits) -> Option<Vec<(FftPass, FftSchedule)>> {
    if transform.form != Form::Complex {
        let pass = Some(transform.in_one_pass()).filter(|own| own.length.is_multiple_of(2))?;
        return Some(vec![(pass, FftSchedule::choose(&pass, limits)?)]);
    }
    let factors = small_factors(transform.length);
    let in_so_many = |count: usize| {
        let (mut passes, mut done) = (Vec::new(), 1);
        for left in (1..=count).rev() {
            let rest = transform.length / done;
            let even = (rest as f64).ln() / left as f64;
            let distance = |length: usize| ((length as f64).ln() - even).abs();
            let mut lengths =
                if left == 1 { vec![rest] } else { divisors(rest, limits.local_bytes) };
            lengths.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            let pass = lengths.into_iter().find_map(|length| {
                let pass = FftPass { transform, done, length };
                Some((pass, FftSchedule::choose(&pass, limits)?))
            })?;
            done *= pass.0.length;
            passes.push(pass);
        }
        Some(passes)
    };
    let is_smooth = factors.iter().product::<usize>() == transform.length;
    // One pass more than the fewest may be quicker.
    let fewest = (1..=factors.len()).filter(|_| is_smooth).filter_map(in_so_many).take(2);
    let time =
        |passes: &Vec<(_, FftSchedule)>| passes.iter().map(|(_, own)| own.time()).sum::<f64>();
    fewest.min_by(|a, b| time(a).total_cmp(&time(b)))
}

/// The prime factors that a butterfly can take, smallest first.
pub fn small_factors(mut length: usize) -> Vec<usize> {
    let next =
        || (2..=MAX_PRIME).find(|&own| length.is_multiple_of(own)).inspect(|own| length /= own);
    iter::from_fn(next).collect()
}

/// Those from 2 up to `most`, without the length itself.
fn divisors(length: usize, most: usize) -> Vec<usize> {
    (2..=most.min(length / 2)).filter(|&own| length.is_multiple_of(own)).collect()
}

/// Each list of radices, up to `most` and largest first, whose product is the length.
fn factorisations(length: usize, most: usize) -> Vec<Vec<usize>> {
    if length == 1 {
        return vec![Vec::new()];
    }
    let is_radix = |&own: &usize| own <= MAX_RADIX || small_factors(own).len() == 1;
    let firsts = (2..=most).filter(|&own| length.is_multiple_of(own)).filter(is_radix);
    let starting_with = |first| {
        factorisations(length / first, first)
            .into_iter()
            .map(move |rest| [vec![first], rest].concat())
    };
    firsts.flat_map(starting_with).collect()
}

impl FftSchedule {
    /// `None` if no group can hold the pass's sequences.
    fn choose(pass: &FftPass, limits: &Limits) -> Option<Self> {
        let Transform { dtype, form, .. } = pass.transform;
        let (size, length) =
            (dtype.size(), pass.length / if form == Form::Complex { 1 } else { 2 });
        if length > limits.local_bytes / (size / 2) {
            return None;
        }
        let threads = limits.max_group_size.max(limits.large_group_size);
        let is_in_rows = pass.strides().map(|own| own == 1);
        let mut lists = factorisations(length, MAX_PRIME);
        for radices in lists.iter_mut().filter(|own| own.len() <= 1) {
            let [before, after] = is_in_rows.map(|own| if own { &[1][..] } else { &[] });
            *radices = [before, radices, after].concat();
        }
        let with = |(items, bytes): (usize, usize)| {
            let most = (bytes / size).min(1 << threads.ilog2());
            let lanes = pass.strides().map(|stride| most.min(stride.next_power_of_two()));
            let plain = Self {
                radices: Vec::new(),
                team: 1,
                sequences: 1,
                lanes,
                is_in_rows,
                parts: 1,
                size,
            };
            let all = lists.iter().flat_map(|radices| {
                Self { radices: radices.clone(), ..plain.clone() }.variants(threads, limits)
            });
            all.filter(|own| own.fits_registers(items)).min_by_key(Self::cost)
        };
        let mut items = vec![MAX_ITEMS];
        items.extend((threads < FULL_GROUP).then_some(MAX_ITEMS * FULL_GROUP / threads));
        items.into_iter().flat_map(|own| RUN_BYTES.map(|bytes| (own, bytes))).find_map(with)
    }

    /// The same stages, in groups of at most so many threads.
    pub fn within(&self, threads: usize, limits: &Limits) -> Option<Self> {
        let lanes = self.lanes.map(|own| own.min(1 << threads.ilog2()));
        Self { lanes, ..self.clone() }.variants(threads, limits).into_iter().min_by_key(Self::cost)
    }

    /// These stages, with each size of team that keeps the threads busy in some stage.
    fn variants(&self, threads: usize, limits: &Limits) -> Vec<Self> {
        let (length, lanes) = (self.length(), self.lanes[0].max(self.lanes[1]));
        let most = threads / lanes;
        let teams = self.radices.iter().map(|radix| match radix {
            1 => length.min(MIN_ROW_TEAM).min(most),
            _ => (length / radix).div_ceil((length / radix).div_ceil(most)),
        });
        let least = if self.radices.contains(&1) { length.min(MIN_ROW_TEAM).min(most) } else { 1 };
        let fitted = |team: usize| {
            let counts = (1..=(GROUP_SIZE.min(threads) / (team * lanes)).max(1)).rev();
            let mut ways = [1, 2]
                .into_iter()
                .flat_map(|parts| counts.clone().map(move |count| (parts, count)));
            ways.find_map(|(parts, count)| {
                let own = Self { team, sequences: count * lanes, parts, ..self.clone() };
                let bytes = own.sequences * own.pitch() * own.size / parts;
                (bytes + RESERVED_BYTES <= limits.local_bytes).then_some(own)
            })
        };
        teams.filter(|&team| team >= least).filter_map(fitted).collect()
    }

    /// A thread may always hold one whole butterfly.
    fn fits_registers(&self, items: usize) -> bool {
        let most = items.min(MAX_ITEM_BYTES / self.size);
        self.items() <= self.radices.iter().copied().fold(most, usize::max)
    }

    /// The work on a sequence, with idle threads too. Among equals, fewer items leave room for more threads.
    fn cost(&self) -> (usize, usize) {
        let of_stage = |&radix: &usize| {
            self.items_in(radix)
                * self.team
                * (STAGE_COST + small_factors(radix).iter().sum::<usize>())
        };
        (self.radices.iter().map(of_stage).sum(), self.items())
    }

    /// The time of the pass, in units of a copy's. A compute unit moves nothing while its only group computes.
    fn time(&self) -> f64 {
        let work = self.cost().0 as f64 / self.length() as f64 / COPY_COST;
        1.0 + work / (self.resident_groups() as f64).powi(2)
    }

    /// The complex elements in a sequence.
    pub fn length(&self) -> usize {
        self.radices.iter().product()
    }

    pub fn group_size(&self) -> usize {
        self.team * self.sequences
    }

    fn items_in(&self, radix: usize) -> usize {
        (self.length() / radix).div_ceil(self.team) * radix
    }

    pub fn items(&self) -> usize {
        self.radices.iter().map(|&radix| self.items_in(radix)).fold(1, usize::max)
    }

    pub fn resident_groups(&self) -> usize {
        let entry = RESIDENT_THREADS.iter().find(|(bytes, _)| self.items() * self.size <= *bytes);
        entry.map_or(1, |(_, threads)| threads / self.group_size().max(GROUP_SIZE / 4)).max(1)
    }

    /// The cells in a row of local memory.
    fn banks(&self) -> usize {
        RUN_BYTES[0] / self.size * self.parts
    }

    pub fn stages(&self) -> impl Iterator<Item = Stage> {
        self.radices.iter().scan(1, |product, &radix| {
            let done = mem::replace(product, *product * radix);
            Some(Stage { radix, done, padding: self.padding(radix, done) })
        })
    }

    /// Threads store runs of `done` cells, and each run should start in the bank where the last one ended. That is
    /// not worth more than a quarter of the cells.
    fn padding(&self, radix: usize, done: usize) -> usize {
        let banks = self.banks();
        let fills_the_banks = done >= banks || self.lanes.iter().all(|&own| own >= banks);
        let wanted = match done {
            _ if fills_the_banks || done * radix == self.length() => 0,
            1 => 1 - radix % 2,
            _ => (banks - done * (radix - 1) % banks) % banks,
        };
        if 4 * wanted > done * radix { 0 } else { wanted }
    }

    pub fn pitch(&self) -> usize {
        let (banks, length) = (self.banks(), self.length());
        let cells = self.stages().map(|own| length + length / (own.done * own.radix) * own.padding);
        // The sequences that share a row of threads must start in different banks.
        let lanes = self.lanes[0].max(self.lanes[1]);
        let apart = if lanes > 1 { banks.div_ceil(lanes) } else { self.team % banks };
        (cells.fold(length, usize::max) + banks - apart).next_multiple_of(banks) + apart - banks
    }
}

/// How many fine twiddles there are for each element of a pass. With the coarse ones they make `done`.
pub fn fine_count(pass: &FftPass) -> usize {
    pass.done.isqrt().next_power_of_two().clamp(16, 64)
}
