//! The structs that carry addresses to a kernel, as the code and its helpers fill them.

use super::prelude::*;
use super::summary::{Summary, walk};
use crate::analysis::term::Substitution;

impl Evaluator<'_> {
    /// A struct as a record of what its fields hold now, if any has been assigned.
    pub(super) fn as_filled(&self, value: Value) -> Value {
        let Ty::Named(named) = value.ty else { return value };
        let is_blank = self.is_c() && matches!(value.kind(), Kind::Opaque | Kind::List(_));
        let Some(id) = named.definition.filter(|_| is_blank || self.resolver.carries_addresses(&value.ty)) else {
            return value;
        };
        let (mut fields, mut has_changed) = (Vec::new(), false);
        for (field, ty) in self.resolver.fields_of(id).iter().zip(&*self.resolver.field_types(id)) {
            let old = Value::field(&value, None, &field.name, *ty, value.span);
            let now = self.state.stored(value.field_key(None, &field.name)).unwrap_or(&old).clone();
            let now = if self.resolver.carries_addresses(ty) { self.as_filled(now.typed(*ty)) } else { now };
            let is_new = now.address() != old.address();
            has_changed |= is_new;
            fields.extend((is_new || !is_blank).then(|| (field.name.clone(), now)));
        }
        if has_changed && !matches!(value.kind(), Kind::Choice(_)) {
            value.with_kind(Kind::Record { name: named.name.clone(), definition: Some(id), fields })
        } else {
            value
        }
    }

    /// The positions of the operands whose addresses the callee may set. What one that uses the GPU does to a struct
    /// of unknown contents is left to unfolding.
    pub(super) fn filled_operands(&self, callee: ItemId, call: &Invocation) -> Vec<usize> {
        let is_filled = |(position, arg): &(usize, &Argument)| {
            let target = self.pointee(&arg.value);
            let is_writable = || {
                self.resolver.parameter(callee, *position).is_none_or(|param| {
                    matches!(param.ty, Type::Pointer { constant: false, .. } | Type::Reference { constant: false, .. })
                })
            };
            let ty = if let Ty::Pointer(to) = target.ty { *to } else { target.ty };
            (self.resolver.carries_addresses(&ty) || ty.is_geometry())
                && is_writable()
                && match target.kind() {
                    Kind::Record { .. } => true,
                    Kind::Opaque | Kind::List(_) => {
                        !self.resolver.may_reach(callee, Reach::Gpu)
                            || matches!(self.as_it_stands(&target).kind(), Kind::Record { .. })
                    }
                    // A helper that hands its struct on to another.
                    _ => !self.resolver.may_reach(self.root, Reach::Gpu),
                }
        };
        call.operands().enumerate().filter(is_filled).map(|(position, _)| position).collect()
    }

    /// Repeats the callee's stores of addresses and of a `dim3`'s sizes in the `filled` operands. One that may not happen leaves the field unknown.
    pub(super) fn fill(&mut self, callee: &Summary, filled: &[usize], terms: &mut Substitution, span: Span) {
        for outer in callee.events.iter().filter(|_| !filled.is_empty()) {
            walk(std::slice::from_ref(outer), &mut |event| {
                if let EventKind::Store { place, value } = &event.kind
                    && let Kind::Field { base, name, .. } = place.kind()
                    && (self.resolver.is_address(&place.ty)
                        || self.resolver.carries_addresses(&place.ty)
                        || base.ty.is_geometry())
                    && self.struct_parameter(base).is_some_and(|position| filled.contains(&position))
                {
                    let new = if std::ptr::eq(event, outer) { terms.value(value) } else { self.opaque(place.ty, span) };
                    self.assign_field(&terms.value(base), name, new, span);
                }
            });
        }
    }

    /// The position of the parameter that the struct is, or lies inside.
    fn struct_parameter(&self, inner: &Value) -> Option<usize> {
        match inner.kind() {
            Kind::Field { base, .. } if self.resolver.carries_addresses(&inner.ty) => self.struct_parameter(base),
            _ => inner.parameter(),
        }
    }
}
