//! Paths as values: constants, variants, globals and functions.

use super::prelude::*;
use std::sync::Arc;

/// What a Rust path names, as far as that does not depend on type parameters.
#[derive(Default)]
pub struct Resolved {
    /// With imports resolved.
    pub full: Vec<Name>,
    /// A function or a constant outside any `impl`.
    pub item: Option<ItemId>,
    pub record: Option<ItemId>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn resolved(&self, path: &'a Path) -> Arc<Resolved> {
        let (index, from) = (&self.analysis.index, self.home());
        self.analysis.eval.paths.get(std::ptr::from_ref(path).addr(), || {
            if self.is_c() {
                return Arc::new(Resolved { full: path.segments.clone(), ..Resolved::default() });
            }
            let full = index.full_path(&path.segments, from.unit);
            if has_type_qualifier(&full) {
                return Arc::new(Resolved { full, ..Resolved::default() });
            }
            let item = index
                .rust_item(&path.segments, from, |kind| matches!(kind, ItemKind::Function(_) | ItemKind::Constant(_)));
            let is_type = item.is_none() && path.name().starts_with(char::is_uppercase);
            Arc::new(Resolved { full, item, record: is_type.then(|| index.rust_type(&path.segments, from)).flatten() })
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
        if path.segments.len() == 1 && self.analysis.type_parameter(name, self.scope()).is_some() {
            return Value::derived(How::CompileTime(name.into()), Vec::new(), Ty::Unknown, span);
        }
        let resolved = self.resolved(path);
        match resolved.item {
            Some(item) => self.item_value(item, span),
            None => {
                // As in `std::f32::consts::PI`.
                let ty = resolved.full.iter().rev().skip(1).find_map(|module| Scalar::from_rust_name(module));
                constant(resolved.full.last().map_or(name, Name::as_str), ty.map(Ty::Scalar).unwrap_or_default(), span)
            }
        }
    }

    fn associated_value(&mut self, owner: Ty, name: &str, span: Span) -> Value {
        let is_variant = owner.definition().is_some_and(|id| match &self.analysis.project.item(id).kind {
            ItemKind::Enum(choices) => choices.get().variants.iter().any(|(variant, _)| variant == name),
            _ => false,
        });
        if is_variant {
            return self.fresh(Kind::Record { name: name.into(), definition: None, fields: Vec::new() }, owner, span);
        }
        match &self.members(&owner, name)[..] {
            [] if matches!(owner, Ty::Generic(_)) => {
                Value::derived(How::CompileTime(name.into()), Vec::new(), Ty::Unknown, span)
            }
            [] if owner.is_number() && name == "BITS" => constant(name, Ty::Scalar(Scalar::U32), span),
            [] => constant(name, owner, span),
            [only] => self.item_value(*only, span),
            several => {
                let each = several
                    .iter()
                    .map(|&id| (self.implementation_guard(&owner, id), self.item_value(id, span)))
                    .collect();
                self.choice(each, span)
            }
        }
    }

    /// That `owner` uses the implementation which `member` is in: all its members then come from that one.
    pub(super) fn implementation_guard(&self, owner: &Ty, member: ItemId) -> Guard {
        let Some(implementation) = &self.analysis.project.item(member).owner else { return Guard::default() };
        let subject = Key::of((owner.to_string(), &implementation.of_trait));
        Guard(vec![Test::is(subject, Key::of(Arc::as_ptr(implementation).addr()))])
    }

    fn item_value(&mut self, id: ItemId, span: Span) -> Value {
        let named = |ty: Ty| Value::new(Key::of(id), Kind::Item(id), ty, span);
        let ItemKind::Constant(declared) = &self.analysis.project.item(id).kind else { return named(Ty::Unknown) };
        let declared = declared.get();
        let ty = || self.analysis.resolve_type(&declared.ty, crate::analysis::types::TypeScope::new(id, &[]));
        if let Some(known) = self.constants.get(&id) {
            return self.state.current(known.clone().at(span));
        }
        let variable = named(ty());
        let is_fixed = !declared.mutable
            && !self.analysis.is_shared_cell(&declared.ty)
            && declared.storage != Storage::Device
            && self.can_enter()
            && !self.is_running(id);
        let Some(body) = declared.value.as_ref().filter(|_| is_fixed) else { return self.state.current(variable) };
        let (value, _) = self.nested(|this| this.run_body(id, body, Vec::new(), None, &[], span));
        self.leaving = None;
        let value = value.at(span);
        self.constants.insert(id, value.clone());
        value
    }

    fn c_name(&mut self, path: &'a Path, expr: &'a Expr) -> Value {
        let (name, span, from) = (path.name(), expr.span, self.home());
        if let Some(this) = self.frame().this.clone().filter(|_| name == "this") {
            return this.lent(true);
        }
        if let Some(this) = self.member_owner(path) {
            return self.field(&this, None, &name.into(), span);
        }
        if self.analysis.is_template_parameter(path, from) {
            return Value::derived(How::CompileTime(name.into()), Vec::new(), Ty::Unknown, span);
        }
        let is_value = |item: &Item| matches!(item.kind, ItemKind::Function(_) | ItemKind::Constant(_));
        let mut found = self.analysis.c_visible(path, from, is_value);
        if found.is_empty() {
            found = self
                .analysis
                .c_elsewhere(path, from, |item| item.function().is_some_and(|function| function.role == Role::Kernel));
        }
        let has_body =
            |id: &ItemId| self.analysis.project.item(*id).function().is_some_and(|function| function.body.is_some());
        match found.iter().copied().find(has_body).or(found.first().copied()) {
            Some(id) => match (&self.analysis.project.item(id).kind, self.analysis.c_constant(expr, from)) {
                (ItemKind::Constant(declared), Some(number)) if !declared.get().mutable => {
                    let ty = self.resolve(&declared.get().ty);
                    self.fresh(Kind::Int(number), if ty.is_number() { ty } else { Ty::Scalar(Scalar::I32) }, span)
                }
                _ => self.item_value(id, span),
            },
            None if matches!(name, "cudaStreamLegacy" | "cudaStreamDefault" | "CU_STREAM_LEGACY") => {
                self.fresh(Kind::DefaultStream, Ty::Unknown, span)
            }
            None => constant(name, Ty::Unknown, span),
        }
    }

    /// `this`, if `path` is the bare name of one of its fields.
    pub(super) fn member_owner(&self, path: &Path) -> Option<Value> {
        let this = self.frame().this.as_ref().filter(|_| path.segments.len() == 1)?;
        let class = if let Ty::Pointer(class) = &this.ty { class } else { &this.ty };
        let ItemKind::Record(record) = &self.analysis.project.item(class.definition()?).kind else { return None };
        record.get().fields.iter().any(|field| field.name == path.name()).then(|| this.clone())
    }
}

fn constant(name: &str, ty: Ty, span: Span) -> Value {
    Value::new(Key::of(("constant", name)), Kind::Constant(name.into()), ty, span)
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
