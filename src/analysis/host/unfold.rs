//! Puts the events of chosen callees in the place of their calls, for a fact that needs them in one order.

use super::Host;
use super::summary::*;
use crate::analysis::limits::{Limit, SHALLOW_CONDITION};
use crate::analysis::memo::with_stack;
use crate::analysis::resolve::Ty;
use crate::analysis::term::{Guard, Key, Kind, Renaming, Substitution, Value};
use crate::model::{ItemId, Span};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// Whether to unfold a call into one of its callees. The call is in the terms of the outermost function.
pub type Wanted<'w> = &'w dyn Fn(&Call, ItemId) -> bool;

/// How much of the unfolded events a fact looks at. The rest is left out, or stays in the callee's terms.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum View {
    /// Captures, replays, stores and the branches around them, and which functions are called.
    Order,
    /// The device's work on buffers. Below each of the function's own calls, one that is repeated is unfolded once.
    Uses,
    /// All that works with buffers, but not what a branch tests or gives.
    Work,
    All,
}

impl Host<'_> {
    /// The function's summary with the `wanted` calls unfolded, at any depth. Arms that their arguments rule out are gone.
    pub fn unfolded(self, function: ItemId, wanted: Wanted) -> Arc<Summary> {
        self.unfolded_for(function, &[], View::All, wanted)
    }

    /// The same, with `args` for its parameters, if there are any.
    pub fn unfolded_for(self, function: ItemId, args: &[Value], view: View, wanted: Wanted) -> Arc<Summary> {
        let own = self.root_summary(function);
        let is_wanted = |event: &Event| {
            event.call().is_some_and(|call| event.unfollowed_callees().iter().any(|&callee| wanted(call, callee)))
        };
        if args.is_empty() && !has(&own.events, &mut |event| is_wanted(event)) {
            return own;
        }
        let mut terms = Substitution::new(function, args, &[], &own.inferred, Renaming::NONE);
        let mut unfolding = Unfolding {
            host: self,
            wanted,
            view,
            running: vec![function],
            count: 0,
            unfolded: FxHashSet::default(),
            keeps_conditions: self.resolver.is_test(function) || self.resolver.index.crates.is_script(function.unit),
            constructed: Vec::new(),
        };
        if !unfolding.keeps_conditions {
            terms.condition_depth = SHALLOW_CONDITION;
        }
        let (events, _) = unfolding.events(&own.events, &mut terms, &Guard::default());
        unfolding.constructed.extend(terms.values(&own.constructed));
        Arc::new(Summary {
            function,
            events,
            result: terms.value(&own.result),
            constructed: unfolding.constructed,
            inferred: own.inferred.clone(),
            outputs: Vec::new(),
            modules: Vec::new(),
            probed: Default::default(),
            written: Default::default(),
            ..*own
        })
    }
}

struct Unfolding<'u> {
    host: Host<'u>,
    wanted: Wanted<'u>,
    view: View,
    /// A recursive call stays a call.
    running: Vec<ItemId>,
    count: usize,
    /// For [`View::Uses`], each callee with its operands.
    unfolded: FxHashSet<Key>,
    /// Tests and build scripts are run on suppositions, which must see all of a condition.
    keeps_conditions: bool,
    constructed: Vec<Value>,
}

impl Unfolding<'_> {
    /// Also gives how the events leave, if that has become certain. `outer` holds at the call that they are part of.
    fn events(&mut self, old: &[Event], terms: &mut Substitution, outer: &Guard) -> (Vec<Event>, Option<Leave>) {
        let mut new = Vec::with_capacity(old.len());
        for event in old {
            self.count += 1;
            let is_order = self.view == View::Order;
            let (kind, leaves) = match &event.kind {
                EventKind::Launch(_) | EventKind::Copy(_) | EventKind::Alloc { .. } if is_order => continue,
                EventKind::Read { .. } if self.view != View::Work => continue,
                EventKind::Macro { .. } | EventKind::Exit(Exit::Try(_)) if self.view < View::All => continue,
                EventKind::Store { place, .. } if is_order && place.place().is_none() => continue,
                EventKind::Store { place, value } if is_order && value.depth() > 0 => {
                    (EventKind::Store { place: terms.place(place), value: value.clone() }, None)
                }
                EventKind::Call(call)
                    if is_order
                        && call.events.is_empty()
                        && !call.callees().iter().any(|&callee| (self.wanted)(call, callee)) =>
                {
                    if call.callees().is_empty() {
                        continue;
                    }
                    (EventKind::Call(call.clone()), None)
                }
                EventKind::Loop(repeat) if self.view < View::All => {
                    let (events, _) = self.events(&repeat.events, terms, outer);
                    (
                        EventKind::Loop(
                            Loop {
                                events,
                                varying: Vec::new(),
                                over: repeat.over.clone(),
                                condition: repeat.condition.clone(),
                                ..**repeat
                            }
                            .into(),
                        ),
                        None,
                    )
                }
                EventKind::Branch(branch) => match self.branch(branch, terms, outer) {
                    Branch { mut arms, .. } if arms.len() < 2 => {
                        let Some(mut only) = arms.pop() else { continue };
                        new.append(&mut only.events);
                        if only.leaves.is_some() {
                            return (new, only.leaves);
                        }
                        continue;
                    }
                    branch => {
                        let leaves = Leave::of_all(&branch.arms);
                        (EventKind::Branch(branch.into()), leaves)
                    }
                },
                EventKind::Loop(repeat) => {
                    let (over, (events, _)) = (terms.optional(&repeat.over), self.events(&repeat.events, terms, outer));
                    (
                        EventKind::Loop(
                            Loop {
                                over,
                                events,
                                is_counted: repeat.is_counted,
                                varying: terms.values(&repeat.varying),
                                condition: terms.optional(&repeat.condition),
                            }
                            .into(),
                        ),
                        None,
                    )
                }
                EventKind::Call(call) => self.call(call, event, terms, outer),
                EventKind::Launch(launch) if let Some(launch) = launch.restated(terms, outer) => {
                    (EventKind::Launch(launch.into()), None)
                }
                other if let Some(kind) = restated(other, terms) => (kind, None),
                _ => continue,
            };
            new.push(Event { span: event.span, home: event.home, kind });
            if leaves.is_some() {
                return (new, leaves);
            }
        }
        (new, None)
    }

    fn branch(&mut self, old: &Branch, terms: &mut Substitution, outer: &Guard) -> Branch {
        let mut arm = |arm: &Arm| {
            let guard = terms.guard(&arm.guard)?;
            let (events, leaves) = self.events(&arm.events, terms, outer);
            Some(Arm {
                guard,
                events,
                leaves: leaves.or(arm.leaves),
                yields: if self.view == View::All { terms.values(&arm.yields) } else { Vec::new() },
                ..*arm
            })
        };
        let arms = old.arms.iter().filter_map(&mut arm).collect();
        let is_needed =
            self.view == View::All || self.view == View::Order && old.condition.depth() <= SHALLOW_CONDITION;
        Branch { condition: if is_needed { terms.value(&old.condition) } else { old.condition.clone() }, arms, ..*old }
    }

    /// The one among a trait's functions that is meant, once a caller has said which type `T::function(..)` is about.
    fn implementation(&self, call: &Call) -> Option<ItemId> {
        let (Target::OneOf(all), resolver) = (&call.target, self.host.resolver) else { return None };
        let (_, owner) = call.site.as_ref()?.bindings.first().filter(|(_, owner)| owner.definition().is_some())?;
        let name = &resolver.project.declaration(*all.first()?).name;
        let own = resolver.members(owner, name, self.running[0].unit);
        if let [only] = own[..] { all.contains(&only).then_some(only) } else { None }
    }

    fn call(
        &mut self,
        old: &Call,
        event: &Event,
        terms: &mut Substitution,
        outer: &Guard,
    ) -> (EventKind, Option<Leave>) {
        let site = old.site.as_ref().map(|site| {
            Box::new(Site {
                renaming: terms.renaming.after(site.renaming),
                bindings: site.bindings.iter().map(|(name, ty)| (name.clone(), terms.ty(ty))).collect(),
                specialisation: site.specialisation.clone(),
                guard: terms.guard(&site.guard).and_then(|guard| guard.and(outer)).unwrap_or_default(),
                fallback_for: None,
                variables: variables(&site.variables, terms),
            })
        });
        let (args, (events, _)) = (terms.values(&old.args), self.events(&old.events, terms, outer));
        let mut call = Call {
            target: old.target.clone(),
            args,
            arg_spans: old.arg_spans.clone(),
            result: terms.value(&old.result),
            events,
            site,
            ..*old
        };
        if let Some(only) = self.implementation(&call) {
            call.target = Target::Function(only);
        }
        let is_wanted = |&callee: &ItemId| {
            call.callees().contains(&callee)
                && (self.wanted)(&call, callee)
                && !self.running.contains(&callee)
                && self.host.resolver.is_defined(callee)
        };
        let mut chosen: Vec<_> = event.unfollowed_callees().iter().copied().filter(is_wanted).collect();
        if self.view == View::Uses {
            if self.running.len() == 1 {
                self.unfolded.clear();
            }
            let operands = Key::of(call.args.iter().map(Value::key).collect::<Vec<_>>());
            chosen.retain(|callee| self.unfolded.insert(Key::of((callee, operands))));
        }
        let gaps = &self.host.resolver.gaps;
        if chosen.is_empty()
            || !gaps.allow(Limit::Unfolding, self.count, self.host.resolver.project.item(self.running[0]).name_span)
        {
            return (EventKind::Call(call.into()), None);
        }
        if let Target::Function(callee) = call.target {
            let (events, result, diverges) = self.callee(&call, callee, event.span);
            if (old.result.callee().is_some() || matches!(old.target, Target::OneOf(_)))
                && old.result.made_at() == event.span
                && let Some(result) = result
            {
                terms.unfold(&old.result, result);
                call.result = terms.value(&old.result);
            }
            return (
                EventKind::Call(Call { events, is_followed: true, ..call }.into()),
                diverges.then_some(Leave::Panic),
            );
        }
        let one = |this: &mut Self, call: &Call, target: Target, events| {
            let (args, arg_spans, result, site) =
                (call.args.clone(), call.arg_spans.clone(), call.result.clone(), call.site.clone());
            let is_followed = matches!(target, Target::Function(_));
            this.count += 1;
            let kind = EventKind::Call(
                Call { target, args, arg_spans, result, events, is_followed, seems_gpu_work: false, site }.into(),
            );
            Arm::of(vec![Event { span: event.span, home: event.home, kind }], event.span)
        };
        // One implementation that calls the method again is a recursion, or every order of them all would be unfolded.
        let (mut arms, depth) = (Vec::new(), self.running.len());
        self.running.extend(&chosen);
        for &callee in &chosen {
            let (events, ..) = self.callee(&call, callee, event.span);
            arms.push(one(self, &call, Target::Function(callee), events));
        }
        self.running.truncate(depth);
        arms.push(one(
            self,
            &call,
            Target::OneOf(call.callees().iter().copied().filter(|callee| !chosen.contains(callee)).collect()),
            Vec::new(),
        ));
        let condition = Value::new(Key::of(event.span), Kind::Opaque, Ty::Unknown, event.span);
        (
            EventKind::Branch(
                Branch {
                    condition,
                    condition_span: event.span,
                    kind: BranchKind::CompileTime,
                    form: BranchForm::Implied,
                    arms,
                }
                .into(),
            ),
            None,
        )
    }

    /// Its events, its result unless that is too deep, and whether it never returns.
    fn callee(&mut self, call: &Call, callee: ItemId, span: Span) -> (Vec<Event>, Option<Value>, bool) {
        let site = call.site.as_deref();
        let summary = self.host.specialised(callee, site.map_or(&[], |site| &site.specialisation));
        let (mut terms, always) = (summary.at(call), Guard::default());
        if !self.keeps_conditions {
            terms.condition_depth = SHALLOW_CONDITION;
        }
        self.running.push(callee);
        let (events, leaves) =
            with_stack(|| self.events(&summary.events, &mut terms, site.map_or(&always, |site| &site.guard)));
        self.running.pop();
        if self.view == View::All {
            self.constructed.extend(terms.values(&summary.constructed));
        }
        let result = Some(terms.value(&summary.result))
            .filter(|result| self.host.resolver.gaps.allow(Limit::Term, result.depth(), span));
        (events, result, summary.diverges || leaves == Some(Leave::Panic))
    }
}

impl Launch {
    /// In a caller's terms, where `outer` holds. `None` when the call rules it out.
    pub fn restated(&self, terms: &mut Substitution, outer: &Guard) -> Option<Launch> {
        Some(Launch {
            guard: terms.guard(&self.guard)?.and(outer)?,
            function: terms.value(&self.function),
            arguments: self.arguments.as_ref().map(|entries| terms.entries(entries)),
            grid: terms.values(&self.grid),
            block: terms.values(&self.block),
            shared: terms.optional(&self.shared),
            config: terms.optional(&self.config),
            stream: stream(&self.stream, terms),
            ..*self
        })
    }
}

/// An event with none inside it. No fact that unfolds calls looks at look-ups or loads.
fn restated(old: &EventKind, terms: &mut Substitution) -> Option<EventKind> {
    Some(match old {
        EventKind::Copy(copy) => EventKind::Copy(
            Copy {
                call: copy.call.clone(),
                from: terms.optional(&copy.from),
                to: terms.optional(&copy.to),
                bytes: terms.optional(&copy.bytes),
                stream: stream(&copy.stream, terms),
                ..**copy
            }
            .into(),
        ),
        EventKind::Alloc { call, memory, space, stream: on } => EventKind::Alloc {
            call: call.clone(),
            memory: terms.value(memory),
            space: *space,
            stream: stream(on, terms),
        },
        EventKind::Capture { phase, stream, mode, graph, variables: all } => EventKind::Capture {
            phase: *phase,
            stream: boxed(terms, stream),
            mode: boxed(terms, mode),
            graph: terms.value(graph),
            variables: variables(all, terms),
        },
        EventKind::Operation { call, kind, target, operands, stream: on, result } => EventKind::Operation {
            call: call.clone(),
            kind: *kind,
            target: boxed(terms, target),
            operands: terms.values(operands),
            stream: stream(on, terms),
            result: terms.value(result).into(),
        },
        EventKind::Exit(Exit::Try(value)) => EventKind::Exit(Exit::Try(terms.value(value))),
        EventKind::Exit(Exit::Return(value)) => EventKind::Exit(Exit::Return(terms.optional(value))),
        EventKind::Exit(Exit::Throw) => EventKind::Exit(Exit::Throw),
        EventKind::Store { place, value } => EventKind::Store { place: terms.place(place), value: terms.value(value) },
        EventKind::Read { place } => EventKind::Read { place: terms.place(place) },
        EventKind::Macro { name, args } => EventKind::Macro { name: name.clone(), args: terms.values(args) },
        _ => return None,
    })
}

fn boxed(terms: &mut Substitution, old: &Option<Box<Value>>) -> Option<Box<Value>> {
    old.as_ref().map(|value| terms.value(value).into())
}

fn stream(old: &Stream, terms: &mut Substitution) -> Stream {
    if let Stream::Given(given) = old { Stream::given(terms.value(given)) } else { old.clone() }
}

fn variables(old: &[Variable], terms: &mut Substitution) -> Vec<Variable> {
    old.iter().map(|variable| Variable { value: terms.value(&variable.value), ..variable.clone() }).collect()
}
