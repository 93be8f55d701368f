//! Which of the project's functions a call reaches, and whether that is worth following.

use super::prelude::*;
use crate::analysis::reach::Wrapped;
use crate::analysis::types::{TypeScope, bind};
use crate::analysis::vocabulary::is_standard_method;

/// The most bytes that a function may have to be followed for being small.
const ACCESSOR: usize = 360;

impl<'a> Evaluator<'a> {
    /// The members called `name` that a value of type `owner` may have.
    /// A trait's declaration stands for its implementations.
    pub(super) fn members(&self, owner: &Ty, name: &str) -> Vec<ItemId> {
        const MOST_IMPLEMENTATIONS: usize = 256;
        let (index, unit) = (&self.analysis.index, self.home().unit);
        if index.named(name).is_empty() {
            return Vec::new();
        }
        let mut found = match owner {
            Ty::Generic(generic) => {
                let bounds = generic.args.iter().filter_map(Ty::name);
                let mut found: Vec<_> = bounds.flat_map(|bound| index.trait_members(bound, name, unit)).collect();
                // Another crate's trait has implementations that are out of sight.
                if !found.iter().any(|&id| self.is_trait_declaration(id)) {
                    found.clear();
                }
                if found.is_empty() {
                    self.trait_declaration(name).map_or(found, |id| self.implementations(id))
                } else {
                    found
                }
            }
            Ty::Pointer(class) if self.is_c() => return self.members(class, name),
            _ => match owner.name().map(|owner_name| index.members(owner_name, owner.definition(), name, unit)) {
                Some(found)
                    if let [only] = found[..]
                        && self.is_trait_declaration(only) =>
                {
                    self.implementations(only)
                }
                Some(found) if !found.is_empty() => found,
                _ if owner.definition().is_some() => {
                    Vec::from_iter(self.trait_declaration(name).filter(|&id| self.is_defined(id)))
                }
                _ => Vec::new(),
            },
        };
        if found.iter().any(|&id| self.is_defined(id)) {
            found.retain(|&id| self.is_defined(id));
        }
        found.truncate(MOST_IMPLEMENTATIONS);
        found
    }

    fn is_defined(&self, id: ItemId) -> bool {
        match &self.analysis.project.item(id).kind {
            ItemKind::Function(function) => function.body.is_some(),
            ItemKind::Constant(constant) => constant.get().value.is_some(),
            _ => false,
        }
    }

    fn is_trait_declaration(&self, id: ItemId) -> bool {
        self.analysis.project.item(id).owner.as_ref().is_some_and(|owner| owner.of_trait.as_ref() == Some(&owner.name))
    }

    /// The one trait in sight that declares `name`.
    fn trait_declaration(&self, name: &str) -> Option<ItemId> {
        let (index, unit) = (&self.analysis.index, self.home().unit);
        let named = index.named(name).iter().copied().filter(|_| !is_standard_method(name));
        let declared = named.filter(|&id| self.is_trait_declaration(id) && index.crates.sees(unit, id.unit)).collect();
        if let [only] = index.nearest(unit, declared)[..] { Some(only) } else { None }
    }

    fn implementations(&self, declaration: ItemId) -> Vec<ItemId> {
        let item = self.analysis.project.item(declaration);
        let of_trait = item.owner.as_ref().map_or("", |owner| &owner.name);
        self.analysis.index.trait_members(of_trait, &item.name, declaration.unit)
    }

    /// The project's methods that a call may reach.
    pub(super) fn methods(&self, call: &Invocation, receiver: &Value) -> Vec<ItemId> {
        let (index, unit) = (&self.analysis.index, self.home().unit);
        let named = index.named(&call.name);
        let fits = |id: &ItemId| self.takes(*id, call.args.len() + usize::from(!self.is_c()));
        // These belong to the `Option` or the smart pointer, which values do not show.
        if named.is_empty()
            || !self.is_c()
                && matches!(
                    call.name.as_str(),
                    "clone"
                        | "unwrap"
                        | "expect"
                        | "map_err"
                        | "ok_or"
                        | "ok_or_else"
                        | "is_some"
                        | "is_none"
                        | "is_ok"
                        | "is_err"
                )
        {
            return Vec::new();
        }
        let mut found = self.members(&receiver.ty, &call.name);
        found.retain(fits);
        if !found.is_empty() || is_standard_method(&call.name) || self.analysis.apis.knows(&call.name) {
            return found;
        }
        // The receiver's type is unknown or hidden behind `Deref`: only a name that is the project's alone will do.
        let is_method = |id: &ItemId| {
            let is_visible =
                index.language(*id) == self.frame().language && (self.is_c() || index.crates.sees(unit, id.unit));
            is_visible && self.analysis.project.item(*id).owner.is_some() && self.is_defined(*id)
        };
        let is_extension =
            |id: &ItemId| self.analysis.project.item(*id).owner.as_ref().is_some_and(|owner| owner.of_trait.is_some());
        let mut methods = named.iter().copied().take(16).filter(is_method);
        let only = methods.next().filter(|_| named.len() <= 16 && methods.next().is_none());
        let is_open =
            !receiver.ty.is_known() || receiver.ty.definition().is_some() || matches!(receiver.ty, Ty::Generic(_));
        Vec::from_iter(only.filter(|id| (is_open || is_extension(id)) && fits(id)))
    }

    /// The project's functions that `path(..)` may reach.
    pub(super) fn functions(&self, path: &'a Path, owner: Option<&Ty>, arity: usize) -> Vec<ItemId> {
        let mut found = match owner {
            _ if self.is_c() => {
                let is_host = |item: &Item| {
                    item.function().is_some_and(|function| function.body.is_some() && function.role != Role::Kernel)
                };
                let visible = self.analysis.c_visible(path, self.home(), is_host);
                let is_shared = |item: &Item| {
                    is_host(item) && item.function().is_some_and(|function| function.linkage != Linkage::Internal)
                };
                let is_declared = || self.analysis.index.visible_in_c(path.name(), self.home().unit).next().is_some();
                let found = if visible.is_empty() && is_declared() {
                    self.analysis.c_elsewhere(path, self.home(), is_shared)
                } else {
                    visible
                };
                self.analysis.index.nearest(self.home().unit, found)
            }
            Some(owner) => self.members(owner, path.name()),
            None => Vec::from_iter(self.resolved(path).item),
        };
        found.retain(|&id| self.takes(id, arity));
        found
    }

    fn takes(&self, function: ItemId, arity: usize) -> bool {
        let signature = self.analysis.project.item(function).function().map(|function| function.signature.get());
        // C++ parameters may have defaults.
        signature
            .is_some_and(|its| its.params.len() == arity || its.variadic || self.is_c() && its.params.len() > arity)
    }

    /// What the callee's type parameters stand for in this call.
    pub(super) fn bindings(&self, callee: ItemId, call: &Invocation, owner: Option<&Ty>) -> Vec<(Name, Ty)> {
        let item = self.analysis.project.item(callee);
        let Some(signature) = item.function().map(|function| function.signature.get()) else { return Vec::new() };
        let header = item.owner.as_ref().map(|owner| owner.header.get());
        let mut bound = bind(&signature.generics, &call.type_args);
        bound.extend(bind(header.map_or(&[], |header| &header.generics), &[]));
        if let (Some(header), Some(owner)) = (header, owner) {
            deduce(&header.self_type, owner, &mut bound);
        }
        if !bound.is_empty() {
            let args = call.operands().skip(usize::from(self.is_c() && call.receiver.is_some()));
            signature.params.iter().zip(args).for_each(|(param, arg)| deduce(&param.ty, &arg.value.ty, &mut bound));
        }
        bound.retain(|(name, ty)| ty.is_known() && name != "Self");
        bound.extend(
            owner
                .filter(|owner| owner.is_known() && self.is_trait_declaration(callee))
                .map(|owner| ("Self".into(), owner.clone())),
        );
        bound
    }

    pub(super) fn result_type(&self, callee: ItemId, bindings: &[(Name, Ty)]) -> Ty {
        let result = self.analysis.project.item(callee).function().map(|function| &function.signature.get().result);
        let ty = result
            .map(|result| self.analysis.resolve_type(result, TypeScope::new(callee, bindings)))
            .unwrap_or_default();
        match ty {
            // A parameter that only the use of the result decides.
            Ty::Generic(generic)
                if generic.name != "impl" && !bindings.iter().any(|(_, bound)| matches!(bound, Ty::Generic(_))) =>
            {
                Ty::Unknown
            }
            _ => ty,
        }
    }

    /// Whether the callee's body could add anything to the trace or to what is known of the result.
    pub(super) fn is_worth_following(&self, callee: ItemId, call: &Invocation, result: &Ty) -> bool {
        const NEAR: u8 = 2;

        const HELPER: usize = 12_000;
        let item = self.analysis.project.item(callee);
        let is_host = item
            .function()
            .is_some_and(|function| function.body.is_some() && !matches!(function.role, Role::Kernel | Role::Device));
        if !is_host || !self.can_enter() || self.is_running(callee) {
            return false;
        }
        if self.detail == Detail::Script || call.operands().any(|arg| self.is_argument_list(&arg.value)) {
            return true;
        }
        if self.analysis.is_gpu_library(callee.unit)
            && !self.analysis.index.crates.same_package(self.root.unit, callee.unit)
        {
            return false;
        }
        if self.detail == Detail::Test {
            return self.analysis.is_test_helper(callee, self.root);
        }
        if self.detail == Detail::Own {
            return item.span.len() <= HELPER && self.gives_needed_value(callee, call, result);
        }
        match self.analysis.gpu_distance(callee) {
            Some(..=NEAR) => true,
            _ if self.is_capturing && self.analysis.may_reach_gpu(callee) => true,

            _ if item.span.len() <= ACCESSOR => {
                (*result != Ty::Void || self.is_attentive()) && !self.is_deep_in_accessors()
            }
            _ => item.span.len() <= HELPER && self.is_worth_knowing(result),
        }
    }

    /// The C side of an imported function, where the trace goes on into it: a full one, and what a capture records.
    pub(super) fn across_ffi(&self, import: ItemId) -> Option<ItemId> {
        let is_recorded = |&definition: &ItemId| self.can_enter() && self.analysis.gpu_distance(definition).is_some();
        match self.detail {
            Detail::Full => self.analysis.cuda_definition(import),
            Detail::Gpu | Detail::Test if self.is_capturing => {
                self.analysis.cuda_definition(import).filter(is_recorded)
            }
            _ => None,
        }
    }

    /// Only what a capture records is worth looking far for.
    pub(super) fn may_use_gpu(&self, function: ItemId) -> bool {
        match self.is_capturing && self.detail != Detail::Own {
            true => self.analysis.may_reach_gpu(function),
            false => self.analysis.gpu_distance(function).is_some(),
        }
    }

    /// Small functions that call small functions fan out without end in a tensor library.
    fn is_deep_in_accessors(&self) -> bool {
        const MOST: usize = 2;
        let items = self.stack.iter().skip(1).rev().map(|activation| self.frames[activation.frame].item);
        let is_accessor = |id: &ItemId| {
            self.analysis.project.item(*id).span.len() <= ACCESSOR
                && self.analysis.gpu_distance(*id).is_none_or(|distance| distance > 2)
        };
        items.take(MOST).take_while(is_accessor).count() == MOST
    }

    /// Whether the callee may give a name, a handle, a size or a view that the caller's own events are about.
    fn gives_needed_value(&self, callee: ItemId, call: &Invocation, result: &Ty) -> bool {
        const MOST_ACCESSORS: usize = 4;
        let any = |test: &dyn Fn(&Argument) -> bool| call.args.iter().any(test);
        let is_list = |arg: &Argument| matches!(arg.value.buffer().kind(), Kind::List(_) | Kind::Closure(_));
        let is_told = |arg: &Argument| {
            arg.is_writable && self.is_c() || arg.value.ty == Ty::Text || arg.value.ty.element() == Ty::Text
        };
        let is_small = self.analysis.project.item(callee).span.len() <= ACCESSOR && self.stack.len() <= MOST_ACCESSORS;
        let has_known_receiver =
            call.receiver.as_ref().is_some_and(|own| matches!(own.value.kind(), Kind::Record { .. } | Kind::Choice(_)));
        let is_view = matches!(result, Ty::Pointer(_) | Ty::Sequence(..))
            || result.name().is_some() && result.definition().is_none() && !result.is_number();
        // A list of sizes may be pushed whole, so its length matters.
        let is_sizes =
            |ty: &Ty| matches!(ty, Ty::Sequence(element, None) if element.is_number() && !element.is_float());
        let fills_list = |arg: &Argument| arg.is_writable && matches!(arg.value.kind(), Kind::List(_));
        let gives_length =
            (is_sizes(result) || any(&fills_list)) && self.analysis.project.item(callee).span.len() <= 5 * ACCESSOR;
        self.is_worth_knowing(result)
            || gives_length && self.stack.len() <= MOST_ACCESSORS && self.analysis.may_wrap(self.root, Wrapped::Launch)
            || self.analysis.may_wrap(callee, Wrapped::Launch) && any(&is_list)
            || self.analysis.may_wrap(callee, Wrapped::Handle)
                && (any(&is_told)
                    || result.name().is_some() && !result.is_number() && self.analysis.holds_handles(result))
            || is_small
                && *result != Ty::Void
                && (is_view || has_known_receiver || call.operands().all(|arg| arg.value.label().is_some()))
    }

    fn is_worth_knowing(&self, ty: &Ty) -> bool {
        match ty {
            Ty::Text => true,
            Ty::Sequence(inner, _) => **inner == Ty::Text || matches!(**inner, Ty::Pointer(_)),
            Ty::Tuple(parts) => parts.iter().any(|part| self.is_worth_knowing(part)),
            _ => {
                self.is_argument_type(ty)
                    || matches!(ty.name(), Some("LaunchConfig" | "CudaFunction" | "CUfunction" | "Function" | "dim3"))
            }
        }
    }
}

/// Binds the open parameters that occur in `declared` to the matching parts of `actual`.
fn deduce(declared: &Type, actual: &Ty, bound: &mut Vec<(Name, Ty)>) {
    match (declared, actual) {
        (_, Ty::Unknown | Ty::Number(_)) => {}
        (Type::Reference { to, .. }, _) => deduce(to, actual, bound),
        (Type::Pointer { to: inner, .. }, Ty::Pointer(element))
        | (Type::Array { element: inner, .. }, Ty::Sequence(element, _)) => deduce(inner, element, bound),
        (Type::Named(path), _)
            if let Some((_, ty)) =
                bound.iter_mut().find(|(name, _)| path.segments.len() == 1 && name == path.name()) =>
        {
            *ty = std::mem::take(ty).or(actual.clone());
        }
        (Type::Named(path), Ty::Named(named)) if named.name == path.name() => {
            path.args.iter().zip(&named.args).for_each(|(arg, its)| deduce(arg, its, bound))
        }
        (Type::Named(path), _) => match (path.name(), path.args.first()) {
            ("Vec", Some(element)) => deduce(element, &actual.element(), bound),
            ("Option" | "Arc" | "Rc" | "Box" | "Result", Some(inner)) => deduce(inner, actual, bound),
            _ => {}
        },
        _ => {}
    }
}
