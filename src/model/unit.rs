//! What a front end makes of one file.

use super::{Cfg, Deferred, FileId, Item, Name, NamedNumber, Sources, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Rust,
    /// CUDA, C++ and C.
    Cuda,
}

/// One file's own items, or those of one CUDA string in a Rust file.
pub struct Unit {
    pub file: FileId,
    pub language: Language,
    /// The string literal, for CUDA inside Rust.
    pub embedded: Option<Span>,
    /// It is C++ that is read only to see how it calls the launchers, or a header of such. It gets no findings.
    pub is_evidence: bool,
    pub items: Vec<Item>,
    /// The macros without parameters that a CUDA unit defines, in any branch and in order. Then the constants that it
    /// has on other platforms in place of ours.
    pub macros: Vec<NamedNumber>,
    /// The project's files that a CUDA unit includes, at any depth.
    pub includes: Vec<FileId>,
    /// The files that a Rust unit names with `mod x;`, `#[path]` or `include!`, relative to its folder.
    pub modules: Vec<String>,
    /// The Rust file's `use` declarations, at any depth.
    pub imports: Deferred<Vec<Import>>,
    /// The `cfg` of the Rust file itself, and those of its modules and imports.
    pub gates: Vec<Cfg>,
    pub comments: Vec<Comment>,
    /// Code that is compiled only under a debug macro.
    pub debug_regions: Vec<Span>,
    /// Code that is compiled only when `__CUDA_ARCH__` is not defined.
    pub host_regions: Vec<Span>,
    /// Trouble outside function bodies, which have their own.
    pub flaws: Vec<Flaw>,
}

impl Unit {
    pub fn empty(file: FileId, language: Language) -> Self {
        Unit {
            file,
            language,
            embedded: None,
            is_evidence: false,
            items: Vec::new(),
            macros: Vec::new(),
            includes: Vec::new(),
            modules: Vec::new(),
            imports: Deferred::ready(Vec::new()),
            gates: Vec::new(),
            comments: Vec::new(),
            debug_regions: Vec::new(),
            host_regions: Vec::new(),
            flaws: Vec::new(),
        }
    }

    /// The unit's own flaws and those of the bodies that have been parsed so far.
    pub fn flaws_seen(&self) -> impl Iterator<Item = &Flaw> {
        let bodies = self.items.iter().filter_map(|item| item.function()?.body.as_ref()?.peek());
        self.flaws.iter().chain(bodies.filter_map(|body| body.flaw.as_ref()))
    }
}

/// `use path as name`. A glob is named `*`.
#[derive(Debug, PartialEq)]
pub struct Import {
    pub name: Name,
    pub path: Vec<Name>,
}

/// A comment that speaks to foxaudit: see [`Comment::is_addressed`].
#[derive(Clone, Copy, Debug)]
pub struct Comment {
    pub span: Span,
    /// The statement or item that it stands above or trails.
    pub covers: Span,
}

impl Comment {
    pub const PREFIXES: [&str; 3] = ["foxaudit:", "cuda-ok:", "debug-only:"];

    /// Whether a comment, given with its slashes, holds one of [`Self::PREFIXES`].
    pub fn is_addressed(text: &str) -> bool {
        Self::PREFIXES.iter().any(|prefix| text.contains(prefix))
    }

    /// Whether it is a `cuda-ok:` or a `debug-only:`.
    pub fn silences_guard(&self, sources: &Sources) -> bool {
        Self::PREFIXES[1..].iter().any(|prefix| sources.text(self.span).contains(prefix))
    }
}

/// Why some code was not audited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub span: Span,
    pub kind: FlawKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    /// It does not parse; the code around it was audited.
    Syntax,
    /// It does not parse, in a string that becomes whole CUDA source only at run time.
    Unfinished,
    /// Past [`MAX_NESTING`].
    Nesting,
    /// A macro grew past this many tokens.
    MacroBudget(u32),
    /// foxaudit itself failed on it.
    Internal,
}

/// How deep brackets, generics and chains of operators may nest.
pub const MAX_NESTING: usize = 1000;

/// A Rust string literal that holds CUDA source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EmbeddedCuda {
    pub literal: Span,
    /// Unescaped. The holes of a format string are identifiers that start with [`Self::HOLE`].
    pub text: String,
    /// For each byte of `text`, and one past its end, the offset in the Rust file.
    pub offsets: Vec<u32>,
}

impl EmbeddedCuda {
    pub const HOLE: &str = "__hole";
}

impl Import {
    /// The old name and the new one, if it renames a function or a module.
    pub fn renaming(&self) -> Option<[&Name; 2]> {
        let old = self.path.last().filter(|&old| *old != self.name && self.name.starts_with(char::is_lowercase))?;
        Some([old, &self.name])
    }
}
