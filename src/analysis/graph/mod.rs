//! The call graph, as far as summaries confirm it, and the ways to fold a fact up and down it.

mod reach;

pub use reach::Goal;

use super::host::Host;
use super::host::summary::{Call, Event, EventKind, Summary, walk};
use super::limits::Limit;
use super::memo::{Memo, Solver, in_parallel};
use super::resolve::Resolver;
use super::term::{Key, Substitution};
use crate::model::{ItemId, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Graph<'p> {
    resolver: &'p Resolver<'p>,
    host: Host<'p>,
    tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    /// The calls that each function makes, by callee.
    calls: Memo<ItemId, Arc<[(ItemId, CallSite)]>>,
    call_sites: Memo<ItemId, Arc<[CallSite]>>,
    reached: Solver<(ItemId, Goal), bool>,
    /// What was last answered, in an audit whose results are kept.
    answers: std::sync::Mutex<FxHashMap<(ItemId, Goal), bool>>,
}

#[derive(Clone)]
pub struct CallSite {
    pub caller: ItemId,
    pub span: Span,
    pub call: Arc<Call>,
}

impl<'p> Graph<'p> {
    pub fn new(resolver: &'p Resolver<'p>, host: Host<'p>, tables: &'p Tables) -> Self {
        Graph { resolver, host, tables }
    }

    /// Every call of `function`, in order.
    pub fn call_sites(self, function: ItemId) -> Arc<[CallSite]> {
        self.tables.call_sites.get(function, || {
            in_parallel(&self.resolver.possible_callers(function), |&caller| self.calls_between(caller, function))
                .into()
        })
    }

    pub fn calls_between(self, caller: ItemId, callee: ItemId) -> Vec<CallSite> {
        let all = self.calls_in(caller);
        all[all.partition_point(|(its, _)| *its < callee)..]
            .iter()
            .take_while(|(its, _)| *its == callee)
            .map(|(_, site)| site.clone())
            .collect()
    }

    fn calls_in(self, caller: ItemId) -> Arc<[(ItemId, CallSite)]> {
        self.tables.calls.get(caller, || {
            let (summary, mut all) = (self.host.summary(caller), Vec::new());
            walk(&summary.events, &mut |event| {
                if let EventKind::Call(call) = &event.kind
                    && event.home == caller
                {
                    all.extend(
                        call.callees()
                            .iter()
                            .map(|&callee| (callee, CallSite { caller, span: event.span, call: call.clone() })),
                    );
                }
            });
            all.sort_by_key(|(callee, _)| *callee);
            all.into()
        })
    }

    /// The host functions that call one of `functions`, among those that are `wanted`, in order.
    pub fn callers(self, functions: &[ItemId], wanted: impl Fn(ItemId) -> bool) -> Vec<ItemId> {
        let (possible, callees) = (
            self.resolver.host_functions(self.resolver.callers_among(functions, wanted)),
            FxHashSet::from_iter(functions),
        );
        in_parallel(&possible, |&caller| {
            self.calls_in(caller).iter().any(|(callee, _)| callees.contains(callee)).then_some(caller)
        })
    }

    /// `seeds`, and at any distance the callers of each function that `goes_on`, in order.
    pub fn climb(self, seeds: Vec<ItemId>, goes_on: impl Fn(ItemId) -> bool + Sync) -> Vec<ItemId> {
        let (mut level, mut all) = (self.resolver.host_functions(seeds), FxHashSet::default());
        while !level.is_empty() {
            all.extend(level.iter().copied());
            level = self.callers(&in_parallel(&level, |&function| goes_on(function).then_some(function)), |caller| {
                !all.contains(&caller)
            });
        }
        self.resolver.host_functions(all.into_iter().collect())
    }

    /// Restates `item` at each call of its function, and so on upwards, until it no longer depends on parameters.
    ///
    /// `openness` tells open items apart, and is `None` for a closed one. An item that nobody calls for stays open.
    pub fn close<T>(
        self,
        function: ItemId,
        item: T,
        openness: impl Fn(&T) -> Option<Key>,
        restate: impl Fn(&T, &CallSite, &mut Substitution) -> Option<T>,
    ) -> Vec<(ItemId, T)> {
        let (mut pending, mut closed, mut seen) =
            (vec![(function, item, 0)], Vec::new(), FxHashMap::<ItemId, FxHashSet<Key>>::default());
        let mut callees = Vec::new();
        while let Some((function, item, depth)) = pending.pop() {
            let sites = openness(&item).map(|key| (key, self.call_sites(function)));
            let Some((key, sites)) = sites.filter(|(_, sites)| !sites.is_empty()) else {
                closed.push((function, item));
                continue;
            };
            callees.truncate(depth);
            let (forms, summary) = (seen.entry(function).or_default(), self.host.summary(function));
            // A recursive call that leaves it open adds nothing to what the other callers give.
            let is_recursive = !forms.is_empty() && callees.contains(&function);
            if !is_recursive
                && forms.insert(key)
                && self.resolver.gaps.allow(
                    Limit::Contexts,
                    forms.len(),
                    self.resolver.project.item(function).name_span,
                )
            {
                callees.push(function);
                pending.extend(sites.iter().rev().filter_map(|site| {
                    Some((site.caller, restate(&item, site, &mut summary.at(&site.call))?, depth + 1))
                }));
            }
        }
        closed
    }

    /// What `find` makes of each event that is written in `function`, in order.
    pub fn in_events<T, I: IntoIterator<Item = T>>(
        self,
        function: ItemId,
        find: impl Fn(&Summary, &Event) -> I,
    ) -> Arc<[T]> {
        let summary = self.host.summary(function);
        summary.own_events().flat_map(|event| find(&summary, event)).collect()
    }
}
