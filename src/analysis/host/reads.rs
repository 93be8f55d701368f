//! Writes down the host's reads of memory that the device may share. Any other read is only a term.

use super::prelude::*;
use super::summary::Event;
use crate::model::api::Space;

impl<'a> Evaluator<'a> {
    /// Gives back `element`, which has just been read.
    pub(super) fn noted_read(&mut self, element: Value) -> Value {
        // A C struct or row is indexed only to reach what is inside it.
        let is_data = !self.is_c()
            || element.ty.is_number()
            || !element.ty.is_concrete()
            || element.ty.definition().is_some() && self.resolver.is_plain_data(&element.ty);
        if is_data && matches!(element.kind(), Kind::Element { base, .. } if self.may_be_locked(base)) {
            self.emit(element.span, EventKind::Read { place: element.clone() });
        }
        element
    }

    /// Evaluates a struct of which one member is wanted. One of plain data is not read as a whole.
    pub(super) fn eval_struct(&mut self, expr: &'a Expr) -> Value {
        let whole = self.eval(expr);
        let is_it = |last: &mut Event| {
            last.span == expr.span && matches!(&last.kind, EventKind::Read { place } if place.key() == whole.key())
        };
        self.events.pop_if(|last| is_it(last) && self.resolver.is_plain_data(&whole.ty));
        whole
    }

    /// Notes the read of `member` from the struct `base`, which is written as `whole`.
    pub(super) fn note_member(&mut self, member: &Value, (base, name): (&Value, &Name), whole: &Expr, span: Span) {
        if !member.ty.is_number() {
            return;
        }
        // The device may have changed what the host has stored there.
        let stored = self
            .state
            .stored(base.field_key(None, name))
            .map(|_| Value::of(Kind::Field { base: base.clone(), variant: None, name: name.clone() }, member.ty, span));
        let place = stored.as_ref().unwrap_or(member);
        let is_place = !matches!(whole.kind, ExprKind::Local(_))
            || matches!(place.kind(), Kind::Field { base, .. } if base.borrowed || matches!(base.ty, Ty::Pointer(_)));
        if is_place && self.is_locked_member(place) {
            self.emit(place.span, EventKind::Read { place: place.clone() });
        }
    }

    /// The same for one that is read through its address.
    pub(super) fn note_pointed_member(&mut self, member: &Value, span: Span) {
        if member.ty.is_number() && self.is_locked_member(member) {
            self.emit(span, EventKind::Read { place: member.clone() });
        }
    }

    fn is_locked_member(&self, member: &Value) -> bool {
        let Kind::Field { base, .. } = member.kind() else { return false };
        let is_locked = match base.kind() {
            Kind::Element { base: all, .. } => self.may_be_locked(all),
            _ => matches!(base.ty, Ty::Pointer(_)) && self.may_be_locked(base),
        };
        is_locked && self.resolver.is_plain_data(&base.ty)
    }

    /// Notes that all of `slice` is read, if it is one.
    pub(super) fn read_whole(&mut self, slice: &Value, span: Span) {
        if let Some(place) = self.all_of(slice, span) {
            self.emit(span, EventKind::Read { place });
        }
    }

    /// Notes what a method of Rust's slices does to all of `slice`, where that leaves no other trace.
    pub(super) fn note_slice_method(&mut self, call: &Invocation, slice: &Value) {
        match call.name.as_str() {
            _ if self.is_c() => {}
            "contains" | "starts_with" | "ends_with" | "binary_search" => self.read_whole(slice, call.span),
            "into" if matches!(slice.ty, Ty::Sequence(..)) => self.read_whole(slice, call.span),
            name if name.starts_with("sort") || matches!(name, "fill" | "fill_with" | "reverse") => {
                if let Some(place) = self.all_of(slice, call.span) {
                    let value = self.opaque(place.ty, call.span);
                    self.emit(call.span, EventKind::Store { place, value });
                }
            }
            _ => {}
        }
    }

    /// The place that stands for every element of a slice that the device may share.
    fn all_of(&self, slice: &Value, span: Span) -> Option<Value> {
        let is_slice = matches!(slice.ty, Ty::Sequence(..) | Ty::Iterator(_)) || self.is_buffer_wrapper(&slice.ty);
        let element = || Value::of(Kind::Element { base: slice.clone(), index: None }, slice.ty.element(), span);
        (is_slice && self.may_be_locked(slice)).then(element)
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
                && self.reads_slice(callee, position)
            {
                self.read_whole(&arg.value, call.span);
            }
        }
    }

    /// Whether the callee does more with the slice than measure it, or lend it on in its result.
    fn reads_slice(&self, callee: ItemId, position: usize) -> bool {
        let is_reference = |ty: &Type| matches!(ty, Type::Reference { .. });
        let class = self.resolver.result_type(callee, &[]).definition();
        let lends_it = self.resolver.written_result(callee).is_some_and(is_reference)
            || class.is_some_and(|class| self.resolver.fields_of(class).iter().any(|field| is_reference(&field.ty)));
        let only_measures = |body: &Body| {
            let Some(&Pattern::Bind(slice)) = body.params.get(position) else { return true };
            body.value.only_uses(slice, |user| matches!(user.called_name(), Some("len" | "is_empty" | "as_ptr")))
        };
        !lends_it && !self.project.body(callee).is_some_and(only_measures)
    }

    /// Evaluates a place whose address is taken, which reads nothing.
    pub(super) fn eval_unread(&mut self, place: &'a Expr) -> Value {
        let value = self.eval(place);
        match self.events.pop_if(|last| matches!(last.kind, EventKind::Read { .. }) && last.span == place.span) {
            // The member itself is meant, and not what the host has last stored there.
            Some(Event { kind: EventKind::Read { place }, .. }) if matches!(place.kind(), Kind::Field { .. }) => place,
            _ => value,
        }
    }

    /// A type that may hold such memory, and stand for a slice of it.
    pub(super) fn is_buffer_wrapper(&self, ty: &Ty) -> bool {
        self.is_locked_type(ty) || ty.definition().is_some() && self.resolver.is_buffer_like(ty)
    }

    pub(super) fn is_locked_type(&self, ty: &Ty) -> bool {
        let Ty::Named(named) = ty else { return false };
        self.resolver.apis.is_pinned_type(&named.name)
            || named.name.starts_with("Unified")
            || self.project.options.root.mapped_types.contains(&named.name)
    }

    pub(super) fn may_be_locked(&self, memory: &Value) -> bool {
        let buffer = memory.buffer();
        match (buffer.kind(), &buffer.ty) {
            _ if self.is_script => false,
            (Kind::Memory(space), _) => matches!(space, Space::Pinned | Space::Mapped | Space::Managed),
            (Kind::Choice(all), _) => {
                all.iter().any(|(_, one)| matches!(one.buffer().kind(), Kind::Memory(_)) && self.may_be_locked(one))
            }
            (Kind::List(_) | Kind::Text(..) | Kind::Null, _) => false,
            (_, Ty::Pointer(_)) => true,
            (&Kind::Item(id), _) if self.resolver.is_managed(id) => true,
            (Kind::Field { .. }, Ty::Sequence(_, Some(_))) => self.is_locked_member(buffer),
            (_, ty) => self.is_buffer_wrapper(ty),
        }
    }
}
