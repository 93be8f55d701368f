//! Which of the project's functions a call in device code reaches.

use super::code::{Code, called, called_path};
use crate::analysis::Analysis;
use crate::model::*;

impl<'p> Analysis<'p> {
    /// The definitions that `call` may reach: several for overloads and for a trait's method.
    pub(super) fn callees(&self, call: &Expr, code: Code) -> Vec<ItemId> {
        if code.language == Language::Rust {
            return self.rust_callees(call, code);
        }
        let Some((name, args)) = called(call) else { return Vec::new() };
        let defined = |item: &Item| item.function().is_some_and(|it| it.body.is_some() && it.role != Role::Kernel);
        let path = called_path(call);
        let mut found = path.map(|path| self.c_visible(path, code.id, defined)).unwrap_or_default();
        // The class of a method, or behind `Traits::`, may be a template's parameter or an alias.
        let is_member = path.is_none_or(|path| path.qualifier().is_some_and(|it| it.starts_with(char::is_uppercase)));
        if found.is_empty() && is_member {
            let visible = self.index.visible_in_c(name, code.id.unit);
            found.extend(visible.filter(|&id| defined(self.project.item(id)) && self.project.item(id).owner.is_some()));
        }
        // Parameters may have defaults, so a longer list fits too, but less well.
        let spare = |&id: &ItemId| self.signature_of(id)?.params.len().checked_sub(args.len());
        let best = found.iter().filter_map(spare).min();
        found.retain(|id| best.is_some() && spare(id) == best);
        found
    }

    pub(super) fn signature_of(&self, id: ItemId) -> Option<&'p Signature> {
        Some(self.project.item(id).function()?.signature.get())
    }

    /// A function that is only named, as in `map(square)`, counts as called.
    pub(super) fn rust_callees(&self, call: &Expr, code: Code) -> Vec<ItemId> {
        let mut found = match (&call.kind, called_path(call)) {
            (ExprKind::Path(path), _) if path.name().starts_with(char::is_lowercase) => {
                self.index.rust_function(path, code.id).into_iter().collect()
            }
            (ExprKind::Method(method), _) => self.rust_methods(method, code),
            (_, Some(path)) => self.index.rust_function(path, code.id).into_iter().collect(),
            _ => return Vec::new(),
        };
        found.retain(|&id| {
            self.package_of(id).is_none_or(|package| !api::DEVICE_CRATES.contains(&package.name.as_str()))
        });
        found
    }

    /// The methods of the receiver's type where that is written down, else the only method of that name nearby.
    fn rust_methods(&self, call: &MethodCall, code: Code) -> Vec<ItemId> {
        let owner = |id: ItemId| self.project.item(id).owner.as_deref();
        let mut methods: Vec<_> = self.index.named(&call.name).to_vec();
        if methods.is_empty() {
            return methods;
        }
        let home = self.package_of(code.id);
        methods.retain(|&id| {
            let linked = match (home, self.package_of(id)) {
                (Some(home), Some(other)) => home.dir == other.dir || home.dependencies.contains(&other.name),
                (home, other) => home.is_none() && other.is_none(),
            };
            let fits =
                |signature: &Signature| signature.has_receiver() && signature.params.len() == call.args.len() + 1;
            linked && self.project.unit(id.unit).language == Language::Rust && self.signature_of(id).is_some_and(fits)
        });
        let receiver = receiver_type(&call.receiver, code);
        let typed =
            methods.iter().copied().filter(|&id| owner(id).is_some_and(|it| Some(it.name.as_str()) == receiver));
        let typed: Vec<_> = typed.collect();
        let Some(first) = methods.first().and_then(|&id| owner(id)).filter(|_| typed.is_empty()) else { return typed };
        let one_trait = first.of_trait.is_some()
            && methods.iter().all(|&id| owner(id).is_some_and(|it| it.of_trait == first.of_trait));
        let unambiguous = one_trait || methods.len() == 1 && receiver.is_none();
        if unambiguous && !is_core_method(&call.name) { methods } else { Vec::new() }
    }

    fn package_of(&self, id: ItemId) -> Option<&'p Package> {
        self.index.crates.package(id.unit)
    }
}

fn receiver_type<'p>(receiver: &Expr, code: Code<'p>) -> Option<&'p str> {
    let ExprKind::Local(id) = receiver.kind else { return None };
    let local = code.body.local(id);
    if local.name == "self" {
        return code.item.owner.as_ref().map(|owner| owner.name.as_str());
    }
    let mut ty = &local.ty;
    while let Type::Reference { to, .. } = ty {
        ty = to;
    }
    match ty {
        Type::Named(path) => Some(path.name()),
        Type::Scalar(scalar) => Some(scalar.rust_name()),
        Type::Array { .. } | Type::Pointer { .. } => Some(""),
        _ => None,
    }
}

/// A call of one of these on a value of unknown type is more likely `core`'s than the project's.
fn is_core_method(name: &str) -> bool {
    const NAMES: &str = "abs add as_mut as_mut_ptr as_ptr as_ref as_slice clamp clone cmp contains count deref eq fill \
        first fmt fold get get_mut insert into is_empty iter iter_mut last len load map max min mul next offset pop \
        push read set size sqrt store sub sum swap sync take unwrap wait write";
    NAMES.split(' ').any(|standard| standard == name)
}
