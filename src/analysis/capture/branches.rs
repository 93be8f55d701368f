//! Host branches that decide what a capture records.

use super::state::States;
use super::timeline::{Region, Timeline};
use super::{Chain, failure};
use crate::analysis::Analysis;
use crate::analysis::trace::{Arm, Branch, BranchKind, Event, EventKind, Exit, Leave, choosable};
use crate::analysis::value::{Entry, Guard, How, Key, Kind, Ty, Value};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::ops::Range;

pub struct FrozenBranch {
    /// From its keyword to the end of its condition.
    pub span: Span,
    pub function: ItemId,
    pub decides: Decision,
    /// All that it rests on, if it is in a callee.
    state: Option<Vec<Value>>,
    pub chain: Chain,
}

#[derive(Clone, Copy)]
pub enum Decision {
    Work,
    Arguments,
    Rounds,
}

impl Analysis<'_> {
    /// Those that some capture reaches by way of the focus.
    pub fn frozen_branches(&self) -> impl Iterator<Item = &FrozenBranch> {
        let all = &self.captures().branches;
        let is_near = |it: &&FrozenBranch| it.chain.spans().chain([it.span]).any(|span| self.focus.needs(span.file));
        let wanted: FxHashSet<_> = all.iter().filter(is_near).map(|it| it.span).collect();
        all.iter().filter(move |it| wanted.contains(&it.span))
    }

    /// Whether it is in a callee, on state that never changes after construction.
    pub fn is_on_settled_state(&self, branch: &FrozenBranch) -> bool {
        branch.state.as_ref().is_some_and(|parts| parts.iter().all(|part| self.is_settled(part)))
    }
}

impl Timeline<'_> {
    pub(super) fn frozen_branches(&self) -> Vec<FrozenBranch> {
        let judge = Judge::new(self);
        let mut found = Vec::new();
        // `else if` goes on with the branch before it.
        let mut continued = FxHashSet::default();
        for (at, event, region) in self.captured() {
            let is_continuation = continued.contains(&event.span);
            let frozen = if is_continuation { None } else { judge.frozen(at, event, region) };
            if let (EventKind::Branch(branch), true) = (&event.kind, frozen.is_some() || is_continuation)
                && let [_, otherwise] = &branch.arms[..]
                && otherwise.span != event.span
                && !self.text(event.span).starts_with("match")
            {
                continued.insert(otherwise.span);
            }
            found.extend(frozen);
        }
        found
    }
}

struct Judge<'t> {
    timeline: &'t Timeline<'t>,
    states: States<'t>,
    /// The steps that are recorded, in order.
    recorded: Vec<usize>,
    operands: Chosen,
    kernels: Chosen,
}

/// Each alternative that is recorded, with each subject that it depends on.
type Chosen = FxHashSet<(Key, Key)>;

impl<'t> Judge<'t> {
    fn new(timeline: &'t Timeline<'t>) -> Self {
        let recorded: Vec<_> = timeline
            .captured()
            .filter(|&(at, _, region)| timeline.is_recorded(at, region))
            .map(|(at, ..)| at)
            .collect();
        let (mut operands, mut kernels) = (Choices::default(), Choices::default());
        for event in recorded.iter().map(|&at| timeline.steps[at].event) {
            operands.add_operands(event);
            if let EventKind::Launch(launch) = &event.kind {
                kernels.add(&launch.function);
            }
        }
        Judge { timeline, states: States::new(timeline), recorded, operands: operands.chosen, kernels: kernels.chosen }
    }

    fn frozen(&self, at: usize, event: &'t Event, region: &Region) -> Option<FrozenBranch> {
        let timeline = self.timeline;
        let (decides, condition, span) = match &event.kind {
            EventKind::Branch(branch) => (
                self.decision(at, branch, region)?,
                &branch.condition,
                timeline.head(event.span, Some(branch.condition_span)),
            ),
            EventKind::Loop(repeat)
                if !timeline.text(event.span).starts_with("for") && self.records(timeline.inside(at)) =>
            {
                (Decision::Rounds, repeat.condition.as_ref()?, timeline.head(event.span, None))
            }
            _ => return None,
        };
        let parts = self.states.run_time_parts(condition, region);
        // Only a counter is known to go the same way each time.
        let is_computed = |part: &Value| {
            matches!(part.kind(), Kind::Derived { how: How::Varying, .. })
                && (part.ty.is_float() || part.ty == Ty::BOOL)
        };
        let is_open_ended = matches!(decides, Decision::Rounds) && condition.involves(is_computed);
        if parts.is_empty() && !is_open_ended {
            return None;
        }
        let is_in_callee = timeline.site_in(region.begin, event.home).is_none();
        let state = (is_in_callee && !is_open_ended).then(|| parts.into_iter().cloned().collect());
        Some(FrozenBranch { span, function: event.home, decides, state, chain: timeline.chain(at, region) })
    }

    fn decision(&self, at: usize, branch: &Branch, region: &Region) -> Option<Decision> {
        let (timeline, event) = (self.timeline, self.timeline.steps[at].event);
        let is_written = !branch.is_implied || timeline.text(event.span).starts_with("let");
        if !is_written
            || branch.kind == BranchKind::CompileTime
            || failure::handles_errors(branch)
            || timeline.asks_about_capture(branch)
        {
            return None;
        }
        let begun = &timeline.steps[region.begin].known;
        let is_live = |arm: &&Arm| {
            begun.allows(&arm.guard)
                && !failure::is_error_arm(timeline.analysis, event, branch, arm)
                && !self.abandons(at, arm, region)
        };
        let live: Vec<_> = branch.arms.iter().filter(is_live).collect();
        if live.len() < 2 {
            return None;
        }
        let skips_work = |arm: &&Arm| self.records(self.skipped_by(at, arm));
        if self.records(timeline.inside(at)) || live.iter().any(skips_work) {
            return (!self.only_fills_cache(at, branch)).then_some(Decision::Work);
        }
        let chooses = |chosen: &Chosen| {
            live.iter().any(|arm| {
                let returned = arm.events.last().and_then(|last| {
                    if let EventKind::Exit(Exit::Return(value)) = &last.kind { value.as_ref() } else { None }
                });
                let mut yields = arm.yields.iter().copied().chain(returned.into_iter().flat_map(choosable));
                yields.any(|value| arm.guard.0.iter().any(|test| chosen.contains(&(value, test.subject))))
            })
        };
        let decision = if chooses(&self.kernels) { Decision::Work } else { Decision::Arguments };
        (chooses(&self.operands) && !self.asks_cache(event, branch)).then_some(decision)
    }

    /// A cache gives the same whether it hits or not.
    fn asks_cache(&self, event: &Event, branch: &Branch) -> bool {
        let (timeline, condition) = (self.timeline, self.timeline.text(branch.condition_span));
        let rest = Span { start: event.span.start, ..timeline.analysis.project.item(event.home).span };
        (condition.contains(".get(") || condition.contains(".contains_key("))
            && timeline.text(rest).contains(".insert(")
    }

    /// Whether a miss only makes calls that set something up, and is not seen to launch or copy.
    fn only_fills_cache(&self, at: usize, branch: &Branch) -> bool {
        let steps = &self.timeline.steps;
        let mut decided = branch.arms.iter().flat_map(|arm| self.skipped_by(at, arm)).chain(self.timeline.inside(at));
        self.asks_cache(steps[at].event, branch)
            && !decided.any(|step| matches!(steps[step].event.kind, EventKind::Launch(_) | EventKind::Copy(_)))
    }

    /// Whether the arm returns past the end call, so that there is no graph to keep its path.
    fn abandons(&self, at: usize, arm: &Arm, region: &Region) -> bool {
        let ends_here = || region.ends.iter().any(|&end| self.timeline.encloses(at, end));
        arm.leaves == Some(Leave::Return) && region.ended_in.contains(&self.timeline.call_around(at)) && !ends_here()
    }

    /// The steps that do not happen when the arm is taken.
    fn skipped_by(&self, at: usize, arm: &Arm) -> Range<usize> {
        let timeline = self.timeline;
        let (after, call) = (timeline.steps[at].end, timeline.call_around(at));
        let mut around = timeline.path(at).take_while(|&step| Some(step) != call);
        let repeat = around.find(|&step| matches!(timeline.steps[step].event.kind, EventKind::Loop(_)));
        let next_round = repeat.filter(|&repeat| timeline.steps[repeat].region.is_some()).unwrap_or(after);
        match (arm.leaves, repeat) {
            (Some(Leave::Return), _) => next_round..timeline.steps_of(call).end,
            (Some(Leave::Round), Some(repeat)) if timeline.text(arm.span).contains("break") => {
                next_round..timeline.steps[repeat].end
            }
            (Some(Leave::Round), Some(repeat)) => after..timeline.steps[repeat].end,
            _ => after..after,
        }
    }

    fn records(&self, steps: Range<usize>) -> bool {
        self.recorded.get(self.recorded.partition_point(|&at| at < steps.start)).is_some_and(|at| steps.contains(at))
    }
}

#[derive(Default)]
struct Choices {
    chosen: Chosen,
    seen: FxHashSet<Key>,
}

impl Choices {
    fn add_operands(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Launch(launch) => {
                let geometry = launch.grid.iter().chain(&launch.block).chain(&launch.shared);
                geometry.chain([&launch.function]).for_each(|value| self.add(value));
                self.add_entries(launch.arguments.as_deref().unwrap_or_default());
            }
            EventKind::Copy(copy) => copy.from.iter().chain(&copy.to).for_each(|value| self.add(value)),
            EventKind::Operation { operands, .. } => operands.iter().for_each(|value| self.add(value)),
            _ => {}
        }
    }

    fn add_entries(&mut self, entries: &[Entry]) {
        for entry in entries {
            match entry {
                Entry::One(value, _) | Entry::Many(value) => self.add(value),
                Entry::Fork(arms) => arms.iter().for_each(|(guard, entries)| {
                    entries.iter().for_each(|entry| entry.each_value(&mut |value| self.note(guard, value)));
                    self.add_entries(entries);
                }),
            }
        }
    }

    fn add(&mut self, operand: &Value) {
        operand.walk(&mut |part| {
            match part.kind() {
                _ if !self.seen.insert(part.key()) => return false,
                Kind::Choice(all) => all.iter().for_each(|(guard, one)| self.note(guard, one)),
                Kind::Handle { name, .. } => {
                    self.add(name);
                    return false;
                }
                // Only the field that is used counts, and that has been taken out already if it is known.
                Kind::Field { base, .. } if matches!(base.kind(), Kind::Record { .. }) => return false,
                _ => {}
            }
            true
        });
    }

    fn note(&mut self, guard: &Guard, value: &Value) {
        self.chosen.extend(guard.0.iter().map(|test| (value.key(), test.subject)));
    }
}
