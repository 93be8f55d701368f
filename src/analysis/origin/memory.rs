//! Which kind of memory a buffer is, and so which copies cross to the host.

use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::trace::{Copy, EventKind};
use crate::analysis::value::{Kind, Ty, Value};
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

/// A copy with a host end that is not shown to be mapped.
pub struct HostCopy {
    pub span: Span,
    pub call: Name,
    pub direction: Direction,
    /// Where the host buffer is written; `None` when the call returns it.
    pub buffer: Option<Span>,
    pub memory: HostMemory,
}

impl Analysis<'_> {
    pub fn unmapped_copies(&self) -> Vec<HostCopy> {
        let mut copiers = self.functions_calling(
            |api| matches!(api, Api::Copy(entry) if entry.direction != Some(Direction::DeviceToDevice)),
        );
        // What another file passes can only matter to a function with parameters or fields.
        copiers.retain(|&id| {
            self.is_in_focus(id)
                || self.focus_has_host_code() && self.has_locked_memory() && !self.focus.effort.is_draft()
                || self.index.language(id) == Language::Rust && self.focus_has_host_code() && self.concerns_focus(id)
        });
        self.in_own_traces(&copiers, |_, event| {
            let EventKind::Copy(copy) = &event.kind else { return None };
            let direction = self.direction_of(copy)?;
            let (from, to) = ((&copy.from, copy.from_span), (&copy.to, copy.to_span));
            let ends = match direction {
                Direction::HostToDevice => vec![from],
                Direction::DeviceToHost => vec![to],
                Direction::HostToHost => vec![from, to],
                Direction::DeviceToDevice => Vec::new(),
            };
            let judged = ends.into_iter().filter_map(|(value, span)| Some((self.memory_of(value.as_ref()?), span)));
            let (memory, span) = judged
                .min_by_key(|(memory, _)| rank(memory.space))
                .filter(|(memory, _)| memory.space < Some(Space::Mapped) || memory.space == Some(Space::Managed))?;
            Some(HostCopy {
                span: event.span,
                call: copy.call.clone(),
                direction,
                buffer: Some(span).filter(|&span| span != event.span),
                memory,
            })
        })
    }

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
            true => self.sources_until_settled(buffer, &is_enough, &is_unlocked),
            false => self.sources_until(buffer, &is_local),
        };
        let each = sources.iter().map(|(_, source)| HostMemory {
            space: self.own_space(source).or(self.space_by_type(&buffer.ty)),
            origin: source.span,
        });
        each.min_by_key(|memory| rank(memory.space)).unwrap_or(HostMemory { space: None, origin: buffer.span })
    }

    /// Whether anything in the project allocates pinned, mapped or managed memory, or is declared to hold it.
    fn has_locked_memory(&self) -> bool {
        *self.origin.has_locked_memory.get_or_init(|| {
            let options = &self.project.options;
            options.nested.values().chain([&options.root]).any(|options| !options.mapped_types.is_empty())
                || !self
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
            Kind::Derived { operands, how: crate::analysis::value::How::Call { name, .. } }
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
                if let ItemKind::Constant(global) = &self.project.item(*id).kind
                    && global.get().storage == Storage::Device =>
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
                name if self.apis.is_buffer_type(name) => Some(Space::Device),
                name => self.apis.is_pinned_type(name).then_some(Space::Pinned),
            },
            _ => None,
        }
    }

    /// Whether the struct is one buffer, which its constructor allocates with the mapped flag.
    pub fn is_mapped_type(&self, owner: ItemId) -> bool {
        self.origin.mapped_types.get(owner, || {
            let ItemKind::Record(record) = &self.project.item(owner).kind else { return false };
            let ty = Ty::Named(
                crate::analysis::value::Named { name: Name::default(), definition: Some(owner), args: Vec::new() }
                    .into(),
            );
            let types: Vec<_> =
                record.get().fields.iter().map(|field| (field, self.field_type(&ty, None, &field.name))).collect();
            let is_host_buffer =
                |ty: &Ty| matches!(ty, Ty::Pointer(_)) || self.space_by_type(ty) == Some(Space::Pinned);
            // With other memory in it, it is a holder of buffers and no buffer itself.
            if types.iter().any(|(_, ty)| matches!(self.space_by_type(ty), Some(Space::Pageable | Space::Device))) {
                return false;
            }
            let instance = Value::new(
                crate::analysis::value::Key::of(owner),
                Kind::Opaque,
                ty,
                self.project.item(owner).name_span,
            );
            let spaces = types.into_iter().filter(|(_, ty)| is_host_buffer(ty)).flat_map(|(field, ty)| {
                let place = Kind::Field { base: instance.clone(), name: field.name.clone() };
                self.sources(&Value::new(crate::analysis::value::Key::of((owner, &field.name)), place, ty, field.span))
            });
            let spaces: Vec<_> = spaces
                .filter_map(|(_, source)| if let Kind::Memory(space) = source.kind() { Some(*space) } else { None })
                .collect();
            !spaces.is_empty() && spaces.iter().all(|&space| space == Space::Mapped)
        })
    }
}

/// Lower is further from mapped.
fn rank(space: Option<Space>) -> u8 {
    match space {
        Some(Space::Pageable) => 0,
        None => 1,
        Some(Space::Managed) => 2,
        Some(Space::Pinned) => 3,
        Some(Space::Mapped) => 4,
        Some(Space::Device) => 5,
    }
}
