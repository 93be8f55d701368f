//! Drop guards: values whose destructor ends a capture.

use super::Captures;
use super::scope::Statement;
use crate::analysis::facts::prelude::*;

/// Whether the type of this name has a destructor that ends a capture.
fn is_guard(captures: &Captures, name: &str) -> bool {
    let index = &captures.resolver.index;
    let is_its =
        |id: &&ItemId| captures.project.declaration(**id).owner.as_ref().is_some_and(|owner| owner.name == name);
    index
        .named("drop")
        .iter()
        .chain(index.named(&format!("~{name}")))
        .filter(is_its)
        .any(|&id| captures.graph.reaches(id, Goal::Capture))
}

/// Whether the function makes a guard, or is a method that consumes one.
pub fn has_guard(timeline: &super::Timeline, function: ItemId) -> bool {
    let (captures, project) = (timeline.captures, timeline.captures.project);
    let receiver = project
        .signature(function)
        .and_then(|its| its.params.first())
        .filter(|first| first.name == "self" && !matches!(first.ty, Type::Reference { .. }));
    let consumed = receiver.and(project.declaration(function).owner.as_ref()).map(|owner| owner.name.as_str());
    let declared = project
        .body(function)
        .into_iter()
        .flat_map(|body| &body.locals)
        .filter_map(|local| if let Type::Named(path) = &local.ty { Some(path.name()) } else { None });
    let built = timeline.summary.constructed.iter().filter_map(|record| record.ty.name());
    let given = timeline.steps.iter().filter_map(|step| made_by(captures, step.event.call()?)).map(Name::as_str);
    declared
        .chain(built)
        .chain(given)
        .chain(consumed)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .any(|name| is_guard(captures, name))
        || keeps_end_in_closure(timeline, function)
}

/// Whether the function has a closure that ends a capture and does not run during one, as one that a generic guard holds.
fn keeps_end_in_closure(timeline: &super::Timeline, function: ItemId) -> bool {
    let (captures, Some(body)) = (timeline.captures, timeline.captures.project.body(function)) else { return false };
    let is_end = |expr: &Expr| {
        let mut apis = expr.called_name().into_iter().flat_map(|name| captures.resolver.apis.named(name));
        apis.any(|api| matches!(api, Api::Capture(entry) if entry.phase == CapturePhase::End))
    };
    let is_kept = |outer: &&Expr| {
        matches!(outer.kind, ExprKind::Closure(_))
            && !timeline.steps.iter().any(|step| step.region.is_some() && outer.span.contains(step.event.span))
    };
    paths_to(&body.value, &is_end).iter().any(|path| path.iter().any(is_kept))
}

/// The code that the guard which `call` makes lives through, unless its maker hands it on.
pub fn life_of_guard(captures: &Captures, event: &Event, call: &Call) -> Option<Span> {
    let made = made_by(captures, call).filter(|&made| is_guard(captures, made))?;
    let result = captures.resolver.result_type(event.home, &[]);
    Statement::of(captures.project, event.home, event.span)
        .filter(|_| result.name() != Some(made))
        .map(|home| home.life())
}

/// The type that a call returns, or that a C++ constructor builds.
fn made_by<'a>(captures: &Captures<'a>, call: &'a Call) -> Option<&'a Name> {
    let Target::Function(callee) = call.target else { return None };
    let callee = captures.project.declaration(callee);
    match (&callee.owner, &call.result.ty) {
        (Some(owner), _) if owner.name == callee.name => Some(&owner.name),
        (_, Ty::Named(named)) => Some(&named.name),
        _ => None,
    }
}
