//! Grids and blocks that a launch is handed whole: as a parameter, in a field, or from a helper.

use super::Sizes;
use super::ranges::{Ranges, home_of};
use crate::analysis::facts::prelude::*;

/// A value, and the place in a function whose terms it is in.
#[derive(Clone)]
struct Written {
    value: Value,
    function: ItemId,
    place: Span,
}

impl Sizes<'_> {
    /// The sizes of each `dim3` or tuple that the geometry may be, with the ranges where that is written.
    /// Empty unless the launch has it only as a whole.
    pub(super) fn handed_sizes(&self, geometry: &[Value], launch: &Event) -> Vec<(Vec<Value>, Ranges<'_>)> {
        let [Kind::Derived { how: How::Other, operands }] = Vec::from_iter(geometry.iter().map(Value::kind))[..] else {
            return Vec::new();
        };
        let start = |value: &Value| Written { value: value.clone(), function: launch.home, place: launch.span };
        let sizes = |Written { value, function, place }: Written| {
            let axis = |(at, name): (usize, &str)| match value.kind() {
                Kind::List(list) if let Some(Entry::One(size, span)) = list.entries.get(at) => {
                    size.clone().used_at(*span)
                }
                _ => Value::field(&value, None, &name.into(), Ty::Unknown, value.span),
            };
            let sizes =
                if value.ty.is_number() { vec![value.clone()] } else { (0..).zip(["x", "y", "z"]).map(axis).collect() };
            (sizes, Ranges::new(self, function, place))
        };
        operands.iter().flat_map(|whole| self.written(start(whole), &mut FxHashSet::default())).map(sizes).collect()
    }

    /// Empty where the way ends, or passes a check of the whole.
    fn written(&self, at: Written, seen: &mut FxHashSet<(ItemId, Key)>) -> Vec<Written> {
        let (whole, function) = (&at.value, at.function);
        let is_literal = |(_, one): &(Guard, Value)| matches!(one.kind(), Kind::Record { .. } | Kind::List(_));
        if whole.ty.is_number() || whole.alternatives().iter().any(is_literal) {
            return vec![at];
        }
        let is_checked = || self.claims(function).iter().any(|claim| claim.subject.involves(|part| part.is(whole)));
        if !seen.insert((function, whole.key())) || is_checked() {
            return Vec::new();
        }
        let earlier: Vec<_> = match (whole.kind(), whole.place()) {
            (Kind::Field { .. }, Some(place)) => {
                let in_its_function = |value: Value| {
                    let function = home_of(&value).filter(|&home| !self.resolver.is_trial(home))?;
                    Some(Written { value, function, place: self.end_of(function) })
                };
                self.values_in(&place).into_iter().filter_map(in_its_function).collect()
            }
            (Kind::Field { base, name, .. }, None) => {
                let holders = with_stack(|| self.written(Written { value: base.clone(), ..at }, seen));
                let part =
                    |it: Written| Written { value: Value::field(&it.value, None, name, whole.ty, whole.span), ..it };
                holders.into_iter().map(part).collect()
            }
            (&Kind::Param { index, .. }, _) => {
                let given = |site: crate::analysis::graph::CallSite| {
                    Some(Written { value: site.call.args.get(index)?.clone(), function: site.caller, place: site.span })
                };
                self.real_calls(function).into_iter().filter_map(given).collect()
            }
            _ => {
                let is_new = whole.callee().is_some_and(|callee| seen.insert((callee, Key::of("result"))));
                Vec::from_iter(
                    is_new.then(|| self.host.result_of(whole)).flatten().map(|value| Written { value, ..at }),
                )
            }
        };
        earlier.into_iter().flat_map(|next| with_stack(|| self.written(next, seen))).collect()
    }
}
