//! Reading and writing variables, fields and elements.

use super::prelude::*;
use super::state::Home;

impl<'a> Evaluator<'a> {
    pub(super) fn read(&mut self, local: LocalId, span: Span) -> Value {
        let slot = self.slot_of(local);
        if let Some(value) = self.state.slots[slot].value.clone() {
            if !self.is_reference(local) {
                return self.state.current(value);
            }
            let value = if self.is_c() && value.ty.is_number() { self.noted_read(value.at(span)) } else { value };
            return self.state.at_place(value);
        }
        let declared = self.frame().body.local(local);
        let value = self.opaque(self.resolve(&declared.ty), declared.span);
        self.state.slots[slot].value = Some(value.clone());
        value
    }

    fn is_reference(&self, local: LocalId) -> bool {
        matches!(self.frame().body.local(local).ty, Type::Reference { .. })
    }

    /// The operand of `&mut` or of C's `&`. A constant may be written through it, so it gets an identity of its own.
    pub(super) fn eval_place(&mut self, expr: &'a Expr) -> Value {
        let value = self.eval_unread(expr);
        match &expr.kind {
            ExprKind::Local(local) if matches!(value.kind(), Kind::Constant(_) | Kind::Item(_)) => {
                let (slot, own) = (self.slot_of(*local), value.rekeyed(self.fresh_key()));
                self.state.assign(slot, own.clone());
                own
            }
            &ExprKind::Local(local) => {
                let is_blank = matches!(value.kind(), Kind::Opaque | Kind::Null);
                if is_scalar(&value) && !is_blank && !self.is_reference(local) {
                    self.state.lend(self.slot_of(local), &value);
                }
                value
            }
            _ => {
                self.note_named(&value);
                value
            }
        }
    }

    /// The `place` is about to be written by its own name.
    fn note_named(&mut self, place: &Value) {
        if matches!(place.kind(), Kind::Field { .. } | Kind::Item(_)) && is_scalar(place) {
            self.state.place(place.key(), Home::Named);
        }
    }

    pub(super) fn declare(&mut self, declaration: &'a Let, span: Span) {
        let local = if let Pattern::Bind(local) = declaration.pattern { Some(local) } else { None };
        if let Some(local) = local.filter(|_| self.is_c())
            && let Some(object) = self.declared_object(local, declaration.value.as_ref(), span)
        {
            return self.bind(&declaration.pattern, object);
        }
        if let Some(local) = local.filter(|_| self.is_c()) {
            self.note_smart_variable(local, declaration.value.as_ref());
        }
        let Some(initial) = &declaration.value else {
            return local.filter(|_| self.is_c()).into_iter().for_each(|local| self.declare_blank(local, span));
        };
        let is_alias = self.is_c() && local.is_some_and(|local| self.is_reference(local));
        let value = if is_alias && matches!(initial.kind, ExprKind::Local(_)) {
            self.eval_place(initial)
        } else if is_alias {
            self.eval_unread(initial)
        } else {
            self.eval(initial)
        };
        let value = self.conform(value, self.resolve(&declaration.ty));
        let value = match local.map(|local| self.frame().body.local(local)).filter(|variable| variable.mutable) {
            Some(variable) => self.as_copy(value, initial, &variable.ty),
            None => value,
        };
        if let Pattern::Any = declaration.pattern {
            self.note_probe(&value);
        }
        self.bind(&declaration.pattern, value.clone());
        if let Some(local) = local {
            let (slot, is_in_macro) = (self.slot_of(local), self.invocation.is_some_and(|call| !call.contains(span)));
            self.state.slots[slot].written_at = is_in_macro.then(|| self.blame(initial));
            if self.is_c()
                && self.frame().body.local(local).storage == Storage::Static
                && self.frame().body.local(local).mutable
            {
                self.forget(&value);
            }
        }
        if let Some(otherwise) = &declaration.otherwise {
            let fits = self.matches(&declaration.pattern, &value, initial.span);
            self.let_else(fits, otherwise, span);
        }
    }

    /// A C variable without an initial value.
    fn declare_blank(&mut self, local: LocalId, span: Span) {
        let ty = self.resolve(&self.frame().body.local(local).ty);
        let value = match &ty {
            Ty::Sequence(element, None)
                if **element == Ty::Void.pointer() && is_only_pushed_to(self.frame().body, local) =>
            {
                self.list(Vec::new(), ty, span)
            }
            Ty::Sequence(element, length) => {
                let blank = self.fresh(Kind::Null, **element, span);
                // An array of pointers is filled in place by place, to be a kernel's arguments.
                let slots = length
                    .map(|length| length as usize)
                    .filter(|&length| length <= SHORT_LIST && **element == Ty::Void.pointer());
                self.list(
                    slots.map_or(vec![Entry::Many(blank.clone())], |length| vec![Entry::One(blank, span); length]),
                    ty,
                    span,
                )
            }
            _ if ty.name() == Some("dim3") => self.dim3(Vec::new(), span),
            // A static object is the same in every call.
            Ty::Named(_) if self.frame().body.local(local).storage == Storage::Static && ty.definition().is_some() => {
                Value::of(Kind::Opaque, ty, self.frame().body.local(local).span)
            }
            _ => self.opaque(ty, self.frame().body.local(local).span).at(span),
        };
        let slot = self.slot_of(local);
        self.state.slots[slot].value = Some(value);
    }

    pub(super) fn field(&mut self, base: &Value, variant: Option<&Name>, name: &Name, span: Span) -> Value {
        if let (Ty::Tuple(_), Some(position)) = (base.ty, ["first", "second"].iter().position(|its| its == name)) {
            return self.field(base, None, &position.to_string().into(), span);
        }
        let base = self.object_with(base, name);
        let key = base.field_key(variant, name);
        let known = match (self.state.stored(key), base.kind()) {
            (Some(stored), _) => Some(stored.clone()),
            (_, Kind::Record { fields, .. }) => {
                let value = fields.iter().find(|(its, _)| its == name).map(|(_, value)| value.clone());
                value.filter(|value| !(holds_constant(value) && self.disturbed.contains(&base.key())))
            }
            (_, Kind::List(_)) => base.part(name).cloned(),
            (_, Kind::Choice(_)) if let Some(each) = base.alternatives_with_fields(variant) => {
                let each = self.unless_open(base.key(), |this| {
                    Vec::from_iter(each.map(|(guard, one)| (guard.clone(), this.field(one, variant, name, span))))
                });
                each.filter(|each| !each.is_empty()).map(|each| self.choice(each, span))
            }
            _ => None,
        };
        let declared = || self.resolver.field_type(&base.ty, variant.map(Name::as_str), name);
        let value = match known {
            Some(value) if value.ty.is_concrete() => value,
            Some(value) => match declared() {
                ty @ Ty::Scalar(_) => value.typed(ty),
                ty if !value.ty.is_known() => value.typed(ty),
                _ => value,
            },
            None => Value::of(
                Kind::Field { base: base.clone(), variant: variant.cloned(), name: name.clone() },
                settled(declared()),
                span,
            ),
        };
        self.state.current(value)
    }

    /// The object whose `field` is meant, with the type of the class that declares it.
    fn object_with(&self, base: &Value, field: &str) -> Value {
        let object = self.pointee(base);
        match self.resolver.as_declaring(&object.ty, field) {
            Some(class) => object.typed(class),
            None => object,
        }
    }

    /// What `value` points to if that is known, else `value`: C's `->`.
    pub(super) fn pointee(&self, value: &Value) -> Value {
        match value.kind() {
            Kind::Address(target) => self.state.at_place(target.clone()),
            _ => value.clone(),
        }
    }

    pub(super) fn index(&mut self, base: &Value, index: Value, span: Span) -> Value {
        match index.kind() {
            Kind::Derived { how: How::Range, operands } => {
                operands.iter().for_each(|end| self.infer(end, &Ty::USIZE));
                let ty = if let Ty::Sequence(element, _) = &base.ty { Ty::Sequence(*element, None) } else { base.ty };
                let whole = operands.len() == 1 && operands[0].int() == Some(0);
                // The slice keeps its range, since a part of a list is not the list.
                Value::view(base, (!whole).then_some(index), ty, span)
            }
            _ => {
                self.infer(&index, &Ty::USIZE);
                self.element(base, Some(index), span)
            }
        }
    }

    pub(super) fn element(&mut self, base: &Value, index: Option<Value>, span: Span) -> Value {
        let base = self.settle(base);
        let position = index.as_ref().and_then(Value::position);
        let at = |list: &Value| list.nth(position?).cloned();
        let known = match base.kind() {
            Kind::Choice(all) => {
                let each: Option<Vec<_>> = all.iter().map(|(guard, list)| Some((guard.clone(), at(list)?))).collect();
                each.map(|each| self.choice(each, span))
            }
            _ => at(&base),
        };
        let value = match (known, base.ty.element()) {
            (Some(value), ty @ Ty::Scalar(_)) => value.typed(ty),
            (Some(value), _) => value,
            (None, ty) => self.noted_read(Value::of(Kind::Element { base, index }, settled(ty), span)),
        };
        self.state.current(value)
    }

    pub(super) fn deref(&mut self, value: Value, span: Span) -> Value {
        match (value.kind(), &value.ty) {
            _ if value.borrowed => value.lent(false),
            (Kind::Address(target), _) => {
                self.note_pointed_member(target, span);
                self.pointee(&value)
            }
            (_, Ty::Pointer(_)) => self.element(&value, None, span),
            _ if self.is_c() => self.element(&value, None, span),
            (_, ty) if self.is_locked_type(ty) && ty.name().is_some_and(|name| name.ends_with("Box")) => {
                self.element(&value, None, span)
            }
            _ => value,
        }
    }

    /// Exchanges two variables that hold memory, unless a loop may do that any number of times.
    pub(super) fn swaps_variables(&mut self, written: &'a [Expr], call: &Invocation) -> bool {
        let variable = |(arg, given): (&'a Expr, &Argument)| {
            let place = if let ExprKind::Unary(UnaryOp::BorrowMut, place) = &arg.kind { &**place } else { arg };
            let is_own = matches!(place.kind, ExprKind::Local(local) if !self.is_reference(local))
                && (self.is_c() || given.is_writable)
                && (matches!(given.value.kind(), Kind::Memory(_))
                    || given.value.is_param() && !self.is_c() && self.resolver.is_buffer_like(&given.value.ty));
            is_own.then(|| (place, given.value.clone().lent(false)))
        };
        let both: Option<Vec<_>> = written.iter().zip(&call.args).map(variable).collect();
        let Some([(one, ours), (other, theirs)]) = both.as_deref().filter(|_| self.counts.open_loops == 0) else {
            return false;
        };
        self.assign(one, theirs.clone(), call.span);
        self.assign(other, ours.clone(), call.span);
        true
    }

    /// Gives the old value if the assignment is a compound one, and the new value.
    pub(super) fn assignment(
        &mut self,
        op: Option<BinaryOp>,
        target: &'a Expr,
        value: &'a Expr,
        span: Span,
    ) -> (Option<Value>, Value) {
        let given = self.eval(value);
        self.counts.assignments += 1;
        let Some(op) = op else {
            if let ExprKind::Local(local) = target.kind {
                self.delete_variable(local, span);
            }
            let new = self.as_copy(given, value, &Type::Unknown);
            let is_axis =
                matches!(&target.kind, ExprKind::Field { name, .. } if matches!(name.as_str(), "x" | "y" | "z"));
            let new = if is_axis { new.used_at(value.span) } else { new };
            self.assign(target, new.clone(), span);
            return (None, new);
        };
        let assignments = self.counts.assignments;
        let old = self.eval(target);
        let new = self.binary(op, old.clone(), given, span);
        // A target that assigns too, as in `a[i++] += x`, must not be evaluated a second time.
        if self.counts.assignments == assignments {
            self.assign(target, new.clone(), span);
        } else {
            self.overwrite(&old, new.clone(), span);
        }
        (Some(old), new)
    }

    pub(super) fn assign(&mut self, target: &'a Expr, new: Value, span: Span) {
        match &target.kind {
            ExprKind::Local(local) => {
                let (slot, declared) = (self.slot_of(*local), &self.frame().body.local(*local).ty);
                let old = self.state.slots[slot].value.clone();
                let new = match &old {
                    Some(old) => self.replacing(old, new),
                    None => self.conform(new, self.resolve(declared)),
                };
                match old.filter(|_| self.is_c() && matches!(declared, Type::Reference { .. })) {
                    Some(old) => self.overwrite(&old, new, span),
                    None => self.state.assign_by_name(slot, new),
                }
            }
            ExprKind::Field { base, name } => {
                let base = self.eval_struct(base);
                self.assign_field(&base, name, new, span);
            }
            ExprKind::Index { base, index } => {
                let (base, index) = self.subscripted(base, index);
                self.infer(&index, &Ty::USIZE);
                self.assign_element(&base, Some(index), new, span);
            }
            ExprKind::Unary(UnaryOp::Deref, pointer) => {
                let pointer = self.eval(pointer);
                self.assign_through(&pointer, new, span);
            }
            ExprKind::Path(path) if let Some(this) = self.member_owner(path) => {
                self.assign_field(&this, &path.name().into(), new, span)
            }
            _ => {
                let old = self.eval_unread(target);
                self.note_named(&old);
                self.overwrite(&old, new, span);
            }
        }
    }

    /// `new` with the type of the place that held `old`.
    fn replacing(&mut self, old: &Value, new: Value) -> Value {
        if !old.is_nothing() && !new.is_nothing() {
            self.unify(old, &new);
        }
        match (&old.ty, &new.ty) {
            (Ty::Number(_), _) | (Ty::Unknown, _) => new,
            (ty, _) => self.conform(new, *ty),
        }
    }

    pub(super) fn assign_field(&mut self, base: &Value, name: &Name, new: Value, span: Span) {
        let (base, old) = (self.object_with(base, name), self.field(base, None, name, span));
        let (key, new) = (base.field_key(None, name), self.replacing(&old, new));
        let place = Value::of(Kind::Field { base, variant: None, name: name.clone() }, old.ty, span);
        self.note_constant(&place, &new);
        self.state.place(key, Home::Named);
        self.emit(span, EventKind::Store { place, value: self.settle(&new) });
        self.state.store(key, old, new);
    }

    pub(super) fn assign_element(&mut self, base: &Value, index: Option<Value>, new: Value, span: Span) {
        let list = self.settle(base);
        let position = index.as_ref().and_then(|index| usize::try_from(index.int()?).ok());
        self.infer(&new, &base.ty.element());
        self.infer(&list, &new.ty.sequence());
        match (list.kind(), position, list.elements()) {
            (Kind::List(old), Some(position), Some(all)) if position < all.len() => {
                let mut entries = old.entries.clone();
                entries[position] = Entry::One(new.clone(), span);
                let changed = self.list(entries, list.ty, list.span);
                self.state.store(base.key(), base.clone(), changed);
            }
            (Kind::List(_), ..) => {
                self.append(base.key(), [Entry::Many(new.clone())]);
            }
            (Kind::View { .. }, ..) => self.forget_numbers(&list),
            // A C++ vector of buffers or of streams, of which only the length was known.
            (Kind::Opaque | Kind::Derived { .. }, ..)
                if self.is_c()
                    && matches!(list.ty, Ty::Sequence(element, None)
                        if element.is_stream() || matches!(new.kind(), Kind::Memory(_))) =>
            {
                let filled = self.list(vec![Entry::Many(new.clone())], list.ty, list.span);
                self.state.store(base.key(), base.clone(), filled);
            }
            _ => {}
        }
        let place = Value::of(Kind::Element { base: base.clone(), index }, new.ty, span);
        self.emit(span, EventKind::Store { place, value: new });
    }

    /// `*pointer = new`, also for a pointer that a library fills.
    pub(super) fn assign_through(&mut self, pointer: &Value, new: Value, span: Span) {
        match pointer.kind() {
            Kind::Address(target) if !pointer.borrowed => {
                self.overwrite(&self.state.at_place(target.clone()), new, span)
            }
            _ if (matches!(pointer.ty, Ty::Pointer(_))
                || self.is_c() && matches!(pointer.kind(), Kind::View { .. }))
                && !pointer.borrowed =>
            {
                self.assign_element(pointer, None, new, span)
            }
            _ => self.overwrite(pointer, new, span),
        }
    }

    /// Writes over `old`, wherever it is kept.
    pub(super) fn overwrite(&mut self, old: &Value, new: Value, span: Span) {
        let new = self.replacing(old, new);
        // A later write through the same pointer must not reach the variable that this one copied.
        let is_own = matches!(new.kind(), Kind::Memory(_) | Kind::Handle { .. } | Kind::Image { .. } | Kind::List(_));
        let new = if is_own || new.span == span { new } else { new.rekeyed(self.fresh_key()) };
        match old.kind() {
            Kind::Element { base, index } => self.assign_element(base, index.clone(), new.clone(), span),
            Kind::Field { .. } | Kind::Item(_) | Kind::Param { .. } => {
                self.note_constant(old, &new);
                self.emit(span, EventKind::Store { place: old.clone(), value: new.clone() });
            }
            _ => {}
        }
        self.state.overwrite(old, new);
    }

    fn note_constant(&mut self, place: &Value, new: &Value) {
        if new.ty.is_number() && is_constant(new) {
            self.constant_places.insert(place.key(), place.clone());
        }
    }
}

/// The type of a part of something whose unsuffixed numbers are not followed that far.
pub fn settled(ty: Ty) -> Ty {
    if let Ty::Number(_) = ty { Ty::Unknown } else { ty }
}

/// Whether a C++ vector gets all its elements one by one, as a kernel's arguments do.
fn is_only_pushed_to(body: &Body, vector: LocalId) -> bool {
    let pushes = |user: &Expr| matches!(user.called_name(), Some("push_back" | "emplace_back"));
    let looks = |user: &Expr| {
        matches!(user.kind, ExprKind::Index { .. }) || matches!(user.called_name(), Some("data" | "size" | "reserve"))
    };
    body.value.only_uses(vector, |user| pushes(user) || looks(user)) && !body.value.only_uses(vector, looks)
}

/// Whether the value is a number or a raw pointer, which an assignment copies.
fn is_scalar(value: &Value) -> bool {
    !value.borrowed && (value.ty.is_number() || matches!(value.ty, Ty::Pointer(_)))
}

/// Whether it is a constant, or a tuple with a constant number.
fn holds_constant(value: &Value) -> bool {
    let is_tuple = matches!(value.ty, Ty::Tuple(_));
    is_constant(value) || is_tuple && value.elements().is_some_and(|all| all.iter().any(|one| one.int().is_some()))
}

pub fn is_constant(value: &Value) -> bool {
    match value.kind() {
        Kind::Choice(all) => all.iter().all(|(_, one)| is_constant(one)),
        Kind::Float | Kind::Null | Kind::Absent | Kind::Join(_) => true,
        _ => value.label().is_some(),
    }
}
