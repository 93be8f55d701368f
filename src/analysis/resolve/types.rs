//! Resolves the types that host code spells.

use super::Interned;
use super::Resolver;
use super::api::NAMES;
use super::{Named, Ty};
use crate::analysis::memo::Memo;
use crate::model::*;
use std::hash::BuildHasher;

/// What a C++ vector is called whose allocator gives page-locked memory. It is one of the `pinned-types`.
const PINNED_VECTOR: &str = "pinned_vector";

/// What a path names, and its name once imports are resolved.
pub type Names = Memo<PathInModule, (Option<ItemId>, Name)>;

/// The hash stands for the module and the path, and for the item where its file has several types of that name.
type PathInModule = (UnitId, u64);

/// What each type parameter stands for.
pub type Bindings = Vec<(Name, Ty)>;

const CYCLIC: u8 = 24;

/// Where a type is written, and what the type parameters there stand for.
#[derive(Clone, Copy)]
pub struct TypeScope<'a> {
    pub within: ItemId,
    pub bindings: &'a [(Name, Ty)],
    /// Keep what matters to memory layout: a reference is a pointer, and a wrapper is not its contents.
    pub exact: bool,
    /// Types are spelled to a finite depth, so one that is deeper than any in use is defined by itself.
    depth: u8,
}

impl<'a> TypeScope<'a> {
    pub fn new(within: ItemId, bindings: &'a [(Name, Ty)]) -> Self {
        TypeScope { within, bindings, exact: false, depth: 0 }
    }

    pub fn exact(self) -> Self {
        TypeScope { exact: true, ..self }
    }
}

impl Resolver<'_> {
    pub fn resolve_type(&self, ty: &Type, scope: TypeScope) -> Ty {
        if scope.depth > CYCLIC {
            return Ty::Unknown;
        }
        let scope = TypeScope { depth: scope.depth + 1, ..scope };
        match ty {
            Type::Unknown | Type::Constant(_) => Ty::Unknown,
            Type::Void => Ty::Void,
            Type::Scalar(scalar) => Ty::Scalar(*scalar),
            Type::Function => Ty::Unknown.pointer(),
            Type::Reference { to, .. } if !scope.exact => self.resolve_type(to, scope),
            Type::Pointer { to, .. } | Type::Reference { to, .. } => match self.resolve_type(to, scope) {
                Ty::Sequence(_, None) | Ty::Text | Ty::Generic(_)
                    if scope.exact && matches!(ty, Type::Reference { .. }) =>
                {
                    Ty::Unknown
                }
                target => target.pointer(),
            },
            Type::Array { element, length } => {
                let known = length.as_ref().and_then(|length| self.array_length(length, scope.within));
                if scope.exact && length.is_some() && known.is_none() {
                    Ty::Unknown
                } else {
                    Ty::Sequence(self.resolve_type(element, scope).into(), known)
                }
            }
            Type::Tuple(parts) => {
                Ty::Tuple(parts.iter().map(|part| self.resolve_type(part, scope)).collect::<Vec<_>>().into())
            }
            Type::Bound(bound) => self.generic("impl", std::slice::from_ref(bound), scope),
            Type::Named(path) if self.index.language(scope.within) == Language::Cuda => self.c_named(path, ty, scope),
            Type::Named(path) => self.rust_named(path, scope),
        }
    }

    fn array_length(&self, length: &Expr, within: ItemId) -> Option<u32> {
        self.integer_constant(length, within, 0)?.try_into().ok()
    }

    /// Types are resolved while values are being evaluated, so lengths have this small folder of their own.
    fn integer_constant(&self, expr: &Expr, within: ItemId, depth: u8) -> Option<i128> {
        let fold = |inner: &Expr| self.integer_constant(inner, within, depth + 1);
        match &expr.kind {
            _ if self.index.language(within) == Language::Cuda => self.c_constant(expr, within),
            _ if depth > CYCLIC / 2 => None,
            ExprKind::Literal(Literal::Int(number, _)) => Some((*number).into()),
            ExprKind::Cast { value, .. } => fold(value),
            ExprKind::Binary(op, left, right) => super::c_abi::apply(*op, fold(left)?, fold(right)?),
            ExprKind::Path(path) => {
                let id = self.index.rust_item(&path.segments, within, |kind| matches!(kind, ItemKind::Constant(_)))?;
                let ItemKind::Constant(constant) = &self.project.declaration(id).kind else { return None };
                let value = constant.get().value.as_ref().filter(|_| !self.has_cfg_rival(id))?;
                self.integer_constant(&value.value, id, depth + 1)
            }
            _ => None,
        }
    }

    fn c_named(&self, path: &Path, whole: &Type, scope: TypeScope) -> Ty {
        if let ([name], ItemKind::Record(_) | ItemKind::Alias(_)) =
            (&path.segments[..], &self.project.declaration(scope.within).kind)
            && let Some((_, bound)) = scope.bindings.iter().find(|(its, _)| its == name)
        {
            return *bound;
        }
        let definition = self
            .index
            .visible_in_c(path.name(), scope.within.unit)
            .find(|&id| matches!(self.project.declaration(id).kind, ItemKind::Record(_)));
        match (definition, self.c_abi(whole, scope.within)) {
            (None, Abi::Scalar(scalar)) => Ty::Scalar(scalar),
            (None, _) if let Some(class) = self.aliased_class(path, scope) => class,
            (None, _)
                if let ("vector" | "host_vector", [element, allocator]) = (path.name(), &path.args[..])
                    && self.is_pinning(allocator, scope) =>
            {
                Ty::library(PINNED_VECTOR, vec![self.resolve_type(element, scope)])
            }
            (None, _) if matches!(path.name(), "vector" | "array") => {
                path.args.first().map(|element| self.resolve_type(element, scope)).unwrap_or_default().sequence()
            }
            (None, _) if matches!(path.name(), "pair" | "tuple") && path.args.len() > 1 => {
                Ty::Tuple(Vec::from_iter(path.args.iter().map(|part| self.resolve_type(part, scope))).into())
            }
            // As in Rust, a smart pointer stands for its object.
            (None, _)
                if let ("unique_ptr" | "shared_ptr" | "optional", Some(object)) = (path.name(), path.args.first())
                    && let object = self.resolve_type(object, scope)
                    && object.definition().is_some() =>
            {
                object
            }
            // Any other stands for its address.
            (None, _) if let Some(object) = path.args.first().filter(|_| NAMES.smart_pointers.has(path.name())) => {
                match (object, self.resolve_type(object, scope)) {
                    (Type::Array { .. }, Ty::Sequence(element, _)) => element.pointer(),
                    (_, object @ (Ty::Sequence(..) | Ty::Tuple(_))) => object,
                    (_, object) => object.pointer(),
                }
            }
            _ => {
                let args = path.args.iter().filter(|_| definition.is_some()).map(|arg| self.resolve_type(arg, scope));
                Ty::Named(Interned::from(Named { name: path.name().into(), definition, args: args.collect() }))
            }
        }
    }

    /// Whether a container's allocator gives page-locked memory: by its code, or for a library's by its name.
    fn is_pinning(&self, allocator: &Type, scope: TypeScope) -> bool {
        let ty = self.resolve_type(allocator, scope);
        let pins = |&member: &ItemId| {
            let function = self.project.item(member).function();
            function.is_some_and(|it| NAMES.pinning_calls.iter().any(|name| it.mentions(Mention::call(name))))
        };
        match ty.definition() {
            Some(_) => self.members(&ty, "allocate", scope.within.unit).iter().any(pins),
            None => ty.name().is_some_and(|name| has_any_of(name, "pinned")),
        }
    }

    /// The class, the pointer to one, the smart pointer or the pinned vector that an alias stands for. Any other alias
    /// keeps its own name.
    fn aliased_class(&self, path: &Path, scope: TypeScope) -> Option<Ty> {
        let [id] = self.c_visible(path, scope.within, |item| matches!(item.kind, ItemKind::Alias(_)))[..] else {
            return None;
        };
        let ItemKind::Alias(alias) = &self.project.declaration(id).kind else { return None };
        let is_own = !self.is_template_parameter(path, scope.within) && !NAMES.handle_types.has(path.name());
        let ty = is_own.then(|| {
            let given = alias.get().generics.iter().zip(&path.args);
            let bindings = Vec::from_iter(given.map(|(its, arg)| (its.name.clone(), self.resolve_type(arg, scope))));
            self.resolve_type(&alias.get().ty, TypeScope { within: id, bindings: &bindings, ..scope })
        })?;
        let class = if let Ty::Pointer(target) = ty { *target } else { ty };
        let is_smart = matches!(&alias.get().ty, Type::Named(target) if NAMES.smart_pointers.has(target.name()));
        (class.definition().is_some() || is_smart || ty.name() == Some(PINNED_VECTOR)).then_some(ty)
    }

    fn rust_named(&self, path: &Path, scope: TypeScope) -> Ty {
        match &path.segments[..] {
            [name] => {
                if let Some(ty) = self.type_parameter(name, scope) {
                    return ty;
                }
            }
            [owner, name] if let Some(owner) = self.type_parameter(owner, scope) => {
                return self.associated_type(&owner, name, scope);
            }
            // `<Owner as Trait>::Name`
            [owner @ .., name] if owner.last().is_some_and(|last| last.starts_with(char::is_uppercase)) => {
                let owner = self.rust_named(&Path { segments: owner.to_vec(), args: Vec::new() }, scope);
                if let Some(ty) =
                    owner.definition().map(|_| self.associated_type(&owner, name, scope)).filter(Ty::is_known)
                {
                    return ty;
                }
            }
            _ => {}
        }
        let args: Vec<_> = path.args.iter().map(|arg| self.resolve_type(arg, scope)).collect();
        let item = Some(scope.within).filter(|within| self.index.named_in(path.name(), within.unit).len() > 1);
        let key =
            rustc_hash::FxBuildHasher.hash_one((&self.project.declaration(scope.within).module, item, &path.segments));
        let (definition, name) = self.tables.type_names.get((scope.within.unit, key), || {
            let name = self.index.full_path(&path.segments, scope.within.unit).pop().unwrap_or_default();
            (self.index.rust_type(&path.segments, scope.within), name)
        });
        let is_library_buffer = |id: ItemId| self.apis.is_buffer_type(&name) && self.is_gpu_library(id.unit);
        match definition.filter(|&id| !is_library_buffer(id)).map(|id| (id, &self.project.declaration(id).kind)) {
            Some((id, ItemKind::Alias(_))) if self.has_cfg_rival(id) => Ty::Unknown,
            Some((id, ItemKind::Alias(alias))) if name != "Result" || !args.is_empty() => {
                let bindings = bind(&alias.get().generics, &args);
                self.resolve_type(&alias.get().ty, TypeScope { within: id, bindings: &bindings, ..scope })
            }
            Some((id, _)) => Ty::Named(Interned::from(Named {
                name: self.project.declaration(id).name.clone(),
                definition: Some(id),
                args,
            })),
            None => library_type(&name, args, scope.exact),
        }
    }

    /// Whether another `cfg` gives this Rust item's name another definition.
    pub fn has_cfg_rival(&self, id: ItemId) -> bool {
        let item = self.project.declaration(id);
        let is_rival = |&other: &ItemId| {
            let rival = self.project.declaration(other);

            other != id && rival.owner.is_none() && rival.module == item.module && rival.is_conditional
        };
        self.index.named_in(&item.name, id.unit).iter().any(is_rival)
    }

    /// `Self`, or a generic parameter of the item or of its `impl`.
    pub fn type_parameter(&self, name: &str, scope: TypeScope) -> Option<Ty> {
        if let Some((_, bound)) = scope.bindings.iter().find(|(its, _)| its == name) {
            return Some(*bound);
        }
        let item = self.project.header(scope.within);
        let header = item.owner.as_ref().map(|owner| owner.header.get());
        if name == "Self" {
            return Some(match header {
                Some(header) => self.resolve_type(&header.self_type, scope),
                None => Ty::Named(Interned::from(Named {
                    name: item.name.clone(),
                    definition: Some(scope.within),
                    args: Vec::new(),
                })),
            });
        }
        let own = match &item.kind {
            ItemKind::Function(function) => &function.signature.get().generics[..],
            ItemKind::Record(record) => &record.get().generics,
            _ => &[],
        };
        let declared = own
            .iter()
            .chain(header.into_iter().flat_map(|header| &header.generics))
            .find(|generic| generic.name == name)?;
        Some(self.generic(name, &declared.bounds, scope))
    }

    fn generic(&self, name: &str, bounds: &[Path], scope: TypeScope) -> Ty {
        // A bound may name the parameter itself, so its arguments get only a little depth.
        let inner = TypeScope { depth: scope.depth.max(CYCLIC - 4) + 1, ..scope };
        let resolve = |bound: &Path| match bound.name() {
            "Fn" | "FnMut" | "FnOnce" | "Iterator" | "IntoIterator" => {
                bound.args.iter().map(|arg| self.resolve_type(arg, inner)).collect()
            }
            _ => Vec::new(),
        };
        let bounds = bounds.iter().map(|bound| Ty::library(bound.name(), resolve(bound)));
        Ty::Generic(Interned::from(Named { name: name.into(), definition: None, args: bounds.collect() }))
    }

    fn associated_type(&self, owner: &Ty, name: &str, scope: TypeScope) -> Ty {
        let members = self.index.members(owner.name().unwrap_or_default(), owner.definition(), name, scope.within.unit);
        match members[..] {
            [id] => match &self.project.declaration(id).kind {
                ItemKind::Alias(alias) => self.resolve_type(&alias.get().ty, TypeScope { within: id, ..scope }),
                _ => Ty::Unknown,
            },
            _ => Ty::Unknown,
        }
    }

    /// The declared type of a field of a struct, or of one of an enum's variants.
    pub fn field_type(&self, owner: &Ty, variant: Option<&str>, name: &str) -> Ty {
        match owner {
            Ty::Tuple(parts) => {
                name.parse().ok().and_then(|index: usize| parts.get(index).cloned()).unwrap_or_default()
            }
            Ty::Pointer(target) => self.field_type(target, variant, name),
            _ if let Some(base) = self.as_declaring(owner, name) => self.field_type(&base, variant, name),
            Ty::Named(named) => {
                let Some(id) = named.definition else { return Ty::Unknown };
                let (fields, generics) = match &self.project.declaration(id).kind {
                    ItemKind::Record(record) => (Some(&record.get().fields), &record.get().generics[..]),
                    ItemKind::Enum(choices) => (
                        choices
                            .get()
                            .variants
                            .iter()
                            .find(|(its, _)| Some(its.as_str()) == variant)
                            .map(|(_, fields)| fields),
                        &[][..],
                    ),
                    _ => (None, &[][..]),
                };
                let field = fields.into_iter().flatten().find(|field| field.name == name);
                field
                    .map(|field| self.resolve_type(&field.ty, TypeScope::new(id, &bind(generics, &named.args))))
                    .unwrap_or_default()
            }
            _ => Ty::Unknown,
        }
    }
}

pub fn bind(generics: &[Generic], args: &[Ty]) -> Vec<(Name, Ty)> {
    generics
        .iter()
        .zip(args.iter().cloned().chain(std::iter::repeat(Ty::Unknown)))
        .map(|(generic, arg)| (generic.name.clone(), arg))
        .collect()
}

fn library_type(name: &str, args: Vec<Ty>, exact: bool) -> Ty {
    use Scalar::*;
    let first = || args.first().cloned().unwrap_or_default();
    Ty::Scalar(match name {
        "c_char" | "c_schar" => I8,
        "c_uchar" => U8,
        "c_short" => I16,
        "c_ushort" => U16,
        "c_int" | "cudaError_t" | "cudaError" | "CUdevice" | "NonZeroI32" => I32,
        "c_uint" | "CUresult" | "NonZeroU32" => U32,
        "c_long" | "c_longlong" => I64,
        "c_ulong" | "c_ulonglong" | "CUdeviceptr" | "NonZeroU64" => U64,
        "size_t" | "uintptr_t" | "NonZeroUsize" => Usize,
        "ssize_t" | "ptrdiff_t" => Isize,
        "c_float" => F32,
        "c_double" => F64,
        "F8E4M3" | "F8E5M2" => F8,
        "c_void" => return Ty::Void,
        "str" | "String" | "CStr" | "CString" | "Path" | "PathBuf" | "OsStr" | "OsString" => return Ty::Text,
        "NonNull" => return first().pointer(),
        "MaybeUninit" | "ManuallyDrop" | "Cell" | "UnsafeCell" | "Wrapping" => return first(),
        "PhantomData" => return Ty::Sequence(Ty::Scalar(U8).into(), Some(0)),
        "Option" if exact => return Some(first()).filter(|inner| matches!(inner, Ty::Pointer(_))).unwrap_or_default(),
        "Option" | "Box" | "Arc" | "Rc" | "Cow" | "Pin" | "RefCell" | "Ref" | "RefMut" | "Mutex" | "MutexGuard"
        | "RwLock" | "OnceLock" | "OnceCell" | "LazyLock" | "Lazy"
            if !exact =>
        {
            return first();
        }
        "Vec" | "VecDeque" | "ArrayVec" if !exact => return first().sequence(),
        "SmallVec" if !exact => return first().element().sequence(),
        _ if name.ends_with("Result") && !exact => return first(),
        _ => return Scalar::from_rust_name(name).map_or_else(|| Ty::library(name, args), Ty::Scalar),
    })
}
