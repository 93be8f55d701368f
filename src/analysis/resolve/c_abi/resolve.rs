//! Types through typedefs, enums, structs and templates.

use super::library;
use super::names::generics_of;
use crate::analysis::resolve::Resolver;
use crate::model::{Abi, Enum, Item, ItemId, ItemKind, LaidField, Layout, Path, Record, Repr, Scalar, Type};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Each step into a definition spends depth, which is what ends recursive types.
const DEPTH: u32 = 1024;
const RECORD_COST: u32 = 24;
const TEMPLATE_COST: u32 = 120;
/// Structs are followed through two pointer fields, so a linked list stays small.
const FIELD_POINTER_COST: u32 = 400;

/// The place that a type or a constant is written in.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub resolver: &'a Resolver<'a>,
    pub within: ItemId,
    /// For the template parameters of `within`, in order.
    pub arguments: &'a [Argument],
    pub depth: u32,
}

#[derive(Clone)]
pub enum Argument {
    Type(Abi),
    Value(i128),
}

impl<'a> Scope<'a> {
    pub fn new(resolver: &'a Resolver<'a>, within: ItemId) -> Self {
        Scope { resolver, within, arguments: &[], depth: DEPTH }
    }

    pub fn deeper(self, cost: u32) -> Option<Self> {
        Some(Scope { depth: self.depth.checked_sub(cost)?, ..self })
    }

    pub fn abi(self, ty: &Type) -> Abi {
        self.known_abi(ty).unwrap_or_default()
    }

    fn known_abi(self, ty: &Type) -> Option<Abi> {
        let inner = self.deeper(1)?;
        Some(match ty {
            Type::Void => Abi::Void,
            Type::Scalar(scalar) => Abi::Scalar(*scalar),
            Type::Function => Abi::pointer_to(Abi::Unknown),
            Type::Pointer { to, .. } | Type::Reference { to, .. } => Abi::pointer_to(inner.pointee(to)),
            Type::Array { element, length } => {
                let length = inner.constant(length.as_ref()?)?.try_into().ok()?;
                Abi::Array(Box::new(inner.abi(element)), length)
            }
            Type::Named(path) => inner.named(path)?,
            Type::Unknown | Type::Bound(_) | Type::Tuple(_) | Type::Constant(_) => return None,
        })
    }

    fn pointee(self, ty: &Type) -> Abi {
        let in_field = matches!(self.resolver.project.item(self.within).kind, ItemKind::Record(_));
        let cost = if in_field && matches!(ty, Type::Named(_)) { FIELD_POINTER_COST } else { 0 };
        self.deeper(cost).map(|scope| scope.abi(ty)).unwrap_or_default()
    }

    /// What the template parameter `path` is bound to.
    pub fn bound(self, path: &Path) -> Option<&'a Argument> {
        let [name] = path.segments.as_slice() else { return None };
        let generics = generics_of(self.resolver.project.item(self.within));
        self.arguments.get(generics.iter().position(|generic| generic.name == *name)?)
    }

    fn named(self, path: &Path) -> Option<Abi> {
        let resolver = self.resolver;
        if resolver.is_template_parameter(path, self.within) {
            let Argument::Type(abi) = self.bound(path)? else { return None };
            return Some(abi.clone());
        }
        let definitions = self.definitions(path);
        if definitions.is_empty() {
            return self.library(path);
        }
        let arguments: Vec<_> = path.args.iter().map(|argument| self.argument(argument)).collect();
        let mut alternatives = definitions.into_iter().map(|id| self.defined(id, &arguments));
        let first = alternatives.next()?;
        Some(alternatives.fold(first, common))
    }

    /// A file that cannot see a redefinition of `half` or `size_t` gets the library's.
    pub fn definitions(self, path: &Path) -> Vec<ItemId> {
        let visible = self.resolver.c_visible(path, self.within, defines_type);
        if !visible.is_empty() || self.library(path).is_some() {
            return visible;
        }
        self.resolver.c_elsewhere(path, self.within, defines_type)
    }

    fn library(self, path: &Path) -> Option<Abi> {
        match (path.name(), path.args.as_slice()) {
            ("array", [element, length]) => {
                let Argument::Value(length) = self.argument(length) else { return None };
                let elements = Abi::Array(Box::new(self.abi(element)), length.try_into().ok()?);
                library::record("array", &["elements"], elements, None)
            }
            ("complex", [part]) => {
                // The standard library's is aligned as its part, and CUDA's and thrust's as the pair.
                let is_paired = match path.segments.first()?.as_str() {
                    "std" => false,
                    _ if path.segments.iter().any(|space| space == "cuda" || space == "thrust") => true,
                    _ => return None,
                };
                let part = self.abi(part);
                library::record("complex", &["re", "im"], part.clone(), is_paired.then_some(2 * part.size()?))
            }
            (name, _) => self.resolver.tables.c_abi.library.get(name.into(), || library::named(name)),
        }
    }

    fn argument(self, ty: &Type) -> Argument {
        // The parser cannot tell a constant's name from a type's.
        let value = match ty {
            Type::Constant(expr) => self.constant(expr),
            Type::Named(path) => self.named_constant(path),
            _ => None,
        };
        value.map_or_else(|| Argument::Type(self.abi(ty)), Argument::Value)
    }

    fn defined(self, id: ItemId, arguments: &[Argument]) -> Abi {
        let item = self.resolver.project.item(id);
        let (cost, arguments) = if generics_of(item).is_empty() { (1, &[][..]) } else { (TEMPLATE_COST, arguments) };
        let Some(scope) = (Scope { within: id, arguments, ..self }).deeper(cost) else { return Abi::Unknown };
        self.resolver.tables.c_abi.types.get((id, arguments.to_vec(), scope.depth), || {
            match &self.resolver.project.item(id).kind {
                ItemKind::Alias(alias) => scope.abi(&alias.get().ty),
                ItemKind::Enum(definition) if scope.has_wide_value(definition.get()) => Abi::Scalar(Scalar::I64),
                ItemKind::Enum(definition) => scope.abi(&definition.get().repr),
                ItemKind::Record(record) => {
                    scope.layout(item, record.get()).map(Arc::new).map_or(Abi::Unknown, Abi::Record)
                }
                _ => Abi::Unknown,
            }
        })
    }

    /// An enum that names no type grows past `int` to hold its values.
    fn has_wide_value(self, definition: &Enum) -> bool {
        let (resolver, unit) = (self.resolver, self.within.unit);
        let whole = resolver.project.item(self.within).span;
        let enumerators = definition.variants.iter().flat_map(|(name, _)| resolver.index.named_in(name, unit));
        let values = enumerators
            .filter(|&&id| whole.contains(resolver.project.item(id).span))
            .filter_map(|&id| Scope { within: id, ..self }.constant(&resolver.project.body(id)?.value));
        matches!(definition.repr, Type::Scalar(Scalar::I32))
            && values.into_iter().any(|value| !(i32::MIN.into()..=u32::MAX.into()).contains(&value))
    }

    fn layout(self, item: &Item, record: &Record) -> Option<Layout> {
        let scope = self.deeper(RECORD_COST).filter(|_| record.repr != Repr::Opaque)?;
        let fields = record.fields.iter().map(|field| {
            let abi = scope.abi(&field.ty);
            abi.size()?;
            Some((LaidField { name: field.name.clone(), span: Some(field.span), abi, offset: 0 }, field.align))
        });
        let layout =
            Layout::of(item.name.clone(), Some(item.name_span), fields.collect::<Option<_>>()?, record.alignment)?;
        // An empty struct still takes a byte.
        Some(Layout { size: layout.size.max(layout.align), ..layout })
    }
}

/// `typedef struct Foo Foo` adds nothing to the struct, and `using std::size_t` nothing to the library.
fn defines_type(item: &Item) -> bool {
    match &item.kind {
        ItemKind::Alias(alias) => match &alias.get().ty {
            Type::Named(target) => target.name() != item.name || !target.args.is_empty(),
            _ => true,
        },
        ItemKind::Record(_) | ItemKind::Enum(_) => true,
        _ => false,
    }
}

/// What holds whichever of two definitions is the live one.
fn common(first: Abi, second: Abi) -> Abi {
    match (first, second) {
        (Abi::Pointer(first), Abi::Pointer(second)) => Abi::pointer_to(common(*first, *second)),
        (first, second) if alike(&first, &second) => first,
        _ => Abi::Unknown,
    }
}

fn alike(first: &Abi, second: &Abi) -> bool {
    match (first, second) {
        (Abi::Void, Abi::Void) | (Abi::Pointer(_), Abi::Pointer(_)) => true,
        (Abi::Scalar(first), Abi::Scalar(second)) => first == second,
        (Abi::Array(first, length), Abi::Array(second, other)) => length == other && alike(first, second),
        (Abi::Record(first), Abi::Record(second)) => {
            let mut fields = first.fields.iter().zip(&second.fields);
            Arc::ptr_eq(first, second)
                || (first.size, first.fields.len()) == (second.size, second.fields.len())
                    && fields.all(|(a, b)| a.offset == b.offset && alike(&a.abi, &b.abi))
        }
        _ => false,
    }
}

/// Structs are remembered, so one struct is one allocation.
fn identical(first: &Abi, second: &Abi) -> bool {
    match (first, second) {
        (Abi::Unknown, Abi::Unknown) => true,
        (Abi::Pointer(first), Abi::Pointer(second)) => identical(first, second),
        (Abi::Array(first, length), Abi::Array(second, other)) => length == other && identical(first, second),
        (Abi::Record(first), Abi::Record(second)) => Arc::ptr_eq(first, second),
        _ => alike(first, second),
    }
}

impl PartialEq for Argument {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Argument::Type(first), Argument::Type(second)) => identical(first, second),
            (Argument::Value(first), Argument::Value(second)) => first == second,
            _ => false,
        }
    }
}

impl Eq for Argument {}

impl Hash for Argument {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Argument::Type(abi) => abi.size().hash(state),
            Argument::Value(value) => value.hash(state),
        }
    }
}
