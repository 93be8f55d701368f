//! What a rule reports.

use super::{FileId, Name, Severity, Span};

/// A rule's verdict on one place, before settings, suppressions and the baseline have their say.
#[derive(Clone, Debug)]
pub struct Violation {
    pub span: Span,
    /// One sentence that names this code's own identifiers.
    pub what: String,
    pub fix: String,
    /// Overrides the rule's severity.
    pub severity: Option<Severity>,
    /// Overrides the page that is cited.
    pub memory: Option<String>,
    /// Tells apart the faults that one rule can report at one place. Baselines store it, so its words must not change.
    pub kind: String,
    pub symbols: Vec<Name>,
    pub related: Vec<Related>,
    /// It stays a finding of its own beside others at its span, unless they have the same symbols.
    pub is_per_symbol: bool,
    /// In how many ways the code comes to it, besides the one that `related` shows.
    pub other_routes: u32,
    /// They carry out `fix`, all together. None if that takes judgement.
    pub edits: Vec<Edit>,
}

/// Puts `text`, whose lines end in `\n`, in the place of `span`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Edit {
    pub fn replace(span: Span, text: impl Into<String>) -> Self {
        Edit { span, text: text.into() }
    }

    pub fn insert(file: FileId, offset: u32, text: impl Into<String>) -> Self {
        Edit::replace(Span { file, start: offset, end: offset }, text)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    pub span: Span,
    pub message: String,
}

impl Violation {
    pub fn new(span: Span, what: impl Into<String>, fix: impl Into<String>) -> Self {
        let (what, fix) = (what.into(), fix.into());
        Violation {
            span,
            what,
            fix,
            severity: None,
            memory: None,
            kind: String::new(),
            symbols: Vec::new(),
            related: Vec::new(),
            is_per_symbol: false,
            other_routes: 0,
            edits: Vec::new(),
        }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Violation { severity: Some(severity), ..self }
    }

    pub fn kind(self, kind: impl Into<String>) -> Self {
        Violation { kind: kind.into(), ..self }
    }

    pub fn edits(self, edits: impl IntoIterator<Item = Edit>) -> Self {
        Violation { edits: edits.into_iter().collect(), ..self }
    }

    pub fn citing(self, memory: impl Into<String>) -> Self {
        Violation { memory: Some(memory.into()), ..self }
    }

    pub fn symbol(mut self, symbol: impl Into<Name>) -> Self {
        self.symbols.push(symbol.into());
        self
    }

    pub fn related(mut self, span: Span, message: impl Into<String>) -> Self {
        self.related.push(Related { span, message: message.into() });
        self
    }
}
