//! Terms: what is known of a host value, with its type, its identity and how it came to be.

mod conditions;
mod fold;
mod guard;
mod kind;
mod list;
mod makeup;
mod parts;
mod substitute;

pub use conditions::{assume, assume_test, decided, verdict};
pub use fold::fold;
pub use guard::{Aspect, Guard, Test};
pub use kind::{How, Kind, PatternTest, Respelling};
pub use list::{Entry, List};
pub use parts::Place;
pub use substitute::{Renaming, Substitution};

use super::limits::Limit;
use super::resolve::Ty;
use crate::model::{ItemId, Span};
use makeup::{Inputs, Makeup, call_bit, parameter_bit};
use rustc_hash::FxHashSet;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

/// Within one summary, values with one key are the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(u64);

impl Key {
    /// The label of `true` or of `false`.
    pub fn of_truth(truth: bool) -> Key {
        Key::of(("bool", truth))
    }

    pub fn of(parts: impl Hash) -> Key {
        let hash = rustc_hash::FxBuildHasher.hash_one(parts);
        Key((hash ^ (hash >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }
}

#[derive(Clone, Debug)]
pub struct Value {
    node: Arc<Node>,
    pub ty: Ty,
    /// The expression that gave it. Reading a variable does not change this.
    pub span: Span,
    /// A Rust reference to the value, which is otherwise the value itself.
    pub borrowed: bool,
    /// How many `Some` and `Ok` are known to be around it.
    pub wraps: u8,
    /// How many `Some` and `Ok` have been taken off a term whose own are unknown.
    peeled: u8,
}

#[derive(Debug)]
struct Node {
    key: Key,
    kind: Kind,
    makeup: Makeup,
    made_at: Span,
    /// Its key follows from its parts. Any other term is no other, however it was made.
    is_structural: bool,
    /// The size of an allocation. It is no part of the term, since it says nothing of the contents.
    extent: Option<Box<Extent>>,
}

#[derive(Debug, Default)]
struct Extent {
    length: Option<(Value, Measure)>,
    most: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Elements,
    Bytes,
}

impl Value {
    pub fn new(key: Key, kind: Kind, ty: Ty, span: Span) -> Value {
        Value::made(key, kind, false, ty, span)
    }

    /// A term that equals every other with the same parts.
    pub fn of(kind: Kind, ty: Ty, span: Span) -> Value {
        let name = |part: &Value| part.label_or_key();
        let key = match &kind {
            Kind::Field { base, variant, name } => base.field_key(variant.as_ref(), name),
            Kind::Element { base, index } => {
                Key::of(("element", base.key(), index.as_ref().map_or(Key::of(0i128), name)))
            }
            Kind::View { base, offset } => Key::of(("view", base.key(), offset.as_ref().map(name))),
            Kind::Address(target) => Key::of(("address", target.key())),
            Kind::Join(parts) => parts.iter().fold(Key::of("join"), |key, part| Key::of((key, part.key()))),
            Kind::Derived { how, operands } => {
                operands.iter().fold(Key::of(how), |key, part| Key::of((key, name(part))))
            }
            Kind::Choice(all) => all.iter().fold(Key::of(span), |key, (guard, one)| {
                Key::of((key, guard.first().map(|test| test.subject), one.key()))
            }),
            Kind::Param { function, index } => Key::of((function, "parameter", index)),
            Kind::Item(id) => Key::of(id),
            Kind::Constant(name) => Key::of(("constant", name)),
            Kind::Implementation(of_trait) => Key::of((ty.to_string(), of_trait)),
            _ => Key::of(span),
        };
        Value::made(key, kind, true, ty, span)
    }

    fn made(key: Key, kind: Kind, is_structural: bool, ty: Ty, span: Span) -> Value {
        let is_closed = match &kind {
            Kind::Param { .. } | Kind::Implementation(_) => false,
            Kind::Int(_) | Kind::Float | Kind::Bool(_) | Kind::Text(..) | Kind::Null | Kind::Absent | Kind::Failure => {
                true
            }
            Kind::Record { definition: None, fields, .. } => fields.is_empty(),
            Kind::Derived { how: How::Call { callee: Some(_), .. }, .. } => false,
            _ => is_structural,
        };
        let inputs = match &kind {
            Kind::Param { index, .. } => parameter_bit(*index),
            Kind::Derived { how: How::Call { callee: Some(_), .. }, .. } => call_bit(key),
            _ => 0,
        };
        let mut makeup = Makeup { inputs, depth: 0, is_open: !is_closed };
        let mut add = |part: Makeup| makeup = makeup.with(Makeup { depth: part.depth.saturating_add(1), ..part });
        match &kind {
            Kind::Choice(all) => all.iter().for_each(|(guard, one)| add(guard.makeup().with(one.node.makeup))),
            _ => kind.each_input(&mut |part| add(part.node.makeup)),
        }
        let node = Arc::new(Node { key, kind, makeup, made_at: span, is_structural, extent: None });
        Value { node, ty, span, borrowed: false, wraps: 0, peeled: 0 }
    }

    /// A new allocation, with its size if that is known.
    pub fn measured(mut self, length: Option<(Value, Measure)>) -> Value {
        if let Some(node) = Arc::get_mut(&mut self.node).filter(|_| length.is_some()) {
            node.extent.get_or_insert_default().length = length;
        }
        self
    }

    pub fn length(&self) -> Option<&(Value, Measure)> {
        self.node.extent.as_ref()?.length.as_ref()
    }

    /// A new list whose length may reach `count`.
    pub fn growing_with(mut self, count: Option<Value>) -> Value {
        if let Some(node) = Arc::get_mut(&mut self.node).filter(|_| count.is_some()) {
            node.extent.get_or_insert_default().most = count;
        }
        self
    }

    pub fn grows_with(&self) -> Option<&Value> {
        self.node.extent.as_ref()?.most.as_ref()
    }

    /// The length of its longest history.
    pub fn depth(&self) -> usize {
        self.node.makeup.depth.into()
    }

    /// How many terms it is made of, the shallow ones that choose among alternatives included.
    pub fn size(&self) -> usize {
        let (mut pending, mut seen) = (vec![self], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if seen.insert(value.address()) {
                value.kind().each_part(&mut |part| pending.push(part));
                value.kind().each_input(&mut |part| {
                    pending.extend((part.depth() <= super::limits::SHALLOW_CONDITION).then_some(part))
                });
            }
        }
        seen.len()
    }

    /// Whether it is the same in every call of its function.
    pub fn is_closed(&self) -> bool {
        !self.node.makeup.is_open
    }

    /// Whether equal parts make an equal value. Any other is a new one each time that its code runs.
    pub fn is_structural(&self) -> bool {
        self.node.is_structural
    }

    /// Whether any parameter goes into it, or chooses among its parts.
    pub fn has_parameters(&self) -> bool {
        self.node.makeup.inputs & makeup::PARAMETERS != 0
    }

    /// Derived values with the same history are the same value.
    pub fn derived(how: How, operands: Vec<Value>, ty: Ty, span: Span) -> Value {
        Value::of(Kind::Derived { how, operands }, ty, span)
    }

    /// One of the alternatives, without the conditions that choose among them.
    pub fn widened(alternatives: Vec<(Guard, Value)>, ty: Ty, span: Span) -> Value {
        let borrowed = alternatives.first().is_some_and(|(_, first)| first.borrowed);
        Value::derived(How::Widened, alternatives.into_iter().map(|(_, value)| value).collect(), ty, span)
            .lent(borrowed)
    }

    /// One of several. `None` if there are none.
    pub fn choice(alternatives: Vec<(Guard, Value)>, span: Span) -> Option<Value> {
        let mut flat = Vec::with_capacity(alternatives.len());
        let ty = alternatives.iter().fold(Ty::Unknown, |ty, (_, value)| ty.or(value.ty));
        let (_, first) = alternatives.first()?;
        if alternatives.iter().all(|(_, value)| value.is(first) && value.ty == first.ty && value.wraps == first.wraps) {
            return Some(first.clone());
        }
        let borrowed = first.borrowed;
        // A choice of choices grows with every branch that touches it.
        let size = |value: &Value| if let Kind::Choice(inner) = value.kind() { inner.len() } else { 1 };
        let count: usize = alternatives.iter().map(|(_, value)| size(value)).sum();
        if count > Limit::Alternatives.most().max(alternatives.len()) {
            return Some(Value::widened(alternatives, ty, span));
        }
        for (guard, value) in alternatives {
            match value.kind() {
                Kind::Choice(inner) => flat.extend(inner.iter().filter_map(|(its, one)| {
                    let (wraps, peeled) =
                        (one.wraps.saturating_add(value.wraps), one.peeled.saturating_add(value.peeled));
                    Some((guard.and(its)?, Value { wraps, peeled, ..one.clone() }))
                })),
                _ => flat.push((guard, value)),
            }
        }
        Some(Value::of(Kind::Choice(joined(flat)), ty, span).lent(borrowed))
    }

    pub fn key(&self) -> Key {
        self.node.key
    }

    /// Tells it from every other value that is alive.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.node).addr()
    }

    /// Whether anything else holds its term. If nothing does, a walk cannot come to it twice.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.node) > 1
    }

    /// The expression that computed it, which unlike `span` no cast or return changes.
    pub fn made_at(&self) -> Span {
        self.node.made_at
    }

    /// The same value, in the same state of knowledge.
    pub fn is(&self, other: &Value) -> bool {
        self.key() == other.key() && std::mem::discriminant(self.kind()) == std::mem::discriminant(other.kind())
    }

    pub fn rekeyed(&self, key: Key) -> Value {
        Value { node: Value::new(key, self.kind().clone(), Ty::Unknown, self.made_at()).node, ..self.clone() }
    }

    /// The same value with other contents: a list that has grown, or a record whose fields were assigned.
    pub fn with_kind(&self, kind: Kind) -> Value {
        Value { node: Value::new(self.key(), kind, Ty::Unknown, self.made_at()).node, ..self.clone() }
    }

    /// The same as [`Self::with_kind`], given a result of that for a value with this key.
    pub fn with_kind_of(&self, other: &Value) -> Value {
        Value { node: other.node.clone(), ..self.clone() }
    }

    pub fn lent(self, borrowed: bool) -> Value {
        Value { borrowed, ..self }
    }

    /// Inside a `Some` or an `Ok`.
    pub fn wrapped(self) -> Value {
        Value { wraps: self.wraps.saturating_add(1), ..self }
    }

    /// What is inside the `Some` or the `Ok`.
    pub fn unwrapped(self) -> Value {
        match self.kind() {
            _ if self.wraps > 0 => Value { wraps: self.wraps - 1, ..self },
            Kind::Choice(all) if all.iter().any(|(_, one)| one.wraps > 0 || one.is_nothing()) => {
                let present = all.iter().filter(|(_, one)| one.wraps > 0 || !one.is_nothing());
                let inside = present.map(|(guard, one)| (guard.clone(), one.clone().unwrapped())).collect();
                Value::choice(inside, self.span).map_or(self.clone(), |inside| inside.typed(self.ty))
            }
            _ => Value { peeled: self.peeled.saturating_add(1), ..self },
        }
    }

    /// `None` or `Err(..)`.
    pub fn is_nothing(&self) -> bool {
        matches!(self.kind(), Kind::Absent | Kind::Failure)
    }

    /// What is left of a choice once `guard` is known to hold.
    pub fn under(&self, guard: &Guard) -> Value {
        let Kind::Choice(all) = self.kind() else { return self.clone() };
        let left = all.iter().filter(|(its, _)| its.allows(guard)).cloned().collect();
        Value::choice(left, self.span).map_or(self.clone(), |left| left.typed(self.ty).lent(self.borrowed))
    }

    pub fn kind(&self) -> &Kind {
        &self.node.kind
    }

    pub fn typed(self, ty: Ty) -> Value {
        Value { ty, ..self }
    }

    pub fn at(self, span: Span) -> Value {
        Value { span, ..self }
    }

    /// A bare parameter has only its declaration for a place, so a use of it is a better one.
    pub fn used_at(self, span: Span) -> Value {
        if self.is_param() && self.span == self.made_at() { self.at(span) } else { self }
    }

    /// What a [`Test`] calls this value, if it is a constant.
    pub fn label(&self) -> Option<Key> {
        match self.kind() {
            Kind::Int(number) => Some(Key::of(number)),
            Kind::Bool(truth) => Some(Key::of_truth(*truth)),
            Kind::Text(name, _) | Kind::Constant(name) | Kind::Record { name, definition: None, .. } => {
                Some(Key::of(name))
            }
            _ => None,
        }
    }

    /// Equal for equal constants wherever they are written, and else for one term.
    pub fn label_or_key(&self) -> Key {
        self.label().unwrap_or(self.key())
    }

    /// The function of the project's whose result this term stands for.
    pub fn callee(&self) -> Option<ItemId> {
        if let Kind::Derived { how: How::Call { callee, .. }, .. } = self.kind() { *callee } else { None }
    }

    pub fn is_param(&self) -> bool {
        matches!(self.kind(), Kind::Param { .. })
    }

    /// The struct or the enum that it is or points to.
    pub fn owner(&self) -> Option<ItemId> {
        if let Ty::Pointer(target) = &self.ty { target.definition() } else { self.ty.definition() }
    }

    /// The name of the call whose result this term stands for.
    pub fn call_name(&self) -> Option<&str> {
        if let Kind::Derived { how: How::Call { name, .. }, .. } = self.kind() { Some(name) } else { None }
    }

    pub fn int(&self) -> Option<i128> {
        if let Kind::Int(number) = self.kind() { Some(*number) } else { None }
    }

    /// Each value that this may be, with its guard. `None` and `Err` are left out.
    pub fn alternatives(&self) -> Vec<(Guard, Value)> {
        let all = match self.kind() {
            Kind::Choice(all) => all.clone(),
            _ => vec![(Guard::default(), self.clone())],
        };
        all.into_iter().filter(|(_, value)| !value.is_nothing()).collect()
    }

    /// What an `Option` or a `Result` holds, if that can be only one thing. Else the value itself.
    pub fn held(&self) -> &Value {
        self.sole_alternative(|one| !one.is_nothing()).unwrap_or(self)
    }

    /// The one alternative of a choice that `counts`.
    pub fn sole_alternative(&self, counts: impl Fn(&Value) -> bool) -> Option<&Value> {
        let Kind::Choice(all) = self.kind() else { return None };
        let mut each = all.iter().map(|(_, one)| one).filter(|one| counts(one));
        each.next().filter(|_| each.next().is_none())
    }

    /// The buffer that this value is, or is a view or the address of.
    pub fn buffer(&self) -> &Value {
        match self.kind() {
            Kind::View { base, .. } => base.buffer(),
            Kind::Address(target) => match target.kind() {
                Kind::Element { base, .. } => base.buffer(),
                _ => target.buffer(),
            },
            _ => self,
        }
    }

    /// The elements of a list whose length is known.
    pub fn elements(&self) -> Option<Vec<&Value>> {
        let Kind::List(list) = self.kind() else { return None };
        list.entries.iter().map(|entry| if let Entry::One(value, _) = entry { Some(value) } else { None }).collect()
    }

    /// Visits this value and all that it was made from, each once. `visit` says whether to look inside.
    pub fn walk<'v>(&'v self, visit: &mut impl FnMut(&'v Value) -> bool) {
        // Most walks follow one chain, on which no part can be met twice.
        let mut last = self;
        let mut pending = loop {
            if !visit(last) {
                return;
            }
            let (mut only, mut more) = (None, Vec::new());
            last.kind().each_part(&mut |part| if only.is_none() { only = Some(part) } else { more.push(part) });
            let Some(first) = only else { return };
            if !more.is_empty() {
                more.reverse();
                more.push(first);
                break more;
            }
            last = first;
        };
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if (!value.is_shared() || seen.insert(value.address())) && visit(value) {
                let first = pending.len();
                value.kind().each_part(&mut |part| pending.push(part));
                pending[first..].reverse();
            }
        }
    }

    /// Whether this value, or anything that it was made from, satisfies `test`.
    pub fn involves(&self, mut test: impl FnMut(&Value) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |value| {
            found = found || test(value);
            !found
        });
        found
    }
}

/// Makes one alternative of those that are one value, so that a run of branches adds alternatives and never doubles them.
fn joined(alternatives: Vec<(Guard, Value)>) -> Vec<(Guard, Value)> {
    /// Up to this many, each keeps its exact guard.
    const FEW: usize = 8;
    if alternatives.len() <= FEW {
        return alternatives;
    }
    let (mut groups, mut positions) = (Vec::<(Vec<Guard>, Value)>::new(), rustc_hash::FxHashMap::default());
    for (guard, value) in alternatives {
        let identity = if value.is_nothing() { Key::of(matches!(value.kind(), Kind::Absent)) } else { value.key() };
        let position = *positions.entry((identity, value.wraps)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some((guards, _)) => guards.push(guard),
            None => groups.push((vec![guard], value)),
        }
    }
    let join = |mut guards: Vec<Guard>| if guards.len() == 1 { guards.remove(0) } else { Guard::any(guards.iter()) };
    groups.into_iter().map(|(guards, value)| (join(guards), value)).collect()
}
