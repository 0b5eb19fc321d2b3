//! Chooses which pairs of tensors to contract, and in what order.

use std::iter;

use super::subscripts::Labels;
use crate::ir::MAX_RANK;

/// Every order is compared for up to this many tensors, which takes 3ⁿ / 2 steps.
const MAX_EXHAUSTIVE: usize = 8;

/// About how many multiply-adds of a matmul take as long as storing one element and loading it again.
const COST_OF_ELEMENT: f64 = 32.0;

/// The `n` operands are the tensors `0..n`, and contraction `i` makes tensor `n + i`.
pub struct Contraction {
    pub tensors: [usize; 2],
    /// The labels that the result or another tensor has. The rest are summed over.
    pub kept: Labels,
}

/// The contractions that make one tensor with the labels `output`. No other label may be in
/// only one of the `inputs`.
pub fn contractions(inputs: &[Labels], output: Labels, lengths: &[usize]) -> Vec<Contraction> {
    let mut network = Network {
        tensors: inputs.to_vec(),
        unused: Vec::from_iter(0..inputs.len()),
        contractions: Vec::new(),
        output,
        lengths,
    };
    while network.unused.len() > MAX_EXHAUSTIVE {
        network.contract_greedily();
    }
    network.contract_the_rest();
    network.contractions
}

struct Network<'a> {
    tensors: Vec<Labels>,
    /// The tensors that no contraction has taken yet.
    unused: Vec<usize>,
    contractions: Vec<Contraction>,
    output: Labels,
    lengths: &'a [usize],
}

impl Network<'_> {
    /// How many elements a tensor with these labels has.
    fn size(&self, labels: Labels) -> f64 {
        let rests = iter::successors(Some(labels), |rest| Some(rest & rest.wrapping_sub(1)));
        let labels = rests.take_while(|&rest| rest != 0).map(Labels::trailing_zeros);
        labels.map(|label| self.lengths[label as usize] as f64).product()
    }

    /// The size of an intermediate result, which is infinite if no array can have that many axes.
    fn stored_size(&self, labels: Labels) -> f64 {
        if labels.count_ones() as usize > MAX_RANK { f64::INFINITY } else { self.size(labels) }
    }

    /// The labels that are left once the unused tensors at the chosen indices have become one.
    fn kept(&self, is_chosen: impl Fn(usize) -> bool) -> Labels {
        let (mut inside, mut outside) = (0, self.output);
        for (index, &tensor) in self.unused.iter().enumerate() {
            *if is_chosen(index) { &mut inside } else { &mut outside } |= self.tensors[tensor];
        }
        inside & outside
    }

    fn push(&mut self, tensors: [usize; 2], kept: Labels) -> usize {
        self.contractions.push(Contraction { tensors, kept });
        self.tensors.push(kept);
        self.tensors.len() - 1
    }

    /// Contracts the pair that leaves the fewest elements in all. Outer products come last, since
    /// they only make later steps larger.
    fn contract_greedily(&mut self) {
        let pairs = (0..self.unused.len()).flat_map(|last| (0..last).map(move |own| [own, last]));
        let labels = |pair: [usize; 2]| pair.map(|index| self.tensors[self.unused[index]]);
        let is_linked = |&pair: &[usize; 2]| labels(pair)[0] & labels(pair)[1] != 0;
        let has_links = pairs.clone().any(|pair| is_linked(&pair));
        let candidates = pairs.filter(|pair| !has_links || is_linked(pair)).map(|pair| {
            let (kept, [left, right]) = (self.kept(|index| pair.contains(&index)), labels(pair));
            (self.stored_size(kept) - self.size(left) - self.size(right), pair, kept)
        });
        let (_, [first, last], kept) =
            candidates.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are several tensors");
        let [right, left] = [last, first].map(|index| self.unused.remove(index));
        let result = self.push([left, right], kept);
        self.unused.push(result);
    }

    /// Finds the cheapest order by dynamic programming over subsets of the unused tensors.
    fn contract_the_rest(&mut self) {
        let mut subsets = vec![Subset::default()];
        for bits in 1_usize..1 << self.unused.len() {
            let kept = self.kept(|index| bits & 1 << index != 0);
            let split = |left: usize| {
                let [first, second] = [&subsets[left], &subsets[bits ^ left]];
                let own = self.size(first.kept | second.kept);
                (first.cost + second.cost + own + COST_OF_ELEMENT * self.stored_size(kept), left)
            };
            // The last tensor stays on the right, so that each split is seen once.
            let others = bits ^ 1 << bits.ilog2();
            let lefts = iter::successors(Some(others), |left| Some(left.wrapping_sub(1) & others));
            let splits = lefts.take_while(|&left| left != 0).map(split);
            let (cost, left) = splits.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
            subsets.push(Subset { kept, cost, left });
        }
        self.push_subset(&subsets, subsets.len() - 1);
    }

    /// Returns the tensor that the subset becomes.
    fn push_subset(&mut self, subsets: &[Subset], bits: usize) -> usize {
        let Subset { kept, left, .. } = subsets[bits];
        if left == 0 {
            return self.unused[bits.ilog2() as usize];
        }
        let tensors = [left, bits ^ left].map(|own| self.push_subset(subsets, own));
        self.push(tensors, kept)
    }
}

/// The cheapest way to contract some of the unused tensors, which its index has a bit for.
#[derive(Default)]
struct Subset {
    kept: Labels,
    cost: f64,
    /// The subset that is the left operand of the last contraction, or 0 for a single tensor.
    left: usize,
}
