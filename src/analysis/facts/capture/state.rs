//! Which run-time host state a condition rests on, and where that is changed.

use super::timeline::{Region, Timeline};
use super::{Captures, failure};
use crate::analysis::facts::prelude::*;
use crate::analysis::host::Recursions;

/// What may make state differ from one replay to the next.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cause {
    At(Span),
    /// A write of this place, if one comes between two replays.
    Write(Place),
}

pub struct States<'t> {
    timeline: &'t Timeline<'t>,
    /// What varies in loops that are captured whole: each round is recorded with its own values.
    unrolled: FxHashSet<Key>,
    /// What varies in any loop.
    carried: FxHashSet<Key>,
    /// What varies in the loops around a replay.
    repeated: FxHashSet<Key>,
    /// The results of calls that a type parameter decides.
    constants: FxHashSet<Key>,
}

impl<'t> States<'t> {
    pub fn new(timeline: &'t Timeline<'t>) -> Self {
        let (unrolled, carried, repeated, constants) = Default::default();
        let mut states = States { timeline, unrolled, carried, repeated, constants };
        for step in &timeline.steps {
            match &step.event.kind {
                EventKind::Loop(repeat) => {
                    states.carried.extend(repeat.varying.iter().map(Value::key));
                    let replays = timeline.captures.graph.leads_to(step.event, Goal::Replay);
                    states.repeated.extend(repeat.varying.iter().map(Value::key).filter(|_| replays));
                    states.unrolled.extend(repeat.varying.iter().map(Value::key).filter(|_| step.region.is_some()));
                }
                EventKind::Call(call) if call.args.is_empty() && is_of_type_parameter(&call.target) => {
                    _ = states.constants.insert(call.result.key())
                }
                _ => {}
            }
        }
        states
    }

    /// The parts of `condition` that only a run decides.
    pub fn run_time_parts(&self, condition: &Value, region: &Region) -> Vec<Value> {
        let captures = self.timeline.captures;
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![condition.clone()], FxHashSet::default());
        let mut recursions = Recursions::default();
        while let Some(condition) = pending.pop() {
            captures.host.walk_inputs(&condition, &mut |part| {
                if !seen.insert(part.key())
                    || part.ty.is_number() && recursions.comes_round(captures.host, part)
                    || failure::is_outcome(captures, part)
                    || NAMES.backend_tests.has(part.call_name())
                {
                    return false;
                }
                if let Kind::Choice(all) = part.kind() {
                    let tests = all
                        .iter()
                        .flat_map(|(guard, _)| guard.iter())
                        .filter(|test| test.aspect != Aspect::Success || failure::is_setting(&test.term));
                    pending.extend(
                        tests
                            .map(|test| test.term.clone())
                            .filter(|term| !matches!(term.kind(), Kind::Derived { how: How::Round, .. })),
                    );
                }
                let is_state = self.is_state(part, region);
                found.extend(is_state.then(|| part.clone()));
                !is_state && !matches!(part.kind(), Kind::Derived { how: How::Round | How::CompileTime(_), .. })
            });
        }
        found
    }

    /// Whether it is state itself, whatever it is made from.
    fn is_state(&self, value: &Value, region: &Region) -> bool {
        let is_fixed = |value: &Value| self.timeline.given(value).is_some_and(|given| given.is_fixed);
        match value.kind() {
            Kind::Param { .. } | Kind::Opaque => !is_fixed(value),
            Kind::Item(id) => self.timeline.captures.project.declaration(*id).function().is_none(),
            Kind::Field { base, .. } => {
                !is_fixed(base)
                    && !matches!(base.kind(), Kind::Constant(_) | Kind::Derived { how: How::CompileTime(_), .. })
            }
            Kind::Derived { how: How::Round, .. } => !self.unrolled.contains(&value.key()),
            Kind::Derived { how: How::Varying, .. } => {
                match region.variables.iter().find(|it| it.value.key() == value.key()) {
                    Some(variable) => self.outlasts(variable, region) || self.carried.contains(&value.key()),
                    None => !self.unrolled.contains(&value.key()),
                }
            }
            Kind::Derived { how: How::Call { callee: Some(_), .. }, .. } if value.ty.is_number() => false,
            Kind::Derived { how: How::Call { name, .. }, operands } => {
                let is_static = ["size_of", "align_of", "type_name", "of", "is_same"].contains(&name.as_str())
                    || self.constants.contains(&value.key());
                let is_setting = NAMES.environment_reads.has(name.as_str()) || name == "exists";
                !is_static && (is_setting || is_volatile(name) || operands.is_empty())
            }
            _ => false,
        }
    }

    /// Whether the variable is assigned once the capture is over.
    fn outlasts(&self, variable: &Variable, region: &Region) -> bool {
        let end = region.ends.last().and_then(|&end| self.timeline.site_in(end, variable.function));
        end.is_some_and(|end| variable.assignments.iter().any(|assignment| assignment.start >= end.end))
    }

    /// What may change one of the run-time parts of a condition.
    pub fn changes_of(&self, part: &Value) -> Vec<Cause> {
        let captures = self.timeline.captures;
        let own = match part.kind() {
            Kind::Param { .. } if let Some(given) = self.timeline.given(part) => return given.changes.clone(),
            Kind::Param { index, .. } => self
                .timeline
                .replays()
                .next()
                .and_then(|_| captures.varying_call(self.timeline.summary.function, *index)),
            Kind::Derived { how: How::Round | How::Varying, .. } => {
                let mut variables = self.timeline.regions.iter().flat_map(|region| &region.variables);
                let assigned =
                    variables.find(|it| it.value.key() == part.key()).and_then(|it| it.assignments.last().copied());
                // What varies in a callee does so alike in each capture.
                assigned
                    .or((self.timeline.context.is_none() && self.repeated.contains(&part.key()))
                        .then(|| part.made_at()))
                    .filter(|_| self.timeline.replays().next().is_some())
            }
            Kind::Derived { how: How::Call { name, .. }, .. } if is_volatile(name) && name != "load" => {
                Some(part.made_at())
            }
            _ => {
                return part
                    .holders()
                    .filter_map(Value::place)
                    .filter(|place| !captures.writes_of(place).is_empty())
                    .map(Cause::Write)
                    .collect();
            }
        };
        Vec::from_iter(own.map(Cause::At))
    }
}

fn is_of_type_parameter(callee: &Target) -> bool {
    matches!(callee, Target::OneOf(_))
        || matches!(callee, Target::Library(path) if path.len() == 2 && path[0].len() == 1)
}

/// A standard call that may give another result each time.
fn is_volatile(name: &str) -> bool {
    matches!(name, "load" | "elapsed" | "try_recv" | "gen" | "gen_bool" | "random")
}

impl Captures<'_> {
    /// A call that gives the parameter another value in each round of a loop.
    pub(super) fn varying_call(&self, function: ItemId, index: usize) -> Option<Span> {
        let varies = |arg: &Value| {
            self.inputs(arg)
                .iter()
                .any(|part| matches!(part.kind(), Kind::Derived { how: How::Varying | How::Round, .. }))
        };
        self.graph
            .call_sites(function)
            .iter()
            .find(|site| site.call.args.get(index).is_some_and(varies))
            .map(|site| site.span)
    }

    /// The writes of a place that may come between two replays, each with its function.
    pub(super) fn writes_of(&self, place: &Place) -> Arc<[(ItemId, Span)]> {
        self.tables.writes.get(place.clone(), || self.later_writes(place))
    }

    fn later_writes(&self, (owner, field): &Place) -> Arc<[(ItemId, Span)]> {
        // Where a type has many instances, code that is not its own is likely to be writing another.
        let is_method = |function| {
            self.project
                .declaration(function)
                .owner
                .as_ref()
                .is_some_and(|its| its.name == self.project.declaration(*owner).name)
        };
        let counts = |function| {
            self.may_come_between_replays(function)
                && !self.resolver.is_constructor(function, *owner)
                && (field.is_empty() || is_method(function) || !self.has_many_instances(*owner))
        };
        self.origin.writes_by(*owner, field, &counts).iter().map(|write| (write.function, write.span)).collect()
    }

    /// Whether more than one field in the project is of this type.
    fn has_many_instances(&self, owner: ItemId) -> bool {
        self.tables.many_instances.get(owner, || {
            let name = &self.project.declaration(owner).name;
            let items = self
                .project
                .unit_ids()
                .filter(|&unit| self.project.names(unit, name))
                .flat_map(|unit| self.project.declarations_of(unit));
            items
                .flat_map(|(id, _)| self.resolver.fields_of(id))
                .filter(|field| matches!(&field.ty, Type::Named(path) if path.name() == name))
                .nth(1)
                .is_some()
        })
    }
}
