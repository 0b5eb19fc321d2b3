//! Turns launches into sweeps and levels, one launch at a time.

use std::ops::Range;

use super::super::{GROUP_SIZE, MAX_32_BIT_SPAN, MAX_SCATTERED_LANES, PACKET_BYTES};
use super::views::Touched;
use super::{
    Block, Candidate, Domain, DomainForm, Level, Load, Member, Mesh, PerAxis, Read, Sweep,
    Wavefront, Write,
};
use crate::ir::{DType, Definition, IdVec, Limits, ValueId};

const THREADS_ACROSS: usize = 16;

pub struct Builder<'a> {
    pub mesh: &'a Mesh,
    /// Its lags, halo and stores are yet to be found.
    wavefront: Wavefront,
    launches: Vec<&'a Candidate<'a>>,
    pub domains: Vec<Domain>,
    pub interior: PerAxis<Range<usize>>,
    blocks: Vec<History>,
}

/// What the launches so far have done with a block.
#[derive(Clone, Default)]
struct History {
    /// Its latest level, if it has any.
    level: Option<usize>,
    /// The domains in which sweeps have written it.
    written: Vec<usize>,
    /// Whether some load reads it from memory, and not from a level.
    is_read_directly: bool,
}

impl<'a> Builder<'a> {
    pub fn new(mesh: &'a Mesh, limits: &Limits) -> Self {
        // A tile of two axes loses much more to its halo, unless it is large.
        let threads = match mesh.rank {
            3 => [limits.large_group_size / THREADS_ACROSS, THREADS_ACROSS],
            _ => [1, GROUP_SIZE / 2],
        };
        let wavefront = Wavefront { rank: mesh.rank, threads, ..Wavefront::default() };
        let blocks = vec![History::default(); mesh.shapes.len()];
        let interior = mesh.extents.map(|extent| 0..extent);
        Self { mesh, wavefront, launches: Vec::new(), domains: Vec::new(), interior, blocks }
    }

    /// Returns `None` if the launch doesn't fit. The builder is then of no further use.
    pub fn add(&mut self, launch: &'a Candidate<'a>) -> Option<()> {
        let Candidate { kernel, sizes, views, inputs, outputs } = *launch;
        let types = kernel.inputs.iter().copied().chain(kernel.store_types());
        inputs
            .iter()
            .chain(outputs)
            .zip(types)
            .try_for_each(|(&own, dtype)| self.note_type(own, dtype))?;
        let domain = |(&block, view)| Some(self.number_of(self.mesh.domain(block, view)?));
        let domains: Vec<_> =
            outputs.iter().zip(&views.stores).map(domain).collect::<Option<_>>()?;

        // All the loads of a launch come before its stores.
        let mut sweeps = Vec::new();
        for (first, &domain) in
            domains.iter().enumerate().filter(|(at, own)| !domains[..*at].contains(own))
        {
            let stores =
                Vec::from_iter((first..domains.len()).filter(|&own| domains[own] == domain));
            sweeps.push((self.sweep(launch, domain, &stores)?, stores));
        }
        for (mut sweep, stores) in sweeps {
            for store in stores {
                sweep.writes.push(self.write(
                    outputs[store],
                    kernel.stores[store].value,
                    sweep.domain,
                )?);
            }
            self.wavefront.sweeps.push(sweep);
        }
        self.launches.push(launch);
        let alike =
            self.launches.iter().position(|own| own.kernel == kernel && own.sizes == sizes)?;
        self.wavefront.launches.push(Member {
            kernel: kernel.clone(),
            alike,
            inputs: inputs.to_vec(),
        });
        Some(())
    }

    /// Blocks are numbered in the order of their first use, and the pool may have given one to another type since.
    fn note_type(&mut self, block: usize, dtype: DType) -> Option<()> {
        let blocks = &mut self.wavefront.blocks;
        blocks.extend(
            (block == blocks.len())
                .then_some(Block { dtype, spacings: self.mesh.shapes[block].spacings }),
        );
        (blocks[block].dtype == dtype).then_some(())
    }

    fn number_of(&mut self, domain: Domain) -> usize {
        self.domains.iter().position(|&own| own == domain).unwrap_or_else(|| {
            let is_whole = [0, 1, 2].map(|axis| domain.counts[axis] == self.mesh.extents[axis]);
            let Domain { steps, kernel_axes, .. } = domain;
            let has_interior = self.narrow_interior(&domain);
            self.wavefront.domains.push(DomainForm { steps, is_whole, has_interior, kernel_axes });
            self.domains.push(domain);
            self.domains.len() - 1
        })
    }

    /// Keeps the interior to the centre's side of a domain's edges. Returns whether that is within the domain.
    fn narrow_interior(&mut self, domain: &Domain) -> bool {
        let centre = self.mesh.centre();
        let missed = domain.misses(centre);
        for axis in missed.map_or(0..3, |axis| axis..axis + 1) {
            let (Range { start, end }, own) = (domain.span(axis), &mut self.interior[axis]);
            for edge in [start, end] {
                *own = if edge <= centre[axis] {
                    edge.max(own.start)..own.end
                } else {
                    own.start..edge.min(own.end)
                };
            }
        }
        missed.is_none()
    }

    /// The guards of the region in which a launch makes a `store` at the centre.
    fn interior_guards(&mut self, launch: &Candidate<'_>, store: usize) -> Vec<(ValueId, bool)> {
        let central = launch.views.regions.iter().find_map(|region| {
            let domain = self.mesh.domain(launch.outputs[store], region.stores[store].as_ref()?)?;
            domain.misses(self.mesh.centre()).is_none().then_some((domain, &region.guards))
        });
        central
            .filter(|(domain, guards)| !guards.is_empty() && self.narrow_interior(domain))
            .map_or_else(Vec::new, |own| own.1.clone())
    }

    /// The sweep for some `stores` of a launch, with no writes yet.
    fn sweep(&mut self, launch: &Candidate<'_>, domain: usize, stores: &[usize]) -> Option<Sweep> {
        let kernel = launch.kernel;
        let mut is_needed = IdVec::filled(kernel.values().len(), false);
        stores.iter().for_each(|&own| is_needed[kernel.stores[own].value] = true);
        let (mut reads, mut computed) = (Vec::new(), Vec::new());
        for (id, value) in kernel.values().rev() {
            if !is_needed[id] {
                continue;
            }
            if let Definition::Load { slot, .. } = value.definition {
                let block = launch.inputs[slot.index()];
                if let Some(shift) = self.shift(launch, stores[0], id, block) {
                    reads
                        .push((id, shift.map(|shift| Read { level: self.level_of(block), shift })));
                    continue;
                }
                self.blocks[block].written.is_empty().then_some(())?;
                self.blocks[block].is_read_directly = true;
            }
            kernel.operands(id).into_iter().for_each(|own| is_needed[own] = true);
            computed.push(id);
        }
        reads.reverse();
        computed.reverse();
        let interior_guards = self.interior_guards(launch, stores[0]);
        Some(Sweep {
            launch: self.launches.len(),
            domain,
            lag: 0,
            reads,
            computed,
            interior_guards,
            writes: Vec::new(),
        })
    }

    /// The one shift from the cells of a `store` to those of a `load` from a block, if there is one. It is
    /// `Some(None)` if the two are never made at the same position.
    fn shift(
        &self,
        launch: &Candidate<'_>,
        store: usize,
        load: ValueId,
        block: usize,
    ) -> Option<Option<PerAxis<isize>>> {
        launch.views.regions.iter().try_fold(None, |known, region| {
            match (&region.stores[store], &region.loads[load]) {
                (None, _) | (_, Touched::Nothing) => Some(known),
                (_, Touched::Other) => None,
                (Some(stored), Touched::View(loaded)) => {
                    let stored = self.mesh.domain(launch.outputs[store], stored)?;
                    let shift = self.mesh.shift(&stored, &self.mesh.domain(block, loaded)?)?;
                    known.is_none_or(|own| own == shift).then_some(Some(shift))
                }
            }
        })
    }

    fn level_of(&mut self, block: usize) -> usize {
        self.blocks[block].level.unwrap_or_else(|| self.add_level(block, Some(Load::default())))
    }

    fn add_level(&mut self, block: usize, load: Option<Load>) -> usize {
        // The interior has only slices that the block is known to have whole.
        let shape = self.mesh.shapes[block];
        let [_, rows, columns] = shape.extents();
        for (axis, end) in [shape.end / shape.pitches[0], rows, columns].into_iter().enumerate() {
            self.interior[axis].end = self.interior[axis].end.min(end * shape.spacings[axis]);
        }
        self.wavefront.levels.push(Level { block, load, ..Level::default() });
        *self.blocks[block].level.insert(self.wavefront.levels.len() - 1)
    }

    fn write(&mut self, block: usize, value: ValueId, domain: usize) -> Option<Write> {
        (!self.blocks[block].is_read_directly).then_some(())?;
        let is_whole = self.domains[domain].counts == self.mesh.shapes[block].extents();
        let outside = (!is_whole).then(|| self.level_of(block));
        if !self.blocks[block].written.contains(&domain) {
            self.blocks[block].written.push(domain);
        }
        Some(Write { value, level: self.add_level(block, None), outside })
    }

    /// The wavefront of the launches so far, which the `later` ones follow. `None` if its halo is too wide.
    pub fn finish(
        &self,
        later: &[Candidate<'_>],
        is_dead: &dyn Fn(usize) -> bool,
    ) -> Option<Wavefront> {
        let mut wavefront = self.wavefront.clone();
        for (number, block) in self.blocks.iter().enumerate() {
            if let Some(level) = block.level
                && !self.is_overwritten(number, later).unwrap_or_else(|| is_dead(number))
            {
                wavefront.levels[level].stored.clone_from(&block.written);
            }
        }
        let sizes = wavefront.levels.iter().map(|own| wavefront.dtype(own).size());
        wavefront.width = MAX_SCATTERED_LANES.min(PACKET_BYTES / sizes.max()?);
        let spans = self.launches.iter().map(|own| own.sizes.span);
        let cells = self.mesh.extents.iter().product::<usize>() as u64;
        wavefront.has_wide_indices = spans.fold(cells, u64::max) > MAX_32_BIT_SPAN;
        wavefront.find_dependences();
        // A coordinate wraps around at most once.
        let fits =
            |axis: usize| wavefront.halo[axis].iter().all(|&own| own <= self.mesh.extents[axis]);
        ((0..3).all(fits) && !wavefront.tile().contains(&0)).then_some(wavefront)
    }

    /// Whether the next launch to use a block overwrites all that the sweeps have written there, without reading
    /// it. `None` if no launch uses it.
    fn is_overwritten(&self, block: usize, later: &[Candidate<'_>]) -> Option<bool> {
        let next =
            later.iter().find(|own| own.inputs.contains(&block) || own.outputs.contains(&block))?;
        let stores = next.outputs.iter().zip(&next.views.stores).zip(next.kernel.store_types());
        let stores = stores.filter(|&((&own, _), dtype)| {
            own == block && self.wavefront.blocks.get(block).is_some_and(|own| own.dtype == dtype)
        });
        let domains =
            Vec::from_iter(stores.filter_map(|((_, view), _)| self.mesh.domain(block, view)));
        let is_covered = |&own: &usize| domains.iter().any(|next| next.covers(&self.domains[own]));
        Some(!next.inputs.contains(&block) && self.blocks[block].written.iter().all(is_covered))
    }
}
