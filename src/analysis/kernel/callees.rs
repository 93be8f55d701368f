//! Asks the call resolver about device code, where few types are known.

use super::Kernels;
use super::code::{Code, called, called_path};
use crate::analysis::resolve::vocabulary::is_overloaded_math;
use crate::analysis::resolve::{Named, Ty, TypeScope};
use crate::model::*;
use rustc_hash::FxHashSet;

impl Kernels<'_> {
    /// The definitions that `call` may reach: several for overloads and for a trait's method.
    pub(super) fn callees(&self, call: &Expr, code: Code) -> Vec<ItemId> {
        match code.language {
            Language::Cuda => self.c_callees(call, code),
            Language::Rust => self.rust_callees(call, code),
        }
    }

    pub(super) fn all_callees(&self, code: Code) -> Vec<ItemId> {
        let mut all = Vec::new();
        code.root.walk(&mut |expr| all.extend(self.callees(expr, code)));
        all
    }

    /// The kernel and all that it calls.
    pub fn code_behind(&self, kernel: ItemId) -> Vec<ItemId> {
        let (mut all, mut seen, mut next) = (vec![kernel], FxHashSet::from_iter([kernel]), 0);
        while let Some(&function) = all.get(next) {
            let callees = || self.code(function).map(|code| self.all_callees(code)).unwrap_or_default().into();
            all.extend(
                self.tables.callees.get(function, callees).iter().copied().filter(|&callee| seen.insert(callee)),
            );
            next += 1;
        }
        all
    }

    /// Whether calls lead from the function back to it.
    pub(super) fn is_recursive(&self, function: ItemId) -> bool {
        self.recursion(function).unwrap_or(true)
    }

    /// `None` when the function is in one cycle with the one that asks.
    fn recursion(&self, function: ItemId) -> Option<bool> {
        self.tables.recursive.get(function, || {
            let (Some(code), mut leads_back) = (self.code(function), false) else { return false };
            code.root.walk(&mut |expr| {
                self.callees(expr, code).into_iter().for_each(|it| leads_back |= self.recursion(it).is_none());
            });
            leads_back
        })
    }

    fn c_callees(&self, call: &Expr, code: Code) -> Vec<ItemId> {
        let Some((name, args)) = called(call) else { return Vec::new() };
        let path = called_path(call);
        let mut found = path.map(|path| self.resolver.functions(path, None, args.len(), code.id)).unwrap_or_default();
        let is_member = path.is_none_or(|path| path.qualifier().is_some_and(|it| it.starts_with(char::is_uppercase)));
        if found.is_empty() && is_member {
            found = self.resolver.visible_members(name, args.len(), code.id.unit);
        }
        // The device has its own `max` and the like, whatever the host's code defines.
        if is_overloaded_math(name) && path.is_some_and(|path| path.qualifier().is_none()) {
            found.retain(|&id| self.project.declaration(id).function().is_some_and(|it| it.role != Role::Host));
        }
        // Parameters may have defaults, so a longer list fits too, but less well.
        let arity = |&id: &ItemId| self.project.signature(id).map(|signature| signature.params.len());
        let best = found.iter().map(arity).min();
        found.retain(|id| Some(arity(id)) == best);
        found
    }

    /// A function that is only named, as in `map(square)`, counts as called.
    fn rust_callees(&self, call: &Expr, code: Code) -> Vec<ItemId> {
        let index = &self.resolver.index;
        let mut found = match (&call.kind, called_path(call)) {
            (ExprKind::Path(path), _) if path.name().starts_with(char::is_lowercase) => {
                Vec::from_iter(index.rust_function(path, code.id))
            }
            (ExprKind::Method(method), _) => {
                let receiver = self.receiver_type(&method.receiver, code);
                self.resolver.methods(&receiver, &method.name, method.args.len(), code.id.unit)
            }
            (_, Some(path)) => Vec::from_iter(index.rust_function(path, code.id)),
            _ => return Vec::new(),
        };
        found.retain(|id| index.crates.package(id.unit).is_none_or(|it| !api::DEVICE_CRATES.contains(&&*it.name)));
        found
    }

    /// A receiver whose type is not written down may implement any trait.
    fn receiver_type(&self, receiver: &Expr, code: Code) -> Ty {
        let scope = TypeScope::new(code.id, &[]);
        let written = match receiver.kind {
            ExprKind::Local(id) if code.body.local(id).name == "self" => self.resolver.type_parameter("Self", scope),
            ExprKind::Local(id) => Some(self.resolver.resolve_type(&code.body.local(id).ty, scope)),
            _ => None,
        };
        let any = || Ty::Generic(Named { name: "impl".into(), definition: None, args: Vec::new() }.into());
        written.filter(Ty::is_known).unwrap_or_else(any)
    }
}
