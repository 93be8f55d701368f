//! Which kind of memory a buffer is, and so which way a copy goes.

use super::Origin;
use super::search::Search;
use crate::analysis::host::summary::Copy;
use crate::analysis::resolve::Ty;
use crate::analysis::resolve::api::Api;
use crate::analysis::term::{Kind, Value};
use crate::model::api::{Direction, Space};
use crate::model::*;

/// The least that can be shown of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostMemory {
    /// `None` when its origin is unknown.
    pub space: Option<Space>,
    /// Where it comes from.
    pub origin: Span,
}

impl Origin<'_> {
    /// The copy's own direction, else the one that its operands show.
    pub fn direction_of(&self, copy: &Copy) -> Option<Direction> {
        let is_device = |end: &Option<Value>| match end.as_ref()? {
            variable if variable.borrowed && variable.ty.is_number() && variable.ty != Ty::Scalar(Scalar::U64) => {
                Some(false)
            }
            buffer => Some(self.memory_of(buffer).space? == Space::Device),
        };
        copy.direction.or_else(|| match (is_device(&copy.from), is_device(&copy.to)) {
            (Some(true), Some(true)) => Some(Direction::DeviceToDevice),
            (Some(true), Some(false)) => Some(Direction::DeviceToHost),
            (Some(false), Some(true)) => Some(Direction::HostToDevice),
            (Some(false), Some(false)) => Some(Direction::HostToHost),
            // Only the generic calls of C can have the host at both ends.
            (Some(false), None) if !copy.call.starts_with("cu") => Some(Direction::HostToDevice),
            (None, Some(false)) if !copy.call.starts_with("cu") => Some(Direction::DeviceToHost),
            _ => None,
        })
    }

    /// The worst that `buffer` may be, through locals, fields and callers.
    pub fn memory_of(&self, buffer: &Value) -> HostMemory {
        let is_enough = |value: &Value| match self.own_space(value) {
            Some(space) => space != Space::Pinned || matches!(value.kind(), Kind::Memory(_)),
            _ => false,
        };
        let is_unlocked =
            |source: &Value| self.own_space(source).or(self.space_by_type(&buffer.ty)) < Some(Space::Pinned);
        // Where nothing is ever locked, no caller and no constructor can prove anything.
        let is_local = |value: &Value| {
            is_enough(value) || !matches!(value.kind(), Kind::View { .. } | Kind::Address(_) | Kind::Choice(_))
        };
        let sources = match self.has_locked_memory() {
            true => Search::new(*self, buffer, &is_enough, Some(&is_unlocked)).sources(buffer),
            false => self.sources_until(buffer, &is_local),
        };
        let each = sources.iter().map(|(_, source)| HostMemory {
            space: self.own_space(source).or(self.space_by_type(&buffer.ty)),
            origin: source.span,
        });
        each.min_by_key(HostMemory::rank).unwrap_or(HostMemory { space: None, origin: buffer.span })
    }

    /// Whether anything in the project allocates pinned, mapped or managed memory, or is declared to hold it.
    fn has_locked_memory(&self) -> bool {
        *self.tables.has_locked_memory.get(|| {
            let options = &self.project.options;
            options.nested.values().chain([&options.root]).any(|options| !options.mapped_types.is_empty())
                || !self
                    .resolver
                    .functions_calling(|api| matches!(api, Api::Alloc(entry) if entry.space != Space::Device))
                    .is_empty()
        })
    }

    /// What the value itself says, without looking behind it.
    fn own_space(&self, value: &Value) -> Option<Space> {
        let is_declared_mapped = |ty: &Ty| {
            ty.name().is_some_and(|name| {
                self.project.options.of(value.span.file).mapped_types.iter().any(|mapped| mapped == name)
            })
        };
        let is_mapped = |ty: &Ty| is_declared_mapped(ty) || ty.definition().is_some_and(|id| self.is_mapped_type(id));
        let is_pointer = |ty: &Ty| matches!(ty, Ty::Pointer(_) | Ty::Unknown);
        match value.kind() {
            Kind::Memory(space) => Some(*space),
            _ if is_mapped(&value.ty) => Some(Space::Mapped),
            Kind::Field { base, .. } if is_mapped(&base.ty) && is_pointer(&value.ty) => Some(Space::Mapped),
            // A view that a method of the mapped type gives.
            Kind::Derived { operands, how: crate::analysis::term::How::Call { name, .. } }
                if operands.first().is_some_and(|receiver| is_mapped(&receiver.ty))
                    && !name.starts_with("to_")
                    && !name.starts_with("read")
                    && name != "clone"
                    && !matches!(value.ty, Ty::Sequence(..)) =>
            {
                Some(Space::Mapped)
            }
            Kind::List(_) if !matches!(value.ty, Ty::Tuple(_)) && !self.holds_buffers(&value.ty) => {
                Some(Space::Pageable)
            }
            Kind::Int(_) | Kind::Float | Kind::Bool(_) | Kind::Text(..) | Kind::File(_) => Some(Space::Pageable),
            Kind::Address(target)
                if target.ty.is_number() && !matches!(target.kind(), Kind::Element { .. } | Kind::Field { .. }) =>
            {
                Some(Space::Pageable)
            }
            Kind::Item(id)
                if let ItemKind::Constant(global) = &self.project.declaration(*id).kind
                    && global.get().storage.is_symbol() =>
            {
                Some(Space::Device)
            }
            _ => self.space_by_type(&value.ty).filter(|_| !matches!(value.ty, Ty::Sequence(..))),
        }
    }

    fn holds_buffers(&self, list: &Ty) -> bool {
        !list.element().is_number() && list.element() != Ty::Void
    }

    fn space_by_type(&self, ty: &Ty) -> Option<Space> {
        match ty {
            Ty::Sequence(..) => Some(Space::Pageable),
            Ty::Named(named) if named.definition.is_none() => match named.name.as_str() {
                name if name.starts_with("Unified") => Some(Space::Managed),
                name if self.resolver.apis.is_buffer_type(name) => Some(Space::Device),
                name => self.resolver.apis.is_pinned_type(name).then_some(Space::Pinned),
            },
            _ => None,
        }
    }

    /// Whether the struct is one buffer, which its constructor allocates with the mapped flag.
    pub fn is_mapped_type(&self, owner: ItemId) -> bool {
        self.tables.mapped_types.get(owner, || {
            let ItemKind::Record(record) = &self.project.item(owner).kind else { return false };
            let ty = Ty::Named(
                crate::analysis::resolve::Named { name: Name::default(), definition: Some(owner), args: Vec::new() }
                    .into(),
            );
            let types: Vec<_> = record
                .get()
                .fields
                .iter()
                .map(|field| (field, self.resolver.field_type(&ty, None, &field.name)))
                .collect();
            let is_host_buffer =
                |ty: &Ty| matches!(ty, Ty::Pointer(_)) || self.space_by_type(ty) == Some(Space::Pinned);
            // With other memory in it, it is a holder of buffers and no buffer itself.
            if types.iter().any(|(_, ty)| matches!(self.space_by_type(ty), Some(Space::Pageable | Space::Device))) {
                return false;
            }
            let instance =
                Value::new(crate::analysis::term::Key::of(owner), Kind::Opaque, ty, self.project.item(owner).name_span);
            let spaces = types.into_iter().filter(|(_, ty)| is_host_buffer(ty)).flat_map(|(field, ty)| {
                let place = Kind::Field { base: instance.clone(), variant: None, name: field.name.clone() };
                self.sources(&Value::new(crate::analysis::term::Key::of((owner, &field.name)), place, ty, field.span))
            });
            let spaces: Vec<_> = spaces
                .filter_map(|(_, source)| if let Kind::Memory(space) = source.kind() { Some(*space) } else { None })
                .collect();
            !spaces.is_empty() && spaces.iter().all(|&space| space == Space::Mapped)
        })
    }
}

impl HostMemory {
    /// Lower is further from mapped.
    pub fn rank(&self) -> u8 {
        match self.space {
            Some(Space::Pageable) => 0,
            None => 1,
            Some(Space::Managed) => 2,
            Some(Space::Pinned) => 3,
            Some(Space::Mapped) => 4,
            Some(Space::Device) => 5,
        }
    }
}
