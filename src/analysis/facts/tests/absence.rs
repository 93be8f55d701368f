//! What a test does on a machine with no GPU.

use super::{Tests, names};
use crate::analysis::facts::prelude::*;
use crate::analysis::facts::suppose::{Known, Stop, Supposition, caught};

#[derive(Clone, Copy)]
pub struct Escape {
    /// The exit, or the branch.
    pub span: Span,
    /// The test, or the helper that the branch is in.
    pub home: ItemId,
    /// The call that finds no GPU.
    pub probe: Span,
    pub turns_to_cpu: bool,
}

impl Tests<'_> {
    pub(super) fn escape(&self, summary: &Summary) -> Option<Escape> {
        let (test, supposition) = (summary.function, Supposition::default());
        let catches = summary
            .all_events()
            .into_iter()
            .filter(|event| event.call().is_some_and(|call| library_name(call) == "catch_unwind"))
            .map(|event| event.span)
            .collect();
        let mut run = WithoutGpu { tests: self, test, supposition, probe: None, escape: None, catches };
        let end = run.run(&summary.events);
        run.escape.filter(|_| !matches!(end, Break(Stop::Failure | Stop::Error)))
    }
}

/// A walk through a test and its helpers in which every probe fails.
struct WithoutGpu<'a> {
    tests: &'a Tests<'a>,
    test: ItemId,
    supposition: Supposition,
    /// The latest.
    probe: Option<Span>,
    escape: Option<Escape>,
    /// The calls that catch a panic.
    catches: Vec<Span>,
}

/// The status of a driver call that finds no device.
const NO_DEVICE: Known = Known::Int(100);

impl WithoutGpu<'_> {
    fn run(&mut self, events: &[Event]) -> ControlFlow<Stop> {
        events.iter().try_for_each(|event| match &event.kind {
            EventKind::Operation { kind: Operation::Probe, call, result, .. } => {
                match call.as_str() {
                    name if NAMES.fallback_probes.has(name) => {
                        self.probe = Some(event.span);
                        self.note(event.span, event, true);
                    }
                    name if NAMES.boolean_probes.has(name) => self.finds_none(result, Known::Bool(false), event),
                    name if NAMES.status_probes.has(name) => self.finds_none(result, NO_DEVICE, event),
                    _ => self.finds_none(result, Known::Nothing, event),
                }
                Continue(())
            }
            EventKind::Call(call) => self.call(call, event),
            EventKind::Branch(branch) => self.branch(branch, event),
            EventKind::Loop(repeat) => self.repeat(repeat, event),
            EventKind::Exit(Exit::Return(Some(status))) if self.is_failing_status(status, event) => {
                Break(Stop::Failure)
            }
            other => self.supposition.passes(other),
        })
    }

    fn finds_none(&mut self, value: &Value, known: Known, event: &Event) {
        self.supposition.assume(value, known);
        // A test of another maker's GPU alone is none of ours.
        let is_foreign = value.call_name().is_some_and(names::says_other_gpu);
        self.probe = if is_foreign { self.probe } else { Some(event.span) };
    }

    /// A test program fails, or says that it was skipped, with any status but zero.
    fn is_failing_status(&self, status: &Value, event: &Event) -> bool {
        let is_main = event.home == self.test && self.tests.project.item(self.test).name == "main";
        is_main && self.supposition.of(status) != Some(Known::Int(0))
    }

    fn call(&mut self, call: &Call, event: &Event) -> ControlFlow<Stop> {
        let tests = self.tests;
        match &call.target {
            Target::Function(callee) => {
                if tests.is_test_helper(*callee, self.test) {
                    self.enter(call, event)?;
                }
                let known = self.supposition.of(&call.result).is_none().then(|| self.by_signature(*callee)).flatten();
                known.into_iter().for_each(|known| self.finds_none(&call.result, known, event));
                Continue(())
            }
            Target::Closure => self.enter(call, event),
            Target::OneOf(_) => Continue(()),
            Target::Library(_) | Target::Method(_) => {
                let is_about_gpu =
                    |arg: &Value| arg.involves(|it| matches!(it.kind(), Kind::Text(text, _) if says_gpu(text)));
                match library_name(call) {
                    "GTEST_SKIP" => return Break(Stop::End),
                    "var" | "var_os" | "output" | "status" if call.args.first().is_some_and(is_about_gpu) => {
                        self.finds_none(&call.result, Known::Nothing, event);
                    }
                    "exists"
                        if call.args.iter().any(|arg| {
                            tests.origin.texts(arg).iter().any(|it| it.to_string().starts_with("/dev/nvidia"))
                        }) =>
                    {
                        self.finds_none(&call.result, Known::Bool(false), event);
                    }
                    "catch_unwind" if self.probe.is_some_and(|probe| event.span.contains(probe)) => {
                        self.supposition.assume(&call.result, Known::Nothing);
                    }
                    name if names::says_any_gpu(name) && call.args.is_empty() => {
                        let answer = names::answer_without_gpu(name);
                        answer.into_iter().for_each(|answer| self.finds_none(&call.result, Known::Bool(answer), event));
                    }
                    _ => {}
                }
                self.supposition.passes(&event.kind)
            }
        }
    }

    fn enter(&mut self, call: &Call, event: &Event) -> ControlFlow<Stop> {
        let had_escape = self.escape.is_some();
        let end = self.run(&call.events);
        let is_caught = || self.catches.iter().any(|catch| catch.contains(event.span));
        let fails = end == Break(Stop::Error) || end == Break(Stop::Failure) && is_caught();
        if fails {
            self.supposition.assume(&call.result, Known::Nothing);
        }
        // A helper that only tells of the absence leaves the choice to its caller.
        let is_told = call.result.ty == Ty::BOOL || self.supposition.of(&call.result).is_some();
        if !had_escape && is_told {
            self.escape = None;
        }
        if fails { Continue(()) } else { caught(end, Stop::Return) }
    }

    /// What a function that is not looked into gives without a GPU.
    fn by_signature(&self, callee: ItemId) -> Option<Known> {
        let item = self.tests.project.item(callee);
        let signature = item.function()?.signature.get();
        let (opens, name) = (self.tests.opens_gpu(callee), &item.name);
        match &signature.result {
            Type::Scalar(Scalar::Bool) if opens || names::says_any_gpu(name) && !signature.has_receiver() => {
                let plain = (opens && signature.params.is_empty()).then_some(false);
                names::answer_without_gpu(name).or(plain).map(Known::Bool)
            }
            Type::Named(path) if opens && (path.name() == "Option" || path.name().ends_with("Result")) => {
                Some(Known::Nothing)
            }
            _ if opens && (name.contains("count") || name.starts_with("num_")) => Some(Known::Int(0)),
            _ => None,
        }
    }

    fn branch(&mut self, branch: &Branch, event: &Event) -> ControlFlow<Stop> {
        branch.condition.walk(&mut |part| {
            if let Kind::Derived { how: How::Call { name, .. }, operands } = part.kind()
                && name.ends_with("GetCount") | name.ends_with("DeviceCount")
                && !operands.is_empty()
            {
                self.supposition.assume(part, NO_DEVICE);
            }
            self.probe.is_some()
        });
        let arms = self.supposition.arms(branch);
        if let [taken] = arms[..] {
            self.note_choice(branch, taken, event);
            return self.arm(taken);
        }
        let mut ends = Vec::new();
        for arm in arms {
            let (had_escape, outer) = (self.escape.is_some(), self.supposition.clone());
            let end = self.arm(arm);
            match end {
                Break(Stop::Failure | Stop::Error) if !had_escape => self.escape = None,
                Break(Stop::Return | Stop::End) if !had_escape && self.escape.is_some() => return end,
                _ => {}
            }
            if end.is_break() {
                self.supposition = outer;
            }
            ends.push(end);
        }
        let passes = |end: &&ControlFlow<Stop>| !matches!(end, Break(Stop::Failure | Stop::Error));
        *ends
            .iter()
            .find(|end| end.is_continue())
            .or(ends.iter().find(passes))
            .or(ends.first())
            .unwrap_or(&Continue(()))
    }

    fn arm(&mut self, arm: &Arm) -> ControlFlow<Stop> {
        self.run(&arm.events)?;
        Stop::after(arm)
    }

    /// Notes `taken`, the arm for a machine with no GPU, if it spares the test the GPU's work.
    fn note_choice(&mut self, branch: &Branch, taken: &Arm, event: &Event) {
        let mut others = branch.arms.iter().filter(|arm| !std::ptr::eq(*arm, taken));
        if others.clone().all(|arm| arm.guard.is_empty()) {
            return;
        }
        let is_own = taken.span != event.span;

        let calls_host = is_own && does(&taken.events, |call| matches!(call.target, Target::Function(_)));
        let names_cpu = self.names_host(taken) && (is_own || taken.span == branch.arms[0].span);
        let mut exit = None;
        walk(&taken.events, &mut |inner| {
            let skips =
                matches!(&inner.kind, EventKind::Call(call) if matches!(library_name(call), "GTEST_SKIP" | "exit"));
            let is_error = |value: &Value| matches!(value.kind(), Kind::Failure);
            let returns = taken.leaves.is_some()
                && matches!(&inner.kind, EventKind::Exit(Exit::Return(value)) if !value.as_ref().is_some_and(is_error));
            if inner.home == event.home && (skips || returns) {
                exit = exit.or(Some(inner.span));
            }
        });
        let last = taken.events.last().map(|last| last.span);
        match (taken.leaves, exit) {
            (Some(Leave::Fail), _) | (Some(Leave::Panic), None) => {}
            (_, Some(exit)) => self.note(exit, event, names_cpu),
            (Some(_), None) => self.note(last.unwrap_or(taken.span), event, names_cpu),
            (None, None) if names_cpu => self.note(taken.span, event, true),
            (None, None) if others.any(|arm| arm.leaves != Some(Leave::Panic) && self.does_work(&arm.events)) => {
                self.note(if calls_host { taken.span } else { event.span }, event, calls_host);
            }
            (None, None) => {}
        }
    }

    /// Whether the arm calls or gives something that is named for the host.
    fn names_host(&self, arm: &Arm) -> bool {
        let is_named = |value: &Value| matches!(value.kind(), Kind::Constant(name) | Kind::Record { name, .. } if names::says_fallback(name));
        let calls_host = |call: &Call| {
            let items = call.callees().iter().map(|&callee| self.tests.project.declaration(callee));
            let path = if let Target::Library(path) = &call.target { &path[..] } else { &[] };
            let own = items.flat_map(|item| item.owner.iter().map(|owner| &owner.name).chain([&item.name])).chain(path);
            own.map(Name::as_str).chain(call.library_name()).any(names::says_fallback) || call.args.iter().any(is_named)
        };
        arm.yields.iter().any(is_named)
            || has(&arm.events, &mut |event| match &event.kind {
                EventKind::Call(call) => calls_host(call),
                EventKind::Exit(Exit::Return(value)) => value.iter().any(is_named),
                _ => false,
            })
    }

    /// Whether the events use the GPU or assert anything.
    fn does_work(&self, events: &[Event]) -> bool {
        let mut found = false;
        walk(events, &mut |event| {
            found |= match &event.kind {
                EventKind::Launch(_) | EventKind::Copy(_) | EventKind::Alloc { .. } => true,
                EventKind::Operation { kind, .. } => !matches!(kind, Operation::Probe | Operation::DefaultStream),
                EventKind::Macro { name, .. } => name.contains("assert"),
                EventKind::Call(call) if call.seems_gpu_work => true,
                EventKind::Call(call) => match call.target {
                    Target::Function(callee) => self.tests.resolver.may_reach(callee, Reach::Gpu),
                    _ => library_name(call) == "push" || names::compares(library_name(call)) && call.args.len() > 1,
                },
                _ => false,
            }
        });
        found
    }

    fn repeat(&mut self, repeat: &Loop, event: &Event) -> ControlFlow<Stop> {
        let end = repeat.over.as_ref().and_then(|over| match over.kind() {
            Kind::Derived { how: How::Range, operands } => operands.get(1).filter(|end| end.int().is_none()),
            _ => None,
        });
        if end.is_some_and(|end| self.supposition.of(end) == Some(Known::Int(0))) && self.does_work(&repeat.events) {
            self.note(event.span, event, false);
            return Continue(());
        }
        caught(self.run(&repeat.events), Stop::Round)
    }

    fn note(&mut self, span: Span, event: &Event, turns_to_cpu: bool) {
        if let (None, Some(probe)) = (&self.escape, self.probe) {
            self.escape = Some(Escape { span, home: event.home, probe, turns_to_cpu });
        }
    }
}

fn library_name(call: &Call) -> &str {
    call.library_name().unwrap_or_default()
}

fn does(events: &[Event], wanted: impl Fn(&Call) -> bool) -> bool {
    events.iter().any(|event| matches!(&event.kind, EventKind::Call(call) if wanted(call)))
}
