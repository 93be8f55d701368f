//! Host branches that decide what a capture records.

use super::state::{Cause, States};
use super::timeline::{Region, Timeline};
use super::uses::{Use, operands_of};
use super::{Captures, Chain, failure};
use crate::analysis::facts::prelude::*;

#[derive(Clone)]
pub struct FrozenBranch {
    /// From its keyword to the end of its condition.
    pub span: Span,
    pub function: ItemId,
    pub decides: Decision,
    pub standing: Standing,
    /// What may yet show a change, for one in a callee.
    pub(super) causes: Vec<Cause>,
    pub(super) graphs: Arc<[Span]>,
    pub chain: Chain,
}

#[derive(Clone, Copy)]
pub enum Standing {
    /// It is written in the function or the closure that captures.
    InCapture,
    /// It is in a callee, on state that is changed at this span.
    Changed(Span),
    /// It is in a callee, and its state is not shown to change.
    Unchanged,
}

impl FrozenBranch {
    pub fn change(&self) -> Option<Span> {
        if let Standing::Changed(span) = self.standing { Some(span) } else { None }
    }
}

#[derive(Clone, Copy)]
pub enum Decision {
    Work,
    Arguments,
    Rounds,
    /// The bound of a counted loop, which matters only where it is shown to change.
    Count,
}

impl Captures<'_> {
    pub fn frozen_branches(&self) -> Vec<FrozenBranch> {
        let key =
            |branch: &FrozenBranch| Key::of((branch.span, std::mem::discriminant(&branch.standing), &branch.causes));
        let mut all = self.distinct(
            |root| &root.branches,
            key,
            |first, other| {
                first.chain.join(&other.chain);
                first.graphs =
                    BTreeSet::from_iter(first.graphs.iter().chain(&*other.graphs).copied()).into_iter().collect();
            },
        );
        let written = all
            .iter()
            .flat_map(|branch| &branch.causes)
            .filter_map(|cause| if let Cause::Write(place) = cause { Some(place) } else { None });
        let stale = self.stale_places(written);
        for branch in &mut all {
            let change = branch.causes.iter().find_map(|cause| match cause {
                Cause::At(span) => Some(*span),
                Cause::Write(place) => stale.change(place, &branch.graphs).map(|change| change.span),
            });
            branch.standing = change.map_or(branch.standing, Standing::Changed);
        }
        all.retain(|branch| !matches!(branch.decides, Decision::Count) || branch.change().is_some());
        all.sort_by_key(|branch| matches!(branch.standing, Standing::Unchanged));
        all
    }
}

pub struct Judge<'t> {
    timeline: &'t Timeline<'t>,
    pub states: States<'t>,
    /// The steps that are recorded, in order.
    recorded: Vec<usize>,
    operands: Choices,
    kernels: Choices,
    /// The maps that something is put into.
    caches: FxHashSet<Key>,
}

impl<'t> Judge<'t> {
    pub fn new(timeline: &'t Timeline<'t>) -> Self {
        let recorded: Vec<_> = timeline
            .captured()
            .filter(|&(at, _, region)| timeline.is_recorded(at, region))
            .map(|(at, ..)| at)
            .collect();
        let (mut operands, mut kernels) = (Choices::default(), Choices::default());
        for event in recorded.iter().map(|&at| timeline.steps[at].event) {
            operands_of(event).into_iter().for_each(|operand| operands.add(operand));
            if let Some(launch) = event.launch() {
                operands.add_forks(launch.arguments.as_deref().unwrap_or_default());
                kernels.add(&launch.function);
            }
            for used in event.unfollowed_callees().iter().flat_map(|&callee| timeline.captures.uses(callee)) {
                if let (Use::Operand(index), Some(call)) = (used, event.call())
                    && let Some(arg) = call.args.get(index)
                {
                    operands.add(arg);
                    if arg.ty == Ty::Text
                        || NAMES.kernel_types.has(arg.ty.name()) && timeline.captures.resolver.holds_handles(&arg.ty)
                    {
                        kernels.add(arg);
                    }
                }
            }
        }
        if timeline.context.is_some_and(|context| context.gives_operand) {
            operands.add(&timeline.summary.result);
        }
        let caches = timeline.steps.iter().filter_map(|step| match &step.event.kind {
            EventKind::Call(call) if call.library_name() == Some("insert") => call.args.first(),
            EventKind::Store { place, .. }
                if let Kind::Element { base, .. } = place.kind()
                    && base.ty.name().is_some() =>
            {
                Some(base)
            }
            _ => None,
        });
        Judge {
            timeline,
            states: States::new(timeline),
            recorded,
            operands,
            kernels,
            caches: caches.map(Value::key).collect(),
        }
    }

    /// Whether it is a number or a name that goes into what recorded work is given.
    pub fn is_operand(&self, value: &Value) -> bool {
        (value.ty.is_number() || value.ty == Ty::Text || NAMES.kernel_types.has(value.ty.name()))
            && self.operands.seen.contains(&value.key())
    }

    pub fn frozen_branches(&self) -> Vec<FrozenBranch> {
        // `else if` goes on with the branch before it.
        let (mut found, mut continued) = (Vec::new(), FxHashSet::default());
        for (at, event, region) in self.timeline.captured() {
            let is_continuation = continued.contains(&event.span);
            let frozen = if is_continuation { None } else { self.frozen(at, event, region) };
            if let Some(branch) = event
                .branch()
                .filter(|branch| branch.form != BranchForm::Match && (frozen.is_some() || is_continuation))
                && let [_, otherwise] = &branch.arms[..]
                && otherwise.span != event.span
            {
                continued.insert(otherwise.span);
            }
            found.extend(frozen);
        }
        found
    }

    fn frozen(&self, at: usize, event: &'t Event, region: &Region) -> Option<FrozenBranch> {
        let timeline = self.timeline;
        let (decides, condition, span) = match &event.kind {
            EventKind::Branch(branch) => (
                self.decision(at, branch, region)?,
                &branch.condition,
                timeline.captures.project.sources.head(event.span, Some(branch.condition_span)),
            ),
            EventKind::Loop(repeat) if !repeat.is_counted && self.records(timeline.inside(at)) => {
                (Decision::Rounds, repeat.condition.as_ref()?, timeline.captures.project.sources.head(event.span, None))
            }
            EventKind::Loop(repeat) if self.records(timeline.inside(at)) => {
                let range =
                    repeat.over.as_ref().filter(|over| matches!(over.kind(), Kind::Derived { how: How::Range, .. }));
                (
                    Decision::Count,
                    range.or(repeat.condition.as_ref())?,
                    timeline.captures.project.sources.head(event.span, None),
                )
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
        let is_in_callee = matches!(decides, Decision::Count)
            || timeline.context.is_some()
            || timeline.site_in(region.begin, event.home).is_none();
        let causes = parts.iter().filter(|_| is_in_callee).flat_map(|part| self.states.changes_of(part)).collect();
        let standing = match is_in_callee {
            true if is_open_ended => Standing::Changed(span),
            true => Standing::Unchanged,
            false => Standing::InCapture,
        };
        Some(FrozenBranch {
            span,
            function: event.home,
            decides,
            standing,
            causes,
            graphs: timeline.marks_of(region),
            chain: timeline.chain(at, region),
        })
    }

    fn decision(&self, at: usize, branch: &Branch, region: &Region) -> Option<Decision> {
        let (timeline, event) = (self.timeline, self.timeline.steps[at].event);

        // `&&` and `then` decide as an `if` does. What an `Option`'s methods choose is seldom the work.
        let is_tested = !matches!(
            branch.condition.kind(),
            Kind::Derived { how: How::Matches(Some(PatternTest::Present(_) | PatternTest::Success(_))), .. }
        );
        if branch.form == BranchForm::Implied && !(is_tested && self.records(timeline.inside(at)))
            || matches!(branch.kind, BranchKind::CompileTime | BranchKind::Disabled)
            || failure::handles_errors(branch)
            || timeline.asks_about_capture(branch)
        {
            return None;
        }
        let begun = &timeline.steps[region.begin].known;
        let is_live = |arm: &&Arm| {
            begun.allows(&arm.guard)
                && !failure::is_error_arm(timeline.captures, event, branch, arm)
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
        let chooses = |choices: &Choices| {
            live.iter().any(|arm| {
                let returned = arm.events.last().and_then(|last| {
                    if let EventKind::Exit(Exit::Return(value)) = &last.kind { value.as_ref() } else { None }
                });
                let mut yields = arm.yields.iter().chain(returned).flat_map(choosable);
                yields.any(|value| arm.guard.iter().any(|test| choices.chosen.contains(&(value, test.subject))))
            })
        };
        let decision = if chooses(&self.kernels) { Decision::Work } else { Decision::Arguments };
        (chooses(&self.operands) && !self.asks_cache(branch)).then_some(decision)
    }

    /// A cache gives the same whether it hits or not.
    fn asks_cache(&self, branch: &Branch) -> bool {
        !self.caches.is_empty()
            && branch.condition.involves(|part| match part.kind() {
                Kind::Element { base, .. } => self.caches.contains(&base.key()),
                Kind::Derived { how: How::Call { name, .. }, operands }
                    if matches!(name.as_str(), "get" | "contains_key") =>
                {
                    operands.first().is_some_and(|map| self.caches.contains(&map.key()))
                }
                _ => false,
            })
    }

    /// Whether a miss only makes calls that set something up, and is not seen to launch or copy.
    fn only_fills_cache(&self, at: usize, branch: &Branch) -> bool {
        let steps = &self.timeline.steps;
        let mut decided = branch.arms.iter().flat_map(|arm| self.skipped_by(at, arm)).chain(self.timeline.inside(at));
        self.asks_cache(branch)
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
            (Some(Leave::Break), Some(repeat)) => next_round..timeline.steps[repeat].end,
            (Some(Leave::Continue), Some(repeat)) => after..timeline.steps[repeat].end,
            _ => after..after,
        }
    }

    fn records(&self, steps: Range<usize>) -> bool {
        self.recorded.get(self.recorded.partition_point(|&at| at < steps.start)).is_some_and(|at| steps.contains(at))
    }
}

#[derive(Default)]
struct Choices {
    /// Each alternative that is recorded, with each subject that it depends on.
    chosen: FxHashSet<(Key, Key)>,
    seen: FxHashSet<Key>,
}

impl Choices {
    fn add_forks(&mut self, entries: &[Entry]) {
        for entry in entries {
            match entry {
                Entry::One(..) | Entry::Many(_) => {}
                Entry::Fork(arms) => arms.iter().for_each(|(guard, entries)| {
                    entries.iter().for_each(|entry| entry.each_value(&mut |value| self.note(guard, value)));
                    self.add_forks(entries);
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
        self.chosen.extend(guard.iter().map(|test| (value.key(), test.subject)));
    }
}
