//! Refuses code that would overflow the stack of a recursive parser.

use super::token::{Kind, Tokens};
use crate::model::{Flaw, FlawKind, MAX_NESTING};
use std::ops::Range;

/// Counts brackets, generics and the operators of a chain, since each is a level of the tree.
pub fn too_deep(tokens: &Tokens, range: Range<usize>) -> Option<Flaw> {
    if range.len() <= MAX_NESTING {
        return None;
    }
    let mut outer = Vec::new();
    let (mut base, mut chain, mut generics) = (0usize, 0usize, 0usize);
    for at in range {
        match tokens.list[at].kind {
            Kind::Open(_) => {
                let is_postfix = at > 0 && matches!(tokens.kind(at - 1), Some(Kind::Close(b'(' | b'[')));
                chain += usize::from(is_postfix);
                outer.push((base, chain, generics));
                (base, chain, generics) = (base + chain + generics + 1, 0, 0);
            }
            Kind::Close(opener) => {
                (base, chain, generics) = outer.pop().unwrap_or_default();
                let goes_on = matches!(tokens.kind(at + 1), Some(Kind::Punct(byte)) if byte != b'#')
                    || matches!(tokens.word(at + 1), "else" | "as");
                if opener == b'{' && !goes_on {
                    (chain, generics) = (0, 0);
                }
            }
            Kind::Punct(b';') => (chain, generics) = (0, 0),
            Kind::Punct(b',' | b'#') => chain = 0,
            Kind::Punct(b'<')
                if at > 0 && (tokens.is(at - 1, b':') || tokens.word(at - 1).starts_with(char::is_uppercase)) =>
            {
                generics += 1
            }
            Kind::Punct(b'>') if generics > 0 => generics -= 1,
            Kind::Punct(b':') => {}
            Kind::Punct(_) => chain += 1,
            Kind::Ident
                if matches!(tokens.word(at), "as" | "if" | "return" | "break" | "match" | "while" | "yield") =>
            {
                chain += 1
            }
            _ => {}
        }
        if base + chain + generics > MAX_NESTING {
            return Some(Flaw { span: tokens.span(at), kind: FlawKind::Nesting });
        }
    }
    None
}
