//! Calls that only a first run makes, and so a run before the capture.

use super::timeline::{Region, Timeline};
use crate::analysis::facts::prelude::*;

impl Timeline<'_> {
    /// Whether it happens only at first: by a counter or an atomic flag, or to fill in what a warm-up has filled in.
    pub(super) fn is_for_first_run(&self, at: usize, region: &Region) -> bool {
        let is_one_shot = |name: &str| matches!(name, "swap" | "fetch_add" | "compare_exchange");
        let counts = |part: &Value| part.call_name().is_some_and(is_one_shot);
        self.path(at).take_while(|&step| step > region.begin).any(|step| {
            self.steps[step].event.branch().is_some_and(|branch| {
                branch.condition.involves(counts) || self.is_warmed_up(step, region) && self.settles(step, branch)
            }) || self.initialises_static(step) && self.is_warmed_up(step, region)
        })
    }

    /// Whether the step is in the initialiser of a C++ function's `static`, which runs in the first call alone.
    fn initialises_static(&self, at: usize) -> bool {
        let (event, captures) = (self.steps[at].event, self.captures);
        let gather = || {
            let mut all = Vec::new();
            let Some(body) = captures.project.body(event.home) else { return all.into() };
            body.value.walk(&mut |expr| {
                if let ExprKind::Let(declared) = &expr.kind
                    && matches!(declared.pattern, Pattern::Bind(local) if body.local(local).storage == Storage::Static)
                {
                    all.extend(declared.value.as_ref().map(|value| value.span));
                }
            });
            all.into()
        };
        captures.project.language(event.home.unit) == Language::Cuda
            && captures.tables.static_initialisers.get(event.home, gather).iter().any(|it| it.contains(event.span))
    }

    /// Whether a call that leads to the step was also made before the capture, on the same object and with the same sizes.
    pub(super) fn is_warmed_up(&self, at: usize, region: &Region) -> bool {
        let is_repeat = |call: &Call, earlier: &Call| {
            let is_alike = |(index, (new, old)): (usize, (&Value, &Value))| {
                new.key() == old.key() || index > 0 && !new.ty.is_number()
            };
            !call.callees().is_empty()
                && call.callees() == earlier.callees()
                && call.args.iter().zip(&earlier.args).enumerate().all(is_alike)
        };
        let known = &self.steps[region.begin].known;
        let is_sure = |test: &Test| {
            known.iter().any(|held| held == test) || matches!(test.term.kind(), Kind::Derived { how: How::Round, .. })
        };
        let mut calls =
            self.path(at).take_while(|&step| step > region.begin).filter_map(|it| self.steps[it].event.call());
        self.context.is_some_and(|context| context.is_warmed_up)
            || calls.any(|call| {
                self.steps[..region.begin].iter().any(|step| {
                    step.event.call().is_some_and(|earlier| is_repeat(call, earlier))
                        && step.region.is_none()
                        && step.known.iter().all(is_sure)
                })
            })
    }

    /// Whether the branch sets a field or a global that its own condition reads.
    fn settles(&self, at: usize, branch: &Branch) -> bool {
        self.steps[self.inside(at)].iter().any(|step| match &step.event.kind {
            EventKind::Store { place, .. } => {
                place.place().is_some() && branch.condition.involves(|part| part.place() == place.place())
            }
            _ => false,
        })
    }
}
