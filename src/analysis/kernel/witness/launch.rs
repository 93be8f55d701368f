//! A launch, as far as it is known.

use crate::model::Span;
use std::hash::Hash;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    pub origin: Origin,
    pub block: [Extent; 3],
    pub grid: [Extent; 3],
    pub shared_bytes: Option<u32>,
    /// By the position of the kernel's parameter. Those that are left out are unknown.
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Origin {
    /// No launch is known.
    #[default]
    Unknown,
    /// A `[[kernel]]` entry.
    Settings,
    Bounds(Span),
    Site(Span),
    /// The launch there, with its run-time counts set to these values. It shows only what lies out of bounds.
    Example(Span, Vec<(String, i64)>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extent {
    #[default]
    Unknown,
    /// The launch computes it at run time.
    Variable,
    Exactly(u32),
    AtMost(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Argument {
    #[default]
    Unknown,
    Integer(i64),
    /// A run-time count that the host limits.
    AtMost(i64),
    Buffer(Length),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    Bytes(i64),
    /// Of a type that the host does not show, which is taken to be the one that the kernel declares.
    Elements(i64),
}

impl Launch {
    /// The same launch, wherever it is written.
    pub(super) fn unplaced(&self) -> Launch {
        let origin = match &self.origin {
            Origin::Site(_) => Origin::Site(Span::default()),
            Origin::Example(..) => Origin::Example(Span::default(), Vec::new()),
            other => other.clone(),
        };
        Launch { origin, ..self.clone() }
    }

    /// Equal for launches that run the same threads on the same values.
    pub fn form(&self) -> impl Copy + Eq + Hash {
        (self.block, self.grid, self.shared_bytes, &self.arguments, matches!(self.origin, Origin::Example(..)))
    }
}

impl Origin {
    pub fn span(&self) -> Option<Span> {
        match self {
            Origin::Unknown | Origin::Settings => None,
            Origin::Bounds(span) | Origin::Site(span) | Origin::Example(span, _) => Some(*span),
        }
    }
}

impl Extent {
    pub(super) fn exact(self) -> Option<u32> {
        if let Extent::Exactly(size) = self { Some(size) } else { None }
    }
}
