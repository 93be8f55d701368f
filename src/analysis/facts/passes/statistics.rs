//! Statistics that take several launches where one would do.

use super::pass::{LaunchSite, Operand, Pass, Variant};
use super::region::{Region, any_element, contains};
use super::{Passes, Purpose};
use crate::analysis::facts::prelude::*;
use std::cell::RefCell;

#[derive(Clone)]
pub struct SplitStatistic {
    pub launch: LaunchSite,
    /// The argument that is reduced.
    pub input: Span,
    pub repetition: Repetition,
}

#[derive(Clone)]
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
pub(super) struct Splits {
    open: Vec<Open>,
    found: Vec<SplitStatistic>,
    /// The third and later launches over one input, which a callee's pass may take for the second.
    further: Vec<Span>,
}

/// A reduction of something that a caller has too, in the terms of the function whose pass it is in.
struct Open {
    span: Span,
    home: ItemId,
    launch: Launch,
    changes: Changes,
}

/// Whether the function may change the input before the reduction, and after it.
#[derive(Clone, Copy, Default)]
struct Changes {
    before: bool,
    after: bool,
}

/// By the address of a launch that stands for a call.
type Inherited = FxHashMap<*const Event, Changes>;

/// A launch of a statistic kernel.
struct Reduction<'p> {
    step: usize,
    inputs: Vec<(&'p Operand, &'p Region)>,
    /// Set for one that stands for a call.
    inherited: Option<Changes>,
}

impl Reduction<'_> {
    fn reads(&self, region: &Region) -> bool {
        self.inputs.iter().any(|(_, its)| its.is(region))
    }
}

impl Passes<'_> {
    pub fn split_statistics(&self) -> Vec<SplitStatistic> {
        let roots = self.graph.climb(self.launchers(Purpose::Statistic), |root| {
            self.splits(root).is_none_or(|splits| !splits.open.is_empty())
        });
        let all = in_parallel(&roots, |&root| self.splits(root));
        let further: FxHashSet<_> = all.iter().flat_map(|splits| splits.further.iter().copied()).collect();
        let is_third = |split: &SplitStatistic| {
            matches!(split.repetition, Repetition::After(_)) && further.contains(&split.launch.span)
        };
        all.iter().flat_map(|splits| splits.found.iter().cloned()).filter(|split| !is_third(split)).collect()
    }

    /// `None` for a callee that is in one cycle with the function that asks.
    fn splits(&self, root: ItemId) -> Option<Arc<Splits>> {
        self.tables.splits.get(root, || {
            let (summary, mut by_call) = (self.host.summary(root), FxHashMap::default());
            walk(&summary.events, &mut |event| {
                by_call.extend(event.call().map(|call| (std::ptr::from_ref(event), self.open_in(event, call))))
            });
            let inherited = by_call
                .values()
                .flat_map(|(launches, changes)| launches.iter().map(std::ptr::from_ref).zip(changes.iter().copied()))
                .collect();
            let launches_of =
                |event: &Event| by_call.get(&std::ptr::from_ref(event)).map_or(&[][..], |(launches, _)| launches);
            Pass::with(self, &summary, &launches_of).splits(&inherited).into()
        })
    }

    /// The open reductions of the callees, in the caller's terms.
    fn open_in(&self, event: &Event, call: &Call) -> (Vec<Event>, Vec<Changes>) {
        let (mut found, always) = (Vec::new(), Guard::default());
        // Of several implementations, none is shown to be the one that runs.
        let mut on_gpu =
            event.unfollowed_callees().iter().filter(|&&callee| self.resolver.may_reach(callee, Reach::Launch));
        if let (Some(&callee), None) = (on_gpu.next(), on_gpu.next())
            && self.launches(callee, Purpose::Statistic)
            && let Some(splits) = self.splits(callee)
        {
            let summary = self.host.summary(callee);
            let mut terms = summary.at(call);
            terms.condition_depth = crate::analysis::limits::SHALLOW_CONDITION;
            for Open { span, home, launch, changes } in &splits.open {
                let restated = launch.restated(&mut terms, call.site.as_ref().map_or(&always, |site| &site.guard));
                found.extend(restated.map(|launch| {
                    (Event { span: *span, home: *home, kind: EventKind::Launch(launch.into()) }, *changes)
                }));
            }
        }
        found.into_iter().unzip()
    }
}

impl Pass<'_> {
    fn splits(&self, inherited: &Inherited) -> Splits {
        let reductions: Vec<_> = (0..self.steps.len())
            .filter_map(|step| self.reduction(step))
            .map(|one| Reduction {
                inherited: inherited.get(&std::ptr::from_ref(self.steps[one.step].event)).copied(),
                ..one
            })
            .collect();
        let mut loops = FxHashMap::default();
        let mut splits = Splits {
            found: reductions.iter().filter_map(|one| self.in_loop(one, &mut loops)).collect(),
            open: self.open(&reductions),
            further: Vec::new(),
        };
        // A test runs a second kernel as the oracle of the first.
        if self.passes.resolver.is_test(self.summary.function) {
            return splits;
        }
        let (mut by_buffer, mut seconds) = (FxHashMap::<Key, Vec<&Reduction>>::default(), FxHashSet::default());
        for second in &reductions {
            let pair = second.inputs.iter().find_map(|(operand, region)| {
                let earlier = by_buffer.get(&region.buffer.key())?.iter().rev();
                // Whatever has changed the input since one launch has changed it since all earlier ones.
                let first = earlier.copied().find(|first| self.could_fuse(first, second))?;
                self.keeps_input(first, second).then_some((operand.span, first.step))
            });
            if let Some((input, first)) = pair
                && let Some((earlier, launch)) = self.site(first).zip(self.site(second.step))
            {
                if !seconds.contains(&first) {
                    // Two from one call have been judged in the callee.
                    if self.call_of(second).is_some_and(|call| call < first) {
                        continue;
                    }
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

    fn open(&self, reductions: &[Reduction]) -> Vec<Open> {
        let is_outside = |whole: &Value| matches!(whole.kind(), Kind::Param { .. } | Kind::Item(_));
        // No caller has a name for the element that a loop in here picks.
        let is_named = |one: &Value| one.holders().last().is_some_and(is_outside) && any_element(one) == one.key();
        let is_given = |buffer: &Value| buffer.alternatives().iter().any(|(_, one)| is_named(one.buffer()));
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut add = |step: usize, input: Key, changes| {
            let (Some(site), Some(launch)) = (self.site(step), self.steps[step].launch()) else { return };
            let is_new = seen.insert((site.span, site.kernel, input));
            found.extend(is_new.then(|| Open {
                span: site.span,
                home: self.steps[step].event.home,
                launch: self.essentials(step, launch),
                changes,
            }));
        };
        for reduction in reductions {
            let Some((operand, region)) = reduction.inputs.iter().find(|(_, region)| is_given(&region.buffer)) else {
                continue;
            };
            let (own, call) = (reduction.inherited.unwrap_or_default(), self.call_of(reduction));
            let changes = |step: usize| Some(step) != call && self.may_rewrite(step, &region.buffer);
            let before = own.before || (0..reduction.step).rev().any(changes);
            let after = own.after || (reduction.step..self.steps.len()).any(changes);
            if !before || !after {
                // Each call makes a choice anew, among the same buffers.
                let input = Vec::from_iter(operand.value.alternatives().iter().map(|(_, one)| one.key()));
                add(reduction.step, Key::of(input), Changes { before, after });
            }
        }
        // A helper that is told its kernel may be told a statistic.
        for (step, launch) in self.steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.launch()?))) {
            let name = if let Kind::Handle { name, .. } = launch.function.kind() { name } else { &launch.function };
            if name.is_param()
                && self.variants(step).iter().any(|variant| self.passes.serves(variant.kernel, Purpose::Statistic))
                && self.reduction(step).is_none()
            {
                add(step, name.key(), Changes::default());
            }
        }
        found
    }

    /// The launch, less what no caller looks at and each would have to restate.
    fn essentials(&self, step: usize, launch: &Launch) -> Launch {
        let selects = |variant: &Variant| {
            self.passes.kernels.effects(variant.kernel).statistic.as_ref().is_some_and(|it| !it.selectors.is_empty())
        };
        let grid = if self.variants(step).iter().any(selects) { launch.grid.clone() } else { Vec::new() };
        Launch { grid, block: Vec::new(), shared: None, config: None, stream: Stream::None, ..launch.clone() }
    }

    /// A launch that stands for a call does nothing that the call does not.
    fn may_rewrite(&self, step: usize, buffer: &Value) -> bool {
        self.steps[step].calls().next_back().is_none_or(|(_, call)| !call.events.is_empty())
            && self.may_change(step, buffer)
    }

    /// The step of the call that an inherited reduction stands for.
    fn call_of(&self, reduction: &Reduction) -> Option<usize> {
        reduction.inherited.and_then(|_| (0..reduction.step).rev().find(|&step| self.steps[step].launch().is_none()))
    }

    fn reduction(&self, step: usize) -> Option<Reduction<'_>> {
        self.steps[step]
            .launch()
            .filter(|launch| self.passes.may_start(launch, self.summary.function, Purpose::Statistic))?;
        let variants = self.variants(step);
        let variant = variants
            .first()
            .filter(|_| variants.iter().all(|its| self.passes.serves(its.kernel, Purpose::Statistic)))?;
        let effects = self.passes.kernels.effects(variant.kernel);
        let operands = effects.statistic.as_ref()?.inputs.iter().filter_map(|&param| variant.operands.get(param));
        let inputs = operands.filter_map(|operand| Some((operand, operand.region.as_ref()?)));
        let inputs: Vec<_> = inputs.filter(|(_, region)| !matches!(region.buffer.kind(), Kind::Null)).collect();
        (!inputs.is_empty()).then_some(Reduction { step, inputs, inherited: None })
    }

    fn could_fuse(&self, first: &Reduction, second: &Reduction) -> bool {
        let is_part = |part: &Reduction, whole: &Reduction| part.inputs.iter().all(|(_, region)| whole.reads(region));
        self.are_different_kernels(first.step, second.step)
            && !self.may_choose_alike(first, second)
            && (is_part(first, second) || is_part(second, first))
            && self.can_follow(first.step, second.step)
    }

    /// Whether the two stand for calls of one dispatcher that could each end in either launch.
    fn may_choose_alike(&self, first: &Reduction, second: &Reduction) -> bool {
        let could_be = |one: &Reduction, other: &Reduction| {
            let launches = self.call_of(one).map_or(&[][..], |call| &self.steps[call + 1..]);
            let mut own = launches.iter().take_while(|step| step.launch().is_some() && step.calls().next().is_some());
            own.any(|step| step.event.span == self.steps[other.step].event.span)
        };
        self.steps[first.step].event.span != self.steps[second.step].event.span
            && self.call_of(first) != self.call_of(second)
            && could_be(first, second)
            && could_be(second, first)
    }

    fn keeps_input(&self, first: &Reduction, second: &Reduction) -> bool {
        // A loop around the second alone has its whole body between the two.
        let own_loop = self.steps[second.step].loops().find(|(_, repeat)| !self.steps[first.step].is_in(repeat));
        let end = own_loop.map_or(second.step, |(_, repeat)| self.body_of(repeat, second.step).end);
        let between = (first.step..end).filter(|&step| Some(step) != self.call_of(second) || own_loop.is_some());
        !first.inherited.is_some_and(|changes| changes.after)
            && !second.inherited.is_some_and(|changes| changes.before)
            && !first.inputs.iter().any(|(_, region)| {
                second.reads(region) && between.clone().any(|step| self.may_rewrite(step, &region.buffer))
            })
    }

    fn are_different_kernels(&self, first: usize, second: usize) -> bool {
        let name = |kernel| &self.passes.project.item(kernel).name;
        let is_shared = |kernel| self.variants(second).iter().any(|theirs| name(theirs.kernel) == name(kernel));
        // `reduce<Min>` and `reduce<Max>` are one item.
        let instance = |step: usize| self.steps[step].launch()?.instance;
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

    fn in_loop(&self, reduction: &Reduction, loops: &mut FxHashMap<*const Loop, Rounds>) -> Option<SplitStatistic> {
        let step = reduction.step;
        let (launch, variant) = (self.steps[step].launch()?, self.variants(step).first()?);
        let effects = self.passes.kernels.effects(variant.kernel);
        let selectors = &effects.statistic.as_ref()?.selectors;
        self.steps[step].loops().rev().find_map(|(event, repeat)| {
            let rounds = &*loops.entry(repeat).or_insert_with(|| Rounds::of(repeat));
            let buffers: Vec<_> =
                reduction.inputs.iter().map(|(_, region)| rounds.first_value(&region.buffer)).collect();
            if buffers.iter().any(|buffer| rounds.vary(buffer)) {
                return None;
            }
            let slice = reduction.inputs.iter().find(|(operand, _)| rounds.vary(&operand.value));
            let sizes_grid = |value: &Value| launch.grid.iter().any(|size| size.involves(|part| part.is(value)));
            let names_group = |operand: &Operand| {
                let value = &operand.value;
                operand.region.is_none()
                    && !self.summary.type_of(value).is_float()
                    && rounds.count(value)
                    && !sizes_grid(value)
            };
            let others = self.variants(step).iter().map(|its| its.kernel).filter(|&other| other != variant.kernel);
            let repetition = match others.collect::<Vec<_>>() {
                _ if slice.is_some() => Repetition::PerGroup(event.span),
                others if !others.is_empty() && rounds.vary(&launch.function) => Repetition::InTurn(event.span, others),
                _ if selectors.iter().filter_map(|&param| variant.operands.get(param)).any(names_group) => {
                    Repetition::PerGroup(event.span)
                }
                _ => return None,
            };
            // An earlier statistic's result, such as the mean, is no new data.
            let is_rewritten = |buffer: &&Value| {
                let mut others = self.body_of(repeat, step);
                others.any(|other| {
                    self.makes(other, buffer)
                        || self.may_rewrite(other, buffer) && (buffers.len() == 1 || self.reduction(other).is_none())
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
#[derive(Default)]
struct Rounds {
    varying: FxHashSet<Key>,
    /// The variables among them that do anything but advance by a step.
    irregular: FxHashSet<Key>,
    /// By the address of each term that has been asked about.
    varies: RefCell<FxHashMap<usize, bool>>,
}

impl Rounds {
    fn of(repeat: &Loop) -> Rounds {
        let mut rounds = Rounds::default();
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
        if self.varying.contains(&value.key()) {
            return true;
        } else if let Some(&known) = self.varies.borrow().get(&value.address()) {
            return known;
        }
        let mut varies = matches!(value.kind(), Kind::Choice(all)
            if all.iter().flat_map(|(guard, _)| guard.iter()).any(|test| self.varying.contains(&test.subject)));
        with_stack(|| value.kind().each_part(&mut |part| varies = varies || self.vary(part)));
        self.varies.borrow_mut().insert(value.address(), varies);
        varies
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
