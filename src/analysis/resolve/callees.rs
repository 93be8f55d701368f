//! The call resolver: which of the project's functions a call may reach, in host and in device code.

use super::Reach;
use super::api::order::ORDER;
use super::types::{Bindings, TypeScope, bind};
use super::vocabulary::{is_option_method, is_standard_method};
use super::{Resolver, Ty};
use crate::model::*;

impl Resolver<'_> {
    /// The functions that `path(..)` may reach from `within`. `owner` is the type that qualifies the path.
    pub fn functions(&self, path: &Path, owner: Option<&Ty>, arity: usize, within: ItemId) -> Vec<ItemId> {
        let mut found = match (self.index.language(within), owner) {
            (Language::Cuda, _)
                if let [name] = &path.segments[..]
                    && let Some(class) = self.implicit_receiver(name, within) =>
            {
                self.methods(&class, name, arity, within.unit)
            }
            (Language::Cuda, _) => self.c_functions(path, within),
            (Language::Rust, Some(owner)) => self.members(owner, path.name(), within.unit),
            (Language::Rust, None) => Vec::from_iter(
                self.index.rust_item(&path.segments, within, |kind| matches!(kind, ItemKind::Function(_))),
            ),
        };
        found.retain(|&id| self.takes(id, arity));
        found
    }

    fn c_functions(&self, path: &Path, within: ItemId) -> Vec<ItemId> {
        let is_callable = |item: &Item| item.function().is_some_and(|it| it.body.is_some() && it.role != Role::Kernel);
        let is_shared =
            |item: &Item| is_callable(item) && item.function().is_some_and(|it| it.linkage != Linkage::Internal);
        let mut found = self.c_visible(path, within, is_callable);
        // A prototype in the caller's own scope hides a definition in another namespace.
        let namespace = |id: ItemId| &self.project.declaration(id).module;
        if let Some(theirs) =
            found.first().map(|&id| namespace(id)).filter(|&its| !its.is_empty() && its != namespace(within))
            && self
                .c_visible(path, within, |item| item.function().is_some())
                .iter()
                .all(|&id| namespace(id) != theirs && !self.is_defined(id))
        {
            found.clear();
        }
        if found.is_empty() && self.index.visible_in_c(path.name(), within.unit).next().is_some() {
            found = self.c_elsewhere(path, within, is_shared);
            // Two programs are never linked together.
            found.retain(|id| !(self.index.is_program(within.unit) && self.index.is_program(id.unit)));
        }
        if found.is_empty() {
            found = self.qualified_members(path, within);
            found.retain(|&id| is_callable(self.project.declaration(id)));
        }
        self.index.nearest(within.unit, found)
    }

    /// The C++ members called `name` of every class in sight, for a class that a template or an alias hides.
    pub fn visible_members(&self, name: &str, arity: usize, from: UnitId) -> Vec<ItemId> {
        let is_member = |id: ItemId| self.project.declaration(id).owner.is_some() && self.is_defined(id);
        self.index.visible_in_c(name, from).filter(|&id| is_member(id) && self.takes(id, arity)).collect()
    }

    /// The methods that `receiver.name(..)` may reach. A Rust receiver is not counted in `arity`.
    pub fn methods(&self, receiver: &Ty, name: &str, arity: usize, from: UnitId) -> Vec<ItemId> {
        let (index, language) = (&self.index, self.project.language(from));
        let fits = |id: &ItemId| self.takes(*id, arity + usize::from(language == Language::Rust));
        // Types do not show the `Option` or the smart pointer that such a method belongs to.
        if language == Language::Rust && is_option_method(name) || index.named(name).is_empty() {
            return Vec::new();
        }
        let mut found = self.members(receiver, name, from);
        found.retain(fits);
        if language == Language::Cuda
            && let [one, other] = found[..]
            && let Some(open) =
                [(one, other), (other, one)].into_iter().find(|&(it, twin)| self.is_const_twin(twin, it))
        {
            found = vec![open.0];
        }
        if language == Language::Cuda
            && !found.is_empty()
            && let Some(class) = receiver.definition().or(receiver.element().definition())
            && let overriders @ [_, ..] = &self.overriders(class, name)[..]
        {
            found.retain(|&id| self.is_defined(id));
            found.extend(overriders.iter().copied().filter(fits));
            return found;
        }
        // A type's own method hides a trait's.
        if found.len() > 1 && found.iter().any(|&id| index.is_inherent(id)) {
            found.retain(|&id| self.project.declaration(id).owner.as_ref().is_none_or(|it| it.of_trait.is_none()));
        }
        if !found.is_empty() || is_standard_method(name) || self.apis.knows(name) || ORDER.untracking_calls.has(name) {
            return found;
        }
        // Types do not show the `Option` or the `Result` that an extension trait is for, and those of one trait do alike.
        let extends_result = |id: &ItemId| {
            let owner = self.project.declaration(*id).owner.as_ref();
            owner.is_some_and(|its| its.name == "Option" || its.name == "Result")
                && index.crates.sees(from, id.unit)
                && fits(id)
        };
        if let Some(extension) = index.named(name).iter().copied().find(extends_result) {
            return vec![extension];
        }
        // The receiver's type is unknown or hidden behind `Deref`: only a name that one method has will do.
        let owner = |id: &ItemId| self.project.declaration(*id).owner.as_ref();
        let is_method = |id: &ItemId| {
            let is_visible =
                index.language(*id) == language && (language == Language::Cuda || index.crates.sees(from, id.unit));
            is_visible && owner(id).is_some() && self.is_defined(*id)
        };
        let mut methods = index.named(name).iter().copied().filter(is_method);
        let only = methods.next().filter(|_| methods.next().is_none());
        // Another crate's trait has implementations that are out of sight.
        if let (Ty::Generic(generic), Some(of_trait)) = (receiver, only.and_then(|id| owner(&id)?.of_trait.as_deref()))
            && generic.args.iter().any(|bound| bound.name() == Some(of_trait))
        {
            return Vec::new();
        }
        let is_open = !receiver.is_known() || receiver.definition().is_some() || matches!(receiver, Ty::Generic(_));
        Vec::from_iter(only.filter(|id| (is_open || owner(id).is_some_and(|it| it.of_trait.is_some())) && fits(id)))
    }

    /// Whether the overload gives for reading what the `open` one gives for writing, as `data() const` does.
    fn is_const_twin(&self, overload: ItemId, open: ItemId) -> bool {
        let (Some(ours), Some(theirs)) = (self.project.signature(overload), self.project.signature(open)) else {
            return false;
        };
        let is_open =
            |ty: &Type| matches!(ty, Type::Pointer { constant: false, .. } | Type::Reference { constant: false, .. });
        is_open(&theirs.result)
            && !is_open(&ours.result)
            && !self.may_reach(overload, super::Reach::Gpu)
            && ours.params.iter().map(|it| &it.spelling).eq(theirs.params.iter().map(|it| &it.spelling))
    }

    /// The members called `name` that a value of type `owner` may have. A trait's stands for its implementations.
    pub fn members(&self, owner: &Ty, name: &str, from: UnitId) -> Vec<ItemId> {
        let index = &self.index;
        if index.named(name).is_empty() {
            return Vec::new();
        }
        let mut found = match owner {
            Ty::Generic(generic) => {
                let bounds = generic.args.iter().filter_map(Ty::name);
                let found: Vec<_> = bounds.flat_map(|bound| index.trait_members(bound, name, from)).collect();
                // Another crate's trait has implementations that are out of sight.
                if found.iter().any(|&id| self.is_trait_declaration(id)) {
                    found
                } else {
                    self.trait_declaration(name, from).map(|id| self.implementations(id)).unwrap_or_default()
                }
            }
            Ty::Pointer(class) if self.project.language(from) == Language::Cuda => {
                return self.members(class, name, from);
            }
            _ => match owner.name().map(|owner_name| index.members(owner_name, owner.definition(), name, from)) {
                Some(found)
                    if let [only] = found[..]
                        && self.is_trait_declaration(only) =>
                {
                    self.implementations(only)
                }
                Some(found) if !found.is_empty() => found,
                _ if let Some(class) = owner.definition().filter(|&id| index.language(id) == Language::Cuda) => {
                    self.members_of_bases(class, name)
                }
                _ if owner.definition().is_some() => Vec::from_iter(self.inherited(owner, name, from)),
                _ => Vec::new(),
            },
        };
        if found.iter().any(|&id| self.is_defined(id)) {
            found.retain(|&id| self.is_defined(id));
        }
        if found.len() > 1 {
            found.retain(|&id| !self.is_always_overridden(id));
        }
        found
    }

    /// Whether the item is a function with a body, or a constant with a value.
    pub fn is_defined(&self, id: ItemId) -> bool {
        match &self.project.declaration(id).kind {
            ItemKind::Function(function) => function.body.is_some(),
            ItemKind::Constant(constant) => constant.get().value.is_some(),
            _ => false,
        }
    }

    /// C++ parameters may have defaults.
    fn takes(&self, function: ItemId, arity: usize) -> bool {
        let has_defaults = self.index.language(function) == Language::Cuda;
        self.project
            .signature(function)
            .is_some_and(|its| its.params.len() == arity || its.variadic || has_defaults && its.params.len() > arity)
    }

    /// What the callee's type parameters stand for, given the `written` ones and the types of the arguments.
    pub fn bindings<'t>(
        &self,
        callee: ItemId,
        written: &[Ty],
        owner: Option<&Ty>,
        args: impl Iterator<Item = &'t Ty>,
    ) -> Bindings {
        let Some(signature) = self.project.signature(callee) else { return Vec::new() };
        let header = self.project.declaration(callee).owner.as_ref().map(|owner| owner.header.get());
        let mut bound = bind(&signature.generics, written);
        bound.extend(bind(header.map_or(&[], |header| &header.generics), &[]));
        if !bound.is_empty() {
            header.zip(owner).into_iter().for_each(|(header, owner)| deduce(&header.self_type, owner, &mut bound));
            signature.params.iter().zip(args).for_each(|(param, arg)| deduce(&param.ty, arg, &mut bound));
        }
        bound.retain(|(name, ty)| ty.is_known() && name != "Self");
        let own = owner.filter(|owner| owner.is_known() && self.is_trait_declaration(callee));
        bound.extend(own.map(|owner| ("Self".into(), *owner)));
        bound
    }

    pub fn result_type(&self, callee: ItemId, bindings: &[(Name, Ty)]) -> Ty {
        let resolved = || {
            self.project
                .signature(callee)
                .map(|its| self.resolve_type(&its.result, TypeScope::new(callee, bindings)))
                .unwrap_or_default()
        };
        match if bindings.is_empty() { self.tables.result_types.get(callee, resolved) } else { resolved() } {
            // A parameter that only the use of the result decides.
            Ty::Generic(generic)
                if generic.name != "impl" && !bindings.iter().any(|(_, bound)| matches!(bound, Ty::Generic(_))) =>
            {
                Ty::Unknown
            }
            ty => ty,
        }
    }

    pub(super) fn imported_symbol(&self, id: ItemId) -> Option<&Name> {
        if let Linkage::Imported(symbol) = &self.project.declaration(id).function()?.linkage {
            Some(symbol)
        } else {
            None
        }
    }

    /// Whether this is a Rust declaration of one of the project's CUDA functions.
    pub fn calls_into_cuda(&self, id: ItemId) -> bool {
        let is_cuda = |other: &ItemId| self.project.file(other.unit).is_some_and(|file| file.kind.is_cuda());
        self.imported_symbol(id).is_some_and(|symbol| self.index.named(symbol).iter().any(is_cuda))
    }

    /// The one C function with a body that this Rust declaration stands for.
    pub fn c_definition(&self, id: ItemId) -> Option<ItemId> {
        let is_definition = |&other: &ItemId| {
            self.index.language(other) == Language::Cuda && self.is_defined(other) && self.is_host_function(other)
        };
        let defined = self.index.named(self.imported_symbol(id)?).iter().copied().filter(is_definition).collect();
        let mut nearest = self.index.nearest(id.unit, defined);
        // The namesakes of the one that uses the GPU are stand-ins for other builds.
        if nearest.len() > 1 {
            nearest.retain(|&it| self.may_reach(it, Reach::Gpu));
        }
        if let [only] = nearest[..] { Some(only) } else { None }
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
            *ty = std::mem::take(ty).or(*actual);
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
