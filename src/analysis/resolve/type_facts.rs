//! What a host type is for, as far as its name and its fields tell.

use super::Resolver;
use super::Ty;
use super::api::NAMES;
use super::api::NameList;
use super::api::order::ORDER;
use crate::analysis::limits::LAUNCH_ADDRESSES;
use crate::model::*;

impl<'p> Resolver<'p> {
    /// Whether this is a kernel's handle or a module, or a struct with one among its fields.
    pub fn holds_handles(&self, ty: &Ty) -> bool {
        let is_handle =
            |name: &str| ["Func", "func", "Module", "module", "Kernel", "Ptx"].iter().any(|word| name.contains(word));
        let fields = ty.definition().map_or(&[][..], |id| self.fields_of(id));
        ty.name().is_some_and(is_handle)
            || fields.iter().any(|field| matches!(&field.ty, Type::Named(path) if is_handle(path.name())))
    }

    pub fn is_optional_field(&self, owner: &Ty, name: &str) -> bool {
        let field = owner.definition().and_then(|id| self.fields_of(id).iter().find(|field| field.name == name));
        field.is_some_and(|field| matches!(&field.ty, Type::Named(path) if path.name() == "Option"))
    }

    /// Whether a `static` of this type can change.
    pub fn is_shared_cell(&self, ty: &Type) -> bool {
        let Type::Named(path) = ty else { return false };
        let name = path.name();
        if name.starts_with("Lazy") {
            return path.args.iter().any(|inner| self.is_shared_cell(inner));
        }
        ["Atomic", "Mutex", "RwLock", "Once", "Cell"].iter().any(|word| name.contains(word))
    }

    /// Whether the unit is part of one of the libraries that the API table describes.
    pub fn is_gpu_library(&self, unit: UnitId) -> bool {
        NAMES.gpu_crates.has(self.index.crates.package(unit).map(|package| package.name.as_str()))
    }

    /// Whether no stream of this type waits for the default one.
    pub fn is_never_blocking(&self, stream: &Ty) -> bool {
        let uses = |libraries: &NameList| self.index.crates.any_depends_on(|name| libraries.has(name));
        ORDER.non_blocking_types.has(stream.name())
            && stream.definition().is_none()
            && uses(&ORDER.non_blocking_crates)
            && !uses(&ORDER.stream_crates)
    }

    /// Whether values of this type collect a kernel's arguments: a builder, a wrapper of one, or a typed push API.
    pub fn is_argument_type(&self, ty: &Ty) -> bool {
        let collects = |id: ItemId| {
            let item = self.project.declaration(id);
            let is_builder =
                |field: &Field| matches!(&field.ty, Type::Named(path) if NAMES.builder_types.has(path.name()));
            matches!(&item.kind, ItemKind::Record(record) if record.get().fields.iter().any(is_builder))
                || self
                    .apis
                    .typed_push_names()
                    .any(|name| !self.index.members(&item.name, Some(id), name, id.unit).is_empty())
                || self.packs_values(id)
        };
        ty.is_builder() || ty.definition().is_some_and(|id| self.tables.argument_types.get(id, || collects(id)))
    }

    /// Whether the struct holds bytes, in a file of launches, and has a `push` that takes a value of any type.
    fn packs_values(&self, id: ItemId) -> bool {
        let is_bytes = |field: &Field| {
            matches!(self.resolve_type(&field.ty, super::TypeScope::new(id, &[])), Ty::Sequence(byte, _)
                if *byte == Ty::Scalar(crate::model::Scalar::U8))
        };
        let takes_any = |&push: &ItemId| {
            self.parameter(push, 1).is_some_and(|value| matches!(self.parameter_type(push, value), Ty::Generic(_)))
        };
        let pushes = |name| {
            self.index.members(&self.project.declaration(id).name, Some(id), name, id.unit).iter().any(takes_any)
        };
        ["push", "arg", "push_arg"].into_iter().any(pushes)
            && self.fields_of(id).iter().any(is_bytes)
            && self.project.names_gpu(id.unit)
    }

    /// Whether the function is the project's implementation of a trait for a library's builder.
    pub fn extends_builder(&self, function: ItemId) -> bool {
        let owner = self.project.declaration(function).owner.as_ref();
        owner.is_some_and(|owner| owner.of_trait.is_some() && NAMES.builder_types.has(owner.name.as_str()))
            && !self.is_gpu_library(function.unit)
    }

    /// Whether a value of this type is one untyped address, as that of a kernel is.
    pub fn is_bare_address(&self, ty: &Ty) -> bool {
        match (ty, ty.definition().map(|id| self.fields_of(id))) {
            (Ty::Pointer(target), _) => **target == Ty::Void,
            (_, Some([only])) => {
                matches!(self.field_type(ty, None, &only.name), Ty::Pointer(target) if *target == Ty::Void)
            }
            _ => false,
        }
    }

    /// Whether this is a struct that says which device is meant, by a kind or a name, and holds nothing of it.
    pub fn is_device_label(&self, ty: &Ty) -> bool {
        let Some(id) = ty.definition().filter(|_| ty.name().is_some_and(|name| name.contains("Device"))) else {
            return false;
        };
        let is_kind = |field: &Ty| {
            let kind = field.definition().map(|id| &self.project.declaration(id).kind);
            matches!(kind, Some(ItemKind::Enum(choices))
                if choices.get().variants.iter().all(|(_, data)| data.is_empty()))
        };
        let is_ordinal = |field: &Ty| matches!(field, Ty::Scalar(scalar) if !scalar.is_float());
        let fields = self.field_types(id);
        let is_word = |field: &Ty| *field == Ty::Text || is_kind(field);
        fields.iter().any(is_word) && fields.iter().all(|field| is_word(field) || is_ordinal(field))
    }

    /// Whether `function` builds an `owner`. A builder's method, which takes the value and gives it back, does too.
    pub fn is_constructor(&self, function: ItemId, owner: ItemId) -> bool {
        let is_lent = self.project.signature(function).is_none_or(|its| matches!(its.result, Type::Reference { .. }));
        self.project.declaration(function).name == self.project.declaration(owner).name
            || !is_lent && self.result_type(function, &[]).definition() == Some(owner)
    }

    /// Whether a value of this type is one buffer: an address, a library's buffer, or a struct around one of those.
    pub fn is_buffer_like(&self, ty: &Ty) -> bool {
        let is_buffer = |ty: &Ty| {
            matches!(ty, Ty::Pointer(_))
                || ty.name().is_some_and(|name| self.apis.is_buffer_type(name) || self.apis.is_pinned_type(name))
        };
        let is_address = |field: &Field| {
            matches!(&field.ty, Type::Named(path) if path.name() == "CUdeviceptr") || has_any_of(&field.name, "ptr")
        };
        let has_one = |id| {
            let holds_buffer = |field: &&Field| is_address(field) || is_buffer(&self.field_type(ty, None, &field.name));
            self.fields_of(id).iter().filter(holds_buffer).count() == 1
        };
        is_buffer(ty) || ty.definition().is_some_and(|id| self.tables.buffer_like.get(*ty, || has_one(id)))
    }

    /// The Rust aliases and associated types under whose names the struct may be built.
    pub fn aliases_for(&self, record: ItemId) -> Vec<Name> {
        let all = self.tables.built_aliases.get(|| {
            let mut all = rustc_hash::FxHashMap::<_, Vec<_>>::default();
            for (id, item) in self.project.units_in(Language::Rust).flat_map(|unit| self.project.declarations_of(unit))
            {
                if let ItemKind::Alias(alias) = &item.kind
                    && self.index.mentioning(Mention::record(&item.name)).next().is_some()
                    && let Some(built) = self.resolve_type(&alias.get().ty, super::TypeScope::new(id, &[])).definition()
                {
                    all.entry(built).or_default().push(item.name.clone());
                }
            }
            all
        });
        all.get(&record).cloned().unwrap_or_default()
    }

    /// The conversion operators of a C++ class, or the `deref` of a Rust struct.
    pub fn conversions_of(&self, class: ItemId) -> Vec<ItemId> {
        self.tables.conversions.get(class, || {
            let name = &self.project.declaration(class).name;
            let is_conversion = |&(id, item): &(ItemId, &Item)| {
                (item.name.starts_with("operator ") || item.name == "deref")
                    && item.owner.as_ref().is_some_and(|owner| owner.name == *name)
                    && self.is_defined(id)
                    && self
                        .project
                        .signature(id)
                        .is_some_and(|signature| signature.params.len() == usize::from(signature.has_receiver()))
            };
            self.project.declarations_of(class.unit).filter(is_conversion).map(|(id, _)| id).collect()
        })
    }

    /// Whether it is a stream or an event, or a struct with one as a field or in a field's.
    pub fn holds_order(&self, ty: &Ty) -> bool {
        let is_one = |ty: &Ty| {
            ty.is_stream() || ty.element().is_stream() || ty.name().is_some_and(|name| has_any_of(name, "event"))
        };
        let has_field = |ty: &Ty, test: &dyn Fn(&Ty) -> bool| {
            ty.definition().is_some_and(|id| self.field_types(id).iter().any(test))
        };
        is_one(ty) || has_field(ty, &|field| is_one(field) || has_field(field, &is_one))
    }

    /// Whether it is a struct of numbers and arrays of them, or points to one.
    pub fn is_plain_data(&self, ty: &Ty) -> bool {
        let is_data = |ty: &Ty| ty.is_number() || matches!(ty, Ty::Sequence(element, Some(_)) if element.is_number());
        let record = if let Ty::Pointer(target) = ty { target } else { ty };
        record.definition().map(|id| self.field_types(id)).is_some_and(|all| !all.is_empty() && all.iter().all(is_data))
    }

    /// Whether the type may be that of an address in device memory.
    pub fn is_address(&self, ty: &Ty) -> bool {
        matches!(ty, Ty::Pointer(_) | Ty::Scalar(Scalar::U64) | Ty::Sequence(_, None))
            || ty.name().is_some_and(|name| NAMES.handle_types.has(name) || NAMES.pointer_types.has(name))
    }

    /// Whether it is a struct with addresses that a kernel could take by value.
    pub fn carries_addresses(&self, ty: &Ty) -> bool {
        ty.definition().is_some_and(|id| (1..=LAUNCH_ADDRESSES).contains(&self.address_count(id)))
    }

    /// A struct that holds itself has no end of them.
    fn address_count(&self, id: ItemId) -> usize {
        let ItemKind::Record(record) = &self.project.declaration(id).kind else { return 0 };
        if self.index.language(id) == Language::Rust && record.get().repr != Repr::C {
            return 0;
        }
        let count = |ty: &Ty| match ty.definition() {
            _ if self.is_address(ty) => 1,
            inner => inner.map_or(0, |inner| self.address_count(inner)),
        };
        let total = || self.field_types(id).iter().map(count).fold(0, usize::saturating_add);
        self.tables.addresses.get(id, total).unwrap_or(usize::MAX)
    }

    /// Whether the item is a `__managed__` variable that is no pointer.
    pub fn is_managed(&self, id: ItemId) -> bool {
        let is_it = |it: &Constant| it.storage == Storage::Managed && !matches!(it.ty, Type::Pointer { .. });
        self.project.constant(id).is_some_and(is_it)
    }

    /// How many of a call's operands come before the declared parameters: C++'s `this` does.
    pub fn hidden_parameters(&self, function: ItemId) -> usize {
        usize::from(
            self.index.language(function) == Language::Cuda && self.project.declaration(function).owner.is_some(),
        )
    }

    /// The declaration of the parameter that takes a call's operand.
    pub fn parameter(&self, function: ItemId, operand: usize) -> Option<&'p Param> {
        self.project.signature(function)?.params.get(operand.checked_sub(self.hidden_parameters(function))?)
    }

    pub fn parameter_type(&self, function: ItemId, param: &Param) -> Ty {
        self.resolve_type(&param.ty, super::TypeScope::new(function, &[]))
    }

    /// Whether one of the struct's own fields is an `inner`.
    pub fn holds(&self, outer: ItemId, inner: ItemId) -> bool {
        self.field_types(outer).iter().any(|ty| ty.definition() == Some(inner))
    }

    /// In the order of [`Self::fields_of`], with the struct's type parameters open.
    pub fn field_types(&self, id: ItemId) -> std::sync::Arc<[Ty]> {
        let resolved = |field: &Field| self.resolve_type(&field.ty, super::TypeScope::new(id, &[]));
        self.tables.field_types.get(id, || self.fields_of(id).iter().map(resolved).collect())
    }

    /// The fields of a struct. Any other item has none.
    pub fn fields_of(&self, id: ItemId) -> &'p [Field] {
        if let ItemKind::Record(record) = &self.project.declaration(id).kind { &record.get().fields } else { &[] }
    }
}
