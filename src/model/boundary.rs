//! What is tied to what across the Rust/CUDA boundary: the data of `map`, coverage and navigation.

use super::{Name, Span};

/// The part of the boundary that touches the files that were asked about.
#[derive(Debug, Default)]
pub struct Boundary {
    pub kernels: Vec<Definition>,
    pub launches: Vec<Site>,
    /// The Rust declarations that have a C side in the project.
    pub ffi: Vec<Site>,
    /// The strings that name a kernel. Only navigation uses them.
    pub names: Vec<Site>,
}

/// A kernel, or the C function behind an FFI declaration.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: Name,
    pub span: Span,
    pub params: Vec<DefinedParam>,
    /// `None` unless it is a kernel whose threads have been run.
    pub inspection: Option<Inspection>,
}

/// How far a kernel has been searched for races, wrong masks and indices out of bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inspection {
    #[default]
    Complete,
    Unparsed,
    Goto,
    TooLong,
}

impl Inspection {
    /// Why it is not complete.
    pub fn obstacle(self) -> Option<&'static str> {
        match self {
            Inspection::Complete => None,
            Inspection::Unparsed => Some("part of it does not parse"),
            Inspection::Goto => Some("it uses `goto`"),
            Inspection::TooLong => Some("running its threads takes too many steps"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct DefinedParam {
    pub name: Name,
    pub spelling: Name,
    /// In bytes.
    pub size: Option<u64>,
}

#[derive(Debug)]
pub struct Site {
    pub span: Span,
    pub symbols: Vec<Name>,
    pub targets: Vec<Definition>,
    /// `None` when the site is checked.
    pub unchecked: Option<Unchecked>,
    pub arguments: usize,
    pub arguments_typed: usize,
}

/// Why a site could not be checked, and what would change that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unchecked {
    pub reason: String,
    pub remedy: &'static str,
}
