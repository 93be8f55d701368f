//! Writes down the host's reads of memory that the device may share. Any other read is only a term.

use super::prelude::*;
use crate::model::api::Space;

impl<'a> Evaluator<'a> {
    /// Gives back `element`, which has just been read.
    pub(super) fn noted_read(&mut self, element: Value) -> Value {
        // A C struct or row is indexed only to reach what is inside it.
        let is_data = !self.is_c() || element.ty.is_number() || !element.ty.is_concrete();
        if is_data && matches!(element.kind(), Kind::Element { base, .. } if self.may_be_locked(base)) {
            self.emit(element.span, EventKind::Read { place: element.clone() });
        }
        element
    }

    /// Notes that all of `slice` is read, if it is one.
    pub(super) fn read_whole(&mut self, slice: &Value, span: Span) {
        let is_slice = matches!(slice.ty, Ty::Sequence(..) | Ty::Iterator(_)) || self.is_locked_type(&slice.ty);
        if is_slice && self.may_be_locked(slice) {
            let place = Value::of(Kind::Element { base: slice.clone(), index: None }, slice.ty.element(), span);
            self.emit(span, EventKind::Read { place });
        }
    }

    /// A function that has nothing to do with the GPU reads the shared slices that it is lent.
    pub(super) fn read_lent_slices(&mut self, callee: ItemId, call: &Invocation) {
        for (position, arg) in call.operands().enumerate().filter(|(_, arg)| !arg.value.ty.is_number()) {
            let is_slice = |param: &Param| match &param.ty {
                Type::Reference { to, constant: true } => matches!(**to, Type::Array { .. }),
                _ => false,
            };
            if self.resolver.parameter(callee, position).is_some_and(is_slice)
                && self.may_be_locked(&arg.value)
                && !self.resolver.may_reach(callee, Reach::Gpu)
            {
                self.read_whole(&arg.value, call.span);
            }
        }
    }

    /// Evaluates a place whose address is taken, which reads nothing.
    pub(super) fn eval_unread(&mut self, place: &'a Expr) -> Value {
        let value = self.eval(place);
        self.events.pop_if(|last| matches!(last.kind, EventKind::Read { .. }) && last.span == place.span);
        value
    }

    pub(super) fn is_locked_type(&self, ty: &Ty) -> bool {
        let Ty::Named(named) = ty else { return false };
        self.resolver.apis.is_pinned_type(&named.name)
            || named.name.starts_with("Unified")
            || self.project.options.root.mapped_types.contains(&named.name)
    }

    fn may_be_locked(&self, memory: &Value) -> bool {
        let buffer = memory.buffer();
        match (buffer.kind(), &buffer.ty) {
            _ if self.is_script => false,
            (Kind::Memory(space), _) => matches!(space, Space::Pinned | Space::Mapped | Space::Managed),
            (Kind::Choice(all), _) => {
                all.iter().any(|(_, one)| matches!(one.buffer().kind(), Kind::Memory(_)) && self.may_be_locked(one))
            }
            (Kind::List(_) | Kind::Text(..) | Kind::Null, _) => false,
            (_, Ty::Pointer(_)) => true,
            (_, ty) if ty.definition().is_some() => self.resolver.is_buffer_like(ty) || self.is_locked_type(ty),
            (_, ty) => self.is_locked_type(ty),
        }
    }
}
