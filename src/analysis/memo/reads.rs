//! What each remembered result has read, so that an edit drops those that it touches and no others.
//!
//! Nothing is recorded outside [`Ledger::track`]. Work must go to other threads through [`in_parallel`] alone.

use crate::model::{ItemId, Mention, UnitId, Word};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// A part of the project that an edit can change.
#[derive(Clone, Copy, Hash)]
pub enum Input<'a> {
    /// All of a unit, positions included.
    Text(UnitId),
    /// All of one item, positions included.
    Item(ItemId),
    /// One function's, or the definition of one struct, without positions.
    Signature(ItemId),
    /// What a unit declares, less positions, its functions' signatures and bodies, and its structs' fields.
    Interface(UnitId),
    AnyInterface,
    /// Which items have this name. A look-up that finds nothing reads it too.
    Name(&'a str),
    /// Which functions have this mention.
    Mention(Mention),
    /// Which files and functions have this word.
    Word(Word),
    /// Whether the unit names a GPU library.
    NamesGpu(UnitId),
    /// Which files declare dynamic shared memory.
    DynamicShared,
    /// Whether names can lead from the function to one kind of call.
    Reach(ItemId, u8),
    /// One solved fact, by the hash of its table and its key.
    Fact(u64),
}

/// Every result that is still fresh, each after those that it used; and how many have become stale.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Vec<Arc<Record>>>>, Arc<std::sync::atomic::AtomicUsize>);

struct Record {
    inputs: Box<[u64]>,
    used: Box<[Arc<Record>]>,
    is_stale: AtomicBool,
}

/// What a result was made from, if that was recorded.
#[derive(Clone)]
pub struct Provenance(Option<Arc<Record>>);

/// What a computation has read so far, if that is recorded.
pub struct Reads(Option<Frame>);

struct Frame {
    ledger: Ledger,
    inputs: FxHashSet<u64>,
    used: FxHashMap<usize, Arc<Record>>,
}

thread_local! {
    static FRAME: RefCell<Option<Frame>> = const { RefCell::new(None) };
    static IS_TRACKING: Cell<bool> = const { Cell::new(false) };
    static IS_IN_JOB: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub fn read(input: Input) {
    if IS_TRACKING.get() {
        in_frame(|frame| frame.inputs.insert(FxBuildHasher.hash_one(input)));
    }
}

fn in_frame<T>(work: impl FnOnce(&mut Frame) -> T) -> Option<T> {
    FRAME.with_borrow_mut(|frame| frame.as_mut().map(work))
}

fn ledger() -> Option<Ledger> {
    IS_TRACKING.get().then(|| in_frame(|frame| frame.ledger.clone()))?
}

/// Runs `work`, and gives what it has read instead of adding that to the computation around it.
pub(super) fn recording<T>(work: impl FnOnce() -> T) -> (T, Reads) {
    recording_in(ledger(), work)
}

/// Runs `work`, whose results are recorded as usual, but on which the running computation does not depend.
pub fn detached<T>(work: impl FnOnce() -> T) -> T {
    recording(work).0
}

/// Whether what is computed now is kept for a later audit.
pub(super) fn is_tracking() -> bool {
    IS_TRACKING.get()
}

fn recording_in<T>(ledger: Option<Ledger>, work: impl FnOnce() -> T) -> (T, Reads) {
    if ledger.is_none() && !IS_TRACKING.get() {
        return (work(), Reads(None));
    }
    let own = ledger.map(|ledger| Frame { ledger, inputs: FxHashSet::default(), used: FxHashMap::default() });
    IS_TRACKING.set(own.is_some());
    let _outer = scopeguard::guard(FRAME.replace(own), |outer| {
        IS_TRACKING.set(outer.is_some());
        FRAME.set(outer);
    });
    (work(), Reads(FRAME.take()))
}

/// Maps `items` in order. Only the outermost call uses other threads, so no job ever runs inside another.
pub fn in_parallel<T: Sync, U: Send, I: IntoIterator<Item = U>>(items: &[T], map: impl Fn(&T) -> I + Sync) -> Vec<U> {
    if IS_IN_JOB.get() || items.len() < 2 {
        return items.iter().flat_map(map).collect();
    }
    let shares: Vec<_> = items.chunks(items.len().div_ceil(32 * rayon::current_num_threads())).collect();
    let results: Vec<_> = shares.iter().map(|_| Mutex::new(Vec::new())).collect();
    run_jobs(shares.len(), &|job| {
        let found = shares[job].iter().flat_map(&map).collect();
        *results[job].lock().unwrap_or_else(PoisonError::into_inner) = found;
    });
    results.into_iter().flat_map(|found| found.into_inner().unwrap_or_else(PoisonError::into_inner)).collect()
}

/// Not generic, so that the pool's machinery is compiled once.
fn run_jobs(count: usize, job: &(dyn Fn(usize) + Sync)) {
    let ledger = ledger();
    let run = |number| {
        IS_IN_JOB.set(true);
        scopeguard::defer!(IS_IN_JOB.set(false));
        recording_in(ledger.clone(), || job(number)).1
    };
    (0..count).into_par_iter().with_max_len(1).map(run).collect::<Vec<_>>().into_iter().for_each(Reads::pass_on);
}

impl Reads {
    pub fn close(self) -> Provenance {
        Provenance(self.0.map(|Frame { ledger, inputs, used }| {
            let (inputs, used) = (inputs.into_iter().collect(), used.into_values().collect());
            let record = Arc::new(Record { inputs, used, is_stale: AtomicBool::new(false) });
            ledger.0.lock().unwrap_or_else(PoisonError::into_inner).push(record.clone());
            record
        }))
    }

    /// Adds them to the computation that is running.
    pub fn pass_on(self) {
        if let Some(Frame { inputs, used, .. }) = self.0 {
            in_frame(|frame| (frame.inputs.extend(inputs), frame.used.extend(used)));
        }
    }
}

impl Provenance {
    /// Whether the result still holds. If it does, the running computation now depends on it.
    pub fn use_if_fresh(&self) -> bool {
        let Some(record) = &self.0 else { return true };
        let is_fresh = !record.is_stale.load(Relaxed);
        if is_fresh {
            in_frame(|frame| _ = frame.used.entry(Arc::as_ptr(record).addr()).or_insert_with(|| record.clone()));
        }
        is_fresh
    }
}

impl Ledger {
    /// Runs `work` so that every result that it computes is recorded here.
    pub fn track<T>(&self, work: impl FnOnce() -> T) -> T {
        recording_in(Some(self.clone()), work).0
    }

    /// Whether so many results have become stale that those which nobody asks for again are worth freeing.
    pub fn is_worn(&self) -> bool {
        self.1.load(Relaxed) > 50 * self.0.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    /// Marks as stale each result that read one of the `changed` inputs, or used a result that did.
    /// Says whether there were any such inputs.
    pub fn invalidate<'a>(&self, changed: impl IntoIterator<Item = Input<'a>>) -> bool {
        let changed: FxHashSet<_> = changed.into_iter().map(|input| FxBuildHasher.hash_one(input)).collect();
        if changed.is_empty() {
            return false;
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|record| {
            let is_stale = record.inputs.iter().any(|input| changed.contains(input))
                || record.used.iter().any(|used| used.is_stale.load(Relaxed));
            record.is_stale.store(is_stale, Relaxed);
            self.1.fetch_add(is_stale.into(), Relaxed);
            !is_stale
        });
        true
    }
}
