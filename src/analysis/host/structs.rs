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

    /// What a variable of type `declared` gets from the `source`. A store to a copy must not reach its original.
    pub(super) fn as_copy(&mut self, value: Value, source: &Expr, declared: &Type) -> Value {
        let is_place = matches!(
            source.kind,
            ExprKind::Local(_)
                | ExprKind::Path(_)
                | ExprKind::Field { .. }
                | ExprKind::Index { .. }
                | ExprKind::Unary(UnaryOp::Deref, _)
        );
        if is_place && !value.borrowed && !matches!(declared, Type::Reference { .. }) {
            self.copied(value)
        } else {
            value
        }
    }

    fn copied(&mut self, original: Value) -> Value {
        let Ty::Named(named) = original.ty else { return original };
        let names: Vec<_> = match (original.kind(), named.definition) {
            (Kind::Choice(_), _) => return original,
            (Kind::Record { fields, .. }, _) if self.is_c() => fields.iter().map(|(name, _)| name.clone()).collect(),
            (_, Some(id))
                if self.resolver.carries_addresses(&original.ty) || self.resolver.is_plain_data(&original.ty) =>
            {
                self.resolver.fields_of(id).iter().map(|field| field.name.clone()).collect()
            }
            _ if named.name == "dim3" => ["x", "y", "z"].map(Name::from).into(),
            _ if named.name == "LaunchConfig" && named.definition.is_none() => {
                ["grid_dim", "block_dim", "shared_mem_bytes"].map(Name::from).into()
            }
            _ => return original,
        };
        let field = |name: Name| {
            let held = self.field(&original, None, &name, original.span);
            (name, self.copied(held))
        };
        let fields = names.into_iter().map(field).collect();
        self.fresh(
            Kind::Record { name: named.name.clone(), definition: named.definition, fields },
            original.ty,
            original.span,
        )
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
            self.resolver.carries_addresses(&ty)
                && is_writable()
                && match target.kind() {
                    Kind::Record { .. } => true,
                    Kind::Opaque | Kind::List(_) => !self.resolver.may_reach(callee, Reach::Gpu),
                    // A helper that hands its struct on to another.
                    _ => !self.resolver.may_reach(self.root, Reach::Gpu),
                }
        };
        call.operands().enumerate().filter(is_filled).map(|(position, _)| position).collect()
    }

    /// Repeats the callee's stores of addresses in the `filled` operands. One that may not happen leaves the field unknown.
    pub(super) fn fill(&mut self, callee: &Summary, filled: &[usize], terms: &mut Substitution, span: Span) {
        for outer in callee.events.iter().filter(|_| !filled.is_empty()) {
            walk(std::slice::from_ref(outer), &mut |event| {
                if let EventKind::Store { place, value } = &event.kind
                    && let Kind::Field { base, name, .. } = place.kind()
                    && (self.resolver.is_address(&place.ty) || self.resolver.carries_addresses(&place.ty))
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
