//! Copies of values. Stores go by a value's key, so a copy needs a key of its own to leave its original alone.

use super::launches::CONFIG_FIELDS;
use super::places::is_constant;
use super::prelude::*;

impl Evaluator<'_> {
    /// What a variable of type `declared` gets from the `source`.
    pub(super) fn as_copy(&mut self, value: Value, source: &Expr, declared: &Type) -> Value {
        let source = match &source.kind {
            ExprKind::Method(call) if call.name == "clone" => &call.receiver,
            _ => source,
        };
        let is_place = matches!(
            source.kind,
            ExprKind::Local(_)
                | ExprKind::Path(_)
                | ExprKind::Field { .. }
                | ExprKind::Index { .. }
                | ExprKind::Unary(UnaryOp::Deref, _)
        );
        match value.kind() {
            _ if !is_place || value.borrowed || matches!(declared, Type::Reference { .. }) => value,
            // A C++ container has memory of its own.
            _ if self.is_c() && value.ty.definition().is_none() && self.is_container(&value.ty) => {
                self.opaque(value.ty, source.span)
            }
            // The type of an unsuffixed number is inferred by its key.
            Kind::Int(_) if value.ty.is_concrete() => value.rekeyed(self.fresh_key()),
            _ => self.copied(value),
        }
    }

    /// Whether a C++ parameter or result of `function` gets its own copy of the pinned vector in a value of type `given`.
    pub(super) fn takes_own_vector(&self, declared: &Type, function: ItemId, given: &Ty) -> bool {
        let is_vector = |ty: &Ty| ty.definition().is_none() && self.is_locked_type(ty);
        let has_vector = |ty: &Ty| {
            is_vector(ty) || ty.definition().is_some_and(|class| self.resolver.field_types(class).iter().any(is_vector))
        };
        matches!(declared, Type::Named(path) if self.is_c() && has_vector(given)
            && (self.resolver.is_template_parameter(path, function)
                || has_vector(&self.resolver.resolve_type(declared, TypeScope::new(function, &[])))))
    }

    fn is_container(&self, ty: &Ty) -> bool {
        self.is_locked_type(ty) || ty.name().is_some_and(|name| self.resolver.apis.is_buffer_type(name))
    }

    fn copied(&mut self, original: Value) -> Value {
        match (original.kind(), original.ty) {
            (Kind::List(_), Ty::Tuple(_) | Ty::Sequence(..)) => self.copied_numbers(original),
            (_, Ty::Named(named)) if let Some(names) = self.copied_fields(&original) => {
                let field = |name: Name| {
                    let held = self.field(&original, None, &name, original.span);
                    // Other parts may nest without bound.
                    let is_flat = self.resolver.carries_addresses(&held.ty)
                        || self.resolver.is_plain_data(&held.ty)
                        || matches!(held.kind(), Kind::List(_))
                        || held.ty.name() == Some("dim3");
                    let copy = (is_flat && !held.borrowed)
                        .then(|| self.unless_open(original.key(), |this| this.copied(held.clone())));
                    (name, copy.flatten().unwrap_or(held))
                };
                let fields = names.into_iter().map(field).collect();
                let kind = Kind::Record { name: named.name.clone(), definition: named.definition, fields };
                original.with_kind(kind).rekeyed(self.fresh_key())
            }
            _ => original,
        }
    }

    /// A list of anything but numbers is left as it is, and so is a C array, which stands for its address.
    fn copied_numbers(&mut self, original: Value) -> Value {
        let now = self.settle(&original);
        let is_numbers = now.elements().is_some_and(|all| !all.is_empty() && all.iter().all(|one| one.ty.is_number()));
        match now.kind() {
            Kind::List(list) if is_numbers && !(self.is_c() && matches!(now.ty, Ty::Sequence(_, Some(_)))) => {
                let entry = |(position, entry): (usize, &Entry)| match entry {
                    Entry::One(_, span) if matches!(now.ty, Ty::Tuple(_)) => {
                        Entry::One(self.field(&now, None, &position.to_string().into(), *span), *span)
                    }
                    _ => entry.clone(),
                };
                let entries = list.entries.iter().enumerate().map(entry).collect();
                let copy = self.list_from(Some(&now), entries, now.ty, now.made_at());
                original.with_kind_of(&copy)
            }
            _ => original,
        }
    }

    /// `None` for a struct that keeps its identity: one that may be moved or shared, or whose fields are unknown.
    fn copied_fields(&self, original: &Value) -> Option<Vec<Name>> {
        let (ty, resolver) = (&original.ty, self.resolver);
        match (original.kind(), ty.definition(), ty.name()?) {
            (Kind::Choice(_), ..) => None,
            (Kind::Record { fields, .. }, ..) if self.is_c() || is_settings(fields) => {
                Some(fields.iter().map(|(name, _)| name.clone()).collect())
            }
            (_, Some(id), _) => (resolver.carries_addresses(ty) || resolver.is_plain_data(ty))
                .then(|| resolver.fields_of(id).iter().map(|field| field.name.clone()).collect()),
            (.., "dim3") => Some(["x", "y", "z"].map(Name::from).into()),
            (.., "LaunchConfig") => Some(CONFIG_FIELDS.map(Name::from).into()),
            _ => None,
        }
    }
}

/// Whether a struct holds nothing but constants, so that no one has a reason to share it.
fn is_settings(fields: &[(Name, Value)]) -> bool {
    !fields.is_empty() && fields.iter().all(|(_, value)| is_constant(value))
}
