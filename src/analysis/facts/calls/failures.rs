//! Launches whose failure nobody can see.

use super::Calls;
use super::results::{is_call_at, is_discarded, is_returned};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::order::ORDER;

#[derive(Clone)]
pub struct UncheckedLaunch {
    pub span: Span,
    pub function: ItemId,
    /// As [`name_of_work`] gives it.
    pub work: String,
    pub kernel: Option<ItemId>,
    pub silence: Silence,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Silence {
    /// Its `Result` or its status is thrown away.
    Discarded,
    /// The runtime keeps its error, and nothing asks for that.
    Unasked,
}

impl Calls<'_> {
    /// The first of each function.
    pub fn unchecked_launches(&self) -> Vec<UncheckedLaunch> {
        let homes = self.linker.launch_homes();
        let queries = Vec::from_iter(NAMES.error_queries.iter().chain(NAMES.error_checks.iter()));
        let unread = self.project.unread_sources_with(&queries);
        let telling = in_parallel(&homes, |&home| self.only_returns_error(home).then_some(home));
        let is_rust = |function: ItemId| self.project.language(function.unit) == Language::Rust;
        let mut callers = self.graph.climb(homes.to_vec(), |it| is_rust(it) && self.passes_failure_on(it));
        callers.extend(self.graph.callers(&telling, |_| true));
        in_parallel(&self.resolver.host_functions([&homes[..], &callers].concat()), |&function| {
            let summary = self.host.summary(function);
            summary.own_events().find_map(|event| self.unchecked(event, &summary, &homes, &unread))
        })
    }

    fn unchecked(
        &self,
        event: &Event,
        summary: &Summary,
        homes: &[ItemId],
        unread: &[&SourceFile],
    ) -> Option<UncheckedLaunch> {
        let (function, is_rust) = (summary.function, self.project.language(summary.function.unit) == Language::Rust);
        let gives_result = |&callee: &ItemId| self.gives_result(callee);
        // A benchmark drops the results of whole models, which may not run on the GPU at all.
        let is_near = |callee: ItemId| !self.resolver.is_trial(function) || homes.binary_search(&callee).is_ok();
        let launch = match &event.kind {
            EventKind::Launch(launch) if !launch.is_disabled => Some(launch),
            EventKind::Call(call)
                if is_rust
                    && !self.resolver.is_test(function)
                    && call.callees().iter().any(|&callee| is_near(callee) && self.passes_failure_on(callee)) =>
            {
                None
            }
            EventKind::Call(call)
                if let &[callee] = call.callees()
                    && homes.binary_search(&callee).is_ok()
                    && !self.resolver.is_test(function)
                    && self.only_returns_error(callee) =>
            {
                None
            }
            _ => return None,
        };
        let body = self.project.body(function)?;
        let path = paths_to(&body.value, &|expr| is_call_at(expr, event.span)).pop()?;
        let is_wrapper = |other: &Event| {
            launch.is_some()
                && other.span == event.span
                && other
                    .call()
                    .is_some_and(|call| !call.callees().is_empty() && !call.callees().iter().any(gives_result))
        };
        let name = path.last()?.as_call().map(|(callee, _)| callee.name());
        let is_chevrons = !is_rust && name.is_none() && launch.is_some();
        let is_of_runtime = is_chevrons || name.is_some_and(|name| name.starts_with("cudaLaunch"));
        let silence = if is_chevrons { Silence::Unasked } else { Silence::Discarded };
        let is_unseen = (is_chevrons
            || is_discarded(&path, body) && !has(&summary.events, &mut |other| is_wrapper(other)))
            && !(is_of_runtime && self.is_asked_after(event.span, function, unread));
        let kernel = launch.and_then(|launch| Some(self.linker.kernels_launched(launch, function).kernels.first()?.1));
        let work = || {
            format!(
                "{}{}",
                if launch.is_none() { "the launch in " } else { "" },
                name_of_work(self.linker, self.project, event)
            )
        };
        is_unseen.then(|| UncheckedLaunch { span: event.span, function, work: work(), kernel, silence })
    }

    fn gives_result(&self, function: ItemId) -> bool {
        matches!(self.project.signature(function).map(|it| &it.result), Some(Type::Named(path))
            if path.name().ends_with("Result"))
    }

    /// Whether the function's `Result` tells of a launch: its own, or one of a callee whose error it returns.
    fn passes_failure_on(&self, function: ItemId) -> bool {
        let may_tell = |function| self.gives_result(function) && self.resolver.may_reach(function, Reach::Launch);
        may_tell(function)
            && self.tables.passes_failure_on.solve(function, &|&function, of| {
                let summary = self.host.summary(function);
                let is_returned = |event: &Event| {
                    let Some(body) = self.project.body(function) else { return false };
                    paths_to(&body.value, &|expr| is_call_at(expr, event.span)).pop().is_some_and(|it| is_returned(&it))
                };
                self.linker.launch_homes().binary_search(&function).is_ok()
                    || summary.own_events().any(|event| {
                        event.unfollowed_callees().iter().any(|&callee| may_tell(callee) && of(callee))
                            && is_returned(event)
                    })
            })
    }

    /// Whether the C++ function takes the last error from the runtime, and does nothing with it but return it.
    fn only_returns_error(&self, function: ItemId) -> bool {
        if self.project.language(function.unit) != Language::Cuda {
            return false;
        }
        let has_error = |value: &Value| value.involves(|part| NAMES.error_queries.has(part.call_name()));
        let (summary, is_exit) = (self.host.summary(function), |it: &Event| matches!(it.kind, EventKind::Exit(_)));
        let shows_it = |event: &Event| match &event.kind {
            EventKind::Call(call) => call.args.iter().any(has_error),
            EventKind::Macro { args, .. } => args.iter().any(has_error),
            EventKind::Store { value, .. } => has_error(value),
            EventKind::Branch(branch) if has_error(&branch.condition) => {
                branch.arms.iter().any(|arm| arm.leaves == Some(Leave::Panic) || !arm.events.iter().all(is_exit))
            }
            _ => false,
        };
        summary.result.ty != Ty::Void
            && summary
                .own_events()
                .any(|event| event.call().is_some_and(|it| NAMES.error_takers.has(it.result.call_name())))
            && !has(&summary.events, &mut |event| shows_it(event))
    }

    /// Whether the event asks for the last error by its name, or calls a function that is `known` to ask.
    fn asks(&self, event: &Event, known: &mut dyn FnMut(ItemId) -> bool) -> bool {
        let Some(call) = event.call() else { return false };
        let declared = call.callees().first().filter(|&&callee| !self.resolver.is_defined(callee));
        let is_cleared = || {
            let body = self.project.body(event.home);
            let path = body.and_then(|body| paths_to(&body.value, &|expr| is_call_at(expr, event.span)).pop());
            body.zip(path).is_some_and(|(body, path)| is_discarded(&path, body))
        };
        match call.library_name().or_else(|| Some(&self.project.declaration(*declared?).name)) {
            Some(name) if NAMES.error_queries.has(name) => !is_cleared(),
            // CUTLASS makes its status from the last error.
            Some("run") if call.args.first().is_some_and(|it| ORDER.queueing_types.has(it.ty.name())) => !is_cleared(),
            // A header that is missing may define a check by another name.
            Some(name) if has_any_of(name, "check error") => {
                call.args.is_empty() || has_any_of(name, "last launch kernel")
            }
            _ => call.callees().iter().any(|&callee| known(callee)),
        }
    }

    /// Whether a C++ function that launches also asks, itself or in a callee that launches.
    fn launcher_asks(&self, function: ItemId) -> bool {
        let is_launcher = |function: ItemId| {
            self.project.language(function.unit) == Language::Cuda && self.resolver.may_reach(function, Reach::Launch)
        };
        is_launcher(function)
            && self.tables.asks.solve(function, &|&function, of| {
                let events = &self.host.summary(function).events;
                has(events, &mut |event| self.asks(event, &mut |callee| is_launcher(callee) && of(callee)))
            })
    }

    /// Whether the function may ask for the last error after the event at `span`, or a caller after calling it.
    fn is_asked_after(&self, span: Span, function: ItemId, unread: &[&SourceFile]) -> bool {
        let asks = |event: &Event| {
            self.asks(event, &mut |callee| {
                self.resolver.may_reach(callee, Reach::LastError) || self.launcher_asks(callee)
            })
        };
        let (mut pending, mut seen) = (vec![(function, span)], FxHashSet::default());
        while let Some((function, span)) = pending.pop() {
            let summary = self.host.summary(function);
            let is_destructor = |event: &Event| {
                event.call().is_some_and(|call| {
                    call.callees().iter().any(|&it| self.project.declaration(it).name.starts_with('~'))
                })
            };
            let mut later = Vec::new();
            add_later(&summary.events, span, &is_destructor, &mut later);
            if later.into_iter().any(|event| has(std::slice::from_ref(event), &mut |it| it.span != span && asks(it))) {
                return true;
            } else if seen.insert(function) {
                pending
                    .extend(self.graph.call_sites_with_evidence(function).iter().map(|site| (site.caller, site.span)));
            }
        }
        seen.into_iter().any(|function| self.may_have_hidden_asker(function, unread))
    }

    /// Whether a caller may find the C++ function in a table, or lie in one of the `unread` sources that ask.
    fn may_have_hidden_asker(&self, function: ItemId, unread: &[&SourceFile]) -> bool {
        let item = self.project.declaration(function);
        match item.function().map(|it| &it.linkage) {
            _ if self.project.language(function.unit) == Language::Rust => false,
            Some(Linkage::Internal) => self.resolver.possible_callers(function).iter().all(|&user| user == function),
            _ if self.resolver.index.is_program(function.unit) || item.owner.is_some() => false,
            _ => unread.iter().any(|file| !file.uses_of(&item.name).is_empty()),
        }
    }
}

/// Adds the events that may follow one at `span`. `None` if there is no such one, and else whether a run goes on past
/// these `events`. One that `runs_on_exit` follows either way.
fn add_later<'e>(
    events: &'e [Event],
    span: Span,
    runs_on_exit: &dyn Fn(&Event) -> bool,
    later: &mut Vec<&'e Event>,
) -> Option<bool> {
    let has_it = |event: &Event| has(std::slice::from_ref(event), &mut |inner| inner.span == span);
    let at = events.iter().position(has_it)?;
    let goes_on = match events[at].branch().filter(|_| events[at].span != span) {
        Some(branch) => {
            let each = branch.arms.iter().filter_map(|arm| {
                Some(
                    with_stack(|| add_later(&arm.events, span, runs_on_exit, later))?
                        && arm.leaves != Some(Leave::Return),
                )
            });
            each.fold(false, |any, goes_on| any | goes_on)
        }
        // A loop may come round, and a helper that is given a closure may ask anywhere.
        None => {
            later.push(&events[at]);
            true
        }
    };
    later.extend(events[at + 1..].iter().filter(|event| goes_on || runs_on_exit(event)));
    Some(goes_on)
}
