//! Building lists, tuples and records.

use super::prelude::*;
use crate::analysis::limits::UNROLLED_ROUNDS;

impl<'a> Evaluator<'a> {
    pub(super) fn list(&mut self, entries: Vec<Entry>, ty: Ty, span: Span) -> Value {
        self.list_from(None, entries, ty, span)
    }

    /// A list made of the elements of `source` is as old as that.
    pub(super) fn list_from(&mut self, source: Option<&Value>, entries: Vec<Entry>, ty: Ty, span: Span) -> Value {
        let made_in = match source.map(|source| source.buffer().kind()) {
            Some(Kind::List(list)) => list.made_in,
            _ => self.counts.calls,
        };
        let list = self.fresh(Kind::List(List { entries, made_in, absorbed: 0 }), ty, span);
        if !matches!(list.ty, Ty::Tuple(_)) {
            self.open_list(&list);
        }
        list
    }

    /// A list with what has been pushed to it so far.
    pub(super) fn settle(&self, value: &Value) -> Value {
        let (Kind::List(list), Some(pushed)) = (value.kind(), self.state.pushed(value.key())) else {
            return value.clone();
        };
        let Some(more @ [.., last]) = pushed.entries.get(list.absorbed..) else { return value.clone() };
        let mut ty = match &value.ty {
            Ty::Sequence(element, Some(_)) if pushed.has_grown => Ty::Sequence(*element, None),
            ty => *ty,
        };
        if ty == Ty::Unknown.sequence() {
            last.each_value(&mut |element| ty = super::places::settled(element.ty).sequence());
        }
        let whole = || {
            let entries = match self.allow(Limit::Entries, list.entries.len() + more.len(), value.span) {
                true => [&list.entries[..], more].concat(),
                false => Entry::unordered(std::slice::from_ref(last)),
            };
            let made_in = list.made_in.min(pushed.made_in);
            value.with_kind(Kind::List(List { entries, made_in, absorbed: pushed.entries.len() }))
        };
        if list.absorbed == 0 { value.with_kind_of(pushed.settled.get_or_init(whole)) } else { whole() }.typed(ty)
    }

    /// What `value` would add to a list that is extended with it.
    pub(super) fn entries_of(&mut self, value: &Value) -> Vec<Entry> {
        let whole = match value.kind() {
            Kind::View { base, offset: None } => self.settle(base),
            _ => self.settle(value),
        };
        match whole.kind() {
            Kind::List(list) if !has_only_length(&whole) => list.entries.clone(),
            Kind::Choice(all) if all.iter().all(|(_, one)| matches!(one.buffer().kind(), Kind::List(_))) => {
                vec![Entry::Fork(all.iter().map(|(guard, one)| (guard.clone(), self.entries_of(one))).collect())]
            }
            _ => {
                let rounds = self.rounds(&self.settle(value), value.span);
                rounds.spread(&[Entry::One(rounds.element.clone(), value.span)], &[])
            }
        }
    }

    /// The same for an unknown part of it, whose buffers need not be those of another part.
    pub(super) fn some_entries_of(&mut self, value: &Value, span: Span) -> Vec<Entry> {
        let element = value.ty.element();
        let may_hold_buffer = element.definition().is_some() || self.resolver.is_buffer_like(&element);
        if may_hold_buffer && matches!(value.kind(), Kind::Param { .. } | Kind::Field { .. }) {
            let start = self.opaque(Ty::USIZE, span);
            return self.entries_of(&Value::view(value, Some(start), value.ty, value.span).lent(value.borrowed));
        }
        self.entries_of(value)
    }

    /// One of several short lists of numbers that have one length is a list of that length.
    pub(super) fn list_of_choices(&mut self, lists: &[(Guard, Value)], span: Span) -> Option<Value> {
        let is_own = |list: &Value| {
            matches!((list.kind(), &list.ty), (Kind::List(_), Ty::Sequence(..))) && !list.borrowed && list.wraps == 0
        };
        if lists.len() < 2
            || !lists.iter().all(|(_, list)| is_own(list))
            || lists.iter().all(|(_, list)| list.is(&lists[0].1))
        {
            return None;
        }
        let row = |(guard, list): &(Guard, Value)| {
            let list = self.settle(list);
            let Kind::List(List { entries, .. }) = list.kind() else { return None };
            let ones = Entry::under(&entries[..entries.len().min(SHORT_LIST + 1)], guard).into_iter();
            ones.map(|entry| if let Entry::One(value, _) = entry { Some(value) } else { None })
                .collect::<Option<Vec<_>>>()
        };
        let rows: Vec<_> = lists.iter().map(row).collect::<Option<_>>()?;
        let length = rows[0].len();
        if length > SHORT_LIST
            || rows
                .iter()
                .any(|row| row.len() != length || !row.iter().all(|one| one.ty.is_number() || !one.ty.is_known()))
        {
            return None;
        }
        let column =
            |at: usize| lists.iter().zip(&rows).map(|((guard, _), row)| (guard.clone(), row[at].clone())).collect();
        let entries = (0..length).map(|at| Entry::One(self.choice(column(at), span), span)).collect();
        Some(self.list(entries, lists[0].1.ty.element().sequence(), span))
    }

    pub(super) fn append_unordered(&mut self, list: Key, entries: &[Entry]) {
        self.append(list, Entry::unordered(entries));
    }

    pub(super) fn tuple(&mut self, parts: Vec<Argument>, span: Span) -> Value {
        // Types are compared part by part, so one that doubles with each line must not grow for ever.
        let flat = |ty: &Ty| match ty {
            Ty::Tuple(inner) if inner.iter().any(|part| matches!(part, Ty::Tuple(_))) => Ty::Unknown,
            _ => *ty,
        };
        let ty = if parts.is_empty() {
            Ty::Void
        } else {
            Ty::Tuple(parts.iter().map(|part| flat(&part.value.ty)).collect::<Vec<_>>().into())
        };
        self.list(parts.into_iter().map(|part| Entry::One(part.value, part.span)).collect(), ty, span)
    }

    pub(super) fn array(&mut self, elements: &'a [Expr], span: Span) -> Value {
        let length = u32::try_from(elements.len()).ok();
        // One number stands for a long table of them.
        let is_number = |expr: &Expr| {
            matches!(
                expr.kind,
                ExprKind::Literal(Literal::Int(..) | Literal::Float(..)) | ExprKind::Unary(UnaryOp::Negate, _)
            )
        };
        let is_whole = elements.len() <= UNROLLED_ROUNDS
            || !elements.iter().all(is_number) && self.allow(Limit::Entries, elements.len(), span);
        let parts = self.arguments(if is_whole { elements } else { &elements[..1] });
        let element = if self.is_c() { Ty::Unknown } else { self.common_type(parts.iter().map(|part| &part.value)) };
        let entry = |part: Argument| if is_whole { Entry::One(part.value, part.span) } else { Entry::Many(part.value) };
        // A `Vec` may grow, and the list itself knows its length.
        let ty = Ty::Sequence(element.into(), length.filter(|&length| length > 0));
        self.list(parts.into_iter().map(entry).collect(), ty, span)
    }

    pub(super) fn repeated(&mut self, element: Value, length: &Value, span: Span) -> Value {
        self.infer(length, &Ty::USIZE);
        let ty = Ty::Sequence(element.ty.into(), length.int().and_then(|length| length.try_into().ok()));
        // Only an array of pointers is filled in place by place, to be a kernel's arguments.
        let count = length.int().is_none().then(|| length.clone());
        let length = length.int().and_then(|length| usize::try_from(length).ok());
        match length.filter(|&length| length <= SHORT_LIST && matches!(element.kind(), Kind::Null)) {
            Some(length) => self.list(vec![Entry::One(element, span); length], ty, span),
            None => self.list(vec![Entry::Many(element)], ty, span).growing_with(count),
        }
    }

    pub(super) fn dim3(&mut self, sizes: Vec<Value>, span: Span) -> Value {
        let mut sizes = sizes.into_iter();
        let mut size = |axis: &str| {
            (axis.into(), sizes.next().unwrap_or_else(|| self.fresh(Kind::Int(1), Ty::Scalar(Scalar::U32), span)))
        };
        let fields = vec![size("x"), size("y"), size("z")];
        self.fresh(
            Kind::Record { name: "dim3".into(), definition: None, fields },
            Ty::library("dim3", Vec::new()),
            span,
        )
    }

    pub(super) fn record_literal(&mut self, literal: &'a RecordLiteral, span: Span) -> Value {
        let mut fields: Vec<_> = literal.fields.iter().map(|(name, value)| (name.clone(), self.eval(value))).collect();
        if let Some(rest) = &literal.rest {
            let rest = self.eval(rest);
            if let Kind::Record { fields: others, .. } = self.as_it_stands(&rest).kind() {
                let missing: Vec<_> =
                    others.iter().filter(|(name, _)| fields.iter().all(|(own, _)| own != name)).cloned().collect();
                fields.extend(missing);
            }
        }
        self.record(&literal.path, fields, span)
    }

    /// A struct or a variant, named by `path`.
    pub(super) fn record(&mut self, path: &'a Path, fields: Vec<(Name, Value)>, span: Span) -> Value {
        let own = || self.resolve(&Type::Named(path.clone()));
        // `Self::Output { .. }` names an associated type, and no variant.
        let is_associated = path.qualifier().is_some_and(|it| it == "Self") && own().definition().is_some();
        let owner = self.owner_type(path).filter(|_| !self.is_c() && !is_associated);
        let (ty, variant) = owner.map_or_else(|| (own(), None), |owner| (owner, Some(path.name())));
        let name = variant.or(ty.name()).unwrap_or(path.name()).into();
        self.record_of(ty, name, variant, fields, span)
    }

    /// `{a, b}` as a C struct that has no constructor, if it gives each field a value of its own.
    pub(super) fn aggregate(&mut self, ty: Ty, list: &Value) -> Option<Value> {
        let (id, name) = ty.definition().filter(|_| self.is_c()).zip(ty.name())?;
        let (fields, values) = (self.resolver.fields_of(id), list.elements()?);
        // Without braces of its own, an inner array or struct takes several of the values.
        let is_elided = |(field, value): (&Ty, &&Value)| {
            value.ty.is_number() && (matches!(field, Ty::Sequence(..)) || field.definition().is_some())
        };
        // One value may be a copy, or the `{0}` that clears a struct.
        if matches!(values[..], [only] if !matches!(only.ty, Ty::Pointer(_)))
            || values.is_empty()
            || values.len() != fields.len()
            || self.resolver.field_types(id).iter().zip(&values).any(is_elided)
            || !self.resolver.methods(&ty, name, values.len(), self.function().unit).is_empty()
        {
            return None;
        }
        let fields = fields.iter().zip(values).map(|(field, value)| (field.name.clone(), value.clone())).collect();
        Some(self.record_of(ty, name.into(), None, fields, list.span))
    }

    fn record_of(
        &mut self,
        ty: Ty,
        name: Name,
        variant: Option<&str>,
        fields: Vec<(Name, Value)>,
        span: Span,
    ) -> Value {
        let mut conformed = Vec::with_capacity(fields.len());
        for (name, value) in fields {
            let declared = self.resolver.field_type(&ty, variant, &name);
            self.infer(&value, &declared);
            if value.wraps == 0 && self.resolver.is_optional_field(&ty, &name) {
                self.note_probe(&value);
            }
            let value = self.settle(&value);
            conformed.push((name, self.conform(value, declared)));
        }
        let definition = ty.definition().filter(|_| variant.is_none());
        let record = self.fresh(Kind::Record { name, definition, fields: conformed }, ty, span);
        if self.is_at_root() && record.ty.definition().is_some() {
            self.constructed.push(record.clone());
        }
        record
    }
}

/// Whether the type says how long it is, where its entries do not.
pub fn has_only_length(list: &Value) -> bool {
    matches!(list.ty, Ty::Sequence(_, Some(length)) if length as usize <= SHORT_LIST) && list.elements().is_none()
}
