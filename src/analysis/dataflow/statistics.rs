//! Statistics that take several launches where one would do.

use super::pass::{LaunchSite, Operand, Pass};
use super::region::{Region, contains};
use super::roots::Callees;
use super::{has, most_in_a_run};
use crate::analysis::Analysis;
use crate::analysis::trace::{Event, EventKind, Loop, Passing};
use crate::analysis::value::{How, Key, Kind, Ty, Value};
use crate::model::*;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct SplitStatistic {
    pub launch: LaunchSite,
    /// The argument that is reduced.
    pub input: Span,
    pub repetition: Repetition,
}

pub enum Repetition {
    /// The loop at this span launches it once a group.
    PerGroup(Span),
    /// The loop at this span launches these other kernels from the same place.
    InTurn(Span, Vec<ItemId>),
    /// Another kernel has reduced the same input.
    After(LaunchSite),
}

/// What one pass shows.
#[derive(Default)]
struct Splits {
    found: Vec<SplitStatistic>,
    /// The third and later launches over one input, which a callee's pass may take for the second.
    further: Vec<Span>,
}

/// A launch of a statistic kernel.
struct Reduction<'p> {
    step: usize,
    inputs: Vec<(&'p Operand, &'p Region)>,
}

impl Analysis<'_> {
    pub fn split_statistics(&self) -> Vec<SplitStatistic> {
        const FARTHEST: u8 = 2;
        let launchers = self.launchers();
        let reducing = launchers.par_iter().filter(|(_, kernels)| self.are_statistics(kernels.iter().copied()));
        let (roots, callees) = self.with_callers(reducing.map(|(home, _)| *home).collect(), FARTHEST, 1);
        let suspects = roots.par_iter().filter(|&&root| self.may_reduce_twice(root, &callees));
        let all: Vec<_> = suspects.map(|&root| Pass::new(self, &self.full_trace(root)).splits()).collect();
        let further: FxHashSet<_> = all.iter().flat_map(|splits| splits.further.iter().copied()).collect();
        let is_third = |split: &SplitStatistic| {
            matches!(split.repetition, Repetition::After(_)) && further.contains(&split.launch.span)
        };
        all.into_iter().flat_map(|splits| splits.found).filter(|split| !is_third(split)).collect()
    }

    fn are_statistics(&self, mut kernels: impl ExactSizeIterator<Item = ItemId>) -> bool {
        // A longer kernel does more than reduce, and parsing them all would cost more than every other rule.
        const LONGEST: usize = 3000;
        kernels.len() > 0
            && kernels.all(|kernel| {
                self.project.item(kernel).span.len() <= LONGEST && self.effects(kernel).statistic.is_some()
            })
    }

    /// Whether `function` launches, or calls one of `reducing`, in a loop or in two places.
    fn may_reduce_twice(&self, function: ItemId, reducing: &Callees) -> bool {
        let reduces = |event: &Event| {
            matches!(event.kind, EventKind::Launch(_))
                || reducing.is_called_by(event)
                || self.may_launch_unlisted(event)
        };
        let trace = self.own_trace(function);
        let all = trace.all_events();
        all.iter().any(|event| matches!(&event.kind, EventKind::Loop(repeat) if has(&repeat.events, &reduces)))
            || !self.is_test(function) && most_in_a_run(&trace.events, &|event| reduces(event).into()) > 1
    }
}

impl Pass<'_> {
    fn splits(&self) -> Splits {
        const MOST_COMPARED: usize = 16;
        let reductions: Vec<_> = (0..self.steps.len()).filter_map(|step| self.reduction(step)).collect();
        let mut splits =
            Splits { found: reductions.iter().filter_map(|one| self.in_loop(one)).collect(), ..Splits::default() };
        // A test runs a second kernel as the oracle of the first.
        if self.analysis.is_test(self.trace.function) {
            return splits;
        }
        let (mut by_buffer, mut seconds) = (FxHashMap::<Key, Vec<&Reduction>>::default(), FxHashSet::default());
        for second in &reductions {
            let pair = second.inputs.iter().find_map(|(operand, region)| {
                let earlier = by_buffer.get(&region.buffer.key())?.iter().rev().take(MOST_COMPARED);
                Some((operand.span, earlier.copied().find(|first| self.could_fuse(first, second))?.step))
            });
            if let Some((input, first)) = pair
                && let Some((earlier, launch)) = self.site(first).zip(self.site(second.step))
            {
                if !seconds.contains(&first) {
                    splits.found.push(SplitStatistic { launch, input, repetition: Repetition::After(earlier) });
                } else if splits.found.iter().all(|split| split.launch.span != launch.span) {
                    splits.further.push(launch.span);
                }
                seconds.insert(second.step);
            }
            second.inputs.iter().for_each(|(_, region)| by_buffer.entry(region.buffer.key()).or_default().push(second));
        }
        splits
    }

    fn reduction(&self, step: usize) -> Option<Reduction<'_>> {
        let variants = self.variants(step);
        let variant =
            variants.first().filter(|_| self.analysis.are_statistics(variants.iter().map(|its| its.kernel)))?;
        let effects = self.analysis.effects(variant.kernel);
        let operands = effects.statistic.as_ref()?.inputs.iter().filter_map(|&param| variant.operands.get(param));
        let inputs = operands.filter_map(|operand| Some((operand, operand.region.as_ref()?)));
        let inputs: Vec<_> = inputs.filter(|(_, region)| !matches!(region.buffer.kind(), Kind::Null)).collect();
        (!inputs.is_empty()).then_some(Reduction { step, inputs })
    }

    fn could_fuse(&self, first: &Reduction, second: &Reduction) -> bool {
        let has = |launch: &Reduction, region: &Region| launch.inputs.iter().any(|(_, its)| its.is(region));
        let is_part = |part: &Reduction, whole| part.inputs.iter().all(|(_, region)| has(whole, region));
        // A loop around the second alone has its whole body between the two.
        let own_loop = self.steps[second.step].loops().find(|(_, repeat)| !self.steps[first.step].is_in(repeat));
        let end = own_loop.map_or(second.step, |(_, repeat)| self.body_of(repeat, second.step).end);
        let is_changed = |buffer: &Value| (first.step..end).any(|step| self.may_change(step, buffer));
        (is_part(first, second) || is_part(second, first))
            && self.are_different_kernels(first.step, second.step)
            && self.can_follow(first.step, second.step)
            && !first.inputs.iter().any(|(_, region)| has(second, region) && is_changed(&region.buffer))
    }

    fn are_different_kernels(&self, first: usize, second: usize) -> bool {
        let name = |kernel| &self.analysis.project.item(kernel).name;
        let is_shared = |kernel| self.variants(second).iter().any(|theirs| name(theirs.kernel) == name(kernel));
        // `reduce<Min>` and `reduce<Max>` are one item.
        let instance = |step: usize| {
            let launch = self.steps[step].launch().filter(|launch| launch.passing == Passing::Compiled)?;
            let (head, _) = self.analysis.project.sources.text(launch.start).split_once("<<<")?;
            Some(head.split_once('<')?.1.split_whitespace().collect::<String>())
        };
        !self.variants(first).iter().any(|ours| is_shared(ours.kernel))
            || instance(first).zip(instance(second)).is_some_and(|(ours, theirs)| ours != theirs)
    }

    /// Whether the step allocates `buffer`, or is an unknown call that gives it and no mere getter.
    fn makes(&self, step: usize, buffer: &Value) -> bool {
        match &self.steps[step].event.kind {
            EventKind::Alloc { memory, .. } => contains(buffer, memory),
            EventKind::Copy(copy) => copy.to.iter().any(|to| contains(buffer, to)),
            EventKind::Call(call) => call.args.len() != 1 && contains(buffer, &call.result),
            _ => false,
        }
    }

    fn in_loop(&self, reduction: &Reduction) -> Option<SplitStatistic> {
        let step = reduction.step;
        let (launch, variant) = (self.steps[step].launch()?, self.variants(step).first()?);
        self.steps[step].loops().rev().find_map(|(event, repeat)| {
            let rounds = Rounds::of(repeat);
            let buffers: Vec<_> =
                reduction.inputs.iter().map(|(_, region)| rounds.first_value(&region.buffer)).collect();
            let slice = reduction.inputs.iter().find(|(operand, _)| rounds.vary(&operand.value));
            let sizes_grid = |value: &Value| launch.grid.iter().any(|size| size.involves(|part| part.is(value)));
            let names_group = |operand: &Operand| {
                let value = &operand.value;
                operand.region.is_none()
                    && !self.trace.type_of(value).is_float()
                    && rounds.count(value)
                    && !sizes_grid(value)
            };
            let others = self.variants(step).iter().map(|its| its.kernel).filter(|&other| other != variant.kernel);
            let repetition = match others.collect::<Vec<_>>() {
                _ if buffers.iter().any(|buffer| rounds.vary(buffer)) => return None,
                _ if slice.is_some() => Repetition::PerGroup(event.span),
                others if !others.is_empty() && rounds.vary(&launch.function) => Repetition::InTurn(event.span, others),
                _ if variant.operands.iter().any(names_group) => Repetition::PerGroup(event.span),
                _ => return None,
            };
            // An earlier statistic's result, such as the mean, is no new data.
            let is_rewritten = |buffer: &&Value| {
                let mut others = self.body_of(repeat, step);
                others.any(|other| {
                    self.makes(other, buffer)
                        || self.may_change(other, buffer) && (buffers.len() == 1 || self.reduction(other).is_none())
                })
            };
            let input = slice.or(reduction.inputs.first())?.0.span;
            (!buffers.iter().any(is_rewritten)).then_some(SplitStatistic {
                launch: self.site(step)?,
                input,
                repetition,
            })
        })
    }
}

/// The values that differ between the rounds of one loop.
struct Rounds {
    varying: FxHashSet<Key>,
    /// The variables among them that do anything but advance by a step.
    irregular: FxHashSet<Key>,
}

impl Rounds {
    fn of(repeat: &Loop) -> Rounds {
        let mut rounds = Rounds { varying: FxHashSet::default(), irregular: FxHashSet::default() };
        for value in &repeat.varying {
            value.walk(&mut |part| {
                rounds.varying.extend(part.label().is_none().then(|| part.key()));
                matches!(part.ty, Ty::Tuple(_)) && matches!(part.kind(), Kind::List(_))
            });
        }
        for (before, assigned) in repeat.carried() {
            let advances = |new: &Value| match new.kind() {
                Kind::Derived { how: How::Binary(BinaryOp::Add | BinaryOp::Sub), operands } => operands[0].is(before),
                Kind::View { base, .. } => base.is(before),
                _ => false,
            };
            if !assigned.iter().all(advances) {
                rounds.irregular.insert(before.key());
            }
        }
        rounds
    }

    fn vary(&self, value: &Value) -> bool {
        value.involves(|part| match part.kind() {
            _ if self.varying.contains(&part.key()) => true,
            Kind::Choice(all) => {
                all.iter().flat_map(|(guard, _)| &guard.0).any(|test| self.varying.contains(&test.subject))
            }
            _ => false,
        })
    }

    /// Whether it follows the loop's counter, and not something that shrinks or converges.
    fn count(&self, value: &Value) -> bool {
        self.vary(value) && !value.involves(|part| self.irregular.contains(&part.key()))
    }

    /// The buffer that a pointer advances through.
    fn first_value<'v>(&self, buffer: &'v Value) -> &'v Value {
        match buffer.kind() {
            Kind::Derived { how: How::Varying, operands }
                if let [first] = &operands[..]
                    && self.count(buffer) =>
            {
                first.buffer()
            }
            _ => buffer,
        }
    }
}

impl Loop {
    /// Each variable that the loop assigns, as a round finds it, with the values that the round gives it.
    pub(super) fn carried(&self) -> impl Iterator<Item = (&Value, &[Value])> {
        self.varying.iter().filter_map(|value| match value.kind() {
            Kind::Derived { how: How::Varying, operands } => operands.split_first().filter(|(_, new)| !new.is_empty()),
            _ => None,
        })
    }
}
