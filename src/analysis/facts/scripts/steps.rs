//! A script's events in one list, each with how it is reached.

use super::Scripts;
use crate::analysis::facts::prelude::*;

pub struct Step<'t> {
    pub event: &'t Event,
    /// The calls that lead to it, outermost first.
    pub callers: Arc<[&'t Event]>,
    pub rounds: Option<Arc<Rounds>>,
}

/// The rounds of the innermost `for` in which something happens.
pub struct Rounds {
    pub over: Key,
    pub tests: Vec<Test>,
}

impl<'t> Step<'t> {
    pub fn call(&self) -> Option<&'t Call> {
        self.event.call()
    }
}

pub fn of(summaries: &[Arc<Summary>]) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    summaries.iter().for_each(|summary| add(&summary.events, &Arc::default(), None, &mut steps));
    steps
}

fn add<'t>(
    events: &'t [Event],
    callers: &Arc<[&'t Event]>,
    mut rounds: Option<Arc<Rounds>>,
    steps: &mut Vec<Step<'t>>,
) {
    let narrowed = |rounds: &Option<Arc<Rounds>>, more: &[Test]| {
        let rounds = rounds.as_ref()?;
        let tests = rounds.tests.iter().chain(more).cloned().collect();
        Some(Arc::new(Rounds { over: rounds.over, tests }))
    };
    for event in events {
        steps.push(Step { event, callers: callers.clone(), rounds: rounds.clone() });
        match &event.kind {
            EventKind::Call(call) if !call.events.is_empty() => {
                add(&call.events, &callers.iter().copied().chain([event]).collect(), rounds.clone(), steps);
            }
            EventKind::Loop(repeat) => {
                let inner = repeat.over.as_ref().map(|over| Arc::new(Rounds { over: over.key(), tests: Vec::new() }));
                add(&repeat.events, callers, inner, steps);
            }
            EventKind::Branch(branch) => {
                branch.arms.iter().for_each(|arm| add(&arm.events, callers, narrowed(&rounds, &arm.guard), steps));
                let mut going_on = branch.arms.iter().filter(|arm| arm.leaves.is_none());
                if let (Some(only), None) = (going_on.next(), going_on.next()) {
                    rounds = narrowed(&rounds, &only.guard);
                }
            }
            _ => {}
        }
    }
}

/// The variable's name, if this is `env::var` or `env::var_os`, called or passed to an iterator.
pub fn variable_read(call: &Call) -> Option<&Value> {
    let reads = |name: &Name| matches!(name.as_str(), "var" | "var_os");
    match (&call.target, &call.args[..]) {
        (Target::Library(path), [name]) => {
            path.last().filter(|last| reads(last) && path.iter().nth_back(1).is_none_or(|module| module == "env"))?;
            Some(name)
        }
        (Target::Method(method), [function, name]) if reads(method) && function.label() == Some(Key::of(method)) => {
            Some(name)
        }
        _ => None,
    }
}

impl Scripts<'_> {
    /// `span`, or if that is in a helper crate, the script's call that leads there.
    pub(super) fn in_script(&self, span: Span, step: &Step) -> Span {
        let is_own = |event: &&&Event| self.resolver.index.crates.is_script(event.home.unit);
        let mut spans =
            [&step.event].into_iter().chain(step.callers.iter().rev()).filter(is_own).map(|event| event.span);
        if self.script_files().contains(&span.file) { span } else { spans.next().unwrap_or(span) }
    }
}
