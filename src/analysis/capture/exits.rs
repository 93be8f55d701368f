//! Exits that leave a stream capturing.

use super::timeline::{Region, Timeline};
use super::{failure, guards};
use crate::analysis::Analysis;
use crate::analysis::trace::{EventKind, Exit, Target};
use crate::analysis::value::{Key, Value};
use crate::model::*;

pub struct OpenExit {
    pub span: Span,
    pub function: ItemId,
    /// `?` and not `return`.
    pub is_try: bool,
    pub begin: Span,
    /// The call in `function` that it skips.
    pub end: Span,
    /// How many more exits of the region do the same.
    pub others: usize,
}

impl Analysis<'_> {
    /// The first of each region.
    pub fn open_exits(&self) -> Vec<&OpenExit> {
        let mut found: Vec<_> = self.captures().exits.iter().collect();
        // Callers see a wrapper's region again, maybe with fewer exits.
        found.sort_by_key(|exit| (exit.end, exit.span, std::cmp::Reverse(exit.others)));
        found.dedup_by_key(|exit| exit.end);
        found
    }

    /// Whether a failure here ends the process, and the capture with it.
    fn is_short_lived(&self, function: ItemId) -> bool {
        let item = self.project.item(function);
        let is_in_tests = |file: &SourceFile| file.path.iter().any(|part| part == "tests" || part == "tests.rs");
        item.name == "main" && item.owner.is_none()
            || item.function().is_some_and(|function| function.marks.test)
            || matches!(item.module.as_str(), "tests" | "test")
            || self.index.file(function.unit).is_some_and(is_in_tests)
    }
}

impl Timeline<'_> {
    pub(super) fn open_exits(&self) -> Vec<OpenExit> {
        (0..self.regions.len()).filter_map(|region| self.first_open_exit(region)).collect()
    }

    fn first_open_exit(&self, number: usize) -> Option<OpenExit> {
        let region = &self.regions[number];
        let exits = self.steps.iter().enumerate().filter(|(_, step)| step.region == Some(number));
        let mut exits: Vec<_> = exits.filter_map(|(at, _)| self.open_exit(at, region)).collect();
        exits.dedup_by_key(|exit| exit.span);
        let others = exits.len().checked_sub(1)?;
        Some(OpenExit { others, ..exits.swap_remove(0) })
    }

    fn open_exit(&self, at: usize, region: &Region) -> Option<OpenExit> {
        let event = self.steps[at].event;
        let EventKind::Exit(exit) = &event.kind else { return None };
        let call = Some(self.call_around(at)).filter(|call| region.ended_in.contains(call))?;
        let own = self.steps_of(call);
        let end = *region.ends.iter().rfind(|&&end| end > at && own.contains(&end))?;
        let end = self.steps[self.path(end).find(|&step| self.call_around(step) == call)?].event;
        let is_deferred = matches!(&end.kind, EventKind::Call(call) if matches!(call.target, Target::Closure))
            && end.span.start < event.span.start;
        let calls: Vec<_> = (self.steps.iter())
            .filter_map(|step| if let EventKind::Call(call) = &step.event.kind { Some(&**call) } else { None })
            .collect();
        let is_excused = is_deferred
            || self.analysis.is_short_lived(event.home)
            || failure::is_throw(self.analysis, event)
            || self.is_ended_by_caller(call)
            || self.follows_own_failure(at, exit)
            || guards::has_guard(self.analysis, event.home, &calls);
        let (is_try, begin) = (matches!(exit, Exit::Try(_)), self.steps[region.begin].event.span);
        (!is_excused).then_some(OpenExit {
            span: event.span,
            function: event.home,
            is_try,
            begin,
            end: end.span,
            others: 0,
        })
    }

    /// Whether the next begin or end call after `call` is an end.
    fn is_ended_by_caller(&self, call: Option<usize>) -> bool {
        let later = &self.steps[self.steps_of(call).end..];
        let next = later
            .iter()
            .find_map(|step| if let EventKind::Capture { phase, .. } = step.event.kind { Some(phase) } else { None });
        next == Some(api::CapturePhase::End)
    }

    /// Whether the exit passes on the failure of a begin or an end call, or of a callee that makes one.
    fn follows_own_failure(&self, at: usize, exit: &Exit) -> bool {
        let (spans, keys) = self.capture_outcomes(at);
        let is_own = |span: Span, value: &Value| {
            spans.iter().any(|&own| span.contains(own)) || value.involves(|part| keys.contains(&part.key()))
        };
        let call = self.call_around(at);
        let mut around = self.path(at).take_while(|&step| Some(step) != call);
        let is_tested = around.any(|step| match &self.steps[step].event.kind {
            EventKind::Branch(branch) => {
                self.steps[at].follows_error && is_own(branch.condition_span, &branch.condition)
            }
            _ => false,
        });
        is_tested || matches!(exit, Exit::Try(value) if is_own(self.steps[at].event.span, value))
    }

    /// The finished steps before `at` that begin or end capture, and what they give, also through a checking helper.
    fn capture_outcomes(&self, at: usize) -> (Vec<Span>, Vec<Key>) {
        let (mut spans, mut keys) = (Vec::new(), Vec::new());
        let is_boundary = |step: usize| matches!(self.steps[step].event.kind, EventKind::Capture { .. });
        for (position, step) in self.steps[..at].iter().enumerate().filter(|(_, step)| step.end <= at) {
            let has_boundary = || (position..step.end).any(is_boundary);
            match &step.event.kind {
                EventKind::Capture { graph, .. } => keys.push(graph.key()),
                EventKind::Call(call) if has_boundary() || call.args.iter().any(|arg| keys.contains(&arg.key())) => {
                    keys.push(call.result.key())
                }
                EventKind::Branch(branch) if branch.is_implied && has_boundary() => {}
                _ => continue,
            }
            spans.push(step.event.span);
        }
        (spans, keys)
    }
}
