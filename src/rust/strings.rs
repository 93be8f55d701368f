//! The text of string literals: escapes, format holes, and CUDA source.

use super::token::{Kind, Tokens};
use crate::model::{EmbeddedCuda, Span};

/// The characters that a literal stands for, each with its offset in the literal.
pub fn characters(literal: &str) -> Vec<(usize, char)> {
    let Some(quote) = literal.find('"') else { return Vec::new() };
    let end = literal.rfind('"').filter(|&end| end > quote).unwrap_or(literal.len());
    let mut rest = literal[..end].char_indices().skip_while(|&(at, _)| at <= quote).peekable();
    if literal[..quote].contains('r') {
        return rest.collect();
    }
    let mut text = Vec::new();
    while let Some((at, character)) = rest.next() {
        if character != '\\' {
            text.push((at, character));
            continue;
        }
        let from_hex = |digits: String| u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
        let escaped = match rest.next().map(|(_, escape)| escape) {
            Some('n') => Some('\n'),
            Some('t') => Some('\t'),
            Some('r') => Some('\r'),
            Some('0') => Some('\0'),
            Some('x') => from_hex(rest.by_ref().take(2).map(|(_, digit)| digit).collect()),
            Some('u') => {
                from_hex(rest.by_ref().skip(1).map(|(_, digit)| digit).take_while(|&digit| digit != '}').collect())
            }
            Some('\n') => {
                while rest.next_if(|(_, next)| next.is_whitespace()).is_some() {}
                None
            }
            other => other,
        };
        text.extend(escaped.map(|escaped| (at, escaped)));
    }
    text
}

pub fn value(literal: &str) -> String {
    match literal.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => plain.to_owned(),
        _ => characters(literal).into_iter().map(|(_, character)| character).collect(),
    }
}

pub enum FormatPiece {
    Text(Vec<(usize, char)>),
    /// `{argument:style}`
    Hole {
        at: usize,
        argument: String,
        style: String,
    },
}

pub fn format_pieces(literal: &str) -> Vec<FormatPiece> {
    let mut rest = characters(literal).into_iter().peekable();
    let (mut pieces, mut text) = (Vec::new(), Vec::new());
    while let Some((at, character)) = rest.next() {
        let is_doubled = matches!(character, '{' | '}') && rest.next_if(|&(_, next)| next == character).is_some();
        if character != '{' || is_doubled {
            text.push((at, character));
            continue;
        }
        let hole: String = rest.by_ref().map(|(_, next)| next).take_while(|&next| next != '}').collect();
        let (argument, style) = hole.split_once(':').unwrap_or((&hole, ""));
        pieces.push(FormatPiece::Text(std::mem::take(&mut text)));
        pieces.push(FormatPiece::Hole { at, argument: argument.trim().into(), style: style.into() });
    }
    pieces.push(FormatPiece::Text(text));
    pieces
}

/// Where a macro has its format string.
pub fn format_position(macro_name: &str) -> Option<usize> {
    match macro_name {
        "format" | "format_args" | "formatdoc" | "formatcp" | "print" | "println" | "eprint" | "eprintln" | "panic" => {
            Some(0)
        }
        "trace" | "debug" | "info" | "warn" | "error" => Some(0),
        "write" | "writeln" | "writedoc" => Some(1),
        _ => None,
    }
}

pub fn names_cuda(text: &str) -> bool {
    let mut underscores = memchr::memmem::find_iter(text.as_bytes(), "__");
    underscores.any(|at| ["__global__", "__device__"].iter().any(|word| text[at..].starts_with(word)))
}

/// The literals, or `concat!`s of literals, that define a kernel or a device function.
pub fn embedded_cuda(tokens: &Tokens) -> Vec<EmbeddedCuda> {
    let (mut found, mut at) = (Vec::new(), 0);
    let mut format_strings = Vec::new();
    while at < tokens.list.len() {
        let mut literals = Vec::new();
        if tokens.is(at + 1, b'!') && tokens.is_group(at + 2) {
            if tokens.word(at) == "concat" {
                literals
                    .extend(tokens.level(tokens.inside(at + 2)).filter(|&part| tokens.kind(part) == Some(Kind::Str)));
            } else if let Some(position) = format_position(tokens.word(at)) {
                format_strings.extend(tokens.split(tokens.inside(at + 2)).get(position).map(|part| part.start));
            }
        } else if tokens.kind(at) == Some(Kind::Str) {
            literals.push(at);
        }
        if literals.iter().any(|&literal| names_cuda(tokens.text(literal))) {
            let cuda = decode(tokens, &literals, format_strings.last() == Some(&at));
            found.extend(Some(cuda).filter(|cuda| defines_function(&cuda.text)));
        }
        at = literals.last().map_or(at, |&last| last) + 1;
    }
    found
}

/// Tells source from prose that mentions a keyword.
fn defines_function(text: &str) -> bool {
    let code =
        text.find("__global__").into_iter().chain(text.find("__device__")).min().map_or("", |start| &text[start..]);
    code.split(')').skip(1).any(|after| after.trim_start().trim_start_matches('\\').trim_start().starts_with('{'))
}

fn decode(tokens: &Tokens, literals: &[usize], is_format: bool) -> EmbeddedCuda {
    let literal = literals.iter().map(|&at| tokens.span(at)).reduce(Span::to).unwrap_or_default();
    let mut cuda = EmbeddedCuda { literal, text: String::new(), offsets: Vec::new() };
    for &at in literals {
        let text = tokens.text(at);
        let pieces = if is_format { format_pieces(text) } else { vec![FormatPiece::Text(characters(text))] };
        for piece in pieces {
            let characters = match piece {
                FormatPiece::Text(characters) => characters,
                FormatPiece::Hole { at, argument, .. } => {
                    EmbeddedCuda::HOLE.chars().chain(argument.chars()).map(|letter| (at, letter)).collect()
                }
            };
            for (offset, character) in characters.into_iter().filter(|&(_, character)| character != '\0') {
                cuda.text.push(character);
                cuda.offsets.resize(cuda.text.len(), tokens.span(at).start + offset as u32);
            }
        }
    }
    cuda.offsets.push(literal.end.saturating_sub(1));
    cuda
}
