//! What follows from the shifts between levels: the halo, the cells that must be loaded, and the lags.

use super::{Level, Load, PerAxis, Read, Sweep, Wavefront};

impl Wavefront {
    /// Fills in what follows from its sweeps, its stores and its width.
    pub(super) fn find_dependences(&mut self) {
        let has_halo = self.find_halo();
        self.find_loads(&has_halo);
        self.find_lags();
    }

    fn find_loads(&mut self, has_halo: &[bool]) {
        for (level, &has_halo) in has_halo.iter().enumerate() {
            let Level { block, load: Some(_), .. } = self.levels[level] else { continue };
            let mut reads = self.sweeps.iter().flat_map(|own| &own.reads).filter_map(|own| own.1);
            let overwrites =
                |sweep: &&Sweep| sweep.writes.iter().any(|own| own.outside == Some(level));
            let skipped = self.sweeps.iter().find(overwrites).map(|own| own.domain);
            let skipped = skipped.filter(|_| !reads.any(|own| own.level == level));
            let mut stored =
                self.levels.iter().filter(|own| own.block == block).flat_map(|own| &own.stored);
            let is_saved = has_halo && stored.any(|&own| Some(own) != skipped);
            self.levels[level].load = Some(Load { skipped, has_halo, is_saved });
        }
    }

    /// Each sweep runs as early as it can, and each load as late as it can. A cell that comes from memory or from
    /// another thread arrives one step later.
    fn find_lags(&mut self) {
        let mut levels = vec![None; self.levels.len()];
        let mut sweeps = Vec::new();
        for sweep in &self.sweeps {
            let earliest = |read: Read| {
                Some(levels[read.level]? + read.shift[0] + isize::from(read.crosses_threads()))
            };
            let lag = sweep.uses().filter_map(earliest).fold(0, isize::max);
            sweep.writes.iter().for_each(|own| levels[own.level] = Some(lag));
            sweeps.push(lag);
        }
        for (sweep, &lag) in self.sweeps.iter().zip(&sweeps) {
            for Read { level, shift } in
                sweep.uses().filter(|own| self.levels[own.level].load.is_some())
            {
                levels[level] = Some((lag - shift[0] - 1).min(levels[level].unwrap_or(isize::MAX)));
            }
        }
        // A thread must load each cell before it stores there.
        for (stored, Level { block, .. }) in
            self.levels.iter().enumerate().filter(|(_, own)| !own.stored.is_empty())
        {
            let first = self.levels.iter().position(|own| own.block == *block).unwrap_or(stored);
            if self.levels[first].load.is_some() {
                levels[first] = levels[first].min(levels[stored]);
            }
        }
        let least = levels.iter().flatten().copied().fold(0, isize::min);
        let lags = self
            .levels
            .iter_mut()
            .map(|own| &mut own.lag)
            .chain(self.sweeps.iter_mut().map(|own| &mut own.lag));
        lags.zip(levels.into_iter().flatten().chain(sweeps))
            .for_each(|(lag, own)| *lag = own.abs_diff(least));
    }

    /// Returns whether each level has one.
    fn find_halo(&mut self) -> Vec<bool> {
        // For each level, how far before the tile and after it some stored cell depends on that level.
        let mut needs = vec![[[0; 2]; 3]; self.levels.len()];
        let widen =
            |need: &mut PerAxis<[isize; 2]>, other: PerAxis<[isize; 2]>, shift: PerAxis<isize>| {
                for ((own, [before, after]), shift) in need.iter_mut().zip(other).zip(shift) {
                    *own = [own[0].max(before - shift), own[1].max(after + shift)];
                }
            };
        let mut all = [[0; 2]; 3];
        for sweep in self.sweeps.iter().rev() {
            for write in &sweep.writes {
                let own = needs[write.level];
                sweep.uses().for_each(|read| widen(&mut needs[read.level], own, read.shift));
            }
        }
        needs.iter().for_each(|&own| widen(&mut all, own, [0; 3]));
        self.halo = all.map(|own| own.map(isize::unsigned_abs));
        self.halo[2] = self.halo[2].map(|own| own.next_multiple_of(self.width));
        needs.into_iter().map(|own| own != [[0; 2]; 3]).collect()
    }
}
