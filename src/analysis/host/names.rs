//! Paths as values: constants, variants, globals and functions.

use super::prelude::*;
use std::sync::Arc;

impl<'a> Evaluator<'a> {
    /// With imports resolved.
    pub(super) fn full_path(&self, path: &Path) -> Vec<Name> {
        if self.is_c() {
            path.segments.clone()
        } else {
            self.resolver.index.full_path(&path.segments, self.function().unit)
        }
    }

    /// The Rust function or constant outside any `impl` that `path` names.
    pub(super) fn rust_item(&self, path: &Path) -> Option<ItemId> {
        self.resolver.index.rust_item(&path.segments, self.function(), |kind| {
            matches!(kind, ItemKind::Function(_) | ItemKind::Constant(_))
        })
    }

    /// The `Type` of `Type::name`.
    pub(super) fn owner_type(&self, path: &Path) -> Option<Ty> {
        let (_, owner) = path.segments.split_last().filter(|_| has_type_qualifier(&path.segments))?;
        let owner = Path { segments: owner.to_vec(), args: path.args.clone() };
        Some(Scalar::from_rust_name(owner.name()).map_or_else(|| self.resolve(&Type::Named(owner)), Ty::Scalar))
    }

    pub(super) fn path_value(&mut self, path: &'a Path, expr: &'a Expr) -> Value {
        if self.is_c() {
            return self.c_name(path, expr);
        }
        let (name, span) = (path.name(), expr.span);
        if name == "None" {
            return self.fresh(Kind::Absent, Ty::Unknown, span);
        }
        if let Some(owner) = self.owner_type(path) {
            return self.associated_value(owner, name, span);
        }
        if path.segments.len() == 1 && self.resolver.type_parameter(name, self.scope()).is_some() {
            return Value::derived(How::CompileTime(name.into()), Vec::new(), Ty::Unknown, span);
        }
        let full = self.full_path(path);
        match self.rust_item(path).filter(|_| !has_type_qualifier(&full)) {
            Some(item) => self.item_value(item, span),
            None if let Some(ty) = self.unit_struct(path) => constant(name, ty, span),
            None => {
                // As in `std::f32::consts::PI`.
                let ty = full.iter().rev().skip(1).find_map(|module| Scalar::from_rust_name(module));
                constant(full.last().map_or(name, Name::as_str), ty.map(Ty::Scalar).unwrap_or_default(), span)
            }
        }
    }

    fn unit_struct(&self, path: &Path) -> Option<Ty> {
        let id = self
            .resolver
            .index
            .rust_item(&path.segments, self.function(), |kind| matches!(kind, ItemKind::Record(_)))?;
        self.resolver.fields_of(id).is_empty().then(|| self.resolve(&Type::Named(path.clone())))
    }

    fn associated_value(&mut self, owner: Ty, name: &str, span: Span) -> Value {
        let is_variant = owner.definition().is_some_and(|id| match &self.project.declaration(id).kind {
            ItemKind::Enum(choices) => choices.get().variants.iter().any(|(variant, _)| variant == name),
            _ => false,
        });
        if is_variant {
            return self.fresh(Kind::Record { name: name.into(), definition: None, fields: Vec::new() }, owner, span);
        }
        match &self.resolver.members(&owner, name, self.function().unit)[..] {
            [] if matches!(owner, Ty::Generic(_)) => {
                Value::derived(How::CompileTime(name.into()), Vec::new(), Ty::Unknown, span)
            }
            [] if owner.is_number() && name == "BITS" => constant(name, Ty::Scalar(Scalar::U32), span),
            [] => constant(name, owner, span),
            [only] => self.item_value(*only, span),
            several => {
                let each = several
                    .iter()
                    .map(|&id| (self.implementation_guard(&owner, id, span), self.item_value(id, span)))
                    .collect();
                self.choice(each, span)
            }
        }
    }

    /// That `owner` uses the implementation which `member` is in: all its members then come from that one.
    pub(super) fn implementation_guard(&self, owner: &Ty, member: ItemId, span: Span) -> Guard {
        let Some(implementation) = &self.project.declaration(member).owner else { return Guard::default() };
        let subject =
            Value::of(Kind::Implementation(implementation.of_trait.clone().unwrap_or_default()), *owner, span);
        let first = self.project.unit(member.unit).items[..member.index as usize]
            .iter()
            .rposition(|item| item.owner.as_ref().is_none_or(|its| !Arc::ptr_eq(its, implementation)));
        Guard::from_iter([&Test::is(&subject, Key::of((member.unit, first)))])
    }

    fn item_value(&mut self, id: ItemId, span: Span) -> Value {
        let ItemKind::Constant(declared) = &self.project.declaration(id).kind else {
            return Value::of(Kind::Item(id), Ty::Unknown, span);
        };
        if let Some(known) = self.constants.get(&id) {
            return self.state.current(known.clone().at(span));
        }
        let declared = declared.get();
        let is_fixed = !declared.mutable
            && declared.value.is_some()
            && !self.resolver.is_shared_cell(&declared.ty)
            && !declared.storage.is_symbol()
            // Its streams are the same for every function.
            && !self.resolver.holds_order(&self.resolver.resolve_type(&declared.ty, TypeScope::new(id, &[])));
        // A managed number is memory, as the one element of an array is.
        if declared.storage == Storage::Managed
            && let ty = self.resolver.resolve_type(&declared.ty, TypeScope::new(id, &[]))
            && ty.is_number()
        {
            return self.element(&Value::of(Kind::Item(id), ty.pointer(), span), None, span);
        }
        let Some(value) = is_fixed.then(|| self.host.constant(id)).flatten() else {
            return self.state.at_place(Value::of(
                Kind::Item(id),
                self.resolver.resolve_type(&declared.ty, TypeScope::new(id, &[])),
                span,
            ));
        };
        self.constants.insert(id, value.clone());
        value.at(span)
    }

    fn c_name(&mut self, path: &'a Path, expr: &'a Expr) -> Value {
        let (name, span, from) = (path.name(), expr.span, self.function());
        if let Some(this) = self.frame().this.clone().filter(|_| name == "this") {
            return this.lent(true);
        }
        if let Some(this) = self.member_owner(path) {
            return self.field(&this, None, &name.into(), span);
        }
        if self.resolver.is_template_parameter(path, from) {
            return Value::derived(How::CompileTime(name.into()), Vec::new(), Ty::Unknown, span);
        }
        let is_value = |item: &Item| matches!(item.kind, ItemKind::Function(_) | ItemKind::Constant(_));
        let mut found = self.resolver.c_visible(path, from, is_value);
        if found.is_empty() {
            found = self
                .resolver
                .c_elsewhere(path, from, |item| item.function().is_some_and(|function| function.role == Role::Kernel));
        }
        let has_body =
            |id: &ItemId| self.project.declaration(*id).function().is_some_and(|function| function.body.is_some());
        match found.iter().copied().find(has_body).or(found.first().copied()) {
            Some(id) => match (&self.project.declaration(id).kind, self.resolver.c_constant(expr, from)) {
                (ItemKind::Constant(declared), Some(number)) if !declared.get().mutable => {
                    let ty = self.resolve(&declared.get().ty);
                    self.fresh(Kind::Int(number), if ty.is_number() { ty } else { Ty::Scalar(Scalar::I32) }, span)
                }
                (ItemKind::Function(function), _) if function.role == Role::Kernel && !path.args.is_empty() => {
                    let types = path.args.iter().map(|arg| self.resolve(arg)).collect();
                    Value::derived(How::Instance(Arc::new(types)), vec![self.item_value(id, span)], Ty::Unknown, span)
                }
                _ => self.item_value(id, span),
            },
            None if NAMES.default_streams.has(name) => self.fresh(Kind::DefaultStream, Ty::Unknown, span),
            None => constant(name, Ty::Unknown, span),
        }
    }

    /// `this`, if `path` is the bare name of one of its fields.
    pub(super) fn member_owner(&self, path: &Path) -> Option<Value> {
        let this = self.frame().this.as_ref().filter(|_| path.segments.len() == 1)?;
        let is_own = self.resolver.fields_of(this.owner()?).iter().any(|field| field.name == path.name());
        (is_own || self.resolver.as_declaring(&this.ty, path.name()).is_some()).then(|| this.clone())
    }
}

fn constant(name: &str, ty: Ty, span: Span) -> Value {
    Value::of(Kind::Constant(name.into()), ty, span)
}

fn has_type_qualifier(segments: &[Name]) -> bool {
    let is_type = |name: &Name| {
        name.starts_with(char::is_uppercase)
            || name == "_"
            || name.starts_with("c_")
            || Scalar::from_rust_name(name).is_some()
    };
    segments.iter().nth_back(1).is_some_and(is_type)
}
