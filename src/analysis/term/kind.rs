//! The forms that a term can have.

use super::{Guard, Key, List, Value};
use crate::analysis::resolve::Ty;
use crate::model::api::{ImageFormat, Space};
use crate::model::{BinaryOp, ItemId, Name, Span};
use std::sync::Arc;

/// A cast changes a value's type and nothing else. `Some(x)` and `Ok(x)` are `x`.
#[derive(Clone, Debug)]
pub enum Kind {
    Opaque,
    /// A parameter of the summarised function. C++'s `this` is the first.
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
        variant: Option<Name>,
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
    /// Its index among the closures of one evaluation.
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
    /// Which implementation of this trait the value's type has.
    Implementation(Name),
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
    Complement,
    Respelled(Respelling),
    /// Whether the first operand fits a pattern; the test says which.
    Matches(Option<PatternTest>),
    /// The length or size of the operand, which says nothing of its contents.
    Size,
    /// How many elements pass a test; the operands are its results.
    Passing,
    Range,
    /// The counter of a loop over the operand.
    Round,
    /// A variable that a loop changes; the operands are values that it has had.
    Varying,
    /// Known when compiling, but not to us: `cfg!`, `sizeof`, `env!` or a generic constant.
    CompileTime(Name),
    /// One of the operands, which were too many to keep the conditions that choose among them.
    Widened,
    /// The operand, a kernel template, with these arguments.
    Instance(Arc<Vec<Ty>>),
    /// What a call gives. For one of the project's, `callee`'s summary says more.
    Call {
        name: Name,
        callee: Option<ItemId>,
    },
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Respelling {
    Lowercase,
    Uppercase,
    Replace(Box<Name>, Box<Name>),
    /// A file name without its extension.
    Stem,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PatternTest {
    /// `Ok` or `Err`.
    Success(bool),
    /// `Some` or `None`.
    Present(bool),
    OneOf(Vec<Key>),
}

impl Kind {
    /// Its parts, and the terms that choose among them.
    pub fn each_input<'v>(&'v self, visit: &mut impl FnMut(&'v Value)) {
        self.each_part(visit);
        match self {
            Kind::Choice(all) => all.iter().flat_map(|(guard, _)| guard.iter()).for_each(|test| visit(&test.term)),
            Kind::List(list) => list.entries.iter().for_each(|entry| entry.each_test(&mut |test| visit(&test.term))),
            _ => {}
        }
    }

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
