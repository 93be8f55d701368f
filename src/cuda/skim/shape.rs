//! What the skimmer finds: declarations as ranges of tokens.

use crate::model::{Alignment, Linkage, Name, Role};
use std::ops::Range;

pub struct Declared {
    pub name: Name,
    pub name_at: usize,
    pub tokens: Range<usize>,
    pub module: Name,
    pub owner: Option<Name>,
    /// The template parameters of the owner.
    pub owner_generics: Vec<Name>,
    pub generics: Vec<Name>,
    pub shape: Shape,
}

pub enum Shape {
    Function(FunctionShape),
    Record(RecordShape),
    Enum { base: Range<usize>, variants: Vec<Name>, opaque: bool },
    Enumerator { base: Range<usize>, value: EnumeratorValue },
    Variable(Declarator),
    Alias(Declarator),
}

#[derive(Clone)]
pub struct FunctionShape {
    pub role: Role,
    pub linkage: Linkage,
    pub is_test: bool,
    pub template_parameters: Vec<Range<usize>>,
    /// From the first specifier to the name.
    pub head: Range<usize>,
    /// After `->`.
    pub trailing_result: Option<Range<usize>>,
    /// Inside the parentheses. `None` where those are a macro's.
    pub params: Option<Range<usize>>,
    /// A constructor's, after the colon.
    pub initializers: Range<usize>,
    /// With its braces.
    pub body: Option<Range<usize>>,
}

#[derive(Default)]
pub struct RecordShape {
    pub fields: Vec<Member>,
    pub bases: Vec<Name>,
    pub alignment: Alignment,
    pub opaque: bool,
}

pub struct Member {
    pub declarator: Declarator,
    pub align: Option<u64>,
}

pub enum EnumeratorValue {
    Written(Range<usize>),
    /// So many after the last enumerator that has a written value, or after zero.
    Counted(Option<Name>, u64),
}

/// One name of a declaration, such as the `*b` of `int a, *b = 0`.
#[derive(Clone)]
pub struct Declarator {
    /// What it shares with the declaration's other names.
    pub specifiers: Range<usize>,
    /// The type that the declaration itself defines, in place of specifiers.
    pub defined_type: Option<Name>,
    /// With the name and without the initializer.
    pub tokens: Range<usize>,
    pub name_at: usize,
    /// From its `=`, `(` or `{`.
    pub initializer: Range<usize>,
    /// An attribute gives it another layout than its type has.
    pub opaque: bool,
}
