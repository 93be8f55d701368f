//! Finds the definitions in a file without lexing the rest of it.

use crate::model::{Name, SourceFile, Span};
use crate::rust::attributes::is_stub;
use crate::rust::lexer::{Lexer, Survey, link};
use crate::rust::token::{Kind, Token};
use std::sync::{Arc, OnceLock};

const KEYWORD: &str = "macro_rules!";

pub struct Definition {
    pub name: Name,
    pub file: Arc<SourceFile>,
    pub span: Span,
    /// The rules with the brackets around them.
    pub rules: Vec<Token>,
    survey: OnceLock<Survey>,
}

impl Definition {
    /// Of all its rules together.
    pub fn survey(&self) -> &Survey {
        let inside = self.rules[0].span.end as usize..self.span.end as usize;
        self.survey.get_or_init(|| Survey::of(self.file.id, &self.file.text, inside))
    }
}

pub fn definitions(file: &Arc<SourceFile>) -> Vec<Arc<Definition>> {
    let (mut found, mut done) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(file.text.as_bytes(), KEYWORD) {
        let Some(before) = file.text.get(done..start) else { continue };
        done = start;
        if is_inert(before) {
            continue;
        }
        let mut lexer = Lexer::new(file.id, &file.text, start + KEYWORD.len()..file.text.len());
        let Some(name) = lexer.next().filter(|name| name.kind == Kind::Ident) else { continue };
        let mut rules: Vec<_> = lexer.group().collect();
        let span = Span::new(file.id, start..rules.last().map_or(name.span, |last| last.span).end as usize);
        done = span.end as usize;
        if rules.len() > 2 && link(&mut rules) {
            let (name, survey) = (file.slice(name.span).into(), OnceLock::new());
            found.push(Arc::new(Definition { name, file: file.clone(), span, rules, survey }));
        }
    }
    found
}

/// Whether what follows `before` is in a comment or a string, or is the stand-in for a build without CUDA.
fn is_inert(before: &str) -> bool {
    let mut lines = before.rsplit('\n').map(str::trim);
    let own = lines.next().unwrap_or_default();
    let mut attributes = std::iter::once(own).chain(lines.take_while(|line| line.starts_with(['#', '/'])));
    let is_quoted = own.matches('"').count() % 2 == 1;
    own.contains("//") || is_quoted || attributes.any(|line| line.strip_prefix("#[cfg(").is_some_and(is_stub))
}
