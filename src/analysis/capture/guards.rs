//! Drop guards: values whose destructor ends a capture.

use super::scope::Home;
use crate::analysis::Analysis;
use crate::analysis::trace::{Call, Event, Target};
use crate::analysis::value::Ty;
use crate::model::*;

/// The names of the types that are such guards.
fn guard_types<'p>(analysis: &Analysis<'p>) -> impl Iterator<Item = &'p Name> {
    let project = analysis.project;
    let enders = analysis.capture_enders().keys().map(move |&id| project.item(id));
    let destructors = enders.filter(|item| item.name == "drop" || item.name.starts_with('~'));
    destructors.filter_map(|item| Some(&item.owner.as_ref()?.name))
}

/// Whether the function makes a guard, or is one's method.
pub fn has_guard(analysis: &Analysis, function: ItemId, calls: &[&Call]) -> bool {
    let item = analysis.project.item(function);
    let body = item.function().and_then(|function| function.body.as_ref());
    let text = body.map_or("", |body| analysis.project.sources.text(body.get().value.span));
    let takes_self = || {
        item.function()
            .and_then(|it| it.signature.get().params.first())
            .is_some_and(|first| first.name == "self" && !matches!(first.ty, Type::Reference { .. }))
    };
    guard_types(analysis).any(|guard| {
        has_word(text, guard)
            || calls.iter().any(|call| made_by(analysis, call) == Some(guard))
            || item.owner.as_ref().is_some_and(|owner| owner.name == *guard) && takes_self()
    })
}

/// The code that the guard which `call` makes lives through, unless its maker hands it on.
pub fn life_of_guard(analysis: &Analysis, event: &Event, call: &Call) -> Option<Span> {
    let made = made_by(analysis, call).filter(|&made| guard_types(analysis).any(|guard| guard == made))?;
    let result = &analysis.project.item(event.home).function()?.signature.get().result;
    let result = analysis.resolve_type(result, crate::analysis::types::TypeScope::new(event.home, &[]));
    Home::of(analysis, event.home, event.span).filter(|_| result.name() != Some(made)).map(|home| home.life())
}

/// The type that a call returns, or that a C++ constructor builds.
fn made_by<'a>(analysis: &Analysis<'a>, call: &'a Call) -> Option<&'a Name> {
    let Target::Function(callee) = call.target else { return None };
    let callee = analysis.project.item(callee);
    match (&callee.owner, &call.result.ty) {
        (Some(owner), _) if owner.name == callee.name => Some(&owner.name),
        (_, Ty::Named(named)) => Some(&named.name),
        _ => None,
    }
}
