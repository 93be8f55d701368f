//! What the evaluator knows of a host value: its type, its identity and how it came to be.

mod guard;
mod list;
mod ty;

pub use guard::{Guard, Test};
pub use list::{Entry, List};
pub use ty::{Named, Ty};

use crate::model::api::{ImageFormat, Space};
use crate::model::{BinaryOp, ItemId, Name, Span};
use rustc_hash::FxHashSet;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

/// Within one trace, values with one key are the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(u64);

impl Key {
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
}

#[derive(Debug)]
struct Node {
    key: Key,
    kind: Kind,
    depth: u16,
    made_at: Span,
}

/// A cast changes a value's type and nothing else. `Some(x)` and `Ok(x)` are `x`.
#[derive(Clone, Debug)]
pub enum Kind {
    Opaque,
    /// A parameter of the function that was traced.
    Param {
        function: ItemId,
        index: usize,
    },
    /// A global variable, or a kernel or other function named as a value.
    Item(ItemId),
    /// A constant that is not the project's, such as `cudaMemcpyHostToDevice`.
    Constant(Name),
    Int(i128),
    Float,
    Bool(bool),
    /// With the span of its literal.
    Text(Name, Span),
    /// Text made of parts.
    Join(Vec<Value>),
    /// The contents of the file with this path, at compile time or at run time.
    File(Value),
    Null,
    /// `None`
    Absent,
    /// `Err(..)`
    Failure,
    /// A tuple, an array or a `Vec`.
    List(List),
    /// A struct, or a variant of an enum.
    Record {
        name: Name,
        definition: Option<ItemId>,
        fields: Vec<(Name, Value)>,
    },
    Choice(Vec<(Guard, Value)>),
    Field {
        base: Value,
        name: Name,
    },
    /// What an index, an iterator or a pointer reads.
    Element {
        base: Value,
        index: Option<Value>,
    },
    /// The same memory as `base`: a slice of it, or a pointer into it.
    View {
        base: Value,
        offset: Option<Value>,
    },
    /// A pointer to one value.
    Address(Value),
    /// Its index among the closures of the trace.
    Closure(usize),
    /// A kernel, looked up by name.
    Handle {
        name: Value,
        module: Option<Value>,
    },
    /// Device code, or the module made of it.
    Image {
        content: Value,
        format: Option<ImageFormat>,
        compiled: bool,
    },
    /// cudarc's `LaunchArgs`.
    Builder {
        function: Value,
        stream: Option<Value>,
    },
    /// A fresh allocation.
    Memory(Space),
    DefaultStream,
    Derived {
        how: How,
        operands: Vec<Value>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum How {
    Binary(BinaryOp),
    Negate,
    Not,
    /// Whether the first operand fits a pattern; the test says which.
    Matches(Option<PatternTest>),
    /// The length or size of the operand, which says nothing of its contents.
    Size,
    Range,
    /// The counter of a loop over the operand.
    Round,
    /// A variable that a loop changes; the operands are values that it has had.
    Varying,
    /// Known when compiling, but not to us: `cfg!`, `sizeof`, `env!` or a generic constant.
    CompileTime(Name),
    /// A call that was not followed. A receiver is the first operand.
    Call {
        name: Name,
        callee: Option<ItemId>,
    },
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PatternTest {
    /// `Ok` or `Err`.
    Success(bool),
    /// `Some` or `None`.
    Present(bool),
    OneOf(Vec<Key>),
}

impl Value {
    /// A longer history is forgotten, which bounds every recursion over values.
    const MOST_DEPTH: u16 = 96;
    const MOST_ALTERNATIVES: usize = 256;
    const FEW_ALTERNATIVES: usize = 24;

    pub fn new(key: Key, kind: Kind, ty: Ty, span: Span) -> Value {
        let mut depth = 0;
        kind.each_part(&mut |part| depth = depth.max(part.node.depth + 1));
        let node = if depth > Self::MOST_DEPTH {
            Node { key, kind: Kind::Opaque, depth: 0, made_at: span }
        } else {
            Node { key, kind, depth, made_at: span }
        };
        Value { node: Arc::new(node), ty, span, borrowed: false, wraps: 0 }
    }

    /// Derived values with the same history are the same value.
    pub fn derived(how: How, operands: Vec<Value>, ty: Ty, span: Span) -> Value {
        let key = operands
            .iter()
            .fold(Key::of(&how), |key, operand| Key::of((key, operand.label().unwrap_or(operand.key()))));
        Value::new(key, Kind::Derived { how, operands }, ty, span)
    }

    /// One of several. `None` if there are none.
    pub fn choice(alternatives: Vec<(Guard, Value)>, span: Span) -> Option<Value> {
        let mut flat = Vec::with_capacity(alternatives.len());
        let ty = alternatives.iter().fold(Ty::Unknown, |ty, (_, value)| ty.or(value.ty.clone()));
        let (_, first) = alternatives.first()?;
        if alternatives.iter().all(|(_, value)| value.is(first) && value.ty == first.ty && value.wraps == first.wraps) {
            return Some(first.clone());
        }
        let borrowed = first.borrowed;
        // A choice of choices grows with every branch that touches it. Past a size, only its history is kept.
        let size = |value: &Value| if let Kind::Choice(inner) = value.kind() { inner.len() } else { 1 };
        let count: usize = alternatives.iter().map(|(_, value)| size(value)).sum();
        let most = if ty == Ty::Text || ty.name().is_some() && !ty.is_number() {
            Self::MOST_ALTERNATIVES
        } else {
            Self::FEW_ALTERNATIVES
        };
        if count > most.max(alternatives.len()) || count > Self::MOST_ALTERNATIVES {
            let values = alternatives.into_iter().map(|(_, value)| value).collect();
            return Some(Value::derived(How::Varying, values, ty, span).lent(borrowed));
        }
        for (guard, value) in alternatives {
            match value.kind() {
                Kind::Choice(inner) => flat.extend(inner.iter().filter_map(|(its, one)| {
                    Some((guard.and(its)?, Value { wraps: one.wraps.saturating_add(value.wraps), ..one.clone() }))
                })),
                _ => flat.push((guard, value)),
            }
        }
        let key = flat.iter().fold(Key::of(span), |key, (_, value)| Key::of((key, value.key())));
        if flat.len() > Self::FEW_ALTERNATIVES {
            flat.iter_mut().for_each(|(guard, _)| guard.shorten());
        }
        Some(Value::new(key, Kind::Choice(flat), ty, span).lent(borrowed))
    }

    pub fn key(&self) -> Key {
        self.node.key
    }

    /// Tells it from every other value that is alive, in any trace.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.node).addr()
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
        Value { node: Arc::new(Node { key, kind: self.kind().clone(), ..*self.node }), ..self.clone() }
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
        let (Kind::Choice(all), 0) = (self.kind(), self.wraps) else {
            return Value { wraps: self.wraps.saturating_sub(1), ..self };
        };
        if all.iter().all(|(_, one)| one.wraps == 0 && !one.is_nothing()) {
            return self;
        }
        let present = all.iter().filter(|(_, one)| one.wraps > 0 || !one.is_nothing());
        let inside = present.map(|(guard, one)| (guard.clone(), one.clone().unwrapped())).collect();
        Value::choice(inside, self.span).map_or(self.clone(), |inside| inside.typed(self.ty.clone()))
    }

    /// `None` or `Err(..)`.
    pub fn is_nothing(&self) -> bool {
        matches!(self.kind(), Kind::Absent | Kind::Failure)
    }

    /// What is left of a choice once `guard` is known to hold.
    pub fn under(&self, guard: &Guard) -> Value {
        let Kind::Choice(all) = self.kind() else { return self.clone() };
        let left = all.iter().filter(|(its, _)| its.allows(guard)).cloned().collect();
        Value::choice(left, self.span).map_or(self.clone(), |left| left.typed(self.ty.clone()).lent(self.borrowed))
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

    /// What a [`Test`] calls this value, if it is a constant.
    pub fn label(&self) -> Option<Key> {
        match self.kind() {
            Kind::Int(number) => Some(Key::of(number)),
            Kind::Bool(truth) => Some(Key::of(("bool", truth))),
            Kind::Text(name, _) | Kind::Constant(name) | Kind::Record { name, definition: None, .. } => {
                Some(Key::of(name))
            }
            _ => None,
        }
    }

    /// The name of the call that gave it, if that was not followed.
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
        const MOST_VISITS: usize = 4096;
        let (mut pending, mut seen) = (vec![self], FxHashSet::default());
        while let Some(value) = pending.pop().filter(|_| seen.len() < MOST_VISITS) {
            if seen.insert(Arc::as_ptr(&value.node)) && visit(value) {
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

impl Kind {
    pub fn each_part<'v>(&'v self, visit: &mut impl FnMut(&'v Value)) {
        match self {
            Kind::Join(parts) | Kind::Derived { operands: parts, .. } => parts.iter().for_each(visit),
            Kind::File(one) | Kind::Field { base: one, .. } | Kind::Address(one) | Kind::Image { content: one, .. } => {
                visit(one)
            }
            Kind::List(list) => list.entries.iter().for_each(|entry| entry.each_value(visit)),
            Kind::Record { fields, .. } => fields.iter().for_each(|(_, value)| visit(value)),
            Kind::Choice(alternatives) => alternatives.iter().for_each(|(_, value)| visit(value)),
            Kind::Element { base: first, index: second }
            | Kind::View { base: first, offset: second }
            | Kind::Handle { name: first, module: second }
            | Kind::Builder { function: first, stream: second, .. } => {
                std::iter::once(first).chain(second).for_each(visit)
            }
            _ => {}
        }
    }
}
