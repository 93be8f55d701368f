//! Which run-time host state a condition rests on, and whether that can change.

use super::failure;
use super::timeline::{Region, Timeline};
use crate::analysis::Analysis;
use crate::analysis::origin::owner_of;
use crate::analysis::trace::{BranchKind, EventKind, Variable};
use crate::analysis::value::{How, Key, Kind, Value};
use crate::model::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct States<'t> {
    timeline: &'t Timeline<'t>,
    /// For the subject of each test, the condition that first made it.
    conditions: FxHashMap<Key, &'t Value>,
    /// What varies in loops that are captured whole: each round is recorded with its own values.
    unrolled: FxHashSet<Key>,
}

impl<'t> States<'t> {
    pub fn new(timeline: &'t Timeline<'t>) -> Self {
        let mut states = States { timeline, conditions: FxHashMap::default(), unrolled: FxHashSet::default() };
        for step in &timeline.steps {
            match &step.event.kind {
                EventKind::Branch(branch)
                    if branch.kind != BranchKind::CompileTime && !failure::handles_errors(branch) =>
                {
                    for test in branch.arms.iter().flat_map(|arm| &arm.guard.0) {
                        states.conditions.entry(test.subject).or_insert(&branch.condition);
                    }
                }
                EventKind::Loop(repeat) if step.region.is_some() => {
                    states.unrolled.extend(repeat.varying.iter().map(Value::key))
                }
                _ => {}
            }
        }
        states
    }

    /// The parts of `condition` that only a run decides.
    pub fn run_time_parts(&self, condition: &'t Value, region: &Region) -> Vec<&'t Value> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![condition], FxHashSet::default());
        while let Some(condition) = pending.pop() {
            condition.walk(&mut |part| {
                if !seen.insert(part.key())
                    || failure::is_outcome(self.timeline.analysis, part)
                    || is_backend_test(part)
                {
                    return false;
                }
                if let Kind::Choice(all) = part.kind() {
                    let tests = all.iter().flat_map(|(guard, _)| &guard.0);
                    pending.extend(tests.filter_map(|test| self.conditions.get(&test.subject)));
                }
                let is_state = self.is_state(part, region);
                found.extend(is_state.then_some(part));
                !is_state && !matches!(part.kind(), Kind::Derived { how: How::Round | How::CompileTime(_), .. })
            });
        }
        found
    }

    /// Whether it is state itself, whatever it is made from.
    fn is_state(&self, value: &Value, region: &Region) -> bool {
        match value.kind() {
            Kind::Param { .. } | Kind::Opaque => true,
            Kind::Item(id) => self.timeline.analysis.project.item(*id).function().is_none(),
            Kind::Field { base, .. } => {
                !matches!(base.kind(), Kind::Constant(_) | Kind::Derived { how: How::CompileTime(_), .. })
            }
            Kind::Derived { how: How::Round, .. } => !self.unrolled.contains(&value.key()),
            Kind::Derived { how: How::Varying, .. } => {
                match region.variables.iter().find(|it| it.value.key() == value.key()) {
                    Some(variable) if self.outlasts(variable, region) => true,
                    Some(_) => self.timeline.is_carried_by_loop(value),
                    None => !self.unrolled.contains(&value.key()),
                }
            }
            Kind::Derived { how: How::Call { name, .. }, operands } => {
                let is_static = ["size_of", "align_of", "type_name", "of", "is_same"].contains(&name.as_str())
                    || self
                        .timeline
                        .text(value.span)
                        .split_once("::")
                        .is_some_and(|(owner, _)| owner.len() == 1 && operands.is_empty());
                let reads_world =
                    ["load", "elapsed", "var", "var_os", "getenv", "exists", "try_recv", "gen", "gen_bool", "random"]
                        .contains(&name.as_str());
                !is_static && (reads_world || operands.is_empty())
            }
            _ => false,
        }
    }

    /// Whether the variable is assigned once the capture is over.
    fn outlasts(&self, variable: &Variable, region: &Region) -> bool {
        let end = region.ends.last().and_then(|&end| self.timeline.site_in(end, variable.function));
        end.is_some_and(|end| variable.assignments.iter().any(|assignment| assignment.start >= end.end))
    }
}

/// Under a CUDA capture, which backend this is has one answer.
fn is_backend_test(value: &Value) -> bool {
    matches!(value.call_name(), Some("is_cuda" | "is_metal" | "is_cpu"))
}

impl Timeline<'_> {
    fn is_carried_by_loop(&self, value: &Value) -> bool {
        let mut loops = self
            .steps
            .iter()
            .filter_map(|step| if let EventKind::Loop(repeat) = &step.event.kind { Some(repeat) } else { None });
        loops.any(|repeat| repeat.varying.iter().any(|varying| varying.key() == value.key()))
    }
}

impl Analysis<'_> {
    /// Whether nothing in the project changes this field or global once it has been set up.
    pub(super) fn is_settled(&self, state: &Value) -> bool {
        match state.kind() {
            Kind::Item(id) => {
                matches!(&self.project.item(*id).kind, ItemKind::Constant(global) if !self.has_cell(&global.get().ty))
                    && self.writes_of_global(*id).is_empty()
            }
            Kind::Field { base, name } => {
                let is_instance = matches!(base.kind(), Kind::Param { .. } | Kind::Opaque | Kind::Record { .. });
                match owner_of(base) {
                    Some(owner) => !self.is_changed(owner, name) && (is_instance || self.is_settled(base)),
                    None => self.is_settled(base),
                }
            }
            Kind::Element { base, .. } | Kind::View { base, .. } | Kind::Address(base) => self.is_settled(base),
            _ => false,
        }
    }

    fn is_changed(&self, owner: ItemId, field: &Name) -> bool {
        let item = self.project.item(owner);
        let declared = if let ItemKind::Record(record) = &item.kind { &record.get().fields[..] } else { &[] };
        // A method that lends the field out, or calls `pop` on it, leaves no write.
        let is_method = |id: &ItemId| self.project.item(*id).owner.as_ref().is_some_and(|its| its.name == item.name);
        let methods = self.index.mentioning(Mention::store(field)).filter(is_method);
        let changes = |function: ItemId| !self.is_constructor(function, owner);
        declared.iter().any(|its| its.name == *field && self.has_cell(&its.ty))
            || methods.into_iter().any(changes)
            || self.writes(owner, field).iter().any(|write| changes(write.function))
    }

    /// Also a builder's method, which takes the value and gives it back.
    pub(super) fn is_constructor(&self, function: ItemId, owner: ItemId) -> bool {
        let item = self.project.item(function);
        let Some(signature) = item.function().map(|function| function.signature.get()) else { return false };
        let result = self.resolve_type(&signature.result, crate::analysis::types::TypeScope::new(function, &[]));
        item.name == self.project.item(owner).name
            || result.definition() == Some(owner) && !matches!(signature.result, Type::Reference { .. })
    }

    fn has_cell(&self, ty: &Type) -> bool {
        self.is_shared_cell(ty)
            || matches!(ty, Type::Named(path) if path.name() == "atomic" || path.args.iter().any(|inner| self.has_cell(inner)))
    }
}
