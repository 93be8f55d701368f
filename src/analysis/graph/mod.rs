//! The call graph, as far as summaries confirm it, and the ways to fold a fact up and down it.

mod close;
mod reach;

pub use close::{Closing, Closings};
pub use reach::Goal;

use super::host::Host;
use super::host::summary::{Call, Event, EventKind, Summary, walk};
use super::memo::{Input, Memo, Rechecked, Upheaval, in_parallel};
use super::resolve::{Resolver, Ty};
use super::term::{Guard, Kind, Value};
use crate::model::{ItemId, Language, Mention, Span};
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
    reached: Rechecked<(ItemId, Goal), bool>,
}

impl Tables {
    pub fn forget(&self, upheaval: &Upheaval) -> Vec<Input<'static>> {
        self.reached.forget(|&(function, _)| upheaval.renumbers(function))
    }
}

#[derive(Clone)]
pub struct CallSite {
    pub caller: ItemId,
    pub span: Span,
    pub call: Arc<Call>,
    /// When the function is this one, if the call is of a value that may be several.
    pub guard: Guard,
}

impl<'p> Graph<'p> {
    pub fn new(resolver: &'p Resolver<'p>, host: Host<'p>, tables: &'p Tables) -> Self {
        Graph { resolver, host, tables }
    }

    /// Every call of `function`, in order.
    pub fn call_sites(self, function: ItemId) -> Arc<[CallSite]> {
        self.tables.call_sites.get(function, || {
            let possible = self.with_takers(self.resolver.possible_callers(function));
            in_parallel(&possible, |&caller| self.calls_between(caller, function)).into()
        })
    }

    /// The same, and then the calls in the C++ sources that are evidence.
    pub fn call_sites_with_evidence(self, function: ItemId) -> Vec<CallSite> {
        let (project, mut all) = (self.resolver.project, self.call_sites(function).to_vec());
        if project.language(function.unit) == Language::Cuda {
            let users = self.resolver.index.evidence_mentioning(Mention::call(&project.declaration(function).name));
            all.extend(users.flat_map(|caller| self.calls_between(caller, function)));
        }
        all
    }

    /// The functions, and those that may get a function from one of them and so call it without its name. In order.
    fn with_takers(self, mut all: Vec<ItemId>) -> Vec<ItemId> {
        let gives_function = |function: ItemId| {
            let result = &self.host.summary(function).result;
            matches!(result.ty, Ty::Pointer(_) | Ty::Unknown | Ty::Generic(_))
                && result.alternatives().iter().any(|(_, one)| self.host.function_in(one).is_some())
        };
        let mut level = all.clone();
        while !level.is_empty() {
            let givers = in_parallel(&level, |&function| gives_function(function).then_some(function));
            let takers = self.resolver.callers_among(&givers, |taker| all.binary_search(&taker).is_err());
            level = self.resolver.host_functions(takers);
            all.extend(&level);
            all.sort_unstable();
        }
        all
    }

    fn function_handed(self, arg: &Value) -> Option<ItemId> {
        let &Kind::Item(id) = arg.kind() else { return None };
        Some(self.resolver.c_definition(id).unwrap_or(id))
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
            // What a helper calls because it is handed that function, only this summary shows.
            let (summary, mut all, mut handed) = (self.host.summary(caller), Vec::new(), Vec::new());
            let mut guards = FxHashMap::default();
            walk(&summary.events, &mut |event| {
                for arm in event.branch().iter().flat_map(|branch| &branch.arms) {
                    let chosen = arm.events.iter().filter(|inner| inner.span == event.span);
                    guards.extend(chosen.map(|inner| (std::ptr::from_ref(inner), arm.guard.clone())));
                }
                let EventKind::Call(call) = &event.kind else { return };
                let guard = guards.remove(&std::ptr::from_ref(event)).unwrap_or_default();
                let own = call.callees().iter().filter(|callee| event.home == caller || handed.contains(*callee));
                all.extend(own.map(|&callee| {
                    (callee, CallSite { caller, span: event.span, call: call.clone(), guard: guard.clone() })
                }));
                if event.home == caller && call.is_followed {
                    let functions = call.args.iter().filter_map(|arg| self.function_handed(arg));
                    handed.extend(functions);
                }
            });
            all.sort_by_key(|(callee, _)| *callee);
            all.into()
        })
    }

    /// The host functions that call one of `functions`, among those that are `wanted`, in order.
    pub fn callers(self, functions: &[ItemId], wanted: impl Fn(ItemId) -> bool) -> Vec<ItemId> {
        let named = self.resolver.host_functions(self.resolver.callers_among(functions, &wanted));
        let (mut possible, callees) = (self.with_takers(named), FxHashSet::from_iter(functions));
        possible.retain(|&caller| wanted(caller));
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
