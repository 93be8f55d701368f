//! Carries what depends on a function's parameters up to its callers, until it no longer does.

use super::{CallSite, Graph};
use crate::analysis::host::summary::Event;
use crate::analysis::limits::Limit;
use crate::analysis::memo::Memo;
use crate::analysis::term::{Key, Substitution};
use crate::model::ItemId;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// One question that is asked of an item `T`, and whose answers are `R`.
pub struct Closing<'c, T, R> {
    /// Tells open items apart, and is `None` for a closed one.
    pub openness: &'c dyn Fn(&T) -> Option<Key>,
    pub restate: &'c dyn Fn(&T, &CallSite, &mut Substitution) -> Option<T>,
    /// For an item in the terms of this function. One that nobody calls for is still open.
    pub answer: &'c dyn Fn(ItemId, &T) -> Vec<R>,
    pub table: &'c Closings<T, R>,
}

/// What each direct caller makes of an event, by that one's address. An edit of one caller spares the others.
pub type Closings<T, R> = Memo<(usize, ItemId), Arc<[Stage<T, R>]>>;

#[derive(Clone)]
pub enum Stage<T, R> {
    /// In the terms of this function, so many calls up.
    Open(ItemId, Arc<T>, usize),
    Answered(Vec<R>),
}

impl Graph<'_> {
    /// The answers for `item`, which is made from an `event` of its home's summary and from nothing else.
    pub fn close<T: Clone, R: Clone>(self, event: &Event, item: T, closing: &Closing<T, R>) -> Vec<R> {
        let (mut pending, mut answers) = (vec![Stage::Open(event.home, Arc::new(item), 0)], Vec::new());
        let (mut seen, mut callees) = (FxHashMap::<ItemId, FxHashSet<Key>>::default(), Vec::new());
        while let Some(stage) = pending.pop() {
            let (function, item, depth) = match stage {
                Stage::Open(function, item, depth) => (function, item, depth),
                Stage::Answered(more) => {
                    answers.extend(more);
                    continue;
                }
            };
            let sites = (closing.openness)(&item).map(|key| (key, self.call_sites(function)));
            let Some((key, sites)) = sites.filter(|(_, sites)| !sites.is_empty()) else {
                answers.extend((closing.answer)(function, &item));
                continue;
            };
            callees.truncate(depth);
            let (forms, name) = (seen.entry(function).or_default(), self.resolver.project.item(function).name_span);
            // A recursive call that leaves it open adds nothing to what the other callers give.
            let is_recursive = !forms.is_empty() && callees.contains(&function);
            if is_recursive || !forms.insert(key) || !self.resolver.gaps.allow(Limit::Contexts, forms.len(), name) {
                continue;
            }
            callees.push(function);
            for caller in sites.chunk_by(|one, other| one.caller == other.caller).rev().map(|all| all[0].caller) {
                let stages = || self.stages_in(caller, function, &*item, depth + 1, closing);
                let key = (std::ptr::from_ref(event).addr(), caller);
                pending
                    .extend(if depth == 0 { closing.table.get(key, stages) } else { stages() }.iter().rev().cloned());
            }
        }
        answers
    }

    fn stages_in<T, R>(
        self,
        caller: ItemId,
        callee: ItemId,
        item: &T,
        depth: usize,
        closing: &Closing<T, R>,
    ) -> Arc<[Stage<T, R>]> {
        let summary = self.host.summary(callee);
        let stage = |site: CallSite| {
            let item = (closing.restate)(item, &site, &mut summary.at(&site.call))?;
            Some(match (closing.openness)(&item) {
                Some(_) => Stage::Open(caller, item.into(), depth),
                None => Stage::Answered((closing.answer)(caller, &item)),
            })
        };
        self.calls_between(caller, callee).into_iter().filter_map(stage).collect()
    }
}
