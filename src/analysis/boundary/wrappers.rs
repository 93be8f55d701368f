//! Each call of a launch wrapper is a launch site, even where the arguments could not be followed through it.

use super::Linker;
use crate::analysis::host::summary::{Call, Event, Target, has};
use crate::analysis::memo::in_parallel;
use crate::analysis::resolve::Ty;
use crate::analysis::term::{Entry, Kind, Value};
use crate::model::*;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Default)]
pub struct Wrappers {
    /// Those that have a caller, which is counted in their place.
    pub called: BTreeSet<ItemId>,
    /// The calls of wrappers in which no summary shows a launch.
    pub unfollowed: Vec<WrapperCall>,
}

pub struct WrapperCall {
    pub span: Span,
    pub home: ItemId,
    pub wrapper: ItemId,
    /// It only passes on its own caller's list.
    pub forwards: bool,
}

/// For each wrapper, the positions of the parameters that become a kernel's arguments.
type Inlets = BTreeMap<ItemId, BTreeSet<usize>>;

impl Linker<'_> {
    pub(super) fn wrappers(&self) -> Arc<Wrappers> {
        self.tables.wrappers.get(|| {
            let mut inlets: Inlets =
                in_parallel(&self.launch_homes(), |&home| self.own_inlets(home)).into_iter().collect();
            let mut level: Vec<_> = inlets.keys().copied().collect();
            let (mut called, mut unfollowed) = (BTreeSet::new(), BTreeMap::new());
            while !level.is_empty() {
                let callers = self.resolver.host_functions(self.resolver.callers_among(&level, |_| true));
                let summaries = in_parallel(&callers, |&caller| [self.host.summary(caller)]);
                level.clear();
                for summary in &summaries {
                    let home = summary.function;
                    for (event, call) in summary.own_events().filter_map(|event| Some((event, event.call()?))) {
                        let wrappers = self.wrappers_called(call, home, &inlets);
                        called.extend(&wrappers);
                        let Some(&wrapper) = wrappers.first().filter(|_| is_unfollowed(event, call, &inlets)) else {
                            continue;
                        };
                        let lists = inlets[&wrapper].iter().map(|&inlet| self.passed_on(call.args.get(inlet)?, home));
                        let passed_on: Vec<_> = lists.flatten().collect();
                        let forwards = !passed_on.is_empty();
                        level.extend(
                            passed_on
                                .into_iter()
                                .filter(|&inlet| inlets.entry(home).or_default().insert(inlet))
                                .map(|_| home),
                        );
                        unfollowed
                            .insert((event.span, home), WrapperCall { span: event.span, home, wrapper, forwards });
                    }
                }
            }
            // The calls of a declared wrapper are launches, and no longer calls.
            let is_declared =
                |&&wrapper: &&ItemId| self.resolver.apis.declares_launch(&self.project.item(wrapper).name);
            called.extend(inlets.keys().filter(is_declared));
            let is_site = |call: &WrapperCall| !(call.forwards && called.contains(&call.home));
            Wrappers { unfollowed: unfollowed.into_values().filter(is_site).collect(), called }
        })
    }

    /// A method of a receiver whose type is unknown is taken for a wrapper of its name, if that speaks of launching.
    fn wrappers_called(&self, call: &Call, home: ItemId, inlets: &Inlets) -> Vec<ItemId> {
        let is_wrapper = |callee: &ItemId| *callee != home && inlets.contains_key(callee);
        let is_open = |receiver: &Value| {
            matches!(receiver.ty, Ty::Unknown | Ty::Generic(_)) || receiver.ty.definition().is_some()
        };
        let fits = |&method: &ItemId| {
            self.project.declaration(method).owner.is_some()
                && self.resolver.index.crates.sees(home.unit, method.unit)
                && self.project.signature(method).is_some_and(|signature| signature.params.len() == call.args.len())
        };
        match &call.target {
            Target::Method(name) if name.contains("launch") && call.args.first().is_some_and(is_open) => {
                self.resolver.index.named(name).iter().copied().filter(is_wrapper).filter(fits).collect()
            }
            _ => call.callees().iter().copied().filter(is_wrapper).collect(),
        }
    }

    /// `None` unless one of the function's own launches takes its arguments from the caller.
    fn own_inlets(&self, function: ItemId) -> Option<(ItemId, BTreeSet<usize>)> {
        let summary = self.host.summary(function);
        if !summary.forwards || self.resolver.is_gpu_library(function.unit) {
            return None;
        }
        let launches = summary.own_events().filter_map(Event::launch).filter(|launch| launch.forwards);
        let lists = launches.flat_map(|launch| launch.arguments.iter().flatten());
        let lists = lists.filter_map(|entry| if let Entry::Many(list) = entry { Some(list) } else { None });
        Some((function, lists.flat_map(|list| parameters_in(list, function)).map(|(position, _)| position).collect()))
    }

    /// The one parameter of `function` that the whole of `list` is made from, if that is no argument itself.
    fn passed_on(&self, list: &Value, function: ItemId) -> Option<usize> {
        let is_written_out = match list.buffer().kind() {
            Kind::List(list) => !matches!(list.entries.first(), Some(Entry::Many(_))),
            kind => matches!(kind, Kind::Record { .. }),
        };
        let is_argument = |ty: &Ty| match ty {
            Ty::Pointer(element) => !matches!(**element, Ty::Pointer(_)),
            _ => ty.is_number() || ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name)),
        };
        match parameters_in(list, function)[..] {
            [(position, ty)] if !is_written_out && !is_argument(ty) => Some(position),
            _ => None,
        }
    }
}

/// Whether the call of a wrapper launches, and that launch is not among the caller's own events.
fn is_unfollowed(event: &Event, call: &Call, inlets: &Inlets) -> bool {
    let is_own = |inner: &Event| inner.launch().is_some() && inner.home == event.home;
    let launches = |inner: &Event| {
        inner.launch().is_some() || inner.unfollowed_callees().iter().any(|callee| inlets.contains_key(callee))
    };
    !call.is_followed
        || has(&call.events, &mut |inner| launches(inner)) && !has(&call.events, &mut |inner| is_own(inner))
}

/// The position and the type of each parameter of `function` that `value` is made from.
fn parameters_in(value: &Value, function: ItemId) -> Vec<(usize, &Ty)> {
    let mut found = Vec::new();
    value.walk(&mut |part| {
        if let Kind::Param { function: owner, index } = part.kind()
            && *owner == function
        {
            found.push((*index, &part.ty));
        }
        true
    });
    found.sort_by_key(|(position, _)| *position);
    found.dedup_by_key(|(position, _)| *position);
    found
}
