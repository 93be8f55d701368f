//! The places where a limit has cut the analysis short.

use super::Span;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    pub span: Span,
    /// The limit's name in the documentation.
    pub limit: &'static str,
    /// What was too large, and what became of it.
    pub cause: String,
}
