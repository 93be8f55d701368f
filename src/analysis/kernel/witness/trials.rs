//! The sizes at which a kernel is run, and what a fault must survive where its launch leaves them open.

use super::machine::Setup;
use super::races::Outcome;
use super::sizes::{BlockSizes, MOST_THREADS};
use super::{Extent, Fault, Launch, MaskFault, Origin, Verdict, Witness};
use crate::analysis::kernel::Kernels;
use crate::analysis::kernel::protocol::{Digest, Instance, Launchers, Routine, Traits};
use crate::analysis::limits::Limit;
use crate::analysis::memo::Memo;
use crate::model::{Inspection, ItemId, Language, Name, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// How each trial ended, by its routine's digest and its launch. It serves for every instance with the same protocol,
/// and after an edit that only moves the code.
pub type Trials = Memo<(u64, Launch), Arc<Ending>>;

#[derive(Default)]
pub struct Ending {
    found: Vec<Found>,
    is_cut_short: bool,
    /// Those of the routine that was run, if it has faults.
    spans: Vec<Span>,
}

impl Kernels<'_> {
    /// Searches a kernel under each of its `launches`. With none, the kernel's own code and the settings stand in.
    pub fn verdict(&self, kernel: ItemId, launches: &[Launch]) -> Verdict {
        let open = self.trials(kernel, launches, Launchers::Open);
        let verdict = self.verdict_of(kernel, &open);
        // A fault must also show with the values that callers give to the launchers' template parameters.
        let called = (!verdict.witnesses.is_empty()).then(|| self.trials(kernel, launches, Launchers::AsCalled));
        called.filter(|called| *called != open).map_or(verdict, |called| self.verdict_of(kernel, &called))
    }

    fn verdict_of(&self, kernel: ItemId, mut trials: &[(Instance, Launch)]) -> Verdict {
        let (item, mut verdict) = (self.project.item(kernel), Verdict::default());
        if !self.resolver.gaps.allow(Limit::Trials, trials.len(), item.name_span) {
            trials = &trials[..Limit::Trials.most()];
        }
        let mut routines = FxHashMap::default();
        for (instance, launch) in trials {
            match routines.entry(instance).or_insert_with(|| self.lowered(instance).map(|it| (it.digest(), it))) {
                Some((_, routine)) if routine.traits.has(Traits::GOTO) => verdict.inspection = Inspection::Goto,
                Some((digest, routine)) if !routine.traits.has(Traits::FLAW) => {
                    let run = || Arc::new(Trial::run(routine, launch, digest));
                    let ending = self.tables.trials.get((digest.hash, launch.unplaced()), run);
                    if ending.is_cut_short {
                        verdict.inspection = Inspection::TooLong;
                    }
                    for found in ending.found_in(digest, launch) {
                        verdict.add(&item.name, self.project.language(kernel.unit), found);
                    }
                }
                _ => verdict.inspection = Inspection::Unparsed,
            }
        }
        if verdict.inspection == Inspection::TooLong {
            self.resolver.gaps.record(Limit::Steps, item.name_span);
        }
        verdict
    }

    /// Each instance of the kernel with each unlike launch of it.
    fn trials(&self, kernel: ItemId, launches: &[Launch], launchers: Launchers) -> Vec<(Instance, Launch)> {
        let mut launches: Vec<_> = launches.iter().cloned().chain(self.configured_launches(kernel)).collect();
        launches.extend(launches.is_empty().then(Launch::default));
        let (all, open) = (self.launched_instances(kernel, launchers), [Instance::open(kernel)]);
        // `None` stands for any site.
        let mut instances: FxHashMap<Option<Span>, Vec<Instance>> = FxHashMap::default();
        let mut known = FxHashSet::default();
        for (site, instance) in all.iter().flat_map(|(site, instance)| [(Some(*site), instance), (None, instance)]) {
            if site.is_some() || instance.is_some() {
                let own = instances.entry(site).or_default();
                own.extend(instance.iter().filter(|&instance| known.insert((site, instance))).cloned());
            }
        }
        // A macro that launches several instances gives each sizes of its own, and which is not known.
        let mut blocks: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
        for launch in launches.iter().filter(|launch| matches!(launch.origin, Origin::Site(_))) {
            blocks.entry(launch.origin.span()).or_default().insert(launch.block);
        }
        let mut shared: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
        launches
            .iter()
            .for_each(|launch| _ = shared.entry(launch.origin.clone()).or_default().insert(launch.shared_bytes));
        for launch in launches.iter_mut().filter(|launch| shared[&launch.origin].len() > 1) {
            launch.shared_bytes.take_if(|_| instances.get(&launch.origin.span()).is_some_and(|all| all.len() > 1));
        }
        let (unknown, mut seen, mut trials) = (Launch::default(), FxHashSet::default(), Vec::new());
        for launch in &launches {
            let site = launch.origin.span();
            let launched = instances.get(&site).map_or(&open[..], Vec::as_slice);
            let launch = if launched.len() > 1 && blocks.get(&site).is_some_and(|all| all.len() > 1) {
                &unknown
            } else {
                launch
            };
            let form = launch.form();
            trials.extend(
                launched
                    .iter()
                    .filter(|&instance| seen.insert((instance, form)))
                    .map(|instance| (instance.clone(), launch.clone())),
            );
        }
        trials
    }

    fn configured_launches(&self, kernel: ItemId) -> impl Iterator<Item = Launch> {
        let (name, file) = (&self.project.item(kernel).name, self.project.unit(kernel.unit).file);
        let extents = |sizes: Option<[u32; 3]>| sizes.map(|sizes| sizes.map(Extent::Exactly)).unwrap_or_default();
        let entries =
            self.project.options.of(file).kernels.iter().filter(move |entry| entry.name.is_match(name.as_str()));
        entries.map(move |entry| Launch {
            origin: Origin::Settings,
            block: extents(entry.block),
            grid: extents(entry.grid),
            ..Launch::default()
        })
    }
}

struct Trial<'t> {
    routine: &'t Routine,
    launch: &'t Launch,
    ending: Ending,
}

/// The faults at one size of block.
#[derive(Clone)]
struct Found {
    faults: Vec<Fault>,
    block: [u32; 3],
    origin: Origin,
}

impl Ending {
    /// The same faults, at their places in a like routine under a like launch.
    fn found_in(&self, digest: &Digest, launch: &Launch) -> Vec<Found> {
        let places: FxHashMap<_, _> = self.spans.iter().zip(&digest.spans).collect();
        let relocate = |span: &mut Span| *span = places.get(span).map_or(*span, |&&own| own);
        let mut all = self.found.clone();
        for Found { faults, origin, .. } in &mut all {
            faults.iter_mut().flat_map(Fault::spans_mut).for_each(relocate);
            match origin {
                Origin::Bounds(span) => relocate(span),
                _ => *origin = launch.origin.clone(),
            }
        }
        all
    }
}

impl Trial<'_> {
    fn run(routine: &Routine, launch: &Launch, digest: &Digest) -> Ending {
        let mut trial = Trial { routine, launch, ending: Ending::default() };
        trial.search();
        let mut ending = trial.ending;
        ending.found.retain(|found| !found.faults.is_empty());
        if !ending.found.is_empty() {
            ending.spans.clone_from(&digest.spans);
        }
        ending
    }

    fn search(&mut self) {
        let sizes = BlockSizes::new(self.routine, self.launch);
        let is_example = matches!(self.launch.origin, Origin::Example(..));
        let (mut block, mut outcome) = (sizes.usual, self.outcome(sizes.usual));
        if sizes.is_open && !outcome.faults.is_empty() {
            // Threads that get in each other's way show a block larger than the one that the kernel is written for.
            let inherent =
                if outcome.clashes.is_empty() { FxHashSet::default() } else { self.outcome(sizes.smallest).clashes };
            while let Some(half) = sizes.below(block).filter(|_| !outcome.clashes.is_subset(&inherent)) {
                (block, outcome) = (half, self.outcome(half));
            }
            let least = std::array::from_fn(|axis| sizes.least[axis].min(block[axis]));
            let others = if least == block { outcome.faults.clone() } else { self.outcome(least).faults };
            let is_too_large =
                others.iter().any(|fault| matches!(fault, Fault::OutOfBounds { touch, .. } if touch.thread.rank > 0));
            // A mask of the first few lanes suits a block of as few threads.
            let suits_fewer = |fault: &Fault| match fault {
                Fault::Mask(MaskFault { mask, absent: None, .. }) => mask & mask.wrapping_add(1) == 0,
                _ => false,
            };
            outcome.faults.retain(|fault| {
                !is_too_large && !suits_fewer(fault) && others.iter().any(|other| other.identity() == fault.identity())
            });
        }
        self.ending.found.push(Found { faults: outcome.faults, block, origin: self.launch.origin.clone() });
        if let Some((largest, origin)) = sizes.largest.filter(|_| !is_example) {
            let mut faults = self.outcome(largest).faults;
            faults.retain(|fault| matches!(fault, Fault::Mask(_) | Fault::OutOfBounds { .. }));
            self.ending.found.push(Found { faults, block: largest, origin });
        }
    }

    fn outcome(&mut self, block: [u32; 3]) -> Outcome {
        // A grid has more than one block along an axis only if the kernel tells them apart.
        let grid = std::array::from_fn(|axis| {
            self.launch.grid[axis].exact().or((!self.routine.traits.has(Traits::block_index(axis))).then_some(1))
        });
        let threads = block.iter().try_fold(1u32, |all, &size| all.checked_mul(size));
        if !threads.is_some_and(|threads| (1..=MOST_THREADS).contains(&threads)) || grid.contains(&Some(0)) {
            return Outcome::default();
        }
        let machine = Setup { kernel: self.routine, launch: self.launch, block, grid }.run(None);
        let outcome =
            if matches!(self.launch.origin, Origin::Example(..)) { machine.overruns() } else { machine.outcome() };
        self.ending.is_cut_short |= outcome.is_cut_short;
        outcome
    }
}

impl Verdict {
    /// Keeps one witness for a race that several launches show, which is one across warps if there is any.
    fn add(&mut self, kernel: &Name, language: Language, Found { mut faults, block, origin }: Found) {
        let known = &mut self.witnesses;
        faults.retain(|fault| !known.iter().any(|old| old.fault.stands_for(fault)));
        known.retain(|old| !faults.iter().any(|fault| fault.stands_for(&old.fault)));
        let witness = |fault| Witness { kernel: kernel.clone(), language, fault, block, origin: origin.clone() };
        known.extend(faults.into_iter().map(witness));
    }
}
