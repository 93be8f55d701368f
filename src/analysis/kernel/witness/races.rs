//! Finds, in the log of a run, two threads that touch the same bytes with nothing to order them.

use super::machine::Machine;
use super::memory::Logged;
use super::probe::{Liveness, Read};
use super::sample::{has, lanes};
use super::value::Marks;
use super::{Fault, Memory, Race, Remedy, Touch};
use crate::analysis::kernel::protocol::{Mode, Sync};
use crate::analysis::limits::Limit;
use crate::model::Span;
use rustc_hash::FxHashSet;

/// One thread's part in a logged access.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// The first lane of the block whose memory it is.
    block: u8,
    offset: i64,
    /// Its place in the log.
    time: u32,
    lane: u8,
}

/// The better of two witnesses is the lesser: one across warps, then the earliest, then one of two writes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    is_within_warp: bool,
    time: u32,
    has_read: bool,
    later: Entry,
    earlier: Entry,
}

/// What one run has shown.
#[derive(Default)]
pub struct Outcome {
    pub faults: Vec<Fault>,
    /// The stores at which two threads write the same bytes, and the accesses that leave their array.
    pub clashes: FxHashSet<Span>,
    pub is_cut_short: bool,
}

struct Search<'r> {
    liveness: Liveness<'r>,
    clashes: FxHashSet<Span>,
    compared: usize,
    /// The worst in the interval in hand.
    overlap: Overlap,
}

/// How the threads that run one store come to write the same bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Overlap {
    None,
    /// A loop to a run-time count runs from a row of fixed size into the next. The count is then not that large.
    Spill,
    Outright,
}

impl Search<'_> {
    fn is_spent(&self) -> bool {
        self.compared / 64 + self.liveness.steps / 8 > Limit::Steps.most()
    }
}

impl Machine<'_> {
    /// Only the accesses past the end of what the launch provides.
    pub fn overruns(mut self) -> Outcome {
        self.faults.retain(|fault| matches!(fault, Fault::OutOfBounds { memory, .. } if *memory != Memory::Array));
        Outcome { is_cut_short: self.is_spent(), faults: self.faults, clashes: FxHashSet::default() }
    }

    /// Adds at most one race for each array between two barriers, and for each buffer between two fences.
    pub fn outcome(mut self) -> Outcome {
        let interval = |at: &usize| {
            let access = &self.log[*at];
            let is_shared = self.regions.get(access.region).is_shared();
            (access.region.0, if is_shared { access.block_phase } else { access.grid_phase })
        };
        let mut order: Vec<_> =
            (0..self.log.len()).filter(|&at| self.regions.get(self.log[at].region).stores > 0).collect();
        order.sort_by_key(interval);
        let beyond = self
            .faults
            .iter()
            .filter_map(|fault| if let Fault::OutOfBounds { touch, .. } = fault { Some(touch.span) } else { None });
        let mut search = Search {
            liveness: Liveness::new(self.setup),
            clashes: beyond.collect(),
            compared: 0,
            overlap: Overlap::None,
        };
        let (mut found, mut reported) = (Vec::new(), FxHashSet::default());
        for accesses in order.chunk_by(|a, b| interval(a) == interval(b)) {
            if accesses.iter().any(|&at| self.log[at].mode != Mode::Read)
                && let Some(pair) = self.best_pair(accesses, &mut search)
                && reported.insert((self.access(pair.later).span, pair.is_within_warp))
            {
                found.push(self.fault(pair));
            }
        }
        self.faults.extend(found);
        Outcome { is_cut_short: self.is_spent() || search.is_spent(), faults: self.faults, clashes: search.clashes }
    }

    fn access(&self, entry: Entry) -> &Logged {
        &self.log[entry.time as usize]
    }

    fn best_pair(&self, accesses: &[usize], search: &mut Search) -> Option<Pair> {
        let is_shared = self.regions.get(self.log[accesses[0]].region).is_shared();
        let mut entries = Vec::new();
        for &time in accesses {
            let access = &self.log[time];
            // Each block has shared memory of its own.
            let block = |lane: usize| if is_shared { self.sample.block_of[lane].trailing_zeros() as u8 } else { 0 };
            let entry = |lane| Entry {
                block: block(lane),
                offset: access.address.at(lane),
                time: time as u32,
                lane: lane as u8,
            };
            entries.extend(lanes(access.threads).map(entry));
        }
        entries.sort_unstable();
        search.overlap = Overlap::None;
        let (mut best, mut rest) = (None::<Pair>, &entries[..]);
        while let Some(first) = rest.first() {
            let mut end = first.offset.saturating_add(1);
            let overlaps = |entry: &&Entry| {
                let is_inside = entry.offset < end && entry.block == first.block;
                end = end.max(entry.offset.saturating_add(self.access(**entry).width));
                is_inside
            };
            let (group, later) = rest.split_at(rest.iter().take_while(overlaps).count().max(1));
            rest = later;
            if group.iter().any(|entry| entry.lane != first.lane) {
                self.search_group(group, &mut best, search);
            }
        }
        best.filter(|_| search.overlap != Overlap::Spill)
    }

    fn overlap(&self, first: Entry, second: Entry) -> Overlap {
        let [one, other] = [first, second].map(|entry| self.sample.threads[entry.lane as usize]);
        let are_neighbours = one.block == other.block && one.rank.abs_diff(other.rank) == 1;
        let is_assumed = self.access(first).is_assumed || self.access(second).is_assumed;
        if is_assumed && first.time != second.time && !are_neighbours { Overlap::Spill } else { Overlap::Outright }
    }

    /// Looks for a better pair among accesses that overlap.
    fn search_group(&self, group: &[Entry], best: &mut Option<Pair>, search: &mut Search) {
        for &write in group.iter().filter(|entry| self.access(**entry).mode != Mode::Read) {
            let (written, mut has_clashed) = (self.access(write), false);
            search.compared += group.len();
            for &other in group.iter().filter(|other| other.lane != write.lane) {
                let its = self.access(other);
                let is_apart = write.offset >= other.offset.saturating_add(its.width)
                    || other.offset >= write.offset.saturating_add(written.width);
                if search.is_spent() {
                    return;
                } else if is_apart || its.mode == Mode::Atomic && written.mode == Mode::Atomic {
                    continue;
                } else if its.span == written.span && its.mode == written.mode {
                    if !std::mem::replace(&mut has_clashed, true) {
                        search.clashes.insert(written.span);
                    }
                    search.overlap = search.overlap.max(self.overlap(write, other));
                }
                let (earlier, later) =
                    if (write.time, write.lane) < (other.time, other.lane) { (write, other) } else { (other, write) };
                let is_within_warp = has(self.sample.warp_of[write.lane as usize], other.lane as usize);
                let pair = Pair { is_within_warp, time: later.time, has_read: its.mode == Mode::Read, later, earlier };
                if best.is_none_or(|best| pair < best)
                    && self.is_unordered(pair)
                    && self.conflict(write, other, group)
                    && (its.mode != Mode::Read || self.is_live(other, write, search))
                {
                    *best = Some(pair);
                }
            }
        }
    }

    /// Asks first about many reads at once, since those that are dead usually all are.
    fn is_live(&self, read: Entry, write: Entry, search: &mut Search) -> bool {
        let (span, time) = (self.access(read).span, Some(read.time as usize));
        let warp = self.sample.warp_of[write.lane as usize];
        let rivals = if has(warp, read.lane.into()) { warp & !(1 << write.lane) } else { !warp };
        [(None, rivals), (time, rivals), (time, 1 << read.lane)]
            .into_iter()
            .all(|(time, threads)| search.liveness.is_live(Read { span, time, threads }))
    }

    /// Whether the order of `write` and `other` makes a difference.
    fn conflict(&self, write: Entry, other: Entry, group: &[Entry]) -> bool {
        let (written, its) = (self.access(write), self.access(other));

        let own = |wanted: &dyn Fn(Entry) -> bool| group.iter().any(|&entry| entry.lane == other.lane && wanted(entry));
        match (written.mode, its.mode) {
            // The first read of a compare-and-swap loop, or a look that spares an atomic.
            (Mode::Atomic, Mode::Read) => {
                other.time > write.time
                    && !own(&|entry| entry.time > other.time && self.access(entry).mode == Mode::Atomic)
            }
            (Mode::Write, Mode::Write) => self.differ(write, other),
            (Mode::Write, Mode::Read) if written.restores(write.lane as usize) => false,
            // A thread that has stored the same value itself reads that either way.
            (Mode::Write, Mode::Read) => !own(&|entry| {
                entry.time < other.time && self.access(entry).mode == Mode::Write && !self.differ(write, entry)
            }),
            _ => true,
        }
    }

    /// Whether two stores are shown to be of different values.
    fn differ(&self, first: Entry, second: Entry) -> bool {
        let ((a, b), (one, other)) =
            ((self.access(first), self.access(second)), (first.lane as usize, second.lane as usize));
        let may_agree = Marks::MAY_AGREE
            | Marks::BLOCKS_MAY_AGREE.when(!has(self.sample.block_of[one], other))
            | Marks::LANES_MAY_AGREE.when(has(self.sample.warp_of[one], other));
        !(a.value.marks | b.value.marks).has(may_agree)
            && (a.span == b.span || (first.offset, a.width) == (second.offset, b.width))
            && a.value.at(one) != b.value.at(other)
    }

    fn is_unordered(&self, Pair { earlier, later, is_within_warp, .. }: Pair) -> bool {
        let ((first, second), (one, other)) =
            ((self.access(earlier), self.access(later)), (earlier.lane as usize, later.lane as usize));
        if !has(self.sample.block_of[one], other) {
            return !has(first.supposed, one) && !has(second.supposed, other);
        }
        let syncs = &self.clock.warp;
        let between = &syncs[syncs.partition_point(|(at, ..)| *at <= earlier.time as usize)..];
        let between = &between[..between.partition_point(|(at, ..)| *at <= later.time as usize)];
        // Only the assumption that a count is large may have put two threads that sync their warp in different ones.
        let orders = |sync| is_within_warp || sync == Sync::Warp && (first.is_assumed || second.is_assumed);
        let has_synced = |lane| between.iter().any(|&(_, sync, threads)| orders(sync) && has(threads, lane));
        first.block_phase == second.block_phase
            && self.worlds.are_compatible(first.world, second.world)
            && !(has_synced(one) && has_synced(other))
    }

    /// Whether a loop to a run-time count goes through the elements of the `other` access, and so on to other warps'.
    fn sweeps(&self, entry: Entry, other: Entry) -> bool {
        let (own, its) = (self.access(entry), self.access(other));
        let is_next = |round: &Logged| round.span == own.span && round.address.at(0) != own.address.at(0);
        own.is_assumed
            && !own.address.marks.has(Marks::VARYING)
            && its.address.marks.has(Marks::THREAD)
            && its.threads & self.sample.block_of[other.lane as usize] & !self.sample.warp_of[other.lane as usize] != 0
            && self.log.iter().any(is_next)
    }

    fn remedy(&self, earlier: Entry, later: Entry) -> Remedy {
        let (first, second) = (earlier.time as usize, later.time as usize);
        let lies_between = |(_, starts): &&(Span, Vec<usize>)| {
            let round = |time| starts.partition_point(|&start| start <= time);
            0 < round(first) && round(first) < round(second) && round(second) < starts.len()
        };
        let is_one_store = self.access(earlier).span == self.access(later).span;
        match self.clock.loops.iter().find(lies_between) {
            _ if !has(self.sample.block_of[earlier.lane as usize], later.lane as usize) => Remedy::None,
            Some(&(span, _)) => Remedy::BarrierInLoop(span),
            None if is_one_store && second - first < 2 || first == second => Remedy::None,
            None => Remedy::Barrier,
        }
    }

    fn fault(&self, Pair { earlier, later, is_within_warp, .. }: Pair) -> Fault {
        let region = self.regions.get(self.access(later).region);
        let touch = |entry: Entry| {
            let Logged { span, mode, .. } = *self.access(entry);
            Touch { thread: self.sample.threads[entry.lane as usize], span, mode }
        };
        let (array, element) = (region.name.clone(), region.element_at(earlier.offset.max(later.offset)));
        let race = Race {
            array,
            element,
            earlier: touch(earlier),
            later: touch(later),
            is_within_warp: is_within_warp && !self.sweeps(earlier, later) && !self.sweeps(later, earlier),
            remedy: self.remedy(earlier, later),
        };
        if region.is_shared() { Fault::SharedRace(race) } else { Fault::GlobalRace(race) }
    }
}
